//! What depends on the processor. An architecture turns each relocation into a [`Plan`], in terms
//! that all share; scanning and writing both follow that plan, so they cannot disagree.

mod x86_64;

pub use x86_64::*;

use crate::program::Reach;

/// What an architecture may know when it plans a relocation.
#[derive(Clone, Copy)]
pub struct Site<'s> {
    /// The section's original bytes.
    pub bytes: &'s [u8],
    pub is_code: bool,
    pub reach: Reach,
    /// Whether the output is the program, whose thread-local block has a known place.
    pub in_executable: bool,
    /// Whether the image is small enough for any instruction to reach all of it.
    pub may_relax: bool,
}

#[derive(Clone, Copy)]
pub struct Plan {
    pub value: Value,
    pub base: Base,
    pub field: Field,
    pub offset: u64,
    pub addend: i64,
    pub rewrite: Option<Rewrite>,
}

/// What goes into the field, before the addend is added and the base subtracted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
    /// There is no field.
    Nothing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Base {
    Zero,
    /// The address of the field.
    Place,
    Got,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    Word,
    Signed32,
    Unsigned32,
    /// Signed or unsigned.
    Bits16,
    Bits8,
    Absent,
}

/// Instructions that replace those at `start`. Relocations that follow and lie inside are void.
#[derive(Clone, Copy)]
pub struct Rewrite {
    pub start: u64,
    length: u8,
    bytes: [u8; 16],
}

/// The relocation types that the loader applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoaderRelocation {
    Relative,
    Address,
    GotAddress,
    JumpSlot,
    Resolver,
    Copy,
    ThreadOffset,
    Module,
    BlockOffset,
    TlsDescriptor,
}

impl Rewrite {
    fn new(start: u64, code: &[u8]) -> Self {
        let mut bytes = [0; 16];
        bytes[..code.len()].copy_from_slice(code);
        Self { start, length: code.len() as u8, bytes }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..self.length.into()]
    }

    pub fn covers(&self, offset: u64) -> bool {
        offset.wrapping_sub(self.start) < self.length.into()
    }
}

impl Field {
    pub fn size(self) -> u64 {
        match self {
            Self::Word => 8,
            Self::Signed32 | Self::Unsigned32 => 4,
            Self::Bits16 => 2,
            Self::Bits8 => 1,
            Self::Absent => 0,
        }
    }

    /// Stores `value` at the start of `bytes`, and says whether it fits.
    #[inline]
    pub fn store(self, bytes: &mut [u8], value: u64) -> bool {
        let little = value.to_le_bytes();
        let (size, range) = match self {
            Self::Absent => return true,
            Self::Word => {
                bytes[..8].copy_from_slice(&little);
                return true;
            }
            Self::Signed32 | Self::Unsigned32 => {
                bytes[..4].copy_from_slice(&little[..4]);
                let bias = if self == Self::Signed32 { 1 << 31 } else { 0 };
                return value.wrapping_add(bias) < 1 << 32;
            }
            Self::Bits16 => (2, -0x8000..0x1_0000),
            Self::Bits8 => (1, -0x80..0x100),
        };
        bytes[..size].copy_from_slice(&little[..size]);
        range.contains(&(value as i64))
    }
}
