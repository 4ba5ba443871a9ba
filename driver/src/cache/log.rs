//! The recent hits and misses, for `cargo brine cache`: one JSON line each, in two files that take turns.

use super::CacheSettings;
use serde::{Deserialize, Serialize};
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

pub(super) const EXTENSION: &str = "brine-log";
const MAX_BYTES: u64 = 500_000;

#[derive(Serialize, Deserialize)]
pub enum Event {
    Crate(CrateEvent),
    /// How many functions a link found in the cache, and how many it did not.
    Link {
        reused: u64,
        compiled: u64,
    },
}

#[derive(Serialize, Deserialize)]
pub struct CrateEvent {
    /// The build folder and the process of cargo.
    pub build: (String, u32),
    pub name: String,
    /// Why rustc ran, if it did.
    pub miss: Option<String>,
}

/// Nothing is lost if this fails.
pub fn add(settings: &CacheSettings, event: &Event) {
    let [older, newer] = paths(&settings.folder);
    let append = || -> io::Result<()> {
        let open = || fs::File::options().create(true).append(true).open(&newer);
        let mut file =
            open().or_else(|_| fs::create_dir_all(&settings.folder).and_then(|()| open()))?;
        // In one write, so that the lines of two processes do not mix.
        file.write_all((serde_json::to_string(event)? + "\n").as_bytes())?;
        if file.metadata()?.len() > MAX_BYTES.min(settings.limit / 100) {
            fs::rename(&newer, older)?;
        }
        Ok(())
    };
    if settings.limit > 0 {
        _ = append();
    }
}

/// The oldest first.
pub fn read(folder: &Path) -> Vec<Event> {
    let bytes = paths(folder).map(|path| fs::read(path).unwrap_or_default()).concat();
    bytes.split(|&byte| byte == b'\n').flat_map(serde_json::from_slice).collect()
}

fn paths(folder: &Path) -> [PathBuf; 2] {
    ["older", "newer"].map(|name| folder.join(name).with_extension(EXTENSION))
}
