//! Groups the sections into segments, as the script's `PHDRS` says or by their permissions and
//! addresses, and gives each its offset in the file.

use super::addresses::Pass;
use super::{Layout, section_error};
use crate::arch::SMALLEST_PAGE;
use crate::elf::ElfGraph;
use crate::elf::class::Class;
use crate::elf::image::sections::OutputSection;
use crate::elf::image::tables::Table;
use crate::elf::options::ElfOptions;
use crate::section_flags::SectionFlags;
use crate::{Error, Result};
use object::elf::{self, PF_R, PF_W, PF_X, PT_LOAD};

#[derive(Clone, Default)]
pub struct Segment {
    /// `PT_*`.
    pub kind: u32,
    /// `PF_*`.
    pub flags: u32,
    pub file_offset: u64,
    pub address: u64,
    pub load_address: u64,
    pub file_size: u64,
    pub size: u64,
    pub align: u64,
    sections: Vec<usize>,
    /// Whether it starts with the file's headers.
    has_headers: bool,
}

const LARGEST_FILE: u64 = 16 << 30;

impl Segment {
    fn new(kind: u32, sections: Vec<usize>) -> Self {
        Self { kind, sections, ..Self::default() }
    }
}

impl<'a> Layout<'a> {
    pub fn headers_size(&self) -> u64 {
        self.class.file_header_size() + self.class.segment_header_size() * self.segment_room as u64
    }

    /// Where the file's headers are loaded, if they are. Unless the script asks, that happens only
    /// if they fit on the first section's page, and never in a memory region.
    pub(super) fn headers_address(&self, graph: &ElfGraph<'a>) -> Option<u64> {
        let (script, page) = (&graph.script, graph.options.page_size());
        let mut loaded = self.sections.iter().filter(|section| section.flags.is_loaded());
        let first = loaded.next()?.address;
        let start = first.checked_sub(self.headers_size())? / page * page;
        let is_wanted = if script.segments.is_empty() {
            let is_free =
                script.memories.is_empty() && loaded.all(|s| !(start..first).contains(&s.address));
            let is_near =
                !script.has_sections || first - start < page && !graph.options.layout.is_unpaged;
            is_free && is_near
        } else {
            script.segments.iter().any(|rule| rule.kind == PT_LOAD && rule.has_headers)
        };
        is_wanted.then_some(start)
    }

    pub(super) fn segment_count(&self, graph: &ElfGraph<'a>) -> usize {
        self.group(graph).len()
    }

    fn loaded(&self, filter: impl Fn(&OutputSection<'a>) -> bool) -> Vec<usize> {
        let passes = |&index: &usize| {
            self.sections[index].flags.is_loaded() && filter(&self.sections[index])
        };
        (0..self.sections.len()).filter(passes).collect()
    }

    fn group(&self, graph: &ElfGraph<'a>) -> Vec<Segment> {
        let (script, options) = (&graph.script, graph.options);
        if !script.segments.is_empty() {
            let described = script.segments.iter().enumerate().map(|(index, rule)| Segment {
                has_headers: rule.has_headers && rule.kind == PT_LOAD,
                ..Segment::new(rule.kind, self.loaded(|section| section.segments.contains(&index)))
            });
            return described.collect();
        }
        let has_headers = self.headers_address(graph).is_some();
        let of = |kind, filter: &dyn Fn(&OutputSection<'a>) -> bool| {
            Some(Segment::new(kind, self.loaded(filter))).filter(|s| !s.sections.is_empty())
        };
        let table = |kind, table| of(kind, &|section| section.table == Some(table));
        let mut segments = Vec::new();
        segments.extend(has_headers.then(|| Segment::new(elf::PT_PHDR, Vec::new())));
        segments.extend(table(elf::PT_INTERP, Table::Interpreter));
        segments.extend(self.loads(graph, has_headers));
        segments.extend(of(elf::PT_TLS, &|section| section.flags.is_thread_local()));
        segments.extend(table(elf::PT_DYNAMIC, Table::Dynamic));
        segments.extend(self.protected(graph));
        segments.extend(table(elf::PT_GNU_EH_FRAME, Table::FrameIndex));
        if !options.loader.no_stack_segment {
            segments.push(Segment::new(elf::PT_GNU_STACK, Vec::new()));
        }
        segments.extend(table(elf::PT_ARM_EXIDX, Table::UnwindIndex));
        let notes = self.loaded(|section| section.kind == elf::SHT_NOTE);
        segments.extend(notes.into_iter().map(|note| Segment::new(elf::PT_NOTE, vec![note])));
        segments
    }

    /// What the loader makes read-only once it has written it. There is one such segment, so where a
    /// script has parted those sections, it holds the largest run of them.
    fn protected(&self, graph: &ElfGraph<'a>) -> Option<Segment> {
        let (options, named) = (graph.options, &graph.script.protected_sections);
        let is_protected = |&index: &usize| {
            let section = &self.sections[index];
            section.region(options).is_protected()
                || section.flags.is_writable()
                    && named.iter().flatten().any(|name| name.as_bytes() == section.name)
        };
        let loaded = self.loaded(|section| section.memory_size() != 0);
        let is_next = |a: &usize, b: &usize| {
            is_protected(a) == is_protected(b)
                && self.sections[*a].address < self.sections[*b].address
        };
        let runs = loaded.chunk_by(is_next).filter(|run| is_protected(&run[0]));
        let size = |run: &&[usize]| run.iter().map(|&index| self.sections[index].size).sum::<u64>();
        let run = runs
            .max_by_key(size)
            .filter(|_| !(options.loader.no_relro || options.layout.is_all_writable))?;

        // The loader rounds both ends down to pages, which must hold nothing else that is written.
        let (first, last) = (&self.sections[run[0]], &self.sections[run[run.len() - 1]]);
        let [start, end] =
            [first.address, last.address + last.size].map(|it| it / SMALLEST_PAGE * SMALLEST_PAGE);
        let is_harmed = |index: &usize| {
            let other = &self.sections[*index];
            other.flags.intersects(SectionFlags::WRITABLE | SectionFlags::CODE)
                && start.max(other.address) < end.min(other.address + other.size)
                && !run.contains(index)
        };
        (!loaded.iter().any(is_harmed)).then(|| Segment::new(elf::PT_GNU_RELRO, run.to_vec()))
    }

    /// A segment goes on for as long as its sections are alike and close together. It stays within one
    /// memory region, since a flash programmer writes the gaps too.
    fn loads(&self, graph: &ElfGraph<'a>, has_headers: bool) -> Vec<Segment> {
        let options = graph.options;
        let traits = |section: &OutputSection<'a>| {
            let part =
                (!graph.script.has_sections).then(|| section.region(options).segment(options));
            (
                permissions(section, options),
                section.load_address.wrapping_sub(section.address),
                part,
                section.memory,
            )
        };
        let mut loads: Vec<Segment> = Vec::new();
        let mut previous = None;
        for index in self.loaded(|_| true) {
            let section = &self.sections[index];
            let continues = previous.is_some_and(|(known, end)| {
                let gap = section.address.wrapping_sub(end);
                known == traits(section) && gap < options.page_size().max(section.align)
            });
            match loads.last_mut() {
                Some(load) if continues => load.sections.push(index),
                _ => loads.push(Segment::new(PT_LOAD, vec![index])),
            }
            previous = Some((traits(section), section.address + section.memory_size()));
        }
        if let Some(first) = loads.first_mut() {
            first.has_headers = has_headers;
        }
        let is_empty = |&index: &usize| self.sections[index].memory_size() == 0;
        loads.retain(|load| load.has_headers || !load.sections.iter().all(is_empty));
        loads.sort_by_key(|load| self.sections[load.sections[0]].address);
        loads
    }

    pub(super) fn lay_out_file(&mut self, graph: &ElfGraph<'a>) -> Result<()> {
        let mut segments = self.group(graph);
        let headers = self.headers_address(graph);
        if let Some(rule) =
            graph.script.segments.iter().find(|rule| rule.has_headers && headers.is_none())
        {
            return Err(rule.location.error("there is no room for the headers in this segment").help(
                "give `FILEHDR PHDRS` to the first `PT_LOAD`, and start with `. = BASE + SIZEOF_HEADERS;`",
            ));
        }
        let mut is_placed = vec![false; self.sections.len()];
        let mut end = self.headers_size();
        let mut loads: Vec<_> = segments.iter_mut().filter(|s| s.kind == PT_LOAD).collect();
        loads.sort_by_key(|load| !load.has_headers);
        for (position, load) in loads.into_iter().enumerate() {
            let headers = headers.filter(|_| load.has_headers && position == 0);
            load.has_headers = headers.is_some();
            end = self.place_load(graph, load, headers, end, &mut is_placed)?;
        }
        let rest = self.sections.iter_mut().zip(is_placed).filter(|(_, is_placed)| !is_placed);
        for (section, _) in rest {
            section.file_offset = end;
            if section.is_in_file() && section.size != 0 {
                section.file_offset = end.next_multiple_of(section.align.min(SMALLEST_PAGE));
                end = within_file(section.file_offset + section.size)?;
            }
        }
        self.section_headers = end.next_multiple_of(8);
        self.file_size = self.section_headers
            + self.class.section_header_size() * (self.sections.len() as u64 + 1);
        if self.class == Class::Elf32 && self.file_size > u32::MAX.into() {
            return Err(Error::new("the image would take more than 4 GiB")
                .help("lower the `debug` level, and give distant sections segments of their own"));
        }

        let count = segments.len() as u64;
        for segment in &mut segments {
            self.measure(graph, segment, headers.unwrap_or(0), count);
        }
        self.segments = segments;
        Pass::apply_segment_rules(graph, self)
    }

    /// Within a segment, the file is an image of memory. Returns the new end of the file.
    fn place_load(
        &mut self,
        graph: &ElfGraph<'a>,
        load: &mut Segment,
        headers: Option<u64>,
        mut end: u64,
        is_placed: &mut [bool],
    ) -> Result<u64> {
        let options = graph.options;
        let page = if options.layout.is_unpaged { 1 } else { options.page_size() };
        let largest = load.sections.iter().map(|&index| self.sections[index].align).max();
        // Only a loader that chooses the address needs to know of more than a page.
        let most = if options.is_position_independent() { u64::MAX } else { options.page_size() };
        load.align = largest.unwrap_or(1).min(most).max(page);
        let first = load.sections.first().map(|&index| self.sections[index].address);
        let Some(address) = headers.or(first) else { return Ok(end) };
        let offset = match headers {
            Some(_) => 0,
            None => within_file(end + (address.wrapping_sub(end) & (load.align - 1)))?,
        };

        let mut next = address + headers.map_or(0, |_| self.headers_size());
        for &index in &load.sections {
            let section = &mut self.sections[index];
            let is_placed = std::mem::replace(&mut is_placed[index], true);
            if is_placed || section.address < next && section.memory_size() != 0 {
                return Err(section_error(graph, section, "does not continue its segment")
                    .help("give it one `PT_LOAD`, in which the addresses rise"));
            }
            let distance = section.address.saturating_sub(address);
            section.file_offset = offset.saturating_add(distance);
            next = next.max(section.address + section.memory_size());
            if section.is_in_file() && section.size != 0 {
                end = within_file(section.file_offset.saturating_add(section.size))?;
            }
        }
        // Tools refuse an offset beyond the file, even for no bytes.
        end = end.max(offset);
        for &index in &load.sections {
            let section = &mut self.sections[index];
            end =
                if section.is_in_file() { within_file(end.max(section.file_offset))? } else { end };
        }
        Ok(end)
    }

    fn measure(&self, graph: &ElfGraph<'a>, segment: &mut Segment, headers: u64, count: u64) {
        let sections = || segment.sections.iter().map(|&index| &self.sections[index]);
        let (mut offset, mut address, mut load_address) = (0, 0, 0);
        if let Some(first) = sections().next() {
            (offset, address, load_address) =
                (first.file_offset, first.address, first.load_address);
        }
        let mut size = 0;
        if segment.kind == elf::PT_PHDR {
            (offset, size) =
                (self.class.file_header_size(), self.class.segment_header_size() * count);
            (address, load_address) = (headers + offset, headers + offset);
        } else if segment.has_headers {
            load_address = headers.wrapping_add(load_address.wrapping_sub(address));
            (offset, address, size) = (0, headers, self.headers_size());
        }
        let (mut file_size, mut flags, mut align) = (size, PF_R, segment.align.max(1));
        for section in sections() {
            let own =
                if segment.kind == elf::PT_TLS { section.size } else { section.memory_size() };
            if own != 0 {
                size = size.max((section.address + own).saturating_sub(address));
                file_size = if section.is_in_file() { size } else { file_size };
            }
            flags |= match segment.kind {
                PT_LOAD => permissions(section, graph.options),
                _ => own_permissions(section),
            };
            align = if segment.kind == PT_LOAD { align } else { align.max(section.align) };
        }
        match segment.kind {
            elf::PT_PHDR => align = self.class.word(),
            elf::PT_TLS => flags = PF_R,
            elf::PT_GNU_RELRO => {
                // The loader protects whole pages only, and rounds down.
                let page = graph.options.common_page_size();
                let padded = (address % page + size).next_multiple_of(page) - address % page;
                let is_in_padding = |other: &OutputSection<'_>| {
                    other.memory_size() != 0
                        && (size..padded).contains(&other.address.wrapping_sub(address))
                };
                let script = &graph.script;
                if (!script.has_sections || script.protected_sections.is_some())
                    && !self.sections.iter().any(is_in_padding)
                {
                    size = padded;
                }
                (flags, align) = (PF_R, 1);
            }
            elf::PT_GNU_STACK => {
                flags = PF_R | PF_W | if graph.options.loader.executable_stack { PF_X } else { 0 };
                (size, align) = (graph.options.stack_size, 0);
            }
            _ => {}
        }
        let (kind, file_offset) = (segment.kind, offset);
        *segment = Segment {
            kind,
            flags,
            file_offset,
            address,
            load_address,
            file_size,
            size,
            align,
            ..Segment::default()
        };
    }
}

fn permissions(section: &OutputSection<'_>, options: &ElfOptions) -> u32 {
    match own_permissions(section) {
        _ if options.layout.is_all_writable => PF_W | PF_X,
        0 if options.layout.constants_with_code => PF_X,
        own => own,
    }
}

fn own_permissions(section: &OutputSection<'_>) -> u32 {
    let when = |flag, permission| if section.flags.intersects(flag) { permission } else { 0 };
    when(SectionFlags::WRITABLE, PF_W) | when(SectionFlags::CODE, PF_X)
}

fn within_file(offset: u64) -> Result<u64> {
    if offset <= LARGEST_FILE {
        return Ok(offset);
    }
    Err(Error::new(format!("the image would take more than {} GiB", LARGEST_FILE >> 30))
        .help("allocate large arrays at run time, and give distant sections segments of their own"))
}
