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
//!
//! A load from the chosen pointer right after the loop, as in `*xs.iter().max()?`, gets that value too. The
//! pointer may then be needless, which leaves a reduction that can be vectorised. That load is sure to
//! follow on each edge into its block, so the other edges make it themselves.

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
    last: Option<LastLoad>,
}

/// A load from the pointer that the loop has chosen in the end.
#[derive(Clone, Copy)]
struct LastLoad {
    load: NodeId,
    /// The block that the loop leaves to. The load is there, or in the join that follows.
    exit: BlockId,
    /// The loop's own node for the pointer.
    pointer: NodeId,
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
            let mut lasts = FxHashMap::default();
            for (it, plan) in g.blocks().filter_map(|block| plans.at(block)) {
                if let Some(last) = plan.last {
                    let variable = copier.b.variable(g.ty(last.load));
                    lasts.entry(g.block(last.load)).or_insert((it.header, last, variable));
                }
            }
            Carrier { plans, variables, lasts, is_peeling: false }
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
        let (phis, sources) = (vec![pointer], FxHashMap::default());
        let mut plan = Plan { load, offset, phis, sources, last: None };
        let mut edges = g.inputs(pointer).iter().zip(g.predecessors(it.header)).skip(1);
        let is_chosen = edges.clone().any(|(&next, _)| matches!(g.op(next), Op::Phi | Op::Select));
        if !is_chosen || !edges.all(|(&next, from)| plan.follow(it, next, from, MAX_DEPTH)) {
            return None;
        }
        plan.last = it.exits().find_map(|exit| plan.last_load(it, exit));
        Some(plan)
    }

    fn last_load(&self, it: &Loop, exit: BlockId) -> Option<LastLoad> {
        let (g, variable) = (it.g, self.phis[0]);
        let join = match g.op(g.terminator(exit)) {
            Op::Jump(position) if g.body(exit).iter().all(|&n| g.op(n).is_hint()) => {
                Some((g.successors(exit)[0], position as usize))
            }
            _ => None,
        };
        let block =
            join.map_or(Some(exit), |(join, _)| (!g.is_loop_header(join)).then_some(join))?;
        let mut first_nodes = g.body(block).iter().take_while(|&&n| g.ty(n) != Type::MEMORY);
        first_nodes.find_map(|&load| {
            let is_alike = matches!(g.op(load), Op::Load(_)) && g.ty(load) == g.ty(self.load);
            let (base, offset) = is_alike.then(|| g.split_address(g.input(load, 1)))?;
            let pointer = match join {
                None => base,
                Some((_, edge)) if (g.op(base), g.block(base)) == (Op::Phi, block) => {
                    g.input(base, edge)
                }
                Some(_) => return None,
            };
            // The value of the next pointer is at hand only where nothing is left of the iteration.
            let is_next = g.inputs(variable)[1..] == [pointer]
                && g.successors(g.idom(exit))
                    .iter()
                    .any(|&to| it.contains(to) && g.is_bare_latch(to));
            (offset == self.offset && (pointer == variable || is_next)).then_some(LastLoad {
                load,
                exit,
                pointer,
            })
        })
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
    /// By its block: each last load, with its loop's header and the variable that replaces it.
    lasts: FxHashMap<BlockId, (BlockId, LastLoad, Variable)>,
    is_peeling: bool,
}

impl Carrier<'_> {
    /// Gives a last load its value, if this edge leads to one.
    fn supply_last(&self, copier: &mut Copier, from: BlockId, to: BlockId) {
        let g = copier.old;
        let mut ahead = [to].into_iter().chain(g.successors(to).first().copied());
        let Some(&(header, last, variable)) = ahead.find_map(|block| {
            self.lasts.get(&block).filter(|it| it.1.exit == to || block == to && it.1.exit != from)
        }) else {
            return;
        };
        let plan = &self.plans.at(header).expect("it has a last load").1;
        let (Op::Load(align), ty) = (g.op(last.load), g.ty(last.load)) else {
            unreachable!("a load")
        };
        let load = |copier: &mut Copier, pointer: NodeId| {
            let pointer = copier.value(pointer);
            let address = copier.b.offset(pointer, plan.offset);
            copier.b.load(ty, address, align)
        };
        let value = match g.op(g.terminator(from)) {
            Op::Jump(edge) => {
                load(copier, g.input(g.split_address(g.input(last.load, 1)).0, edge as usize))
            }
            _ if last.pointer != plan.phis[0] => self.value_at(copier, plan, last.pointer),
            _ if self.is_peeling => load(copier, last.pointer),
            _ => copier.b.read(self.variables[&last.pointer]),
        };
        copier.b.assign(variable, value);
    }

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
        if let Some(&(.., variable)) =
            self.lasts.get(&copier.old.block(n)).filter(|it| it.1.load == n)
        {
            let value = copier.b.read(variable);
            return copier.define(n, value);
        }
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
        self.supply_last(copier, from, to);
        copier.jump(to, arguments);
    }
}
