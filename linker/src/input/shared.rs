//! Reads what a shared library offers and what it asks for.

use super::elf_object::header;
use crate::macho::Dylib;
use crate::{Architecture, InputFile, Result};
use object::read::elf::{Dyn, FileHeader, SectionHeader, Sym};
use object::{LittleEndian as Le, SectionIndex, elf};

pub struct SharedLibrary<'a> {
    /// What the loader is to look for.
    pub soname: Vec<u8>,
    /// Its place on the link line.
    pub input: u32,
    pub as_needed: bool,
    pub definitions: Vec<SharedSymbol<'a>>,
    pub references: Vec<SharedReference<'a>>,
    /// Only for Mach-O.
    pub dylib: Dylib,
}

#[derive(Clone, Copy)]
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
}

pub struct SharedReference<'a> {
    pub name: &'a [u8],
    /// Neither weak nor tied to another library's version, so an archive may have to supply it.
    pub is_open: bool,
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
    input: u32,
    as_needed: bool,
    architecture: Architecture,
) -> Result<SharedLibrary<'a>> {
    let bytes = file.bytes;
    let sections = header(bytes, architecture)?.sections(Le, bytes)?;
    let mut soname = default_name;
    if let Some((entries, strings)) = sections.dynamic(Le, bytes)?
        && let Some(entry) = entries.iter().find(|e| e.tag32(Le) == Some(elf::DT_SONAME))
    {
        soname = entry.string(Le, sections.strings(Le, bytes, strings)?)?;
    }

    let symbols = sections.symbols(Le, bytes, elf::SHT_DYNSYM)?;
    let versions = sections.versions(Le, bytes)?.unwrap_or_default();
    let mut definitions = Vec::with_capacity(symbols.len());
    let mut references = Vec::new();
    for (index, symbol) in symbols.enumerate().filter(|(_, symbol)| !symbol.is_local()) {
        let name = symbol.name(Le, symbols.strings())?;
        let version_index = versions.version_index(Le, index);
        let version = versions.version(version_index)?.map(|version| version.name());
        if symbol.is_undefined(Le) {
            let is_open = !symbol.is_weak() && version.is_none();
            references.push(SharedReference { name, is_open });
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
            });
        }
    }
    let (soname, dylib) = (soname.to_vec(), Dylib::default());
    Ok(SharedLibrary { soname, input, as_needed, definitions, references, dylib })
}
