//! An optimised function with its clones, and its entry in the cache.

use crate::cache::{Cache, Digest, Hit, Numbering, decode};
use crate::program::{Variant, work};
use brine_middle::{Graph, Summary, SymbolId};
use serde::{Deserialize, Serialize};
use std::sync::OnceLock;

/// One from the cache is decoded only if a caller has to be compiled, or if its own machine code
/// is missing.
pub struct Optimized<'a> {
    /// A hash of it that ignores symbol ids, for keys. It is zero if the cache is off.
    pub digest: u128,
    /// The distinct symbols that it still refers to.
    pub symbols: Vec<SymbolId>,
    /// For each variant that it has, by [`Variant`]'s order.
    pub variants: Vec<GraphInfo>,
    encoded: Option<&'a [u8]>,
    summary: OnceLock<Box<Summary>>,
}

/// What is needed of a graph before its code is generated.
#[derive(Clone, Serialize, Deserialize)]
pub struct GraphInfo {
    /// Positions in [`Optimized::symbols`].
    references: Vec<u32>,
    pub work: u64,
    pub has_asm: bool,
}

/// An [`Optimized`] in the cache.
#[derive(Serialize, Deserialize)]
pub struct Entry<'e> {
    #[serde(with = "crate::cache::as_bytes")]
    digest: u128,
    variants: Vec<GraphInfo>,
    #[serde(with = "serde_bytes")]
    summary: &'e [u8],
}

/// By [`Variant`]'s order.
type Graphs = [Option<Graph>; Variant::ALL.len()];

impl<'a> Optimized<'a> {
    /// `store` is shown the entry for the cache, and the symbols that it refers to.
    pub fn new(
        mut summary: Summary,
        cache: &Cache,
        store: impl FnOnce(&Entry, &[SymbolId]),
    ) -> Self {
        let (mut numbering, mut variants) = (Numbering::new(), Vec::new());
        for_each_graph(&mut summary, |graph| {
            graph.map_symbols(|symbol| SymbolId(numbering.number(symbol)));
            let references = graph.symbols().map(|number| number.0).collect();
            variants.push(GraphInfo {
                references,
                work: work(graph),
                has_asm: !graph.asms().is_empty(),
            });
        });
        let symbols = numbering.symbols;
        let (digest, variants) = match cache.is_on() {
            true => cache.with_encoded(&summary, |summary| {
                let entry = Entry { digest: Digest::of_bytes(summary), variants, summary };
                store(&entry, &symbols);
                (entry.digest, entry.variants)
            }),
            false => (0, variants),
        };
        restore_symbols(&mut summary, &symbols);
        Self { digest, symbols, variants, encoded: None, summary: Box::new(summary).into() }
    }

    pub fn from_cache(Hit { value, symbols }: Hit<Entry<'a>>) -> Self {
        let Entry { digest, variants, summary } = value;
        Self { digest, symbols, variants, encoded: Some(summary), summary: OnceLock::new() }
    }

    pub fn is_from_cache(&self) -> bool {
        self.encoded.is_some()
    }

    pub fn references(&self, variant: Variant) -> impl Iterator<Item = SymbolId> {
        let numbers = &self.variants[variant as usize].references;
        numbers.iter().map(|&number| self.symbols[number as usize])
    }

    pub fn summary(&self, variant: Variant) -> Option<&Summary> {
        let summary = self.summary.get_or_init(|| Box::new(self.decode()));
        match variant {
            Variant::Original => Some(summary),
            Variant::Inner => summary.inner.as_deref(),
        }
    }

    /// The graphs, unless they are still encoded. Callers can no longer ask for a summary.
    pub fn take_graphs(&mut self) -> Graphs {
        self.summary.take().map_or_else(Graphs::default, |summary| graphs(*summary))
    }

    /// A graph of a function that came from the cache.
    pub fn decode_graph(&self, variant: Variant) -> Graph {
        graphs(self.decode())[variant as usize].take().expect("only what exists is referred to")
    }

    fn decode(&self) -> Summary {
        let mut summary = decode(self.encoded.expect("it came from the cache"));
        restore_symbols(&mut summary, &self.symbols);
        summary
    }
}

fn graphs(summary: Summary) -> Graphs {
    [Some(summary.graph), summary.inner.map(|inner| inner.graph)]
}

fn for_each_graph(summary: &mut Summary, mut visit: impl FnMut(&mut Graph)) {
    visit(&mut summary.graph);
    summary.inner.iter_mut().for_each(|inner| visit(&mut inner.graph));
}

fn restore_symbols(summary: &mut Summary, symbols: &[SymbolId]) {
    for_each_graph(summary, |graph| graph.map_symbols(|number| symbols[number.index()]));
}
