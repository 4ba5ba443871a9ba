//! Control flow as the allocator sees it: points, predecessors, a depth-first order and weights.

use std::cell::OnceCell;

use super::dominators::Dominators;
use super::function::{Body, InstKind};
use super::loops::Loops;
use crate::lists::Lists;
use crate::machine::Block;
use crate::spans::{Point, Span};

/// What an instruction costs by its size alone, in executions per call of the function.
const SIZE_WEIGHT: f32 = 0.02;
/// The same where a profile shows which blocks run. Hundreds that never do must not outweigh one of those.
const MEASURED_SIZE_WEIGHT: f32 = 0.001;

/// Keeps sums of weights finite.
const MAX_FREQUENCY: f32 = 1e12;

/// When an instruction reads. Moves go just before an early point.
pub fn early(inst: u32) -> Point {
    inst * 2
}

/// When an instruction writes.
pub fn late(inst: u32) -> Point {
    inst * 2 + 1
}

pub fn inst_at(point: Point) -> u32 {
    point / 2
}

pub struct Cfg<'a> {
    pub body: &'a Body,
    predecessors: Lists<Block>,
    block_of_inst: Vec<Block>,
    weights: Vec<f32>,
    /// The reachable blocks in the order in which a depth-first search enters them.
    pub preorder: Vec<Block>,
    /// For each block, when that search entered and left it. Zero if it is unreachable.
    pub visits: Vec<(u32, u32)>,
    /// Where the run of cold blocks that ends the layout starts.
    pub cold_start: Point,
    loops: OnceCell<Loops>,
    dominators: OnceCell<Dominators>,
}

impl<'a> Cfg<'a> {
    pub fn new(body: &'a Body) -> Cfg<'a> {
        let edges = body
            .block_ids()
            .flat_map(|from| body.successors(from).iter().map(move |to| (to.index(), from)));
        let mut block_of_inst = Vec::with_capacity(body.insts.len());
        for block in body.block_ids() {
            block_of_inst.resize(body.insts(block).end as usize, block);
        }
        let entry = body.blocks[0].frequency.max(f32::MIN_POSITIVE);
        let size = if body.is_measured { MEASURED_SIZE_WEIGHT } else { SIZE_WEIGHT };
        let weight = |frequency: f32| (frequency / entry).min(MAX_FREQUENCY) + size;
        let last_hot = body.blocks.iter().rfind(|block| !block.cold);
        let mut cfg = Cfg {
            body,
            predecessors: Lists::group(body.blocks.len(), edges),
            block_of_inst,
            weights: body.blocks.iter().map(|block| weight(block.frequency)).collect(),
            preorder: Vec::with_capacity(body.blocks.len()),
            visits: vec![(0, 0); body.blocks.len()],
            loops: OnceCell::new(),
            dominators: OnceCell::new(),
            cold_start: last_hot.map_or(0, |block| early(block.insts.end)),
        };
        cfg.assert_shape();
        cfg.search();
        cfg
    }

    fn assert_shape(&self) {
        let body = self.body;
        assert!(self.predecessors(Block(0)).is_empty(), "the entry block has a predecessor");
        for block in body.block_ids() {
            assert!(body.insts(block).len() > 1, "{block:?} has no terminator");
            for &next in body.successors(block) {
                if self.ends_in_jump(block) {
                    let (args, params) = (body.terminator(block), body.label(next));
                    let matched = body.operands(args).len() == body.operands(params).len();
                    assert!(matched, "{block:?} passes the wrong number of arguments to {next:?}");
                } else {
                    let alone = self.predecessors(next).len() == 1;
                    assert!(alone, "the edge from {block:?} to {next:?} is critical");
                }
            }
        }
    }

    fn search(&mut self) {
        let mut clock = 1;
        let mut stack = vec![(Block(0), self.body.successors(Block(0)).iter())];
        self.visits[0].0 = clock;
        self.preorder.push(Block(0));
        while let Some((block, successors)) = stack.last_mut() {
            clock += 1;
            if let Some(&next) = successors.find(|next| self.visits[next.index()].0 == 0) {
                self.visits[next.index()].0 = clock;
                self.preorder.push(next);
                stack.push((next, self.body.successors(next).iter()));
            } else {
                self.visits[block.index()].1 = clock;
                stack.pop();
            }
        }
    }

    /// Whether the depth-first search reached `block` from within `ancestor`.
    pub fn is_descendant(&self, block: Block, ancestor: Block) -> bool {
        let (entered, left) = self.visits[ancestor.index()];
        (entered..left).contains(&self.visits[block.index()].0)
    }

    /// The loop nest, which only functions that run short of registers need.
    pub fn loops(&self) -> &Loops {
        self.loops.get_or_init(|| Loops::new(self))
    }

    pub fn dominators(&self) -> &Dominators {
        self.dominators.get_or_init(|| Dominators::new(self))
    }

    pub fn predecessors(&self, block: Block) -> &[Block] {
        &self.predecessors[block.index()]
    }

    pub fn ends_in_jump(&self, block: Block) -> bool {
        self.body.insts[self.body.terminator(block) as usize].kind == InstKind::Jump
    }

    pub fn block_at(&self, point: Point) -> Block {
        self.block_of_inst[inst_at(point) as usize]
    }

    pub fn span(&self, block: Block) -> Span {
        let insts = self.body.insts(block);
        Span::new(early(insts.start), early(insts.end))
    }

    pub fn point_count(&self) -> usize {
        self.body.insts.len() * 2
    }

    /// The cost of one more instruction in `block`. The entry's is about 1.
    pub fn weight(&self, block: Block) -> f32 {
        self.weights[block.index()]
    }

    pub fn weight_at(&self, point: Point) -> f32 {
        self.weight(self.block_at(point))
    }
}
