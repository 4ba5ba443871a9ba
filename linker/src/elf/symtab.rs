//! `.symtab`, for debuggers, profilers and backtraces.

use super::Image;
use crate::input::{InputSymbol, SymbolPlace, SymbolRef, Target};
use crate::program::Program;
use crate::put::Put;
use crate::{Binding, Strip, Visibility};
use object::elf;
use rayon::prelude::*;

#[derive(Default)]
pub struct SymbolTable {
    /// Local symbols first, without the null symbol.
    symbols: Vec<SymbolRef>,
    pub local_count: usize,
    pub strings_size: usize,
    pub has_resolvers: bool,
}

/// One object's share of the table.
#[derive(Default)]
struct Share {
    locals: Vec<SymbolRef>,
    globals: Vec<SymbolRef>,
    strings_size: usize,
    has_resolvers: bool,
}

pub struct SymbolEntry {
    name: u32,
    pub binding: u8,
    pub kind: u8,
    visibility: u8,
    section: u16,
    pub value: u64,
    size: u64,
}

impl SymbolTable {
    pub fn new(program: &Program<'_>) -> Self {
        if program.options.strip == Strip::All {
            return Self::default();
        }
        let shares: Vec<Share> =
            program.link_order().into_par_iter().map(|object| share(program, object)).collect();
        let mut symbols: Vec<_> = shares.iter().flat_map(|share| &share.locals).copied().collect();
        let local_count = symbols.len();
        symbols.extend(shares.iter().flat_map(|share| &share.globals));
        Self {
            symbols,
            local_count,
            strings_size: 1 + shares.iter().map(|share| share.strings_size).sum::<usize>(),
            has_resolvers: shares.iter().any(|share| share.has_resolvers),
        }
    }

    pub fn size(&self) -> usize {
        if self.strings_size == 0 { 0 } else { 24 * (1 + self.symbols.len()) }
    }
}

fn share(program: &Program<'_>, object: u32) -> Share {
    let mut share = Share::default();
    for (symbol, index) in program.objects[object as usize].symbols.iter().zip(0..) {
        let at = SymbolRef { object, index };
        if symbol.target != Target::Itself
            || symbol.place == SymbolPlace::Undefined
            || program.is_dropped(at)
            || !symbol.is_named()
            || (program.options.discard_locals && is_local(symbol))
        {
            continue;
        }
        share.strings_size += symbol.name.len() + 1;
        share.has_resolvers |= symbol.kind == elf::STT_GNU_IFUNC;
        if is_local(symbol) { &mut share.locals } else { &mut share.globals }.push(at);
    }
    share
}

fn is_local(symbol: &InputSymbol<'_>) -> bool {
    symbol.binding == Binding::Local || symbol.visibility == Visibility::Hidden
}

impl SymbolEntry {
    pub fn put(&self, out: &mut &mut [u8]) {
        out.u32(self.name);
        out.bytes(&[self.binding << 4 | self.kind, self.visibility]);
        out.u16(self.section);
        out.u64(self.value);
        out.u64(self.size);
    }
}

impl Image<'_> {
    pub(super) fn write_symbols(&self, out: &mut [u8]) {
        let mut out = &mut out[24..];
        let mut name = 1_u32;
        for &at in &self.symtab.symbols {
            self.symbol_entry(at, name).put(&mut out);
            name = name.wrapping_add(self.program.symbol(at).name.len() as u32 + 1);
        }
    }

    pub(super) fn write_strings(&self, mut out: &mut [u8]) {
        for &at in &self.symtab.symbols {
            out.bytes(&[0]);
            out.bytes(self.program.symbol(at).name);
        }
    }

    pub(super) fn symbol_entry(&self, at: SymbolRef, name: u32) -> SymbolEntry {
        let symbol = self.program.symbol(at);
        let placement = self.placement(at, 0);
        let is_offset = symbol.kind == elf::STT_TLS && placement.section != elf::SHN_UNDEF;
        SymbolEntry {
            name,
            binding: match symbol.binding {
                _ if is_local(symbol) => elf::STB_LOCAL,
                Binding::Weak => elf::STB_WEAK,
                _ => elf::STB_GLOBAL,
            },
            kind: symbol.kind,
            visibility: match symbol.visibility {
                Visibility::Default => elf::STV_DEFAULT,
                Visibility::Protected => elf::STV_PROTECTED,
                Visibility::Hidden => elf::STV_HIDDEN,
            },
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
