//! What each processor's supplement to the ELF ABI fixes: type numbers, the procedure linkage table
//! and the layout of thread-locals.

mod aarch64;
mod x86_64;

use crate::arch::Facts;
use crate::input::KindTable;
use brine_platform::Architecture;
use brine_platform::relocation::RelocationKind;

pub struct Machine {
    pub architecture: Architecture,
    /// `EM_*`.
    pub number: u16,
    /// The values of `-m`.
    pub emulations: &'static [&'static str],
    pub glibc_interpreter: &'static str,
    pub musl_interpreter: &'static str,
    /// The largest page that a kernel may use.
    pub largest_page: u64,
    /// The flag of sections that hold large data, if there is one.
    pub large_data_flag: u32,

    /// Each relocation type with its meaning, the commonest first. Where a type or a meaning
    /// repeats, its first row holds.
    relocations: &'static [(u32, RelocationKind)],
    /// The same, by type.
    pub kinds: &'static KindTable,
    /// Whether other linkers apply a thread-local's offset in debug information.
    pub debug_block_offsets_are_portable: bool,
    pub loader_relocation: fn(LoaderRelocation) -> u32,

    /// Given the size and the alignment of the executable's thread-local block: what leads, with
    /// wrapping, from its start to the thread pointer.
    pub thread_pointer_offset: fn(u64, u64) -> u64,
    /// Whether `_GLOBAL_OFFSET_TABLE_` is the start of `.got.plt`, and not that of `.got`.
    pub got_base_is_in_plt_got: bool,
    pub plt_header_size: u64,
    pub plt_entry_size: u64,
    /// Given the addresses of the table and of its slots, writes the table. Says whether the slots
    /// are within reach.
    pub write_plt: fn(&mut [u8], u64, u64) -> bool,
    /// Given the addresses of the table and of an entry: where the entry's slot points until the
    /// loader binds it.
    pub unbound_slot: fn(u64, u64) -> u64,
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

impl std::fmt::Debug for Machine {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.facts().name)
    }
}

impl Machine {
    /// `None` if the linker cannot link for it yet.
    pub fn of(architecture: Architecture) -> Option<&'static Self> {
        match architecture {
            Architecture::X86_64 => Some(&x86_64::MACHINE),
            Architecture::AArch64 => Some(&aarch64::MACHINE),
            Architecture::Arm => None,
            Architecture::RiscV32 | Architecture::RiscV64 => None,
        }
    }

    pub fn all() -> impl Iterator<Item = &'static Self> {
        Architecture::ALL.into_iter().filter_map(Self::of)
    }

    /// That of an ELF file, if it is one of ours.
    pub fn of_file(bytes: &[u8]) -> Option<&'static Self> {
        Self::all().find(|machine| machine.owns(bytes))
    }

    /// Whether `bytes` are an ELF file for this machine.
    pub fn owns(&self, bytes: &[u8]) -> bool {
        const LITTLE_ENDIAN_64: &[u8] = b"\x7fELF\x02\x01";
        bytes.starts_with(LITTLE_ENDIAN_64) && bytes.get(18..20) == Some(&self.number.to_le_bytes())
    }

    pub fn facts(&self) -> &'static Facts {
        crate::arch::facts(self.architecture)
    }

    /// `None` if ELF cannot express it on this machine.
    pub fn relocation_type(&self, kind: RelocationKind) -> Option<u32> {
        self.relocations.iter().find(|row| row.1 == kind).map(|row| row.0)
    }
}

#[cfg(test)]
mod tests {
    use super::Machine;
    use object::elf;

    /// Static libraries and `--emit-relocs` depend on this.
    #[test]
    fn a_type_survives_translation() {
        for machine in Machine::all() {
            for &(number, _) in machine.relocations {
                // The psABI has made this another name for `R_X86_64_GOT64`.
                if (machine.number, number) != (elf::EM_X86_64, elf::R_X86_64_GOTPLT64) {
                    assert_eq!(machine.relocation_type(machine.kinds.get(number)), Some(number));
                }
            }
        }
    }
}
