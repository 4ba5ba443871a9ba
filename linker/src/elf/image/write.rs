//! Writes the image. The buffer is cut into one slice per input section and table, and these are
//! filled in parallel. Most of the file can bypass it: each piece is made in a small buffer and handed to
//! the caller at once, which spares the machine a fresh page for every page of the image.

use super::ElfImage;
use super::sections::OutputSection;
use super::tables::Table;
use crate::elf::flat::{Load, MemoryImage};
use crate::elf::options::BuildId;
use crate::input::SectionRef;
use crate::put::Put;
use crate::{Error, OutputFormat, Result};
use object::elf;
use rayon::prelude::*;
use std::ops::Range;
use xxhash_rust::xxh3::{xxh3_64_with_seed, xxh3_128};

/// A note's three words and its owner, "GNU".
pub const NOTE_HEADER_SIZE: usize = 16;

/// Small sections are written in runs of about this size.
const BYTES_PER_TASK: u64 = 128 << 10;

/// Consecutive members of an output section, with the padding around them.
struct Task<'i> {
    section: &'i OutputSection<'i>,
    members: &'i [SectionRef],
    address: u64,
    file_offset: u64,
    out: &'i mut [u8],
}

/// Takes a part of the file, with its offset there. It is called from several threads.
pub type Sink<'s> = &'s (dyn Fn(u64, &[u8]) + Sync);

impl ElfImage<'_> {
    /// The file, in the format that the options or the script ask for.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let mut bytes = vec![0; self.size()];
        self.write(&mut bytes, None)?;
        self.compress(&mut bytes);
        match self.format() {
            OutputFormat::Elf => Ok(bytes),
            format => self.memory_image(&bytes).to_bytes(format),
        }
    }

    /// The same file, in parts and in any order. `buffer` has [its size](Self::size) and is zero. Few of
    /// its pages are touched.
    pub fn write_to(&self, buffer: &mut [u8], sink: Sink) -> Result<()> {
        if self.format() != OutputFormat::Elf
            || !self.graph.options.contents.compressions.is_empty()
        {
            return self.to_bytes().map(|bytes| sink(0, &bytes));
        }
        let rest = self.write(buffer, Some(sink))?;
        rest.into_iter().for_each(|range| sink(range.start as u64, &buffer[range]));
        Ok(())
    }

    fn format(&self) -> OutputFormat {
        self.graph.options.contents.format.or(self.graph.script.format).unwrap_or_default()
    }

    fn memory_image<'i>(&'i self, file: &'i [u8]) -> MemoryImage<'i> {
        let loads = self.layout.segments.iter().filter(|segment| segment.kind == elf::PT_LOAD);
        let loads = loads.map(|it| Load {
            file_offset: it.file_offset,
            file_size: it.file_size,
            address: it.load_address,
        });
        let mut image = MemoryImage::new(loads.collect(), self.entry_address());
        for section in self
            .layout
            .sections
            .iter()
            .filter(|it| it.flags.is_loaded() && it.is_in_file() && it.size != 0)
        {
            let bytes = &file[section.file_offset as usize..][..section.size as usize];
            image.add(section.name, section.file_offset, bytes);
        }
        image
    }

    pub(super) fn entry_address(&self) -> u64 {
        self.graph.entry.map_or(0, |entry| self.address(entry, 0))
    }

    /// Whether no step after its tasks changes the section's bytes.
    fn is_final(&self, section: &OutputSection) -> bool {
        let note = self.layout.tables.get(Table::BuildId);
        section.numbers.is_empty()
            && note.is_none_or(|note| !std::ptr::eq(self.layout.holder(note), section))
            && (!section.flags.is_loaded()
                || self.graph.options.machine.has_addends && section.islands().next().is_none())
    }

    /// The tasks that are final go to `sink`, if there is one. Returns the rest of the file.
    fn write(&self, buffer: &mut [u8], sink: Option<Sink>) -> Result<Vec<Range<usize>>> {
        self.write_headers(buffer);
        let size = buffer.len();
        let tasks = self.tasks(buffer);
        let (mut rest, mut position) = (Vec::new(), 0);
        for task in tasks.iter().filter(|task| self.is_final(task.section)) {
            rest.push(position..task.file_offset as usize);
            position = task.file_offset as usize + task.out.len();
        }
        rest.push(position..size);
        rest.retain(|range| !range.is_empty());

        let has_id = matches!(self.graph.options.contents.build_id, BuildId::Hash(_));
        let run = |Task { section, members, address, file_offset, out }: Task, is_final| {
            let sink = sink.filter(|_| is_final);
            let mut own = vec![0; if sink.is_some() { out.len() } else { 0 }];
            let out = if sink.is_some() { &mut own[..] } else { out };
            self.run(Task { section, members, address, file_offset, out })?;
            sink.inspect(|sink| sink(file_offset, out));
            Ok((has_id && is_final).then(|| xxh3_128(out).to_le_bytes()))
        };
        let tasks =
            tasks.into_par_iter().with_max_len(1).map(|task| (self.is_final(task.section), task));
        let results: Vec<_> = tasks.map(|(is_final, task)| run(task, is_final)).collect();
        let hashes = results.into_iter().filter_map(Result::transpose).collect::<Result<_>>()?;
        for section in self.layout.sections.iter().filter(|section| section.is_in_file()) {
            for (offset, bytes) in &section.numbers {
                (&mut buffer[(section.file_offset + offset) as usize..]).bytes(bytes);
            }
        }
        self.write_implicit_addends(buffer);
        self.write_islands(buffer)?;
        self.write_build_id(buffer, hashes, &rest);
        Ok(rest)
    }

    fn tasks<'i>(&'i self, buffer: &'i mut [u8]) -> Vec<Task<'i>> {
        let mut tasks = Vec::new();
        let (mut rest, mut position) = (buffer, 0);
        let mut take = |start: u64, size: u64| {
            let from_start = &mut std::mem::take(&mut rest)[(start - position) as usize..];
            let (taken, after) = from_start.split_at_mut(size as usize);
            (rest, position) = (after, start + size);
            taken
        };
        let mut sections: Vec<_> = self.layout.sections.iter().filter(|s| s.is_in_file()).collect();
        sections.sort_by_key(|section| section.file_offset);
        for section in sections {
            let offset = |at: &SectionRef| self.layout.address(*at) - section.address;
            let (mut start, mut remaining) = (0, section.members.as_slice());
            while start < section.size {
                let count = remaining.partition_point(|at| offset(at) < start + BYTES_PER_TASK);
                let (members, later) = remaining.split_at(count);
                let end = later.first().map_or(section.size, offset);
                let (address, file_offset) = (section.address + start, section.file_offset + start);
                let out = take(file_offset, end - start);
                tasks.push(Task { section, members, address, file_offset, out });
                (start, remaining) = (end, later);
            }
        }
        tasks
    }

    fn run(&self, Task { section: output, members, address, out, .. }: Task<'_>) -> Result<()> {
        let facts = self.graph.options.machine.facts();
        let fill = output.fill.or(match output.name {
            _ if !output.flags.is_code() => None,
            // Their pieces run into each other.
            b".init" | b".fini" => Some(facts.nop),
            _ => Some(facts.trap),
        });
        let pad = |gap: &mut [u8]| {
            let Some(fill) = fill else { return };
            gap.iter_mut().zip(fill.iter().cycle()).for_each(|(byte, fill)| *byte = *fill);
        };
        let (own, mut end) = (self.graph.own_object(), 0);
        for &at in members {
            let section = self.graph.section(at);
            let start = (self.layout.address(at) - address) as usize;
            pad(&mut out[end..start]);
            end = start + section.size as usize;
            let out = &mut out[start..end];
            if !section.data.is_empty() {
                out.copy_from_slice(&section.data);
            }
            if let Some(index) = output.relocates {
                self.write_input_relocations(&self.layout.sections[index], out);
            } else if at.object == own
                && let Some(table) = self.layout.tables.at(at)
            {
                self.write_table(table, out)?;
            } else if section.flags.is_loaded() {
                self.relocate_loaded(at, out)?;
            } else {
                self.relocate_unloaded(at, out)?;
            }
        }
        pad(&mut out[end..]);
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
            Table::PackedRelocations => self.packed.write(out, self.class()),
            Table::PltRelocations => self.write_plt_relocations(out),
            Table::FrameIndex => self.write_frame_index(out)?,
            Table::UnwindIndex => self.write_unwind_index(out)?,
            Table::Attributes => out.bytes(&self.attributes),
            Table::Plt => {
                let [plt, got] = [Table::Plt, Table::PltGot].map(|t| self.layout.table_address(t));
                if !(self.graph.options.machine.write_plt)(out, plt, got) {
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

    /// The id is a hash of the hashes of the file's parts, taken while the note is still zero. `parts` has
    /// those of all but the `rest`.
    fn write_build_id(&self, buffer: &mut [u8], mut parts: Vec<[u8; 16]>, rest: &[Range<usize>]) {
        const PART_SIZE: usize = 256 << 10;
        let note = self.layout.tables.get(Table::BuildId);
        let Some(note) = note.filter(|&at| self.layout.holder(at).is_in_file()) else { return };
        let id = match &self.graph.options.contents.build_id {
            BuildId::None => return,
            BuildId::Given(id) => id.clone(),
            BuildId::Hash(length) => {
                let hash = |part| xxh3_128(part).to_le_bytes();
                for range in rest {
                    parts.par_extend(buffer[range.clone()].par_chunks(PART_SIZE).map(hash));
                }
                let word = |seed| xxh3_64_with_seed(parts.as_flattened(), seed).to_le_bytes();
                (0..).flat_map(word).take(*length).collect()
            }
        };
        let mut out = &mut buffer[self.layout.file_offset(note) as usize..];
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
