//! Restates what is particular to Mach-O in terms that garbage collection knows.

use super::names::{Boundary, COMPACT_UNWIND, Specifier, THREAD_VARIABLES};
use super::pointer;
use crate::input::elf_object::SHF_GNU_RETAIN;
use crate::input::{
    Family, InputObject, InputSection, InputSymbol, Relocations, State, SymbolPlace, SymbolRef,
    Target,
};
use crate::program::Program;
use crate::{Architecture, Relocation, Result, Visibility};
use object::elf;
use rayon::prelude::*;

/// What a descriptor's function is until dyld has set the image's thread-locals up.
pub const TLV_BOOTSTRAP: &str = "_tlv_bootstrap";

pub fn prepare(program: &mut Program<'_>) -> Result<()> {
    program.objects.par_iter_mut().for_each(mark_sections);
    keep_one_image_info(program);
    find_boundaries(program);
    add_descriptors(program);
    for (name, bytes) in &program.options.apple().created {
        Specifier::parse(name.as_bytes())?;
        program.add_section(InputSection::with_bytes(
            name.as_bytes(),
            elf::SHF_ALLOC,
            1,
            bytes.clone(),
        ));
    }
    Ok(())
}

/// Makes roots of the sections that ask for it, and has compact entries live with their functions.
fn mark_sections(object: &mut InputObject<'_>) {
    let mut last: (&[u8], bool) = (b"", false);
    for (section, index) in object.sections.iter_mut().zip(0..) {
        if section.family != Family::Other || !section.has(elf::SHF_ALLOC) {
            continue;
        }
        if section.name == COMPACT_UNWIND.as_bytes() {
            section.flags |= elf::SHF_LINK_ORDER;
            let function = section.relocations.iter().next();
            let symbol = function.and_then(|function| object.symbols.get(function.symbol as usize));
            if let Some(InputSymbol { place: SymbolPlace::Section(owner), .. }) = symbol {
                object.dependents.push((*owner, index));
            }
            continue;
        }
        // A bad name is reported by the layout, if the section lives.
        if last.0 != section.name {
            last = (section.name, Specifier::parse(section.name).is_ok_and(|s| s.is_kept));
        }
        if last.1 {
            section.flags |= SHF_GNU_RETAIN;
        }
    }
}

/// Each object that uses Objective-C has these eight bytes, and the runtime expects them once.
fn keep_one_image_info(program: &mut Program<'_>) {
    let sections = program.objects.iter_mut().flat_map(|object| &mut object.sections);
    for repeated in sections.filter(|s| s.name.starts_with(b"__DATA,__objc_imageinfo")).skip(1) {
        (repeated.size, repeated.data) = Default::default();
    }
}

/// Resolution knows ELF's boundary symbols, which mean nothing here.
fn find_boundaries(program: &mut Program<'_>) {
    let own = program.own_object();
    for symbol in &mut program.objects[own as usize].symbols {
        if matches!(symbol.place, SymbolPlace::Undefined | SymbolPlace::Boundary) {
            (symbol.place, symbol.visibility) = match Boundary::named(symbol.name) {
                Some(_) => (SymbolPlace::Boundary, Visibility::Hidden),
                None => (SymbolPlace::Undefined, Visibility::Default),
            };
        }
    }
}

fn add_descriptors(program: &mut Program<'_>) {
    let is_bootstrap = |root: &&SymbolRef| program.symbol(**root).name == TLV_BOOTSTRAP.as_bytes();
    let bootstrap = *program.roots.iter().find(is_bootstrap).expect("the options make it a root");
    for object in &mut program.objects {
        add_descriptors_to(object, program.options.architecture, |object| {
            object
                .symbols
                .push(InputSymbol { target: Target::Other(bootstrap), ..InputSymbol::ZERO });
            object.symbols.len() as u32 - 1
        });
    }
}

/// Compiled code defines a thread-local as in ELF, by its first value. Here its symbol moves to a
/// descriptor of three words: a function that finds the variable, a key, and the variable's offset.
/// `bootstrap` gives the index of a symbol for that function.
pub(super) fn add_descriptors_to<'a>(
    object: &mut InputObject<'a>,
    architecture: Architecture,
    bootstrap: impl Fn(&mut InputObject<'a>) -> u32,
) {
    for index in 0..object.symbols.len() {
        let variable = object.symbols[index];
        if variable.kind != elf::STT_TLS
            || variable.target != Target::Itself
            || !matches!(variable.place, SymbolPlace::Section(_))
        {
            continue;
        }
        let (function, value) = (bootstrap(object), object.symbols.len() as u32);
        object.symbols.push(InputSymbol {
            place: variable.place,
            value: variable.value,
            ..InputSymbol::ZERO
        });
        let relocations = [(0, function), (16, value)].map(|(offset, symbol)| Relocation {
            offset,
            kind: pointer(architecture),
            symbol,
            addend: 0,
        });
        let flags = elf::SHF_ALLOC | elf::SHF_WRITE;
        let place = SymbolPlace::Section(object.sections.len() as u32);
        object.symbols[index] = InputSymbol { place, value: 0, ..variable };
        object.sections.push(InputSection {
            state: State::Unreached,
            relocations: Relocations::Decoded(relocations.to_vec().into()),
            ..InputSection::with_bytes(THREAD_VARIABLES.as_bytes(), flags, 8, vec![0; 24])
        });
    }
}
