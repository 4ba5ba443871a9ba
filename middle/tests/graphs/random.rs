//! Random programs do the same before and after the builder, the phases and the scheduler.
//!
//! `SEEDS=0..100000 cargo test -p brine-middle random` tries more of them.

use crate::generator::Generator;
use crate::interpreter::{Interpreter, address_of};
use crate::unit::Unit;
use brine_middle::{Type, World};
use std::collections::BTreeSet;

const DEFAULT_SEEDS: usize = 500;
const RUNS_PER_PROGRAM: usize = 8;
/// The programs have no vectors, constant data or private functions, and seldom suit the last.
const OUT_OF_REACH: [&str; 4] = ["vectors", "read-in-place", "merge-calls", "build-in-place"];

#[test]
fn random_programs_keep_their_meaning() {
    let seeds = std::env::var("SEEDS").unwrap_or(format!("0..{DEFAULT_SEEDS}"));
    let (first, end) = seeds.split_once("..").expect("SEEDS is FIRST..END");
    let seeds = first.parse().unwrap()..end.parse().unwrap();
    let (mut compared, mut failures) = (0, Vec::new());
    let mut idle = World::phase_names();
    for seed in seeds.clone() {
        match std::panic::catch_unwind(|| check(seed)) {
            Ok(Ok((runs, changed_by))) => {
                compared += runs;
                idle.retain(|phase| runs == 0 || !changed_by.contains(phase));
            }
            Ok(Err(report)) => failures.push(format!("seed {seed}: {report}")),
            Err(_) => {
                failures.push(format!("seed {seed}: a panic\n{}", Generator::new(seed).program()))
            }
        }
    }
    let headlines: Vec<_> = failures.iter().filter_map(|report| report.lines().next()).collect();
    let shortest = failures.iter().min_by_key(|report| report.len());
    assert!(
        failures.is_empty(),
        "{}\n\nthe shortest is {}",
        headlines.join("\n"),
        shortest.unwrap()
    );
    assert!(
        2 * compared + 100 > seeds.clone().count() * RUNS_PER_PROGRAM,
        "most runs are undefined: {compared}"
    );
    idle.retain(|phase| !OUT_OF_REACH.contains(phase));
    assert!(idle.is_empty() || seeds.count() < DEFAULT_SEEDS, "no program exercises {idle:?}");
}

/// Returns how many runs could be compared, and the phases that did something. A failure names the
/// fewest phases that cause it.
fn check(seed: u64) -> Result<(usize, BTreeSet<&'static str>), String> {
    let mut generator = Generator::new(seed);
    let text = generator.program();
    // The objects that the pointer arguments lead to.
    let mut unit = Unit::parse(&text).map_err(|error| format!("{error}\n{text}"))?;
    unit.names.extend(["first".into(), "second".into()]);
    let function = unit.symbol("f");
    let ty = unit.function(function).unwrap().function.signature.params[2].ty;
    let [first, second] = ["first", "second"].map(|name| address_of(unit.symbol(name)));
    let others = if text.contains("no_alias") { [second; 2] } else { [first, second] };

    let original = Interpreter::new(&unit);
    let runs = (0..RUNS_PER_PROGRAM).filter_map(|_| {
        let mut arguments = vec![first, generator.random.pick(&others)];
        arguments.extend([ty, ty, Type::I64].map(|ty| generator.number(ty)));
        let outcome = original.run(function, &arguments).ok().filter(|run| run.is_determined)?;
        Some((arguments, outcome))
    });
    let runs: Vec<_> = runs.collect();
    let compare = |phases: &[&str]| {
        let optimized = unit.optimized(&|phase| phases.contains(&phase))?;
        let interpreters = [Interpreter::new(&optimized), Interpreter::scheduled(&optimized)];
        for (interpreter, is_scheduled) in interpreters.iter().zip([false, true]) {
            for (arguments, expected) in &runs {
                let found = interpreter.run(function, arguments);
                if !found.as_ref().is_ok_and(|found| expected.allows(found)) {
                    let [found, expected] = [found.as_ref(), Ok(expected)]
                        .map(|run| run.map(|run| (&run.results, &run.calls)));
                    let (form, after) = (
                        ["graph", "schedule"][usize::from(is_scheduled)],
                        optimized.text(is_scheduled),
                    );
                    return Err(format!(
                        "the {form} differs\non {arguments:x?}\nexpected {expected:x?}\n   found {found:x?}\n{after}"
                    ));
                }
            }
        }
        Ok(optimized.changed_by)
    };

    compare(&[]).map_err(|why| format!("after the builder, {why}\nfrom\n{text}"))?;
    // No phase may rely on another having tidied up before it.
    let all = World::phase_names();
    let some: Vec<_> = all.iter().copied().filter(|_| generator.random.one_in(2)).collect();
    let (mut phases, mut why) = match (compare(&all), compare(&some)) {
        (Ok(changed_by), Ok(_)) => return Ok((runs.len(), changed_by)),
        (Err(why), _) => (all, why),
        (_, Err(why)) => (some, why),
    };
    for phase in World::phase_names() {
        let fewer: Vec<_> = phases.iter().copied().filter(|&other| other != phase).collect();
        if let Err(still) = compare(&fewer) {
            (phases, why) = (fewer, still);
        }
    }
    Err(format!("after {phases:?}, {why}\nfrom\n{}", unit.optimized(&|_| false)?.text(false)))
}
