//! A graph's control skeleton: its blocks, their edges and their dominators.

use super::*;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Block {
    pub head: NodeId,
    pub terminator: NodeId,
    pub idom: BlockId,
    /// A further dominator, chosen as in a skew-binary list, so that any is reached in log time.
    pub skip: BlockId,
    pub depth: u32,
    pub is_loop: bool,
    /// Bounds in `Graph::pinned`: phis, then the body.
    #[serde(skip)]
    pub phis_start: u32,
    #[serde(skip)]
    pub body_start: u32,
    #[serde(skip)]
    pub body_end: u32,
    #[serde(skip)]
    pub successors_start: u32,
    #[serde(skip)]
    pub successors_end: u32,
}

impl Graph {
    /// Appends a block that is yet to be ended.
    #[inline]
    pub(crate) fn add_block(&mut self, head: NodeId, idom: BlockId) {
        let id = BlockId::new(self.blocks.len());
        let (depth, skip) = match self.blocks.get(idom.index()) {
            None => (0, id),
            Some(parent) => {
                let far = &self.blocks[parent.skip.index()];
                let even =
                    parent.depth - far.depth == far.depth - self.blocks[far.skip.index()].depth;
                (parent.depth + 1, if even { far.skip } else { idom })
            }
        };
        self.blocks.push(Block {
            head,
            terminator: NodeId::NONE,
            idom,
            skip,
            depth,
            is_loop: false,
            phis_start: 0,
            body_start: 0,
            body_end: 0,
            successors_start: 0,
            successors_end: 0,
        });
    }

    /// The number of the successor that an If or a Switch takes on this value.
    pub fn successor_for(&self, branch: NodeId, value: u64) -> Option<u32> {
        let Op::Switch(table) = self.op(branch) else { return Some(u32::from(value == 0)) };
        let table = self.switch(table);
        match table.cases.binary_search_by_key(&value, |case| case.0) {
            Ok(found) => Some(table.cases[found].1),
            Err(_) => table.default,
        }
    }

    /// What a block that ends in a Jump passes to the phis of its successor, the memory apart.
    pub fn passed_values(&self, block: BlockId) -> impl Iterator<Item = NodeId> + Clone {
        let Op::Jump(position) = self.op(self.terminator(block)) else {
            panic!("{block:?} ends in no jump")
        };
        let phis =
            self.phis(self.successors(block)[0]).iter().filter(|&&phi| self.ty(phi).is_value());
        phis.map(move |&phi| self.input(phi, position as usize))
    }

    /// Whether the block is the arm of an If that does nothing but start a loop's next iteration.
    pub fn is_bare_latch(&self, block: BlockId) -> bool {
        matches!(self.successors(block), &[header] if header < block)
            && matches!(self.op(self.head(block)), Op::Proj(_))
            && matches!(self.op(self.terminator(self.idom(block))), Op::If(_))
            && self.body(block).iter().all(|&n| self.op(n).is_hint())
    }

    #[inline]
    pub fn block_count(&self) -> usize {
        self.blocks.len()
    }

    /// Every block, each after its predecessors on forward edges.
    pub fn blocks(&self) -> impl DoubleEndedIterator<Item = BlockId> + use<> {
        (0..self.blocks.len() as u32).map(BlockId)
    }

    /// The block's Start, Region or Proj.
    #[inline]
    pub fn head(&self, block: BlockId) -> NodeId {
        self.blocks[block.index()].head
    }

    #[inline]
    pub fn terminator(&self, block: BlockId) -> NodeId {
        self.blocks[block.index()].terminator
    }

    /// The block's phis, the one for memory included.
    #[inline]
    pub fn phis(&self, block: BlockId) -> &[NodeId] {
        let block = &self.blocks[block.index()];
        &self.pinned[block.phis_start as usize..block.body_start as usize]
    }

    /// The pinned nodes between the block's phis and its terminator, in order.
    #[inline]
    pub fn body(&self, block: BlockId) -> &[NodeId] {
        let block = &self.blocks[block.index()];
        &self.pinned[block.body_start as usize..block.body_end as usize]
    }

    #[inline]
    pub fn successors(&self, block: BlockId) -> &[BlockId] {
        let block = &self.blocks[block.index()];
        &self.successors[block.successors_start as usize..block.successors_end as usize]
    }

    /// In the order of the phis' inputs.
    #[inline]
    pub fn predecessors(&self, block: BlockId) -> impl ExactSizeIterator<Item = BlockId> + Clone {
        self.inputs(self.head(block)).iter().map(|&edge| self.block(edge))
    }

    #[inline]
    pub fn is_loop_header(&self, block: BlockId) -> bool {
        self.blocks[block.index()].is_loop
    }

    /// The immediate dominator. The entry block is its own.
    #[inline]
    pub fn idom(&self, block: BlockId) -> BlockId {
        self.blocks[block.index()].idom
    }

    /// Whether every path to `b` passes through `a`, which may be `b` itself.
    #[inline]
    pub fn dominates(&self, a: BlockId, mut b: BlockId) -> bool {
        while b > a {
            let block = &self.blocks[b.index()];
            b = if block.skip >= a { block.skip } else { block.idom };
        }
        a == b
    }

    pub fn common_dominator(&self, mut a: BlockId, mut b: BlockId) -> BlockId {
        while a != b {
            if a < b {
                std::mem::swap(&mut a, &mut b);
            }
            let block = &self.blocks[a.index()];
            a = if block.skip >= b { block.skip } else { block.idom };
        }
        a
    }
}
