//! Runs a crate's constructors once on macOS, however many libraries hold the crate.
//!
//! Mach-O has no COMDAT groups, so a linker keeps every constructor of an object that it loads. The
//! constructors therefore move to a member for each crate, which defines an *entry* name for each.
//! The main object refers to those names. The first library's member satisfies the references of
//! all libraries, so the others' are never loaded.

use crate::{
    Binding, Contents, Object, Relocation, Section, Symbol, SymbolKind, SymbolValue, Visibility,
};

pub const ENTRY_SUFFIX: &str = ".entry";
const POINTER_BYTES: usize = 8;

/// Whether the loader calls the functions that a section lists, at the start or at the end.
pub fn lists_constructors(section: &Section) -> bool {
    let in_elf = [".init_array", ".fini_array", ".preinit_array", ".ctors", ".dtors"];
    in_elf.iter().any(|name| section.name.starts_with(name))
        || ["__mod_init_func", "__mod_term_func"].iter().any(|name| section.name.contains(name))
}

pub fn entry_name(constructor: &str, crate_digest: u64) -> String {
    format!("{constructor}.{crate_digest:016x}{ENTRY_SUFFIX}")
}

/// Turns a list of constructors into plain data, which nothing calls.
pub fn disable(section: &mut Section) {
    section.name = ".data".into();
}

/// Moves the constructor in a section of `object` to `member`, under the name `entry`. The names by
/// which it calls back include `library_digest`, since each library has its own copy of the code.
pub fn move_out<'a>(
    object: &mut Object<'a>,
    section: u32,
    entry: String,
    library_digest: u64,
    member: &mut Object<'a>,
) {
    let original = &mut object.sections[section as usize];
    let mut moved = original.clone();
    let (Some(&pointer), Contents::Bytes(bytes)) =
        (moved.relocations.first(), &mut original.contents)
    else {
        return;
    };
    // One more pointer, to the entry, makes a linker load the member.
    let offset = bytes.len().next_multiple_of(POINTER_BYTES);
    bytes.to_mut().resize(offset + POINTER_BYTES, 0);
    let symbol = object.symbols.len() as u32;
    original.relocations.push(Relocation { offset: offset as u64, symbol, addend: 0, ..pointer });
    disable(original);
    object.symbols.push(reference(entry.clone()));

    for (number, relocation) in moved.relocations.iter_mut().enumerate() {
        let mut function = object.symbols[relocation.symbol as usize].clone();
        if function.binding == Binding::Local {
            function = hidden(format!("{entry}.{number}.{library_digest:016x}"), &function);
            object.symbols.push(function.clone());
        }
        relocation.symbol = member.symbols.len() as u32;
        member.symbols.push(reference(function.name.into_owned()));
    }
    let value = SymbolValue::Section { section: member.sections.len() as u32, offset: 0 };
    member.symbols.push(Symbol { value, visibility: Visibility::Hidden, ..reference(entry) });
    member.sections.push(moved);
}

/// Another name for a definition, which other objects of the same image can use.
pub fn hidden<'a>(name: String, definition: &Symbol) -> Symbol<'a> {
    let Symbol { kind, value, size, .. } = *definition;
    Symbol { kind, value, size, visibility: Visibility::Hidden, ..reference(name) }
}

pub fn reference<'a>(name: String) -> Symbol<'a> {
    Symbol {
        name: name.into(),
        binding: Binding::Global,
        visibility: Visibility::Default,
        kind: SymbolKind::Unknown,
        value: SymbolValue::Undefined,
        size: 0,
    }
}
