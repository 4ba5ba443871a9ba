//! Writes the compiler's object as a relocatable ELF file, for another linker to read.

use super::arch::Machine;
use super::encoding;
use crate::object::Group;
use crate::section_flags::SectionFlags;
use crate::{
    Binding, Contents, Error, Object, Result, Section, SectionKind, Symbol, SymbolKind, SymbolValue,
};
use brine_platform::relocation::RelocationKind;
use object::write::{self, SectionId, SymbolId, SymbolSection};
use object::{BinaryFormat, Object as _, RelocationFlags, SymbolFlags, SymbolScope, elf};

/// Leads from any thread-local block into the kernel's addresses. A debugger then says that it
/// cannot read the variable, where an offset of zero would show another.
const UNREADABLE_OFFSET: u64 = 1 << 55;

/// `model` is any object file of the same target.
pub fn write(
    source: &Object,
    groups: &[Group],
    machine: &Machine,
    model: &[u8],
) -> Result<Vec<u8>> {
    let model = object::File::parse(model).map_err(unwritable)?;
    let mut file = write::Object::new(BinaryFormat::Elf, model.architecture(), model.endianness());
    let sections: Vec<_> =
        source.sections.iter().map(|s| add_section(&mut file, s, machine)).collect();
    // Without this, GNU ld makes the stack executable.
    file.add_section(Vec::new(), b".note.GNU-stack".into(), object::SectionKind::Other);
    let symbols = source.symbols.iter().map(|symbol| add_symbol(&mut file, symbol, &sections));
    let symbols = symbols.collect::<Result<Vec<_>>>()?;
    groups.iter().for_each(|group| add_group(&mut file, group, &sections));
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
            let relocation = write::Relocation {
                offset: relocation.offset,
                symbol: symbols[relocation.symbol as usize],
                addend: relocation.addend,
                flags: RelocationFlags::Elf { r_type },
            };
            file.add_relocation(id, relocation).map_err(unwritable)?;
        }
    }
    let mut bytes = Vec::new();
    file.emit(&mut bytes).map_err(unwritable)?;
    Ok(bytes)
}

fn add_group(file: &mut write::Object, group: &Group, sections: &[SectionId]) {
    let sections: Vec<_> = group.sections.clone().map(|index| sections[index as usize]).collect();
    for &id in &sections {
        if let object::SectionFlags::Elf { sh_flags } = &mut file.section_mut(id).flags {
            *sh_flags |= u64::from(elf::SHF_GROUP);
        }
    }
    let symbol = file.add_symbol(write::Symbol {
        name: group.signature.clone().into(),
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
    let flags = SectionFlags::of(source) - (SectionFlags::MERGEABLE | SectionFlags::STRINGS);
    let array = encoding::ARRAYS.iter().find(|row| source.name.as_bytes().starts_with(row.0));
    let kind = match (encoding::sh_type(flags), array) {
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
