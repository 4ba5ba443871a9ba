//! Interprocedural optimisation for a program that is seen whole: constant arguments, unused
//! arguments and results, statics that are never written or never read, and methods that have one
//! [implementation](Implementations).
//!
//! # Method
//!
//! A [`Census`] lists what every function does with every symbol. A symbol is *closed* if the census
//! has seen all its uses: nothing outside the program names it, and its address goes only into
//! direct calls, plain accesses or atomic loads. What the census shows is then written into the graphs:
//!
//! 1. [`Census::narrow`] gives a closed function a better signature, as `scalarize` does, but under
//!    its own symbol. A *wrapper* says how a call of the old signature becomes one of the new.
//! 2. [`Census::apply`] inlines those wrappers, drops the writes to statics that nothing reads, and
//!    tells each call how many others its callee has.
//!
//! The result is again a program of self-contained graphs, which the ordinary pipeline optimises
//! further. So no phase asks about the whole program, and a graph's hash covers all that it rests on.
//!
//! ```text
//! fn f(a, b, c) { return a * b }           fn f(a) { return a * 3 }
//! f(x, 3, y); f(z, 3, w)             =>    f(x); f(z)
//! ```
//!
//! # Why it is a refinement
//!
//! Both steps together refine the program, as seen from its open symbols. Between them it is not one.
//!
//! - A parameter that every call gives one constant, or poison, is refined by that constant. Each
//!   function that handed it on has lost its own parameter too, and with it any `no_alias` promise.
//! - A result that no call takes is not observed.
//! - A wrapper and its narrowed function do what the old function did. Inlining it changes nothing.
//! - Only addresses that visibly derive from a closed static have its provenance. So if none of them
//!   is written through, its bytes never change, and if none is read through, nobody sees a write.
//! - An atomic load of bytes that never change reads no store, so it synchronises with nothing.

mod census;
mod implementations;

pub use census::Census;
pub(crate) use census::{Argument, Callers};
pub use implementations::Implementations;

use crate::ir::*;
use crate::phase_man::Context;
use crate::phases::narrowed;
use crate::rewrite::inlining::inline_calls;
use crate::rewrite::{Copier, Rewrite, rebuild};
use crate::{NoProgramFacts, ProgramFacts, Target};
use census::globals_addressed;
use rustc_hash::FxHashMap;

/// A function with a new signature.
pub struct Narrowed {
    pub graph: Graph,
    /// It has the old signature, and calls the new function.
    pub wrapper: Graph,
}

impl Census {
    /// `None` if the function is open, or its signature is as good as it can be.
    pub fn narrow(&self, symbol: SymbolId, graph: &Graph, target: &dyn Target) -> Option<Narrowed> {
        narrowed(graph, symbol, self.callers(symbol)?, &Context::new(target, &NoProgramFacts, &()))
    }

    /// Brings a function, narrowed or not, into line with the others. It must be applied to all.
    pub fn apply<'w>(
        &self,
        mut graph: Graph,
        wrapper_of: impl Fn(SymbolId) -> Option<&'w Graph>,
        target: &dyn Target,
    ) -> Graph {
        let context = Context::new(target, &NoProgramFacts, &());
        let is_idle = self.idle_effects(&graph);
        if is_idle.contains(&true) {
            graph = rebuild(&graph, &context, |_| Remover { is_idle }).0;
        }
        let calls = graph.nodes().filter(|&n| graph.op(n).as_call().is_some());
        let wrappers: FxHashMap<_, _> =
            calls.filter_map(|n| Some((n, wrapper_of(graph.callee(n)?)?))).collect();
        if !wrappers.is_empty() {
            graph = inline_calls(&graph, wrappers, &context);
        }
        graph.count_calls(|callee| self.callers(callee).map(|callers| callers.count));
        // A static that it loads from may have become constant, and callees may promise more.
        graph.unsettled = true;
        graph
    }

    /// For each node, whether it is a write to a static that nothing reads, or an atomic load from
    /// one that nothing writes.
    fn idle_effects(&self, g: &Graph) -> Vec<bool> {
        let globals = globals_addressed(g);
        let global = |n: NodeId| globals[g.input(n, 1).index()];
        let is_idle = |n: NodeId| match g.op(n) {
            Op::Store(_) | Op::Copy(_) | Op::Move(_) | Op::Fill(_) => {
                global(n).is_some_and(|it| self.is_never_read(it))
            }
            Op::AtomicLoad(..) => global(n).is_some_and(|it| self.is_never_written(it)),
            _ => false,
        };
        g.nodes().map(is_idle).collect()
    }
}

impl Graph {
    /// A graph is *quiet* if it has been through the pipeline, and nothing that it rests on has changed.
    /// The next round then runs only the phases that look at other functions, until one of them has an
    /// effect. A rebuild gives a graph that is not quiet. The mark only saves time: any graph is right.
    pub fn set_quiet(&mut self, is_quiet: bool) {
        self.is_quiet = is_quiet && !self.unsettled;
    }

    /// Whether a rebuild would give a call more promises, or spare it an argument.
    pub(crate) fn learns_from_callees(&self, program: &dyn ProgramFacts) -> bool {
        self.nodes().any(|n| {
            let Some(promises) = self.callee_summary(n, program).map(|it| &it.promises) else {
                return false;
            };
            let call = self.call(self.op(n).as_call().expect("it has a callee"));
            let mut refined = call.clone();
            promises.refine(&mut refined);
            let mut arguments = self.arguments(n).iter().enumerate();
            refined != *call
                || arguments
                    .any(|(at, &it)| promises.unused.contains(at) && self.op(it) != Op::Undef)
        })
    }

    /// Promises that none of the function's calls unwinds, so that its landing pads go.
    pub fn rule_out_unwinding(&mut self) {
        self.function.effects.may_unwind = false;
        self.calls.iter_mut().for_each(|call| call.effects.may_unwind = false);
        self.unsettled = true;
    }

    /// Tells each direct call how many calls its callee has in the whole program, if those are all
    /// its uses. It also lets the inliner judge the call anew.
    pub fn count_calls(&mut self, count: impl Fn(SymbolId) -> Option<u32>) {
        for n in self.nodes() {
            let Some(id) = self.op(n).as_call() else { continue };
            let count = self.callee(n).and_then(&count).and_then(|count| u8::try_from(count).ok());
            let call = &mut self.calls[id.index()];
            call.all_calls = count.filter(|&count| count <= Call::MAX_COUNTED).unwrap_or(0);
            (call.sole_caller, call.sole_in_module) = (count == Some(1), false);
            if call.sole_caller || self.function.opt_level.is_for_size() {
                call.depth = 0;
            }
        }
    }
}

struct Remover {
    is_idle: Vec<bool>,
}

impl Rewrite for Remover {
    fn node(&mut self, copier: &mut Copier, n: NodeId) {
        let old = copier.old;
        match old.op(n) {
            _ if !self.is_idle[n.index()] => copier.copy_node(n),
            Op::AtomicLoad(..) => {
                let (ty, address) = (old.result_types(n)[0], copier.value(old.input(n, 1)));
                let value = copier.b.load(ty, address, Align::new(ty.bytes().into()));
                copier.set_results(n, [value].into_iter().collect());
            }
            _ => copier.skip_effect(n),
        }
    }
}
