//! What the command tells the wrapper and linker processes that cargo starts beneath it.
//!
//! Under plain cargo there is no command, and the wrapper makes a session for its own crate's link.

use crate::c_library::CLibraryPaths;
use crate::cache::CacheSettings;
use crate::pgo::Pgo;
use crate::settings::Settings;
use crate::{Error, Result};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;

const SESSION_VAR: &str = "BRINE_SESSION";
const CHECK_SESSION_VAR: &str = "BRINE_CHECK_SESSION";

/// Holds a digest of the flags that the wrapper adds. Every crate depends on it.
pub const FLAGS_KEY_VAR: &str = "BRINE_FLAGS";
/// Says whether remarks or `explain` need line tables. The workspace's own crates depend on it.
pub const LINES_KEY_VAR: &str = "BRINE_LINES";
/// Holds a digest of brine's executable and settings. Every linked crate depends on it.
pub const LINK_KEY_VAR: &str = "BRINE_LINK";
/// Names to the linker the compiler that cargo uses, which serves as its assembler.
pub const RUSTC_VAR: &str = "BRINE_RUSTC";
/// Tells the linker the target, which its arguments do not.
pub const TARGET_VAR: &str = "BRINE_TARGET";

/// The name under which cargo will offer the program that is being linked.
pub const PROGRAM_NAME_VAR: &str = "BRINE_PROGRAM_NAME";

#[derive(Debug, Serialize, Deserialize)]
pub struct Session {
    pub settings: Settings,
    /// The workspace's root.
    pub workspace: PathBuf,
    /// Where this build's cargo has rustc write. Any other folder belongs to a nested cargo.
    pub build_dir: PathBuf,
    /// brine's executable, under the name that makes it a linker.
    pub linker: PathBuf,
    pub user_wrapper: Option<PathBuf>,
    pub user_rustdoc: Option<PathBuf>,
    /// The rustflags that cargo withholds from build scripts and proc macros only because brine
    /// passed `--target`.
    pub host_flags: Vec<String>,
    /// The rustdocflags that it withholds from a proc macro's doctests for the same reason.
    pub host_doc_flags: Vec<String>,
    pub added_incremental: Option<AddedIncremental>,
    pub pgo: Option<Pgo>,
    /// The crates that the user leaves to rustc, with `_` for each `-`.
    pub rustc_codegen: Vec<String>,
    /// By target.
    pub c_libraries: BTreeMap<String, CLibraryPaths>,
    /// Where the command listens for reports.
    pub socket: PathBuf,
}

/// What `check` and `clippy` tell their wrapper.
#[derive(Serialize, Deserialize)]
pub struct CheckSession {
    pub cache: CacheSettings,
    pub user_wrapper: Option<PathBuf>,
}

impl CheckSession {
    pub fn inherited() -> Option<Self> {
        serde_json::from_str(&std::env::var(CHECK_SESSION_VAR).ok()?).ok()
    }

    /// Fails if a path is not Unicode.
    pub fn as_variable(&self) -> Option<(&'static str, String)> {
        Some((CHECK_SESSION_VAR, serde_json::to_string(self).ok()?))
    }
}

/// The packages that plain cargo would not build incrementally, though brine's cargo does.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct AddedIncremental {
    /// Without a list, all.
    pub only: Option<Vec<String>>,
    pub except: Vec<String>,
}

impl AddedIncremental {
    pub fn covers(&self, package: &String) -> bool {
        self.only.as_ref().is_none_or(|only| only.contains(package))
            && !self.except.contains(package)
    }
}

impl Session {
    /// The session of the `cargo brine` above this process, if there is one.
    pub fn inherited() -> Result<Option<Self>> {
        let Ok(text) = std::env::var(SESSION_VAR) else { return Ok(None) };
        serde_json::from_str(&text).map_err(|cause| {
            Error::new(format!("cannot understand `{SESSION_VAR}`: {cause}"))
                .help("if brine was replaced during the build, run the build again")
        })
    }

    /// Whether the package that cargo has started this process for lies in the workspace.
    pub fn is_in_workspace(&self) -> bool {
        let package = std::env::var_os("CARGO_MANIFEST_DIR").map(PathBuf::from);
        package.is_some_and(|folder| folder.starts_with(&self.workspace))
    }

    pub fn pass_to(&self, command: &mut Command) -> Result<()> {
        let text = serde_json::to_string(self)
            .map_err(|cause| Error::new(format!("cannot pass the settings to cargo: {cause}")))?;
        command.env(SESSION_VAR, text);
        Ok(())
    }
}
