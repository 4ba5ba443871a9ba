//! Operation legalisation: expands the scalar operations that the target lacks into simpler ones or
//! into calls of helpers, and splits the plain accesses that it would find misaligned.
//!
//! ```text
//! r: i32 = URem(a, b)        q = UDiv(a, b), r = Sub(a, Mul(q, b))     with a divider
//!                            r = Call(__umodsi3, a, b)                 without
//! x: i16 = Load.1(p)         x = Or(Load.1(p), Shl(Load.1(p + 1), 8))
//! ```
//!
//! A call is pinned, but the node that it replaces may float. So the graph is scheduled first, and
//! each floating node is expanded where the schedule has it. An invariant product thus still leaves
//! its loop, and one that only a cold path needs is computed there.
//!
//! Each expansion is a refinement, so no byte that was defined becomes poison. Flags are dropped.
//! A function that has nothing to expand is only looked through, and not even that on a target
//! that has everything.

mod floats;
mod integers;

use super::alignment::{known_alignment, load_in_pieces, piece_type, store_in_pieces};
use super::helpers;
use super::types::Shape;
use crate::ir::*;
use crate::phase_man::{Context, Phase, PhaseError};
use crate::rewrite::{Copier, Rewrite, rebuild};
use crate::{
    Builder, Capabilities, FloatOperations, IntegerOperations, RequiredAlignment, Runtime, Schedule,
};
use rustc_hash::FxHashMap;

/// The first round's peepholes may put an expansion together again, such as two shifts into a
/// rotation, so later rounds do without them. Those can only find new work where a load is forwarded.
const MAX_ROUNDS: u32 = 8;

/// Every stack is this aligned, so a slot can be at no cost.
const STACK_ALIGN: u64 = 8;

pub struct Operations;

impl Phase for Operations {
    fn name(&self) -> &'static str {
        "operations"
    }

    fn is_required(&self) -> bool {
        true
    }

    fn run(&self, graph: &mut Graph, context: &Context) -> Result<bool, PhaseError> {
        let has = &context.target.capabilities(graph.function.features);
        if has.integer == IntegerOperations::ALL
            && [has.f32, has.f64] == [FloatOperations::ALL; 2]
            && has.alignment == RequiredAlignment::NONE
        {
            return Ok(false);
        }
        for round in 0..MAX_ROUNDS {
            let illegal: Vec<_> = graph.nodes().filter(|&n| !is_legal(has, graph, n)).collect();
            if illegal.is_empty() {
                return Ok(round > 0);
            }
            align_slots(graph, has, &illegal);
            let floating = place_floating(graph, &illegal);
            (*graph, _) = rebuild(graph, context, |copier| {
                if round > 0 {
                    copier.b.leave_peepholes_for_later();
                }
                floating.values().flatten().for_each(|&n| copier.withhold(n));
                Rewriter { has, runtime: context.target.runtime(), floating }
            });
        }
        Err(PhaseError { phase: self.name(), message: "absent operations keep appearing".into() })
    }
}

/// Whether the back end can be given this node. Operations on vectors are another step's concern.
#[inline]
pub(super) fn is_legal(has: &Capabilities, g: &Graph, n: NodeId) -> bool {
    match g.op(n) {
        Op::Load(align) => align >= has.alignment.of(g.ty(n)),
        Op::Store(align) => align >= has.alignment.of(g.ty(g.input(n, 2))),
        op => has_operation(has, op, g.ty(n), || g.ty(g.input(n, 0))) || g.ty(n).is_vector(),
    }
}

/// `from` gives the type of the first operand.
#[inline]
fn has_operation(has: &Capabilities, op: Op, ty: Type, from: impl Fn() -> Type) -> bool {
    use Op::*;
    let integer = &has.integer;
    let float = |ty| if ty == Type::F32 { &has.f32 } else { &has.f64 };
    match op {
        Mul => integer.multiply,
        UMulHigh | SMulHigh => integer.high_product,
        UDiv | SDiv => integer.divide,
        URem | SRem => integer.remainder,
        Overflows(Checked::UAdd | Checked::SAdd | Checked::SSub) => integer.checked_add,
        Overflows(Checked::UMul | Checked::SMul) => integer.checked_multiply,
        RotateLeft => integer.rotate,
        FunnelLeft | FunnelRight => integer.funnel_shift,
        CountOnes => integer.count_ones,
        LeadingZeros => integer.leading_zeros,
        TrailingZeros => integer.trailing_zeros,
        SwapBytes => integer.swap_bytes,
        UMin | UMax | SMin | SMax => integer.min_max,
        Abs => integer.abs,
        Sqrt => float(ty).square_root,
        MulAdd => float(ty).fused_multiply_add,
        Round(_) => float(ty).round,
        FMin | FMax => float(ty).min_max,
        CopySign => float(ty).copy_sign,
        SignedToFloat => float(ty).signed_conversions,
        UnsignedToFloat => float(ty).unsigned_conversions,
        FloatToSigned => float(from()).signed_conversions,
        FloatToUnsigned => float(from()).unsigned_conversions,
        _ => true,
    }
}

/// Raises the alignment of slots where that spares an access from being split.
fn align_slots(g: &mut Graph, has: &Capabilities, illegal: &[NodeId]) {
    for &n in illegal {
        let ty = match g.op(n) {
            Op::Load(_) => g.ty(n),
            Op::Store(_) => g.ty(g.input(n, 2)),
            _ => continue,
        };
        let (base, offset) = g.split_address(g.input(n, 1));
        if let Op::Slot(slot) = g.op(base) {
            let wanted = has.alignment.of(ty).at_offset(offset as u64).at_offset(STACK_ALIGN);
            let align = &mut g.slots[slot.index()].align;
            *align = wanted.max(*align);
        }
    }
}

/// The floating nodes among `illegal`, in order, by the pinned node that each is scheduled before.
fn place_floating(g: &Graph, illegal: &[NodeId]) -> FxHashMap<NodeId, Values> {
    let mut places = FxHashMap::default();
    if illegal.iter().all(|&n| g.is_pinned(n)) {
        return places;
    }
    let (schedule, mut waiting) = (Schedule::with_pinned_loads(g), Values::new());
    for block in g.blocks() {
        for &n in schedule.nodes(block).iter().chain([&g.terminator(block)]) {
            if !g.is_pinned(n) {
                waiting.extend(illegal.binary_search(&n).is_ok().then_some(n));
            } else if !waiting.is_empty() {
                places.insert(n, std::mem::take(&mut waiting));
            }
        }
    }
    places
}

struct Rewriter<'a> {
    has: &'a Capabilities,
    runtime: Runtime,
    floating: FxHashMap<NodeId, Values>,
}

impl Rewrite for Rewriter<'_> {
    const KEEPS_WRITES: bool = true;

    fn node(&mut self, copier: &mut Copier, n: NodeId) {
        self.expand_floating_before(copier, n);
        match copier.old.op(n) {
            // A schedule ignores hints, so one may name a node that is yet to be expanded.
            op if op.is_hint() && !self.floating.is_empty() => {}
            // Even a legal one, since a plain copy would store a float in place of its bits.
            Op::Store(align) => self.store(copier, n, align),
            _ if is_legal(self.has, copier.old, n) => copier.copy_node(n),
            Op::Load(align) => self.load(copier, n, align),
            _ => {
                let value = self.expand(copier, n);
                copier.define(n, value);
            }
        }
    }

    fn terminator(&mut self, copier: &mut Copier, block: BlockId) {
        self.expand_floating_before(copier, copier.old.terminator(block));
        copier.copy_terminator(block, self);
    }
}

impl Rewriter<'_> {
    fn expand_floating_before(&self, copier: &mut Copier, pinned: NodeId) {
        for &n in self.floating.get(&pinned).into_iter().flatten() {
            copier.locate(n);
            let value = self.expand(copier, n);
            copier.supply(n, value);
            copier.locate(pinned);
        }
    }

    fn expand(&self, copier: &mut Copier, n: NodeId) -> NodeId {
        let (old, inputs) = (copier.old, copier.values(copier.old.inputs(n)));
        let mut expander = Expander { b: copier.b, has: self.has, runtime: self.runtime };
        expander.node(old.op(n), old.ty(n), &inputs)
    }

    fn load(&self, copier: &mut Copier, n: NodeId, stated: Align) {
        let (ty, (memory, address)) = (copier.old.ty(n), copier.old.operands(n));
        let (state, address) = (copier.state(memory), copier.value(address));
        let align = stated.max(known_alignment(copier.b, address));
        let value = match piece_type(self.has.alignment, copier.b.word(), ty, align) {
            None => copier.b.load_from(state, ty, address, align),
            Some(piece) => load_in_pieces(copier.b, ty, piece, |b, offset| {
                let address = further(b, address, offset);
                b.load_from(state, piece, address, align.at_offset(offset))
            }),
        };
        copier.define(n, value);
    }

    fn store(&self, copier: &mut Copier, n: NodeId, stated: Align) {
        let [address, value] = [1, 2].map(|at| copier.value(copier.old.input(n, at)));
        let align = stated.max(known_alignment(copier.b, address));
        match piece_type(self.has.alignment, copier.b.word(), copier.b.ty(value), align) {
            None => copier.b.store_verbatim(address, value, align),
            Some(piece) => store_in_pieces(copier.b, value, piece, |b, offset, part| {
                let address = further(b, address, offset);
                b.store_verbatim(address, part, align.at_offset(offset));
            }),
        }
        copier.skip_effect(n);
    }
}

/// An address with one constant offset, even in a round without peepholes.
fn further(b: &mut Builder, address: NodeId, bytes: u64) -> NodeId {
    let (base, offset) = b.split_address(address);
    b.offset(base, offset.wrapping_add(bytes as i64))
}

/// Builds scalar operations from those that the target has.
struct Expander<'a, 'p> {
    b: &'a mut Builder<'p>,
    has: &'a Capabilities,
    runtime: Runtime,
}

impl Expander<'_, '_> {
    /// The operation itself if the target has it, and else its expansion.
    fn node(&mut self, op: Op, ty: Type, inputs: &[NodeId]) -> NodeId {
        let from = self.b.ty(inputs[0]);
        if has_operation(self.has, op, ty, || from) {
            self.b.node(op, ty, inputs)
        } else if ty.is_float() || from.is_float() {
            self.expand_float(op, ty, inputs)
        } else {
            self.expand_integer(op, inputs)
        }
    }

    /// Calls the helper for an operation on words and floats.
    fn call(&mut self, op: Op, ty: Type, inputs: &[NodeId]) -> NodeId {
        let name = helpers::name(op, Shape::of_scalar(self.b.ty(inputs[0])), Shape::of_scalar(ty));
        let helper = Helper::named(&name).expect("each has a helper for either word");
        let operands: Vec<_> = inputs.chunks(1).collect();
        helpers::call(self.b, self.runtime, helper, &operands, (ty, 1))[0]
    }
}
