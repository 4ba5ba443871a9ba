//! All that the compiler needs from the world outside it.

use brine_platform::{Cpu, Platform};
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
    /// Turns each source into an object file, as LLVM would the `asm!` of one function: its texts
    /// share symbols, macros and sections, and each starts with a new parser. No text sees another
    /// source. The files that texts include are relative to `folder`.
    ///
    /// Each text starts and ends in the section [`HOST_SECTION`], whose contents are ignored. No
    /// unwind record may describe them.
    ///
    /// Bitcode does not always tell the float ABI, so `platform` may differ in that from the build's.
    /// Where the architecture's encodings depend on the processor, they must be those of `cpu`.
    fn assemble(
        &self,
        sources: &[&[AssemblyText]],
        platform: Platform,
        cpu: Cpu,
        folder: Option<&Path>,
    ) -> Result<Vec<Vec<u8>>, AssemblyError>;

    /// Reads Rust source, for `explain`.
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

/// The name suits both ELF and Mach-O.
pub const HOST_SECTION: &str = "__BRINE,_host";

#[derive(Default, Hash)]
pub struct AssemblyText {
    /// The text, cut where it names `symbols`. So there is one more of these.
    pub pieces: Vec<String>,
    /// As in bitcode. The assembler gives them the format's prefix, and quotes if they need any.
    pub symbols: Vec<String>,
    /// Whether it is in Intel's syntax, and not in the architecture's default one.
    pub is_intel: bool,
}

/// Why text was not assembled.
#[derive(Clone, Debug)]
pub enum AssemblyError {
    /// The text is wrong, or brine does not support it.
    Text(Vec<Complaint>),
    /// The assembler could not be run.
    Tool(String),
}

#[derive(Clone, Debug)]
pub struct Complaint {
    pub message: String,
    /// The line of assembly that it is about.
    pub line: Option<String>,
    /// The position in its source of the text that has the line, or that uses the macro which has.
    pub text: Option<usize>,
}

impl AssemblyError {
    pub(crate) fn unsupported(message: impl Into<String>, text: Option<usize>) -> Self {
        Self::Text(vec![Complaint { message: message.into(), line: None, text }])
    }

    /// The text that the first complaint is about.
    pub(crate) fn first_text(&self) -> Option<usize> {
        match self {
            Self::Text(complaints) => complaints.first()?.text,
            Self::Tool(_) => None,
        }
    }
}

/// Shows the first few complaints about the first text at fault.
impl fmt::Display for AssemblyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MOST: usize = 5;
        let complaints = match self {
            Self::Text(complaints) => complaints.iter().filter(|it| it.text == self.first_text()),
            Self::Tool(message) => return f.write_str(message),
        };
        let described = complaints.take(MOST).map(|Complaint { message, line, .. }| match line {
            Some(line) => format!("{message}, in `{line}`"),
            None => message.clone(),
        });
        f.write_str(&described.collect::<Vec<_>>().join("\n"))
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
