//! Floating-point arithmetic. The graph computes in `float` and `double` where the target does. The
//! 16-bit types are widened around each operation, and the rest is left to the runtime and the C
//! library.

use crate::ir::{Cond, FloatCond, Helper, Op};
use crate::legalize::helpers;
use smallvec::SmallVec;

use super::FloatKind;
use super::error::{Result, ensure, unsupported};
use super::{Legalizer, Shape, Value, same_shape};

/// Which of two numbers is wanted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extreme {
    Least,
    Greatest,
}

impl Legalizer {
    /// Calls a pure function of scalars by its C name.
    pub(super) fn call_helper(
        &mut self,
        name: &str,
        result: Shape,
        arguments: &[&Value],
    ) -> Result<Value> {
        let helper = Helper::named(name).ok_or_else(|| unsupported!("the operation `{name}`"))?;
        let operands: SmallVec<[_; 3]> = arguments.iter().map(|value| &value.parts[..]).collect();
        let parts = result.parts(self.registers);
        let parts = helpers::call(&mut self.builder, self.runtime, helper, &operands, parts);
        Ok(Value { shape: result, parts })
    }

    /// Calls the helper that applies `op` to scalars.
    pub(super) fn by_helper(
        &mut self,
        op: Op,
        result: Shape,
        operands: &[&Value],
    ) -> Result<Value> {
        self.call_helper(&helpers::name(op, operands[0].shape, result), result, operands)
    }

    /// An operator whose operands and result all have one floating-point shape.
    pub fn float<const N: usize>(&mut self, op: Op, operands: [&Value; N]) -> Result<Value> {
        let shape = operands[0].shape;
        ensure!(
            operands.iter().all(|operand| operand.shape == shape),
            "two operands differ in type"
        );
        match (shape.float_kind()?, self.computed(shape)) {
            (_, Some(ty)) => {
                Ok(Value::new(shape, self.builder.node(op, ty, &operands.map(Value::node))))
            }
            _ if matches!(op, Op::FNeg | Op::FAbs | Op::CopySign) => {
                self.change_sign(op, operands[0], operands[N - 1])
            }
            (FloatKind::Half | FloatKind::BFloat, _) => {
                // These are wide enough for rounding twice to be as good as rounding once.
                let wide = if op == Op::MulAdd { FloatKind::Double } else { FloatKind::Single };
                self.widened(wide, operands, |this, operands| this.float(op, operands))
            }
            _ if shape.is_vector() => {
                self.per_lane(shape, operands, |this, lanes| this.float(op, lanes))
            }
            // The C library's `fmin` lets a signalling NaN win.
            _ if matches!(op, Op::FMin | Op::FMax) => {
                let (a, b) = (operands[0], operands[N - 1]);
                let cond = if op == Op::FMin { FloatCond::OLt } else { FloatCond::OGt };
                let is_better = self.float_compare(cond as u8, b, a)?;
                let is_nan = self.float_compare(FloatCond::Unordered as u8, a, a)?;
                let second_wins = self.binary(Op::Or, &is_better, &is_nan)?;
                self.select(&second_wins, b, a)
            }
            _ => self.by_helper(op, shape, &operands),
        }
    }

    /// Works on the operands that are floats in a wider type, and rounds the result back.
    fn widened<const N: usize>(
        &mut self,
        wide: FloatKind,
        operands: [&Value; N],
        operation: impl FnOnce(&mut Self, [&Value; N]) -> Result<Value>,
    ) -> Result<Value> {
        let mut widened = operands.map(Value::clone);
        for operand in widened.iter_mut().filter(|operand| operand.shape.is_float()) {
            *operand = self.float_to_float(operand, wide)?;
        }
        let result = operation(self, widened.each_ref())?;
        self.float_to_float(&result, operands[0].shape.float_kind()?)
    }

    fn change_sign(&mut self, op: Op, value: &Value, sign_source: &Value) -> Result<Value> {
        let integer = value.shape.with_int(value.shape.lane_bits());
        let top = integer.lane_bits() - 1;
        let (sign_bit, others) =
            (self.single_bit(integer, top, false), self.single_bit(integer, top, true));
        let bits = self.bitcast(value, integer)?;
        let mut result = match op {
            Op::FNeg => self.binary(Op::Xor, &bits, &sign_bit)?,
            _ => self.binary(Op::And, &bits, &others)?,
        };
        if op == Op::CopySign {
            let source = self.bitcast(sign_source, integer)?;
            let sign = self.binary(Op::And, &source, &sign_bit)?;
            result = self.binary(Op::Or, &result, &sign)?;
        }
        self.bitcast(&result, value.shape)
    }

    /// Calls the C library's function that for `double` is called `name`, or `powi`, on each lane.
    pub fn math<const N: usize>(&mut self, name: &str, operands: [&Value; N]) -> Result<Value> {
        let shape = operands[0].shape;
        if shape.is_vector() {
            return self.per_lane(shape, operands, |this, lanes| this.math(name, lanes));
        }
        if let FloatKind::Half | FloatKind::BFloat = shape.float_kind()? {
            return self.widened(FloatKind::Single, operands, |this, wide| this.math(name, wide));
        }
        self.call_helper(&helpers::math_name(name, shape), shape, &operands)
    }

    /// Raises to an integer power. A known one is multiplied out, in the runtime's own order.
    pub fn integer_power(&mut self, base: &Value, exponent: &Value) -> Result<Value> {
        let is_direct = matches!(base.shape.float_kind()?, FloatKind::Single | FloatKind::Double);
        let Some(known) = self.builder.as_signed_const(exponent.node()).filter(|_| is_direct)
        else {
            return self.math("powi", [base, exponent]);
        };
        let (mut square, mut product) = (base.clone(), None);
        let mut rest = known.unsigned_abs();
        while rest != 0 {
            if rest & 1 != 0 {
                product = Some(match product {
                    Some(product) => self.float(Op::FMul, [&product, &square])?,
                    None => square.clone(),
                });
            }
            rest >>= 1;
            square = self.float(Op::FMul, [&square, &square])?;
        }
        let one = self.power_of_two(base.shape, 0, false)?;
        match product {
            Some(product) if known < 0 => self.float(Op::FDiv, [&one, &product]),
            product => Ok(product.unwrap_or(one)),
        }
    }

    /// Plus or minus two to the power `exponent`, or infinity if that is too large.
    pub(super) fn power_of_two(
        &mut self,
        shape: Shape,
        exponent: u32,
        is_negative: bool,
    ) -> Result<Value> {
        let (bits, exponent_bits) = match shape.float_kind()? {
            FloatKind::Half => (16, 5),
            FloatKind::BFloat => (16, 8),
            FloatKind::Single => (32, 8),
            FloatKind::Double => (64, 11),
            FloatKind::Quad => (128, 15),
        };
        let infinite = (1 << exponent_bits) - 1;
        let biased = (u128::from(exponent) + infinite / 2).min(infinite);
        let pattern =
            (u128::from(is_negative) << exponent_bits | biased) << (bits - 1 - exponent_bits);
        Ok(self.constant_from_words(shape, &[pattern as u64, (pattern >> 64) as u64], 0))
    }

    /// Whether the two compare in one of the `outcomes`: 1 equal, 2 greater, 4 less, 8 unordered.
    pub fn float_compare(&mut self, outcomes: u8, a: &Value, b: &Value) -> Result<Value> {
        let (kind, result) = (same_shape(a, b)?.float_kind()?, a.shape.with_int(1));
        let Some(cond) = FloatCond::from_outcomes(outcomes) else {
            return Ok(self.constant(result, (outcomes != 0).into()));
        };
        match kind {
            _ if self.computed(a.shape).is_some() => {
                let ty = result.parts(self.registers).0;
                Ok(Value::new(result, self.builder.node(Op::FCmp(cond), ty, &[a.node(), b.node()])))
            }
            FloatKind::Half | FloatKind::BFloat => {
                let (a, b) = (
                    self.float_to_float(a, FloatKind::Single)?,
                    self.float_to_float(b, FloatKind::Single)?,
                );
                self.float_compare(outcomes, &a, &b)
            }
            _ if result.is_vector() => {
                self.per_lane(result, [a, b], |this, [a, b]| this.float_compare(outcomes, a, b))
            }
            _ => self.compare_by_helper(cond, a, b),
        }
    }

    fn compare_by_helper(&mut self, cond: FloatCond, a: &Value, b: &Value) -> Result<Value> {
        // Each function returns a number whose comparison with zero fails for a NaN.
        let (name, test) = match cond {
            FloatCond::OEq => ("eq", Cond::Eq),
            FloatCond::OGt => ("gt", Cond::SGt),
            FloatCond::OGe => ("ge", Cond::SGe),
            FloatCond::OLt => ("lt", Cond::SLt),
            FloatCond::OLe => ("le", Cond::SLe),
            FloatCond::Ordered => ("unord", Cond::Eq),
            FloatCond::ONe => {
                let less = self.compare_by_helper(FloatCond::OLt, a, b)?;
                let greater = self.compare_by_helper(FloatCond::OGt, a, b)?;
                return self.binary(Op::Or, &less, &greater);
            }
            _ => {
                let opposite = self.compare_by_helper(cond.negated(), a, b)?;
                return self.binary_const(Op::Xor, &opposite, 1);
            }
        };
        let (name, test) = match a.shape.float_kind()? {
            // Arm's return whether the relation holds.
            kind @ (FloatKind::Single | FloatKind::Double)
                if self.runtime.is_aeabi && cond != FloatCond::Ordered =>
            {
                let letter = if kind == FloatKind::Single { 'f' } else { 'd' };
                (format!("__aeabi_{letter}cmp{name}"), Cond::Ne)
            }
            _ => (format!("__{name}{}2", helpers::mode(a.shape)), test),
        };
        let order = self.call_helper(&name, Shape::int(32), &[a, b])?;
        self.compare_const(test, &order, 0)
    }

    /// IEEE 754's `minimum` or `maximum`, in which -0 is below +0 and a NaN wins, or else
    /// `minimumNumber` or `maximumNumber`, in which it loses.
    pub fn extreme(
        &mut self,
        extreme: Extreme,
        nan_wins: bool,
        a: &Value,
        b: &Value,
    ) -> Result<Value> {
        let (op, merge) = match extreme {
            Extreme::Least => (Op::FMin, Op::Or),
            Extreme::Greatest => (Op::FMax, Op::And),
        };
        let result = self.float(op, [a, b])?;
        // Equal numbers differ at most in the sign of a zero.
        let integer = a.shape.with_int(a.shape.lane_bits());
        let (a_bits, b_bits) = (self.bitcast(a, integer)?, self.bitcast(b, integer)?);
        let merged = self.binary(merge, &a_bits, &b_bits)?;
        let merged = self.bitcast(&merged, a.shape)?;
        let equal = self.float_compare(FloatCond::OEq as u8, a, b)?;
        let result = self.select(&equal, &merged, &result)?;
        if !nan_wins {
            return Ok(result);
        }
        let unordered = self.float_compare(FloatCond::Unordered as u8, a, b)?;
        let nan = self.float(Op::FAdd, [a, b])?;
        self.select(&unordered, &nan, &result)
    }

    /// `llvm.is.fpclass`. The bits of `classes` stand for signalling and quiet NaNs, and then for
    /// infinite, normal, subnormal and zero values from the most negative to the most positive.
    pub fn is_in_class(&mut self, value: &Value, classes: u64) -> Result<Value> {
        let shape = value.shape;
        let integer = shape.with_int(shape.lane_bits());
        let bits = self.bitcast(value, integer)?;
        let is_negative = self.compare_const(Cond::SLt, &bits, 0)?;
        let magnitude = self.float(Op::FAbs, [value])?;
        let magnitude = self.bitcast(&magnitude, integer)?;
        let infinite = self.power_of_two(shape, u32::MAX, false)?;
        let infinite = self.bitcast(&infinite, integer)?;
        let negated = self.negate(&infinite)?;
        let normal = self.binary(Op::And, &infinite, &negated)?;
        let quiet_bit = self.binary_const(Op::LShr, &normal, 1)?;
        let (signalling, quiet) = (
            self.binary_const(Op::Add, &infinite, 1)?,
            self.binary(Op::Or, &infinite, &quiet_bit)?,
        );
        let (zero, subnormal) = (self.constant(integer, 0), self.constant(integer, 1));

        // Each class starts at a magnitude, and has a bit for either sign.
        let starts = [
            (zero, 5, 6),
            (subnormal, 4, 7),
            (normal, 3, 8),
            (infinite, 2, 9),
            (signalling, 0, 0),
            (quiet, 1, 1),
        ];
        let mut result = self.constant(is_negative.shape, 0);
        for (start, negative, positive) in starts {
            let [if_negative, if_positive] = [negative, positive]
                .map(|bit: u32| self.constant(is_negative.shape, (classes >> bit & 1) as i64));
            let is_wanted = self.select(&is_negative, &if_negative, &if_positive)?;
            let has_begun = self.compare(Cond::UGe, &magnitude, &start)?;
            result = self.select(&has_begun, &is_wanted, &result)?;
        }
        Ok(result)
    }
}
