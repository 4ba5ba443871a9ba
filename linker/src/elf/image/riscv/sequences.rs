//! Finds the places in an object's code whose length the linker may change.

use super::{high_part, is_32};
use crate::arch::Reach;
use crate::arch::riscv::shorter::{Candidate, Form, Origin, Role};
use crate::diagnosis::bad_relocation;
use crate::elf::ElfGraph;
use crate::input::{SectionRef, State, SymbolPlace, SymbolRef};
use crate::{Relocation, Result};
use brine_platform::relocation::riscv;
use object::elf;
use rustc_hash::FxHashMap;

/// The sections of one object that may change.
#[derive(Default)]
pub struct ElasticObject {
    pub sections: Vec<ElasticSection>,
    pub sequences: Vec<Sequence>,
}

pub struct ElasticSection {
    pub at: SectionRef,
    /// In order, and apart from each other.
    pub sites: Vec<Site>,
    /// Each symbol's index, and its original start and size.
    pub symbols: Vec<(u32, u64, u64)>,
}

/// Bytes that may be replaced by more or fewer.
pub struct Site {
    /// An index into the section's relocations.
    pub relocation: usize,
    pub offset: u64,
    pub length: u64,
    pub new_offset: u64,
    pub new_length: u64,
    pub content: Content,
}

pub enum Content {
    Padding { align: u64 },
    Instruction { candidate: Candidate, target: SymbolRef, addend: i64, sequence: usize },
}

/// Instructions that must change together: a call, or the high and low parts of an address.
pub struct Sequence {
    pub form: Form,
    /// The best form that it may still take.
    pub limit: Form,
    has_high: bool,
    has_low: bool,
}

/// What tells the parts of one address from those of another.
#[derive(PartialEq, Eq, Hash)]
enum Key {
    /// The low parts name their `auipc`.
    Place { section: u32, offset: u64 },
    /// Nothing says which `lui` serves which low part, so all those of a symbol go together. gcc
    /// may move some into a cold section, but brine keeps a function in one.
    Symbol { target: SymbolRef, origin: Origin, section: Option<u32> },
}

struct Finder<'f, 'a> {
    graph: &'f ElfGraph<'a>,
    is_compiled: bool,
    /// Whether the object's header allows compressed instructions anywhere.
    is_compressed: bool,
    sequences: Vec<Sequence>,
    keys: FxHashMap<Key, usize>,
}

impl ElasticObject {
    pub fn find(graph: &ElfGraph<'_>, object: u32) -> Result<Self> {
        let contents = &graph.objects[object as usize];
        let code = contents.sections.iter().zip(0..);
        let code = code.filter(|(it, _)| {
            it.state == State::Live && it.flags.is_code() && it.flags.is_loaded()
        });
        let is_mark = |it: Relocation| riscv::may_shrink(it.kind);
        if !code.clone().any(|(section, _)| section.relocations.iter().any(is_mark)) {
            return Ok(Self::default());
        }
        let flags = graph.options.machine.flags_of_file(contents.file.bytes);
        let mut finder = Finder {
            graph,
            is_compiled: flags.is_none(),
            is_compressed: flags.is_some_and(|flags| flags & elf::EF_RISCV_RVC != 0),
            sequences: Vec::new(),
            keys: FxHashMap::default(),
        };
        let (mut sections, mut positions) = (Vec::new(), FxHashMap::default());
        for at in code.map(|(_, index)| SectionRef { object, index }) {
            let sites = finder.sites(at)?;
            if !sites.is_empty() {
                positions.insert(at.index, sections.len());
                sections.push(ElasticSection { at, sites, symbols: Vec::new() });
            }
        }
        for (symbol, index) in contents.symbols.iter().zip(0..) {
            if let SymbolPlace::Section(section) = symbol.place
                && let Some(&position) = positions.get(&section)
            {
                sections[position].symbols.push((index, symbol.value, symbol.size));
            }
        }
        // A part that stands alone is used in some way that relaxation does not know.
        for sequence in finder.sequences.iter_mut().filter(|it| it.has_high != it.has_low) {
            sequence.limit = sequence.limit.max(Form::Compressed);
        }
        Ok(Self { sections, sequences: finder.sequences })
    }
}

impl Finder<'_, '_> {
    fn sites(&mut self, at: SectionRef) -> Result<Vec<Site>> {
        let section = self.graph.section(at);
        let relocations: Vec<_> = section.relocations.iter().collect();
        let mut sites: Vec<Site> = Vec::new();
        for (index, &relocation) in relocations.iter().enumerate() {
            let Relocation { offset, addend, .. } = relocation;
            let later = &relocations[index + 1..];
            let free = sites.last().map_or(0, |last| last.offset + last.length);
            let (length, content) = if relocation.kind != riscv::ALIGN {
                let Some(found) = self.instruction(at, relocation, later, free) else { continue };
                found
            } else if addend == 0 {
                continue;
            } else {
                let length = addend as u64;
                if offset < free || offset.saturating_add(length) > section.data.len() as u64 {
                    return Err(bad_relocation(self.graph, at, relocation));
                }
                // The assembler leaves room for the worst case: all but the shortest instruction.
                (length, Content::Padding { align: (length + 2).next_power_of_two() })
            };
            let (new_offset, new_length) = (offset, length);
            sites.push(Site { relocation: index, offset, length, new_offset, new_length, content });
        }
        Ok(sites)
    }

    /// The site of an instruction that may change, if it is one and starts no earlier than `free`.
    /// One that may not keeps the rest of its sequence from changing too.
    fn instruction(
        &mut self,
        at: SectionRef,
        relocation: Relocation,
        later: &[Relocation],
        free: u64,
    ) -> Option<(u64, Content)> {
        let graph = self.graph;
        let (role, origin) =
            Role::of(relocation.kind).filter(|_| !graph.options.contents.no_relax)?;
        let is_paired = matches!((role, origin), (Role::Low(_), Origin::Place));
        let source = if is_paired { high_part(graph, at, relocation)? } else { relocation };
        let target = graph.target(at.object, source.symbol)?;
        let is_address = matches!(role, Role::High | Role::Low(_));

        let (offset, length) = (relocation.offset, role.length());
        let mut within = later.iter().take_while(|it| it.offset - offset < length);
        let mark = within.next().filter(|it| it.offset == offset).map(|it| it.kind);
        let may_compress = match (mark, role) {
            (Some(riscv::RELAX_COMPRESSED), _) => Some(true),
            // Others' jumps may be the rows of a table, and lld leaves them alone.
            (_, Role::Jump | Role::Branch) => None,
            (Some(riscv::RELAX), _) => Some(self.is_compressed),
            _ => None,
        };
        let is_known = !is_address || graph.reach(target) != Reach::Loader;
        let candidate = may_compress
            .filter(|_| is_known && offset >= free && within.next().is_none())
            .and_then(|may_compress| {
                let code = &graph.section(at).data;
                Candidate::read((role, origin), code, offset, may_compress, is_32(graph))
            });

        let sequence = match origin {
            _ if !is_address => candidate.map(|_| self.new_sequence())?,
            Origin::Place => self.sequence(Key::Place { section: at.index, offset: source.offset }),
            Origin::Zero | Origin::ThreadPointer => {
                let section = self.is_compiled.then_some(at.index);
                self.sequence(Key::Symbol { target, origin, section })
            }
        };
        let state = &mut self.sequences[sequence];
        state.has_high |= role == Role::High;
        state.has_low |= matches!(role, Role::Low(_));
        if candidate.is_none() {
            state.limit = Form::Compressed;
        }
        let (candidate, addend) = (candidate?, source.addend);
        Some((length, Content::Instruction { candidate, target, addend, sequence }))
    }

    fn sequence(&mut self, key: Key) -> usize {
        let next = self.sequences.len();
        let sequence = *self.keys.entry(key).or_insert(next);
        if sequence == next { self.new_sequence() } else { sequence }
    }

    fn new_sequence(&mut self) -> usize {
        let (form, limit) = (Form::Original, Form::LowAlone);
        self.sequences.push(Sequence { form, limit, has_high: false, has_low: false });
        self.sequences.len() - 1
    }
}
