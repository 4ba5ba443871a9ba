//! Gathers live sections into output sections and segments, and gives them addresses.
//!
//! dyld and the kernel require that `__TEXT` starts the file and holds the header, that segments
//! ascend in the file as in memory and start on pages, and that `__LINKEDIT` comes last. Zeros end
//! their segment. dyld copies a thread's variables as one block, so their sections are adjacent.

use crate::input::{Family, SectionRef, SymbolPlace};
use crate::macho::MachOGraph;
use crate::macho::names::{Boundary, LONGEST, Specifier};
use crate::macho::options::MachOOptions;
use crate::macho::version::Version;
use crate::thunks::{self, Island};
use crate::{Error, Result};
use object::macho;
use rustc_hash::FxHashMap;
use std::ops::Range;

pub const TEXT: &str = "__TEXT";
pub const DATA_CONST: &str = "__DATA_CONST";
pub const PAGE_ZERO: &str = "__PAGEZERO";
pub const LINK_EDIT: &str = "__LINKEDIT";

/// An executable keeps the first 4 GiB unmapped. The kernel insists on it for arm64.
const EXECUTABLE_BASE: u64 = 1 << 32;

#[derive(Default)]
pub struct Layout<'a> {
    /// Without `__LINKEDIT`.
    pub segments: Vec<Segment<'a>>,
    /// In the order of their addresses. Symbols name them by their place here, from 1.
    pub sections: Vec<OutputSection<'a>>,
    /// For the `.dSYM`. Each starts at address zero, since DWARF refers to them by offset.
    pub debug_sections: Vec<OutputSection<'a>>,
    /// By object and section.
    placements: Vec<Vec<Placement>>,
    /// The header's address.
    pub base: u64,
    /// Where the first values of thread-locals start.
    pub thread_locals: u64,
}

#[derive(Clone, Copy, Default)]
pub struct Placement {
    pub address: u64,
    /// From 1, or 0 outside the image.
    pub section: u8,
}

#[derive(Clone, Default)]
pub struct Segment<'a> {
    pub name: &'a str,
    pub address: u64,
    pub size: u64,
    pub offset: u64,
    pub file_size: u64,
    /// `VM_PROT_*`.
    pub protection: u32,
    pub sections: Range<usize>,
}

#[derive(Clone, Default)]
pub struct OutputSection<'a> {
    pub segment: &'a str,
    pub name: String,
    /// `S_*`.
    pub kind: u32,
    pub is_code: bool,
    pub align: u64,
    pub address: u64,
    pub size: u64,
    /// Zero if it takes no room in the file.
    pub offset: u64,
    pub members: Vec<SectionRef>,
    /// If it is code: ranges of `members`, each with the island that follows it.
    pub runs: Vec<(Range<usize>, Island)>,
}

impl OutputSection<'_> {
    pub fn is_zeros(&self) -> bool {
        matches!(self.kind, macho::S_ZEROFILL | macho::S_THREAD_LOCAL_ZEROFILL)
    }

    pub fn is_thread_local(&self) -> bool {
        matches!(self.kind, macho::S_THREAD_LOCAL_REGULAR | macho::S_THREAD_LOCAL_ZEROFILL)
    }

    fn order(&self) -> (u8, &str, u8) {
        let segment = [TEXT, DATA_CONST, "__DATA"].iter().position(|name| *name == self.segment);
        let place = match (&*self.name, self.kind) {
            ("__text", _) | (_, macho::S_NON_LAZY_SYMBOL_POINTERS) => 0,
            _ if self.is_code => 1,
            ("__unwind_info", _) => 3,
            ("__eh_frame", _) => 4,
            (_, macho::S_THREAD_LOCAL_VARIABLES) => 5,
            (_, macho::S_THREAD_LOCAL_REGULAR) => 6,
            (_, macho::S_THREAD_LOCAL_ZEROFILL) => 7,
            (_, macho::S_ZEROFILL) => 8,
            _ => 2,
        };
        (segment.unwrap_or(3) as u8, self.segment, place)
    }

    /// Places the members from `address` on.
    fn assign(&mut self, graph: &MachOGraph<'_>, number: u8, placements: &mut [Vec<Placement>]) {
        let mut end = self.address;
        let mut runs = self.runs.iter_mut().peekable();
        for (position, &at) in self.members.iter().enumerate() {
            let member = graph.section(at);
            let address = end.next_multiple_of(member.align);
            placements[at.object as usize][at.index as usize] =
                Placement { address, section: number };
            end = address.saturating_add(member.size).min(1 << 62);
            if let Some((_, island)) = runs.next_if(|(run, _)| run.end == position + 1)
                && island.size() != 0
            {
                island.address = end.next_multiple_of(Island::ALIGN);
                end = island.address + island.size();
            }
        }
        self.size = end - self.address;
    }
}

/// What only the loader writes has a segment that dyld protects afterwards, from macOS 10.15 on.
fn segment_for<'a>(options: &MachOOptions, segment: &'a str, section: &str) -> &'a str {
    const CONSTANT: &[&str] = &["__got", "__const", "__mod_init_func", "__mod_term_func"];
    let is_protected = options.minimum >= Version::new(10, 15);
    match segment {
        "__DATA" if is_protected && CONSTANT.contains(&section) => DATA_CONST,
        DATA_CONST if !is_protected => "__DATA",
        _ => segment,
    }
}

impl<'a> Layout<'a> {
    pub fn gather(graph: &MachOGraph<'a>) -> Result<Self> {
        let mut layout = Self::default();
        let mut known = FxHashMap::default();
        let (cold, warm): (Vec<_>, Vec<_>) =
            graph.live.iter().partition(|&&at| graph.section(at).family == Family::ColdText);
        for at in warm.into_iter().chain(cold) {
            let member = graph.section(at);
            let output = if member.flags.is_loaded() {
                let text = Specifier::of(member);
                let index = match known.get(text) {
                    Some(&index) => index,
                    None => {
                        let origin = || graph.objects[at.object as usize].describe(at.index, 0);
                        let specifier =
                            Specifier::parse(text).map_err(|error| error.at(origin()))?;
                        *known.entry(text).or_insert(layout.section_for(graph.options, specifier))
                    }
                };
                &mut layout.sections[index]
            } else if member.is_debug() {
                layout.debug_section_for(member.name)
            } else {
                continue;
            };
            output.members.push(at);
            output.align = output.align.max(member.align);
            output.is_code |= member.flags.is_code();
            let has_contents =
                !member.relocations.is_empty() || member.data.iter().any(|&b| b != 0);
            if output.kind == macho::S_ZEROFILL && has_contents {
                output.kind = macho::S_REGULAR;
            }
        }
        for section in layout.sections.iter_mut().filter(|section| section.is_code) {
            let runs = thunks::runs(graph, &section.members).into_iter();
            section.runs = runs.map(|run| (run, Island::default())).collect();
        }
        layout.add_bounded_sections(graph);
        layout.sections.sort_by(|a, b| a.order().cmp(&b.order()));
        layout.align_thread_locals();
        layout.group_segments(graph.options)?;
        Ok(layout)
    }

    fn section_for(&mut self, options: &MachOOptions, specifier: Specifier<'a>) -> usize {
        let Specifier { section: name, kind, .. } = specifier;
        let segment = segment_for(options, specifier.segment, name);
        let is_same = |known: &OutputSection<'_>| known.segment == segment && known.name == name;
        let index = self.sections.iter().position(is_same).unwrap_or_else(|| {
            let align = if name == "__eh_frame" { 8 } else { 1 };
            let name = name.into();
            self.sections.push(OutputSection { segment, name, align, ..OutputSection::default() });
            self.sections.len() - 1
        });
        if kind != macho::S_REGULAR && self.sections[index].members.is_empty() {
            self.sections[index].kind = kind;
        }
        index
    }

    /// `.debug_info` becomes `__debug_info`.
    fn debug_section_for(&mut self, elf_name: &[u8]) -> &mut OutputSection<'a> {
        let name: String =
            b"__".iter().chain(&elf_name[1..]).take(LONGEST).map(|&byte| byte as char).collect();
        let sections = &mut self.debug_sections;
        let index = sections.iter().position(|known| known.name == name).unwrap_or_else(|| {
            sections.push(OutputSection { segment: "__DWARF", name, ..OutputSection::default() });
            sections.len() - 1
        });
        &mut sections[index]
    }

    /// A section or segment whose bounds are asked for exists, even if it is empty.
    fn add_bounded_sections(&mut self, graph: &MachOGraph<'a>) {
        let symbols = &graph.objects[graph.own_object() as usize].symbols;
        let bounds = symbols.iter().filter(|symbol| symbol.place == SymbolPlace::Boundary);
        for boundary in bounds.filter_map(|symbol| Boundary::named(symbol.name)) {
            let (segment, section) = match boundary {
                Boundary::Section { segment, name, .. } => (segment, name),
                Boundary::Segment { name, .. }
                    if self.sections.iter().all(|section| section.segment != name) =>
                {
                    (name, "__empty")
                }
                _ => continue,
            };
            let specifier = Specifier { segment, section, kind: macho::S_REGULAR, is_kept: false };
            self.section_for(graph.options, specifier);
        }
    }

    /// Offsets from the block's start must be as aligned as the addresses are.
    fn align_thread_locals(&mut self) {
        let align = self.sections.iter().filter(|s| s.is_thread_local()).map(|s| s.align).max();
        for section in &mut self.sections {
            if section.is_thread_local() {
                section.align = align.unwrap_or(1);
            } else if section.kind == macho::S_THREAD_LOCAL_VARIABLES {
                section.align = section.align.max(8);
            }
        }
    }

    fn group_segments(&mut self, options: &MachOOptions) -> Result<()> {
        const READ_EXECUTE: u32 = macho::VM_PROT_READ | macho::VM_PROT_EXECUTE;
        if !options.is_shared() {
            self.base = EXECUTABLE_BASE;
            self.segments.push(Segment { name: PAGE_ZERO, size: self.base, ..Segment::default() });
        }
        self.segments.push(Segment { name: TEXT, protection: READ_EXECUTE, ..Segment::default() });
        for (index, section) in self.sections.iter().enumerate() {
            if [PAGE_ZERO, LINK_EDIT].contains(&section.segment) {
                return Err(Error::new(format!(
                    "the segment `{}` holds no sections",
                    section.segment
                ))
                .help("choose `__DATA`, or a name of your own"));
            }
            if self.segments.last().is_some_and(|last| last.name != section.segment) {
                let protection = macho::VM_PROT_READ | macho::VM_PROT_WRITE;
                let (name, sections) = (section.segment, index..index);
                self.segments.push(Segment { name, protection, sections, ..Segment::default() });
            }
            let segment = self.segments.last_mut().expect("there is `__TEXT`");
            segment.sections.end = index + 1;
            if section.is_code && !section.segment.starts_with("__DATA") {
                segment.protection = READ_EXECUTE;
            }
        }
        // A symbol has eight bits for its section, and a fixup's opcode four for its segment.
        if self.sections.len() > 255 || self.segments.len() > 15 {
            return Err(Error::new("a Mach-O image holds at most 255 sections in 15 segments")
                .help("use fewer names in `#[link_section]`"));
        }
        Ok(())
    }

    pub fn assign(&mut self, graph: &MachOGraph<'_>, header_size: u64) -> Result<()> {
        let page = graph.options.cpu.page_size;
        let unplaced = |count| vec![Placement::default(); count];
        self.placements = graph.objects.iter().map(|o| unplaced(o.sections.len())).collect();
        let (mut address, mut offset) = (self.base, 0);
        for segment in self.segments.iter_mut().filter(|segment| segment.name != PAGE_ZERO) {
            (segment.address, segment.offset) = (address, offset);
            let mut end = address + if segment.name == TEXT { header_size } else { 0 };
            let mut file_end = end;
            for index in segment.sections.clone() {
                let section = &mut self.sections[index];
                section.address = end.next_multiple_of(section.align);
                section.assign(graph, index as u8 + 1, &mut self.placements);
                end = section.address + section.size;
                if !section.is_zeros() {
                    (section.offset, file_end) = (offset + section.address - address, end);
                }
            }
            segment.size = (end - address).max(1).next_multiple_of(page);
            segment.file_size = (file_end - address).next_multiple_of(page);
            (address, offset) = (address + segment.size, offset + segment.file_size);
        }
        let first = self.sections.iter().find(|section| section.is_thread_local());
        self.thread_locals = first.map_or(0, |section| section.address);
        for section in &mut self.debug_sections {
            section.assign(graph, 0, &mut self.placements);
        }
        file_offset(offset).map(drop)
    }

    /// Where `__LINKEDIT` starts, in memory and in the file.
    pub fn end(&self) -> (u64, u64) {
        let last = self.segments.last().expect("there is `__TEXT`");
        (last.address + last.size, last.offset + last.file_size)
    }

    #[inline]
    pub fn placement(&self, at: SectionRef) -> Placement {
        self.placements[at.object as usize][at.index as usize]
    }

    pub fn boundary(&self, options: &MachOOptions, boundary: Boundary<'_>) -> u64 {
        let (start, size, is_end) = match boundary {
            Boundary::Header => return self.base,
            Boundary::Segment { name, is_end } => {
                let name = segment_for(options, name, "");
                let segment = self.segments.iter().find(|segment| segment.name == name);
                segment.map(|segment| (segment.address, segment.size, is_end))
            }
            Boundary::Section { segment, name, is_end } => {
                let wanted = (segment_for(options, segment, name), name);
                let section = self.sections.iter().find(|s| (s.segment, &*s.name) == wanted);
                section.map(|section| (section.address, section.size, is_end))
            }
        }
        .expect("what has bounds exists");
        if is_end { start + size } else { start }
    }
}

/// Load commands have 32 bits for a place in the file.
pub fn file_offset(offset: u64) -> Result<u32> {
    u32::try_from(offset).map_err(|_| {
        Error::new("a Mach-O file cannot exceed 4 GiB")
            .help("load large data at run time, or lower the `debug` level")
    })
}
