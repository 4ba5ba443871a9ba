//! Heap-to-stack conversion: turns a small allocation that never leaves the function into a slot, which
//! `split-slots` may then turn into values.
//!
//! ```text
//! p = malloc(8); *p = x; y = *p; free(p)   =>   begin $0; *$0 = x; y = *$0; end $0
//! ```
//!
//! Whether an allocation is made is not observed (`docs/ir.md`). The pointer is only accessed, compared
//! within its object and freed, so nothing sees where it is. It reaches no phi, so the bytes of an earlier
//! run of the same call are out of reach, and one slot serves all runs.

use crate::analysis::alias::{Exposure, exposure_by};
use crate::ir::*;
use crate::phase_man::{Context, RWPhase};
use crate::rewrite::{Copier, Rewrite, rebuild};
use rustc_hash::FxHashMap;

pub struct HeapToStack;

/// The most bytes that one run of the phase adds to a frame. It adds none to a frame of twice as many.
const MAX_BYTES: u64 = 256;
/// The same in a function that calls others. It may be recursive, and box its data to spare the stack.
const MAX_BYTES_IN_CALLER: u64 = 32;

struct Candidate {
    size: u64,
    /// The calls that free it.
    frees: Values,
    escapes: bool,
}

impl RWPhase for HeapToStack {
    const NAME: &'static str = "heap-to-stack";

    fn rewrite(&self, g: &Graph, context: &Context) -> Option<Graph> {
        if !g.has_call(|call| call.heap == Some(HeapCall::Free))
            || g.has_call(|call| call.returns_twice)
        {
            return None;
        }
        // An allocator in the program itself may have been inlined at one end only.
        let kind = |n: NodeId| match g.op(n) {
            Op::Call(call) => {
                g.call(call).heap.filter(|_| g.callee_summary(n, context.program).is_none())
            }
            _ => None,
        };
        let size = |n: NodeId| {
            kind(n).filter(|&kind| kind != HeapCall::Free)?;
            let mut factors = g.arguments(n).iter();
            factors.try_fold(1u64, |size, &factor| size.checked_mul(g.as_const(factor)?))
        };
        // For each address, the call that it has come from.
        let mut origins = FxHashMap::<NodeId, NodeId>::default();
        let mut candidates = FxHashMap::<NodeId, Candidate>::default();
        for n in g.nodes() {
            match g.op(n) {
                Op::Result(0) => {
                    let call = g.input(n, 0);
                    let Some(size) = size(call).filter(|it| (1..=MAX_BYTES).contains(it)) else {
                        continue;
                    };
                    candidates
                        .insert(call, Candidate { size, frees: Values::new(), escapes: false });
                    origins.insert(n, call);
                }
                Op::Offset if !origins.is_empty() => {
                    origins.extend(origins.get(&g.input(n, 0)).copied().map(|call| (n, call)));
                }
                _ => {}
            }
        }
        if candidates.is_empty() {
            return None;
        }
        for (user, position) in g.uses_of(|n| origins.contains_key(&n)) {
            let call = origins[&g.input(user, position)];
            let candidate = candidates.get_mut(&call).expect("it has an address");
            let is_within = |n: &NodeId| origins.get(n) == Some(&call) || g.as_const(*n) == Some(0);
            let is_hidden = || exposure_by(g, user, position) == Exposure::Unobserved;
            candidate.escapes |= match g.op(user) {
                _ if kind(user) == Some(HeapCall::Free) && position == 2 => {
                    candidate.frees.push(user);
                    g.op(g.input(user, 2)) == Op::Offset
                }
                Op::Cmp(_) | Op::Assume(_) => !g.inputs(user).iter().all(is_within) || !is_hidden(),
                // A callee that writes may free.
                Op::Call(id) | Op::Invoke(id, _) => {
                    let callee = g.call(id);
                    !is_hidden()
                        || callee.must_tail
                        || callee.access_through(position - 2) == Access::Write
                }
                _ => !is_hidden(),
            };
        }
        let mut chosen: Vec<_> =
            candidates.into_iter().filter(|it| !it.1.escapes && !it.1.frees.is_empty()).collect();
        chosen.sort_unstable_by_key(|it| it.0);
        let (mut total, room) = (0, room_in_frame(g));
        chosen.retain(|it| {
            total += it.1.size;
            total <= room
        });
        if chosen.is_empty() {
            return None;
        }
        let prepare = |copier: &mut Copier| {
            // That is what `malloc` promises.
            let align = Align::new(2 * u64::from(g.function.word.bytes()));
            let mut slots = FxHashMap::default();
            for (call, Candidate { size, frees, .. }) in &chosen {
                let slot = copier.b.add_slot(Slot { size: *size, align });
                slots.extend(frees.iter().chain([call]).map(|&n| (n, (slot, *size))));
            }
            Converter { slots, origins }
        };
        Some(rebuild(g, context, prepare).0)
    }
}

fn room_in_frame(g: &Graph) -> u64 {
    let may_come_back = |n: NodeId| {
        let call = g.op(n).as_call().map(|call| g.call(call));
        call.is_some_and(|call| call.heap.is_none() && call.effects.may_return)
            && !matches!(g.op(g.input(n, 1)), Op::Helper(_))
    };
    match g.slots().iter().map(|slot| slot.size).fold(0, u64::saturating_add) {
        used if used >= 2 * MAX_BYTES => 0,
        _ if g.nodes().any(may_come_back) => MAX_BYTES_IN_CALLER,
        _ => MAX_BYTES,
    }
}

struct Converter {
    /// The slot of each call that is replaced, and its size.
    slots: FxHashMap<NodeId, (SlotId, u64)>,
    origins: FxHashMap<NodeId, NodeId>,
}

impl Rewrite for Converter {
    fn node(&mut self, copier: &mut Copier, n: NodeId) {
        // A load may name a state from before the allocation, which wrote nothing. The slot's fill does.
        if let (Op::Load(align), &[_, address]) = (copier.old.op(n), copier.old.inputs(n))
            && self.origins.contains_key(&address)
        {
            let address = copier.value(address);
            let value = copier.b.load(copier.old.ty(n), address, align);
            return copier.define(n, value);
        }
        let (Some(&(slot, size)), Op::Call(call)) = (self.slots.get(&n), copier.old.op(n)) else {
            return copier.copy_node(n);
        };
        let (kind, b) = (copier.old.call(call).heap, &mut *copier.b);
        if kind == Some(HeapCall::Free) {
            b.effect(Op::SlotEnd(slot), &[], &[]);
            return copier.skip_effect(n);
        }
        b.effect(Op::SlotBegin(slot), &[], &[]);
        let address = b.address(Op::Slot(slot));
        if kind == Some(HeapCall::Calloc) {
            let (zero, length) = (b.constant(Type::I8, 0), b.constant(b.word(), size));
            b.effect(Op::Fill(b.slots()[slot.index()].align), &[address, zero, length], &[]);
        }
        copier.set_results(n, smallvec::smallvec![address]);
    }
}
