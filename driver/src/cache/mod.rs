//! The cache on disk: the compiler's entries in [packs](pack), and rustc's results on [shelves](shelf).
//!
//! A link maps the packs that exist when it starts, and writes what it computes into one more, which
//! appears under its name only when it is whole. So links need no locks, and a kill leaves nothing
//! half done. Whatever goes wrong is a miss.

mod crates;
mod folder;
pub mod log;
mod pack;
mod settings;
mod shelf;
#[cfg(test)]
mod tests;
mod upkeep;

pub use folder::{clear, contents};
pub use settings::CacheSettings;
pub use shelf::{Entry, Shelf};

use crate::digests;
use brine_compiler::{Key, Store};
use pack::{Pack, PackWriter};
use std::cmp::Reverse;
use std::io;
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};

/// Worker threads share it by reference.
pub struct PackStore {
    settings: CacheSettings,
    compiler_id: u128,
    packs: Vec<Arc<Pack>>,
    /// Started by the first new entry, and given up at the first error.
    added: Mutex<Option<io::Result<PackWriter>>>,
}

impl PackStore {
    /// `None` if the cache is off.
    pub fn open(settings: &CacheSettings) -> Option<Self> {
        let store = (settings.limit > 0).then(|| Self::open_as(0, settings.clone()))?;
        Some(Self { compiler_id: store.digest_of_executable().ok()?, ..store })
    }

    /// As [`Self::open`], but keeps what has been checked of the packs that are `opened` already.
    pub fn reopen(opened: Option<Self>, settings: &CacheSettings) -> Option<Self> {
        let Some(store) = opened.filter(|it| it.settings == *settings) else {
            return Self::open(settings);
        };
        let mut packs = folder::open_packs(&settings.folder, store.packs);
        // A look-up asks them in turn, and one that other projects have filled would seldom answer.
        packs.sort_by_cached_key(|pack| Reverse(pack.checked_count()));
        Some(Self { packs, ..store })
    }

    /// The same packs, mapped for as long as this process lives. It is only to be read.
    pub fn lasting_view(&self) -> &'static Self {
        let (settings, packs) = (self.settings.clone(), self.packs.clone());
        let compiler_id = self.compiler_id;
        Box::leak(Box::new(Self { settings, compiler_id, packs, added: Mutex::default() }))
    }

    /// Those that have been found or added.
    pub fn used_keys(&self) -> Vec<Key> {
        let mut keys: Vec<_> = self.packs.iter().flat_map(|pack| pack.used_keys()).collect();
        if let Some(Ok(writer)) = &*self.added.lock().expect("no holder panics") {
            keys.extend(writer.keys());
        }
        keys
    }

    /// Reads and checks the values under a key, so that a look-up need not. Returns their size.
    pub fn check(&self, key: Key) -> usize {
        self.packs.iter().flat_map(|pack| pack.peek(key)).map(|(_, value)| value.len()).sum()
    }

    /// Reading the executable would take a twentieth of a small rebuild's link.
    fn digest_of_executable(&self) -> io::Result<u128> {
        let key = digests::of_version(&digests::running_file()?.metadata()?).map(Key);
        let mut known =
            key.iter().flat_map(|&key| self.packs.iter().flat_map(move |pack| pack.find(key)));
        if let Some(bytes) = known.find_map(|bytes| bytes.try_into().ok()) {
            return Ok(u128::from_le_bytes(bytes));
        }
        let digest = digests::of_executable()?;
        key.inspect(|&key| self.put(key, &digest.to_le_bytes()));
        Ok(digest)
    }

    fn open_as(compiler_id: u128, settings: CacheSettings) -> Self {
        let packs = folder::open_packs(&settings.folder, Vec::new());
        Self { settings, compiler_id, packs, added: Mutex::default() }
    }

    /// Notes what was used, publishes what was added, and keeps the folder within its limit.
    /// An error is a warning for the user.
    pub fn close(&self) -> Result<(), String> {
        // A cache that may only be read is still of use.
        self.packs.iter().for_each(|pack| _ = pack.stamp_used(pack::now()));
        let added = self.added.lock().expect("no holder panics").take();
        let published = added.map_or(Ok(()), |writer| folder::publish(writer?));
        let tidied = upkeep::tidy(&self.settings);
        published.and(tidied).map_err(|cause| {
            let folder = self.settings.folder.display();
            format!("cannot write the cache in `{folder}`, so later builds are slower: {cause}")
        })
    }
}

impl Store for PackStore {
    fn compiler_id(&self) -> u128 {
        self.compiler_id
    }

    fn find<'s>(&'s self, key: Key, visit: &mut dyn FnMut(&'s [u8]) -> ControlFlow<()>) {
        _ = self.packs.iter().flat_map(|pack| pack.find(key)).try_for_each(visit);
    }

    fn put(&self, key: Key, value: &[u8]) {
        let (CacheSettings { folder, limit }, entry) =
            (&self.settings, pack::Entry::new(key, value));
        let mut added = self.added.lock().expect("no holder panics");
        if let Ok(writer) = added.get_or_insert_with(|| folder::start_pack(folder))
            && writer.size() + entry.size() <= *limit
            && let Err(cause) = writer.add(entry, pack::now())
        {
            *added = Some(Err(cause));
        }
    }
}
