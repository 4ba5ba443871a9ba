//! The ways to cut a bundle that found no register, from the coarsest to the finest.
//!
//! Every cut is at an early point, where a move can go. Only a minimal bundle may end at a late
//! one; the value is then stored before the instruction.

use smallvec::SmallVec;

use super::assign::{Assigner, SAVE_COST};
use super::bundles::{BundleId, Stage};
use super::function::OperandKind;
use super::loops::LoopId;
use super::region::{Obstacles, Subject};
use super::uses::{Need, Use};
use crate::registers::RegSet;
use crate::spans::{Span, clip, complement};

/// How many regions one bundle may take before the rest is left to single blocks.
const MAX_REGIONS: u8 = 3;

impl Assigner<'_> {
    fn enqueue_piece(&mut self, parent: BundleId, stage: Stage, windows: &[Span]) {
        if let Some(piece) = self.bundles.add_piece(parent, stage, windows) {
            self.enqueue(piece);
        }
    }

    /// Cuts out the calls, so that the rest can have a caller-saved register.
    pub fn split_around_calls(&mut self, id: BundleId) -> bool {
        self.bundles[id].stage = Stage::AroundLoops;
        let subject = Subject::new(self.cfg, self.webs, &self.bundles, id);
        let Some((_, windows)) = self.regions.find(&subject, &Obstacles::Calls(&self.calls)) else {
            return false;
        };
        self.enqueue_piece(id, Stage::AroundLoops, &windows);
        self.enqueue_piece(id, Stage::Region(1), &complement(&windows));
        true
    }

    /// Gives a piece to each outermost loop that uses the bundle and does not hold all of it. The
    /// piece is heavier than the whole, and may evict values that only pass through the loop.
    pub fn split_around_loops(&mut self, id: BundleId) -> bool {
        let cfg = self.cfg;
        let nest = cfg.loops();
        let (spans, uses) = (self.bundles.spans(id), self.bundles.uses(id));
        let common = nest.common(cfg, spans);
        let child =
            |u: &Use| nest.around(cfg.block_at(u.point)).take_while(|&l| Some(l) != common).last();
        let mut costs: SmallVec<[(LoopId, f32); 8]> =
            uses.iter().filter_map(|u| Some((child(u)?, u.cost))).collect();
        costs.sort_by_key(|&(l, _)| l);

        let mut taken = Vec::new();
        for costs in costs.chunk_by(|a, b| a.0 == b.0) {
            let chosen = &nest.loops[costs[0].0];
            if costs.iter().map(|&(_, cost)| cost).sum::<f32>() > 1.5 * chosen.entry_weight {
                let first = taken.len();
                taken.extend(clip(&chosen.spans, self.bundles.hull(id)));
                self.enqueue_piece(id, self.bundles[id].stage, &taken[first..]);
            }
        }
        if !taken.is_empty() {
            taken.sort_unstable();
            self.enqueue_piece(id, Stage::Defer, &complement(&taken));
        }
        !taken.is_empty()
    }

    /// Assigns the region in which some free register gains most, and queues the rest.
    pub fn split_by_region(&mut self, id: BundleId, taken: u8) {
        if taken >= MAX_REGIONS || self.bundles.uses(id).len() == 1 && taken > 0 {
            return self.split_by_block(id);
        }
        let mut regs = self.candidates(id);
        if self.bundles[id].cost <= SAVE_COST {
            regs = regs - self.unsaved();
        }
        let obstacles = Obstacles::Registers {
            occupancy: &self.occupancy,
            regs,
            unsaved: self.unsaved(),
            hinted: self.hinted(id, regs),
        };
        let subject = Subject::new(self.cfg, self.webs, &self.bundles, id);
        let Some((reg, windows)) = self.regions.find(&subject, &obstacles) else {
            return self.split_by_block(id);
        };
        // If it is evicted, it has one chance fewer.
        if let Some(piece) = self.bundles.add_piece(id, Stage::Region(taken + 1), &windows) {
            self.weigh(piece);
            self.assign(piece, reg);
        }
        self.enqueue_piece(id, Stage::Region(taken + 1), &complement(&windows));
    }

    /// Spills the bundle, but for a piece over each group of uses in one block between calls.
    pub fn split_by_block(&mut self, id: BundleId) {
        let uses: SmallVec<[Use; 8]> = self.bundles.uses(id).into();
        let mut rest = &uses[..];
        while let Some(first) = rest.first() {
            let block_end = self.cfg.span(self.cfg.block_at(first.point)).end;
            let together = |pair: &[Use]| {
                let between = Span::new(pair[0].cut_before(), pair[1].cut_after());
                pair[0].cut_before() == pair[1].cut_before()
                    || pair[1].point < block_end && !self.calls.any_within(between)
            };
            let group;
            (group, rest) = rest.split_at(1 + rest.windows(2).take_while(|p| together(p)).count());
            match self.worthwhile_window(group) {
                Some(window) => self.enqueue_piece(id, Stage::Local, &[window]),
                None => self.split_minimally(id, group),
            }
        }
    }

    /// Assigns each longest run of uses over which some register is free.
    pub fn split_into_runs(&mut self, id: BundleId) {
        let uses: SmallVec<[Use; 8]> = self.bundles.uses(id).into();
        let mut rest = &uses[..];
        while let Some(first) = rest.first() {
            let mut free = self.candidates(id) - self.unsaved();
            let (mut reached, mut length) = (first.cut_before(), 0);
            for same_inst in rest.chunk_by(|a, b| a.cut_before() == b.cut_before()) {
                let stretch = Span::new(reached, same_inst[0].cut_after());
                let still_free = self.occupancy.free(free, clip(self.bundles.spans(id), stretch));
                if still_free.is_empty() {
                    if length == 0 {
                        (free, length) = (RegSet::EMPTY, same_inst.len());
                    }
                    break;
                }
                (free, reached, length) = (still_free, stretch.end, length + same_inst.len());
            }
            let run;
            (run, rest) = rest.split_at(length);
            let window = self.worthwhile_window(run).filter(|_| !free.is_empty());
            match window.and_then(|window| self.bundles.add_piece(id, Stage::Local, &[window])) {
                Some(piece) => {
                    self.weigh(piece);
                    self.assign_best(piece, free);
                }
                None => self.split_minimally(id, run),
            }
        }
    }

    /// The stretch over a group of uses, if one register for it beats treating each use alone.
    fn worthwhile_window(&self, mut group: &[Use]) -> Option<Span> {
        // A move that reads the value can read the slot, with no load of its own before it.
        let is_move_source =
            |u: &Use| u.need == Need::Any && u.kind == OperandKind::Use && u.point % 2 == 1;
        let at_label = |u: &Use| u.point == self.cfg.span(self.cfg.block_at(u.point)).start;
        while group.len() > 1
            && (is_move_source(&group[0]) || at_label(&group[0]) && !needs_reg(group))
        {
            group = &group[1..];
        }
        let (first, last) = (group.first()?, group.last()?);
        (group.len() > 1).then(|| Span::new(first.cut_before(), last.cut_after()))
    }

    /// Makes a bundle for each instruction's need of a register.
    fn split_minimally(&mut self, id: BundleId, uses: &[Use]) {
        let mut spans = uses.iter().filter_map(Use::minimal_span).peekable();
        while let Some(mut span) = spans.next() {
            while let Some(overlapping) = spans.next_if(|next| next.start < span.end) {
                span.end = span.end.max(overlapping.end);
            }
            self.enqueue_piece(id, Stage::Minimal, &[span]);
        }
    }
}

fn needs_reg(uses: &[Use]) -> bool {
    uses.iter().any(|u| u.need != Need::Any)
}
