//! Clones: local functions that the optimiser derives from a function of the bitcode.
//!
//! A clone's id must not depend on which thread makes it first, nor on whether it comes from the
//! cache. So every symbol has an id set aside for each kind of clone, used or not:
//!
//! ```text
//! ids   0 .. n      n .. 2n                 2n ..
//!       originals   their inner functions   outlined functions
//! ```
//!
//! The last originals of a whole program are the [`SMALL_HELPERS`], and then one that is called
//! [`OUTLINED`], of which all outlined functions count as clones.

use brine_middle::{Helper, SymbolId};

pub(super) const OUTLINED: &str = "outlined";

/// The helpers of which small firmware may get the compiler's own version.
#[rustfmt::skip]
pub const SMALL_HELPERS: [Helper; 17] = {
    use Helper::*;
    [
        Memcpy, Memmove, Memset, Memcmp, Bcmp,
        UDiv32, SDiv32, URem32, SRem32, UDivRem32, SDivRem32,
        UDiv64, SDiv64, URem64, SRem64, UDivRem64, SDivRem64,
    ]
};

/// A function itself, or one kind of clone of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Variant {
    Original,
    /// The body under a better signature, as argument promotion makes it. The original becomes a
    /// wrapper that calls it.
    Inner,
}

impl Variant {
    /// In the order of their discriminants.
    pub const ALL: [Self; 2] = [Self::Original, Self::Inner];

    /// What its symbol's name adds to the original's.
    pub fn suffix(self) -> &'static str {
        match self {
            Self::Original => "",
            Self::Inner => ".inner",
        }
    }
}

/// Converts between a [`SymbolId`] and the variant of an original that it stands for.
#[derive(Clone, Copy)]
pub struct CloneIds {
    originals: u32,
}

impl CloneIds {
    pub(super) fn after(originals: usize) -> Self {
        Self { originals: originals as u32 }
    }

    /// The length of a table that has a place for every id but those of outlined functions.
    pub fn id_count(self) -> usize {
        self.originals as usize * Variant::ALL.len()
    }

    pub fn id(self, original: SymbolId, variant: Variant) -> SymbolId {
        debug_assert!(original.0 < self.originals, "a clone has no clones");
        SymbolId(original.0 + self.originals * variant as u32)
    }

    /// The id of a whole program's own version of one of the [`SMALL_HELPERS`].
    pub fn small_helper(self, helper: Helper) -> Option<SymbolId> {
        let position = SMALL_HELPERS.iter().position(|&it| it == helper)?;
        Some(SymbolId::new(self.originals as usize - 1 - SMALL_HELPERS.len() + position))
    }

    pub fn outlined(self, number: usize) -> SymbolId {
        SymbolId::new(self.id_count() + number)
    }

    pub fn as_outlined(self, id: SymbolId) -> Option<usize> {
        id.index().checked_sub(self.id_count())
    }

    #[inline]
    pub fn split(self, id: SymbolId) -> (SymbolId, Variant) {
        if id.0 < self.originals {
            return (id, Variant::Original);
        } else if self.as_outlined(id).is_some() {
            return (SymbolId(self.originals - 1), Variant::Original);
        }
        (SymbolId(id.0 % self.originals), Variant::ALL[(id.0 / self.originals) as usize])
    }

    pub fn original(self, id: SymbolId) -> SymbolId {
        self.split(id).0
    }
}

/// What lowered code may name besides the program's symbols. These have the last ids, and mean the
/// same in every program, so the cache stores them as they are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LocalSymbol {
    /// The byte that says whether the CPU has wider vectors.
    WideVectorsFlag,
    /// One of the function's own loops for those.
    Outlined(usize),
}

impl LocalSymbol {
    const FIRST: u32 = 0xF000_0000;

    pub fn id(self) -> SymbolId {
        match self {
            Self::WideVectorsFlag => SymbolId(Self::FIRST),
            Self::Outlined(number) => SymbolId(Self::FIRST + 1 + number as u32),
        }
    }

    /// For listings.
    pub fn name(self) -> String {
        match self {
            Self::WideVectorsFlag => "has_wide_vectors".into(),
            Self::Outlined(number) => format!("wide_loop_{number}"),
        }
    }

    #[inline]
    pub fn of(id: SymbolId) -> Option<Self> {
        let number = id.0.checked_sub(Self::FIRST)? as usize;
        Some(number.checked_sub(1).map_or(Self::WideVectorsFlag, Self::Outlined))
    }
}
