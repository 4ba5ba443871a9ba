//! Feeds an arbitrary control-flow graph to a builder.
//!
//! Blocks are handed out in reverse post-order, skipping those that nothing has jumped to. A loop
//! with several entries gets a dispatcher: one new header, which every jump to an entry goes
//! through, and which switches on the entry's number. That keeps dominance among the given blocks,
//! and lets every phase assume that a loop has one entry.

use super::{Builder, Label};
use crate::ir::*;
use crate::scc;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub struct Flow {
    /// The blocks still to be visited, last first. Dispatchers are numbered after the given blocks.
    order: Vec<u32>,
    labels: Vec<Label>,
    is_header: Vec<bool>,
    given: usize,
    dispatchers: Vec<Dispatcher>,
    /// For an entry of a loop that has several: its dispatcher and its place among the entries.
    dispatched: FxHashMap<u32, (usize, usize)>,
}

struct Dispatcher {
    /// Each entry, with where its arguments lie among the dispatcher's.
    entries: Vec<(u32, std::ops::Range<usize>)>,
    /// The entry's number comes first.
    types: Vec<Type>,
}

type Edges = Vec<SmallVec<[u32; 2]>>;

impl Flow {
    /// Plans blocks `0..count`. Block 0 is the entry and continues the builder's current block.
    /// `argument_types` gives the types of the values that jumps pass to a block.
    pub fn new<I: IntoIterator<Item = u32>>(
        builder: &mut Builder,
        count: usize,
        mut successors: impl FnMut(u32) -> I,
        mut argument_types: impl FnMut(u32) -> Vec<Type>,
    ) -> Flow {
        let mut edges: Edges =
            (0..count as u32).map(|block| successors(block).into_iter().collect()).collect();
        let (mut order, mut is_header) = post_order(&edges);
        let mut dispatchers = Vec::new();
        let mut dispatched = FxHashMap::default();
        if is_header.contains(&true) {
            for entries in add_dispatchers(&mut edges, &order) {
                let mut dispatcher = Dispatcher { entries: Vec::new(), types: vec![Type::I32] };
                for entry in entries {
                    dispatched.insert(entry, (dispatchers.len(), dispatcher.entries.len()));
                    let start = dispatcher.types.len();
                    dispatcher.types.extend(argument_types(entry));
                    dispatcher.entries.push((entry, start..dispatcher.types.len()));
                }
                dispatchers.push(dispatcher);
            }
            if !dispatchers.is_empty() {
                (order, is_header) = post_order(&edges);
            }
        }
        let labels: Vec<Label> = edges.iter().map(|_| builder.label()).collect();
        builder.jump(labels[0], &[]);
        Flow { order, labels, is_header, given: count, dispatchers, dispatched }
    }

    /// Makes the next block current, and returns it with its arguments. It must be ended, and the
    /// blocks that its terminator returns resumed and ended in turn, before the next call.
    pub fn next(&mut self, builder: &mut Builder) -> Option<(u32, Values)> {
        loop {
            let block = self.order.pop()? as usize;
            let label = self.labels[block];
            let entered = if self.is_header[block] {
                builder.enter_loop(label)
            } else {
                builder.enter(label)
            };
            let Some(arguments) = entered else { continue };
            let Some(dispatcher) = block.checked_sub(self.given) else {
                return Some((block as u32, arguments));
            };
            let entries = &self.dispatchers[dispatcher].entries;
            let cases: Vec<(u64, u32)> =
                (0..entries.len()).map(|number| (number as u64, number as u32)).collect();
            for (number, arm) in builder.multiway(arguments[0], &cases, None) {
                let (entry, range) = entries[number as usize].clone();
                builder.resume_in(arm);
                builder.jump(self.labels[entry as usize], &arguments[range]);
            }
        }
    }

    /// Ends the builder's current block with a jump to a successor of the block being visited.
    pub fn jump(&self, builder: &mut Builder, target: u32, arguments: &[NodeId]) {
        let Some(&(index, number)) = self.dispatched.get(&target) else {
            return builder.jump(self.labels[target as usize], arguments);
        };
        let dispatcher = &self.dispatchers[index];
        let mut all: Vec<NodeId> = dispatcher.types.iter().map(|&ty| builder.undef(ty)).collect();
        all[0] = builder.constant(Type::I32, number as u64);
        all[dispatcher.entries[number].1.clone()].copy_from_slice(arguments);
        builder.jump(self.labels[self.given + index], &all);
    }
}

impl Graph {
    /// For a graph as it was read: whether the block chooses among the entries of a loop. rustc
    /// keeps its own loops' variables in slots, so no other header has a constant on every edge.
    pub(crate) fn is_dispatcher(&self, block: BlockId) -> bool {
        let is_constant = |&n: &NodeId| self.as_const(n).is_some();
        // The edges from outside join before the header.
        let is_known = |n: &NodeId| {
            is_constant(n) || self.op(*n) == Op::Phi && self.inputs(*n).iter().all(is_constant)
        };
        let is_entry_number =
            |&phi: &NodeId| self.ty(phi) == Type::I32 && self.inputs(phi).iter().all(is_known);
        self.is_loop_header(block) && self.phis(block).iter().any(is_entry_number)
    }
}

/// The reachable blocks in post-order, and for each block whether an edge retreats to it.
fn post_order(edges: &Edges) -> (Vec<u32>, Vec<bool>) {
    let mut order = Vec::with_capacity(edges.len());
    let mut is_header = vec![false; edges.len()];
    let (mut seen, mut on_path) = (is_header.clone(), is_header.clone());
    let mut path = vec![(0, edges[0].len())];
    (seen[0], on_path[0]) = (true, true);
    while let Some((block, left)) = path.last_mut() {
        // Going through successors from the last puts the first one earliest in the reverse order.
        if *left == 0 {
            on_path[*block] = false;
            order.push(*block as u32);
            path.pop();
            continue;
        }
        *left -= 1;
        let successor = edges[*block][*left] as usize;
        is_header[successor] |= on_path[successor];
        if !std::mem::replace(&mut seen[successor], true) {
            on_path[successor] = true;
            path.push((successor, edges[successor].len()));
        }
    }
    (order, is_header)
}

/// Finds loops from the outside in, and appends a dispatcher to `edges` for each that has several
/// entries. Returns those entries.
fn add_dispatchers(edges: &mut Edges, reachable: &[u32]) -> Vec<Vec<u32>> {
    let mut predecessors: Edges = vec![SmallVec::new(); edges.len()];
    for &block in reachable {
        edges[block as usize].iter().for_each(|&to| predecessors[to as usize].push(block));
    }
    let mut groups = Vec::new();
    let mut place = vec![u32::MAX; edges.len()];
    let mut regions = vec![reachable.to_vec()];
    while let Some(region) = regions.pop() {
        // `place` is stale outside the region, so a block is inside only if it is found there.
        let inside = |place: &[u32], blocks: &[u32], block: u32| {
            place.get(block as usize).copied().filter(|&at| blocks.get(at as usize) == Some(&block))
        };
        region.iter().zip(0..).for_each(|(&block, at)| place[block as usize] = at);
        let successors = |at: u32| {
            edges[region[at as usize] as usize].iter().filter_map(|&to| inside(&place, &region, to))
        };
        let cycles = scc::components(region.len(), 0..region.len() as u32, successors);
        for cycle in cycles.into_iter().filter(|cycle| cycle.len() > 1) {
            let cycle: Vec<u32> = cycle.into_iter().map(|at| region[at as usize]).collect();
            cycle.iter().zip(0..).for_each(|(&block, at)| place[block as usize] = at);
            let (entries, rest): (Vec<u32>, Vec<u32>) = cycle.iter().partition(|&&block| {
                block == 0
                    || predecessors[block as usize]
                        .iter()
                        .any(|&from| inside(&place, &cycle, from).is_none())
            });
            regions.push(rest);
            if entries.len() > 1 {
                let dispatcher = edges.len() as u32;
                for &entry in &entries {
                    for &from in &predecessors[entry as usize] {
                        edges[from as usize]
                            .iter_mut()
                            .filter(|to| **to == entry)
                            .for_each(|to| *to = dispatcher);
                    }
                }
                edges.push(entries.iter().copied().collect());
                groups.push(entries);
            }
        }
    }
    groups
}
