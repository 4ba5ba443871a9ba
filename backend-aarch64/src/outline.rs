//! What [outlining](brine_backend_common::outline) needs to know of AArch64.

use brine_backend_common::emit::AllocatedCode;
use brine_backend_common::frame::Frame;
use brine_backend_common::outline::{Outline, TransferSizes};
use brine_backend_common::registers::RegSet;
use brine_middle::SymbolId;

use crate::inst::{Base, Callee, Inst};
use crate::registers::{LINK, Reg, SCRATCH, TAIL_TARGET};
use crate::{AArch64, Symbol};

impl Outline for AArch64 {
    const LINK: Reg = LINK;
    const LOST_ON_THE_WAY: RegSet =
        RegSet::EMPTY.with(SCRATCH.physical()).with(TAIL_TARGET.physical());

    fn callee(symbol: SymbolId) -> Callee {
        Callee::Direct(Symbol::Symbol(symbol))
    }

    fn transfer_sizes(_: &AllocatedCode<Inst>) -> TransferSizes {
        TransferSizes { call: 4, jump: 4, ret: 4, onward: 0, overhead: 0 }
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
