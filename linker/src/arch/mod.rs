//! What depends on the processor. An architecture turns each relocation into a [`Plan`], in terms
//! that all share; scanning and writing both follow that plan, so they cannot disagree.

pub mod aarch64;
mod x86_64;

use crate::Relocation;
use crate::program::Reach;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Architecture {
    #[default]
    X86_64,
    AArch64,
}

pub struct Facts {
    pub name: &'static str,
    /// `EM_*`.
    pub machine: u16,
    /// The values of `-m`.
    pub emulations: &'static [&'static str],
    pub glibc_interpreter: &'static str,
    pub musl_interpreter: &'static str,
    /// The largest page that a kernel may use.
    pub largest_page: u64,
    /// Padding that must not run, and padding that may.
    pub trap: [u8; 4],
    pub nop: [u8; 4],
    pub plt_header_size: u64,
    pub plt_entry_size: u64,
    /// How to choose a code model in which instructions reach large data.
    pub advice_for_large_data: &'static str,
}

pub const SMALLEST_PAGE: u64 = 0x1000;

impl Architecture {
    pub(crate) const ALL: [Self; 2] = [Self::X86_64, Self::AArch64];

    /// That of an ELF file, if it is one of ours.
    pub(crate) fn of_file(bytes: &[u8]) -> Option<Self> {
        const LITTLE_ENDIAN_64: &[u8] = b"\x7fELF\x02\x01";
        let machine = bytes.get(18..20).filter(|_| bytes.starts_with(LITTLE_ENDIAN_64))?;
        Self::ALL.into_iter().find(|known| known.facts().machine.to_le_bytes() == machine)
    }

    pub(crate) fn facts(self) -> &'static Facts {
        match self {
            Self::X86_64 => &x86_64::FACTS,
            Self::AArch64 => &aarch64::FACTS,
        }
    }

    /// What a relocation type computes, or `None` if it is unknown.
    #[inline]
    pub(crate) fn meaning(self, kind: u32) -> Option<(Value, Base, Field)> {
        match self {
            Self::X86_64 => x86_64::meaning(kind),
            Self::AArch64 => aarch64::meaning(kind),
        }
    }

    /// Plans a relocation of a loaded section. `None` if it cannot be applied.
    #[inline]
    pub(crate) fn plan(self, relocation: Relocation, site: Site<'_>) -> Option<Plan> {
        match self {
            Self::X86_64 => x86_64::plan(relocation, site),
            Self::AArch64 => aarch64::plan(relocation, site),
        }
    }

    pub(crate) fn loader_relocation(self, relocation: LoaderRelocation) -> u32 {
        match self {
            Self::X86_64 => x86_64::loader_relocation(relocation),
            Self::AArch64 => aarch64::loader_relocation(relocation),
        }
    }

    /// What leads, with wrapping, from the start of the executable's thread-local block to the
    /// thread pointer.
    pub(crate) fn thread_pointer_offset(self, block_size: u64, block_align: u64) -> u64 {
        match self {
            Self::X86_64 => x86_64::thread_pointer_offset(block_size, block_align),
            Self::AArch64 => aarch64::thread_pointer_offset(block_align),
        }
    }

    /// Says whether the slots at `got` are within reach of the table at `plt`.
    pub(crate) fn write_plt(self, out: &mut [u8], plt: u64, got: u64) -> bool {
        match self {
            Self::X86_64 => x86_64::write_plt(out, plt, got),
            Self::AArch64 => aarch64::write_plt(out, plt, got),
        }
    }

    /// Where the slot of an entry of the table at `plt` points until the loader binds it.
    pub(crate) fn unbound_slot(self, plt: u64, entry: u64) -> u64 {
        match self {
            // Past the entry's first instruction.
            Self::X86_64 => entry + 6,
            Self::AArch64 => plt,
        }
    }
}

/// What an architecture may know when it plans a relocation.
#[derive(Clone, Copy)]
pub struct Site<'s> {
    /// The section's original bytes.
    pub bytes: &'s [u8],
    pub is_code: bool,
    pub reach: Reach,
    pub is_undefined: bool,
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
    /// The start of the 4 KiB that hold the field.
    Page,
    Got,
    GotPage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    Word,
    Signed32,
    Unsigned32,
    /// Signed or unsigned.
    Bits32,
    Bits16,
    Bits8,
    A64(aarch64::Immediate),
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
            Self::Signed32 | Self::Unsigned32 | Self::Bits32 | Self::A64(_) => 4,
            Self::Bits16 => 2,
            Self::Bits8 => 1,
            Self::Absent => 0,
        }
    }

    /// Whether it holds only an offset within a page, which stays when the image moves.
    pub fn is_within_page(self) -> bool {
        matches!(self, Self::A64(aarch64::Immediate::Low12(_)))
    }

    /// What the value must be a multiple of.
    pub fn alignment(self) -> u64 {
        if let Self::A64(immediate) = self { immediate.alignment() } else { 1 }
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
            Self::A64(immediate) => {
                let word = bytes.first_chunk_mut().expect("the field lies in the section");
                let (instruction, fits) = immediate.encode(u32::from_le_bytes(*word), value);
                *word = instruction.to_le_bytes();
                return fits;
            }
            Self::Bits32 => (4, -0x8000_0000..0x1_0000_0000),
            Self::Bits16 => (2, -0x8000..0x1_0000),
            Self::Bits8 => (1, -0x80..0x100),
        };
        bytes[..size].copy_from_slice(&little[..size]);
        range.contains(&(value as i64))
    }
}
