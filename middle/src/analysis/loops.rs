//! The nest of loops. Every loop has one entry, so it is named by its header.

use super::alias::{Object, object_of};
use super::cost::weight;
use super::induction::Induction;
use crate::ir::*;
use rustc_hash::FxHashSet;

pub struct Loops {
    /// The header of each block's innermost loop, or the entry block outside all loops.
    innermost: Vec<BlockId>,
    /// For a header, the header of the loop around its own.
    parent: Vec<BlockId>,
    depth: Vec<u32>,
}

impl Loops {
    pub fn new(g: &Graph) -> Loops {
        const NONE: BlockId = BlockId::ENTRY;
        let mut innermost = vec![NONE; g.block_count()];
        let mut parent = innermost.clone();
        // For a header, some loop around it that has been found so far; compressed as it is followed.
        let mut outer = innermost.clone();
        let mut pending = Vec::new();
        for header in g.blocks().rev().filter(|&block| g.is_loop_header(block)) {
            innermost[header.index()] = header;
            pending.extend(g.predecessors(header).skip(1));
            while let Some(block) = pending.pop() {
                let first = innermost[block.index()];
                if first == NONE {
                    innermost[block.index()] = header;
                    pending.extend(g.predecessors(block));
                    continue;
                }
                let mut top = first;
                while outer[top.index()] != NONE {
                    top = outer[top.index()];
                }
                if top != header {
                    (parent[top.index()], outer[top.index()]) = (header, header);
                    pending.push(g.idom(top));
                }
                if first != header {
                    outer[first.index()] = header;
                }
            }
        }
        let mut depth = vec![0; g.block_count()];
        for block in g.blocks().skip(1) {
            depth[block.index()] = match innermost[block.index()] {
                header if header == block => depth[parent[block.index()].index()] + 1,
                header => depth[header.index()],
            };
        }
        Loops { innermost, parent, depth }
    }

    /// The header of the innermost loop that holds the block.
    pub fn header(&self, block: BlockId) -> Option<BlockId> {
        Some(self.innermost[block.index()]).filter(|&header| header != BlockId::ENTRY)
    }

    pub fn parent(&self, header: BlockId) -> Option<BlockId> {
        Some(self.parent[header.index()]).filter(|&header| header != BlockId::ENTRY)
    }

    /// The number of loops that hold the block.
    pub fn depth(&self, block: BlockId) -> u32 {
        self.depth[block.index()]
    }

    pub fn contains(&self, header: BlockId, block: BlockId) -> bool {
        let mut inner = self.innermost[block.index()];
        while inner > header {
            inner = self.parent[inner.index()];
        }
        inner == header
    }

    /// Whether an edge leaves the innermost loop of its source.
    pub fn is_exit(&self, from: BlockId, to: BlockId) -> bool {
        self.header(from).is_some_and(|header| !self.contains(header, to))
    }
}

/// What is in a loop.
pub(super) struct Members {
    blocks: Vec<BlockId>,
    nodes: Vec<NodeId>,
}

impl Members {
    /// Of the loops that hold so many levels of others. These have no block in common.
    pub(super) fn of_loops(g: &Graph, inner_levels: u32) -> Vec<Members> {
        let loops = g.loops();
        let mut levels = vec![0; g.block_count()];
        for header in g.blocks().rev().filter(|&block| g.is_loop_header(block)) {
            let parent = loops.parent[header.index()].index();
            levels[parent] = levels[parent].max(levels[header.index()] + 1);
        }
        let mut all: Vec<Members> = Vec::new();
        let mut number_of = vec![usize::MAX; g.block_count()];
        for block in g.blocks() {
            let Some(header) = loops.header(block) else { continue };
            number_of[block.index()] = if header != block {
                number_of[header.index()]
            } else if levels[header.index()] == inner_levels {
                all.push(Members { blocks: Vec::new(), nodes: Vec::new() });
                all.len() - 1
            } else {
                number_of[loops.parent[header.index()].index()]
            };
            if let Some(members) = all.get_mut(number_of[block.index()]) {
                members.blocks.push(block);
            }
        }
        if all.is_empty() {
            return all;
        }
        for n in g.nodes() {
            if let Some(members) = all.get_mut(number_of[g.block(n).index()]) {
                members.nodes.push(n);
            }
        }
        all
    }
}

/// A loop that holds no other, unless it is one of [`Graph::loop_nests`].
#[derive(Clone, Copy)]
pub struct Loop<'g> {
    pub g: &'g Graph,
    pub header: BlockId,
    /// In ascending order, so that the header is first.
    pub blocks: &'g [BlockId],
    /// The pinned nodes, and the floating ones that cannot be computed before the loop.
    pub nodes: &'g [NodeId],
}

impl<'g> Loop<'g> {
    pub(super) fn new(g: &'g Graph, members: &'g Members) -> Self {
        Loop { g, header: members.blocks[0], blocks: &members.blocks, nodes: &members.nodes }
    }

    pub fn induction(&self) -> Induction<'g> {
        Induction::new(self.g, self.header)
    }

    pub fn contains(&self, block: BlockId) -> bool {
        self.g.loops().contains(self.header, block)
    }

    /// The node whose source line stands for the loop: its first branch, or else its back edge.
    pub fn place(&self) -> NodeId {
        let mut ends = self.blocks.iter().map(|&block| self.g.terminator(block));
        let last = ends.clone().next_back().expect("it has a header");
        ends.find(|&end| matches!(self.g.op(end), Op::If(_) | Op::Switch(_))).unwrap_or(last)
    }

    /// In rough machine instructions.
    pub fn size(&self) -> u32 {
        self.nodes.iter().map(|&n| weight(self.g, n)).sum()
    }

    /// Its nodes from the last to the first, without those that only the code after it needs.
    pub fn repeated_nodes(&self) -> impl Iterator<Item = NodeId> + use<'g> {
        let g = self.g;
        let pinned = self.nodes.iter().filter(|&&n| g.is_pinned(n) && !g.op(n).is_hint());
        let mut needed: FxHashSet<NodeId> = pinned.flat_map(|&n| g.inputs(n)).copied().collect();
        self.nodes.iter().rev().copied().filter(move |&n| {
            let is_needed = g.is_pinned(n) || needed.contains(&n);
            needed.extend(g.inputs(n).iter().filter(|_| is_needed && !g.is_pinned(n)));
            is_needed
        })
    }

    pub fn has_calls(&self) -> bool {
        self.nodes.iter().any(|&n| self.g.op(n).as_call().is_some())
    }

    /// Whether an iteration may change memory.
    pub fn has_effects(&self) -> bool {
        self.g.phis(self.header).iter().any(|&phi| self.g.ty(phi) == Type::MEMORY)
    }

    /// Its loads and its effects, those that end a block included.
    pub fn accesses(&self) -> impl Iterator<Item = NodeId> + Clone + use<'g> {
        let g = self.g;
        self.nodes.iter().copied().filter(move |&n| match g.op(n) {
            Op::Load(_) => true,
            Op::Phi => false,
            _ => g.ty(n) == Type::MEMORY,
        })
    }

    /// Whether it only loads, stores, copies, fills and marks slots, which no other code notices.
    pub fn has_only_plain_accesses(&self) -> bool {
        self.accesses().all(|n| self.g.always_continues(n))
    }

    /// The object that an address is in, on every iteration.
    pub fn object_of(&self, address: NodeId) -> Object {
        let (g, mut root) = (self.g, address);
        while g.op(root) == Op::Offset && g.block(root) >= self.header {
            root = g.input(root, 0);
        }
        // A pointer that is only stepped by Offsets stays in its first object.
        match g.op(root) {
            Op::Phi
                if self.induction().increment(root).is_some()
                    && g.op(g.input(root, 1)) == Op::Offset =>
            {
                object_of(g, g.input(root, 0))
            }
            _ if g.block(root) >= self.header => Object::Any,
            _ => object_of(g, root),
        }
    }

    /// The header's phis, the one for memory apart.
    pub fn variables(&self) -> impl Iterator<Item = NodeId> + Clone + use<'g> {
        let g = self.g;
        g.phis(self.header).iter().copied().filter(move |&phi| g.ty(phi).is_value())
    }

    /// Whether no iteration comes round without passing through the block.
    pub fn always_runs(&self, block: BlockId) -> bool {
        self.g.predecessors(self.header).skip(1).all(|latch| self.g.dominates(block, latch))
    }

    /// Whether entering the loop is sure to lead to the branch that ends the block.
    pub fn is_sure_to_reach(&self, block: BlockId) -> bool {
        block == self.header && self.g.body(block).iter().all(|&n| self.g.always_continues(n))
    }

    /// Whether most iterations pass through the block.
    pub fn mostly_runs(&self, block: BlockId) -> bool {
        let frequencies = self.g.frequencies();
        frequencies.of(block) >= 0.45 * frequencies.of(self.header)
    }

    /// Whether a counter that steps by several bits is the amount of a shift, as where a buffer of bits
    /// is refilled. It then soon reaches the width of a word.
    pub fn fills_a_word(&self) -> bool {
        let g = self.g;
        let shifts = self.nodes.iter().filter(|&&n| matches!(g.op(n), Op::Shl | Op::LShr));
        shifts.map(|&shift| g.input(shift, 1)).any(|mut amount| {
            while matches!(g.op(amount), Op::And | Op::ZExt | Op::Trunc) {
                amount = g.input(amount, 0);
            }
            g.op(amount) == Op::Phi
                && self.induction().step(amount).is_some_and(|step| step.unsigned_abs() >= 4)
        })
    }

    /// For the test of a new loop that takes over its work: that the new one goes on.
    pub fn likelihood_of_going_on(&self) -> Likelihood {
        let [runs, entries] =
            [self.header, self.g.idom(self.header)].map(|it| self.g.frequencies().of(it));
        match self.g.function.heat {
            Some(_) => Likelihood::Measured(Ratio::of(runs.into(), entries.into())),
            None => Likelihood::Unknown,
        }
    }

    /// The blocks outside that its edges lead to.
    pub fn exits(&self) -> impl Iterator<Item = BlockId> {
        let all = self.blocks.iter().flat_map(|&block| self.g.successors(block));
        all.copied().filter(|&to| !self.contains(to))
    }
}
