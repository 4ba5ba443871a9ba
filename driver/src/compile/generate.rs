//! Generates machine code for the functions that are still named after optimisation.

use super::failure::{Failure, Failures};
use super::inline_assembly::{self, Paused, Spliced};
use super::observe::{Tracer, Watch};
use super::optimize::{Optimized, Worlds, work};
use super::program::{Program, reach};
use crate::Result;
use crate::settings::EmitForm;
use brine_backend_common::backend;
use brine_backend_common::compiled::CompiledFunction;
use brine_linker::{Definition, Link, OutputKind};
use brine_middle::{Data, Graph, Schedule, SymbolId};
use rayon::iter::Either;
use rayon::prelude::*;
use std::cmp::Reverse;

/// What the image is to hold, in the order of the symbols.
pub struct Generated {
    pub functions: Vec<Code>,
    pub data: Vec<(SymbolId, Data)>,
    pub spliced: Spliced,
}

pub struct Code {
    pub symbol: SymbolId,
    pub is_cold: bool,
    pub compiled: CompiledFunction,
}

pub fn machine_code(
    program: &Program,
    link: &Link,
    mut optimized: Optimized,
    roots: &[SymbolId],
    watch: &Watch,
) -> Result<Generated> {
    let is_live = live_symbols(program, &optimized, roots);
    let is_emitted = |index: usize| is_live[index] && !program.symbols[index].is_external;
    let functions = std::mem::take(&mut optimized.functions).into_par_iter().enumerate();
    let functions = functions.filter_map(|(index, function)| {
        let function = function.into_inner().filter(|_| is_emitted(index))?;
        Some((SymbolId::new(index), function.summary.graph))
    });
    let mut graphs: Vec<_> = functions.collect();
    // A big function that came last would keep one thread busy alone.
    graphs.sort_by_cached_key(|(_, graph)| Reverse(work(graph)));

    let stage = watch.reporter.stage("generate", graphs.iter().map(|(_, graph)| work(graph)).sum());
    watch.reporter.count("functions generated", graphs.len() as u64);
    let worlds = Worlds::new(program, &optimized);
    let symbols = Symbols::new(program, link, &is_live);
    let failures = Failures::default();
    let generate = |(symbol, graph): (SymbolId, Graph)| {
        let work = work(&graph);
        let outcome = watch.trace(program, symbol, "lower", |tracer| {
            let graph = worlds.of(program, symbol, &graph).lower(graph, tracer)?;
            compile_function(symbol, &graph, &symbols, watch, tracer)
        });
        stage.advance(work);
        failures.note(symbol, outcome)
    };
    let generate_all = |graphs: Vec<_>| -> (Vec<Code>, Vec<Paused>) {
        graphs.into_iter().par_bridge().filter_map(generate).partition_map(|outcome| outcome)
    };
    // The assembler runs while the functions that cannot need it are compiled.
    let (early, rest) = graphs.into_iter().partition(|(_, graph)| !graph.asms().is_empty());
    let with_assembly = || {
        let (functions, paused) = generate_all(early);
        (functions, inline_assembly::finish(program, paused, &symbols, watch, &failures))
    };
    let ((mut functions, (resumed, spliced)), (rest, _)) =
        rayon::join(with_assembly, || generate_all(rest));
    functions.extend(resumed.into_iter().chain(rest));
    failures.into_result(program)?;
    functions.sort_by_cached_key(|code| code.symbol);
    drop(worlds);

    let data = optimized.data.into_iter().enumerate().filter(|&(index, _)| is_emitted(index));
    let data = data.filter_map(|(index, variable)| Some((SymbolId::new(index), variable?.data)));
    Ok(Generated { functions, data: data.collect(), spliced })
}

fn compile_function(
    symbol: SymbolId,
    graph: &Graph,
    symbols: &Symbols,
    watch: &Watch,
    tracer: &Tracer,
) -> Result<Either<Code, Paused>, Failure> {
    let schedule = tracer.step("schedule", || Schedule::new(graph));
    tracer.emit_schedule(graph, &schedule);
    let options = backend::Options {
        output: match symbols.program.output {
            OutputKind::Shared => backend::Output::SharedLibrary,
            OutputKind::Executable | OutputKind::Pie => backend::Output::Executable,
        },
        verify: watch.verifies,
        listing: tracer.wants(&EmitForm::Assembly),
    };
    let is_cold = graph.function.cold;
    tracer
        .step("back end", || {
            let allocated = symbols.program.target.allocate(graph, &schedule, &options, symbols)?;
            Ok(match allocated.needs_assembler() {
                true => Either::Right(Paused { symbol, is_cold, allocated }),
                false => Either::Left(Code {
                    symbol,
                    is_cold,
                    compiled: finished(allocated.emit(&[], symbols).0, tracer),
                }),
            })
        })
        .map_err(|error: backend::Error| Failure::unsupported(error))
}

/// Emits the listing, if one was asked for.
pub fn finished(compiled: backend::Compiled, tracer: &Tracer) -> CompiledFunction {
    if let Some(listing) = &compiled.listing {
        tracer.emit("s", "assembly", listing);
    }
    compiled.function
}

fn live_symbols(program: &Program, optimized: &Optimized, roots: &[SymbolId]) -> Vec<bool> {
    reach(program.symbols.len(), roots, |symbol| {
        let function = optimized.functions[symbol.index()].get();
        let function = function.filter(|_| !program.symbol(symbol).is_external);
        let pointers = optimized.data[symbol.index()].iter().flat_map(|v| &v.data.pointers);
        let named = function.into_iter().flat_map(|function| function.named.iter().copied());
        named.chain(pointers.map(|pointer| pointer.symbol))
    })
}

/// What the back end may ask about the symbols that a function names.
struct Symbols<'s, 'a> {
    program: &'s Program<'a>,
    is_near: Vec<bool>,
}

impl<'s, 'a> Symbols<'s, 'a> {
    fn new(program: &'s Program<'a>, link: &Link, is_live: &[bool]) -> Self {
        let is_near = program.symbols.iter().zip(is_live).map(|(symbol, &is_live)| {
            if !symbol.is_external {
                return !symbol.is_preemptible;
            }
            is_live
                && program.output != OutputKind::Shared
                && matches!(link.definition(symbol.name), Definition::Native(_))
        });
        Self { program, is_near: is_near.collect() }
    }
}

impl backend::Symbols for Symbols<'_, '_> {
    fn is_near(&self, symbol: SymbolId) -> bool {
        self.is_near[symbol.index()]
    }

    fn name(&self, symbol: SymbolId) -> String {
        self.program.label(symbol)
    }
}
