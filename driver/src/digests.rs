//! Content hashes of 128 bits, wide enough that equal hashes are taken for equal contents.

use std::fs::File;
use std::hash::Hash;
use std::io::{self, Read};
use std::path::Path;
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
    // Linux's link leads to the running file even if a new one has taken its name.
    let path =
        if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
    of_file(&path)
}
