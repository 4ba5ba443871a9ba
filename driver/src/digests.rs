//! Content hashes of 128 bits, wide enough that equal hashes are taken for equal contents.

use std::fs::{File, Metadata};
use std::hash::Hash;
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use xxhash_rust::xxh3::Xxh3;

pub type Digest = u128;

/// The same in every run of one executable.
pub fn of(value: impl Hash) -> Digest {
    let mut hasher = Xxh3::new();
    value.hash(&mut hasher);
    hasher.digest128()
}

pub fn of_file(path: &Path) -> io::Result<Digest> {
    let mut file = File::open(path)?;
    let size = file.metadata()?.len().clamp(1 << 12, 1 << 17);
    let (mut hasher, mut buffer) = (Xxh3::new(), vec![0; size as usize]);
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(hasher.digest128()),
            length => hasher.update(&buffer[..length]),
        }
    }
}

/// A hash of this build of brine, wherever and whenever it was installed.
pub fn of_executable() -> io::Result<Digest> {
    of_file(&running_file()?)
}

pub fn running_file() -> io::Result<PathBuf> {
    // Linux's link leads to the running file even if a new one has taken its name.
    if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { std::env::current_exe() }
}

/// Tells this state of a file from every other, without reading it. `None` if it has changed so lately
/// that a further write might leave its times as they are.
pub fn of_version(file: &Metadata) -> Option<Digest> {
    /// Longer than the coarsest clock of a file system.
    const SETTLING_SECONDS: i64 = 3;
    let changed = (file.ctime(), file.ctime_nsec());
    let now = std::time::UNIX_EPOCH.elapsed().ok()?.as_secs() as i64;
    // A file system without real times gives all files the same.
    let is_settled = (1 << 30..now - SETTLING_SECONDS).contains(&changed.0);
    let modified = (file.mtime(), file.mtime_nsec());
    is_settled.then(|| of((file.dev(), file.ino(), file.len(), modified, changed)))
}
