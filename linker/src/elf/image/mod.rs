//! From the graph of a link to an ELF image. [`ElfImage::plan`] lists the stages.

mod attributes;
mod compress;
mod dynamic;
mod dynamic_symbols;
mod emitted;
mod frame_index;
mod groups;
mod headers;
mod imports;
mod indirection;
mod islands;
mod layout;
mod map;
mod marks;
mod notes;
mod packed;
mod relocate;
mod reports;
mod riscv;
mod scan;
mod sections;
mod symtab;
mod tables;
mod unwind_index;
mod write;

use super::ElfGraph;
use super::arch::arm;
use super::class::Class;
use super::options::BuildId;
use crate::prune::{frames, prune};
use crate::thunks::Thunks;
use crate::{Error, Result, StackFrames, stack_usage};
use attributes::AttributeSections;
use brine_platform::Architecture;
use dynamic::DynamicSection;
use dynamic_symbols::DynamicSymbols;
use indirection::Indirection;
use layout::Layout;
use packed::PackedRelocations;
pub use reports::Report;
use riscv::Relaxation;
use sections::Groups;
use symtab::SymbolTable;
use tables::Table;
use unwind_index::UnwindIndex;

/// A finished link, whose bytes are yet to be written.
pub struct ElfImage<'a> {
    graph: ElfGraph<'a>,
    descriptions: Vec<frames::Description>,
    unwind_index: UnwindIndex,
    /// The contents of [`Table::Attributes`].
    attributes: Vec<u8>,
    e_flags: u32,
    may_relax: bool,
    indirection: Indirection,
    packed: PackedRelocations,
    dynamic_symbols: DynamicSymbols,
    dynamic: DynamicSection,
    symtab: SymbolTable,
    layout: Layout<'a>,
    thunks: Thunks,
    warnings: Vec<Error>,
    stack_usage: Option<String>,
}

impl<'a> ElfImage<'a> {
    /// `stack_frames`, after the number of their object, ask for a report on the stack.
    pub(crate) fn plan(
        mut graph: ElfGraph<'a>,
        stack_frames: Option<(u32, &StackFrames)>,
    ) -> Result<Self> {
        notes::add(&mut graph);
        symtab::localise_unretained(&mut graph);
        let attribute_sections = AttributeSections::take(&mut graph);
        let (descriptions, merged) = prune(&mut graph)?;
        let stack_usage = stack_frames.map(|(at, frames)| stack_usage::report(&graph, at, frames));
        let summary = attribute_sections.merge(&graph)?;
        let machine = graph.options.machine;
        let is_arm = machine.architecture == Architecture::Arm;
        let unwind_index =
            if is_arm { UnwindIndex::take(&mut graph)? } else { UnwindIndex::default() };

        // Sections with addresses of their own may lie anywhere.
        let is_allowed =
            !graph.options.contents.no_relax && graph.options.layout.section_starts.is_empty();
        let may_relax = is_allowed && graph.may_relax();
        let mut relaxation = Relaxation::new(&mut graph)?;
        let mut indirection = Indirection::plan(&mut graph, may_relax)?;
        if is_arm {
            arm::adapt(&mut graph, &summary.attributes, !indirection.plt.is_empty())?;
        }
        let packed = PackedRelocations::take(&graph, &mut indirection);
        let (mut dynamic_symbols, (symtab, mut groups)) = rayon::join(
            || DynamicSymbols::new(&graph, &indirection),
            || rayon::join(|| SymbolTable::new(&graph), || Groups::new(&graph)),
        );
        let dynamic =
            DynamicSection::new(&graph, &indirection, &mut dynamic_symbols, &groups, &packed);
        let warnings = reports::warnings(&graph, &groups, summary.warnings)?;
        let attributes = machine.attributes.map(|rules| summary.attributes.to_bytes(rules));

        let mut image = Self {
            graph,
            descriptions,
            unwind_index,
            attributes: attributes.unwrap_or_default(),
            e_flags: summary.e_flags,
            may_relax,
            indirection,
            packed,
            warnings,
            stack_usage,
            dynamic_symbols,
            dynamic,
            symtab,
            layout: Layout::default(),
            thunks: Thunks::default(),
        };
        let tables = Table::ALL.map(|table| (table, image.table_size(table)));
        image.layout = Layout::new(&mut image.graph, &mut groups, &tables, merged)?;
        loop {
            image.layout.make_sections(&mut image.graph, &groups, &tables)?;
            image.settle_addresses(&mut relaxation)?;
            if !image.layout.spill(&mut image.graph, &mut groups) {
                break;
            }
        }
        if let Some(ram) = image.graph.script.flipped_memory {
            image.layout.flip(&mut image.graph, ram)?;
            image.settle_addresses(&mut relaxation)?;
        }
        relaxation.finish(&mut image);
        image.add_marks()?;
        image.layout.finish(&image.graph)?;
        Ok(image)
    }

    /// Assigns addresses until the code and the tables whose sizes depend on them have settled.
    fn settle_addresses(&mut self, relaxation: &mut Relaxation) -> Result<()> {
        loop {
            self.assign_addresses()?;
            relaxation.settle(self)?;
            if !(self.grow_packed_relocations() | self.grow_unwind_index()) {
                return Ok(());
            }
        }
    }

    #[inline]
    fn class(&self) -> Class {
        self.graph.options.machine.class()
    }

    /// What is doubtful about the link, for the caller to show.
    pub fn warnings(&self) -> &[Error] {
        &self.warnings
    }

    /// The size of the ELF file, before any compression.
    pub fn size(&self) -> usize {
        self.layout.file_size as usize
    }

    /// Zero for a table that the image does not have.
    fn table_size(&self, table: Table) -> u64 {
        let (indirection, symbols) = (&self.indirection, &self.dynamic_symbols);
        let (stubs, machine) = (indirection.plt.len(), self.graph.options.machine);
        let [word, symbol, relocation] =
            [self.class().word(), self.class().symbol_size(), machine.relocation_size()]
                .map(|size| size as usize);
        let size = match table {
            Table::Interpreter => self.interpreter().map_or(0, |path| path.len() + 1),
            Table::BuildId => match &self.graph.options.contents.build_id {
                BuildId::None => 0,
                BuildId::Hash(length) => write::NOTE_HEADER_SIZE + length,
                BuildId::Given(id) => write::NOTE_HEADER_SIZE + id.len().next_multiple_of(4),
            },
            Table::GnuHash if self.graph.options.loader.no_gnu_hash => 0,
            Table::GnuHash => symbols.gnu_hash.len(),
            Table::SysvHash => symbols.sysv_hash.len(),
            Table::DynamicSymbols if self.graph.is_dynamic() => symbol * (1 + symbols.list.len()),
            Table::DynamicSymbols => 0,
            Table::DynamicStrings => symbols.strings.len(),
            Table::SymbolVersions => symbols.versions.len(),
            Table::DefinedVersions => symbols.defined_versions.len(),
            Table::NeededVersions => symbols.needed_versions.len(),
            Table::Relocations => relocation * indirection.relocation_count,
            Table::PackedRelocations => word * self.packed.len(),
            Table::PltRelocations => relocation * stubs,
            Table::FrameIndex if self.graph.options.contents.no_frame_index => 0,
            Table::FrameIndex => frame_index::index_size(&self.descriptions),
            Table::UnwindIndex => self.unwind_index.size(),
            Table::Attributes => self.attributes.len(),
            Table::Plt | Table::PltGot if stubs == 0 => 0,
            Table::Plt => {
                machine.plt_header_size as usize + machine.plt_entry_size as usize * stubs
            }
            Table::Dynamic => 2 * word * self.dynamic.len(),
            Table::Got => word * indirection.got.len(),
            Table::PltGot => word * (indirection::RESERVED_SLOTS + stubs),
            Table::Symbols => symbol * self.symtab.len(),
            Table::Strings => self.symtab.strings_size,
            // The layout knows the names.
            Table::SectionNames => 1,
        };
        size as u64
    }

    fn interpreter(&self) -> Option<&str> {
        let options = self.graph.options;
        let machine = options.machine;
        let is_musl = |name: &[u8]| name == b"libc.so" || name.starts_with(b"libc.musl-");
        let has_musl = self.graph.libraries.iter().any(|library| is_musl(&library.soname));
        let usual = if has_musl { machine.musl_interpreter } else { machine.glibc_interpreter };
        let default = (!options.is_shared()).then_some(usual);
        options.loader.interpreter.as_deref().or(default).filter(|_| self.graph.can_import())
    }
}
