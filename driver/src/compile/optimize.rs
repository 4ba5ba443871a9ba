//! Optimises the program's functions, callees first, or finds them in the cache.
//!
//! A cycle is ready once all that it waits for are done, and its members are optimised in a fixed
//! order on one thread. A function therefore sees the same summaries whatever the threads' timing.

use super::body::{Bodies, Body};
use super::failure::{Failure, Failures};
use super::inquiry::{Inquiry, Question};
use super::known::{Known, Optimized, Worlds};
use super::links::Links;
use super::observe::{OPTIMISE, Watch};
use super::order::{self, Cycle, is_bound};
use super::program::{Program, reach};
use super::read;
use crate::Result;
use crate::report::Stage;
use brine_middle::SymbolId;
use rayon::prelude::*;
use std::collections::BinaryHeap;
use std::sync::Mutex;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::time::Instant;

pub fn callees_first(
    program: &Program,
    mut bodies: Bodies,
    roots: &[SymbolId],
    watch: &Watch,
) -> Result<Known> {
    let stage = watch.reporter.stage("order", 0);
    let named = Links::new(bodies.len(), |id| {
        bodies[id.index()].iter().flat_map(|body| body.named.iter().copied())
    });
    let reached = reach(bodies.len(), roots, |id| named[id.0].iter().copied());
    bodies.par_iter_mut().zip(reached).filter(|(_, is)| !is).for_each(|(body, _)| *body = None);
    let mut known = Known::new(program, bodies);
    let order::Order { cycles, may_bind } = order::find(&known);
    known.may_bind = may_bind;
    drop(stage);

    let functions = cycles.iter().flat_map(|cycle| &cycle.functions);
    let failures = Failures::default();
    let scheduler = Scheduler {
        program,
        watch,
        stage: watch.reporter.stage("optimise", functions.map(|&f| order::work(&known, f)).sum()),
        known: &known,
        worlds: Worlds::new(program, watch.pipeline.as_ref()),
        cycles: &cycles,
        waits_for: cycles.iter().map(|cycle| cycle.waits_for.into()).collect(),
        chains: cycles.iter().map(|_| AtomicU64::new(0)).collect(),
        ready: Mutex::default(),
        failures: &failures,
    };
    let leaves = cycles.iter().zip(0..).filter(|(cycle, _)| cycle.waits_for == 0);
    rayon::scope(|scope| scheduler.release(scope, leaves.map(|(_, number)| number)));
    drop(scheduler);
    watch.settings.discard(cycles);
    failures.into_result(program)?;
    Ok(known)
}

struct Scheduler<'s, 'a> {
    program: &'s Program<'a>,
    watch: &'s Watch<'s>,
    stage: Stage<'s>,
    known: &'s Known,
    worlds: Worlds<'s>,
    cycles: &'s [Cycle],
    /// For each cycle, how many of those that it waits for are not done.
    waits_for: Vec<AtomicU32>,
    /// For each cycle, the nanoseconds that the longest chain of those has taken.
    chains: Vec<AtomicU64>,
    /// Cycles by urgency. There is one pending task for each, which takes whichever is first.
    ready: Mutex<BinaryHeap<(u64, u32)>>,
    failures: &'s Failures,
}

impl Scheduler<'_, '_> {
    fn release<'t>(&'t self, scope: &rayon::Scope<'t>, cycles: impl Iterator<Item = u32>) {
        for number in cycles {
            let urgency = self.cycles[number as usize].urgency;
            self.ready.lock().expect("no holder panics").push((urgency, number));
            scope.spawn(|scope| self.run_most_urgent(scope));
        }
    }

    fn run_most_urgent<'t>(&'t self, scope: &rayon::Scope<'t>) {
        let (_, number) =
            self.ready.lock().expect("no holder panics").pop().expect("one for each task");
        let (cycle, started) = (&self.cycles[number as usize], Instant::now());
        for &symbol in &cycle.functions {
            if let Some(optimized) = self.failures.note(symbol, self.optimize(symbol)) {
                self.known.functions[symbol.index()].get_or_init(|| Box::new(optimized));
            }
            self.stage.advance(order::work(self.known, symbol));
        }
        let chain =
            self.chains[number as usize].load(Relaxed) + started.elapsed().as_nanos() as u64;
        self.stage.note_chain(chain);
        let is_ready = |&user: &u32| {
            self.chains[user as usize].fetch_max(chain, Relaxed);
            self.waits_for[user as usize].fetch_sub(1, AcqRel) == 1
        };
        self.release(scope, cycle.users.iter().copied().filter(is_ready));
    }

    fn optimize(&self, symbol: SymbolId) -> Result<Optimized, Failure> {
        let Self { program, known, watch, .. } = *self;
        let body = known.body(symbol).expect("only what has been read is ordered");
        let (graph, mut inquiry) = (body.take_graph(), self.inquiry(symbol, body));
        if let Some(recalled) = inquiry.recall() {
            return Ok(Optimized::recalled(recalled));
        }
        watch.trace(program, symbol, OPTIMISE, |tracer| {
            let mut graph =
                graph.map_or_else(|| read::graph(program, symbol, watch, tracer), Ok)?;
            body.fill(&mut graph);
            graph.bind_calls(|callee| is_bound(known, symbol, callee));
            tracer.explain("as read", &graph);
            let summary =
                self.worlds.of(program, symbol, &graph).optimize(symbol, graph, known, tracer)?;
            tracer.emit_final(&summary.graph);
            let keep = || Optimized::new(summary, |entry, symbols| inquiry.keep(entry, symbols));
            Ok(tracer.step("cache", keep))
        })
    }

    fn inquiry(&self, symbol: SymbolId, body: &Body) -> Inquiry<'_> {
        let Self { program, known, watch, .. } = *self;
        let world = (Worlds::key(program, symbol), watch.disabled_for(program, symbol));
        let subject = ("optimised", body.digest, world);
        let mut inquiry = Inquiry::new(watch.cache, known, subject);
        inquiry.name(symbol);
        inquiry.name(program.inner(symbol));
        body.named.iter().for_each(|&named| inquiry.name(named));
        for callee in body.callees() {
            let is_bound = is_bound(known, symbol, callee);
            inquiry.describe(is_bound);
            if is_bound {
                inquiry.glance(Question::Summary, callee);
            }
        }
        inquiry
    }
}
