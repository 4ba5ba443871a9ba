//! The phase manager, after MimIR's: what a phase is, what it may consult, and the one loop that
//! runs phases. Since only that loop runs them, each can be timed, dumped, verified and switched off.

mod analysis;
mod manager;

pub use analysis::{Analysis, Round};
pub use manager::{PhaseMan, Pipeline, Step, run_steps};

use crate::ir::*;
use crate::{Builder, Costs, ProgramFacts, Target};
use std::cell::{OnceCell, RefCell};
use std::fmt;
use std::time::Duration;

/// What a phase may consult besides its graph.
pub struct Context<'a> {
    pub target: &'a dyn Target,
    pub program: &'a dyn ProgramFacts,
    pub observer: &'a dyn Observer,
    /// The symbol that the function was read under, while it is optimised.
    pub(crate) symbol: Option<SymbolId>,
    /// Set once the graph has become an inner function: what stands for that symbol.
    pub(crate) wrapper: OnceCell<Graph>,
    /// The loops that have become functions of their own. `None` where that is not possible, as in
    /// a graph that may yet be inlined.
    pub(crate) outlined: Option<RefCell<Vec<Graph>>>,
    /// Whether this is the second part of the pipeline, after which nothing is inlined.
    pub(crate) is_lowering: bool,
}

impl<'a> Context<'a> {
    pub fn new(
        target: &'a dyn Target,
        program: &'a dyn ProgramFacts,
        observer: &'a dyn Observer,
    ) -> Self {
        Context {
            target,
            program,
            observer,
            symbol: None,
            wrapper: OnceCell::new(),
            outlined: None,
            is_lowering: false,
        }
    }

    /// Whether code for wider vectors than the function's own can be split off and chosen at run time.
    pub(crate) fn may_outline(&self) -> bool {
        self.outlined.is_some()
    }

    /// Makes a graph a function of its own, which only the current one calls.
    pub(crate) fn outline(&self, graph: Graph) -> SymbolId {
        let mut outlined = self.outlined.as_ref().expect("it may outline").borrow_mut();
        outlined.push(graph);
        self.program.outlined_symbol(outlined.len() - 1)
    }

    /// Whether the CPU has the [wider features](crate::VectorTarget::wider_features).
    pub(crate) fn has_wide_vectors(&self, b: &mut Builder) -> NodeId {
        let flag =
            b.address(Op::Address(self.program.wide_vectors_flag().expect("it may outline")));
        let flag = b.load_invariant(Type::I8, flag, Align::BYTE);
        b.cmp_const(Cond::Ne, flag, 0)
    }

    /// What the target's instructions cost in this function.
    pub(crate) fn costs(&self, graph: &Graph) -> Costs {
        self.target.capabilities(graph.function.features).costs
    }

    /// The symbol by which the graph would call itself.
    pub(crate) fn own_symbol(&self) -> Option<SymbolId> {
        match self.wrapper.get() {
            None => self.symbol,
            Some(_) => self.program.inner_symbol(self.symbol?),
        }
    }

    /// Tells a user who has asked for remarks what became of a node, and why.
    #[inline]
    pub(crate) fn remark(&self, graph: &Graph, node: NodeId, is_done: bool, text: fmt::Arguments) {
        if self.observer.wants_remarks() {
            let kind = if is_done { RemarkKind::Done } else { RemarkKind::Missed };
            self.observer.remark(graph, Remark { node, kind, text: text.to_string() });
        }
    }
}

/// A decision of the running phase. A later run may decide otherwise about the same source line.
pub struct Remark {
    /// A call, a load, or one of a loop's branches.
    pub node: NodeId,
    pub kind: RemarkKind,
    /// Such as `inlined` or `not vectorised: it calls a function`.
    pub text: String,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum RemarkKind {
    Done,
    Missed,
    Warning,
}

pub trait Phase: Sync + Send {
    fn name(&self) -> &'static str;

    /// Returns whether the graph changed. A false yes never converges, and a false no loses work.
    fn run(&self, graph: &mut Graph, context: &Context) -> Result<bool, PhaseError>;

    /// Whether code cannot be generated without it, so that it cannot be switched off.
    fn is_required(&self) -> bool {
        false
    }

    /// Whether it may find new work in a [quiet](Graph::set_quiet) graph, since it looks at other
    /// functions or at the round.
    fn looks_outward(&self) -> bool {
        false
    }

    /// Whether it takes long to find, as it mostly does, that it has nothing to do. On the way to a
    /// fixed point, it then waits until the phases before it are quiet.
    fn is_patient(&self) -> bool {
        false
    }
}

/// A phase that first finds what to do without touching the graph, and then builds a new one. It is
/// run on each function by itself.
pub trait RWPhase: Sync + Send {
    const NAME: &'static str;
    const IS_REQUIRED: bool = false;
    const LOOKS_OUTWARD: bool = false;
    const IS_PATIENT: bool = false;

    /// `None` if there is nothing to do.
    fn rewrite(&self, graph: &Graph, context: &Context) -> Option<Graph>;
}

impl<P: RWPhase> Phase for P {
    fn name(&self) -> &'static str {
        P::NAME
    }

    fn run(&self, graph: &mut Graph, context: &Context) -> Result<bool, PhaseError> {
        Ok(self.rewrite(graph, context).map(|rebuilt| *graph = rebuilt).is_some())
    }

    fn is_required(&self) -> bool {
        P::IS_REQUIRED
    }

    fn looks_outward(&self) -> bool {
        P::LOOKS_OUTWARD
    }

    fn is_patient(&self) -> bool {
        P::IS_PATIENT
    }
}

/// Watches one function go through the phases: for timing, dumps, verification and bisection.
pub trait Observer {
    /// Asked before each run of a phase. A required one runs whatever the answer.
    fn is_enabled(&self, _phase: &'static str) -> bool {
        true
    }

    /// The same answer, for a phase that wants to know of a later one.
    fn will_run(&self, phase: &'static str) -> bool {
        self.is_enabled(phase)
    }

    /// Whether `after_phase` wants real durations, which cost two clock readings.
    fn is_timing(&self) -> bool {
        false
    }

    /// Whether a lowered graph is to be checked against what its target has.
    fn is_verifying(&self) -> bool {
        false
    }

    /// A sweep has passed over a phase, because nothing has changed since it was last quiet.
    fn skipped(&self, _phase: &'static str) {}

    /// A group has reached its [safety limit](Step::SAFETY_LIMIT), and this phase was the last to
    /// change the graph.
    fn reached_limit(&self, _phase: &'static str) {}

    fn wants_remarks(&self) -> bool {
        false
    }

    fn remark(&self, _graph: &Graph, _remark: Remark) {}

    /// An error stops the compilation.
    fn after_phase(
        &self,
        _phase: &'static str,
        _graph: &Graph,
        _changed: bool,
        _took: Duration,
    ) -> Result<(), String> {
        Ok(())
    }
}

/// Watches nothing.
impl Observer for () {}

#[derive(Debug)]
pub struct PhaseError {
    pub phase: &'static str,
    pub message: String,
}

impl fmt::Display for PhaseError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "in phase `{}`: {}", self.phase, self.message)
    }
}

impl std::error::Error for PhaseError {}
