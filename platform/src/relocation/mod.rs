//! What a relocation computes, in terms that belong to no object format.
//!
//! A relocation stores `value + addend - base` in a field. The back ends name these three parts,
//! and the linker's readers and writers translate them from and to each format's type numbers. A
//! call on x86-64 is `(Callee, Place, Signed32)`, whether a file calls that `R_X86_64_PLT32` or
//! `X86_64_RELOC_BRANCH`.

pub mod aarch64;
pub mod arm;
pub mod riscv;
pub mod x86_64;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RelocationKind {
    pub value: Value,
    pub base: Base,
    pub field: Field,
}

// A link holds millions of these.
const _: () = assert!(size_of::<RelocationKind>() == 4);

/// The kinds that every architecture has, since they fill plain numbers.
impl RelocationKind {
    pub const ABSOLUTE_64: Self = Self::new(Value::Address, Base::Zero, Field::Bits64);
    pub const ABSOLUTE_32: Self = Self::new(Value::Address, Base::Zero, Field::Unsigned32);
    pub const RELATIVE_64: Self = Self::new(Value::Address, Base::Place, Field::Bits64);
    pub const RELATIVE_32: Self = Self::new(Value::Address, Base::Place, Field::Signed32);
    /// The distance to a function, or to its stub.
    pub const CALLEE_32: Self = Self::new(Value::Callee, Base::Place, Field::Signed32);
    /// The distance to a symbol's entry in the global offset table.
    pub const GOT_32: Self = Self::new(Value::Got(GotKind::Address), Base::Place, Field::Signed32);
    /// How debug information locates a thread-local.
    pub const BLOCK_OFFSET_64: Self = Self::new(Value::BlockOffset, Base::Zero, Field::Bits64);
    /// Marks the call through a thread-local's descriptor, which the linker may remove.
    pub const DESCRIPTOR_CALL: Self =
        Self::new(Value::Got(GotKind::TlsDescriptor), Base::Zero, Field::Absent);
    /// Only keeps its symbol alive.
    pub const NONE: Self = Self::new(Value::Nothing, Base::Zero, Field::Absent);
    pub const UNKNOWN: Self = Self::new(Value::Unknown, Base::Zero, Field::Absent);

    pub const fn new(value: Value, base: Base, field: Field) -> Self {
        Self { value, base, field }
    }
}

/// What goes into the field, before the addend is added and the base subtracted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Value {
    Address,
    /// The address of the function or of a stub that jumps to it.
    Callee,
    Size,
    /// The address of the symbol's entry in the global offset table.
    Got(GotKind),
    /// `_GLOBAL_OFFSET_TABLE_`.
    GotBase,
    /// A thread-local's distance from the thread pointer.
    ThreadOffset,
    /// A thread-local's offset in its module's block.
    BlockOffset,
    /// The first half of `A - B`: stores the address of `A`.
    Minuend,
    /// The second half: subtracts the address of `B` from what the field holds.
    Subtrahend,
    /// Another first half: adds the address of `A` to what the field holds.
    Summand,
    /// There is no field.
    Nothing,
    /// A file gives a type that brine does not know. That is an error once it is to be applied.
    Unknown,
}

impl Value {
    #[inline]
    pub fn is_half_of_difference(self) -> bool {
        matches!(self, Self::Minuend | Self::Subtrahend | Self::Summand)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum GotKind {
    Address,
    ThreadOffset,
    /// A module and an offset, for `__tls_get_addr`.
    TlsIndex,
    /// The same for the output's whole block, whatever the symbol.
    TlsBlock,
    /// A function and its argument.
    TlsDescriptor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Base {
    Zero,
    /// The address of the field.
    Place,
    /// The start of the four bytes in which the field starts.
    Word,
    /// The start of the 4 KiB that hold the field.
    Page,
    Got,
    GotPage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Field {
    Bits64,
    Signed32,
    Unsigned32,
    /// Signed or unsigned.
    Bits32,
    Bits16,
    Bits8,
    /// As `Signed32`, in an instruction that the linker may rewrite.
    X86(x86_64::Prefix),
    A64(aarch64::Immediate),
    Arm(arm::Immediate),
    Rv(riscv::Immediate),
    Absent,
}

impl Field {
    #[inline]
    pub fn size(self) -> u64 {
        match self {
            Self::Bits64 => 8,
            Self::Signed32 | Self::Unsigned32 | Self::Bits32 | Self::X86(_) | Self::A64(_) => 4,
            Self::Bits16 => 2,
            Self::Bits8 => 1,
            Self::Arm(immediate) => immediate.size(),
            Self::Rv(immediate) => immediate.size(),
            Self::Absent => 0,
        }
    }

    /// Whether it holds only an offset within a page, which stays when the image moves.
    #[inline]
    pub fn is_within_page(self) -> bool {
        matches!(self, Self::A64(aarch64::Immediate::AddLow12 | aarch64::Immediate::Low12(_)))
    }

    /// What the value must be a multiple of.
    pub fn alignment(self) -> u64 {
        match self {
            Self::A64(immediate) => immediate.alignment(),
            Self::Arm(immediate) => immediate.alignment(),
            Self::Rv(immediate) => immediate.alignment(),
            _ => 1,
        }
    }

    /// Stores `value` at the start of `bytes`, and says whether it fits.
    #[inline]
    pub fn store(self, bytes: &mut [u8], value: u64) -> bool {
        let little = value.to_le_bytes();
        let (size, range) = match self {
            Self::Absent => return true,
            Self::Bits64 => {
                bytes[..8].copy_from_slice(&little);
                return true;
            }
            Self::Signed32 | Self::Unsigned32 | Self::X86(_) => {
                bytes[..4].copy_from_slice(&little[..4]);
                let bias = if self == Self::Unsigned32 { 0 } else { 1 << 31 };
                return value.wrapping_add(bias) < 1 << 32;
            }
            Self::A64(immediate) => {
                let word = bytes.first_chunk_mut().expect("the field lies in the section");
                let (instruction, fits) = immediate.encode(u32::from_le_bytes(*word), value);
                *word = instruction.to_le_bytes();
                return fits;
            }
            Self::Arm(immediate) => return immediate.store(bytes, value),
            Self::Rv(immediate) => return immediate.store(bytes, value),
            Self::Bits32 => (4, -0x8000_0000..0x1_0000_0000),
            Self::Bits16 => (2, -0x8000..0x1_0000),
            Self::Bits8 => (1, -0x80..0x100),
        };
        bytes[..size].copy_from_slice(&little[..size]);
        range.contains(&(value as i64))
    }
}
