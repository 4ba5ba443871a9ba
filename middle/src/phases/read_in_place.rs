//! Reads a constant where it is, instead of a copy of it.
//!
//! Indexing a `const` array first copies the whole array to a slot. If nothing else writes to a
//! slot, and the bytes that it was copied from never change, those serve as well.
//!
//! The slot's address must be unobserved. And only the copy shows that the source can be read and is
//! aligned, so it must precede every use: moving a `None` reads a payload that no copy has filled.

use crate::analysis::alias::{MemoryRange, Object, is_frozen, object_of};
use crate::ir::*;
use crate::phase_man::{Context, RWPhase};
use crate::rewrite::{Copier, Rewrite, rebuild};

pub struct ReadInPlace;

impl RWPhase for ReadInPlace {
    const NAME: &'static str = "read-in-place";

    fn rewrite(&self, g: &Graph, context: &Context) -> Option<Graph> {
        let as_initializer = |n: NodeId| {
            let Op::Copy(align) = g.op(n) else { return None };
            let Op::Slot(slot) = g.op(g.input(n, 1)) else { return None };
            let (source, whole) = (MemoryRange::read_by(g, n)?, g.slots()[slot.index()]);
            let never_changes = match g.op(source.base) {
                Op::Address(symbol) => context.program.constant(symbol).is_some(),
                Op::Param(_) => is_frozen(g, source.object),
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
        for n in g.nodes() {
            let mut note = |address| {
                if let Object::Slot(slot) = object_of(g, address) {
                    writes[slot.index()] += 1;
                }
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
        copies.retain(|&(slot, _)| writes[slot.index()] == 1 && g.escapes().is_unobserved(slot));
        copies.first()?;
        let mut copy_to = vec![None; g.slots().len()];
        copies.iter().for_each(|&(slot, copy)| copy_to[slot.index()] = Some(copy));
        for user in g.nodes().filter(|&n| g.is_pinned(n) && !g.op(n).is_hint()) {
            for &input in g.inputs(user) {
                if let Object::Slot(slot) = object_of(g, input) {
                    copy_to[slot.index()]
                        .take_if(|&mut it| it != user && !g.always_precedes(it, user));
                }
            }
        }
        copies.retain(|&(slot, _)| copy_to[slot.index()].is_some());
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
