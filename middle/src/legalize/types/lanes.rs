//! Taking vectors apart and putting them together, and operations across their lanes.

use crate::ir::{Cond, Op, Reduction, Type, Values};

use super::error::{Result, ensure};
use super::{Legalizer, Shape, Value, same_shape};

impl Legalizer {
    /// One lane of a vector. A scalar stands for all its lanes.
    pub fn lane(&mut self, vector: &Value, index: u16) -> Value {
        let shape = vector.shape.scalar();
        if !vector.shape.is_vector() {
            return vector.clone();
        }
        if let Some(ty) = self.native(vector.shape) {
            let index = self.builder.constant(Type::I32, index.into());
            return Value::new(
                shape,
                self.builder.node(Op::Extract, ty.lane(), &[vector.node(), index]),
            );
        }
        let count = shape.parts(self.registers).1;
        Value { shape, parts: vector.parts[usize::from(index) * count..][..count].into() }
    }

    /// The vector whose lanes `lane` makes.
    pub fn vector(
        &mut self,
        shape: Shape,
        mut lane: impl FnMut(&mut Self, u16) -> Result<Value>,
    ) -> Result<Value> {
        ensure!(shape.is_vector(), "a scalar is used as a vector");
        let mut parts = Values::new();
        for index in 0..shape.lanes {
            let value = lane(self, index)?;
            ensure!(value.shape == shape.scalar(), "a lane has the wrong type");
            parts.extend(value.parts);
        }
        Ok(match self.native(shape) {
            Some(ty) if parts.iter().all(|&part| part == parts[0]) => {
                Value::new(shape, self.builder.node(Op::Splat, ty, &parts[..1]))
            }
            Some(ty) => Value::new(shape, self.builder.node(Op::Vector, ty, &parts)),
            None => Value { shape, parts },
        })
    }

    /// Applies a scalar operation to each lane in turn.
    pub fn per_lane<const N: usize>(
        &mut self,
        result: Shape,
        operands: [&Value; N],
        mut operation: impl FnMut(&mut Self, [&Value; N]) -> Result<Value>,
    ) -> Result<Value> {
        let fits =
            |operand: &&Value| !operand.shape.is_vector() || operand.shape.lanes == result.lanes;
        ensure!(operands.iter().all(fits), "two vectors differ in length");
        self.vector(result, |this, index| {
            let lanes = operands.map(|operand| this.lane(operand, index));
            operation(this, lanes.each_ref())
        })
    }

    pub fn extract(&mut self, vector: &Value, index: &Value) -> Result<Value> {
        let index = self.lane_index(index)?;
        if let Some(ty) = self.native(vector.shape) {
            let node = self.builder.node(Op::Extract, ty.lane(), &[vector.node(), index.node()]);
            return Ok(Value::new(vector.shape.scalar(), node));
        }
        let mut result = self.lane(vector, 0);
        for candidate in 1..vector.shape.lanes {
            let is_wanted = self.compare_const(Cond::Eq, &index, candidate.into())?;
            let lane = self.lane(vector, candidate);
            result = self.select(&is_wanted, &lane, &result)?;
        }
        Ok(result)
    }

    pub fn insert(&mut self, vector: &Value, value: &Value, index: &Value) -> Result<Value> {
        let index = self.lane_index(index)?;
        if let Some(ty) = self.native(vector.shape) {
            let node =
                self.builder.node(Op::Insert, ty, &[vector.node(), value.node(), index.node()]);
            return Ok(Value::new(vector.shape, node));
        }
        self.vector(vector.shape, |this, candidate| {
            let is_wanted = this.compare_const(Cond::Eq, &index, candidate.into())?;
            let lane = this.lane(vector, candidate);
            this.select(&is_wanted, value, &lane)
        })
    }

    fn lane_index(&mut self, index: &Value) -> Result<Value> {
        ensure!(!index.shape.is_vector(), "a lane's number is a vector");
        self.resize(index, 32, false)
    }

    /// Picks lanes from `a`, then `b`. A lane without an index is undefined.
    pub fn shuffle(&mut self, a: &Value, b: &Value, indices: &[Option<u64>]) -> Result<Value> {
        let lanes = same_shape(a, b)?.lanes;
        let shape = Shape { lanes: indices.len() as u16, ..a.shape };
        let in_range = indices.iter().flatten().all(|&index| index < 2 * u64::from(lanes));
        ensure!(in_range, "a shuffle names a lane that does not exist");
        if let Some(ty) = self.native(shape) {
            let index_node = |index: &Option<u64>| match index {
                Some(index) => self.builder.constant(Type::I32, *index),
                None => self.builder.undef(Type::I32),
            };
            let indices: Values = indices.iter().map(index_node).collect();
            let indices = self.builder.node(Op::Vector, Type::I32.vector(shape.lanes), &indices);
            return Ok(Value::new(
                shape,
                self.builder.node(Op::Shuffle, ty, &[a.node(), b.node(), indices]),
            ));
        }
        self.vector(shape, |this, lane| {
            Ok(match indices[usize::from(lane)].map(|index| index as u16) {
                Some(index) if index < lanes => this.lane(a, index),
                Some(index) => this.lane(b, index - lanes),
                None => this.undefined(shape.scalar()),
            })
        })
    }

    /// Combines integer lanes with `op`, for which the graph's name is `reduction`.
    pub fn reduce(&mut self, reduction: Reduction, op: Op, vector: &Value) -> Result<Value> {
        let bits = vector.shape.int_bits()?;
        let is_direct =
            vector.shape.is_vector() && (bits > 1 || matches!(op, Op::And | Op::Or | Op::Xor));
        if let Some(ty) = self.native(vector.shape).filter(|_| is_direct) {
            let node = self.builder.node(Op::Reduce(reduction), ty.lane(), &[vector.node()]);
            return Ok(Value::new(vector.shape.scalar(), node));
        }
        self.fold_lanes(None, vector, |this, a, b| this.binary(op, a, b))
    }

    /// Combines `start`, if there is one, and the lanes, strictly in order.
    pub fn fold_lanes(
        &mut self,
        start: Option<&Value>,
        vector: &Value,
        mut combine: impl FnMut(&mut Self, &Value, &Value) -> Result<Value>,
    ) -> Result<Value> {
        let mut result = self.lane(vector, 0);
        if let Some(start) = start {
            result = combine(self, start, &result)?;
        }
        for index in 1..vector.shape.lanes {
            let lane = self.lane(vector, index);
            result = combine(self, &result, &lane)?;
        }
        Ok(result)
    }
}
