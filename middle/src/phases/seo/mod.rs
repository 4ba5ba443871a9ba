//! Symbolic expression optimisation, after MimIR's: one optimistic fixed point for conditional
//! propagation of whole expressions (Wegman and Zadeck, 1991), for variables that are always equal
//! (Alpern, Wegman and Zadeck, 1988), and for the contents of slots.
//!
//! The builder already folds all that flows forwards. This adds what needs optimism about loops, where
//! each of the three can depend on the others:
//!
//! ```text
//! x = a * b; i = j = 0
//! loop { if i != j { x = 0; escape(&slot) }; i += 1; j += slot }   // slot holds 1
//! ```
//!
//! Here `x` stays `a * b`, `j` is `i`, and the slot is left with no use that keeps it in memory.

mod cells;
mod solver;
mod symbols;

use crate::analysis::induction::Induction;
use crate::ir::*;
use crate::phase_man::{Analysis, Context, RWPhase};
use crate::rewrite::{Copier, Rewrite, rebuild};
use cells::Cells;
use rustc_hash::FxHashMap;
use solver::Solver;
use symbols::Replacement;

pub struct Seo;

const MAX_ROUNDS: u32 = 16;
/// Comparing a header's phis with each other takes quadratic time.
const MAX_PHIS: usize = 64;

impl RWPhase for Seo {
    const NAME: &'static str = "seo";
    const IS_PATIENT: bool = true;

    fn rewrite(&self, g: &Graph, context: &Context) -> Option<Graph> {
        let mut headers = g.blocks().filter(|&block| g.is_loop_header(block)).peekable();
        headers.peek()?;
        let has_hope = headers.any(|header| invites_optimism(g, header));
        let cells = Cells::new(g);
        if !has_hope && cells.is_empty() {
            return None;
        }
        let mut solver = Solver::new(g, cells, context.program);
        solver.solve(g, MAX_ROUNDS).then_some(())?;
        let findings = solver.findings()?;
        Some(rebuild(g, context, |_| findings).0)
    }
}

/// Whether two phis start alike, or one may pass its value on unchanged, or be given it again.
fn invites_optimism(g: &Graph, header: BlockId) -> bool {
    let phis = g.phis(header);
    let is_hopeful = |(position, &phi): (usize, &NodeId)| {
        let first = g.input(phi, 0);
        let may_stay = || {
            let is_opaque = |&next: &NodeId| g.is_pinned(next) && g.op(next) != Op::Phi;
            let is_counter = Induction::new(g, header).step(phi).is_some_and(|step| step != 0);
            !is_counter && !g.inputs(phi)[1..].iter().all(is_opaque)
        };
        let has_twin = || phis[..position].iter().any(|&other| g.input(other, 0) == first);
        g.ty(phi).is_value() && (may_stay() || has_twin())
    };
    phis.len() <= MAX_PHIS && phis.iter().enumerate().any(is_hopeful)
}

#[derive(Default)]
struct Findings {
    /// For phis and loads.
    values: FxHashMap<NodeId, Replacement>,
    /// The one successor that the branch of a block takes.
    taken: FxHashMap<BlockId, BlockId>,
}

impl Findings {
    fn replace(&self, copier: &mut Copier, n: NodeId) -> bool {
        let value = match self.values.get(&n) {
            None => return false,
            Some(&Replacement::Constant(bits)) => copier.b.constant(copier.old.ty(n), bits),
            Some(&Replacement::Node(other)) => copier.value(other),
        };
        copier.define(n, value);
        true
    }
}

impl Rewrite for Findings {
    fn entered(&mut self, copier: &mut Copier, block: BlockId) {
        copier.old.phis(block).iter().for_each(|&phi| _ = self.replace(copier, phi));
    }

    fn node(&mut self, copier: &mut Copier, n: NodeId) {
        if !self.replace(copier, n) {
            copier.copy_node(n);
        }
    }

    fn terminator(&mut self, copier: &mut Copier, block: BlockId) {
        match self.taken.get(&block) {
            Some(&successor) => copier.jump(successor, &[]),
            None => copier.copy_terminator(block, self),
        }
    }
}
