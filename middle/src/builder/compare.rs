//! Local rewrites of comparisons and selections.
//!
//! A comparison with a constant is made strict, and becomes an equality where it can.

use super::Builder;
use crate::analysis::bits::known_bits;
use crate::analysis::fold;
use crate::analysis::range::{Outcomes, Range, range_of};
use crate::ir::*;

impl Builder<'_> {
    pub(super) fn simplify_cmp(&mut self, cond: Cond, a: NodeId, b: NodeId) -> Option<NodeId> {
        let ty = self.ty(a);
        if a == b {
            return Some(self.bool(fold::compare(cond, ty, 0, 0)));
        } else if self.op(b) == Op::Undef {
            return Some(self.cmp_const(cond, a, 0));
        }
        // A comparison sees the number, and not its provenance.
        let number = |n| if self.op(n) == Op::FromExposed { self.input(n, 0) } else { n };
        if (number(a), number(b)) != (a, b) {
            return Some(self.cmp(cond, number(a), number(b)));
        }
        if let Some(holds) = range_of(self, a).compare(cond, range_of(self, b)) {
            return Some(self.bool(holds));
        }
        if ty == Type::I1 {
            return Some(self.compare_booleans(cond, a, b));
        }
        if let Some(constant) = self.as_const(b) {
            return self.simplify_cmp_const(cond, a, constant);
        }
        let (op_a, op_b) = (self.op(a), self.op(b));
        if op_a == op_b
            && (op_a == Op::ZExt || op_a == Op::SExt || op_a == Op::SwapBytes && cond.is_equality())
        {
            let (x, y) = (self.input(a, 0), self.input(b, 0));
            let cond = if op_a == Op::ZExt { cond.unsigned() } else { cond };
            return (self.ty(x) == self.ty(y)).then(|| self.cmp(cond, x, y));
        }
        if cond.is_equality() {
            let sum = |n| matches!(self.op(n), Op::Add | Op::Offset).then(|| self.operands(n));
            return match (sum(a), sum(b)) {
                (Some((x, y)), _) if x == b => Some(self.cmp_const(cond, y, 0)),
                (_, Some((x, y))) if x == a => Some(self.cmp_const(cond, y, 0)),
                (Some((x, y)), Some((z, w))) if x == z => Some(self.cmp(cond, y, w)),
                _ => None,
            };
        }
        let holds = if self.never_exceeds(a, b) {
            Outcomes::of(Cond::ULe)
        } else if self.never_exceeds(b, a) {
            Outcomes::of(Cond::UGe)
        } else {
            return None;
        };
        holds.decide(cond).map(|holds| self.bool(holds))
    }

    /// Whether the form of the two shows that `small <= large`, unsigned.
    pub(super) fn never_exceeds(&self, small: NodeId, large: NodeId) -> bool {
        let no_wrap = |n| self.flags(n).has(Flags::NO_UNSIGNED_WRAP);
        let shrinks = match self.op(small) {
            Op::UMin | Op::And => self.inputs(small).contains(&large),
            Op::UDiv | Op::URem | Op::LShr => self.input(small, 0) == large,
            Op::Sub => no_wrap(small) && self.input(small, 0) == large,
            _ => false,
        };
        shrinks
            || match self.op(large) {
                Op::UMax | Op::Or => self.inputs(large).contains(&small),
                Op::Add | Op::Offset => no_wrap(large) && self.inputs(large).contains(&small),
                _ => false,
            }
    }

    fn compare_booleans(&mut self, cond: Cond, a: NodeId, b: NodeId) -> NodeId {
        // As a signed number, true is -1.
        let (op, inverted, plain) =
            match if cond.is_signed() { cond.unsigned().swapped() } else { cond } {
                Cond::Ne => return self.binary(Op::Xor, a, b),
                Cond::Eq => (Op::Xor, b, a),
                Cond::ULt => (Op::And, a, b),
                Cond::ULe => (Op::Or, a, b),
                Cond::UGt => (Op::And, b, a),
                _ => (Op::Or, b, a),
            };
        let inverted = self.not(inverted);
        self.binary(op, inverted, plain)
    }

    /// The comparison is known to depend on `a`, so `c` is no extreme that stepping would wrap.
    fn simplify_cmp_const(&mut self, cond: Cond, a: NodeId, c: u64) -> Option<NodeId> {
        let ty = self.ty(a);
        match cond {
            Cond::ULe => return Some(self.cmp_const(Cond::ULt, a, c.wrapping_add(1))),
            Cond::SLe => return Some(self.cmp_const(Cond::SLt, a, c.wrapping_add(1))),
            Cond::UGe => return Some(self.cmp_const(Cond::UGt, a, c.wrapping_sub(1))),
            Cond::SGe => return Some(self.cmp_const(Cond::SGt, a, c.wrapping_sub(1))),
            Cond::ULt if c == 1 => return Some(self.cmp_const(Cond::Eq, a, 0)),
            Cond::UGt if c == 0 => return Some(self.cmp_const(Cond::Ne, a, 0)),
            _ => {}
        }
        if let Some(direct) = self.as_comparison(a, |value| fold::compare(cond, ty, value, c)) {
            return Some(direct);
        }
        let x = *self.inputs(a).first()?;
        match self.op(a) {
            Op::ZExt if c <= self.ty(x).mask() => {
                return Some(self.cmp_const(cond.unsigned(), x, c));
            }
            Op::SExt if self.ty(x).signed(c) == ty.signed(c) => {
                return Some(self.cmp_const(cond, x, c));
            }
            Op::Select => {
                let (if_true, if_false) = (self.input(a, 1), self.input(a, 2));
                let decided =
                    |arm| range_of(self, arm).compare(cond, Range::single(ty, c)).is_some();
                let is_simpler = decided(if_true)
                    || decided(if_false)
                    || self.is_ordering(if_true) && self.is_ordering(if_false);
                return is_simpler.then(|| {
                    let (if_true, if_false) =
                        (self.cmp_const(cond, if_true, c), self.cmp_const(cond, if_false, c));
                    self.select(x, if_true, if_false)
                });
            }
            // `x >> k < c` is `x < c << k`, which counts with `x` itself. A shift by less than a byte
            // drops no poison.
            Op::LShr if matches!(cond, Cond::ULt | Cond::UGt) => {
                let by =
                    self.as_const(self.input(a, 1)).filter(|&by| by < 8 && c <= ty.mask() >> by)?;
                let dropped = if cond == Cond::UGt { (1 << by) - 1 } else { 0 };
                return Some(self.cmp_const(cond, x, c << by | dropped));
            }
            _ if !cond.is_equality() => return None,
            _ => {}
        }
        let second = self.inputs(a).get(1).and_then(|&n| self.as_const(n));
        let lossless =
            self.flags(a).has(Flags::NO_UNSIGNED_WRAP) || self.flags(a).has(Flags::EXACT);
        Some(match (self.op(a), second) {
            (Op::Add, Some(added)) => self.cmp_const(cond, x, c.wrapping_sub(added)),
            (Op::Xor, Some(flipped)) => self.cmp_const(cond, x, c ^ flipped),
            (Op::Sub | Op::Xor, None) if c == 0 => self.cmp(cond, x, self.input(a, 1)),
            (Op::Shl | Op::LShr | Op::AShr | Op::Mul | Op::UDiv, Some(_)) if c == 0 && lossless => {
                self.cmp_const(cond, x, 0)
            }
            (Op::SRem, Some(by)) if c == 0 && by.is_power_of_two() => {
                let low = self.binary_const(Op::And, x, by - 1);
                self.cmp_const(cond, low, 0)
            }
            (Op::Trunc, _) if lossless => self.cmp_const(cond, x, c),
            (Op::SwapBytes, _) => self.cmp_const(cond, x, c.swap_bytes() >> (64 - ty.bits())),
            (Op::And, Some(bit)) if bit == c && bit.is_power_of_two() => {
                self.cmp_const(cond.negated(), a, 0)
            }
            (Op::And | Op::Or | Op::Shl, _) => {
                let known = known_bits(self, a);
                (known.zeros & c != 0 || known.ones & !c != 0)
                    .then(|| self.bool(cond == Cond::Ne))?
            }
            _ => return None,
        })
    }

    /// Whether `n` is the difference of two booleans, as a three-way comparison is.
    pub(super) fn is_ordering(&self, n: NodeId) -> bool {
        self.op(n) == Op::Sub && self.value_per_outcome(n, &mut None, 2).is_some()
    }

    /// Rewrites a test of `n` as one comparison, if `n` only depends on how two values compare.
    fn as_comparison(&mut self, n: NodeId, test: impl Fn(u64) -> bool) -> Option<NodeId> {
        if !matches!(self.op(n), Op::Sub | Op::Select) {
            return None;
        }
        let mut pair = None;
        let values = self.value_per_outcome(n, &mut pair, 3)?;
        self.comparison_for(pair?, values.map(test))
    }

    fn comparison_for(
        &mut self,
        (a, b): (NodeId, NodeId),
        holds: PerOutcome<bool>,
    ) -> Option<NodeId> {
        match Outcomes(holds.iter().rev().fold(0, |set, &holds| set << 1 | u8::from(holds))) {
            Outcomes(0) => Some(self.bool(false)),
            Outcomes::ALL => Some(self.bool(true)),
            accepted => Some(self.cmp(accepted.as_cond()?, a, b)),
        }
    }

    /// Evaluates a small expression of comparisons of one `pair` for each way that they can be ordered.
    fn value_per_outcome(
        &self,
        n: NodeId,
        pair: &mut Option<(NodeId, NodeId)>,
        depth: u32,
    ) -> Option<PerOutcome<u64>> {
        match self.op(n) {
            Op::Const(bits) => Some([bits; _]),
            Op::Cmp(cond) if *pair.get_or_insert(self.operands(n)) == self.operands(n) => {
                Some(std::array::from_fn(|outcome| u64::from(Outcomes::of(cond).0 >> outcome & 1)))
            }
            op @ (Op::ZExt | Op::SExt | Op::Sub | Op::Select) if depth > 0 => {
                let mut operands = [[0; _]; 3];
                for (values, &input) in operands.iter_mut().zip(self.inputs(n)) {
                    *values = self.value_per_outcome(input, pair, depth - 1)?;
                }
                let (ty, from) = (self.ty(n), self.ty(self.input(n, 0)));
                let evaluate = |outcome: usize| {
                    fold::evaluate(op, ty, from, &operands.map(|values| values[outcome]))
                };
                Some(std::array::from_fn(|outcome| evaluate(outcome).expect("these never trap")))
            }
            _ => None,
        }
    }

    /// Joins two comparisons of the same values, or of one value with constants, into one.
    pub(super) fn merge_comparisons(&mut self, op: Op, a: NodeId, b: NodeId) -> Option<NodeId> {
        let (Op::Cmp(first), Op::Cmp(second)) = (self.op(a), self.op(b)) else { return None };
        if self.operands(a) == self.operands(b) {
            let (first, second) = (Outcomes::of(first).0, Outcomes::of(second).0);
            let accepted = fold::evaluate(op, Type::I8, Type::I8, &[first.into(), second.into()])?;
            return self.comparison_for(
                self.operands(a),
                std::array::from_fn(|outcome| accepted >> outcome & 1 == 1),
            );
        }
        // An And accepts what neither side rejects, so work on the ranges that decide the result.
        let deciding = |n, cond: Cond| {
            let cond = if op == Op::And { cond.negated() } else { cond };
            let (x, bound) = self.operands(n);
            let range = Range::single(self.ty(x), self.as_const(bound)?).satisfying(cond)?;
            Some(
                self.as_op_const(x, Op::Add)
                    .map_or((x, range), |(x, added)| (x, range.plus(added.wrapping_neg()))),
            )
        };
        let ((x, one), (y, other)) = (deciding(a, first)?, deciding(b, second)?);
        let touch =
            one.overlaps(other) || one.overlaps(other.plus(1)) || other.overlaps(one.plus(1));
        if op == Op::Xor || x != y {
            return None;
        }
        // Two ranges that differ in one bit, as the cases of letters do, are one once that is set.
        let bit = one.low() ^ other.low();
        let (x, union) = if touch {
            (x, one.union(other))
        } else if bit.is_power_of_two()
            && one.span() == other.span()
            && one.low() ^ one.high() < bit
        {
            let set = Range::new(one.ty(), one.low() | bit, one.high() | bit);
            (self.binary_const(Op::Or, x, bit), set)
        } else {
            return None;
        };
        // The shorter of the range and the rest is tested, since other code may count from its start.
        let (ty, is_within) = (union.ty(), op == Op::Or);
        let (low, span, is_within) = match union.span() {
            span if span > ty.mask() / 2 && span < ty.mask() => {
                (union.high().wrapping_add(1), ty.mask() - span - 1, !is_within)
            }
            span => (union.low(), span, is_within),
        };
        let distance = self.binary_const(Op::Add, x, low.wrapping_neg());
        Some(self.cmp_const(if is_within { Cond::ULe } else { Cond::UGt }, distance, span))
    }

    /// The `I1` that an integer is the extension of.
    fn as_boolean(&mut self, n: NodeId) -> Option<NodeId> {
        match self.op(n) {
            Op::Const(bit @ (0 | 1)) => Some(self.bool(bit == 1)),
            Op::ZExt => Some(self.input(n, 0)).filter(|&x| self.ty(x) == Type::I1),
            _ => None,
        }
    }

    pub(super) fn simplify_select(
        &mut self,
        condition: NodeId,
        a: NodeId,
        b: NodeId,
    ) -> Option<NodeId> {
        let ty = self.ty(a);
        match (self.op(condition), self.op(a), self.op(b)) {
            (Op::Const(1), ..) | (.., Op::Undef) => return Some(a),
            (Op::Const(_) | Op::Undef, ..) | (_, Op::Undef, _) => return Some(b),
            _ if a == b => return Some(a),
            (_, Op::Select, _) if self.input(a, 0) == condition => {
                return Some(self.select(condition, self.input(a, 1), b));
            }
            (.., Op::Select) if self.input(b, 0) == condition => {
                return Some(self.select(condition, a, self.input(b, 2)));
            }
            _ => {}
        }
        if let Some((negated, _)) = self.as_op_const(condition, Op::Xor) {
            return Some(self.select(negated, b, a));
        }
        if !ty.is_int() {
            return None;
        }
        // An arm that repeats the comparison, or its opposite, is decided by it.
        let decided = |arm: NodeId, holds: bool| match (self.op(condition), self.op(arm)) {
            (Op::Cmp(tested), Op::Cmp(own)) if self.inputs(condition) == self.inputs(arm) => {
                (own == tested || own == tested.negated()).then_some((own == tested) == holds)
            }
            _ => None,
        };
        if let known @ ([Some(_), _] | [_, Some(_)]) = [decided(a, true), decided(b, false)] {
            let [a, b] =
                [(known[0], a), (known[1], b)].map(|it| it.0.map_or(it.1, |it| self.bool(it)));
            return Some(self.select(condition, a, b));
        }
        match (self.as_const(a), self.as_const(b)) {
            (Some(1), Some(0)) => return Some(self.resize(condition, ty)),
            (Some(0), Some(1)) => {
                let negated = self.not(condition);
                return Some(self.resize(negated, ty));
            }
            (Some(1), _) if ty == Type::I1 => return Some(self.binary(Op::Or, condition, b)),
            (_, Some(0)) if ty == Type::I1 => return Some(self.binary(Op::And, condition, a)),
            (Some(_), _) | (_, Some(_)) if ty == Type::I1 => {
                let negated = self.not(condition);
                let (op, other) =
                    if self.as_const(a).is_some() { (Op::And, b) } else { (Op::Or, a) };
                return Some(self.binary(op, negated, other));
            }
            // A choice between booleans that have been extended is logic on the booleans.
            (Some(0 | 1), None) | (None, Some(0 | 1)) => {
                if let (Some(a), Some(b)) = (self.as_boolean(a), self.as_boolean(b)) {
                    let chosen = self.select(condition, a, b);
                    return Some(self.resize(chosen, ty));
                }
            }
            _ => {}
        }
        let Op::Cmp(cond) = self.op(condition) else { return None };
        let cond = match self.operands(condition) {
            pair if pair == (a, b) => cond,
            pair if pair == (b, a) => cond.swapped(),
            _ => return None,
        };
        Some(match cond {
            // Equal pointers may differ in provenance. Only null, which has none, can give way.
            Cond::Eq if ty == self.word() && self.as_const(a) != Some(0) => return None,
            Cond::Ne if ty == self.word() && self.as_const(b) != Some(0) => return None,
            Cond::Eq => b,
            Cond::Ne => a,
            Cond::ULt | Cond::ULe => self.binary(Op::UMin, a, b),
            Cond::UGt | Cond::UGe => self.binary(Op::UMax, a, b),
            Cond::SLt | Cond::SLe => self.binary(Op::SMin, a, b),
            Cond::SGt | Cond::SGe => self.binary(Op::SMax, a, b),
        })
    }
}

type PerOutcome<T> = [T; Outcomes::COUNT as usize];
