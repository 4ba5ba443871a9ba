//! How each crate's [`CrateRecord`] gets from the rustc wrapper to the linker.
//!
//! The rustc wrapper leaves a record beside each rlib, where it lasts as long as cargo finds the
//! rlib fresh. The record of the crate being linked travels in the environment instead, since a
//! doctest has no lasting folder.

use crate::{Error, Result};
use brine_compiler::CrateRecord;
use std::path::{Path, PathBuf};
use std::process::Command;

const FINAL_CRATE_VAR: &str = "BRINE_FINAL_CRATE";

/// The record for one of the linker's inputs. An object belongs to the crate being linked.
/// Archives that brine did not build, such as the standard library's, have none.
pub fn of_input(path: &Path) -> Result<Option<CrateRecord>> {
    match path.extension().and_then(|extension| extension.to_str()) {
        Some("o") => of_final_crate(),
        Some("rlib") => of_rlib(path),
        _ => Ok(None),
    }
}

/// The record of the crate being linked, unless rustc ran without the wrapper.
pub fn of_final_crate() -> Result<Option<CrateRecord>> {
    let Ok(text) = std::env::var(FINAL_CRATE_VAR) else { return Ok(None) };
    serde_json::from_str(&text)
        .map_err(|cause| Error::new(format!("`{FINAL_CRATE_VAR}` is damaged: {cause}")))
}

fn of_rlib(rlib: &Path) -> Result<Option<CrateRecord>> {
    let path = record_path(rlib);
    match std::fs::read(&path) {
        Ok(bytes) => serde_json::from_slice(&bytes).map_err(|cause| {
            Error::io("read", &path, cause).help("run `cargo brine clean` and build again")
        }),
        Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => Ok(None),
        Err(cause) => Err(Error::io("read", &path, cause)),
    }
}

/// Leaves the record for [`of_input`] to find by `rlib`.
pub fn write_beside(record: &CrateRecord, rlib: &Path) -> Result<()> {
    let path = record_path(rlib);
    std::fs::write(&path, to_json(record)).map_err(|cause| Error::io("write", &path, cause))
}

/// Makes this the final crate of any link that `command` starts.
pub fn pass_to(record: &CrateRecord, command: &mut Command) {
    command.env(FINAL_CRATE_VAR, to_json(record));
}

fn to_json(record: &CrateRecord) -> String {
    serde_json::to_string(record).expect("a record is plain data")
}

fn record_path(rlib: &Path) -> PathBuf {
    rlib.with_extension("brine")
}
