//! Entries that are decoded before their compilation begins, while a core would be idle.
//!
//! A rebuild reads nearly the same modules as the last one. So each compilation lists the headers and the
//! bodies that it has read, and the next may be given them decoded. They are still found by their keys,
//! so a list that is out of date costs only time.

use super::bodies::Earlier;
use super::decode;
use crate::program::Header;
use crate::services::{Key, Store};
use rustc_hash::FxHashMap;
use std::ops::ControlFlow;

/// An entry that takes long to decode.
#[derive(Clone, Copy)]
pub enum Decodable {
    Header(Key),
    Bodies(Key),
}

#[derive(Default)]
pub struct Decoded {
    pub(super) headers: FxHashMap<Key, Header<'static>>,
    pub(super) bodies: FxHashMap<Key, Earlier<'static>>,
}

impl Decoded {
    /// The same build of the compiler must have listed the entry.
    pub fn add(&mut self, store: &'static dyn Store, entry: Decodable) {
        match entry {
            Decodable::Header(key) => store.find(key, &mut |bytes| {
                self.headers.insert(key, decode(bytes));
                ControlFlow::Break(())
            }),
            Decodable::Bodies(key) => {
                self.bodies.insert(key, Earlier::load(store, key).with_decoded_bodies());
            }
        }
    }
}
