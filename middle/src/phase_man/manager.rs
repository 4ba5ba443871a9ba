//! Runs phases in order, once or to a fixed point.
//!
//! Every step of a group starts *stale*. A sweep runs the stale ones, and one that changes the graph
//! makes all stale again, itself included. So a phase is skipped if nothing has changed since it last
//! found nothing to do. With `a`, `b` and `c`, of which only `b`'s first run changes anything, the
//! runs are `a b c a b`. A [patient](Phase::is_patient) phase stays stale until a sweep reaches it
//! without a change.

use super::{Context, Phase, PhaseError};
use crate::ir::Graph;
use std::time::{Duration, Instant};

#[derive(Clone)]
pub enum Step<'p> {
    Run(&'p dyn Phase),
    /// Sweeps over the steps until none changes the graph, at most this many times. The graph is
    /// right after any phase, so reaching the limit only leaves it less optimised.
    Repeat(u32, Vec<Step<'p>>),
    /// Runs the phase, and then the steps if it has changed the graph.
    After(&'p dyn Phase, Vec<Step<'p>>),
}

impl Step<'_> {
    /// A group has one bit of a word for each of its steps.
    pub const MAX_IN_GROUP: usize = u64::BITS as usize;
    /// A group that may sweep this often is meant to become quiet, and is reported if it does not.
    pub const SAFETY_LIMIT: u32 = 16;

    /// Has each group in it go on to its fixed point.
    fn lift_limits(&mut self) {
        let steps = match self {
            Step::Run(_) => return,
            Step::After(_, steps) => steps,
            Step::Repeat(max_sweeps, steps) => {
                *max_sweeps = Self::SAFETY_LIMIT;
                steps
            }
        };
        steps.iter_mut().for_each(Step::lift_limits);
    }

    fn first_name(&self) -> &'static str {
        match self {
            Step::Run(phase) | Step::After(phase, _) => phase.name(),
            Step::Repeat(_, steps) => steps.first().map_or("", Step::first_name),
        }
    }
}

/// The steps that a function goes through.
#[derive(Clone)]
pub struct Pipeline {
    /// These make the form that callers inline.
    pub(crate) optimization: Vec<Step<'static>>,
    /// These ready a function for the back end. `None` leaves them to the opt-level.
    pub(crate) lowering: Option<Vec<Step<'static>>>,
}

/// One module's pipelines, and the choice between them for each of its functions.
pub struct PhaseMan {
    pub(crate) ordinary: Pipeline,
    /// For `#[cold]` functions.
    pub(crate) cold: Pipeline,
    /// For functions of more than [`HUGE`] nodes.
    pub(crate) huge: Pipeline,
    /// What ends every pipeline, since a back end cannot do without it.
    pub(crate) legalization: Vec<Step<'static>>,
}

const HUGE: usize = 100_000;

impl PhaseMan {
    /// Puts the user's pipeline in the place of each of ours.
    pub(crate) fn replace_pipelines(&mut self, chosen: &Pipeline) {
        for own in [&mut self.ordinary, &mut self.cold, &mut self.huge] {
            own.optimization = chosen.optimization.clone();
            own.lowering = chosen.lowering.clone().or(own.lowering.take());
        }
    }

    /// Takes ordinary functions to a true fixed point.
    pub(crate) fn make_thorough(&mut self) {
        self.ordinary.optimization.iter_mut().for_each(Step::lift_limits);
    }

    pub(crate) fn optimize(&self, graph: &mut Graph, context: &Context) -> Result<(), PhaseError> {
        graph.is_quiet = graph.is_quiet && !graph.learns_from_callees(context.program);
        run_steps(&self.pipeline_for(graph).optimization, graph, context)?;
        graph.unsettled &= !std::mem::take(&mut graph.is_quiet);
        Ok(())
    }

    pub(crate) fn lower(&self, graph: &mut Graph, context: &Context) -> Result<(), PhaseError> {
        let lowering = self.pipeline_for(graph).lowering.as_deref().unwrap_or_default();
        run_steps(lowering, graph, context)?;
        self.legalize(graph, context)
    }

    pub(crate) fn legalize(&self, graph: &mut Graph, context: &Context) -> Result<(), PhaseError> {
        run_steps(&self.legalization, graph, context).map(drop)
    }

    fn pipeline_for(&self, graph: &Graph) -> &Pipeline {
        if graph.node_count() > HUGE {
            &self.huge
        } else if graph.function.cold {
            &self.cold
        } else {
            &self.ordinary
        }
    }
}

/// Runs each step once. Returns whether the graph changed.
pub fn run_steps(steps: &[Step], graph: &mut Graph, context: &Context) -> Result<bool, PhaseError> {
    steps.iter().try_fold(false, |changed, step| Ok(run_step(step, graph, context)? || changed))
}

fn run_step(step: &Step, graph: &mut Graph, context: &Context) -> Result<bool, PhaseError> {
    match step {
        Step::Run(phase) => run_phase(*phase, graph, context),
        Step::Repeat(max_sweeps, steps) => repeat(*max_sweeps, steps, graph, context),
        Step::After(phase, steps) => {
            let changed = run_phase(*phase, graph, context)?;
            if changed {
                run_steps(steps, graph, context)?;
            }
            Ok(changed)
        }
    }
}

fn repeat(
    max_sweeps: u32,
    steps: &[Step],
    graph: &mut Graph,
    context: &Context,
) -> Result<bool, PhaseError> {
    assert!(steps.len() <= Step::MAX_IN_GROUP);
    let mut stale = u64::MAX;
    let mut last_to_change = None;
    for _ in 0..max_sweeps {
        let mut is_quiet = true;
        for (position, step) in steps.iter().enumerate() {
            let bit = 1 << position;
            let waits = !is_quiet
                && max_sweeps == Step::SAFETY_LIMIT
                && matches!(step, Step::Run(phase) if phase.is_patient());
            if stale & bit == 0 || waits {
                report_skipped(step, context);
                continue;
            }
            stale &= !bit;
            if run_step(step, graph, context)? {
                // A nested group has already reached its own fixed point.
                stale = if matches!(step, Step::Repeat(..)) { !bit } else { u64::MAX };
                (last_to_change, is_quiet) = (Some(step), false);
            }
        }
        if is_quiet {
            return Ok(last_to_change.is_some());
        }
    }
    if let Some(step) = last_to_change.filter(|_| max_sweeps >= Step::SAFETY_LIMIT) {
        context.observer.reached_limit(step.first_name());
    }
    Ok(last_to_change.is_some())
}

fn report_skipped(step: &Step, context: &Context) {
    match step {
        Step::Run(phase) | Step::After(phase, _) => context.observer.skipped(phase.name()),
        Step::Repeat(_, steps) => steps.iter().for_each(|step| report_skipped(step, context)),
    }
}

fn run_phase(phase: &dyn Phase, graph: &mut Graph, context: &Context) -> Result<bool, PhaseError> {
    let (name, observer) = (phase.name(), context.observer);
    if graph.is_quiet && !phase.looks_outward() {
        observer.skipped(name);
        return Ok(false);
    } else if !observer.is_enabled(name) && !phase.is_required() {
        return Ok(false);
    }
    let start = observer.is_timing().then(Instant::now);
    let changed = phase.run(graph, context)?;
    graph.is_quiet &= !changed;
    let took = start.map_or(Duration::ZERO, |start| start.elapsed());
    observer
        .after_phase(name, graph, changed, took)
        .map_err(|message| PhaseError { phase: name, message })?;
    Ok(changed)
}
