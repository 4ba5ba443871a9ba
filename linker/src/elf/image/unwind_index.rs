//! `.ARM.exidx`, the table in which Arm's unwinder finds a function by bisection ("Exception Handling
//! ABI for the Arm Architecture", 6).
//!
//! An entry is two words: where some code starts, and how to unwind it. It holds up to the next
//! entry. So the linker makes one table of the inputs' entries, in the order of their addresses:
//!
//! - Code that has no entry gets one that says "cannot unwind". Otherwise the unwinder would apply
//!   the previous function's rules to it.
//! - An entry that repeats the one before it is left out.
//! - A last entry marks the end of the code.
//!
//! The size depends on the order of the code, which only the layout knows. The table never shrinks,
//! so the layout settles; room that is left over repeats the last entry.

use super::ElfImage;
use super::tables::Table;
use crate::elf::ElfGraph;
use crate::input::{Family, SectionRef, State, SymbolPlace, SymbolRef};
use crate::put::Put;
use crate::{Error, Result};
use brine_platform::relocation::arm::{Immediate, PREL31};
use rustc_hash::FxHashSet;

const ENTRY_SIZE: usize = 8;

#[derive(Default)]
pub struct UnwindIndex {
    /// For all live code.
    entries: Vec<Entry>,
    /// What the table holds, with the addresses as they stand.
    rows: Vec<(u64, Rule)>,
}

struct Entry {
    code: SectionRef,
    offset: u64,
    rule: Rule,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Rule {
    /// The second word itself says it.
    Inline(u32),
    /// A record of `.ARM.extab`, at a symbol and an addend. Its landing pads count from the entry's
    /// address, so such an entry is never left out.
    Record(SymbolRef, i64),
}

const CANNOT_UNWIND: Rule = Rule::Inline(1);

impl UnwindIndex {
    /// Takes the inputs' tables out of the live sections. Without any, the image has none.
    pub fn take(graph: &mut ElfGraph<'_>) -> Result<Self> {
        let is_index = |&at: &SectionRef| graph.section(at).family == Family::UnwindIndex;
        let (tables, rest): (Vec<_>, _) = graph.live.iter().copied().partition(is_index);
        graph.live = rest;
        let mut entries = Vec::new();
        for at in tables {
            read(graph, at, &mut entries).ok_or_else(|| {
                Error::damaged("bad `.ARM.exidx`").at(&graph.objects[at.object as usize])
            })?;
            let object = &mut graph.objects[at.object as usize];
            object.sections[at.index as usize].state = State::Discarded;
        }
        let is_code = |at: SectionRef| {
            let section = graph.section(at);
            section.state == State::Live && section.flags.is_code() && section.size != 0
        };
        entries.retain(|entry| is_code(entry.code));
        if entries.is_empty() {
            return Ok(Self::default());
        }
        let starts = entries.iter().filter(|entry| entry.offset == 0);
        let covered: FxHashSet<_> = starts.map(|entry| entry.code).collect();
        let bare = graph.live.iter().filter(|&&at| is_code(at) && !covered.contains(&at));
        entries.extend(bare.map(|&code| Entry { code, offset: 0, rule: CANNOT_UNWIND }));
        Ok(Self { entries, rows: vec![(0, CANNOT_UNWIND)] })
    }

    pub fn size(&self) -> usize {
        ENTRY_SIZE * self.rows.len()
    }
}

/// Appends the entries of one input section. `None` if it is damaged.
fn read(graph: &ElfGraph<'_>, at: SectionRef, entries: &mut Vec<Entry>) -> Option<()> {
    let section = graph.section(at);
    let mut words = vec![None; section.data.len() / 4];
    for relocation in section.relocations.iter().filter(|it| it.kind == PREL31) {
        *words.get_mut(relocation.offset as usize / 4)? = Some(relocation);
    }
    for (bytes, words) in section.data.chunks_exact(ENTRY_SIZE).zip(words.chunks_exact(2)) {
        // The object's own symbol counts, even if another definition has replaced it.
        let start = words[0]?;
        let symbol = graph.objects[at.object as usize].symbols.get(start.symbol as usize)?;
        let SymbolPlace::Section(index) = symbol.place else { continue };
        let rule = match words[1] {
            None => Rule::Inline(u32::from_le_bytes(*bytes.last_chunk()?)),
            Some(record) => match graph.target(at.object, record.symbol)? {
                // A script may discard `.ARM.extab` alone.
                target if graph.is_dropped(target) => CANNOT_UNWIND,
                target => Rule::Record(target, record.addend),
            },
        };
        let offset = symbol.value.wrapping_add_signed(start.addend) & !1;
        entries.push(Entry { code: SectionRef { index, ..at }, offset, rule });
    }
    Some(())
}

/// The word at `place` that leads to `address`, if that is within 1 GiB.
fn offset_word(place: u64, address: u64) -> Option<u32> {
    let (word, fits) = Immediate::Prel31.encode(0, address.wrapping_sub(place));
    fits.then_some(word)
}

impl ElfImage<'_> {
    /// Orders the entries by the addresses as they stand, and says whether that needs more room.
    pub(super) fn grow_unwind_index(&mut self) -> bool {
        let Some(table) = self.layout.tables.get(Table::UnwindIndex) else { return false };
        let (layout, graph) = (&self.layout, &self.graph);
        let mut placed = Vec::with_capacity(self.unwind_index.entries.len());
        for &Entry { code, offset, rule } in &self.unwind_index.entries {
            let start = layout.address(code);
            // Code in a distant memory can do without an entry that says nothing.
            let is_near = || offset_word(layout.address(table), start).is_some();
            if layout.holder(code).flags.is_loaded() && (rule != CANNOT_UNWIND || is_near()) {
                placed.push((start.wrapping_add(offset), rule, start + graph.section(code).size));
            }
        }
        placed.sort_by_key(|&(address, ..)| address);
        let end = placed.last().map_or(layout.address(table), |&(.., end)| end);
        let mut rows: Vec<_> = placed.iter().map(|&(address, rule, _)| (address, rule)).collect();
        let merges = !graph.options.contents.keeps_repeated_unwind_entries;
        rows.dedup_by(|next, last| merges && next.1 == last.1 && matches!(next.1, Rule::Inline(_)));

        let room = self.unwind_index.rows.len();
        rows.resize(room.max(rows.len() + 1), (end, CANNOT_UNWIND));
        self.unwind_index.rows = rows;
        self.graph.section_mut(table).size = self.unwind_index.size() as u64;
        self.unwind_index.rows.len() > room
    }

    pub(super) fn write_unwind_index(&self, mut out: &mut [u8]) -> Result<()> {
        let word = |place: u64, address: u64| {
            offset_word(place, address).ok_or_else(|| {
                Error::new(format!("`.ARM.exidx` at {place:#x} cannot reach {address:#x}")).help(
                    "place it within 1 GiB of the code and of `.ARM.extab`, or discard them both",
                )
            })
        };
        let places = (self.layout.table_address(Table::UnwindIndex)..).step_by(ENTRY_SIZE);
        for (&(address, rule), place) in self.unwind_index.rows.iter().zip(places) {
            out.u32(word(place, address)?);
            out.u32(match rule {
                Rule::Inline(bits) => bits,
                Rule::Record(symbol, addend) => word(place + 4, self.address(symbol, addend))?,
            });
        }
        Ok(())
    }
}
