//! Puts the operators of a scalar expression into the forms that suit vectors.

use crate::analysis::range::range_of;
use crate::builder::Builder;
use crate::ir::*;

pub fn has_vector_form(op: Op) -> bool {
    use Op::*;
    match op {
        Offset | Add | Sub | Mul | And | Or | Xor | Shl | LShr | AShr | RotateLeft | FunnelLeft
        | FunnelRight | UMin | UMax | SMin | SMax | Abs | CountOnes | LeadingZeros
        | TrailingZeros | SwapBytes | Cmp(_) | Select | Trunc | ZExt | SExt | Bitcast => true,
        UDiv | URem | SDiv | SRem => true,
        Overflows(checked) => matches!(checked, Checked::UAdd | Checked::SAdd | Checked::SSub),
        FAdd | FSub | FMul | FDiv | FMin | FMax | CopySign | MulAdd | FNeg | FAbs | Sqrt
        | Round(_) | FCmp(_) | FloatToFloat | FloatToSigned | FloatToUnsigned | SignedToFloat
        | UnsignedToFloat => true,
        _ => false,
    }
}

/// An operator that has a vector form. `None` for a signed division by anything but a positive constant.
pub fn lane_operator(b: &mut Builder, op: Op, ty: Type, inputs: &[NodeId]) -> Option<NodeId> {
    // `|x - y|` of unsigned numbers needs no bit for the sign.
    if let Some(difference) = as_magnitude(b, op, inputs).filter(|&n| b.op(n) == Op::Sub) {
        let (x, y) = b.operands(difference);
        if [x, y].iter().all(|&n| range_of(b, n).bounds().1 < ty.sign_bit()) {
            let [above, below] = [[x, y], [y, x]].map(|it| b.verbatim(Op::USubSat, ty, &it));
            return Some(b.verbatim(Op::Or, ty, &[above, below]));
        }
    }
    // A mask has all bits set, so it needs no shift.
    if let (Op::Shl, Op::ZExt, &[extended, by]) = (op, b.op(inputs[0]), inputs)
        && let Some(by) = b.as_const(by).filter(|&by| by < ty.bits().into())
        && b.ty(b.input(extended, 0)) == Type::I1
    {
        let condition = b.input(extended, 0);
        let [bit, zero] = [1 << by, 0].map(|bits| b.constant(ty, bits));
        return Some(b.verbatim(Op::Select, ty, &[condition, bit, zero]));
    }
    if let Some((x, low, high)) = as_clamp(b, op, inputs) {
        let limited = b.binary(Op::SMin, x, high);
        return Some(b.binary(Op::SMax, limited, low));
    }
    match op {
        Op::SDiv | Op::SRem => signed_division(b, op, inputs[0], inputs[1]),
        _ => Some(b.node(op, ty, inputs)),
    }
}

/// What an operator gives the absolute value of, which a Select may spell out.
fn as_magnitude(g: &Graph, op: Op, inputs: &[NodeId]) -> Option<NodeId> {
    match (op, inputs) {
        (Op::Abs, &[x]) => Some(x),
        (Op::Select, &[is_negative, negated, x]) if g.op(negated) == Op::Sub => {
            let (zero, subtracted) = g.operands(negated);
            let is_sign_test = g.as_op_const(is_negative, Op::Cmp(Cond::SLt)) == Some((x, 0));
            (is_sign_test && subtracted == x && g.as_const(zero) == Some(0)).then_some(x)
        }
        _ => None,
    }
}

/// Matches `x < low ? low : min(x, high)` with constant limits in order, as `clamp` spells it.
fn as_clamp(g: &Graph, op: Op, inputs: &[NodeId]) -> Option<(NodeId, NodeId, NodeId)> {
    let (Op::Select, &[is_below, low, rest]) = (op, inputs) else { return None };
    let (x, bound) = g.as_op_const(is_below, Op::Cmp(Cond::SLt))?;
    let (same, high) = (g.op(rest) == Op::SMin).then(|| g.operands(rest))?;
    let is_ordered = g.as_signed_const(low)? <= g.as_signed_const(high)?;
    (same == x && g.as_const(low) == Some(bound) && is_ordered).then_some((x, low, high))
}

/// Divides the magnitude by a positive constant, and gives the result the dividend's sign.
fn signed_division(b: &mut Builder, op: Op, x: NodeId, divisor: NodeId) -> Option<NodeId> {
    b.as_signed_const(divisor).filter(|&it| it > 0)?;
    let magnitude = b.node(Op::Abs, b.ty(x), &[x]);
    let result = b.binary(if op == Op::SDiv { Op::UDiv } else { Op::URem }, magnitude, divisor);
    let zero = b.constant(b.ty(x), 0);
    let (is_negative, negated) = (b.cmp(Cond::SLt, x, zero), b.binary(Op::Sub, zero, result));
    Some(b.select(is_negative, negated, result))
}
