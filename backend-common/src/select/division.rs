//! Division by a constant as a multiplication by its rounded-up reciprocal, after Granlund and
//! Montgomery, "Division by Invariant Integers using Multiplication" (1994).
//!
//! Products are made in a whole word, of 32 or 64 bits. Where the dividend and the reciprocal fit
//! in one together, that is a plain multiplication, and otherwise the high half of a double-word one.

use brine_middle::{Flags, NodeId, Op};

use super::Select;
use crate::machine::Reg;

/// Narrower integers are computed in this many bits.
const LEAST_WIDTH: u32 = 32;

/// The instructions that such a division is made of. Each works on `width` bits, 32 or a word's.
pub trait Arithmetic {
    fn sum(&mut self, width: u32, a: Reg, b: Reg) -> Reg;

    /// `a - b`, where no `a` stands for zero.
    fn difference(&mut self, width: u32, a: Option<Reg>, b: Reg) -> Reg;

    fn shifted_right(&mut self, width: u32, is_signed: bool, x: Reg, count: u32) -> Reg;

    /// Only the low `width` bits of `factor` count.
    fn product(&mut self, width: u32, x: Reg, factor: u64) -> Reg;

    /// The upper word of the product of two words.
    fn high_product(&mut self, is_signed: bool, x: Reg, factor: u64) -> Reg;

    /// 1 if the word `x` is at least `limit`, and else 0.
    fn is_at_least(&mut self, x: Reg, limit: u64) -> Reg;

    /// The integer `node`, extended with its sign.
    fn signed(&mut self, width: u32, node: NodeId) -> Reg;
}

/// The quotient for the division or remainder `node`, whose divisor is this constant other than zero.
pub fn quotient<'a>(s: &mut (impl Select<'a> + Arithmetic), node: NodeId, divisor: u64) -> Reg {
    let graph = s.graph;
    let (op, ty, inputs) = (graph.op(node), graph.ty(node), graph.operands(node));
    let (is_signed, word) = (matches!(op, Op::SDiv | Op::SRem), graph.function.word.bits());
    let quotient_op = if is_signed { Op::SDiv } else { Op::UDiv };
    if op == quotient_op && graph.flags(node).has(Flags::EXACT) {
        return exact_quotient(s, inputs.0, is_signed, divisor);
    }
    let quotient = s.offered(quotient_op, inputs).unwrap_or_else(|| match ty.signed(divisor) {
        _ if !is_signed => {
            let x = s.zero_extended(inputs.0);
            let bits = s.significant_bits(x);
            unsigned_quotient(s, word, x, bits, divisor)
        }
        1 => s.reg(inputs.0),
        -1 => {
            let x = s.reg(inputs.0);
            s.difference(ty.bits().max(LEAST_WIDTH), None, x)
        }
        divisor => signed_quotient(s, word, inputs.0, ty.bits(), divisor),
    });
    s.offer(quotient_op, inputs, quotient);
    quotient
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
    s: &mut (impl Select<'a> + Arithmetic),
    dividend: NodeId,
    is_signed: bool,
    divisor: u64,
) -> Reg {
    let ty = s.graph.ty(dividend);
    let (width, zeros) = (ty.bits().max(LEAST_WIDTH), divisor.trailing_zeros());
    let (x, odd) = match is_signed {
        true => (s.signed(width, dividend), (ty.signed(divisor) >> zeros) as u64),
        false if ty.bits() == width => (s.reg(dividend), divisor >> zeros),
        false => (s.zero_extended(dividend), divisor >> zeros),
    };
    // An odd number is its own inverse modulo 8, and each Newton step doubles the right bits.
    let step = |guess: u64, _| guess.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(guess)));
    let x = s.shifted_right(width, is_signed, x, zeros);
    s.product(width, x, (0..5).fold(odd, step))
}

/// Only the low `bits` of the word `x` may be set.
fn unsigned_quotient(s: &mut impl Arithmetic, word: u32, x: Reg, bits: u32, divisor: u64) -> Reg {
    if divisor.is_power_of_two() {
        return s.shifted_right(word, false, x, divisor.ilog2());
    }
    if divisor >> (word - 1) == 1 {
        return s.is_at_least(x, divisor);
    }
    let Reciprocal { multiplier, shift } = Reciprocal::of(divisor, bits, 0);
    if shift < word && bits + multiplier.ilog2() < word {
        let product = s.product(word, x, multiplier as u64);
        return s.shifted_right(word, false, product, shift);
    }
    let Reciprocal { multiplier, shift } = Reciprocal::of(divisor, bits, word);
    if multiplier >> word == 0 {
        let high = s.high_product(false, x, multiplier as u64);
        return s.shifted_right(word, false, high, shift - word);
    }
    let zeros = divisor.trailing_zeros();
    if zeros > 0 {
        let x = s.shifted_right(word, false, x, zeros);
        return unsigned_quotient(s, word, x, bits.saturating_sub(zeros), divisor >> zeros);
    }
    // The multiplier's bit above the word adds `x` to the high half. Averaging avoids the overflow.
    let high = s.high_product(false, x, (multiplier - (1 << word)) as u64);
    let difference = s.difference(word, Some(x), high);
    let half = s.shifted_right(word, false, difference, 1);
    let average = s.sum(word, high, half);
    s.shifted_right(word, false, average, shift - word - 1)
}

/// The type of `dividend` has `bits`, and the divisor is neither 1 nor -1.
fn signed_quotient(
    s: &mut impl Arithmetic,
    word: u32,
    dividend: NodeId,
    bits: u32,
    divisor: i64,
) -> Reg {
    let (magnitude, width) = (divisor.unsigned_abs(), bits.max(LEAST_WIDTH));
    let quotient = if magnitude.is_power_of_two() {
        // A shift rounds down, so a negative dividend first gains all but one divisor.
        let (x, count) = (s.signed(width, dividend), magnitude.ilog2());
        let sign = s.shifted_right(width, true, x, if count > 1 { width - 1 } else { 0 });
        let bias = s.shifted_right(width, false, sign, width - count);
        let biased = s.sum(width, x, bias);
        s.shifted_right(width, true, biased, count)
    } else {
        let x = s.signed(word, dividend);
        let rounded_down = signed_product(s, word, x, bits, magnitude);
        let is_negative = s.shifted_right(word, false, rounded_down, word - 1);
        s.sum(width, rounded_down, is_negative)
    };
    if divisor < 0 { s.difference(width, None, quotient) } else { quotient }
}

/// The word `x`, which extends a number of `bits`, times the reciprocal of `magnitude`, rounded down.
fn signed_product(s: &mut impl Arithmetic, word: u32, x: Reg, bits: u32, magnitude: u64) -> Reg {
    if bits < word {
        let Reciprocal { multiplier, shift } = Reciprocal::of(magnitude, bits - 1, 0);
        let product = s.product(word, x, multiplier as u64);
        return s.shifted_right(word, true, product, shift);
    }
    let Reciprocal { multiplier, shift } = Reciprocal::of(magnitude, word - 1, word);
    let mut high = s.high_product(true, x, multiplier as u64);
    if multiplier >> (word - 1) == 1 {
        // The hardware took the multiplier to be negative.
        high = s.sum(word, high, x);
    }
    s.shifted_right(word, true, high, shift - word)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs the instructions on numbers. Register 0 holds the dividend, extended to 64 bits.
    struct Calculator {
        word: u32,
        values: Vec<u64>,
    }

    impl Calculator {
        fn read(&self, width: u32, is_signed: bool, reg: Reg) -> i128 {
            extend(width, is_signed, self.values[reg.index()])
        }

        fn write(&mut self, width: u32, value: i128) -> Reg {
            assert!(width <= self.word);
            self.values.push(extend(width, false, value as u64) as u64);
            Reg::virtual_general(self.values.len() as u32 - 1)
        }
    }

    fn extend(width: u32, is_signed: bool, value: u64) -> i128 {
        let (raised, unused) = (value << (64 - width), 64 - width);
        if is_signed { (raised as i64 >> unused).into() } else { (raised >> unused).into() }
    }

    impl Arithmetic for Calculator {
        fn sum(&mut self, width: u32, a: Reg, b: Reg) -> Reg {
            self.write(width, self.read(width, false, a) + self.read(width, false, b))
        }

        fn difference(&mut self, width: u32, a: Option<Reg>, b: Reg) -> Reg {
            let a = a.map_or(0, |a| self.read(width, false, a));
            self.write(width, a - self.read(width, false, b))
        }

        fn shifted_right(&mut self, width: u32, is_signed: bool, x: Reg, count: u32) -> Reg {
            assert!(count < width);
            self.write(width, self.read(width, is_signed, x) >> count)
        }

        fn product(&mut self, width: u32, x: Reg, factor: u64) -> Reg {
            self.write(width, self.read(width, false, x).wrapping_mul(factor.into()))
        }

        fn high_product(&mut self, is_signed: bool, x: Reg, factor: u64) -> Reg {
            let word = self.word;
            assert_eq!(extend(word, false, factor), factor.into());
            let product =
                self.read(word, is_signed, x).wrapping_mul(extend(word, is_signed, factor));
            self.write(word, product >> word)
        }

        fn is_at_least(&mut self, x: Reg, limit: u64) -> Reg {
            self.write(self.word, (self.read(self.word, false, x) >= limit.into()).into())
        }

        fn signed(&mut self, _: u32, _: NodeId) -> Reg {
            Reg::virtual_general(0)
        }
    }

    #[test]
    fn quotients_are_right_in_words_of_either_size() {
        let shapes = [(32, 8), (32, 16), (32, 32), (64, 8), (64, 16), (64, 32), (64, 64)];
        let near_powers =
            (0..64).flat_map(|bit| [-3, -1, 0, 1].map(|by| (1u64 << bit).wrapping_add_signed(by)));
        let numbers: Vec<u64> =
            (0..30).chain(near_powers).flat_map(|n| [n, n.wrapping_neg()]).collect();
        for ((word, bits), is_signed) in shapes.into_iter().flat_map(|it| [(it, false), (it, true)])
        {
            let extended = |&number: &u64| extend(bits, is_signed, number);
            let mut numbers: Vec<i128> = numbers.iter().map(extended).collect();
            numbers.sort_unstable();
            numbers.dedup();
            for &divisor in numbers.iter().filter(|divisor| divisor.abs() > 1) {
                // Errors are largest just below the last multiple of the divisor.
                let top = numbers[numbers.len() - 1] / divisor * divisor;
                let ends = [numbers[0], numbers[numbers.len() - 1], top, top - 1];
                for x in
                    numbers.iter().copied().step_by(7).chain(ends).filter(|&x| is_signed || x >= 0)
                {
                    let mut c = Calculator { word, values: vec![x as u64] };
                    let quotient = match is_signed {
                        true => signed_quotient(&mut c, word, NodeId::NONE, bits, divisor as i64),
                        false => unsigned_quotient(
                            &mut c,
                            word,
                            Reg::virtual_general(0),
                            bits,
                            divisor as u64,
                        ),
                    };
                    let found = c.read(bits, is_signed, quotient);
                    assert_eq!(found, x / divisor, "{x} / {divisor} in {bits} of {word} bits");
                }
            }
        }
    }
}
