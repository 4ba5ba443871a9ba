//! The symbol table: local symbols, then exported ones, then imports, as dyld requires.

use super::MachOImage;
use super::export_trie::Export;
use crate::input::{InputSymbol, SymbolPlace, SymbolRef, Target};
use crate::macho::names::{self, EXECUTABLE_HEADER};
use crate::put::Put;
use crate::{Binding, Strip, Visibility};
use object::macho;
use rustc_hash::FxHashSet;

#[derive(Clone, Copy)]
pub struct Entry<'a> {
    name: &'a [u8],
    /// `N_*`.
    kind: u8,
    section: u8,
    marks: u16,
    pub address: u64,
}

pub struct Symbols<'a> {
    /// All of them, even if the image is to have none.
    pub locals: Vec<Entry<'a>>,
    /// In the order of their names in the file.
    pub exported: Vec<Entry<'a>>,
    pub imported: Vec<Entry<'a>>,
}

impl<'a> Symbols<'a> {
    pub(super) fn new(image: &MachOImage<'a>) -> Self {
        let (graph, options) = (&image.graph, image.graph.options);
        let asked: FxHashSet<_> = graph.exports.iter().map(|export| export.symbol).collect();
        // An executable also exports the global names that remain, unless a list says otherwise.
        let exports_the_rest = !options.is_shared()
            && options.strip != Strip::All
            && options.exports.only.is_none()
            && options.exports.never.is_empty();
        let (mut locals, mut exported) = (Vec::new(), Vec::new());
        for object in graph.link_order() {
            for (symbol, index) in graph.objects[object as usize].symbols.iter().zip(0..) {
                let at = SymbolRef { object, index };
                let Some(entry) = definition(image, at, symbol) else { continue };
                let is_public =
                    symbol.binding != Binding::Local && symbol.visibility != Visibility::Hidden;
                if is_public && (exports_the_rest || asked.contains(&at)) {
                    let marks = if symbol.binding == Binding::Weak { macho::N_WEAK_DEF } else { 0 };
                    exported.push(Entry { kind: entry.kind | macho::N_EXT, marks, ..entry });
                } else if !names::is_temporary(symbol.name) {
                    locals.push(entry);
                }
            }
        }
        if !options.is_shared() && exported.iter().all(|entry| entry.name != EXECUTABLE_HEADER) {
            exported.push(Entry {
                name: EXECUTABLE_HEADER,
                kind: macho::N_SECT | macho::N_EXT,
                section: 1,
                marks: macho::REFERENCED_DYNAMICALLY,
                address: image.layout.base,
            });
        }
        exported.sort_by_cached_key(|entry| names::in_file(entry.name).concat());
        let imported = image.indirection.imports.iter().map(|import| Entry {
            name: graph.symbol(import.symbol).name,
            kind: macho::N_UNDF | macho::N_EXT,
            section: macho::NO_SECT,
            marks: u16::from(import.ordinal as u8) << 8
                | if import.is_weak { macho::N_WEAK_REF } else { 0 },
            address: 0,
        });
        Self { locals, exported, imported: imported.collect() }
    }

    pub fn exports_weak_definitions(&self) -> bool {
        self.exported.iter().any(|entry| entry.marks & macho::N_WEAK_DEF != 0)
    }

    pub(super) fn exports(&self, image: &MachOImage<'_>) -> Vec<Export> {
        let export = |entry: &Entry<'_>| {
            let section = image.layout.sections.get(usize::from(entry.section).wrapping_sub(1));
            let offset = entry.address.wrapping_sub(image.layout.base);
            let (mut flags, offset) = match section.map(|section| section.kind) {
                _ if entry.kind & macho::N_TYPE == macho::N_ABS => {
                    (macho::EXPORT_SYMBOL_FLAGS_KIND_ABSOLUTE, entry.address)
                }
                Some(macho::S_THREAD_LOCAL_VARIABLES) => {
                    (macho::EXPORT_SYMBOL_FLAGS_KIND_THREAD_LOCAL, offset)
                }
                _ => (macho::EXPORT_SYMBOL_FLAGS_KIND_REGULAR, offset),
            };
            if entry.marks & macho::N_WEAK_DEF != 0 {
                flags |= macho::EXPORT_SYMBOL_FLAGS_WEAK_DEFINITION;
            }
            Export { name: names::in_file(entry.name).concat(), flags, offset }
        };
        self.exported.iter().map(export).collect()
    }
}

fn definition<'a>(
    image: &MachOImage<'_>,
    at: SymbolRef,
    symbol: &InputSymbol<'a>,
) -> Option<Entry<'a>> {
    let (kind, section) = match symbol.place {
        _ if symbol.target != Target::Itself || !symbol.is_named() => return None,
        SymbolPlace::Absolute => (macho::N_ABS, macho::NO_SECT),
        _ => {
            let section = image.layout.placement(image.graph.section_of(at)?).section;
            (macho::N_SECT, Some(section).filter(|&section| section != macho::NO_SECT)?)
        }
    };
    Some(Entry { name: symbol.name, kind, section, marks: 0, address: image.address(at, 0) })
}

/// The entries, and the strings that they name.
pub fn write(lists: &[&[Entry<'_>]]) -> (Vec<u8>, Vec<u8>) {
    // Offset 0 means no name, and by custom offset 1 is the empty one.
    let (mut table, mut strings) = (Vec::new(), b" \0".to_vec());
    for entry in lists.iter().copied().flatten() {
        table.u32(strings.len() as u32);
        table.bytes(&[entry.kind, entry.section]);
        table.u16(entry.marks);
        table.u64(entry.address);
        names::in_file(entry.name).iter().for_each(|part| strings.bytes(part));
        strings.push(0);
    }
    (table, strings)
}
