//! The phases, and the pipelines that they form.

mod build_in_place;
mod cleanup;
mod counting;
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
pub mod vectors;
mod version;

use crate::ir::{Graph, OptLevel};
use crate::phase::{Phase, PhaseMan, Pipeline};
use std::sync::LazyLock;

// Splitting one slot frees those that it pointed to, and the other phases want values, not slots.
// Any rebuild cleans up, so `cleanup` comes last, where it is mostly not needed. A third sweep would
// take a tenth more time for no faster code, so only the slots that the second has freed are split.
//
// After the `/`: `if-convert` would hide paths from threading, and the copies of loops would hinder
// inlining. `version` and `vectorize` count iterations from the top of a loop, so `rotate` follows
// them. It makes a loop's first loads sure to run, which lets `reuse-loads` hoist them.
// `reduce-strength` hides which object an address is in, so it is the last.
const FULL: &str = "\
    fix:2(merge-calls,inline,fix:6(fix:4(split-slots),thread-jumps,fold-branches),\
    read-in-place,build-in-place,reuse-loads,dead-stores,tail-recursion,seo,delete-loops,unroll,\
    cleanup),split-slots,scalarize/\
    fix:2(unswitch),fix:3(if-convert),version,vectorize,rotate,fix:2(reduce-strength),cleanup";

/// Nothing that copies a loop to make it faster.
const COMPACT: &str = "\
    fix:3(merge-calls,inline,fix:6(fix:4(split-slots),thread-jumps,fold-branches),\
    read-in-place,build-in-place,reuse-loads,dead-stores,tail-recursion,seo,delete-loops,unroll,\
    cleanup)/\
    fix:3(if-convert),cleanup";

/// A fixed and small number of rebuilds.
const BOUNDED: &str = "\
    inline,fix:2(fix:2(split-slots),thread-jumps,fold-branches),read-in-place,build-in-place,\
    reuse-loads,dead-stores,cleanup/\
    if-convert,cleanup";

/// A function of more nodes gets bounded work.
const HUGE: usize = 100_000;

#[derive(Clone, Copy)]
pub enum Effort {
    None,
    Bounded,
    Compact,
    Full,
}

impl Effort {
    pub fn at(level: OptLevel) -> Effort {
        match level {
            OptLevel::O0 => Effort::None,
            OptLevel::O1 | OptLevel::Size | OptLevel::MinSize => Effort::Compact,
            OptLevel::O2 | OptLevel::O3 => Effort::Full,
        }
    }

    pub fn on(graph: &Graph, level: OptLevel) -> Effort {
        match Effort::at(level) {
            Effort::None => Effort::None,
            _ if graph.node_count() > HUGE => Effort::Bounded,
            _ if graph.function.cold => Effort::Compact,
            effort => effort,
        }
    }

    pub fn text(self) -> &'static str {
        ["inline/", BOUNDED, COMPACT, FULL][self as usize]
    }

    pub fn pipeline(self) -> &'static Pipeline {
        static PIPELINES: LazyLock<[Pipeline; 4]> = LazyLock::new(|| {
            [Effort::None, Effort::Bounded, Effort::Compact, Effort::Full]
                .map(|effort| Pipeline::parse(effort.text()).expect("written above"))
        });
        &PIPELINES[self as usize]
    }
}

/// What ends every pipeline, since a back end cannot do without it.
pub fn required() -> &'static PhaseMan {
    static REQUIRED: LazyLock<PhaseMan> =
        LazyLock::new(|| PhaseMan::once(vec![Box::new(vectors::Vectors)]));
    &REQUIRED
}

/// The phases that a pipeline may name.
fn optional() -> Vec<Box<dyn Phase>> {
    vec![
        Box::new(merge_calls::MergeCalls),
        Box::new(inline::Inline),
        Box::new(split_slots::SplitSlots),
        Box::new(thread_jumps::ThreadJumps),
        Box::new(fold_branches::FoldBranches),
        Box::new(read_in_place::ReadInPlace),
        Box::new(build_in_place::BuildInPlace),
        Box::new(reuse_loads::ReuseLoads),
        Box::new(dead_stores::DeadStores),
        Box::new(tail_recursion::TailRecursion),
        Box::new(seo::Seo),
        Box::new(delete_loops::DeleteLoops),
        Box::new(unroll::Unroll),
        Box::new(cleanup::Cleanup),
        Box::new(scalarize::Scalarize),
        Box::new(unswitch::Unswitch),
        Box::new(if_convert::IfConvert),
        Box::new(version::Version),
        Box::new(vectorize::Vectorize),
        Box::new(rotate::Rotate),
        Box::new(reduce_strength::ReduceStrength),
    ]
}

pub fn named(name: &str) -> Option<Box<dyn Phase>> {
    optional().into_iter().find(|phase| phase.name() == name)
}

pub fn names() -> Vec<&'static str> {
    optional().iter().map(|phase| phase.name()).collect()
}
