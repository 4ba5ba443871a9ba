//! Internal errors: each names its stage, and leaves a saved link for the bug report.

use crate::report::Reporter;
use crate::session::Session;
use crate::{Error, Result};
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

const WAY_OUT: &str = "meanwhile you can leave a crate to rustc: put `rustc-codegen = [\"NAME\"]` \
                       under `[workspace.metadata.brine]` in Cargo.toml";

/// Panics if `BRINE_CRASH` names this stage or phase, to show what an internal error looks like.
pub fn crash_if_asked(step: &str) {
    static ASKED: LazyLock<Option<String>> = LazyLock::new(|| std::env::var("BRINE_CRASH").ok());
    assert!(ASKED.as_deref() != Some(step), "`BRINE_CRASH` asks for this");
}

/// Turns a panic that belongs to no one function into an error. Its text is printed as it happens.
pub fn catching<T>(reporter: &Reporter, work: impl FnOnce() -> Result<T>) -> Result<T> {
    // The link is given up, with whatever the work leaves half done.
    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| {
        Err(Error::new(format!("internal error in the stage `{}`", reporter.latest_stage()))
            .help("this is a bug in brine; please report it")
            .internal())
    })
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
