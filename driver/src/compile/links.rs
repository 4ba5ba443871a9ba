//! A list for each symbol, packed closely.
//!
//! A walk over the whole program takes one thread, and would spend its time waiting for scattered
//! bodies. So what it needs of them is gathered first, by all threads.

use brine_middle::SymbolId;
use rayon::prelude::*;
use std::ops::{Index, IndexMut, Range};

/// How many symbols' lists share a vector.
const RUN: usize = 1024;

pub struct Links<T>(Vec<Run<T>>);

struct Run<T> {
    items: Vec<T>,
    /// Where each list starts, and lastly where they all end.
    starts: Vec<u32>,
}

impl<T: Send> Links<T> {
    pub fn new<I>(symbol_count: usize, list: impl Fn(SymbolId) -> I + Sync) -> Self
    where
        I: IntoIterator<Item = T>,
    {
        let gather = |run: usize| {
            let (mut items, mut starts) = (Vec::new(), vec![0]);
            for index in run * RUN..symbol_count.min((run + 1) * RUN) {
                items.extend(list(SymbolId::new(index)));
                starts.push(items.len() as u32);
            }
            Run { items, starts }
        };
        Self((0..symbol_count.div_ceil(RUN)).into_par_iter().map(gather).collect())
    }
}

impl<T> Links<T> {
    fn locate(&self, symbol: u32) -> (usize, Range<usize>) {
        let (run, position) = (symbol as usize / RUN, symbol as usize % RUN);
        let starts = &self.0[run].starts;
        (run, starts[position] as usize..starts[position + 1] as usize)
    }
}

impl<T> Index<u32> for Links<T> {
    type Output = [T];

    fn index(&self, symbol: u32) -> &[T] {
        let (run, range) = self.locate(symbol);
        &self.0[run].items[range]
    }
}

impl<T> IndexMut<u32> for Links<T> {
    fn index_mut(&mut self, symbol: u32) -> &mut [T] {
        let (run, range) = self.locate(symbol);
        &mut self.0[run].items[range]
    }
}
