//! Counting, reversing, rotating and gathering the bits of integers of any width.

use crate::ir::{Op, Values};

use super::error::Result;
use super::{Legalizer, Value, same_shape, words};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Left,
    Right,
}

impl Legalizer {
    /// `CountOnes`, `LeadingZeros` or `TrailingZeros`.
    pub fn count_bits(&mut self, op: Op, value: &Value) -> Result<Value> {
        let shape = value.shape;
        if let Some(ty) = self.native_number(shape)? {
            return Ok(Value::new(shape, self.builder.node(op, ty, &[value.node()])));
        }
        if self.is_spread(shape) {
            return self.per_lane(shape, [value], |this, [value]| this.count_bits(op, value));
        }
        let (bits, full) = (shape.lane_bits(), self.full_bits(shape.lane_bits()).max(8));
        if full != bits {
            let mut wide = self.resize(value, full, false)?;
            if op == Op::TrailingZeros {
                let stop = self.single_bit(wide.shape, bits, false);
                wide = self.binary(Op::Or, &wide, &stop)?;
            }
            let mut count = self.count_bits(op, &wide)?;
            if op == Op::LeadingZeros {
                count = self.binary_const(Op::Sub, &count, (full - bits).into())?;
            }
            return self.resize(&count, bits, false);
        }
        let (word, builder) = (self.word(), &mut self.builder);
        let count = if op == Op::CountOnes {
            let counts: Values =
                value.parts.iter().map(|&part| builder.node(op, word, &[part])).collect();
            counts[1..].iter().fold(counts[0], |sum, &count| builder.binary(Op::Add, sum, count))
        } else {
            words::count_zeros(builder, op, &value.parts)
        };
        Ok(self.zero_extended(shape, count))
    }

    pub fn swap_bytes(&mut self, value: &Value) -> Result<Value> {
        self.reverse(value, false)
    }

    pub fn reverse_bits(&mut self, value: &Value) -> Result<Value> {
        self.reverse(value, true)
    }

    /// Reverses the order of the bytes, and if asked that of the bits in each.
    fn reverse(&mut self, value: &Value, within_bytes: bool) -> Result<Value> {
        let (shape, bits) = (value.shape, value.shape.int_bits()?);
        if self.is_spread(shape) {
            return self
                .per_lane(shape, [value], |this, [value]| this.reverse(value, within_bytes));
        }
        let full = self.full_bits(bits).max(8);
        let mut wide = self.resize(value, full, false)?;
        wide.parts.reverse();
        let builder = &mut self.builder;
        for part in &mut wide.parts {
            if full > 8 {
                *part = builder.node(Op::SwapBytes, builder.ty(*part), &[*part]);
            }
            if within_bytes {
                for (distance, byte) in [(4, 0x0f), (2, 0x33), (1, 0x55)] {
                    let mask = u64::from_le_bytes([byte; 8]);
                    let low = builder.binary_const(Op::And, *part, mask);
                    let raised = builder.binary_const(Op::Shl, low, distance);
                    let lowered = builder.binary_const(Op::LShr, *part, distance);
                    let lowered = builder.binary_const(Op::And, lowered, mask);
                    *part = builder.binary(Op::Or, raised, lowered);
                }
            }
        }
        if full != bits {
            wide = self.binary_const(Op::LShr, &wide, (full - bits).into())?;
        }
        self.resize(&wide, bits, false)
    }

    /// The low half of a product whose rows are combined by exclusive or.
    pub fn carryless_product(&mut self, a: &Value, b: &Value) -> Result<Value> {
        let shape = same_shape(a, b)?;
        let mut product = self.constant(shape, 0);
        for position in 0..shape.int_bits()? {
            let bit = self.single_bit(shape, position, false);
            let factor = self.binary(Op::And, b, &bit)?;
            let row = self.binary(Op::Mul, a, &factor)?;
            product = self.binary(Op::Xor, &product, &row)?;
        }
        Ok(product)
    }

    /// Packs the bits that `mask` picks at the right end (`pext`), or spreads the lowest bits to the
    /// left over the mask's places (`pdep`).
    ///
    /// The method is the parallel suffix of Hacker's Delight, 7-4 and 7-5. A picked bit must travel
    /// as far as there are zeros below it in the mask. Round `i` moves, by `2^i` places, the bits
    /// whose distance has bit `i` set. Spreading runs the same rounds backwards.
    pub fn move_bits(
        &mut self,
        direction: Direction,
        value: &Value,
        mask: &Value,
    ) -> Result<Value> {
        let bits = i64::from(same_shape(value, mask)?.int_bits()?);
        let distances = || (0..).map(|log| 1i64 << log).take_while(|&distance| distance < bits);
        let (mut picked, mut rounds) = (mask.clone(), Vec::new());
        let mut zeros = self.binary_const(Op::Xor, mask, -1)?;
        for distance in distances() {
            // Whether an odd number of the zeros that still count lie at or below each place.
            let mut is_odd = zeros.clone();
            for step in distances() {
                let raised = self.binary_const(Op::Shl, &is_odd, step)?;
                is_odd = self.binary(Op::Xor, &is_odd, &raised)?;
            }
            let movers = self.binary(Op::And, &is_odd, &picked)?;
            picked = self.move_right(&picked, &movers, distance)?;
            let is_even = self.binary_const(Op::Xor, &is_odd, -1)?;
            zeros = self.binary(Op::And, &zeros, &is_even)?;
            rounds.push((movers, distance));
        }
        if direction == Direction::Right {
            let start = self.binary(Op::And, value, mask)?;
            return rounds.iter().try_fold(start, |result, (movers, distance)| {
                self.move_right(&result, movers, *distance)
            });
        }
        let mut result = value.clone();
        for (movers, distance) in rounds.iter().rev() {
            let raised = self.binary_const(Op::Shl, &result, *distance)?;
            let difference = self.binary(Op::Xor, &result, &raised)?;
            let changes = self.binary(Op::And, &difference, movers)?;
            result = self.binary(Op::Xor, &result, &changes)?;
        }
        self.binary(Op::And, &result, mask)
    }

    /// Moves the bits that `movers` picks to places that hold zeros.
    fn move_right(&mut self, value: &Value, movers: &Value, distance: i64) -> Result<Value> {
        let moving = self.binary(Op::And, value, movers)?;
        let staying = self.binary(Op::Xor, value, &moving)?;
        let moved = self.binary_const(Op::LShr, &moving, distance)?;
        self.binary(Op::Or, &staying, &moved)
    }

    /// Shifts the pair `high:low` by an amount modulo the width, and keeps the half that it moved to.
    pub fn funnel_shift(
        &mut self,
        direction: Direction,
        high: &Value,
        low: &Value,
        amount: &Value,
    ) -> Result<Value> {
        let shape = same_shape(high, low).and(same_shape(low, amount))?;
        if let Some(ty) = self.native_number(shape)? {
            let inputs = [high.node(), low.node(), amount.node()];
            let node = match direction {
                Direction::Left if high.node() == low.node() => {
                    self.builder.binary(Op::RotateLeft, high.node(), amount.node())
                }
                Direction::Right if high.node() == low.node() => {
                    let amount = self.negate(amount)?;
                    self.builder.binary(Op::RotateLeft, high.node(), amount.node())
                }
                Direction::Left => self.builder.node(Op::FunnelLeft, ty, &inputs),
                Direction::Right => self.builder.node(Op::FunnelRight, ty, &inputs),
            };
            return Ok(Value::new(shape, node));
        }
        let (kept, op, other, other_op) = match direction {
            Direction::Left => (high, Op::Shl, low, Op::LShr),
            Direction::Right => (low, Op::LShr, high, Op::Shl),
        };
        let bits = shape.lane_bits();
        if bits == 1 {
            return Ok(kept.clone());
        }
        let amount = match bits.is_power_of_two() {
            true => self.binary_const(Op::And, amount, (bits - 1).into())?,
            false => self.binary_const(Op::URem, amount, bits.into())?,
        };
        let kept = self.binary(op, kept, &amount)?;
        // In two steps, since one by the whole width is unspecified.
        let greatest = self.constant(shape, (bits - 1).into());
        let rest = self.binary(Op::Sub, &greatest, &amount)?;
        let other = self.binary_const(other_op, other, 1)?;
        let other = self.binary(other_op, &other, &rest)?;
        self.binary(Op::Or, &kept, &other)
    }
}
