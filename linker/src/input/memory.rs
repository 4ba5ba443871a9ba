//! Turns in-memory objects into input objects, copying no contents.

use super::{
    Comdat, Family, InputObject, InputSection, InputSymbol, Rank, Relocations, State, SymbolPlace,
    check_extent, has_version, name_hash,
};
use crate::arena::Arena;
use crate::section_flags::SectionFlags;
use crate::{
    Contents, Error, InputFile, Object, Relocation, Result, Section, SectionKind, Strip, Symbol,
    SymbolValue,
};
use std::borrow::Cow;

pub fn borrow<'a>(source: &'a Object<'a>, rank: Rank, strip: Strip) -> Result<InputObject<'a>> {
    let file = InputFile { path: source.name.clone().into(), member: None, bytes: &[] };
    let sections = source.sections.iter().map(|section| {
        let data = match &section.contents {
            Contents::Bytes(bytes) => &**bytes,
            Contents::Zeros(_) => &[],
        };
        let (data, relocations) = (data.into(), Cow::Borrowed(&*section.relocations));
        read_section(section, section.name.as_bytes(), data, relocations, strip)
    });
    let count = source.sections.len();
    let symbols = source.symbols.iter().map(|it| read_symbol(it, it.name.as_bytes(), count));
    let empty = InputObject {
        parts: &source.parts,
        rebases: &source.rebases,
        ..InputObject::new(file, rank)
    };
    let mut object = fill(empty, sections, symbols)?;
    for (section, index) in object.sections.iter_mut().zip(0..) {
        if section.family == Family::UnwindIndex
            && let Some(code) = source.code_indexed_by(&source.sections[index as usize])
        {
            section.flags |= SectionFlags::DEPENDENT;
            object.dependents.push((code, index));
        }
    }
    // A second copy of any other group is garbage, once its weak symbols have lost.
    for (signature, members) in source.groups() {
        if members.iter().any(|member| member.is_in_table) {
            let sections = members.iter().map(|member| member.section).collect();
            object.comdats.push(Comdat { signature: signature.as_bytes(), sections });
        }
    }
    Ok(object)
}

/// As [`borrow`], for an object that was read from `file` and is needed no longer.
pub fn take<'a>(
    source: Object<'a>,
    file: InputFile<'a>,
    rank: Rank,
    strip: Strip,
    arena: &'a Arena,
) -> Result<InputObject<'a>> {
    let keep = |name: &Cow<'a, str>| match *name {
        Cow::Borrowed(name) => name.as_bytes(),
        Cow::Owned(ref name) => arena.keep(name.as_str()),
    };
    let count = source.sections.len();
    let sections = source.sections.into_iter().map(|mut section| {
        let data = match &mut section.contents {
            Contents::Bytes(bytes) => std::mem::take(bytes),
            Contents::Zeros(_) => Cow::Borrowed(&[][..]),
        };
        let relocations = std::mem::take(&mut section.relocations).into();
        read_section(&section, keep(&section.name), data, relocations, strip)
    });
    let symbols = source.symbols.iter().map(|it| read_symbol(it, keep(&it.name), count));
    fill(InputObject::new(file, rank), sections, symbols)
}

fn fill<'a>(
    mut object: InputObject<'a>,
    sections: impl ExactSizeIterator<Item = Result<InputSection<'a>>>,
    symbols: impl ExactSizeIterator<Item = Result<InputSymbol<'a>>>,
) -> Result<InputObject<'a>> {
    object.sections.reserve_exact(sections.len());
    for section in sections {
        object.sections.push(section.map_err(|error| error.at(&object.file))?);
    }
    object.symbols.reserve_exact(symbols.len());
    for symbol in symbols {
        object.symbols.push(symbol.map_err(|error| error.at(&object.file))?);
    }
    object.forget_discarded();
    Ok(object)
}

fn read_section<'a>(
    source: &Section<'_>,
    name: &'a [u8],
    data: Cow<'a, [u8]>,
    mut relocations: Cow<'a, [Relocation]>,
    strip: Strip,
) -> Result<InputSection<'a>> {
    let size = match source.contents {
        Contents::Bytes(_) => data.len() as u64,
        Contents::Zeros(size) => size,
    };
    check_extent(name, size, source.align)?;
    let flags = SectionFlags::of(source);
    // Rewriting a thread-local access takes the relocation that follows it along.
    if flags.is_code() && !relocations.is_sorted_by_key(|r| r.offset) {
        relocations.to_mut().sort_by_key(|r| r.offset);
    }
    let mut section = InputSection {
        name,
        flags,
        other_flags: 0,
        entry_size: match source.kind {
            SectionKind::Constants(size) => size.into(),
            SectionKind::DebugStrings => 1,
            _ => 0,
        },
        family: Family::of(name, flags),
        state: State::Unreached,
        pattern: None,
        align: source.align,
        size,
        data,
        relocations: Relocations::Decoded(relocations),
    };
    if strip >= Strip::Debug && section.is_debug() {
        section.state = State::Discarded;
    }
    section.reverse_old_constructors();
    Ok(section)
}

fn read_symbol<'a>(
    source: &Symbol<'_>,
    name: &'a [u8],
    section_count: usize,
) -> Result<InputSymbol<'a>> {
    let (place, value) = match source.value {
        SymbolValue::Undefined => (SymbolPlace::Undefined, 0),
        SymbolValue::Absolute(value) => (SymbolPlace::Absolute, value),
        SymbolValue::Section { section, offset } if (section as usize) < section_count => {
            (SymbolPlace::Section(section), offset)
        }
        SymbolValue::Section { .. } => {
            return Err(Error::new(format!("`{}` lies in no section", source.name)));
        }
    };
    Ok(InputSymbol {
        name,
        hash: name_hash(name, source.binding),
        place,
        value,
        size: source.size,
        kind: source.kind,
        binding: source.binding,
        visibility: source.visibility,
        has_version: has_version(name, source.binding),
        ..InputSymbol::ZERO
    })
}
