//! The meaning of the pure operators on one scalar or lane, as `docs/ir.md` gives it. It is written
//! apart from the builder's folding, so that it can judge that. Integers are computed exactly, in
//! 128 bits, and then cut to their width.

use brine_middle::{Checked, Cond, Flags, FloatCond, Op, Rounding, Type};

/// What stands in a byte to which no machine instruction would give a particular value.
pub const JUNK: u64 = 0xa5c3_96e1_5a3c_691f;

/// A scalar of at most 64 bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Bits {
    /// Zero-extended. Under a poison byte lies what a machine might hold there, on which no defined
    /// byte of any result depends.
    pub bits: u64,
    /// Bit `i` is set if byte `i` is poison.
    pub poison: u8,
}

impl Bits {
    pub fn defined(bits: u64) -> Bits {
        Bits { bits, poison: 0 }
    }

    /// Poison in every byte.
    pub fn poison(ty: Type) -> Bits {
        Bits { bits: JUNK & ty.mask(), poison: all_bytes(ty) }
    }

    /// Whether a transformed program may have `new` where the original has this.
    pub fn allows(self, new: Bits) -> bool {
        new.poison & !self.poison == 0 && (self.bits ^ new.bits) & !self.poison_bits() == 0
    }

    /// Ones in each bit of a poison byte.
    pub fn poison_bits(self) -> u64 {
        match self.poison {
            0 => 0,
            set => u64::from_le_bytes(std::array::from_fn(|at| 0xff * (set >> at & 1))),
        }
    }

    /// The least and the greatest number that it may be, unsigned and then signed.
    fn extremes(self, ty: Type) -> [u64; 4] {
        let free = self.poison_bits() & ty.mask();
        let (least, greatest, sign) = (self.bits & !free, self.bits | free, free & ty.sign_bit());
        [least, greatest, least ^ sign, greatest ^ sign]
    }
}

/// The operation has undefined behaviour.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Undefined;

/// `ty` is the type of the result and `from` that of the first operand.
///
/// `Freeze` keeps the bits that lie under the poison. The `in_bounds` flag is left to the caller,
/// who knows the objects.
pub fn evaluate(
    op: Op,
    flags: Flags,
    ty: Type,
    from: Type,
    operands: &[Bits],
) -> Result<Bits, Undefined> {
    let operands @ [a, b, c] = [0, 1, 2].map(|at| operands.get(at).copied().unwrap_or_default());
    if op.is_division() && may_trap(op, ty, a, b) {
        return Err(Undefined);
    }
    let result = match op {
        Op::Select => Some(if a.bits == 1 { b.bits } else { c.bits }),
        Op::Freeze | Op::FromExposed | Op::Bitcast => Some(a.bits),
        Op::LowHalf => Some(a.bits),
        Op::HighHalf => Some(a.bits >> 32),
        Op::FromHalves => Some(b.bits << 32 | a.bits),
        _ if from.is_float() || ty.is_float() => float(op, ty, from, operands.map(|it| it.bits)),
        _ => integer(op, from.bits(), operands.map(|it| it.bits)).map(|exact| exact as u64),
    };
    let Some(bits) = result.map(|bits| bits & ty.mask()) else { return Ok(Bits::poison(ty)) };
    let poison = if flags != Flags::NONE && may_break(op, flags, ty, from, a, b) {
        u8::MAX
    } else if a.poison | b.poison | c.poison != 0 {
        spread_poison(op, ty, from, operands)
    } else {
        0
    };
    Ok(Bits { bits, poison: poison & all_bytes(ty) })
}

/// Whether `result` is only one of several that the operator may give: a NaN, or either zero.
pub fn is_one_of_several(op: Op, ty: Type, operands: &[Bits], result: Bits) -> bool {
    use Op::*;
    let magnitude = |value: Bits| value.bits & !ty.sign_bit();
    let infinity = if ty == Type::F32 { 0xff << 23 } else { 0x7ff << 52 };
    match (op, operands) {
        (FMin | FMax, &[a, b]) if a.bits != b.bits && magnitude(a) | magnitude(b) == 0 => true,
        (FAdd | FSub | FMul | FDiv | FMin | FMax | MulAdd | Sqrt | Round(_) | FloatToFloat, _) => {
            magnitude(result) > infinity
        }
        _ => false,
    }
}

/// The poison mask in which each byte of a lane is set.
pub fn all_bytes(ty: Type) -> u8 {
    u8::MAX >> (8 - ty.lane().bytes().clamp(1, 8))
}

/// The bytes in which some bit is set.
pub fn bytes_of(bits: u64) -> u8 {
    (0..8).fold(0, |set, at| set | u8::from(bits >> (8 * at) & 0xff != 0) << at)
}

/// The table of `docs/ir.md`.
fn spread_poison(op: Op, ty: Type, from: Type, [a, b, c]: [Bits; 3]) -> u8 {
    let either = a.poison | b.poison;
    let unless_equal = |x: Bits, y: Bits| x.poison | y.poison | bytes_of(x.bits ^ y.bits);
    let unless_decided = |by: u64| {
        let decides = |x: Bits| !x.poison & !bytes_of(x.bits ^ by);
        either & !decides(a) & !decides(b)
    };
    let moved = |operands: [u64; 3]| {
        integer(op, from.bits(), operands).map_or(u8::MAX, |bits| bytes_of(bits as u64))
    };
    let [free_a, free_b] = [a, b].map(|x| x.poison_bits() & from.mask());
    match op {
        Op::Freeze => 0,
        Op::Bitcast | Op::Trunc | Op::ZExt | Op::LowHalf => a.poison,
        Op::HighHalf => a.poison >> 4,
        Op::FromHalves => b.poison << 4 | a.poison,
        Op::SExt | Op::SwapBytes => moved([free_a, 0, 0]),
        Op::And => unless_decided(0),
        Op::Or => unless_decided(ty.mask()),
        Op::Xor => either,
        Op::Shl | Op::LShr | Op::AShr | Op::RotateLeft if b.poison == 0 => {
            moved([free_a, b.bits, 0])
        }
        Op::FunnelLeft | Op::FunnelRight if c.poison == 0 => moved([free_a, free_b, c.bits]),
        Op::Add | Op::Offset | Op::Sub | Op::Mul => u8::MAX << either.trailing_zeros(),
        Op::Select if a.poison != 0 => unless_equal(b, c),
        Op::Select => [c, b][a.bits as usize].poison,
        Op::UMin | Op::UMax | Op::SMin | Op::SMax => unless_equal(a, b),
        Op::CountOnes | Op::LeadingZeros | Op::TrailingZeros => 1,
        _ => u8::MAX,
    }
}

fn may_trap(op: Op, ty: Type, dividend: Bits, divisor: Bits) -> bool {
    let overflows = divisor.bits == ty.mask() && dividend.extremes(ty)[2] == ty.sign_bit();
    divisor.poison != 0 || divisor.bits == 0 || overflows && matches!(op, Op::SDiv | Op::SRem)
}

/// Whether some choice of the poison bytes breaks a promise. If one does, an extreme one does.
fn may_break(op: Op, flags: Flags, ty: Type, from: Type, a: Bits, b: Bits) -> bool {
    let breaks = |a: u64, b: u64| {
        let (x, y) = (signed(a, from.bits()), signed(b, from.bits()));
        let (a, b) = (i128::from(a), i128::from(b));
        // An unsigned product may pass even 127 bits. It is then negative here, so it does not fit.
        let (unsigned, signed) = match op {
            Op::Add | Op::Offset => (a + b, x + y),
            Op::Sub => (a - b, x - y),
            Op::Mul => (a.wrapping_mul(b), x * y),
            Op::Trunc => (a, x),
            Op::Shl | Op::LShr | Op::AShr if b >= from.bits().into() => return true,
            Op::Shl => (a << b, x << b),
            Op::LShr | Op::AShr => return flags.has(Flags::EXACT) && a % (1 << b) != 0,
            Op::UDiv => return flags.has(Flags::EXACT) && a % b != 0,
            Op::SDiv => return flags.has(Flags::EXACT) && x % y != 0,
            _ => return false,
        };
        flags.has(Flags::NO_UNSIGNED_WRAP) && !fits_unsigned(unsigned, ty.bits())
            || flags.has(Flags::NO_SIGNED_WRAP) && !fits_signed(signed, ty.bits())
    };
    if a.poison | b.poison == 0 {
        return breaks(a.bits, b.bits);
    }
    a.extremes(from).into_iter().any(|a| b.extremes(from).into_iter().any(|b| breaks(a, b)))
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

/// The result before it is cut to its width, or `None` for poison.
fn integer(op: Op, bits: u32, operands: [u64; 3]) -> Option<i128> {
    let [a, b, c] = operands.map(i128::from);
    let [x, y, _] = operands.map(|operand| signed(operand, bits));
    let width = i128::from(bits);
    let funnel = |high: i128, low: i128, left: i128| high << left | low >> (width - left);
    let saturated = |n: i128| n.clamp(-(1 << (bits - 1)), (1 << (bits - 1)) - 1);
    let zeros =
        |bit_at: &dyn Fn(i128) -> i128| (0..width).take_while(|&i| a >> bit_at(i) & 1 == 0).count();
    Some(match op {
        Op::Add | Op::Offset => a + b,
        Op::Sub => a - b,
        Op::Mul => x * y,
        Op::UMulHigh => a.wrapping_mul(b) >> bits,
        Op::SMulHigh => (x * y) >> bits,
        Op::UDiv => a / b,
        Op::SDiv => x / y,
        Op::URem => a % b,
        Op::SRem => x % y,
        Op::And => a & b,
        Op::Or => a | b,
        Op::Xor => a ^ b,
        Op::Shl | Op::LShr | Op::AShr if b >= width => return None,
        Op::Shl => a << b,
        Op::LShr => a >> b,
        Op::AShr => x >> b,
        Op::RotateLeft => funnel(a, a, b % width),
        Op::FunnelLeft => funnel(a, b, c % width),
        Op::FunnelRight => funnel(a, b, width - c % width),
        Op::UMin => a.min(b),
        Op::UMax => a.max(b),
        Op::SMin => x.min(y),
        Op::SMax => x.max(y),
        Op::UAddSat => (a + b).min((1 << bits) - 1),
        Op::USubSat => (a - b).max(0),
        Op::SAddSat => saturated(x + y),
        Op::SSubSat => saturated(x - y),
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
        Op::Cmp(cond) => holds(cond, bits, operands[0], operands[1]).into(),
        Op::Trunc | Op::ZExt => a,
        Op::SExt => x,
        _ => panic!("{op:?} is no scalar integer operator"),
    })
}

/// Single precision is computed in double and rounded again, which is exact for these operations.
fn float(op: Op, ty: Type, from: Type, raw: [u64; 3]) -> Option<u64> {
    let [a, b, c] = raw.map(|bits| match from {
        Type::F32 => f32::from_bits(bits as u32).into(),
        _ => f64::from_bits(bits),
    });
    let sign = 1 << (ty.bits() - 1);
    let is_single = ty == Type::F32;
    let convert = |n: i128| if is_single { f64::from(n as f32) } else { n as f64 };
    let to_integer = |fits: fn(i128, u32) -> bool| {
        (a.is_finite() && fits(a as i128, ty.bits())).then_some(a as i128 as u64)
    };
    let result = match op {
        Op::FNeg => return Some(raw[0] ^ sign),
        Op::FAbs => return Some(raw[0] & !sign),
        Op::CopySign => return Some(raw[0] & !sign | raw[1] & sign),
        Op::FCmp(cond) => return Some(compare_floats(cond, a, b).into()),
        Op::FloatToSigned => return to_integer(fits_signed),
        Op::FloatToUnsigned => return to_integer(fits_unsigned),
        Op::FAdd => a + b,
        Op::FSub => a - b,
        Op::FMul => a * b,
        Op::FDiv => a / b,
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
        Op::SignedToFloat => convert(signed(raw[0], from.bits())),
        Op::UnsignedToFloat => convert(raw[0].into()),
        _ => panic!("{op:?} is no scalar floating-point operator"),
    };
    Some(if is_single { (result as f32).to_bits().into() } else { result.to_bits() })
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
