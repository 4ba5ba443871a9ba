//! Finds the trees of generic operations that are one instruction.

use brine_middle::{Cond, Graph, Lowering, NodeId, Op, Reduction, Type};

use super::bit_moves::moved_bits;
use super::instructions::Instruction::{self, *};
use super::lower::{by_lanes, by_precision, by_wide_lanes, lane_shift, rotate};
use super::{Emit, inputs_of, vendor_intrinsic};
use crate::features::Feature;

pub fn combine(l: &mut Lowering, node: NodeId) -> Option<NodeId> {
    use Op::*;
    match l.old.op(node) {
        Sub => average(l, node).or_else(|| horizontal(l, node)),
        Add | FAdd | FSub | SAddSat | SSubSat => horizontal(l, node),
        Mul => signed_product(l, node),
        Or | Xor => rotation(l, node).or_else(|| moved_bits(l, node)),
        Shl | LShr | AShr => shift_by_scalar(l, node).or_else(|| clamped_shift(l, node)),
        Select => guarded_shift(l, node),
        Shuffle => subtract_and_add(l, node),
        Cmp(cond @ (Cond::Eq | Cond::Ne)) => test_for_zero(l, node, cond),
        Insert => in_lowest_lane(l, node),
        _ => None,
    }
}

/// Emits an instruction on the copies of two old nodes, in place of `node`.
fn replace(
    l: &mut Lowering,
    node: NodeId,
    instruction: Instruction,
    (a, b): (NodeId, NodeId),
) -> Option<NodeId> {
    l.emit(instruction, l.old.ty(node), &[l.copy_of(a), l.copy_of(b)])
}

fn as_op(graph: &Graph, node: NodeId, op: Op) -> Option<(NodeId, NodeId)> {
    (graph.op(node) == op).then(|| graph.operands(node))
}

/// `(a | b) - (a ^ b) / 2`
fn average(l: &mut Lowering, node: NodeId) -> Option<NodeId> {
    let old = l.old;
    let (either, half) = old.operands(node);
    let operands = as_op(old, either, Op::Or)?;
    let (differing, 1) = old.as_op_splat(half, Op::LShr)? else { return None };
    let instruction = by_lanes(&[pavgb, pavgw], old.ty(node))?;
    (as_op(old, differing, Op::Xor)? == operands)
        .then(|| replace(l, node, instruction, operands))?
}

/// A product of lanes whose high halves repeat the sign of the low ones.
fn signed_product(l: &mut Lowering, node: NodeId) -> Option<NodeId> {
    let old = l.old;
    let low_half = |x| {
        let is_small = |bits: &u64| i32::try_from(*bits as i64).is_ok();
        if old.as_const_lanes(x).is_some_and(|lanes| lanes.iter().flatten().all(is_small))
            || old.op(x) == Op::SExt
        {
            return Some(x);
        }
        let (raised, 32) = old.as_op_splat(x, Op::AShr)? else { return None };
        old.as_op_splat(raised, Op::Shl)
            .filter(|shift| shift.1 == 32)
            .map(|shift| shift.0)
            .or(Some(x))
    };
    let (a, b) = (old.ty(node).lane() == Type::I64).then(|| old.operands(node))?;
    replace(l, node, pmuldq, (low_half(a)?, low_half(b)?))
}

/// `x << n | x >> (width - n)`, where that has a better way than three instructions.
fn rotation(l: &mut Lowering, node: NodeId) -> Option<NodeId> {
    let old = l.old;
    let (a, b) = old.operands(node);
    let (a, b) = (old.without_bitcast(a), old.without_bitcast(b));
    let (a, b) = if old.op(a) == Op::Shl { (a, b) } else { (b, a) };
    let ((x, left), (same, right)) = (old.as_op_splat(a, Op::Shl)?, old.as_op_splat(b, Op::LShr)?);
    if x != same || left + right != old.ty(x).lane_bits().into() {
        return None;
    }
    let rotated = rotate(l, l.copy_of(x), l.copy_of(old.input(a, 1)))?;
    Some(l.b.bitcast(rotated, old.ty(node)))
}

fn shift_by_scalar(l: &mut Lowering, node: NodeId) -> Option<NodeId> {
    let (old, ty) = (l.old, l.old.ty(node));
    let (x, by) = old.operands(node);
    if old.op(by) != Op::Splat || old.is_constant(by) {
        return None;
    }
    let instructions = match old.op(node) {
        Op::Shl => [psllw, pslld, psllq],
        Op::LShr => [psrlw, psrld, psrlq],
        _ => [psraw, psrad, vpsraq],
    };
    let by = l.b.resize(l.copy_of(old.input(by, 0)), Type::I64);
    let by = l.vector(Type::I64.vector(2), &[by]);
    l.emit(by_wide_lanes(&instructions, ty)?, ty, &[l.copy_of(x), by])
}

/// Matches `if amount < width { value } else { otherwise }`, and returns the amount and the value.
fn as_guarded(graph: &Graph, node: NodeId, otherwise: u64) -> Option<(NodeId, NodeId)> {
    let &[guard, value, other] = graph.inputs(node) else { return None };
    let (amount, limit) =
        (graph.op(node) == Op::Select).then(|| graph.as_op_splat(guard, Op::Cmp(Cond::ULt)))??;
    let is_width = limit == graph.ty(node).lane_bits().into() && graph.ty(amount) == graph.ty(node);
    (is_width && graph.as_splat_const(other) == Some(otherwise)).then_some((amount, value))
}

/// A logical shift that gives zero for large amounts, as the instruction does.
fn guarded_shift(l: &mut Lowering, node: NodeId) -> Option<NodeId> {
    let old = l.old;
    let (amount, shift) = as_guarded(old, node, 0)?;
    let (x, by) = as_op(old, shift, Op::Shl).or_else(|| as_op(old, shift, Op::LShr))?;
    let instruction = lane_shift(old.op(shift), old.ty(node))?;
    (as_guarded(old, by, 0)? == (amount, amount))
        .then(|| replace(l, node, instruction, (x, amount)))?
}

/// An arithmetic shift whose amount stops at the sign bit, as the instruction's does.
fn clamped_shift(l: &mut Lowering, node: NodeId) -> Option<NodeId> {
    let (old, ty) = (l.old, l.old.ty(node));
    let (x, by) = as_op(old, node, Op::AShr)?;
    let (amount, value) = as_guarded(old, by, (ty.lane_bits() - 1).into())?;
    (amount == value).then(|| replace(l, node, lane_shift(Op::AShr, ty)?, (x, amount)))?
}

/// The two inputs of a shuffle that takes lane `pick(i)` of them for each `i`, in either order.
fn as_shuffle(
    graph: &Graph,
    node: NodeId,
    pick: impl Fn(usize) -> (usize, usize),
) -> Option<(NodeId, NodeId)> {
    let &[a, b, indices] = graph.inputs(node) else { return None };
    if graph.op(node) != Op::Shuffle || graph.ty(a) != graph.ty(node) {
        return None;
    }
    let sources = graph.shuffle_sources(a, b, indices);
    let fits = |pair: &[NodeId; 2]| {
        sources
            .iter()
            .enumerate()
            .all(|(lane, &source)| source == Some((pair[pick(lane).0], pick(lane).1)))
    };
    [[a, b], [b, a], [a, a]].into_iter().find(fits).map(Into::into)
}

/// An operation on the even and the odd lanes of two registers, within each 16 bytes.
fn horizontal(l: &mut Lowering, node: NodeId) -> Option<NodeId> {
    let (old, ty) = (l.old, l.old.ty(node));
    let (op, (first, second)) = (old.op(node), old.operands(node));
    let instruction = match (op, ty.lane()) {
        (Op::Add, Type::I16) => phaddw,
        (Op::Add, Type::I32) => phaddd,
        (Op::Sub, Type::I16) => phsubw,
        (Op::Sub, Type::I32) => phsubd,
        (Op::SAddSat, Type::I16) => phaddsw,
        (Op::SSubSat, Type::I16) => phsubsw,
        (Op::FAdd, _) => by_precision([haddps, haddpd], ty)?,
        (Op::FSub, _) => by_precision([hsubps, hsubpd], ty)?,
        _ => return None,
    };
    let count = 128 / ty.lane_bits() as usize;
    let every_other = |x, parity| {
        as_shuffle(old, x, |lane| {
            (lane % count * 2 / count, lane / count * count + lane * 2 % count + parity)
        })
    };
    let pairs =
        |even, odd| every_other(even, 0).filter(|&inputs| every_other(odd, 1) == Some(inputs));
    let inputs =
        pairs(first, second).or_else(|| pairs(second, first).filter(|_| op.is_commutative()))?;
    replace(l, node, instruction, inputs)
}

fn subtract_and_add(l: &mut Lowering, node: NodeId) -> Option<NodeId> {
    let old = l.old;
    let instruction = by_precision([addsubps, addsubpd], old.ty(node))?;
    let (difference, sum) = as_shuffle(old, node, |lane| (lane % 2, lane))?;
    let ((a, b), added) = (as_op(old, difference, Op::FSub)?, as_op(old, sum, Op::FAdd)?);
    (added == (a, b) || added == (b, a)).then(|| replace(l, node, instruction, (a, b)))?
}

/// Arithmetic on the lowest lane that keeps the others.
fn in_lowest_lane(l: &mut Lowering, node: NodeId) -> Option<NodeId> {
    let (old, ty) = (l.old, l.old.ty(node));
    let &[vector, result, index] = old.inputs(node) else { return None };
    let pair = match old.op(result) {
        _ if old.as_const(index) != Some(0) || ty.bytes() != 16 => return None,
        Op::FAdd => [addss, addsd],
        Op::FSub => [subss, subsd],
        Op::FMul => [mulss, mulsd],
        Op::FDiv => [divss, divsd],
        _ => return None,
    };
    let (a, b) = old.operands(result);
    let is_lowest = |x| old.as_op_const(x, Op::Extract) == Some((vector, 0));
    let other = if is_lowest(a) {
        b
    } else {
        (is_lowest(b) && old.op(result).is_commutative()).then_some(a)?
    };
    replace(l, node, by_precision(pair, ty)?, (vector, other))
}

/// Whether any bit of a register is set.
fn test_for_zero(l: &mut Lowering, node: NodeId, cond: Cond) -> Option<NodeId> {
    let old = l.old;
    let (bits, 0) = old.as_op_const(node, Op::Cmp(cond))? else { return None };
    let x = (old.op(bits) == Op::Reduce(Reduction::Or)).then(|| old.input(bits, 0))?;
    let copy = l.copy_of(x);
    if l.ty(copy) != old.ty(x) || old.ty(x).bytes() > 32 || !l.has(Feature::Sse41) {
        return None;
    }
    let (name, inputs) =
        match (inputs_of(l, copy, &[pand, andps]), inputs_of(l, copy, &[pandn, andnps])) {
            (Some(&[a, b]), _) => ("llvm.x86.sse41.ptestz", [a, b]),
            (_, Some(&[a, b])) => ("llvm.x86.sse41.ptestc", [a, b]),
            _ => ("llvm.x86.sse41.ptestz", [copy; 2]),
        };
    let is_zero = l.b.verbatim(Op::Vendor(vendor_intrinsic(name)?.id), Type::I32, &inputs);
    Some(l.b.cmp_const(cond.negated(), is_zero, 0))
}
