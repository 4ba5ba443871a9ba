//! Runs phases in order, once or to a fixed point.
//!
//! Every member starts stale. A sweep runs the stale ones, and one that changes the graph makes all
//! stale again, itself included. So a phase is skipped if nothing has changed since it was last quiet.

use super::{Context, Phase, PhaseError};
use crate::ir::Graph;
use std::time::{Duration, Instant};

pub struct PhaseMan {
    members: Vec<Box<dyn Phase>>,
    max_sweeps: u32,
}

impl PhaseMan {
    pub fn once(members: Vec<Box<dyn Phase>>) -> PhaseMan {
        PhaseMan::until_quiet(1, members)
    }

    /// The graph is right after any phase, so running out of sweeps only leaves it less optimised.
    pub fn until_quiet(max_sweeps: u32, members: Vec<Box<dyn Phase>>) -> PhaseMan {
        assert!(members.len() <= 64, "one bit for each member");
        PhaseMan { members, max_sweeps }
    }
}

fn report_skipped(member: &dyn Phase, context: &Context) {
    match member.as_manager() {
        Some(nested) => nested.members.iter().for_each(|inner| report_skipped(&**inner, context)),
        None => context.observer.skipped(member.name()),
    }
}

impl Phase for PhaseMan {
    fn name(&self) -> &'static str {
        "phase-man"
    }

    fn run(&self, graph: &mut Graph, context: &Context) -> Result<bool, PhaseError> {
        let mut stale = u64::MAX;
        let mut changed = false;
        for _ in 0..self.max_sweeps {
            let mut is_quiet = true;
            for (position, member) in self.members.iter().enumerate() {
                let bit = 1 << position;
                if stale & bit != 0 {
                    stale &= !bit;
                    if run_member(&**member, graph, context)? {
                        // A nested manager has already reached its own fixed point.
                        stale = if member.as_manager().is_some() { !bit } else { u64::MAX };
                        (changed, is_quiet) = (true, false);
                    }
                } else {
                    report_skipped(&**member, context);
                }
            }
            if is_quiet {
                break;
            }
        }
        Ok(changed)
    }

    fn as_manager(&self) -> Option<&PhaseMan> {
        Some(self)
    }
}

fn run_member(
    member: &dyn Phase,
    graph: &mut Graph,
    context: &Context,
) -> Result<bool, PhaseError> {
    let (phase, observer) = (member.name(), context.observer);
    if member.as_manager().is_some() {
        return member.run(graph, context);
    } else if !observer.is_enabled(phase) && !member.is_required() {
        return Ok(false);
    }
    let start = observer.is_timing().then(Instant::now);
    let changed = member.run(graph, context)?;
    let took = start.map_or(Duration::ZERO, |start| start.elapsed());
    observer
        .after_phase(phase, graph, changed, took)
        .map_err(|message| PhaseError { phase, message })?;
    Ok(changed)
}
