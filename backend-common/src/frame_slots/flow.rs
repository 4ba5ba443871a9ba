//! The data-flow problem of which points lie after a slot's beginning, on some path without its end.
//!
//! Backwards it is the same problem, with the points mirrored and the edges reversed.

use std::collections::BinaryHeap;

use brine_middle::{BlockId, Graph};

use crate::bits::ones;
use crate::spans::{Point, Span, push_joined};

#[derive(Clone, Copy)]
pub struct Marker {
    pub slot: usize,
    pub begins: bool,
    pub point: Point,
    pub block: BlockId,
}

impl Marker {
    pub fn span(&self) -> Span {
        Span::new(self.point, self.point + 1)
    }

    fn apply(&self, in_use: u64) -> u64 {
        let bit = 1 << (self.slot % 64);
        if self.begins { in_use | bit } else { in_use & !bit }
    }
}

pub struct Flow<'a> {
    graph: &'a Graph,
    block_spans: &'a [Span],
    is_backward: bool,
}

impl Flow<'_> {
    /// For each slot, the points that a beginning leads to.
    pub fn forwards(graph: &Graph, block_spans: &[Span], markers: Vec<Marker>) -> Vec<Vec<Span>> {
        Flow { graph, block_spans, is_backward: false }.solve(markers)
    }

    /// For each slot, the points that lead to a beginning.
    pub fn backwards(
        graph: &Graph,
        block_spans: &[Span],
        mut markers: Vec<Marker>,
    ) -> Vec<Vec<Span>> {
        let mirror = |span: Span| Span::new(Point::MAX - span.end, Point::MAX - span.start);
        let block_spans = &block_spans.iter().copied().map(mirror).collect::<Vec<_>>();
        markers.iter_mut().for_each(|marker| marker.point = mirror(marker.span()).start);
        let mirrored = Flow { graph, block_spans, is_backward: true }.solve(markers);
        mirrored.into_iter().map(|spans| spans.into_iter().rev().map(mirror).collect()).collect()
    }

    /// Takes 64 slots at a time, and visits only the blocks where any of them is in use.
    fn solve(&self, mut markers: Vec<Marker>) -> Vec<Vec<Span>> {
        markers.sort_by_key(|marker| (marker.slot / 64, marker.point));
        let mut all = vec![Vec::new(); self.graph.slots().len()];
        let mut on_entry: Vec<Option<u64>> = vec![None; self.graph.block_count()];
        for markers in markers.chunk_by(|a, b| a.slot / 64 == b.slot / 64) {
            let spans = &mut all[markers[0].slot / 64 * 64..];
            let mut touched = self.propagate(markers, &mut on_entry);
            touched.sort_unstable_by_key(|block| self.block_spans[block.index()].start);
            let mut starts = [0; 64];
            let (mut open, mut previous_end) = (0, 0);
            let mut change = |open: &mut u64, new: u64, point: Point| {
                for bit in ones(*open ^ new) {
                    if new >> bit & 1 != 0 {
                        starts[bit] = point;
                    } else {
                        push_joined(&mut spans[bit], Span::new(starts[bit], point));
                    }
                }
                *open = new;
            };
            for block in touched {
                let span = self.block_spans[block.index()];
                if previous_end != span.start {
                    change(&mut open, 0, previous_end);
                }
                change(&mut open, on_entry[block.index()].take().unwrap_or(0), span.start);
                for marker in self.markers_in(markers, block) {
                    let new = marker.apply(open);
                    change(&mut open, new, marker.point);
                }
                previous_end = span.end;
            }
            change(&mut open, 0, previous_end);
        }
        all
    }

    /// Fills `on_entry` for the blocks that matter to `markers`, and returns those blocks.
    fn propagate(&self, markers: &[Marker], on_entry: &mut [Option<u64>]) -> Vec<BlockId> {
        let mut touched: Vec<BlockId> = markers.iter().map(|marker| marker.block).collect();
        touched.dedup();
        touched.iter().for_each(|block| on_entry[block.index()] = Some(0));
        // Blocks are numbered in reverse postorder, so each mostly waits for its predecessors.
        let ranked = |block: BlockId| (if self.is_backward { block.0 } else { !block.0 }, block);
        let mut queue: BinaryHeap<_> = touched.iter().copied().map(ranked).collect();
        while let Some((_, block)) = queue.pop() {
            if queue.peek() == Some(&ranked(block)) {
                continue;
            }
            let entering = on_entry[block.index()].unwrap_or(0);
            let leaving = self.markers_in(markers, block).fold(entering, |bits, m| m.apply(bits));
            let mut pass_on = |next: BlockId| {
                let known = on_entry[next.index()];
                if leaving & !known.unwrap_or(0) != 0 {
                    touched.extend(known.is_none().then_some(next));
                    on_entry[next.index()] = Some(known.unwrap_or(0) | leaving);
                    queue.push(ranked(next));
                }
            };
            match self.is_backward {
                true => self.graph.predecessors(block).for_each(pass_on),
                false => self.graph.successors(block).iter().for_each(|&next| pass_on(next)),
            }
        }
        touched
    }

    fn markers_in<'a>(
        &self,
        markers: &'a [Marker],
        block: BlockId,
    ) -> impl Iterator<Item = &'a Marker> + use<'a> {
        let start = self.block_spans[block.index()].start;
        let first = markers.partition_point(|marker| marker.point < start);
        markers[first..].iter().take_while(move |marker| marker.block == block)
    }
}
