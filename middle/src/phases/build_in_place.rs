//! Copy elision, which LLVM calls the call slot optimisation: removes the copy of a whole temporary
//! by building it where it is copied to.
//!
//! ```text
//! call make(temporary); copy(target, temporary)   =>   call make(target)
//! ```
//!
//! The target is part of another slot, or of the function's result. The two can share their bytes
//! if every use of the temporary is over before the first use of the target, on every path.
//!
//! A large value that is changed as it is moved, as by a builder, has its small fields loaded and
//! stored and only the rest copied. So a large copy may be of a part of the temporary, if all of that
//! fits around the same part of the target. The order of the uses then matters only where they overlap.

use crate::analysis::alias::{MemoryRange, Object, object_of};
use crate::ir::*;
use crate::phase_man::{Context, RWPhase};
use crate::rewrite::{Copier, Rewrite, rebuild};
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Range;

pub struct BuildInPlace;

/// How many uses and blocks are looked at for one copy.
const BUDGET: usize = 400;
/// The least size of a copy that need not take the whole temporary, and the most uses of its target.
const MIN_PART: u64 = 128;
const MAX_USES_OF_PART: usize = 32;

impl RWPhase for BuildInPlace {
    const NAME: &'static str = "build-in-place";

    fn rewrite(&self, g: &Graph, context: &Context) -> Option<Graph> {
        let moves: Vec<Move> = g.nodes().filter_map(|n| Move::of(g, n)).collect();
        // A second return is a path that the graph does not show.
        if moves.is_empty() || g.has_call(|call| call.returns_twice) {
            return None;
        }
        let mut merger = Merger::new(g);
        let merged: Vec<Move> =
            moves.into_iter().filter(|the_move| merger.try_merge(the_move).is_some()).collect();
        if merged.is_empty() {
            return None;
        }
        let prepare = |copier: &mut Copier| {
            for Move { temporary, target, .. } in merged {
                let address = copier.fixed_address(&target);
                copier.define(temporary, address);
            }
            merger.markers
        };
        Some(rebuild(g, context, prepare).0)
    }
}

struct Move {
    copy: NodeId,
    /// The node for the address of `slot`.
    temporary: NodeId,
    slot: SlotId,
    /// Where the whole temporary would lie.
    target: MemoryRange,
    is_partial: bool,
}

impl Move {
    fn of(g: &Graph, copy: NodeId) -> Option<Move> {
        let Op::Copy(_) = g.op(copy) else { return None };
        let (temporary, start) = g.split_address(g.input(copy, 2));
        let Op::Slot(slot) = g.op(temporary) else { return None };
        let (Slot { size, align }, written) =
            (g.slots()[slot.index()], MemoryRange::written_by(g, copy)?);
        let is_partial = (start, written.size?) != (0, size);
        let target =
            MemoryRange { offset: written.offset.checked_sub(start)?, size: Some(size), ..written };
        let (room, target_align) = match g.op(target.base) {
            Op::Slot(other) if other != slot => {
                let other = g.slots()[other.index()];
                (other.size, other.align.at_offset(target.offset as u64))
            }
            // The result's bytes are poison on entry and after unwinding, so they are free to use
            // even on a path that never copies to them.
            Op::Param(position)
                if g.function.signature.params[position as usize].passing
                    == Passing::ResultAddress =>
            {
                let facts = g.function.pointers[position as usize];
                (
                    if facts.no_alias { facts.dereferenceable.into() } else { 0 },
                    facts.align.at_offset(target.offset as u64),
                )
            }
            _ => return None,
        };
        let fits = (!is_partial || written.size? >= MIN_PART)
            && target.within(&MemoryRange { offset: 0, size: Some(room), ..target }).is_some();
        (fits && target_align >= align).then_some(Move {
            copy,
            temporary,
            slot,
            target,
            is_partial,
        })
    }
}

#[derive(Default)]
struct Uses {
    /// Pinned nodes that are given the address, and end markers.
    users: Vec<NodeId>,
    begins: Vec<NodeId>,
    /// It is used at no particular place, or has already been merged into another object.
    is_excluded: bool,
    is_target: bool,
}

struct Merger<'g> {
    g: &'g Graph,
    uses: FxHashMap<Object, Uses>,
    markers: Markers,
}

/// Markers that are dropped, or that now begin another slot.
#[derive(Default)]
struct Markers(FxHashMap<NodeId, Option<SlotId>>);

impl<'g> Merger<'g> {
    fn new(g: &'g Graph) -> Self {
        let mut uses: FxHashMap<Object, Uses> = FxHashMap::default();
        for n in g.nodes() {
            match g.op(n) {
                Op::SlotBegin(slot) => uses.entry(Object::Slot(slot)).or_default().begins.push(n),
                Op::SlotEnd(slot) => uses.entry(Object::Slot(slot)).or_default().users.push(n),
                op if op.is_hint() => {}
                op => {
                    for &input in &g.inputs(n)[usize::from(op == Op::Offset)..] {
                        if let object @ (Object::Slot(_) | Object::Param(_) | Object::Any) =
                            object_of(g, input)
                        {
                            let uses = uses.entry(object).or_default();
                            uses.users.push(n);
                            uses.is_excluded |= !g.is_pinned(n) || op == Op::Phi;
                        }
                    }
                }
            }
        }
        Merger { g, uses, markers: Markers::default() }
    }

    fn try_merge(&mut self, the_move: &Move) -> Option<()> {
        let (g, target) = (self.g, &the_move.target);
        let object = Object::Slot(the_move.slot);
        let (temporary, other) = (self.uses.get(&object)?, self.uses.get(&target.object)?);
        let is_free = !temporary.is_excluded
            && !temporary.is_target
            && !other.is_excluded
            && !self.uses.contains_key(&Object::Any);
        if !is_free
            || !g.escapes().is_unobserved(the_move.slot)
            || temporary.users.len() + other.users.len() > BUDGET
        {
            return None;
        }
        // The merged slot begins where the earlier of the two did.
        let (begin, dropped) = match (&temporary.begins[..], &other.begins[..]) {
            (&[own], &[its]) if g.always_precedes(own, its) => {
                self.is_idle_between(own, its, target.object)?.then_some((Some(own), vec![its]))?
            }
            (&[own], &[its]) if g.always_precedes(its, own) => {
                self.is_idle_between(its, own, object)?.then_some((Some(its), vec![own]))?
            }
            (own, []) => (None, own.to_vec()),
            _ => return None,
        };
        let (ends, earlier): (Vec<NodeId>, Vec<NodeId>) =
            temporary.users.iter().partition(|&&n| g.op(n).is_marker());
        let touches = |n: NodeId| {
            let places = [MemoryRange::read_by(g, n), MemoryRange::written_by(g, n)];
            let is_stored =
                matches!(g.op(n), Op::Store(_)) && object_of(g, g.input(n, 2)) == target.object;
            // A merged temporary's uses still name its old slot.
            let overlaps = |place: &MemoryRange| {
                place.object != target.object && other.is_target
                    || place.object == target.object && g.escapes().may_overlap(g, place, target)
            };
            is_stored || places.iter().all(Option::is_none) || places.iter().flatten().any(overlaps)
        };
        let later: Vec<NodeId> = other.users.iter().copied().filter(|&n| touches(n)).collect();
        if later.iter().any(|&n| n != the_move.copy && earlier.contains(&n)) {
            return None;
        }
        let is_misordered = match the_move.is_partial && !other.is_target {
            true => self.may_reach_same_bytes(the_move, &later, &earlier, begin.as_slice())?,
            false => self.may_reach(&later, &earlier, begin.as_slice())?,
        };
        if is_misordered {
            return None;
        }

        self.markers.0.extend(ends.into_iter().chain(dropped).map(|marker| (marker, None)));
        if let (Some(begin), Object::Slot(slot)) = (begin, target.object) {
            self.markers.0.insert(begin, Some(slot));
        }
        self.uses.get_mut(&object)?.is_excluded = true;
        let other = self.uses.get_mut(&target.object)?;
        other.is_target = true;
        other.users.extend(earlier);
        other.begins = begin.into_iter().collect();
        Some(())
    }

    /// Whether a use of the target may be followed by a use of the same bytes of the temporary.
    fn may_reach_same_bytes(
        &self,
        the_move: &Move,
        of_target: &[NodeId],
        of_temporary: &[NodeId],
        barriers: &[NodeId],
    ) -> Option<bool> {
        let (g, target) = (self.g, &the_move.target);
        (of_target.len() <= MAX_USES_OF_PART).then_some(())?;
        for &first in of_target {
            let its = bytes_used(g, first, target.base, target.offset);
            let overlaps = |&n: &NodeId| {
                let own = bytes_used(g, n, the_move.temporary, 0);
                its.start < own.end && own.start < its.end
            };
            let clashing: Vec<NodeId> = of_temporary.iter().copied().filter(overlaps).collect();
            if !clashing.is_empty() && self.may_reach(&[first], &clashing, barriers)? {
                return Some(true);
            }
        }
        Some(false)
    }

    /// Whether a slot that begins at `own` may as well begin at `earlier`. Within a loop, it could
    /// still hold something from the iteration before.
    fn is_idle_between(&self, earlier: NodeId, own: NodeId, object: Object) -> Option<bool> {
        let g = self.g;
        if g.loops().depth(g.block(earlier)) == 0 {
            return Some(true);
        }
        let (ends, users): (Vec<NodeId>, Vec<NodeId>) =
            self.uses[&object].users.iter().partition(|&&n| g.op(n).is_marker());
        match g.escapes().is_private(g, object) {
            true => Some(users.iter().all(|&user| g.always_precedes(own, user))),
            false => self.may_reach(&[own], &[earlier], &ends).map(|is_kept| !is_kept),
        }
    }

    /// Whether control can go from one of `from` to one of `to` without passing one of `barriers`.
    /// `None` if that takes too long to find out.
    fn may_reach(&self, from: &[NodeId], to: &[NodeId], barriers: &[NodeId]) -> Option<bool> {
        let g = self.g;
        let mut stops: Vec<(BlockId, NodeId)> =
            to.iter().chain(barriers).map(|&n| (g.block(n), n)).collect();
        stops.sort_unstable();
        let last = stops.last()?.0;
        let mut seen = FxHashSet::default();
        let mut pending: Vec<(BlockId, NodeId)> = from.iter().map(|&n| (g.block(n), n)).collect();
        while let Some(after) = pending.pop() {
            let block = after.0;
            match stops
                .get(stops.partition_point(|&stop| stop <= after))
                .filter(|stop| stop.0 == block)
            {
                Some(&(_, stop)) if barriers.contains(&stop) => {}
                Some(_) => return Some(true),
                None if seen.len() > BUDGET => return None,
                None => {
                    let onward = g
                        .successors(block)
                        .iter()
                        .filter(|&&next| next <= last || g.loops().depth(next) > 0);
                    pending.extend(
                        onward.filter(|&&next| seen.insert(next)).map(|&next| (next, NodeId(0))),
                    );
                }
            }
        }
        Some(false)
    }
}

/// The bytes of the object at `base` that a node may use, counted from `origin`. They are all of them
/// unless its only use of the object is a plain access.
fn bytes_used(g: &Graph, n: NodeId, base: NodeId, origin: i64) -> Range<i128> {
    let object = object_of(g, base);
    let named = g.inputs(n).iter().filter(|&&input| object_of(g, input) == object).count();
    let places = [MemoryRange::read_by(g, n), MemoryRange::written_by(g, n)];
    match places.into_iter().flatten().find(|place| place.base == base) {
        Some(MemoryRange { offset, size: Some(size), .. }) if named == 1 => {
            let start = i128::from(offset) - i128::from(origin);
            start..start + i128::from(size)
        }
        _ => i128::MIN..i128::MAX,
    }
}

impl Rewrite for Markers {
    fn node(&mut self, copier: &mut Copier, n: NodeId) {
        match copier.old.op(n) {
            op if op.is_marker() && self.0.contains_key(&n) => {
                if let Some(slot) = self.0[&n] {
                    copier.b.effect(Op::SlotBegin(copier.slot(slot)), &[], &[]);
                }
                copier.skip_effect(n);
            }
            // The state that it names may be from before the two objects became one.
            Op::Load(align) => {
                let address = copier.value(copier.old.input(n, 1));
                let value = copier.b.load(copier.old.ty(n), address, align);
                copier.define(n, value);
            }
            _ => copier.copy_node(n),
        }
    }
}
