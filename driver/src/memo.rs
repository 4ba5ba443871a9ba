//! Answers that one process leaves for the next, in a folder within cargo's build or target folder.

use crate::Result;
use crate::digests::{self, Digest};
use crate::programs::own_executable;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::hash::Hash;
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

pub struct Memo(pub PathBuf);

impl Memo {
    /// The answer to a `question` that is slow to ask. It is asked again only when `state` has
    /// changed, or if the answer could not be stored.
    pub fn remember<T: Serialize + DeserializeOwned, E>(
        &self,
        question: impl Hash,
        state: impl Hash,
        ask: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        let state = digests::of(state);
        self.remember_while(question, |_| state, ask)
    }

    /// As [`Self::remember`], where the answer itself says what it depends on.
    pub fn remember_while<T: Serialize + DeserializeOwned, E, S: Hash>(
        &self,
        question: impl Hash,
        state_of: impl Fn(&T) -> S,
        ask: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        let file = self.0.join(format!("{:032x}.json", digests::of(question)));
        let state = |answer: &T| digests::of((state_of(answer), own_stamp()));
        let stored = std::fs::read(&file).ok();
        let stored = stored.and_then(|bytes| serde_json::from_slice::<(Digest, T)>(&bytes).ok());
        if let Some((_, answer)) = stored.filter(|(then, answer)| *then == state(answer)) {
            return Ok(answer);
        }
        let answer = ask()?;
        _ = std::fs::create_dir(&self.0);
        _ = replace_with_json(&file, &(state(&answer), &answer));
        Ok(answer)
    }
}

/// Equal only for the same state of a file, or for none. It never repeats for one that has just changed,
/// so it may be taken after the file has been read.
pub fn version_of(path: &Path) -> Option<Digest> {
    let version = digests::of_version(&path.metadata().ok()?);
    Some(version.unwrap_or_else(|| digests::of(std::time::SystemTime::now())))
}

/// Another brine may answer differently.
fn own_stamp() -> Option<Stamp> {
    Stamp::of(own_executable().ok()?)
}

/// Writes a file that other processes may be reading.
pub fn replace_with_json(path: &Path, value: &impl Serialize) -> io::Result<()> {
    let mut file = tempfile::Builder::new()
        .permissions(PermissionsExt::from_mode(0o666))
        .tempfile_in(path.parent().unwrap_or(path))?;
    file.write_all(&serde_json::to_vec(value)?)?;
    file.persist(path)?;
    Ok(())
}

/// Differs after any write to a file, even one that restores its size and its time of modification.
#[derive(Clone, Copy, Debug, Hash, PartialEq, Serialize, Deserialize)]
pub struct Stamp {
    pub size: u64,
    /// In seconds and nanoseconds since 1970.
    pub modified: (i64, i64),
    /// The time of the last write, link or rename, which no program can set.
    pub touched: (i64, i64),
}

impl Stamp {
    pub fn of(path: &Path) -> Option<Self> {
        let file = path.metadata().ok()?;
        let (modified, touched) =
            ((file.mtime(), file.mtime_nsec()), (file.ctime(), file.ctime_nsec()));
        Some(Self { size: file.len(), modified, touched })
    }
}
