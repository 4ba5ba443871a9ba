//! From a resolved program to a Mach-O image for macOS. [`link`] lists the stages.
//!
//! Inputs are read into the forms that ELF's take, so resolution, garbage collection, the pruning
//! of `.eh_frame` and the patching of instructions are shared. What the linker adds (descriptors,
//! stubs, the GOT, thunks) is made as sections with relocations, and so needs no writer of its own.

mod commands;
mod debug_file;
mod export_trie;
mod fixups;
pub mod input;
mod layout;
mod link_edit;
pub mod names;
mod prepare;
pub mod relocatable;
mod relocate;
mod scan;
mod signature;
mod symtab;
mod thunks;
pub mod universal;
mod unwind;
mod version;

pub use input::{Dylib, Loading, sdk_version};
pub use prepare::TLV_BOOTSTRAP;
pub use version::Version;

use crate::input::{InputSection, InputSymbol, Relocations, SectionRef, SymbolRef, Target};
use crate::program::Program;
use crate::prune::{merge::Merged, prune};
use crate::{Architecture, Relocation, Result};
use layout::Layout;
use object::{elf, macho};
use rustc_hash::FxHashMap;
use scan::Indirection;
use thunks::Thunks;

/// The files that a link for macOS makes.
pub struct MachO {
    pub image: Vec<u8>,
    /// The file for the `.dSYM` bundle, if there is debug information.
    pub debug: Option<Vec<u8>>,
}

/// A program whose sections have their addresses.
struct Image<'a> {
    program: Program<'a>,
    merged: FxHashMap<SectionRef, Merged>,
    indirection: Indirection,
    thunks: Thunks,
    layout: Layout<'a>,
}

pub(crate) fn link(mut program: Program<'_>) -> Result<MachO> {
    prepare::prepare(&mut program)?;
    let (descriptions, merged) = prune(&mut program)?;
    let merged = merged.into_iter().map(|merged| (merged.from, merged)).collect();

    let unwind = unwind::Records::take(&mut program, descriptions);
    let indirection = scan::scan(&mut program, &unwind)?;
    let mut layout = Layout::gather(&program)?;
    let thunks = Thunks::insert(&mut program, &mut layout);
    let mut image = Image { program, merged, indirection, thunks, layout };
    image.place(&unwind)?;

    let (mut bytes, fixups) = image.write_segments()?;
    let symbols = symtab::Symbols::new(&image);
    let uuid = image.finish(&mut bytes, fixups, &symbols)?;
    Ok(MachO { image: bytes, debug: image.debug_file(uuid, &symbols)? })
}

impl Image<'_> {
    /// Assigns addresses. The unwind table's size depends on those of the code before it.
    fn place(&mut self, unwind: &unwind::Records) -> Result<()> {
        let header_size = self.header_size();
        loop {
            self.layout.assign(&self.program, header_size)?;
            let Some(at) = unwind.table else { return Ok(()) };
            let mut table = self.unwind_table(unwind)?;
            let section = &mut self.program.objects[at.object as usize].sections[at.index as usize];
            if table.len() as u64 <= section.size {
                table.resize(section.size as usize, 0);
                section.data = table.into();
                return Ok(());
            }
            section.size = table.len() as u64;
        }
    }
}

/// The type and subtype by which headers name an architecture.
fn cpu_type(architecture: Architecture) -> (u32, u32) {
    match architecture {
        Architecture::X86_64 => (macho::CPU_TYPE_X86_64, macho::CPU_SUBTYPE_X86_64_ALL),
        Architecture::AArch64 => (macho::CPU_TYPE_ARM64, macho::CPU_SUBTYPE_ARM64_ALL),
    }
}

fn page_size(architecture: Architecture) -> u64 {
    match architecture {
        Architecture::X86_64 => 0x1000,
        Architecture::AArch64 => 0x4000,
    }
}

/// The relocation type of a pointer.
fn pointer(architecture: Architecture) -> u32 {
    match architecture {
        Architecture::X86_64 => elf::R_X86_64_64,
        Architecture::AArch64 => elf::R_AARCH64_ABS64,
    }
}

/// One entry of a table that the linker makes: its bytes, and the offset, type and addend of each
/// relocation with which they refer to the entry's target.
struct Template<'t> {
    bytes: &'t [u8],
    relocations: &'t [(u64, u32, i64)],
}

impl Template<'_> {
    /// Adds a section with an entry for each symbol and addend.
    fn add_table(
        &self,
        program: &mut Program<'_>,
        name: &'static [u8],
        (flags, align): (u32, u64),
        targets: impl Iterator<Item = (SymbolRef, i64)>,
    ) -> SectionRef {
        let (mut bytes, mut relocations) = (Vec::new(), Vec::new());
        for (target, extra) in targets {
            let (symbol, start) = (stand_in(program, program.own_object(), target), bytes.len());
            bytes.extend_from_slice(self.bytes);
            relocations.extend(self.relocations.iter().map(|&(offset, kind, addend)| Relocation {
                offset: start as u64 + offset,
                kind,
                symbol,
                addend: addend + extra,
            }));
        }
        let section = InputSection::with_bytes(name, elf::SHF_ALLOC | flags, align, bytes);
        let relocations = Relocations::Decoded(relocations.into());
        program.add_section(InputSection { relocations, ..section })
    }
}

/// A new symbol by which the relocations of `object` can name `target`.
fn stand_in(program: &mut Program<'_>, object: u32, target: SymbolRef) -> u32 {
    let symbol = InputSymbol { target: Target::Other(target), ..InputSymbol::ZERO };
    program.add_symbol(object, symbol).index
}
