//! Optimises the program's functions over one graph of call cycles, callees first.
//!
//! A cycle is ready once all that it calls are done, and its members are optimised in a fixed order
//! on one thread. A function can therefore see the same summaries whatever the threads' timing.

use super::failure::Failures;
use super::observe::Watch;
use super::program::{Program, reach};
use super::read::{Bodies, Contents};
use crate::Result;
use crate::report::Stage;
use brine_middle::{Data, Graph, OptLevel, Summary, SymbolId, World, scc};
use rayon::prelude::*;
use std::collections::BinaryHeap;
use std::sync::atomic::{AtomicU32, Ordering::AcqRel};
use std::sync::{Mutex, OnceLock};

/// The program's data and its optimised functions, by symbol.
pub struct Optimized {
    pub data: Vec<Option<Box<Variable>>>,
    pub functions: Vec<OnceLock<Box<Function>>>,
}

pub struct Variable {
    pub data: Data,
    is_constant: bool,
}

pub struct Function {
    pub summary: Summary,
    /// The symbols that it still names.
    pub named: Vec<SymbolId>,
}

impl brine_middle::Program for Optimized {
    fn constant(&self, symbol: SymbolId) -> Option<&Data> {
        self.data[symbol.index()].as_ref().filter(|v| v.is_constant).map(|v| &v.data)
    }

    fn summary(&self, symbol: SymbolId) -> Option<&Summary> {
        self.functions.get(symbol.index())?.get().map(|function| &function.summary)
    }
}

/// A world for each crate, and one for the functions that stay at level 0 wherever they are.
pub struct Worlds<'w> {
    of_crates: Vec<World<'w>>,
    unoptimized: World<'w>,
}

impl<'w> Worlds<'w> {
    pub fn new(program: &Program, known: &'w Optimized) -> Self {
        let world = |level| World::new(level, program.target, known);
        let of_crates = program.crates.iter().map(|owner| world(owner.opt_level)).collect();
        Self { of_crates, unoptimized: world(OptLevel::O0) }
    }

    pub fn of(&self, program: &Program, symbol: SymbolId, graph: &Graph) -> &World<'w> {
        match graph.function.opt_level {
            OptLevel::O0 => &self.unoptimized,
            _ => &self.of_crates[program.owner(symbol)],
        }
    }
}

pub fn callees_first(
    program: &Program,
    bodies: Bodies,
    roots: &[SymbolId],
    watch: &Watch,
) -> Result<Optimized> {
    let (mut graphs, data) = separate(program, bodies, roots);
    let stage = watch.reporter.stage("optimise", graphs.iter().flatten().map(|g| work(g)).sum());
    watch.reporter.count("functions optimised", graphs.iter().flatten().count() as u64);
    let callees = bind_calls(program, &mut graphs);
    let optimized = Optimized { functions: data.iter().map(|_| OnceLock::new()).collect(), data };
    let failures = Failures::default();
    let scheduler = Scheduler {
        program,
        watch,
        stage,
        optimized: &optimized,
        worlds: Worlds::new(program, &optimized),
        cycles: cycles(graphs, &callees),
        ready: Mutex::default(),
        failures: &failures,
    };
    let leaves = scheduler.cycles.iter().zip(0..).filter(|(cycle, _)| cycle.is_leaf);
    rayon::scope(|scope| scheduler.release(scope, leaves.map(|(_, number)| number)));
    drop(scheduler);
    failures.into_result(program)?;
    Ok(optimized)
}

/// An estimate of the time that a function takes to compile.
pub fn work(graph: &Graph) -> u64 {
    graph.node_count() as u64
}

type Graphs = Vec<Option<Box<Graph>>>;

/// Keeps what the roots lead to.
fn separate(
    program: &Program,
    bodies: Bodies,
    roots: &[SymbolId],
) -> (Graphs, Vec<Option<Box<Variable>>>) {
    let named =
        |id: SymbolId| bodies[id.index()].iter().flat_map(|body| body.named.iter().copied());
    let reached = reach(bodies.len(), roots, named);
    let separated = bodies.into_iter().zip(reached).zip(0..).map(|((body, is_reached), index)| {
        match body.filter(|_| is_reached).map(|body| body.contents) {
            Some(Contents::Function(graph)) => (Some(graph), None),
            Some(Contents::Data(data)) => {
                let id = SymbolId(index);
                let is_constant = program.definition(id).is_constant && program.is_final(id);
                (None, Some(Box::new(Variable { data, is_constant })))
            }
            None => (None, None),
        }
    });
    separated.unzip()
}

/// Decides which calls may learn from their callees, and lists those callees for each function.
fn bind_calls(program: &Program, graphs: &mut Graphs) -> Vec<Vec<u32>> {
    let has_graph: Vec<_> = graphs.iter().map(Option::is_some).collect();
    let bind = |(index, graph): (usize, &mut Option<Box<Graph>>)| {
        let mut callees = Vec::new();
        let Some(graph) = graph else { return callees };
        let owner = program.owner(SymbolId::new(index));
        let imports = graph.function.opt_level != OptLevel::O0;
        // A crate's code must not depend on the crates that use it, nor on what they imported.
        graph.bind_calls(|callee| {
            let is_bound = has_graph[callee.index()]
                && program.is_final(callee)
                && program.owner(callee) >= owner
                && (imports || !program.symbol(callee).is_external);
            callees.extend(is_bound.then_some(callee.0));
            is_bound
        });
        callees
    };
    graphs.par_iter_mut().enumerate().map(bind).collect()
}

struct Cycle {
    members: Mutex<Vec<(SymbolId, Box<Graph>)>>,
    callers: Vec<u32>,
    /// How many of the cycles that it calls are not done.
    waits_for: AtomicU32,
    is_leaf: bool,
    /// The work along the longest chain of callers that starts with it.
    urgency: u64,
}

fn cycles(mut graphs: Graphs, callees: &[Vec<u32>]) -> Vec<Cycle> {
    let functions = (0..graphs.len() as u32).filter(|&id| graphs[id as usize].is_some());
    let components =
        scc::components(graphs.len(), functions, |id| callees[id as usize].iter().copied());
    let mut cycle_of = vec![0; graphs.len()];
    let mut cycles: Vec<Cycle> = Vec::with_capacity(components.len());
    for (component, number) in components.iter().zip(0..) {
        component.iter().for_each(|&member| cycle_of[member as usize] = number);
        let mut waits_for = 0;
        for &callee in component.iter().flat_map(|&member| &callees[member as usize]) {
            if let Some(cycle) = cycles.get_mut(cycle_of[callee as usize] as usize)
                && cycle.callers.last() != Some(&number)
            {
                cycle.callers.push(number);
                waits_for += 1;
            }
        }
        let take = |&id: &u32| (SymbolId(id), graphs[id as usize].take().expect("in one cycle"));
        let members: Vec<_> = component.iter().map(take).collect();
        cycles.push(Cycle {
            urgency: members.iter().map(|(_, graph)| work(graph)).sum(),
            members: Mutex::new(members),
            callers: Vec::new(),
            waits_for: AtomicU32::new(waits_for),
            is_leaf: waits_for == 0,
        });
    }
    for number in (0..cycles.len()).rev() {
        let after = cycles[number].callers.iter().map(|&caller| cycles[caller as usize].urgency);
        cycles[number].urgency += after.max().unwrap_or(0);
    }
    cycles
}

struct Scheduler<'s, 'a> {
    program: &'s Program<'a>,
    watch: &'s Watch<'s>,
    stage: Stage<'s>,
    optimized: &'s Optimized,
    worlds: Worlds<'s>,
    cycles: Vec<Cycle>,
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
        let cycle = &self.cycles[number as usize];
        let members = std::mem::take(&mut *cycle.members.lock().expect("no holder panics"));
        members.into_iter().for_each(|(symbol, graph)| self.optimize(symbol, *graph));
        let is_ready =
            |&caller: &u32| self.cycles[caller as usize].waits_for.fetch_sub(1, AcqRel) == 1;
        self.release(scope, cycle.callers.iter().copied().filter(is_ready));
    }

    fn optimize(&self, symbol: SymbolId, graph: Graph) {
        let (world, work) = (self.worlds.of(self.program, symbol, &graph), work(&graph));
        let summary = self.watch.trace(self.program, symbol, "optimise", |tracer| {
            let summary = world.optimize(graph, tracer)?;
            tracer.emit_final(&summary.graph);
            Ok(summary)
        });
        if let Some(summary) = self.failures.note(symbol, summary) {
            let named = summary.graph.symbols().collect();
            self.optimized.functions[symbol.index()]
                .get_or_init(|| Box::new(Function { summary, named }));
        }
        self.stage.advance(work);
    }
}
