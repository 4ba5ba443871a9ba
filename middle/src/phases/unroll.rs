//! Unrolls short loops with a constant trip count completely.
//!
//! That makes the indices into small arrays constant, so that their slots can be split. Iterations
//! are peeled off one by one until the builder folds the exit test. Should it not, the loop that
//! follows them still does the rest.

use super::vectorize::suits_vectors;
use crate::analysis::alias::{Object, object_of};
use crate::analysis::cost::weight;
use crate::analysis::iteration::{Iteration, first_constants};
use crate::analysis::loops::Loop;
use crate::ir::*;
use crate::phase_man::Context;
use crate::rewrite::{Copier, Declined, LoopPhase, Plans, Rewrite, rebuild};
use rustc_hash::FxHashSet;

pub struct Unroll;

const MAX_TRIPS: u32 = 64;
const MAX_EVALUATED_TRIPS: u32 = 16;
/// Beyond this, a loop that may end early is not unrolled for the sake of a slot.
const MAX_UNCERTAIN_TRIPS: u32 = 16;
/// The most instructions in all the copies of a loop, and in those of one that indexes a slot.
const MAX_SIZE: u32 = 200;
const MAX_SIZE_FOR_SLOTS: u32 = 480;
/// The same for a loop in which this many variables take each other's values, as in the rounds of a hash.
/// The copies need none of those moves. Such a loop is taken to be hot unless a profile says otherwise.
const MAX_SIZE_FOR_ROTATION: u32 = 4096;
const MIN_ROTATED: usize = 4;

impl LoopPhase for Unroll {
    /// How often the exit test runs.
    type Plan = u32;
    const NAME: &'static str = "unroll";
    const DONE: &'static str = "unrolled";

    fn plan(&self, it: &Loop, context: &Context) -> Result<u32, Declined> {
        let passes = counted_passes(it).or_else(|| evaluated_passes(it)).ok_or(Declined::Idle)?;
        let size = it.size();
        let limit = match it.g.function.opt_level {
            OptLevel::Size | OptLevel::MinSize | OptLevel::O1 => size + 4,
            _ if passes > MAX_UNCERTAIN_TRIPS && may_end_early(it) => MAX_SIZE,
            _ if is_hot_rotation(it, context) => MAX_SIZE_FOR_ROTATION,
            _ if it.nodes.iter().any(|&n| indexes_slot(it, n)) => MAX_SIZE_FOR_SLOTS,
            _ => MAX_SIZE,
        };
        // The counter's step, its test and the branch go. More may, but some of that still takes room.
        let fits_within = |limit| size.saturating_sub(3) * passes <= limit;
        let fits = fits_within(limit)
            || matches!(it.g.function.opt_level, OptLevel::O2 | OptLevel::O3)
                && fits_within(3 * limit)
                && work_of_copy(it) * passes <= limit;
        match fits {
            true if suits_vectors(it, passes, context) => Err(Declined::Because("vectors suit it")),
            true => Ok(passes + 1),
            false => Err(Declined::Because("its copies would be too big")),
        }
    }

    fn apply(&self, g: &Graph, plans: &Plans<u32>, context: &Context) -> Graph {
        unroll(g, plans, context)
    }
}

/// For a loop that holds others, such as a sort of five elements.
pub struct UnrollNests;

const MAX_NEST_TRIPS: u32 = 8;

impl LoopPhase for UnrollNests {
    type Plan = u32;
    const NAME: &'static str = "unroll-nests";
    const DONE: &'static str = "unrolled with its inner loops";

    fn loops(g: &Graph) -> impl Iterator<Item = Loop<'_>> {
        g.loop_nests()
    }

    fn plan(&self, it: &Loop, _: &Context) -> Result<u32, Declined> {
        let passes = counted_passes(it).filter(|&passes| passes <= MAX_NEST_TRIPS);
        let passes = passes.ok_or(Declined::Idle)?;
        if !it.nodes.iter().any(|&n| indexes_slot(it, n)) && !counts_inner_loop(it) {
            Err(Declined::Idle)
        } else if it.size() * passes > MAX_SIZE_FOR_SLOTS {
            Err(Declined::Because("its copies would be too big"))
        } else {
            Ok(passes + 1)
        }
    }

    fn apply(&self, g: &Graph, plans: &Plans<u32>, context: &Context) -> Graph {
        unroll(g, plans, context)
    }
}

/// Whether the counter of a nest is where an inner loop starts or ends, as in a triangular one.
fn counts_inner_loop(nest: &Loop) -> bool {
    let g = nest.g;
    let follows_counter = |n| nest.induction().step(n).is_some_and(|step| step != 0);
    let mut inner = g.innermost_loops().filter(|it| nest.contains(it.header));
    inner.any(|it| {
        it.blocks.iter().filter_map(|&block| it.induction().test(block)).any(|test| {
            follows_counter(test.bound)
                || it
                    .induction()
                    .first_value(test.counter)
                    .and_then(|it| it.0)
                    .is_some_and(follows_counter)
        })
    })
}

/// The most iterations that a test of a counter lets go on, if those are few.
fn counted_passes(it: &Loop) -> Option<u32> {
    let induction = it.induction();
    let blocks = it.blocks.iter().filter(|&&block| it.always_runs(block));
    let tests = blocks.filter_map(|&block| induction.test(block));
    tests.filter_map(|test| induction.most_passes(&test, MAX_TRIPS)).min()
}

/// The instructions of an iteration without those that constant counters decide, that the copies share,
/// or that can then leave an outer loop.
fn work_of_copy(it: &Loop) -> u32 {
    let (g, induction, outer) = (it.g, it.induction(), it.g.loops().parent(it.header));
    let (mut folded, mut hoisted) = (FxHashSet::default(), FxHashSet::default());
    let mut idle = FxHashSet::default();
    for &n in it.nodes {
        let is_known = |input: &NodeId| g.as_const(*input).is_some() || folded.contains(input);
        let is_fixed = |input: &NodeId| {
            is_known(input) || hoisted.contains(input) || Some(g.block(*input)) < outer
        };
        let is_hoisted = !g.is_pinned(n) && g.inputs(n).iter().all(is_fixed);
        let (folds, is_idle) = match g.op(n) {
            Op::Phi => (is_known(&g.input(n, 0)) && induction.step(n).is_some(), false),
            Op::If(_) => (false, is_known(&g.input(n, 0))),
            Op::Offset => (false, is_known(&g.input(n, 1))),
            Op::Load(_) => (false, g.inputs(n).iter().all(|&input| induction.is_invariant(input))),
            _ => (!g.is_pinned(n) && g.inputs(n).iter().all(is_known), false),
        };
        idle.extend((folds || is_hoisted || is_idle).then_some(n));
        folded.extend(folds.then_some(n));
        hoisted.extend(is_hoisted.then_some(n));
    }
    it.repeated_nodes().filter(|n| !idle.contains(n)).map(|n| weight(g, n)).sum()
}

/// Runs the part of the loop that depends only on constants, such as the halving of the exponent
/// in `pow`, until no path comes round.
fn evaluated_passes(it: &Loop) -> Option<u32> {
    let mut known = first_constants(it);
    for passes in 0..=MAX_EVALUATED_TRIPS {
        known.first()?;
        let Iteration { next, decides_branch } = Iteration::run(it, known);
        let Some(next) = next else { return Some(passes) };
        known = decides_branch.then_some(next)?;
    }
    None
}

/// Whether the loop may well be left before its count runs out. Each element of a split array would
/// then need a phi behind all those exits.
fn may_end_early(it: &Loop) -> bool {
    let (g, induction) = (it.g, it.induction());
    let passes = |exit| induction.most_passes(&induction.test(g.idom(exit))?, MAX_TRIPS);
    it.exits().any(|exit| !g.frequencies().is_cold(exit) && passes(exit).is_none())
}

/// Without a profile it waits for the second part, since its function would be too big to inline.
fn is_hot_rotation(it: &Loop, context: &Context) -> bool {
    let g = it.g;
    let takes_another = |&phi: &NodeId| {
        let next = g.input(phi, 1);
        next != phi && g.op(next) == Op::Phi && g.block(next) == it.header
    };
    let is_hot = |heat: Ratio| heat.value() * g.frequencies().of(it.header) >= 1.0;
    g.function.heat.map_or(context.is_lowering, is_hot)
        && it.variables().filter(takes_another).count() >= MIN_ROTATED
}

fn indexes_slot(it: &Loop, n: NodeId) -> bool {
    let g = it.g;
    let (Op::Load(_) | Op::Store(_), &[_, address, ..]) = (g.op(n), g.inputs(n)) else {
        return false;
    };
    let (base, _) = g.split_address(address);
    let first =
        if g.op(base) == Op::Phi && g.block(base) == it.header { g.input(base, 0) } else { base };
    it.induction().step(address).is_some_and(|step| step != 0)
        && matches!(object_of(g, first), Object::Slot(_))
}

fn unroll(g: &Graph, plans: &Plans<u32>, context: &Context) -> Graph {
    let prepare = |copier: &mut Copier| {
        plans.allow_repeats(copier);
        Unroller(plans)
    };
    rebuild(g, context, prepare).0
}

struct Unroller<'a>(&'a Plans<'a, u32>);

impl Rewrite for Unroller<'_> {
    fn block(&mut self, copier: &mut Copier, block: BlockId) {
        if let Some(&(it, copies)) = self.0.at(block) {
            (0..copies).for_each(|_| copier.peel(it.blocks, self));
        }
        copier.copy_block(block, copier.old.is_loop_header(block), self);
    }
}
