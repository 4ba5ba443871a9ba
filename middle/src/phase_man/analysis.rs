//! Optimistic analysis of one function: it assumes the best, and gives up assumptions until those
//! that are left all hold.
//!
//! A *round* visits blocks breadth first, each after the blocks that lead to it, and only those that
//! a visit has reached. A visit that overturns an assumption *taints* the loop header that made it.
//! The first round is full: it starts at the entry. Sparse rounds follow, which start at the tainted
//! headers and stay inside their loops. They can miss a reader further on, so only a full round in
//! which nothing is tainted certifies the result.

use crate::ir::*;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

pub trait Analysis {
    /// Forgets what the last round derived from its assumptions.
    fn begin(&mut self, _is_full: bool) {}

    fn visit(&mut self, block: BlockId, round: &mut Round);

    /// Returns false if `max_rounds` were not enough, and nothing found can be relied on.
    fn solve(&mut self, g: &Graph, max_rounds: u32) -> bool {
        let mut round = Round::new(g);
        let mut starts = vec![BlockId::ENTRY];
        for _ in 0..max_rounds {
            let is_full = starts.contains(&BlockId::ENTRY);
            self.begin(is_full);
            round.start(is_full, &starts);
            while let Some(Reverse(block)) = round.queue.pop() {
                self.visit(block, &mut round);
            }
            starts = std::mem::take(&mut round.tainted);
            match (starts.is_empty(), is_full) {
                (true, true) => return true,
                (true, false) => starts.push(BlockId::ENTRY),
                (false, _) => {}
            }
        }
        false
    }
}

pub struct Round<'g> {
    g: &'g Graph,
    number: u32,
    is_full: bool,
    /// Least number first, which puts a block after its predecessors.
    queue: BinaryHeap<Reverse<BlockId>>,
    /// The last round that queued each block.
    queued_in: Vec<u32>,
    /// The last round that started at each header.
    started_in: Vec<u32>,
    tainted: Vec<BlockId>,
}

impl<'g> Round<'g> {
    fn new(g: &'g Graph) -> Self {
        Round {
            g,
            number: 0,
            is_full: true,
            queue: BinaryHeap::new(),
            queued_in: vec![0; g.block_count()],
            started_in: vec![0; g.block_count()],
            tainted: Vec::new(),
        }
    }

    fn start(&mut self, is_full: bool, starts: &[BlockId]) {
        (self.number, self.is_full) = (self.number + 1, is_full);
        for &block in if is_full { &[BlockId::ENTRY] } else { starts } {
            self.started_in[block.index()] = self.number;
            self.enqueue(block);
        }
    }

    fn enqueue(&mut self, block: BlockId) {
        if std::mem::replace(&mut self.queued_in[block.index()], self.number) != self.number {
            self.queue.push(Reverse(block));
        }
    }

    /// Control may go on to this block.
    pub fn reach(&mut self, block: BlockId) {
        let loops = self.g.loops();
        let mut around = std::iter::successors(loops.header(block), |&header| loops.parent(header));
        if self.is_full || around.any(|header| self.started_in[header.index()] == self.number) {
            self.enqueue(block);
        }
    }

    /// An assumption made at this loop header has been given up. The entry stands for an
    /// assumption about the whole function.
    pub fn taint(&mut self, block: BlockId) {
        self.tainted.push(block);
    }
}
