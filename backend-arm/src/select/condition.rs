//! Puts booleans into the flags, and chooses by them. A comparison is repeated at each use, which is
//! no dearer than testing a boolean and spares the register.

use brine_backend_common::select::patterns::{PairComparison, as_pair_comparison, strip_negation};
use brine_backend_common::select::{BlockMoves, Select};
use brine_middle::{self as middle, Checked, NodeId, Op};

use super::Selector;
use crate::inst::AluOp::*;
use crate::inst::{Alu, AluOp, Cond, Flags, Inst, Literal, Operand, Shift};
use crate::registers::{NONE, Reg};

impl Selector<'_> {
    /// Sets the flags so that the returned condition holds just if the `I1` `node` is true.
    pub(super) fn flags(&mut self, node: NodeId) -> Cond {
        let graph = self.graph;
        let (node, is_negated) = strip_negation(graph, node);
        let is_near = self.defined(node).is_none() || !self.is_hoisted(node);
        let is_here = self.is_in_this_block(node);
        let cond = match (graph.op(node), as_pair_comparison(graph, node)) {
            (Op::Cmp(cond), _) if is_near => self.compare(cond, graph.operands(node)),
            (Op::FCmp(cond), _) if is_here => self.compare_floats(cond, graph.operands(node)),
            (Op::Overflows(checked), _) if is_here => {
                self.checked_arithmetic(checked, graph.operands(node))
            }
            (_, Some(PairComparison { lhs, rhs, cond })) if is_here => {
                let (high, (op, rest)) = (self.reg(lhs[1]), self.operand(Sbc, rhs[1], true));
                self.binary_with_flags(Sub, (lhs[0], rhs[0]));
                self.alu_with_flags(op, high, rest);
                cond.into()
            }
            (Op::Result(1), _)
                if let Some(&(old, expected)) = self.exchanges.get(&graph.input(node, 0)) =>
            {
                self.alu_with_flags(Sub, old, expected);
                Cond::Eq
            }
            _ => self.test_bits(node, 1),
        };
        if is_negated { cond.negated() } else { cond }
    }

    /// The condition that holds if the integer `node` has any bit of `mask`.
    fn test_bits(&mut self, mut node: NodeId, mut mask: u32) -> Cond {
        let graph = self.graph;
        if self.is_sole(node, Op::Trunc) {
            node = graph.input(node, 0);
        }
        if let Some((x, count)) = graph.as_op_const(node, Op::LShr)
            && self.is_sole(node, Op::LShr)
            && count + u64::from(32 - mask.leading_zeros()) <= self.bits(x).into()
        {
            (node, mask) = (x, mask.unbounded_shl(count as u32));
        }
        let x = self.reg(node);
        if self.is_sole(node, Op::And)
            && u32::MAX.unbounded_shr(32 - self.significant_bits(x)) & !mask == 0
        {
            let inputs @ (a, b) = self.foldable_last(graph.operands(node));
            // The bits that `x` is known to lack must be absent from one of its own inputs.
            let is_clean = |input| {
                self.defined(input)
                    .is_some_and(|it| self.significant_bits(it) <= self.significant_bits(x))
            };
            if graph.as_const(b).is_none() && (is_clean(a) || is_clean(b)) && graph.op(b) != Op::Xor
            {
                self.binary_with_flags(And, inputs);
                return Cond::Ne;
            }
        }
        self.test_mask(x, mask)
    }

    /// A shift takes 16 bits, and no register for the mask.
    pub(super) fn test_mask(&mut self, x: Reg, mask: u32) -> Cond {
        let possible = u32::MAX.unbounded_shr(32 - self.significant_bits(x));
        let (above, below) = (mask.leading_zeros(), mask.trailing_zeros());
        let mut shift = |shift, count: u32, cond| {
            match count {
                0 => self.alu_with_flags(Sub, x, Operand::Imm(0)),
                _ => self.alu_with_flags(Orr, NONE, Operand::Shifted(x, shift, count as u8)),
            };
            cond
        };
        match () {
            _ if possible & !mask == 0 => shift(Shift::Lsl, 0, Cond::Ne),
            _ if mask != 0 && mask & mask.wrapping_add(1) == 0 => {
                shift(Shift::Lsl, above, Cond::Ne)
            }
            _ if mask.is_power_of_two() => shift(Shift::Lsl, above, Cond::Mi),
            _ if mask != 0 && possible & !mask >> below << below == 0 => {
                shift(Shift::Lsr, below, Cond::Ne)
            }
            _ => {
                let (op, mask) = self.constant_operand(And, mask, true);
                self.alu_with_flags(op, x, mask);
                Cond::Ne
            }
        }
    }

    pub(super) fn compare(&mut self, cond: middle::Cond, (a, b): (NodeId, NodeId)) -> Cond {
        use middle::Cond::*;
        let (graph, ty) = (self.graph, self.graph.ty(a));
        let (sign, masked) =
            (ty.sign_bit(), graph.as_op_const(a, Op::And).filter(|_| self.is_sole(a, Op::And)));
        let tested = match (cond, graph.as_const(b), masked) {
            (Eq | Ne, Some(0), _) if self.is_inline_difference(a) => {
                Some((a, u32::MAX.into(), cond == Ne))
            }
            (Eq | Ne, Some(0), Some((x, mask))) => Some((x, mask, cond == Ne)),
            (Eq | Ne, Some(0), _) if ty.bits() < 32 || self.is_sole(a, Op::And) => {
                Some((a, ty.mask(), cond == Ne))
            }
            (SLt | SGe, Some(0), _) => Some((a, sign, cond == SLt)),
            (SGt | SLe, Some(value), _) if value == ty.mask() => Some((a, sign, cond == SLe)),
            _ => None,
        };
        if let Some((x, mask, holds)) = tested {
            let has_any = self.test_bits(x, mask as u32);
            return if holds { has_any } else { has_any.negated() };
        }
        // A sum is below one of its terms just if the addition carried.
        for (cond, sum, term) in [(cond, a, b), (cond.swapped(), b, a)] {
            if matches!(cond, ULt | UGe)
                && ty.bits() == 32
                && graph.op(sum) == Op::Add
                && graph.inputs(sum).contains(&term)
                && self.is_in_this_block(sum)
            {
                let carried = self.checked_arithmetic(Checked::UAdd, graph.operands(sum));
                return if cond == ULt { carried } else { carried.negated() };
            }
        }
        // "Lower" is the form that a subtraction with borrow can take in.
        let is_swapped = !self.folds(b) && (cond == UGt || self.folds(a));
        let (cond, a, b) = if is_swapped { (cond.swapped(), b, a) } else { (cond, a, b) };
        let is_signed = self.compares_signed(cond, (a, b));
        let lhs = self.extended(a, is_signed);
        let rhs = match self.extended_constant(b, is_signed) {
            Some(value) => return self.compare_constant(cond, lhs, value),
            None if ty.bits() == 32 => self.operand(Sub, b, true).1,
            None => self.extended(b, is_signed).into(),
        };
        self.alu_with_flags(Sub, lhs, rhs);
        cond.into()
    }

    /// Whether to extend the operands of a comparison with their signs, which keeps any order.
    pub(super) fn compares_signed(&self, cond: middle::Cond, (a, b): (NodeId, NodeId)) -> bool {
        let is_free = |is_signed| {
            let is_extended = |reg| self.is_extended(reg, is_signed, self.bits(a));
            [a, b].iter().all(|&node| self.defined(node).is_none_or(is_extended))
        };
        cond.is_signed() || !is_free(false) && is_free(true)
    }

    pub(super) fn compare_constant(&mut self, cond: middle::Cond, x: Reg, value: u32) -> Cond {
        use middle::Cond::*;
        // The same comparison with the constant's neighbour, unless that would wrap.
        let (least, greatest) =
            if cond.is_signed() { (1 << 31, u32::MAX >> 1) } else { (0, u32::MAX) };
        let other = match cond {
            ULt | SLt if value != least => {
                Some((if cond == ULt { ULe } else { SLe }, value.wrapping_sub(1)))
            }
            UGe | SGe if value != least => {
                Some((if cond == UGe { UGt } else { SGt }, value.wrapping_sub(1)))
            }
            ULe | SLe if value != greatest => {
                Some((if cond == ULe { ULt } else { SLt }, value.wrapping_add(1)))
            }
            UGt | SGt if value != greatest => {
                Some((if cond == UGt { UGe } else { SGe }, value.wrapping_add(1)))
            }
            _ => None,
        };
        let forms = || [(cond, value)].into_iter().chain(other);
        let is_power =
            |&(cond, value): &_| matches!(cond, ULt | UGe) && u32::is_power_of_two(value);
        let (cond, value) = match (forms().find(|form| form.1 <= 255), forms().find(is_power)) {
            (Some(small), _) => small,
            (_, Some((cond, power))) => {
                let is_above = self.test_mask(x, power.wrapping_neg());
                return if cond == UGe { is_above } else { is_above.negated() };
            }
            _ => forms()
                .find(|form| self.as_immediate(Sub, form.1, true).is_some())
                .unwrap_or((cond, value)),
        };
        let (op, rhs) = self.constant_operand(Sub, value, true);
        self.alu_with_flags(op, x, rhs);
        cond.into()
    }

    /// Computes the wrapped result, and returns the condition for its having overflowed.
    fn checked_arithmetic(&mut self, checked: Checked, inputs: (NodeId, NodeId)) -> Cond {
        let (bits, is_signed) = (self.bits(inputs.0), checked != Checked::UAdd);
        let (op, alu_op, ordered) = match checked {
            Checked::UAdd | Checked::SAdd => (Op::Add, Add, self.foldable_last(inputs)),
            Checked::SSub => (Op::Sub, Sub, inputs),
            Checked::UMul | Checked::SMul => unreachable!("legalisation expands it"),
        };
        if bits == 32 {
            let result = self.binary_with_flags(alu_op, ordered);
            self.offer(op, inputs, result);
            return if is_signed { Cond::Vs } else { Cond::Hs };
        }
        // The exact result fits in a register, and must equal its own low part.
        let lhs = self.extended(ordered.0, is_signed);
        let exact = match self.extended_constant(ordered.1, is_signed) {
            Some(value) => self.alu_constant(alu_op, lhs, value),
            None => {
                let rhs = self.extended(ordered.1, is_signed);
                self.alu(alu_op, lhs, rhs)
            }
        };
        self.offer(op, inputs, exact);
        if !is_signed {
            return self.test_mask(exact, u32::MAX << bits);
        }
        let wrapped = self.extend(exact, true, bits);
        self.alu_with_flags(Sub, exact, wrapped);
        Cond::Ne
    }

    /// The value of a comparison. The carry flag gives some without a condition.
    pub(super) fn boolean(&mut self, node: NodeId) -> Reg {
        let graph = self.graph;
        let compared = || graph.operands(node);
        let boolean = match graph.op(node) {
            Op::Cmp(middle::Cond::SLt) if graph.as_const(compared().1) == Some(0) => {
                let x = self.reg(compared().0);
                self.field(x, false, self.bits(compared().0) - 1, 1)
            }
            Op::Cmp(cond) if cond.is_equality() => {
                let difference = self.difference_of(compared());
                if cond == middle::Cond::Eq {
                    let negated = self.alu_with_flags(Rsb, difference, Operand::Imm(0));
                    self.alu(Adc, negated, difference)
                } else if self.significant_bits(difference) <= 1 {
                    difference
                } else {
                    let less = self.alu_with_flags(Sub, difference, Operand::Imm(1));
                    self.alu(Sbc, difference, less)
                }
            }
            _ => {
                let zero = (!self.is_thumb2)
                    .then(|| self.compute(|dst| Inst::Constant { dst, value: Literal::Number(0) }));
                match (self.flags(node), zero) {
                    (Cond::Hs, Some(zero)) => self.alu(Adc, zero, zero),
                    (Cond::Lo, _) => {
                        let any = self.compute(|dst| Inst::Undefined { dst });
                        let mask = self.alu(Sbc, any, any);
                        self.alu(Rsb, mask, Operand::Imm(0))
                    }
                    (cond, _) => self.choose(
                        cond,
                        Operand::Imm(1),
                        zero.map_or(Operand::Imm(0), Operand::Reg),
                    ),
                }
            }
        };
        self.limit_bits(boolean, 1);
        boolean
    }

    /// A word that is zero just if two integers are equal.
    fn difference_of(&mut self, (a, b): (NodeId, NodeId)) -> Reg {
        if self.is_inline_difference(a) {
            return self.reg(a);
        }
        let is_signed = self.compares_signed(middle::Cond::Eq, (a, b));
        let lhs = self.extended(a, is_signed);
        match self.extended_constant(b, is_signed) {
            Some(value) => self.alu_constant(Add, lhs, value.wrapping_neg()),
            None => {
                let rhs = self.extended(b, is_signed);
                self.alu(Sub, lhs, rhs)
            }
        }
    }

    pub(super) fn choose(&mut self, cond: Cond, chosen: Operand, otherwise: Operand) -> Reg {
        self.compute(|dst| Inst::Select { cond, bytes: 4, dst, chosen, otherwise })
    }

    pub(super) fn select_node(&mut self, node: NodeId) -> Reg {
        let graph = self.graph;
        let ([condition, a, b], ty) = ([0, 1, 2].map(|at| graph.input(node, at)), graph.ty(node));
        for (changed, kept, holds) in [(a, b, true), (b, a, false)] {
            if let Some((op, other)) = self.as_change_of(changed, kept) {
                let (kept, (op, rhs)) = (self.reg(kept), self.operand(op, other, false));
                let cond = self.flags(condition);
                return self.guarded(if holds { cond } else { cond.negated() }, op, kept, rhs);
            }
        }
        // Thumb-1 must set one of them before it sets the flags.
        let has_register = self.is_thumb2 || graph.as_const(a).is_none();
        let [chosen, otherwise] = [(a, true), (b, has_register)].map(|(arm, may_wait)| match graph
            .as_const(arm)
            .filter(|_| ty.is_int() && may_wait)
        {
            Some(value) => Operand::Imm(value as u32),
            None => self.reg(arm).into(),
        });
        let (cond, dst) = (self.flags(condition), self.register_for(ty));
        self.emit(Inst::Select { cond, bytes: ty.bytes() as u8, dst, chosen, otherwise });
        dst
    }

    /// Matches one operation on `kept`, which an IT block can guard, and gives its other operand.
    fn as_change_of(&self, node: NodeId, kept: NodeId) -> Option<(AluOp, NodeId)> {
        let op = match self.graph.op(node) {
            op if !self.is_thumb2 || !self.is_sole(node, op) || self.graph.is_constant(node) => {
                return None;
            }
            Op::Add | Op::Offset => Add,
            Op::Sub => Sub,
            Op::Or => Orr,
            Op::Xor => Eor,
            Op::And => And,
            _ => return None,
        };
        let (a, b) = self.graph.operands(node);
        let orders = [(a, b)].into_iter().chain(op.is_commutative().then_some((b, a)));
        orders.into_iter().find(|order| order.0 == kept).map(|order| (op, order.1))
    }

    pub(super) fn guarded(&mut self, cond: Cond, op: AluOp, kept: Reg, rhs: Operand) -> Reg {
        self.compute(|dst| Inst::Guarded {
            cond,
            kept,
            alu: Alu { op, flags: Flags::Keep, dst, lhs: kept, rhs },
        })
    }
}
