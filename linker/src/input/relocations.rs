//! A section's relocations.

use crate::Relocation;
use brine_platform::relocation::RelocationKind;
use object::LittleEndian as Le;
use object::elf::Rela64;
use std::borrow::Cow;

#[derive(Clone)]
pub enum Relocations<'a> {
    /// A table of ELF64 that stays in its mapped file and is decoded as it is read. Debug sections have
    /// millions of entries, and most other sections are garbage, so a copy would be wasted.
    Mapped(&'a [Rela64<Le>], &'static KindTable),
    /// One of an unknown type has that type's number for its addend.
    Decoded(Cow<'a, [Relocation]>),
}

/// What the type numbers of a mapped table mean.
pub struct KindTable([RelocationKind; Self::SIZE]);

impl KindTable {
    /// Above every type that brine knows.
    const SIZE: usize = 1040;

    /// Where a type repeats, its first row holds.
    pub const fn new(mut rows: &[(u32, RelocationKind)]) -> Self {
        let mut kinds = [RelocationKind::UNKNOWN; Self::SIZE];
        while let [earlier @ .., (number, kind)] = rows {
            kinds[*number as usize] = *kind;
            rows = earlier;
        }
        Self(kinds)
    }

    #[inline]
    pub fn get(&self, number: u32) -> RelocationKind {
        *self.0.get(number as usize).unwrap_or(&RelocationKind::UNKNOWN)
    }
}

impl Default for Relocations<'_> {
    fn default() -> Self {
        Self::Decoded(Cow::Borrowed(&[]))
    }
}

impl Relocations<'_> {
    pub fn len(&self) -> usize {
        match self {
            Self::Mapped(list, _) => list.len(),
            Self::Decoded(list) => list.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    fn get(&self, index: usize) -> Relocation {
        match self {
            Self::Mapped(list, kinds) => {
                let rela = &list[index];
                Relocation {
                    offset: rela.r_offset.get(Le),
                    kind: kinds.get(rela.r_type(Le, false)),
                    symbol: rela.r_sym(Le, false),
                    addend: rela.r_addend.get(Le),
                }
            }
            Self::Decoded(list) => list[index],
        }
    }

    /// For messages: the file's number for the type of the relocation at `offset`, if it is at hand.
    pub fn type_at(&self, offset: u64) -> Option<u32> {
        match self {
            Self::Mapped(list, _) => {
                Some(list.iter().find(|rela| rela.r_offset.get(Le) == offset)?.r_type(Le, false))
            }
            Self::Decoded(list) => {
                let mut unknown = list.iter().filter(|it| it.kind == RelocationKind::UNKNOWN);
                Some(unknown.find(|it| it.offset == offset)?.addend as u32)
            }
        }
    }

    /// Keeps the order of those at one offset.
    pub fn sort(&mut self) {
        if !self.iter().is_sorted_by_key(|relocation| relocation.offset) {
            let mut list: Vec<_> = self.iter().collect();
            list.sort_by_key(|relocation| relocation.offset);
            *self = Self::Decoded(list.into());
        }
    }

    /// Those at `offset`, once they are sorted.
    pub fn at(&self, offset: u64) -> impl Iterator<Item = Relocation> {
        let first = match self {
            Self::Mapped(list, _) => list.partition_point(|rela| rela.r_offset.get(Le) < offset),
            Self::Decoded(list) => list.partition_point(|relocation| relocation.offset < offset),
        };
        (first..self.len()).map(|index| self.get(index)).take_while(move |it| it.offset == offset)
    }

    pub fn iter(&self) -> impl Iterator<Item = Relocation> {
        (0..self.len()).map(|index| self.get(index))
    }
}
