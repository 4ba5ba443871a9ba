//! Type legalisation: arithmetic on all of LLVM's scalar and vector types, in terms of the few that
//! the target has. The front end builds through a [`Legalizer`], so no other type enters a graph.
//!
//! A [`Value`] is a list of nodes, its *parts*:
//!
//! - A *native* value, whose type the target has, is one node.
//! - An integer of an odd width lives zero-extended in the next size: `i24` is one `I32`.
//! - An integer wider than a word is a list of words, the lowest first and the highest
//!   zero-extended: `i96` is two `I64`.
//! - A soft float has the parts of the integer of its size.
//! - A vector of any of these, or of lanes wider than a word, is *spread*: the parts of each lane in
//!   turn. Without vector registers, every vector is.
//!
//! The operations check their operands' shapes, so that damaged input ends in an error here
//! rather than in a malformed graph.

mod bit_counts;
mod bitcast;
mod checked;
mod conversions;
mod error;
mod floats;
mod integers;
mod lanes;
mod memory;
mod shape;
#[cfg(test)]
mod tests;
mod words;

use crate::ir::{NodeId, Op, Type, Values};
use crate::{Builder, FloatSupport, Registers, RequiredAlignment, Runtime};
use smallvec::{SmallVec, smallvec};

use error::ensure;

pub use bit_counts::Direction;
pub use error::{Error, Result};
pub use floats::Extreme;
pub use memory::{Mode, Place};
pub use shape::{FloatKind, Lane, Shape};

/// A scalar or a vector, as nodes.
#[derive(Clone, Debug)]
pub struct Value {
    pub shape: Shape,
    pub parts: Values,
}

impl Value {
    #[inline]
    pub fn new(shape: Shape, node: NodeId) -> Value {
        Value { shape, parts: smallvec![node] }
    }

    /// The only part, or the lowest.
    #[inline]
    pub fn node(&self) -> NodeId {
        self.parts[0]
    }
}

/// A builder of [`Value`]s.
pub struct Legalizer {
    pub builder: Builder<'static>,
    pub registers: Registers,
    pub alignment: RequiredAlignment,
    pub runtime: Runtime,
    /// Whether the runtime's conversions of `half` to and from `float` and `double` take and give its
    /// bits as an integer, as on Intel Macs and on Arm.
    pub passes_half_as_bits: bool,
}

impl Legalizer {
    #[inline]
    pub fn word(&self) -> Type {
        self.builder.word()
    }

    #[inline]
    pub fn native(&self, shape: Shape) -> Option<Type> {
        shape.native(self.registers)
    }

    /// The graph's type for floats of this shape, if the target has their arithmetic.
    fn computed(&self, shape: Shape) -> Option<Type> {
        self.native(shape).filter(|ty| self.registers.float(ty.lane()) == FloatSupport::Computed)
    }

    fn is_spread(&self, shape: Shape) -> bool {
        shape.is_vector() && self.native(shape).is_none()
    }

    /// The value with these bits, low word first, in every lane. Missing words are `fill`.
    pub fn constant_from_words(&mut self, shape: Shape, words: &[u64], fill: u64) -> Value {
        let word_at = |index: usize| words.get(index).copied().unwrap_or(fill);
        let (ty, count) = shape.parts(self.registers);
        let per_lane = if self.is_spread(shape) { count / usize::from(shape.lanes) } else { count };
        let parts = (0..count).map(|index| {
            if ty == Type::F128 {
                let halves = [0, 1].map(|half| self.builder.constant(Type::I64, word_at(half)));
                let vector = self.builder.node(Op::Vector, Type::I64.vector(2), &halves);
                return self.builder.bitcast(vector, ty);
            }
            let start = (index % per_lane) as u32 * ty.lane_bits();
            let used = (shape.lane_bits() - start).min(64);
            let bits = word_at(start as usize / 64) >> (start % 64);
            self.builder.constant(ty, bits & u64::MAX >> (64 - used))
        });
        Value { shape, parts: parts.collect() }
    }

    /// The value with these bits, sign-extended or truncated, in every lane.
    pub fn constant(&mut self, shape: Shape, bits: i64) -> Value {
        self.constant_from_words(shape, &[bits as u64], (bits >> 63) as u64)
    }

    /// The value with one bit set, or with all the others.
    fn single_bit(&mut self, shape: Shape, bit: u32, is_inverted: bool) -> Value {
        let fill = if is_inverted { u64::MAX } else { 0 };
        let mut words: SmallVec<[u64; 2]> = smallvec![fill; bit as usize / 64 + 1];
        words[bit as usize / 64] ^= 1 << (bit % 64);
        self.constant_from_words(shape, &words, fill)
    }

    pub fn undefined(&mut self, shape: Shape) -> Value {
        let (ty, count) = shape.parts(self.registers);
        if ty.bits() as usize * count != shape.bits() as usize {
            // The unused bits must be zero all the same.
            return self.constant(shape, 0);
        }
        Value { shape, parts: smallvec![self.builder.undef(ty); count] }
    }

    /// Chooses between two values of one shape, by an `i1` or lane by lane.
    pub fn select(&mut self, condition: &Value, a: &Value, b: &Value) -> Result<Value> {
        let fits = condition.shape == Shape::BOOL || condition.shape == a.shape.with_int(1);
        ensure!(fits && a.shape == b.shape, "the operands of a selection differ in type");
        if condition.shape.is_vector() && self.is_spread(a.shape) {
            return self
                .per_lane(a.shape, [condition, a, b], |this, [c, a, b]| this.select(c, a, b));
        }
        Ok(Value { shape: a.shape, parts: self.select_parts(condition.node(), &a.parts, &b.parts) })
    }

    pub fn select_parts(&mut self, condition: NodeId, a: &[NodeId], b: &[NodeId]) -> Values {
        a.iter().zip(b).map(|(&a, &b)| self.builder.select(condition, a, b)).collect()
    }
}

fn same_shape(a: &Value, b: &Value) -> Result<Shape> {
    ensure!(a.shape == b.shape, "two operands differ in type");
    Ok(a.shape)
}
