//! Where a loop keeps a pointer to the best element so far, as `max_by` does, keeps that element's
//! value too. An iteration then does not wait for a load from the pointer that the last one chose.
//!
//! ```text
//! for p in xs { if *p > *best { best = p } }   =>   for p in xs { if *p > v { best = p; v = *p } }
//! ```
//!
//! The loop writes nothing, and has loaded from each pointer that it may choose. So choosing among
//! those values in the same way gives what the next load would. The first iteration is peeled off,
//! and keeps its load.

use crate::analysis::loops::Loop;
use crate::builder::Variable;
use crate::ir::*;
use crate::phase_man::Context;
use crate::rewrite::{Copier, Declined, LoopPhase, Plans, Rewrite, rebuild};
use rustc_hash::FxHashMap;

pub struct CarryLoads;

/// The most nodes in a loop whose first iteration is copied.
const MAX_NODES: usize = 80;
const MAX_DEPTH: u32 = 3;

pub struct Plan {
    /// It is from a phi of the header, plus `offset`.
    load: NodeId,
    offset: i64,
    /// That phi, and the others that choose its next value.
    phis: Vec<NodeId>,
    /// Each pointer that has been followed, with the load from it, or `None` if it chooses among
    /// others. That must be the same on every path, since a load serves only those it dominates.
    sources: FxHashMap<NodeId, Option<NodeId>>,
}

impl LoopPhase for CarryLoads {
    type Plan = Plan;
    const NAME: &'static str = "carry-loads";
    const DONE: &'static str = "spared a load from a chosen pointer";

    fn plan(&self, it: &Loop, _: &Context) -> Result<Plan, Declined> {
        if it.has_effects() || it.nodes.len() > MAX_NODES {
            return Err(Declined::Idle);
        }
        it.accesses().find_map(|load| Plan::new(it, load)).ok_or(Declined::Idle)
    }

    fn apply(&self, g: &Graph, plans: &Plans<Plan>, context: &Context) -> Graph {
        let prepare = |copier: &mut Copier| {
            plans.allow_repeats(copier);
            let phis =
                plans.all().flat_map(|plan| plan.phis.iter().map(|&phi| (phi, g.ty(plan.load))));
            let mut phis: Vec<_> = phis.collect();
            phis.sort_unstable_by_key(|it| it.0);
            let variables =
                phis.into_iter().map(|(phi, ty)| (phi, copier.b.variable(ty))).collect();
            Carrier { plans, variables, is_peeling: false }
        };
        rebuild(g, context, prepare).0
    }
}

impl Plan {
    fn new(it: &Loop, load: NodeId) -> Option<Plan> {
        let g = it.g;
        let (pointer, offset) = g.split_address(*g.inputs(load).get(1)?);
        if !matches!((g.op(load), g.op(pointer)), (Op::Load(_), Op::Phi))
            || g.block(pointer) != it.header
        {
            return None;
        }
        let mut plan = Plan { load, offset, phis: vec![pointer], sources: FxHashMap::default() };
        let mut edges = g.inputs(pointer).iter().zip(g.predecessors(it.header)).skip(1);
        let is_chosen = edges.clone().any(|(&next, _)| matches!(g.op(next), Op::Phi | Op::Select));
        (is_chosen && edges.all(|(&next, from)| plan.follow(it, next, from, MAX_DEPTH)))
            .then_some(plan)
    }

    /// Whether the value at this pointer is at hand at the end of the block.
    fn follow(&mut self, it: &Loop, pointer: NodeId, block: BlockId, depth: u32) -> bool {
        let g = it.g;
        let (base, offset) = g.split_address(pointer);
        let address = (base, offset.wrapping_add(self.offset));
        let is_source = |&n: &NodeId| {
            matches!(g.op(n), Op::Load(_))
                && g.ty(n) == g.ty(self.load)
                && g.split_address(g.input(n, 1)) == address
                && g.dominates(g.block(n), block)
        };
        let source = it.accesses().find(is_source);
        if *self.sources.entry(pointer).or_insert(source) != source {
            return false;
        } else if source.is_some() {
            return true;
        }
        let home = g.block(pointer);
        match (g.op(pointer), g.inputs(pointer)) {
            _ if depth == 0 => false,
            (Op::Select, &[_, a, b]) => {
                [a, b].iter().all(|&arm| self.follow(it, arm, block, depth - 1))
            }
            (Op::Phi, inputs) if home > it.header => {
                self.phis.push(pointer);
                let mut edges = inputs.iter().zip(g.predecessors(home));
                edges.all(|(&input, from)| self.follow(it, input, from, depth - 1))
            }
            _ => false,
        }
    }
}

struct Carrier<'a> {
    plans: &'a Plans<'a, Plan>,
    /// For each of the plans' phis, the value that it points to.
    variables: FxHashMap<NodeId, Variable>,
    is_peeling: bool,
}

impl Carrier<'_> {
    fn value_at(&self, copier: &mut Copier, plan: &Plan, pointer: NodeId) -> NodeId {
        let g = copier.old;
        match (plan.sources[&pointer], g.op(pointer)) {
            (Some(source), _) => copier.value(source),
            (None, Op::Phi) => copier.b.read(self.variables[&pointer]),
            (None, _) => {
                let condition = copier.value(g.input(pointer, 0));
                let [a, b] = [1, 2].map(|arm| self.value_at(copier, plan, g.input(pointer, arm)));
                copier.b.select(condition, a, b)
            }
        }
    }
}

impl Rewrite for Carrier<'_> {
    const KEEPS_WRITES: bool = true;

    fn block(&mut self, copier: &mut Copier, block: BlockId) {
        if let Some((it, _)) = self.plans.at(block) {
            self.is_peeling = true;
            copier.peel(it.blocks, self);
            self.is_peeling = false;
        }
        copier.copy_block(block, copier.old.is_loop_header(block), self);
    }

    fn node(&mut self, copier: &mut Copier, n: NodeId) {
        match self.plans.around(copier.old, copier.old.block(n)) {
            Some((_, plan)) if plan.load == n && !self.is_peeling => {
                let value = copier.b.read(self.variables[&plan.phis[0]]);
                copier.define(n, value);
            }
            _ => copier.copy_node(n),
        }
    }

    fn edge(&mut self, copier: &mut Copier, from: BlockId, to: BlockId, arguments: &[NodeId]) {
        let g = copier.old;
        if let (Some((_, plan)), Op::Jump(position)) =
            (self.plans.around(g, from), g.op(g.terminator(from)))
        {
            for &phi in plan.phis.iter().filter(|&&phi| g.block(phi) == to) {
                let value = self.value_at(copier, plan, g.input(phi, position as usize));
                copier.b.assign(self.variables[&phi], value);
            }
        }
        copier.jump(to, arguments);
    }
}
