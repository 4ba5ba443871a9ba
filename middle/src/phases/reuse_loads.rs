//! Partial redundancy elimination (PRE) and loop-invariant code motion (LICM) for loads: removes
//! those whose value is at hand on every path, across joins and around loops.
//!
//! From each load the blocks are searched backwards for a load or store of the same address. A path
//! that meets a possible write first, or leaves the load's loop, gets a load of its own there, if
//! those run less often. That also moves invariant loads out of loops. The address then becomes a
//! variable, which every remaining access assigns and the removed loads read.
//!
//! An added load is speculative unless the old one was sure to follow. Its bytes must then be
//! readable at the new place, and it states only the alignment that is known there.

use crate::analysis::alias::{MemoryRange, Object, is_frozen, may_be_freed};
use crate::builder::Variable;
use crate::ir::*;
use crate::phase_man::{Context, RWPhase};
use crate::rewrite::{Copier, Rewrite, rebuild};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

pub struct ReuseLoads;

/// How many nodes and blocks the search for one load looks at.
const BUDGET: u32 = 160;
const MAX_NEW_LOADS: usize = 4;

impl RWPhase for ReuseLoads {
    const NAME: &'static str = "reuse-loads";

    fn rewrite(&self, g: &Graph, context: &Context) -> Option<Graph> {
        if g.block_count() < 3 {
            return None;
        }
        let loops = g.loops();
        let is_invariant = |load| {
            loops.header(g.block(load)).is_some_and(|header| g.block(g.input(load, 1)) < header)
        };
        // Where nothing was merged, the builder has already found any earlier access.
        let is_candidate = |n| {
            matches!(g.op(n), Op::Load(_))
                && (is_invariant(n)
                    || g.op(g.input(n, 0)) == Op::Phi && g.use_count(g.input(n, 1)) > 1)
        };
        let candidates: Vec<NodeId> = g.nodes().filter(|&n| is_candidate(n)).collect();
        if candidates.is_empty() {
            return None;
        }
        let mut search = Search {
            g,
            context,
            seen_by: vec![0; g.block_count()],
            number: 0,
            first_frees: FxHashMap::default(),
        };
        let mut reuse = Reuse::default();
        for &load in &candidates {
            let around = loops.header(g.block(load)).filter(|_| is_invariant(load));
            let hoisted = around.and_then(|header| search.new_loads_for(load, Some(header)));
            if around.is_some() {
                let text = match hoisted {
                    Some(_) => "load hoisted out of its loop",
                    None => "load not hoisted: the loop may write there, or not reach the load",
                };
                context.remark(g, load, hoisted.is_some(), format_args!("{text}"));
            }
            let Some((blocks, align)) = hoisted.or_else(|| search.new_loads_for(load, None)) else {
                continue;
            };
            reuse.removed.insert(load);
            for block in blocks {
                reuse.added.entry(block).or_default().push((load, align));
            }
        }
        if reuse.removed.is_empty() {
            return None;
        }
        let prepare = |copier: &mut Copier| {
            for load in candidates.into_iter().filter(|load| reuse.removed.contains(load)) {
                let ty = g.ty(load);
                reuse
                    .variables
                    .entry((g.input(load, 1), ty.bits()))
                    .or_insert_with(|| (copier.b.variable(ty), ty));
            }
            reuse
        };
        Some(rebuild(g, context, prepare).0)
    }
}

/// The address and width of a load or store.
fn accessed(g: &Graph, n: NodeId) -> Option<(NodeId, u32)> {
    match g.op(n) {
        Op::Load(_) => Some((g.input(n, 1), g.ty(n).bits())),
        Op::Store(_) => Some((g.input(n, 1), g.ty(g.input(n, 2)).bits())),
        _ => None,
    }
}

struct Search<'a> {
    g: &'a Graph,
    context: &'a Context<'a>,
    /// The number of the last search that saw each block.
    seen_by: Vec<u32>,
    number: u32,
    first_frees: FxHashMap<u32, Option<BlockId>>,
}

enum Found {
    Value,
    Write,
    Nothing,
}

impl Search<'_> {
    /// The blocks at whose ends loads must be added so that `load` can go, if that pays, and their
    /// alignment. The search goes no further back than `header`.
    fn new_loads_for(
        &mut self,
        load: NodeId,
        header: Option<BlockId>,
    ) -> Option<(SmallVec<[BlockId; 4]>, Align)> {
        let g = self.g;
        let (home, address) = (g.block(load), g.input(load, 1));
        let place = MemoryRange::of_value(g, address, g.ty(load));
        let is_constant = is_frozen(g, place.object)
            || matches!(place.object, Object::Global(symbol) if self.context.program.constant(symbol).is_some());
        let may_write = |n| {
            !is_constant
                && g.ty(n) == Type::MEMORY
                && g.escapes().access(g, n, &place) == Access::Write
        };
        let mut budget = if g.frequencies().is_cold(home) { BUDGET / 4 } else { BUDGET };
        let wanted = accessed(g, load);
        let mut scan = |nodes: &[NodeId]| {
            for &n in nodes.iter().rev() {
                budget = budget.checked_sub(1)?;
                if accessed(g, n) == wanted {
                    return Some(Found::Value);
                } else if g.op(n) != Op::EntryMemory && may_write(n) {
                    return Some(Found::Write);
                }
            }
            budget = budget.checked_sub(1)?;
            Some(Found::Nothing)
        };
        let before = &g.body(home)[..g.body(home).partition_point(|&n| n < load)];
        let Found::Nothing = scan(before)? else { return None };

        self.number += 1;
        let mut missing = SmallVec::<[BlockId; 4]>::new();
        // Blocks whose starts have been reached with nothing found.
        let mut open: SmallVec<[BlockId; 16]> = smallvec::smallvec![home];
        while let Some(block) = open.pop() {
            let head = g.head(block);
            let follows_write = matches!(g.op(head), Op::Proj(_)) && may_write(g.input(head, 0));
            if block == g.block(address) || follows_write {
                if block == home {
                    return None;
                }
                missing.push(block);
            } else {
                for (position, from) in g.predecessors(block).enumerate() {
                    if position == 0 && Some(block) == header {
                        missing.push(from);
                    } else if std::mem::replace(&mut self.seen_by[from.index()], self.number)
                        != self.number
                    {
                        match scan(g.body(from))? {
                            Found::Value => {}
                            Found::Write => missing.push(from),
                            Found::Nothing => open.push(from),
                        }
                    }
                }
            }
            if missing.len() > MAX_NEW_LOADS {
                return None;
            }
        }
        let cost: f32 = missing.iter().map(|&block| g.frequencies().of(block)).sum();
        let pays = missing.is_empty()
            || !g.frequencies().is_cold(home) && cost < 0.4 * g.frequencies().of(home);
        pays.then_some(())?;
        let Op::Load(mut align) = g.op(load) else { unreachable!("only loads are removed") };
        let is_sure_to_run = |&block: &BlockId| {
            g.successors(block) == [home] && before.iter().all(|&n| g.always_continues(n))
        };
        if let Some(&last) = missing.iter().filter(|block| !is_sure_to_run(block)).max() {
            let known = self.readable_align(&place, last)?;
            align = align.min(known);
        }
        Some((missing, align))
    }

    /// The alignment that the place is known to have, if it can be read at the end of every block up
    /// to `last`.
    fn readable_align(&mut self, place: &MemoryRange, last: BlockId) -> Option<Align> {
        let g = self.g;
        let whole = match g.op(place.base) {
            Op::Slot(slot) => g.slots()[slot.index()],
            Op::Param(position) => {
                let facts = g.function.pointers[position as usize];
                Slot { size: facts.dereferenceable.into(), align: facts.align }
            }
            _ => return None,
        };
        let start = place.within(&MemoryRange { offset: 0, size: Some(whole.size), ..*place })?;
        let is_there = match place.object {
            Object::Param(position) => self.first_free(position, place).is_none_or(|it| last < it),
            _ => true,
        };
        is_there.then(|| whole.align.at_offset(start))
    }

    /// The first block by whose end the object of a parameter may have been freed. That takes a call
    /// which may write to it, or synchronising with another thread.
    fn first_free(&mut self, position: u32, place: &MemoryRange) -> Option<BlockId> {
        let g = self.g;
        if !may_be_freed(g, place.object) {
            return None;
        }
        *self.first_frees.entry(position).or_insert_with(|| {
            let may_free = |&n: &NodeId| {
                !g.always_continues(n)
                    && !matches!(g.op(n), Op::Phi | Op::EntryMemory)
                    && g.escapes().access(g, n, place) == Access::Write
            };
            // A later block of a loop precedes the earlier ones of the next iteration.
            let start_of = |n: NodeId| {
                let around = g.loops().header(g.block(n));
                std::iter::successors(around, |&it| g.loops().parent(it))
                    .last()
                    .unwrap_or(g.block(n))
            };
            g.nodes().filter(may_free).map(start_of).min()
        })
    }
}

#[derive(Default)]
struct Reuse {
    removed: FxHashSet<NodeId>,
    /// For a block, the removed loads that need a copy at its end, with its alignment.
    added: FxHashMap<BlockId, Vec<(NodeId, Align)>>,
    variables: FxHashMap<(NodeId, u32), (Variable, Type)>,
}

impl Reuse {
    fn remember(&self, copier: &mut Copier, access: NodeId, value: NodeId) {
        let (variable, ty) =
            self.variables[&accessed(copier.old, access).expect("a load or store")];
        let value = copier.b.bitcast(value, ty);
        copier.b.assign(variable, value);
    }
}

impl Rewrite for Reuse {
    fn node(&mut self, copier: &mut Copier, n: NodeId) {
        let old = copier.old;
        let Some(&(variable, _)) = accessed(old, n).and_then(|key| self.variables.get(&key)) else {
            return copier.copy_node(n);
        };
        if self.removed.contains(&n) {
            let value = copier.b.read(variable);
            let value = copier.b.bitcast(value, old.ty(n));
            return copier.define(n, value);
        }
        copier.copy_node(n);
        let value = copier.value(if old.ty(n) == Type::MEMORY { old.input(n, 2) } else { n });
        self.remember(copier, n, value);
    }

    fn terminator(&mut self, copier: &mut Copier, block: BlockId) {
        let old = copier.old;
        for &(load, align) in self.added.get(&block).into_iter().flatten() {
            let address = copier.value(old.input(load, 1));
            let value = copier.b.load(old.ty(load), address, align);
            self.remember(copier, load, value);
        }
        copier.copy_terminator(block, self);
    }
}
