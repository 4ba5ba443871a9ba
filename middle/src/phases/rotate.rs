//! Loop rotation: moves the test at the top of a loop to its bottom, leaving a copy in front.
//!
//! ```text
//! while test { body }   =>   if test { do { body } while test }
//! ```
//!
//! The body is then sure to run once the loop is entered, so its invariant loads can be hoisted. For
//! other loops the block layout gets the one branch per iteration without a copy.

use crate::analysis::alias::MemoryRange;
use crate::analysis::cost::weight;
use crate::analysis::loops::Loop;
use crate::ir::*;
use crate::phase_man::Context;
use crate::rewrite::{Copier, Declined, LoopPhase, Plans, Rewrite, rebuild};

pub struct Rotate;

/// The most pinned instructions in a header that is copied.
const MAX_HEADER_SIZE: u32 = 4;
const MAX_NODES: usize = 200;

impl LoopPhase for Rotate {
    /// The block that becomes the header.
    type Plan = BlockId;
    const NAME: &'static str = "rotate";
    const DONE: &'static str = "rotated";

    fn plan(&self, it: &Loop, _: &Context) -> Result<BlockId, Declined> {
        let g = it.g;
        let body = match (g.op(g.terminator(it.header)), g.successors(it.header)) {
            (Op::If(_), &[body, exit] | &[exit, body]) if !it.contains(exit) => body,
            _ => return Err(Declined::Idle),
        };
        let can_be_hoisted = |&load: &NodeId| {
            matches!(g.op(load), Op::Load(_)) && it.induction().is_invariant(g.input(load, 1)) && {
                let place = MemoryRange::of_value(g, g.input(load, 1), g.ty(load));
                let mut effects =
                    it.nodes.iter().filter(|&&n| g.ty(n) == Type::MEMORY && g.op(n) != Op::Phi);
                effects.all(|&n| g.escapes().access(g, n, &place) != Access::Write)
            }
        };
        if it.nodes.len() > MAX_NODES || !g.body(body).iter().any(can_be_hoisted) {
            Err(Declined::Idle)
        } else if g.body(it.header).iter().map(|&n| weight(g, n)).sum::<u32>() > MAX_HEADER_SIZE {
            Err(Declined::Because("its test is too big to copy"))
        } else {
            Ok(body)
        }
    }

    fn apply(&self, g: &Graph, plans: &Plans<BlockId>, context: &Context) -> Graph {
        let prepare = |copier: &mut Copier| {
            copier.allow_repeats(|block| plans.at(block).is_some());
            Rotator(plans)
        };
        rebuild(g, context, prepare).0
    }
}

struct Rotator<'a>(&'a Plans<'a, BlockId>);

impl Rewrite for Rotator<'_> {
    fn block(&mut self, copier: &mut Copier, block: BlockId) {
        let Some(&(it, body)) = self.0.at(block) else {
            return copier.copy_block(block, copier.old.is_loop_header(block), self);
        };
        // The old back edges wait at the old header for its second copy, which closes the loop.
        for &member in it.blocks.iter().chain([&block]) {
            copier.copy_block(member, member == body, self);
        }
        copier.forget_back_edges(&[body]);
    }
}
