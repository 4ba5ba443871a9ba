//! The phases, and the pipelines that they form.

mod build_in_place;
mod cleanup;
mod dead_stores;
mod fold_branches;
mod if_convert;
mod inline;
mod merge_phis;
mod read_in_place;
mod reuse_loads;
mod sccp;
mod split_slots;
mod thread_jumps;
mod unroll;
mod vectorize;
pub mod vectors;

use crate::ir::OptLevel;
use crate::phase::PhaseMan;
use build_in_place::BuildInPlace;
use cleanup::Cleanup;
use dead_stores::DeadStores;
use fold_branches::FoldBranches;
use if_convert::IfConvert;
use inline::Inline;
use merge_phis::MergePhis;
use read_in_place::ReadInPlace;
use reuse_loads::ReuseLoads;
use sccp::Sccp;
use split_slots::SplitSlots;
use thread_jumps::ThreadJumps;
use unroll::Unroll;
use vectorize::Vectorize;
use vectors::Vectors;

macro_rules! phases {
    ($($phase:expr),* $(,)?) => { vec![$(Box::new($phase)),*] };
}

/// What a function goes through before its callers see it.
pub fn optimization(level: OptLevel) -> PhaseMan {
    if level == OptLevel::O0 {
        return PhaseMan::once(phases![Inline]);
    }
    // Splitting one slot frees those that it pointed to, and the other phases want values, not slots.
    let slots = PhaseMan::until_quiet(4, phases![SplitSlots]);
    let local = PhaseMan::until_quiet(6, phases![slots, ThreadJumps, FoldBranches]);
    // Any rebuild cleans up, so Cleanup comes last, where it is mostly not needed.
    PhaseMan::until_quiet(
        3,
        phases![
            Inline,
            local,
            ReadInPlace,
            BuildInPlace,
            ReuseLoads,
            DeadStores,
            Sccp,
            MergePhis,
            Unroll,
            Cleanup
        ],
    )
}

/// What a function goes through if it needs machine code of its own.
pub fn lowering(level: OptLevel) -> PhaseMan {
    if level == OptLevel::O0 {
        return PhaseMan::once(phases![Vectors]);
    }
    PhaseMan::once(phases![
        PhaseMan::until_quiet(3, phases![IfConvert]),
        Vectorize,
        Cleanup,
        Vectors
    ])
}
