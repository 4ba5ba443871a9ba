//! Optimises the program's functions, callees first, or finds them in the cache.
//!
//! A cycle is ready once all that it waits for are done, and its members are optimised in a fixed
//! order on one thread. A function therefore sees the same summaries whatever the threads' timing.
//!
//! A look-up in the cache spends its time waiting for memory. So the threads first *sweep* over the cycles in
//! the order in which they lie there, and take those that the cache has. The others are scheduled by
//! priority.

mod facts;
mod optimized;
mod order;

pub use facts::Facts;

use super::context::{Context, Garbage};
use super::failures::Failures;
use super::load::read::Translator;
use super::worlds::Worlds;
use crate::Result;
use crate::cache::{BodyCache, Query, Question, QuestionLog};
use crate::error::Failure;
use crate::program::{AdjacencyLists, Bodies, Body, Program, Variant, reachable};
use crate::show::{FunctionObserver, OPTIMISE, Stage};
use brine_middle::{Summary, SymbolId};
use brine_platform::System;
use optimized::Optimized;
use order::{Cycle, Order};
use rayon::prelude::*;
use std::collections::BinaryHeap;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};
use std::sync::{Mutex, OnceLock};
use std::time::Instant;

/// Which run of this stage it is. A [whole program](super::whole_program) has several, and a
/// [profile](super::profile) adds one before them.
pub struct Round {
    pub is_first: bool,
    /// Only the last one makes clones, since those cannot be optimised again.
    pub is_last: bool,
    /// By symbol: the statics that count as constant. It is empty in the first round.
    pub never_written: Vec<bool>,
    /// By symbol: the functions that are left as they are, for a later round. It may be empty.
    pub deferred: Vec<bool>,
}

impl Round {
    pub const ONLY: Round =
        Round { is_first: true, is_last: true, never_written: Vec::new(), deferred: Vec::new() };
}

#[expect(clippy::too_many_arguments)]
pub fn run<'a>(
    context: &Context<'_, 'a>,
    program: &Program<'a>,
    worlds: &Worlds,
    body_cache: &BodyCache<'a>,
    mut bodies: Bodies,
    roots: &[SymbolId],
    round: &Round,
    garbage: &mut Garbage<'a>,
) -> Result<Facts<'a>> {
    let stage = context.stage("order", 0);
    drop_unreachable(&mut bodies, roots);
    let properties = facts::properties(program, &bodies, round);
    // A profile finds the targets of calls in any crate, and its last round may inline them.
    let looks_up = program.is_whole() || context.profiling.is_some() && round.is_last;
    let Order { cycles, mut may_bind } = order::find(&bodies, &properties, looks_up);
    // The bodies that name these may have been dropped, so the order may not know of them.
    may_bind.iter_mut().zip(program.symbols()).for_each(|(may, symbol)| *may &= !symbol.is_opaque);
    let functions = bodies.iter().map(|_| OnceLock::new()).collect();
    let is_hosted = match program.platform.system {
        System::Linux(_) | System::MacOs => true,
        System::BareMetal => false,
    };
    let facts = Facts {
        is_hosted,
        looks_up,
        makes_clones: round.is_last,
        never_written: round.never_written.clone(),
        bodies,
        properties,
        may_bind,
        functions,
        clone_ids: program.clone_ids(),
    };
    drop(stage);

    let functions = cycles.iter().flat_map(|cycle| &cycle.functions);
    let work = functions.map(|function| u64::from(facts.properties[function.index()].work)).sum();
    let failures = Failures::default();
    let scheduler = Scheduler {
        translator: Translator { context, program, body_cache },
        stage: context.stage(OPTIMISE, work),
        facts: &facts,
        worlds,
        forgets_callers: round.is_first && (program.is_whole() || !round.is_last),
        never_unwinds: program.never_unwinds(),
        cycles: &cycles,
        waits_for: cycles.iter().map(|cycle| (cycle.waits_for + 1).into()).collect(),
        swept: AtomicUsize::new(0),
        chains: cycles.iter().map(|_| AtomicU64::new(0)).collect(),
        ready: Mutex::default(),
        failures: &failures,
    };
    rayon::scope(|scope| {
        (0..rayon::current_num_threads()).for_each(|_| scope.spawn(|scope| scheduler.sweep(scope)));
    });
    drop(scheduler);
    garbage.add(cycles);
    failures.into_result(program)?;
    Ok(facts)
}

/// Merging and importing leave bodies that nothing refers to any more.
fn drop_unreachable(bodies: &mut Bodies, roots: &[SymbolId]) {
    let references = AdjacencyLists::new(bodies.len(), |id| {
        bodies[id.index()].iter().flat_map(|body| body.references.iter().copied())
    });
    let reached = reachable(bodies.len(), roots, |id| references[id.0].iter().copied());
    bodies.par_iter_mut().zip(reached).filter(|(_, is)| !is).for_each(|(body, _)| *body = None);
}

struct Scheduler<'s, 'a> {
    translator: Translator<'s, 'a>,
    stage: Stage<'s>,
    facts: &'s Facts<'a>,
    worlds: &'s Worlds<'s>,
    /// A function that has one call in its module may have others in the program. A later round knows.
    forgets_callers: bool,
    /// See [`Program::never_unwinds`].
    never_unwinds: bool,
    cycles: &'s [Cycle],
    /// For each cycle, how many of those that it waits for are not done. The sweep's visit counts as one.
    waits_for: Vec<AtomicU32>,
    /// How many cycles the sweep has begun on.
    swept: AtomicUsize,
    /// For each cycle, the nanoseconds that the longest chain of those has taken.
    chains: Vec<AtomicU64>,
    /// Cycles by priority. There is one pending task for each, which takes whichever is first.
    ready: Mutex<BinaryHeap<(u64, u32)>>,
    failures: &'s Failures,
}

impl<'a> Scheduler<'_, 'a> {
    fn sweep<'t>(&'t self, scope: &rayon::Scope<'t>) {
        const STRIDE: usize = 256;
        let (mut pending, mut missed) = (Vec::new(), Vec::new());
        loop {
            let (first, mut work) = (self.swept.fetch_add(STRIDE, Relaxed), 0);
            if first >= self.cycles.len() {
                return;
            }
            for number in first..self.cycles.len().min(first + STRIDE) {
                pending.extend(Some(number as u32).filter(|&it| self.count_down(it)));
                while let Some(number) = pending.pop() {
                    let cycle = &self.cycles[number as usize];
                    // In a new program, each function would be looked up twice in vain.
                    let is_hopeless = work == 0 && missed.len() >= STRIDE / 16;
                    let is_cached = |&it: &SymbolId| self.take_from_cache(it, &mut work);
                    match !is_hopeless && cycle.functions.iter().all(is_cached) {
                        true => {
                            pending.extend(cycle.users.iter().filter(|&&it| self.count_down(it)))
                        }
                        false => missed.push(number),
                    }
                }
            }
            self.stage.advance(work);
            // After an edit, the few that are missing are the critical path.
            if !missed.is_empty() {
                self.release(scope, missed.drain(..));
                rayon::yield_local();
            }
        }
    }

    /// Notes that the cycle waits for one thing less, and says whether it is ready.
    fn count_down(&self, cycle: u32) -> bool {
        self.waits_for[cycle as usize].fetch_sub(1, AcqRel) == 1
    }

    /// Says whether the cache has the function, and if so adds to the `work` that is done.
    fn take_from_cache(&self, symbol: SymbolId, work: &mut u64) -> bool {
        let body = self.facts.body(symbol).expect("only what has been read is ordered");
        let is_on = self.translator.context.cache.is_on();
        let Some(hit) = is_on.then(|| self.query(symbol, body).look_up()).flatten() else {
            return false;
        };
        drop(body.take_graph());
        self.facts.functions[symbol.index()].get_or_init(|| Box::new(Optimized::from_cache(hit)));
        *work += u64::from(self.facts.properties[symbol.index()].work);
        true
    }

    fn release<'t>(&'t self, scope: &rayon::Scope<'t>, cycles: impl Iterator<Item = u32>) {
        for number in cycles {
            let priority = self.cycles[number as usize].priority;
            self.ready.lock().expect("no holder panics").push((priority, number));
            scope.spawn(|scope| self.run_first(scope));
        }
    }

    fn run_first<'t>(&'t self, scope: &rayon::Scope<'t>) {
        let (_, number) =
            self.ready.lock().expect("no holder panics").pop().expect("one for each task");
        let (cycle, started) = (&self.cycles[number as usize], Instant::now());
        // The sweep may have found the first few.
        for &symbol in cycle.functions.iter().filter(|&&it| self.facts.function(it).is_none()) {
            if let Some(optimized) = self.failures.note(symbol, self.optimize(symbol)) {
                self.facts.functions[symbol.index()].get_or_init(|| Box::new(optimized));
            }
            self.stage.advance(self.facts.properties[symbol.index()].work.into());
        }
        let chain =
            self.chains[number as usize].load(Relaxed) + started.elapsed().as_nanos() as u64;
        self.stage.note_chain(chain);
        let is_ready = |&user: &u32| {
            self.chains[user as usize].fetch_max(chain, Relaxed);
            self.count_down(user)
        };
        self.release(scope, cycle.users.iter().copied().filter(is_ready));
    }

    fn optimize(&self, symbol: SymbolId) -> Result<Optimized<'a>, Failure> {
        let (Translator { context, program, .. }, facts) = (self.translator, self.facts);
        let body = facts.body(symbol).expect("only what has been read is ordered");
        let (graph, mut query) = (body.take_graph(), self.query(symbol, body));
        if let Some(hit) = query.look_up() {
            return Ok(Optimized::from_cache(hit));
        }
        let compute = |log: &QuestionLog, observer: &FunctionObserver| {
            let mut graph = graph.map_or_else(|| self.translator.graph(symbol, observer), Ok)?;
            body.fill(&mut graph);
            graph.bind_calls(|callee| facts.is_bound(symbol, callee));
            if self.forgets_callers {
                graph.count_calls(|_| None);
            }
            if self.drops_landing_pads(symbol) {
                graph.rule_out_unwinding();
            }
            observer.explain("as read", &graph);
            let world = self.worlds.of(program, symbol, &graph);
            // No promise may be inferred of a deallocator before it has been made to use its address.
            let waits = facts.properties[symbol.index()].is_deferred && !graph.function.deallocates;
            let mut summary = match waits {
                true => Summary::new(graph, &log.recording(facts)),
                false => world.optimize(symbol, graph, &log.recording(facts), observer)?,
            };
            if program.symbol(symbol).is_external {
                summary.keep_only_declared_promises();
            }
            observer.show_optimized(&summary.graph);
            Ok(observer.step("cache", || {
                Optimized::new(summary, context.cache, |entry, symbols| {
                    query.store(log, entry, symbols)
                })
            }))
        };
        context.cache.with_log(|log| {
            context.observers.observe(program, symbol, OPTIMISE, |observer| compute(log, observer))
        })
    }

    /// The standard library's bitcode has them whatever the program's panics do. This leaves what
    /// rustc would have made of its source with `panic = "abort"`.
    fn drops_landing_pads(&self, symbol: SymbolId) -> bool {
        self.never_unwinds
            && self.forgets_callers
            && self.translator.program.crate_of(symbol).is_standard
    }

    fn query(&self, symbol: SymbolId, body: &Body) -> Query<'_, 'a> {
        let (Translator { context, program, .. }, facts) = (self.translator, self.facts);
        let is_external = program.symbol(symbol).is_external;
        let is_deferred = facts.properties[symbol.index()].is_deferred;
        let round = (
            self.forgets_callers,
            facts.makes_clones,
            self.drops_landing_pads(symbol),
            is_deferred,
        );
        let inputs =
            ("optimised", body.digest, is_external, round, Worlds::inputs(program, symbol));
        let mut query = Query::new(context.cache, facts, inputs);
        Variant::ALL
            .iter()
            .for_each(|&variant| query.add_symbol(facts.clone_ids.id(symbol, variant)));
        body.references.iter().for_each(|&referred| query.add_symbol(referred));
        for callee in body.callees() {
            let is_bound = facts.is_bound(symbol, callee);
            query.add_input(is_bound);
            if is_bound {
                query.add_answer(Question::Summary, callee);
            }
        }
        query
    }
}
