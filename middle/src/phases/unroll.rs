//! Unrolls short loops with a constant trip count completely.
//!
//! That makes the indices into small arrays constant, so that their slots can be split. Iterations
//! are peeled off one by one until the builder folds the exit test. Should it not, the loop that
//! follows them still does the rest.

use crate::analysis::alias::{Object, object_of};
use crate::analysis::cost::weight;
use crate::analysis::induction::Induction;
use crate::ir::*;
use crate::phase::{Context, Copier, RWPhase, Rewrite, rebuild};
use rustc_hash::FxHashMap;

pub struct Unroll;

const MAX_TRIPS: u32 = 64;
/// The most instructions in all the copies of a loop, and in those of one that indexes a slot.
const MAX_SIZE: u32 = 160;
const MAX_SIZE_FOR_SLOTS: u32 = 480;

impl RWPhase for Unroll {
    const NAME: &'static str = "unroll";

    fn rewrite(&self, g: &Graph, context: &Context) -> Option<Graph> {
        g.blocks().find(|&block| g.is_loop_header(block))?;
        let mut loops = FxHashMap::default();
        for blocks in g.loops().innermost(g) {
            if let Some(passes) =
                constant_passes(g, &blocks).filter(|_| !g.frequencies().is_cold(blocks[0]))
            {
                loops.insert(blocks[0], Peeled { blocks, passes, size: 0, indexes_slot: false });
            }
        }
        if loops.is_empty() {
            return None;
        }
        for n in g.nodes() {
            if let Some(peeled) =
                g.loops().header(g.block(n)).and_then(|header| loops.get_mut(&header))
            {
                peeled.size += weight(g, n);
                if let Op::Load(_) | Op::Store(_) = g.op(n) {
                    peeled.indexes_slot |= indexes_slot(g, peeled.blocks[0], g.input(n, 1));
                }
            }
        }
        loops.retain(|_, peeled| {
            let limit = match g.function.opt_level {
                OptLevel::Size | OptLevel::MinSize | OptLevel::O1 => peeled.size + 4,
                _ if peeled.indexes_slot => MAX_SIZE_FOR_SLOTS,
                _ => MAX_SIZE,
            };
            // The counter's step, its test and the branch go.
            peeled.size.saturating_sub(3) * peeled.passes <= limit
        });
        let prepare = |copier: &mut Copier| {
            copier.allow_repeats(|block| {
                g.loops().header(block).is_some_and(|header| loops.contains_key(&header))
            });
            Unroller { loops: &loops }
        };
        (!loops.is_empty()).then(|| rebuild(g, context, prepare).0)
    }
}

struct Peeled {
    /// The header comes first.
    blocks: Vec<BlockId>,
    /// How often its exit test lets it go on.
    passes: u32,
    size: u32,
    indexes_slot: bool,
}

fn constant_passes(g: &Graph, blocks: &[BlockId]) -> Option<u32> {
    let induction = Induction::new(g, blocks[0]);
    let runs_each_time = |&&block: &&BlockId| {
        g.predecessors(blocks[0]).skip(1).all(|latch| g.dominates(block, latch))
    };
    let tests = blocks.iter().filter(runs_each_time).filter_map(|&block| induction.test(block));
    tests.filter_map(|test| induction.constant_passes(&test, MAX_TRIPS)).min()
}

fn indexes_slot(g: &Graph, header: BlockId, address: NodeId) -> bool {
    let (base, _) = g.split_address(address);
    let first =
        if g.op(base) == Op::Phi && g.block(base) == header { g.input(base, 0) } else { base };
    Induction::new(g, header).step(address).is_some_and(|step| step != 0)
        && matches!(object_of(g, first), Object::Slot(_))
}

struct Unroller<'a> {
    loops: &'a FxHashMap<BlockId, Peeled>,
}

impl Rewrite for Unroller<'_> {
    fn block(&mut self, copier: &mut Copier, block: BlockId) {
        if let Some(peeled) = self.loops.get(&block) {
            // The back edges of one copy wait at the header's label for the next.
            for _ in 0..=peeled.passes {
                peeled.blocks.iter().for_each(|&member| copier.copy_block(member, false, self));
            }
        }
        copier.copy_block(block, copier.old.is_loop_header(block), self);
    }
}
