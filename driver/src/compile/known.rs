//! What the optimiser may know of the program: its constants, and the functions that are done.

use super::body::{Bodies, Body, is_visible_constant, work};
use super::inquiry::{Answer, Answers, Numbering, Outcome, Question, note};
use super::program::Program;
use crate::cache::{Digest, decode, with_encoded};
use brine_middle::{Data, Graph, OptLevel, Pipeline, Summary, SymbolId, World};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use std::sync::OnceLock;

pub struct Known {
    /// Of what the roots lead to.
    pub bodies: Bodies,
    pub traits: Vec<Traits>,
    pub may_bind: Vec<bool>,
    pub functions: Vec<OnceLock<Box<Optimized>>>,
}

/// What is asked of a symbol at every mention, kept small so that all of them fit the CPU's cache.
/// The default is that of a symbol without a body.
#[derive(Clone, Copy, Default)]
pub struct Traits {
    /// Its crate's position.
    pub owner: u32,
    /// An estimate of the time that it takes to compile.
    pub work: u32,
    pub is_function: bool,
    /// It is a function whose body says what it will be when the program runs.
    pub is_final: bool,
    /// Its body comes from a precompiled library, which also has its machine code.
    pub is_external: bool,
    /// It is a function at opt-level 0.
    pub is_unoptimized: bool,
    /// It is data that the optimiser may look at.
    pub is_constant: bool,
    pub names_others: bool,
}

/// An optimised function. One from the cache is decoded only if something has to be compiled that
/// calls it, or if its own machine code is missing.
pub struct Optimized {
    /// Stands for all but the identity of its symbols.
    pub digest: u128,
    /// The distinct symbols that it still names.
    pub symbols: Vec<SymbolId>,
    /// The function itself, and its inner function if it has one.
    pub parts: Vec<Part>,
    encoded: Option<&'static [u8]>,
    summary: OnceLock<Box<Summary>>,
}

/// What is needed of a graph before its code is generated.
#[derive(Clone, Serialize, Deserialize)]
pub struct Part {
    /// Positions in [`Optimized::symbols`].
    named: Vec<u32>,
    pub work: u64,
    pub has_asm: bool,
}

/// An [`Optimized`] in the cache.
#[derive(Serialize, Deserialize)]
pub struct Entry<'e> {
    digest: u128,
    parts: Vec<Part>,
    #[serde(with = "serde_bytes")]
    summary: &'e [u8],
}

impl Known {
    pub fn new(program: &Program, bodies: Bodies) -> Self {
        let symbols = (0..bodies.len()).into_par_iter().map(SymbolId::new);
        Self {
            traits: symbols.map(|id| Traits::new(program, &bodies, id)).collect(),
            may_bind: Vec::new(),
            functions: bodies.iter().map(|_| OnceLock::new()).collect(),
            bodies,
        }
    }

    pub fn body(&self, symbol: SymbolId) -> Option<&Body> {
        self.bodies.get(symbol.index())?.as_deref()
    }

    /// The function that a symbol is a part of, if that is done, and the number of the part.
    pub fn function(&self, symbol: SymbolId) -> Option<(&Optimized, usize)> {
        let (part, outer) =
            (symbol.index() / self.bodies.len(), symbol.index() % self.bodies.len());
        Some((self.functions.get(outer)?.get()?, part))
    }

    fn constant_body(&self, symbol: SymbolId) -> Option<&Body> {
        self.traits.get(symbol.index()).filter(|traits| traits.is_constant)?;
        self.body(symbol)
    }

    fn is_bindable(&self, symbol: SymbolId) -> bool {
        self.may_bind[symbol.index() % self.bodies.len()]
    }
}

impl Traits {
    fn new(program: &Program, bodies: &Bodies, symbol: SymbolId) -> Self {
        let Some(body) = &bodies[symbol.index()] else { return Self::default() };
        let sketch = body.as_function();
        Self {
            owner: program.owner(symbol) as u32,
            work: sketch.map_or(0, |sketch| sketch.work as u32),
            is_function: sketch.is_some(),
            is_final: sketch.is_some() && program.is_final(symbol),
            is_external: program.symbol(symbol).is_external,
            is_unoptimized: sketch.is_some_and(|sketch| sketch.opt_level == OptLevel::O0),
            is_constant: is_visible_constant(program, bodies, symbol),
            names_others: !body.named.is_empty(),
        }
    }
}

impl brine_middle::ProgramFacts for Known {
    fn constant(&self, symbol: SymbolId) -> Option<&Data> {
        note(Question::Constant, symbol);
        self.constant_body(symbol)?.as_data()
    }

    fn summary(&self, symbol: SymbolId) -> Option<&Summary> {
        note(Question::Summary, symbol);
        match self.function(symbol)? {
            (function, 0) => Some(function.summary()),
            (function, _) => function.summary().inner.as_deref(),
        }
    }

    fn may_bind(&self, symbol: SymbolId) -> bool {
        note(Question::MayBind, symbol);
        self.is_bindable(symbol)
    }

    fn inner_symbol(&self, of: SymbolId) -> Option<SymbolId> {
        (of.index() < self.bodies.len()).then(|| SymbolId::new(of.index() + self.bodies.len()))
    }
}

impl Answers for Known {
    fn answer(&self, question: Question, symbol: SymbolId) -> Answer<'_> {
        let answer = match question {
            Question::Constant => self
                .constant_body(symbol)
                .map(|body| Answer { digest: body.digest, symbols: &body.named }),
            Question::Summary => self.function(symbol).map(|(function, part)| Answer {
                digest: function.digest ^ part as u128,
                symbols: &function.symbols,
            }),
            Question::MayBind => Some(self.is_bindable(symbol).into()),
            Question::IsNear | Question::Alignment => unreachable!("only a back end asks that"),
        };
        answer.unwrap_or_default()
    }
}

impl Optimized {
    /// `keep` is shown the entry for the cache, and the symbols that it refers to.
    pub fn new(mut summary: Summary, keep: impl FnOnce(&Entry, &[SymbolId])) -> Self {
        let (mut numbering, mut parts) = (Numbering::new(), Vec::new());
        for_each_graph(&mut summary, |graph| {
            graph.map_symbols(|symbol| SymbolId(numbering.number(symbol)));
            let named = graph.symbols().map(|number| number.0).collect();
            parts.push(Part { named, work: work(graph), has_asm: !graph.asms().is_empty() });
        });
        let symbols = numbering.symbols;
        let (digest, parts) = with_encoded(&summary, |summary| {
            let entry = Entry { digest: Digest::of_bytes(summary), parts, summary };
            keep(&entry, &symbols);
            (entry.digest, entry.parts)
        });
        restore_symbols(&mut summary, &symbols);
        Self { digest, symbols, parts, encoded: None, summary: Box::new(summary).into() }
    }

    pub fn recalled(Outcome { value, symbols }: Outcome<Entry<'static>>) -> Self {
        let Entry { digest, parts, summary } = value;
        Self { digest, symbols, parts, encoded: Some(summary), summary: OnceLock::new() }
    }

    pub fn is_recalled(&self) -> bool {
        self.encoded.is_some()
    }

    /// The symbols that one of its parts names.
    pub fn named_by(&self, part: usize) -> impl Iterator<Item = SymbolId> {
        self.parts[part].named.iter().map(|&number| self.symbols[number as usize])
    }

    /// The graph of each part, if it is at hand. Callers can no longer ask for the summary.
    pub fn take_graphs(&mut self) -> [Option<Graph>; 2] {
        self.summary.take().map_or([None, None], |summary| graphs(*summary))
    }

    /// The graph of a part of a function that came from the cache.
    pub fn decode_graph(&self, part: usize) -> Graph {
        graphs(self.decode())[part].take().expect("only what exists is named")
    }

    fn summary(&self) -> &Summary {
        self.summary.get_or_init(|| Box::new(self.decode()))
    }

    fn decode(&self) -> Summary {
        let mut summary = decode(self.encoded.expect("it came from the cache"));
        restore_symbols(&mut summary, &self.symbols);
        summary
    }
}

fn graphs(summary: Summary) -> [Option<Graph>; 2] {
    [Some(summary.graph), summary.inner.map(|inner| inner.graph)]
}

fn for_each_graph(summary: &mut Summary, mut visit: impl FnMut(&mut Graph)) {
    visit(&mut summary.graph);
    summary.inner.iter_mut().for_each(|inner| visit(&mut inner.graph));
}

fn restore_symbols(summary: &mut Summary, symbols: &[SymbolId]) {
    for_each_graph(summary, |graph| graph.map_symbols(|number| symbols[number.index()]));
}

/// A world for each crate, and one for the functions that stay at level 0 wherever they are.
pub struct Worlds<'w> {
    of_crates: Vec<World<'w>>,
    unoptimized: World<'w>,
}

impl<'w> Worlds<'w> {
    pub fn new(program: &Program, pipeline: Option<&Pipeline>) -> Self {
        let world = |level| World::new(level, program.target).with_pipeline(pipeline);
        let of_crates = program.crates.iter().map(|owner| world(owner.opt_level)).collect();
        Self { of_crates, unoptimized: world(OptLevel::O0) }
    }

    pub fn of(&self, program: &Program, symbol: SymbolId, graph: &Graph) -> &World<'w> {
        match graph.function.opt_level {
            OptLevel::O0 => &self.unoptimized,
            _ => &self.of_crates[program.owner(symbol)],
        }
    }

    /// Stands for all that, besides its graph, decides which world a function gets and how that
    /// treats it.
    pub fn key<'p>(program: &'p Program, symbol: SymbolId) -> impl std::hash::Hash + use<'p> {
        (program.unit(symbol).module.triple(), program.crates[program.owner(symbol)].opt_level)
    }
}
