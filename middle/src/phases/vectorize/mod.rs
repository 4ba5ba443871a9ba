//! Loop vectorisation and idiom recognition: runs a vector loop, a fill or a copy first, and leaves
//! the remainder to the scalar loop.
//!
//! # Method
//!
//! Every exit of the loop must compare a counter with an invariant, as a bounds check does. From
//! those tests follows a number of iterations that are sure to run to their end, and only these are
//! vectorised. The original loop then goes on from there, so it takes the exits.
//!
//! 1. [`memory`] groups the loads and stores into streams, and finds what must not overlap.
//! 2. [`body`] turns one iteration into expressions without branches (if-conversion).
//! 3. [`carried`] recognises the values that go from one iteration to the next, such as sums.
//! 4. [`vector_loop`] builds a function that does the iterations in vectors, whose operations come
//!    from [`widen`].
//! 5. [`plan`] legalises that function for the target and counts its instructions. So the cost model
//!    is the code itself, with whatever the CPU's features lack spelled out.
//! 6. [`emit`] inlines the function behind the tests that it needs.
//!
//! Where most CPUs have wider vectors than the target promises, the function is also built for
//! those. That one stays a function of its own, since features belong to whole functions, and is
//! called if a flag says that the CPU has them.
//!
//! ```text
//! n = iterations that are sure to complete
//! if n fills a vector and the arrays do not overlap {
//!     if n is large and the CPU has AVX2 { call the wide loop; n = what is left }
//!     the inlined vector loop, on what is left
//! }
//! the original loop, with its counters advanced
//! ```
//!
//! # Why it is a refinement
//!
//! Each lane computes what one iteration does, without its flags. Integer reductions are reordered,
//! which wrapping arithmetic allows, and the terms of a minimum or a maximum are frozen first. Floats are
//! never reordered. [`memory`] argues the accesses.

mod body;
mod carried;
mod emit;
mod finish;
mod memory;
mod narrow;
mod operators;
mod plan;
mod ranges;
mod search;
mod sums;
mod superword;
mod vector_loop;
mod widen;

pub use search::VectorizeSearch;
pub use superword::Superword;

use crate::analysis::loops::Loop;
use crate::builder::Variable;
use crate::ir::*;
use crate::phase_man::Context;
use crate::rewrite::{Copier, Declined, LoopPhase, Plans, Rewrite, rebuild};
use finish::Finish;
use plan::Plan;
use rustc_hash::FxHashMap;

pub struct Vectorize;

/// Why a loop stays scalar, in words for `--remarks`.
type Refusal = &'static str;

impl LoopPhase for Vectorize {
    type Plan = Plan;
    const NAME: &'static str = "vectorize";
    const DONE: &'static str = "vectorised";
    const MIN_MEASURED_TRIPS: f32 = 3.0;

    fn plan(&self, it: &Loop, context: &Context) -> Result<Plan, Declined> {
        Plan::new(it, context).map_err(Declined::Because)
    }

    fn details(plan: &Plan) -> String {
        plan.method.to_string()
    }

    fn apply(&self, g: &Graph, plans: &Plans<Plan>, context: &Context) -> Graph {
        let prepare = |copier: &mut Copier| {
            copier.allow_repeats(|block| {
                plans.around(g, block).is_some_and(|it| it.1.finish.is_some())
            });
            // A masked store is a vendor effect, which can reach only what has escaped.
            for (it, plan) in g.blocks().filter_map(|block| plans.at(block)) {
                for &base in &plan.masked {
                    copier.b.escapes.let_escape(it.object_of(base));
                }
            }
            Vectorizer { plans, context, finals: FxHashMap::default() }
        };
        rebuild(g, context, prepare).0
    }
}

/// Whether this phase will take the loop when its turn comes.
pub(super) fn can_vectorize(it: &Loop, context: &Context) -> bool {
    context.observer.will_run(Vectorize::NAME)
        && Plan::new(it, context).is_ok_and(|plan| plan.suits_every_cpu())
}

/// Whether a loop whose test lets it go on so often had better be vectorised than unrolled completely.
pub(super) fn suits_vectors(it: &Loop, passes: u32, context: &Context) -> bool {
    let function = &it.g.function;
    // A test at the bottom passes once less than the body runs.
    passes + 1 >= 16
        && matches!(function.opt_level, OptLevel::O2 | OptLevel::O3)
        && !function.cold
        && can_vectorize(it, context)
}

struct Vectorizer<'a> {
    plans: &'a Plans<'a, Plan>,
    context: &'a Context<'a>,
    /// By header: the variables that hold the values which a loop leaves, whether it ran or not.
    finals: FxHashMap<BlockId, Vec<Variable>>,
}

impl<'a> Vectorizer<'a> {
    /// If the block ends in the test that finishes a planned loop: that loop's header, and the way.
    fn finish_at(&self, g: &Graph, block: BlockId) -> Option<(BlockId, &'a Finish)> {
        let (it, plan) = self.plans.around(g, block)?;
        let finish =
            plan.finish.as_ref().filter(|finish| plan.tests[finish.test].block == block)?;
        Some((it.header, finish))
    }
}

impl Rewrite for Vectorizer<'_> {
    fn block(&mut self, copier: &mut Copier, block: BlockId) {
        copier.copy_block(block, copier.old.is_loop_header(block), self);
        // From here on, these values come from the variables, even if the loop itself has gone.
        if let Some((header, finish)) = self.finish_at(copier.old, block) {
            let finals = finish.finals.iter().zip(self.finals.get(&header).into_iter().flatten());
            for (&n, &variable) in finals.filter(|it| copier.old.block(*it.0) >= header) {
                copier.take_from(n, variable);
            }
        }
    }

    fn terminator(&mut self, copier: &mut Copier, block: BlockId) {
        // The code behind every exit reads the variables, not only that behind the last.
        let g = copier.old;
        if let Some((it, Plan { finish: Some(finish), tests, .. })) = self.plans.around(g, block)
            && tests.iter().any(|test| test.block == block)
        {
            let finals = finish.finals.iter().zip(&self.finals[&it.header]);
            for (&n, &variable) in finals.filter(|it| g.dominates(g.block(*it.0), block)) {
                let value = copier.value(n);
                copier.b.assign(variable, value);
            }
        }
        copier.copy_terminator(block, self);
    }

    fn edge(&mut self, copier: &mut Copier, from: BlockId, to: BlockId, arguments: &[NodeId]) {
        match self.plans.at(to).filter(|_| from < to) {
            Some((it, plan)) => {
                copier.lose_assigned_by(to);
                let finals = plan.finish.iter().flat_map(|finish| &finish.finals);
                let finals: Vec<_> = finals.map(|&n| copier.b.variable(it.g.ty(n))).collect();
                emit::before_loop(copier, it, plan, arguments, &finals, self.context);
                self.finals.insert(to, finals);
            }
            None => copier.jump(to, arguments),
        }
    }
}
