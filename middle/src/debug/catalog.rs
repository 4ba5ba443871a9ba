//! Records as bytes, found by key.
//!
//! A catalog is a run of entries, each a key, a length in four bytes and an encoded [`Record`]. So
//! catalogs can be concatenated, and indexed without decoding anything.

use super::{File, Record, SourceFunction};
use crate::ir::Location;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::hash::{Hash, Hasher};

/// Names a [`Record`], alike in every module and every build.
///
/// It is a hash of the record, less its lines. That of a struct or an enum, which may lead back to
/// itself, is a hash of rustc's identifier for the type, and stays when the fields change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Key([u8; 8]);

impl Key {
    pub fn of(bytes: &[u8]) -> Key {
        Key(xxhash_rust::xxh3::xxh3_64(bytes).to_le_bytes())
    }
}

impl Hash for Key {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(u64::from_le_bytes(self.0));
    }
}

const HEADER: usize = size_of::<Key>() + size_of::<u32>();

#[derive(Default)]
pub struct CatalogWriter {
    pub bytes: Vec<u8>,
}

impl CatalogWriter {
    /// Adds a record under the key that follows from its content.
    pub fn add(&mut self, mut record: Record) -> Key {
        let start = self.bytes.len();
        let mut lines = smallvec::SmallVec::<[_; 32]>::new();
        record.for_each_line(|line| lines.push(std::mem::take(line)));
        self.add_as(Key::default(), &record);
        let key = Key::of(&self.bytes[start + HEADER..]);
        if lines.is_empty() {
            self.bytes[start..][..key.0.len()].copy_from_slice(&key.0);
        } else {
            let mut lines = lines.into_iter();
            record.for_each_line(|line| *line = lines.next().expect("as many as were taken"));
            self.bytes.truncate(start);
            self.add_as(key, &record);
        }
        key
    }

    pub fn add_as(&mut self, key: Key, record: &Record) {
        self.bytes.extend_from_slice(&key.0);
        self.bytes.extend_from_slice(&[0; 4]);
        let start = self.bytes.len();
        crate::encoding::append(record, &mut self.bytes);
        let length = (self.bytes.len() - start) as u32;
        self.bytes[start - 4..start].copy_from_slice(&length.to_le_bytes());
    }
}

/// An index over what [`CatalogWriter`]s have written.
pub struct Catalog<'a>(FxHashMap<Key, &'a [u8]>);

impl<'a> Catalog<'a> {
    /// The result does not depend on the order of the parts or of their entries.
    pub fn new(parts: impl IntoIterator<Item = &'a [u8]>) -> Self {
        let mut index = FxHashMap::default();
        for mut rest in parts {
            while let Some((key, record)) = next_entry(&mut rest) {
                let known = index.entry(key).or_insert(record);
                *known = record.min(known);
            }
        }
        Catalog(index)
    }
}

fn next_entry<'a>(rest: &mut &'a [u8]) -> Option<(Key, &'a [u8])> {
    let (key, after) = rest.split_first_chunk()?;
    let (length, after) = after.split_first_chunk()?;
    let record;
    (record, *rest) = after.split_at_checked(u32::from_le_bytes(*length) as usize)?;
    Some((Key(*key), record))
}

/// Says what keys stand for.
pub trait Descriptions<'a> {
    fn record(&self, key: Key) -> Option<Record<'a>>;

    fn file(&self, key: Key) -> Option<File<'a>> {
        let Record::File(file) = self.record(key)? else { return None };
        Some(file)
    }

    fn function(&self, key: Key) -> Option<SourceFunction<'a>> {
        let Record::Function(function) = self.record(key)? else { return None };
        Some(function)
    }

    /// The file and the line's number.
    fn source_line(&self, location: &Location) -> Option<(File<'a>, u32)> {
        let point = *self.function(location.function)?.points.get(location.point as usize)?;
        Some((self.file(point.file)?, point.line))
    }
}

impl<'a> Descriptions<'a> for Catalog<'a> {
    fn record(&self, key: Key) -> Option<Record<'a>> {
        postcard::from_bytes(self.0.get(&key)?).ok()
    }
}
