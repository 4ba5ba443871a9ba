//! Loop vectorisation and idiom recognition: runs a vector loop, a fill or a copy first, and leaves
//! the remainder to the scalar loop.
//!
//! The loop must be one path of blocks, whose every exit compares a counter with an invariant, as a
//! bounds check does. From those tests follows a number of iterations that are sure to run to their
//! end. These become a fill, a copy, a vector loop, or nothing at all if they only count. The
//! original loop then goes on from there, so it takes care of the remainder and of every exit.
//!
//! ```text
//! n = safe iterations, rounded down to whole vectors
//! if n > 0 and the arrays do not overlap { for k in (0..n).step_by(lanes) { vector body } }
//! original loop, with its counters advanced by n
//! ```

mod emit;
mod plan;

use crate::analysis::loops::Loop;
use crate::ir::*;
use crate::phase_man::Context;
use crate::rewrite::{Copier, Declined, LoopPhase, Plans, Rewrite, rebuild};
use plan::Plan;

pub struct Vectorize;

impl LoopPhase for Vectorize {
    type Plan = Plan;
    const NAME: &'static str = "vectorize";
    const DONE: &'static str = "vectorised";

    fn plan(&self, it: &Loop, context: &Context) -> Result<Plan, Declined> {
        let registers = context.target.capabilities(it.g.function.features).registers;
        Plan::new(it, registers.vector_bytes.into()).map_err(Declined::Because)
    }

    fn apply(&self, g: &Graph, plans: &Plans<Plan>, context: &Context) -> Graph {
        rebuild(g, context, |_| Vectorizer(plans)).0
    }
}

/// Whether this phase will take the loop when its turn comes.
pub(super) fn can_vectorize(it: &Loop, context: &Context) -> bool {
    context.observer.is_enabled(Vectorize::NAME) && Vectorize.plan(it, context).is_ok()
}

struct Vectorizer<'a>(&'a Plans<'a, Plan>);

impl Rewrite for Vectorizer<'_> {
    fn edge(&mut self, copier: &mut Copier, from: BlockId, to: BlockId, arguments: &[NodeId]) {
        match self.0.at(to).filter(|_| from < to) {
            Some((it, plan)) => {
                copier.lose_assigned_by(to);
                emit::vector_loop(copier, it, plan, arguments)
            }
            None => copier.jump(to, arguments),
        }
    }
}
