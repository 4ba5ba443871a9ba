//! What branches and hints say about values, for deciding later branches.
//!
//! A fact holds in the blocks that its own block dominates. So it may settle a branch there, but
//! never changes a floating node, which other places share.

use super::Builder;
use crate::analysis::fold;
use crate::analysis::range::{Outcomes, Range, derive_range};
use crate::ir::*;

#[derive(Default)]
pub(super) struct Facts {
    /// For each node, one more than the index of its latest fact.
    latest: Vec<u32>,
    facts: Vec<Fact>,
}

struct Fact {
    block: BlockId,
    claim: Claim,
    previous: u32,
}

/// All but the last also show that the value is defined.
#[derive(Clone, Copy)]
enum Claim {
    In(Range),
    Compares(Cond, NodeId),
    /// A condition is this, unless it is poison.
    Frozen(bool),
}

/// How many of a node's facts are looked at, so that a long chain of tests costs linear time.
const MAX_FACTS: usize = 24;

impl Builder<'_> {
    /// Records that a condition holds from here on.
    pub fn assume(&mut self, condition: NodeId) {
        match (self.op(condition), self.inputs(condition)) {
            (Op::Cmp(cond), &[a, b]) => self.assume_comparison(cond, a, b),
            (Op::And, &[a, b]) if self.op(a) != Op::And && self.op(b) != Op::And => {
                self.assume(a);
                self.assume(b);
            }
            _ => self.assume_range(condition, 1, 1),
        }
    }

    pub(crate) fn assume_comparison(&mut self, cond: Cond, a: NodeId, b: NodeId) {
        match (self.as_const(a), self.as_const(b)) {
            (Some(_), None) => self.assume_comparison(cond.swapped(), b, a),
            (_, Some(bound)) => {
                if let Some(range) = Range::single(self.ty(a), bound).satisfying(cond) {
                    self.assume_range(a, range.low(), range.high());
                }
            }
            _ if self.in_source_order || self.decide_comparison(cond, a, b).is_some() => {}
            _ => {
                self.hint(Op::Assume(cond), &[a, b]);
                self.learn_comparison(self.current_block(), cond, a, b);
            }
        }
    }

    /// Records that an integer lies in `low..=high`, which may wrap, from here on.
    pub fn assume_range(&mut self, x: NodeId, low: u64, high: u64) {
        let ty = self.ty(x);
        let range = Range::new(ty, low, high);
        if self.in_source_order || self.op(x).is_constant() || range.includes(self.range_here(x)) {
            return;
        }
        let (low, high) = (self.constant(ty, low), self.constant(ty, high));
        self.hint(Op::InRange, &[x, low, high]);
        self.learn_range(self.current_block(), x, range);
    }

    fn hint(&mut self, op: Op, inputs: &[NodeId]) {
        let hint = self.pin(op, Type::CONTROL, inputs);
        self.hints.push(hint);
    }

    fn record(&mut self, block: BlockId, n: NodeId, claim: Claim) {
        let facts = &mut self.facts;
        if facts.latest.len() <= n.index() {
            facts.latest.resize(self.graph.nodes.capacity(), 0);
            facts.facts.reserve(self.graph.nodes.capacity() / 4);
        }
        facts.facts.push(Fact { block, claim, previous: facts.latest[n.index()] });
        facts.latest[n.index()] = facts.facts.len() as u32;
    }

    pub(super) fn learn_range(&mut self, block: BlockId, mut x: NodeId, mut range: Range) {
        for _ in 0..4 {
            if range.is_full() || self.op(x).is_constant() || self.in_source_order {
                return;
            }
            self.record(block, x, Claim::In(range));
            if let Some((inner, added)) = self.as_op_const(x, Op::Add) {
                (x, range) = (inner, range.plus(added.wrapping_neg()));
            } else if self.op(x) == Op::ZExt {
                x = self.input(x, 0);
                let (low, high) =
                    range.intersect(Range::new(range.ty(), 0, self.ty(x).mask())).bounds();
                range =
                    Range::new(self.ty(x), low.min(self.ty(x).mask()), high.min(self.ty(x).mask()));
            } else {
                return;
            }
        }
    }

    pub(super) fn learn_condition(&mut self, block: BlockId, condition: NodeId, holds: bool) {
        if self.in_source_order {
            return;
        }
        let mut pending: smallvec::SmallVec<[_; 4]> = smallvec::smallvec![(condition, holds)];
        for _ in 0..8 {
            let Some((condition, holds)) = pending.pop() else { return };
            match (self.op(condition), self.inputs(condition)) {
                (Op::Cmp(cond), &[a, b]) => {
                    self.learn_comparison(block, if holds { cond } else { cond.negated() }, a, b);
                    if !cond.is_equality() || self.as_const(b).is_none() {
                        continue;
                    }
                }
                (Op::And, &[a, b]) if holds => pending.extend([(a, holds), (b, holds)]),
                (Op::Or, &[a, b]) if !holds => pending.extend([(a, holds), (b, holds)]),
                (Op::Xor, &[a, b]) if self.as_const(b).is_some() => pending.push((a, !holds)),
                // The input is the same or else poison, which may be taken to be anything. Nothing
                // follows about its operands, some of which may be defined.
                (Op::Freeze, &[input]) => self.record(block, input, Claim::Frozen(holds)),
                (Op::Overflows(Checked::UAdd), &[a, b]) if !holds => {
                    let sum = self.binary(Op::Add, a, b);
                    self.learn_comparison(block, Cond::UGe, sum, a);
                }
                _ => {}
            }
            self.record(block, condition, Claim::In(Range::single(Type::I1, holds.into())));
        }
    }

    fn learn_comparison(&mut self, block: BlockId, cond: Cond, a: NodeId, b: NodeId) {
        for (cond, x, y) in [(cond, a, b), (cond.swapped(), b, a)] {
            if self.as_const(x).is_some() {
                continue;
            }
            if self.as_const(y).is_none() {
                self.record(block, x, Claim::Compares(cond, y));
            }
            if let Some(range) = self.range_in(block, y, 1).satisfying(cond) {
                self.learn_range(block, x, range);
            }
        }
    }

    /// The claims about `n` that hold in `block`, newest first.
    fn claims(&self, block: BlockId, n: NodeId) -> impl Iterator<Item = Claim> {
        let fact = |number: u32| self.facts.facts.get((number as usize).wrapping_sub(1));
        let latest = self.facts.latest.get(n.index()).copied().and_then(fact);
        let all = std::iter::successors(latest, move |later| fact(later.previous));
        all.take(MAX_FACTS)
            .filter(move |fact| self.dominates(fact.block, block))
            .map(|fact| fact.claim)
    }

    /// Whether a scalar is sure to have no poison in the current block.
    pub(super) fn is_defined_here(&self, x: NodeId) -> bool {
        self.is_defined_within(x, 4)
    }

    fn is_defined_within(&self, x: NodeId, depth: u32) -> bool {
        use Op::*;
        let is_tested =
            |block| self.claims(block, x).any(|claim| !matches!(claim, Claim::Frozen(_)));
        let makes_no_poison = match self.op(x) {
            Undef => return false,
            Freeze => return true,
            op if op.is_constant() || self.current.is_some_and(is_tested) => return true,
            Shl | LShr | AShr | UDiv | URem => {
                self.as_const(self.input(x, 1)).is_some_and(|by| by < self.ty(x).bits().into())
            }
            Offset | Add | Sub | Mul | And | Or | Xor | UMin | UMax | SMin | SMax | Cmp(_)
            | Overflows(_) | Select | Trunc | ZExt | SExt => true,
            _ => false,
        };
        makes_no_poison
            && depth > 0
            && self.flags(x) == Flags::NONE
            && self.inputs(x).iter().all(|&input| self.is_defined_within(input, depth - 1))
    }

    /// The values that an integer can have in the current block.
    pub(crate) fn range_here(&self, x: NodeId) -> Range {
        self.range_in(self.current_block(), x, 3)
    }

    #[inline(always)]
    fn range_in(&self, block: BlockId, x: NodeId, depth: u32) -> Range {
        let derived = match self.op(x) {
            Op::Const(bits) => return Range::single(self.ty(x), bits),
            Op::Load(_) | Op::Param(_) | Op::Result(_) => Range::full(self.ty(x)),
            _ if depth == 0 => Range::full(self.ty(x)),
            _ => self.range_by_inputs(block, x, depth),
        };
        let has_facts = self.facts.latest.get(x.index()).is_some_and(|&latest| latest != 0);
        if has_facts { self.narrowed_by_facts(block, x, derived) } else { derived }
    }

    fn range_by_inputs(&self, block: BlockId, x: NodeId, depth: u32) -> Range {
        let ty = self.ty(x);
        match self.op(x) {
            Op::Cmp(cond) => {
                let (a, b) = self.operands(x);
                let decided = self
                    .range_in(block, a, depth - 1)
                    .compare(cond, self.range_in(block, b, depth - 1));
                decided.map_or(Range::full(ty), |holds| Range::single(ty, holds.into()))
            }
            _ => derive_range(self, x, |input| self.range_in(block, input, depth - 1)),
        }
    }

    fn narrowed_by_facts(&self, block: BlockId, x: NodeId, derived: Range) -> Range {
        // An older fact is often the wider one that a newer "not equal" trims, so apply it first.
        let mut ranges = smallvec::SmallVec::<[Range; MAX_FACTS]>::new();
        for claim in self.claims(block, x) {
            match claim {
                Claim::In(range) => ranges.push(range),
                Claim::Frozen(holds) => ranges.push(Range::single(Type::I1, holds.into())),
                Claim::Compares(..) => {}
            }
        }
        ranges.iter().copied().rev().fold(derived, Range::intersect)
    }

    /// The value of a condition in the current block, if it is known.
    pub(crate) fn decide(&self, condition: NodeId) -> Option<bool> {
        self.decide_within(condition, 2)
    }

    fn decide_within(&self, condition: NodeId, depth: u32) -> Option<bool> {
        let op = self.op(condition);
        if let Op::Undef = op {
            return Some(false);
        } else if let Some(known) = self.range_in(self.current_block(), condition, 0).as_single() {
            return Some(known == 1);
        } else if self.in_source_order {
            return None;
        }
        match (op, self.inputs(condition)) {
            (Op::Cmp(cond), &[a, b]) => self.decide_comparison(cond, a, b),
            (Op::Overflows(checked), &[a, b]) => {
                self.range_here(a).overflows(checked, self.range_here(b))
            }
            (Op::Trunc, _) => self.range_here(condition).as_single().map(|bit| bit == 1),
            (Op::And | Op::Or | Op::Xor, &[a, b]) if depth > 0 => {
                match (self.decide_within(a, depth - 1), self.decide_within(b, depth - 1)) {
                    (Some(a), Some(b)) if op == Op::Xor => Some(a != b),
                    _ if op == Op::Xor => None,
                    (Some(known), _) | (_, Some(known)) if known == (op == Op::Or) => Some(known),
                    (a, b) => a.and(b),
                }
            }
            _ => None,
        }
    }

    pub(super) fn decide_comparison(&self, cond: Cond, a: NodeId, b: NodeId) -> Option<bool> {
        if self.as_const(b).is_none()
            && let Some(decided) = self.orderings(a, b).decide(cond)
        {
            return Some(decided);
        }
        let decided = self.range_here(a).compare(cond, self.range_here(b));
        decided.or_else(|| self.compare_sums(cond, a, b))
    }

    /// Decides `x + i cond x + j`, if the range of `x` keeps the two from wrapping apart.
    fn compare_sums(&self, cond: Cond, a: NodeId, b: NodeId) -> Option<bool> {
        let [(x, i), (y, j)] = [a, b].map(|n| self.as_op_const(n, Op::Add).unwrap_or((n, 0)));
        let ty = Some(self.ty(x)).filter(|_| x == y && !cond.is_equality())?;
        let distance = ty.signed(j.wrapping_sub(i));
        let shift = if cond.is_signed() { ty.sign_bit() } else { 0 };
        let (low, high) = self.range_here(x).plus(i.wrapping_add(shift)).bounds();
        let fits = |end: u64| end.checked_add_signed(distance).is_some_and(|it| it <= ty.mask());
        (fits(low) && fits(high))
            .then(|| fold::compare(cond.signed(), ty, 0, distance as u64 & ty.mask()))
    }

    /// How `a` may compare with `b`: by facts about the two, through a third value, or because one
    /// is a step away from a value that is strictly ordered against the other.
    fn orderings(&self, a: NodeId, b: NodeId) -> Outcomes {
        let block = self.current_block();
        let direct = |x: NodeId, y: NodeId| {
            let about = self.claims(block, x).filter_map(|claim| match claim {
                Claim::Compares(cond, other) if other == y => Some(Outcomes::of(cond).0),
                _ => None,
            });
            Outcomes(about.fold(
                if x == y { Outcomes::of(Cond::Eq).0 } else { Outcomes::ALL.0 },
                |set, more| set & more,
            ))
        };
        let mut set = direct(a, b).0;
        for (x, y, less) in [(a, b, Cond::ULt), (b, a, Cond::UGt)] {
            let at_most = Outcomes::of(less.swapped().negated()).0;
            for claim in self.claims(block, x) {
                let Claim::Compares(cond @ (Cond::ULt | Cond::ULe | Cond::Eq), middle) = claim
                else {
                    continue;
                };
                let onward = direct(middle, y);
                if onward.decide(Cond::ULe) == Some(true) || self.never_exceeds(middle, y) {
                    let strict = cond == Cond::ULt || onward.decide(Cond::ULt) == Some(true);
                    set &= if strict { Outcomes::of(less).0 } else { at_most };
                }
            }
            match self.as_op_const(x, Op::Add) {
                Some((inner, 1)) => {
                    let known = direct(inner, y);
                    if known.decide(Cond::ULt) == Some(true) {
                        set &= at_most;
                    }
                    if known.decide(Cond::SLt) == Some(true) {
                        set &= Outcomes::of(if x == a { Cond::SLe } else { Cond::SGe }).0;
                    }
                }
                Some((inner, step))
                    if step > self.ty(x).sign_bit()
                        && direct(inner, y).decide(Cond::ULe) == Some(true)
                        && self.range_here(inner).bounds().0
                            >= step.wrapping_neg() & self.ty(x).mask() =>
                {
                    set &= Outcomes::of(less).0;
                }
                _ => {}
            }
        }
        Outcomes(set)
    }

    /// A simpler value that equals `x` in the current block: the arm that a Select has taken.
    #[inline]
    pub(crate) fn as_known_here(&self, mut x: NodeId) -> NodeId {
        while matches!(self.op(x), Op::Select) && !self.ty(self.input(x, 0)).is_vector() {
            let Some(holds) = self.decide(self.input(x, 0)) else { break };
            x = self.input(x, if holds { 1 } else { 2 });
        }
        x
    }

    /// The part of a condition that is still open here, as a comparison where it can be one.
    pub(super) fn without_decided_parts(&mut self, mut condition: NodeId) -> NodeId {
        while let (op @ (Op::And | Op::Or), &[a, b]) = (self.op(condition), self.inputs(condition))
        {
            let neutral = Some(op == Op::And);
            condition = match (self.decide(a), self.decide(b)) {
                (known, _) if known == neutral => b,
                (_, known) if known == neutral => a,
                _ => break,
            };
        }
        if self.op(condition) == Op::Trunc && self.flags(condition).has(Flags::NO_UNSIGNED_WRAP) {
            return self.cmp_const(Cond::Ne, self.input(condition, 0), 0);
        }
        condition
    }
}
