//! Output sections.

pub use super::groups::Groups;
use super::tables::Table;
use crate::elf::ElfGraph;
use crate::elf::encoding::{array_type, sh_flags, sh_type};
use crate::elf::options::ElfOptions;
use crate::input::SectionRef;
use crate::section_flags::SectionFlags;
use crate::thunks::{self, Island};
use object::elf;
use std::ops::Range;

#[derive(Default)]
pub struct OutputSection<'a> {
    pub name: &'a [u8],
    /// `SHT_*`.
    pub kind: u32,
    pub flags: SectionFlags,
    pub entry_size: u32,
    /// The largest alignment among `members`.
    pub input_align: u64,
    pub members: Vec<SectionRef>,
    pub steps: Vec<Step>,
    /// The table that is its only member.
    pub table: Option<Table>,
    /// The index of the section whose relocations it lists. Its name is `.rela` or `.rel`, and then
    /// `name`.
    pub relocates: Option<usize>,

    /// The script's command that describes it.
    pub command: Option<usize>,
    /// Indices of the script's memory regions and segments.
    pub memory: Option<usize>,
    pub load_memory: Option<usize>,
    pub segments: Vec<usize>,

    pub align: u64,
    pub size: u64,
    /// Zero if it is not loaded.
    pub address: u64,
    /// Where its bytes lie before the program moves them.
    pub load_address: u64,
    pub file_offset: u64,
    pub fill: Option<[u8; 4]>,
    /// What `LONG` and the like store: an offset, and the bytes there.
    pub numbers: Vec<(u64, Vec<u8>)>,
}

/// What fills an output section, in order.
pub enum Step {
    /// Some of its members, and the thunks that their code needs.
    Inputs(Range<usize>, Island),
    /// An index into the statements of its description.
    Statement(usize),
}

/// The parts of the standard layout, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Region {
    Notes,
    ReadOnly,
    Code,
    WritableCode,
    ThreadData,
    ThreadZeros,
    /// Written by the loader, and then protected.
    Relocated,
    Data,
    Zeros,
    /// The data of the medium and large code models, which must not push the rest out of reach.
    LargeReadOnly,
    LargeData,
    LargeZeros,
    Unloaded,
}

impl Region {
    /// The first of the regions with which it shares a segment.
    pub fn segment(self, options: &ElfOptions) -> Self {
        match self {
            _ if options.layout.is_all_writable => Self::Notes,
            Self::Code if options.layout.constants_with_code => Self::Notes,
            Self::ReadOnly => Self::Notes,
            Self::ThreadZeros | Self::Relocated => Self::ThreadData,
            Self::Zeros => Self::Data,
            Self::LargeZeros => Self::LargeData,
            other => other,
        }
    }

    pub fn is_protected(self) -> bool {
        (Self::ThreadData..=Self::Relocated).contains(&self)
    }
}

impl<'a> OutputSection<'a> {
    pub fn named(name: &'a [u8]) -> Self {
        Self { name, input_align: 1, ..Self::default() }
    }

    pub fn sh_flags(&self) -> u32 {
        sh_flags(self.flags)
            | if self.relocates.is_some() { elf::SHF_INFO_LINK } else { 0 }
            | if self.table == Some(Table::UnwindIndex) { elf::SHF_LINK_ORDER } else { 0 }
    }

    pub fn is_in_file(&self) -> bool {
        self.kind != elf::SHT_NOBITS
    }

    /// How much of the image's memory it takes. Each thread has its own zeros, elsewhere.
    pub fn memory_size(&self) -> u64 {
        let is_elsewhere = self.flags.is_thread_local() && !self.is_in_file();
        if self.flags.is_loaded() && !is_elsewhere { self.size } else { 0 }
    }

    pub fn name_prefix(&self) -> &'static str {
        match self.relocates {
            Some(_) if self.kind == elf::SHT_REL => ".rel",
            Some(_) => ".rela",
            None => "",
        }
    }

    /// With the final zero.
    pub fn name_size(&self) -> usize {
        self.name_prefix().len() + self.name.len() + 1
    }

    pub fn display_name(&self) -> String {
        format!("{}{}", self.name_prefix(), String::from_utf8_lossy(self.name))
    }

    pub fn region(&self, options: &ElfOptions) -> Region {
        match self.table {
            _ if !self.flags.is_loaded() => Region::Unloaded,
            Some(Table::Interpreter) => Region::Notes,
            Some(Table::Dynamic | Table::Got) => Region::Relocated,
            Some(Table::PltGot) if options.loader.bind_now => Region::Relocated,
            _ if self.flags.is_thread_local() && self.is_in_file() => Region::ThreadData,
            _ if self.flags.is_thread_local() => Region::ThreadZeros,
            _ if self.flags.is_code() && self.flags.is_writable() => Region::WritableCode,
            _ if self.flags.is_code() => Region::Code,
            _ if self.name == b".lrodata" => Region::LargeReadOnly,
            _ if self.name == b".ldata" => Region::LargeData,
            _ if self.name == b".lbss" => Region::LargeZeros,
            _ if !self.flags.is_writable() && self.kind == elf::SHT_NOTE => Region::Notes,
            _ if !self.flags.is_writable() => Region::ReadOnly,
            _ if !self.is_in_file() => Region::Zeros,
            _ if self.name == b".data.rel.ro" || array_type(self.name).is_some() => {
                Region::Relocated
            }
            _ => Region::Data,
        }
    }

    /// Appends members, in runs short enough for each branch to reach the island after its own.
    pub fn add(&mut self, graph: &ElfGraph<'_>, members: &[SectionRef]) {
        const INHERITED: SectionFlags =
            SectionFlags::LOADED_DATA.union(SectionFlags::CODE).union(SectionFlags::THREAD_LOCAL);
        let first = self.members.len();
        for (position, section) in members.iter().map(|&at| graph.section(at)).enumerate() {
            let kind = sh_type(section.flags);
            self.kind =
                if first + position == 0 || self.kind == kind { kind } else { elf::SHT_PROGBITS };
            self.flags |= section.flags & INHERITED;
            self.input_align = self.input_align.max(section.align);
        }
        self.members.extend(members);
        for run in thunks::runs(graph, members) {
            self.steps.push(Step::Inputs(first + run.start..first + run.end, Island::default()));
        }
    }

    /// Settles the type and the flags, once all members are there.
    pub fn close(&mut self, graph: &ElfGraph<'_>, tables: &Tables) {
        let only = match self.members[..] {
            [only] => Some(only),
            _ => None,
        };
        self.table = only.and_then(|at| tables.at(at));
        let given =
            self.table.map(|it| it.section_type(graph.options.machine)).or(array_type(self.name));
        self.kind = match (given, self.kind) {
            (Some(kind), _) => kind,
            (_, elf::SHT_NOBITS) if self.flags.is_writable() && !self.flags.is_code() => {
                elf::SHT_NOBITS
            }
            (_, elf::SHT_NOTE) => elf::SHT_NOTE,
            _ => elf::SHT_PROGBITS,
        };
        if self.name == b".eh_frame" {
            self.input_align = self.input_align.max(graph.options.machine.class().word());
        }
        if let Some(only) = only.map(|at| graph.section(at))
            && (self.table.is_some()
                || only.flags.intersects(SectionFlags::MERGEABLE) && self.command.is_none())
        {
            self.flags |= only.flags & (SectionFlags::MERGEABLE | SectionFlags::STRINGS);
            self.entry_size = only.entry_size;
        }
    }
}

/// The section that stands for each table that the image has.
#[derive(Default)]
pub struct Tables([Option<SectionRef>; Table::ALL.len()]);

impl Tables {
    pub fn insert(&mut self, table: Table, at: SectionRef) {
        self.0[table as usize] = Some(at);
    }

    pub fn get(&self, table: Table) -> Option<SectionRef> {
        self.0[table as usize]
    }

    pub fn at(&self, at: SectionRef) -> Option<Table> {
        Table::ALL.into_iter().find(|&table| self.get(table) == Some(at))
    }
}
