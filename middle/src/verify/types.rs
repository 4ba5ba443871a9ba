//! The number and the types of each operator's inputs.

use super::{Checked, require};
use crate::ir::*;
use smallvec::SmallVec;

pub(super) fn check(graph: &Graph, n: NodeId) -> Checked {
    let inputs: SmallVec<[Type; 8]> =
        graph.inputs(n).iter().map(|&input| graph.ty(input)).collect();
    let fits = match (graph.op(n), graph.ty(n), &inputs[..]) {
        (Op::Phi, ty, inputs) => ty != Type::CONTROL && inputs.iter().all(|&input| input == ty),
        (Op::EntryMemory, ty, inputs) => ty == Type::MEMORY && inputs.is_empty(),
        (op, ty, _) if op.is_head() => ty == Type::CONTROL,
        (op, ty, inputs) if op.is_hint() => ty == Type::CONTROL && is_hint(graph, n, inputs),
        (_, Type::CONTROL, inputs) => is_terminator(graph, n, inputs),
        (_, Type::MEMORY, [Type::MEMORY, operands @ ..]) => {
            are_values(operands) && is_effect(graph, n, operands)
        }
        (_, Type::MEMORY, _) => false,
        (_, ty, [Type::MEMORY, operands @ ..]) => is_read(graph, n, ty, operands),
        (_, ty, inputs) => are_values(inputs) && is_value(graph, n, ty, inputs),
    };
    require!(n, fits, "this operator cannot make {} from {inputs:?}", graph.ty(n));
    Ok(())
}

fn are_values(types: &[Type]) -> bool {
    types.iter().all(|ty| ty.is_value())
}

fn is_storable(ty: Type) -> bool {
    ty.is_value() && ty.lane() != Type::I1
}

fn match_params(params: &[Param], types: &[Type]) -> bool {
    params.iter().map(|param| param.ty).eq(types.iter().copied())
}

fn is_hint(graph: &Graph, n: NodeId, inputs: &[Type]) -> bool {
    match (graph.op(n), inputs) {
        (Op::InRange, &[x, low, high]) => {
            let is_known =
                graph.inputs(n)[1..].iter().all(|&bound| graph.as_const(bound).is_some());
            x.is_int() && low == x && high == x && is_known
        }
        (Op::Assume(_), &[x, y]) => x.is_int() && x == y,
        _ => false,
    }
}

fn is_terminator(graph: &Graph, n: NodeId, inputs: &[Type]) -> bool {
    match (graph.op(n), inputs) {
        (Op::Jump(_), []) | (Op::If(_), [Type::I1]) => true,
        (Op::Trap | Op::Unreachable, [Type::MEMORY]) => true,
        (Op::Switch(id), [value]) => {
            value.is_int() && graph.switch(id).cases.iter().all(|case| case.0 <= value.mask())
        }
        (Op::Return, [Type::MEMORY, values @ ..]) => {
            match_params(&graph.function.signature.results, values)
        }
        (Op::Resume, &[Type::MEMORY, exception]) => exception == graph.function.word,
        _ => false,
    }
}

/// `operands` leaves out the memory.
fn is_effect(graph: &Graph, n: NodeId, operands: &[Type]) -> bool {
    use Op::*;
    let word = graph.function.word;
    match (graph.op(n), operands) {
        (SlotBegin(_) | SlotEnd(_) | Fence { .. }, []) => true,
        (Asm(_) | AsmGoto(_) | VendorEffect(_), _) => true,
        (op, [address, rest @ ..]) if *address == word => match (op, rest) {
            (Call(id) | Invoke(id, _), _) => match_params(&graph.call(id).signature.params, rest),
            (Store(_) | VolatileStore(_) | AtomicStore(_) | AtomicUpdate(..), &[value]) => {
                is_storable(value)
            }
            (Copy(_) | Move(_) | AtomicStore(_), _) => rest == [word; 2],
            (Fill(_), _) => rest == [Type::I8, word],
            (VolatileLoad(_, ty), []) => is_storable(ty),
            (Peek(ty), []) => is_storable(ty) && ty.is_vector(),
            (AtomicLoad(_, Width::Bytes(size)), []) => Type::int(8 * u32::from(size)).is_some(),
            (AtomicLoad(_, Width::Pair) | Prefetch { .. }, []) => true,
            (CompareExchange { .. }, &[expected, new]) => is_storable(new) && expected == new,
            (CompareExchange { .. }, _) => rest == [word; 4],
            _ => false,
        },
        _ => false,
    }
}

/// A value that comes from memory or from an effect, which is its first input.
fn is_read(graph: &Graph, n: NodeId, ty: Type, operands: &[Type]) -> bool {
    let (word, source) = (graph.function.word, graph.input(n, 0));
    match (graph.op(n), operands) {
        (Op::Load(_), &[address]) => address == word && is_storable(ty),
        (Op::Exception, []) => ty == word && matches!(graph.op(source), Op::Invoke(..)),
        (Op::Result(_), []) if source > n => false,
        (Op::Result(number), []) => match graph.op(source) {
            Op::VendorEffect(_) => true,
            Op::Call(id) | Op::Invoke(id, _) => {
                let results = &graph.call(id).signature.results;
                results.get(number as usize).is_some_and(|result| result.ty == ty)
            }
            _ => graph.result_types(source).get(number as usize) == Some(&ty),
        },
        _ => false,
    }
}

fn is_value(graph: &Graph, n: NodeId, ty: Type, inputs: &[Type]) -> bool {
    use Op::*;
    let word = graph.function.word;
    let int = |ty: Type| ty.lane().is_int();
    let float = |ty: Type| matches!(ty.lane(), Type::F32 | Type::F64);
    let mask = |ty: Type| ty.is_vector() && ty.lane() == Type::I1;
    let shaped = |from: Type| from.with_lane(ty) == ty;
    match (graph.op(n), inputs) {
        (Param(position), []) => graph.function.signature.params[position as usize].ty == ty,
        (Const(bits), []) => !ty.is_vector() && bits <= ty.mask(),
        (Undef, []) | (Vendor(_), _) => true,
        (Address(_) | WeakAddress(_) | Helper(_) | Slot(_) | ThreadLocal(_), []) => ty == word,
        (Freeze, _) => inputs == [ty],
        (Table, &[entry, ..]) => {
            let is_entry = |&input: &NodeId| {
                let is_address = matches!(graph.op(graph.split_address(input).0), Address(_));
                graph.ty(input) == entry && (is_address || graph.as_const(input).is_some())
            };
            ty == word && entry != Type::I1 && graph.inputs(n).iter().all(is_entry)
        }
        (FromExposed, _) => ty == word && inputs == [ty],
        (Offset, _) => ty.lane() == word && inputs == [ty; 2],
        (
            Add | Sub | Mul | UDiv | SDiv | URem | SRem | UMulHigh | SMulHigh | And | Or | Xor
            | Shl | LShr | AShr | RotateLeft | UMin | UMax | SMin | SMax,
            _,
        ) => int(ty) && inputs == [ty; 2],
        (UAddSat | SAddSat | USubSat | SSubSat, _) => {
            int(ty) && ty.is_vector() && inputs == [ty; 2]
        }
        (FunnelLeft | FunnelRight, _) => int(ty) && inputs == [ty; 3],
        (Abs | CountOnes | LeadingZeros | TrailingZeros | SwapBytes, _) => {
            int(ty) && inputs == [ty]
        }
        (Cmp(_) | Overflows(_), &[a, b]) => int(a) && a == b && ty == a.with_lane(Type::I1),
        (FCmp(_), &[a, b]) => float(a) && a == b && ty == a.with_lane(Type::I1),
        (Select, &[condition, a, b]) => {
            (condition == Type::I1 || condition == ty.with_lane(Type::I1)) && [a, b] == [ty; 2]
        }
        (Trunc, &[x]) => int(x) && int(ty) && shaped(x) && x.bits() > ty.bits(),
        (ZExt | SExt, &[x]) => int(x) && int(ty) && shaped(x) && x.bits() < ty.bits(),
        (Bitcast, &[x]) => is_storable(x) && is_storable(ty) && x.bits() == ty.bits(),
        (LowHalf | HighHalf, _) => word == Type::I32 && ty == word && inputs == [Type::F64],
        (FromHalves, _) => word == Type::I32 && ty == Type::F64 && inputs == [word; 2],
        (FAdd | FSub | FMul | FDiv | FMin | FMax | CopySign, _) => float(ty) && inputs == [ty; 2],
        (MulAdd, _) => float(ty) && inputs == [ty; 3],
        (FNeg | FAbs | Sqrt | Round(_), _) => float(ty) && inputs == [ty],
        (FloatToFloat, &[x]) => float(x) && float(ty) && shaped(x) && x != ty,
        (FloatToSigned | FloatToUnsigned, &[x]) => float(x) && int(ty) && shaped(x),
        (SignedToFloat | UnsignedToFloat, &[x]) => int(x) && float(ty) && shaped(x),
        (Vector, lanes) => {
            let are_alike = lanes.iter().all(|&lane| lane == ty.lane());
            ty.is_vector() && lanes.len() == usize::from(ty.lanes()) && are_alike
        }
        (Splat, &[lane]) => ty.is_vector() && lane == ty.lane(),
        (Extract, &[vector, index]) => vector.is_vector() && vector.lane() == ty && index.is_int(),
        (Insert, &[vector, lane, index]) => {
            ty.is_vector() && vector == ty && lane == ty.lane() && index.is_int()
        }
        (Shuffle, &[a, b, indices]) => {
            let is_known =
                graph.is_constant(graph.input(n, 2)) && indices == ty.with_lane(Type::I32);
            a.is_vector() && ty.is_vector() && a == b && a.lane() == ty.lane() && is_known
        }
        (Reduce(_), &[vector]) => vector.is_vector() && ty.is_int() && vector.lane() == ty,
        (MaskToBits, &[x]) => mask(x) && ty.is_int() && x.bits() <= ty.bits(),
        (BitsToMask, &[x]) => mask(ty) && x.is_int() && ty.bits() <= x.bits(),
        _ => false,
    }
}
