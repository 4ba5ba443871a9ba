//! What [outlining](brine_backend_common::outline) needs to know of RISC-V.

use brine_backend_common::emit::AllocatedCode;
use brine_backend_common::frame::Frame;
use brine_backend_common::machine::Control;
use brine_backend_common::outline::{Outline, TransferSizes};
use brine_backend_common::registers::RegSet;
use brine_middle::SymbolId;

use crate::Symbol;
use crate::emit::relaxes;
use crate::features::Feature;
use crate::inst::{Base, Callee, Inst};
use crate::registers::{LINK, Reg};
use crate::target::RiscV;

impl<const IS_64: bool> Outline for RiscV<IS_64> {
    const LINK: Reg = LINK;
    /// A far jump takes `t1`, which is never allocated.
    const LOST_ON_THE_WAY: RegSet = RegSet::EMPTY;

    fn callee(symbol: SymbolId) -> Callee {
        Callee::Direct(Symbol::Symbol(symbol))
    }

    fn transfer_sizes(code: &AllocatedCode<Inst>) -> TransferSizes {
        let far = if relaxes(code) { 4 } else { 8 };
        let ret = if Feature::Zca.is_in(code.features) { 2 } else { 4 };
        TransferSizes { call: far, jump: far, ret, onward: 0, overhead: 0 }
    }

    fn relaxed_away(inst: &Inst, code: &AllocatedCode<Inst>) -> u32 {
        match inst {
            Inst::Control(
                Control::Call { callee: Callee::Direct(_), .. }
                | Control::TailCall(Callee::Direct(_)),
            ) if relaxes(code) => 4,
            _ => 0,
        }
    }

    fn detached(mut inst: Inst, _: &AllocatedCode<Inst>, frame: &Frame) -> Option<Inst> {
        if let Some(address) = inst.address_mut() {
            match address.base {
                Base::Slots => address.offset += frame.slots_start,
                Base::Reg(_) | Base::Symbol(Symbol::Symbol(_) | Symbol::Helper(_)) => {}
                Base::Incoming | Base::Symbol(_) => return None,
            }
        }
        Some(inst)
    }
}
