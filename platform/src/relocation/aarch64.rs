//! The relocations of A64 instructions, and the bits that they fill.

use super::{Base, Field, GotKind, RelocationKind, Value};
use serde::{Deserialize, Serialize};

pub const CALL: RelocationKind = relative(Value::Callee, Immediate::Call26);
pub const JUMP: RelocationKind = relative(Value::Callee, Immediate::Jump26);
pub const GOT_PAGE: RelocationKind = page(Value::Got(GotKind::Address));
pub const GOT_LOAD: RelocationKind = absolute(Value::Got(GotKind::Address), Immediate::Low12(3));

/// Some bits of the value itself.
pub const fn absolute(value: Value, immediate: Immediate) -> RelocationKind {
    RelocationKind::new(value, Base::Zero, Field::A64(immediate))
}

/// The distance from the instruction.
pub const fn relative(value: Value, immediate: Immediate) -> RelocationKind {
    RelocationKind::new(value, Base::Place, Field::A64(immediate))
}

/// The distance in pages, for `adrp`.
pub const fn page(value: Value) -> RelocationKind {
    RelocationKind::new(value, Base::Page, Field::A64(Immediate::Adrp))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Immediate {
    /// `bl` and `b`, which may go through a thunk.
    Call26,
    Jump26,
    /// Conditional branches and loads of literals.
    Branch19,
    /// `tbz` and `tbnz`.
    Branch14,
    Adr,
    Adrp,
    UncheckedAdrp,
    /// The low twelve bits, in `add` and in an access of `1 << N` bytes.
    AddLow12,
    Low12(u8),
    /// Likewise, but they must be the whole value.
    AddOffset12,
    Offset12(u8),
    /// Bits 12 to 23, in a shifted `add`.
    High12,
    /// The whole value, in an access of eight bytes.
    Offset15,
    /// The Nth sixteen bits, which must be the highest that are set.
    MoveUnsigned(u8),
    /// Likewise, and the sign chooses between `movz` and `movn`.
    MoveSigned(u8),
    /// The Nth sixteen bits, in `movk`.
    MoveKeep(u8),
}

impl Immediate {
    /// What the value must be a multiple of.
    #[inline]
    pub fn alignment(self) -> u64 {
        match self {
            Self::Call26 | Self::Jump26 | Self::Branch19 | Self::Branch14 => 4,
            Self::Low12(shift) | Self::Offset12(shift) => 1 << shift,
            Self::Offset15 => 8,
            _ => 1,
        }
    }

    /// The instruction with `value` in it, and whether that fits.
    #[inline]
    pub fn encode(self, instruction: u32, value: u64) -> (u32, bool) {
        const NOT_MOVN: u32 = 1 << 30;
        let with = |word: u32, position: u32, width: u32, bits: u64| {
            let mask = ((1 << width) - 1) << position;
            word & !mask | (bits as u32) << position & mask
        };
        let put = |position, width, bits| with(instruction, position, width, bits);
        let split = |bits: u64| with(put(29, 2, bits), 5, 19, bits >> 2);
        let is_signed = |bits: u8| matches!(value as i64 >> (bits - 1).min(63), 0 | -1);
        let is_unsigned = |bits: u8| value.checked_shr(bits.into()).unwrap_or(0) == 0;
        let (word, fits) = match self {
            Self::Call26 | Self::Jump26 => (put(0, 26, value >> 2), is_signed(28)),
            Self::Branch19 => (put(5, 19, value >> 2), is_signed(21)),
            Self::Branch14 => (put(5, 14, value >> 2), is_signed(16)),
            Self::Adr => (split(value), is_signed(21)),
            Self::Adrp => (split(value >> 12), is_signed(33)),
            Self::UncheckedAdrp => (split(value >> 12), true),
            Self::AddLow12 => (put(10, 12, value), true),
            Self::AddOffset12 => (put(10, 12, value), is_unsigned(12)),
            Self::Low12(shift) => (put(10, 12, (value & 0xfff) >> shift), true),
            Self::Offset12(shift) => (put(10, 12, value >> shift), is_unsigned(12)),
            Self::High12 => (put(10, 12, value >> 12), is_unsigned(24)),
            Self::Offset15 => (put(10, 12, value >> 3), is_unsigned(15)),
            Self::MoveUnsigned(n) => (put(5, 16, value >> (16 * n)), is_unsigned(16 * n + 16)),
            Self::MoveKeep(n) => (put(5, 16, value >> (16 * n)), true),
            Self::MoveSigned(n) if (value as i64) < 0 => {
                (put(5, 16, !value >> (16 * n)) & !NOT_MOVN, is_signed(16 * n + 17))
            }
            Self::MoveSigned(n) => {
                (put(5, 16, value >> (16 * n)) | NOT_MOVN, is_signed(16 * n + 17))
            }
        };
        (word, fits && value & (self.alignment() - 1) == 0)
    }
}
