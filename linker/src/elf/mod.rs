//! From a resolved program to an ELF image. [`Image::plan`] lists the stages.

pub mod assembled;
pub mod boundary;
mod compress;
mod dynamic;
mod dynamic_symbols;
mod emitted;
mod frame_index;
mod groups;
mod headers;
mod imports;
mod indirection;
mod layout;
mod map;
mod notes;
mod packed;
pub mod relocatable;
mod relocate;
mod reports;
mod scan;
mod sections;
mod symtab;
mod tables;
mod veneers;
mod write;

use crate::link_line::BuildId;
use crate::program::Program;
use crate::prune::{frames, prune};
use crate::{Error, Result};
use dynamic::DynamicSection;
use dynamic_symbols::DynamicSymbols;
use indirection::Indirection;
use layout::Layout;
use packed::PackedRelocations;
pub use reports::Report;
use sections::Groups;
use symtab::SymbolTable;
use tables::Table;

/// A finished link, whose bytes are yet to be written.
pub struct Image<'a> {
    program: Program<'a>,
    descriptions: Vec<frames::Description>,
    may_relax: bool,
    indirection: Indirection,
    packed: PackedRelocations,
    dynamic_symbols: DynamicSymbols,
    dynamic: DynamicSection,
    symtab: SymbolTable,
    layout: Layout<'a>,
    thunks: veneers::Thunks,
    warnings: Vec<Error>,
}

impl<'a> Image<'a> {
    pub(crate) fn plan(mut program: Program<'a>) -> Result<Self> {
        notes::add(&mut program);
        symtab::localise_unretained(&mut program);
        let (descriptions, merged) = prune(&mut program)?;

        let may_relax = program.may_relax();
        let mut indirection = Indirection::plan(&mut program, may_relax)?;
        let packed = PackedRelocations::take(&program, &mut indirection);
        let (mut dynamic_symbols, (symtab, mut groups)) = rayon::join(
            || DynamicSymbols::new(&program, &indirection),
            || rayon::join(|| SymbolTable::new(&program), || Groups::new(&program)),
        );
        let dynamic =
            DynamicSection::new(&program, &indirection, &mut dynamic_symbols, &groups, &packed);
        let warnings = reports::warnings(&program, &groups)?;

        let mut image = Self {
            program,
            descriptions,
            may_relax,
            indirection,
            packed,
            warnings,
            dynamic_symbols,
            dynamic,
            symtab,
            layout: Layout::default(),
            thunks: veneers::Thunks::default(),
        };
        let tables = Table::ALL.map(|table| (table, image.table_size(table)));
        image.layout = Layout::new(&mut image.program, &mut groups, &tables, merged)?;
        loop {
            image.layout.make_sections(&mut image.program, &groups, &tables)?;
            image.assign_addresses()?;
            while image.grow_packed_relocations() {
                image.assign_addresses()?;
            }
            if !image.layout.spill(&mut image.program, &mut groups) {
                break;
            }
        }
        image.layout.finish(&image.program)?;
        Ok(image)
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
        let (stubs, facts) = (indirection.plt.len(), self.program.options.architecture.facts());
        let size = match table {
            Table::Interpreter => self.interpreter().map_or(0, |path| path.len() + 1),
            Table::BuildId => match &self.program.options.build_id {
                BuildId::None => 0,
                BuildId::Hash(length) => write::NOTE_HEADER_SIZE + length,
                BuildId::Given(id) => write::NOTE_HEADER_SIZE + id.len().next_multiple_of(4),
            },
            Table::GnuHash if self.program.options.no_gnu_hash => 0,
            Table::GnuHash => symbols.gnu_hash.len(),
            Table::SysvHash => symbols.sysv_hash.len(),
            Table::DynamicSymbols if self.program.is_dynamic() => 24 * (1 + symbols.list.len()),
            Table::DynamicSymbols => 0,
            Table::DynamicStrings => symbols.strings.len(),
            Table::SymbolVersions => symbols.versions.len(),
            Table::DefinedVersions => symbols.defined_versions.len(),
            Table::NeededVersions => symbols.needed_versions.len(),
            Table::Relocations => 24 * indirection.relocation_count,
            Table::PackedRelocations => self.packed.size(),
            Table::PltRelocations => 24 * stubs,
            Table::FrameIndex if self.program.options.no_frame_index => 0,
            Table::FrameIndex => frame_index::index_size(&self.descriptions),
            Table::Plt | Table::PltGot if stubs == 0 => 0,
            Table::Plt => facts.plt_header_size as usize + facts.plt_entry_size as usize * stubs,
            Table::Dynamic => self.dynamic.size(),
            Table::Got => 8 * indirection.got.len(),
            Table::PltGot => 8 * (indirection::RESERVED_SLOTS + stubs),
            Table::Symbols => self.symtab.size(),
            Table::Strings => self.symtab.strings_size,
            // The layout knows the names.
            Table::SectionNames => 1,
        };
        size as u64
    }

    fn interpreter(&self) -> Option<&str> {
        let options = self.program.options;
        let facts = options.architecture.facts();
        let is_musl = |name: &[u8]| name == b"libc.so" || name.starts_with(b"libc.musl-");
        let has_musl = self.program.libraries.iter().any(|library| is_musl(&library.soname));
        let usual = if has_musl { facts.musl_interpreter } else { facts.glibc_interpreter };
        let default = (!options.is_shared()).then_some(usual);
        options.interpreter.as_deref().or(default).filter(|_| self.program.can_import())
    }
}
