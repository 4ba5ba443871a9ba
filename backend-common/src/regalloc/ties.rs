//! Ties each two-address result to one of its inputs.
//!
//! The result is live from the instruction's early point, and a move just before it brings the
//! input into the result's register. Coalescing removes that move where the input dies.

use super::cfg::{Cfg, early, late};
use super::function::{Body, Constraint, InstKind, Operand, OperandKind, Timing};
use super::liveness::Liveness;
use crate::machine::Block;
use crate::registers::VReg;

/// A wish that two values share a register, and what it costs if they do not.
#[derive(Clone, Copy)]
pub struct Affinity {
    pub values: [VReg; 2],
    pub weight: f32,
}

pub struct Ties {
    /// Parallel to the body's operands, with commutative inputs exchanged where that helps.
    pub operands: Vec<Operand>,
    /// For each input operand, the position of the result whose register it is read from.
    pub tied_to: Vec<Option<u8>>,
    pub affinities: Vec<Affinity>,
}

/// The share of a move that is lost when a mere preference is not met.
const PREFERENCE: f32 = 0.75;

impl Ties {
    /// Also shortens the ranges of tied inputs, and lists the affinities of phis.
    pub fn new(cfg: &Cfg, liveness: &mut Liveness) -> Ties {
        let body = cfg.body;
        let mut ties = Ties {
            operands: body.operands.clone(),
            tied_to: vec![None; body.operands.len()],
            affinities: Vec::new(),
        };
        let mut chains = Chains::new(body);
        for block in body.block_ids() {
            let weight = cfg.weight(block);
            for inst in body.insts(block) {
                for position in 0..body.operand_range(inst).len() {
                    ties.tie(cfg, liveness, &mut chains, inst, position);
                }
            }
            if cfg.ends_in_jump(block) {
                let pairs = phi_pairs(body, block).filter(|&(arg, _)| !body.is_remat(arg));
                ties.affinities.extend(pairs.map(|(a, p)| Affinity { values: [a, p], weight }));
            }
        }
        ties
    }

    fn tie(
        &mut self,
        cfg: &Cfg,
        liveness: &mut Liveness,
        chains: &mut Chains,
        inst: u32,
        position: usize,
    ) {
        let body = cfg.body;
        let operands = &mut self.operands[body.operand_range(inst)];
        let result = operands[position];
        let Some((input, other)) = inputs(result.constraint) else { return };
        let block = cfg.block_at(early(inst));
        let dies = |vreg| !liveness.is_live(vreg, late(inst)) && !body.is_remat(vreg);
        let merit = |vreg: VReg| {
            let carried = chains.closes_cycle(vreg, result.vreg);
            // Of two that die, the older is more likely to be spilled, or to be held far away.
            let is_young = body.insts(block).contains(&liveness.def(vreg).inst);
            (dies(vreg), carried, body.is_remat(vreg), is_young)
        };
        let best = other.filter(|&other| merit(operands[other].vreg) > merit(operands[input].vreg));
        let source = operands[best.unwrap_or(input)].vreg;
        let can_share = dies(source);
        chains.source_phi[result.vreg.index()] =
            chains.source_phi[source.index()].filter(|_| can_share);

        let mut weight = cfg.weight(block) * PREFERENCE;
        if let Constraint::Reuse { .. } = result.constraint {
            weight = cfg.weight(block);
            if let Some(other) = best {
                operands[other].vreg = std::mem::replace(&mut operands[input].vreg, source);
            }
            // Other reads of the same value share the register, as in `x * x`.
            let tied_to = &mut self.tied_to[body.operand_range(inst)];
            for (index, operand) in operands.iter().enumerate() {
                let twin = (operand.vreg, operand.kind, operand.timing)
                    == (source, OperandKind::Use, Timing::Early)
                    && !matches!(operand.constraint, Constraint::Fixed(_));
                if index == input || twin && tied_to[index].is_none() {
                    tied_to[index] = Some(position as u8);
                }
            }
            debug_assert!(liveness.def(result.vreg).start == early(inst));
            liveness.end_before(source, inst);
        }
        if can_share {
            self.affinities.push(Affinity { values: [source, result.vreg], weight });
        }
    }
}

/// The arguments of the jump that ends `block`, each with the phi that receives it.
pub fn phi_pairs(body: &Body, block: Block) -> impl Iterator<Item = (VReg, VReg)> {
    let params = body.operands(body.label(body.successors(block)[0]));
    body.operands(body.terminator(block)).iter().zip(params).map(|(a, p)| (a.vreg, p.vreg))
}

/// The positions of the inputs whose register a result would like.
pub fn inputs(constraint: Constraint) -> Option<(usize, Option<usize>)> {
    match constraint {
        Constraint::Reuse { input, commutes_with: other }
        | Constraint::Prefer { input, or: other } => Some((input.into(), other.map(usize::from))),
        _ => None,
    }
}

/// Follows chains of two-address instructions between phis, so that `sum = x + sum` updates `sum`.
struct Chains {
    source_phi: Vec<Option<VReg>>,
    target_phi: Vec<Option<VReg>>,
}

impl Chains {
    fn new(body: &Body) -> Chains {
        let mut source_phi = vec![None; body.vregs.len()];
        let mut target_phi = source_phi.clone();
        for block in body.block_ids().rev() {
            for inst in body.insts(block).rev() {
                let operands = body.operands(inst);
                match body.insts[inst as usize].kind {
                    InstKind::Label => {
                        operands
                            .iter()
                            .for_each(|phi| source_phi[phi.vreg.index()] = Some(phi.vreg));
                    }
                    InstKind::Jump => {
                        phi_pairs(body, block)
                            .for_each(|(arg, phi)| target_phi[arg.index()] = Some(phi));
                    }
                    InstKind::Target(_) => {
                        for result in operands {
                            let Some((input, other)) = inputs(result.constraint) else { continue };
                            for input in other.into_iter().chain([input]) {
                                let input = operands[input].vreg.index();
                                target_phi[input] =
                                    target_phi[input].or(target_phi[result.vreg.index()]);
                            }
                        }
                    }
                }
            }
        }
        Chains { source_phi, target_phi }
    }

    fn closes_cycle(&self, input: VReg, result: VReg) -> bool {
        let source = self.source_phi[input.index()];
        source.is_some() && source == self.target_phi[result.index()]
    }
}
