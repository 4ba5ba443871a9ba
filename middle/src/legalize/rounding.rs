//! Rounds floats, or their lanes, to whole numbers by plain arithmetic.
//!
//! From `2^p` on, where `p` is the width of the fraction, every float is whole. Below it, adding
//! `2^p` leaves no bit for a fraction, so `(|x| + 2^p) - 2^p` is the nearest whole number. One is then
//! added or taken away if that lies on the wrong side. The result has the sign of `x`, even if it is zero.

use crate::ir::Op::*;
use crate::ir::*;

/// `make` builds a node, or for a `Const` that value in each lane. Comparisons have the type `mask`.
pub(super) fn rounded(
    rounding: Rounding,
    x: NodeId,
    [ty, mask]: [Type; 2],
    mut make: impl FnMut(Op, Type, &[NodeId]) -> NodeId,
) -> NodeId {
    let digits = if ty.lane() == Type::F32 { f32::MANTISSA_DIGITS } else { f64::MANTISSA_DIGITS };
    let [zero, one, all_whole] = [0.0, 1.0, (1u64 << (digits - 1)) as f64]
        .map(|number| make(Const(ty.float_bits(number)), ty, &[]));
    let magnitude = make(FAbs, ty, &[x]);
    let raised = make(FAdd, ty, &[magnitude, all_whole]);
    let nearest = make(FSub, ty, &[raised, all_whole]);
    let (nearest, exact) = match rounding {
        Rounding::Floor | Rounding::Ceil => (make(CopySign, ty, &[nearest, x]), x),
        Rounding::TowardZero | Rounding::TiesToEven => (nearest, magnitude),
    };
    let mut corrected = |op, [low, high]: [NodeId; 2]| {
        let is_wrong = make(FCmp(FloatCond::OLt), mask, &[low, high]);
        let step = make(Select, ty, &[is_wrong, one, zero]);
        make(op, ty, &[nearest, step])
    };
    let whole = match rounding {
        Rounding::TiesToEven => nearest,
        Rounding::Floor | Rounding::TowardZero => corrected(FSub, [exact, nearest]),
        Rounding::Ceil => corrected(FAdd, [nearest, exact]),
    };
    let signed = make(CopySign, ty, &[whole, x]);
    let may_have_fraction = make(FCmp(FloatCond::OLt), mask, &[magnitude, all_whole]);
    make(Select, ty, &[may_have_fraction, signed, x])
}
