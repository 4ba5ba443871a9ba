//! Finds the platform that a target stands for, as cargo or rustc names it after `--target`.

use crate::{Error, Result};
use brine_platform::{Platform, SUPPORTED};
use std::path::Path;

/// The error says why brine does not support the target.
pub fn find(target: &str, _rustc: &Path) -> Result<Platform> {
    Platform::named(target).ok_or_else(|| {
        let supported: Vec<_> = SUPPORTED.iter().map(|platform| platform.name).collect();
        Error::new(format!("brine does not support the target `{target}`")).help(format!(
            "it supports {}; build other targets with plain cargo",
            supported.join(", ")
        ))
    })
}

/// What cargo calls the target's folder and its table in the configuration. For a custom target,
/// which is a file, that is the file's stem.
pub fn short_name(target: &str) -> &str {
    let stem = Path::new(target).file_stem().and_then(|stem| stem.to_str());
    stem.filter(|_| target.ends_with(".json")).unwrap_or(target)
}
