//! Reads the definitions that some roots lead to, in parallel and each symbol once.
//!
//! Where the cache has an [`Outline`] of a definition, that is followed in place of the body. The body
//! is read at the end, unless its module has turned out to be finished.

use super::apart;
use crate::Result;
use crate::cache::{BodyCache, CachedBodies};
use crate::error::{Cause, Failure};
use crate::program::{Bodies, Body, GlobalId, Needed, Outline, Program, Symbol, Unit};
use crate::request::{PEEPHOLES, READ};
use crate::show::FunctionObserver;
use crate::stages::context::{Context, Garbage};
use crate::stages::failures::Failures;
use crate::stages::{merge, test_reach};
use brine_frontend::GlobalKind;
use brine_middle::{Graph, OptLevel, SymbolId};
use rayon::prelude::*;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};

/// Larger data is read from the bitcode each time. The cache would only hold another copy of it, for
/// each edit of its module.
pub const MAX_CACHED_DATA: usize = 1 << 20;

/// Holds what has been read so far.
pub struct Reader<'r, 'a> {
    context: &'r Context<'r, 'a>,
    pub bodies: Bodies,
    pub body_cache: BodyCache<'a>,
    /// By symbol: the outlines that the cache has, and those of them that are needed. Both are empty if
    /// no unit may be apart.
    cached_outlines: Vec<Option<Outline<'a>>>,
    outlines: Vec<Option<Outline<'a>>>,
    /// By unit: whether the cache keeps its outlines.
    is_outlined: Vec<bool>,
}

impl<'r, 'a> Reader<'r, 'a> {
    pub fn new(context: &'r Context<'r, 'a>, program: &Program<'a>) -> Self {
        let units = 0..program.units.len();
        let is_outlined =
            |unit| context.cache.is_on() && apart::may_qualify(program, context.link, unit);
        let is_outlined: Vec<_> = units.clone().map(is_outlined).collect();
        let body_cache = units.clone().map(|_| OnceLock::new()).collect();
        let translator = Translator { context, program, body_cache: &body_cache };
        let outlined = units.into_par_iter().filter(|&unit| is_outlined[unit]);
        let listed: Vec<_> =
            outlined.map(|unit| (unit, translator.cached(unit).outlines(context.cache))).collect();

        let mut cached_outlines =
            vec![None; if listed.is_empty() { 0 } else { program.symbols().len() }];
        for (unit, listed) in listed {
            for (global, bytes) in listed {
                let defined_at = GlobalId::new(unit, global as usize);
                let symbol = program.units[unit].symbols[global as usize].index();
                // Another module's definition may win in this link.
                if program.symbols()[symbol].defined_at == Some(defined_at) {
                    cached_outlines[symbol] = Some(Outline { bytes, defined_at });
                }
            }
        }
        let (bodies, outlines) = (Bodies::new(), vec![None; cached_outlines.len()]);
        Self { context, bodies, body_cache, cached_outlines, outlines, is_outlined }
    }

    pub fn needed<'n>(&'n self, program: &'n Program<'a>) -> Needed<'n, 'a> {
        Needed { program, bodies: &self.bodies, outlines: &self.outlines }
    }

    /// Finds what `roots` lead to, and lists the bodies that it has had to read. What cannot be read of
    /// the precompiled libraries is left out, unless it has a form that brine does not know.
    pub fn read_reachable(
        &mut self,
        program: &Program<'a>,
        roots: &[SymbolId],
    ) -> Result<Vec<SymbolId>> {
        if roots.is_empty() && self.bodies.len() == program.symbols().len() {
            return Ok(Vec::new());
        }
        self.bodies.resize_with(program.symbols().len(), || None);
        self.body_cache.resize_with(program.units.len(), OnceLock::new);
        let needed = self.needed(program);
        let symbols = program.symbols().iter().zip((0..).map(SymbolId));
        let is_settled =
            symbols.map(|(symbol, id)| symbol.defined_at.is_none() || needed.contains(id));
        let walk = Walk {
            source: self.source(program),
            claimed: is_settled.map(AtomicBool::new).collect(),
            read: Mutex::default(),
        };
        rayon::scope(|scope| walk.follow(scope, roots));
        let Walk { source, claimed, read } = walk;
        source.failures.into_result(program)?;

        let mut added = Vec::new();
        for (symbol, body) in read.into_inner().expect("no holder panics") {
            self.bodies[symbol.index()] = Some(body);
            added.push(symbol);
        }
        added.sort_unstable();
        let outlines = self.outlines.iter_mut().zip(&self.cached_outlines).zip(claimed);
        for ((outline, cached), is_claimed) in outlines {
            *outline = cached.filter(|_| is_claimed.into_inner());
        }
        Ok(added)
    }

    /// Reads the bodies of those of these symbols of which there is only an outline.
    pub fn read_outlined(&mut self, program: &Program<'a>, symbols: &[SymbolId]) -> Result<()> {
        let (needed, source) = (self.needed(program), self.source(program));
        let outlined =
            symbols.par_iter().filter(|&&it| needed.contains(it) && needed.body(it).is_none());
        let read: Vec<_> = outlined.map(|&symbol| (symbol, source.try_read(symbol))).collect();
        source.failures.into_result(program)?;
        read.into_iter().for_each(|(symbol, body)| self.bodies[symbol.index()] = body);
        Ok(())
    }

    fn source<'s>(&'s self, program: &'s Program<'a>) -> Source<'s, 'a> {
        Source {
            translator: Translator { context: self.context, program, body_cache: &self.body_cache },
            outlines: &self.cached_outlines,
            is_outlined: &self.is_outlined,
            failures: Failures::default(),
        }
    }

    /// Returns the bodies of all needed definitions but those in the units that are finished, and gives
    /// the cache what has been read.
    pub fn finish(
        mut self,
        program: &Program<'a>,
        is_finished: &[bool],
        garbage: &mut Garbage<'a>,
    ) -> Result<(Bodies, BodyCache<'a>)> {
        let _stage = self.context.stage("read", 0);
        self.bodies.resize_with(program.symbols().len(), || None);
        let is_wanted = |at: GlobalId| is_finished.get(at.unit as usize) != Some(&true);
        let outlines = self.outlines.iter().zip((0..).map(SymbolId));
        let wanted = outlines.filter(|(it, _)| it.is_some_and(|it| is_wanted(it.defined_at)));
        let wanted: Vec<_> = wanted.map(|(_, symbol)| symbol).collect();
        self.read_outlined(program, &wanted)?;
        let bodies = self.bodies.iter_mut().zip(program.symbols());
        let unwanted =
            bodies.filter_map(|(body, it)| body.take_if(|_| !it.defined_at.is_none_or(is_wanted)));
        garbage.add(unwanted.collect::<Vec<_>>());

        program.units.par_iter().zip(&self.body_cache).for_each(|(Unit { module, .. }, cached)| {
            if let Some(cached) = cached.get() {
                let records = module.is_parsed().then(|| module.parsed().take_catalog());
                cached.save(self.context.cache, records.unwrap_or_default());
            }
        });
        Ok((self.bodies, self.body_cache))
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
            symbols: &self.cached(program.defined_at(symbol).unit as usize).canonical,
            target: &*program.backend,
            opt_level: if is_optimized { owner.opt_level } else { OptLevel::O0 },
            describes: owner.has_lines,
            peepholes: options.is_enabled(PEEPHOLES),
        }
    }

    fn cached(self, unit: usize) -> &'t CachedBodies<'a> {
        self.body_cache[unit].get_or_init(|| {
            let Unit { module, owner, symbols, .. } = &self.program.units[unit];
            let owner = &self.program.crates[*owner];
            let inputs = (module.digest, owner.opt_level, owner.has_lines);
            CachedBodies::new(self.context.cache, symbols, inputs)
        })
    }
}

/// A parallel walk over references, in which the first thread to claim a symbol reads it.
struct Walk<'w, 'a> {
    source: Source<'w, 'a>,
    claimed: Vec<AtomicBool>,
    read: Mutex<Vec<(SymbolId, Box<Body>)>>,
}

impl Walk<'_, '_> {
    /// A body may take long to read, so each has a task of its own.
    fn follow<'s>(&'s self, scope: &rayon::Scope<'s>, symbols: &[SymbolId]) {
        symbols.iter().filter(|&&it| self.claim(it)).for_each(|&it| self.spawn(scope, vec![it]));
    }

    #[inline]
    fn claim(&self, symbol: SymbolId) -> bool {
        let claimed = &self.claimed[symbol.index()];
        !claimed.load(Relaxed) && !claimed.swap(true, Relaxed)
    }

    /// Reads symbols that have been claimed. What the cache has takes less time than a task does, so
    /// that is shared out in batches.
    fn spawn<'s>(&'s self, scope: &rayon::Scope<'s>, mut pending: Vec<SymbolId>) {
        const BATCH: usize = 64;
        scope.spawn(move |scope| {
            let (program, mut read) = (self.source.translator.program, Vec::new());
            while let Some(symbol) = pending.pop() {
                if let Some(outline) = self.source.outline(symbol) {
                    pending.extend(outline.references(program).filter(|&it| self.claim(it)));
                } else if let Some(body) = self.source.try_read(symbol) {
                    if program.unit(symbol).module.is_parsed() {
                        self.follow(scope, &body.references);
                    } else {
                        pending.extend(body.references.iter().filter(|&&it| self.claim(it)));
                    }
                    read.push((symbol, body));
                }
                if pending.len() >= 2 * BATCH {
                    self.spawn(scope, pending.drain(..BATCH).collect());
                }
            }
            self.read.lock().expect("no holder panics").append(&mut read);
        });
    }
}

/// Gives bodies from the cache or else from the bitcode, with the program's symbols in them.
struct Source<'s, 'a> {
    translator: Translator<'s, 'a>,
    outlines: &'s [Option<Outline<'a>>],
    is_outlined: &'s [bool],
    failures: Failures,
}

impl<'a> Source<'_, 'a> {
    #[inline]
    fn outline(&self, symbol: SymbolId) -> Option<Outline<'a>> {
        *self.outlines.get(symbol.index())?
    }

    fn try_read(&self, symbol: SymbolId) -> Option<Box<Body>> {
        let Translator { context, program, .. } = self.translator;
        let GlobalId { unit, global } = program.defined_at(symbol);
        let cached = self.translator.cached(unit as usize);
        let is_precompiled = program.is_precompiled(symbol);
        // A cached `None` says that a precompiled definition cannot be read.
        let mut body = match cached.get(context.cache, global) {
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
                    cached.add(context.cache, global, body.as_ref());
                }
                Box::new(body?)
            }
        };
        if self.is_outlined.get(unit as usize) == Some(&true)
            && self.outline(symbol).is_none()
            && apart::is_plain(program.definition(symbol), &body)
        {
            cached.add_outline(global, Outline::encode(program, &body));
        }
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
