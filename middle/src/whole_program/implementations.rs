//! Guarded devirtualisation: a call through a vtable's slot becomes direct, and so can be inlined, if
//! only one function in the program's tables fits that slot.
//!
//! Bitcode does not say which constants are vtables, nor of which trait. So a function *fits* a call
//! if any constant holds it at the offset of the call's load, and it has the call's signature.
//!
//! That is only a guess, so the call is [guarded](crate::rewrite::guessing).

use crate::Target;
use crate::ir::*;
use crate::phases::is_often_inlined;
use crate::rewrite::guessing::{Guess, guard_calls};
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
    pub fn new<'d>(
        constants: impl Iterator<Item = &'d Data>,
        graphs: &[Option<Box<Graph>>],
    ) -> Self {
        let mut found = FxHashMap::<Method, Option<SymbolId>>::default();
        for pointer in constants.flat_map(|data| &data.pointers) {
            let Some(Graph { function, .. }) = graphs[pointer.symbol.index()].as_deref() else {
                continue;
            };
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
        if g.function.cold {
            return g;
        }
        let guess = |callee| Guess { callee, likelihood: Likelihood::Likely, heats: [None; 2] };
        let guesses =
            g.nodes().filter_map(|n| Some((n, vec![guess(self.guess(&g, n)?)]))).collect();
        guard_calls(g, guesses, target)
    }

    fn guess(&self, g: &Graph, n: NodeId) -> Option<SymbolId> {
        let (call, pointer) = (g.call(g.op(n).as_call()?), g.input(n, 1));
        // Where a profile has seen the call, it has made the guesses.
        if !Guess::is_allowed(g, n) || call.heat.is_some() || !matches!(g.op(pointer), Op::Load(_))
        {
            return None;
        }
        let offset = u64::try_from(g.split_address(g.input(pointer, 1)).1).ok()?;
        let guess = self.0.get(&method(offset, &call.signature));
        guess.copied().filter(|_| !g.frequencies().is_cold(g.block(n)))
    }
}
