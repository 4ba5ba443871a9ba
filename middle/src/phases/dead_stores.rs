//! Dead store elimination: removes writes that nothing reads before they are overwritten or their
//! slot ends, and copies of a slot that is never written.
//!
//! Blocks are visited backwards with a short list of places whose contents no longer matter.

use crate::analysis::alias::{Escapes, MemoryRange, Object};
use crate::ir::*;
use crate::phase_man::{Context, RWPhase};
use crate::rewrite::{Copier, Rewrite, rebuild};
use smallvec::SmallVec;

pub struct DeadStores;

const MAX_PLACES: usize = 12;

impl RWPhase for DeadStores {
    const NAME: &'static str = "dead-stores";

    fn rewrite(&self, g: &Graph, context: &Context) -> Option<Graph> {
        g.nodes().find(|&n| MemoryRange::written_by(g, n).is_some())?;
        let escapes = g.escapes();
        let mut is_dead = vec![false; g.node_count()];
        let mut at_start: Vec<Unwanted> = vec![Unwanted::new(); g.block_count()];
        for block in g.blocks().rev() {
            // A back edge leads to a block that has not been visited, whose list is empty.
            let mut onward = g.successors(block).iter().map(|to| &at_start[to.index()]);
            let mut unwanted = onward.next().cloned().unwrap_or_else(|| {
                (0..g.slots().len().min(MAX_PLACES)).map(|slot| whole(SlotId::new(slot))).collect()
            });
            for other in onward {
                unwanted.retain(|place| other.iter().any(|outer| covers(outer, place)));
            }
            for &n in g.body(block).iter().chain([&g.terminator(block)]).rev() {
                is_dead[n.index()] = step_back(g, escapes, n, &mut unwanted);
            }
            at_start[block.index()] = unwanted;
        }
        is_dead.contains(&true).then(|| rebuild(g, context, |_| Remover { is_dead }).0)
    }
}

type Unwanted = SmallVec<[MemoryRange; 2]>;

fn whole(slot: SlotId) -> MemoryRange {
    MemoryRange { object: Object::Slot(slot), base: NodeId::NONE, offset: 0, size: None }
}

fn covers(outer: &MemoryRange, inner: &MemoryRange) -> bool {
    if outer.base == NodeId::NONE {
        outer.object == inner.object
    } else {
        inner.within(outer).is_some()
    }
}

/// The place that two make up, if one starts where the other ends.
fn joined(a: &MemoryRange, b: &MemoryRange) -> Option<MemoryRange> {
    let (low, high) = if a.offset < b.offset { (a, b) } else { (b, a) };
    let size = Some(low.size?.checked_add(high.size?)?);
    let touch = a.base == b.base && low.offset.checked_add_unsigned(low.size?)? == high.offset;
    touch.then_some(MemoryRange { size, ..*low })
}

/// What is left of a place below and above another that lies within it.
fn parts_beside(place: &MemoryRange, inner: &MemoryRange) -> [Option<MemoryRange>; 2] {
    let (Some(start), Some(size), Some(inner_size)) = (inner.within(place), place.size, inner.size)
    else {
        return [None; 2];
    };
    [(0, start), (start + inner_size, size)].map(|(start, end)| {
        let offset = place.offset.checked_add_unsigned(start).filter(|_| start < end)?;
        Some(MemoryRange { offset, size: Some(end - start), ..*place })
    })
}

/// Whether a copy is the only use of the slot that it reads, which therefore holds poison.
fn is_never_written(g: &Graph, copy: NodeId, source: &MemoryRange) -> bool {
    matches!(g.op(source.base), Op::Slot(_))
        && g.use_count(source.base) == 1
        && g.use_count(g.input(copy, 2)) == 1
}

/// Updates the list from after `n` to before it. Returns whether `n` is a dead write.
fn step_back(g: &Graph, escapes: &Escapes, n: NodeId, unwanted: &mut Unwanted) -> bool {
    let overwritten = match g.op(n) {
        Op::SlotBegin(slot) => {
            unwanted.retain(|place| place.object != Object::Slot(slot));
            None
        }
        Op::SlotEnd(slot) => Some(whole(slot)),
        Op::Load(_) | Op::Store(_) | Op::Copy(_) | Op::Move(_) | Op::Fill(_) => {
            let written = MemoryRange::written_by(g, n);
            if written.is_some_and(|written| unwanted.iter().any(|outer| covers(outer, &written))) {
                return true;
            }
            let read = MemoryRange::read_by(g, n);
            if written.is_some() && read.is_some_and(|read| is_never_written(g, n, &read)) {
                return true;
            }
            let is_read =
                |place: &MemoryRange| read.is_some_and(|read| escapes.may_overlap(g, place, &read));
            let beside = |place: &MemoryRange| read.map(|read| parts_beside(place, &read));
            let parts: Unwanted = unwanted.iter().filter_map(beside).flatten().flatten().collect();
            unwanted.retain(|place| !is_read(place));
            unwanted.extend(parts.into_iter().take(MAX_PLACES - unwanted.len()));
            written.filter(|written| written.size.is_some() && !is_read(written))
        }
        op if g.ty(n) == Type::MEMORY => {
            // Whoever catches an exception sees all memory but this function's slots.
            let may_leave = op.as_call().is_none_or(|call| {
                g.call(call).effects.may_unwind || g.call(call).effects.may_diverge
            });
            unwanted.retain(|place| {
                (!may_leave || matches!(place.object, Object::Slot(_)))
                    && escapes.access(g, n, place) == Access::None
            });
            None
        }
        _ => None,
    };
    if let Some(mut place) = overwritten {
        // The stores of an array's elements make one place, which may cover a fill of them all.
        unwanted.retain(|other| joined(&place, other).map(|both| place = both).is_none());
        if unwanted.len() == MAX_PLACES {
            unwanted.remove(0);
        }
        unwanted.push(place);
    }
    false
}

struct Remover {
    is_dead: Vec<bool>,
}

impl Rewrite for Remover {
    fn node(&mut self, copier: &mut Copier, n: NodeId) {
        if self.is_dead[n.index()] { copier.skip_effect(n) } else { copier.copy_node(n) }
    }
}
