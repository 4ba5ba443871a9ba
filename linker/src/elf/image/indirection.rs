//! What stands between a reference and its target: the global offset table, the stubs of the
//! procedure linkage table, copied variables, and the relocations that the loader applies to them.

use super::scan::{self, LoaderWord, Need, Needs};
use super::tables::Table;
use super::{ElfImage, imports};
use crate::Result;
use crate::arch::Reach;
use crate::elf::ElfGraph;
use crate::elf::arch::LoaderRelocation;
use crate::input::SymbolRef;
use crate::put::Put as _;
use brine_platform::relocation::GotKind;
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
    /// Scans the relocations, and settles what becomes of each imported symbol.
    pub fn plan(graph: &mut ElfGraph<'_>, may_relax: bool) -> Result<Self> {
        let mut needs = scan::scan(graph, may_relax)?;
        if imports::drop_unneeded_libraries(graph, &needs) {
            needs = scan::scan(graph, may_relax)?;
        }
        let copies = imports::take_over_addresses(graph, &needs)?;
        if !copies.is_empty() {
            // The copies are part of the image, so references to them need less.
            needs = scan::scan(graph, may_relax)?;
        }
        Ok(Self::new(graph, needs, copies))
    }

    fn new(graph: &ElfGraph<'_>, needs: Needs, copies: Vec<SymbolRef>) -> Self {
        let mut got = Vec::new();
        let mut got_indices = FxHashMap::default();
        let mut plt = Vec::new();
        for &(symbol, need) in &needs.symbols {
            match need {
                Need::Got(kind) => {
                    got_indices.entry(got_key(symbol, kind)).or_insert_with(|| {
                        let index = got.len();
                        got.extend(got_words(graph, symbol, kind));
                        index
                    });
                }
                Need::Stub | Need::StubAsAddress => plt.push(symbol),
                Need::Listing | Need::Copy => {}
            }
        }
        plt.dedup();
        plt.sort_by_key(|&symbol| graph.reach(symbol) != Reach::Loader);
        let plt_indices = plt.iter().copied().zip(0..).collect();

        let in_got = got.iter().filter_map(|word| word.relocation);
        let relocation_count = in_got.count() + needs.words.len() + copies.len();
        let relative_count = got.iter().filter(|word| word.is_surely_relative(graph)).count()
            + needs.words.iter().filter(|word| surely_moves(graph, word.symbol)).count();
        Self { got, got_indices, plt, plt_indices, copies, needs, relocation_count, relative_count }
    }

    /// Gives up the relative relocations, for packing: those of the words that `can_pack` accepts,
    /// and those of the global offset table, as indices.
    pub fn take_relative(
        &mut self,
        graph: &ElfGraph<'_>,
        can_pack: impl Fn(&LoaderWord) -> bool,
    ) -> (Vec<LoaderWord>, Vec<usize>) {
        let words: Vec<_> = self.needs.words.extract_if(.., |word| can_pack(word)).collect();
        let in_got = self.got.iter_mut().enumerate().filter_map(|(index, word)| {
            let is_packed = word.is_surely_relative(graph);
            word.relocation.take_if(|_| is_packed).map(|_| index)
        });
        let in_got: Vec<_> = in_got.collect();
        self.relocation_count -= words.len() + in_got.len();
        self.relative_count -= words.len() + in_got.len();
        (words, in_got)
    }

    pub fn has_need(&self, symbol: SymbolRef, need: Need) -> bool {
        self.needs.symbols.binary_search(&(symbol, need)).is_ok()
    }

    /// Whether a library takes room in the threads' static storage.
    pub fn uses_static_tls(&self) -> bool {
        self.got.iter().any(|word| matches!(word.content, Content::ThreadOffset))
    }
}

/// Whether the loader adds the image's base to the symbol's address, whatever the layout.
pub fn surely_moves(graph: &ElfGraph<'_>, symbol: SymbolRef) -> bool {
    graph.reach(symbol) == Reach::Image && !graph.is_undecided(symbol)
}

impl GotWord {
    fn is_surely_relative(&self, graph: &ElfGraph<'_>) -> bool {
        self.relocation == Some(LoaderRelocation::Relative) && surely_moves(graph, self.symbol)
    }
}

fn got_key(symbol: SymbolRef, kind: GotKind) -> (SymbolRef, GotKind) {
    (if kind == GotKind::TlsBlock { SymbolRef::default() } else { symbol }, kind)
}

fn got_words(
    graph: &ElfGraph<'_>,
    symbol: SymbolRef,
    kind: GotKind,
) -> impl Iterator<Item = GotWord> {
    let reach = graph.reach(symbol);
    let is_import = reach == Reach::Loader && kind != GotKind::TlsBlock;
    let moves = reach == Reach::Image && graph.options.is_position_independent();
    let is_placed_late = is_import || graph.options.is_shared();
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

struct Rela {
    address: u64,
    kind: LoaderRelocation,
    symbol: Option<SymbolRef>,
    addend: u64,
}

impl ElfImage<'_> {
    pub(super) fn got_entry(&self, symbol: SymbolRef, kind: GotKind) -> u64 {
        let index = self.indirection.got_indices[&got_key(symbol, kind)];
        self.layout.table_address(Table::Got) + self.class().word() * index as u64
    }

    pub(super) fn stub(&self, symbol: SymbolRef) -> Option<u64> {
        let index = *self.indirection.plt_indices.get(&symbol)? as u64;
        let machine = self.graph.options.machine;
        let offset = machine.plt_header_size + machine.plt_entry_size * index;
        Some(self.layout.table_address(Table::Plt).wrapping_add(offset))
    }

    /// The word's content, or the addend if the loader completes it.
    fn got_value(&self, word: &GotWord) -> u64 {
        const EXECUTABLE_MODULE: u64 = 1;
        let is_shared = self.graph.options.is_shared();
        let address = || self.address(word.symbol, 0);
        let tls = self.layout.tls;
        match word.content {
            _ if word.is_import => 0,
            Content::Address => address(),
            Content::ThreadOffset if !is_shared => address().wrapping_sub(tls.thread_pointer),
            Content::BlockOffset => address().wrapping_sub(self.block_base()),
            Content::ThreadOffset | Content::Descriptor => address().wrapping_sub(tls.start),
            Content::Module if !is_shared => EXECUTABLE_MODULE,
            Content::BlockBase if !is_shared => tls.thread_pointer.wrapping_sub(tls.start),
            Content::Module | Content::BlockBase | Content::DescriptorArgument => 0,
        }
    }

    pub(super) fn write_got(&self, mut out: &mut [u8]) {
        self.indirection
            .got
            .iter()
            .for_each(|word| self.class().put_word(&mut out, self.got_value(word)));
    }

    pub(super) fn write_plt_got(&self, mut out: &mut [u8]) {
        let (machine, class) = (self.graph.options.machine, self.class());
        class.put_word(&mut out, self.layout.table_address(Table::Dynamic));
        (1..RESERVED_SLOTS).for_each(|_| class.put_word(&mut out, 0));
        let plt = self.layout.table_address(Table::Plt);
        for &symbol in &self.indirection.plt {
            let slot = if machine.has_addends || self.graph.reach(symbol) == Reach::Loader {
                (machine.unbound_slot)(plt, self.stub(symbol).unwrap_or_default())
            } else {
                self.definition_address(symbol, 0)
            };
            class.put_word(&mut out, slot);
        }
    }

    pub(super) fn write_plt_relocations(&self, mut out: &mut [u8]) {
        let word = self.class().word();
        let slots = self.layout.table_address(Table::PltGot) + word * RESERVED_SLOTS as u64;
        for (&symbol, address) in self.indirection.plt.iter().zip((slots..).step_by(word as usize))
        {
            let (kind, symbol, addend) = match self.graph.reach(symbol) {
                Reach::Loader => (LoaderRelocation::JumpSlot, Some(symbol), 0),
                _ => (LoaderRelocation::Resolver, None, self.definition_address(symbol, 0)),
            };
            self.put_rela(&mut out, &Rela { address, kind, symbol, addend });
        }
    }

    /// Relative relocations come first, for the loader's fast loop.
    pub(super) fn write_relocations(&self, out: &mut [u8]) {
        let indirection = &self.indirection;
        let in_sections =
            indirection.needs.words.iter().map(|word| (word.symbol, self.section_rela(word)));
        let addresses =
            (self.layout.table_address(Table::Got)..).step_by(self.class().word() as usize);
        let in_got = indirection.got.iter().zip(addresses).filter_map(|(word, address)| {
            let symbol = word.is_import.then_some(word.symbol);
            let addend = self.got_value(word);
            Some((word.symbol, Rela { address, kind: word.relocation?, symbol, addend }))
        });
        let copies = indirection.copies.iter().map(|&symbol| Rela {
            address: self.address(symbol, 0),
            kind: LoaderRelocation::Copy,
            symbol: Some(symbol),
            addend: 0,
        });
        let size = self.graph.options.machine.relocation_size() as usize;
        let (mut relative, mut others) = out.split_at_mut(size * indirection.relative_count);
        for (target, rela) in in_sections.chain(in_got) {
            let is_relative = rela.kind == LoaderRelocation::Relative;
            if is_relative && surely_moves(&self.graph, target) {
                self.put_rela(&mut relative, &rela);
            } else if is_relative && self.placement(target, 0).section == object::elf::SHN_ABS {
                // The layout has chosen a number, which the word holds already. Type 0 does nothing.
                others.bytes(&[0; 24][..size]);
            } else {
                self.put_rela(&mut others, &rela);
            }
        }
        copies.for_each(|rela| self.put_rela(&mut others, &rela));
    }

    /// Where relocations have no addends, a word that the loader adds a symbol to must hold just
    /// that. This comes after the sections are relocated.
    pub(super) fn write_implicit_addends(&self, file: &mut [u8]) {
        if self.graph.options.machine.has_addends {
            return;
        }
        for word in &self.indirection.needs.words {
            if self.layout.holder(word.section).is_in_file() {
                let offset = self.layout.file_offset(word.section) + word.offset;
                self.class()
                    .put_word(&mut &mut file[offset as usize..], self.section_rela(word).addend);
            }
        }
    }

    fn section_rela(&self, word: &LoaderWord) -> Rela {
        let (kind, symbol, addend) = match self.graph.reach(word.symbol) {
            Reach::Image => {
                (LoaderRelocation::Relative, None, self.address(word.symbol, word.addend))
            }
            _ => (LoaderRelocation::Address, Some(word.symbol), word.addend as u64),
        };
        Rela { address: self.layout.address(word.section) + word.offset, kind, symbol, addend }
    }

    fn put_rela(&self, out: &mut &mut [u8], rela: &Rela) {
        let machine = self.graph.options.machine;
        let symbol = rela.symbol.map_or(0, |symbol| self.dynamic_symbols.indices[&symbol]);
        let kind = (machine.loader_relocation)(rela.kind);
        machine.put_relocation(out, rela.address, kind, symbol, rela.addend);
    }
}
