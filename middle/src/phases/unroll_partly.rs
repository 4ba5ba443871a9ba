//! Run-time unrolling: does the iterations of a small counted loop in groups, with one test for
//! each group, and leaves the remainder to the loop itself.
//!
//! ```text
//! groups = iterations that are sure to pass every test / 4
//! while done != groups { body; body; body; body; done += 1 }
//! the original loop
//! ```
//!
//! Every exit must compare a counter with an invariant, as a bounds check does, so the copies need
//! none of them. They do what the first iterations did, in the same order.

use super::vectorize::can_vectorize;
use crate::analysis::induction::Test;
use crate::analysis::loops::Loop;
use crate::builder::Builder;
use crate::ir::*;
use crate::phase_man::Context;
use crate::rewrite::counting::{Counting, Untested, advance, ready_to_advance};
use crate::rewrite::{Copier, Declined, LoopPhase, Plans, Rewrite, rebuild};

pub struct UnrollPartly;

/// The most instructions in a group. In a longer iteration, the test is too small a part.
const MAX_GROUP_SIZE: u32 = 28;
const MAX_FACTOR: u32 = 4;
/// The instructions that a test takes: a comparison and a branch.
const TEST_SIZE: u32 = 2;
/// A loop that is known to have fewer iterations is left alone.
const MIN_TRIPS: u32 = 16;
const MAX_CONSTANT_TRIPS: u32 = 256;

pub struct Plan {
    tests: Vec<Test>,
    /// The iterations in a group: a power of two.
    factor: u32,
}

impl LoopPhase for UnrollPartly {
    type Plan = Plan;
    const NAME: &'static str = "unroll-partly";
    const DONE: &'static str = "partly unrolled";
    const MIN_MEASURED_TRIPS: f32 = 6.0;

    fn plan(&self, it: &Loop, context: &Context) -> Result<Plan, Declined> {
        // Such a loop is what is left behind a vector loop.
        let is_remainder = || {
            it.variables().any(|phi| it.g.op(it.g.input(phi, 0)) == Op::Phi)
                && can_vectorize(it, context)
        };
        Plan::new(it).filter(|_| !is_vector_loop(it) && !is_remainder()).ok_or(Declined::Idle)
    }

    fn apply(&self, g: &Graph, plans: &Plans<Plan>, context: &Context) -> Graph {
        let prepare = |copier: &mut Copier| {
            plans.allow_repeats(copier);
            Unroller(plans)
        };
        rebuild(g, context, prepare).0
    }
}

/// Whether a loop is one that `vectorize` has made, and has unrolled as far as it wants.
fn is_vector_loop(it: &Loop) -> bool {
    let counts_lanes = |phi: NodeId| {
        it.g.as_const(it.g.input(phi, 0)) == Some(0) && it.induction().step(phi) > Some(1)
    };
    it.nodes.iter().any(|&n| it.g.ty(n).is_vector()) && it.variables().any(counts_lanes)
}

impl Plan {
    fn new(it: &Loop) -> Option<Plan> {
        let (g, induction) = (it.g, it.induction());
        let is_quick = |n: NodeId| match g.op(n) {
            Op::VolatileLoad(..) | Op::VolatileStore(_) => true,
            // An addition with a carry is an effect only because it has two results.
            Op::VendorEffect(_) => true,
            Op::AtomicLoad(order, _) | Op::AtomicStore(order) => order == Ordering::Relaxed,
            _ => g.always_continues(n),
        };
        if it.nodes.len() > 3 * MAX_GROUP_SIZE as usize || !it.accesses().all(is_quick) {
            return None;
        }
        let counted = |exit| induction.test(g.idom(exit)).filter(Test::approaches);
        let tests: Vec<Test> = it.exits().map(counted).collect::<Option<_>>()?;
        let size = it.size().saturating_sub(TEST_SIZE * tests.len() as u32).max(1);
        let is_slow = |&n: &NodeId| {
            g.op(n).is_division()
                || matches!(g.op(n), Op::Copy(_) | Op::Move(_) | Op::Fill(_) | Op::Switch(_))
        };
        let passes =
            tests.iter().filter_map(|it| induction.constant_passes(it, MAX_CONSTANT_TRIPS));
        let trips = passes.min();
        let is_idle = tests.is_empty()
            || 2 * size > MAX_GROUP_SIZE
            || it.nodes.iter().any(is_slow)
            || it.variables().any(|phi| waits_long(g, phi, g.input(phi, 1), 3))
            || trips.is_some_and(|trips| trips <= MIN_TRIPS)
            || it.fills_a_word();
        // With a constant count there is no loop for the remainder, which leaves room for more.
        let room = if trips.is_some() { 2 * MAX_GROUP_SIZE } else { MAX_GROUP_SIZE };
        let factor = (room / size).clamp(1, MAX_FACTOR);
        (!is_idle).then(|| Plan { tests, factor: 1 << factor.ilog2() })
    }
}

/// Whether `n` follows from the phi through an operation of several cycles. The processor then
/// has time to spare for the loop's tests.
fn waits_long(g: &Graph, phi: NodeId, n: NodeId, depth: u32) -> bool {
    let is_long = g.op(n) == Op::Mul || g.ty(n).lane().is_float();
    !g.is_pinned(n)
        && g.inputs(n).iter().any(|&input| match input == phi {
            true => is_long,
            false => depth > 0 && waits_long(g, phi, input, depth - 1),
        })
}

struct Unroller<'a>(&'a Plans<'a, Plan>);

impl Rewrite for Unroller<'_> {
    const KEEPS_WRITES: bool = true;

    fn edge(&mut self, copier: &mut Copier, from: BlockId, to: BlockId, arguments: &[NodeId]) {
        match self.0.at(to).filter(|_| from < to) {
            Some((it, plan)) => unroll(copier, it, plan, arguments),
            None => copier.jump(to, arguments),
        }
    }
}

fn unroll(copier: &mut Copier, it: &Loop, plan: &Plan, initial: &[NodeId]) {
    let initial = &ready_to_advance(copier.b, it, &plan.tests, initial)[..];
    let count = Counting::new(it, initial).sure_passes(copier, &plan.tests);
    let b = &mut *copier.b;
    let factor = i64::from(plan.factor);
    let groups = b.binary_const(Op::UDiv, count, plan.factor.into());
    // Counters follow from the groups that are done. That shows their lowest bits, as `key[i % 4]`
    // needs them, and their last values.
    let after = |b: &mut Builder, done: NodeId, values: &[NodeId]| -> Values {
        let variables = it.variables().zip(initial).zip(values);
        let value = |((phi, &start), &value)| {
            let step = it.induction().step(phi).filter(|_| it.g.op(it.g.input(phi, 1)) == Op::Add);
            step.map_or(value, |step| advance(b, Op::Add, start, done, step.wrapping_mul(factor)))
        };
        variables.map(value).collect()
    };
    let (again, finished) = (b.label(), b.label());
    let go_on = |b: &mut Builder, done: NodeId, values: &[NodeId]| {
        let is_left = b.cmp(Cond::Ne, done, groups);
        let [more, none] = b.branch(is_left, it.likelihood_of_going_on());
        if let Some(arm) = more {
            b.resume_in(arm);
            b.jump(again, &[&[done], values].concat());
        }
        if let Some(arm) = none {
            b.resume_in(arm);
            b.jump(finished, values);
        }
    };
    let zero = b.constant(b.word(), 0);
    go_on(b, zero, initial);
    if let Some(values) = b.enter_loop_with(again, it.has_effects()) {
        let first = after(b, values[0], &values[1..]);
        copier.jump(it.header, &first);
        for _ in 0..plan.factor {
            copier.peel(it.blocks, &mut Untested(it, &plan.tests));
        }
        if let Some(next) = copier.b.enter(copier.label(it.header)) {
            let done = copier.b.binary_const(Op::Add, values[0], 1);
            go_on(copier.b, done, &next);
        }
    }
    if let Some(values) = copier.b.enter(finished) {
        let last = after(copier.b, groups, &values);
        copier.jump(it.header, &last);
    }
}
