//! From the graph of a link to a Mach-O image for macOS. [`link`] lists the stages.
//!
//! The descriptors, the stubs and the GOT are made as sections with relocations, and so need no
//! writer of their own.

mod commands;
mod debug_file;
mod export_trie;
mod fixups;
mod islands;
mod layout;
mod link_edit;
pub mod prepare;
mod relocate;
mod scan;
mod signature;
mod symtab;
pub mod unwind;

use super::MachOGraph;
use crate::input::{InputSection, InputSymbol, Relocations, SectionRef, SymbolRef, Target};
use crate::macho::arch::Template;
use crate::prune::merge::Merged;
use crate::prune::prune;
use crate::section_flags::SectionFlags;
use crate::thunks::Thunks;
use crate::{Relocation, Result};
use layout::Layout;
use rustc_hash::FxHashMap;
use scan::Indirection;

/// The files that a link for macOS makes.
pub struct MachOFiles {
    pub image: Vec<u8>,
    /// The file for the `.dSYM` bundle, if there is debug information.
    pub debug: Option<Vec<u8>>,
}

/// A link whose sections have their addresses.
struct MachOImage<'a> {
    graph: MachOGraph<'a>,
    merged: FxHashMap<SectionRef, Merged>,
    indirection: Indirection,
    thunks: Thunks,
    layout: Layout<'a>,
}

pub(crate) fn link(mut graph: MachOGraph<'_>) -> Result<MachOFiles> {
    prepare::prepare(&mut graph)?;
    let (descriptions, merged) = prune(&mut graph)?;
    let merged = merged.into_iter().map(|merged| (merged.from, merged)).collect();

    let unwind = unwind::Records::take(&mut graph, descriptions);
    let indirection = scan::scan(&mut graph, &unwind)?;
    let layout = Layout::gather(&graph)?;
    let thunks = Thunks::default();
    let mut image = MachOImage { graph, merged, indirection, thunks, layout };
    image.place(&unwind)?;

    let (mut bytes, fixups) = image.write_segments()?;
    let symbols = symtab::Symbols::new(&image);
    let uuid = image.finish(&mut bytes, fixups, &symbols)?;
    Ok(MachOFiles { image: bytes, debug: image.debug_file(uuid, &symbols)? })
}

impl MachOImage<'_> {
    /// Assigns addresses. The unwind table's size depends on those of the code before it.
    fn place(&mut self, unwind: &unwind::Records) -> Result<()> {
        let header_size = self.header_size();
        loop {
            self.assign_addresses(header_size)?;
            let Some(at) = unwind.table else { return Ok(()) };
            let mut table = self.unwind_table(unwind)?;
            let section = &mut self.graph.objects[at.object as usize].sections[at.index as usize];
            if table.len() as u64 <= section.size {
                table.resize(section.size as usize, 0);
                section.data = table.into();
                return Ok(());
            }
            section.size = table.len() as u64;
        }
    }
}

impl Template {
    /// Adds a section with an entry for each symbol.
    fn add_table(
        &self,
        graph: &mut MachOGraph<'_>,
        name: &'static [u8],
        (flags, align): (SectionFlags, u64),
        targets: &[SymbolRef],
    ) -> SectionRef {
        let (mut bytes, mut relocations) = (Vec::new(), Vec::new());
        for &target in targets {
            let (symbol, start) = (stand_in(graph, graph.own_object(), target), bytes.len());
            bytes.extend_from_slice(self.bytes);
            relocations.extend(self.relocations.iter().map(|&(offset, kind, addend)| Relocation {
                offset: start as u64 + offset,
                kind,
                symbol,
                addend,
            }));
        }
        let section = InputSection::with_bytes(name, SectionFlags::LOADED | flags, align, bytes);
        let relocations = Relocations::Decoded(relocations.into());
        graph.add_section(InputSection { relocations, ..section })
    }
}

/// A new symbol by which the relocations of `object` can name `target`.
fn stand_in(graph: &mut MachOGraph<'_>, object: u32, target: SymbolRef) -> u32 {
    let symbol = InputSymbol { target: Target::Other(target), ..InputSymbol::ZERO };
    graph.add_symbol(object, symbol).index
}
