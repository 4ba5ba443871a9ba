//! Output sections.

pub use super::groups::Groups;
use super::tables::Table;
use super::veneers::Island;
use crate::Options;
use crate::input::SectionRef;
use crate::program::Program;
use object::elf::{self, SHF_ALLOC, SHF_EXECINSTR, SHF_TLS, SHF_WRITE};
use std::ops::Range;

#[derive(Default)]
pub struct OutputSection<'a> {
    pub name: &'a [u8],
    /// `SHT_*`.
    pub kind: u32,
    /// `SHF_*`.
    pub flags: u32,
    pub entry_size: u32,
    /// The largest alignment among `members`.
    pub input_align: u64,
    pub members: Vec<SectionRef>,
    pub steps: Vec<Step>,
    /// The table that is its only member.
    pub table: Option<Table>,
    /// The index of the section whose relocations it lists. Its name is `.rela` and then `name`.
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
    /// Some of its members, and the veneers that their code needs.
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
    pub fn segment(self, options: &Options) -> Self {
        match self {
            _ if options.is_all_writable => Self::Notes,
            Self::Code if options.constants_with_code => Self::Notes,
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

    pub fn has(&self, flag: u32) -> bool {
        self.flags & flag != 0
    }

    pub fn is_in_file(&self) -> bool {
        self.kind != elf::SHT_NOBITS
    }

    /// How much of the image's memory it takes. Each thread has its own zeros, elsewhere.
    pub fn memory_size(&self) -> u64 {
        let is_elsewhere = self.has(SHF_TLS) && !self.is_in_file();
        if self.has(SHF_ALLOC) && !is_elsewhere { self.size } else { 0 }
    }

    pub fn name_prefix(&self) -> &'static str {
        if self.relocates.is_some() { ".rela" } else { "" }
    }

    /// With the final zero.
    pub fn name_size(&self) -> usize {
        self.name_prefix().len() + self.name.len() + 1
    }

    pub fn display_name(&self) -> String {
        format!("{}{}", self.name_prefix(), String::from_utf8_lossy(self.name))
    }

    pub fn region(&self, options: &Options) -> Region {
        match self.table {
            _ if !self.has(SHF_ALLOC) => Region::Unloaded,
            Some(Table::Interpreter) => Region::Notes,
            Some(Table::Dynamic | Table::Got) => Region::Relocated,
            Some(Table::PltGot) if options.bind_now => Region::Relocated,
            _ if self.has(SHF_TLS) && self.is_in_file() => Region::ThreadData,
            _ if self.has(SHF_TLS) => Region::ThreadZeros,
            _ if self.has(SHF_EXECINSTR) && self.has(SHF_WRITE) => Region::WritableCode,
            _ if self.has(SHF_EXECINSTR) => Region::Code,
            _ if self.name == b".lrodata" => Region::LargeReadOnly,
            _ if self.name == b".ldata" => Region::LargeData,
            _ if self.name == b".lbss" => Region::LargeZeros,
            _ if !self.has(SHF_WRITE) && self.kind == elf::SHT_NOTE => Region::Notes,
            _ if !self.has(SHF_WRITE) => Region::ReadOnly,
            _ if !self.is_in_file() => Region::Zeros,
            _ if self.name == b".data.rel.ro" || array_kind(self.name).is_some() => {
                Region::Relocated
            }
            _ => Region::Data,
        }
    }

    /// Appends members, in runs short enough for each branch to reach the island after its own.
    pub fn add(&mut self, program: &Program<'_>, members: &[SectionRef]) {
        const LONGEST_RUN: u64 = 96 << 20;
        let (mut start, mut length) = (self.members.len(), 0);
        self.members.reserve(members.len());
        for &at in members {
            let (section, end) = (program.section(at), self.members.len());
            self.kind = if end == 0 || self.kind == section.kind {
                section.kind
            } else {
                elf::SHT_PROGBITS
            };
            self.flags |= section.flags & (SHF_ALLOC | SHF_WRITE | SHF_EXECINSTR | SHF_TLS);
            self.input_align = self.input_align.max(section.align);
            length += section.size + section.align;
            if length > LONGEST_RUN && start < end {
                self.steps.push(Step::Inputs(start..end, Island::default()));
                (start, length) = (end, section.size);
            }
            self.members.push(at);
        }
        if !members.is_empty() {
            self.steps.push(Step::Inputs(start..self.members.len(), Island::default()));
        }
    }

    /// Settles the type and the flags, once all members are there.
    pub fn close(&mut self, program: &Program<'_>, tables: &Tables) {
        let only = match self.members[..] {
            [only] => Some(only),
            _ => None,
        };
        self.table = only.and_then(|at| tables.at(at));
        self.kind = match (array_kind(self.name), self.kind) {
            (_, kind) if self.table.is_some() => kind,
            (Some(array), _) => array,
            (_, elf::SHT_NOBITS) if self.flags & (SHF_WRITE | SHF_EXECINSTR) == SHF_WRITE => {
                elf::SHT_NOBITS
            }
            (_, elf::SHT_NOTE) => elf::SHT_NOTE,
            _ => elf::SHT_PROGBITS,
        };
        if self.name == b".eh_frame" {
            self.input_align = self.input_align.max(8);
        }
        if let Some(only) = only.map(|at| program.section(at))
            && (self.table.is_some() || only.has(elf::SHF_MERGE) && self.command.is_none())
        {
            self.flags |= only.flags & (elf::SHF_MERGE | elf::SHF_STRINGS);
            self.entry_size = only.entry_size;
        }
    }
}

pub fn array_kind(name: &[u8]) -> Option<u32> {
    match name {
        b".preinit_array" => Some(elf::SHT_PREINIT_ARRAY),
        b".init_array" => Some(elf::SHT_INIT_ARRAY),
        b".fini_array" => Some(elf::SHT_FINI_ARRAY),
        _ => None,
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
