//! Hands what one iteration stores to the load of it in the next, in a variable (predictive
//! commoning). Prefix sums and dynamic programming otherwise wait for memory on every iteration.
//!
//! ```text
//! for i in 1..n { a[i] += a[i - 1] }   =>   t = a[1] += a[0]; for i in 2..n { t = a[i] += t }
//! ```
//!
//! The first iteration is peeled off, and keeps its load. The store runs in every iteration and is
//! the loop's only write to the object, so the bytes still hold its value at the next load.

use crate::analysis::alias::{MemoryRange, object_of};
use crate::analysis::loops::Loop;
use crate::builder::Variable;
use crate::ir::*;
use crate::phase_man::Context;
use crate::rewrite::{Copier, Declined, LoopPhase, Plans, Rewrite, rebuild};
use rustc_hash::FxHashMap;

pub struct ForwardStores;

/// The most instructions in a loop whose first iteration is copied.
const MAX_SIZE: u32 = 60;

pub struct Pair {
    store: NodeId,
    load: NodeId,
}

impl LoopPhase for ForwardStores {
    type Plan = Vec<Pair>;
    const NAME: &'static str = "forward-stores";
    const DONE: &'static str = "spared a load of what it has just stored";

    fn plan(&self, it: &Loop, _: &Context) -> Result<Vec<Pair>, Declined> {
        if it.nodes.len() > 4 * MAX_SIZE as usize {
            return Err(Declined::Idle);
        }
        let stores = it.accesses().filter(|&n| matches!(it.g.op(n), Op::Store(_)));
        let pairs: Vec<Pair> =
            stores.filter_map(|store| Some(Pair { store, load: next_load(it, store)? })).collect();
        match !pairs.is_empty() && it.has_only_plain_accesses() && it.size() <= MAX_SIZE {
            true => Ok(pairs),
            false => Err(Declined::Idle),
        }
    }

    fn apply(&self, g: &Graph, plans: &Plans<Vec<Pair>>, context: &Context) -> Graph {
        let prepare = |copier: &mut Copier| {
            plans.allow_repeats(copier);
            Forwarder { plans, stored: FxHashMap::default(), previous: FxHashMap::default() }
        };
        rebuild(g, context, prepare).0
    }
}

/// The load that reads, in the next iteration, just what the store has written.
fn next_load(it: &Loop, store: NodeId) -> Option<NodeId> {
    let g = it.g;
    let written = MemoryRange::written_by(g, store)?;
    let mut neighbours = it.accesses().filter_map(|n| {
        let read = MemoryRange::read_by(g, n).filter(|_| matches!(g.op(n), Op::Load(_)))?;
        let distance = written.offset.checked_sub(read.offset)?;
        let is_apart = distance.unsigned_abs() >= written.size?;
        (read.base == written.base && read.size == written.size && is_apart)
            .then_some((n, distance))
    });
    let (load, _) = neighbours.find(|&(_, by)| it.induction().step(written.base) == Some(by))?;
    let may_write_there = |n: NodeId| match g.op(n) {
        Op::Load(_) => false,
        op if op.is_marker() => g.escapes().access(g, n, &written) != Access::None,
        _ if MemoryRange::written_by(g, n).is_none() => true,
        _ => g.escapes().objects_may_overlap(g, written.object, object_of(g, g.input(n, 1))),
    };
    let is_alone = !it.accesses().any(|n| n != store && may_write_there(n));
    (is_alone && it.always_runs(g.block(store))).then_some(load)
}

struct Forwarder<'a> {
    plans: &'a Plans<'a, Vec<Pair>>,
    /// For each store, what it last stored.
    stored: FxHashMap<NodeId, Variable>,
    /// For each load of a loop that has been entered, its value in this iteration.
    previous: FxHashMap<NodeId, Variable>,
}

impl Rewrite for Forwarder<'_> {
    const KEEPS_WRITES: bool = true;

    fn block(&mut self, copier: &mut Copier, block: BlockId) {
        let g = copier.old;
        if let Some((it, pairs)) = self.plans.at(block) {
            for pair in pairs {
                self.stored.insert(pair.store, copier.b.variable(g.ty(g.input(pair.store, 2))));
            }
            copier.peel(it.blocks, self);
            self.previous
                .extend(pairs.iter().map(|it| (it.load, copier.b.variable(g.ty(it.load)))));
        }
        copier.copy_block(block, g.is_loop_header(block), self);
    }

    fn entered(&mut self, copier: &mut Copier, block: BlockId) {
        for pair in self.plans.at(block).into_iter().flat_map(|plan| &plan.1) {
            if let Some(&previous) = self.previous.get(&pair.load) {
                let value = copier.b.read(self.stored[&pair.store]);
                let value = copier.b.bitcast(value, copier.old.ty(pair.load));
                copier.b.assign(previous, value);
            }
        }
    }

    fn node(&mut self, copier: &mut Copier, n: NodeId) {
        if let Some(&previous) = self.previous.get(&n) {
            let value = copier.b.read(previous);
            return copier.define(n, value);
        }
        if let Some(&stored) = self.stored.get(&n) {
            let value = copier.value(copier.old.input(n, 2));
            copier.b.assign(stored, value);
        }
        copier.copy_node(n);
    }
}
