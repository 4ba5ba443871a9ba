//! What is particular to x86-64 in calls.

use brine_backend_common::convention::{Allotment, CallingConvention, SignatureLayout};
use brine_backend_common::registers::RegSet;
use brine_backend_common::select::{Bindings, Calls, Memory, Select};
use brine_middle::{Helper, NodeId, Op, Param, Passing, Signature};

use super::Selector;
use crate::inst::{Address, Base, Callee, Inst};
use crate::registers::{CALLER_SAVED, Reg, X86Reg};
use crate::{Result, Symbol, convention};

impl<'a> Calls<'a> for Selector<'a> {
    const HELPERS: &'static CallingConvention = &convention::SYSTEM_V;

    fn layout_of(&self, signature: &Signature) -> Result<SignatureLayout> {
        convention::lay_out(signature)
    }

    fn call_clobbers(&self) -> RegSet {
        CALLER_SAVED
    }

    fn callee(&mut self, target: NodeId, is_tail_call: bool) -> Callee {
        match self.graph.op(target) {
            Op::Address(id) if self.symbols.is_near(id) => Callee::Direct(Symbol::Symbol(id)),
            Op::Address(id) => through_table(Symbol::Symbol(id)),
            Op::Helper(helper) => Self::helper_callee(helper),
            _ if is_tail_call => Callee::Indirect(self.reg(target).into()),
            _ => Callee::Indirect(self.reg_mem(target)),
        }
    }

    fn helper_callee(helper: Helper) -> Callee {
        use Helper::{Bcmp, Memcmp, Memcpy, Memmove, Memset};
        match helper {
            Memcpy | Memmove | Memset | Memcmp | Bcmp => through_table(Symbol::Helper(helper)),
            _ => Callee::Direct(Symbol::Helper(helper)),
        }
    }

    fn received_boolean(&mut self, reg: Reg) -> Reg {
        self.lowest_bit(reg)
    }

    fn store_argument(
        &mut self,
        convention: &CallingConvention,
        param: Param,
        value: NodeId,
        address: Address,
    ) {
        let src = match param.passing {
            Passing::ZeroExtended | Passing::SignExtended => self.passed(convention, param, value),
            _ if param.ty.is_vector() => self.reg(value),
            _ => return self.store(address, value),
        };
        self.store_register(param.ty.bytes().next_power_of_two().max(4), address, src);
    }

    /// A System V callee is told in `al` how many vector registers hold arguments. A Windows one does
    /// not know the types, so floats go in both kinds of register.
    fn pass_variadic(&mut self, layout: &SignatureLayout, bindings: &mut Bindings) {
        if layout.convention.allotment != Allotment::ByPosition {
            return bindings.push((self.constant(layout.used_registers[1] as u64), Reg::RAX));
        }
        for (reg, fixed) in bindings.clone().into_iter().filter(|(reg, _)| !reg.is_general()) {
            let twin = layout.convention.arguments[0][usize::from(fixed.number())];
            bindings.push((self.move_to_general(8, reg), twin));
        }
    }

    fn announce(&mut self, bindings: &mut Bindings) {
        if bindings.iter().any(|(reg, _)| reg.bytes() > 16) {
            self.emit(Inst::PassesWideVector);
        }
    }
}

/// A function of another image is called through the global offset table, which saves the jump in a
/// stub.
fn through_table(symbol: Symbol) -> Callee {
    Callee::Indirect(Address::new(Base::Got(symbol)).into())
}
