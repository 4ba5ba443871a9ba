//! The order of the phases at each opt-level, with the reason for it.

mod text;

pub use text::PipelineError;

use crate::ir::OptLevel;
use crate::legalize::operations::Operations;
use crate::legalize::vectors::Vectors;
use crate::phase_man::Step::{self, After, Repeat, Run};
use crate::phase_man::{Phase, PhaseMan, Pipeline};
use crate::phases::*;

/// The phases that end every pipeline, since a back end cannot do without them. Vectors may
/// leave scalar operations that the target lacks, and splitting a misaligned vector makes new vector
/// operations, so the two repeat.
const LEGALIZATION: &[&dyn Phase] = &[&Vectors, &Operations];

impl PhaseMan {
    pub(crate) fn at(level: OptLevel) -> PhaseMan {
        let [ordinary, cold, huge] = match level {
            OptLevel::O0 => [unoptimized(), unoptimized(), unoptimized()],
            OptLevel::O1 => [compact(), compact(), bounded()],
            OptLevel::Size | OptLevel::MinSize => [small(), small(), bounded()],
            OptLevel::O2 | OptLevel::O3 => [full(), compact(), bounded()],
        };
        let legalization = vec![Repeat(8, LEGALIZATION.iter().map(|&phase| Run(phase)).collect())];
        PhaseMan { ordinary, cold, huge, legalization }
    }
}

pub fn phase_names() -> Vec<&'static str> {
    ALL.iter().chain(LEGALIZATION).map(|phase| phase.name()).collect()
}

#[derive(Clone, Copy, PartialEq)]
enum Sweep {
    Complete,
    /// Without `reuse-loads`, `seo` and `cleanup`. See [`small_in_rounds`].
    Light,
}

/// One sweep of the simplifications that every optimised function gets.
fn simplify(sweep: Sweep) -> Vec<Step<'static>> {
    let if_complete = |phase: &'static dyn Phase| (sweep == Sweep::Complete).then_some(Run(phase));
    let mut steps = vec![
        // Leaves one call where there were several, which `inline` may then take.
        Run(&MergeCalls),
        // First, since most of what follows is found where a callee meets its caller.
        Run(&Inline),
        Repeat(
            6,
            vec![
                // The other phases want values, not slots. Splitting one slot frees those that
                // it pointed to.
                Repeat(4, vec![Run(&SplitSlots)]),
                // An enum's discriminant is now a phi of constants.
                Run(&ThreadJumps),
                // Threading leaves equal and impossible arms, which may be all that a slot
                // escaped in.
                Run(&FoldBranches),
            ],
        ),
        // The pointer of a `Box` or a `Vec` is now a value.
        After(&HeapToStack, vec![Run(&SplitSlots)]),
        // The copies between the slots that could not be split.
        Run(&ReadInPlace),
        Run(&FillInPlace),
        Run(&BuildInPlace),
    ];
    // Fewer copies clobber fewer loads, and fewer loads keep fewer stores alive.
    steps.extend(if_complete(&ReuseLoads));
    steps.push(Run(&DeadStores));
    // It needs the slots gone, and makes loops for the next three.
    steps.push(Run(&TailRecursion));
    // Finds a loop's variables constant or equal, which may leave it nothing to compute.
    steps.extend(if_complete(&Seo));
    // The next two need counted loops.
    steps.extend([Run(&InclusiveRanges), Run(&DeleteLoops)]);
    // Makes indices constant, so that the next sweep can split small arrays.
    steps.push(Run(&Unroll));
    // Any rebuild cleans up, so at the end this is mostly not needed.
    steps.extend(if_complete(&Cleanup));
    steps
}

fn full() -> Pipeline {
    let optimization = vec![
        // A third sweep would take a tenth more time for no faster code,
        Repeat(2, simplify(Sweep::Complete)),
        // so only the slots that the second has freed are split.
        Run(&SplitSlots),
        // Last, when the uses of each parameter are final. It leaves a slot for each pointer.
        After(&Scalarize, vec![Run(&SplitSlots)]),
    ];
    // Selects would hide paths from threading, and copies of loops would hinder inlining.
    let lowering = vec![
        // Loop phases pass over a loop that calls.
        Run(&MathCalls),
        // It gives the inner loops constant trip counts.
        Run(&UnrollNests),
        // Now it takes the rounds of a hash too.
        After(&Unroll, vec![Run(&SplitSlots), Run(&DeadStores)]),
        // What is left is often a counted loop, once `seo` has seen which variables no longer change.
        After(&Peel, vec![Run(&Seo), Run(&ThreadJumps), Run(&FoldBranches)]),
        // Its ranges decide bounds checks, whose arms then fold.
        After(&Counters, vec![Run(&FoldBranches)]),
        // These leave a loop with one path and with its totals in variables, for `vectorize`. A
        // promoted place may have had a variable already, which `seo` finds to be the same.
        Repeat(2, vec![Run(&Unswitch)]),
        After(&Promote, vec![Run(&ReuseLoads), Run(&Seo)]),
        Run(&ForwardStores),
        Run(&CarryLoads),
        // Before selects take its chains apart. The new Switch has arms that are alike.
        After(&FormSwitches, vec![Run(&FoldBranches)]),
        Repeat(3, vec![Run(&IfConvert)]),
        Run(&CrcTables),
        Run(&ClosedForms),
        // This and `vectorize` count iterations from the top of a loop, so they precede `rotate`.
        Run(&Version),
        // A remainder's bounds check is gone by now, which a product would hide.
        Run(&Reciprocals),
        // It needs the bounds checks gone, and leaves alone the loops that the next does better.
        // A row of fields may have become one place to promote.
        After(&Superword, vec![Run(&Promote)]),
        // A short loop has become a few vectors, which an array may now be split into or which may
        // be promoted. Where the count is constant, so is the remainder.
        After(&Vectorize, vec![Run(&Unroll), Run(&SplitSlots), Run(&Promote)]),
        // A short search should not pay for counting its first steps.
        After(&VectorizeSearch, vec![Run(&Unroll)]),
        // A vector loop is better off with selects than with a table.
        After(&LookupTables, vec![Run(&IfConvert)]),
        // What could become a select has done so.
        Run(&ThreadTests),
        // Rotation makes a loop's first loads sure to run, so that they can be hoisted.
        After(&Rotate, vec![Run(&ReuseLoads)]),
        // For the loops that have stayed scalar. It makes long sums, which the next one reorders.
        After(&UnrollPartly, vec![Run(&Unroll)]),
        Run(&Reassociate),
        // It hides which object an address is in, so no analysis of memory may follow.
        Repeat(2, vec![Run(&ReduceStrength)]),
        Run(&Cleanup),
        // Any rebuild would undo it.
        Run(&Sink),
    ];
    Pipeline { optimization, lowering: Some(lowering) }
}

/// Copies a loop only to unroll it completely, which often leaves less code.
fn compact() -> Pipeline {
    let lowering = vec![
        Run(&MathCalls),
        Run(&SparseCopies),
        Run(&LookupTables),
        Repeat(3, vec![Run(&IfConvert)]),
        Run(&Cleanup),
    ];
    Pipeline { optimization: vec![Repeat(3, simplify(Sweep::Complete))], lowering: Some(lowering) }
}

fn small() -> Pipeline {
    let mut pipeline = compact();
    // It leaves the empty arms that `lookup-tables` wants.
    pipeline.lowering.get_or_insert_default().insert(0, Repeat(2, vec![Run(&SinkStores)]));
    pipeline
}

/// For a whole program, whose rounds take each function through the first part several times. Two dear
/// phases that seldom make a callee smaller wait for the functions that are left, and the next round cleans up.
pub(crate) fn small_in_rounds() -> Pipeline {
    let late = [Run(&ReuseLoads), Run(&Seo)];
    let lowering = late.into_iter().chain(small().lowering.into_iter().flatten()).collect();
    Pipeline { optimization: vec![Repeat(3, simplify(Sweep::Light))], lowering: Some(lowering) }
}

/// The order of [`simplify`], with no loop phases and a small, fixed number of rebuilds.
fn bounded() -> Pipeline {
    let optimization = vec![
        Run(&Inline),
        Repeat(2, vec![Repeat(2, vec![Run(&SplitSlots)]), Run(&ThreadJumps), Run(&FoldBranches)]),
        Run(&ReadInPlace),
        Run(&BuildInPlace),
        Run(&ReuseLoads),
        Run(&DeadStores),
        Run(&Cleanup),
    ];
    Pipeline { optimization, lowering: Some(vec![Run(&IfConvert), Run(&Cleanup)]) }
}

/// At level 0, `inline` takes only what is marked `#[inline(always)]`.
fn unoptimized() -> Pipeline {
    Pipeline { optimization: vec![Run(&Inline)], lowering: Some(Vec::new()) }
}
