//! The optimisations, one to a file or folder. `pipeline` puts them in order.

mod build_in_place;
mod cleanup;
mod dead_stores;
mod delete_loops;
mod fold_branches;
mod if_convert;
mod inline;
mod merge_calls;
mod read_in_place;
mod reduce_strength;
mod reuse_loads;
mod rotate;
mod scalarize;
mod seo;
mod split_slots;
mod tail_recursion;
mod thread_jumps;
mod unroll;
mod unswitch;
mod vectorize;
mod version;

pub use build_in_place::BuildInPlace;
pub use cleanup::Cleanup;
pub use dead_stores::DeadStores;
pub use delete_loops::DeleteLoops;
pub use fold_branches::FoldBranches;
pub use if_convert::IfConvert;
pub use inline::Inline;
pub use merge_calls::MergeCalls;
pub use read_in_place::ReadInPlace;
pub use reduce_strength::ReduceStrength;
pub use reuse_loads::ReuseLoads;
pub use rotate::Rotate;
pub use scalarize::Scalarize;
pub use seo::Seo;
pub use split_slots::SplitSlots;
pub use tail_recursion::TailRecursion;
pub use thread_jumps::ThreadJumps;
pub use unroll::Unroll;
pub use unswitch::Unswitch;
pub use vectorize::Vectorize;
pub use version::Version;

use crate::phase_man::Phase;

/// The phases that a pipeline may name.
pub const ALL: &[&dyn Phase] = &[
    &MergeCalls,
    &Inline,
    &SplitSlots,
    &ThreadJumps,
    &FoldBranches,
    &ReadInPlace,
    &BuildInPlace,
    &ReuseLoads,
    &DeadStores,
    &TailRecursion,
    &Seo,
    &DeleteLoops,
    &Unroll,
    &Cleanup,
    &Scalarize,
    &Unswitch,
    &IfConvert,
    &Version,
    &Vectorize,
    &Rotate,
    &ReduceStrength,
];
