//! What a whole program does with each of its symbols.
//!
//! Constant arguments are found optimistically, as in interprocedural constant propagation: a
//! parameter that is only handed on, even round a recursion, passes on what is known of it.

use crate::ir::*;
use crate::phases::has_fixed_signature;

pub struct Census {
    /// By symbol.
    usages: Vec<Usage>,
}

#[derive(Clone, Default)]
struct Usage {
    /// It may be used in ways that are not listed here.
    is_open: bool,
    is_read: bool,
    is_written: bool,
    /// Present for a function.
    callers: Option<Callers>,
}

/// What all the calls of a function have in common.
#[derive(Clone)]
pub(crate) struct Callers {
    pub count: u32,
    pub arguments: Vec<Argument>,
    /// For each result, whether any call takes it.
    pub take_results: Vec<bool>,
}

/// What a parameter receives, from the least to the most general.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Argument {
    Poison,
    Number(u64),
    /// With an offset.
    Address(SymbolId, i64),
    Varies,
}

impl Argument {
    fn join(self, other: Argument) -> Argument {
        match (self, other) {
            (Argument::Poison, only) | (only, Argument::Poison) => only,
            _ if self == other => self,
            _ => Argument::Varies,
        }
    }
}

/// A function, and the position of one of its parameters.
type Parameter = (SymbolId, usize);

impl Census {
    /// `graphs` has each symbol's function, if it is one. `open` lists what is named by anything
    /// else: by data, by assembly, or from outside the program.
    pub fn new(graphs: &[Option<Box<Graph>>], open: impl IntoIterator<Item = SymbolId>) -> Census {
        let usage = |graph: &Option<Box<Graph>>| Usage {
            callers: graph.as_deref().map(Callers::none),
            ..Usage::default()
        };
        let mut census = Census { usages: graphs.iter().map(usage).collect() };
        open.into_iter().for_each(|symbol| census.usages[symbol.index()].is_open = true);
        let mut handed_on = Vec::new();
        for (index, graph) in graphs.iter().enumerate() {
            if let Some(graph) = graph {
                census.add_function(SymbolId::new(index), graph, graphs, &mut handed_on);
            }
        }
        census.propagate(handed_on);
        census
    }

    /// Whether the symbol is data whose bytes stay as they start.
    pub fn is_never_written(&self, symbol: SymbolId) -> bool {
        let usage = &self.usages[symbol.index()];
        !usage.is_open && !usage.is_written && usage.callers.is_none()
    }

    pub(super) fn is_never_read(&self, symbol: SymbolId) -> bool {
        let usage = &self.usages[symbol.index()];
        !usage.is_open && !usage.is_read && usage.callers.is_none()
    }

    /// `None` unless the symbol is a closed function.
    pub(super) fn callers(&self, symbol: SymbolId) -> Option<&Callers> {
        let usage = &self.usages[symbol.index()];
        usage.callers.as_ref().filter(|_| !(usage.is_open || usage.is_read || usage.is_written))
    }

    fn add_function(
        &mut self,
        symbol: SymbolId,
        g: &Graph,
        graphs: &[Option<Box<Graph>>],
        handed_on: &mut Vec<(Parameter, Parameter)>,
    ) {
        // A debugger is to find such a function, and what it uses, as the source has them.
        if g.function.opt_level == OptLevel::O0 {
            return g
                .symbols()
                .chain([symbol])
                .for_each(|it| self.usages[it.index()].is_open = true);
        }
        g.function.personality.inspect(|routine| self.usages[routine.index()].is_open = true);
        let globals = globals_addressed(g);
        for n in g.nodes().filter(|&n| !g.op(n).is_hint()) {
            match g.op(n) {
                Op::WeakAddress(it) | Op::ThreadLocal(it) => self.usages[it.index()].is_open = true,
                Op::Result(position) => self.add_result(g, g.input(n, 0), position as usize),
                _ => {}
            }
            for (position, input) in g.inputs(n).iter().enumerate() {
                let Some(global) = globals[input.index()] else { continue };
                let usage = &mut self.usages[global.index()];
                match (g.op(n), position) {
                    (Op::Offset, 0) => {}
                    (Op::Load(_) | Op::AtomicLoad(_, Width::Bytes(_)), 1)
                    | (Op::Copy(_) | Op::Move(_), 2) => usage.is_read = true,
                    (Op::Store(_) | Op::Copy(_) | Op::Move(_) | Op::Fill(_), 1) => {
                        usage.is_written = true
                    }
                    (Op::Call(_) | Op::Invoke(..), 1)
                        if graphs[global.index()].as_ref().is_some_and(|it| suits(g, n, it)) =>
                    {
                        let callers = usage.callers.as_mut().expect("it is a function");
                        callers
                            .add(g, n, |from, to| handed_on.push(((symbol, from), (global, to))));
                    }
                    _ => usage.is_open = true,
                }
            }
        }
    }

    fn add_result(&mut self, g: &Graph, effect: NodeId, position: usize) {
        let callee = g.op(effect).as_call().and_then(|_| g.callee(effect));
        let callers = callee.and_then(|callee| self.usages[callee.index()].callers.as_mut());
        if let Some(is_taken) = callers.and_then(|it| it.take_results.get_mut(position)) {
            *is_taken = true;
        }
    }

    /// Each pair says that the first parameter is passed as the second.
    fn propagate(&mut self, mut handed_on: Vec<(Parameter, Parameter)>) {
        handed_on.sort_unstable();
        handed_on.dedup();
        let mut pending: Vec<Parameter> = handed_on.iter().map(|pair| pair.0).collect();
        pending.dedup();
        while let Some(from) = pending.pop() {
            let passed = self.callers(from.0).map_or(Argument::Varies, |it| it.arguments[from.1]);
            let first = handed_on.partition_point(|pair| pair.0 < from);
            for &(_, to) in handed_on[first..].iter().take_while(|pair| pair.0 == from) {
                let callers = self.usages[to.0.index()].callers.as_mut().expect("it is called");
                let joined = callers.arguments[to.1].join(passed);
                if std::mem::replace(&mut callers.arguments[to.1], joined) != joined {
                    pending.push(to);
                }
            }
        }
    }
}

impl Callers {
    fn none(g: &Graph) -> Callers {
        // A parameter that stays keeps its promises. If it is `no_alias`, the callees that it is
        // handed on to must not come to reach its object by a constant address.
        let receives = if has_fixed_signature(g) { Argument::Varies } else { Argument::Poison };
        let signature = &g.function.signature;
        Callers {
            count: 0,
            arguments: vec![receives; signature.params.len()],
            take_results: vec![false; signature.results.len()],
        }
    }

    /// `hand_on` is told of each parameter of the caller that is an argument, by their positions.
    fn add(&mut self, g: &Graph, call: NodeId, mut hand_on: impl FnMut(usize, usize)) {
        self.count += 1;
        for (position, &argument) in g.arguments(call).iter().enumerate() {
            let (base, offset) = g.split_address(argument);
            let passed = match g.op(base) {
                Op::Address(symbol) => Argument::Address(symbol, offset),
                _ if base != argument || g.ty(argument).is_vector() => Argument::Varies,
                Op::Const(bits) => Argument::Number(bits),
                Op::Undef => continue,
                Op::Param(own) => {
                    hand_on(own as usize, position);
                    continue;
                }
                _ => Argument::Varies,
            };
            self.arguments[position] = self.arguments[position].join(passed);
        }
    }
}

/// Whether a call could be replaced by a wrapper of this callee.
fn suits(g: &Graph, n: NodeId, callee: &Graph) -> bool {
    let call = g.call(g.op(n).as_call().expect("a call"));
    g.callee(n).is_some()
        && call.signature.passes_like(&callee.function.signature)
        && !(call.must_tail || call.returns_twice)
        && g.function.features.contains(callee.function.features)
}

/// For each node, the global that it visibly points into.
pub(super) fn globals_addressed(g: &Graph) -> Vec<Option<SymbolId>> {
    let mut globals = Vec::with_capacity(g.node_count());
    for n in g.nodes() {
        globals.push(match g.op(n) {
            Op::Address(symbol) => Some(symbol),
            Op::Offset => globals[g.input(n, 0).index()],
            _ => None,
        });
    }
    globals
}
