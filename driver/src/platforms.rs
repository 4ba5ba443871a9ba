//! Finds the platform that a target stands for, as cargo or rustc names it after `--target`.
//!
//! A built-in target goes by its name. A custom one goes by what rustc makes of its JSON file.

use crate::{Error, Result};
use brine_platform::{Platform, Refusal, SUPPORTED, Specification};
use serde_json::{Map, Value};
use std::path::Path;
use std::process::{Command, Stdio};

/// The error says why brine does not support the target. `rustc` runs only for a custom one.
pub fn find(target: &str, rustc: &Path) -> Result<Platform> {
    if let Some(platform) = Platform::named(target) {
        return Ok(platform);
    }
    let problem = format!("brine does not support the target `{target}`");
    if !is_custom(target) {
        let supported: Vec<_> = SUPPORTED.iter().map(|platform| platform.name).collect();
        return Err(Error::new(problem).help(format!(
            "it supports {}; build other targets with plain cargo",
            supported.join(", ")
        )));
    }
    let specification = specification(target, rustc)?;
    Platform::of_specification(&specification).map_err(|Refusal { key, reason }| {
        let value = specification.get(&key).map_or("not set".into(), |value| format!("`{value}`"));
        Error::new(format!("{problem}, whose `{key}` is {value}: {reason}"))
            .help("change that key, or build this target with plain cargo")
    })
}

/// Whether the target is a JSON file, named by its path or found through `RUST_TARGET_PATH`.
pub fn is_custom(target: &str) -> bool {
    let folders = std::env::var_os("RUST_TARGET_PATH").unwrap_or_default();
    let has_file = |folder: &Path| folder.join(format!("{target}.json")).is_file();
    target.ends_with(".json")
        || (!folders.is_empty() && std::env::split_paths(&folders).any(|folder| has_file(&folder)))
}

/// What cargo calls the target's folder and its table in the configuration. For a JSON file, that is
/// the file's stem.
pub fn short_name(target: &str) -> &str {
    let stem = Path::new(target).file_stem().and_then(|stem| stem.to_str());
    stem.filter(|_| target.ends_with(".json")).unwrap_or(target)
}

/// A run of rustc that only prints something about the target.
pub fn query(target: &str, rustc: &Path) -> Command {
    let mut query = Command::new(rustc);
    query.args(["--target", target]);
    if is_custom(target) {
        // Whether the user's own build may name such a target is for cargo to say.
        query.arg("-Zunstable-options").env("RUSTC_BOOTSTRAP", "1");
    }
    query
}

fn specification(target: &str, rustc: &Path) -> Result<Specification> {
    let output = query(target, rustc).arg("--print=target-spec-json").stdin(Stdio::null()).output();
    let output = output.map_err(|cause| Error::io("run", rustc, cause))?;
    let keys: Map<String, Value> = serde_json::from_slice(&output.stdout).map_err(|_| {
        let complaint = String::from_utf8_lossy(&output.stderr);
        Error::io("use the target", target.as_ref(), complaint.trim().trim_start_matches("error: "))
    })?;
    let text = |value: Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    Ok(keys.into_iter().map(|(key, value)| (key, text(value))).collect())
}
