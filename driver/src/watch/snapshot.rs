//! The state of a build's inputs at one moment.

use super::ignore::Ignored;
use super::manifests::MANIFEST;
use crate::paths::{expand, normal};
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs::Metadata;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

pub type Inputs = BTreeSet<Input>;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Input {
    /// It need not exist.
    File(PathBuf),
    /// Which files match a glob pattern in a folder, whatever they hold.
    Matches(PathBuf, String),
    /// A file, or the files under a folder.
    Tree(PathBuf, Selection),
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Selection {
    Everything,
    /// What cargo counts as part of a package: nothing hidden or ignored by git, and no other
    /// package.
    Package,
    /// Of those, the Rust sources and the files whose name is in this text.
    RustOrNamedIn(Arc<str>),
}

/// Differs after any write, even one that restores the contents and the time of modification.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Stamp {
    pub modified: SystemTime,
    /// The time of the last write or rename, which no program can set.
    pub touched: SystemTime,
    size: u64,
    identity: (u64, u64),
}

#[derive(Clone, Default)]
pub struct Snapshot {
    /// A missing file has no stamp.
    pub files: BTreeMap<PathBuf, Option<Stamp>>,
    pub matches: BTreeSet<PathBuf>,
    /// The folders in which any new entry may matter.
    pub listed: BTreeSet<PathBuf>,
    /// Paths that matter only once they appear or are replaced, such as the targets of links.
    pub awaited: BTreeSet<PathBuf>,
}

impl Snapshot {
    pub fn of(inputs: &Inputs, ignored: &Ignored) -> Self {
        let mut snapshot = Self::default();
        for input in inputs {
            match input {
                Input::File(path) => snapshot.add_file(path.clone()),
                Input::Matches(folder, pattern) => {
                    snapshot.matches.extend(input.matches());
                    snapshot.add_places_of(folder, pattern.as_ref());
                }
                Input::Tree(path, selection) if path.is_dir() => {
                    snapshot.add_tree(path, selection, ignored)
                }
                Input::Tree(path, _) => snapshot.add_file(path.clone()),
            }
        }
        snapshot.files.retain(|path, _| !ignored.covers(path));
        snapshot.matches.retain(|path| !ignored.covers(path));
        // The command's own output may be redirected into a folder that is watched.
        let own =
            ["/dev/stdout", "/dev/stderr"].map(|path| Some(Stamp::at(path.as_ref())?.identity));
        snapshot.files.retain(|_, stamp| stamp.is_none_or(|s| !own.contains(&Some(s.identity))));
        snapshot
    }

    /// The paths in which two snapshots of the same inputs differ.
    pub fn differences(&self, other: &Self) -> BTreeSet<PathBuf> {
        let stamp = |snapshot: &Self, path| snapshot.files.get(path).copied().flatten();
        let files = self.files.keys().chain(other.files.keys());
        let changed = files.filter(|&path| stamp(self, path) != stamp(other, path));
        changed.chain(self.matches.symmetric_difference(&other.matches)).cloned().collect()
    }

    fn add_file(&mut self, path: PathBuf) {
        if let Ok(target) = path.read_link() {
            self.awaited.insert(normal(&path.with_file_name(target)));
            self.awaited.extend(path.canonicalize());
        }
        let stamp = Stamp::at(&path);
        self.files.insert(path, stamp);
    }

    /// Notes where a new match would have to appear.
    fn add_places_of(&mut self, folder: &Path, pattern: &Path) {
        for step in pattern.ancestors() {
            let (Some(above), Some(name)) = (step.parent(), step.file_name()) else { continue };
            let folders = expand(folder, &above.to_string_lossy());
            if name.as_bytes().iter().any(|byte| b"*?[".contains(byte)) {
                self.listed.extend(folders.into_iter().filter(|path| path.is_dir()));
            } else {
                self.awaited.extend(folders.iter().map(|path| path.join(name)));
            }
        }
    }

    fn add_tree(&mut self, root: &Path, selection: &Selection, ignored: &Ignored) {
        let is_package = *selection != Selection::Everything;
        let ask_git = || if is_package { ignored_by_git(root) } else { BTreeSet::new() };
        // This answer keeps the walk out of large folders.
        let untracked = ask_git();
        let (mut seen, mut files, mut folders) = (BTreeSet::new(), Vec::new(), Vec::new());
        let mut pending = vec![root.to_owned()];
        while let Some(folder) = pending.pop() {
            // Links can lead in a circle.
            if !seen.insert(Stamp::at(&folder).map(|stamp| stamp.identity)) {
                continue;
            }
            for entry in folder.read_dir().into_iter().flatten().flatten() {
                let (name, path) = (entry.file_name(), entry.path());
                let is_hidden = name.as_bytes().starts_with(b".");
                if is_scratch(&name) || (is_package && (is_hidden || untracked.contains(&path))) {
                    continue;
                }
                if !path.is_dir() {
                    files.extend(selection.takes(&path).then_some(path));
                } else if !(is_output(&path)
                    || ignored.covers(&path)
                    || (is_package && path.join(MANIFEST).exists()))
                {
                    pending.push(path);
                }
            }
            folders.push(folder);
        }
        // Only this one covers what has appeared since.
        let untracked = ask_git();
        let is_tracked = |path: &PathBuf| {
            !path.ancestors().take_while(|above| *above != root).any(|it| untracked.contains(it))
        };
        files.into_iter().filter(is_tracked).for_each(|path| self.add_file(path));
        self.listed.extend(folders.into_iter().filter(is_tracked));
    }
}

impl Input {
    pub fn matches(&self) -> Vec<PathBuf> {
        let Self::Matches(folder, pattern) = self else { return Vec::new() };
        let mut paths = expand(folder, pattern);
        paths.retain(|path| !path.file_name().is_some_and(is_scratch));
        paths
    }
}

impl Selection {
    fn takes(&self, file: &Path) -> bool {
        let Self::RustOrNamedIn(text) = self else { return true };
        file.extension().is_some_and(|extension| extension == "rs")
            || file.file_name().is_some_and(|name| text.contains(&*name.to_string_lossy()))
    }
}

impl Stamp {
    pub fn at(path: &Path) -> Option<Self> {
        let file: Metadata = path.metadata().ok()?;
        let touched = Duration::new(file.ctime().try_into().ok()?, file.ctime_nsec() as u32);
        Some(Self {
            modified: file.modified().ok()?,
            touched: SystemTime::UNIX_EPOCH + touched,
            size: file.len(),
            identity: (file.dev(), file.ino()),
        })
    }
}

/// Outside a repository, or without git, that is nothing.
fn ignored_by_git(folder: &Path) -> BTreeSet<PathBuf> {
    let mut git = Command::new("git");
    git.args(["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"]);
    let list = git.current_dir(folder).output().map(|output| output.stdout).unwrap_or_default();
    list.split(|&byte| byte == 0).map(|name| folder.join(OsStr::from_bytes(name))).collect()
}

/// Cargo and brine tag their target folders.
fn is_output(folder: &Path) -> bool {
    folder.join("CACHEDIR.TAG").exists() || folder.ends_with(".git")
}

/// The swap files, backups and probes of Vim, Emacs, Kate, gedit, JetBrains' editors and macOS.
fn is_scratch(name: &OsStr) -> bool {
    const PREFIXES: &[&str] = &[".#", "#", ".goutputstream-", ".DS_Store", "._"];
    const SUFFIXES: &[&str] =
        &["~", ".swp", ".swo", ".swx", ".kate-swp", ".tmp", ".bak", "___jb_tmp___", "___jb_old___"];
    let name = name.to_string_lossy();
    name == "4913"
        || PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        || SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
}
