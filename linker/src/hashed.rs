//! Bytes with their hash, which is computed once, on the thread that first reads them.

use rustc_hash::FxBuildHasher;
use std::hash::{BuildHasher, Hash, Hasher};

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Hashed<'a> {
    pub hash: u32,
    pub bytes: &'a [u8],
}

impl<'a> Hashed<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { hash: FxBuildHasher.hash_one(bytes) as u32, bytes }
    }
}

impl Hash for Hashed<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u32(self.hash);
    }
}
