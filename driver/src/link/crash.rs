//! Internal errors: each names its stage, and leaves a saved link for the bug report.

use crate::report::Reporter;
use crate::session::Session;
use crate::{Error, Result};
use brine_compiler::Progress;
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

const WAY_OUT: &str = "meanwhile you can leave a crate to rustc: put `rustc-codegen = [\"NAME\"]` \
                       under `[workspace.metadata.brine]` in Cargo.toml";

/// Passes progress on to a reporter, and remembers the stage for an internal error to name.
pub struct StageTracker<'r> {
    reporter: &'r Reporter,
    latest: Mutex<&'static str>,
    /// The stage or phase that `BRINE_CRASH` names, to show what an internal error looks like.
    crashes_in: Option<String>,
}

impl<'r> StageTracker<'r> {
    pub fn new(reporter: &'r Reporter) -> Self {
        Self { reporter, latest: Mutex::default(), crashes_in: std::env::var("BRINE_CRASH").ok() }
    }

    /// If a crash is asked for, a function that panics when it is given the name of that step.
    pub fn crash_hook(&self) -> Option<impl Fn(&str) + Sync + use<>> {
        let asked = self.crashes_in.clone()?;
        Some(move |step: &str| assert!(step != asked, "`BRINE_CRASH` asks for this"))
    }

    /// Turns a panic that belongs to no one function into an error. Its text is printed as it happens.
    pub fn catching<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        // The link is given up, with whatever the work leaves half done.
        panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| {
            let stage = self.latest.lock().expect("no holder panics");
            Err(Error::new(format!("internal error in the stage `{stage}`"))
                .help("this is a bug in brine; please report it")
                .internal())
        })
    }
}

impl Progress for StageTracker<'_> {
    fn started(&self, stage: &'static str, total: u64) {
        *self.latest.lock().expect("no holder panics") = stage;
        self.crash_hook().inspect(|hook| hook(stage));
        self.reporter.started(stage, total);
    }

    fn advanced(&self, stage: &'static str, done: u64, total: u64) {
        self.reporter.advanced(stage, done, total);
    }

    fn ended(&self, stage: &'static str, critical_path: Duration) {
        self.reporter.ended(stage, critical_path);
    }
}

/// Has `save` make a folder under the one that it is given, if brine is at fault. Only the last
/// such link is kept, since each holds a copy of all its inputs.
pub fn save_replay(error: Error, save: impl FnOnce(&Path) -> Result<PathBuf>) -> Error {
    let session = Session::inherited().ok().flatten().filter(|_| error.is_internal);
    let Some(parent) = session.map(|session| session.build_dir.join("crash")) else { return error };
    // Links that fail side by side take turns.
    let lock = std::fs::File::create(parent.with_extension("lock"));
    _ = lock.as_ref().map(std::fs::File::lock);
    _ = std::fs::remove_dir_all(&parent);
    let request = match save(&parent) {
        Ok(folder) => format!(
            "with the folder `{}`, which `cargo brine replay` repeats it from and which holds \
             your crates' bitcode",
            folder.display()
        ),
        Err(cause) => format!("though the link could not be saved ({cause})"),
    };
    error.help(format!("this is a bug in brine; please report it, {request}\nhelp: {WAY_OUT}"))
}
