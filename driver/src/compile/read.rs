//! Reads what the roots lead to, in parallel and each symbol once.

use super::body::{Bodies, Body};
use super::failure::{Failure, Failures};
use super::observe::{PEEPHOLES, READ, Tracer, Watch};
use super::program::{Home, Program, Unit};
use super::readings::Readings;
use super::{import, merge};
use crate::Result;
use brine_frontend::{Context, GlobalKind};
use brine_middle::{Graph, OptLevel, SymbolId};
use rayon::prelude::*;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub fn reachable(program: &Program, roots: &[SymbolId], watch: &Watch) -> Result<Bodies> {
    let mut bodies = Bodies::new();
    extend(program, &mut bodies, roots, watch)?;
    Ok(bodies)
}

/// Reads what `roots` lead to and `bodies` lacks, and lists it. What cannot be read of the
/// precompiled libraries is left out, unless it has a form that brine does not know.
pub fn extend(
    program: &Program,
    bodies: &mut Bodies,
    roots: &[SymbolId],
    watch: &Watch,
) -> Result<Vec<SymbolId>> {
    bodies.resize_with(program.symbols.len(), || None);
    let is_settled =
        program.symbols.iter().zip(&*bodies).map(|(s, body)| s.home.is_none() || body.is_some());
    let reader = Reader {
        program,
        watch,
        claimed: is_settled.map(AtomicBool::new).collect(),
        read: bodies.iter().map(|_| OnceLock::new()).collect(),
        failures: Failures::default(),
    };
    rayon::scope(|scope| reader.follow(scope, roots));
    reader.failures.into_result(program)?;

    let mut added = Vec::new();
    for (index, body) in reader.read.into_iter().enumerate() {
        if let Some(body) = body.into_inner() {
            bodies[index] = Some(body);
            added.push(SymbolId::new(index));
        }
    }
    Ok(added)
}

/// Gives the cache what this link has read.
pub fn save(program: &Program, watch: &Watch) {
    program.units.par_iter().for_each(|Unit { module, readings, .. }| {
        if let Some(readings) = readings.get() {
            let catalog = module.is_parsed().then(|| module.parsed().take_catalog());
            readings.save(catalog.unwrap_or_default(), watch.cache);
        }
    });
}

/// Translates a function. Its symbols are indices of the module's globals.
pub fn graph(
    program: &Program,
    symbol: SymbolId,
    watch: &Watch,
    tracer: &Tracer,
) -> Result<Graph, Failure> {
    let (unit, index) = (program.unit(symbol), program.home(symbol).global as usize);
    let context = context(program, symbol, watch);
    let graph = tracer.step(READ, || unit.module.parsed().read_function(index, &context))?;
    let checked = if tracer.emits() {
        let mut shown = graph.clone();
        shown.map_symbols(|global| unit.symbols[global.index()]);
        tracer.check(READ, &shown)
    } else {
        tracer.check(READ, &graph)
    };
    checked.map_err(|cause| Failure::internal(READ, cause))?;
    Ok(graph)
}

/// Whatever goes into this must be in the key of the unit's [`Readings`].
fn context<'c>(program: &'c Program, symbol: SymbolId, watch: &Watch) -> Context<'c> {
    let (home, owner) = (program.home(symbol), &program.crates[program.owner(symbol)]);
    // What is imported serves only optimised callers, and follows their fate in a bisection.
    let is_optimized =
        program.is_precompiled(symbol) || watch.optimizes(program.symbol(symbol).name);
    Context {
        symbols: &readings(program, home, watch).locals,
        target: program.target,
        opt_level: if is_optimized { owner.opt_level } else { OptLevel::O0 },
        describes: owner.has_lines,
        peepholes: watch.is_enabled(PEEPHOLES),
    }
}

fn readings<'p>(program: &'p Program, home: Home, watch: &Watch) -> &'p Readings {
    let readings = &program.units[home.unit as usize].readings;
    readings.get_or_init(|| Readings::load(program, home.unit, watch.cache))
}

struct Reader<'r, 'a> {
    program: &'r Program<'a>,
    watch: &'r Watch<'r>,
    claimed: Vec<AtomicBool>,
    read: Vec<OnceLock<Box<Body>>>,
    failures: Failures,
}

impl Reader<'_, '_> {
    fn follow<'s>(&'s self, scope: &rayon::Scope<'s>, symbols: &[SymbolId]) {
        for &symbol in symbols {
            let claimed = &self.claimed[symbol.index()];
            if !claimed.load(Relaxed) && !claimed.swap(true, Relaxed) {
                scope.spawn(move |scope| {
                    if let Some(body) = self.try_read(symbol) {
                        self.follow(scope, &self.read[symbol.index()].get_or_init(|| body).named);
                    }
                });
            }
        }
    }

    fn try_read(&self, symbol: SymbolId) -> Option<Box<Body>> {
        let (program, home) = (self.program, self.program.home(symbol));
        let readings = readings(program, home, self.watch);
        let is_precompiled = program.is_precompiled(symbol);
        let mut body = match readings.get(home.global) {
            Some(body) if body.is_some() || is_precompiled => body?,
            _ => {
                let body =
                    self.watch.trace(program, symbol, READ, |tracer| self.read(symbol, tracer));
                let body = match body {
                    Err(failure) if is_precompiled && !failure.is_of_version() => None,
                    body => Some(self.failures.note(symbol, body)?),
                };
                readings.add(home.global, body.as_ref());
                Box::new(body?)
            }
        };
        body.rename(|global| program.unit(symbol).symbols[global.index()]);
        (!is_precompiled || import::is_worth_keeping(program.symbol(symbol), &body)).then_some(body)
    }

    fn read(&self, symbol: SymbolId, tracer: &Tracer) -> Result<Body, Failure> {
        let (program, home) = (self.program, self.program.home(symbol));
        if program.global(home).kind == GlobalKind::Function {
            let graph = graph(program, symbol, self.watch, tracer)?;
            return tracer.step("hash", || {
                let shape = merge::function_shape(program, symbol, &graph);
                Ok(Body::of_function(graph, shape))
            });
        }
        let (module, context) =
            (&program.unit(symbol).module, context(program, symbol, self.watch));
        let data = module.parsed().read_data(home.global as usize, &context)?;
        let body = Body::of_data(data);
        let description = match context.describes {
            true => module.parsed().describe_data(home.global as usize)?,
            false => None,
        };
        let shape = merge::data_shape(program.global(home), body.digest);
        Ok(Body { shape, description, ..body })
    }
}
