//! Results of earlier links, found by a hash of all that they depend on.
//!
//! The cache is a folder of [packs](pack). A link maps those that exist when it starts, and writes
//! what it computes into one more, which appears under its name only when it is whole. So links
//! need no locks, and a kill leaves nothing half done. Whatever goes wrong is a miss.

mod digest;
mod folder;
mod pack;
mod settings;
#[cfg(test)]
mod tests;
mod upkeep;

pub use digest::{Digest, digest, of_executable as executable_digest};
pub use folder::{clear, contents};
pub use settings::CacheSettings;

use crate::settings::Settings;
use pack::{Pack, PackWriter};
use serde::{Deserialize, Serialize};
use std::cell::RefCell;
use std::hash::Hash;
use std::io;
use std::sync::Mutex;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Key(u128);

/// Worker threads share it by reference. The default finds nothing and keeps nothing.
#[derive(Default)]
pub struct Cache {
    settings: Option<CacheSettings>,
    /// Stands for brine's executable and for the settings that change code.
    salt: u128,
    packs: Vec<Pack>,
    /// Started by the first new entry, and given up at the first error.
    added: Mutex<Option<io::Result<PackWriter>>>,
}

impl Cache {
    pub fn open(settings: &Settings) -> Self {
        // A new setting must be either part of every key, or a reason to do without the cache.
        let Settings {
            verify,
            bisect,
            disabled_phases,
            pipeline,
            cache,
            emit: _,
            remarks: _,
            explain: _,
            threads: _,
            save_links: _,
        } = settings;
        let wants_all_work_done = settings.shows_work() || bisect.is_some();
        let cache = cache.as_ref().filter(|cache| cache.limit > 0 && !wants_all_work_done);
        let Some((cache, Ok(compiler))) = cache.map(|cache| (cache, digest::of_executable()))
        else {
            return Self::default();
        };
        Self {
            settings: Some(cache.clone()),
            salt: digest((compiler, verify, disabled_phases, pipeline)),
            packs: folder::open_packs(&cache.folder),
            added: Mutex::default(),
        }
    }

    /// `parts` start with a word that tells this kind of entry from all others.
    pub fn key(&self, parts: impl Hash) -> Key {
        Key(digest((self.salt, parts)))
    }

    /// Every value that earlier links have put under the key.
    pub fn all<'d, T: Deserialize<'d>>(&self, key: Key) -> impl Iterator<Item = T> {
        self.packs.iter().flat_map(move |pack| pack.find(key)).map(|bytes| decode(bytes))
    }

    pub fn get<'d, T: Deserialize<'d>>(&self, key: Key) -> Option<T> {
        self.all(key).next()
    }

    /// Keeps a value for later links.
    pub fn put(&self, key: Key, value: &impl Serialize) {
        let Some(CacheSettings { folder, limit }) = &self.settings else { return };
        with_encoded(value, |bytes| {
            let entry = pack::Entry::new(key, bytes);
            let mut added = self.added.lock().expect("no holder panics");
            if let Ok(writer) = added.get_or_insert_with(|| folder::start_pack(folder))
                && writer.size() + entry.size() <= *limit
                && let Err(cause) = writer.add(entry, pack::now())
            {
                *added = Some(Err(cause));
            }
        })
    }

    /// The value under the key, which is computed and kept if there is none.
    pub fn remember<'d, T: Serialize + Deserialize<'d>>(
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

    /// Notes what was used, publishes what was added, and keeps the folder within its limit.
    /// An error is a warning for the user.
    pub fn close(self) -> Result<(), String> {
        let Some(settings) = &self.settings else { return Ok(()) };
        // A cache that may only be read is still of use.
        self.packs.iter().for_each(|pack| _ = pack.stamp_used(pack::now()));
        let added = self.added.into_inner().expect("no holder panics");
        let published = added.map_or(Ok(()), |writer| folder::publish(writer?));
        let tidied = upkeep::tidy(settings);
        published.and(tidied).map_err(|cause| {
            let folder = settings.folder.display();
            format!("cannot write the cache in `{folder}`, so later builds are slower: {cause}")
        })
    }
}

pub fn encode(value: &impl Serialize) -> Vec<u8> {
    with_encoded(value, <[u8]>::to_vec)
}

/// Lends the bytes from a buffer that the thread keeps, which spares growing a new one.
pub fn with_encoded<T>(value: &impl Serialize, read: impl FnOnce(&[u8]) -> T) -> T {
    thread_local!(static SPARE: RefCell<Vec<Vec<u8>>> = const { RefCell::new(Vec::new()) });
    let mut bytes = SPARE.with_borrow_mut(Vec::pop).unwrap_or_default();
    bytes.clear();
    brine_middle::encoding::append(value, &mut bytes);
    let result = read(&bytes);
    SPARE.with_borrow_mut(|spare| spare.push(bytes));
    result
}

/// The checksum says that the bytes are those that were written, and the key that this very
/// executable wrote them from this type.
pub fn decode<'d, T: Deserialize<'d>>(bytes: &'d [u8]) -> T {
    postcard::from_bytes(bytes).expect("an entry is read as it was written")
}
