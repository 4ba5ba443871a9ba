//! `.symtab`, for debuggers, profilers and backtraces.

use super::ElfImage;
use super::marks::Mark;
use crate::elf::class::Class;
use crate::elf::options::ElfOptions;
use crate::elf::{ElfGraph, encoding};
use crate::input::{InputSymbol, SymbolPlace, SymbolRef, Target};
use crate::options::Locals;
use crate::put::Put;
use crate::{Binding, Strip, SymbolKind, Visibility};
use object::elf;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Default)]
pub struct SymbolTable {
    /// Local symbols first, without the null symbol.
    symbols: Vec<SymbolRef>,
    /// These come before `symbols`.
    pub marks: Vec<Mark>,
    pub local_count: usize,
    pub strings_size: usize,
    /// Whether some symbol is of a kind that only GNU systems know.
    pub has_gnu_kinds: bool,
    /// With `--emit-relocs`, where each stands in `symbols`.
    pub positions: FxHashMap<SymbolRef, u32>,
}

/// One object's share of the table.
#[derive(Default)]
struct Share {
    locals: Vec<SymbolRef>,
    globals: Vec<SymbolRef>,
    strings_size: usize,
    has_gnu_kinds: bool,
}

#[derive(Default)]
pub struct SymbolEntry {
    name: u32,
    pub binding: u8,
    pub kind: SymbolKind,
    visibility: u8,
    section: u16,
    pub value: u64,
    size: u64,
}

impl SymbolTable {
    pub fn new(graph: &ElfGraph<'_>) -> Self {
        if graph.options.strip == Strip::All {
            return Self::default();
        }
        let shares: Vec<Share> =
            graph.link_order().into_par_iter().map(|object| share(graph, object)).collect();
        let mut symbols: Vec<_> = shares.iter().flat_map(|share| &share.locals).copied().collect();
        let local_count = symbols.len();
        symbols.extend(shares.iter().flat_map(|share| &share.globals));
        let listed = if graph.options.contents.emit_relocations { &symbols[..] } else { &[] };
        Self {
            positions: listed.iter().copied().zip(0..).collect(),
            symbols,
            marks: Vec::new(),
            local_count,
            strings_size: 1 + shares.iter().map(|share| share.strings_size).sum::<usize>(),
            has_gnu_kinds: shares.iter().any(|share| share.has_gnu_kinds),
        }
    }

    /// With the null symbol, if there is a table.
    pub fn len(&self) -> usize {
        if self.strings_size == 0 { 0 } else { 1 + self.symbols.len() }
    }
}

/// `--retain-symbols-file`: the definitions that it does not list become local, unless a version
/// script exports them by name.
pub fn localise_unretained(graph: &mut ElfGraph<'_>) {
    let Some(names) = &graph.options.contents.retained else { return };
    let mut kept: FxHashSet<&[u8]> = names.iter().map(Vec::as_slice).collect();
    kept.extend(graph.exports.iter().map(|export| graph.symbol(export.symbol).name));
    for symbol in graph.objects.iter_mut().flat_map(|object| &mut object.symbols) {
        let is_defined = !matches!(symbol.place, SymbolPlace::Undefined | SymbolPlace::Imported);
        if is_defined && symbol.target == Target::Itself && !kept.contains(symbol.name) {
            symbol.binding = Binding::Local;
        }
    }
}

fn share(graph: &ElfGraph<'_>, object: u32) -> Share {
    let mut share = Share::default();
    for (symbol, index) in graph.objects[object as usize].symbols.iter().zip(0..) {
        let at = SymbolRef { object, index };
        if symbol.target != Target::Itself
            || graph.is_dropped(at)
            || !is_listed(symbol, graph.options)
        {
            continue;
        }
        share.strings_size += symbol.name.len() + 1;
        share.has_gnu_kinds |= symbol.kind == SymbolKind::Resolver || symbol.is_unique;
        if is_local(symbol) { &mut share.locals } else { &mut share.globals }.push(at);
    }
    share
}

#[inline]
fn is_listed(symbol: &InputSymbol<'_>, options: &ElfOptions) -> bool {
    let is_local = symbol.binding == Binding::Local;
    match options.locals {
        // Relocations can name any other symbol by its section and an offset.
        _ if options.contents.emit_relocations => {
            symbol.kind == SymbolKind::ThreadLocal
                || !(symbol.name.is_empty() || symbol.kind == SymbolKind::Section)
        }
        _ if symbol.place == SymbolPlace::Undefined => false,
        _ if options.machine.lists_mapping_symbols && symbol.is_mapping() => true,
        Locals::None if is_local => false,
        Locals::All => !(symbol.name.is_empty() || symbol.kind == SymbolKind::Section),
        _ => symbol.is_named(),
    }
}

fn is_local(symbol: &InputSymbol<'_>) -> bool {
    symbol.binding == Binding::Local
        || symbol.visibility == Visibility::Hidden
        || symbol.is_localised
}

impl SymbolEntry {
    #[inline]
    pub fn put(&self, out: &mut &mut [u8], class: Class) {
        out.u32(self.name);
        if class == Class::Elf32 {
            out.u32(self.value as u32);
            out.u32(self.size as u32);
        }
        out.bytes(&[self.binding << 4 | encoding::st_type(self.kind), self.visibility]);
        out.u16(self.section);
        if class == Class::Elf64 {
            out.u64(self.value);
            out.u64(self.size);
        }
    }
}

impl ElfImage<'_> {
    /// The index in `.symtab` of the first symbol that an input has.
    pub(super) fn first_input_symbol(&self) -> usize {
        1 + self.layout.section_symbols + self.symtab.marks.len()
    }

    pub(super) fn write_symbols(&self, out: &mut [u8]) {
        let class = self.class();
        let mut out = &mut out[class.symbol_size() as usize..];
        for (own, section) in self.layout.sections[..self.layout.section_symbols].iter().zip(1..) {
            let (kind, value) = (SymbolKind::Section, own.address);
            SymbolEntry { kind, section, value, ..SymbolEntry::default() }.put(&mut out, class);
        }
        let mut name = 1_u32;
        for mark @ &Mark { kind, placement, size, .. } in &self.symtab.marks {
            let (section, value) = (placement.section, placement.address);
            SymbolEntry { name, kind, section, value, size, ..SymbolEntry::default() }
                .put(&mut out, class);
            name += mark.name.len() as u32 + 1;
        }
        for &at in &self.symtab.symbols {
            self.symbol_entry(at, name).put(&mut out, class);
            name = name.wrapping_add(self.graph.symbol(at).name.len() as u32 + 1);
        }
    }

    pub(super) fn write_strings(&self, mut out: &mut [u8]) {
        for mark in &self.symtab.marks {
            out.bytes(&[0]);
            out.bytes(&mark.name);
        }
        for &at in &self.symtab.symbols {
            out.bytes(&[0]);
            out.bytes(self.graph.symbol(at).name);
        }
    }

    pub(super) fn symbol_entry(&self, at: SymbolRef, name: u32) -> SymbolEntry {
        let symbol = self.graph.symbol(at);
        let placement = self.placement(at, 0);
        let is_offset =
            symbol.kind == SymbolKind::ThreadLocal && placement.section != elf::SHN_UNDEF;
        SymbolEntry {
            name,
            binding: match symbol.binding {
                _ if is_local(symbol) => elf::STB_LOCAL,
                Binding::Weak if symbol.is_unique => elf::STB_GNU_UNIQUE,
                binding => encoding::st_bind(binding),
            },
            kind: symbol.kind,
            visibility: encoding::st_visibility(symbol.visibility),
            section: placement.section,
            value: placement.address.wrapping_sub(if is_offset {
                self.layout.tls.start
            } else {
                0
            }),
            size: symbol.size,
        }
    }
}
