//! Writes the image. The buffer is cut into one slice per input section and table, and these are
//! filled in parallel.

use super::sections::{Content, OutputSection, Table};
use super::{Image, Put};
use crate::input::SectionRef;
use crate::link_line::BuildId;
use crate::{Error, Result, arch};
use object::elf;
use rayon::prelude::*;
use xxhash_rust::xxh3::{xxh3_64_with_seed, xxh3_128};

/// A note's three words and its owner, "GNU".
pub const NOTE_HEADER_SIZE: usize = 16;

/// Small sections are written in runs of about this size.
const BYTES_PER_TASK: u64 = 32 << 10;

enum Task<'i> {
    Table(Table),
    /// Consecutive members of an output section, with the padding after each.
    Inputs(&'i OutputSection<'i>, &'i [SectionRef]),
}

impl Image<'_> {
    /// `buffer` holds [`Image::size`] zero bytes.
    pub fn write(&self, buffer: &mut [u8]) -> Result<()> {
        assert_eq!(buffer.len(), self.size(), "the buffer must have the image's size");
        self.write_headers(buffer);
        let run = |(task, out)| match task {
            Task::Table(table) => self.write_table(table, out),
            Task::Inputs(section, members) => self.write_inputs(section, members, out),
        };
        let results: Vec<_> = self.tasks(buffer).into_par_iter().with_max_len(1).map(run).collect();
        results.into_iter().collect::<Result<()>>()?;
        self.write_build_id(buffer);
        Ok(())
    }

    fn tasks<'b>(&self, buffer: &'b mut [u8]) -> Vec<(Task<'_>, &'b mut [u8])> {
        let mut tasks = Vec::new();
        let (mut rest, mut position) = (buffer, 0);
        let mut take = |start: u64, size: u64| {
            let from_start = &mut std::mem::take(&mut rest)[(start - position) as usize..];
            let (taken, after) = from_start.split_at_mut(size as usize);
            (rest, position) = (after, start + size);
            taken
        };
        for section in self.layout.sections.iter().filter(|section| section.is_in_file()) {
            let mut members = match &section.content {
                Content::Inputs(members) => members.as_slice(),
                Content::Table(table) => {
                    tasks.push((Task::Table(*table), take(section.file_offset, section.size)));
                    continue;
                }
            };
            let offset = |at: &SectionRef| self.layout.address(*at) - section.address;
            while let Some(start) = members.first().map(offset) {
                let count = members.partition_point(|at| offset(at) < start + BYTES_PER_TASK);
                let (run, later) = members.split_at(count);
                let end = later.first().map_or(section.size, offset);
                let out = take(section.file_offset + start, end - start);
                tasks.push((Task::Inputs(section, run), out));
                members = later;
            }
        }
        tasks
    }

    fn write_inputs(
        &self,
        output: &OutputSection<'_>,
        members: &[SectionRef],
        out: &mut [u8],
    ) -> Result<()> {
        if output.has(elf::SHF_EXECINSTR) {
            // The pieces of `.init` and `.fini` run into each other.
            out.fill(if matches!(output.name, b".init" | b".fini") {
                arch::NOP
            } else {
                arch::TRAP
            });
        }
        let start = self.layout.address(members[0]);
        for &at in members {
            let section = self.program.section(at);
            let out =
                &mut out[(self.layout.address(at) - start) as usize..][..section.size as usize];
            if !section.data.is_empty() {
                out.copy_from_slice(&section.data);
            } else if output.has(elf::SHF_EXECINSTR) {
                out.fill(0);
            }
            if section.has(elf::SHF_ALLOC) {
                self.relocate_loaded(at, out)?;
            } else {
                self.relocate_unloaded(at, out)?;
            }
        }
        Ok(())
    }

    fn write_table(&self, table: Table, mut out: &mut [u8]) -> Result<()> {
        let symbols = &self.dynamic_symbols;
        match table {
            Table::Interpreter => out.bytes(self.interpreter().unwrap_or_default().as_bytes()),
            Table::BuildId => {}
            Table::GnuHash => out.bytes(&symbols.gnu_hash),
            Table::SysvHash => out.bytes(&symbols.sysv_hash),
            Table::DynamicSymbols => self.write_dynamic_symbols(out),
            Table::DynamicStrings => out.bytes(&symbols.strings),
            Table::SymbolVersions => out.bytes(&symbols.versions),
            Table::DefinedVersions => out.bytes(&symbols.defined_versions),
            Table::NeededVersions => out.bytes(&symbols.needed_versions),
            Table::Relocations => self.write_relocations(out),
            Table::PltRelocations => self.write_plt_relocations(out),
            Table::FrameIndex => self.write_frame_index(out)?,
            Table::Plt => {
                let [plt, got] = [Table::Plt, Table::PltGot].map(|t| self.layout.table_address(t));
                if !arch::write_plt(out, plt, got) {
                    return Err(too_large("calls into shared libraries"));
                }
            }
            Table::Dynamic => self.write_dynamic(out),
            Table::Got => self.write_got(out),
            Table::PltGot => self.write_plt_got(out),
            Table::Symbols => self.write_symbols(out),
            Table::Strings => self.write_strings(out),
            Table::SectionNames => self.write_section_names(out),
        }
        Ok(())
    }

    /// The id is a hash of the hashes of the file's parts, taken while the note is still zero.
    fn write_build_id(&self, buffer: &mut [u8]) {
        const PART_SIZE: usize = 256 << 10;
        let Some(note) = self.layout.table(Table::BuildId) else { return };
        let id = match &self.program.options.build_id {
            BuildId::None => return,
            BuildId::Given(id) => id.clone(),
            BuildId::Hash(length) => {
                let hash = |part| xxh3_128(part).to_le_bytes();
                let parts: Vec<_> = buffer.par_chunks(PART_SIZE).map(hash).collect();
                let word = |seed| xxh3_64_with_seed(parts.as_flattened(), seed).to_le_bytes();
                (0..).flat_map(word).take(*length).collect()
            }
        };
        let mut out = &mut buffer[note.file_offset as usize..];
        out.u32(4);
        out.u32(id.len() as u32);
        out.u32(elf::NT_GNU_BUILD_ID);
        out.bytes(b"GNU\0");
        out.bytes(&id);
    }
}

pub fn too_large(what: &str) -> Error {
    Error::new(format!("the image spans more than the 2 GiB that {what} can cross"))
        .help("allocate large arrays at run time")
}
