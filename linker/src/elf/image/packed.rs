//! `.relr.dyn`: the words to which the loader only adds the image's base, as bitmaps (the generic
//! ABI's `SHT_RELR`). The addends are the words themselves.
//!
//! An even entry is a word's address. An odd one has, above its lowest bit, a bit for each of the
//! next 63 words, or 31 in ELF32. So words at 0x1000, 0x1008 and 0x1018 take the two entries 0x1000 and 0b1011.
//!
//! The table's size depends on the addresses, and they on its size. It only ever grows, so the
//! layout settles; room that is left over holds empty bitmaps.

use super::ElfImage;
use super::indirection::{Indirection, surely_moves};
use super::tables::Table;
use crate::elf::ElfGraph;
use crate::elf::class::Class;
use crate::input::SectionRef;

#[derive(Default)]
pub struct PackedRelocations {
    /// Offsets in input sections, and indices into the global offset table.
    in_sections: Vec<(SectionRef, u64)>,
    in_got: Vec<usize>,
    entries: Vec<u64>,
}

const EMPTY_BITMAP: u64 = 1;

impl PackedRelocations {
    /// Takes over the relocations that can be packed, if the options ask for that.
    pub fn take(graph: &ElfGraph<'_>, indirection: &mut Indirection) -> Self {
        if !graph.options.loader.pack_relocations {
            return Self::default();
        }
        // Only even addresses can be packed, and `SUBALIGN` overrules a section's own alignment.
        // Relaxation may move a word that lies in code.
        let keeps_alignment = graph.script.rules().all(|rule| rule.input_align.is_none());
        let (words, in_got) = indirection.take_relative(graph, |word| {
            keeps_alignment
                && surely_moves(graph, word.symbol)
                && graph.section(word.section).align >= 2
                && word.offset.is_multiple_of(2)
                && !graph.section(word.section).flags.is_code()
        });
        let in_sections: Vec<_> = words.iter().map(|word| (word.section, word.offset)).collect();
        let is_empty = in_sections.is_empty() && in_got.is_empty();
        Self { in_sections, in_got, entries: vec![EMPTY_BITMAP; usize::from(!is_empty)] }
    }

    /// In words.
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn write(&self, mut out: &mut [u8], class: Class) {
        self.entries.iter().for_each(|&entry| class.put_word(&mut out, entry));
    }
}

impl ElfImage<'_> {
    /// Encodes the addresses as they stand, and says whether the table needs more room for that.
    pub(super) fn grow_packed_relocations(&mut self) -> bool {
        let Some(table) = self.layout.tables.get(Table::PackedRelocations) else { return false };
        let word = self.class().word();
        let (layout, packed) = (&self.layout, &mut self.packed);
        let got = layout.table_address(Table::Got);
        let in_got = packed.in_got.iter().map(|&index| got.wrapping_add(word * index as u64));
        let in_sections = packed.in_sections.iter();
        let in_sections = in_sections.map(|&(at, offset)| layout.address(at).wrapping_add(offset));
        let mut addresses: Vec<_> = in_sections.chain(in_got).collect();
        addresses.sort_unstable();

        let room = packed.entries.len();
        packed.entries = encode(&addresses, word);
        packed.entries.resize(room.max(packed.entries.len()), EMPTY_BITMAP);
        self.graph.section_mut(table).size = word * packed.len() as u64;
        packed.entries.len() > room
    }
}

fn encode(addresses: &[u64], word: u64) -> Vec<u64> {
    let words_per_bitmap = 8 * word - 1;
    let mut entries = Vec::new();
    let mut rest = addresses.iter().copied().peekable();
    while let Some(first) = rest.next() {
        entries.push(first);
        let mut base = first.wrapping_add(word);
        loop {
            let mut bitmap = EMPTY_BITMAP;
            let is_covered = |address: &u64| {
                let distance = address.wrapping_sub(base);
                distance.is_multiple_of(word) && distance / word < words_per_bitmap
            };
            while let Some(address) = rest.next_if(is_covered) {
                bitmap |= 2 << (address.wrapping_sub(base) / word);
            }
            if bitmap == EMPTY_BITMAP {
                break;
            }
            entries.push(bitmap);
            base = base.wrapping_add(word * words_per_bitmap);
        }
    }
    entries
}
