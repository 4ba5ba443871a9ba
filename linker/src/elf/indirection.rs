//! What stands between a reference and its target: the global offset table, the stubs of the
//! procedure linkage table, copied variables, and the relocations that the loader applies to them.

use super::Image;
use super::scan::{LoaderWord, Need, Needs};
use super::tables::Table;
use crate::arch::{GotKind, LoaderRelocation};
use crate::error::demangle;
use crate::input::shared::SharedRef;
use crate::input::{InputSection, State, SymbolPlace, SymbolRef, check_extent};
use crate::program::{Export, Program, Reach};
use crate::put::Put;
use crate::{Error, Result};
use object::elf;
use rustc_hash::FxHashMap;

/// The words at the start of `.got.plt` that belong to the loader.
pub const RESERVED_SLOTS: usize = 3;

pub struct Indirection {
    pub got: Vec<GotWord>,
    got_indices: FxHashMap<(SymbolRef, GotKind), usize>,
    /// Imported functions, then resolvers, which may call them.
    pub plt: Vec<SymbolRef>,
    plt_indices: FxHashMap<SymbolRef, usize>,
    copies: Vec<SymbolRef>,
    pub needs: Needs,
    /// Of `.rela.dyn`, and how many of those only add the image's base.
    pub relocation_count: usize,
    pub relative_count: usize,
}

pub struct GotWord {
    symbol: SymbolRef,
    content: Content,
    /// How the loader completes it, if it must.
    relocation: Option<LoaderRelocation>,
    /// Whether the loader looks the symbol up.
    is_import: bool,
}

#[derive(Clone, Copy)]
enum Content {
    Address,
    ThreadOffset,
    BlockOffset,
    Module,
    /// What block offsets are relative to.
    BlockBase,
    Descriptor,
    DescriptorArgument,
}

impl Indirection {
    pub fn new(program: &Program<'_>, needs: Needs, copies: Vec<SymbolRef>) -> Self {
        let mut got = Vec::new();
        let mut got_indices = FxHashMap::default();
        let mut plt = Vec::new();
        for &(symbol, need) in &needs.symbols {
            match need {
                Need::Got(kind) => {
                    got_indices.entry(got_key(symbol, kind)).or_insert_with(|| {
                        let index = got.len();
                        got.extend(got_words(program, symbol, kind));
                        index
                    });
                }
                Need::Stub | Need::StubAsAddress => plt.push(symbol),
                Need::Definition | Need::Copy => {}
            }
        }
        plt.dedup();
        plt.sort_by_key(|&symbol| program.reach(symbol) != Reach::Loader);
        let plt_indices = plt.iter().copied().zip(0..).collect();

        let in_got = || got.iter().filter_map(|word| word.relocation);
        let relocation_count = in_got().count() + needs.words.len() + copies.len();
        let relative_count = in_got().filter(|&kind| kind == LoaderRelocation::Relative).count()
            + needs.words.iter().filter(|word| program.reach(word.symbol) == Reach::Image).count();
        Self { got, got_indices, plt, plt_indices, copies, needs, relocation_count, relative_count }
    }

    pub fn has_need(&self, symbol: SymbolRef, need: Need) -> bool {
        self.needs.symbols.binary_search(&(symbol, need)).is_ok()
    }

    /// Whether a library takes room in the threads' static storage.
    pub fn uses_static_tls(&self) -> bool {
        self.got.iter().any(|word| matches!(word.content, Content::ThreadOffset))
    }
}

fn got_key(symbol: SymbolRef, kind: GotKind) -> (SymbolRef, GotKind) {
    (if kind == GotKind::TlsBlock { SymbolRef::default() } else { symbol }, kind)
}

fn got_words(
    program: &Program<'_>,
    symbol: SymbolRef,
    kind: GotKind,
) -> impl Iterator<Item = GotWord> {
    let reach = program.reach(symbol);
    let is_import = reach == Reach::Loader && kind != GotKind::TlsBlock;
    let moves = reach == Reach::Image && program.options.is_position_independent();
    let is_placed_late = is_import || program.options.is_shared();
    let contents: &[Content] = match kind {
        GotKind::Address => &[Content::Address],
        GotKind::ThreadOffset => &[Content::ThreadOffset],
        GotKind::TlsIndex => &[Content::Module, Content::BlockOffset],
        GotKind::TlsBlock => &[Content::Module, Content::BlockBase],
        GotKind::TlsDescriptor => &[Content::Descriptor, Content::DescriptorArgument],
    };
    contents.iter().map(move |&content| {
        let relocation = match content {
            Content::Address if is_import => Some(LoaderRelocation::GotAddress),
            Content::Address if moves => Some(LoaderRelocation::Relative),
            Content::ThreadOffset if is_placed_late => Some(LoaderRelocation::ThreadOffset),
            Content::Module if is_placed_late => Some(LoaderRelocation::Module),
            Content::BlockOffset if is_import => Some(LoaderRelocation::BlockOffset),
            Content::Descriptor => Some(LoaderRelocation::TlsDescriptor),
            _ => None,
        };
        GotWord { symbol, content, relocation, is_import }
    })
}

/// Gives the executable its own copy of each library variable that its code reaches directly.
/// The copy is exported under all of the variable's names, so that the library uses it too.
pub fn copy_imported_data(program: &mut Program<'_>, needs: &Needs) -> Result<Vec<SymbolRef>> {
    let mut copies = Vec::new();
    let mut symbols: FxHashMap<SharedRef, Vec<SymbolRef>> = FxHashMap::default();
    for (&symbol, &import) in &program.imports {
        symbols.entry(import).or_default().push(symbol);
    }
    for &(copied, _) in needs.symbols.iter().filter(|(_, need)| *need == Need::Copy) {
        if program.symbol(copied).place != SymbolPlace::Imported {
            continue;
        }
        let import = program.imports[&copied];
        let source = *program.import(import);
        if source.size == 0 || source.kind == elf::STT_TLS {
            let name = demangle(source.name);
            return Err(Error::new(format!("`{name}` cannot be copied from its shared library"))
                .help("compile the code that uses it with `-fPIC`"));
        }
        check_extent(source.name, source.size, source.align)?;
        let space = InputSection::bss(source.size, source.align, State::Live);
        let section = program.add_section(space);
        let definitions = program.libraries[import.library as usize].definitions.iter().zip(0..);
        let aliases: Vec<SharedRef> = definitions
            .filter(|(other, _)| other.address == source.address && other.kind == source.kind)
            .map(|(_, index)| SharedRef { index, ..import })
            .collect();
        for alias in aliases {
            let mut named =
                symbols.remove(&alias).unwrap_or_else(|| vec![program.add_import(alias)]);
            named.sort_unstable();
            let size = program.import(alias).size;
            for at in named {
                let symbol = &mut program.objects[at.object as usize].symbols[at.index as usize];
                (symbol.place, symbol.size) = (SymbolPlace::Section(section.index), size);
                program.exports.push(Export { symbol: at, version: None });
            }
        }
        copies.push(copied);
    }
    Ok(copies)
}

struct Rela {
    address: u64,
    kind: LoaderRelocation,
    symbol: Option<SymbolRef>,
    addend: u64,
}

impl Image<'_> {
    pub(super) fn got_entry(&self, symbol: SymbolRef, kind: GotKind) -> u64 {
        let index = self.indirection.got_indices[&got_key(symbol, kind)];
        self.layout.table_address(Table::Got) + 8 * index as u64
    }

    pub(super) fn stub(&self, symbol: SymbolRef) -> Option<u64> {
        let index = *self.indirection.plt_indices.get(&symbol)? as u64;
        let facts = self.program.options.architecture.facts();
        let offset = facts.plt_header_size + facts.plt_entry_size * index;
        Some(self.layout.table_address(Table::Plt).wrapping_add(offset))
    }

    /// The word's content, or the addend if the loader completes it.
    fn got_value(&self, word: &GotWord) -> u64 {
        const EXECUTABLE_MODULE: u64 = 1;
        let is_shared = self.program.options.is_shared();
        let address = || self.address(word.symbol, 0);
        let tls = self.layout.tls;
        match word.content {
            _ if word.is_import => 0,
            Content::Address => address(),
            Content::ThreadOffset if !is_shared => address().wrapping_sub(tls.thread_pointer),
            Content::ThreadOffset | Content::BlockOffset | Content::Descriptor => {
                address().wrapping_sub(tls.start)
            }
            Content::Module if !is_shared => EXECUTABLE_MODULE,
            Content::BlockBase if !is_shared => tls.thread_pointer.wrapping_sub(tls.start),
            Content::Module | Content::BlockBase | Content::DescriptorArgument => 0,
        }
    }

    pub(super) fn write_got(&self, mut out: &mut [u8]) {
        self.indirection.got.iter().for_each(|word| out.u64(self.got_value(word)));
    }

    pub(super) fn write_plt_got(&self, mut out: &mut [u8]) {
        out.u64(self.layout.table_address(Table::Dynamic));
        out.bytes(&[0; 8 * (RESERVED_SLOTS - 1)]);
        let plt = self.layout.table_address(Table::Plt);
        for stub in self.indirection.plt.iter().filter_map(|&symbol| self.stub(symbol)) {
            out.u64(self.program.options.architecture.unbound_slot(plt, stub));
        }
    }

    pub(super) fn write_plt_relocations(&self, mut out: &mut [u8]) {
        let slots = self.layout.table_address(Table::PltGot) + 8 * RESERVED_SLOTS as u64;
        for (&symbol, address) in self.indirection.plt.iter().zip((slots..).step_by(8)) {
            let (kind, symbol, addend) = match self.program.reach(symbol) {
                Reach::Loader => (LoaderRelocation::JumpSlot, Some(symbol), 0),
                _ => (LoaderRelocation::Resolver, None, self.definition_address(symbol, 0)),
            };
            self.put_rela(&mut out, &Rela { address, kind, symbol, addend });
        }
    }

    /// Relative relocations come first, for the loader's fast loop.
    pub(super) fn write_relocations(&self, out: &mut [u8]) {
        let indirection = &self.indirection;
        let in_sections = indirection.needs.words.iter().map(|word| self.section_rela(word));
        let addresses = (self.layout.table_address(Table::Got)..).step_by(8);
        let in_got = indirection.got.iter().zip(addresses).filter_map(|(word, address)| {
            let symbol = word.is_import.then_some(word.symbol);
            Some(Rela { address, kind: word.relocation?, symbol, addend: self.got_value(word) })
        });
        let copies = indirection.copies.iter().map(|&symbol| Rela {
            address: self.address(symbol, 0),
            kind: LoaderRelocation::Copy,
            symbol: Some(symbol),
            addend: 0,
        });
        let (mut relative, mut others) = out.split_at_mut(24 * indirection.relative_count);
        for rela in in_sections.chain(in_got).chain(copies) {
            let is_relative = rela.kind == LoaderRelocation::Relative;
            self.put_rela(if is_relative { &mut relative } else { &mut others }, &rela);
        }
    }

    fn section_rela(&self, word: &LoaderWord) -> Rela {
        let (kind, symbol, addend) = match self.program.reach(word.symbol) {
            Reach::Image => {
                (LoaderRelocation::Relative, None, self.address(word.symbol, word.addend))
            }
            _ => (LoaderRelocation::Address, Some(word.symbol), word.addend as u64),
        };
        Rela { address: self.layout.address(word.section) + word.offset, kind, symbol, addend }
    }

    fn put_rela(&self, out: &mut &mut [u8], rela: &Rela) {
        out.u64(rela.address);
        out.u32(self.program.options.architecture.loader_relocation(rela.kind));
        out.u32(rela.symbol.map_or(0, |symbol| self.dynamic_symbols.indices[&symbol]));
        out.u64(rela.addend);
    }
}
