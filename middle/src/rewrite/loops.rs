//! The frame of a phase that works loop by loop: it is offered each innermost loop that is worth the
//! effort, and all its plans are then carried out in one rebuild.

use super::Copier;
use crate::analysis::loops::Loop;
use crate::ir::{BlockId, Graph};
use crate::phase_man::{Context, RWPhase};
use rustc_hash::FxHashMap;

/// Why a loop is left as it is.
pub enum Declined {
    /// The phase has nothing to do there.
    Idle,
    /// A reason that a user may want to hear.
    Because(&'static str),
}

/// Loops with their plans, by header.
pub struct Plans<'g, P>(FxHashMap<BlockId, (Loop<'g>, P)>);

impl<'g, P> Plans<'g, P> {
    pub fn at(&self, header: BlockId) -> Option<&(Loop<'g>, P)> {
        self.0.get(&header)
    }

    pub fn all(&self) -> impl Iterator<Item = &P> {
        self.0.values().map(|(_, plan)| plan)
    }

    /// The planned loop that holds a block.
    pub fn around(&self, g: &Graph, block: BlockId) -> Option<&(Loop<'g>, P)> {
        let innermost = g.loops().header(block)?;
        self.at(innermost).or_else(|| self.at(g.loops().parent(innermost)?))
    }

    /// Readies a copier to copy the planned loops more than once.
    pub fn allow_repeats(&self, copier: &mut Copier) {
        let g = copier.old;
        copier.allow_repeats(|block| self.around(g, block).is_some());
    }
}

pub trait LoopPhase: Sync + Send {
    type Plan;
    const NAME: &'static str;
    /// What has been done to a loop with a plan, for remarks.
    const DONE: &'static str;
    /// Whether loops that hardly ever run are offered too.
    const WANTS_COLD: bool = false;
    /// A loop is not offered if a profile shows that its header runs less often for each entry.
    const MIN_MEASURED_TRIPS: f32 = 0.0;

    /// The loops that are offered.
    fn loops(g: &Graph) -> impl Iterator<Item = Loop<'_>> {
        g.innermost_loops()
    }

    fn plan(&self, it: &Loop, context: &Context) -> Result<Self::Plan, Declined>;

    /// What a remark adds to [`DONE`](Self::DONE).
    fn details(_plan: &Self::Plan) -> String {
        String::new()
    }

    fn apply(&self, g: &Graph, plans: &Plans<Self::Plan>, context: &Context) -> Graph;
}

impl<P: LoopPhase> RWPhase for P {
    const NAME: &'static str = <P as LoopPhase>::NAME;

    fn rewrite(&self, g: &Graph, context: &Context) -> Option<Graph> {
        g.blocks().find(|&block| g.is_loop_header(block))?;
        let mut plans = FxHashMap::default();
        for it in P::loops(g) {
            if !P::WANTS_COLD && g.frequencies().is_cold(it.header) {
                continue;
            }
            let (place, done) = (it.place(), P::DONE);
            let often = |block| g.frequencies().of(block);
            let is_short = g.function.heat.is_some()
                && often(it.header) < P::MIN_MEASURED_TRIPS * often(g.idom(it.header));
            let short = Declined::Because("the profile shows too few iterations");
            match if is_short { Err(short) } else { self.plan(&it, context) } {
                Ok(plan) => {
                    if context.observer.wants_remarks() {
                        let details = P::details(&plan);
                        context.remark(g, place, true, format_args!("loop {done}{details}"));
                    }
                    plans.insert(it.header, (it, plan));
                }
                Err(Declined::Because(why)) => {
                    context.remark(g, place, false, format_args!("loop not {done}: {why}"))
                }
                Err(Declined::Idle) => {}
            }
        }
        (!plans.is_empty()).then(|| self.apply(g, &Plans(plans), context))
    }
}
