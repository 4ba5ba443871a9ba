//! The table of global names, with every candidate for each.

use super::versions::Versioned;
use crate::hashed::Hashed;
use crate::input::Rank;
use crate::input::shared::SharedRef;
use crate::{SymbolKind, Visibility};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::ops::{Index, IndexMut};
use std::sync::Arc;

#[derive(Default)]
pub struct Globals<'a> {
    /// Those that were known when the inputs had been loaded.
    settled: Names<'a>,
    ids: FxHashMap<Hashed<'a>, u32>,
    /// In order of first mention, which hashing does not affect.
    entries: Vec<Global<'a>>,
}

/// The global names of a link's inputs, numbered from zero. A clone shares them.
#[derive(Clone, Default)]
pub struct Names<'a>(Arc<FxHashMap<Hashed<'a>, u32>>);

#[derive(Clone, Copy)]
pub struct NameId(pub(crate) u32);

impl Names<'_> {
    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn find(&self, name: &str) -> Option<NameId> {
        self.0.get(&Hashed::new(name.as_bytes())).copied().map(NameId)
    }
}

impl NameId {
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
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
    /// How many archive members offer it, up to 255.
    pub offers: u8,
    /// How an input has spelled it with a version: `name@@V`, or the name itself if that is `f@V`.
    pub versioned_name: Option<&'a [u8]>,
    /// The kind that references give it.
    pub referred_kind: SymbolKind,
    /// The most restrictive of all mentions.
    pub visibility: Visibility,
    /// The largest alignment that a common definition asks for.
    pub common_align: u32,
    /// Whether a script or `--defsym` defines it, whatever else does.
    pub is_assigned: bool,
    /// Whether a script defines it unless an object does.
    pub is_provided: bool,
    pub is_referred_to: bool,
    /// Whether some reference is not weak.
    pub wanted: bool,
    /// Whether the next archive that offers it is to supply it.
    pub is_awaited: bool,
    pub in_objects: bool,
    /// Whether machine code or an option may use it.
    pub used_natively: bool,
    /// Whether a shared library defines or uses it, and so must see our definition.
    pub known_to_libraries: bool,
    pub used_by_libraries: bool,
}

/// A definition in an object or a bitcode file.
#[derive(Clone, Copy)]
pub struct Claim {
    pub file: u32,
    pub symbol: u32,
    pub strength: Strength,
    /// How many files were loaded before this one.
    pub order: u32,
    /// Whether `--exclude-libs` names the file's archive.
    pub is_excluded: bool,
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
    Shared,
    Nothing,
}

impl Claim {
    pub fn beats(self, other: Self) -> bool {
        (self.strength, Reverse(self.order)) > (other.strength, Reverse(other.order))
    }

    pub fn clashes(self, other: Self) -> bool {
        self.strength == Strength::Strong && other.strength == Strength::Strong
    }
}

impl<'a> Global<'a> {
    pub fn restrict(&mut self, visibility: Visibility) {
        self.visibility = self.visibility.max(visibility);
    }

    pub fn provider(&self) -> Provider {
        match (self.native, self.bitcode, self.import()) {
            _ if self.is_assigned => Provider::Assignment,
            (Some(native), Some(bitcode), _) if bitcode.beats(native) => Provider::Bitcode(bitcode),
            (Some(native), _, _) => Provider::Native(native),
            (_, Some(bitcode), _) => Provider::Bitcode(bitcode),
            _ if self.is_provided => Provider::Assignment,
            (_, _, Some(_)) => Provider::Shared,
            _ => Provider::Nothing,
        }
    }

    /// The best definition in objects and bitcode together.
    pub fn claim(&self) -> Option<Claim> {
        match (self.native, self.bitcode) {
            (Some(native), Some(bitcode)) if bitcode.beats(native) => Some(bitcode),
            (native, bitcode) => native.or(bitcode),
        }
    }

    /// A shared library's definition, if references may leave the image.
    pub fn import(&self) -> Option<SharedRef> {
        self.shared.filter(|_| self.visibility == Visibility::Default)
    }

    pub fn version(&self) -> Option<Versioned<'a>> {
        Versioned::parse(self.versioned_name?)
    }

    /// Whether any input or option has named it so far.
    pub fn is_known(&self) -> bool {
        self.is_referred_to || self.known_to_libraries || self.member.is_some() || self.is_defined()
    }

    /// Whether all that names it is weak.
    pub fn is_only_weakly_wanted(&self) -> bool {
        match self.claim() {
            Some(claim) => claim.strength == Strength::Weak && !self.wanted,
            None => self.is_referred_to && !self.wanted,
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
        if let Some(&id) = self.settled.0.get(&name) {
            return id;
        }
        *self.ids.entry(name).or_insert_with(|| {
            self.entries.push(Global { name: name.bytes, ..Global::default() });
            self.entries.len() as u32 - 1
        })
    }

    pub fn id(&self, name: &[u8]) -> Option<u32> {
        self.id_of_hashed(Hashed::new(name))
    }

    pub fn id_of_hashed(&self, name: Hashed<'_>) -> Option<u32> {
        self.settled.0.get(&name).or_else(|| self.ids.get(&name)).copied()
    }

    /// Makes the names so far available as [`Self::names`]. It is called once.
    pub fn settle(&mut self) {
        self.settled = Names(Arc::new(std::mem::take(&mut self.ids)));
    }

    pub fn names(&self) -> Names<'a> {
        self.settled.clone()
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
