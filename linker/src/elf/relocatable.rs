//! Writes the compiler's object as a relocatable ELF file, for another linker to read.

use crate::object::Group;
use crate::{
    Binding, Contents, Error, Object, Place, Result, Section, SectionKind, Symbol, SymbolKind,
    Visibility,
};
use object::write::{self, SectionId, SymbolId, SymbolSection};
use object::{
    BinaryFormat, Object as _, RelocationFlags, SectionFlags, SymbolFlags, SymbolScope, elf,
};

const SHF_GNU_RETAIN: u32 = 0x20_0000;
const SHF_X86_64_LARGE: u32 = 0x1000_0000;

/// `model` is any object file of the same target.
pub fn write(source: &Object, groups: &[Group], model: &[u8]) -> Result<Vec<u8>> {
    let model = object::File::parse(model).map_err(unwritable)?;
    let mut file = write::Object::new(BinaryFormat::Elf, model.architecture(), model.endianness());
    let sections: Vec<_> = source.sections.iter().map(|s| add_section(&mut file, s)).collect();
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
            let relocation = write::Relocation {
                offset: relocation.offset,
                symbol: symbols[relocation.symbol as usize],
                addend: relocation.addend,
                flags: RelocationFlags::Elf { r_type: relocation.kind },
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
        if let SectionFlags::Elf { sh_flags } = &mut file.section_mut(id).flags {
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

fn add_section<'a>(file: &mut write::Object<'a>, source: &'a Section) -> SectionId {
    let flags = match source.kind {
        SectionKind::Code => elf::SHF_ALLOC | elf::SHF_EXECINSTR,
        SectionKind::ReadOnly | SectionKind::Constants(_) => elf::SHF_ALLOC,
        SectionKind::Data => elf::SHF_ALLOC | elf::SHF_WRITE,
        SectionKind::ThreadLocal => elf::SHF_ALLOC | elf::SHF_WRITE | elf::SHF_TLS,
        SectionKind::Debug | SectionKind::DebugStrings => 0,
    };
    let typed = [
        (".init_array", elf::SHT_INIT_ARRAY),
        (".fini_array", elf::SHT_FINI_ARRAY),
        (".preinit_array", elf::SHT_PREINIT_ARRAY),
        (".note", elf::SHT_NOTE),
    ];
    let kind = match typed.iter().find(|(prefix, _)| source.name.starts_with(prefix)) {
        _ if matches!(source.contents, Contents::Zeros(_)) => {
            object::SectionKind::UninitializedData
        }
        Some(&(_, kind)) => object::SectionKind::Elf(kind),
        None => object::SectionKind::Other,
    };
    let is_large = file.architecture() == object::Architecture::X86_64
        && [".lrodata.", ".ldata.", ".lbss."].iter().any(|prefix| source.name.starts_with(prefix));
    let flags = if is_large { flags | SHF_X86_64_LARGE } else { flags };
    let id = file.add_section(Vec::new(), source.name.as_bytes().into(), kind);
    let section = file.section_mut(id);
    let retain = if source.retain { SHF_GNU_RETAIN } else { 0 };
    section.flags = SectionFlags::Elf { sh_flags: (flags | retain).into() };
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
    let (section, value) = match source.place {
        Place::Section { section, offset: 0 } if source.kind == SymbolKind::Section => {
            return Ok(file.section_symbol(sections[section as usize]));
        }
        Place::Section { section, offset } => {
            (SymbolSection::Section(sections[section as usize]), offset)
        }
        Place::Absolute(value) => (SymbolSection::Absolute, value),
        Place::Undefined => (SymbolSection::Undefined, 0),
    };
    let binding = match source.binding {
        Binding::Local => elf::STB_LOCAL,
        Binding::Global => elf::STB_GLOBAL,
        Binding::Weak => elf::STB_WEAK,
    };
    let kind = match source.kind {
        SymbolKind::Unknown | SymbolKind::Section => elf::STT_NOTYPE,
        SymbolKind::Function => elf::STT_FUNC,
        SymbolKind::Data => elf::STT_OBJECT,
        SymbolKind::ThreadLocal => elf::STT_TLS,
        SymbolKind::Resolver => elf::STT_GNU_IFUNC,
    };
    let st_other = match source.visibility {
        Visibility::Default => elf::STV_DEFAULT,
        Visibility::Protected => elf::STV_PROTECTED,
        Visibility::Hidden => elf::STV_HIDDEN,
    };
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
        flags: SymbolFlags::Elf { st_info: binding << 4 | kind, st_other },
    }))
}

fn unwritable(cause: impl std::fmt::Display) -> Error {
    Error::new(format!("cannot write the static library's object: {cause}"))
        .help("this is a bug in brine; please report it")
}
