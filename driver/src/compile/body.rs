//! What is known of a definition once it has been read: enough to merge it, to order it and to find
//! its code in the cache, all without its graph.

use super::program::Program;
use crate::cache::{Digest, digest, with_encoded};
use brine_middle::debug::Key;
use brine_middle::{Data, Graph, Inline, Op, OptLevel, SymbolId};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use std::sync::Mutex;

/// What has been read of each symbol.
pub type Bodies = Vec<Option<Box<Body>>>;

#[derive(Serialize, Deserialize)]
pub struct Body {
    pub contents: Contents,
    /// The symbols that it names, in a fixed order and possibly repeated.
    pub named: Vec<SymbolId>,
    /// Stands for everything else in its graph or its data.
    pub digest: u128,
    /// What it must share with a definition to be merged with it, unless it must stay apart.
    pub shape: Option<u128>,
    pub description: Option<Key>,
}

#[derive(Serialize, Deserialize)]
pub enum Contents {
    Function(Sketch),
    Data(Data),
}

#[derive(Serialize, Deserialize)]
pub struct Sketch {
    /// For each of [`Body::named`], whether the function calls it.
    pub is_called: Vec<bool>,
    pub opt_level: OptLevel,
    pub may_be_inlined: bool,
    /// The text of each `asm!` that has any.
    pub templates: Vec<String>,
    pub work: u64,
    /// Absent if the sketch comes from the cache.
    #[serde(skip)]
    graph: Mutex<Option<Box<Graph>>>,
}

impl Body {
    pub fn of_function(mut graph: Graph, shape: Option<u128>) -> Self {
        graph.shrink();
        let calls = graph.nodes().filter(|&n| graph.op(n).as_call().is_some());
        let callees: FxHashSet<_> = calls.filter_map(|call| graph.callee(call)).collect();
        let templates = graph.nodes().filter_map(|n| match graph.op(n) {
            Op::Asm(asm) | Op::AsmGoto(asm) => Some(graph.asm(asm).template.clone()),
            _ => None,
        });
        let templates = templates.filter(|template| !template.is_empty()).collect();
        let mut named = Vec::new();
        graph.map_symbols(|symbol| {
            named.push(symbol);
            SymbolId(0)
        });
        let (digest, function) = (with_encoded(&graph, Digest::of_bytes), &graph.function);
        let description = function.description;
        let sketch = Sketch {
            is_called: named.iter().map(|symbol| callees.contains(symbol)).collect(),
            opt_level: function.opt_level,
            may_be_inlined: function.inline != Inline::Never
                && !function.cold
                && function.effects.may_return,
            templates,
            work: work(&graph),
            graph: Mutex::new(Some(Box::new(graph))),
        };
        Self { contents: Contents::Function(sketch), named, digest, shape, description }
    }

    pub fn of_data(mut data: Data) -> Self {
        let pointers = data.pointers.iter_mut();
        let named = pointers.map(|p| std::mem::replace(&mut p.symbol, SymbolId(0))).collect();
        Self {
            digest: digest(&data),
            contents: Contents::Data(data),
            named,
            shape: None,
            description: None,
        }
    }

    pub fn as_function(&self) -> Option<&Sketch> {
        match &self.contents {
            Contents::Function(sketch) => Some(sketch),
            Contents::Data(_) => None,
        }
    }

    pub fn as_data(&self) -> Option<&Data> {
        match &self.contents {
            Contents::Function(_) => None,
            Contents::Data(data) => Some(data),
        }
    }

    /// The symbols that it calls directly.
    pub fn callees(&self) -> impl Iterator<Item = SymbolId> {
        let is_called = self.as_function().map_or(&[][..], |sketch| &sketch.is_called);
        self.named.iter().zip(is_called).filter(|(_, is_called)| **is_called).map(|(&id, _)| id)
    }

    pub fn rename(&mut self, new: impl Fn(SymbolId) -> SymbolId) {
        self.named.iter_mut().for_each(|symbol| *symbol = new(*symbol));
        if let Contents::Data(data) = &mut self.contents {
            data.pointers.iter_mut().zip(&self.named).for_each(|(p, &symbol)| p.symbol = symbol);
        }
    }

    /// The graph, if this link has read it. Its symbols are still to be [filled in](Self::fill).
    pub fn take_graph(&self) -> Option<Graph> {
        self.as_function()?.graph.lock().expect("no holder panics").take().map(|graph| *graph)
    }

    /// Makes the function's graph name what [`Body::named`] has come to be.
    pub fn fill(&self, graph: &mut Graph) {
        let mut named = self.named.iter();
        graph.map_symbols(|_| *named.next().expect("a function is always read alike"));
    }
}

/// An estimate of the time that a function takes to compile.
pub fn work(graph: &Graph) -> u64 {
    graph.node_count() as u64
}

/// Whether the symbol's contents are known, and the optimiser may look at them.
///
/// A panic's `Location` is kept from it: one inserted line changes all those after it, and as mere
/// addresses they are bound at link time. It is a pointer to a file's name, which ends in a zero
/// byte, that name's length, a line and a column. What only looks like one is merely not folded.
pub fn is_visible_constant(program: &Program, bodies: &Bodies, symbol: SymbolId) -> bool {
    let data = |symbol: SymbolId| bodies[symbol.index()].as_ref()?.as_data();
    let is_location = |location: &Data| {
        let word = (program.target.word().bits() / 8) as usize;
        let [file] = location.pointers[..] else { return false };
        let length = location.bytes.get(word..2 * word).unwrap_or_default();
        let length = length.iter().rfold(0, |length, &byte| length << 8 | u64::from(byte));
        (file.offset, location.size) == (0, 2 * word as u64 + 8)
            && data(file.symbol).is_some_and(|name| name.size.checked_sub(1) == Some(length))
    };
    data(symbol).is_some_and(|data| {
        program.definition(symbol).is_constant && program.is_final(symbol) && !is_location(data)
    })
}
