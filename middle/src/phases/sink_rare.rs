//! The part of [`sink`](super::sink) for a function with a profile: gives each rarely taken arm its own
//! copy of the expressions that it shares with other such arms.
//!
//! One node for the shifts in two slow paths of a UTF-8 decoder, or for a field's address in two
//! clean-ups, is placed where those paths part. There it is computed every time, and holds a register.
//!
//! A *region* is a rare arm with the blocks that it dominates. A node is copied into the innermost regions
//! of its uses if those together run far less often than it would. An address at a constant offset costs
//! its other uses nothing, so it is copied in any case. Why copies stay apart, and are a refinement, is as
//! for the other part.

use crate::ir::*;
use crate::rewrite::Copier;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// An arm is rare with at most this share of its branch. It also bounds what a node's copies may cost.
const RARE_SHARE: f32 = 0.25;
/// The most blocks that a node is copied for, and the most regions around a block that count. These two
/// keep the work linear.
const MAX_PLACES: usize = 24;
const MAX_NESTING: usize = 6;

#[derive(Default)]
pub struct RareCopies {
    /// For each block, the arm that starts its innermost region.
    regions: Vec<Option<BlockId>>,
    /// For each region, the nodes that it copies, in ascending order.
    sunk: FxHashMap<BlockId, Vec<NodeId>>,
    /// The copies of each region that has been entered, in the same order.
    copies: FxHashMap<BlockId, Vec<NodeId>>,
}

impl RareCopies {
    pub fn is_wanted(g: &Graph) -> bool {
        g.function.heat.is_some() && !g.function.cold
    }

    /// It leaves alone the nodes that are taken.
    pub fn choose(g: &Graph, is_taken: &[bool]) -> RareCopies {
        let (often, regions) = (|block| g.frequencies().of(block), regions(g));
        // Where each floating node is needed.
        let mut places = vec![SmallVec::<[BlockId; 2]>::new(); g.node_count()];
        let note = |places: &mut [SmallVec<[BlockId; 2]>], n: NodeId, block: BlockId| {
            let own = &mut places[n.index()];
            if !g.is_pinned(n) && !g.is_constant(n) && own.last() != Some(&block) {
                own.push(block);
            }
        };
        for block in g.blocks() {
            for &phi in g.phis(block) {
                let inputs = g.inputs(phi).iter().zip(g.predecessors(block));
                inputs.for_each(|(&input, from)| note(&mut places, input, from));
            }
        }
        let mut sunk = FxHashMap::<BlockId, Vec<NodeId>>::default();
        for n in g.nodes().rev().filter(|&n| g.op(n) != Op::Phi && !g.op(n).is_hint()) {
            let mut own = std::mem::take(&mut places[n.index()]);
            let common =
                |blocks: &[BlockId]| blocks.iter().copied().reduce(|a, b| g.common_dominator(a, b));
            let latest = common(&own).unwrap_or(g.block(n));
            let is_rare = |block: &BlockId| regions[block.index()] != regions[latest.index()];
            let is_free = g.op(n) == Op::Offset && g.as_const(g.input(n, 1)).is_some();
            // The schedule may hoist it out of a loop.
            let now = often(latest).min(often(g.block(n)));
            let gains = match is_free {
                true => own.iter().any(is_rare),
                false => {
                    own.iter().all(is_rare)
                        && own.iter().map(|&it| often(it)).sum::<f32>() <= RARE_SHARE * now
                }
            };
            let is_scalar = || {
                !g.inputs(n).is_empty()
                    && g.inputs(n).iter().chain([&n]).all(|&it| !g.ty(it).is_vector())
            };
            let is_copied = (2..=MAX_PLACES).contains(&own.len())
                && gains
                && !is_taken[n.index()]
                && !g.frequencies().is_cold(latest)
                && is_scalar();
            if is_copied {
                let usual: SmallVec<[BlockId; 2]> =
                    own.iter().copied().filter(|it| !is_rare(it)).collect();
                own.retain(|block| is_rare(block));
                for region in own.iter().filter_map(|block| regions[block.index()]) {
                    let nodes = sunk.entry(region).or_default();
                    nodes.extend(Some(n).filter(|n| nodes.last() != Some(n)));
                }
                own.extend(common(&usual));
            } else {
                own = smallvec::smallvec![latest];
            }
            for &input in g.inputs(n) {
                own.iter().for_each(|&block| note(&mut places, input, block));
            }
        }
        sunk.values_mut().for_each(|nodes| nodes.reverse());
        RareCopies { regions, sunk, copies: FxHashMap::default() }
    }

    pub fn nodes(&self) -> impl Iterator<Item = NodeId> {
        self.sunk.values().flatten().copied()
    }

    /// Has the block use the copies of the regions around it, which it makes if it starts one.
    pub fn enter(&mut self, copier: &mut Copier, block: BlockId) {
        if self.sunk.is_empty() {
            return;
        }
        let g = copier.old;
        let outer = |arm: &BlockId| self.regions[g.idom(*arm).index()];
        let around = std::iter::successors(self.regions[block.index()], outer).take(MAX_NESTING);
        for arm in around.collect::<SmallVec<[_; MAX_NESTING]>>().iter().rev() {
            if let Some(copies) = self.copies.get(arm) {
                self.sunk[arm].iter().zip(copies).for_each(|(&n, &copy)| copier.redefine(n, copy));
            }
        }
        if let Some(nodes) = self.sunk.get(&block) {
            self.copies.insert(block, super::sink::copy_apart(copier, nodes));
        }
    }
}

fn regions(g: &Graph) -> Vec<Option<BlockId>> {
    let (mut regions, often) = (vec![None; g.block_count()], g.frequencies());
    for block in g.blocks().skip(1) {
        let branch = g.idom(block);
        // A loop's usual exit is rare beside the loop, but not beside what comes before it.
        let is_rare = matches!(g.op(g.head(block)), Op::Proj(_))
            && often.of(block) <= RARE_SHARE * often.of(branch)
            && (often.is_cold(block) || !g.loops().is_exit(branch, block));
        regions[block.index()] = if is_rare { Some(block) } else { regions[branch.index()] };
    }
    regions
}
