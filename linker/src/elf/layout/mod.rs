//! Gives every section its address and its place in the file.
//!
//! ```text
//! arrange     the script's sections in its order, and the others after those that they resemble
//! addresses   walks that order with the location counter, until nothing changes
//! memory      checks the result against the script's regions
//! segments    groups the sections for the loader, and lays out the file
//! ```
//!
//! The standard layout is that of an empty script, with each segment on a page of its own:
//! read-only data, code, data that only the loader writes, and the rest.

mod addresses;
mod arrange;
mod evaluate;
mod memory;
mod segments;
mod symbols;

pub use segments::Segment;

use super::sections::{Groups, OutputSection, Tables};
use super::tables::Table;
use crate::input::SectionRef;
use crate::program::Program;
use crate::prune::merge::Merged;
use crate::script::{Location, PatternId};
use crate::{Error, Result};
use memory::Extent;
use object::elf;
use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct Layout<'a> {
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
    /// Puts the sections in order. `sizes` has zero for a table that the image lacks.
    pub fn new(
        program: &mut Program<'a>,
        mut groups: Groups<'a>,
        sizes: &[(Table, u64)],
        merged: Vec<Merged>,
    ) -> Result<Self> {
        /// Enough for any standard layout, which then needs a single pass.
        const USUAL_SEGMENTS: usize = 14;
        let segment_room = if program.script.has_sections { 0 } else { USUAL_SEGMENTS };
        let mut layout = Self { merged, segment_room, ..Self::default() };
        let present = sizes.iter().copied().filter(|&(_, size)| size != 0);
        let (last, loaded): (Vec<_>, _) = present.partition(|(table, _)| table.is_last());
        layout.add_tables(program, &mut groups, &loaded)?;
        layout.arrange(program, groups)?;
        last.into_iter().for_each(|(table, size)| layout.add_last_table(program, table, size));
        if layout.sections.len() >= usize::from(elf::SHN_LORESERVE) - 1 {
            let count = layout.sections.len();
            return Err(Error::new(format!("the image would have {count} sections"))
                .help("begin the names of custom sections with `.text.`, `.rodata.` or `.data.`"));
        }
        let unplaced = |count| vec![SectionPlacement::default(); count];
        layout.placements = program.objects.iter().map(|o| unplaced(o.sections.len())).collect();
        Ok(layout)
    }

    /// Checks the addresses, now that they are final, and lays out the file.
    pub fn finish(&mut self, program: &Program<'a>) -> Result<()> {
        // A full region is the likelier cause of a failed assertion than the other way round.
        self.check_memories(program)?;
        self.fault.take().map_or(Ok(()), Err)?;
        self.check_overlaps(program)?;
        self.lay_out_file(program)
    }

    fn add_tables(
        &mut self,
        program: &mut Program<'a>,
        groups: &mut Groups<'a>,
        sizes: &[(Table, u64)],
    ) -> Result<()> {
        let mut orphans = Vec::new();
        for &(table, size) in sizes {
            let section = table.section(size, program.is_dynamic());
            let (name, pattern) = (section.name, program.pattern_for_own(section.name));
            if program.script.discards(pattern) {
                if !table.is_essential() {
                    continue;
                }
                let name = String::from_utf8_lossy(name);
                return Err(Error::new(format!(
                    "the script discards `{name}`, which the code uses"
                ))
                .help(format!("place `*({name})` in a section before `/DISCARD/`")));
            }
            let at = program.add_section_at(section, pattern);
            self.tables.insert(table, at);
            match pattern {
                Some(PatternId(pattern)) => groups.matched[pattern as usize].push(at),
                None => orphans.push((name, vec![at])),
            }
        }
        groups.orphans.splice(..0, orphans);
        Ok(())
    }

    fn add_last_table(&mut self, program: &mut Program<'a>, table: Table, size: u64) {
        let mut section = table.section(size, false);
        if table == Table::SectionNames {
            let names = self.sections.iter().map(|other| other.name).chain([section.name]);
            section.size += names.map(|name| name.len() as u64 + 1).sum::<u64>();
        }
        let mut output = OutputSection::named(section.name);
        let at = program.add_section_at(section, None);
        self.tables.insert(table, at);
        output.add(program, &[at]);
        output.close(program, &self.tables);
        self.push(output);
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
fn section_error(program: &Program<'_>, section: &OutputSection<'_>, what: &str) -> Error {
    let message = format!("the section `{}` {what}", section.display_name());
    let rule = section.command.and_then(|command| program.script.rule(command));
    let at = |location: &Location| location.error(message.as_str());
    rule.map_or_else(|| Error::new(message.as_str()), |rule| at(&rule.location))
}
