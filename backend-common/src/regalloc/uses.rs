//! What each web gains from a register, point by point, and what the instructions reserve.

use super::cfg::{Cfg, early, late};
use super::function::{Constraint, InstKind, Operand, OperandKind, Timing};
use super::liveness::{Liveness, point};
use super::occupancy::Occupancy;
use super::ties::{Ties, inputs, phi_pairs};
use super::webs::{WebId, Webs};
use crate::lists::Lists;
use crate::machine::Block;
use crate::registers::{PReg, VReg};
use crate::spans::{Point, Span};

/// The cost of a memory operand, or of a load or store in place of a move, in instructions.
const FOLDED: f32 = 0.7;

/// The cost of recomputing a value, relative to reloading it.
pub const REMAT: f32 = 0.5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    /// A register at this point.
    Reg,
    /// A register at this early point and the late one after it.
    RegThroughout,
    /// Nothing: the spill slot will do.
    Any,
}

/// The register that would save a move.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hint {
    None,
    Reg(PReg),
    /// Whichever this other web gets.
    Web(WebId),
}

/// A read or a write of a web.
#[derive(Clone, Copy, Debug)]
pub struct Use {
    pub point: Point,
    /// What it costs if the value is not in a register.
    pub cost: f32,
    pub hint: Hint,
    pub need: Need,
    pub kind: OperandKind,
}

impl Use {
    /// The last place to cut a range before this use. Cuts are where moves can go.
    pub fn cut_before(&self) -> Point {
        self.point & !1
    }

    pub fn cut_after(&self) -> Point {
        (self.point | 1) + 1
    }

    /// The least that must be in a register.
    pub fn minimal_span(&self) -> Option<Span> {
        match self.need {
            Need::Reg => Some(Span::new(self.point, self.point + 1)),
            Need::RegThroughout => Some(Span::new(self.point, self.point + 2)),
            Need::Any => None,
        }
    }
}

/// Lists each web's uses in order, and reserves the fixed and clobbered registers.
pub fn collect(
    cfg: &Cfg,
    liveness: &Liveness,
    ties: &Ties,
    webs: &Webs,
    occupancy: &mut Occupancy,
) -> Lists<Use> {
    let body = cfg.body;
    let mut collector =
        Collector { cfg, liveness, webs, uses: Vec::with_capacity(body.operands.len()) };
    for block in body.block_ids() {
        for inst in body.insts(block) {
            let data = &body.insts[inst as usize];
            occupancy.reserve(late(inst), data.clobbers);
            if data.kind == InstKind::Jump {
                collector.add_phis(block);
                continue;
            }
            let range = body.operand_range(inst);
            let operands = &ties.operands[range.clone()];
            for (operand, tied_to) in operands.iter().zip(&ties.tied_to[range]) {
                if let Constraint::Fixed(reg) = operand.constraint {
                    occupancy.reserve_operand(inst, operand, reg);
                    collector.add_fixed(block, inst, operand, reg);
                } else if let Some(result) = tied_to {
                    let hint = collector.hint(operand.vreg, operands[*result as usize].vreg);
                    collector.add_move_source(block, inst, operand.vreg, hint);
                } else if data.kind != InstKind::Label {
                    collector.add_operand(block, inst, operand, operands);
                }
            }
        }
    }
    let mut uses =
        Lists::group(webs.webs.len(), collector.uses.iter().map(|&(w, u)| (w.index(), u)));
    webs.ids().for_each(|web| uses[web.index()].sort_by_key(|u| u.point));
    uses
}

struct Collector<'a> {
    cfg: &'a Cfg<'a>,
    liveness: &'a Liveness,
    webs: &'a Webs,
    uses: Vec<(WebId, Use)>,
}

impl Collector<'_> {
    fn hint(&self, vreg: VReg, partner: VReg) -> Hint {
        let web = self.webs.of(partner);
        if web == self.webs.of(vreg) { Hint::None } else { Hint::Web(web) }
    }

    /// Notes a move that reads or writes `vreg` wherever it is.
    fn add_move(&mut self, block: Block, vreg: VReg, point: Point, kind: OperandKind, hint: Hint) {
        if !self.cfg.body.is_remat(vreg) && self.liveness.is_live(vreg, point) {
            let cost = self.cfg.weight(block) * FOLDED;
            self.uses.push((self.webs.of(vreg), Use { point, cost, hint, need: Need::Any, kind }));
        }
    }

    fn add_move_source(&mut self, block: Block, inst: u32, vreg: VReg, hint: Hint) {
        self.add_move(block, vreg, late(inst - 1), OperandKind::Use, hint);
    }

    fn add_phis(&mut self, block: Block) {
        let body = self.cfg.body;
        let (end, start) =
            (late(body.terminator(block)), early(body.label(body.successors(block)[0])));
        for (arg, phi) in phi_pairs(body, block) {
            if self.webs.of(arg) != self.webs.of(phi) {
                self.add_move(block, arg, end, OperandKind::Use, self.hint(arg, phi));
                let hint = if body.is_remat(arg) { Hint::None } else { self.hint(phi, arg) };
                self.add_move(block, phi, start, OperandKind::Def, hint);
            }
        }
    }

    fn add_fixed(&mut self, block: Block, inst: u32, operand: &Operand, reg: PReg) {
        let body = self.cfg.body;
        if operand.kind == OperandKind::Use {
            self.add_move_source(block, inst, operand.vreg, Hint::Reg(reg));
        } else if inst == body.terminator(block) {
            for &next in body.successors(block) {
                self.add_move(
                    next,
                    operand.vreg,
                    early(body.label(next)),
                    OperandKind::Def,
                    Hint::Reg(reg),
                );
            }
        } else {
            self.add_move(block, operand.vreg, early(inst + 1), OperandKind::Def, Hint::Reg(reg));
        }
    }

    fn add_operand(&mut self, block: Block, inst: u32, operand: &Operand, operands: &[Operand]) {
        let Operand { vreg, kind, timing, constraint } = *operand;
        let (mut point, weight) = (point(inst, operand), self.cfg.weight(block));
        let throughout = match kind {
            OperandKind::Use => timing == Timing::Late,
            OperandKind::Def => point == early(inst),
        };
        let is_remat = self.cfg.body.is_remat(vreg);
        if is_remat && kind == OperandKind::Def {
            return;
        }
        let (need, cost) = if constraint == Constraint::RegOrStack && !is_remat {
            (Need::Any, weight * FOLDED)
        } else {
            let need = if throughout { Need::RegThroughout } else { Need::Reg };
            (need, if is_remat { weight * REMAT } else { weight })
        };
        if need == Need::RegThroughout {
            point = early(inst);
        }
        let hint = inputs(constraint)
            .map_or(Hint::None, |(input, _)| self.hint(vreg, operands[input].vreg));
        self.uses.push((self.webs.of(vreg), Use { point, cost, hint, need, kind }));
    }
}
