//! Moves single lanes and whole halves into and out of vector registers.

use brine_middle::builder::LaneBits;
use brine_middle::{Lowering, NodeId, Op, Type, Values};

use super::instructions::Instruction::*;
use super::{Emit, Vendor, inputs_of};
use crate::features::Feature;

/// The two halves of a register that was made from them.
fn as_concatenation(l: &Lowering, x: NodeId) -> Option<(NodeId, NodeId)> {
    let &[low, high, position] = inputs_of(l, x, &[vinsertf128, vinserti128, vinserti64x4])? else {
        return None;
    };
    (l.as_const(position) == Some(1)).then_some((low, high))
}

pub fn resize(l: &mut Lowering, x: NodeId, ty: Type) -> NodeId {
    let inner = l.without_bitcast(x);
    let low = match l.op(inner) {
        op if op == Vendor::ZeroUpper.op() => Some(l.input(inner, 0)),
        _ => as_concatenation(l, x).map(|halves| halves.0),
    };
    match low {
        Some(low) if ty.bytes() < l.ty(x).bytes() => resize(l, low, ty),
        _ => l.cast(x, ty),
    }
}

pub fn high_half(l: &mut Lowering, x: NodeId) -> NodeId {
    let whole = l.ty(x);
    let ty = whole.filling(whole.bytes() / 2);
    if let Some((_, high)) = as_concatenation(l, x) {
        return l.cast(high, ty);
    }
    if l.op(l.without_bitcast(x)) == Vendor::ZeroUpper.op() {
        return l.b.constant(ty, 0);
    }
    let narrow = l.in_domain(ty.lane().is_float(), whole, [vextracti128, vextractf128]);
    let instruction = if whole.bytes() == 64 { vextracti64x4 } else { narrow };
    l.emit_with(instruction, ty, &[x], 1).expect("the register exists")
}

pub fn concat(l: &mut Lowering, low: NodeId, high: NodeId) -> NodeId {
    let ty = l.ty(low).filling(2 * l.ty(low).bytes());
    if l.as_splat_const(high) == Some(0) {
        return l.b.verbatim(Vendor::ZeroUpper.op(), ty, &[low]);
    }
    let narrow = l.in_domain(ty.lane().is_float(), ty, [vinserti128, vinsertf128]);
    let instruction = if ty.bytes() == 64 { vinserti64x4 } else { narrow };
    l.emit_with(instruction, ty, &[low, high], 1).expect("the register exists")
}

pub fn extract(l: &mut Lowering, x: NodeId, lane: usize) -> Option<NodeId> {
    let ty = l.ty(x).lane();
    let lowest = |l: &mut Lowering| l.shuffle(x, x, |at| (at == 0).then_some(lane));
    match ty {
        Type::F32 | Type::F64 => {
            let lowest = lowest(l);
            Some(l.cast(lowest, ty))
        }
        Type::I32 | Type::I64 => {
            let (direct, from_lowest) =
                if ty == Type::I32 { (pextrd, movd_out) } else { (pextrq, movq_out) };
            if lane > 0 && l.has(Feature::Sse41) {
                return l.emit_with(direct, ty, &[x], lane);
            }
            let lowest = lowest(l);
            l.emit(from_lowest, ty, &[lowest])
        }
        Type::I16 => l.emit_with(pextrw, ty, &[x], lane),
        Type::I8 => l.emit_with(pextrb, ty, &[x], lane).or_else(|| {
            let word = l.emit_with(pextrw, Type::I32, &[x], lane / 2)?;
            let lowered = l.b.binary_const(Op::LShr, word, lane as u64 % 2 * 8);
            Some(l.b.resize(lowered, ty))
        }),
        _ => {
            let bits = l.emit_with(pextrw, Type::I16, &[x], lane)?;
            Some(l.b.bitcast(bits, ty))
        }
    }
}

/// A register with `scalar` in its lowest lane. After an `I32` or an `I64`, the others are zero.
fn in_lowest_lane(l: &mut Lowering, ty: Type, scalar: NodeId) -> Option<NodeId> {
    match ty.lane() {
        _ if l.is_constant(scalar) && !ty.lane().is_int() => {
            Some(l.b.node(Op::Splat, ty, &[scalar]))
        }
        Type::I64 => l.emit(movq, ty, &[scalar]),
        lane if lane.is_int() => l.emit(movd, ty, &[scalar]),
        _ => Some(l.cast(scalar, ty)),
    }
}

pub fn insert(l: &mut Lowering, x: NodeId, scalar: NodeId, lane: usize) -> Option<NodeId> {
    let ty = l.ty(x);
    let is_long_integer = matches!(ty.lane(), Type::I32 | Type::I64);
    let others_are_zero = l
        .as_const_lanes(x)
        .is_some_and(|lanes| lanes[1..].iter().all(|bits| bits.unwrap_or(0) == 0));
    if lane == 0 && (l.op(x) == Op::Undef || is_long_integer && others_are_zero) {
        return in_lowest_lane(l, ty, scalar);
    }
    let direct = match ty.lane() {
        Type::I8 => {
            return l
                .emit_with(pinsrb, ty, &[x, scalar], lane)
                .or_else(|| insert_byte(l, x, scalar, lane));
        }
        Type::I32 => l.emit_with(pinsrd, ty, &[x, scalar], lane),
        Type::I64 => l.emit_with(pinsrq, ty, &[x, scalar], lane),
        Type::F32 | Type::F64 => None,
        _ => {
            let bits = l.b.bitcast(scalar, Type::I16);
            return l.emit_with(pinsrw, ty, &[x, bits], lane);
        }
    };
    direct.or_else(|| {
        let (register, lanes) = (in_lowest_lane(l, ty, scalar)?, usize::from(ty.lanes()));
        Some(l.shuffle(x, register, |at| Some(if at == lane { lanes } else { at })))
    })
}

fn join_bytes(l: &mut Lowering, low: NodeId, high: NodeId) -> NodeId {
    if [low, high].iter().all(|&byte| l.op(byte) == Op::Undef) {
        return l.b.undef(Type::I16);
    }
    let (low, high) = (l.b.resize(low, Type::I16), l.b.resize(high, Type::I16));
    let high = l.b.binary_const(Op::Shl, high, 8);
    l.b.binary(Op::Or, low, high)
}

fn insert_byte(l: &mut Lowering, x: NodeId, byte: NodeId, lane: usize) -> Option<NodeId> {
    let neighbour = l.extract(x, lane ^ 1);
    let word = if lane.is_multiple_of(2) {
        join_bytes(l, byte, neighbour)
    } else {
        join_bytes(l, neighbour, byte)
    };
    l.emit_with(pinsrw, l.ty(x), &[x, word], lane / 2)
}

/// A register of 16 bytes from its lanes.
pub fn vector(l: &mut Lowering, ty: Type, lanes: &[NodeId]) -> Option<NodeId> {
    let is_computed = |l: &Lowering, lane: NodeId| !matches!(l.op(lane), Op::Const(_) | Op::Undef);
    let computed = lanes.iter().filter(|&&lane| is_computed(l, lane)).count();
    let inserts_directly = ty.lane_bits() == 16 || ty.lane() != Type::F64 && l.has(Feature::Sse41);
    if computed > 1 && !inserts_directly {
        if ty.lane() == Type::I8 {
            let words: Values =
                lanes.chunks(2).map(|pair| join_bytes(l, pair[0], pair[1])).collect();
            let words = l.vector(Type::I16.vector(8), &words);
            return Some(l.b.bitcast(words, ty));
        }
        let used = lanes.iter().rposition(|&lane| l.op(lane) != Op::Undef)? + 1;
        let (low, high) = lanes[..used].split_at(used.next_power_of_two() / 2);
        let (a, b) = (l.vector(ty, low), l.vector(ty, high));
        let pick = |at: usize| if at < low.len() { at } else { at - low.len() + lanes.len() };
        return Some(l.shuffle(a, b, |at| (at < used).then(|| pick(at))));
    }
    let constants: LaneBits = lanes.iter().map(|&lane| l.as_const(lane)).collect();
    let mut result = l.b.constant_lanes(ty, &constants);
    for (position, &lane) in lanes.iter().enumerate() {
        if is_computed(l, lane) {
            result = insert(l, result, lane, position)?;
        }
    }
    Some(result)
}
