//! Graphs over symbols: adjacency lists in compressed sparse row form, and reachability.
//!
//! A walk over the whole program takes one thread, and would spend its time waiting for scattered
//! bodies. So what it needs of them is gathered first, by all threads.

use brine_middle::SymbolId;
use rayon::prelude::*;
use std::ops::{Index, IndexMut, Range};

/// How many symbols' lists share a vector.
const CHUNK: usize = 1024;

pub struct AdjacencyLists<T>(Vec<Chunk<T>>);

struct Chunk<T> {
    items: Vec<T>,
    /// Where each list starts, and lastly where they all end.
    starts: Vec<u32>,
}

impl<T: Send> AdjacencyLists<T> {
    pub fn new<I>(symbol_count: usize, list: impl Fn(SymbolId) -> I + Sync) -> Self
    where
        I: IntoIterator<Item = T>,
    {
        let gather = |chunk: usize| {
            let (mut items, mut starts) = (Vec::new(), vec![0]);
            for index in chunk * CHUNK..symbol_count.min((chunk + 1) * CHUNK) {
                items.extend(list(SymbolId::new(index)));
                starts.push(items.len() as u32);
            }
            Chunk { items, starts }
        };
        Self((0..symbol_count.div_ceil(CHUNK)).into_par_iter().map(gather).collect())
    }
}

impl<T> AdjacencyLists<T> {
    fn locate(&self, symbol: u32) -> (usize, Range<usize>) {
        let (chunk, position) = (symbol as usize / CHUNK, symbol as usize % CHUNK);
        let starts = &self.0[chunk].starts;
        (chunk, starts[position] as usize..starts[position + 1] as usize)
    }
}

impl<T> Index<u32> for AdjacencyLists<T> {
    type Output = [T];

    fn index(&self, symbol: u32) -> &[T] {
        let (chunk, range) = self.locate(symbol);
        &self.0[chunk].items[range]
    }
}

impl<T> IndexMut<u32> for AdjacencyLists<T> {
    fn index_mut(&mut self, symbol: u32) -> &mut [T] {
        let (chunk, range) = self.locate(symbol);
        &mut self.0[chunk].items[range]
    }
}

/// Marks the symbols that `roots` lead to.
pub fn reachable<I: IntoIterator<Item = SymbolId>>(
    symbol_count: usize,
    roots: &[SymbolId],
    successors: impl Fn(SymbolId) -> I,
) -> Vec<bool> {
    let mut reached = vec![false; symbol_count];
    let mut pending = roots.to_vec();
    roots.iter().for_each(|root| reached[root.index()] = true);
    while let Some(symbol) = pending.pop() {
        let next = successors(symbol).into_iter();
        pending.extend(next.filter(|next| !std::mem::replace(&mut reached[next.index()], true)));
    }
    reached
}
