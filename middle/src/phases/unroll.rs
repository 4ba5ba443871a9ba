//! Unrolls short loops with a constant trip count completely.
//!
//! That makes the indices into small arrays constant, so that their slots can be split. Iterations
//! are peeled off one by one until the builder folds the exit test. Should it not, the loop that
//! follows them still does the rest.

use super::vectorize::suits_vectors;
use crate::analysis::alias::{Object, object_of};
use crate::analysis::fold;
use crate::analysis::loops::Loop;
use crate::ir::*;
use crate::phase_man::Context;
use crate::rewrite::{Copier, Declined, LoopPhase, Plans, Rewrite, rebuild};
use smallvec::SmallVec;

pub struct Unroll;

const MAX_TRIPS: u32 = 64;
const MAX_EVALUATED_TRIPS: u32 = 16;
/// Beyond this, a loop that may end early is not unrolled for the sake of a slot.
const MAX_UNCERTAIN_TRIPS: u32 = 16;
/// The most instructions in all the copies of a loop, and in those of one that indexes a slot.
const MAX_SIZE: u32 = 160;
const MAX_SIZE_FOR_SLOTS: u32 = 480;
/// The same for a loop in which this many variables take each other's values, as in the rounds of a hash.
/// The copies need none of those moves. Such a loop is taken to be hot unless a profile says otherwise.
const MAX_SIZE_FOR_ROTATION: u32 = 4096;
const MIN_ROTATED: usize = 4;

impl LoopPhase for Unroll {
    /// How often the exit test lets the loop go on.
    type Plan = u32;
    const NAME: &'static str = "unroll";
    const DONE: &'static str = "unrolled";

    fn plan(&self, it: &Loop, context: &Context) -> Result<u32, Declined> {
        let (g, induction) = (it.g, it.induction());
        let blocks = it.blocks.iter().filter(|&&block| it.always_runs(block));
        let tests = blocks.filter_map(|&block| induction.test(block));
        let passes = tests.filter_map(|test| induction.most_passes(&test, MAX_TRIPS)).min();
        let passes = passes.or_else(|| evaluated_passes(it)).ok_or(Declined::Idle)?;
        let size = it.size();
        let limit = match g.function.opt_level {
            OptLevel::Size | OptLevel::MinSize | OptLevel::O1 => size + 4,
            _ if passes > MAX_UNCERTAIN_TRIPS && may_end_early(it) => MAX_SIZE,
            _ if is_hot_rotation(it, context) => MAX_SIZE_FOR_ROTATION,
            _ if it.nodes.iter().any(|&n| indexes_slot(it, n)) => MAX_SIZE_FOR_SLOTS,
            _ => MAX_SIZE,
        };
        // The counter's step, its test and the branch go.
        match size.saturating_sub(3) * passes <= limit {
            true if suits_vectors(it, passes, context) => Err(Declined::Because("vectors suit it")),
            true => Ok(passes),
            false => Err(Declined::Because("its copies would be too big")),
        }
    }

    fn apply(&self, g: &Graph, plans: &Plans<u32>, context: &Context) -> Graph {
        let prepare = |copier: &mut Copier| {
            plans.allow_repeats(copier);
            Unroller(plans)
        };
        rebuild(g, context, prepare).0
    }
}

/// The phis whose values are constants in one iteration.
type Known = SmallVec<[(NodeId, u64); 4]>;

fn value(g: &Graph, n: NodeId, known: &Known, depth: u32) -> Option<u64> {
    match g.op(n) {
        Op::Const(bits) => Some(bits),
        Op::Phi => known.iter().find(|it| it.0 == n).map(|it| it.1),
        _ if depth == 0 || g.is_pinned(n) => None,
        _ => fold::evaluate_node(g, n, |input| value(g, input, known, depth - 1)),
    }
}

/// Runs the part of the loop that depends only on constants, such as the halving of the exponent
/// in `pow`, until no path comes round.
fn evaluated_passes(it: &Loop) -> Option<u32> {
    let g = it.g;
    // The phis of a block that get one constant on all the edges from the blocks that have run.
    let merged = |block: BlockId, reached: &[BlockId], known: &Known| -> Known {
        let agreed = |&phi: &NodeId| {
            let edges = g.predecessors(block).zip(g.inputs(phi));
            let taken = edges.filter(|(from, _)| reached.binary_search(from).is_ok());
            let mut values = taken.map(|(_, &input)| value(g, input, known, 3));
            let first = values.next()??;
            values.all(|other| other == Some(first)).then_some((phi, first))
        };
        g.phis(block).iter().filter_map(agreed).collect()
    };
    let initial = |phi| Some((phi, g.as_const(g.input(phi, 0))?));
    let mut known: Known = it.variables().filter_map(initial).collect();
    for passes in 0..=MAX_EVALUATED_TRIPS {
        known.first()?;
        let mut reached: SmallVec<[BlockId; 16]> = SmallVec::from_slice(&[it.header]);
        let mut is_decided = false;
        for &block in &it.blocks[1..] {
            let source = g.predecessors(block).find(|it| reached.binary_search(it).is_ok());
            let Some(from) = source else { continue };
            if let Op::If(_) = g.op(g.terminator(from))
                && let Some(holds) = value(g, g.input(g.terminator(from), 0), &known, 3)
            {
                is_decided = true;
                if g.successors(from)[usize::from(holds == 0)] != block {
                    continue;
                }
            }
            known.extend(merged(block, &reached, &known));
            reached.push(block);
        }
        if !g.predecessors(it.header).any(|from| reached.binary_search(&from).is_ok()) {
            return Some(passes);
        }
        is_decided.then_some(())?;
        known = merged(it.header, &reached, &known);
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

struct Unroller<'a>(&'a Plans<'a, u32>);

impl Rewrite for Unroller<'_> {
    fn block(&mut self, copier: &mut Copier, block: BlockId) {
        if let Some(&(it, passes)) = self.0.at(block) {
            (0..=passes).for_each(|_| copier.peel(it.blocks, self));
        }
        copier.copy_block(block, copier.old.is_loop_header(block), self);
    }
}
