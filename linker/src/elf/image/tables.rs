//! The sections whose contents the linker computes.

use crate::elf::arch::Machine;
use crate::elf::{attributes, encoding};
use crate::input::InputSection;
use crate::section_flags::SectionFlags;
use object::elf;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Table {
    Interpreter,
    BuildId,
    GnuHash,
    SysvHash,
    DynamicSymbols,
    DynamicStrings,
    SymbolVersions,
    DefinedVersions,
    NeededVersions,
    Relocations,
    PackedRelocations,
    PltRelocations,
    FrameIndex,
    UnwindIndex,
    Plt,
    Dynamic,
    Got,
    PltGot,
    Attributes,
    Symbols,
    Strings,
    SectionNames,
}

impl Table {
    pub const ALL: [Self; 22] = [
        Self::Interpreter,
        Self::BuildId,
        Self::GnuHash,
        Self::SysvHash,
        Self::DynamicSymbols,
        Self::DynamicStrings,
        Self::SymbolVersions,
        Self::DefinedVersions,
        Self::NeededVersions,
        Self::Relocations,
        Self::PackedRelocations,
        Self::PltRelocations,
        Self::FrameIndex,
        Self::UnwindIndex,
        Self::Plt,
        Self::Dynamic,
        Self::Got,
        Self::PltGot,
        Self::Attributes,
        Self::Symbols,
        Self::Strings,
        Self::SectionNames,
    ];

    /// The room for the table, as a section of the linker's own.
    pub fn section(self, size: u64, machine: &Machine, is_dynamic: bool) -> InputSection<'static> {
        let (name, kind, flags, align, entry_size) = self.header(machine, is_dynamic);
        let flags = flags | encoding::section_flags(kind, 0);
        let empty = InputSection::with_bytes(name.as_bytes(), flags, align, Vec::new());
        InputSection { entry_size: entry_size as u32, size, ..empty }
    }

    /// `SHT_*`.
    pub fn section_type(self, machine: &Machine) -> u32 {
        self.header(machine, false).1
    }

    /// The name, the type, the flags, the alignment and the size of an entry.
    fn header(
        self,
        machine: &Machine,
        is_dynamic: bool,
    ) -> (&'static str, u32, SectionFlags, u64, u64) {
        const UNLOADED: SectionFlags = SectionFlags::empty();
        const LOADED: SectionFlags = SectionFlags::LOADED;
        const DATA: SectionFlags = SectionFlags::LOADED_DATA;
        let (word, symbol) = (machine.class().word(), machine.class().symbol_size());
        let relocations = |rela, rel| {
            let name = if machine.has_addends { rela } else { rel };
            (name, machine.relocation_section_type(), LOADED, word, machine.relocation_size())
        };
        match self {
            Self::Interpreter => (".interp", elf::SHT_PROGBITS, LOADED, 1, 0),
            Self::BuildId => (".note.gnu.build-id", elf::SHT_NOTE, LOADED, 4, 0),
            Self::GnuHash => (".gnu.hash", elf::SHT_GNU_HASH, LOADED, word, 0),
            Self::SysvHash => (".hash", elf::SHT_HASH, LOADED, 4, 4),
            Self::DynamicSymbols => (".dynsym", elf::SHT_DYNSYM, LOADED, word, symbol),
            Self::DynamicStrings => (".dynstr", elf::SHT_STRTAB, LOADED, 1, 0),
            Self::SymbolVersions => (".gnu.version", elf::SHT_GNU_VERSYM, LOADED, 2, 2),
            Self::DefinedVersions => (".gnu.version_d", elf::SHT_GNU_VERDEF, LOADED, 4, 0),
            Self::NeededVersions => (".gnu.version_r", elf::SHT_GNU_VERNEED, LOADED, 4, 0),
            Self::Relocations => relocations(".rela.dyn", ".rel.dyn"),
            Self::PackedRelocations => (".relr.dyn", elf::SHT_RELR, LOADED, word, word),
            Self::PltRelocations if is_dynamic => relocations(".rela.plt", ".rel.plt"),
            Self::PltRelocations => relocations(".rela.iplt", ".rel.iplt"),
            Self::FrameIndex => (".eh_frame_hdr", elf::SHT_PROGBITS, LOADED, 4, 0),
            Self::UnwindIndex => (".ARM.exidx", elf::SHT_ARM_EXIDX, LOADED, 4, 0),
            Self::Plt => (".plt", elf::SHT_PROGBITS, SectionFlags::LOADED_CODE, 16, 0),
            Self::Dynamic => (".dynamic", elf::SHT_DYNAMIC, DATA, word, 2 * word),
            Self::Got => (".got", elf::SHT_PROGBITS, DATA, word, word),
            Self::PltGot => (".got.plt", elf::SHT_PROGBITS, DATA, word, word),
            Self::Attributes => {
                let name = machine.attributes.map_or("", |rules| rules.section);
                (name, attributes::SECTION_TYPE, UNLOADED, 1, 0)
            }
            Self::Symbols => (".symtab", elf::SHT_SYMTAB, UNLOADED, word, symbol),
            Self::Strings => (".strtab", elf::SHT_STRTAB, UNLOADED, 1, 0),
            Self::SectionNames => (".shstrtab", elf::SHT_STRTAB, UNLOADED, 1, 0),
        }
    }

    /// Whether the program's own code goes through it, so that no script may discard it.
    pub fn is_essential(self) -> bool {
        matches!(self, Self::Plt | Self::Got | Self::PltGot)
    }

    /// Whether it describes the file, and comes last whatever a script says.
    pub fn is_last(self) -> bool {
        matches!(self, Self::Symbols | Self::Strings | Self::SectionNames)
    }
}
