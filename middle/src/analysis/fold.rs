//! Evaluates scalar operators on constants.

use crate::analysis::range::Range;
use crate::ir::*;

pub fn compare(cond: Cond, ty: Type, a: u64, b: u64) -> bool {
    let flip = if cond.is_signed() { ty.sign_bit() } else { 0 };
    let (a, b) = (a ^ flip, b ^ flip);
    match cond.unsigned() {
        Cond::Eq => a == b,
        Cond::Ne => a != b,
        Cond::ULt => a < b,
        Cond::ULe => a <= b,
        Cond::UGt => a > b,
        _ => a >= b,
    }
}

/// The bits of the result, of type `ty`, where the first operand has type `from`. `None` if the
/// operator is no pure scalar one, or would trap.
pub fn evaluate(op: Op, ty: Type, from: Type, operands: &[u64]) -> Option<u64> {
    let operand = |position: usize| operands.get(position).copied().unwrap_or(0);
    let (a, b, c) = (operand(0), operand(1), operand(2));
    let (signed_a, signed_b) = (from.signed(a), from.signed(b));
    let bits = u64::from(from.bits());
    let pair = |high: u64, low: u64| u128::from(high) << bits | u128::from(low);
    let clamp =
        |exact: i128| exact.clamp(ty.signed(ty.sign_bit()).into(), (ty.mask() >> 1).into()) as u64;
    let result = match op {
        Op::Add | Op::Offset => a.wrapping_add(b),
        Op::Sub => a.wrapping_sub(b),
        Op::Mul => a.wrapping_mul(b),
        Op::UMulHigh => ((u128::from(a) * u128::from(b)) >> bits) as u64,
        Op::SMulHigh => ((i128::from(signed_a) * i128::from(signed_b)) >> bits) as u64,
        Op::UDiv => a.checked_div(b)?,
        Op::URem => a.checked_rem(b)?,
        Op::SDiv => signed_a.checked_div(signed_b)? as u64,
        Op::SRem => signed_a.checked_rem(signed_b)? as u64,
        Op::And => a & b,
        Op::Or => a | b,
        Op::Xor => a ^ b,
        Op::Shl => a << (b % bits),
        Op::LShr => a >> (b % bits),
        Op::AShr => (signed_a >> (b % bits)) as u64,
        Op::RotateLeft => (pair(a, a) << (b % bits) >> bits) as u64,
        Op::FunnelLeft => (pair(a, b) << (c % bits) >> bits) as u64,
        Op::FunnelRight => (pair(a, b) >> (c % bits)) as u64,
        Op::UMin => a.min(b),
        Op::UMax => a.max(b),
        Op::SMin => signed_a.min(signed_b) as u64,
        Op::SMax => signed_a.max(signed_b) as u64,
        Op::UAddSat => a.saturating_add(b).min(ty.mask()),
        Op::USubSat => a.saturating_sub(b),
        Op::SAddSat => clamp(i128::from(signed_a) + i128::from(signed_b)),
        Op::SSubSat => clamp(i128::from(signed_a) - i128::from(signed_b)),
        Op::Overflows(checked) => {
            Range::single(from, a).overflows(checked, Range::single(from, b))?.into()
        }
        Op::Abs => signed_a.unsigned_abs(),
        Op::CountOnes => a.count_ones().into(),
        Op::LeadingZeros => u64::from(a.leading_zeros()) - (64 - bits),
        Op::TrailingZeros => u64::from(a.trailing_zeros()).min(bits),
        Op::SwapBytes => a.swap_bytes() >> (64 - bits),
        Op::Cmp(cond) => compare(cond, from, a, b).into(),
        Op::Select => [c, b][a as usize],
        Op::Trunc | Op::ZExt | Op::Bitcast | Op::Freeze | Op::FromExposed => a,
        Op::SExt => signed_a as u64,
        Op::LowHalf => a,
        Op::HighHalf => a >> 32,
        Op::FromHalves => a | b << 32,
        Op::FNeg => a ^ ty.sign_bit(),
        Op::FAbs => a & !ty.sign_bit(),
        Op::CopySign => a & !ty.sign_bit() | b & ty.sign_bit(),
        Op::SignedToFloat if ty == Type::F32 => (signed_a as f32).to_bits().into(),
        Op::SignedToFloat if ty == Type::F64 => (signed_a as f64).to_bits(),
        Op::UnsignedToFloat if ty == Type::F32 => (a as f32).to_bits().into(),
        Op::UnsignedToFloat if ty == Type::F64 => (a as f64).to_bits(),
        _ if from == Type::F32 => {
            evaluate_f32(op, [a, b, c].map(|bits| f32::from_bits(bits as u32)))?
        }
        _ if from == Type::F64 => evaluate_f64(op, [a, b, c].map(f64::from_bits))?,
        _ => return None,
    };
    Some(result & ty.mask())
}

macro_rules! float_evaluator {
    ($name:ident, $float:ty, $other:ty) => {
        fn $name(op: Op, [a, b, c]: [$float; 3]) -> Option<u64> {
            let result = match op {
                Op::FAdd => a + b,
                Op::FSub => a - b,
                Op::FMul => a * b,
                Op::FDiv => a / b,
                Op::FMin => a.min(b),
                Op::FMax => a.max(b),
                Op::MulAdd => a.mul_add(b, c),
                Op::Sqrt => a.sqrt(),
                Op::Round(Rounding::Floor) => a.floor(),
                Op::Round(Rounding::Ceil) => a.ceil(),
                Op::Round(Rounding::TowardZero) => a.trunc(),
                Op::Round(Rounding::TiesToEven) => a.round_ties_even(),
                Op::FCmp(cond) => {
                    let outcomes = [a == b, a > b, a < b, true];
                    let outcome = outcomes.iter().position(|&holds| holds)?;
                    return Some(cond as u64 >> outcome & 1);
                }
                Op::FloatToSigned => return Some(a as i64 as u64),
                Op::FloatToUnsigned => return Some(a as u64),
                Op::FloatToFloat => {
                    let converted = if a.is_nan() { <$other>::NAN } else { a as $other };
                    return Some(converted.to_bits().into());
                }
                _ => return None,
            };
            // Which NaN an operation gives must not depend on the machine that compiles.
            Some(if result.is_nan() { <$float>::NAN } else { result }.to_bits().into())
        }
    };
}

float_evaluator!(evaluate_f32, f32, f64);
float_evaluator!(evaluate_f64, f64, f32);

/// Evaluates a pure scalar node, if `value` knows all its inputs.
pub fn evaluate_node(g: &Graph, n: NodeId, value: impl Fn(NodeId) -> Option<u64>) -> Option<u64> {
    let inputs = g.inputs(n);
    let (ty, from) = (g.ty(n), g.ty(*inputs.first()?));
    if inputs.len() > 3 || [ty, from].iter().any(|ty| ty.is_vector() || ty.bits() > 64) {
        return None;
    }
    let mut operands = [0; 3];
    for (operand, &input) in operands.iter_mut().zip(inputs) {
        *operand = value(input)?;
    }
    evaluate(g.op(n), ty, from, &operands)
}
