//! The exact live range of every virtual register.
//!
//! No block keeps a set of live values. Values that leave their block are taken 64 at a time, and
//! one word of liveness flows backwards from their uses through only the blocks where any is live.
//!
//! A fixed operand is not in its value's range: a move just before or after the instruction
//! carries it to or from the reserved register.

use std::collections::BinaryHeap;
use std::ops::Range;

use super::cfg::{Cfg, early, late};
use super::function::{Constraint, InstKind, Operand, OperandKind, Timing, indices};
use crate::bits::ones;
use crate::lists::Lists;
use crate::machine::Block;
use crate::registers::{PReg, VReg};
use crate::spans::{self, Point, Span};

/// Where a value is defined.
#[derive(Clone, Copy)]
pub struct Def {
    pub inst: u32,
    /// Where its live range starts.
    pub start: Point,
    /// The register in which it first appears, if that is prescribed.
    pub fixed: Option<PReg>,
}

pub struct Liveness {
    pub defs: Vec<Option<Def>>,
    spans: Vec<Span>,
    spans_of: Vec<Range<u32>>,
}

/// A use that keeps a value alive in `block` until `end`.
#[derive(Clone, Copy)]
struct Reach {
    block: Block,
    end: Point,
}

/// One bit for each value of a batch.
#[derive(Clone, Copy, Default)]
struct BlockBits {
    defined: u64,
    live_in: u64,
    live_out: u64,
    queued: bool,
}

impl Liveness {
    pub fn new(cfg: &Cfg) -> Liveness {
        let count = cfg.body.vregs.len();
        let mut liveness = Liveness {
            defs: vec![None; count],
            spans: Vec::with_capacity(count * 2),
            spans_of: vec![0..0; count],
        };
        let (order, reaches) = liveness.scan(cfg);
        let mut global = Vec::new();
        for vreg in order {
            let def = liveness.def(vreg);
            let (home, reaches) = (cfg.block_at(early(def.inst)), &reaches[vreg.index()]);
            if reaches.iter().any(|reach| reach.block != home) {
                global.push(vreg);
            } else if let Some(last) = reaches.iter().map(|reach| reach.end).max() {
                assert!(reaches[0].end >= def.start, "{vreg:?} is used before its definition");
                liveness.set(vreg, &[Span::new(def.start, last)]);
            } else if cfg.body.label(home) != def.inst {
                // An unused result still needs somewhere to go.
                liveness.set(vreg, &[Span::new(def.start, early(def.inst + 1))]);
            }
        }
        if !global.is_empty() {
            let mut bits = vec![BlockBits::default(); cfg.body.blocks.len()];
            let mut found = vec![Vec::new(); global.len().min(64)];
            for batch in global.chunks(64) {
                let touched = liveness.propagate(cfg, batch, &reaches, &mut bits);
                liveness.collect(cfg, batch, &reaches, &touched, &mut bits, &mut found);
            }
        }
        liveness
    }

    /// Records the definitions. Returns the values in order of definition, and their uses.
    fn scan(&mut self, cfg: &Cfg) -> (Vec<VReg>, Lists<Reach>) {
        let body = cfg.body;
        let mut order = Vec::with_capacity(body.vregs.len());
        let mut reaches = Vec::with_capacity(body.operands.len());
        for block in body.block_ids() {
            for inst in body.insts(block) {
                let is_jump = body.insts[inst as usize].kind == InstKind::Jump;
                for operand in body.operands(inst) {
                    let vreg = operand.vreg;
                    let is_fixed = matches!(operand.constraint, Constraint::Fixed(_));
                    if operand.kind == OperandKind::Def {
                        let previous = self.defs[vreg.index()].replace(def(inst, operand));
                        assert!(previous.is_none(), "{vreg:?} is defined twice");
                        order.push(vreg);
                    } else if !((is_fixed || is_jump) && body.is_remat(vreg)) {
                        let end = if is_fixed { early(inst) } else { point(inst, operand) + 1 };
                        reaches.push((vreg.index(), Reach { block, end }));
                    }
                }
            }
        }
        for &(vreg, _) in &reaches {
            assert!(self.defs[vreg].is_some(), "v{vreg} is used but never defined");
        }
        (order, Lists::group(body.vregs.len(), reaches.iter().copied()))
    }

    /// Solves liveness for `batch`. Returns the blocks whose bits are set, in layout order.
    fn propagate(
        &self,
        cfg: &Cfg,
        batch: &[VReg],
        reaches: &Lists<Reach>,
        bits: &mut [BlockBits],
    ) -> Vec<Block> {
        let mut touched = Vec::new();
        // Postorder, so that a block mostly waits for its successors.
        let mut queue = BinaryHeap::new();
        let mut add =
            |bits: &mut [BlockBits], queue: &mut BinaryHeap<_>, block: Block, new: BlockBits| {
                let old = &mut bits[block.index()];
                if old.defined | old.live_in | old.live_out == 0 {
                    touched.push(block);
                }
                old.defined |= new.defined;
                old.live_out |= new.live_out;
                let entering = (new.live_in | new.live_out) & !old.defined & !old.live_in;
                old.live_in |= entering;
                if entering != 0 && !std::mem::replace(&mut old.queued, true) {
                    queue.push((!cfg.visits[block.index()].1, block));
                }
            };
        let none = BlockBits::default();
        for (bit, &vreg) in batch.iter().enumerate() {
            let home = cfg.block_at(early(self.def(vreg).inst));
            add(bits, &mut queue, home, BlockBits { defined: 1 << bit, ..none });
            for reach in &reaches[vreg.index()] {
                add(bits, &mut queue, reach.block, BlockBits { live_in: 1 << bit, ..none });
            }
        }
        while let Some((_, block)) = queue.pop() {
            bits[block.index()].queued = false;
            let live_out = bits[block.index()].live_in;
            for &predecessor in cfg.predecessors(block) {
                add(bits, &mut queue, predecessor, BlockBits { live_out, ..none });
            }
        }
        if let Some(bit) = ones(bits[0].live_in).next() {
            panic!("the definition of {:?} does not dominate its uses", batch[bit]);
        }
        touched.sort_unstable();
        touched
    }

    /// Turns the bits into spans, and clears them. Work is done only where a bit changes.
    fn collect(
        &mut self,
        cfg: &Cfg,
        batch: &[VReg],
        reaches: &Lists<Reach>,
        touched: &[Block],
        bits: &mut [BlockBits],
        found: &mut [Vec<Span>],
    ) {
        let mut starts = [0; 64];
        let (mut open, mut previous_end) = (0, 0);
        for &block in touched {
            let BlockBits { defined, live_in, live_out, .. } =
                std::mem::take(&mut bits[block.index()]);
            let span = cfg.span(block);
            let continuing = if previous_end == span.start { open & live_in } else { 0 };
            for bit in ones(open & !continuing) {
                found[bit].push(Span::new(starts[bit], previous_end));
            }
            ones(live_in & !continuing).for_each(|bit| starts[bit] = span.start);
            ones(defined).for_each(|bit| starts[bit] = self.def(batch[bit]).start);
            for bit in ones((live_in | defined) & !live_out) {
                let reaches = &reaches[batch[bit].index()];
                let earlier = &reaches[..reaches.partition_point(|reach| reach.block <= block)];
                let here = earlier.iter().rev().take_while(|reach| reach.block == block);
                let end = here.map(|reach| reach.end).max().unwrap_or(starts[bit]);
                found[bit].push(Span::new(starts[bit], end));
            }
            (open, previous_end) = (live_out, span.end);
        }
        ones(open).for_each(|bit| found[bit].push(Span::new(starts[bit], previous_end)));
        for (&vreg, spans) in batch.iter().zip(found) {
            self.set(vreg, spans);
            spans.clear();
        }
    }

    fn set(&mut self, vreg: VReg, spans: &[Span]) {
        let start = self.spans.len() as u32;
        self.spans.extend(spans.iter().filter(|span| !span.is_empty()));
        self.spans_of[vreg.index()] = start..self.spans.len() as u32;
    }

    pub fn def(&self, vreg: VReg) -> Def {
        self.defs[vreg.index()].expect("a used value is defined")
    }

    pub fn spans(&self, vreg: VReg) -> &[Span] {
        &self.spans[indices(&self.spans_of[vreg.index()])]
    }

    pub fn is_live(&self, vreg: VReg, point: Point) -> bool {
        spans::covers(self.spans(vreg), point)
    }

    /// Ends the range of `vreg` just before `inst`, if its last use is an early one there.
    pub fn end_before(&mut self, vreg: VReg, inst: u32) {
        let range = &mut self.spans_of[vreg.index()];
        let spans = &mut self.spans[indices(range)];
        let Some(index) = spans::position(spans, early(inst)) else { return };
        if spans[index].end == late(inst) {
            spans[index].end = early(inst);
            if spans[index].is_empty() {
                spans[index..].rotate_left(1);
                range.end -= 1;
            }
        }
    }
}

/// The first moment at which an operand that is not fixed must be in its place.
pub fn point(inst: u32, operand: &Operand) -> Point {
    let reuses = matches!(operand.constraint, Constraint::Reuse { .. });
    if reuses || operand.timing == Timing::Early { early(inst) } else { late(inst) }
}

fn def(inst: u32, operand: &Operand) -> Def {
    match operand.constraint {
        Constraint::Fixed(reg) => Def { inst, start: early(inst + 1), fixed: Some(reg) },
        _ => Def { inst, start: point(inst, operand), fixed: None },
    }
}
