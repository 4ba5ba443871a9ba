//! Reads what a shared library offers and what it asks for.

use super::object::header;
use crate::elf::arch::Machine;
use crate::elf::class::with_header;
use crate::elf::encoding;
use crate::input::Found;
use crate::input::shared::{LibraryVersions, SharedLibrary, SharedReference, SharedSymbol};
use crate::options::Loading;
use crate::{Error, Result};
use object::read::elf::{Dyn, FileHeader, ProgramHeader, SectionHeader, Sym};
use object::{LittleEndian as Le, SectionIndex, elf};

pub fn read<'a>(found: &Found<'a>, machine: &Machine) -> Result<SharedLibrary<'a>> {
    let Found { file, mode, searched, .. } = found;
    if mode.only_static {
        return Err(Error::new(format!("{file} is a shared library, and the link is static"))
            .help("link the library's `.a` file, or put `-Bdynamic` before it"));
    }
    let short = file.path.file_name().filter(|_| *searched);
    let name = short.unwrap_or(file.path.as_os_str()).as_encoded_bytes();
    with_header!(machine.class(), H => parse::<H>(file.bytes, name, mode.as_needed, machine))
        .map_err(|error| error.at(file))
}

/// `default_name` serves if the library has no `DT_SONAME`.
fn parse<'a, H: FileHeader<Endian = Le>>(
    bytes: &'a [u8],
    default_name: &[u8],
    as_needed: bool,
    machine: &Machine,
) -> Result<SharedLibrary<'a>> {
    let header = header::<H>(bytes, machine)?;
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
    let read_only: Vec<(u64, u64)> =
        read_only.map(|it| (it.p_vaddr(Le).into(), it.p_memsz(Le).into())).collect();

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
            let address: u64 = symbol.st_value(Le).into();
            let section = sections.section(SectionIndex(symbol.st_shndx(Le).into()));
            let section_align = section.map_or(1, |section| section.sh_addralign(Le).into().max(1));
            definitions.push(SharedSymbol {
                name,
                version,
                is_default: !version_index.is_hidden(),
                kind: encoding::symbol_kind(symbol.st_type()),
                address,
                size: symbol.st_size(Le).into(),
                align: 1 << (address | section_align).trailing_zeros(),
                is_protected: symbol.st_visibility() == elf::STV_PROTECTED,
                is_read_only: read_only.iter().any(|&(at, size)| address.wrapping_sub(at) < size),
            });
        }
    }
    let (soname, loading, versions) =
        (soname.to_vec(), Loading::Required, LibraryVersions::default());
    Ok(SharedLibrary {
        soname,
        dependencies,
        as_needed,
        definitions,
        references,
        loading,
        versions,
    })
}
