//! The vectorisers only refine random loops: ones that are long enough for their vector loops to run,
//! and short ones over rows of like fields.
//!
//! `SEEDS=0..20000 cargo test --profile fuzz -p brine-middle vector_loops` tries more of them.

use crate::generator::ArrayLoop;
use crate::refinement;
use crate::unit::{Phases, Unit};
use std::collections::BTreeSet;

const DEFAULT_SEEDS: usize = 150;
const RUNS_PER_LOOP: usize = 4;
const MAX_STEPS: u32 = 2000;

/// A phase, and the loops that suit it.
struct Subject {
    phase: &'static str,
    generate: fn(u64) -> ArrayLoop,
    /// What those loops have. Each must be in a loop that is vectorised and has a defined run.
    traits: &'static str,
}

#[test]
fn random_vector_loops_are_only_refined() {
    try_seeds(&Subject {
        phase: "vectorize",
        generate: ArrayLoop::new,
        traits: "contiguous packed interleaved scattered fixed backwards gaps overlap bounds-check \
            top-test bottom-test constant-trips branch switch conditional-store total \
            conditional-total boolean extreme previous outlined",
    });
}

#[test]
fn random_rows_are_only_refined() {
    let traits = "stored carried summed fields stray branch";
    try_seeds(&Subject { phase: "superword", generate: ArrayLoop::of_rows, traits });
}

#[test]
fn random_searches_are_only_refined() {
    let traits = "contiguous backwards fixed bounds-check two-exits switch overlong";
    try_seeds(&Subject { phase: "vectorize-search", generate: ArrayLoop::of_search, traits });
}

fn try_seeds(subject: &Subject) {
    let seeds = std::env::var("SEEDS").unwrap_or(format!("0..{DEFAULT_SEEDS}"));
    let (first, end) = seeds.split_once("..").expect("SEEDS is FIRST..END");
    let seeds = first.parse().unwrap()..end.parse().unwrap();
    let (mut vectorised, mut exercised) = (0, BTreeSet::new());
    let failures = seeds.clone().filter_map(|seed| {
        let panicked = |_| Err(format!("a panic\n{}", (subject.generate)(seed).text));
        match std::panic::catch_unwind(|| check(subject, seed)).unwrap_or_else(panicked) {
            Ok(traits) => {
                vectorised += usize::from(!traits.is_empty());
                exercised.extend(traits);
                None
            }
            Err(report) => {
                eprintln!("seed {seed}: {:.200}", report.lines().next().unwrap_or_default());
                Some(format!("seed {seed}: {report}"))
            }
        }
    });
    if let Some(shortest) = failures.take(20).min_by_key(String::len) {
        panic!("the shortest failure is {shortest}");
    }
    let count = seeds.count();
    println!("{vectorised} of {count} loops are vectorised");
    if count >= DEFAULT_SEEDS {
        let idle: Vec<_> =
            subject.traits.split_whitespace().filter(|it| !exercised.contains(it)).collect();
        assert!(idle.is_empty(), "no loop exercises {idle:?}");
        assert!(4 * vectorised > count, "only {vectorised} loops are vectorised");
    }
}

/// Returns the loop's traits, if it puts the vectoriser to the test.
fn check(subject: &Subject, seed: u64) -> Result<Vec<&'static str>, String> {
    let mut it = (subject.generate)(seed);
    let mut unit = Unit::parse(&it.text).map_err(|error| format!("{error}\n{}", it.text))?;
    let inputs = it.inputs(&mut unit, RUNS_PER_LOOP);
    let trials = refinement::trials(&unit, inputs, MAX_STEPS);
    // Alone, it meets the branches and the bounds checks that other phases would take out.
    let is_enabled = |phase: &str| seed.is_multiple_of(4) || phase == subject.phase;
    let (optimized, steps) = unit
        .optimized(Phases::Enabled(&is_enabled))
        .map_err(|why| format!("{why}\n{}", it.text))?;
    let is_tested = trials.iter().any(|trial| trial.is_defined())
        && steps.iter().any(|step| step.phase == subject.phase);
    refinement::check(&unit, &steps, &optimized, trials)?;
    let is_outlined = |it: &(_, _)| unit.name(it.0).starts_with("wide_loop");
    it.traits.extend(optimized.functions.iter().any(is_outlined).then_some("outlined"));
    Ok(if is_tested { it.traits } else { Vec::new() })
}
