//! The store in which the compiler's cache is kept: a folder of [packs](pack).
//!
//! A link maps the packs that exist when it starts, and writes what it computes into one more, which
//! appears under its name only when it is whole. So links need no locks, and a kill leaves nothing
//! half done. Whatever goes wrong is a miss.

mod folder;
mod pack;
mod settings;
#[cfg(test)]
mod tests;
mod upkeep;

pub use folder::{clear, contents};
pub use settings::CacheSettings;

use brine_compiler::{Key, Store};
use pack::{Pack, PackWriter};
use std::io::{self, Read};
use std::ops::ControlFlow;
use std::sync::Mutex;
use xxhash_rust::xxh3::Xxh3;

/// Worker threads share it by reference.
pub struct PackStore {
    settings: CacheSettings,
    compiler_id: u128,
    packs: Vec<Pack>,
    /// Started by the first new entry, and given up at the first error.
    added: Mutex<Option<io::Result<PackWriter>>>,
}

impl PackStore {
    /// `None` if the cache is off.
    pub fn open(settings: &CacheSettings) -> Option<Self> {
        let is_on = settings.limit > 0;
        Some(Self::open_as(is_on.then(executable_digest)?.ok()?, settings.clone()))
    }

    fn open_as(compiler_id: u128, settings: CacheSettings) -> Self {
        let packs = folder::open_packs(&settings.folder);
        Self { settings, compiler_id, packs, added: Mutex::default() }
    }

    /// Notes what was used, publishes what was added, and keeps the folder within its limit.
    /// An error is a warning for the user.
    pub fn close(self) -> Result<(), String> {
        // A cache that may only be read is still of use.
        self.packs.iter().for_each(|pack| _ = pack.stamp_used(pack::now()));
        let added = self.added.into_inner().expect("no holder panics");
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

/// A hash of this build of brine, wherever and whenever it was installed.
pub fn executable_digest() -> io::Result<u128> {
    // Linux's link leads to the running file even if a new one has taken its name.
    let path =
        if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
    let (mut file, mut hasher, mut buffer) =
        (std::fs::File::open(path)?, Xxh3::new(), vec![0; 1 << 17]);
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(hasher.digest128()),
            length => hasher.update(&buffer[..length]),
        }
    }
}
