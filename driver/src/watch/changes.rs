//! Decides when the inputs have changed since the last build began.

use super::alarm::Alarm;
use super::build::{Ending, Outcome};
use super::builder::Builder;
use super::ignore::Ignored;
use super::inputs;
use super::manifests::{LOCK_FILE, MANIFEST, Manifests};
use super::snapshot::{Input, Inputs, Selection, Snapshot, Stamp};
use crate::args::Args;
use crate::{Result, os};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};
use xxhash_rust::xxh3::xxh3_128;

/// A save or a checkout is over once nothing has changed for this long.
const QUIET: Duration = Duration::from_millis(100);
/// A file that never comes to rest must not hold up builds for ever.
const LONGEST_SETTLING: Duration = Duration::from_secs(5);
/// Files are stamped by a clock that lags by up to one of the kernel's ticks.
const CLOCK_LAG: Duration = Duration::from_millis(10);

pub type Changes = BTreeSet<PathBuf>;

pub struct Tracker<'a> {
    args: &'a Args,
    ignored: Ignored,
    alarm: Alarm,
    has_manifest: bool,
    /// What the last good build read, and the failed ones since.
    read: Inputs,
    /// That, with the manifests and with the suspects of a failure.
    inputs: Inputs,
    seen: Snapshot,
    began: SystemTime,
    ended: SystemTime,
    /// Whether cargo has cause to write the lock file in this build.
    may_lock: bool,
    /// What each file held that last changed while build scripts ran.
    written_by_scripts: BTreeMap<PathBuf, u128>,
}

impl<'a> Tracker<'a> {
    pub fn start(args: &'a Args) -> Result<Self> {
        let Manifests { inputs, folders } = Manifests::follow(args);
        let ignored = Ignored::new(&args.options.watch.ignored, &args.cwd)?;
        // What was written just before the command began must not pass for an edit during the build.
        std::thread::sleep(CLOCK_LAG);
        Ok(Self {
            args,
            alarm: Alarm::new(args.options.watch.poll)?,
            has_manifest: !folders.is_empty(),
            read: Inputs::new(),
            seen: Snapshot::of(&inputs, &ignored),
            ignored,
            inputs,
            began: SystemTime::UNIX_EPOCH,
            ended: SystemTime::UNIX_EPOCH,
            may_lock: true,
            written_by_scripts: BTreeMap::new(),
        })
    }

    pub fn has_manifest(&self) -> bool {
        self.has_manifest
    }

    /// Whether the build is known to read one of these files. The others merely lie in a package
    /// whose build script names no inputs, and the program itself may have written them.
    pub fn is_sure_of(&self, changes: &Changes) -> bool {
        self.inputs.iter().any(|input| match input {
            Input::File(path) => changes.contains(path),
            Input::Tree(root, Selection::Everything) => changes.iter().any(|p| p.starts_with(root)),
            Input::Tree(..) | Input::Matches(..) => false,
        })
    }

    /// `causes` is empty before the first build.
    pub fn begin_build(&mut self, causes: &Changes) {
        self.may_lock = causes.is_empty() || causes.iter().any(|path| is_for_cargo(path));
        for path in causes.iter().filter(|path| !is_for_cargo(path)) {
            if let Some(Some(stamp)) = self.seen.files.get(path)
                && self.looks_unchanged_to_cargo(stamp)
                && let Ok(file) = std::fs::File::open(path)
                && file.set_modified(SystemTime::now()).is_ok()
            {
                self.seen.files.insert(path.clone(), Stamp::at(path));
            }
        }
        self.began = SystemTime::now() - CLOCK_LAG;
    }

    /// Cargo compares only times of modification, and a file that is moved into place, such as a
    /// backup, keeps its old one.
    fn looks_unchanged_to_cargo(&self, stamp: &Stamp) -> bool {
        stamp.modified < self.began
            || (stamp.modified < self.ended && stamp.modified != stamp.touched)
    }

    /// Learns what the build read, and returns what changed while it ran.
    pub fn end_build(&mut self, outcome: &Outcome, builder: Option<&Builder>) -> Result<Changes> {
        self.ended = SystemTime::now();
        let Manifests { mut inputs, folders } = Manifests::follow(self.args);
        if outcome.ending == Ending::Built {
            self.read.clear();
        } else {
            inputs.extend(inputs::suspects(outcome, &folders, builder));
        }
        self.read
            .extend(builder.into_iter().flat_map(|builder| inputs::of_build(outcome, builder)));
        inputs.extend(self.read.iter().cloned());

        let now = Snapshot::of(&inputs, &self.ignored);
        // Taken second, so that it misses nothing that `now` has already seen.
        let mut changes = self.seen.differences(&Snapshot::of(&self.inputs, &self.ignored));
        let newly_known = now.files.iter().filter(|(path, _)| !self.seen.files.contains_key(*path));
        for (path, stamp) in newly_known {
            // A file that has gone has left its mark on its folder.
            let stamp = stamp.or_else(|| Stamp::at(path.parent()?).filter(|_| !is_for_cargo(path)));
            if stamp.is_some_and(|stamp| stamp.touched >= self.began) {
                changes.insert(path.clone());
            }
        }
        (self.inputs, self.seen) = (inputs, now);
        let end_of_scripts = inputs::end_of_scripts(outcome);
        changes.retain(|path| !self.is_own_output(path, outcome, end_of_scripts));
        changes.extend(self.look()?);
        Ok(changes)
    }

    /// A build script that writes one of the inputs would otherwise start round after round. It
    /// is known by writing the same bytes again.
    fn is_own_output(
        &mut self,
        path: &Path,
        outcome: &Outcome,
        scripts: Option<SystemTime>,
    ) -> bool {
        let Some(Stamp { touched, .. }) = Stamp::at(path) else { return false };
        if path.ends_with(LOCK_FILE) {
            return self.may_lock && touched <= outcome.first_message.unwrap_or(self.ended);
        }
        let before = self.written_by_scripts.remove(path);
        let during_scripts = scripts.is_some_and(|end| touched <= end);
        let Some(bytes) = during_scripts.then(|| std::fs::read(path).ok()).flatten() else {
            return false;
        };
        self.written_by_scripts.insert(path.to_owned(), xxh3_128(&bytes));
        before.as_ref() == self.written_by_scripts.get(path)
    }

    /// What has changed since the last call, after a wait of at most `limit`.
    pub fn wait(&mut self, limit: Duration) -> Result<Changes> {
        if self.alarm.rings_within(limit) { self.look() } else { Ok(Changes::new()) }
    }

    /// Waits for the rest of the save or the checkout that `changes` are part of.
    pub fn settle(&mut self, changes: &mut Changes) {
        let deadline = Instant::now() + LONGEST_SETTLING;
        while Instant::now() < deadline && os::interruption().is_none() {
            std::thread::sleep(QUIET);
            let was_checking_out = changes.iter().take(1).any(|path| is_git_at_work(path));
            let more = self.compare();
            if more.is_empty() && !was_checking_out {
                break;
            }
            changes.extend(more);
        }
    }

    /// Compares, and sets the alarm for whatever comes after.
    fn look(&mut self) -> Result<Changes> {
        let mut changes = Changes::new();
        loop {
            self.alarm.guard(&self.seen)?;
            let guarded = (self.seen.listed.clone(), self.seen.awaited.clone());
            changes.extend(self.compare());
            // In a folder that has just appeared, nothing was watched yet.
            if !changes.is_empty()
                || (&guarded.0, &guarded.1) == (&self.seen.listed, &self.seen.awaited)
            {
                return Ok(changes);
            }
        }
    }

    fn compare(&mut self) -> Changes {
        let before = std::mem::replace(&mut self.seen, Snapshot::of(&self.inputs, &self.ignored));
        let changes = before.differences(&self.seen);
        self.written_by_scripts.retain(|path, _| !changes.contains(path));
        changes
    }
}

/// Cargo reads these anew each time, whatever their times.
fn is_for_cargo(path: &Path) -> bool {
    let is_configuration = path.parent().is_some_and(|folder| folder.ends_with(".cargo"));
    is_configuration || path.ends_with(MANIFEST) || path.ends_with(LOCK_FILE)
}

/// git holds this lock while it changes the files of a checkout.
fn is_git_at_work(path: &Path) -> bool {
    path.ancestors().any(|folder| folder.join(".git/index.lock").exists())
}
