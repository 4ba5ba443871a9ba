//! Induction variables: values that change by the same amount on each iteration of a loop, found
//! from its header's phis, and the exit tests that count with them.

use crate::ir::*;

/// How far an expression is followed back to a phi.
const MAX_DEPTH: u32 = 8;

#[derive(Clone, Copy)]
pub struct Induction<'g> {
    g: &'g Graph,
    pub header: BlockId,
}

/// A loop goes on, at the block `stays`, while `value cond bound`, where the bound is invariant.
pub struct Exit {
    pub value: NodeId,
    pub cond: Cond,
    pub bound: NodeId,
    pub stays: BlockId,
    pub leaves: BlockId,
}

/// A loop goes on while `counter cond bound`, where only the counter changes.
pub struct Test {
    /// The block that it ends.
    pub block: BlockId,
    pub counter: NodeId,
    pub step: i64,
    pub cond: Cond,
    pub bound: NodeId,
}

impl Test {
    /// Whether the counter moves towards its bound.
    pub fn approaches(&self) -> bool {
        match self.cond {
            Cond::Ne => true,
            Cond::ULt | Cond::ULe | Cond::SLt | Cond::SLe => self.step > 0,
            Cond::UGt | Cond::UGe | Cond::SGt | Cond::SGe => self.step < 0,
            Cond::Eq => false,
        }
    }

    /// Whether the counter falls away from an upper bound, so that the test holds until it wraps.
    pub fn recedes(&self) -> bool {
        matches!(self.cond, Cond::ULt | Cond::ULe) && self.step < 0
    }

    /// Whether it fails just when the counter has covered the distance to its bound.
    pub fn is_exact(&self) -> bool {
        self.is_strict() && self.approaches() && self.step.unsigned_abs() == 1
    }

    /// Whether it fails when the counter equals the bound.
    pub fn is_strict(&self) -> bool {
        !matches!(self.cond, Cond::ULe | Cond::SLe | Cond::UGe | Cond::SGe)
    }

    /// As [`is_exact`](Self::is_exact), for a loop that nothing else can end. A counter that steps
    /// further than one may pass its bound by. But an in-bounds pointer would then go on until it is
    /// poison, and testing that is undefined.
    pub fn is_exact_as_only_exit(&self, g: &Graph) -> bool {
        let (base, _) = g.split_address(self.counter);
        let is_in_bounds = g.op(base) == Op::Phi && g.flags(g.input(base, 1)).has(Flags::IN_BOUNDS);
        self.is_exact() || self.cond == Cond::Ne && is_in_bounds
    }
}

impl<'g> Induction<'g> {
    pub fn new(g: &'g Graph, header: BlockId) -> Self {
        Induction { g, header }
    }

    /// For a value that is used in the loop: whether it exists before it.
    pub fn is_invariant(self, n: NodeId) -> bool {
        self.g.block(n) < self.header
    }

    /// What each iteration adds to an integer, modulo its size.
    pub fn step(self, n: NodeId) -> Option<i64> {
        let step = self.step_within(n, MAX_DEPTH)?;
        Some(self.g.ty(n).signed(step))
    }

    fn step_within(self, n: NodeId, depth: u32) -> Option<u64> {
        let g = self.g;
        if self.is_invariant(n) {
            return Some(0);
        } else if !g.ty(n).is_int() {
            return None;
        }
        let input = |position| self.step_within(g.input(n, position), depth.checked_sub(1)?);
        match g.op(n) {
            Op::Phi => g.as_const(self.increment(n)?),
            Op::Add | Op::Offset => Some(input(0)?.wrapping_add(input(1)?)),
            Op::Sub => Some(input(0)?.wrapping_sub(input(1)?)),
            Op::Mul => Some(input(0)?.wrapping_mul(g.as_const(g.input(n, 1))?)),
            Op::Shl => input(0)?.checked_shl(g.as_const(g.input(n, 1))? as u32),
            Op::Trunc => input(0),
            _ => None,
        }
    }

    /// Whether every iteration adds the same to an integer, which need not be a constant.
    pub fn is_linear(self, n: NodeId) -> bool {
        self.is_linear_within(n, MAX_DEPTH)
    }

    fn is_linear_within(self, n: NodeId, depth: u32) -> bool {
        let g = self.g;
        let input = |position| depth > 0 && self.is_linear_within(g.input(n, position), depth - 1);
        let is_fixed = |position| self.is_invariant(g.input(n, position));
        match g.op(n) {
            _ if self.is_invariant(n) => true,
            _ if !g.ty(n).is_int() => false,
            Op::Phi => self.increment(n).is_some(),
            Op::Add | Op::Offset | Op::Sub => input(0) && input(1),
            Op::Mul => is_fixed(1) && input(0) || is_fixed(0) && input(1),
            Op::Shl => g.as_const(g.input(n, 1)).is_some() && input(0),
            Op::Trunc => input(0),
            _ => false,
        }
    }

    /// The invariant that every iteration adds to one of the header's phis.
    pub fn increment(self, phi: NodeId) -> Option<NodeId> {
        let g = self.g;
        let next = *g.inputs(phi).get(1).filter(|_| g.block(phi) == self.header)?;
        let added = match (g.op(next), g.inputs(next)) {
            (Op::Add | Op::Offset, &[a, b]) if a == phi => b,
            (Op::Add, &[a, b]) if b == phi => a,
            _ => return None,
        };
        let is_only = g.inputs(phi)[2..].iter().all(|&other| other == next);
        (is_only && self.is_invariant(added)).then_some(added)
    }

    /// The comparison with an invariant that ends `block`, if that leaves the loop on one side.
    pub fn exit(self, block: BlockId) -> Option<Exit> {
        let g = self.g;
        let (Op::If(_), &[if_true, if_false]) = (g.op(g.terminator(block)), g.successors(block))
        else {
            return None;
        };
        let condition = g.input(g.terminator(block), 0);
        let Op::Cmp(cond) = g.op(condition) else { return None };
        let (cond, stays, leaves) =
            match [if_true, if_false].map(|to| g.loops().contains(self.header, to)) {
                [true, false] => (cond, if_true, if_false),
                [false, true] => (cond.negated(), if_false, if_true),
                _ => return None,
            };
        let (a, b) = g.operands(condition);
        let (value, cond, bound) =
            if self.is_invariant(b) { (a, cond, b) } else { (b, cond.swapped(), a) };
        self.is_invariant(bound).then_some(Exit { value, cond, bound, stays, leaves })
    }

    /// As [`exit`](Self::exit), if the value changes by a constant.
    pub fn test(self, block: BlockId) -> Option<Test> {
        let Exit { value: counter, cond, bound, .. } = self.exit(block)?;
        let step = self.step(counter).filter(|&step| step != 0)?;
        Some(Test { block, counter, step, cond, bound })
    }

    /// How often a test lets the loop go on, if that is a constant of at most `limit`.
    pub fn constant_passes(self, test: &Test, limit: u32) -> Option<u32> {
        let ty = self.g.ty(test.counter);
        let ((base, start), (other, bound)) =
            (self.first_value(test.counter)?, self.first_value(test.bound)?);
        if base != other || base.is_some() && !test.cond.is_equality() {
            return None;
        }
        (0..=limit).find(|&passes| {
            let value = start.wrapping_add((test.step as u64).wrapping_mul(passes.into()));
            !crate::analysis::fold::compare(test.cond, ty, value & ty.mask(), bound & ty.mask())
        })
    }

    /// As [`constant_passes`](Self::constant_passes), or else the distance from `x + i` to `x + j`,
    /// which a counter that steps by one covers unless it starts beyond its bound.
    pub fn most_passes(self, test: &Test, limit: u32) -> Option<u32> {
        self.constant_passes(test, limit).or_else(|| {
            let unequal = test.is_exact().then_some(Test { cond: Cond::Ne, ..*test })?;
            self.constant_passes(&unequal, limit)
        })
    }

    /// A value in the first iteration, as a constant and the invariant, if any, that it is added to.
    pub fn first_value(self, mut n: NodeId) -> Option<(Option<NodeId>, u64)> {
        let g = self.g;
        let mut sum = 0u64;
        loop {
            if let Some(bits) = g.as_const(n) {
                return Some((None, sum.wrapping_add(bits)));
            } else if let Some((x, added)) =
                g.as_op_const(n, Op::Add).or(g.as_op_const(n, Op::Offset))
            {
                (n, sum) = (x, sum.wrapping_add(added));
            } else if self.is_invariant(n) {
                return Some((Some(n), sum));
            } else if g.op(n) == Op::Phi {
                n = g.input(n, 0);
            } else {
                return None;
            }
        }
    }
}
