//! One module's optimiser: its options, its target and its PhaseMan.

use crate::deallocator;
use crate::ir::LocationId;
use crate::ir::{Data, Graph, OptLevel, SymbolId};
use crate::phase_man::{Context, Observer, PhaseError, PhaseMan, Pipeline, Remark, RemarkKind};
use crate::{ProgramFacts, Summary, Target};

/// Functions are optimised one at a time through `&self`, so any number may be in progress at once.
/// Each comes with its own view of the program, which can record what the function depends on.
pub struct World<'a> {
    opt_level: OptLevel,
    target: &'a dyn Target,
    phase_man: PhaseMan,
}

/// A function that is ready to be scheduled.
pub struct Lowered {
    pub graph: Graph,
    /// Its loops for wider vectors. They name no symbol, and it calls them by
    /// [`ProgramFacts::outlined_symbol`].
    pub outlined: Vec<Graph>,
}

impl<'a> World<'a> {
    pub fn new(opt_level: OptLevel, target: &'a dyn Target) -> Self {
        World { opt_level, target, phase_man: PhaseMan::at(opt_level) }
    }

    /// If `is_thorough`, repeats the phases until all are quiet, where that would else cost too much.
    pub fn thorough(mut self, is_thorough: bool) -> Self {
        if is_thorough {
            if self.opt_level.is_for_size() {
                self.phase_man.ordinary = crate::pipeline::small_in_rounds();
            }
            self.phase_man.make_thorough();
        }
        self
    }

    /// Runs this pipeline, if any, in place of the opt-level's own, except at level 0.
    pub fn with_pipeline(mut self, pipeline: Option<&Pipeline>) -> Self {
        if let Some(pipeline) = pipeline.filter(|_| self.opt_level != OptLevel::O0) {
            self.phase_man.replace_pipelines(pipeline);
        }
        self
    }

    /// The names of all phases, as an [`Observer`] sees them.
    pub fn phase_names() -> Vec<&'static str> {
        crate::pipeline::phase_names()
    }

    /// The text of the pipeline that an ordinary function goes through at this level.
    pub fn pipeline_text(opt_level: OptLevel) -> String {
        PhaseMan::at(opt_level).ordinary.to_string()
    }

    /// Brings a function to the form that callers inline. Its bound callees come first.
    pub fn optimize(
        &self,
        symbol: SymbolId,
        mut graph: Graph,
        program: &dyn ProgramFacts,
        observer: &dyn Observer,
    ) -> Result<Summary, PhaseError> {
        let context = Context::new(self.target, program, observer);
        let context = Context { symbol: Some(symbol), ..context };
        if observer.wants_remarks() {
            for header in graph.blocks().filter(|&block| graph.is_dispatcher(block)) {
                let text = "this loop is irreducible, so each iteration takes one more branch";
                // The dispatcher itself has no place in the source.
                let ends = graph.blocks().skip(header.index()).map(|block| graph.terminator(block));
                let Some(node) = { ends }.find(|&end| graph.location(end) != LocationId::NONE)
                else {
                    continue;
                };
                observer
                    .remark(&graph, Remark { node, kind: RemarkKind::Warning, text: text.into() });
            }
        }
        if graph.function.deallocates {
            let mut trial = graph.clone();
            self.phase_man.optimize(&mut trial, &Context::new(self.target, program, &()))?;
            if !deallocator::only_calls_free(&trial) {
                graph = deallocator::with_address_used(&graph, &context);
            }
        }
        self.phase_man.optimize(&mut graph, &context)?;
        let summary = Summary::new(graph, program);
        Ok(match context.wrapper.into_inner() {
            None => summary,
            Some(mut wrapper) => {
                // Its one call is that of the inner function.
                wrapper.calls.iter_mut().for_each(|call| summary.promises.refine(call));
                Summary { inner: Some(Box::new(summary)), ..Summary::new(wrapper, program) }
            }
        })
    }

    /// Makes an optimised function ready to be scheduled, with what would only hinder its callers.
    pub fn lower(
        &self,
        graph: Graph,
        program: &dyn ProgramFacts,
        observer: &dyn Observer,
    ) -> Result<Lowered, PhaseError> {
        let mut lowered = self.run_lowering_phases(graph, program, observer)?;
        lowered.graph.remove_barriers();
        Ok(lowered)
    }

    /// The part of [`lower`](Self::lower) that is a refinement by `docs/ir.md`. It asks for no
    /// summaries, so its result does not depend on what has been optimised since.
    pub fn run_lowering_phases(
        &self,
        mut graph: Graph,
        program: &dyn ProgramFacts,
        observer: &dyn Observer,
    ) -> Result<Lowered, PhaseError> {
        graph.bind_calls(|_| false);
        let constants = ConstantsOf(program);
        let context = Context::new(self.target, &constants, observer);
        let outlined = program.wide_vectors_flag().map(|_| Default::default());
        let context = Context { outlined, is_lowering: true, ..context };
        self.phase_man.lower(&mut graph, &context)?;
        let mut outlined = context.outlined.unwrap_or_default().into_inner();
        let context = Context::new(self.target, &constants, &());
        outlined.iter_mut().try_for_each(|it| self.phase_man.legalize(it, &context))?;
        for graph in outlined.iter().chain([&graph]).filter(|_| observer.is_verifying()) {
            crate::legalize::verify(graph, self.target)
                .map_err(|message| PhaseError { phase: "operations", message })?;
        }
        Ok(Lowered { graph, outlined })
    }
}

struct ConstantsOf<'a>(&'a dyn ProgramFacts);

impl ProgramFacts for ConstantsOf<'_> {
    fn constant(&self, symbol: SymbolId) -> Option<&Data> {
        self.0.constant(symbol)
    }

    fn summary(&self, _: SymbolId) -> Option<&Summary> {
        None
    }

    fn wide_vectors_flag(&self) -> Option<SymbolId> {
        self.0.wide_vectors_flag()
    }

    fn outlined_symbol(&self, number: usize) -> SymbolId {
        self.0.outlined_symbol(number)
    }
}
