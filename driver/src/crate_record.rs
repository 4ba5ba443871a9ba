//! What the linker needs to know about a crate but cannot read from its bitcode.
//!
//! The rustc wrapper leaves a record beside each rlib, where it lasts as long as cargo finds the
//! rlib fresh. The record of the crate being linked travels in the environment instead, since a
//! doctest has no lasting folder.

use crate::{Error, Result};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
use std::process::Command;

const FINAL_CRATE_VAR: &str = "BRINE_FINAL_CRATE";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CrateRecord {
    pub name: String,
    pub opt_level: OptLevel,
    pub debuginfo: DebugInfo,
    /// The phases that rustc's options switch off. Links that were saved earlier name none.
    #[serde(default)]
    pub disabled_phases: Vec<String>,
    /// Whether `-Clink-dead-code` is on. Links that were saved earlier do not say.
    #[serde(default)]
    pub keeps_dead_code: bool,
    /// Where rustc ran, which is what the paths in assembly text are relative to. Links that were
    /// saved earlier name none.
    #[serde(default)]
    pub folder: Option<String>,
}

/// The values of `-Copt-level`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum OptLevel {
    O0,
    O1,
    O2,
    O3,
    Size,
    MinSize,
}

/// The values of `-Cdebuginfo`, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum DebugInfo {
    None,
    LineTables,
    Limited,
    Full,
}

impl CrateRecord {
    /// The record for one of the linker's inputs. An object belongs to the crate being linked.
    /// Archives that brine did not build, such as the standard library's, have none.
    pub fn of_input(path: &Path) -> Result<Option<Self>> {
        match path.extension().and_then(|extension| extension.to_str()) {
            Some("o") => Self::of_final_crate(),
            Some("rlib") => Self::of_rlib(path),
            _ => Ok(None),
        }
    }

    /// The record of the crate being linked, unless rustc ran without the wrapper.
    pub fn of_final_crate() -> Result<Option<Self>> {
        let Ok(text) = std::env::var(FINAL_CRATE_VAR) else { return Ok(None) };
        serde_json::from_str(&text)
            .map_err(|cause| Error::new(format!("`{FINAL_CRATE_VAR}` is damaged: {cause}")))
    }

    fn of_rlib(rlib: &Path) -> Result<Option<Self>> {
        let path = record_path(rlib);
        match std::fs::read(&path) {
            Ok(bytes) => serde_json::from_slice(&bytes).map_err(|cause| {
                Error::io("read", &path, cause).help("run `cargo brine clean` and build again")
            }),
            Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => Ok(None),
            Err(cause) => Err(Error::io("read", &path, cause)),
        }
    }

    /// Leaves the record for [`Self::of_input`] to find by `rlib`.
    pub fn write_beside(&self, rlib: &Path) -> Result<()> {
        let path = record_path(rlib);
        std::fs::write(&path, self.to_json()).map_err(|cause| Error::io("write", &path, cause))
    }

    /// Makes this the final crate of any link that `command` starts.
    pub fn pass_to(&self, command: &mut Command) {
        command.env(FINAL_CRATE_VAR, self.to_json());
    }

    fn to_json(&self) -> String {
        serde_json::to_string(self).expect("a record is plain data")
    }
}

fn record_path(rlib: &Path) -> PathBuf {
    rlib.with_extension("brine")
}
