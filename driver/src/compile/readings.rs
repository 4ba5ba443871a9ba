//! The bodies that earlier links have read from one module, and those that this link adds.
//!
//! Each link reads only what it reaches, so the cache may hold several entries for a module.
//! In them a symbol is the index of a global of the module.

use super::body::Body;
use super::program::{Program, Unit};
use crate::cache::{Cache, Key, decode, encode};
use brine_middle::SymbolId;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use serde_bytes::Bytes;
use std::sync::Mutex;

pub struct Readings {
    key: Key,
    /// For each global, the first that stands for the same symbol.
    pub locals: Vec<SymbolId>,
    /// For each global, an encoded `Option<Body>`.
    earlier: Vec<Option<&'static [u8]>>,
    added: Mutex<Vec<(u32, Vec<u8>)>>,
}

#[derive(Serialize, Deserialize)]
struct Entry<'e> {
    #[serde(borrow)]
    bodies: Vec<(u32, &'e Bytes)>,
}

impl Readings {
    pub fn load(program: &Program, number: u32, cache: &Cache) -> Self {
        let Unit { module, owner, symbols, .. } = &program.units[number as usize];
        let mut first = FxHashMap::with_capacity_and_hasher(symbols.len(), Default::default());
        let locals = symbols.iter().zip(0..).map(|(&id, at)| *first.entry(id).or_insert(at));
        let locals: Vec<u32> = locals.collect();
        let owner = &program.crates[*owner];
        let context = (&locals, owner.opt_level, owner.has_lines.then_some(number));
        let key = cache.key(("bodies", module.digest, context));
        let mut earlier = vec![None; symbols.len()];
        for (global, body) in cache.all(key).flat_map(|entry: Entry<'static>| entry.bodies) {
            earlier[global as usize] = Some(&**body);
        }
        let locals = locals.into_iter().map(SymbolId).collect();
        Self { key, locals, earlier, added: Mutex::default() }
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

    pub fn save(&self, cache: &Cache) {
        let added = std::mem::take(&mut *self.added.lock().expect("no holder panics"));
        if !added.is_empty() {
            let bodies = added.iter().map(|(global, body)| (*global, Bytes::new(body))).collect();
            cache.put(self.key, &Entry { bodies });
        }
    }
}
