//! Builds, on the edge that enters a loop, what its linear values start with and step by.

use crate::Builder;
use crate::analysis::induction::Test;
use crate::analysis::loops::Loop;
use crate::ir::*;
use crate::rewrite::{Copier, Rewrite};
use smallvec::SmallVec;

/// The expressions are shallow, since induction analysis has accepted them.
pub struct Counting<'g> {
    it: Loop<'g>,
    /// The header's phis, with their new values on entry.
    initial: SmallVec<[(NodeId, NodeId); 4]>,
}

impl<'g> Counting<'g> {
    pub fn new(it: &Loop<'g>, initial: &[NodeId]) -> Self {
        let initial = it.variables().zip(initial.iter().copied()).collect();
        Counting { it: *it, initial }
    }

    /// A linear value in the first iteration.
    pub fn first(&self, copier: &mut Copier, n: NodeId) -> NodeId {
        let old = copier.old;
        if self.it.induction().is_invariant(n) {
            return copier.value(n);
        } else if let Some(&(_, value)) = self.initial.iter().find(|phi| phi.0 == n) {
            return value;
        }
        let inputs: Values = old.inputs(n).iter().map(|&input| self.first(copier, input)).collect();
        copier.b.node(old.op(n), old.ty(n), &inputs)
    }

    /// What each iteration adds to a linear value.
    pub fn step(&self, copier: &mut Copier, n: NodeId) -> NodeId {
        let (old, induction) = (copier.old, self.it.induction());
        let op = match old.op(n) {
            _ if induction.is_invariant(n) => return copier.b.constant(old.ty(n), 0),
            Op::Phi => return copier.value(induction.increment(n).expect("a linear value")),
            Op::Offset => Op::Add,
            op => op,
        };
        let inputs = old.inputs(n).iter().map(|&input| match op {
            Op::Mul | Op::Shl if induction.is_invariant(input) => copier.value(input),
            _ => self.step(copier, input),
        });
        let inputs: Values = inputs.collect();
        copier.b.node(op, old.ty(n), &inputs)
    }

    /// A number of iterations that the test is sure to let pass, as a word. For an
    /// [exact](Test::is_exact) test there are no more.
    ///
    /// A test that the loop leaves before may have poison operands. The number is then arbitrary,
    /// which is harmless, since a run that does reach the test is undefined.
    pub fn passes(&self, copier: &mut Copier, test: &Test) -> NodeId {
        let passes = match test.is_exact() || test.cond == Cond::Ne {
            true => self.distance_and_steps(copier, test).1,
            false => self.passes_within_bound(copier, test),
        };
        let passes = copier.b.resize(passes, copier.b.word());
        if self.it.is_sure_to_reach(test.block) { passes } else { copier.b.freeze(passes) }
    }

    /// A number of iterations that all the tests are sure to let pass. There must be a test.
    pub fn sure_passes(&self, copier: &mut Copier, tests: &[Test]) -> NodeId {
        let counts: Values = tests.iter().map(|test| self.passes(copier, test)).collect();
        counts.into_iter().reduce(|x, y| copier.b.binary(Op::UMin, x, y)).expect("it has a test")
    }

    /// The first pass, and one for each step that fits before the bound, or before zero if the counter
    /// [recedes](Test::recedes). A count that is too large for its type wraps to none.
    fn passes_within_bound(&self, copier: &mut Copier, test: &Test) -> NodeId {
        let (start, bound) = (self.first(copier, test.counter), self.first(copier, test.bound));
        let b = &mut *copier.b;
        let room = if test.recedes() {
            start
        } else {
            let (low, high) = if test.step > 0 { (start, bound) } else { (bound, start) };
            let distance = b.binary(Op::Sub, high, low);
            b.binary_const(Op::Sub, distance, test.is_strict().into())
        };
        let steps = b.binary_const(Op::UDiv, room, test.step.unsigned_abs());
        let (passes, none) = (b.binary_const(Op::Add, steps, 1), b.constant(b.ty(start), 0));
        let holds = b.cmp(test.cond, start, bound);
        b.select(holds, passes, none)
    }

    /// Whether the counter lands on its bound, which makes a test for inequality exact.
    pub fn meets_bound(&self, copier: &mut Copier, test: &Test) -> NodeId {
        let (distance, steps) = self.distance_and_steps(copier, test);
        let b = &mut *copier.b;
        let stride = test.step.unsigned_abs();
        // Each form folds when the distance is a length times the stride.
        if stride.is_power_of_two() {
            let rest = b.binary_const(Op::And, distance, stride - 1);
            return b.cmp_const(Cond::Eq, rest, 0);
        }
        let covered = b.binary_const(Op::Mul, steps, stride);
        b.cmp(Cond::Eq, covered, distance)
    }

    /// How far the counter starts from its bound, and how many whole steps fit into that.
    fn distance_and_steps(&self, copier: &mut Copier, test: &Test) -> (NodeId, NodeId) {
        let (start, bound) = (self.first(copier, test.counter), self.first(copier, test.bound));
        let b = &mut *copier.b;
        let (low, high) = if test.step > 0 { (start, bound) } else { (bound, start) };
        let high = match test.cond {
            Cond::Ne => high,
            cond => b.binary(if cond.is_signed() { Op::SMax } else { Op::UMax }, low, high),
        };
        let distance = b.binary(Op::Sub, high, low);
        (distance, b.binary_const(Op::UDiv, distance, test.step.unsigned_abs()))
    }
}

/// `start + iterations * step`, by an Add or an Offset.
pub fn advance(b: &mut Builder, op: Op, start: NodeId, iterations: NodeId, step: i64) -> NodeId {
    let iterations = b.resize(iterations, b.ty(start));
    let distance = b.binary_const(Op::Mul, iterations, step as u64);
    b.binary(op, start, distance)
}

/// A loop's first values, fit to be [advanced](advance) by no iterations. That sum would spread the poison
/// of a counter that the loop has not stepped, so each is frozen unless a test shows it to be defined.
pub fn ready_to_advance(b: &mut Builder, it: &Loop, tests: &[Test], initial: &[NodeId]) -> Values {
    let is_tested =
        |phi| tests.iter().any(|test| test.counter == phi && it.is_sure_to_reach(test.block));
    let each = it.variables().zip(initial).map(|(phi, &start)| {
        let counts = it.g.op(it.g.input(phi, 1)) == Op::Add && it.induction().step(phi).is_some();
        if counts && !is_tested(phi) { b.freeze(start) } else { start }
    });
    each.collect()
}

/// Copies an iteration that is known to pass the tests.
pub struct Untested<'a>(pub &'a Loop<'a>, pub &'a [Test]);

impl Rewrite for Untested<'_> {
    const KEEPS_WRITES: bool = true;

    fn terminator(&mut self, copier: &mut Copier, block: BlockId) {
        let Untested(it, tests) = *self;
        if tests.iter().all(|test| test.block != block) {
            return copier.copy_terminator(block, self);
        }
        let stays = it.g.successors(block).iter().find(|&&to| it.contains(to));
        copier.jump(*stays.expect("a test has an arm in the loop"), &[]);
    }
}
