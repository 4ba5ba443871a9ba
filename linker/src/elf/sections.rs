//! Output sections, and the groups of input sections from which they are made.

use super::tables::Table;
use super::veneers::Island;
use crate::Options;
use crate::input::family::{Family, has_stem};
use crate::input::{SectionRef, State};
use crate::program::Program;
use crate::script::{PatternId, SortKey};
use object::elf::{self, SHF_ALLOC, SHF_EXECINSTR, SHF_TLS, SHF_WRITE};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use std::cmp::Ordering;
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
    pub fn segment(self) -> Self {
        match self {
            Self::ReadOnly => Self::Notes,
            Self::ThreadZeros | Self::Relocated => Self::ThreadData,
            Self::Zeros => Self::Data,
            Self::LargeZeros => Self::LargeData,
            other => other,
        }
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

    pub fn display_name(&self) -> std::borrow::Cow<'a, str> {
        String::from_utf8_lossy(self.name)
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

fn array_kind(name: &[u8]) -> Option<u32> {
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

/// Gives each section the first of the script's patterns that takes it, and drops the discarded.
pub fn match_patterns(program: &mut Program<'_>) {
    let patterns = program.script.patterns_by_priority();
    if patterns.is_empty() {
        return;
    }
    let choose = |at: SectionRef| {
        let section = program.section(at);
        let takes =
            |&id: &PatternId| program.script.pattern(id).matches(program.source(at), section.name);
        (section.state != State::Discarded).then(|| patterns.iter().copied().find(takes))?
    };
    let of_object = |object: u32| {
        let count = program.objects[object as usize].sections.len() as u32;
        (0..count).map(|index| choose(SectionRef { object, index })).collect::<Vec<_>>()
    };
    let chosen: Vec<_> = (0..program.objects.len() as u32).into_par_iter().map(of_object).collect();
    for (object, chosen) in program.objects.iter_mut().zip(chosen) {
        for (section, pattern) in object.sections.iter_mut().zip(chosen) {
            section.pattern = pattern;
            if program.script.discards(pattern) {
                section.state = State::Discarded;
            }
        }
        object.forget_discarded();
    }
}

/// The live sections, each group in its final order.
pub struct Groups<'a> {
    /// For each of the script's patterns.
    pub matched: Vec<Vec<SectionRef>>,
    /// Those that no pattern takes, with the name of the output section that they make up.
    pub orphans: Vec<(&'a [u8], Vec<SectionRef>)>,
}

impl<'a> Groups<'a> {
    pub fn new(program: &Program<'a>) -> Self {
        let mut matched = vec![Vec::new(); program.script.patterns.len()];
        let mut orphans: Vec<(&[u8], Vec<SectionRef>)> = Vec::new();
        let mut indices = FxHashMap::default();
        let mut family_indices = [None; Family::COUNT];
        for &at in &program.live {
            let section = program.section(at);
            if let Some(PatternId(pattern)) = section.pattern {
                matched[pattern as usize].push(at);
                continue;
            }
            let name = section.output_name();
            let mut by_name = || {
                *indices.entry((name, section.has(SHF_ALLOC))).or_insert_with(|| {
                    orphans.push((name, Vec::new()));
                    orphans.len() - 1
                })
            };
            let index = match section.family {
                Family::Other => by_name(),
                family => *family_indices[family as usize].get_or_insert_with(by_name),
            };
            orphans[index].1.push(at);
        }

        for (members, pattern) in matched.iter_mut().zip(&program.script.patterns) {
            members.sort_by(|&a, &b| {
                let orders = pattern.order.iter().map(|&key| compare(program, key, [a, b]));
                orders.fold(Ordering::Equal, Ordering::then)
            });
        }
        for (name, members) in &mut orphans {
            if *name == b".text" {
                members.sort_by_cached_key(|&at| program.section(at).family == Family::ColdText);
            } else if array_kind(name).is_some() {
                members.sort_by_cached_key(|&at| priority(program.section(at).name));
            }
        }
        Self { matched, orphans }
    }

    /// Whether some section would, without a script, go into the one of this name.
    pub fn has(&self, program: &Program<'_>, name: &[u8]) -> bool {
        self.orphans.iter().any(|orphan| orphan.0 == name)
            || self.matched.iter().flatten().any(|&at| program.section(at).output_name() == name)
    }
}

fn compare(program: &Program<'_>, key: SortKey, pair: [SectionRef; 2]) -> Ordering {
    let [a, b] = pair.map(|at| program.section(at));
    match key {
        SortKey::File => {
            let [a, b] = pair.map(|at| program.source(at)).map(|file| (&file.path, &file.member));
            a.cmp(&b)
        }
        SortKey::Name => a.name.cmp(b.name),
        SortKey::Alignment => b.align.cmp(&a.align),
        SortKey::InitPriority => priority(a.name).cmp(&priority(b.name)),
    }
}

/// `.init_array.N` runs before larger numbers and those with none. `.ctors.N` counts down.
fn priority(name: &[u8]) -> u32 {
    const LAST: u32 = 65535;
    let suffix = name.rsplit(|&byte| byte == b'.').next().unwrap_or_default();
    match std::str::from_utf8(suffix).ok().and_then(|digits| digits.parse().ok()) {
        Some(n) if has_stem(name, b".ctors") || has_stem(name, b".dtors") => LAST.saturating_sub(n),
        Some(n) => n,
        None => LAST + 1,
    }
}
