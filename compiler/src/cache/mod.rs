//! Results of earlier compilations, found by a hash of all that they depend on.
//!
//! This folder decides the keys and encodes the values. The caller's [`Store`] keeps the bytes.
//! `docs/cache.md` lists the kinds of entry.

mod ahead;
mod bodies;
mod digest;
mod query;

pub use ahead::{Decodable, Decoded};
pub use bodies::{BodyCache, CachedBodies};
pub use digest::{Digest, as_bytes, digest};
pub use query::{Answer, Answers, Hit, Numbering, Query, Question, QuestionLog, Recording};

use crate::pool::Pool;
use crate::program::Header;
use crate::request::Options;
use crate::services::{Key, Store};
use bodies::Earlier;
use serde::{Deserialize, Serialize};
use std::hash::Hash;
use std::ops::ControlFlow;
use std::sync::{Mutex, MutexGuard};

/// Worker threads share it by reference. Values that are found may borrow from the store.
pub struct Cache<'s> {
    /// Without one, nothing is found and nothing is kept.
    store: Option<&'s dyn Store>,
    /// A hash of the compiler's build and of the options that change code.
    salt: u128,
    buffers: Pool<Vec<u8>>,
    logs: Pool<QuestionLog>,
    /// What was decoded beforehand and has not been taken, and all of that kind that has been asked for.
    ahead: Mutex<(Decoded, Vec<Decodable>)>,
}

impl<'s> Cache<'s> {
    pub fn new(store: Option<&'s dyn Store>, options: &Options) -> Self {
        let Options {
            verify,
            disabled_phases,
            pipeline,
            // These turn the cache off.
            bisect: _,
            emit: _,
            remarks: _,
            explain: _,
            // The key of each function's code has it.
            stack_usage: _,
            // This only decides whether a module is accepted, which is never cached.
            tried_llvm_versions: _,
        } = options;
        let store = store.filter(|_| options.allows_cache());
        let salt = digest((store.map(Store::compiler_id), verify, disabled_phases, pipeline));
        Self {
            store,
            salt,
            buffers: Pool::default(),
            logs: Pool::default(),
            ahead: Mutex::default(),
        }
    }

    pub fn is_on(&self) -> bool {
        self.store.is_some()
    }

    /// `parts` start with a word that tells this kind of entry from all others.
    pub fn key(&self, parts: impl Hash) -> Key {
        Key(digest((self.salt, parts)))
    }

    /// Shows the values under the key to `accept`, until it returns something.
    pub fn find_map<T: Deserialize<'s>, R>(
        &self,
        key: Key,
        mut accept: impl FnMut(T) -> Option<R>,
    ) -> Option<R> {
        let mut found = None;
        self.store?.find(key, &mut |bytes| {
            found = accept(decode(bytes));
            if found.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        found
    }

    pub fn for_each<T: Deserialize<'s>>(&self, key: Key, mut visit: impl FnMut(T)) {
        self.find_map(key, |value| {
            visit(value);
            None::<()>
        });
    }

    pub fn get<T: Deserialize<'s>>(&self, key: Key) -> Option<T> {
        self.find_map(key, Some)
    }

    pub fn put(&self, key: Key, value: &impl Serialize) {
        if let Some(store) = self.store {
            self.with_encoded(value, |bytes| store.put(key, bytes));
        }
    }

    /// The value under the key, which is computed and kept if there is none.
    pub fn get_or_put<T: Serialize + Deserialize<'s>>(
        &self,
        key: Key,
        compute: impl FnOnce() -> T,
    ) -> T {
        self.get(key).unwrap_or_else(|| {
            let value = compute();
            self.put(key, &value);
            value
        })
    }

    /// Has look-ups take what is `decoded` already.
    pub fn adopt(&self, decoded: Decoded) {
        if self.is_on() {
            self.ahead().0 = decoded;
        }
    }

    /// What a later compilation may want to have [decoded](Decoded) beforehand.
    pub fn take_decodable(&self) -> Vec<Decodable> {
        std::mem::take(&mut self.ahead().1)
    }

    pub(crate) fn header(&self, key: Key) -> Option<Header<'s>> {
        let decoded = self.asking_for(Decodable::Header(key)).0.headers.remove(&key);
        decoded.or_else(|| self.get(key))
    }

    fn bodies(&self, key: Key) -> Earlier<'s> {
        let decoded = self.asking_for(Decodable::Bodies(key)).0.bodies.remove(&key);
        decoded.or_else(|| Some(Earlier::load(self.store?, key))).unwrap_or_default()
    }

    fn asking_for(&self, entry: Decodable) -> MutexGuard<'_, (Decoded, Vec<Decodable>)> {
        let mut ahead = self.ahead();
        ahead.1.push(entry);
        ahead
    }

    fn ahead(&self) -> MutexGuard<'_, (Decoded, Vec<Decodable>)> {
        self.ahead.lock().expect("no holder panics")
    }

    /// Lends a value's encoding from a reused buffer, which spares growing a new one.
    pub fn with_encoded<T>(&self, value: &impl Serialize, read: impl FnOnce(&[u8]) -> T) -> T {
        self.buffers.with(|bytes| {
            bytes.clear();
            brine_middle::encoding::append(value, bytes);
            read(bytes)
        })
    }

    /// Lends an empty log, for the work on one function that follows a miss.
    pub fn with_log<T>(&self, work: impl FnOnce(&QuestionLog) -> T) -> T {
        self.logs.with(|log| {
            log.clear();
            work(log)
        })
    }
}

/// The store vouches that the bytes are those that were written, and the key that this very build
/// of the compiler wrote them from this type.
pub fn decode<'d, T: Deserialize<'d>>(bytes: &'d [u8]) -> T {
    postcard::from_bytes(bytes).expect("an entry is read as it was written")
}
