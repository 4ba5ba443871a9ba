//! Guarded devirtualisation: a call through a vtable's slot becomes direct, and so can be inlined, if
//! only one function in the program's tables fits that slot.
//!
//! ```text
//! m = load vtable + 24            if m == @Circle::area { @Circle::area(x) }
//! m(x)                      =>    else { m(x) }
//! ```
//!
//! Bitcode does not say which constants are vtables, nor of which trait. So a function *fits* a call
//! if any constant holds it at the offset of the call's load, and it has the call's signature.
//!
//! That is only a guess, and the test makes it a refinement: both arms make the call that was made
//! before. The branch is defined, since a call of a poison address is not.

use crate::builder::{Builder, Label};
use crate::ir::*;
use crate::phase_man::Context;
use crate::phases::is_often_inlined;
use crate::rewrite::{Copier, Rewrite, rebuild};
use crate::{NoProgramFacts, Target};
use rustc_hash::FxHashMap;

/// The words of a vtable before its methods: the destructor, the size and the alignment.
const HEADER_WORDS: u64 = 3;

/// An offset in a table, with the types of the parameters and of the results.
type Method = (u64, [Vec<Type>; 2]);

fn method(offset: u64, signature: &Signature) -> Method {
    let types = |params: &Vec<Param>| params.iter().map(|param| param.ty).collect();
    (offset, [&signature.params, &signature.results].map(types))
}

/// The one function that fits each method, where there is one and it is small enough to be inlined.
#[derive(Default)]
pub struct Implementations(FxHashMap<Method, SymbolId>);

impl Implementations {
    /// `graphs` has each symbol's function, if it is one.
    pub fn new<'d>(constants: impl Iterator<Item = &'d Data>, graphs: &[Option<Graph>]) -> Self {
        let mut found = FxHashMap::<Method, Option<SymbolId>>::default();
        for pointer in constants.flat_map(|data| &data.pointers) {
            let Some(Graph { function, .. }) = &graphs[pointer.symbol.index()] else { continue };
            if pointer.offset >= HEADER_WORDS * u64::from(function.word.bytes()) {
                let only = found.entry(method(pointer.offset, &function.signature));
                only.or_insert(Some(pointer.symbol)).take_if(|only| *only != pointer.symbol);
            }
        }
        let is_small = |symbol: &SymbolId| {
            graphs[symbol.index()]
                .as_ref()
                .is_some_and(|g| g.function.inline != Inline::Never && is_often_inlined(g))
        };
        Self(found.into_iter().filter_map(|(key, it)| Some((key, it.filter(is_small)?))).collect())
    }

    /// Gives the function's calls their direct arms, if it is optimised for speed.
    pub fn guard(&self, g: Graph, target: &dyn Target) -> Graph {
        if !matches!(g.function.opt_level, OptLevel::O2 | OptLevel::O3) || g.function.cold {
            return g;
        }
        let guesses: FxHashMap<_, _> =
            g.nodes().filter_map(|n| Some((n, self.guess(&g, n)?))).collect();
        if guesses.is_empty() {
            return g;
        }
        rebuild(&g, &Context::new(target, &NoProgramFacts, &()), |_| Guard { guesses }).0
    }

    fn guess(&self, g: &Graph, n: NodeId) -> Option<SymbolId> {
        let (call, pointer) = (g.call(g.op(n).as_call()?), g.input(n, 1));
        let is_ordinary = call.effects.may_return && !(call.must_tail || call.returns_twice);
        if !(is_ordinary && matches!(g.op(pointer), Op::Load(_))) {
            return None;
        }
        let offset = u64::try_from(g.split_address(g.input(pointer, 1)).1).ok()?;
        let guess = self.0.get(&method(offset, &call.signature));
        guess.copied().filter(|_| !g.frequencies().is_cold(g.block(n)))
    }
}

struct Guard {
    guesses: FxHashMap<NodeId, SymbolId>,
}

impl Rewrite for Guard {
    fn node(&mut self, copier: &mut Copier, n: NodeId) {
        match self.guesses.get(&n) {
            None => copier.copy_node(n),
            Some(&guess) => {
                let results = call_either(copier, n, guess, None);
                copier.set_results(n, results);
            }
        }
    }

    fn terminator(&mut self, copier: &mut Copier, block: BlockId) {
        let (old, n) = (copier.old, copier.old.terminator(block));
        match (old.op(n), self.guesses.get(&n), old.successors(block)) {
            (Op::Invoke(_, handler), Some(&guess), &[normal, pad]) => {
                let results = call_either(copier, n, guess, Some((copier.label(pad), handler)));
                copier.jump(normal, &results);
            }
            _ => copier.copy_terminator(block, self),
        }
    }
}

/// Makes the old call `n` in two arms, and returns the results of their join.
fn call_either(
    copier: &mut Copier,
    n: NodeId,
    guess: SymbolId,
    unwound: Option<(Label, Handler)>,
) -> Values {
    let old = copier.old;
    let call = Call { depth: 0, ..old.call(old.op(n).as_call().expect("a call")).clone() };
    let (pointer, arguments) = (copier.value(old.input(n, 1)), copier.values(old.arguments(n)));
    let b: &mut Builder = copier.b;
    let (known, returned) = (b.address(Op::Address(guess)), b.label());
    let is_known = b.cmp(Cond::Eq, pointer, known);
    for (arm, callee) in b.branch(is_known, Likelihood::Likely).into_iter().zip([known, pointer]) {
        let Some(arm) = arm else { continue };
        b.resume_in(arm);
        let results = match unwound {
            None => b.plain_call(call.clone(), callee, &arguments),
            Some((outer_pad, handler)) => {
                let invoked = b.invoke(call.clone(), callee, &arguments, handler);
                if let Some((pad, exception)) = invoked.unwind {
                    b.resume_in(pad);
                    b.jump(outer_pad, &[exception]);
                }
                b.resume_in(invoked.normal);
                invoked.results
            }
        };
        b.jump(returned, &results);
    }
    b.enter(returned).expect("one arm at least is taken")
}
