//! The types of values.
//!
//! A pointer is an integer of the target's width. Aggregates, odd widths and integers wider than
//! a word never enter the graph: the front end turns them into these.

use crate::encoding::Stored;
use serde::{Deserialize, Serialize};
use std::fmt;

/// A scalar type, or the type of a vector's lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Scalar {
    Control,
    Memory,
    I1,
    I8,
    I16,
    I32,
    I64,
    F16,
    BF16,
    F32,
    F64,
    F128,
}

/// A scalar, or a vector of any number of lanes. A vector of `I1` is a mask.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Type {
    scalar: Scalar,
    /// Zero for a scalar, which differs from a vector of one lane.
    lanes: u16,
}

impl Stored for Type {
    #[inline]
    fn to_stored(self) -> u32 {
        self.scalar as u32 | u32::from(self.lanes) << 8
    }

    #[inline]
    fn from_stored(number: u32) -> Type {
        use Scalar::*;
        const IN_ORDER: [Scalar; 12] =
            [Control, Memory, I1, I8, I16, I32, I64, F16, BF16, F32, F64, F128];
        Type { scalar: IN_ORDER[number as usize & 0xff], lanes: (number >> 8) as u16 }
    }
}

impl Type {
    pub const CONTROL: Type = Type::scalar(Scalar::Control);
    pub const MEMORY: Type = Type::scalar(Scalar::Memory);
    pub const I1: Type = Type::scalar(Scalar::I1);
    pub const I8: Type = Type::scalar(Scalar::I8);
    pub const I16: Type = Type::scalar(Scalar::I16);
    pub const I32: Type = Type::scalar(Scalar::I32);
    pub const I64: Type = Type::scalar(Scalar::I64);
    /// `F16`, `BF16` and `F128` are only moved, bit-cast and passed. Helpers do their arithmetic.
    pub const F16: Type = Type::scalar(Scalar::F16);
    pub const BF16: Type = Type::scalar(Scalar::BF16);
    pub const F32: Type = Type::scalar(Scalar::F32);
    pub const F64: Type = Type::scalar(Scalar::F64);
    pub const F128: Type = Type::scalar(Scalar::F128);

    pub const fn scalar(scalar: Scalar) -> Type {
        Type { scalar, lanes: 0 }
    }

    /// The integer type of exactly this width, if there is one.
    pub fn int(bits: u32) -> Option<Type> {
        Some(match bits {
            1 => Type::I1,
            8 => Type::I8,
            16 => Type::I16,
            32 => Type::I32,
            64 => Type::I64,
            _ => return None,
        })
    }

    /// A vector with this type's lane type and `lanes` lanes.
    pub const fn vector(self, lanes: u16) -> Type {
        Type { scalar: self.scalar, lanes }
    }

    /// This type's shape with another lane type.
    pub fn with_lane(self, lane: Type) -> Type {
        Type { scalar: lane.scalar, lanes: self.lanes }
    }

    pub fn kind(self) -> Scalar {
        self.scalar
    }

    /// The type of one lane. A scalar is its own lane.
    pub fn lane(self) -> Type {
        Type::scalar(self.scalar)
    }

    pub fn lanes(self) -> u16 {
        self.lanes.max(1)
    }

    #[inline]
    pub fn is_vector(self) -> bool {
        self.lanes != 0
    }

    /// Whether this is a scalar integer, `I1` included.
    #[inline]
    pub fn is_int(self) -> bool {
        use Scalar::*;
        self.lanes == 0 && matches!(self.scalar, I1 | I8 | I16 | I32 | I64)
    }

    /// Whether this is a scalar floating-point type.
    pub fn is_float(self) -> bool {
        use Scalar::*;
        self.lanes == 0 && matches!(self.scalar, F16 | BF16 | F32 | F64 | F128)
    }

    /// Whether this is data, rather than control or memory.
    #[inline]
    pub fn is_value(self) -> bool {
        !matches!(self.scalar, Scalar::Control | Scalar::Memory)
    }

    #[inline]
    pub fn lane_bits(self) -> u32 {
        match self.scalar {
            Scalar::Control | Scalar::Memory => 0,
            Scalar::I1 => 1,
            Scalar::I8 => 8,
            Scalar::I16 | Scalar::F16 | Scalar::BF16 => 16,
            Scalar::I32 | Scalar::F32 => 32,
            Scalar::I64 | Scalar::F64 => 64,
            Scalar::F128 => 128,
        }
    }

    #[inline]
    pub fn bits(self) -> u32 {
        self.lane_bits() * u32::from(self.lanes())
    }

    /// The number of bytes that a load or store of this type touches.
    #[inline]
    pub fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    /// All ones in the width of a lane.
    #[inline]
    pub fn mask(self) -> u64 {
        match self.scalar {
            Scalar::Control | Scalar::Memory | Scalar::I1 => 1,
            Scalar::I8 => 0xff,
            Scalar::I16 | Scalar::F16 | Scalar::BF16 => 0xffff,
            Scalar::I32 | Scalar::F32 => 0xffff_ffff,
            Scalar::I64 | Scalar::F64 | Scalar::F128 => u64::MAX,
        }
    }

    #[inline]
    pub fn sign_bit(self) -> u64 {
        self.mask() ^ (self.mask() >> 1)
    }

    /// Reads a lane's bits as a signed number.
    #[inline]
    pub fn signed(self, bits: u64) -> i64 {
        let unused = 64 - self.lane_bits().clamp(1, 64);
        (bits << unused) as i64 >> unused
    }

    /// The bits of the nearest `F32` or `F64`, which is this type or its lane.
    pub fn float_bits(self, number: f64) -> u64 {
        if self.lane() == Type::F32 { (number as f32).to_bits().into() } else { number.to_bits() }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{:?}", self.scalar).to_lowercase())?;
        if self.is_vector() { write!(f, "x{}", self.lanes) } else { Ok(()) }
    }
}

impl fmt::Debug for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A power of two that an address is known to be a multiple of.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Align {
    log2: u8,
}

impl Align {
    pub const BYTE: Align = Align { log2: 0 };

    /// The largest power of two that divides `bytes`, which must not be zero.
    pub fn new(bytes: u64) -> Align {
        Align { log2: bytes.trailing_zeros().min(63) as u8 }
    }

    pub fn bytes(self) -> u64 {
        1 << self.log2
    }

    /// The alignment `offset` bytes further on.
    pub fn at_offset(self, offset: u64) -> Align {
        self.min(Align::new(offset))
    }
}
