//! Counts only refine a program, whatever they are: in the files of `tests/profile`, and in random
//! programs with random counts. `SEEDS` is as for the other random tests.
//!
//! A file gives them as `; counts: FUNCTION/CALLS/SITE/SITE...`. A site lists the counts of its arms, or
//! a call's total and then `TARGET=COUNT`, with commas between them.

use crate::generator::{Generator, Random};
use crate::target::TestTarget;
use crate::unit::{Phases, Unit};
use crate::whole_program::steps;
use crate::{golden, refinement};
use brine_middle::profile::{Measured, SiteKind, Sites};
use brine_middle::*;

const HOT: u64 = 64;

/// The counts of a site, and its targets.
type Site = (Vec<u64>, Vec<(SymbolId, u64)>);

fn annotate(graph: &mut Graph, calls: u64, sites: &[Site]) -> Result<(), String> {
    let measured =
        sites.iter().map(|(counts, targets)| Measured { counts, targets: targets.clone() });
    let (measured, target): (Vec<_>, _) =
        (measured.collect(), TestTarget::complete(graph.function.word));
    *graph = Sites::of(graph).annotate(graph.clone(), (calls, &measured), HOT, &target);
    verify(graph)
}

#[test]
fn golden_files() {
    golden::check_all("tests/profile", |before, inputs, listed| {
        let site = |text: &str| {
            let (targets, counts): (Vec<_>, Vec<_>) =
                text.split(',').partition(|it| it.contains('='));
            let targets = targets.iter().flat_map(|it| it.split_once('='));
            let targets =
                targets.map(|(name, count)| (before.symbol(name), count.parse().unwrap()));
            (counts.iter().map(|count| count.parse().unwrap()).collect(), targets.collect())
        };
        let mut after = before.clone();
        for counts in listed {
            let mut parts = counts.split('/');
            let (symbol, calls) = (before.symbol(parts.next().unwrap()), parts.next().unwrap());
            let (_, graph) = after.functions.iter_mut().find(|it| it.0 == symbol).unwrap();
            annotate(graph, calls.parse().unwrap(), &parts.map(site).collect::<Vec<_>>())?;
        }
        let steps = steps("profile", &after, inputs);
        Ok((after, steps))
    });
}

#[test]
fn random_counts_only_refine() {
    for seed in crate::random::seeds().step_by(4) {
        let mut generator = Generator::new(seed);
        let text = generator.program();
        check(&text, &mut generator, &mut Random::new(seed))
            .unwrap_or_else(|why| panic!("seed {seed}: {why}\n{text}"));
    }
}

fn check(text: &str, generator: &mut Generator, random: &mut Random) -> Result<(), String> {
    let mut unit = Unit::parse(text).map_err(|error| error.to_string())?;
    let mut inputs = generator.inputs(&mut unit, 4);
    inputs.retain(|input| input.function == unit.symbol("f"));
    let trials = refinement::trials(&unit, inputs.clone(), 1500);
    let (mut annotated, first) = (unit.clone(), unit.functions[0].0);
    let mut count = || random.pick(&[0, 1, 50, 100, 100_000, u64::MAX]);
    for (symbol, graph) in &mut annotated.functions {
        let (sites, target) = (Sites::of(graph), TestTarget::complete(graph.function.word));
        verify(&sites.count(graph, (SymbolId::new(unit.names.len()), 3), Some(*symbol), &target))?;
        let site = |kind| match kind {
            SiteKind::Branch { arms } => ((0..arms).map(|_| count()).collect(), Vec::new()),
            SiteKind::IndirectCall => (vec![count()], vec![(first, count()), (*symbol, count())]),
        };
        let sites: Vec<Site> = sites.kinds().map(site).collect();
        annotate(graph, count(), &sites)?;
    }
    let (optimized, later) = annotated.optimized(Phases::Enabled(&|_| true))?;
    let steps: Vec<_> = steps("profile", &annotated, &inputs).into_iter().chain(later).collect();
    refinement::check(&unit, &steps, &optimized, trials)
}
