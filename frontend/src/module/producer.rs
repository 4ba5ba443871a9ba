//! Which compiler wrote a module, and what follows from that. `docs/toolchains.md` says how to take
//! on another version.

use std::fmt;
use std::ops::RangeInclusive;

use crate::error::Error;

/// The major versions of LLVM whose format and meaning this crate has been checked against.
/// A newer one may give an old form a new meaning, so bitcode that reads well proves nothing.
pub const LLVM_VERSIONS: RangeInclusive<u32> = 20..=23;

/// The program that wrote a module, such as `LLVM22.1.2-rust-1.95.0-stable`.
#[derive(Clone, Debug, Default)]
pub struct Producer {
    name: String,
    major: Option<u32>,
    is_rustc: bool,
}

impl Producer {
    pub(super) fn new(name: String) -> Producer {
        let major = name.strip_prefix("LLVM").and_then(|rest| rest.split('.').next()?.parse().ok());
        Producer { major, is_rustc: name.contains("-rust-"), name }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// LLVM's major version, unless a vendor has put its own name there.
    pub fn major(&self) -> Option<u32> {
        self.major
    }

    /// Whether the version is one of [`LLVM_VERSIONS`].
    pub fn is_known(&self) -> bool {
        self.major.is_some_and(|major| LLVM_VERSIONS.contains(&major))
    }

    /// Whether a `dereferenceable` parameter is also sure not to be freed during the call.
    ///
    /// From LLVM 23 on it is not. Before, LLVM assumed so, and rustc therefore marked only
    /// references. Other compilers did not take that care: C++ may `delete this`.
    pub(crate) fn is_dereferenceable_throughout(&self) -> bool {
        self.is_rustc && self.major.is_some_and(|major| major < 23)
    }

    /// Names the version in an error, if it is not known.
    pub(crate) fn explain(&self, error: Error) -> Error {
        if self.is_known() || self.name.is_empty() {
            return error;
        }
        error.blame_version(&self.to_string())
    }
}

/// Sets the producer beside the known versions.
impl fmt::Display for Producer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, (oldest, newest)) = (&self.name, LLVM_VERSIONS.into_inner());
        write!(
            f,
            "this bitcode comes from `{name}`, and brine reads that of LLVM {oldest} to {newest}"
        )
    }
}
