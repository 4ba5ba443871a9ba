//! Shorthands that emit one operation into a fresh register, in a form that the core has.

use brine_backend_common::machine::{Control, Role};
use brine_backend_common::select::{Calls, Select};
use brine_middle::{Helper, NodeId, Op};

use super::Selector;
use crate::convention::GENERAL;
use crate::encode::immediates::modified;
use crate::inst::AluOp::{self, *};
use crate::inst::{Alu, Flags, Inst, Opcode, Operand, Operation, Shift};
use crate::registers::{NONE, Reg};

impl Selector<'_> {
    fn alu_with(&mut self, flags: Flags, op: AluOp, lhs: Reg, rhs: Operand) -> Reg {
        let is_short = !self.is_thumb2;
        self.compute(|dst| Inst::Alu { alu: Alu { op, flags, dst, lhs, rhs }, is_short })
    }

    pub(super) fn alu(&mut self, op: AluOp, lhs: Reg, rhs: impl Into<Operand>) -> Reg {
        self.alu_with(if self.is_thumb2 { Flags::Keep } else { Flags::Any }, op, lhs, rhs.into())
    }

    /// If nothing uses the result, this becomes a comparison where there is one.
    pub(super) fn alu_with_flags(&mut self, op: AluOp, lhs: Reg, rhs: impl Into<Operand>) -> Reg {
        self.alu_with(Flags::Set, op, lhs, rhs.into())
    }

    pub(super) fn shift_by(&mut self, shift: Shift, x: Reg, count: u32) -> Reg {
        if count == 0 { x } else { self.alu(Orr, NONE, Operand::Shifted(x, shift, count as u8)) }
    }

    /// The operation and the immediate that do what `op` does with `value`, flags and all.
    pub(super) fn as_immediate(
        &self,
        op: AluOp,
        value: u32,
        sets_flags: bool,
    ) -> Option<(AluOp, Operand)> {
        let opposite = match op {
            // These two are their own negations, and would give other flags.
            Add | Sub if value << 1 == 0 => (op, value),
            Add => (Sub, value.wrapping_neg()),
            Sub => (Add, value.wrapping_neg()),
            And => (Bic, !value),
            Orr => (Orn, !value),
            Adc => (Sbc, !value),
            Sbc => (Adc, !value),
            _ => (op, value),
        };
        let fits = |&(op, value): &(AluOp, u32)| match op {
            Add | Sub if !self.is_thumb2 => value <= 255,
            _ if !self.is_thumb2 => (op, value) == (Rsb, 0),
            Add | Sub if value < 4096 && !sets_flags => true,
            _ => op != Mul && modified(value).is_some(),
        };
        let forms = [(op, value), opposite].into_iter().filter(fits);
        forms.min_by_key(|form| form.1).map(|(op, value)| (op, Operand::Imm(value)))
    }

    /// The same, or else with the constant in a register.
    pub(super) fn constant_operand(
        &mut self,
        op: AluOp,
        value: u32,
        sets_flags: bool,
    ) -> (AluOp, Operand) {
        self.as_immediate(op, value, sets_flags).unwrap_or_else(|| match op {
            And if !value <= 255 => (Bic, self.integer(!value).into()),
            _ => (op, self.integer(value).into()),
        })
    }

    pub(super) fn alu_constant(&mut self, op: AluOp, x: Reg, value: u32) -> Reg {
        if value == 0 && matches!(op, Add | Sub | Orr | Eor) {
            return x;
        }
        // Two short steps beat a literal.
        let (magnitude, step) =
            (value.cast_signed().unsigned_abs(), 255 * value.cast_signed().signum());
        if op == Add && !self.is_thumb2 && (256..=510).contains(&magnitude) {
            let partial = self.alu_constant(Add, x, step as u32);
            return self.alu_constant(Add, partial, value.wrapping_sub(step as u32));
        }
        let (op, rhs) = self.constant_operand(op, value, false);
        self.alu(op, x, rhs)
    }

    /// Matches a shift by a constant that Thumb-2 can do on the way into another instruction.
    pub(super) fn as_shifted(&self, node: NodeId) -> Option<(NodeId, Shift, u8)> {
        let (graph, bits) = (self.graph, self.bits(node));
        let is_clean = |reg| self.significant_bits(reg) <= bits;
        let shift = match graph.op(node) {
            _ if !self.is_thumb2 => return None,
            Op::Shl => Shift::Lsl,
            Op::LShr if self.defined(graph.input(node, 0)).is_some_and(is_clean) => Shift::Lsr,
            // Above a narrow value there may be bits that must not move down.
            _ if bits < 32 => return None,
            Op::LShr => Shift::Lsr,
            Op::AShr => Shift::Asr,
            Op::RotateLeft => Shift::Ror,
            _ => return None,
        };
        let (x, count) = graph.operands(node);
        let count = graph.as_const(count).filter(|&count| (1..bits.into()).contains(&count))? as u8;
        let is_worthwhile = match graph.use_count(node) {
            _ if self.is_hoisted(node) => false,
            uses => uses == 1 || uses == 2 && !self.is_for_size() && !self.uses(node).feeds_phi,
        };
        is_worthwhile.then_some((x, shift, if shift == Shift::Ror { 32 - count } else { count }))
    }

    /// The second operand for `op` on `node`, and the operation to use it with.
    pub(super) fn operand(
        &mut self,
        op: AluOp,
        node: NodeId,
        sets_flags: bool,
    ) -> (AluOp, Operand) {
        match (self.graph.as_signed_const(node), self.as_shifted(node)) {
            (Some(value), _) => self.constant_operand(op, value as u32, sets_flags),
            (_, Some((x, shift, count))) => (op, Operand::Shifted(self.reg(x), shift, count)),
            _ => (op, self.reg(node).into()),
        }
    }

    pub(super) fn folds(&self, node: NodeId) -> bool {
        self.graph.as_const(node).is_some() || self.as_shifted(node).is_some()
    }

    /// Orders the operands of a commutative operation so that the second can be folded.
    pub(super) fn foldable_last(&self, (a, b): (NodeId, NodeId)) -> (NodeId, NodeId) {
        if self.folds(a) && !self.folds(b) { (b, a) } else { (a, b) }
    }

    /// `op` on two nodes, with the second folded if it can be.
    pub(super) fn binary(&mut self, op: AluOp, (a, b): (NodeId, NodeId)) -> Reg {
        let (lhs, (op, rhs)) = (self.reg(a), self.operand(op, b, false));
        self.alu(op, lhs, rhs)
    }

    pub(super) fn binary_with_flags(&mut self, op: AluOp, (a, b): (NodeId, NodeId)) -> Reg {
        let (lhs, (op, rhs)) = (self.reg(a), self.operand(op, b, true));
        self.alu_with_flags(op, lhs, rhs)
    }

    /// A row of the table that has one general register as its result.
    pub(super) fn operate(&mut self, opcode: &'static Opcode, inputs: &[Reg], number: u32) -> Reg {
        let dst = self.general();
        self.operate_into(dst, opcode, inputs, |it| it.with(number))
    }

    pub(super) fn operate_into(
        &mut self,
        dst: Reg,
        opcode: &'static Opcode,
        inputs: &[Reg],
        complete: impl FnOnce(Operation) -> Operation,
    ) -> Reg {
        let mut operation = opcode.on(&[dst]);
        operation.regs[1..=inputs.len()].copy_from_slice(inputs);
        self.emit(Inst::Table(complete(operation)));
        dst
    }

    /// Calls a helper that touches no memory of the program's, and returns `r0` and `r1`.
    pub(super) fn helper(&mut self, helper: Helper, arguments: &[Reg]) -> [Reg; 2] {
        let results = [self.general(), self.general()];
        arguments
            .iter()
            .zip(GENERAL)
            .for_each(|(&reg, fixed)| self.add_operand(reg, Role::ReadFixed(fixed)));
        results
            .iter()
            .zip(GENERAL)
            .for_each(|(&reg, fixed)| self.add_operand(reg, Role::WriteFixed(fixed)));
        let (callee, clobbers) = (Self::helper_callee(helper), self.call_clobbers());
        self.emit_control(Control::Call { callee, clobbers, unwind: None });
        results
    }
}
