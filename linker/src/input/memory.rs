//! Views the compiler's in-memory objects as input objects, copying no contents.

use super::elf_object::{SHF_GNU_RETAIN, reverse_old_constructors};
use super::{
    Family, InputObject, InputSection, InputSymbol, Rank, Relocations, State, SymbolPlace,
    check_extent, has_version, name_hash,
};
use crate::{
    Contents, Error, InputFile, Object, Place, Result, Section, SectionKind, Strip, Symbol,
    SymbolKind,
};
use object::elf;
use std::borrow::Cow;

pub fn read<'a>(source: &'a Object<'a>, rank: Rank, strip: Strip) -> Result<InputObject<'a>> {
    let file = InputFile { path: source.name.clone().into(), member: None, bytes: &[] };
    let mut object = InputObject::new(file, rank);
    object.parts = &source.parts;
    object.sections.reserve_exact(source.sections.len());
    for section in &source.sections {
        object.sections.push(read_section(section, strip).map_err(|e| e.at(&source.name))?);
    }
    object.symbols.reserve_exact(source.symbols.len());
    for symbol in &source.symbols {
        let symbol = read_symbol(symbol, source.sections.len());
        object.symbols.push(symbol.map_err(|error| error.at(&source.name))?);
    }
    object.forget_discarded();
    Ok(object)
}

fn read_section<'a>(source: &'a Section<'a>, strip: Strip) -> Result<InputSection<'a>> {
    let (flags, entry_size) = match source.kind {
        SectionKind::Code => (elf::SHF_ALLOC | elf::SHF_EXECINSTR, 0),
        SectionKind::ReadOnly => (elf::SHF_ALLOC, 0),
        SectionKind::Constants(size) => (elf::SHF_ALLOC | elf::SHF_MERGE, size.into()),
        SectionKind::Data => (elf::SHF_ALLOC | elf::SHF_WRITE, 0),
        SectionKind::ThreadLocal => (elf::SHF_ALLOC | elf::SHF_WRITE | elf::SHF_TLS, 0),
        SectionKind::Debug => (0, 0),
        SectionKind::DebugStrings => (elf::SHF_MERGE | elf::SHF_STRINGS, 1),
    };
    let name = source.name.as_bytes();
    let (kind, size, data) = match &source.contents {
        Contents::Bytes(bytes) if name.starts_with(b".note") => {
            (elf::SHT_NOTE, bytes.len() as u64, &**bytes)
        }
        Contents::Bytes(bytes) => (elf::SHT_PROGBITS, bytes.len() as u64, &**bytes),
        Contents::Zeros(size) => (elf::SHT_NOBITS, *size, &[][..]),
    };
    check_extent(name, size, source.align)?;

    // Rewriting a thread-local access takes the relocation that follows it along.
    let mut relocations = Cow::Borrowed(source.relocations.as_slice());
    if source.kind == SectionKind::Code && !relocations.is_sorted_by_key(|r| r.offset) {
        relocations.to_mut().sort_by_key(|r| r.offset);
    }
    let mut section = InputSection {
        name,
        kind,
        flags: if source.retain { flags | SHF_GNU_RETAIN } else { flags },
        entry_size,
        family: Family::of(name, kind, flags),
        state: State::Unreached,
        pattern: None,
        align: source.align,
        size,
        data: data.into(),
        relocations: Relocations::Decoded(relocations),
    };
    if strip >= Strip::Debug && section.is_debug() {
        section.state = State::Discarded;
    }
    reverse_old_constructors(&mut section);
    Ok(section)
}

fn read_symbol<'a>(source: &'a Symbol<'a>, section_count: usize) -> Result<InputSymbol<'a>> {
    let (place, value) = match source.place {
        Place::Undefined => (SymbolPlace::Undefined, 0),
        Place::Absolute(value) => (SymbolPlace::Absolute, value),
        Place::Section { section, offset } if (section as usize) < section_count => {
            (SymbolPlace::Section(section), offset)
        }
        Place::Section { .. } => {
            return Err(Error::new(format!("`{}` lies in no section", source.name)));
        }
    };
    let kind = match source.kind {
        SymbolKind::Unknown => elf::STT_NOTYPE,
        SymbolKind::Function => elf::STT_FUNC,
        SymbolKind::Data => elf::STT_OBJECT,
        SymbolKind::ThreadLocal => elf::STT_TLS,
        SymbolKind::Resolver => elf::STT_GNU_IFUNC,
        SymbolKind::Section => elf::STT_SECTION,
    };
    Ok(InputSymbol {
        name: source.name.as_bytes(),
        hash: name_hash(source.name.as_bytes(), source.binding),
        place,
        value,
        size: source.size,
        kind,
        binding: source.binding,
        visibility: source.visibility,
        has_version: has_version(source.name.as_bytes(), source.binding),
        ..InputSymbol::ZERO
    })
}
