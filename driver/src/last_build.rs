//! A file whose contents change whenever one of the user's own crates is built.

use crate::memo::replace_with_json;
use crate::session::Session;
use std::path::PathBuf;
use std::time::SystemTime;

pub fn file(session: &Session) -> PathBuf {
    session.linker.with_file_name("last-build")
}

/// A file that is missing counts as changed.
pub fn note(session: &Session) {
    // If a file is renamed over another, ext4 first sends it to the disk.
    _ = std::fs::remove_file(file(session));
    _ = replace_with_json(&file(session), &SystemTime::now());
}
