//! What is known of a definition once it has been read: enough to merge it, to order it and to find
//! its code in the cache, all without its graph.

use super::Program;
use crate::cache::{Cache, Digest, digest};
use brine_middle::analysis::failures::symbols_only_for_failures;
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
    /// The symbols that it refers to, in a fixed order and possibly repeated.
    pub references: Vec<SymbolId>,
    /// A hash of its graph or its data that ignores symbol ids.
    #[serde(with = "crate::cache::as_bytes")]
    pub digest: u128,
    /// A hash of what it must share with a definition to be merged with it, unless it must stay apart.
    #[serde(with = "crate::cache::as_bytes::optional")]
    pub local_hash: Option<u128>,
    pub description: Option<Key>,
    pub naming: Naming,
}

/// What the search for a test's reach needs to know of a definition's name and section.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Naming {
    pub digest: u64,
    pub reads_lines: bool,
}

#[derive(Serialize, Deserialize)]
pub enum Contents {
    Function(Function),
    Data(Data),
}

#[derive(Serialize, Deserialize)]
pub struct Function {
    /// For each of [`Body::references`], whether the function calls it.
    pub is_called: Vec<bool>,
    /// The positions among those that it needs only in order to fail, in order. It is empty unless
    /// the function is to be small.
    only_for_failures: Vec<u32>,
    pub opt_level: OptLevel,
    pub may_be_inlined: bool,
    /// Whether it is cold and never returns, as those are that start a panic.
    pub is_fatal: bool,
    /// The text of each `asm!` that has any.
    pub templates: Vec<String>,
    /// Theirs, which is known only when the whole program has been read.
    #[serde(skip)]
    scope: u64,
    /// Whether a script places it apart, which its module cannot tell.
    #[serde(skip)]
    is_placed: bool,
    pub work: u64,
    /// Absent if the body comes from the cache.
    #[serde(skip)]
    graph: Mutex<Option<Box<Graph>>>,
}

impl Body {
    pub fn of_function(mut graph: Graph, local_hash: Option<u128>, cache: &Cache) -> Self {
        graph.shrink();
        let calls = graph.nodes().filter(|&n| graph.op(n).as_call().is_some());
        let callees: FxHashSet<_> = calls.filter_map(|call| graph.callee(call)).collect();
        let templates = graph.nodes().filter_map(|n| match graph.op(n) {
            Op::Asm(asm) | Op::AsmGoto(asm) => Some(graph.asm(asm).template.clone()),
            _ => None,
        });
        let templates = templates.filter(|template| !template.is_empty()).collect();
        let is_for_size = graph.function.opt_level.is_for_size();
        let for_failures =
            if is_for_size { symbols_only_for_failures(&graph) } else { Default::default() };
        let mut references = Vec::new();
        graph.map_symbols(|symbol| {
            references.push(symbol);
            SymbolId(0)
        });
        let (digest, function) = (cache.with_encoded(&graph, Digest::of_bytes), &graph.function);
        let description = function.description;
        let function = Function {
            is_called: references.iter().map(|symbol| callees.contains(symbol)).collect(),
            only_for_failures: (0..references.len() as u32)
                .filter(|&at| for_failures.contains(&references[at as usize]))
                .collect(),
            opt_level: function.opt_level,
            may_be_inlined: function.inline != Inline::Never
                && !function.cold
                && function.effects.may_return,
            is_fatal: function.cold && !function.effects.may_return,
            templates,
            scope: 0,
            is_placed: false,
            work: work(&graph),
            graph: Mutex::new(Some(Box::new(graph))),
        };
        Self {
            contents: Contents::Function(function),
            references,
            digest,
            local_hash,
            description,
            naming: Naming::default(),
        }
    }

    pub fn of_data(mut data: Data) -> Self {
        let pointers = data.pointers.iter_mut();
        let references = pointers.map(|p| std::mem::replace(&mut p.symbol, SymbolId(0))).collect();
        Self {
            digest: digest((
                data.size,
                Digest::of_bytes(&data.bytes),
                &data.pointers,
                &data.undefined,
            )),
            contents: Contents::Data(data),
            references,
            local_hash: None,
            description: None,
            naming: Naming::default(),
        }
    }

    pub fn as_function(&self) -> Option<&Function> {
        match &self.contents {
            Contents::Function(function) => Some(function),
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
        let is_called = self.as_function().map_or(&[][..], |function| &function.is_called);
        self.references
            .iter()
            .zip(is_called)
            .filter(|(_, is_called)| **is_called)
            .map(|(&id, _)| id)
    }

    /// The symbols that it refers to, without those that it needs only in order to fail.
    pub fn references_without_failures(&self) -> impl Iterator<Item = SymbolId> {
        let left_out = self.as_function().map_or(&[][..], |function| &function.only_for_failures);
        let numbered = self.references.iter().zip(0..);
        numbered.filter(|(_, at)| left_out.binary_search(at).is_err()).map(|(&id, _)| id)
    }

    pub fn map_symbols(&mut self, new: impl Fn(SymbolId) -> SymbolId) {
        self.references.iter_mut().for_each(|symbol| *symbol = new(*symbol));
        if let Contents::Data(data) = &mut self.contents {
            data.pointers
                .iter_mut()
                .zip(&self.references)
                .for_each(|(p, &symbol)| p.symbol = symbol);
        }
    }

    /// Gives a function's `asm!` their scope. The hashes then tell it from its equals in other scopes.
    pub fn set_scope(&mut self, scope: u64) {
        if let Contents::Function(function) = &mut self.contents {
            function.scope = scope;
            self.digest = digest((self.digest, scope));
            self.local_hash = self.local_hash.map(|hash| digest((hash, scope)));
        }
    }

    /// Makes it as if it had a section of its own: it merges with nothing, and a function has other
    /// keys in the cache.
    pub fn set_placed(&mut self) {
        self.local_hash = None;
        if let Contents::Function(function) = &mut self.contents {
            function.is_placed = true;
            self.digest = digest((self.digest, "placed"));
        }
    }

    /// Has a function compiled at this level, under other keys in the cache.
    pub fn set_opt_level(&mut self, level: OptLevel) {
        if let Contents::Function(function) = &mut self.contents {
            function.opt_level = level;
            self.digest = digest((self.digest, level));
        }
    }

    /// The graph, if this compilation has read it. Its symbols are still to be [filled in](Self::fill).
    pub fn take_graph(&self) -> Option<Graph> {
        self.as_function()?.graph.lock().expect("no holder panics").take().map(|graph| *graph)
    }

    /// Makes the function's graph refer to what [`Body::references`] has come to be, and gives
    /// it its scope, its placement and its level.
    pub fn fill(&self, graph: &mut Graph) {
        let mut references = self.references.iter();
        graph.map_symbols(|_| *references.next().expect("a function is always read alike"));
        if let Some(function) = self.as_function() {
            graph.function.has_own_section |= function.is_placed;
            graph.function.opt_level = function.opt_level;
        }
        if let Some(&Function { scope: scope @ 1.., .. }) = self.as_function() {
            graph.set_assembly_scope(scope);
        }
    }
}

/// Whether the data looks like a panic's `Location`: a pointer to a file's name, which ends in a zero
/// byte, that name's length, a line and a column.
pub fn is_location(program: &Program, bodies: &Bodies, data: &Data) -> bool {
    let Some(length) = name_length_of_location(program, data) else { return false };
    let name = bodies[data.pointers[0].symbol.index()].as_ref().and_then(|name| name.as_data());
    name.is_some_and(|name| name.size.checked_sub(1) == Some(length))
}

/// `None` unless the data has the shape of a `Location`.
pub fn name_length_of_location(program: &Program, data: &Data) -> Option<u64> {
    let word = program.platform.architecture.word_bytes() as usize;
    let [file] = data.pointers[..] else { return None };
    let length = data.bytes.get(word..2 * word).unwrap_or_default();
    let length = length.iter().rfold(0, |length, &byte| length << 8 | u64::from(byte));
    ((file.offset, data.size) == (0, 2 * word as u64 + 8)).then_some(length)
}

/// An estimate of the time that a function takes to compile.
pub fn work(graph: &Graph) -> u64 {
    graph.node_count() as u64
}
