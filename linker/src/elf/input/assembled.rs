//! Reads the assembler's output into the form in which compiled code reaches the linker.

use super::object::fill;
use crate::elf::arch::Machine;
use crate::input::{Family, InputObject, InputSection, Rank, State, SymbolPlace};
use crate::section_flags::SectionFlags;
use crate::{
    Binding, Contents, Error, GroupMember, InputFile, Object, Result, Section, Symbol, SymbolKind,
    SymbolValue,
};
use brine_platform::relocation::RelocationKind;

const SHT_LLVM_ADDRSIG: u32 = 0x6fff_4c03;
/// The families of sections whose contents are reached only through symbols.
const ORDINARY: &[&str] =
    &["text", "rodata", "data", "bss", "tdata", "tbss", "gcc_except_table", "ARM"];

/// Symbols keep their numbers. Those that stand for nothing are absolute, local and nameless.
pub fn read(bytes: &[u8], machine: &Machine) -> Result<Object<'static>> {
    let file = InputFile { path: "the assembler's output".into(), member: None, bytes };
    let mut input = InputObject::new(file, Rank::default());
    fill(&mut input, machine, |section, sh_type| {
        sh_type != SHT_LLVM_ADDRSIG && !matches!(section.name, b".comment" | b".note.GNU-stack")
    })?;
    let mut object = Object::default();
    let mut numbers = Vec::with_capacity(input.sections.len());
    for section in &input.sections {
        numbers.push(object.sections.len() as u32);
        if section.state != State::Discarded {
            object.sections.push(convert_section(section)?);
        }
    }
    for group in &input.comdats {
        let is_kept = |&&index: &&u32| input.sections[index as usize].state != State::Discarded;
        for &index in group.sections.iter().filter(is_kept) {
            let section = numbers[index as usize];
            let family = object.sections[section as usize].name.split('.').nth(1);
            let is_in_table =
                !family.is_some_and(|it| ORDINARY.contains(&it) || it.starts_with("debug_"));
            let signature = text(group.signature)?;
            object.group_members.push(GroupMember { section, signature, is_in_table });
        }
    }
    for symbol in &input.symbols {
        // Equal groups and common symbols may be defined many times, as weak symbols may.
        let (value, may_repeat) = match symbol.place {
            SymbolPlace::Undefined => (SymbolValue::Undefined, false),
            SymbolPlace::Absolute if symbol.kind != SymbolKind::File => {
                (SymbolValue::Absolute(symbol.value), false)
            }
            SymbolPlace::Common => {
                let section = object.sections.len() as u32;
                let space = InputSection::bss(symbol.size, symbol.value, State::Live);
                object.sections.push(convert_section(&space)?);
                (SymbolValue::Section { section, offset: 0 }, true)
            }
            SymbolPlace::Section(index) => (
                SymbolValue::Section { section: numbers[index as usize], offset: symbol.value },
                input.sections[index as usize].flags.intersects(SectionFlags::GROUPED),
            ),
            _ => {
                object.symbols.push(Symbol::nameless(SymbolValue::Absolute(0)));
                continue;
            }
        };
        object.symbols.push(Symbol {
            name: text(symbol.name)?.into(),
            binding: match symbol.binding {
                Binding::Global if may_repeat => Binding::Weak,
                binding => binding,
            },
            visibility: symbol.visibility,
            // The section may become a part of another, for which the symbol does not stand.
            kind: if symbol.kind == SymbolKind::Section {
                SymbolKind::Unknown
            } else {
                symbol.kind
            },
            value,
            size: symbol.size,
        });
    }
    Ok(object)
}

fn convert_section(section: &InputSection<'_>) -> Result<Section<'static>> {
    let name = text(section.name)?;
    let refusal = |what: &str| Error::new(format!("brine does not support {what} `{name}`"));
    let relocations: Vec<_> = section.relocations.iter().collect();
    if let Some(unknown) = relocations.iter().find(|it| it.kind == RelocationKind::UNKNOWN) {
        let number = section.relocations.type_at(unknown.offset).unwrap_or_default();
        return Err(refusal(&format!("the relocation of type {number} in the section")));
    }
    Ok(Section {
        name: name.into(),
        kind: section.flags.kind(),
        align: section.align,
        contents: match section.flags.intersects(SectionFlags::ZEROS) {
            true => Contents::Zeros(section.size),
            false => Contents::Bytes(section.data.to_vec().into()),
        },
        // A section that is to live as long as another one does is simply kept, unless the
        // linker can tie the two again.
        retain: section.flags.intersects(SectionFlags::RETAINED | SectionFlags::DEPENDENT)
            && section.family != Family::UnwindIndex,
        relocations,
    })
}

fn text(name: &[u8]) -> Result<String> {
    String::from_utf8(name.into()).map_err(|_| Error::damaged("a name is not UTF-8"))
}
