//! ELF's numbers for what the neutral forms say about sections and symbols, in both directions.

use crate::section_flags::SectionFlags;
use crate::{Binding, SymbolKind, Visibility};
use object::elf;

const SHF_GNU_RETAIN: u32 = 1 << 21;

const FLAGS: [(u32, SectionFlags); 10] = [
    (elf::SHF_ALLOC, SectionFlags::LOADED),
    (elf::SHF_WRITE, SectionFlags::WRITABLE),
    (elf::SHF_EXECINSTR, SectionFlags::CODE),
    (elf::SHF_TLS, SectionFlags::THREAD_LOCAL),
    (elf::SHF_MERGE, SectionFlags::MERGEABLE),
    (elf::SHF_STRINGS, SectionFlags::STRINGS),
    (elf::SHF_LINK_ORDER, SectionFlags::DEPENDENT),
    (SHF_GNU_RETAIN, SectionFlags::RETAINED),
    (elf::SHF_GROUP, SectionFlags::GROUPED),
    (elf::SHF_EXCLUDE, SectionFlags::EXCLUDED),
];

/// From `sh_type` and `sh_flags`.
#[inline]
pub fn section_flags(sh_type: u32, sh_flags: u32) -> SectionFlags {
    let by_type = match sh_type {
        elf::SHT_NOBITS => SectionFlags::ZEROS,
        elf::SHT_NOTE => SectionFlags::NOTE,
        elf::SHT_INIT_ARRAY | elf::SHT_FINI_ARRAY | elf::SHT_PREINIT_ARRAY => {
            SectionFlags::CALLED_BY_LOADER
        }
        _ => SectionFlags::empty(),
    };
    FLAGS.iter().filter(|row| sh_flags & row.0 != 0).fold(by_type, |all, row| all | row.1)
}

/// The bits of `sh_flags` that [`section_flags`] leaves out.
#[inline]
pub fn other_flags(sh_flags: u32) -> u32 {
    FLAGS.iter().fold(sh_flags, |rest, row| rest & !row.0)
}

pub fn sh_flags(flags: SectionFlags) -> u32 {
    FLAGS.iter().filter(|row| flags.contains(row.1)).fold(0, |all, row| all | row.0)
}

/// That of a section whose name does not make it an [`array_type`].
pub fn sh_type(flags: SectionFlags) -> u32 {
    if flags.contains(SectionFlags::ZEROS) {
        elf::SHT_NOBITS
    } else if flags.contains(SectionFlags::NOTE) {
        elf::SHT_NOTE
    } else {
        elf::SHT_PROGBITS
    }
}

/// The sections that list functions for the loader to call.
pub const ARRAYS: [(&[u8], u32); 3] = [
    (b".preinit_array", elf::SHT_PREINIT_ARRAY),
    (b".init_array", elf::SHT_INIT_ARRAY),
    (b".fini_array", elf::SHT_FINI_ARRAY),
];

pub fn array_type(name: &[u8]) -> Option<u32> {
    ARRAYS.iter().find(|row| row.0 == name).map(|row| row.1)
}

#[inline]
pub fn symbol_kind(st_type: u8) -> SymbolKind {
    match st_type {
        elf::STT_OBJECT | elf::STT_COMMON => SymbolKind::Data,
        elf::STT_FUNC => SymbolKind::Function,
        elf::STT_SECTION => SymbolKind::Section,
        elf::STT_FILE => SymbolKind::File,
        elf::STT_TLS => SymbolKind::ThreadLocal,
        elf::STT_GNU_IFUNC => SymbolKind::Resolver,
        _ => SymbolKind::Unknown,
    }
}

#[inline]
pub fn st_type(kind: SymbolKind) -> u8 {
    match kind {
        SymbolKind::Unknown => elf::STT_NOTYPE,
        SymbolKind::Data => elf::STT_OBJECT,
        SymbolKind::Function => elf::STT_FUNC,
        SymbolKind::Section => elf::STT_SECTION,
        SymbolKind::File => elf::STT_FILE,
        SymbolKind::ThreadLocal => elf::STT_TLS,
        SymbolKind::Resolver => elf::STT_GNU_IFUNC,
    }
}

#[inline]
pub fn st_bind(binding: Binding) -> u8 {
    match binding {
        Binding::Local => elf::STB_LOCAL,
        Binding::Global => elf::STB_GLOBAL,
        Binding::Weak => elf::STB_WEAK,
    }
}

#[inline]
pub fn st_visibility(visibility: Visibility) -> u8 {
    match visibility {
        Visibility::Default => elf::STV_DEFAULT,
        Visibility::Protected => elf::STV_PROTECTED,
        Visibility::Hidden => elf::STV_HIDDEN,
    }
}
