//! The machinery that phases run on, after MimIR's.

mod analysis;
mod copier;
mod manager;

pub use analysis::{Analysis, Lattice};
pub use copier::{Copier, Exits, Rewrite, rebuild};
pub use manager::PhaseMan;

use crate::ir::Graph;
use crate::{Program, Target};
use std::fmt;
use std::time::Duration;

/// What a phase may consult besides its graph.
pub struct Context<'a> {
    pub target: &'a dyn Target,
    pub program: &'a dyn Program,
    pub observer: &'a dyn Observer,
}

pub trait Phase: Sync + Send {
    fn name(&self) -> &'static str;

    /// Returns whether the graph changed. A false yes never converges, and a false no loses work.
    fn run(&self, graph: &mut Graph, context: &Context) -> Result<bool, PhaseError>;

    /// Whether code cannot be generated without it, so that it cannot be switched off.
    fn is_required(&self) -> bool {
        false
    }

    fn as_manager(&self) -> Option<&PhaseMan> {
        None
    }
}

/// A phase that first finds what to do without touching the graph, and then builds a new one.
pub trait RWPhase: Sync + Send {
    const NAME: &'static str;
    const IS_REQUIRED: bool = false;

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
}

/// Watches one function go through the phases: for timing, dumps, verification and bisection.
pub trait Observer {
    /// Asked before each run of a phase. A required one runs whatever the answer.
    fn is_enabled(&self, _phase: &'static str) -> bool {
        true
    }

    /// Whether `after_phase` wants real durations, which cost two clock readings.
    fn is_timing(&self) -> bool {
        false
    }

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
