//! The expansions of integer operations. The formulas are those of Warren's *Hacker's Delight*.

use super::Expander;
use crate::ir::Op::*;
use crate::ir::{Helper, *};
use crate::legalize::helpers;

/// A product by a constant is a sum of at most this many shifted terms, or else a call.
const MAX_TERMS: usize = 6;

impl Expander<'_, '_> {
    pub(super) fn expand_integer(&mut self, op: Op, inputs: &[NodeId]) -> NodeId {
        let ty = self.b.ty(inputs[0]);
        match (op, inputs) {
            (Mul, &[a, b]) => self.multiply(a, b),
            (UMulHigh | SMulHigh, &[a, b]) => self.high_product(op == SMulHigh, a, b),
            (UDiv | SDiv | URem | SRem, &[a, b]) => self.divide(op, a, b),
            (Overflows(checked), &[a, b]) => self.overflows(checked, a, b),
            (RotateLeft, &[x, by]) => self.funnel_shift(true, x, x, by),
            (FunnelLeft | FunnelRight, &[high, low, by]) => {
                self.funnel_shift(op == FunnelLeft, high, low, by)
            }
            (CountOnes, &[x]) => self.count_ones(x),
            (LeadingZeros, &[x]) => self.leading_zeros(x),
            (TrailingZeros, &[x]) => self.trailing_zeros(x),
            (SwapBytes, &[x]) => self.swap_bytes(x, ty.bits().into()),
            // This is their definition, poison included.
            (UMin | UMax | SMin | SMax, &[a, b]) => {
                let less = if matches!(op, UMin | UMax) { Cond::ULt } else { Cond::SLt };
                let is_less = self.b.cmp(less, a, b);
                let (a, b) = if matches!(op, UMin | SMin) { (a, b) } else { (b, a) };
                self.b.select(is_less, a, b)
            }
            (Abs, &[x]) => {
                let sign = self.sign_mask(x);
                let flipped = self.b.binary(Xor, x, sign);
                self.b.binary(Sub, flipped, sign)
            }
            _ => unreachable!("every target has {op:?}"),
        }
    }

    fn binary(&mut self, op: Op, a: NodeId, b: NodeId) -> NodeId {
        self.node(op, self.b.ty(a), &[a, b])
    }

    fn shift(&mut self, op: Op, x: NodeId, by: u64) -> NodeId {
        if by == 0 { x } else { self.b.binary_const(op, x, by) }
    }

    fn bits(&self, x: NodeId) -> u64 {
        self.b.ty(x).bits().into()
    }

    /// All ones if `x` is negative, and else zero.
    fn sign_mask(&mut self, x: NodeId) -> NodeId {
        self.shift(AShr, x, self.bits(x) - 1)
    }

    pub(super) fn extend_to_word(&mut self, is_signed: bool, x: NodeId) -> NodeId {
        let word = self.b.word();
        if is_signed { self.b.resize_signed(x, word) } else { self.b.resize(x, word) }
    }

    /// Helpers work on words. A narrower result is the low part of theirs.
    fn call_on_words(&mut self, op: Op, a: NodeId, b: NodeId) -> NodeId {
        let words = [a, b].map(|x| self.extend_to_word(matches!(op, SDiv | SRem), x));
        let result = self.call(op, self.b.word(), &words);
        self.b.resize(result, self.b.ty(a))
    }

    /// A constant factor is written with the digits 1, 0 and -1, as few of them other than 0 as can
    /// be (its non-adjacent form): `x * 14` is `(x << 4) - (x << 1)`. As in a product, poison only
    /// moves upwards.
    fn multiply(&mut self, a: NodeId, b: NodeId) -> NodeId {
        let Some(factor) = self.b.as_const(b) else { return self.call_on_words(Mul, a, b) };
        let (mut rest, mut terms) = (u128::from(factor), Vec::new());
        while u64::from(rest.trailing_zeros()) < self.bits(a) {
            let place = rest.trailing_zeros();
            let ends_run = rest >> place & 3 == 3;
            rest = if ends_run { rest + (1 << place) } else { rest - (1 << place) };
            terms.push((if ends_run { Sub } else { Add }, place));
        }
        if terms.len() > MAX_TERMS {
            return self.call_on_words(Mul, a, b);
        }
        let mut sum = self.b.constant(self.b.ty(a), 0);
        for &(op, place) in terms.iter().rev() {
            let term = self.shift(Shl, a, place.into());
            sum = self.b.binary(op, sum, term);
        }
        sum
    }

    /// A narrow product fits in a word. That of two words is made of four products of their halves.
    fn high_product(&mut self, is_signed: bool, a: NodeId, b: NodeId) -> NodeId {
        let (ty, bits) = (self.b.ty(a), self.bits(a));
        if ty != self.b.word() {
            let [a, b] = [a, b].map(|x| self.extend_to_word(is_signed, x));
            let product = self.binary(Mul, a, b);
            let high = self.shift(LShr, product, bits);
            return self.b.resize(high, ty);
        }
        // Each of the four would be a call.
        if !self.has.integer.multiply && ty == Type::I32 {
            let zero = self.b.constant(ty, 0);
            let [a, b] = [a, b].map(|x| [x, if is_signed { self.sign_mask(x) } else { zero }]);
            return helpers::call(self.b, self.runtime, Helper::Mul64, &[&a, &b], (ty, 2))[1];
        }
        let (half, low_half) = (bits / 2, ty.mask() >> (bits / 2));
        let [[a_low, a_high], [b_low, b_high]] =
            [a, b].map(|x| [self.b.binary_const(And, x, low_half), self.shift(LShr, x, half)]);
        // No sum overflows, since each is a product of two halves plus at most two more halves.
        let lowest = self.binary(Mul, a_low, b_low);
        let carry = self.shift(LShr, lowest, half);
        let first = self.multiply_add(a_high, b_low, carry);
        let kept = self.b.binary_const(And, first, low_half);
        let second = self.multiply_add(a_low, b_high, kept);
        let [first, second] = [first, second].map(|middle| self.shift(LShr, middle, half));
        let carries = self.b.binary(Add, first, second);
        let mut high = self.multiply_add(a_high, b_high, carries);
        // Read as unsigned, a negative factor is too large by 2^bits, which adds the other factor.
        for (factor, other) in [(a, b), (b, a)].into_iter().filter(|_| is_signed) {
            let sign = self.sign_mask(factor);
            let excess = self.b.binary(And, sign, other);
            high = self.b.binary(Sub, high, excess);
        }
        high
    }

    fn multiply_add(&mut self, a: NodeId, b: NodeId, addend: NodeId) -> NodeId {
        let product = self.binary(Mul, a, b);
        self.b.binary(Add, product, addend)
    }

    /// Each way traps on no more operands than the operator did, and runs where that ran.
    fn divide(&mut self, op: Op, a: NodeId, b: NodeId) -> NodeId {
        let is_signed = matches!(op, SDiv | SRem);
        // The builder has already made a shift or a mask of an unsigned one.
        let power = self.b.as_signed_const(b).filter(|&c| is_signed && c > 1 && c & (c - 1) == 0);
        match (op, power) {
            (SDiv, Some(power)) => {
                // A shift rounds down, so a negative dividend first gains the divisor less one.
                let (sign, places) = (self.sign_mask(a), power.ilog2().into());
                let bias = self.shift(LShr, sign, self.bits(a) - places);
                let biased = self.b.binary(Add, a, bias);
                self.shift(AShr, biased, places)
            }
            (URem | SRem, _) if self.has.integer.divide || power.is_some() => {
                let quotient = self.binary(if is_signed { SDiv } else { UDiv }, a, b);
                let whole = self.binary(Mul, quotient, b);
                self.b.binary(Sub, a, whole)
            }
            _ => self.call_on_words(op, a, b),
        }
    }

    fn overflows(&mut self, checked: Checked, a: NodeId, b: NodeId) -> NodeId {
        match checked {
            Checked::UAdd => {
                let sum = self.b.binary(Add, a, b);
                self.b.cmp(Cond::ULt, sum, a)
            }
            // The result lies on the other side of `a` than the sign of `b` says.
            Checked::SAdd | Checked::SSub => {
                let (op, falls_when) =
                    if checked == Checked::SAdd { (Add, Cond::SLt) } else { (Sub, Cond::SGt) };
                let result = self.b.binary(op, a, b);
                let has_fallen = self.b.cmp(Cond::SLt, result, a);
                let should_fall = self.b.cmp_const(falls_when, b, 0);
                self.b.binary(Xor, has_fallen, should_fall)
            }
            Checked::UMul => {
                let high = self.binary(UMulHigh, a, b);
                self.b.cmp_const(Cond::Ne, high, 0)
            }
            Checked::SMul => {
                let (high, low) = (self.binary(SMulHigh, a, b), self.binary(Mul, a, b));
                let sign = self.sign_mask(low);
                self.b.cmp(Cond::Ne, high, sign)
            }
        }
    }

    /// One operand is shifted by the amount, and bits of the other enter behind it.
    fn funnel_shift(&mut self, is_left: bool, high: NodeId, low: NodeId, by: NodeId) -> NodeId {
        let bits = self.bits(high);
        let (op, opposite, kept, entering) =
            if is_left { (Shl, LShr, high, low) } else { (LShr, Shl, low, high) };
        let by = self.b.binary_const(And, by, bits - 1);
        let entering = match self.b.as_const(by) {
            Some(0) => return kept,
            Some(by) => self.shift(opposite, entering, bits - by),
            // An amount of zero gives `x | x`.
            None if high == low => {
                let zero = self.b.constant(self.b.ty(by), 0);
                let negated = self.b.binary(Sub, zero, by);
                let rest = self.b.binary_const(And, negated, bits - 1);
                self.b.binary(opposite, entering, rest)
            }
            // In two steps, since one by the whole width gives poison. The first would spread poison
            // into a byte that the whole shift leaves defined, so the operand is frozen.
            None => {
                let frozen = self.b.freeze(entering);
                let stepped = self.shift(opposite, frozen, 1);
                let rest = self.b.binary_const(Xor, by, bits - 1);
                self.b.binary(opposite, stepped, rest)
            }
        };
        let kept = self.b.binary(op, kept, by);
        self.b.binary(Or, kept, entering)
    }

    /// Counts in fields of 2, 4 and 8 bits, and then adds up the bytes. The last step clears all
    /// bytes but the lowest, whatever is poison.
    fn count_ones(&mut self, x: NodeId) -> NodeId {
        let (ty, bits) = (self.b.ty(x), self.bits(x));
        if ty == Type::I1 {
            return x;
        }
        let repeated = |byte: u8| u64::from_le_bytes([byte; 8]);
        let odd = self.shift(LShr, x, 1);
        let odd = self.b.binary_const(And, odd, repeated(0x55));
        let pairs = self.b.binary(Sub, x, odd);
        let high = self.shift(LShr, pairs, 2);
        let [low, high] = [pairs, high].map(|it| self.b.binary_const(And, it, repeated(0x33)));
        let nibbles = self.b.binary(Add, low, high);
        let bytes = self.add_shifted(nibbles, 4);
        let bytes = self.b.binary_const(And, bytes, repeated(0x0f));
        if self.has.integer.multiply && bits > 16 {
            let sums = self.b.binary_const(Mul, bytes, repeated(1));
            return self.shift(LShr, sums, bits - 8);
        }
        let distances = [8, 16, 32].into_iter().take_while(|&distance| distance < bits);
        let sums = distances.fold(bytes, |sums, distance| self.add_shifted(sums, distance));
        self.b.binary_const(And, sums, 0xff)
    }

    fn add_shifted(&mut self, x: NodeId, distance: u64) -> NodeId {
        let shifted = self.shift(LShr, x, distance);
        self.b.binary(Add, x, shifted)
    }

    /// Copies the highest one into all bits below it, and counts the zeros that are left.
    fn leading_zeros(&mut self, mut x: NodeId) -> NodeId {
        for step in 0..self.bits(x).ilog2() {
            let shifted = self.shift(LShr, x, 1 << step);
            x = self.b.binary(Or, x, shifted);
        }
        let leading = self.b.not(x);
        self.node(CountOnes, self.b.ty(x), &[leading])
    }

    /// `!x & (x - 1)` has a one for each trailing zero.
    fn trailing_zeros(&mut self, x: NodeId) -> NodeId {
        let ty = self.b.ty(x);
        let (zeros, less) = (self.b.not(x), self.b.binary_const(Add, x, u64::MAX));
        let trailing = self.b.binary(And, zeros, less);
        if self.has.integer.count_ones || !self.has.integer.leading_zeros {
            return self.node(CountOnes, ty, &[trailing]);
        }
        let (width, others) =
            (self.b.constant(ty, self.bits(x)), self.b.node(LeadingZeros, ty, &[trailing]));
        let count = self.b.binary(Sub, width, others);
        // Poison in the lowest byte would borrow from the others.
        self.b.binary_const(And, count, 0xff)
    }

    /// Reverses the bytes in each field of `width` bits: those in each half, and then the halves.
    /// Only whole bytes move, so each keeps its poison to itself.
    fn swap_bytes(&mut self, x: NodeId, width: u64) -> NodeId {
        if width <= 8 {
            return x;
        }
        let (x, half) = (self.swap_bytes(x, width / 2), width / 2);
        let (mut low, mut high) = (x, self.shift(LShr, x, half));
        if width < self.bits(x) {
            let low_halves = u64::MAX / ((1 << half) + 1);
            [low, high] = [low, high].map(|it| self.b.binary_const(And, it, low_halves));
        }
        let low = self.shift(Shl, low, half);
        self.b.binary(Or, low, high)
    }
}
