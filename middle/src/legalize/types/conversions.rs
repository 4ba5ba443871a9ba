//! Conversions between floats of different sizes, and between floats and integers.

use crate::ir::{FloatCond, Op};
use crate::legalize::helpers;

use super::FloatKind::{self, BFloat, Double, Half, Quad, Single};
use super::error::{Result, unsupported};
use super::{Legalizer, Shape, Value};

impl Legalizer {
    pub fn float_to_float(&mut self, value: &Value, to: FloatKind) -> Result<Value> {
        let (from, shape) = (value.shape.float_kind()?, value.shape.with_float(to));
        match (from, to) {
            _ if from == to => Ok(value.clone()),
            _ if self.computed(value.shape).and(self.computed(shape)).is_some() => {
                Ok(self.convert(Op::FloatToFloat, value, shape))
            }
            (BFloat, Single) => {
                let bits = self.bitcast(value, shape.with_int(16))?;
                let bits = self.resize(&bits, 32, false)?;
                let bits = self.binary_const(Op::Shl, &bits, 16)?;
                self.bitcast(&bits, shape)
            }
            (BFloat, _) | (Half, BFloat | Double | Quad) => {
                let single = self.float_to_float(value, Single)?;
                self.float_to_float(&single, to)
            }
            _ if shape.is_vector() => {
                self.per_lane(shape, [value], |this, [lane]| this.float_to_float(lane, to))
            }
            (Half, Single) if self.passes_half_as_bits => {
                let bits = self.bitcast(value, Shape::int(16))?;
                let bits = self.resize(&bits, 32, false)?;
                self.call_helper(
                    &helpers::name(Op::FloatToFloat, value.shape, shape),
                    shape,
                    &[&bits],
                )
            }
            (Single | Double, Half) if self.passes_half_as_bits => {
                let name = helpers::name(Op::FloatToFloat, value.shape, shape);
                let bits = self.call_helper(&name, Shape::int(16), &[value])?;
                self.bitcast(&bits, shape)
            }
            _ => self.by_helper(Op::FloatToFloat, shape, &[value]),
        }
    }

    /// Rounds towards zero. Out of range, the result is unspecified.
    pub fn float_to_integer(&mut self, value: &Value, bits: u32, is_signed: bool) -> Result<Value> {
        let value = self.at_least_single(value)?;
        let wide = self.conversion_bits(bits)?;
        // The signed conversion is the cheaper one, and does for what fits with room to spare.
        let is_signed = is_signed || wide > bits;
        let shape = value.shape.with_int(wide);
        let op = if is_signed { Op::FloatToSigned } else { Op::FloatToUnsigned };
        let result = if self.computed(value.shape).is_some() && self.native(shape).is_some() {
            self.convert(op, &value, shape)
        } else if shape.is_vector() {
            self.per_lane(shape, [&value], |this, [lane]| {
                this.float_to_integer(lane, wide, is_signed)
            })?
        } else {
            self.by_helper(op, shape, &[&value])?
        };
        self.resize(&result, bits, false)
    }

    /// Rounds towards zero and clamps to the integer's range. A NaN gives zero.
    pub fn float_to_integer_saturating(
        &mut self,
        value: &Value,
        bits: u32,
        is_signed: bool,
    ) -> Result<Value> {
        let value = self.at_least_single(value)?;
        let mut result = self.float_to_integer(&value, bits, is_signed)?;
        let (shape, zero) = (result.shape, self.constant(result.shape, 0));
        let too_large = self.power_of_two(value.shape, bits - u32::from(is_signed), false)?;
        let cases = if is_signed {
            vec![
                (FloatCond::OGe, too_large, self.single_bit(shape, bits - 1, true)),
                (
                    FloatCond::OLt,
                    self.power_of_two(value.shape, bits - 1, true)?,
                    self.single_bit(shape, bits - 1, false),
                ),
                (FloatCond::Unordered, value.clone(), zero),
            ]
        } else {
            vec![
                (FloatCond::OGe, too_large, self.constant(shape, -1)),
                (FloatCond::ULt, self.constant(value.shape, 0), zero),
            ]
        };
        for (cond, bound, clamped) in cases {
            let applies = self.float_compare(cond as u8, &value, &bound)?;
            result = self.select(&applies, &clamped, &result)?;
        }
        Ok(result)
    }

    pub fn integer_to_float(
        &mut self,
        value: &Value,
        to: FloatKind,
        is_signed: bool,
    ) -> Result<Value> {
        let (bits, shape) = (value.shape.int_bits()?, value.shape.with_float(to));
        if let Half | BFloat = to {
            let single = self.integer_to_float(value, Single, is_signed)?;
            return self.float_to_float(&single, to);
        }
        let wide = self.resize(value, self.conversion_bits(bits)?, is_signed)?;
        let is_signed = is_signed || wide.shape != value.shape;
        let op = if is_signed { Op::SignedToFloat } else { Op::UnsignedToFloat };
        if self.computed(shape).is_some() && self.native(wide.shape).is_some() {
            Ok(self.convert(op, &wide, shape))
        } else if shape.is_vector() {
            self.per_lane(shape, [&wide], |this, [lane]| this.integer_to_float(lane, to, is_signed))
        } else {
            self.by_helper(op, shape, &[&wide])
        }
    }

    /// The width at which integers of this width are converted.
    fn conversion_bits(&self, bits: u32) -> Result<u32> {
        if bits > 128 {
            return Err(unsupported!("conversions between `i{bits}` and floats"));
        }
        Ok(bits.next_power_of_two().max(32))
    }

    fn at_least_single(&mut self, value: &Value) -> Result<Value> {
        match value.shape.float_kind()? {
            Half | BFloat => self.float_to_float(value, Single),
            _ => Ok(value.clone()),
        }
    }

    /// Applies an operator between two native shapes.
    fn convert(&mut self, op: Op, value: &Value, shape: Shape) -> Value {
        Value::new(shape, self.builder.node(op, shape.parts(self.registers).0, &[value.node()]))
    }
}
