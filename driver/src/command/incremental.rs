//! Turns on rustc's incremental mode in the release profile, unless the user has decided.
//!
//! Cargo leaves it off there because LLVM optimises small units worse; brine sees the whole program
//! anyway. Cargo applies it to workspace members and path dependencies only.

use std::path::Path;

/// To go before the user's options. Cargo itself lets those, `CARGO_INCREMENTAL`, `build.incremental`
/// and the settings of derived profiles and of single packages override it.
pub fn cargo_options(workspace: &Path, cwd: &Path) -> &'static [&'static str] {
    // Cargo reports a file that cannot be read.
    let decides = |file: &Path| {
        let table = std::fs::read_to_string(file).ok()?.parse::<toml::Table>().ok()?;
        table.get("profile")?.get("release")?.get("incremental").map(drop)
    };
    let mut files = cargo_config2::Walk::new(cwd).chain([workspace.join("Cargo.toml")]);
    let is_decided = std::env::var_os("CARGO_PROFILE_RELEASE_INCREMENTAL").is_some()
        || files.any(|file| decides(&file).is_some());
    if is_decided { &[] } else { &["--config", "profile.release.incremental=true"] }
}
