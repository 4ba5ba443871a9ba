//! Reinterpreting bits. The first lane of a vector is the lowest.

use crate::ir::{Op, Type};

use super::error::{Result, ensure};
use super::{Lane, Legalizer, Shape, Value};

impl Legalizer {
    pub fn bitcast(&mut self, value: &Value, shape: Shape) -> Result<Value> {
        ensure!(value.shape.bits() == shape.bits(), "a bit cast changes the size");
        if value.shape == shape {
            return Ok(value.clone());
        }
        if let (Some(_), Some(ty)) = (self.native_bytes(value.shape), self.native_bytes(shape)) {
            return Ok(Value::new(shape, self.builder.bitcast(value.node(), ty)));
        }
        let integer = self.pack(value)?;
        self.unpack(&integer, shape)
    }

    /// The graph's type for this shape, unless it is made of single bits.
    pub(super) fn native_bytes(&self, shape: Shape) -> Option<Type> {
        self.native(shape).filter(|_| shape.lane != Lane::Int(1))
    }

    /// The vector of words that is as large as a native value of this shape, if there is one.
    fn as_words(&self, shape: Shape) -> Option<Shape> {
        let word = self.word().bits();
        let is_whole = self.native_bytes(shape).is_some() && shape.bits().is_multiple_of(word);
        let lanes = u16::try_from(shape.bits() / word).ok().filter(|_| is_whole)?;
        Some(Shape { lanes, ..Shape::int(word) })
    }

    fn is_short_mask(&self, shape: Shape) -> bool {
        let is_mask = shape.lane == Lane::Int(1) && self.native(shape).is_some();
        is_mask && (2..=self.word().bits()).contains(&shape.bits())
    }

    /// Whether a value's parts are those of the scalar integer of its size.
    fn is_packed(&self, shape: Shape) -> bool {
        !(shape.is_vector() || (shape.is_float() && self.native(shape).is_some()))
    }

    /// Whether it is a scalar of at most a word. Such a float and its integer are both native.
    fn fits_word(&self, shape: Shape) -> bool {
        !shape.is_vector() && shape.bits() <= self.word().bits()
    }

    /// Whether it is a `double` in one register, whose bits take two words.
    fn has_halves(&self, shape: Shape) -> bool {
        self.native(shape) == Some(Type::F64) && self.word() == Type::I32
    }

    /// The bits of a value as a scalar integer.
    fn pack(&mut self, value: &Value) -> Result<Value> {
        let shape = Shape::int(value.shape.bits());
        if self.is_packed(value.shape) {
            return Ok(Value { shape, parts: value.parts.clone() });
        }
        if self.is_short_mask(value.shape) {
            let ty = shape.parts(self.registers).0;
            return Ok(Value::new(shape, self.builder.node(Op::MaskToBits, ty, &[value.node()])));
        }
        if self.has_halves(value.shape) {
            return Ok(Value { shape, parts: self.builder.halves(value.node())[..].into() });
        }
        if self.fits_word(value.shape) {
            return self.bitcast(value, shape);
        }
        if let Some(words) = self.as_words(value.shape) {
            let vector = self.bitcast(value, words)?;
            let parts = (0..words.lanes).map(|index| self.lane(&vector, index).node()).collect();
            return Ok(Value { shape, parts });
        }
        let lane_bits = value.shape.lane_bits();
        let mut packed = self.constant(shape, 0);
        for index in 0..value.shape.lanes {
            let lane = self.lane(value, index);
            let lane = self.bitcast(&lane, Shape::int(lane_bits))?;
            let lane = self.resize(&lane, shape.bits(), false)?;
            let lane =
                self.binary_const(Op::Shl, &lane, i64::from(index) * i64::from(lane_bits))?;
            packed = self.binary(Op::Or, &packed, &lane)?;
        }
        Ok(packed)
    }

    fn unpack(&mut self, integer: &Value, shape: Shape) -> Result<Value> {
        if self.is_packed(shape) {
            return Ok(Value { shape, parts: integer.parts.clone() });
        }
        if self.is_short_mask(shape) {
            let ty = Type::I1.vector(shape.lanes);
            return Ok(Value::new(shape, self.builder.node(Op::BitsToMask, ty, &[integer.node()])));
        }
        if self.has_halves(shape) {
            let joined = self.builder.node(Op::FromHalves, Type::F64, &integer.parts);
            return Ok(Value::new(shape, joined));
        }
        if self.fits_word(shape) {
            return self.bitcast(integer, shape);
        }
        if let Some(words) = self.as_words(shape) {
            let word = |_: &mut Self, index| {
                Ok(Value::new(words.scalar(), integer.parts[usize::from(index)]))
            };
            let vector = self.vector(words, word)?;
            return self.bitcast(&vector, shape);
        }
        let lane_bits = shape.lane_bits();
        self.vector(shape, |this, index| {
            let lane =
                this.binary_const(Op::LShr, integer, i64::from(index) * i64::from(lane_bits))?;
            let lane = this.resize(&lane, lane_bits, false)?;
            this.bitcast(&lane, shape.scalar())
        })
    }
}
