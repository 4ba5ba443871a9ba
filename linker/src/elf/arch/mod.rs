//! What each processor's supplement to the ELF ABI fixes: type numbers, the procedure linkage table
//! and the layout of thread-locals.

mod aarch64;
pub mod arm;
pub mod riscv;
mod x86_64;

use super::attributes::AttributeRules;
use super::class::Class;
use crate::arch::Facts;
use crate::input::KindTable;
use crate::put::Put;
use brine_platform::Architecture;
use brine_platform::relocation::RelocationKind;
use object::elf;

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
    pub attributes: Option<&'static AttributeRules>,
    /// Whether an image keeps the symbols that mark where code and data begin.
    pub lists_mapping_symbols: bool,

    /// Whether a relocation holds its addend (RELA). Otherwise its field does (REL).
    pub has_addends: bool,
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
    /// How far into a module's block the offsets that `__tls_get_addr` takes begin.
    pub block_offset_bias: u64,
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
    pub fn of(architecture: Architecture) -> &'static Self {
        match architecture {
            Architecture::X86_64 => &x86_64::MACHINE,
            Architecture::AArch64 => &aarch64::MACHINE,
            Architecture::Arm => &arm::MACHINE,
            Architecture::RiscV32 => &riscv::MACHINE_32,
            Architecture::RiscV64 => &riscv::MACHINE_64,
        }
    }

    pub fn all() -> impl Iterator<Item = &'static Self> {
        Architecture::ALL.into_iter().map(Self::of)
    }

    /// That of an ELF file, if it is one of ours.
    pub fn of_file(bytes: &[u8]) -> Option<&'static Self> {
        Self::all().find(|machine| machine.owns(bytes))
    }

    /// Whether `bytes` are an ELF file for this machine.
    pub fn owns(&self, bytes: &[u8]) -> bool {
        bytes.starts_with(&[0x7f, b'E', b'L', b'F', self.class().number(), elf::ELFDATA2LSB])
            && bytes.get(18..20) == Some(&self.number.to_le_bytes())
    }

    /// The `e_flags` of an ELF file for this machine.
    pub fn flags_of_file(&self, bytes: &[u8]) -> Option<u32> {
        let field = bytes.get(24 + 3 * self.class().word() as usize..)?.first_chunk()?;
        self.owns(bytes).then(|| u32::from_le_bytes(*field))
    }

    #[inline]
    pub fn class(&self) -> Class {
        if self.architecture.word_bytes() == 4 { Class::Elf32 } else { Class::Elf64 }
    }

    /// `SHT_RELA` or `SHT_REL`.
    pub fn relocation_section_type(&self) -> u32 {
        if self.has_addends { elf::SHT_RELA } else { elf::SHT_REL }
    }

    pub fn relocation_size(&self) -> u64 {
        self.class().word() * (2 + u64::from(self.has_addends))
    }

    #[inline]
    pub fn put_relocation(
        &self,
        out: &mut impl Put,
        address: u64,
        kind: u32,
        symbol: u32,
        addend: u64,
    ) {
        let class = self.class();
        class.put_word(out, address);
        match class {
            Class::Elf32 => out.u32(symbol << 8 | kind),
            Class::Elf64 => out.u64(u64::from(symbol) << 32 | u64::from(kind)),
        }
        if self.has_addends {
            class.put_word(out, addend);
        }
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
                // The psABIs have made these other names for a type that comes earlier.
                let is_alias = matches!(
                    (machine.number, number),
                    (elf::EM_X86_64, elf::R_X86_64_GOTPLT64)
                        | (elf::EM_RISCV, elf::R_RISCV_CALL)
                        | (elf::EM_ARM, elf::R_ARM_PC24 | elf::R_ARM_PLT32 | elf::R_ARM_V4BX)
                );
                if !is_alias {
                    assert_eq!(machine.relocation_type(machine.kinds.get(number)), Some(number));
                }
            }
        }
    }
}
