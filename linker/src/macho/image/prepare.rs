//! Restates what is particular to Mach-O in terms that garbage collection knows.

use crate::input::{
    Family, InputObject, InputSection, InputSymbol, Relocations, State, SymbolPlace, SymbolRef,
    Target,
};
use crate::macho::MachOGraph;
use crate::macho::names::{COMPACT_UNWIND, Specifier, THREAD_VARIABLES, TLV_BOOTSTRAP};
use crate::section_flags::SectionFlags;
use crate::{Relocation, Result, SymbolKind, Visibility};
use brine_platform::relocation::RelocationKind;
use rayon::prelude::*;

pub fn prepare(graph: &mut MachOGraph<'_>) -> Result<()> {
    graph.objects.par_iter_mut().for_each(mark_sections);
    keep_one_image_info(graph);
    expose_undefined(graph);
    add_descriptors(graph);
    for (name, bytes) in &graph.options.created {
        Specifier::parse(name.as_bytes())?;
        graph.add_section(InputSection::with_bytes(
            name.as_bytes(),
            SectionFlags::LOADED,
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
        if section.family != Family::Other || !section.flags.is_loaded() {
            continue;
        }
        if section.name == COMPACT_UNWIND.as_bytes() {
            section.flags |= SectionFlags::DEPENDENT;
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
            section.flags |= SectionFlags::RETAINED;
        }
    }
}

/// Each object that uses Objective-C has these eight bytes, and the runtime expects them once.
fn keep_one_image_info(graph: &mut MachOGraph<'_>) {
    let sections = graph.objects.iter_mut().flat_map(|object| &mut object.sections);
    for repeated in sections.filter(|s| s.name.starts_with(b"__DATA,__objc_imageinfo")).skip(1) {
        (repeated.size, repeated.data) = Default::default();
    }
}

/// dyld can look for any symbol that nothing defines, even one that its users call hidden.
fn expose_undefined(graph: &mut MachOGraph<'_>) {
    let own = graph.own_object();
    for symbol in &mut graph.objects[own as usize].symbols {
        if symbol.place == SymbolPlace::Undefined {
            symbol.visibility = Visibility::Default;
        }
    }
}

fn add_descriptors(graph: &mut MachOGraph<'_>) {
    let is_bootstrap = |root: &&SymbolRef| graph.symbol(**root).name == TLV_BOOTSTRAP.as_bytes();
    let bootstrap = *graph.roots.iter().find(is_bootstrap).expect("the options make it a root");
    for object in &mut graph.objects {
        add_descriptors_to(object, |object| {
            object
                .symbols
                .push(InputSymbol { target: Target::Other(bootstrap), ..InputSymbol::ZERO });
            object.symbols.len() as u32 - 1
        });
    }
}

/// Compiled code defines a thread-local by its first value. Here its symbol moves to a
/// descriptor of three words: a function that finds the variable, a key, and the variable's offset.
/// `bootstrap` gives the index of a symbol for that function.
pub fn add_descriptors_to<'a>(
    object: &mut InputObject<'a>,
    bootstrap: impl Fn(&mut InputObject<'a>) -> u32,
) {
    for index in 0..object.symbols.len() {
        let variable = object.symbols[index];
        if variable.kind != SymbolKind::ThreadLocal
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
            kind: RelocationKind::ABSOLUTE_64,
            symbol,
            addend: 0,
        });
        let flags = SectionFlags::LOADED | SectionFlags::WRITABLE;
        let place = SymbolPlace::Section(object.sections.len() as u32);
        object.symbols[index] = InputSymbol { place, value: 0, ..variable };
        object.sections.push(InputSection {
            state: State::Unreached,
            relocations: Relocations::Decoded(relocations.to_vec().into()),
            ..InputSection::with_bytes(THREAD_VARIABLES.as_bytes(), flags, 8, vec![0; 24])
        });
    }
}
