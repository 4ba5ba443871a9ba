//! Loop unswitching: takes a branch on an invariant out of a small loop, by giving each of its arms
//! a copy of the loop.
//!
//! ```text
//! loop { a; if c { b } }   =>   if c { loop { a; b } } else { loop { a } }
//! ```
//!
//! Nothing more than the outer branch and the copies is needed: the builder knows the condition in
//! each of them. It is frozen first, since it may be poison where the loop would never test it.

use crate::analysis::loops::Loop;
use crate::ir::*;
use crate::phase_man::Context;
use crate::rewrite::{Copier, Declined, LoopPhase, Plans, Rewrite, rebuild};

pub struct Unswitch;

const MAX_SIZE: u32 = 40;

impl LoopPhase for Unswitch {
    /// The block that the branch ends.
    type Plan = BlockId;
    const NAME: &'static str = "unswitch";
    const DONE: &'static str = "unswitched";

    fn plan(&self, it: &Loop, _: &Context) -> Result<BlockId, Declined> {
        let g = it.g;
        let is_invariant_branch = |&block: &BlockId| {
            let end = g.terminator(block);
            matches!(g.op(end), Op::If(_))
                && it.induction().is_invariant(g.input(end, 0))
                && it.mostly_runs(block)
        };
        let block = it.blocks.iter().copied().find(is_invariant_branch).ok_or(Declined::Idle)?;
        if it.size() > MAX_SIZE {
            Err(Declined::Because("it is too big to copy"))
        } else if it.has_calls() {
            Err(Declined::Because("beside its calls, one branch costs little"))
        } else {
            Ok(block)
        }
    }

    fn apply(&self, g: &Graph, plans: &Plans<BlockId>, context: &Context) -> Graph {
        let prepare = |copier: &mut Copier| {
            plans.allow_repeats(copier);
            Unswitcher(plans)
        };
        rebuild(g, context, prepare).0
    }
}

struct Unswitcher<'a>(&'a Plans<'a, BlockId>);

impl Rewrite for Unswitcher<'_> {
    fn edge(&mut self, copier: &mut Copier, _: BlockId, to: BlockId, arguments: &[NodeId]) {
        let Some(&(it, block)) = self.0.at(to) else { return copier.jump(to, arguments) };
        let g = it.g;
        let likelihood = match [0, 1].map(|arm| g.frequencies().is_cold(g.successors(block)[arm])) {
            [false, true] => Likelihood::Likely,
            [true, false] => Likelihood::Unlikely,
            _ => match g.op(g.terminator(block)) {
                Op::If(measured @ Likelihood::Measured(_)) => measured,
                _ => Likelihood::Unknown,
            },
        };
        let mut condition = copier.value(g.input(g.terminator(block), 0));
        if !it.is_sure_to_reach(block) {
            condition = copier.b.freeze(condition);
        }
        for arm in copier.b.branch(condition, likelihood).into_iter().flatten() {
            copier.b.resume_in(arm);
            copier.jump(to, arguments);
            copier.copy_loop(it.blocks, &mut ());
        }
    }
}
