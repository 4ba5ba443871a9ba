//! Caches the bodies that have been read from each module, so that an unchanged one is not parsed, and
//! their [outlines](crate::program::Outline), so that most need not even be decoded.
//!
//! Each compilation reads only what it reaches, and adds one entry of each kind with what was new. So a
//! module may have several entries. In them a symbol is the index of a global of the module.

use super::{Cache, decode};
use crate::program::Body;
use crate::services::{Key, Store};
use brine_middle::SymbolId;
use brine_middle::debug::Catalog;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use serde_bytes::Bytes;
use std::hash::Hash;
use std::ops::ControlFlow;
use std::sync::{Mutex, OnceLock};

/// For each module of the program. It is made when the first of its definitions is wanted.
pub type BodyCache<'s> = Vec<OnceLock<CachedBodies<'s>>>;

pub struct CachedBodies<'s> {
    key: Key,
    /// For each global, the index of the first global that stands for the same symbol.
    pub canonical: Vec<SymbolId>,
    /// It is loaded when the first body is wanted.
    earlier: OnceLock<Earlier<'s>>,
    added: Added,
    added_outlines: Added,
    added_records: OnceLock<Vec<u8>>,
}

/// What earlier compilations have read.
#[derive(Default)]
pub(super) struct Earlier<'s> {
    /// For each global, its encoded body.
    bodies: Vec<Option<&'s [u8]>>,
    /// The debug records that those refer to.
    records: Vec<&'s [u8]>,
    /// Those of the bodies that were [decoded beforehand](super::ahead), until they are taken.
    decoded: Vec<Mutex<Option<Box<Body>>>>,
}

impl<'s> Earlier<'s> {
    pub(super) fn load(store: &'s dyn Store, key: Key) -> Self {
        let mut all = Self::default();
        store.find(key, &mut |bytes| {
            let Entry { bodies, records } = decode(bytes);
            let count = bodies.last().map_or(0, |&(global, _)| global as usize + 1);
            all.bodies.resize(count.max(all.bodies.len()), None);
            bodies.into_iter().for_each(|(at, body)| all.bodies[at as usize] = Some(&**body));
            all.records.push(&**records);
            ControlFlow::Continue(())
        });
        all
    }

    pub(super) fn with_decoded_bodies(self) -> Self {
        let decoded = self.bodies.iter().map(|body| Mutex::new(body.and_then(decode))).collect();
        Self { decoded, ..self }
    }
}

/// Encodings, each after the index of its global.
type Added = Mutex<Vec<(u32, Vec<u8>)>>;
type Listed<'e> = Vec<(u32, &'e Bytes)>;

#[derive(Serialize, Deserialize)]
struct Entry<'e> {
    #[serde(borrow)]
    bodies: Listed<'e>,
    records: &'e Bytes,
}

impl<'s> CachedBodies<'s> {
    /// `symbols` has the symbol of each global. `inputs` is all else that reading depends on.
    pub fn new(cache: &Cache<'s>, symbols: &[SymbolId], inputs: impl Hash) -> Self {
        let mut first = FxHashMap::with_capacity_and_hasher(symbols.len(), Default::default());
        let canonical = symbols.iter().zip(0..).map(|(&id, at)| *first.entry(id).or_insert(at));
        let canonical: Vec<u32> = canonical.collect();
        Self {
            key: cache.key(("bodies", &canonical, inputs)),
            canonical: canonical.into_iter().map(SymbolId).collect(),
            earlier: OnceLock::new(),
            added: Mutex::default(),
            added_outlines: Mutex::default(),
            added_records: OnceLock::new(),
        }
    }

    /// It covers all that the bodies depend on.
    pub fn key(&self) -> Key {
        self.key
    }

    /// What an earlier compilation gave to [`add`](Self::add) for this global.
    pub fn get(&self, cache: &Cache<'s>, global: u32) -> Option<Option<Box<Body>>> {
        let earlier = self.earlier.get_or_init(|| cache.bodies(self.key));
        let decoded = earlier.decoded.get(global as usize);
        match decoded.and_then(|body| body.lock().expect("no holder panics").take()) {
            Some(body) => Some(Some(body)),
            None => earlier.bodies.get(global as usize)?.map(decode),
        }
    }

    pub fn add(&self, cache: &Cache, global: u32, body: Option<&Body>) {
        if cache.is_on() {
            let encoded = cache.with_encoded(&body, <[u8]>::to_vec);
            self.added.lock().expect("no holder panics").push((global, encoded));
        }
    }

    /// What earlier compilations gave to [`add_outline`](Self::add_outline).
    pub fn outlines(&self, cache: &Cache<'s>) -> Listed<'s> {
        let mut all = Listed::new();
        cache.for_each(self.key_of_outlines(cache), |more: Listed<'s>| all.extend(more));
        all
    }

    pub fn add_outline(&self, global: u32, outline: Vec<u8>) {
        self.added_outlines.lock().expect("no holder panics").push((global, outline));
    }

    fn key_of_outlines(&self, cache: &Cache) -> Key {
        cache.key(("outlines", self.key))
    }

    /// `records` are the debug records that reading the added bodies has made.
    pub fn save(&self, cache: &Cache, records: Vec<u8>) {
        let records = Bytes::new(self.added_records.get_or_init(|| records));
        drain(&self.added, |bodies| cache.put(self.key, &Entry { bodies, records }));
        drain(&self.added_outlines, |all| cache.put(self.key_of_outlines(cache), &all));
    }

    /// The debug records of all the bodies, once they are [saved](Self::save).
    pub fn catalog(&self) -> Catalog<'_> {
        let earlier = self.earlier.get().into_iter().flat_map(|it| it.records.iter().copied());
        Catalog::new(earlier.chain(self.added_records.get().map(Vec::as_slice)))
    }
}

/// Gives `keep` what has been added, in the order of the globals, unless that is nothing.
fn drain(added: &Added, keep: impl FnOnce(Listed)) {
    let mut added = std::mem::take(&mut *added.lock().expect("no holder panics"));
    added.sort_unstable_by_key(|&(global, _)| global);
    if !added.is_empty() {
        keep(added.iter().map(|(global, bytes)| (*global, Bytes::new(bytes))).collect());
    }
}
