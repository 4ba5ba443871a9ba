//! The builder, each phase and the scheduler only refine random programs.
//!
//! Each program goes through its own pipeline, and through a few phases in a random order, since
//! none may rely on another having tidied up before it. It is also compiled for a made-up target that
//! lacks much, after which the verifier must find nothing that the target lacks.
//!
//! `SEEDS=0..100000 cargo test --profile fuzz -p brine-middle random` tries more programs.

use crate::generator::{Generator, Random};
use crate::refinement;
use crate::target::TestTarget;
use crate::unit::{Phases, Unit};
use brine_middle::*;
use std::collections::BTreeMap;

const DEFAULT_SEEDS: usize = 400;
const RUNS_PER_FUNCTION: usize = 6;
const MAX_STEPS: u32 = 1500;
/// The test stops early once this many programs have failed.
const MAX_FAILURES: usize = 20;

#[derive(Default)]
struct Tally {
    runs: usize,
    defined_runs: usize,
    /// How often each phase has changed a program that has a defined run.
    changes: BTreeMap<&'static str, usize>,
}

pub fn seeds() -> std::ops::Range<u64> {
    let seeds = std::env::var("SEEDS").unwrap_or(format!("0..{DEFAULT_SEEDS}"));
    let (first, end) = seeds.split_once("..").expect("SEEDS is FIRST..END");
    first.parse().unwrap()..end.parse().unwrap()
}

#[test]
fn random_programs_are_only_refined() {
    let (seeds, mut tally) = (seeds(), Tally::default());
    let failures = seeds.clone().filter_map(|seed| {
        let checked = std::panic::AssertUnwindSafe(|| check(seed, &mut tally));
        let panicked = |_| Err(format!("a panic\n{}", Generator::new(seed).program()));
        let report = std::panic::catch_unwind(checked).unwrap_or_else(panicked).err()?;
        eprintln!("seed {seed}: {}", report.lines().next().unwrap_or_default());
        Some(format!("seed {seed}: {report}"))
    });
    if let Some(shortest) = failures.take(MAX_FAILURES).min_by_key(String::len) {
        panic!("the shortest failure is {shortest}");
    }
    let Tally { runs, defined_runs, changes } = tally;
    println!("{defined_runs} of {runs} runs are defined; the phases' changes are {changes:?}");
    if seeds.count() >= DEFAULT_SEEDS {
        assert!(2 * defined_runs > runs, "most runs are undefined");
        let mut idle = World::phase_names();
        // A search needs long arrays, which `vector_loops` has.
        idle.retain(|&phase| !changes.contains_key(phase) && phase != "vectorize-search");
        assert!(idle.is_empty(), "no program exercises {idle:?}");
    }
}

fn check(seed: u64, tally: &mut Tally) -> Result<(), String> {
    let mut generator = Generator::new(seed);
    let text = generator.program();
    let mut unit = Unit::parse(&text).map_err(|error| format!("{error}\n{text}"))?;
    let inputs = generator.inputs(&mut unit, RUNS_PER_FUNCTION);
    let trials = refinement::trials(&unit, inputs, MAX_STEPS);
    let defined_runs = trials.iter().filter(|trial| trial.is_defined()).count();
    tally.runs += trials.len();
    tally.defined_runs += defined_runs;

    let listed = random_pipeline(&mut generator.random);
    let pipeline = Pipeline::parse(&listed).expect("it names only phases");
    let complete = TestTarget::complete(unit.functions[0].1.function.word);
    let limited = random_target(&mut generator.random, &unit);
    for (phases, name, target) in [
        (Phases::Enabled(&|_| true), "its own pipeline", complete),
        (Phases::Listed(&pipeline), &listed, complete),
        (Phases::Enabled(&|_| true), &format!("its own pipeline for {limited:?}"), limited),
    ] {
        let (optimized, steps) = unit
            .optimized_for(target, phases)
            .map_err(|why| format!("{why}\n{text}\nin {name}"))?;
        refinement::check(&unit, &steps, &optimized, trials.clone())
            .map_err(|why| format!("{why}\nfrom\n{text}\nin {name}"))?;
        for step in steps.iter().filter(|_| defined_runs > 0) {
            *tally.changes.entry(step.phase).or_default() += 1;
        }
    }
    Ok(())
}

/// It has only the types that the program names, and none or about half of the optional operations.
fn random_target(random: &mut Random, unit: &Unit) -> TestTarget {
    let mut has = TestTarget::minimal(unit.functions[0].1.function.word).0;
    let is_named =
        |lane: Type| unit.functions.iter().any(|(_, g)| g.nodes().any(|n| g.ty(n).lane() == lane));
    [has.registers.f32, has.registers.f64] = [Type::F32, Type::F64]
        .map(|ty| if is_named(ty) { FloatSupport::Computed } else { FloatSupport::Soft });
    if random.one_in(3) {
        return TestTarget(has);
    }
    let (integer, alignment) = (&mut has.integer, &mut has.alignment);
    for operation in [
        &mut integer.multiply,
        &mut integer.high_product,
        &mut integer.divide,
        &mut integer.remainder,
        &mut integer.checked_add,
        &mut integer.checked_multiply,
        &mut integer.rotate,
        &mut integer.funnel_shift,
        &mut integer.count_ones,
        &mut integer.leading_zeros,
        &mut integer.trailing_zeros,
        &mut integer.swap_bytes,
        &mut integer.min_max,
        &mut integer.abs,
        &mut has.f32.signed_conversions,
        &mut has.f64.signed_conversions,
    ] {
        *operation = random.one_in(2);
    }
    for class in
        [&mut alignment.integer, &mut alignment.f32, &mut alignment.f64, &mut alignment.vector]
    {
        *class = Align::new(random.pick(&[1, 4, 16]));
    }
    has.costs.max_index_scale = random.pick(&[0, 1, 8]);
    TestTarget(has)
}

/// About half of the phases. Those that follow `scalarize` come after the `/`, as they must.
fn random_pipeline(random: &mut Random) -> String {
    let mut phases = World::phase_names();
    phases.retain(|&phase| !matches!(phase, "vectors" | "operations") && random.one_in(2));
    random.shuffle(&mut phases);
    let last = phases.iter().position(|&phase| phase == "scalarize");
    let (early, late) = phases.split_at(last.map_or(phases.len(), |at| at + 1));
    format!("{}/{}", early.join(","), late.join(","))
}
