//! Arithmetic that reports overflow or saturates.

use crate::ir::{Checked, Cond, Op, Type};

use super::error::Result;
use super::{Legalizer, Shape, Value, same_shape};

impl Legalizer {
    /// The wrapped result of an Add, Sub or Mul, and whether it overflowed.
    pub fn with_overflow(
        &mut self,
        op: Op,
        is_signed: bool,
        a: &Value,
        b: &Value,
    ) -> Result<(Value, Value)> {
        let shape = same_shape(a, b)?;
        let checked = match (op, is_signed) {
            (Op::Sub, false) => {
                return Ok((self.binary(op, a, b)?, self.compare(Cond::ULt, a, b)?));
            }
            (Op::Sub, true) => Checked::SSub,
            (Op::Add, false) => Checked::UAdd,
            (Op::Add, true) => Checked::SAdd,
            (_, false) => Checked::UMul,
            (_, true) => Checked::SMul,
        };
        let is_native = self.native_number(shape)?.is_some() && !shape.is_vector();
        if op == Op::Mul && !is_native {
            return self.multiply_with_overflow(is_signed, a, b);
        }
        let result = self.binary(op, a, b)?;
        let overflows = match checked {
            _ if is_native => {
                let node =
                    self.builder.node(Op::Overflows(checked), Type::I1, &[a.node(), b.node()]);
                Value::new(Shape::BOOL, node)
            }
            Checked::UAdd => self.compare(Cond::ULt, &result, a)?,
            // The result's sign differs from `a`'s, although `b` pulled away from zero.
            _ => {
                let changed = self.binary(Op::Xor, a, &result)?;
                let outwards = self.binary(Op::Xor, b, if op == Op::Add { &result } else { a })?;
                let both = self.binary(Op::And, &changed, &outwards)?;
                self.compare_const(Cond::SLt, &both, 0)?
            }
        };
        Ok((result, overflows))
    }

    /// Looks at the high half of the double-width product.
    fn multiply_with_overflow(
        &mut self,
        is_signed: bool,
        a: &Value,
        b: &Value,
    ) -> Result<(Value, Value)> {
        let bits = a.shape.lane_bits();
        let (wide_a, wide_b) = (self.resize(a, 2 * bits, false)?, self.resize(b, 2 * bits, false)?);
        let product = self.binary(Op::Mul, &wide_a, &wide_b)?;
        let low = self.resize(&product, bits, false)?;
        let high = self.binary_const(Op::LShr, &product, bits.into())?;
        let mut high = self.resize(&high, bits, false)?;
        if !is_signed {
            let overflows = self.compare_const(Cond::Ne, &high, 0)?;
            return Ok((low, overflows));
        }
        // Read as unsigned, a negative factor is too large by 2^bits, which adds the other factor.
        for (factor, other) in [(a, b), (b, a)] {
            let sign = self.sign_mask(factor)?;
            let excess = self.binary(Op::And, &sign, other)?;
            high = self.binary(Op::Sub, &high, &excess)?;
        }
        let sign = self.sign_mask(&low)?;
        let overflows = self.compare(Cond::Ne, &high, &sign)?;
        Ok((low, overflows))
    }

    /// A saturating Add, Sub or Shl.
    pub fn saturating(&mut self, op: Op, is_signed: bool, a: &Value, b: &Value) -> Result<Value> {
        let shape = same_shape(a, b)?;
        if self.native_number(shape)?.is_some() && shape.is_vector() && op != Op::Shl {
            let op = match (op, is_signed) {
                (Op::Add, false) => Op::UAddSat,
                (Op::Add, true) => Op::SAddSat,
                (_, false) => Op::USubSat,
                (_, true) => Op::SSubSat,
            };
            return self.binary(op, a, b);
        }
        let (result, overflows) = if op == Op::Shl {
            let shifted = self.binary(op, a, b)?;
            let back = self.binary(if is_signed { Op::AShr } else { Op::LShr }, &shifted, b)?;
            (shifted, self.compare(Cond::Ne, &back, a)?)
        } else {
            self.with_overflow(op, is_signed, a, b)?
        };
        let limit = if is_signed {
            // Overflow always goes in the direction of `a`'s sign.
            let greatest = self.single_bit(shape, shape.lane_bits() - 1, true);
            let sign = self.sign_mask(a)?;
            self.binary(Op::Xor, &sign, &greatest)?
        } else {
            self.constant(shape, if op == Op::Sub { 0 } else { -1 })
        };
        self.select(&overflows, &limit, &result)
    }
}
