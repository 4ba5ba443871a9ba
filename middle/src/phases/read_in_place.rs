//! Reads a constant or an argument where it is, instead of a copy of it.
//!
//! Indexing a `const` array first copies the whole array to a slot. If nothing else writes to a
//! slot, and the bytes that it was copied from never change, those serve as well.
//!
//! The slot's address must be unobserved. And only the copy shows that the source can be read and is
//! aligned, so it must precede every use: moving a `None` reads a payload that no copy has filled.
//! That is not needed for a parameter that promises as much, whose slot may also have several copies.
//! A private parameter that the function does not write never changes, like a frozen one, unless it
//! may be freed.
//!
//! Moving a value into a call copies it too. If the callee only reads the copy, it can have the
//! original slot, provided that this is unchanged since the copy and that the call reaches it in no
//! other way. That keeps any `no_alias` promise.

use crate::analysis::alias::{MemoryRange, Object, is_frozen, object_of};
use crate::ir::*;
use crate::phase_man::{Context, RWPhase};
use crate::rewrite::{Copier, Rewrite, rebuild};
use rustc_hash::FxHashSet;

pub struct ReadInPlace;

/// How many effects before a call are searched for the copy of an argument.
const LOOK_BACK: usize = 16;

impl RWPhase for ReadInPlace {
    const NAME: &'static str = "read-in-place";

    fn rewrite(&self, g: &Graph, context: &Context) -> Option<Graph> {
        let copies = of_unchanging_bytes(g, context).unwrap_or_else(|| of_arguments(g));
        let prepare = |copier: &mut Copier| {
            let mut is_gone = vec![false; g.slots().len()];
            for &(slot, copy) in &copies {
                let source = copier.fixed_address(&MemoryRange::read_by(g, copy).expect("a Copy"));
                copier.define(g.input(copy, 1), source);
                is_gone[slot.index()] = true;
            }
            Unmarker { is_gone }
        };
        (!copies.is_empty()).then(|| rebuild(g, context, prepare).0)
    }
}

/// The slots that only hold bytes which never change, each with one of its copies. Never none.
fn of_unchanging_bytes(g: &Graph, context: &Context) -> Option<Vec<(SlotId, NodeId)>> {
    let as_initializer = |n: NodeId| {
        let Op::Copy(align) = g.op(n) else { return None };
        let Op::Slot(slot) = g.op(g.input(n, 1)) else { return None };
        let (source, whole) = (MemoryRange::read_by(g, n)?, g.slots()[slot.index()]);
        let never_changes = match g.op(source.base) {
            Op::Address(symbol) => context.program.constant(symbol).is_some(),
            Op::Param(position) => {
                is_frozen(g, source.object)
                    || g.function.pointers[position as usize].no_free
                        && g.escapes().is_private(g, source.object)
            }
            _ => false,
        };
        (never_changes && source.size == Some(whole.size) && align >= whole.align)
            .then_some((slot, n))
    };
    let mut copies: Vec<(SlotId, NodeId)> = g.nodes().filter_map(as_initializer).collect();
    if copies.is_empty() {
        return None;
    }
    let mut writes = vec![0u32; g.slots().len()];
    let mut is_param_written = vec![false; g.function.pointers.len()];
    for n in g.nodes() {
        let mut note = |address| match object_of(g, address) {
            Object::Slot(slot) => writes[slot.index()] += 1,
            Object::Param(position) => is_param_written[position as usize] = true,
            _ => {}
        };
        if g.op(n) == Op::Offset && object_of(g, n) == Object::Any {
            return None;
        }
        if MemoryRange::written_by(g, n).is_some() {
            note(g.input(n, 1));
        } else if let Some(call) = g.op(n).as_call() {
            // A result's bytes must be writable, even if the callee leaves them alone.
            let call = g.call(call);
            let written = g.arguments(n).iter().enumerate().filter(|&(position, _)| {
                call.access_through(position) == Access::Write
                    || call.signature.params[position].passing == Passing::ResultAddress
            });
            written.for_each(|(_, &argument)| note(argument));
        }
    }
    copies.sort_by_key(|&(slot, _)| slot.index());
    let is_only_source = |own: &&[(SlotId, NodeId)]| {
        let (slot, source) = (own[0].0, g.input(own[0].1, 2));
        let object = object_of(g, source);
        let changes = matches!(object, Object::Param(at) if is_param_written[at as usize]);
        writes[slot.index()] as usize == own.len()
            && own.iter().all(|&(_, copy)| g.input(copy, 2) == source)
            && (!changes || is_frozen(g, object))
            && g.escapes().is_unobserved(slot)
    };
    let by_slot = copies.chunk_by(|a, b| a.0 == b.0);
    let mut copies: Vec<_> = by_slot.filter(is_only_source).map(|own| own[0]).collect();
    copies.first()?;
    let mut copy_to = vec![None; g.slots().len()];
    copies.iter().for_each(|&(slot, copy)| copy_to[slot.index()] = Some(copy));
    for user in g.nodes().filter(|&n| g.is_pinned(n) && !g.op(n).is_hint()) {
        for &input in g.inputs(user) {
            if let Object::Slot(slot) = object_of(g, input) {
                copy_to[slot.index()].take_if(|&mut it| {
                    it != user && !g.always_precedes(it, user) && !is_always_readable(g, it, slot)
                });
            }
        }
    }
    copies.retain(|&(slot, _)| copy_to[slot.index()].is_some());
    (!copies.is_empty()).then_some(copies)
}

/// The slots that are copied from another only for one call to read them, each with its copy.
fn of_arguments(g: &Graph) -> Vec<(SlotId, NodeId)> {
    let (mut copies, mut involved) = (Vec::new(), FxHashSet::default());
    for call in g.nodes().filter(|&n| g.op(n).as_call().is_some()) {
        for position in 0..g.arguments(call).len() {
            // Each is judged as if the others stayed, so no two may have a slot in common.
            if let Some((slot, copy)) = copied_argument(g, call, position)
                && involved.insert(Object::Slot(slot))
                && involved.insert(object_of(g, g.input(copy, 2)))
            {
                copies.push((slot, copy));
            }
        }
    }
    copies
}

fn copied_argument(g: &Graph, n: NodeId, position: usize) -> Option<(SlotId, NodeId)> {
    let (call, argument) = (g.call(g.op(n).as_call()?), g.arguments(n)[position]);
    let Op::Slot(slot) = g.op(argument) else { return None };
    let is_only_read = call.access_through(position) < Access::Write
        && call.signature.params[position].passing != Passing::ResultAddress
        && g.use_count(argument) == 2;
    is_only_read.then_some(())?;
    let earlier = std::iter::successors(Some(g.input(n, 0)), |&it| g.inputs(it).first().copied());
    let effects = earlier.take(LOOK_BACK).take_while(|&it| g.op(it) != Op::Phi);
    let is_copy = |&it: &NodeId| matches!(g.op(it), Op::Copy(_)) && g.input(it, 1) == argument;
    let copy = effects.clone().find(is_copy)?;
    let (source, whole) = (MemoryRange::read_by(g, copy)?, g.slots()[slot.index()]);
    let Op::Slot(other) = g.op(source.base) else { return None };
    let mut between = effects.take_while(|&it| it != copy);
    let serves = source.size == Some(whole.size)
        && g.slots()[other.index()].align.at_offset(source.offset as u64) >= whole.align
        && g.escapes().is_unobserved(slot)
        && g.escapes().access(g, n, &source) == Access::None
        && between.all(|it| g.escapes().access(g, it, &source) < Access::Write);
    serves.then_some((slot, copy))
}

/// Whether the source of a slot's Copy could stand for the slot even if the copy has not run.
fn is_always_readable(g: &Graph, copy: NodeId, slot: SlotId) -> bool {
    let (base, offset) = g.split_address(g.input(copy, 2));
    let (Op::Param(position), Ok(offset)) = (g.op(base), u64::try_from(offset)) else {
        return false;
    };
    let (facts, slot) = (g.function.pointers[position as usize], g.slots()[slot.index()]);
    offset + slot.size <= facts.dereferenceable.into()
        && facts.align.at_offset(offset) >= slot.align
}

/// Drops the slots' markers. Their copies, now to themselves, are dropped by the builder.
struct Unmarker {
    is_gone: Vec<bool>,
}

impl Rewrite for Unmarker {
    fn node(&mut self, copier: &mut Copier, n: NodeId) {
        match copier.old.op(n) {
            Op::SlotBegin(slot) | Op::SlotEnd(slot) if self.is_gone[slot.index()] => {
                copier.skip_effect(n)
            }
            _ => copier.copy_node(n),
        }
    }
}
