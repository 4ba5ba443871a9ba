//! The settings that brine gives to Cargo's profiles, unless the user has decided them.

use std::path::Path;

/// Each key under `profile`, and its value.
const DEFAULTS: [(&str, bool); 3] = [
    // Cargo leaves this off because LLVM optimises small units worse, but brine sees the whole
    // program anyway. It applies to workspace members and path dependencies only.
    ("release.incremental", true),
    // Cargo builds build scripts and proc macros without debug information only while no target is
    // named, and brine always names one. With it they take a third longer.
    ("dev.build-override.debug", false),
    ("release.build-override.debug", false),
];

/// To go before the user's options. Cargo itself lets those, `CARGO_INCREMENTAL`, `build.incremental`
/// and the settings of derived profiles and of single packages override these.
pub fn cargo_options(workspace: &Path, cwd: &Path) -> Vec<String> {
    let files = cargo_config2::Walk::new(cwd).chain([workspace.join("Cargo.toml")]);
    // Cargo reports a file that cannot be read.
    let tables = files.filter_map(|file| std::fs::read_to_string(file).ok()?.parse().ok());
    let profiles: Vec<_> =
        tables.filter_map(|mut table: toml::Table| table.remove("profile")).collect();
    let is_decided = |key: &str| {
        let variable = format!("CARGO_PROFILE_{}", key.to_uppercase().replace(['.', '-'], "_"));
        let has_key = |table| key.split('.').try_fold(table, toml::Value::get).is_some();
        std::env::var_os(variable).is_some() || profiles.iter().any(has_key)
    };
    let open = DEFAULTS.into_iter().filter(|(key, _)| !is_decided(key));
    open.flat_map(|(key, value)| ["--config".into(), format!("profile.{key}={value}")]).collect()
}
