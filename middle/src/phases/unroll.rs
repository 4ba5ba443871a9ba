//! Unrolls short loops with a constant trip count completely.
//!
//! That makes the indices into small arrays constant, so that their slots can be split. Iterations
//! are peeled off one by one until the builder folds the exit test. Should it not, the loop that
//! follows them still does the rest.

use crate::analysis::alias::{Object, object_of};
use crate::analysis::loops::Loop;
use crate::ir::*;
use crate::phase_man::Context;
use crate::rewrite::{Copier, Declined, LoopPhase, Plans, Rewrite, rebuild};

pub struct Unroll;

const MAX_TRIPS: u32 = 64;
/// The most instructions in all the copies of a loop, and in those of one that indexes a slot.
const MAX_SIZE: u32 = 160;
const MAX_SIZE_FOR_SLOTS: u32 = 480;

impl LoopPhase for Unroll {
    /// How often the exit test lets the loop go on.
    type Plan = u32;
    const NAME: &'static str = "unroll";
    const DONE: &'static str = "unrolled";

    fn plan(&self, it: &Loop, _: &Context) -> Result<u32, Declined> {
        let (g, induction) = (it.g, it.induction());
        let blocks = it.blocks.iter().filter(|&&block| it.always_runs(block));
        let tests = blocks.filter_map(|&block| induction.test(block));
        let passes = tests.filter_map(|test| induction.constant_passes(&test, MAX_TRIPS)).min();
        let (passes, size) = (passes.ok_or(Declined::Idle)?, it.size());
        let limit = match g.function.opt_level {
            OptLevel::Size | OptLevel::MinSize | OptLevel::O1 => size + 4,
            _ if it.nodes.iter().any(|&n| indexes_slot(it, n)) => MAX_SIZE_FOR_SLOTS,
            _ => MAX_SIZE,
        };
        // The counter's step, its test and the branch go.
        match size.saturating_sub(3) * passes <= limit {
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
            // The back edges of one copy wait at the header's label for the next.
            for _ in 0..=passes {
                it.blocks.iter().for_each(|&member| copier.copy_block(member, false, self));
            }
        }
        copier.copy_block(block, copier.old.is_loop_header(block), self);
    }
}
