//! The table of global names, with every candidate for each.

use crate::Visibility;
use crate::hashed::Hashed;
use crate::input::Rank;
use crate::input::shared::SharedRef;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::ops::{Index, IndexMut};

#[derive(Default)]
pub struct Globals<'a> {
    ids: FxHashMap<Hashed<'a>, u32>,
    /// In order of first mention, which hashing does not affect.
    entries: Vec<Global<'a>>,
}

#[derive(Default)]
pub struct Global<'a> {
    pub name: &'a [u8],
    /// The best definition in objects, and the best in bitcode.
    pub native: Option<Claim>,
    pub bitcode: Option<Claim>,
    /// The earliest archive member and shared library that offer it.
    pub member: Option<Rank>,
    pub shared: Option<SharedRef>,
    /// The global that references to this one mean, under `--wrap`.
    pub redirect: Option<u32>,
    /// The most restrictive of all mentions.
    pub visibility: Visibility,
    /// The largest alignment that a common definition asks for.
    pub common_align: u64,
    /// Whether a script or `--defsym` defines it, whatever else does.
    pub is_assigned: bool,
    /// Whether a script defines it unless an object does.
    pub is_provided: bool,
    pub is_referred_to: bool,
    /// Whether some reference is not weak.
    pub wanted: bool,
    pub in_objects: bool,
    /// Whether machine code or an option may use it.
    pub used_natively: bool,
    /// Whether a shared library defines or uses it, and so must see our definition.
    pub known_to_libraries: bool,
}

/// A definition in an object or a bitcode file.
#[derive(Clone, Copy)]
pub struct Claim {
    pub file: u32,
    pub symbol: u32,
    pub strength: Strength,
    pub rank: Rank,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Strength {
    Weak,
    /// Of this size. The largest wins.
    Common(u64),
    Strong,
}

/// The winner among a global's candidates.
#[derive(Clone, Copy)]
pub enum Provider {
    Assignment,
    Native(Claim),
    Bitcode(Claim),
    Shared(SharedRef),
    Nothing,
}

impl Claim {
    pub fn beats(self, other: Self) -> bool {
        (self.strength, Reverse(self.rank)) > (other.strength, Reverse(other.rank))
    }

    pub fn clashes(self, other: Self) -> bool {
        self.strength == Strength::Strong && other.strength == Strength::Strong
    }
}

impl Global<'_> {
    pub fn restrict(&mut self, visibility: Visibility) {
        self.visibility = self.visibility.max(visibility);
    }

    pub fn provider(&self) -> Provider {
        match (self.native, self.bitcode, self.shared) {
            _ if self.is_assigned => Provider::Assignment,
            (Some(native), Some(bitcode), _) if bitcode.beats(native) => Provider::Bitcode(bitcode),
            (Some(native), _, _) => Provider::Native(native),
            (_, Some(bitcode), _) => Provider::Bitcode(bitcode),
            _ if self.is_provided => Provider::Assignment,
            (_, _, Some(shared)) if self.visibility == Visibility::Default => {
                Provider::Shared(shared)
            }
            _ => Provider::Nothing,
        }
    }

    /// Whether the output itself defines it.
    pub fn is_defined(&self) -> bool {
        self.is_assigned || self.is_provided || self.native.is_some() || self.bitcode.is_some()
    }
}

impl<'a> Globals<'a> {
    pub fn reserve(&mut self, more: usize) {
        self.ids.reserve(more);
        self.entries.reserve(more);
    }

    pub fn intern(&mut self, name: &'a [u8]) -> u32 {
        self.intern_hashed(Hashed::new(name))
    }

    pub fn intern_hashed(&mut self, name: Hashed<'a>) -> u32 {
        *self.ids.entry(name).or_insert_with(|| {
            self.entries.push(Global { name: name.bytes, ..Global::default() });
            self.entries.len() as u32 - 1
        })
    }

    pub fn id(&self, name: &[u8]) -> Option<u32> {
        self.ids.get(&Hashed::new(name)).copied()
    }

    pub fn get(&self, name: &[u8]) -> Option<&Global<'a>> {
        self.id(name).map(|id| &self[id])
    }

    pub fn iter(&self) -> std::slice::Iter<'_, Global<'a>> {
        self.entries.iter()
    }
}

impl<'a> Index<u32> for Globals<'a> {
    type Output = Global<'a>;

    fn index(&self, id: u32) -> &Global<'a> {
        &self.entries[id as usize]
    }
}

impl IndexMut<u32> for Globals<'_> {
    fn index_mut(&mut self, id: u32) -> &mut Self::Output {
        &mut self.entries[id as usize]
    }
}
