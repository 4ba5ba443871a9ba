//! `__unwind_info`, the table in which the unwinder finds how to leave a frame
//! (`mach-o/compact_unwind_encoding.h`).
//!
//! Each function has a word: a whole description of a usual frame, or else the offset of its FDE
//! in `__eh_frame`. An entry holds until the next, so code without a description gets the word 0.
//! An index leads to pages of entries. Landing-pad tables have a list of their own, and the words
//! have two bits to choose among three personality routines.

use super::MachOImage;
use crate::input::{InputSection, SectionRef, SymbolRef};
use crate::macho::MachOGraph;
use crate::macho::arch::Cpu;
use crate::macho::names::COMPACT_UNWIND;
use crate::prune::frames::Description;
use crate::put::Put;
use crate::section_flags::SectionFlags;
use crate::{Error, Result};
use rustc_hash::FxHashMap;

/// An object's entry: the function, its length, the word, its personality and its landing pads.
pub const COMPACT_ENTRY_SIZE: usize = 32;
const PERSONALITY_FIELD: u64 = 16;
const LANDING_PADS_FIELD: u64 = 24;

const HAS_LANDING_PADS: u32 = 0x4000_0000;
const PERSONALITY_SHIFT: u32 = 28;
const MODE: u32 = 0x0f00_0000;
/// What fits beside the mode, and in an entry of a page.
const LARGEST_OFFSET: u64 = 0x00ff_ffff;

const PAGE_SIZE: usize = 4096;
const PAGE_HEADER_SIZE: usize = 12;
const COMPRESSED_PAGE: u32 = 3;
const MOST_COMMON_WORDS: usize = 127;

pub fn compact_encoding(entry: &[u8]) -> Option<u32> {
    Some(u32::from_le_bytes(*entry.get(12..COMPACT_ENTRY_SIZE)?.first_chunk()?))
}

pub fn needs_dwarf(cpu: &Cpu, encoding: u32) -> bool {
    encoding == 0 || encoding & MODE == cpu.dwarf_mode
}

/// The live descriptions of both kinds.
pub struct Records {
    compact: Vec<(SectionRef, u32)>,
    descriptions: Vec<Description>,
    /// The section that is to hold the table.
    pub table: Option<SectionRef>,
}

#[derive(Clone, Copy)]
struct Entry {
    /// Like the next, from the image's start.
    function: u64,
    landing_pads: Option<u64>,
    word: u32,
}

impl Records {
    /// Takes the compact entries out of the sections that are to be copied.
    pub fn take(graph: &mut MachOGraph<'_>, descriptions: Vec<Description>) -> Self {
        let is_compact = |at: &SectionRef| graph.section(*at).name == COMPACT_UNWIND.as_bytes();
        let (compact, rest): (Vec<_>, _) = graph.live.iter().copied().partition(is_compact);
        graph.live = rest;
        let encoded = |at| Some((at, compact_encoding(&graph.section(at).data)?));
        let mut compact: Vec<_> = compact.into_iter().filter_map(encoded).collect();
        compact.retain(|&(_, word)| !needs_dwarf(graph.options.cpu, word));
        let table = (!compact.is_empty() || !descriptions.is_empty()).then(|| {
            let name = b"__TEXT,__unwind_info";
            graph.add_section(InputSection::with_bytes(name, SectionFlags::LOADED, 4, Vec::new()))
        });
        Self { compact, descriptions, table }
    }

    /// The routines that compact entries name, each with an entry that does.
    pub fn personalities(&self, graph: &MachOGraph<'_>) -> Vec<(SymbolRef, SectionRef)> {
        let named = |&(at, _)| Some((field(graph, at, PERSONALITY_FIELD)?.0, at));
        let mut routines: Vec<_> = self.compact.iter().filter_map(named).collect();
        routines.sort_unstable();
        routines.dedup_by_key(|routine| routine.0);
        routines
    }
}

fn field(graph: &MachOGraph<'_>, entry: SectionRef, offset: u64) -> Option<(SymbolRef, i64)> {
    let relocation = graph.section(entry).relocations.iter().find(|r| r.offset == offset)?;
    Some((graph.target(entry.object, relocation.symbol)?, relocation.addend))
}

impl MachOImage<'_> {
    pub(super) fn unwind_table(&self, records: &Records) -> Result<Vec<u8>> {
        let base = self.layout.base;
        let mut routines = Vec::new();
        let entries = self.unwind_entries(records, &mut routines);
        if routines.len() > 3 {
            return Err(Error::new("the objects use more than three personality routines")
                .help("move the code of one language into a dynamic library"));
        }
        let common = common_words(&entries);
        let numbers: FxHashMap<u32, u32> = common.iter().copied().zip(0..).collect();
        let (mut pages, mut rest) = (Vec::new(), entries.as_slice());
        while !rest.is_empty() {
            let (count, bytes) = page(rest, &numbers);
            pages.push((&rest[..count], bytes));
            rest = &rest[count..];
        }
        let with_pads =
            |entries: &[Entry]| entries.iter().filter(|e| e.landing_pads.is_some()).count();

        let mut out = Vec::new();
        out.u32(1);
        let mut offset = 28;
        for (count, size) in [(common.len(), 4), (routines.len(), 4), (pages.len() + 1, 12)] {
            out.u32(offset as u32);
            out.u32(count as u32);
            offset += count * size;
        }
        common.iter().for_each(|&word| out.u32(word));
        routines.iter().for_each(|&slot| out.u32((slot - base) as u32));
        let (mut pads_offset, mut page_offset) = (offset, offset + 8 * with_pads(&entries));
        for (entries, bytes) in &pages {
            let fields = [entries[0].function as usize, page_offset, pads_offset];
            fields.into_iter().for_each(|field| out.u32(field as u32));
            pads_offset += 8 * with_pads(entries);
            page_offset += bytes.len();
        }
        let code = self.layout.sections.iter().filter(|section| section.is_code);
        let end = code.map(|section| section.address + section.size - base).max().unwrap_or(0);
        [end as u32, 0, pads_offset as u32].into_iter().for_each(|field| out.u32(field));
        for entry in &entries {
            if let Some(table) = entry.landing_pads {
                out.u32(entry.function as u32);
                out.u32(table as u32);
            }
        }
        pages.iter().for_each(|(_, bytes)| out.bytes(bytes));
        Ok(out)
    }

    /// In ascending order. `routines` gets the addresses of the personalities' entries in the GOT.
    fn unwind_entries(&self, records: &Records, routines: &mut Vec<u64>) -> Vec<Entry> {
        let (graph, layout) = (&self.graph, &self.layout);
        let cpu = graph.options.cpu;
        let offset = |(symbol, addend)| self.address(symbol, addend).wrapping_sub(layout.base);
        // An empty function has the address of the next, and must not speak for it.
        let has_code = |symbol| graph.section_of(symbol).is_some_and(|s| graph.section(s).size > 0);
        let mut entries = Vec::new();
        for &(at, mut word) in &records.compact {
            let Some(function) = field(graph, at, 0).filter(|f| has_code(f.0)) else { continue };
            if let Some((routine, _)) = field(graph, at, PERSONALITY_FIELD) {
                let slot = self.got_entry(routine);
                let number =
                    routines.iter().position(|&known| known == slot).unwrap_or_else(|| {
                        routines.push(slot);
                        routines.len() - 1
                    });
                word |= (number as u32 + 1) << PERSONALITY_SHIFT;
            }
            let landing_pads = field(graph, at, LANDING_PADS_FIELD).map(offset);
            word |= if landing_pads.is_some() { HAS_LANDING_PADS } else { 0 };
            entries.push(Entry { function: offset(function), landing_pads, word });
        }
        let frames = layout.sections.iter().find(|section| section.name == "__eh_frame");
        for description in records.descriptions.iter().filter(|d| has_code(d.function().0)) {
            let place = self.entry_address(description.place()) - frames.map_or(0, |s| s.address);
            // Without the hint the unwinder searches the section.
            let hint = if place <= LARGEST_OFFSET { place as u32 } else { 0 };
            let (function, word) = (offset(description.function()), cpu.dwarf_mode | hint);
            entries.push(Entry { function, landing_pads: None, word });
        }
        let code = layout.sections.iter().filter(|section| section.is_code);
        for &at in code.flat_map(|s| &s.members).filter(|&&at| graph.section(at).size > 0) {
            let function = layout.placement(at).address - layout.base;
            entries.push(Entry { function, landing_pads: None, word: 0 });
        }
        entries.sort_by_key(|entry| entry.function);
        entries.dedup_by_key(|entry| entry.function);
        entries.dedup_by(|next, kept| {
            let needs_own_start = next.landing_pads.is_some()
                || next.word & MODE == cpu.dwarf_mode
                || Some(next.word & MODE) == cpu.size_in_code_mode;
            next.word == kept.word && !needs_own_start
        });
        entries
    }
}

/// The words that are worth naming once for all pages.
fn common_words(entries: &[Entry]) -> Vec<u32> {
    let mut words: Vec<u32> = entries.iter().map(|entry| entry.word).collect();
    words.sort_unstable();
    let mut repeated: Vec<_> = words.chunk_by(|a, b| a == b).filter(|run| run.len() > 1).collect();
    repeated.sort_by_key(|run| std::cmp::Reverse(run.len()));
    repeated.iter().take(MOST_COMMON_WORDS).map(|run| run[0]).collect()
}

/// A page for as many of the first entries as fit, and their number. Each is a byte that chooses
/// among the common words and the page's own, and three for the distance from the first function.
fn page(entries: &[Entry], common: &FxHashMap<u32, u32>) -> (usize, Vec<u8>) {
    let (mut packed, mut own) = (Vec::new(), Vec::new());
    for entry in entries {
        let distance = entry.function - entries[0].function;
        let in_own = || own.iter().position(|&word| word == entry.word).unwrap_or(own.len());
        let number =
            common.get(&entry.word).map_or_else(|| common.len() + in_own(), |&n| n as usize);
        let is_full = PAGE_HEADER_SIZE + 4 * (packed.len() + own.len() + 2) > PAGE_SIZE;
        if is_full || number > 0xff || distance > LARGEST_OFFSET {
            break;
        }
        if number == common.len() + own.len() {
            own.push(entry.word);
        }
        packed.push((number as u32) << 24 | distance as u32);
    }
    let mut out = Vec::new();
    out.u32(COMPRESSED_PAGE);
    let fields = [PAGE_HEADER_SIZE, packed.len(), PAGE_HEADER_SIZE + 4 * packed.len(), own.len()];
    fields.into_iter().for_each(|field| out.u16(field as u16));
    packed.iter().chain(&own).for_each(|&word| out.u32(word));
    (packed.len(), out)
}
