//! Values that change by a constant on each iteration of a loop, found from its header's phis, and
//! the exit tests that count with them.

use crate::ir::*;

/// How far an expression is followed back to a phi.
const MAX_DEPTH: u32 = 8;

#[derive(Clone, Copy)]
pub struct Induction<'g> {
    g: &'g Graph,
    pub header: BlockId,
}

/// A loop goes on while `counter cond bound`, where only the counter changes.
pub struct Test {
    pub counter: NodeId,
    pub step: i64,
    pub cond: Cond,
    pub bound: NodeId,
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
            Op::Phi if g.block(n) == self.header => {
                let next = g.input(n, 1);
                let (stepped, step) =
                    g.as_op_const(next, Op::Add).or(g.as_op_const(next, Op::Offset))?;
                (stepped == n && g.inputs(n)[2..].iter().all(|&other| other == next))
                    .then_some(step)
            }
            Op::Add | Op::Offset => Some(input(0)?.wrapping_add(input(1)?)),
            Op::Sub => Some(input(0)?.wrapping_sub(input(1)?)),
            Op::Mul => Some(input(0)?.wrapping_mul(g.as_const(g.input(n, 1))?)),
            Op::Shl => input(0)?.checked_shl(g.as_const(g.input(n, 1))? as u32),
            Op::Trunc => input(0),
            _ => None,
        }
    }

    /// The test that ends `block`, if it leaves the loop on one side and compares a counter.
    pub fn test(self, block: BlockId) -> Option<Test> {
        let g = self.g;
        let (Op::If(_), &[if_true, if_false]) = (g.op(g.terminator(block)), g.successors(block))
        else {
            return None;
        };
        let condition = g.input(g.terminator(block), 0);
        let Op::Cmp(cond) = g.op(condition) else { return None };
        let cond = match [if_true, if_false].map(|to| g.loops().contains(self.header, to)) {
            [true, false] => cond,
            [false, true] => cond.negated(),
            _ => return None,
        };
        let (a, b) = g.operands(condition);
        let (counter, cond, bound) =
            if self.is_invariant(b) { (a, cond, b) } else { (b, cond.swapped(), a) };
        let step = self.step(counter).filter(|&step| step != 0 && self.is_invariant(bound))?;
        Some(Test { counter, step, cond, bound })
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
            !crate::builder::fold::compare(test.cond, ty, value & ty.mask(), bound & ty.mask())
        })
    }

    /// A value in the first iteration, as a constant and the invariant, if any, that it is added to.
    fn first_value(self, mut n: NodeId) -> Option<(Option<NodeId>, u64)> {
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
