//! rustc's results for one crate: a folder with an entry for each way in which it was built.
//!
//! An entry is a folder of numbered files and a manifest. That is written last, and has a checksum
//! of its own and one for each file, so whatever befalls an entry can only make it a miss.
//!
//! A file is shared, by a hard link, with at most one build folder. Cargo goes by the times of files,
//! so a second that gave it a new time would make the first look edited, and a write in one project
//! would spoil another. All others get a reflink where the file system has them, or else a copy.

use super::{CacheSettings, crates, upkeep};
use crate::digests::{self, Digest};
use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, UTIME_NOW};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;
use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

const MANIFEST: &str = "manifest";
/// A look-up reads every manifest.
const MAX_ENTRIES: usize = 32;
/// The holder of a shelf touches it this often. One that misses a few beats has been suspended.
const HEARTBEAT: Duration = Duration::from_secs(1);
const POLL: Duration = Duration::from_millis(10);

/// While this lives, other builds that want the same crate wait.
pub struct Shelf<'s> {
    settings: &'s CacheSettings,
    folder: PathBuf,
    lock: Option<File>,
}

pub struct Entry<T> {
    folder: PathBuf,
    files: Vec<Checked>,
    pub description: T,
}

#[derive(Serialize, Deserialize)]
struct Checked {
    digest: Digest,
    is_executable: bool,
}

impl<'s> Shelf<'s> {
    /// `name` must be fit for a file's. Where there are no locks, two builds may both compile.
    pub fn take(settings: &'s CacheSettings, name: &str) -> Self {
        let folder = crates::folder_in(&settings.folder).join(name);
        _ = fs::create_dir_all(&folder);
        let lock = File::open(&folder).ok().filter(wait_for_lock);
        Self { settings, folder, lock }
    }

    /// Does `work`, and shows meanwhile that this process is worth waiting for.
    pub fn holding<T>(&self, work: impl FnOnce() -> T) -> T {
        let (alive, ended) = mpsc::channel::<()>();
        std::thread::scope(|scope| {
            scope.spawn(move || {
                while ended.recv_timeout(HEARTBEAT) == Err(RecvTimeoutError::Timeout) {
                    _ = touch(&self.folder);
                }
            });
            let _alive = alive;
            work()
        })
    }

    /// The most recently used first.
    pub fn entries<T: DeserializeOwned>(&self) -> impl Iterator<Item = Entry<T>> {
        self.folders().into_iter().filter_map(|folder| {
            let text = fs::read_to_string(folder.join(MANIFEST)).ok()?;
            let (checksum, json) = text.split_once('\n')?;
            let is_whole = checksum.parse() == Ok(digests::of(json));
            let (files, description) = serde_json::from_str(json).ok().filter(|_| is_whole)?;
            Some(Entry { folder, files, description })
        })
    }

    /// Makes new `files` from the entry's, in the order in which they were [put](Self::put). After an
    /// error some may be there, and a damaged entry is gone.
    pub fn restore<T>(&self, entry: &Entry<T>, files: &[PathBuf]) -> io::Result<()> {
        if files.len() != entry.files.len() {
            return Err(io::ErrorKind::InvalidData.into());
        }
        for (number, (file, checked)) in files.iter().zip(&entry.files).enumerate() {
            let stored = entry.folder.join(number.to_string());
            let is_unshared = self.lock.is_some() && stored.metadata()?.nlink() == 1;
            if !is_unshared || fs::hard_link(&stored, file).and_then(|()| touch(file)).is_err() {
                _ = fs::remove_file(file);
                fs::copy(&stored, file)?;
                touch(file)?;
            }
            if digests::of_file(file)? != checked.digest {
                crates::remove(&entry.folder);
                return Err(io::Error::other("a file has changed"));
            }
            // Some tools that save and restore folders lose this.
            let mode = file.metadata()?.mode();
            if checked.is_executable && mode & 0o100 == 0 {
                fs::set_permissions(file, PermissionsExt::from_mode(mode | (mode & 0o444) >> 2))?;
            }
        }
        _ = touch(&entry.folder);
        Ok(())
    }

    /// Adds an entry, and keeps the cache within its limit.
    pub fn put(self, description: &impl Serialize, files: &[PathBuf]) -> io::Result<()> {
        let settings = self.settings;
        let mut size =
            files.iter().map(|file| Ok(file.metadata()?.len())).sum::<io::Result<u64>>()?;
        if size > upkeep::budget(settings) {
            return Err(io::Error::other("it is too large for the cache's limit"));
        }
        self.folders().iter().skip(MAX_ENTRIES - 1).for_each(|entry| crates::remove(entry));
        fs::create_dir_all(&self.folder)?;
        let mut builder = tempfile::Builder::new();
        let entry = builder.prefix("").rand_bytes(12).tempdir_in(&self.folder)?;
        let mut checked = Vec::new();
        for (number, file) in files.iter().enumerate() {
            let stored = entry.path().join(number.to_string());
            fs::hard_link(file, &stored).or_else(|_| fs::copy(file, &stored).map(drop))?;
            let is_executable = file.metadata()?.mode() & 0o100 != 0;
            checked.push(Checked { digest: digests::of_file(file)?, is_executable });
        }
        let json = serde_json::to_string(&(checked, description))?;
        let text = format!("{}\n{json}", digests::of(&*json));
        fs::write(entry.path().join(MANIFEST), &text)?;
        size += text.len() as u64;
        _ = entry.keep();
        drop(self);
        crates::add_to_total(&settings.folder, size);
        upkeep::tidy(settings)
    }

    fn folders(&self) -> Vec<PathBuf> {
        let mut folders: Vec<_> = crates::children(&self.folder).collect();
        folders.sort_by_cached_key(|folder| Reverse(crates::last_use(folder)));
        folders
    }
}

impl Drop for Shelf<'_> {
    fn drop(&mut self) {
        // This fails unless it is empty.
        _ = fs::remove_dir(&self.folder);
    }
}

fn wait_for_lock(folder: &File) -> bool {
    let (mut beat, mut heard) = (None, Instant::now());
    loop {
        match folder.try_lock() {
            Ok(()) => return true,
            Err(TryLockError::WouldBlock) if heard.elapsed() < 5 * HEARTBEAT => {}
            Err(_) => return false,
        }
        let latest = folder.metadata().and_then(|folder| folder.modified()).ok();
        if std::mem::replace(&mut beat, latest) != latest {
            heard = Instant::now();
        }
        std::thread::sleep(POLL);
    }
}

/// The time comes from the file system's clock, which may lag behind this process's. Cargo would
/// otherwise find a crate newer than one that was written after it.
fn touch(path: &Path) -> io::Result<()> {
    let now = Timespec { tv_sec: 0, tv_nsec: UTIME_NOW };
    let times = Timestamps { last_access: now, last_modification: now };
    Ok(rustix::fs::utimensat(CWD, path, &times, AtFlags::empty())?)
}
