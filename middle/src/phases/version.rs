//! Loop versioning: gives a counted loop a second version without its bounds checks.
//!
//! An index that changes by the same amount each time, and does not wrap, is in bounds throughout if
//! it is at its greatest. That is tested once, before the loop. If it fails, the original loop runs,
//! and panics in the iteration in which it always would have.
//!
//! ```text
//! if first + (n - 1) * step < length { loop without the check } else { original loop }
//! ```
//!
//! A check that the loop never reaches may have poison operands, so each early test is frozen.

use super::vectorize::can_vectorize;
use crate::analysis::induction::{Exit, Test};
use crate::analysis::loops::Loop;
use crate::ir::*;
use crate::phase_man::Context;
use crate::rewrite::counting::Counting;
use crate::rewrite::{Copier, Declined, LoopPhase, Plans, Rewrite, rebuild};

pub struct Version;

const MAX_SIZE: u32 = 64;
/// Each check that goes pays for a copy of this many instructions.
const SIZE_PER_CHECK: u32 = 12;
/// Fewer iterations do not repay the test before the loop.
const MIN_TRIPS: u32 = 8;

pub struct Plan {
    /// What ends the loop when all goes well, and the block in which it then goes on.
    test: Test,
    passed: BlockId,
    /// Each check, with the block that it ends.
    checks: Vec<(BlockId, Exit)>,
}

impl LoopPhase for Version {
    type Plan = Plan;
    const NAME: &'static str = "version";
    const DONE: &'static str = "freed of bounds checks";

    fn plan(&self, it: &Loop, context: &Context) -> Result<Plan, Declined> {
        let (g, induction) = (it.g, it.induction());
        let exits = it.blocks.iter().filter_map(|&block| Some((block, induction.exit(block)?)));
        let (mut checks, ends): (Vec<_>, Vec<_>) =
            exits.partition(|(_, exit)| g.frequencies().is_cold(exit.leaves));
        checks.retain(|(block, exit)| {
            matches!(exit.cond, Cond::ULt | Cond::ULe)
                && g.ty(exit.value) == g.function.word
                && induction.is_linear(exit.value)
                && it.mostly_runs(*block)
        });
        // The vectoriser does without checks by itself.
        if checks.is_empty() || can_vectorize(it, context) {
            return Err(Declined::Idle);
        }
        let counted = ends.iter().find_map(|(block, exit)| {
            let test =
                induction.test(*block).filter(|test| test.is_exact() || test.cond == Cond::Ne)?;
            let fits = g.ty(test.counter).bits() <= g.function.word.bits();
            (fits && it.always_runs(*block)).then_some((test, exit.stays))
        });
        let (test, passed) = counted.ok_or(Declined::Because("its iterations are not counted"))?;
        if induction.constant_passes(&test, MIN_TRIPS).is_some() {
            Err(Declined::Because("it has too few iterations"))
        } else if it.has_calls() {
            Err(Declined::Because("beside its calls, the checks cost little"))
        } else if it.size() > MAX_SIZE.min(SIZE_PER_CHECK * checks.len() as u32) {
            Err(Declined::Because("the checks are too small a part of it"))
        } else {
            Ok(Plan { test, passed, checks })
        }
    }

    fn apply(&self, g: &Graph, plans: &Plans<Plan>, context: &Context) -> Graph {
        let prepare = |copier: &mut Copier| {
            plans.allow_repeats(copier);
            Versioner(plans)
        };
        rebuild(g, context, prepare).0
    }
}

struct Versioner<'a>(&'a Plans<'a, Plan>);

impl Rewrite for Versioner<'_> {
    fn edge(&mut self, copier: &mut Copier, _: BlockId, to: BlockId, arguments: &[NodeId]) {
        let Some((it, plan)) = self.0.at(to) else { return copier.jump(to, arguments) };
        let checked = copier.b.label();
        for condition in conditions(copier, it, plan, arguments) {
            if copier.b.is_open() {
                let condition = copier.b.freeze(condition);
                let [holds, fails] = copier.b.branch(condition, Likelihood::Likely);
                if let Some(fails) = fails {
                    copier.b.resume_in(fails);
                    copier.b.jump(checked, &[]);
                }
                holds.inspect(|&holds| copier.b.resume_in(holds));
            }
        }
        if copier.b.is_open() {
            copier.jump(to, arguments);
            copier.copy_loop(it.blocks, &mut Unchecked(plan));
        }
        if copier.b.enter(checked).is_some() {
            copier.jump(to, arguments);
            copier.copy_loop(it.blocks, &mut ());
        }
    }
}

/// What must all hold for no check to fail.
fn conditions(copier: &mut Copier, it: &Loop, plan: &Plan, initial: &[NodeId]) -> Vec<NodeId> {
    let counting = Counting::new(it, initial);
    let passes = counting.passes(copier, &plan.test);
    let mut conditions = vec![counting.meets_bound(copier, &plan.test)];
    for (block, check) in &plan.checks {
        let [first, bound] = [check.value, check.bound].map(|n| counting.first(copier, n));
        let step = counting.step(copier, check.value);
        let b = &mut *copier.b;
        // The first check does not depend on the step, which may be poison if there is no second.
        let step = b.freeze(step);
        let fits = |b: &mut crate::Builder, checked, x, y| {
            let overflows = b.node(Op::Overflows(checked), Type::I1, &[x, y]);
            b.not(overflows)
        };
        // A check that precedes the test runs once more. With no pass at all this wraps, and fails.
        let is_after_test = it.g.dominates(plan.passed, *block);
        let last = b.binary_const(Op::Sub, passes, is_after_test.into());
        let falling = b.as_signed_const(step).filter(|&step| step < 0);
        let stride = falling.map_or(step, |step| b.constant(b.word(), step.unsigned_abs()));
        let distance = b.binary(Op::Mul, last, stride);
        conditions.push(fits(b, Checked::UMul, last, stride));
        let (stays_whole, greatest) = match falling {
            Some(_) => (b.cmp(Cond::ULe, distance, first), first),
            None => (fits(b, Checked::UAdd, first, distance), b.binary(Op::Add, first, distance)),
        };
        conditions.extend([stays_whole, b.cmp(check.cond, greatest, bound)]);
    }
    conditions
}

struct Unchecked<'a>(&'a Plan);

impl Rewrite for Unchecked<'_> {
    fn terminator(&mut self, copier: &mut Copier, block: BlockId) {
        match self.0.checks.iter().find(|check| check.0 == block) {
            Some((_, check)) => copier.jump(check.stays, &[]),
            None => copier.copy_terminator(block, self),
        }
    }
}
