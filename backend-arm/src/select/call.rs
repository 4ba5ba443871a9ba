//! What is particular to Arm in calls.
//!
//! A function that [has doubles](crate::registers::has_doubles) holds nothing in an odd single. So
//! there, such an argument or result travels as the upper half of a double.

use brine_backend_common::convention::{CallingConvention, SignatureLayout};
use brine_backend_common::registers::RegSet;
use brine_backend_common::select::{Bindings, Calls, Memory, Select};
use brine_middle::{Graph, Helper, NodeId, Op, Param, Passing, Signature, Type};

use super::Selector;
use crate::convention::{self, GENERAL};
use crate::features::Feature;
use crate::inst::{Address, Callee, Inst, Role, Target};
use crate::registers::{CALLER_SAVED, IP, NONE, Reg};
use crate::{Result, Symbol};

/// Whether `node` is a guaranteed tail call whose arguments leave no low register for its target.
pub fn needs_high_register(graph: &Graph, node: NodeId) -> bool {
    let call = graph.op(node).as_call().map(|id| graph.call(id)).filter(|call| call.must_tail);
    let layout = call.and_then(|call| convention::lay_out(&call.signature).ok());
    layout.is_some_and(|layout| layout.used_registers[0] == GENERAL.len())
        && !matches!(graph.op(graph.input(node, 1)), Op::Address(_))
}

impl<'a> Calls<'a> for Selector<'a> {
    const HELPERS: &'static CallingConvention = &convention::AAPCS;
    const TRUSTS_EXTENSIONS: bool = true;

    fn note_extension(&mut self, param: Param, reg: Reg) {
        match param.passing {
            Passing::ZeroExtended => self.limit_bits(reg, param.ty.bits()),
            Passing::SignExtended => _ = self.signed_bits.insert(reg, param.ty.bits()),
            _ => {}
        }
    }

    fn layout_of(&self, signature: &Signature) -> Result<SignatureLayout> {
        convention::lay_out(signature)
    }

    fn call_clobbers(&self) -> RegSet {
        CALLER_SAVED
    }

    fn callee(&mut self, target: NodeId, is_tail_call: bool) -> Callee {
        let graph = self.graph;
        let call = graph.call(graph.op(self.current).as_call().expect("a call is being selected"));
        let has_far_jumps = self.has(Feature::Baseline);
        let layout = (is_tail_call || !has_far_jumps)
            .then(|| self.layout_of(&call.signature).ok())
            .flatten();
        let spare = layout.and_then(|layout| GENERAL[layout.used_registers[0]..].last().copied());
        let target = match graph.op(target) {
            Op::Address(id) => Target::Direct(Symbol::Symbol(id)),
            Op::Helper(helper) => Target::Direct(Symbol::Helper(helper)),
            _ if is_tail_call => {
                Target::Indirect(self.reg(target), Role::ReadFixed(spare.unwrap_or(IP)))
            }
            _ => Target::Indirect(self.reg(target), Role::Read),
        };
        Callee { target, spare: spare.filter(|_| !has_far_jumps) }
    }

    fn helper_callee(helper: Helper) -> Callee {
        use Helper::*;
        let has_spare =
            matches!(helper, Memcpy | Memmove | Memset | UDiv32 | SDiv32 | UDivRem32 | SDivRem32);
        Callee { spare: has_spare.then_some(GENERAL[3]), ..Callee::direct(Symbol::Helper(helper)) }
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
        self.store_register(param.ty.bytes().max(4), address, src);
    }

    fn announce(&mut self, bindings: &mut Bindings) {
        let is_odd = |&(_, fixed): &(Reg, Reg)| !fixed.is_general() && fixed.number() % 2 == 1;
        while let Some(at) = bindings.iter().position(is_odd).filter(|_| self.has_doubles) {
            let (high, odd) = bindings.remove(at);
            let (even, dst) = (Reg::vector(odd.number() - 1), self.vector(8));
            let low = bindings
                .iter()
                .position(|it| it.1 == even)
                .map_or(NONE, |at| bindings.remove(at).0);
            self.emit(Inst::Join { dst, low, high });
            bindings.push((dst, even));
        }
    }

    /// An even single is always received before the odd one above it.
    fn receive(&mut self, ty: Type, fixed: Reg) -> Reg {
        let reg = self.register_for(ty);
        if fixed.is_general() || ty == Type::F64 || !self.has_doubles {
            self.add_operand(reg, Role::WriteFixed(fixed));
            return reg;
        }
        let (number, is_upper) = (usize::from(fixed.number() / 2), fixed.number() % 2 == 1);
        if !is_upper {
            let double = self.vector(8);
            self.add_operand(double, Role::WriteFixed(fixed));
            self.received_doubles[number] = Some(double);
        }
        let double = self.received_doubles[number].expect("the lower half came first");
        self.halves.insert(reg, (double, is_upper));
        reg
    }

    fn received_float(&mut self, reg: Reg) -> Reg {
        let Some(&(src, is_upper)) = self.halves.get(&reg) else { return reg };
        let dst = self.vector(4);
        self.emit(Inst::Half { dst, src, is_upper });
        dst
    }

    /// Thumb-1 has no good way to restore `lr`.
    fn makes_tail_calls(&self) -> bool {
        self.is_thumb2
    }
}
