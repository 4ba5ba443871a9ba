//! Deletes loops that are sure to end, have no effect and compute nothing that is used afterwards.
//!
//! A loop that may never end stays, since a Rust program is allowed to spin.

use crate::analysis::loops::Loop;
use crate::ir::*;
use crate::phase_man::Context;
use crate::rewrite::{Copier, Declined, LoopPhase, Plans, Rewrite, rebuild};

pub struct DeleteLoops;

impl LoopPhase for DeleteLoops {
    /// The one exit.
    type Plan = BlockId;
    const NAME: &'static str = "delete-loops";
    const DONE: &'static str = "deleted";
    const WANTS_COLD: bool = true;

    fn plan(&self, it: &Loop, _: &Context) -> Result<BlockId, Declined> {
        let g = it.g;
        let mut exits = it.exits();
        let (false, Some(exit), None) = (it.has_effects(), exits.next(), exits.next()) else {
            return Err(Declined::Idle);
        };
        let values = || it.nodes.iter().filter(|&&n| g.ty(n).is_value());
        let inputs = it.nodes.iter().filter(|&&n| !g.op(n).is_hint()).flat_map(|&n| g.inputs(n));
        let uses_inside =
            inputs.filter(|&&n| g.ty(n).is_value() && it.contains(g.block(n))).count();
        if values().map(|&n| g.use_count(n) as usize).sum::<usize>() > uses_inside {
            return Err(Declined::Idle);
        }
        let test = it.induction().test(g.idom(exit)).filter(|_| it.always_runs(g.idom(exit)));
        match test.is_some_and(|test| test.is_exact_as_only_exit(g)) {
            true => Ok(exit),
            false => Err(Declined::Because("it may never end")),
        }
    }

    fn apply(&self, g: &Graph, plans: &Plans<BlockId>, context: &Context) -> Graph {
        rebuild(g, context, |_| Bypass(plans)).0
    }
}

struct Bypass<'a>(&'a Plans<'a, BlockId>);

impl Rewrite for Bypass<'_> {
    fn node(&mut self, copier: &mut Copier, n: NodeId) {
        let g = copier.old;
        let is_gone = |&input: &NodeId| self.0.around(g, g.block(input)).is_some();
        if !(g.op(n).is_hint() && g.inputs(n).iter().any(is_gone)) {
            copier.copy_node(n);
        }
    }

    fn edge(&mut self, copier: &mut Copier, _: BlockId, to: BlockId, arguments: &[NodeId]) {
        match self.0.at(to) {
            Some(&(_, exit)) => copier.jump(exit, &[]),
            None => copier.jump(to, arguments),
        }
    }
}
