//! The bodies that earlier links have read from one module, and those that this link adds.
//!
//! Each link reads only what it reaches, so the cache may hold several entries for a module.
//! In them a symbol is the index of a global of the module.

use super::body::Body;
use super::program::{Program, Unit};
use crate::cache::{Cache, Key, decode, encode};
use brine_middle::SymbolId;
use brine_middle::debug::Catalog;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use serde_bytes::Bytes;
use std::sync::{Mutex, OnceLock};

pub struct Readings {
    key: Key,
    /// For each global, the first that stands for the same symbol.
    pub locals: Vec<SymbolId>,
    /// For each global, an encoded `Option<Body>`.
    earlier: Vec<Option<&'static [u8]>>,
    added: Mutex<Vec<(u32, Vec<u8>)>>,
    /// What the descriptions of the earlier bodies lead to, and then those of the added ones.
    earlier_records: Vec<&'static [u8]>,
    added_records: OnceLock<Vec<u8>>,
}

#[derive(Serialize, Deserialize)]
struct Entry<'e> {
    #[serde(borrow)]
    bodies: Vec<(u32, &'e Bytes)>,
    records: &'e Bytes,
}

impl Readings {
    pub fn load(program: &Program, number: u32, cache: &Cache) -> Self {
        let Unit { module, owner, symbols, .. } = &program.units[number as usize];
        let mut first = FxHashMap::with_capacity_and_hasher(symbols.len(), Default::default());
        let locals = symbols.iter().zip(0..).map(|(&id, at)| *first.entry(id).or_insert(at));
        let locals: Vec<u32> = locals.collect();
        let owner = &program.crates[*owner];
        let context = (&locals, owner.opt_level, owner.has_lines);
        let key = cache.key(("bodies", module.digest, context));
        let mut earlier = vec![None; symbols.len()];
        let mut earlier_records = Vec::new();
        for Entry { bodies, records } in cache.all::<Entry<'static>>(key) {
            bodies.into_iter().for_each(|(global, body)| earlier[global as usize] = Some(&**body));
            earlier_records.push(&**records);
        }
        let locals = locals.into_iter().map(SymbolId).collect();
        Self {
            key,
            locals,
            earlier,
            added: Mutex::default(),
            earlier_records,
            added_records: OnceLock::new(),
        }
    }

    /// What was given to [`add`](Self::add) for this global.
    pub fn get(&self, global: u32) -> Option<Option<Box<Body>>> {
        self.earlier[global as usize].map(decode)
    }

    /// `None` says that the global cannot be read.
    pub fn add(&self, global: u32, body: Option<&Body>) {
        let encoded = encode(&body);
        self.added.lock().expect("no holder panics").push((global, encoded));
    }

    /// What the bodies' descriptions stand for, once they are [saved](Self::save).
    pub fn catalog(&self) -> Catalog<'_> {
        let added = self.added_records.get().map(Vec::as_slice);
        Catalog::new(self.earlier_records.iter().copied().chain(added))
    }

    /// `records` are those that reading the added bodies has made.
    pub fn save(&self, records: Vec<u8>, cache: &Cache) {
        let records = Bytes::new(self.added_records.get_or_init(|| records));
        let added = std::mem::take(&mut *self.added.lock().expect("no holder panics"));
        if !added.is_empty() {
            let bodies = added.iter().map(|(global, body)| (*global, Bytes::new(body))).collect();
            cache.put(self.key, &Entry { bodies, records });
        }
    }
}
