//! Output sections: which input sections each holds, and in what order they all come.

use crate::Options;
use crate::input::SectionRef;
use crate::input::family::{Family, has_stem};
use crate::program::Program;
use object::elf::{self, SHF_ALLOC, SHF_EXECINSTR, SHF_TLS, SHF_WRITE};
use rustc_hash::FxHashMap;

pub struct OutputSection<'a> {
    pub name: &'a [u8],
    /// `SHT_*`.
    pub kind: u32,
    /// `SHF_*`.
    pub flags: u32,
    pub entry_size: u32,
    pub align: u64,
    pub content: Content,
    pub size: u64,
    /// Zero if it is not loaded.
    pub address: u64,
    pub file_offset: u64,
}

pub enum Content {
    Inputs(Vec<SectionRef>),
    Table(Table),
}

/// The sections that the linker computes.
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
    PltRelocations,
    FrameIndex,
    Plt,
    Dynamic,
    Got,
    PltGot,
    Symbols,
    Strings,
    SectionNames,
}

/// The parts of the image, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Region {
    Notes,
    ReadOnly,
    Code,
    WritableCode,
    ThreadData,
    ThreadZeros,
    /// Written by the loader, and then protected.
    Relocated,
    Data,
    Zeros,
    Unloaded,
    SymbolTables,
}

impl Table {
    pub const ALL: [Self; 19] = [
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
        Self::PltRelocations,
        Self::FrameIndex,
        Self::Plt,
        Self::Dynamic,
        Self::Got,
        Self::PltGot,
        Self::Symbols,
        Self::Strings,
        Self::SectionNames,
    ];

    pub fn section(self, size: u64) -> OutputSection<'static> {
        const DATA: u32 = SHF_ALLOC | SHF_WRITE;
        let (name, kind, flags, align, entry_size) = match self {
            Self::Interpreter => (".interp", elf::SHT_PROGBITS, SHF_ALLOC, 1, 0),
            Self::BuildId => (".note.gnu.build-id", elf::SHT_NOTE, SHF_ALLOC, 4, 0),
            Self::GnuHash => (".gnu.hash", elf::SHT_GNU_HASH, SHF_ALLOC, 8, 0),
            Self::SysvHash => (".hash", elf::SHT_HASH, SHF_ALLOC, 4, 4),
            Self::DynamicSymbols => (".dynsym", elf::SHT_DYNSYM, SHF_ALLOC, 8, 24),
            Self::DynamicStrings => (".dynstr", elf::SHT_STRTAB, SHF_ALLOC, 1, 0),
            Self::SymbolVersions => (".gnu.version", elf::SHT_GNU_VERSYM, SHF_ALLOC, 2, 2),
            Self::DefinedVersions => (".gnu.version_d", elf::SHT_GNU_VERDEF, SHF_ALLOC, 4, 0),
            Self::NeededVersions => (".gnu.version_r", elf::SHT_GNU_VERNEED, SHF_ALLOC, 4, 0),
            Self::Relocations => (".rela.dyn", elf::SHT_RELA, SHF_ALLOC, 8, 24),
            Self::PltRelocations => (".rela.plt", elf::SHT_RELA, SHF_ALLOC, 8, 24),
            Self::FrameIndex => (".eh_frame_hdr", elf::SHT_PROGBITS, SHF_ALLOC, 4, 0),
            Self::Plt => (".plt", elf::SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR, 16, 0),
            Self::Dynamic => (".dynamic", elf::SHT_DYNAMIC, DATA, 8, 16),
            Self::Got => (".got", elf::SHT_PROGBITS, DATA, 8, 8),
            Self::PltGot => (".got.plt", elf::SHT_PROGBITS, DATA, 8, 8),
            Self::Symbols => (".symtab", elf::SHT_SYMTAB, 0, 8, 24),
            Self::Strings => (".strtab", elf::SHT_STRTAB, 0, 1, 0),
            Self::SectionNames => (".shstrtab", elf::SHT_STRTAB, 0, 1, 0),
        };
        let (name, content) = (name.as_bytes(), Content::Table(self));
        let (address, file_offset) = (0, 0);
        OutputSection { name, kind, flags, entry_size, align, content, size, address, file_offset }
    }
}

impl OutputSection<'_> {
    pub fn has(&self, flag: u32) -> bool {
        self.flags & flag != 0
    }

    pub fn is_in_file(&self) -> bool {
        self.kind != elf::SHT_NOBITS
    }

    pub fn region(&self, options: &Options) -> Region {
        match self.content {
            Content::Table(Table::Symbols | Table::Strings | Table::SectionNames) => {
                Region::SymbolTables
            }
            Content::Table(Table::Interpreter) => Region::Notes,
            Content::Table(Table::Dynamic | Table::Got) => Region::Relocated,
            Content::Table(Table::PltGot) if options.bind_now => Region::Relocated,
            _ if !self.has(SHF_ALLOC) => Region::Unloaded,
            _ if self.has(SHF_TLS) && self.is_in_file() => Region::ThreadData,
            _ if self.has(SHF_TLS) => Region::ThreadZeros,
            _ if self.has(SHF_EXECINSTR) && self.has(SHF_WRITE) => Region::WritableCode,
            _ if self.has(SHF_EXECINSTR) => Region::Code,
            _ if !self.has(SHF_WRITE) && self.kind == elf::SHT_NOTE => Region::Notes,
            _ if !self.has(SHF_WRITE) => Region::ReadOnly,
            _ if !self.is_in_file() => Region::Zeros,
            _ if self.name == b".data.rel.ro" || array_kind(self.name).is_some() => {
                Region::Relocated
            }
            _ => Region::Data,
        }
    }
}

fn array_kind(name: &[u8]) -> Option<u32> {
    match name {
        b".preinit_array" => Some(elf::SHT_PREINIT_ARRAY),
        b".init_array" => Some(elf::SHT_INIT_ARRAY),
        b".fini_array" => Some(elf::SHT_FINI_ARRAY),
        _ => None,
    }
}

/// Groups the live sections, keeping link order. Sizes and addresses are left to the layout.
pub fn gather<'a>(program: &Program<'a>) -> Vec<OutputSection<'a>> {
    let mut indices = FxHashMap::default();
    let mut groups: Vec<(&[u8], Vec<SectionRef>)> = Vec::new();
    let mut family_indices = [None; Family::COUNT];
    for &at in &program.live {
        let section = program.section(at);
        let name = section.output_name();
        let mut by_name = || {
            *indices.entry((name, section.has(SHF_ALLOC))).or_insert_with(|| {
                groups.push((name, Vec::new()));
                groups.len() - 1
            })
        };
        let index = match section.family {
            Family::Other => by_name(),
            family => *family_indices[family as usize].get_or_insert_with(by_name),
        };
        groups[index].1.push(at);
    }
    groups.into_iter().map(|(name, members)| combine(program, name, members)).collect()
}

fn combine<'a>(
    program: &Program<'a>,
    name: &'a [u8],
    mut members: Vec<SectionRef>,
) -> OutputSection<'a> {
    if name == b".text" {
        members.sort_by_cached_key(|&at| program.section(at).family == Family::ColdText);
    } else if array_kind(name).is_some() {
        members.sort_by_cached_key(|&at| priority(program.section(at).name));
    }
    let first = program.section(members[0]);
    let (mut flags, mut align, mut kind) = (0, 1, first.kind);
    for section in members.iter().map(|&at| program.section(at)) {
        flags |= section.flags & (SHF_ALLOC | SHF_WRITE | SHF_EXECINSTR | SHF_TLS);
        align = align.max(section.align);
        if section.kind != kind {
            kind = elf::SHT_PROGBITS;
        }
    }
    let kind = match (array_kind(name), kind) {
        (Some(array), _) => array,
        (_, elf::SHT_NOBITS) if flags & (SHF_WRITE | SHF_EXECINSTR) == SHF_WRITE => kind,
        (_, elf::SHT_NOTE) => kind,
        _ => elf::SHT_PROGBITS,
    };
    if name == b".eh_frame" {
        align = 8;
    }
    let mut entry_size = 0;
    if members.len() == 1 && first.has(elf::SHF_MERGE) {
        flags |= first.flags & (elf::SHF_MERGE | elf::SHF_STRINGS);
        entry_size = first.entry_size;
    }
    let (content, size, address, file_offset) = (Content::Inputs(members), 0, 0, 0);
    OutputSection { name, kind, flags, entry_size, align, content, size, address, file_offset }
}

/// `.init_array.N` runs before larger numbers and those with none. `.ctors.N` counts down.
fn priority(name: &[u8]) -> u32 {
    const LAST: u32 = 65535;
    let suffix = name.rsplit(|&byte| byte == b'.').next().unwrap_or_default();
    match std::str::from_utf8(suffix).ok().and_then(|digits| digits.parse().ok()) {
        Some(n) if has_stem(name, b".ctors") || has_stem(name, b".dtors") => LAST.saturating_sub(n),
        Some(n) => n,
        None => LAST + 1,
    }
}
