//! Instructions that compute a value from values.

use brine_middle::ir::{Cond, Flags, Op, Type, Values};
use brine_middle::legalize::types::{Legalizer, Shape, Value};
use smallvec::smallvec;

use super::Translator;
use crate::error::{Result, damaged, ensure, unsupported};
use crate::module::constants::{Constant, ValueId};
use crate::module::types::TypeId;

/// The integer operators in bitcode's order.
const INTEGER_OPERATORS: [Op; 13] = {
    use Op::*;
    [Add, Sub, Mul, UDiv, SDiv, URem, SRem, Shl, LShr, AShr, And, Or, Xor]
};

/// The integer predicates in bitcode's order, which starts at 32. Below are those for floats.
const INTEGER_PREDICATES: [Cond; 10] = {
    use Cond::*;
    [Eq, Ne, UGt, UGe, ULt, ULe, SGt, SGe, SLt, SLe]
};

pub fn flag_if(holds: bool, flag: Flags) -> Flags {
    if holds { flag } else { Flags::NONE }
}

fn wrap_flags(bits: u8) -> Flags {
    flag_if(bits & 1 != 0, Flags::NO_UNSIGNED_WRAP) | flag_if(bits & 2 != 0, Flags::NO_SIGNED_WRAP)
}

impl Translator<'_, '_> {
    pub(super) fn binary(
        &mut self,
        opcode: u8,
        flags: u8,
        left: ValueId,
        right: ValueId,
        ty: TypeId,
    ) -> Result<Values> {
        let op = INTEGER_OPERATORS.get(usize::from(opcode));
        let op = *op.ok_or_else(|| unsupported!("the binary operator {opcode}"))?;
        let flags = match op {
            Op::Add | Op::Sub | Op::Mul | Op::Shl => wrap_flags(flags),
            Op::UDiv | Op::SDiv | Op::LShr | Op::AShr => flag_if(flags & 1 != 0, Flags::EXACT),
            _ => Flags::NONE,
        };
        if let Some(ty) = self.layout.as_plain_integer(ty) {
            let operands = [self.node(left)?, self.node(right)?];
            return Ok(smallvec![self.emit.builder.flagged(op, ty, &operands, flags)]);
        }
        let [a, b] = self.values([left, right])?;
        let result = match op {
            _ if !a.shape.is_float() => self.emit.flagged(op, &a, &b, flags),
            Op::Add => self.emit.float(Op::FAdd, [&a, &b]),
            Op::Sub => self.emit.float(Op::FSub, [&a, &b]),
            Op::Mul => self.emit.float(Op::FMul, [&a, &b]),
            Op::SDiv => self.emit.float(Op::FDiv, [&a, &b]),
            Op::SRem => self.emit.math("fmod", [&a, &b]),
            _ => return Err(damaged!("an integer operator is applied to floats")),
        };
        Ok(result?.parts)
    }

    pub(super) fn negate(&mut self, operand: ValueId) -> Result<Values> {
        let operand = self.value(operand)?;
        Ok(self.emit.float(Op::FNeg, [&operand])?.parts)
    }

    pub(super) fn cast(
        &mut self,
        opcode: u8,
        flags: u8,
        operand: ValueId,
        ty: TypeId,
    ) -> Result<Values> {
        const TRUNCATE: u8 = 0;
        const ZERO_EXTEND: u8 = 1;
        const SIGN_EXTEND: u8 = 2;
        const FLOAT_TO_UNSIGNED: u8 = 3;
        const FLOAT_TO_SIGNED: u8 = 4;
        const UNSIGNED_TO_FLOAT: u8 = 5;
        const SIGNED_TO_FLOAT: u8 = 6;
        const FLOAT_TRUNCATE: u8 = 7;
        const FLOAT_EXTEND: u8 = 8;
        const POINTER_TO_INTEGER: u8 = 9;
        const INTEGER_TO_POINTER: u8 = 10;
        const BITCAST: u8 = 11;
        const POINTER_TO_ADDRESS: u8 = 13;

        let (value, shape) = (self.value(operand)?, self.layout.shape(ty)?);
        let (emit, bits) = (&mut self.emit, shape.lane_bits());
        if opcode == TRUNCATE
            && let (Some(from), Some(to)) = (emit.native(value.shape), emit.native(shape))
            && from.is_int()
            && to.is_int()
            && from.bits() > bits
        {
            return Ok(smallvec![emit.builder.flagged(
                Op::Trunc,
                to,
                &value.parts,
                wrap_flags(flags)
            )]);
        }
        let result = match opcode {
            INTEGER_TO_POINTER => {
                let expose = |emit: &mut Legalizer, [integer]: [&Value; 1]| {
                    let (address, word) = (emit.resize_to_word(integer, false)?, emit.word());
                    let pointer = emit.builder.node(Op::FromExposed, word, &[address]);
                    Ok(Value::new(Shape::int(word.bits()), pointer))
                };
                match shape.is_vector() {
                    true => emit.per_lane(shape, [&value], expose),
                    false => expose(emit, [&value]),
                }
            }
            TRUNCATE | ZERO_EXTEND | POINTER_TO_INTEGER | POINTER_TO_ADDRESS => {
                emit.resize(&value, bits, false)
            }
            SIGN_EXTEND => emit.resize(&value, bits, true),
            // A lane that does not fit is poison, but `vcvt_s16_f16` and its relatives are written
            // this way, and they saturate.
            FLOAT_TO_UNSIGNED | FLOAT_TO_SIGNED
                if shape.is_vector() && (value.shape.lane_bits(), bits) == (16, 16) =>
            {
                emit.float_to_integer_saturating(&value, bits, opcode == FLOAT_TO_SIGNED)
            }
            FLOAT_TO_UNSIGNED | FLOAT_TO_SIGNED => {
                emit.float_to_integer(&value, bits, opcode == FLOAT_TO_SIGNED)
            }
            UNSIGNED_TO_FLOAT | SIGNED_TO_FLOAT => {
                emit.integer_to_float(&value, shape.float_kind()?, opcode == SIGNED_TO_FLOAT)
            }
            FLOAT_EXTEND
                if shape.is_vector()
                    && (value.shape.lane_bits(), shape.lane_bits()) == (16, 32) =>
            {
                let is_half = emit.native(value.shape).is_some_and(|ty| ty.lane() == Type::F16);
                let target = self.context.target.vectors().filter(|_| is_half);
                match target.and_then(|target| target.widen_halves(&mut emit.builder, value.node()))
                {
                    Some(widened) => Ok(Value::new(shape, widened)),
                    None => emit.float_to_float(&value, shape.float_kind()?),
                }
            }
            FLOAT_TRUNCATE | FLOAT_EXTEND => emit.float_to_float(&value, shape.float_kind()?),
            BITCAST => emit.bitcast(&value, shape),
            _ => return Err(unsupported!("the cast with opcode {opcode}")),
        }?;
        ensure!(result.shape == shape, "a cast has the wrong type");
        Ok(result.parts)
    }

    pub(super) fn compare(
        &mut self,
        predicate: u8,
        left: ValueId,
        right: ValueId,
    ) -> Result<Values> {
        let cond = INTEGER_PREDICATES.get(usize::from(predicate).wrapping_sub(32)).copied();
        if let (Some(cond), Some(_)) = (cond, self.layout.as_plain_integer(self.type_of(left))) {
            let (a, b) = (self.node(left)?, self.node(right)?);
            return Ok(smallvec![self.emit.builder.cmp(cond, a, b)]);
        }
        let [a, b] = self.values([left, right])?;
        let result = match cond {
            Some(cond) => self.emit.compare(cond, &a, &b),
            None if predicate < 16 => self.emit.float_compare(predicate, &a, &b),
            None => return Err(unsupported!("the comparison with predicate {predicate}")),
        };
        Ok(result?.parts)
    }

    pub(super) fn select(
        &mut self,
        condition: ValueId,
        if_true: ValueId,
        if_false: ValueId,
    ) -> Result<Values> {
        if self.type_of(condition) == self.module.types.boolean {
            let (condition, a, b) =
                (self.node(condition)?, self.parts(if_true)?, self.parts(if_false)?);
            return Ok(self.emit.select_parts(condition, &a, &b));
        }
        let [condition, a, b] = self.values([condition, if_true, if_false])?;
        Ok(self.emit.select(&condition, &a, &b)?.parts)
    }

    pub(super) fn freeze(&mut self, operand: ValueId) -> Result<Values> {
        let parts = self.parts(operand)?;
        let builder = &mut self.emit.builder;
        let frozen = parts.into_iter().map(|part| match builder.ty(part) {
            ty if ty.is_vector() => {
                let lanes = (0..ty.lanes()).map(|lane| {
                    let index = builder.constant(Type::I32, lane.into());
                    let lane = builder.node(Op::Extract, ty.lane(), &[part, index]);
                    builder.freeze(lane)
                });
                let lanes: Values = lanes.collect();
                builder.node(Op::Vector, ty, &lanes)
            }
            // A back end may hold a poison truth value as any byte, until it is cut to one bit.
            Type::I1 if !matches!(builder.op(part), Op::Cmp(_) | Op::FCmp(_)) => {
                let byte = builder.resize(part, Type::I8);
                let frozen = builder.freeze(byte);
                builder.resize(frozen, Type::I1)
            }
            _ => builder.freeze(part),
        });
        // The bits above an odd width may have been poison too.
        let mut frozen: Values = frozen.collect();
        self.clear_unused_bits(self.type_of(operand), &mut frozen)?;
        Ok(frozen)
    }

    pub(super) fn shuffle(
        &mut self,
        left: ValueId,
        right: ValueId,
        mask: ValueId,
    ) -> Result<Values> {
        let (mask_type, constant) = self.constants.expect(mask)?;
        let lanes = self.module.types.len_of(mask_type)? as usize;
        let index = |&member: &u64| {
            self.constants.integer(ValueId(member as u32)).map(|index| index as u64)
        };
        let indices: Vec<Option<u64>> = match constant {
            Constant::Zero => vec![Some(0); lanes],
            Constant::Undefined => vec![None; lanes],
            Constant::Integer(index) => vec![Some(index as u64); lanes],
            Constant::Elements(indices) => indices.iter().copied().map(Some).collect(),
            Constant::Aggregate(members) => members.iter().map(index).collect(),
            _ => Vec::new(),
        };
        ensure!(indices.len() == lanes, "a shuffle's mask is malformed");
        let [a, b] = self.values([left, right])?;
        Ok(self.emit.shuffle(&a, &b, &indices)?.parts)
    }
}
