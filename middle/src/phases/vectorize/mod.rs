//! Does most iterations of a simple counted loop in a faster way, before the loop itself starts.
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

use crate::ir::*;
use crate::phase::{Context, Copier, RWPhase, Rewrite, rebuild};
use plan::Plan;
use rustc_hash::FxHashMap;

pub struct Vectorize;

impl RWPhase for Vectorize {
    const NAME: &'static str = "vectorize";

    fn rewrite(&self, g: &Graph, context: &Context) -> Option<Graph> {
        if !matches!(g.function.opt_level, OptLevel::O2 | OptLevel::O3) {
            return None;
        }
        g.blocks().find(|&block| g.is_loop_header(block))?;
        let vector_bytes = context.target.vector_bytes(g.function.features);
        let hot =
            g.loops().innermost(g).into_iter().filter(|blocks| !g.frequencies().is_cold(blocks[0]));
        let plans: FxHashMap<BlockId, Plan> = hot
            .filter_map(|blocks| Some((blocks[0], Plan::new(g, &blocks, vector_bytes)?)))
            .collect();
        (!plans.is_empty()).then(|| rebuild(g, context, |_| Vectorizer { plans }).0)
    }
}

struct Vectorizer {
    plans: FxHashMap<BlockId, Plan>,
}

impl Rewrite for Vectorizer {
    fn edge(&mut self, copier: &mut Copier, from: BlockId, to: BlockId, arguments: &[NodeId]) {
        match self.plans.get(&to).filter(|_| from < to) {
            Some(plan) => {
                copier.lose_assigned_by(to);
                emit::head_start(copier, plan, arguments)
            }
            None => copier.jump(to, arguments),
        }
    }
}
