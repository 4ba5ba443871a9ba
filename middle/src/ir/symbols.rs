//! The symbols that a graph names, and what is left of it without them.

use super::*;
use std::hash::{Hash, Hasher};

impl Graph {
    /// Every symbol that the function names, in a fixed order and possibly repeated.
    pub fn symbols(&self) -> impl Iterator<Item = SymbolId> {
        let named = self.nodes.iter().filter_map(|node| match node.op {
            Op::Address(symbol) | Op::WeakAddress(symbol) | Op::ThreadLocal(symbol) => Some(symbol),
            _ => None,
        });
        named.chain(self.function.personality)
    }

    /// Renames symbols, for instance to the representatives of identical functions.
    pub fn map_symbols(&mut self, mut map: impl FnMut(SymbolId) -> SymbolId) {
        for node in &mut self.nodes {
            if let Op::Address(symbol) | Op::WeakAddress(symbol) | Op::ThreadLocal(symbol) =
                &mut node.op
            {
                *symbol = map(*symbol);
            }
        }
        self.function.personality = self.function.personality.map(map);
    }

    /// Sets the scope of each `asm!` that has text.
    pub fn set_assembly_scope(&mut self, scope: u64) {
        for asm in self.asms.iter_mut().filter(|asm| !asm.template.is_empty()) {
            std::sync::Arc::make_mut(asm).scope = scope;
        }
    }

    /// Offers each direct callee to `bind`. By answering true, the caller undertakes to optimise
    /// that function before this one, or in one cycle with it.
    pub fn bind_calls(&mut self, mut bind: impl FnMut(SymbolId) -> bool) {
        for n in self.nodes() {
            if let Some(call) = self.op(n).as_call() {
                self.calls[call.index()].bound = self.callee(n).is_some_and(&mut bind);
            }
        }
    }

    /// Whether any Call or Invoke has a description that passes `test`.
    pub fn has_call(&self, test: impl Fn(&Call) -> bool) -> bool {
        // The table may also hold calls that have been dropped.
        self.calls.iter().any(&test)
            && self.nodes().filter_map(|n| self.op(n).as_call()).any(|id| test(self.call(id)))
    }

    /// Hashes everything but the identity of symbols, and debug data. Two graphs do the same if they
    /// feed `state` alike and their [`symbols`](Self::symbols) are pairwise equivalent.
    pub fn hash_structure(&self, state: &mut impl Hasher) {
        let personality = self.function.personality.map(|_| SymbolId(0));
        Function { personality, description: None, ..self.function.clone() }.hash(state);
        for n in self.nodes() {
            match self.op(n) {
                op @ (Op::Address(_) | Op::WeakAddress(_) | Op::ThreadLocal(_)) => {
                    std::mem::discriminant(&op).hash(state)
                }
                op => op.hash(state),
            }
            (self.ty(n), self.flags(n), self.block(n), self.inputs(n)).hash(state);
        }
        // Who else calls a callee differs from crate to crate, and only guides the inliner.
        for call in &self.calls {
            Call { sole_caller: false, sole_in_module: false, all_calls: 0, ..call.clone() }
                .hash(state);
        }
        (&self.slots, &self.switches, &self.asms).hash(state);
    }
}
