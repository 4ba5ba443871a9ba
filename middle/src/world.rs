//! One module's optimiser: its options, its view of the program and its pipelines.

use crate::analysis::{cost::Cost, effects};
use crate::ir::{Graph, OptLevel};
use crate::phase::{Context, Observer, Phase, PhaseError, PhaseMan};
use crate::{Program, Summary, Target, phases};

/// Functions are optimised one at a time through `&self`, so any number may be in progress at once.
pub struct World<'a> {
    target: &'a dyn Target,
    program: &'a dyn Program,
    optimization: PhaseMan,
    lowering: PhaseMan,
}

impl<'a> World<'a> {
    pub fn new(opt_level: OptLevel, target: &'a dyn Target, program: &'a dyn Program) -> Self {
        World {
            target,
            program,
            optimization: phases::optimization(opt_level),
            lowering: phases::lowering(opt_level),
        }
    }

    /// The names of all phases, as an [`Observer`] sees them.
    pub fn phase_names() -> Vec<&'static str> {
        let mut names = Vec::new();
        phases::optimization(OptLevel::O3).collect_names(&mut names);
        phases::lowering(OptLevel::O3).collect_names(&mut names);
        names
    }

    /// Brings a function to the form that callers inline. Its bound callees come first.
    pub fn optimize(
        &self,
        mut graph: Graph,
        observer: &dyn Observer,
    ) -> Result<Summary, PhaseError> {
        self.optimization.run(&mut graph, &self.context(observer))?;
        let (effects, read_only, no_capture) = effects::infer(&graph, self.program);
        graph.known = Default::default();
        Ok(Summary { cost: Cost::new(&graph), effects, read_only, no_capture, graph, inner: None })
    }

    /// Makes an optimised function ready to be scheduled, with what would only hinder its callers.
    /// It asks for no summaries, so its result does not depend on what has been optimised since.
    pub fn lower(&self, mut graph: Graph, observer: &dyn Observer) -> Result<Graph, PhaseError> {
        graph.bind_calls(|_| false);
        self.lowering.run(&mut graph, &self.context(observer))?;
        Ok(graph)
    }

    fn context<'c>(&'c self, observer: &'c dyn Observer) -> Context<'c> {
        Context { target: self.target, program: self.program, observer }
    }
}
