//! Keeps SSA construction linear, by leaving in memory the slots that would cost too much as values.
//!
//! A variable may need work, and a phi's input, for each edge between its first and its last use,
//! which is its *spread*. With thousands of variables across thousands of edges, as in a generated
//! interpreter or a long run of drop flags, the graph itself would grow quadratically. Such values
//! cannot stay in registers anyway. So if the spreads add up to more than [`MAX_TOTAL`], a slot is
//! split only if it is used often for its spread.

use super::as_slot_address;
use super::plan::{Parts, Storage};
use crate::ir::*;

/// About a tenth of a second's work.
const MAX_TOTAL: usize = 1 << 19;
/// The spread that one use pays for.
const EDGES_PER_USE: f32 = 32.0;

#[derive(Clone, Copy)]
struct Extent {
    first: BlockId,
    last: BlockId,
    /// A use in a hot loop counts for more.
    uses: f32,
}

/// Drops the plans of the slots that are too costly to split.
pub fn limit(g: &Graph, plans: &mut [Option<Parts>]) {
    let variables = |plan: &Option<Parts>| {
        plan.iter().flatten().filter(|part| matches!(part.1, Storage::Value(_))).count()
    };
    if plans.iter().map(variables).sum::<usize>() * g.block_count() <= MAX_TOTAL {
        return;
    }
    // For each block, the number of edges that enter earlier blocks.
    let mut edges_before = vec![0];
    for block in g.blocks() {
        edges_before.push(edges_before[block.index()] + g.predecessors(block).len());
    }
    let spread = |it: &Extent| edges_before[it.last.index() + 1] - edges_before[it.first.index()];
    let extents = extents(g);
    let costs = plans
        .iter()
        .zip(&extents)
        .map(|(plan, it)| variables(plan) * it.as_ref().map_or(0, spread));
    if costs.sum::<usize>() <= MAX_TOTAL {
        return;
    }
    for (plan, extent) in plans.iter_mut().zip(extents) {
        if extent.is_some_and(|it| spread(&it) as f32 > EDGES_PER_USE * it.uses) {
            *plan = None;
        }
    }
}

/// The blocks in which each slot is used. A slot that a loop may carry extends to its back edges.
fn extents(g: &Graph) -> Vec<Option<Extent>> {
    let (loops, frequencies) = (g.loops(), g.frequencies());
    let mut loop_ends: Vec<BlockId> = g.blocks().collect();
    for header in g.blocks().filter(|&block| g.is_loop_header(block)) {
        loop_ends[header.index()] = g.predecessors(header).fold(header, BlockId::max);
    }
    let mut extents: Vec<Option<Extent>> = vec![None; g.slots().len()];
    for (user, position) in g.uses_of(|n| as_slot_address(g, n).is_some()) {
        if !g.is_pinned(user) {
            continue;
        }
        let (slot, _) = as_slot_address(g, g.input(user, position)).expect("it is marked");
        let block = g.block(user);
        let it =
            extents[slot.index()].get_or_insert(Extent { first: block, last: block, uses: 0.0 });
        (it.first, it.last) = (it.first.min(block), it.last.max(block));
        if let Some(header) = loops.header(block).filter(|&header| it.first < header) {
            it.last = it.last.max(loop_ends[header.index()]);
        }
        it.uses += frequencies.of(block).clamp(1.0, 64.0);
    }
    extents
}
