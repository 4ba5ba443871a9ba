//! Reads the assembler's output into the form in which compiled code reaches the linker.

use crate::{
    Binding, Contents, Error, Object, Place, Relocation, Result, Section, SectionKind, Symbol,
    SymbolKind, Visibility,
};
use object::read::elf::{ElfFile64, ElfSection64, ElfSymbol64, SectionHeader as _, Sym as _};
use object::{
    Endianness, Object as _, ObjectSection as _, ObjectSymbol as _, RelocationFlags,
    RelocationTarget, SymbolSection, elf,
};

const SHF_GNU_RETAIN: u32 = 1 << 21;
const SHT_LLVM_ADDRSIG: u32 = 0x6fff_4c03;

/// Symbols keep their numbers. Those that stand for nothing are absolute, local and nameless.
pub fn read(bytes: &[u8]) -> Result<Object<'static>> {
    let file = ElfFile64::<Endianness>::parse(bytes)?;
    let mut object = Object { symbols: vec![nothing()], ..Object::default() };
    // For each of the file's sections that is kept: its new number, and whether it is in a group.
    let mut kept = vec![None; file.elf_section_table().len()];
    for section in file.sections() {
        if let Some(converted) = read_section(&section, file.endian())? {
            let is_grouped = flags(&section, file.endian()) & elf::SHF_GROUP != 0;
            kept[section.index().0] = Some((object.sections.len() as u32, is_grouped));
            object.sections.push(converted);
        }
    }
    for symbol in file.symbols() {
        // Equal groups and common symbols may be defined many times, as weak symbols may.
        let (place, may_repeat) = match symbol.section() {
            SymbolSection::Undefined => (Place::Undefined, false),
            SymbolSection::Absolute => (Place::Absolute(symbol.address()), false),
            SymbolSection::Common => {
                let align = symbol.elf_symbol().st_value(file.endian()).max(1);
                object.sections.push(zeros(symbol.size(), align));
                (Place::Section { section: object.sections.len() as u32 - 1, offset: 0 }, true)
            }
            other => match other.index().and_then(|index| *kept.get(index.0)?) {
                Some((section, is_grouped)) => {
                    (Place::Section { section, offset: symbol.address() }, is_grouped)
                }
                None => {
                    object.symbols.push(nothing());
                    continue;
                }
            },
        };
        object.symbols.push(read_symbol(&symbol, place, may_repeat)?);
    }
    Ok(object)
}

fn nothing() -> Symbol<'static> {
    Symbol {
        name: "".into(),
        binding: Binding::Local,
        visibility: Visibility::Default,
        kind: SymbolKind::Unknown,
        place: Place::Absolute(0),
        size: 0,
    }
}

fn flags(section: &ElfSection64, endian: Endianness) -> u32 {
    section.elf_section_header().sh_flags(endian) as u32
}

fn read_section(section: &ElfSection64, endian: Endianness) -> Result<Option<Section<'static>>> {
    let (name, ty) = (section.name()?, section.elf_section_header().sh_type(endian));
    let tables =
        [elf::SHT_SYMTAB, elf::SHT_STRTAB, elf::SHT_RELA, elf::SHT_GROUP, SHT_LLVM_ADDRSIG];
    if tables.contains(&ty) || matches!(name, ".comment" | ".note.GNU-stack") {
        return Ok(None);
    }
    let has = |flag| flags(section, endian) & flag != 0;
    let kind = match (has(elf::SHF_EXECINSTR), has(elf::SHF_WRITE)) {
        _ if !has(elf::SHF_ALLOC) => SectionKind::Debug,
        _ if has(elf::SHF_TLS) => SectionKind::ThreadLocal,
        (false, false) => SectionKind::ReadOnly,
        (false, true) => SectionKind::Data,
        (true, false) => SectionKind::Code,
        (true, true) => {
            let problem = format!("brine does not support the writable code section `{name}`");
            return Err(Error::new(problem));
        }
    };
    let relocations = section.relocations().map(|(offset, relocation)| {
        let RelocationFlags::Elf { r_type: kind } = relocation.flags() else {
            unreachable!("the file is ELF")
        };
        let symbol = match relocation.target() {
            RelocationTarget::Symbol(index) => index.0 as u32,
            _ => 0,
        };
        Relocation { offset, kind, symbol, addend: relocation.addend() }
    });
    Ok(Some(Section {
        name: name.to_owned().into(),
        kind,
        align: section.align().max(1),
        contents: match ty {
            elf::SHT_NOBITS => Contents::Zeros(section.size()),
            _ => Contents::Bytes(section.data()?.to_vec().into()),
        },
        // A section that is to live as long as another one does is simply kept.
        retain: has(SHF_GNU_RETAIN | elf::SHF_LINK_ORDER),
        relocations: relocations.collect(),
    }))
}

fn zeros(size: u64, align: u64) -> Section<'static> {
    Section {
        name: ".bss".into(),
        kind: SectionKind::Data,
        align,
        contents: Contents::Zeros(size),
        retain: false,
        relocations: Vec::new(),
    }
}

fn read_symbol(symbol: &ElfSymbol64, place: Place, may_repeat: bool) -> Result<Symbol<'static>> {
    let raw = symbol.elf_symbol();
    Ok(Symbol {
        name: symbol.name()?.to_owned().into(),
        binding: match raw.st_bind() {
            elf::STB_LOCAL => Binding::Local,
            elf::STB_GLOBAL if !may_repeat => Binding::Global,
            _ => Binding::Weak,
        },
        visibility: match raw.st_visibility() {
            elf::STV_DEFAULT => Visibility::Default,
            elf::STV_PROTECTED => Visibility::Protected,
            _ => Visibility::Hidden,
        },
        kind: match raw.st_type() {
            elf::STT_FUNC => SymbolKind::Function,
            elf::STT_OBJECT | elf::STT_COMMON => SymbolKind::Data,
            elf::STT_TLS => SymbolKind::ThreadLocal,
            elf::STT_GNU_IFUNC => SymbolKind::Resolver,
            _ => SymbolKind::Unknown,
        },
        place,
        size: symbol.size(),
    })
}
