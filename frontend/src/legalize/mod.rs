//! Arithmetic on all of LLVM's scalar and vector types, in terms of the few that the graph has.
//!
//! A [`Value`] is a list of nodes, its *parts*:
//!
//! - A *native* value, whose type the graph has, is one node.
//! - An integer of an odd width lives zero-extended in the next size: `i24` is one `I32`.
//! - An integer wider than a word is a list of words, the lowest first and the highest
//!   zero-extended: `i96` is two `I64`.
//! - A vector of such integers, or of `fp128`, is *spread*: the parts of each lane in turn.
//! - With soft float, a float has the parts of the integer of its size, and every vector is spread.
//!
//! The operations check their operands' shapes, so that damaged input ends in an error here
//! rather than in a malformed graph.

mod bit_counts;
mod bitcast;
mod checked;
mod conversions;
mod floats;
mod integers;
mod memory;
#[cfg(test)]
mod tests;
mod vectors;
mod words;

use brine_middle::Builder;
use brine_middle::ir::{NodeId, Op, Type, Values};
use smallvec::{SmallVec, smallvec};

use crate::error::{Result, damaged, ensure};
use crate::module::types::FloatKind;

pub use bit_counts::Direction;
pub use floats::Extreme;
pub use memory::{Mode, Place};

/// What a function has to keep values in.
#[derive(Clone, Copy)]
pub struct Registers {
    pub word: Type,
    /// Whether there are any for floats and vectors.
    pub hold_floats: bool,
}

/// A scalar type. A pointer is an integer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    Int(u32),
    Float(FloatKind),
}

/// A scalar or vector type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub lane: Lane,
    /// Zero for a scalar.
    pub lanes: u16,
}

impl Shape {
    pub const BOOL: Shape = Shape::int(1);

    pub const fn int(bits: u32) -> Shape {
        Shape { lane: Lane::Int(bits), lanes: 0 }
    }

    pub fn is_vector(self) -> bool {
        self.lanes != 0
    }

    pub fn is_float(self) -> bool {
        matches!(self.lane, Lane::Float(_))
    }

    pub fn scalar(self) -> Shape {
        Shape { lanes: 0, ..self }
    }

    pub fn with_int(self, bits: u32) -> Shape {
        Shape { lane: Lane::Int(bits), ..self }
    }

    pub fn with_float(self, kind: FloatKind) -> Shape {
        Shape { lane: Lane::Float(kind), ..self }
    }

    pub fn lane_bits(self) -> u32 {
        match self.lane {
            Lane::Int(bits) => bits,
            Lane::Float(kind) => kind.bits(),
        }
    }

    pub fn bits(self) -> u32 {
        self.lane_bits() * u32::from(self.lanes.max(1))
    }

    /// The width of the lanes, which must be integers.
    pub fn int_bits(self) -> Result<u32> {
        match self.lane {
            Lane::Int(bits) => Ok(bits),
            Lane::Float(_) => Err(damaged!("a float is used as an integer")),
        }
    }

    pub fn float_kind(self) -> Result<FloatKind> {
        match self.lane {
            Lane::Float(kind) => Ok(kind),
            Lane::Int(_) => Err(damaged!("an integer is used as a float")),
        }
    }

    /// The graph's type for this one, if it has one.
    #[inline]
    pub fn native(self, Registers { word, hold_floats }: Registers) -> Option<Type> {
        let lane = match self.lane {
            _ if !hold_floats && (self.is_float() || self.is_vector()) => return None,
            Lane::Int(bits) if bits <= word.lane_bits() => Type::int(bits)?,
            Lane::Int(_) => return None,
            Lane::Float(FloatKind::Half) => Type::F16,
            Lane::Float(FloatKind::BFloat) => Type::BF16,
            Lane::Float(FloatKind::Single) => Type::F32,
            Lane::Float(FloatKind::Double) => Type::F64,
            Lane::Float(FloatKind::Quad) if self.is_vector() => return None,
            Lane::Float(FloatKind::Quad) => Type::F128,
        };
        Some(lane.vector(self.lanes))
    }

    /// The type of the parts, and their number.
    #[inline]
    pub fn parts(self, registers: Registers) -> (Type, usize) {
        if let Some(ty) = self.native(registers) {
            return (ty, 1);
        }
        let (bits, word) = (self.lane_bits(), registers.word);
        let (ty, count) = match self.scalar().native(registers) {
            Some(ty) => (ty, 1),
            None if bits > word.bits() => (word, bits.div_ceil(word.bits())),
            None => (Type::int(bits.next_power_of_two().max(8)).unwrap_or(word), 1),
        };
        (ty, count as usize * usize::from(self.lanes.max(1)))
    }
}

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
    /// Whether the runtime's conversions of `half` to and from `float` and `double` take and give its
    /// bits as an integer, as on Intel Macs.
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
