//! Reads what a shared library offers and what it asks for.

use super::elf_object::header;
use crate::macho::Dylib;
use crate::{Architecture, InputFile, Result};
use object::read::elf::{Dyn, FileHeader, ProgramHeader, SectionHeader, Sym};
use object::{LittleEndian as Le, SectionIndex, elf};

pub struct SharedLibrary<'a> {
    /// What the loader is to look for.
    pub soname: Vec<u8>,
    /// The libraries that it needs in turn.
    pub dependencies: Vec<&'a [u8]>,
    pub as_needed: bool,
    pub definitions: Vec<SharedSymbol<'a>>,
    pub references: Vec<SharedReference<'a>>,
    /// Only for Mach-O.
    pub dylib: Dylib,
}

#[derive(Clone, Copy, Default)]
pub struct SharedSymbol<'a> {
    pub name: &'a [u8],
    pub version: Option<&'a [u8]>,
    /// Whether a reference without a version means this one.
    pub is_default: bool,
    /// `STT_*`.
    pub kind: u8,
    pub address: u64,
    pub size: u64,
    pub align: u64,
    /// Whether the library keeps to its own definition, whatever the program does.
    pub is_protected: bool,
    pub is_read_only: bool,
}

pub struct SharedReference<'a> {
    pub name: &'a [u8],
    pub version: Option<&'a [u8]>,
    pub is_weak: bool,
}

impl SharedReference<'_> {
    /// Neither weak nor tied to another library's version, so the link may have to supply it.
    pub fn is_open(&self) -> bool {
        !self.is_weak && self.version.is_none()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SharedRef {
    pub library: u32,
    pub index: u32,
}

/// `default_name` serves if the library has no `DT_SONAME`.
pub fn read<'a>(
    file: &InputFile<'a>,
    default_name: &[u8],
    as_needed: bool,
    architecture: Architecture,
) -> Result<SharedLibrary<'a>> {
    let bytes = file.bytes;
    let header = header(bytes, architecture)?;
    let sections = header.sections(Le, bytes)?;
    let (mut soname, mut dependencies) = (default_name, Vec::new());
    if let Some((entries, strings)) = sections.dynamic(Le, bytes)? {
        let strings = sections.strings(Le, bytes, strings)?;
        for entry in entries {
            match entry.tag32(Le) {
                Some(elf::DT_SONAME) => soname = entry.string(Le, strings)?,
                Some(elf::DT_NEEDED) => dependencies.push(entry.string(Le, strings)?),
                _ => {}
            }
        }
    }
    let read_only = header.program_headers(Le, bytes)?.iter().filter(|segment| {
        matches!(segment.p_type(Le), elf::PT_LOAD | elf::PT_GNU_RELRO)
            && segment.p_flags(Le) & elf::PF_W == 0
    });
    let read_only: Vec<_> = read_only.map(|it| (it.p_vaddr(Le), it.p_memsz(Le))).collect();

    let symbols = sections.symbols(Le, bytes, elf::SHT_DYNSYM)?;
    let versions = sections.versions(Le, bytes)?.unwrap_or_default();
    let mut definitions = Vec::with_capacity(symbols.len());
    let mut references = Vec::new();
    for (index, symbol) in symbols.enumerate().filter(|(_, symbol)| !symbol.is_local()) {
        let name = symbol.name(Le, symbols.strings())?;
        let version_index = versions.version_index(Le, index);
        let version = versions.version(version_index)?.map(|version| version.name());
        if symbol.is_undefined(Le) {
            references.push(SharedReference { name, version, is_weak: symbol.is_weak() });
        } else if !version_index.is_local() {
            let address = symbol.st_value(Le);
            let section = sections.section(SectionIndex(symbol.st_shndx(Le).into()));
            let section_align = section.map_or(1, |section| section.sh_addralign(Le).max(1));
            definitions.push(SharedSymbol {
                name,
                version,
                is_default: !version_index.is_hidden(),
                kind: symbol.st_type(),
                address,
                size: symbol.st_size(Le),
                align: 1 << (address | section_align).trailing_zeros(),
                is_protected: symbol.st_visibility() == elf::STV_PROTECTED,
                is_read_only: read_only.iter().any(|&(at, size)| address.wrapping_sub(at) < size),
            });
        }
    }
    let (soname, dylib) = (soname.to_vec(), Dylib::default());
    Ok(SharedLibrary { soname, dependencies, as_needed, definitions, references, dylib })
}
