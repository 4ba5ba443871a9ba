//! Writes the compiler's object as a relocatable ELF file, for another linker to read.

use super::arch::Machine;
use super::attributes::{self, Attributes, Described};
use super::encoding;
use super::input::relocations::store_addend;
use super::options::ElfOptions;
use crate::input::Family;
use crate::object::Group;
use crate::put::Put;
use crate::section_flags::SectionFlags;
use crate::{
    Binding, Contents, Error, Object, Result, Section, SectionKind, Symbol, SymbolKind, SymbolValue,
};
use brine_platform::relocation::RelocationKind;
use object::read::elf::{FileHeader, SectionHeader};
use object::write::{self, SectionId, SymbolId, SymbolSection};
use object::{
    Architecture, BinaryFormat, LittleEndian as Le, Object as _, ObjectSection as _,
    RelocationFlags, SymbolFlags, SymbolScope, elf,
};
use std::collections::{BTreeMap, BTreeSet};
use std::mem::offset_of;

/// Leads from any thread-local block into the kernel's addresses. A debugger then says that it
/// cannot read the variable, where an offset of zero would show another.
const UNREADABLE_OFFSET: u64 = 1 << 55;

/// `model` is any object file of the same target.
pub fn write(
    source: &Object,
    groups: &[Group],
    options: &ElfOptions,
    model: &[u8],
) -> Result<Vec<u8>> {
    let machine = options.machine;
    let model = object::File::parse(model).map_err(unwritable)?;
    let mut file = write::Object::new(BinaryFormat::Elf, model.architecture(), model.endianness());
    file.flags = model.flags();
    let is_attributes =
        |it: &Section| machine.attributes.is_some_and(|rules| it.name == rules.section);
    let attributes = source.sections.iter().filter(|it| is_attributes(it));
    let attributes = add_attributes(&mut file, attributes, options)?;
    let add = |section| match attributes {
        Some(merged) if is_attributes(section) => merged,
        _ => add_section(&mut file, section, machine),
    };
    let sections: Vec<_> = source.sections.iter().map(add).collect();
    // Pairs of some code and its `.ARM.exidx`.
    let indices = source.sections.iter().zip(0..);
    let indices = indices.filter_map(|(it, index)| Some((source.code_indexed_by(it)?, index)));
    let indices: BTreeSet<(u32, u32)> = indices.collect();
    // Without this, GNU ld makes the stack executable.
    file.add_section(Vec::new(), b".note.GNU-stack".into(), object::SectionKind::Other);
    let symbols = add_symbols(&mut file, &source.symbols, &sections)?;
    for group in groups {
        let index_of = |&code: &u32| indices.range((code, 0)..(code + 1, 0)).map(|pair| pair.1);
        let mut members = BTreeSet::from_iter(group.sections.iter().flat_map(index_of));
        members.extend(&group.sections);
        let members = members.into_iter().map(|index| sections[index as usize]);
        add_group(&mut file, &group.signature, members.collect());
    }
    for (section, &id) in source.sections.iter().zip(&sections) {
        // Linkers expect a thread-local access just before the call that belongs to it.
        let mut relocations = section.relocations.clone();
        relocations.sort_by_key(|relocation| relocation.offset);
        for relocation in relocations {
            if relocation.kind == RelocationKind::BLOCK_OFFSET_64
                && section.kind == SectionKind::Debug
                && !machine.debug_block_offsets_are_portable
            {
                let field = &mut file.section_mut(id).data_mut()[relocation.offset as usize..];
                relocation.kind.field.store(field, UNREADABLE_OFFSET);
                continue;
            }
            let r_type = machine.relocation_type(relocation.kind);
            let r_type =
                r_type.ok_or_else(|| unwritable(format!("ELF lacks {:?}", relocation.kind)))?;
            let mut addend = relocation.addend;
            if !machine.has_addends {
                let field = &mut file.section_mut(id).data_mut()[relocation.offset as usize..];
                if !store_addend(relocation.kind.field, field, std::mem::take(&mut addend)) {
                    let addend = relocation.addend;
                    return Err(unwritable(format!("{:?} cannot hold {addend}", relocation.kind)));
                }
            }
            let relocation = write::Relocation {
                offset: relocation.offset,
                symbol: symbols[relocation.symbol as usize],
                addend,
                flags: RelocationFlags::Elf { r_type },
            };
            file.add_relocation(id, relocation).map_err(unwritable)?;
        }
    }
    let mut bytes = Vec::new();
    file.emit(&mut bytes).map_err(unwritable)?;
    if !indices.is_empty() {
        let pairs = indices.iter().map(|pair| [pair.0, pair.1].map(|it| sections[it as usize]));
        link_indices(&mut bytes, pairs, sections.iter().copied().chain(attributes).collect())?;
    }
    if matches!(model.architecture(), Architecture::Riscv32 | Architecture::Riscv64) {
        drop_symbols_of_marks(&mut bytes)?;
    }
    Ok(bytes)
}

/// RISC-V's marks for relaxation must name the null symbol, which the `object` crate cannot. GNU ld
/// would otherwise align the symbol, and not the place of the mark.
fn drop_symbols_of_marks(file: &mut [u8]) -> Result<()> {
    let written = object::File::parse(&*file).map_err(unwritable)?;
    let word = if written.is_64() { 8 } else { 4 };
    let tables = written.sections().filter(|it| it.name().is_ok_and(|it| it.starts_with(".rela")));
    let tables: Vec<_> = tables.filter_map(|it| it.file_range()).collect();
    for (start, size) in tables {
        for entry in file[start as usize..][..size as usize].chunks_exact_mut(3 * word) {
            // The type is the first byte of `r_info`, and the symbol is among the others.
            if let elf::R_RISCV_ALIGN | elf::R_RISCV_RELAX = entry[word].into() {
                entry[word + 1..2 * word].fill(0);
            }
        }
    }
    Ok(())
}

/// An object may have only one section of build attributes, and assembly text brings its own.
fn add_attributes<'s>(
    file: &mut write::Object,
    sections: impl Iterator<Item = &'s Section<'s>>,
    options: &ElfOptions,
) -> Result<Option<SectionId>> {
    let Some(rules) = options.machine.attributes else { return Ok(None) };
    let mut described = Vec::new();
    for section in sections {
        if let Contents::Bytes(bytes) = &section.contents {
            let (name, attributes) = ("the Rust code".into(), Attributes::read(bytes, rules)?);
            described.push(Described { name, e_flags: None, attributes, has_code: false });
        }
    }
    if described.is_empty() {
        return Ok(None);
    }
    let bytes = (rules.merge)(&described, options)?.attributes.to_bytes(rules);
    let kind = object::SectionKind::Elf(attributes::SECTION_TYPE);
    let id = file.add_section(Vec::new(), rules.section.into(), kind);
    file.section_mut(id).set_data(bytes, 1);
    Ok(Some(id))
}

/// Gives each `.ARM.exidx` in the written `file` the `sh_link` of its code, which the `object` crate
/// cannot. That crate keeps the order of `added`, among tables of its own.
fn link_indices(
    file: &mut [u8],
    pairs: impl Iterator<Item = [SectionId; 2]>,
    added: BTreeSet<SectionId>,
) -> Result<()> {
    type Header = elf::SectionHeader32<Le>;
    let header = elf::FileHeader32::<Le>::parse(&*file).map_err(unwritable)?;
    let table = header.e_shoff(Le) as usize;
    let headers = header.section_headers(Le, &*file).map_err(unwritable)?.iter().enumerate();
    let given = headers
        .filter(|(_, it)| !matches!(it.sh_type(Le), elf::SHT_NULL | elf::SHT_GROUP | elf::SHT_REL));
    let numbers: BTreeMap<_, _> = added.into_iter().zip(given.map(|(number, _)| number)).collect();
    for [code, index] in pairs {
        let field = table + numbers[&index] * size_of::<Header>() + offset_of!(Header, sh_link);
        (&mut file[field..]).u32(numbers[&code] as u32);
    }
    Ok(())
}

fn add_group(file: &mut write::Object, signature: &str, sections: Vec<SectionId>) {
    for &id in &sections {
        if let object::SectionFlags::Elf { sh_flags } = &mut file.section_mut(id).flags {
            *sh_flags |= u64::from(elf::SHF_GROUP);
        }
    }
    let symbol = file.add_symbol(write::Symbol {
        name: signature.into(),
        value: 0,
        size: 0,
        kind: object::SymbolKind::Label,
        scope: SymbolScope::Compilation,
        weak: false,
        section: SymbolSection::Absolute,
        flags: SymbolFlags::None,
    });
    file.add_comdat(write::Comdat { kind: object::ComdatKind::Any, symbol, sections });
}

fn add_section<'a>(
    file: &mut write::Object<'a>,
    source: &'a Section,
    machine: &Machine,
) -> SectionId {
    let mut flags = SectionFlags::of(source) - (SectionFlags::MERGEABLE | SectionFlags::STRINGS);
    let is_index = Family::of(source.name.as_bytes(), flags) == Family::UnwindIndex;
    flags.set(SectionFlags::DEPENDENT, is_index);
    let array = encoding::ARRAYS.iter().find(|row| source.name.as_bytes().starts_with(row.0));
    let kind = match (encoding::sh_type(flags), array) {
        _ if is_index => object::SectionKind::Elf(elf::SHT_ARM_EXIDX),
        (elf::SHT_NOBITS, _) => object::SectionKind::UninitializedData,
        (_, Some(&(_, sh_type))) | (sh_type, None) => object::SectionKind::Elf(sh_type),
    };
    let is_large = [".lrodata.", ".ldata.", ".lbss."].iter().any(|it| source.name.starts_with(it));
    let sh_flags = encoding::sh_flags(flags) | if is_large { machine.large_data_flag } else { 0 };
    let id = file.add_section(Vec::new(), source.name.as_bytes().into(), kind);
    let section = file.section_mut(id);
    section.flags = object::SectionFlags::Elf { sh_flags: sh_flags.into() };
    let align = source.align.max(1);
    match &source.contents {
        Contents::Bytes(bytes) => section.set_data(&**bytes, align),
        Contents::Zeros(size) => _ = section.append_bss(*size, align),
    }
    id
}

/// A name that assembly text defines and Rust declares gets one entry. GNU ld would move it once for
/// each when it relaxes.
fn add_symbols(
    file: &mut write::Object,
    symbols: &[Symbol],
    sections: &[SectionId],
) -> Result<Vec<SymbolId>> {
    let is_undefined = |symbol: &Symbol| matches!(symbol.value, SymbolValue::Undefined);
    let (mut ids, mut defined) = (vec![None; symbols.len()], BTreeMap::new());
    for (symbol, id) in symbols.iter().zip(&mut ids).filter(|it| !is_undefined(it.0)) {
        let added = *id.insert(add_symbol(file, symbol, sections)?);
        if symbol.binding != Binding::Local {
            defined.insert(&symbol.name, added);
        }
    }
    let id_of = |(symbol, id): (&Symbol, Option<SymbolId>)| {
        let known = id.or_else(|| defined.get(&symbol.name).copied());
        known.map_or_else(|| add_symbol(file, symbol, sections), Ok)
    };
    symbols.iter().zip(ids).map(id_of).collect()
}

fn add_symbol(
    file: &mut write::Object,
    source: &Symbol,
    sections: &[SectionId],
) -> Result<SymbolId> {
    let (section, value) = match source.value {
        SymbolValue::Section { section, offset: 0 } if source.kind == SymbolKind::Section => {
            return Ok(file.section_symbol(sections[section as usize]));
        }
        SymbolValue::Section { section, offset } => {
            (SymbolSection::Section(sections[section as usize]), offset)
        }
        SymbolValue::Absolute(value) => (SymbolSection::Absolute, value),
        SymbolValue::Undefined => (SymbolSection::Undefined, 0),
    };
    // ELF's symbol for a section stands only at its start.
    let kind = if source.kind == SymbolKind::Section { SymbolKind::Unknown } else { source.kind };
    let st_info = encoding::st_bind(source.binding) << 4 | encoding::st_type(kind);
    let st_other = encoding::st_visibility(source.visibility);
    let is_local = source.binding == Binding::Local;
    Ok(file.add_symbol(write::Symbol {
        name: source.name.as_bytes().into(),
        value,
        size: source.size,
        // The flags say what it really is.
        kind: object::SymbolKind::Data,
        scope: if is_local { SymbolScope::Compilation } else { SymbolScope::Dynamic },
        weak: source.binding == Binding::Weak,
        section,
        flags: SymbolFlags::Elf { st_info, st_other },
    }))
}

fn unwritable(cause: impl std::fmt::Display) -> Error {
    Error::new(format!("cannot write the static library's object: {cause}"))
        .help("this is a bug in brine; please report it")
}
