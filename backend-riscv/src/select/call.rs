//! What is particular to RISC-V in calls.

use brine_backend_common::convention::{CallingConvention, SignatureLayout};
use brine_backend_common::registers::RegSet;
use brine_backend_common::select::{Calls, Memory, Select};
use brine_middle::{Helper, NodeId, Op, Param, Passing, Signature};

use super::{Selector, Upper};
use crate::inst::{Address, Callee, Role};
use crate::registers::{ARGUMENTS, Reg, TAIL_TARGET};
use crate::{Result, Symbol, convention};

impl<'a> Calls<'a> for Selector<'a> {
    /// Only its registers matter, and every convention has the same.
    const HELPERS: &'static CallingConvention = &convention::ILP32;

    const TRUSTS_EXTENSIONS: bool = true;

    fn note_extension(&mut self, param: Param, reg: Reg) {
        match param.passing {
            Passing::ZeroExtended => self.note(reg, Upper::unsigned(param.ty.bits())),
            Passing::SignExtended => self.note(reg, Upper::signed(param.ty.bits())),
            _ => {}
        }
    }

    fn layout_of(&self, signature: &Signature) -> Result<SignatureLayout> {
        convention::lay_out(signature, self.variant)
    }

    fn call_clobbers(&self) -> RegSet {
        convention::call_clobbers(self.variant)
    }

    fn callee(&mut self, target: NodeId, is_tail_call: bool) -> Callee {
        match self.graph.op(target) {
            Op::Address(id) => Callee::Direct(Symbol::Symbol(id)),
            Op::Helper(helper) => Self::helper_callee(helper),
            _ if is_tail_call => {
                // A load into an argument register can be compressed.
                let call = self.graph.op(self.current).as_call().map(|id| self.graph.call(id));
                let layout = call.and_then(|call| self.layout_of(&call.signature).ok());
                let free = layout.and_then(|layout| ARGUMENTS[layout.used_registers[0]..].first());
                Callee::Indirect(self.reg(target), Role::ReadFixed(*free.unwrap_or(&TAIL_TARGET)))
            }
            _ => Callee::Indirect(self.reg(target), Role::Read),
        }
    }

    fn helper_callee(helper: Helper) -> Callee {
        Callee::Direct(Symbol::Helper(helper))
    }

    /// An integer is extended on the stack as in a register.
    fn store_argument(
        &mut self,
        convention: &CallingConvention,
        param: Param,
        value: NodeId,
        address: Address,
    ) {
        let src = self.passed(convention, param, value);
        let bytes = if param.ty.is_int() { self.word / 8 } else { param.ty.bytes() };
        self.store_register(bytes, address, src);
    }
}
