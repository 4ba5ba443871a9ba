//! The folder that holds the [shelves](super::shelf), and how large it is.
//!
//! Listing thousands of entries would slow every link, so a file keeps a running total. It may be
//! too high, which the next count mends, or too low after a kill, so it is trusted only for a day.

use super::pack::{self, Stamp};
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

const FOLDER: &str = "brine-crates";
const TOTAL: &str = ".total";
const TRUSTED_FOR: Stamp = 24 * 60 * 60 * 1000;

/// An entry's folder, whole or not.
pub struct Stored {
    pub path: PathBuf,
    pub size: u64,
    pub used: Stamp,
}

pub fn folder_in(cache: &Path) -> PathBuf {
    cache.join(FOLDER)
}

pub fn list(cache: &Path) -> Vec<Stored> {
    let measure = |path: PathBuf| {
        let size = children(&path).flat_map(|file| file.metadata()).map(|file| file.len()).sum();
        Stored { size, used: last_use(&path), path }
    };
    children(&folder_in(cache)).flat_map(|shelf| children(&shelf)).map(measure).collect()
}

pub fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

pub fn last_use(entry: &Path) -> Stamp {
    entry.metadata().and_then(|folder| folder.modified()).map_or(0, pack::stamp_of)
}

/// A build that is restoring the entry finds it incomplete, and compiles the crate.
pub fn remove(entry: &Path) {
    _ = fs::remove_dir_all(entry);
    if let Some(shelf) = entry.parent()
        && File::open(shelf).is_ok_and(|folder| folder.try_lock().is_ok())
    {
        _ = fs::remove_dir(shelf);
    }
}

pub fn clear(cache: &Path) -> io::Result<()> {
    match fs::remove_dir_all(folder_in(cache)) {
        // A build is adding to it.
        Err(cause) if cause.kind() == ErrorKind::DirectoryNotEmpty => Ok(()),
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(()),
        outcome => outcome,
    }
}

/// The running total, unless the entries should be counted.
pub fn total(cache: &Path) -> Option<u64> {
    if !folder_in(cache).exists() {
        return Some(0);
    }
    let [bytes, counted] = update_total(cache, |_| {}).ok()?;
    (pack::now().abs_diff(counted) < TRUSTED_FOR).then_some(bytes)
}

pub fn add_to_total(cache: &Path, added: u64) {
    _ = update_total(cache, |[bytes, _]| *bytes = bytes.saturating_add(added));
}

/// Sets the total to what `count` returns, and to what other builds add meanwhile.
pub fn recount(cache: &Path, count: impl FnOnce() -> u64) {
    _ = update_total(cache, |total| *total = [0, 0]);
    let counted = count();
    _ = update_total(cache, |total| *total = [total[0].saturating_add(counted), pack::now()]);
}

/// The file holds the number of bytes, and when they were last counted.
fn update_total(cache: &Path, change: impl FnOnce(&mut [u64; 2])) -> io::Result<[u64; 2]> {
    let path = folder_in(cache).join(TOTAL);
    let file = File::options().read(true).write(true).create(true).truncate(false).open(path)?;
    _ = file.lock();
    let mut words = [[0; 8]; 2];
    _ = file.read_exact_at(words.as_flattened_mut(), 0);
    let before = words.map(u64::from_le_bytes);
    let mut total = before;
    change(&mut total);
    if total != before {
        file.write_all_at(total.map(u64::to_le_bytes).as_flattened(), 0)?;
    }
    Ok(total)
}
