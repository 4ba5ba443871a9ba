//! Sparse conditional constant propagation (Wegman and Zadeck, "Constant Propagation with
//! Conditional Branches", 1991).
//!
//! The builder already folds all that flows forwards. This adds what needs optimism: a loop's phi
//! that keeps its first value because only that value ever lets the loop come round.

use crate::builder::fold::evaluate_node;
use crate::ir::*;
use crate::phase::{Analysis, Context, Copier, Lattice, RWPhase, Rewrite, rebuild};

pub struct Sccp;

const MAX_ROUNDS: u32 = 12;

impl RWPhase for Sccp {
    const NAME: &'static str = "sccp";

    fn rewrite(&self, g: &Graph, context: &Context) -> Option<Graph> {
        let headers =
            (0..g.block_count()).map(BlockId::new).filter(|&block| g.is_loop_header(block));
        let mut phis = headers.flat_map(|header| g.phis(header).iter().copied());
        if !phis.clone().any(|phi| g.as_const(g.input(phi, 0)).is_some()) {
            return None;
        }
        let mut constants = Constants { values: vec![Lattice::Bottom; g.node_count()] };
        let is_solved = constants.solve(g, MAX_ROUNDS);
        let has_constant = is_solved && phis.any(|phi| constants.get(phi).is_some());
        has_constant.then(|| rebuild(g, context, |_| constants).0)
    }
}

/// A block's head is `Top` once it is reached.
struct Constants {
    values: Vec<Lattice<u64>>,
}

impl Constants {
    fn get(&self, n: NodeId) -> Option<u64> {
        match self.values[n.index()] {
            Lattice::Known(bits) => Some(bits),
            _ => None,
        }
    }

    fn is_reached(&self, g: &Graph, n: NodeId) -> bool {
        self.values[g.head(g.block(n)).index()] == Lattice::Top
    }

    fn evaluate(&self, g: &Graph, n: NodeId) -> Lattice<u64> {
        let inputs = g.inputs(n);
        let reached = |is_reached| if is_reached { Lattice::Top } else { Lattice::Bottom };
        match g.op(n) {
            Op::Start => Lattice::Top,
            Op::Region => reached(inputs.iter().any(|&jump| self.is_reached(g, jump))),
            Op::Proj(number) => {
                let branch = inputs[0];
                let is_taken = match (g.op(branch), self.values[g.input(branch, 0).index()]) {
                    (Op::If(_) | Op::Switch(_), Lattice::Bottom) => false,
                    (Op::If(_) | Op::Switch(_), Lattice::Known(value)) => {
                        g.successor_for(branch, value) == Some(number)
                    }
                    _ => true,
                };
                reached(is_taken && self.is_reached(g, branch))
            }
            Op::Const(bits) => Lattice::Known(bits),
            Op::Phi => {
                let edges = inputs.iter().zip(g.inputs(g.head(g.block(n))));
                let taken = edges.filter(|&(_, &jump)| self.is_reached(g, jump));
                taken.fold(Lattice::Bottom, |joined, (value, _)| {
                    joined.join(self.values[value.index()])
                })
            }
            op if g.is_pinned(n) && !op.is_division() => Lattice::Top,
            _ if inputs.iter().any(|input| self.values[input.index()] == Lattice::Bottom) => {
                Lattice::Bottom
            }
            Op::Select if self.get(inputs[0]).is_some() => {
                self.values[inputs[if self.get(inputs[0]) == Some(1) { 1 } else { 2 }].index()]
            }
            _ => evaluate_node(g, n, |input| self.get(input)).map_or(Lattice::Top, Lattice::Known),
        }
    }
}

impl Analysis for Constants {
    fn visit(&mut self, g: &Graph, n: NodeId) -> bool {
        let old = self.values[n.index()];
        if old != Lattice::Top {
            self.values[n.index()] = old.join(self.evaluate(g, n));
        }
        self.values[n.index()] != old
    }
}

impl Rewrite for Constants {
    fn entered(&mut self, copier: &mut Copier, block: BlockId) {
        for &phi in copier.old.phis(block) {
            if let Some(bits) = self.get(phi) {
                let constant = copier.b.constant(copier.old.ty(phi), bits);
                copier.define(phi, constant);
            }
        }
    }
}
