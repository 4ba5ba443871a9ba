//! The optimisations, one to a file or folder. `pipeline` puts them in order.

mod build_in_place;
mod carry_loads;
mod cleanup;
mod closed_forms;
mod counters;
mod crc_tables;
mod dead_stores;
mod delete_loops;
mod fill_in_place;
mod fold_branches;
mod form_switches;
mod forward_stores;
mod heap_to_stack;
mod if_convert;
mod inclusive_ranges;
mod inline;
mod lookup_tables;
mod math_calls;
mod merge_calls;
mod peel;
mod promote;
mod read_in_place;
mod reassociate;
mod reciprocals;
mod reduce_strength;
mod reuse_loads;
mod rotate;
mod scalarize;
mod seo;
mod sink;
mod sink_rare;
mod sink_stores;
mod sparse_copies;
mod split_slots;
mod tail_recursion;
mod thread_jumps;
mod unroll;
mod unroll_partly;
mod unswitch;
mod vectorize;
mod version;

pub use build_in_place::BuildInPlace;
pub use carry_loads::CarryLoads;
pub use cleanup::Cleanup;
pub use closed_forms::ClosedForms;
pub use counters::Counters;
pub use crc_tables::CrcTables;
pub use dead_stores::DeadStores;
pub use delete_loops::DeleteLoops;
pub use fill_in_place::FillInPlace;
pub use fold_branches::FoldBranches;
pub use form_switches::FormSwitches;
pub use forward_stores::ForwardStores;
pub use heap_to_stack::HeapToStack;
pub use if_convert::IfConvert;
pub use inclusive_ranges::InclusiveRanges;
pub use inline::Inline;
pub(crate) use inline::is_often_inlined;
pub use lookup_tables::LookupTables;
pub use math_calls::MathCalls;
pub use merge_calls::MergeCalls;
pub use peel::Peel;
pub use promote::Promote;
pub use read_in_place::ReadInPlace;
pub use reassociate::Reassociate;
pub use reciprocals::Reciprocals;
pub use reduce_strength::ReduceStrength;
pub use reuse_loads::ReuseLoads;
pub use rotate::Rotate;
pub use scalarize::Scalarize;
pub(crate) use scalarize::{has_fixed_signature, narrowed};
pub use seo::Seo;
pub use sink::Sink;
pub use sink_stores::SinkStores;
pub use sparse_copies::SparseCopies;
pub use split_slots::SplitSlots;
pub use tail_recursion::TailRecursion;
pub use thread_jumps::{ThreadJumps, ThreadTests};
pub use unroll::{Unroll, UnrollNests};
pub use unroll_partly::UnrollPartly;
pub use unswitch::Unswitch;
pub use vectorize::{Superword, Vectorize, VectorizeSearch};
pub use version::Version;

use crate::phase_man::Phase;

/// The phases that a pipeline may name.
pub const ALL: &[&dyn Phase] = &[
    &MergeCalls,
    &Inline,
    &SplitSlots,
    &ThreadJumps,
    &FoldBranches,
    &HeapToStack,
    &ReadInPlace,
    &FillInPlace,
    &BuildInPlace,
    &ReuseLoads,
    &DeadStores,
    &TailRecursion,
    &Seo,
    &InclusiveRanges,
    &DeleteLoops,
    &Unroll,
    &Cleanup,
    &Scalarize,
    &MathCalls,
    &UnrollNests,
    &SparseCopies,
    &SinkStores,
    &Peel,
    &Counters,
    &Unswitch,
    &Promote,
    &ForwardStores,
    &CarryLoads,
    &FormSwitches,
    &IfConvert,
    &CrcTables,
    &ClosedForms,
    &Version,
    &Reciprocals,
    &Superword,
    &Vectorize,
    &VectorizeSearch,
    &ThreadTests,
    &Rotate,
    &LookupTables,
    &UnrollPartly,
    &Reassociate,
    &ReduceStrength,
    &Sink,
];
