//! What Mach-O fixes for each processor that macOS runs on.

mod aarch64;
mod x86_64;

use super::version::Version;
use crate::arch::{Facts, Plan, Site};
use brine_platform::Architecture;
use brine_platform::relocation::RelocationKind;
use object::macho::RelocationInfo;

pub struct Cpu {
    pub architecture: Architecture,
    /// The value of `-arch`.
    pub name: &'static str,
    /// What a text stub calls the processors whose libraries serve this one.
    pub names_in_stubs: &'static [&'static str],
    /// `CPU_TYPE_*` and `CPU_SUBTYPE_*`.
    pub cpu_type: u32,
    pub cpu_subtype: u32,
    pub page_size: u64,
    pub oldest_system: Version,
    /// The first system for which Apple's linker gives an executable chained fixups.
    pub first_with_chains: Version,
    /// Jumps through an entry of the GOT.
    pub stub: Template,

    /// The mode of a compact unwind entry that defers to an FDE.
    pub dwarf_mode: u32,
    /// The mode under which the unwinder reads the frame's size from the function's own code.
    pub size_in_code_mode: Option<u32>,

    /// The relocation type of the second half of `A - B`.
    pub subtractor: u8,
    /// Translates a relocation that is neither a pointer nor a difference. It may take the next
    /// entry too.
    pub read_relocation:
        fn(FileRelocation, &mut dyn Iterator<Item = RelocationInfo>) -> Option<Decoded>,
    /// The way back, for the same relocations.
    pub write_relocation: fn(Use<'_>) -> Option<Encoded>,
    /// Has a load from the GOT compute the address, where only Mach-O's rules make that sound.
    /// `None` if the instruction is not what the relocation promises.
    pub bypass_got: fn(Plan, Site<'_>) -> Option<Plan>,
}

/// One entry of a table that the linker makes: its bytes, and the offset, kind and addend of each
/// relocation with which they refer to the entry's target.
pub struct Template {
    pub bytes: &'static [u8],
    pub relocations: &'static [(u64, RelocationKind, i64)],
}

/// An entry of a file's table, with the address and the contents of its field.
#[derive(Clone, Copy)]
pub struct FileRelocation {
    pub info: RelocationInfo,
    pub address: u64,
    pub contents: i64,
}

pub struct Decoded {
    pub kind: RelocationKind,
    /// The entry that names the target.
    pub info: RelocationInfo,
    /// The offset from the target's symbol, or its address if the entry names only a section.
    pub target: i64,
    /// What the addend has besides, because the processor measures from elsewhere than the field.
    pub bias: i64,
}

/// A relocation on its way into a file.
#[derive(Clone, Copy)]
pub struct Use<'s> {
    pub kind: RelocationKind,
    pub addend: i64,
    /// Whether the target is a thread-local's descriptor.
    pub is_thread_local: bool,
    /// The bytes before the field, if it lies in code.
    pub code_before: Option<&'s [u8]>,
}

pub struct Encoded {
    pub r_type: u8,
    pub addend: Addend,
}

pub enum Addend {
    None,
    InField(i64),
    /// In an entry of this type, which goes first and holds these bits in place of a symbol.
    InEntry(u8, u32),
}

impl std::fmt::Debug for Cpu {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.facts().name)
    }
}

impl Cpu {
    pub const ALL: [&'static Self; 2] = [&x86_64::CPU, &aarch64::CPU];

    pub fn of(architecture: Architecture) -> Option<&'static Self> {
        Self::ALL.into_iter().find(|cpu| cpu.architecture == architecture)
    }

    pub fn facts(&self) -> &'static Facts {
        crate::arch::facts(self.architecture)
    }
}
