//! Division by a constant as a multiplication by its rounded-up reciprocal, after Granlund and
//! Montgomery, "Division by Invariant Integers using Multiplication" (1994).

use brine_middle::{Flags, NodeId, Op};

use super::Select;
use crate::machine::Reg;

/// The width in which products are made. A target with shorter words needs formulas of its own.
const WIDE: u32 = 64;

/// The instructions that such a division is made of. Each works on `width` bits, 32 or 64.
pub trait Arithmetic<'a>: Select<'a> {
    fn sum(&mut self, width: u32, a: Reg, b: Reg) -> Reg;

    /// `a - b`, where no `a` stands for zero.
    fn difference(&mut self, width: u32, a: Option<Reg>, b: Reg) -> Reg;

    fn shifted_right(&mut self, width: u32, is_signed: bool, x: Reg, count: u32) -> Reg;

    fn product(&mut self, width: u32, x: Reg, factor: u64) -> Reg;

    /// The upper 64 bits of a product.
    fn high_product(&mut self, is_signed: bool, x: Reg, factor: u64) -> Reg;

    /// 1 if all 64 bits of `x` are at least `limit`, and else 0.
    fn is_at_least(&mut self, x: Reg, limit: u64) -> Reg;

    /// The integer `node`, extended with its sign.
    fn signed(&mut self, width: u32, node: NodeId) -> Reg;
}

/// The quotient for the division or remainder `node`, whose divisor is this constant other than zero.
pub fn quotient<'a>(s: &mut impl Arithmetic<'a>, node: NodeId, divisor: u64) -> Reg {
    let graph = s.graph;
    let (op, ty, inputs) = (graph.op(node), graph.ty(node), graph.operands(node));
    let is_signed = matches!(op, Op::SDiv | Op::SRem);
    let quotient_op = if is_signed { Op::SDiv } else { Op::UDiv };
    if op == quotient_op && graph.flags(node).has(Flags::EXACT) {
        return exact_quotient(s, inputs.0, is_signed, divisor);
    }
    let quotient = s.offered(quotient_op, inputs).unwrap_or_else(|| {
        if is_signed {
            return signed_quotient(s, inputs.0, ty.signed(divisor));
        }
        let x = unsigned(s, inputs.0);
        unsigned_quotient(s, x, divisor)
    });
    s.offer(quotient_op, inputs, quotient);
    quotient
}

fn unsigned<'a>(s: &mut impl Arithmetic<'a>, node: NodeId) -> Reg {
    let (bits, reg) = (s.graph.ty(node).bits(), s.reg(node));
    s.clear_above(bits, reg)
}

/// `x / d == (x * multiplier) >> shift`
#[derive(Clone, Copy)]
struct Reciprocal {
    multiplier: u128,
    shift: u32,
}

impl Reciprocal {
    /// The one with the least shift, from `least_shift` up, that is exact for `x <= 2^bits`, where
    /// `x == 2^bits` counts only as a negative dividend. `divisor` is below 2^63 and no power of two.
    fn of(divisor: u64, bits: u32, least_shift: u32) -> Reciprocal {
        let divisor = u128::from(divisor);
        (least_shift.max(bits)..128)
            .map(|shift| Reciprocal { multiplier: (1 << shift) / divisor + 1, shift })
            .find(|r| r.multiplier * divisor - (1 << r.shift) <= 1 << (r.shift - bits))
            .expect("the error is below the divisor, so a shift of bits + log2(divisor) will do")
    }
}

/// Without a remainder, dividing by an odd number is multiplying by its inverse modulo 2^64.
fn exact_quotient<'a>(
    s: &mut impl Arithmetic<'a>,
    dividend: NodeId,
    is_signed: bool,
    divisor: u64,
) -> Reg {
    let ty = s.graph.ty(dividend);
    let (width, zeros) = (ty.bits().max(32), divisor.trailing_zeros());
    let (x, odd) = match is_signed {
        true => (s.signed(width, dividend), (ty.signed(divisor) >> zeros) as u64),
        false if ty.bits() == width => (s.reg(dividend), divisor >> zeros),
        false => (unsigned(s, dividend), divisor >> zeros),
    };
    // An odd number is its own inverse modulo 8, and each Newton step doubles the right bits.
    let step = |guess: u64, _| guess.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(guess)));
    let x = s.shifted_right(width, is_signed, x, zeros);
    s.product(width, x, (0..5).fold(odd, step))
}

/// `x` is zero-extended to 64 bits.
fn unsigned_quotient<'a>(s: &mut impl Arithmetic<'a>, x: Reg, divisor: u64) -> Reg {
    if divisor.is_power_of_two() {
        return s.shifted_right(WIDE, false, x, divisor.ilog2());
    }
    if divisor >> 63 == 1 {
        return s.is_at_least(x, divisor);
    }
    let bits = s.significant_bits(x);
    let Reciprocal { multiplier, shift } = Reciprocal::of(divisor, bits, 0);
    if shift < 64 && bits + multiplier.ilog2() < 64 {
        let product = s.product(WIDE, x, multiplier as u64);
        return s.shifted_right(WIDE, false, product, shift);
    }
    let Reciprocal { multiplier, shift } = Reciprocal::of(divisor, bits, 64);
    if multiplier >> 64 == 0 {
        let high = s.high_product(false, x, multiplier as u64);
        return s.shifted_right(WIDE, false, high, shift - 64);
    }
    let zeros = divisor.trailing_zeros();
    if zeros > 0 {
        let x = s.shifted_right(WIDE, false, x, zeros);
        return unsigned_quotient(s, x, divisor >> zeros);
    }
    // The multiplier's 65th bit adds `x` to the high half. Averaging them avoids the overflow.
    let high = s.high_product(false, x, multiplier as u64);
    let difference = s.difference(WIDE, Some(x), high);
    let half = s.shifted_right(WIDE, false, difference, 1);
    let average = s.sum(WIDE, high, half);
    s.shifted_right(WIDE, false, average, shift - 65)
}

fn signed_quotient<'a>(s: &mut impl Arithmetic<'a>, dividend: NodeId, divisor: i64) -> Reg {
    let magnitude = divisor.unsigned_abs();
    let width = s.graph.ty(dividend).bits().max(32);
    let quotient = match magnitude {
        1 => s.reg(dividend),
        _ if magnitude.is_power_of_two() => {
            // A shift rounds down, so a negative dividend first gains all but one divisor.
            let (x, count) = (s.signed(width, dividend), magnitude.ilog2());
            let sign = s.shifted_right(width, true, x, if count > 1 { width - 1 } else { 0 });
            let bias = s.shifted_right(width, false, sign, width - count);
            let biased = s.sum(width, x, bias);
            s.shifted_right(width, true, biased, count)
        }
        _ => {
            let rounded_down = signed_product(s, dividend, magnitude);
            let is_negative = s.shifted_right(WIDE, false, rounded_down, 63);
            s.sum(width, rounded_down, is_negative)
        }
    };
    if divisor < 0 { s.difference(width, None, quotient) } else { quotient }
}

/// The dividend times the reciprocal of `magnitude`, rounded down, in 64 bits.
fn signed_product<'a>(s: &mut impl Arithmetic<'a>, dividend: NodeId, magnitude: u64) -> Reg {
    let (x, bits) = (s.signed(WIDE, dividend), s.graph.ty(dividend).bits());
    if bits < 64 {
        let Reciprocal { multiplier, shift } = Reciprocal::of(magnitude, bits - 1, 0);
        let product = s.product(WIDE, x, multiplier as u64);
        return s.shifted_right(WIDE, true, product, shift);
    }
    let Reciprocal { multiplier, shift } = Reciprocal::of(magnitude, 63, 64);
    let mut high = s.high_product(true, x, multiplier as u64);
    if multiplier >> 63 == 1 {
        // The hardware took the multiplier to be 2^64 less.
        high = s.sum(WIDE, high, x);
    }
    s.shifted_right(WIDE, true, high, shift - 64)
}
