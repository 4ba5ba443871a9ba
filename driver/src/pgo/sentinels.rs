//! Files for a crate's dep-info, by which plain cargo sees the workspace's profile come, go or change.
//!
//! Cargo builds a crate again if such a file is missing, or is newer than the last build. That is not
//! enough for a profile, which may be absent for good, or be replaced by an older one, as by `mv` or `cp -p`.
//!
//! - **It comes.** The crate names a folder that holds a link to the profile. Cargo passes over a link that
//!   leads nowhere, and otherwise goes by the later of its own time and its target's.
//! - **It changes.** The crate names a *receipt*: a file whose name is a hash of the profile. Before cargo
//!   looks at any crate it asks its wrapper for rustc's version, and brine then [removes](withdraw_stale)
//!   the receipts that no longer hold. Cargo would keep that answer in a file and not ask again, so the
//!   folder of receipts takes that file's place for as long as there are any.

use super::FILE_NAME;
use crate::wrapper::ownership::RUSTC_ANSWERS_FILE;
use crate::{Error, Result, digests};
use rustix::fs::{AtFlags, CWD, Timespec, Timestamps};
use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use std::{fs, io};

/// The coarsest file times are whole seconds.
const CLOCK_TICK: Duration = Duration::from_secs(1);

/// `root` is the workspace's, `build_folder` is cargo's, and `own` is a folder for this crate alone.
pub fn make(root: &Path, build_folder: &Path, own: PathBuf) -> Result<Vec<PathBuf>> {
    let profile = root.join(FILE_NAME);
    let exists = profile.exists();
    make_link(root, &own, exists).map_err(|cause| Error::io("write", &own, cause))?;
    if !exists {
        return Ok(vec![own]);
    }
    let receipts = build_folder.join(RUSTC_ANSWERS_FILE);
    let receipt =
        make_receipt(root, &receipts).map_err(|cause| Error::io("write", &receipts, cause))?;
    Ok(vec![own, profile, receipt])
}

/// Removes the receipts of profiles that have changed or gone.
pub fn withdraw_stale(build_folder: &Path) {
    let receipts = build_folder.join(RUSTC_ANSWERS_FILE);
    let Ok(entries) = receipts.read_dir() else { return };
    for receipt in entries.flatten().map(|entry| entry.path()) {
        let profile = fs::read(&receipt).map(|bytes| PathBuf::from(OsString::from_vec(bytes)));
        let current = profile.and_then(|profile| receipt_path(&receipts, &profile));
        if !current.is_ok_and(|current| current == receipt) {
            _ = fs::remove_file(receipt);
        }
    }
    // It fails unless the folder is empty.
    _ = fs::remove_dir(receipts);
}

fn make_link(root: &Path, folder: &Path, exists: bool) -> io::Result<()> {
    let link = folder.join(FILE_NAME);
    _ = fs::remove_file(&link);
    fs::create_dir_all(folder)?;
    std::os::unix::fs::symlink(profile_from(folder, root)?, &link)?;
    make_old(folder)?;
    // A link that leads nowhere must be newer than this build, so that even an old file counts as new.
    // The file system's clock may not have ticked since cargo noted the build's start.
    if exists { make_old(&link) } else { set_time(&link, SystemTime::now() + CLOCK_TICK) }
}

/// A receipt holds the way to its profile, since workspaces may share a build folder.
fn make_receipt(root: &Path, receipts: &Path) -> io::Result<PathBuf> {
    // The first of a build's links finds cargo's file there. For the others this fails.
    _ = fs::remove_file(receipts);
    fs::create_dir_all(receipts)?;
    let profile = profile_from(receipts, root)?;
    let receipt = receipt_path(receipts, &profile)?;
    fs::write(&receipt, profile.as_os_str().as_bytes())?;
    make_old(&receipt)?;
    Ok(receipt)
}

/// `profile` is as [`profile_from`] gives it.
fn receipt_path(receipts: &Path, profile: &Path) -> io::Result<PathBuf> {
    let contents = digests::of_file(&receipts.join(profile))?;
    Ok(receipts.join(format!("{:032x}", digests::of((profile, contents)))))
}

/// The way from `folder` to the workspace's profile. It is relative if the two move together.
fn profile_from(folder: &Path, root: &Path) -> io::Result<PathBuf> {
    Ok(match folder.canonicalize()?.strip_prefix(root.canonicalize()?) {
        Ok(below) => PathBuf::from_iter(below.iter().map(|_| "..")).join(FILE_NAME),
        Err(_) => root.join(FILE_NAME),
    })
}

/// Cargo would take what is written during a build for a change since then.
fn make_old(path: &Path) -> io::Result<()> {
    set_time(path, UNIX_EPOCH)
}

/// Of a link, this sets its own time and not its target's.
fn set_time(path: &Path, time: SystemTime) -> io::Result<()> {
    let since = time.duration_since(UNIX_EPOCH).unwrap_or_default();
    let time = Timespec { tv_sec: since.as_secs() as _, tv_nsec: since.subsec_nanos() as _ };
    let times = Timestamps { last_access: time, last_modification: time };
    Ok(rustix::fs::utimensat(CWD, path, &times, AtFlags::SYMLINK_NOFOLLOW)?)
}
