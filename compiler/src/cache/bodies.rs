//! Caches the bodies that have been read from each module, so that an unchanged one is not parsed.
//!
//! Each compilation reads only what it reaches, and adds one entry with what was new. So a module
//! may have several entries. In them a symbol is the index of a global of the module.

use super::{Cache, decode};
use crate::services::Key;
use brine_middle::SymbolId;
use brine_middle::debug::Catalog;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use serde_bytes::Bytes;
use std::hash::Hash;
use std::sync::{Mutex, OnceLock};

/// For each module of the program. It is loaded when the first of its definitions is wanted.
pub type BodyCache<'s> = Vec<OnceLock<CachedBodies<'s>>>;

pub struct CachedBodies<'s> {
    key: Key,
    /// For each global, the index of the first global that stands for the same symbol.
    pub canonical: Vec<SymbolId>,
    /// For each global, its encoded body, if an earlier compilation has read it.
    earlier: Vec<Option<&'s [u8]>>,
    added: Mutex<Vec<(u32, Vec<u8>)>>,
    /// The debug records that the earlier bodies refer to.
    earlier_records: Vec<&'s [u8]>,
    added_records: OnceLock<Vec<u8>>,
}

#[derive(Serialize, Deserialize)]
struct Entry<'e> {
    #[serde(borrow)]
    bodies: Vec<(u32, &'e Bytes)>,
    records: &'e Bytes,
}

impl<'s> CachedBodies<'s> {
    /// `symbols` has the symbol of each global. `inputs` is all else that reading depends on.
    pub fn load(cache: &Cache<'s>, symbols: &[SymbolId], inputs: impl Hash) -> Self {
        let mut first = FxHashMap::with_capacity_and_hasher(symbols.len(), Default::default());
        let canonical = symbols.iter().zip(0..).map(|(&id, at)| *first.entry(id).or_insert(at));
        let canonical: Vec<u32> = canonical.collect();
        let key = cache.key(("bodies", &canonical, inputs));
        let (mut earlier, mut earlier_records) = (vec![None; symbols.len()], Vec::new());
        cache.for_each(key, |Entry { bodies, records }| {
            bodies.into_iter().for_each(|(global, body)| earlier[global as usize] = Some(&**body));
            earlier_records.push(&**records);
        });
        Self {
            key,
            canonical: canonical.into_iter().map(SymbolId).collect(),
            earlier,
            added: Mutex::default(),
            earlier_records,
            added_records: OnceLock::new(),
        }
    }

    /// It covers all that the bodies depend on.
    pub fn key(&self) -> Key {
        self.key
    }

    /// What an earlier compilation gave to [`add`](Self::add) for this global.
    pub fn get<T: Deserialize<'s>>(&self, global: u32) -> Option<T> {
        self.earlier[global as usize].map(decode)
    }

    pub fn add(&self, cache: &Cache, global: u32, body: &impl Serialize) {
        if cache.is_on() {
            let encoded = cache.with_encoded(body, <[u8]>::to_vec);
            self.added.lock().expect("no holder panics").push((global, encoded));
        }
    }

    /// `records` are the debug records that reading the added bodies has made.
    pub fn save(&self, cache: &Cache, records: Vec<u8>) {
        let records = Bytes::new(self.added_records.get_or_init(|| records));
        let added = std::mem::take(&mut *self.added.lock().expect("no holder panics"));
        if !added.is_empty() {
            let bodies = added.iter().map(|(global, body)| (*global, Bytes::new(body))).collect();
            cache.put(self.key, &Entry { bodies, records });
        }
    }

    /// The debug records of all the bodies, once they are [saved](Self::save).
    pub fn catalog(&self) -> Catalog<'_> {
        let added = self.added_records.get().map(Vec::as_slice);
        Catalog::new(self.earlier_records.iter().copied().chain(added))
    }
}
