//! The nest of loops. Every loop has one entry, so it is named by its header.

use crate::ir::*;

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

    /// The blocks of each loop that holds no other, in ascending order, so that the header is first.
    pub fn innermost(&self, g: &Graph) -> Vec<Vec<BlockId>> {
        let mut has_inner = vec![false; g.block_count()];
        self.parent.iter().for_each(|parent| has_inner[parent.index()] = true);
        let mut members: Vec<BlockId> =
            g.blocks().filter(|&block| !has_inner[self.innermost[block.index()].index()]).collect();
        members.sort_by_key(|&block| self.header(block));
        members.chunk_by(|&a, &b| self.header(a) == self.header(b)).map(<[_]>::to_vec).collect()
    }

    /// Whether an edge leaves the innermost loop of its source.
    pub fn is_exit(&self, from: BlockId, to: BlockId) -> bool {
        self.header(from).is_some_and(|header| !self.contains(header, to))
    }
}
