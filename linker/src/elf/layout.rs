//! Gives every section its address and its place in the file.
//!
//! A loaded byte's address is its file offset plus the image base, and each segment starts on a
//! page of its own: read-only data, code, data that only the loader writes, and the rest.

use super::boundary::Boundary;
use super::headers::{FILE_HEADER_SIZE, SECTION_HEADER_SIZE, SEGMENT_HEADER_SIZE};
use super::merge::Merged;
use super::sections::{Content, OutputSection, Region, Table};
use crate::input::{SectionRef, SymbolPlace};
use crate::program::Program;
use crate::{Error, Options, Result, arch};
use object::elf;
use rustc_hash::FxHashMap;
use std::ops::Range;

#[derive(Default)]
pub struct Layout<'a> {
    /// A section's index in the file is one more than here.
    pub sections: Vec<OutputSection<'a>>,
    pub segments: Vec<Segment>,
    /// By object and section.
    placements: Vec<Vec<SectionPlacement>>,
    tables: [Option<usize>; Table::ALL.len()],
    /// By the symbol's index in the linker's own object.
    pub boundaries: FxHashMap<u32, Placement>,
    pub tls: ThreadBlock,
    pub section_headers: u64,
    pub file_size: u64,
}

#[derive(Clone, Copy, Default)]
pub struct Placement {
    /// In a section that is not loaded, the offset in it.
    pub address: u64,
    /// The index in the file of the output section.
    pub section: u16,
}

/// All that a reference needs to know of a section, kept small for the cache's sake.
#[derive(Clone, Copy, Default)]
pub struct SectionPlacement {
    pub address: u64,
    pub section: u16,
    /// If so, the above describes what it was merged into.
    pub is_merged: bool,
    pub merge_entry: u32,
}

/// The addresses that thread-local offsets are relative to.
#[derive(Clone, Copy, Default)]
pub struct ThreadBlock {
    pub start: u64,
    pub thread_pointer: u64,
}

#[derive(Clone, Copy, Default)]
pub struct Segment {
    /// `PT_*`.
    pub kind: u32,
    /// `PF_*`.
    pub flags: u32,
    pub file_offset: u64,
    pub address: u64,
    pub file_size: u64,
    pub size: u64,
    pub align: u64,
}

/// A segment before addresses are known: `PT_*`, and the sections that it spans.
type Span = (u32, Range<usize>);

const LARGEST_FILE: u64 = 16 << 30;
const HIGHEST_ADDRESS: u64 = 1 << 47;

impl<'a> Layout<'a> {
    pub fn new(
        program: &Program<'a>,
        gathered: Vec<OutputSection<'a>>,
        tables: &[(Table, u64)],
        merged: &[Merged],
    ) -> Result<Self> {
        let options = program.options;
        let tables = tables.iter().filter(|(_, size)| *size != 0);
        let mut sections: Vec<_> = tables.map(|&(table, size)| table.section(size)).collect();
        sections.extend(gathered);
        sections.sort_by_key(|section| section.region(options));
        if sections.len() >= usize::from(elf::SHN_LORESERVE) - 1 {
            return Err(Error::new(format!("the image would have {} sections", sections.len()))
                .help("begin the names of custom sections with `.text.`, `.rodata.` or `.data.`"));
        }

        let placements =
            program.objects.iter().map(|o| vec![SectionPlacement::default(); o.sections.len()]);
        let mut layout = Self { sections, placements: placements.collect(), ..Self::default() };
        layout.measure(program)?;
        let spans = layout.spans(options);
        let base = layout.assign_addresses(options, &spans)?;
        layout.describe_segments(options, &spans, base);
        layout.place_inputs(merged);
        layout.place_boundaries(program, base);
        Ok(layout)
    }

    #[inline]
    pub fn placement(&self, at: SectionRef) -> SectionPlacement {
        self.placements[at.object as usize][at.index as usize]
    }

    #[inline]
    pub fn address(&self, at: SectionRef) -> u64 {
        self.placement(at).address
    }

    pub fn table(&self, table: Table) -> Option<&OutputSection<'a>> {
        self.tables[table as usize].map(|index| &self.sections[index])
    }

    /// Zero if the image lacks the table, as is its index in the file.
    pub fn table_address(&self, table: Table) -> u64 {
        self.table(table).map_or(0, |section| section.address)
    }

    pub fn table_index(&self, table: Table) -> u16 {
        self.tables[table as usize].map_or(0, |index| index as u16 + 1)
    }

    pub fn named(&self, name: &[u8]) -> Option<&OutputSection<'a>> {
        self.sections.iter().find(|section| section.name == name)
    }

    /// Finds each output section's size, and each input section's offset in it.
    fn measure(&mut self, program: &Program<'a>) -> Result<()> {
        let names_size: usize = self.sections.iter().map(|section| section.name.len() + 1).sum();
        for (index, output) in self.sections.iter_mut().enumerate() {
            match output.content {
                Content::Table(table) => {
                    self.tables[table as usize] = Some(index);
                    if table == Table::SectionNames {
                        output.size += names_size as u64;
                    }
                }
                Content::Inputs(ref members) => {
                    for &at in members {
                        let input = program.section(at);
                        let address = output.size.next_multiple_of(input.align);
                        self.placements[at.object as usize][at.index as usize] = SectionPlacement {
                            address,
                            section: index as u16 + 1,
                            ..Default::default()
                        };
                        output.size = within(address + input.size, HIGHEST_ADDRESS)?;
                    }
                }
            }
        }
        Ok(())
    }

    fn spans(&self, options: &Options) -> Vec<Span> {
        let regions: Vec<Region> = self.sections.iter().map(|s| s.region(options)).collect();
        let span = |kind, first: Region, last: Region| {
            let range =
                regions.partition_point(|&r| r < first)..regions.partition_point(|&r| r <= last);
            (!range.is_empty()).then_some((kind, range))
        };
        let table =
            |kind, table: Table| Some((kind, self.tables[table as usize].map(|i| i..i + 1)?));
        let read_only = 0..regions.partition_point(|&region| region <= Region::ReadOnly);
        let listed = [
            Some((elf::PT_PHDR, 0..0)),
            table(elf::PT_INTERP, Table::Interpreter),
            Some((elf::PT_LOAD, read_only)),
            span(elf::PT_LOAD, Region::Code, Region::Code),
            span(elf::PT_LOAD, Region::WritableCode, Region::WritableCode),
            span(elf::PT_LOAD, Region::ThreadData, Region::Relocated),
            span(elf::PT_LOAD, Region::Data, Region::Zeros),
            span(elf::PT_TLS, Region::ThreadData, Region::ThreadZeros),
            table(elf::PT_DYNAMIC, Table::Dynamic),
            span(elf::PT_GNU_RELRO, Region::ThreadData, Region::Relocated)
                .filter(|_| !options.no_relro),
            table(elf::PT_GNU_EH_FRAME, Table::FrameIndex),
            Some((elf::PT_GNU_STACK, 0..0)),
        ];
        let notes = self.sections.iter().enumerate().filter_map(|(index, section)| {
            let is_note = section.kind == elf::SHT_NOTE && section.has(elf::SHF_ALLOC);
            is_note.then_some((elf::PT_NOTE, index..index + 1))
        });
        listed.into_iter().flatten().chain(notes).collect()
    }

    /// Returns the image base.
    fn assign_addresses(&mut self, options: &Options, spans: &[Span]) -> Result<u64> {
        let page = page_size(options);
        // The segment's first section aligns all of the thread-local block.
        for (_, range) in spans.iter().filter(|(kind, _)| *kind == elf::PT_TLS) {
            self.sections[range.start].align = self.alignment(range.clone());
        }
        let default = if options.is_position_independent() { 0 } else { arch::FIXED_IMAGE_BASE };
        let base = within(options.image_base.unwrap_or(default), HIGHEST_ADDRESS)?
            .next_multiple_of(self.alignment(0..self.sections.len()).max(page));

        let loads = spans.iter().filter(|(kind, _)| *kind == elf::PT_LOAD);
        let segment_starts: Vec<usize> = loads.skip(1).map(|(_, range)| range.start).collect();
        let mut end = FILE_HEADER_SIZE + SEGMENT_HEADER_SIZE * spans.len() as u64;
        let mut file_end = end;
        for (index, section) in self.sections.iter_mut().enumerate() {
            if segment_starts.contains(&index) {
                end = end.next_multiple_of(page);
            }
            let is_loaded = section.has(elf::SHF_ALLOC);
            let start = if is_loaded { end } else { file_end }.next_multiple_of(section.align);
            section.address = if is_loaded { base + start } else { 0 };
            section.file_offset = start;
            let section_end = within(start + section.size, HIGHEST_ADDRESS)?;
            // Each thread has its own zeros, and the image needs none.
            end = if section.region(options) == Region::ThreadZeros { start } else { section_end };
            if section.is_in_file() {
                file_end = section_end;
            }
        }
        self.section_headers = file_end.next_multiple_of(8);
        let headers_size = SECTION_HEADER_SIZE * (self.sections.len() as u64 + 1);
        self.file_size = within(self.section_headers + headers_size, LARGEST_FILE)?;
        Ok(base)
    }

    fn alignment(&self, sections: Range<usize>) -> u64 {
        self.sections[sections].iter().map(|section| section.align).max().unwrap_or(1)
    }

    fn describe_segments(&mut self, options: &Options, spans: &[Span], base: u64) {
        let page = page_size(options);
        let headers_end = FILE_HEADER_SIZE + SEGMENT_HEADER_SIZE * spans.len() as u64;
        let mut is_first_load = true;
        for (kind, range) in spans.iter().cloned() {
            let sections = &self.sections[range.clone()];
            let (start, mut end) = match kind {
                elf::PT_PHDR => (FILE_HEADER_SIZE, headers_end),
                elf::PT_LOAD if std::mem::take(&mut is_first_load) => (0, headers_end),
                _ => {
                    sections.first().map_or((0, 0), |first| (first.file_offset, first.file_offset))
                }
            };
            let (mut file_end, mut flags) = (end, elf::PF_R);
            for section in sections {
                if kind == elf::PT_TLS || section.region(options) != Region::ThreadZeros {
                    end = section.file_offset + section.size;
                }
                file_end = if section.is_in_file() { end } else { file_end };
                flags |= if section.has(elf::SHF_WRITE) { elf::PF_W } else { 0 };
                flags |= if section.has(elf::SHF_EXECINSTR) { elf::PF_X } else { 0 };
            }
            let mut segment = Segment {
                kind,
                flags,
                file_offset: start,
                address: base + start,
                file_size: file_end - start,
                size: end - start,
                align: self.alignment(range),
            };
            match kind {
                elf::PT_PHDR => segment.align = 8,
                elf::PT_LOAD => segment.align = segment.align.max(page),
                // The loader protects whole pages only, and rounds down.
                elf::PT_GNU_RELRO => {
                    segment.size = end.next_multiple_of(arch::PAGE_SIZE) - start;
                    (segment.flags, segment.align) = (elf::PF_R, 1);
                }
                elf::PT_TLS => {
                    let offset = arch::thread_pointer_offset(segment.size, segment.align);
                    let start = segment.address;
                    self.tls = ThreadBlock { start, thread_pointer: start + offset };
                    segment.flags = elf::PF_R;
                }
                elf::PT_GNU_STACK => {
                    let execute = if options.executable_stack { elf::PF_X } else { 0 };
                    let (flags, size) = (elf::PF_R | elf::PF_W | execute, options.stack_size);
                    segment = Segment { kind, flags, size, ..Segment::default() };
                }
                _ => {}
            }
            self.segments.push(segment);
        }
    }

    fn place_inputs(&mut self, merged: &[Merged]) {
        for placement in self.placements.iter_mut().flatten().filter(|p| p.section != 0) {
            placement.address += self.sections[usize::from(placement.section) - 1].address;
        }
        for (&Merged { from, into, .. }, merge_entry) in merged.iter().zip(0..) {
            self.placements[from.object as usize][from.index as usize] =
                SectionPlacement { is_merged: true, merge_entry, ..self.placement(into) };
        }
    }

    fn place_boundaries(&mut self, program: &Program<'a>, base: u64) {
        let symbols = program.objects[program.own_object() as usize].symbols.iter().zip(0..);
        for (symbol, index) in symbols.filter(|(symbol, _)| symbol.place == SymbolPlace::Boundary) {
            let boundary = Boundary::named(symbol.name).and_then(|b| self.boundary(program, b));
            // Both ends of something absent are the start of the image.
            self.boundaries
                .insert(index, boundary.unwrap_or(Placement { address: base, section: 1 }));
        }
    }

    fn boundary(&self, program: &Program<'a>, boundary: Boundary<'_>) -> Option<Placement> {
        let at = |index: usize, offset: u64| Placement {
            address: self.sections[index].address + offset,
            section: index as u16 + 1,
        };
        let start = |index| at(index, 0);
        let end = |index: usize| at(index, self.sections[index].size);
        let named = |name| self.sections.iter().position(|section| section.name == name);
        let last_up_to =
            |last| self.sections.iter().rposition(|s| s.region(program.options) <= last);
        let table = |table: Table| self.tables[table as usize];
        match boundary {
            Boundary::Start(name) => named(name).map(start),
            Boundary::End(name) => named(name).map(end),
            Boundary::FileHeader => None,
            Boundary::CodeEnd => last_up_to(Region::Code).map(end),
            Boundary::DataEnd => last_up_to(Region::Data).map(end),
            Boundary::ImageEnd => last_up_to(Region::Zeros).map(end),
            Boundary::Got => table(Table::PltGot).map(start),
            Boundary::Dynamic => table(Table::Dynamic).map(start),
            Boundary::FrameIndex => table(Table::FrameIndex).map(start),
            // With a dynamic section, resolvers run along with the other relocations.
            Boundary::ResolversStart | Boundary::ResolversEnd if program.is_dynamic() => None,
            Boundary::ResolversStart => table(Table::PltRelocations).map(start),
            Boundary::ResolversEnd => table(Table::PltRelocations).map(end),
            Boundary::TlsBlock => {
                let first = self.sections.iter().position(|section| section.has(elf::SHF_TLS))?;
                let offset = self.tls.thread_pointer.wrapping_sub(self.tls.start);
                Some(at(first, if program.options.is_shared() { 0 } else { offset }))
            }
        }
    }
}

fn page_size(options: &Options) -> u64 {
    options.page_size.unwrap_or(0).max(arch::PAGE_SIZE)
}

fn within(size: u64, limit: u64) -> Result<u64> {
    if size <= limit {
        return Ok(size);
    }
    Err(Error::new(format!("the image would take more than {} GiB", limit >> 30))
        .help("allocate large arrays at run time"))
}
