//! Optimises a program in rounds, and between them uses what only the whole of it shows.
//!
//! A round is the stage [`optimize`]. The step between two rounds makes new [`Bodies`] of its
//! results: it merges the functions that have become equal, takes a [`Census`], and writes what that
//! shows into the graphs. Each round therefore has self-contained inputs, and the cache needs no
//! questions about the whole program. The step itself is not cached.

use super::context::{Context, Garbage};
use super::failures::Failures;
use super::merge::{self, Merged};
use super::optimize::{self, Facts, Round};
use super::worlds::Worlds;
use crate::Result;
use crate::cache::{BodyCache, Digest};
use crate::error::Failure;
use crate::program::{AdjacencyLists, Bodies, Body, Function, Program, Variant, reachable};
use crate::request::NARROW;
use crate::show::FunctionObserver;
use brine_linker::{is_mangled, static_library};
use brine_middle::whole_program::{Census, Implementations};
use brine_middle::{Graph, OptLevel, SymbolId};
use rayon::prelude::*;
use rustc_hash::FxHashSet;
use std::mem::take;

/// The most rounds that follow the first. Each leaves more functions with one call, and soon no more.
const ROUNDS_FOR_SIZE: u32 = 4;
const ROUNDS_FOR_SPEED: u32 = 1;
/// From this round on, one that shrinks the program by less than one part in [`LEAST_GAIN`] is the last.
const MIN_ROUNDS_FOR_SIZE: u32 = 2;
const LEAST_GAIN: u64 = 25;

/// It is boxed since most symbols have none.
type MaybeGraph = Option<Box<Graph>>;

/// The functions and the data that a round has left, by symbol.
struct Definitions {
    graphs: Vec<MaybeGraph>,
    data: Bodies,
}

/// Takes the bodies out of `merged`, and notes there what more is merged.
pub fn optimize<'a>(
    context: &Context<'_, 'a>,
    program: &Program<'a>,
    worlds: &Worlds,
    body_cache: &BodyCache<'a>,
    Merged { roots, bodies, representatives }: &mut Merged,
    garbage: &mut Garbage<'a>,
) -> Result<Facts<'a>> {
    let last = match program.is_for_size() {
        _ if !context.options.is_enabled(NARROW) => 0,
        true => ROUNDS_FOR_SIZE,
        false => ROUNDS_FOR_SPEED,
    };
    let mut bodies = take(bodies);
    if !program.is_for_size() {
        spare_panic_runtime(program, &mut bodies, roots);
    }
    let mut never_written = Vec::new();
    let defers = last > 0 && program.is_for_size();
    let mut deferred = if defers { only_for_messages(&bodies, roots) } else { Vec::new() };
    let mut size_before = u64::MAX;
    for number in 0..=last {
        let (is_first, is_last, deferred) = (number == 0, number == last, take(&mut deferred));
        let round = Round { is_first, is_last, never_written, deferred };
        let facts =
            optimize::run(context, program, worlds, body_cache, bodies, roots, &round, garbage)?;
        if round.is_last {
            return Ok(facts);
        }
        let _stage = context.stage(NARROW, 0);
        let is_live = facts.live_symbols(program, roots);
        let size = facts.size(&is_live);
        if number >= MIN_ROUNDS_FOR_SIZE && size + size / LEAST_GAIN > size_before {
            return Ok(facts);
        }
        size_before = size;
        let was_constant = Vec::from_iter(facts.properties.iter().map(|it| it.is_constant));
        let mut definitions = Definitions::take(program, facts, &is_live);
        if program.is_for_size() {
            definitions.merge_equals(program, roots, representatives);
        }
        let census = definitions.census(context, program, roots);
        // A static that counts as constant may since have had its address passed to a reader.
        never_written = round.never_written;
        never_written.resize(definitions.data.len(), false);
        for (index, is_never_written) in never_written.iter_mut().enumerate() {
            *is_never_written |= census.is_never_written(SymbolId::new(index));
        }
        definitions.mark_quiet(|it| never_written[it.index()] && !was_constant[it.index()]);
        let implementations =
            if round.is_first { definitions.implementations(program) } else { Default::default() };
        bodies = definitions.into_bodies(context, program, &census, &implementations)?;
    }
    unreachable!("the last round returns")
}

/// Gives compact effort to the part of the standard library that runs only after a panic has begun.
///
/// Most of that prints backtraces, and it is often larger than the rest of a small program. LLVM has
/// optimised it already, so a program that does spend its time there loses little.
fn spare_panic_runtime(program: &Program, bodies: &mut Bodies, roots: &[SymbolId]) {
    let is_ordinary = reachable(bodies.len(), roots, |symbol| {
        let body = bodies[symbol.index()].iter();
        let body = body.filter(|it| !it.as_function().is_some_and(|function| function.is_fatal));
        body.flat_map(|it| it.references.iter().copied())
    });
    for (index, body) in bodies.iter_mut().enumerate().filter(|it| !is_ordinary[it.0]) {
        let Some(body) = body else { continue };
        let is_full = |it: &Function| matches!(it.opt_level, OptLevel::O2 | OptLevel::O3);
        if body.as_function().is_some_and(is_full)
            && program.crate_of(SymbolId::new(index)).is_standard
        {
            body.set_opt_level(OptLevel::O1);
        }
    }
}

/// For each symbol, whether the roots lead to it only through an address that is taken on the way to a
/// cold function, such as a panic, or within one. Those are the functions that would format its message.
///
/// Every panic has a message, but most firmware never shows it. The first round finds that out, so it
/// does not optimise such code. What is still needed then is optimised from the second round on, so a
/// wrong guess only costs time.
fn only_for_messages(bodies: &Bodies, roots: &[SymbolId]) -> Vec<bool> {
    let body = |symbol: SymbolId| bodies[symbol.index()].as_deref().into_iter();
    let ordinary = |symbol| body(symbol).flat_map(Body::references_without_failures);
    let is_ordinary = reachable(bodies.len(), roots, ordinary);
    let is_needed = reachable(bodies.len(), roots, |symbol| {
        let taken = is_ordinary[symbol.index()].then(|| ordinary(symbol));
        body(symbol).flat_map(Body::callees).chain(taken.into_iter().flatten())
    });
    is_needed.into_iter().map(|is_needed| !is_needed).collect()
}

impl Definitions {
    /// Keeps what the roots still lead to. What was imported has been inlined by now, or never will be.
    fn take(program: &Program, mut facts: Facts, is_live: &[bool]) -> Self {
        let is_kept = |index: usize| is_live[index] && !program.symbols()[index].is_external;
        let graphs = facts.functions.par_iter_mut().enumerate().map(|(index, function)| {
            let function = function.get_mut().filter(|_| is_kept(index))?;
            let [graph, _] = function.take_graphs();
            Some(Box::new(graph.unwrap_or_else(|| function.decode_graph(Variant::Original))))
        });
        let graphs = graphs.collect();
        let data = facts.bodies.into_par_iter().enumerate();
        let data =
            data.map(|(index, body)| body.filter(|it| is_kept(index) && it.as_data().is_some()));
        Self { graphs, data: data.collect() }
    }

    /// Identical code folding, whatever the functions are called. Only those merge whose addresses
    /// have no meaning, and none that is a root or is placed apart.
    fn merge_equals(&mut self, program: &Program, roots: &[SymbolId], all: &mut [SymbolId]) {
        let hash = |(index, (graph, data)): (usize, (&MaybeGraph, &Option<Box<Body>>))| {
            let Some(graph) = graph else { return data.as_ref()?.local_hash };
            let symbol = SymbolId::new(index);
            let is_mergeable = merge::may_merge(program.definition(symbol))
                && !program.is_placed(symbol)
                && graph.function.opt_level.is_for_size();
            let mut digest = is_mergeable.then(Digest::default)?;
            graph.hash_structure(&mut digest);
            Some(digest.finish128())
        };
        let mut hashes: Vec<_> =
            self.graphs.par_iter().zip(&self.data).enumerate().map(hash).collect();
        roots.iter().for_each(|root| hashes[root.index()] = None);
        let references = AdjacencyLists::new(hashes.len(), |id| self.references(id).map(|it| it.0));
        let representatives = merge::representatives(program, &hashes, &references);
        let representative = |symbol: SymbolId| representatives[symbol.index()];

        self.graphs.par_iter_mut().flatten().for_each(|graph| graph.map_symbols(representative));
        self.data.par_iter_mut().flatten().for_each(|body| body.map_symbols(representative));
        all.iter_mut().for_each(|symbol| *symbol = representative(*symbol));
        let is_live = reachable(hashes.len(), roots, |id| self.references(id));
        for index in (0..is_live.len()).filter(|&index| !is_live[index]) {
            (self.graphs[index], self.data[index]) = (None, None);
        }
    }

    /// Spares the next round the functions in which nothing is new. Those that the census changes lose
    /// the mark again.
    fn mark_quiet(&mut self, has_become_constant: impl Fn(SymbolId) -> bool + Sync) {
        self.graphs.par_iter_mut().flatten().for_each(|graph| {
            // A symbol is named twice only if two have merged.
            let mut named = FxHashSet::default();
            let is_quiet = graph.symbols().all(|it| named.insert(it) && !has_become_constant(it));
            graph.set_quiet(is_quiet);
        });
    }

    fn references(&self, symbol: SymbolId) -> impl Iterator<Item = SymbolId> {
        let in_code = self.graphs[symbol.index()].iter().flat_map(|graph| graph.symbols());
        in_code.chain(self.data[symbol.index()].iter().flat_map(|it| it.references.iter().copied()))
    }

    fn census(&self, context: &Context, program: &Program, roots: &[SymbolId]) -> Census {
        // A static library's code may come to use the program's statics.
        let shares_statics = static_library::is_linked(context.link);
        // A static gets a name of the user's choice so that others can find it: a debugger, a probe
        // that reads a log, or a tool that patches the image.
        let is_named = |id: SymbolId| {
            let global = program.definition(id);
            !(global.linkage.is_local() && global.is_unnamed_addr || is_mangled(global.name))
        };
        let is_open = |&id: &SymbolId| match (&self.graphs[id.index()], &self.data[id.index()]) {
            (None, None) => true,
            (_, data) => {
                !program.is_final(id)
                    || program.is_placed(id)
                    || data.is_some() && (shares_statics || is_named(id))
            }
        };
        let open = (0..self.data.len()).map(SymbolId::new).filter(is_open);
        let in_data = self.data.iter().flatten().flat_map(|body| body.references.iter().copied());
        Census::new(&self.graphs, open.chain(in_data).chain(roots.iter().copied()))
    }

    fn implementations(&self, program: &Program) -> Implementations {
        let constants = self.data.iter().enumerate().filter_map(|(index, body)| {
            body.as_ref()?
                .as_data()
                .filter(|_| program.definition(SymbolId::new(index)).is_constant)
        });
        Implementations::new(constants, &self.graphs)
    }

    fn into_bodies(
        self,
        context: &Context,
        program: &Program,
        census: &Census,
        implementations: &Implementations,
    ) -> Result<Bodies> {
        let (target, failures) = (&*program.backend, Failures::default());
        let narrow = |(index, graph): (usize, MaybeGraph)| {
            let (symbol, Some(graph)) = (SymbolId::new(index), graph) else { return (None, None) };
            let narrowed = context.observers.observe(program, symbol, NARROW, |observer| {
                Ok(observer.step(NARROW, || census.narrow(symbol, &graph, target)))
            });
            match failures.note(symbol, narrowed).flatten() {
                Some(narrowed) => {
                    (Some(Box::new(narrowed.graph)), Some(Box::new(narrowed.wrapper)))
                }
                None => (Some(graph), None),
            }
        };
        let (graphs, wrappers): (Vec<_>, Vec<_>) =
            self.graphs.into_par_iter().enumerate().map(narrow).unzip();

        let apply = |graph: Graph, observer: &FunctionObserver| {
            let wrapper_of = |callee: SymbolId| wrappers[callee.index()].as_deref();
            let graph = observer.step(NARROW, || {
                implementations.guard(census.apply(graph, wrapper_of, target), target)
            });
            observer.check(NARROW, &graph).map_err(|cause| Failure::internal(NARROW, cause))?;
            Ok(Box::new(Body::of_function(graph, None, context.cache)))
        };
        let body = |(index, (graph, data)): (usize, (MaybeGraph, Option<Box<Body>>))| {
            let (symbol, Some(graph)) = (SymbolId::new(index), graph) else { return data };
            let body = context.observers.observe(program, symbol, NARROW, |it| apply(*graph, it));
            failures.note(symbol, body)
        };
        let bodies = graphs.into_par_iter().zip(self.data).enumerate().map(body).collect();
        failures.into_result(program)?;
        Ok(bodies)
    }
}
