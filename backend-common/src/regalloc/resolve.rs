//! Resolution: turns the assigned bundles into a location for each operand, and the moves between
//! those. This is also where SSA form is destroyed.
//!
//! # Method
//!
//! At each point of its life a value is in the register of the bundle that covers the point, or else in
//! its web's spill slot. A move is needed wherever that place changes:
//!
//! - between two instructions, where one piece of a split web ends and another begins;
//! - along an edge, if the value is in different places at its two ends;
//! - into a fixed register before an instruction that reads it there, and out of one after an
//!   instruction that writes it;
//! - into the register of a two-address result, from the input that it overwrites;
//! - from each argument of a jump into its phi.
//!
//! Each move belongs to a [`Gap`], a place between two instructions. The moves of an edge go before the
//! jump, or at the start of a branch's successor; since no edge is critical, nothing else runs there.
//! All moves of one gap read before any writes, and `parallel_move` puts them in an order that does so.
//!
//! Loads and stores are placed differently. A load goes exactly where a piece with a register begins.
//! But an SSA value never changes, so once it is stored its slot stays right for the rest of its life. A
//! store that another store or a reload dominates is therefore dropped. If the stores that remain
//! run about as often as the definition, or more, one store just after the definition replaces them.
//!
//! # Invariants
//!
//! - On every path to a read of a value from its slot, the value has been stored there. The other
//!   values of its web share the slot, but are never live at the same time.
//! - A rematerialisable value has no slot. It is computed again where it would have been loaded, and
//!   its own definition is dropped if no register wants it there.
//! - A gap has at most one move to each location.
//!
//! # Example
//!
//! `v` has `r1` in `b0`, no register in `b1`, and `r2` in `b2` and `b3`:
//!
//! ```text
//! b0:  v = ..; branch b1, b2       b0:  r1 = ..; branch b1, b2
//! b1:  call; jump b3               b1:  store r1 -> [0]; call; load [0] -> r2; jump b3
//! b2:  jump b3                     b2:  move r1 -> r2; jump b3
//! b3:  use v                       b3:  use r2
//! ```
//!
//! If `b1` ran nearly as often as `b0`, the store would follow the definition instead.

use super::allocation::{Allocation, Item, Loc};
use super::bundles::Bundles;
use super::cfg::{Cfg, early, inst_at, late};
use super::function::{Constraint, InstKind, OperandKind};
use super::liveness::{Def, Liveness, point};
use super::occupancy::Occupancy;
use super::parallel_move::{Sequencer, Source, Transfer};
use super::spill_slots::SpillArea;
use super::ties::{Ties, phi_pairs};
use super::webs::{WebId, Webs};
use crate::lists::Lists;
use crate::machine::Block;
use crate::registers::{PReg, RegisterFile, VReg};
use crate::spans::{Point, Span};

/// A place for one parallel move: before `inst`, in the order of the phases.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Gap {
    inst: u32,
    phase: Phase,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Phase {
    /// The edge from a branch, just after its successor's label.
    Entering,
    Between,
    /// The edge of a jump, just before it.
    Leaving,
}

fn before(inst: u32) -> Gap {
    Gap { inst, phase: Phase::Between }
}

/// Where each web is.
struct Homes {
    /// The register of each web that is never split.
    whole: Vec<Option<PReg>>,
    /// The assigned spans of the others, in order.
    pieces: Lists<(Span, PReg)>,
    spill_area: SpillArea,
}

impl Homes {
    fn new(webs: &Webs, bundles: &Bundles) -> Homes {
        let mut whole = vec![None; webs.webs.len()];
        let (mut pieces, mut uses) = (Vec::new(), vec![0; webs.webs.len()]);
        for id in bundles.ids() {
            let (web, Some(reg)) = (bundles[id].web, bundles[id].reg) else { continue };
            if bundles.spans(id) == webs.spans(web) {
                whole[web.index()] = Some(reg);
            } else {
                uses[web.index()] += bundles.uses(id).len() as u32;
                pieces.extend(bundles.spans(id).iter().map(|&span| (web.index(), (span, reg))));
            }
        }
        let mut pieces = Lists::group(webs.webs.len(), pieces.iter().copied());
        let length = |span: &Span| span.end - span.start;
        let spilled = webs.ids().filter(|&web| whole[web.index()].is_none()).filter(|&web| {
            pieces[web.index()].sort_unstable();
            let held: u32 = pieces[web.index()].iter().map(|(span, _)| length(span)).sum();
            !webs[web].is_remat && held < webs.spans(web).iter().map(length).sum()
        });
        let spill_area = SpillArea::new(webs, spilled, &uses);
        Homes { whole, pieces, spill_area }
    }

    /// The pieces of a split web that end after `point`.
    fn pieces_from(&self, web: WebId, point: Point) -> &[(Span, PReg)] {
        let pieces = &self.pieces[web.index()];
        &pieces[pieces.partition_point(|(span, _)| span.end <= point)..]
    }

    fn reg(&self, web: WebId, point: Point) -> Option<PReg> {
        self.whole[web.index()].or_else(|| {
            let (span, reg) = self.pieces_from(web, point).first()?;
            span.contains(point).then_some(*reg)
        })
    }
}

pub struct Resolver<'a> {
    cfg: &'a Cfg<'a>,
    liveness: &'a Liveness,
    webs: &'a Webs,
    homes: Homes,
    transfers: Vec<(Gap, Transfer)>,
    /// The values whose slot holds them for their whole life.
    always_stored: Vec<bool>,
    /// Where the value at hand leaves its registers, and from which.
    stores: Vec<(Gap, PReg)>,
    /// Where it is read back from its slot.
    reloads: Vec<Gap>,
}

impl<'a> Resolver<'a> {
    pub fn new(cfg: &'a Cfg, liveness: &'a Liveness, webs: &'a Webs, bundles: &Bundles) -> Self {
        Resolver {
            cfg,
            liveness,
            webs,
            homes: Homes::new(webs, bundles),
            transfers: Vec::new(),
            always_stored: vec![false; cfg.body.vregs.len()],
            stores: Vec::new(),
            reloads: Vec::new(),
        }
    }

    pub fn run(
        mut self,
        ties: &Ties,
        occupancy: &Occupancy,
        registers: &RegisterFile,
    ) -> Allocation {
        for (index, def) in self.liveness.defs.iter().enumerate() {
            if let Some(def) = def {
                self.connect(VReg(index as u32), *def);
            }
        }
        let locs = self.locate_operands(ties);
        self.interleave(locs, occupancy, registers)
    }

    /// Where `vreg`, which is live at `point`, is.
    fn source(&self, vreg: VReg, point: Point) -> Source {
        let (web, def) = (self.webs.of(vreg), self.liveness.def(vreg));
        let fixed = def.fixed.filter(|_| point == late(def.inst));
        match (
            fixed.or_else(|| self.homes.reg(web, point)),
            self.cfg.body.vregs[vreg.index()].remat,
        ) {
            (Some(reg), _) => Source::Loc(Loc::Reg(reg)),
            (None, Some(target_inst)) => Source::Remat(target_inst),
            (None, None) => Source::Loc(self.slot(vreg)),
        }
    }

    /// As [`Resolver::source`], for a move that does not keep a rematerialisable value alive.
    fn move_source(&self, vreg: VReg, point: Point) -> Source {
        let remat = self.cfg.body.vregs[vreg.index()].remat;
        remat.map_or_else(|| self.source(vreg, point), Source::Remat)
    }

    fn loc(&self, vreg: VReg, point: Point) -> Loc {
        self.homes.reg(self.webs.of(vreg), point).map_or_else(|| self.slot(vreg), Loc::Reg)
    }

    fn slot(&self, vreg: VReg) -> Loc {
        Loc::Spill(self.homes.spill_area.offset(self.webs.of(vreg)))
    }

    fn edge(&self, from: Block, to: Block) -> Gap {
        if self.cfg.ends_in_jump(from) {
            Gap { inst: self.cfg.body.terminator(from), phase: Phase::Leaving }
        } else {
            Gap { inst: self.cfg.body.label(to) + 1, phase: Phase::Entering }
        }
    }

    fn transfer(&mut self, gap: Gap, vreg: VReg, from: Source, to: Loc) {
        if from != Source::Loc(to) {
            let data = self.cfg.body.vregs[vreg.index()];
            self.transfers.push((gap, Transfer { from, to, class: data.class, size: data.size }));
        }
    }

    /// Calls `visit` with each gap just after the definition of `vreg`, and the point after it.
    fn after_def(&mut self, vreg: VReg, def: Def, mut visit: impl FnMut(&mut Self, Gap, Point)) {
        let (body, block) = (self.cfg.body, self.cfg.block_at(early(def.inst)));
        let mut visit_if_live = |this: &mut Self, gap, point| {
            if this.liveness.is_live(vreg, point) {
                visit(this, gap, point);
            }
        };
        if def.inst == body.terminator(block) {
            for &next in body.successors(block) {
                visit_if_live(self, self.edge(block, next), early(body.label(next)));
            }
        } else {
            visit_if_live(self, before(def.inst + 1), early(def.inst + 1));
        }
    }

    /// Adds the moves that carry one value from place to place.
    fn connect(&mut self, vreg: VReg, def: Def) {
        let web = self.webs.of(vreg);
        if let Some(fixed) = def.fixed {
            self.after_def(vreg, def, |this, gap, point| match this.homes.reg(web, point) {
                Some(reg) => this.transfer(gap, vreg, Source::Loc(Loc::Reg(fixed)), Loc::Reg(reg)),
                None => this.stores.push((gap, fixed)),
            });
        }
        if self.homes.whole[web.index()].is_some() {
            return;
        }
        let spans = self.liveness.spans(vreg);
        let mut next = spans.first().map_or(Point::MAX, |span| span.start);
        // Leapfrog over the value's spans and the web's pieces, since either list may be long.
        while let Some(&(piece, reg)) = self.homes.pieces_from(web, next).first() {
            let from = next.max(piece.start);
            let Some(&span) = spans.get(spans.partition_point(|span| span.end <= from)) else {
                break;
            };
            let held = piece.intersection(span);
            if !held.is_empty() {
                self.connect_piece(vreg, def, held, span, reg);
            }
            next = held.end.max(span.start);
        }
        self.place_stores(vreg, def);
    }

    /// Adds the moves into and out of `held`, a part of the value's `span` that is in `reg`.
    fn connect_piece(&mut self, vreg: VReg, def: Def, held: Span, span: Span, reg: PReg) {
        let (cfg, web) = (self.cfg, self.webs.of(vreg));
        let (first, last) = (cfg.block_at(held.start), cfg.block_at(held.end - 1));
        if held.start != span.start && held.start != cfg.span(first).start {
            self.fetch(before(inst_at(held.start)), vreg, held.start - 1, reg);
        }
        if held.end != span.end
            && held.end != cfg.span(last).end
            && self.homes.reg(web, held.end).is_none()
        {
            let inst = inst_at(held.end);
            if let Source::Loc(Loc::Reg(from)) = self.source(vreg, late(inst - 1)) {
                self.stores.push((before(inst), from));
            }
        }
        for block in (first.0..=last.0).map(Block) {
            let Span { start, end } = cfg.span(block);
            if held.contains(start) && def.inst != cfg.body.label(block) {
                for &from in cfg.predecessors(block) {
                    let point = cfg.span(from).end - 1;
                    if !held.contains(point) && (def.fixed.is_none() || point != late(def.inst)) {
                        self.fetch(self.edge(from, block), vreg, point, reg);
                    }
                }
            }
            if held.contains(end - 1) {
                for &to in cfg.body.successors(block) {
                    let point = cfg.span(to).start;
                    if !held.contains(point)
                        && def.inst != cfg.body.label(to)
                        && self.homes.reg(web, point).is_none()
                        && self.liveness.is_live(vreg, point)
                    {
                        self.stores.push((self.edge(block, to), reg));
                    }
                }
            }
        }
    }

    /// Brings `vreg` into `reg` from wherever it is at `point`.
    fn fetch(&mut self, gap: Gap, vreg: VReg, point: Point, reg: PReg) {
        let from = self.source(vreg, point);
        if let Source::Loc(Loc::Spill(_)) = from {
            self.reloads.push(gap);
        }
        self.transfer(gap, vreg, from, Loc::Reg(reg));
    }

    /// Drops each store that another store or a reload dominates: the slot holds the value there.
    fn drop_repeated_stores(&mut self) {
        if self.stores.len() <= 1 {
            return self.reloads.clear();
        }
        let cfg = self.cfg;
        let subtree = |gap: Gap| cfg.dominators().subtree(cfg.block_at(early(gap.inst)));
        let stores = self.stores.drain(..).map(|(gap, reg)| (gap, Some(reg)));
        let mut events: Vec<_> =
            stores.chain(self.reloads.drain(..).map(|gap| (gap, None))).collect();
        events.sort_unstable_by_key(|&(gap, reg)| (subtree(gap).start, gap, reg));
        let mut stored = 0..0;
        for (gap, reg) in events {
            if !stored.contains(&subtree(gap).start) {
                stored = subtree(gap);
                self.stores.extend(reg.map(|reg| (gap, reg)));
            }
        }
    }

    fn place_stores(&mut self, vreg: VReg, def: Def) {
        self.drop_repeated_stores();
        let mut stores = std::mem::take(&mut self.stores);
        let weight = |inst| self.cfg.weight_at(early(inst));
        if !self.cfg.body.is_remat(vreg) && !self.liveness.spans(vreg).is_empty() {
            let scattered: f32 = stores.iter().map(|(gap, _)| weight(gap.inst)).sum();
            match def.fixed.or_else(|| self.homes.reg(self.webs.of(vreg), def.start)) {
                None => self.always_stored[vreg.index()] = true,
                Some(reg) if scattered >= 0.9 * weight(def.inst) => {
                    self.always_stored[vreg.index()] = true;
                    self.after_def(vreg, def, |this, gap, _| {
                        this.transfer(gap, vreg, Source::Loc(Loc::Reg(reg)), this.slot(vreg));
                    });
                }
                Some(_) => {
                    for &(gap, reg) in &stores {
                        self.transfer(gap, vreg, Source::Loc(Loc::Reg(reg)), self.slot(vreg));
                    }
                }
            }
        }
        stores.clear();
        self.stores = stores;
    }

    /// Finds each operand, and adds the moves into fixed registers, tied results and phis.
    fn locate_operands(&mut self, ties: &Ties) -> Vec<Loc> {
        let body = self.cfg.body;
        let mut locs = vec![Loc::Spill(0); body.operands.len()];
        for (inst, data) in (0..).zip(&body.insts) {
            if data.kind == InstKind::Jump {
                self.connect_phis(self.cfg.block_at(early(inst)));
            }
            if !matches!(data.kind, InstKind::Target(_)) || self.is_dropped(inst) {
                continue;
            }
            let range = body.operand_range(inst);
            for index in range.clone() {
                let operand = &ties.operands[index];
                let prescribed = match (operand.constraint, ties.tied_to[index]) {
                    (Constraint::Fixed(reg), _) => Some(Loc::Reg(reg)),
                    (_, Some(result)) => Some(
                        self.loc(ties.operands[range.start + result as usize].vreg, early(inst)),
                    ),
                    _ => None,
                };
                locs[index] =
                    prescribed.unwrap_or_else(|| self.loc(operand.vreg, point(inst, operand)));
                if prescribed.is_some() && operand.kind == OperandKind::Use {
                    let from = self.move_source(operand.vreg, late(inst - 1));
                    self.transfer(before(inst), operand.vreg, from, locs[index]);
                }
            }
        }
        locs
    }

    /// Whether `inst` defines a rematerialisable value that is not wanted in a register there.
    fn is_dropped(&self, inst: u32) -> bool {
        let body = self.cfg.body;
        body.is_remat_def(inst)
            && self.homes.reg(self.webs.of(body.operands(inst)[0].vreg), late(inst)).is_none()
    }

    fn connect_phis(&mut self, block: Block) {
        let target = self.cfg.body.successors(block)[0];
        let (end, start) = (self.cfg.span(block).end - 1, self.cfg.span(target).start);
        for (arg, phi) in phi_pairs(self.cfg.body, block) {
            if self.liveness.spans(phi).is_empty() {
                continue;
            }
            let to = self.loc(phi, start);
            if !(self.always_stored[arg.index()] && self.slot(arg) == to) {
                self.transfer(self.edge(block, target), phi, self.move_source(arg, end), to);
            }
        }
    }

    /// The points just before and just after a gap.
    fn sides(&self, gap: Gap) -> [Point; 2] {
        let (cfg, block) = (self.cfg, self.cfg.block_at(early(gap.inst)));
        match gap.phase {
            Phase::Entering => [cfg.span(cfg.predecessors(block)[0]).end - 1, late(gap.inst - 1)],
            Phase::Between => [late(gap.inst - 1), early(gap.inst)],
            Phase::Leaving => [late(gap.inst), cfg.span(cfg.body.successors(block)[0]).start],
        }
    }

    /// Merges the moves with the instructions.
    fn interleave(
        mut self,
        locs: Vec<Loc>,
        occupancy: &Occupancy,
        registers: &RegisterFile,
    ) -> Allocation {
        let body = self.cfg.body;
        let mut transfers = std::mem::take(&mut self.transfers);
        transfers.sort_unstable_by_key(|(gap, transfer)| (*gap, transfer.to));
        transfers.dedup_by_key(|(gap, transfer)| (*gap, transfer.to));
        let mut groups = transfers.chunk_by(|a, b| a.0 == b.0).peekable();

        let mut spill_area = std::mem::take(&mut self.homes.spill_area);
        let mut sequencer = Sequencer::new(body, registers, occupancy.touched, &mut spill_area);
        let mut items = Vec::with_capacity(body.insts.len() + transfers.len());
        let mut block_starts = Vec::with_capacity(body.blocks.len() + 1);
        for (inst, data) in (0..).zip(&body.insts) {
            while let Some(group) = groups.next_if(|group| group[0].0.inst == inst) {
                let [taken_before, taken_after] =
                    self.sides(group[0].0).map(|side| occupancy.at(side));
                sequencer.run(
                    group.iter().map(|entry| entry.1),
                    taken_before | taken_after,
                    &mut items,
                );
            }
            if data.kind == InstKind::Label {
                block_starts.push(items.len() as u32);
            } else if !self.is_dropped(inst) {
                items.push(Item::Inst(inst));
            }
        }
        block_starts.push(items.len() as u32);
        let written = sequencer.written;
        let spill_align = spill_area.align.max(1);
        let spill_size = spill_area.size.next_multiple_of(spill_align);
        Allocation { spill_size, spill_align, written, locs, items, block_starts }
    }
}
