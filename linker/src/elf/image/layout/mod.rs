//! Layout: gives every section its address and its place in the file.
//!
//! # Method
//!
//! There is one method, that of a linker script. The standard layout is what an empty script gives:
//! every section is an *orphan*, and each segment starts a page of its own. Read-only data comes
//! first, then code, data that only the loader writes, and the rest.
//!
//! ```text
//! arrange     makes the script's output sections, in its order
//! orphans     puts those that it does not mention beside those that they resemble
//! addresses   walks that order with the location counter, `.`
//! spill       moves inputs out of full regions, where the script allows that
//! flip        moves the statics above the stack, if asked to
//! memory      checks the result against the script's regions
//! segments    groups the sections for the loader, and lays out the file
//! ```
//!
//! Addresses and sizes depend on each other, so five fixed points are nested. From the innermost:
//!
//! | Repeated while | It ends because |
//! |---|---|
//! | an expression that reads ahead has changed, or the segment headers need more room | the passes are counted, and a value that never settles is an error |
//! | an island of thunks has grown | islands never shrink |
//! | RISC-V's relaxation has changed an instruction | one that has grown never shrinks again |
//! | the packed relocations or Arm's unwind index need more room | those tables never shrink |
//! | an input has spilled, upon which the sections are arranged anew | inputs only move to later patterns |
//!
//! A small image without a script needs one pass of each.
//!
//! # Invariants
//!
//! - What is live, and what each relocation needs, is settled beforehand. Islands and tables only
//!   grow, and an input section's size changes only on RISC-V.
//! - Each live input section is in exactly one output section. Its members lie in ascending order
//!   and do not overlap, which lets the writer cut the file into slices for its threads.
//! - A pass may see addresses that are not final, so it only records its first fault. The last
//!   pass's fault is the one reported. Arithmetic wraps or saturates until then.
//! - Within a segment the file is an image of memory, and a segment's offset agrees with its address
//!   modulo its alignment. Offsets are assigned last, so no address depends on one.
//! - The thread-local sections are adjacent, and the first is aligned for all of them.
//!
//! # Example
//!
//! ```text
//! MEMORY   { FLASH : ORIGIN = 0, LENGTH = 64K   RAM : ORIGIN = 0x8000000, LENGTH = 8K }
//! SECTIONS {
//!   .text : { LONG(data_source) *(.text*) } > FLASH
//!   .data : { *(.data*) } > RAM AT> FLASH
//!   data_source = LOADADDR(.data);
//! }
//! ```
//!
//! The orphan `.rodata` goes after `.text`, in its region. Say that the two end at 0x130. The first
//! pass stores 0 for `data_source`, which it has not reached. It gives `.data` the address 0x8000000
//! and the load address 0x130, and then assigns the symbol. The second pass stores 0x130 and moves
//! nothing, so it is the last. `.data` gets a segment of its own, since its two addresses differ.

mod addresses;
mod arrange;
mod bans;
mod evaluate;
mod flip;
mod memory;
mod orphans;
mod segments;
mod spill;
mod symbols;

pub use segments::Segment;

use super::sections::{Groups, OutputSection, Tables};
use super::tables::Table;
use crate::elf::ElfGraph;
use crate::elf::class::Class;
use crate::input::{InputSection, SectionRef};
use crate::prune::merge::Merged;
use crate::script::{Location, PatternId};
use crate::section_flags::SectionFlags;
use crate::{Error, Result};
use memory::Extent;
use object::elf;
use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct Layout<'a> {
    class: Class,
    /// A section's index in the file is one more than here.
    pub sections: Vec<OutputSection<'a>>,
    order: Vec<Entry>,
    pub segments: Vec<Segment>,
    /// For each of the script's regions.
    memories: Vec<Extent>,
    /// By object and section.
    placements: Vec<Vec<SectionPlacement>>,
    merged: Vec<Merged>,
    pub tables: Tables,
    /// With `--emit-relocs`, how many of the first sections have a symbol of their own.
    pub section_symbols: usize,
    /// Boundaries and assigned symbols, by their index in the linker's own object.
    computed: FxHashMap<u32, Placement>,
    pub tls: ThreadBlock,
    /// How many segments the headers have room for.
    segment_room: usize,
    /// What is wrong with the addresses as they stand. A later pass may yet mend it.
    fault: Option<Error>,
    pub section_headers: u64,
    pub file_size: u64,
}

#[derive(Clone, Copy)]
enum Entry {
    Section(usize),
    /// An index into the script's commands.
    Statement(usize),
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Placement {
    /// In a section that is not loaded, the offset in it.
    pub address: u64,
    /// The index in the file of the output section.
    pub section: u16,
}

/// All that a reference needs to know of a section, kept small for the cache's sake.
#[derive(Clone, Copy, Default)]
struct SectionPlacement {
    address: u64,
    section: u16,
    /// If so, the above describes what it was merged into.
    is_merged: bool,
    merge_entry: u32,
}

/// The addresses that thread-local offsets are relative to.
#[derive(Clone, Copy, Default)]
pub struct ThreadBlock {
    pub start: u64,
    pub thread_pointer: u64,
}

impl<'a> Layout<'a> {
    /// Adds the loaded tables to `groups`. `sizes` has zero for a table that the image lacks.
    pub fn new(
        graph: &mut ElfGraph<'a>,
        groups: &mut Groups<'a>,
        sizes: &[(Table, u64)],
        merged: Vec<Merged>,
    ) -> Result<Self> {
        /// Enough for any standard layout, which then needs a single pass.
        const USUAL_SEGMENTS: usize = 14;
        let segment_room = if graph.script.has_sections { 0 } else { USUAL_SEGMENTS };
        let class = graph.options.machine.class();
        let mut layout = Self { class, merged, segment_room, ..Self::default() };
        let loaded = sizes.iter().copied().filter(|&(table, size)| size != 0 && !table.is_last());
        layout.add_tables(graph, groups, &loaded.collect::<Vec<_>>())?;
        Ok(layout)
    }

    /// Makes the output sections afresh, in their order.
    pub fn make_sections(
        &mut self,
        graph: &mut ElfGraph<'a>,
        groups: &Groups<'a>,
        sizes: &[(Table, u64)],
    ) -> Result<()> {
        (self.sections, self.order) = Default::default();
        self.arrange(graph, groups)?;
        if graph.options.contents.emit_relocations {
            self.add_input_relocations(graph);
        }
        let last = sizes.iter().filter(|&&(table, size)| size != 0 && table.is_last());
        last.for_each(|&(table, size)| self.add_last_table(graph, table, size));
        if self.sections.len() >= usize::from(elf::SHN_LORESERVE) - 1 {
            let count = self.sections.len();
            return Err(Error::new(format!("the image would have {count} sections"))
                .help("begin the names of custom sections with `.text.`, `.rodata.` or `.data.`"));
        }
        let unplaced = |count| vec![SectionPlacement::default(); count];
        self.placements = graph.objects.iter().map(|o| unplaced(o.sections.len())).collect();
        Ok(())
    }

    /// Checks the addresses, now that they are final, and lays out the file.
    pub fn finish(&mut self, graph: &ElfGraph<'a>) -> Result<()> {
        // A full region is the likelier cause of a failed assertion than the other way round.
        self.check_memories(graph)?;
        self.fault.take().map_or(Ok(()), Err)?;
        self.check_address_space(graph)?;
        if !graph.options.layout.allow_overlaps {
            self.check_overlaps(graph)?;
        }
        graph.script.bans.iter().try_for_each(|ban| self.check_ban(graph, ban))?;
        self.lay_out_file(graph)
    }

    fn add_tables(
        &mut self,
        graph: &mut ElfGraph<'a>,
        groups: &mut Groups<'a>,
        sizes: &[(Table, u64)],
    ) -> Result<()> {
        let mut orphans = Vec::new();
        for &(table, size) in sizes {
            let section = table.section(size, graph.options.machine, graph.is_dynamic());
            let (name, pattern) = (section.name, graph.pattern_for_own(&section));
            if graph.script.discards(pattern) {
                if !table.is_essential() {
                    continue;
                }
                let name = String::from_utf8_lossy(name);
                return Err(Error::new(format!(
                    "the script discards `{name}`, which the code uses"
                ))
                .help(format!("place `*({name})` in a section before `/DISCARD/`")));
            }
            let at = graph.add_section_at(section, pattern);
            self.tables.insert(table, at);
            match pattern {
                Some(PatternId(pattern)) => groups.matched[pattern as usize].push(at),
                None => orphans.push((name, vec![at])),
            }
        }
        groups.orphans.splice(..0, orphans);
        Ok(())
    }

    fn add_last_table(&mut self, graph: &mut ElfGraph<'a>, table: Table, size: u64) {
        let mut section = table.section(size, graph.options.machine, false);
        if table == Table::SectionNames {
            let names = self.sections.iter().map(OutputSection::name_size);
            section.size += (names.sum::<usize>() + section.name.len() + 1) as u64;
        } else if table == Table::Symbols {
            section.size += self.class.symbol_size() * self.section_symbols as u64;
        }
        let mut output = OutputSection::named(section.name);
        let at = graph.add_section_at(section, None);
        self.tables.insert(table, at);
        output.add(graph, &[at]);
        output.close(graph, &self.tables);
        self.push(output);
    }

    /// `--emit-relocs`: room for the relocations of each section that has any.
    fn add_input_relocations(&mut self, graph: &mut ElfGraph<'a>) {
        let machine = graph.options.machine;
        let entry_size = machine.relocation_size();
        self.section_symbols = self.sections.len();
        for index in 0..self.section_symbols {
            let OutputSection { name, ref members, .. } = self.sections[index];
            let count: usize = members.iter().map(|&at| graph.section(at).relocations.len()).sum();
            if count == 0 || !self.sections[index].is_in_file() {
                continue;
            }
            let room = InputSection::with_bytes(
                b".rela",
                SectionFlags::empty(),
                self.class.word(),
                Vec::new(),
            );
            let at = graph
                .add_section_at(InputSection { size: entry_size * count as u64, ..room }, None);
            let mut output = OutputSection::named(name);
            output.add(graph, &[at]);
            let (kind, relocates) = (machine.relocation_section_type(), Some(index));
            self.push(OutputSection { kind, entry_size: entry_size as u32, relocates, ..output });
        }
    }

    fn push(&mut self, section: OutputSection<'a>) {
        self.order.push(Entry::Section(self.sections.len()));
        self.sections.push(section);
    }

    #[inline]
    fn section_placement(&self, at: SectionRef) -> SectionPlacement {
        self.placements[at.object as usize][at.index as usize]
    }

    #[inline]
    pub fn placement(&self, at: SectionRef) -> Placement {
        let SectionPlacement { address, section, .. } = self.section_placement(at);
        Placement { address, section }
    }

    #[inline]
    pub fn address(&self, at: SectionRef) -> u64 {
        self.section_placement(at).address
    }

    /// The output section that a live section has gone into.
    pub fn holder(&self, at: SectionRef) -> &OutputSection<'a> {
        &self.sections[usize::from(self.placement(at).section) - 1]
    }

    pub fn file_offset(&self, at: SectionRef) -> u64 {
        let holder = self.holder(at);
        holder.file_offset + (self.address(at) - holder.address)
    }

    /// Zero if the image lacks the table, as is its index in the file.
    pub fn table_address(&self, table: Table) -> u64 {
        self.tables.get(table).map_or(0, |at| self.address(at))
    }

    pub fn table_index(&self, table: Table) -> u16 {
        self.tables.get(table).map_or(0, |at| self.placement(at).section)
    }

    fn named(&self, name: &[u8]) -> Option<usize> {
        self.sections.iter().position(|section| section.name == name)
    }
}

/// An error about a section, at the line that describes it if one does.
fn section_error(graph: &ElfGraph<'_>, section: &OutputSection<'_>, what: &str) -> Error {
    let message = format!("the section `{}` {what}", section.display_name());
    let rule = section.command.and_then(|command| graph.script.rule(command));
    let at = |location: &Location| location.error(message.as_str());
    rule.map_or_else(|| Error::new(message.as_str()), |rule| at(&rule.location))
}
