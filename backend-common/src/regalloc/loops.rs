//! The loop nest, after Havlak's "Nesting of Reducible and Irreducible Loops".
//!
//! A loop is the target of a depth-first back edge, with those of its descendants that reach the
//! edge. Loops only suggest where to split, so side entries need no special care.

use super::cfg::Cfg;
use crate::machine::Block;
use crate::spans::{Span, clip, push_joined};
use crate::union_find::UnionFind;

/// Deeper loops count as part of their ancestors, which bounds every walk up the nest.
const MAX_DEPTH: u32 = 12;

pub type LoopId = usize;

pub struct Loop {
    pub parent: Option<LoopId>,
    pub spans: Vec<Span>,
    /// The weight of the edges into the header from outside.
    pub entry_weight: f32,
    /// The source of that edge, if there is only one.
    pub preheader: Option<Block>,
    depth: u32,
}

pub struct Loops {
    pub loops: Vec<Loop>,
    innermost: Vec<Option<LoopId>>,
}

impl Loops {
    pub fn new(cfg: &Cfg) -> Loops {
        let count = cfg.body.blocks.len();
        let mut enclosing_header: Vec<Option<Block>> = vec![None; count];
        let mut is_header = vec![false; count];
        let mut collapsed = UnionFind::new(count);
        let mut work = Vec::new();
        for &header in cfg.preorder.iter().rev() {
            let inside =
                |block| cfg.predecessors(block).iter().filter(|&&p| cfg.is_descendant(p, header));
            work.extend(inside(header));
            is_header[header.index()] = !work.is_empty();
            while let Some(block) = work.pop() {
                let outermost = collapsed.find(Block::index(block));
                if outermost != header.index() {
                    collapsed.attach(outermost, header.index());
                    enclosing_header[outermost] = Some(header);
                    work.extend(inside(Block(outermost as u32)));
                }
            }
        }

        let mut nest = Loops { loops: Vec::new(), innermost: vec![None; count] };
        for &block in &cfg.preorder {
            let parent = enclosing_header[block.index()].and_then(|h| nest.innermost[h.index()]);
            let depth = parent.map_or(0, |parent| nest.loops[parent].depth) + 1;
            nest.innermost[block.index()] = parent;
            if is_header[block.index()] && depth <= MAX_DEPTH {
                let entries =
                    cfg.predecessors(block).iter().filter(|&&p| !cfg.is_descendant(p, block));
                let entry_weight = entries.clone().map(|&entry| cfg.weight(entry)).sum();
                let preheader = entries.clone().next().copied().filter(|_| entries.count() == 1);
                nest.innermost[block.index()] = Some(nest.loops.len());
                nest.loops.push(Loop { parent, spans: Vec::new(), entry_weight, preheader, depth });
            }
        }
        for block in cfg.body.block_ids() {
            let mut current = nest.innermost[block.index()];
            while let Some(id) = current {
                push_joined(&mut nest.loops[id].spans, cfg.span(block));
                current = nest.loops[id].parent;
            }
        }
        nest
    }

    /// The innermost loop that holds all of `spans`.
    pub fn common(&self, cfg: &Cfg, spans: &[Span]) -> Option<LoopId> {
        let holds = |id: LoopId, span| clip(&self.loops[id].spans, span).next() == Some(span);
        self.around(cfg.block_at(spans[0].start)).find(|&id| spans.iter().all(|&s| holds(id, s)))
    }

    /// The loops that hold `block`, from the innermost out.
    pub fn around(&self, block: Block) -> impl Iterator<Item = LoopId> {
        std::iter::successors(self.innermost[block.index()], |&id| self.loops[id].parent)
    }
}
