//! The lattice's values, which are nodes of a scratch graph.
//!
//! A value of which nothing is known stands for itself, as a leaf. Everything else is an expression
//! over leaves, made by an ordinary builder: so it folds, and equal expressions are one node.

use crate::builder::Builder;
use crate::ir::*;
use crate::summary::ProgramFacts;
use rustc_hash::FxHashMap;

/// How deep one expression is followed. What lies beyond is a leaf.
const MAX_DEPTH: u32 = 12;

/// A node of the scratch graph.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Symbol(NodeId);

/// A symbol in terms of the function's own graph.
#[derive(Clone, Copy)]
pub enum Replacement {
    Constant(u64),
    Node(NodeId),
}

pub struct Symbols<'a> {
    g: &'a Graph,
    scratch: Builder<'a>,
    leaves: FxHashMap<NodeId, Symbol>,
    /// What the pinned nodes are taken to be, where that is not themselves.
    assumed: FxHashMap<NodeId, Symbol>,
    /// What follows from that for floating nodes, in this round.
    derived: FxHashMap<NodeId, Symbol>,
    /// The node that each leaf stands for, and the earliest that has each expression in this round.
    of_leaf: FxHashMap<Symbol, NodeId>,
    of_derived: FxHashMap<Symbol, NodeId>,
}

impl<'a> Symbols<'a> {
    pub fn new(g: &'a Graph, program: &'a dyn ProgramFacts) -> Self {
        Symbols {
            g,
            scratch: Builder::in_program(g.function.clone(), program, 64),
            leaves: FxHashMap::default(),
            assumed: FxHashMap::default(),
            derived: FxHashMap::default(),
            of_leaf: FxHashMap::default(),
            of_derived: FxHashMap::default(),
        }
    }

    pub fn begin_round(&mut self, is_full: bool) {
        self.derived.clear();
        self.of_derived.clear();
        if is_full {
            self.assumed.clear();
        }
    }

    /// `None` makes the node stand for itself.
    pub fn assume(&mut self, pinned: NodeId, symbol: Option<Symbol>) {
        match symbol {
            Some(symbol) => self.assumed.insert(pinned, symbol),
            None => self.assumed.remove(&pinned),
        };
    }

    pub fn assumptions(&self) -> impl Iterator<Item = (NodeId, Symbol)> {
        self.assumed.iter().map(|(&n, &symbol)| (n, symbol))
    }

    pub fn leaf(&mut self, n: NodeId) -> Symbol {
        *self.leaves.entry(n).or_insert_with(|| {
            let leaf = Symbol(self.scratch.opaque(self.g.ty(n)));
            self.of_leaf.insert(leaf, n);
            leaf
        })
    }

    pub fn of(&mut self, n: NodeId) -> Symbol {
        self.evaluate(n, MAX_DEPTH)
    }

    fn evaluate(&mut self, n: NodeId, depth: u32) -> Symbol {
        let g = self.g;
        if g.is_pinned(n) {
            return self.assumed.get(&n).copied().unwrap_or_else(|| self.leaf(n));
        } else if let Some(&symbol) = self.derived.get(&n) {
            return symbol;
        }
        // Outside loops no assumption is made, and the builder has seen all there is.
        let symbol = if !g.is_constant(n) && (depth == 0 || g.loops().depth(g.block(n)) == 0) {
            self.leaf(n)
        } else {
            let inputs = g.inputs(n).iter().map(|&n| self.evaluate(n, depth.saturating_sub(1)).0);
            let inputs: Values = inputs.collect();
            Symbol(self.scratch.flagged(g.op(n), g.ty(n), &inputs, g.flags(n)))
        };
        self.derived.insert(n, symbol);
        let earliest = self.of_derived.entry(symbol).or_insert(n);
        if g.block(n) < g.block(*earliest) {
            *earliest = n;
        }
        symbol
    }

    pub fn as_const(&self, symbol: Symbol) -> Option<u64> {
        self.scratch.as_const(symbol.0)
    }

    pub fn is_undefined(&self, symbol: Symbol) -> bool {
        self.scratch.op(symbol.0) == Op::Undef
    }

    /// How to have the symbol's value strictly above a join, if it exists there. That is the guard for
    /// an edge that passes no value: the others' may depend on something that is made inside the
    /// loop, or on only some of the paths.
    pub fn above(&self, symbol: Symbol, join: BlockId) -> Option<Replacement> {
        let g = self.g;
        let node = || {
            let n = *self.of_leaf.get(&symbol).or_else(|| self.of_derived.get(&symbol))?;
            g.dominates(g.block(n), g.idom(join)).then_some(Replacement::Node(n))
        };
        self.as_const(symbol).map(Replacement::Constant).or_else(node)
    }
}
