//! A rebuild with no rule of its own. It lets the builder see what the last one left behind, such as
//! a loop's phi that turned out to have one value.

use crate::ir::Graph;
use crate::phase_man::{Context, RWPhase};
use crate::rewrite::rebuild;

pub struct Cleanup;

impl RWPhase for Cleanup {
    const NAME: &'static str = "cleanup";

    fn rewrite(&self, graph: &Graph, context: &Context) -> Option<Graph> {
        graph.unsettled.then(|| rebuild(graph, context, |_| ()).0)
    }
}
