//! The types of the source, and the parts that each has on a target.

use super::error::{Result, ill_typed};
use crate::Registers;
use crate::ir::Type;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FloatKind {
    Half,
    BFloat,
    Single,
    Double,
    Quad,
}

impl FloatKind {
    /// The graph's type for it, on a target that has that.
    #[inline]
    pub fn ty(self) -> Type {
        match self {
            FloatKind::Half => Type::F16,
            FloatKind::BFloat => Type::BF16,
            FloatKind::Single => Type::F32,
            FloatKind::Double => Type::F64,
            FloatKind::Quad => Type::F128,
        }
    }

    #[inline]
    pub fn bits(self) -> u32 {
        self.ty().lane_bits()
    }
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

    /// The shape of a scalar type that has arithmetic.
    pub(crate) fn of_scalar(ty: Type) -> Shape {
        match ty {
            Type::F32 => Shape::BOOL.with_float(FloatKind::Single),
            Type::F64 => Shape::BOOL.with_float(FloatKind::Double),
            _ => Shape::int(ty.bits()),
        }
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
            Lane::Float(_) => Err(ill_typed!("a float is used as an integer")),
        }
    }

    pub fn float_kind(self) -> Result<FloatKind> {
        match self.lane {
            Lane::Float(kind) => Ok(kind),
            Lane::Int(_) => Err(ill_typed!("an integer is used as a float")),
        }
    }

    /// The graph's type for this one, if it has one.
    #[inline]
    pub fn native(self, registers: Registers) -> Option<Type> {
        let lane = match self.lane {
            Lane::Int(bits) => Type::int(bits)?,
            Lane::Float(kind) => kind.ty(),
        };
        Some(lane.vector(self.lanes)).filter(|&ty| registers.has(ty))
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
