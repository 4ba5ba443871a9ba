//! What a crate from the store, or one that could be there, tells the crates that are built on it.
//!
//! The note lies beside the crate's files, and holds their sizes and times. So it counts for nothing
//! once another tool has built the crate, or anything has written to it.

use super::call::Call;
use super::macros::Reach;
use crate::digests::{self, Digest};
use crate::memo::{Stamp, replace_with_json};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

#[derive(Clone, Serialize, Deserialize)]
pub struct Offer {
    /// A digest of the crate's inputs and of its metadata, and so of all the crates beneath it.
    pub identity: Digest,
    /// Of the file that other crates are compiled against.
    pub interface: Digest,
    /// What the proc macros that can be called through this crate may read.
    pub reach: Reach,
}

#[derive(Serialize, Deserialize)]
pub struct Note {
    pub offer: Offer,
    /// The extension of each file that is written, with its size and its time of modification.
    files: Vec<(String, u64, (i64, i64))>,
    /// With [portable](Call::portable) paths.
    dependencies: Vec<String>,
}

impl Note {
    /// Without a note, the crates above are compiled.
    pub fn write(call: &Call, offer: &Offer, files: &[PathBuf]) {
        let files = files.iter().filter_map(|file| describe(file)).collect();
        let externs = call.externs().map(|(_, file)| call.portable(&file.to_string_lossy()));
        let note = Self { offer: offer.clone(), files, dependencies: externs.collect() };
        if !call.is_build_script() {
            _ = replace_with_json(&call.note_path(), &note);
        }
    }

    /// The note of the crate that `file` belongs to, if the file is still as it was.
    pub fn of(file: &Path) -> Option<Self> {
        let note: Self = serde_json::from_slice(&std::fs::read(path_for(file)).ok()?).ok()?;
        // Cargo gives the metadata of a checked crate another time.
        let is_same = note.files.contains(&describe(file)?)
            || digests::of_file(file).is_ok_and(|digest| digest == note.offer.interface);
        is_same.then_some(note)
    }
}

/// The rlibs of all the crates beneath one that is being linked, unless one has no valid note.
/// Proc macros are no part of it.
pub fn linked_with(call: &Call) -> Option<BTreeSet<PathBuf>> {
    let mut pending: Vec<_> = call.externs().map(|(_, file)| file.to_owned()).collect();
    let mut rlibs = BTreeSet::new();
    while let Some(file) = pending.pop() {
        let is_library = file.extension().is_some_and(|it| it == "rlib" || it == "rmeta");
        let rlib = file.with_extension("rlib");
        if is_library && rlibs.insert(rlib.clone()) {
            pending.extend(Note::of(&rlib)?.dependencies.iter().map(|it| call.local(it).into()));
        }
    }
    Some(rlibs)
}

pub fn path_for(file: &Path) -> PathBuf {
    file.with_extension("brine-note")
}

fn describe(file: &Path) -> Option<(String, u64, (i64, i64))> {
    let Stamp { size, modified, .. } = Stamp::of(file)?;
    Some((file.extension()?.to_str()?.into(), size, modified))
}
