//! Division, which for a constant divisor is a multiplication by its rounded-up reciprocal, after
//! Granlund and Montgomery, "Division by Invariant Integers using Multiplication" (1994).

use brine_middle::{Flags, NodeId, Op};

use super::Selector;
use crate::inst::{AluOp, Cond, Inst, ShiftOp, Signedness, Size};
use crate::registers::Reg;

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

impl Selector<'_> {
    pub(super) fn divide(&mut self, node: NodeId) -> Reg {
        let graph = self.graph;
        let (op, inputs) = (graph.op(node), graph.operands(node));
        let size = self.size(node).widened();
        let (signedness, quotient_op, remainder_op) = match op {
            Op::UDiv | Op::URem => (Signedness::Unsigned, Op::UDiv, Op::URem),
            _ => (Signedness::Signed, Op::SDiv, Op::SRem),
        };
        let Some(divisor) = graph.as_const(inputs.1).filter(|&divisor| divisor != 0) else {
            let lhs = self.extended(inputs.0, signedness, size);
            let rhs = self.extended(inputs.1, signedness, size);
            let (quotient, remainder) = (self.general(), self.general());
            // A 32-bit division is much faster on many processors.
            let is_narrow = self.significant_bits(lhs).max(self.significant_bits(rhs)) <= 32;
            let size =
                if is_narrow && signedness == Signedness::Unsigned { Size::B32 } else { size };
            self.emit(Inst::Divide { signedness, size, quotient, remainder, lhs, rhs });
            self.offer(quotient_op, inputs, quotient);
            self.offer(remainder_op, inputs, remainder);
            return if op == quotient_op { quotient } else { remainder };
        };
        if op == quotient_op && graph.flags(node).has(Flags::EXACT) {
            return self.exact_quotient(inputs.0, signedness, divisor);
        }
        let quotient = self.offered(quotient_op, inputs).unwrap_or_else(|| match signedness {
            Signedness::Unsigned => {
                let x = self.zero_extended(inputs.0);
                self.unsigned_quotient(x, divisor)
            }
            Signedness::Signed => {
                self.signed_quotient(inputs.0, self.size(node).sign_extend(divisor))
            }
        });
        self.offer(quotient_op, inputs, quotient);
        if op == quotient_op {
            return quotient;
        }
        let multiple = self.multiply_by_constant(size, quotient, divisor);
        let dividend = self.reg(inputs.0);
        self.alu(AluOp::Sub, size, dividend, multiple)
    }

    /// Without a remainder, dividing by an odd number is multiplying by its inverse modulo 2^64.
    fn exact_quotient(&mut self, dividend: NodeId, signedness: Signedness, divisor: u64) -> Reg {
        let size = self.size(dividend).widened();
        let zeros = divisor.trailing_zeros();
        let (op, odd) = match signedness {
            Signedness::Unsigned => (ShiftOp::Shr, divisor >> zeros),
            Signedness::Signed => {
                (ShiftOp::Sar, (self.size(dividend).sign_extend(divisor) >> zeros) as u64)
            }
        };
        // An odd number is its own inverse modulo 8, and each Newton step doubles the right bits.
        let step = |guess: u64, _| guess.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(guess)));
        let inverse = (0..5).fold(odd, step);
        let x = self.extended(dividend, signedness, size);
        let x = self.shift(op, size, x, zeros);
        self.multiply_by_constant(size, x, inverse)
    }

    /// `x` is zero-extended to 64 bits.
    fn unsigned_quotient(&mut self, x: Reg, divisor: u64) -> Reg {
        const SIZE: Size = Size::B64;
        if divisor.is_power_of_two() {
            return self.shift(ShiftOp::Shr, SIZE, x, divisor.ilog2());
        }
        if divisor >> 63 == 1 {
            let (rest, rhs) = (Some(self.constant(0)), self.constant_operand(SIZE, divisor).into());
            self.emit(Inst::Compare { size: SIZE, lhs: x.into(), rhs });
            return self.compute(|dst| Inst::Set { cond: Cond::AboveOrEqual, dst, rest });
        }
        let bits = self.significant_bits(x);
        let Reciprocal { multiplier, shift } = Reciprocal::of(divisor, bits, 0);
        if shift < 64 && bits + multiplier.ilog2() < 64 {
            let product = self.imul_constant(SIZE, x, multiplier as u64);
            return self.shift(ShiftOp::Shr, SIZE, product, shift);
        }
        let Reciprocal { multiplier, shift } = Reciprocal::of(divisor, bits, 64);
        if multiplier >> 64 == 0 {
            let high = self.high_product(Signedness::Unsigned, x, multiplier as u64);
            return self.shift(ShiftOp::Shr, SIZE, high, shift - 64);
        }
        let zeros = divisor.trailing_zeros();
        if zeros > 0 {
            let x = self.shift(ShiftOp::Shr, SIZE, x, zeros);
            return self.unsigned_quotient(x, divisor >> zeros);
        }
        // The multiplier's 65th bit adds `x` to the high half. Averaging them avoids the overflow.
        let high = self.high_product(Signedness::Unsigned, x, multiplier as u64);
        let difference = self.alu(AluOp::Sub, SIZE, x, high);
        let half = self.shift(ShiftOp::Shr, SIZE, difference, 1);
        let average = self.alu(AluOp::Add, SIZE, half, high);
        self.shift(ShiftOp::Shr, SIZE, average, shift - 65)
    }

    fn signed_quotient(&mut self, dividend: NodeId, divisor: i64) -> Reg {
        let magnitude = divisor.unsigned_abs();
        let size = self.size(dividend).widened();
        let quotient = match magnitude {
            1 => self.reg(dividend),
            _ if magnitude.is_power_of_two() => {
                // A shift rounds down, so a negative dividend first gains all but one divisor.
                let (x, count) = (self.sign_extended(dividend, size), magnitude.ilog2());
                let sign =
                    self.shift(ShiftOp::Sar, size, x, if count > 1 { size.bits() - 1 } else { 0 });
                let bias = self.shift(ShiftOp::Shr, size, sign, size.bits() - count);
                let biased = self.alu(AluOp::Add, size, x, bias);
                self.shift(ShiftOp::Sar, size, biased, count)
            }
            _ => {
                let rounded_down = self.signed_product(dividend, magnitude);
                let is_negative = self.shift(ShiftOp::Shr, Size::B64, rounded_down, 63);
                self.alu(AluOp::Add, size, rounded_down, is_negative)
            }
        };
        if divisor < 0 { self.negate(size, quotient) } else { quotient }
    }

    /// The dividend times the reciprocal of `magnitude`, rounded down, in 64 bits.
    fn signed_product(&mut self, dividend: NodeId, magnitude: u64) -> Reg {
        const SIZE: Size = Size::B64;
        let (x, bits) = (self.sign_extended(dividend, SIZE), self.size(dividend).bits());
        if bits < 64 {
            let Reciprocal { multiplier, shift } = Reciprocal::of(magnitude, bits - 1, 0);
            let product = self.imul_constant(SIZE, x, multiplier as u64);
            return self.shift(ShiftOp::Sar, SIZE, product, shift);
        }
        let Reciprocal { multiplier, shift } = Reciprocal::of(magnitude, 63, 64);
        let mut high = self.high_product(Signedness::Signed, x, multiplier as u64);
        if multiplier >> 63 == 1 {
            // The hardware took the multiplier to be 2^64 less.
            high = self.alu(AluOp::Add, SIZE, high, x);
        }
        self.shift(ShiftOp::Sar, SIZE, high, shift - 64)
    }

    fn high_product(&mut self, signedness: Signedness, x: Reg, multiplier: u64) -> Reg {
        let multiplier = self.constant(multiplier);
        self.multiply_wide(signedness, Size::B64, multiplier, x.into()).1
    }
}
