//! What [outlining](brine_backend_common::outline) needs to know of Arm.

use brine_backend_common::emit::AllocatedCode;
use brine_backend_common::frame::Frame;
use brine_backend_common::machine::Control;
use brine_backend_common::outline::{Outline, TransferSizes};
use brine_backend_common::registers::RegSet;
use brine_middle::SymbolId;

use crate::features::Feature;
use crate::inst::{Base, Callee, Inst, Literal, Target, Transfer};
use crate::registers::{IP, LINK, Reg};
use crate::{Arm, Symbol};

impl Outline for Arm {
    const LINK: Reg = LINK;
    const LOST_ON_THE_WAY: RegSet = RegSet::of(&[IP.physical()]);

    fn callee(symbol: SymbolId) -> Callee {
        Callee::direct(Symbol::Symbol(symbol))
    }

    fn transfer_sizes(code: &AllocatedCode<Inst>) -> TransferSizes {
        // Armv6-M goes on to a callee by way of a literal.
        let onward = if Feature::Baseline.is_in(code.features) { 0 } else { 4 };
        TransferSizes { call: 4, jump: 4, ret: 2, onward, overhead: 1 }
    }

    fn detached(mut inst: Inst, code: &AllocatedCode<Inst>, frame: &Frame) -> Option<Inst> {
        match &mut inst {
            Inst::Address { address, .. } | Inst::Transfer(Transfer { address, .. }) => {
                match address.base {
                    Base::Slots => address.offset += frame.slots_start as i32,
                    Base::Reg(_) => {}
                    Base::Incoming => return None,
                }
            }
            Inst::Constant {
                value: Literal::Linked { symbol: Symbol::LookupTables, .. }, ..
            } => return None,
            // Armv6-M's jump to a function takes a register, and to its own outlined end `lr`.
            Inst::Control(Control::Call {
                callee: Callee { target: Target::Direct(_), spare: None, .. },
                ..
            }) if !Feature::Baseline.is_in(code.features) => return None,
            Inst::Control(Control::Return)
                if !Feature::Baseline.is_in(code.features) && !frame.saves(LINK) =>
            {
                return None;
            }
            _ => {}
        }
        Some(inst)
    }
}
