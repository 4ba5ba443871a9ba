//! Arithmetic, comparison and resizing of integers of any width.
//!
//! An odd width is extended to fill its parts, worked on at that *full* width, and cut back.

use crate::ir::{Cond, Flags, NodeId, Op, Type, Values};

use super::error::{Result, ensure, unsupported};
use super::{Legalizer, Shape, Value, same_shape, words};

impl Legalizer {
    /// The width that the parts of a scalar integer have together.
    pub(super) fn full_bits(&self, bits: u32) -> u32 {
        let (ty, count) = Shape::int(bits).parts(self.registers);
        ty.bits() * count as u32
    }

    pub fn binary(&mut self, op: Op, a: &Value, b: &Value) -> Result<Value> {
        self.flagged(op, a, b, Flags::NONE)
    }

    pub fn binary_const(&mut self, op: Op, a: &Value, b: i64) -> Result<Value> {
        let b = self.constant(a.shape, b);
        self.binary(op, a, &b)
    }

    /// One of LLVM's binary instructions on integers, or a minimum or a maximum.
    pub fn flagged(&mut self, op: Op, a: &Value, b: &Value, flags: Flags) -> Result<Value> {
        let shape = same_shape(a, b)?;
        let bits = shape.int_bits()?;
        let is_bitwise = matches!(op, Op::And | Op::Or | Op::Xor);
        if let Some(ty) = self.native(shape).filter(|_| bits > 1 || is_bitwise) {
            return Ok(Value::new(
                shape,
                self.builder.flagged(op, ty, &[a.node(), b.node()], flags),
            ));
        }
        if self.is_spread(shape) {
            return self.per_lane(shape, [a, b], |this, [a, b]| this.binary(op, a, b));
        }
        if is_bitwise {
            let parts = a.parts.iter().zip(&b.parts).map(|(&a, &b)| self.builder.binary(op, a, b));
            return Ok(Value { shape, parts: parts.collect() });
        }
        if let Some(cond) = first_wins_when(op) {
            let first_wins = self.compare(cond, a, b)?;
            return self.select(&first_wins, a, b);
        }
        let full = self.full_bits(bits).max(8);
        if full != bits {
            let is_signed = matches!(op, Op::SDiv | Op::SRem | Op::AShr);
            let (a, b) = (
                self.resize(a, full, is_signed)?,
                self.resize(b, full, is_signed && op != Op::AShr)?,
            );
            let result = self.binary(op, &a, &b)?;
            return self.resize(&result, bits, false);
        }
        let builder = &mut self.builder;
        let parts = match op {
            Op::Add | Op::Sub => words::add_or_subtract(builder, op, &a.parts, &b.parts),
            Op::Mul => words::multiply(builder, &a.parts, &b.parts),
            Op::Shl | Op::LShr | Op::AShr => words::shift(builder, op, &a.parts, b.node()),
            _ => return self.divide_words(op, a, b),
        };
        Ok(Value { shape, parts })
    }

    fn divide_words(&mut self, op: Op, a: &Value, b: &Value) -> Result<Value> {
        let bits = a.shape.bits();
        if bits > 128 {
            return Err(unsupported!("division of `i{bits}`"));
        } else if !bits.is_power_of_two() {
            // The runtime has nothing for three words.
            let is_signed = matches!(op, Op::SDiv | Op::SRem);
            let (a, b) = (self.resize(a, 128, is_signed)?, self.resize(b, 128, is_signed)?);
            let result = self.divide_words(op, &a, &b)?;
            return self.resize(&result, bits, false);
        }
        self.by_helper(op, a.shape, &[a, b])
    }

    pub fn compare(&mut self, cond: Cond, a: &Value, b: &Value) -> Result<Value> {
        let shape = same_shape(a, b)?;
        let (bits, result) = (shape.int_bits()?, shape.with_int(1));
        if self.is_spread(shape) {
            return self.per_lane(result, [a, b], |this, [a, b]| this.compare(cond, a, b));
        }
        // Zero-extension keeps the unsigned order. The graph does not order `I1`.
        let full = self.full_bits(bits).max(8);
        if full != bits && (cond.is_signed() || (bits == 1 && !cond.is_equality())) {
            let (a, b) =
                (self.resize(a, full, cond.is_signed())?, self.resize(b, full, cond.is_signed())?);
            return self.compare(cond, &a, &b);
        }
        let node = match (&a.parts[..], &b.parts[..]) {
            (&[a], &[b]) => self.builder.cmp(cond, a, b),
            (a, b) => words::compare(&mut self.builder, cond, a, b),
        };
        Ok(Value::new(result, node))
    }

    pub fn compare_const(&mut self, cond: Cond, a: &Value, b: i64) -> Result<Value> {
        let b = self.constant(a.shape, b);
        self.compare(cond, a, &b)
    }

    /// Truncates or extends the lanes to `bits`.
    pub fn resize(&mut self, value: &Value, bits: u32, is_signed: bool) -> Result<Value> {
        let (from, shape) = (value.shape.int_bits()?, value.shape.with_int(bits));
        if from == bits {
            return Ok(value.clone());
        }
        if self.is_spread(value.shape) || self.is_spread(shape) {
            return self
                .per_lane(shape, [value], |this, [value]| this.resize(value, bits, is_signed));
        }
        let extends_sign = is_signed && bits > from;
        let mut parts = value.parts.clone();
        let top = parts.len() - 1;
        let unused = u64::from(self.full_bits(from) - from);
        if extends_sign && unused > 0 {
            let raised = self.builder.binary_const(Op::Shl, parts[top], unused);
            parts[top] = self.builder.binary_const(Op::AShr, raised, unused);
        }
        let (ty, count) = shape.parts(self.registers);
        parts[0] = match extends_sign {
            true => self.builder.resize_signed(parts[0], ty),
            false => self.builder.resize(parts[0], ty),
        };
        if count > parts.len() {
            let fill = match extends_sign {
                true => words::sign_fill(&mut self.builder, parts[top]),
                false => self.builder.constant(ty, 0),
            };
            parts.resize(count, fill);
        }
        parts.truncate(count);
        if extends_sign || bits < from {
            self.clear_unused_bits(bits, &mut parts);
        }
        Ok(Value { shape, parts })
    }

    /// Restores the zeros above a scalar integer of width `bits`.
    pub fn clear_unused_bits(&mut self, bits: u32, parts: &mut [NodeId]) {
        let unused = self.full_bits(bits) - bits;
        if let Some(top) = parts.last_mut().filter(|_| unused > 0) {
            *top = self.builder.binary_const(Op::And, *top, self.builder.ty(*top).mask() >> unused);
        }
    }

    /// Extends or truncates a scalar integer to one word.
    pub fn resize_to_word(&mut self, value: &Value, is_signed: bool) -> Result<NodeId> {
        ensure!(!value.shape.is_vector(), "a vector is used as a scalar");
        Ok(self.resize(value, self.word().bits(), is_signed)?.node())
    }

    pub fn negate(&mut self, value: &Value) -> Result<Value> {
        let zero = self.constant(value.shape, 0);
        self.binary(Op::Sub, &zero, value)
    }

    /// All ones where the value is negative, and otherwise zero.
    pub(super) fn sign_mask(&mut self, value: &Value) -> Result<Value> {
        self.binary_const(Op::AShr, value, i64::from(value.shape.lane_bits() - 1))
    }

    pub fn absolute(&mut self, value: &Value) -> Result<Value> {
        if let Some(ty) = self.native_number(value.shape)? {
            return Ok(Value::new(value.shape, self.builder.node(Op::Abs, ty, &[value.node()])));
        }
        let sign = self.sign_mask(value)?;
        let flipped = self.binary(Op::Xor, value, &sign)?;
        self.binary(Op::Sub, &flipped, &sign)
    }

    /// -1, 0 or 1 in `bits` bits, as `a` is less than, equal to or greater than `b`.
    pub fn three_way(&mut self, a: &Value, b: &Value, is_signed: bool, bits: u32) -> Result<Value> {
        let less = if is_signed { Cond::SLt } else { Cond::ULt };
        let (greater, less) = (self.compare(less.swapped(), a, b)?, self.compare(less, a, b)?);
        let (greater, less) =
            (self.resize(&greater, bits, false)?, self.resize(&less, bits, false)?);
        self.binary(Op::Sub, &greater, &less)
    }

    /// The graph's type for integers of this shape, if it has one with full arithmetic.
    pub(super) fn native_number(&self, shape: Shape) -> Result<Option<Type>> {
        let bits = shape.int_bits()?;
        Ok(self.native(shape).filter(|_| bits > 1))
    }

    /// A scalar integer whose lowest part is `low` and whose others are zero.
    pub(super) fn zero_extended(&mut self, shape: Shape, low: NodeId) -> Value {
        let mut parts: Values = self.constant(shape, 0).parts;
        parts[0] = low;
        Value { shape, parts }
    }
}

/// For a minimum or a maximum, the comparison under which it is its first operand.
fn first_wins_when(op: Op) -> Option<Cond> {
    match op {
        Op::UMin => Some(Cond::ULt),
        Op::UMax => Some(Cond::UGt),
        Op::SMin => Some(Cond::SLt),
        Op::SMax => Some(Cond::SGt),
        _ => None,
    }
}
