//! All that the compiler needs from the world outside it.

use brine_platform::Platform;
use std::fmt;
use std::ops::ControlFlow;
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::time::Duration;

#[derive(Clone, Copy)]
pub struct Services<'s> {
    pub host: &'s dyn Host,
    /// Without one, nothing is cached.
    pub store: Option<&'s dyn Store>,
    pub progress: &'s dyn Progress,
    /// Called with the name of each step of each function before it runs. A hook that panics
    /// produces an internal error, for testing how those are reported.
    pub crash_hook: Option<&'s (dyn Fn(&str) + Sync)>,
}

/// The machine that the compiler runs on.
pub trait Host: Sync {
    /// Turns text in the architecture's default syntax into an object file. The files that the text
    /// includes are relative to `folder`.
    ///
    /// Bitcode does not always tell the float ABI, so `platform` may differ in that from the build's.
    fn assemble(
        &self,
        text: &str,
        platform: Platform,
        folder: Option<&Path>,
    ) -> Result<Vec<u8>, AssemblyError>;

    /// Reads a file that assembly text includes, or Rust source for `explain`.
    fn read_file(&self, path: &Path) -> Option<Vec<u8>>;

    /// Runs `work`, and describes its panic if it has one. Only a panic hook can learn a panic's
    /// place or keep it from being printed, and hooks belong to the process.
    fn catch_panic(&self, work: &mut dyn FnMut()) -> Result<(), String> {
        panic::catch_unwind(AssertUnwindSafe(work)).map_err(|payload| {
            let text = payload.downcast_ref::<String>().map(String::as_str);
            text.or(payload.downcast_ref::<&str>().copied()).unwrap_or("a panic").to_owned()
        })
    }
}

impl dyn Host + '_ {
    /// [`Host::catch_panic`], for work that has a result.
    pub(crate) fn guarded<T>(&self, work: impl FnOnce() -> T) -> Result<T, String> {
        let (mut work, mut result) = (Some(work), None);
        self.catch_panic(&mut || result = work.take().map(|work| work()))?;
        Ok(result.expect("the host runs the work"))
    }
}

/// Why text was not assembled.
#[derive(Debug)]
pub enum AssemblyError {
    /// The text is wrong, or brine does not support it.
    Text(String),
    /// The assembler could not be run.
    Tool(String),
}

impl fmt::Display for AssemblyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Text(message) | Self::Tool(message)) = self;
        f.write_str(message)
    }
}

/// A hash of all that a cached value depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key(pub u128);

/// Where the cache's entries are kept. A key may have several values.
///
/// A store may lose any value, and need not show a new one before the next compilation. It must
/// never return bytes other than those that it was given.
pub trait Store: Sync {
    /// A hash of the running build of the compiler. It is part of every key, since another build
    /// may compute or encode a value differently.
    fn compiler_id(&self) -> u128;

    /// Shows each value under the key to `visit`, until that breaks. `visit` may use the store.
    fn find<'s>(&'s self, key: Key, visit: &mut dyn FnMut(&'s [u8]) -> ControlFlow<()>);

    fn put(&self, key: Key, value: &[u8]);
}

/// Follows the stages, which run one after another. Their names are short lower-case verbs.
pub trait Progress: Sync {
    /// `total` is the number of units of work to come, or 0 if they are not counted.
    fn started(&self, _stage: &'static str, _total: u64) {}

    /// Called at most a hundred times for a stage, from any thread.
    fn advanced(&self, _stage: &'static str, _done: u64, _total: u64) {}

    /// `critical_path` is the longest chain of its tasks that had to wait for each other.
    fn ended(&self, _stage: &'static str, _critical_path: Duration) {}
}

/// Follows nothing.
impl Progress for () {}
