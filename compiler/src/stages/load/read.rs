//! Reads the definitions that some roots lead to, in parallel and each symbol once.

use crate::Result;
use crate::cache::{BodyCache, CachedBodies};
use crate::error::{Cause, Failure};
use crate::program::{Bodies, Body, Program, Symbol, Unit};
use crate::request::{PEEPHOLES, READ};
use crate::show::FunctionObserver;
use crate::stages::context::Context;
use crate::stages::failures::Failures;
use crate::stages::{merge, test_reach};
use brine_frontend::GlobalKind;
use brine_middle::{Graph, OptLevel, SymbolId};
use rayon::prelude::*;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Larger data is read from the bitcode each time. The cache would only hold another copy of it, for
/// each edit of its module.
pub const MAX_CACHED_DATA: usize = 1 << 20;

/// Holds what has been read so far.
pub struct Reader<'r, 'a> {
    context: &'r Context<'r, 'a>,
    pub bodies: Bodies,
    body_cache: BodyCache<'a>,
}

impl<'r, 'a> Reader<'r, 'a> {
    pub fn new(context: &'r Context<'r, 'a>) -> Self {
        Self { context, bodies: Bodies::new(), body_cache: BodyCache::new() }
    }

    /// Reads what `roots` lead to and has not been read yet, and lists it. What cannot be read of
    /// the precompiled libraries is left out, unless it has a form that brine does not know.
    pub fn read_reachable(
        &mut self,
        program: &Program<'a>,
        roots: &[SymbolId],
    ) -> Result<Vec<SymbolId>> {
        self.bodies.resize_with(program.symbols().len(), || None);
        self.body_cache.resize_with(program.units.len(), OnceLock::new);
        let symbols = program.symbols().iter().zip(&self.bodies);
        let is_settled =
            symbols.map(|(symbol, body)| symbol.defined_at.is_none() || body.is_some());
        let walk = Walk {
            translator: Translator { context: self.context, program, body_cache: &self.body_cache },
            claimed: is_settled.map(AtomicBool::new).collect(),
            read: self.bodies.iter().map(|_| OnceLock::new()).collect(),
            failures: Failures::default(),
        };
        rayon::scope(|scope| walk.follow(scope, roots));
        walk.failures.into_result(program)?;

        let mut added = Vec::new();
        for (index, body) in walk.read.into_iter().enumerate() {
            if let Some(body) = body.into_inner() {
                self.bodies[index] = Some(body);
                added.push(SymbolId::new(index));
            }
        }
        Ok(added)
    }

    /// Gives the cache what has been read.
    pub fn finish(mut self, program: &Program) -> (Bodies, BodyCache<'a>) {
        self.bodies.resize_with(program.symbols().len(), || None);
        program.units.par_iter().zip(&self.body_cache).for_each(|(Unit { module, .. }, cached)| {
            if let Some(cached) = cached.get() {
                let records = module.is_parsed().then(|| module.parsed().take_catalog());
                cached.save(self.context.cache, records.unwrap_or_default());
            }
        });
        (self.bodies, self.body_cache)
    }
}

/// Calls the front end. In its results a symbol is the index of a global of the module.
#[derive(Clone, Copy)]
pub struct Translator<'t, 'a> {
    pub context: &'t Context<'t, 'a>,
    pub program: &'t Program<'a>,
    pub body_cache: &'t BodyCache<'a>,
}

impl<'t, 'a> Translator<'t, 'a> {
    pub fn graph(self, symbol: SymbolId, observer: &FunctionObserver) -> Result<Graph, Failure> {
        let (unit, index) = (self.program.unit(symbol), self.program.defined_at(symbol).global);
        let inputs = self.inputs(symbol);
        let graph =
            observer.step(READ, || unit.module.parsed().read_function(index as usize, &inputs))?;
        let checked = if observer.emits() {
            let mut shown = graph.clone();
            shown.map_symbols(|global| unit.symbols[global.index()]);
            observer.check(READ, &shown)
        } else {
            observer.check(READ, &graph)
        };
        checked.map_err(|cause| Failure::internal(READ, cause))?;
        Ok(graph)
    }

    fn body(self, symbol: SymbolId, observer: &FunctionObserver) -> Result<Body, Failure> {
        let (program, global) = (self.program, self.program.definition(symbol));
        if global.kind == GlobalKind::Function {
            let graph = self.graph(symbol, observer)?;
            return observer.step("hash", || {
                let local_hash = merge::hash_function(program, symbol, &graph);
                Ok(Body::of_function(graph, local_hash, self.context.cache))
            });
        }
        let (module, inputs) = (program.unit(symbol).module.parsed(), self.inputs(symbol));
        let index = program.defined_at(symbol).global as usize;
        let body = Body::of_data(module.read_data(index, &inputs)?);
        let description = if inputs.describes { module.describe_data(index)? } else { None };
        Ok(Body { local_hash: merge::hash_data(global, body.digest), description, ..body })
    }

    /// Whatever goes into this must be in the key that [`cached`](Self::cached) makes.
    fn inputs(self, symbol: SymbolId) -> brine_frontend::Context<'t> {
        let (program, options) = (self.program, self.context.options);
        let owner = program.crate_of(symbol);
        // What is imported serves only optimised callers, so a bisection need not select it.
        let is_optimized =
            program.is_precompiled(symbol) || options.optimizes(program.symbol(symbol).name);
        brine_frontend::Context {
            symbols: &self.cached(symbol).canonical,
            target: &*program.backend,
            opt_level: if is_optimized { owner.opt_level } else { OptLevel::O0 },
            describes: owner.has_lines,
            peepholes: options.is_enabled(PEEPHOLES),
        }
    }

    /// The cached bodies of the symbol's module.
    fn cached(self, symbol: SymbolId) -> &'t CachedBodies<'a> {
        self.body_cache[self.program.defined_at(symbol).unit as usize].get_or_init(|| {
            let (unit, owner) = (self.program.unit(symbol), self.program.crate_of(symbol));
            let inputs = (unit.module.digest, owner.opt_level, owner.has_lines);
            CachedBodies::load(self.context.cache, &unit.symbols, inputs)
        })
    }
}

/// A parallel walk over references, in which the first thread to claim a symbol reads it.
struct Walk<'w, 'a> {
    translator: Translator<'w, 'a>,
    claimed: Vec<AtomicBool>,
    read: Vec<OnceLock<Box<Body>>>,
    failures: Failures,
}

impl Walk<'_, '_> {
    fn follow<'s>(&'s self, scope: &rayon::Scope<'s>, symbols: &[SymbolId]) {
        symbols.iter().filter(|&&it| self.claim(it)).for_each(|&it| self.spawn(scope, vec![it]));
    }

    fn claim(&self, symbol: SymbolId) -> bool {
        let claimed = &self.claimed[symbol.index()];
        !claimed.load(Relaxed) && !claimed.swap(true, Relaxed)
    }

    /// Reads symbols that have been claimed. A body from the cache takes less time than a task does,
    /// so those are shared out in batches.
    fn spawn<'s>(&'s self, scope: &rayon::Scope<'s>, mut pending: Vec<SymbolId>) {
        const BATCH: usize = 64;
        scope.spawn(move |scope| {
            while let Some(symbol) = pending.pop() {
                let Some(body) = self.try_read(symbol) else { continue };
                let body = self.read[symbol.index()].get_or_init(|| body);
                if self.translator.program.unit(symbol).module.is_parsed() {
                    self.follow(scope, &body.references);
                    continue;
                }
                pending.extend(body.references.iter().filter(|&&it| self.claim(it)));
                if pending.len() >= 2 * BATCH {
                    self.spawn(scope, pending.drain(..BATCH).collect());
                }
            }
        });
    }

    fn try_read(&self, symbol: SymbolId) -> Option<Box<Body>> {
        let Translator { context, program, .. } = self.translator;
        let (cached, global) = (self.translator.cached(symbol), program.defined_at(symbol).global);
        let is_precompiled = program.is_precompiled(symbol);
        // A cached `None` says that a precompiled definition cannot be read.
        let mut body = match cached.get::<Option<Box<Body>>>(global) {
            Some(body) if body.is_some() || is_precompiled => body?,
            _ => {
                let read = |observer: &FunctionObserver| self.translator.body(symbol, observer);
                let body = match context.observers.observe(program, symbol, READ, read) {
                    Err(failure) if is_precompiled && failure.cause != Cause::UnknownBitcode => {
                        None
                    }
                    body => Some(self.failures.note(symbol, body)?),
                };
                let naming = test_reach::naming(program.definition(symbol));
                let body = body.map(|body| Body { naming, ..body });
                let data = body.as_ref().and_then(Body::as_data);
                if data.is_none_or(|data| data.bytes.len() <= MAX_CACHED_DATA) {
                    cached.add(context.cache, global, &body);
                }
                Box::new(body?)
            }
        };
        let symbols = &program.unit(symbol).symbols;
        body.map_symbols(|global| symbols[global.index()]);
        (!is_precompiled || is_worth_importing(program.symbol(symbol), &body)).then_some(body)
    }
}

/// Whether a body from a precompiled library is of any use.
fn is_worth_importing(symbol: Symbol, body: &Body) -> bool {
    // Inline assembly would cost the link a run of the assembler.
    body.as_function().is_none_or(|function| {
        (function.may_be_inlined || !symbol.is_external) && function.templates.is_empty()
    })
}
