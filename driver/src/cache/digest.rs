//! Hashes that are wide enough to stand for their content.

use std::hash::{Hash, Hasher};
use std::io::{self, Read};
use xxhash_rust::xxh3::{Xxh3, xxh3_128};

pub fn digest(value: impl Hash) -> u128 {
    let mut digest = Digest::default();
    value.hash(&mut digest);
    digest.finish128()
}

/// Stands for this build of brine, wherever and whenever it was installed.
pub fn of_executable() -> io::Result<u128> {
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

/// Gathers the many small writes of a value into one.
#[derive(Clone)]
pub struct Digest(Vec<u8>);

impl Digest {
    /// For what is one piece already.
    pub fn of_bytes(bytes: &[u8]) -> u128 {
        xxh3_128(bytes)
    }

    pub fn finish128(&self) -> u128 {
        xxh3_128(&self.0)
    }
}

impl Default for Digest {
    fn default() -> Self {
        Self(Vec::with_capacity(1000))
    }
}

impl Hasher for Digest {
    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        self.finish128() as u64
    }
}

impl std::fmt::Write for Digest {
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        self.write(text.as_bytes());
        Ok(())
    }
}
