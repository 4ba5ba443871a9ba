//! The meaning of the pure scalar operators, written apart from the builder's folding so that it
//! can judge that. Integers are computed exactly, in 128 bits, and then cut to their width.

use brine_middle::{Checked, Cond, Flags, FloatCond, Op, Rounding, Type};

/// The bits of the result, or `None` where the IR leaves it unspecified. `from` is the type of
/// the first operand. A division must not be one that [`traps`].
pub fn evaluate(op: Op, flags: Flags, ty: Type, from: Type, operands: &[u64]) -> Option<u64> {
    let result = match from.is_float() || ty.is_float() {
        true => float(op, ty, from, operands)?.into(),
        false => integer(op, flags, ty, from.bits(), operands)?,
    };
    Some(cut(result, ty.bits()) as u64)
}

pub fn traps(op: Op, ty: Type, dividend: u64, divisor: u64) -> bool {
    let bits = ty.bits();
    let overflows = signed(dividend, bits) == -(1 << (bits - 1)) && signed(divisor, bits) == -1;
    divisor == 0 || overflows && matches!(op, Op::SDiv | Op::SRem)
}

pub fn holds(cond: Cond, bits: u32, a: u64, b: u64) -> bool {
    let (x, y) = (signed(a, bits), signed(b, bits));
    match cond {
        Cond::Eq => a == b,
        Cond::Ne => a != b,
        Cond::ULt => a < b,
        Cond::ULe => a <= b,
        Cond::UGt => a > b,
        Cond::UGe => a >= b,
        Cond::SLt => x < y,
        Cond::SLe => x <= y,
        Cond::SGt => x > y,
        Cond::SGe => x >= y,
    }
}

fn cut(value: i128, bits: u32) -> i128 {
    value.rem_euclid(1 << bits)
}

fn signed(value: u64, bits: u32) -> i128 {
    let value = i128::from(value);
    if value >> (bits - 1) == 1 { value - (1 << bits) } else { value }
}

fn fits_unsigned(value: i128, bits: u32) -> bool {
    (0..1 << bits).contains(&value)
}

fn fits_signed(value: i128, bits: u32) -> bool {
    (-(1 << (bits - 1))..1 << (bits - 1)).contains(&value)
}

fn integer(op: Op, flags: Flags, ty: Type, bits: u32, operands: &[u64]) -> Option<i128> {
    let operand = |position: usize| operands.get(position).copied().unwrap_or(0);
    let [a, b, c] = [0, 1, 2].map(|position| i128::from(operand(position)));
    let [x, y] = [0, 1].map(|position| signed(operand(position), bits));
    let width = i128::from(bits);
    // An unsigned product may pass even 127 bits. It is then negative here, so it does not fit.
    let promised = |unsigned: i128, signed: i128| {
        let breaks_unsigned =
            flags.has(Flags::NO_UNSIGNED_WRAP) && !fits_unsigned(unsigned, ty.bits());
        let breaks_signed = flags.has(Flags::NO_SIGNED_WRAP) && !fits_signed(signed, ty.bits());
        (!breaks_unsigned && !breaks_signed).then_some(unsigned)
    };
    let exact =
        |result: i128, dropped: i128| (!flags.has(Flags::EXACT) || dropped == 0).then_some(result);
    let funnel = |high: i128, low: i128, left: i128| high << left | low >> (width - left);
    let zeros =
        |bit_at: &dyn Fn(i128) -> i128| (0..width).take_while(|&i| a >> bit_at(i) & 1 == 0).count();
    Some(match op {
        Op::Add | Op::Offset => promised(a + b, x + y)?,
        Op::Sub => promised(a - b, x - y)?,
        Op::Mul => promised(a.wrapping_mul(b), x * y)?,
        Op::UMulHigh => a.wrapping_mul(b) >> bits,
        Op::SMulHigh => (x * y) >> bits,
        Op::UDiv => exact(a / b, a % b)?,
        Op::SDiv => exact(x / y, x % y)?,
        Op::URem => a % b,
        Op::SRem => x % y,
        Op::And => a & b,
        Op::Or => a | b,
        Op::Xor => a ^ b,
        Op::Shl | Op::LShr | Op::AShr if b >= width => return None,
        Op::Shl => promised(a << b, x << b)?,
        Op::LShr => exact(a >> b, a % (1 << b))?,
        Op::AShr => exact(x >> b, a % (1 << b))?,
        Op::RotateLeft => funnel(a, a, b % width),
        Op::FunnelLeft => funnel(a, b, c % width),
        Op::FunnelRight => funnel(a, b, width - c % width),
        Op::UMin => a.min(b),
        Op::UMax => a.max(b),
        Op::SMin => x.min(y),
        Op::SMax => x.max(y),
        Op::Overflows(Checked::UAdd) => (!fits_unsigned(a + b, bits)).into(),
        Op::Overflows(Checked::UMul) => (!fits_unsigned(a.wrapping_mul(b), bits)).into(),
        Op::Overflows(Checked::SAdd) => (!fits_signed(x + y, bits)).into(),
        Op::Overflows(Checked::SSub) => (!fits_signed(x - y, bits)).into(),
        Op::Overflows(Checked::SMul) => (!fits_signed(x * y, bits)).into(),
        Op::Abs => x.abs(),
        Op::CountOnes => (0..width).map(|i| a >> i & 1).sum(),
        Op::LeadingZeros => zeros(&|i| width - 1 - i) as i128,
        Op::TrailingZeros => zeros(&|i| i) as i128,
        Op::SwapBytes => (0..width / 8).fold(0, |swapped, i| swapped << 8 | a >> (8 * i) & 0xff),
        Op::Cmp(cond) => holds(cond, bits, operand(0), operand(1)).into(),
        Op::Trunc => promised(a, x)?,
        Op::ZExt | Op::Bitcast => a,
        Op::SExt => x,
        _ => panic!("{op:?} is no scalar integer operator"),
    })
}

/// Single precision is computed in double and rounded again, which is exact for these operations.
fn float(op: Op, ty: Type, from: Type, operands: &[u64]) -> Option<u64> {
    let raw = |position: usize| operands.get(position).copied().unwrap_or(0);
    let [a, b, c] = [0, 1, 2].map(|position| match from {
        Type::F32 => f32::from_bits(raw(position) as u32).into(),
        _ => f64::from_bits(raw(position)),
    });
    let sign = 1 << (ty.bits() - 1);
    let is_single = ty == Type::F32;
    let convert = |n: i128| if is_single { f64::from(n as f32) } else { n as f64 };
    let to_integer = |fits: fn(i128, u32) -> bool| {
        (a.is_finite() && fits(a as i128, ty.bits())).then_some(a as i128 as u64)
    };
    let result = match op {
        Op::Bitcast => return Some(raw(0)),
        Op::FNeg => return Some(raw(0) ^ sign),
        Op::FAbs => return Some(raw(0) & !sign),
        Op::CopySign => return Some(raw(0) & !sign | raw(1) & sign),
        Op::FCmp(cond) => return Some(compare_floats(cond, a, b).into()),
        Op::FloatToSigned => return to_integer(fits_signed),
        Op::FloatToUnsigned => return to_integer(fits_unsigned),
        Op::FAdd => a + b,
        Op::FSub => a - b,
        Op::FMul => a * b,
        Op::FDiv => a / b,
        Op::FMin | Op::FMax if a == b && raw(0) != raw(1) => return None,
        Op::FMin => a.min(b),
        Op::FMax => a.max(b),
        Op::MulAdd if is_single => (a as f32).mul_add(b as f32, c as f32).into(),
        Op::MulAdd => a.mul_add(b, c),
        Op::Sqrt => a.sqrt(),
        Op::Round(Rounding::Floor) => a.floor(),
        Op::Round(Rounding::Ceil) => a.ceil(),
        Op::Round(Rounding::TowardZero) => a.trunc(),
        Op::Round(Rounding::TiesToEven) => a.round_ties_even(),
        Op::FloatToFloat => a,
        Op::SignedToFloat => convert(signed(raw(0), from.bits())),
        Op::UnsignedToFloat => convert(raw(0).into()),
        _ => panic!("{op:?} is no scalar floating-point operator"),
    };
    // The bits of a NaN that arithmetic makes are unspecified.
    let bits = if is_single { (result as f32).to_bits().into() } else { result.to_bits() };
    (!result.is_nan()).then_some(bits)
}

fn compare_floats(cond: FloatCond, a: f64, b: f64) -> bool {
    use FloatCond::*;
    match a.partial_cmp(&b) {
        None => matches!(cond, Unordered | UEq | UGt | UGe | ULt | ULe | UNe),
        Some(order) => match cond {
            OEq | UEq => order.is_eq(),
            ONe | UNe => order.is_ne(),
            OGt | UGt => order.is_gt(),
            OGe | UGe => order.is_ge(),
            OLt | ULt => order.is_lt(),
            OLe | ULe => order.is_le(),
            Ordered => true,
            Unordered => false,
        },
    }
}
