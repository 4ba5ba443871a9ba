//! From the linker's argument list to the written file.

use crate::report::Reporter;
use crate::settings::Settings;
use crate::{Error, Result};
use std::ffi::OsString;
use std::path::Path;

/// Compiles and links as rustc's linker arguments ask. `@file` arguments are not yet expanded.
pub fn run(_args: Vec<OsString>, _settings: &Settings, _reporter: &Reporter) -> Result<()> {
    Err(Error::new("this build of brine has no compiler"))
}

/// Repeats the link that was saved in `folder`.
pub fn replay(_folder: &Path, _settings: &Settings, _reporter: &Reporter) -> Result<()> {
    Err(Error::new("this build of brine has no compiler"))
}
