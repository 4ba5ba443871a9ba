//! What the whole program shows only refines it: in the files of `tests/whole_program`, and in random
//! programs. `SEEDS` is as for the other random tests.
//!
//! The first function of each run is open, as are constants and what they name. Other data is closed
//! only in a file that says `; closed: NAME...`.

use crate::generator::Generator;
use crate::golden;
use crate::interpreter::Input;
use crate::refinement;
use crate::target::TestTarget;
use crate::unit::{Phases, Step, Unit};
use brine_middle::whole_program::{Census, Implementations};
use brine_middle::*;

/// The program after one step between two rounds, and whether that has changed a signature.
fn narrowed(unit: &Unit, inputs: &[Input], closed: &[&str]) -> Result<(Unit, bool), String> {
    let target = TestTarget::complete(unit.functions[0].1.function.word);
    let mut graphs = vec![None; unit.names.len()];
    unit.functions
        .iter()
        .for_each(|(symbol, graph)| graphs[symbol.index()] = Some(Box::new(graph.clone())));
    let is_outside = |&at: &usize| graphs[at].is_none() && !closed.contains(&&*unit.names[at]);
    let outside = (0..graphs.len()).filter(is_outside).map(SymbolId::new);
    let in_data = unit.constants.iter().flat_map(|it| &it.1.pointers).map(|it| it.symbol);
    let roots = inputs.iter().map(|input| input.function);
    let census = Census::new(&graphs, outside.chain(in_data).chain(roots));
    let implementations = Implementations::new(unit.constants.iter().map(|it| &it.1), &graphs);

    let (mut wrappers, mut unit) = (vec![None; graphs.len()], unit.clone());
    for (symbol, graph) in &mut unit.functions {
        if let Some(narrowed) = census.narrow(*symbol, graph, &target) {
            (*graph, wrappers[symbol.index()]) = (narrowed.graph, Some(narrowed.wrapper));
        }
    }
    for (_, graph) in &mut unit.functions {
        *graph = census.apply(graph.clone(), |callee| wrappers[callee.index()].as_ref(), &target);
        *graph = implementations.guard(graph.clone(), &target);
        verify(graph)?;
    }
    Ok((unit, wrappers.iter().any(Option::is_some)))
}

/// The step that leads to `after`, for each function that is run.
pub fn steps(phase: &'static str, after: &Unit, inputs: &[Input]) -> Vec<Step> {
    let mut roots: Vec<_> = inputs.iter().map(|input| input.function).collect();
    roots.dedup();
    let step = |function| Step { phase, function, graphs: after.functions.clone() };
    roots.into_iter().map(step).collect()
}

#[test]
fn golden_files() {
    golden::check_all("tests/whole_program", |before, inputs, closed| {
        let (after, _) = narrowed(before, inputs, closed)?;
        let steps = steps("narrow", &after, inputs);
        Ok((after, steps))
    });
}

#[test]
fn random_programs_are_only_refined() {
    let (seeds, mut changed) = (crate::random::seeds(), 0);
    for seed in seeds.clone() {
        let mut generator = Generator::new(seed);
        // With its address in a constant `@g` is open, and is what a call through that is guessed to be.
        let listed = if seed % 4 == 0 { "@table @g\n" } else { "@table @f\n" };
        let text = generator.program().replace("@table @g\n", listed);
        let checked = check(&text, &mut generator);
        changed += usize::from(checked.unwrap_or_else(|why| panic!("seed {seed}: {why}\n{text}")));
    }
    assert!(10 * changed > seeds.count(), "only {changed} programs have changed");
}

/// Narrows, and then optimises as a later round does.
fn check(text: &str, generator: &mut Generator) -> Result<bool, String> {
    let mut unit = Unit::parse(text).map_err(|error| error.to_string())?;
    let mut inputs = generator.inputs(&mut unit, 4);
    inputs.retain(|input| input.function == unit.symbol("f"));
    let trials = refinement::trials(&unit, inputs.clone(), 1500);
    let (narrow, is_changed) = narrowed(&unit, &inputs, &[])?;
    let (optimized, later) = narrow.optimized(Phases::Enabled(&|_| true))?;
    let steps: Vec<_> = steps("narrow", &narrow, &inputs).into_iter().chain(later).collect();
    refinement::check(&unit, &steps, &optimized, trials)?;
    Ok(is_changed)
}
