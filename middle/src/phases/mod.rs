//! The phases, and the pipelines that they form.

mod cleanup;
mod inline;

use crate::ir::OptLevel;
use crate::phase::PhaseMan;
use cleanup::Cleanup;
use inline::Inline;

macro_rules! phases {
    ($($phase:expr),* $(,)?) => { vec![$(Box::new($phase)),*] };
}

/// What a function goes through before its callers see it.
pub fn optimization(level: OptLevel) -> PhaseMan {
    if level == OptLevel::O0 {
        return PhaseMan::once(phases![Inline]);
    }
    PhaseMan::until_quiet(12, phases![Inline, Cleanup])
}

/// What a function goes through if it needs machine code of its own.
pub fn lowering(_level: OptLevel) -> PhaseMan {
    PhaseMan::once(phases![])
}
