//! What a build script printed, which cargo keeps beside the script's `OUT_DIR`.

use std::path::{Path, PathBuf};

pub struct ScriptOutput(String);

impl ScriptOutput {
    /// Since 1.100 cargo keeps it in a folder of its own.
    pub fn path(out_dir: &Path) -> PathBuf {
        let [new, old] = ["run/stdout", "output"].map(|name| out_dir.with_file_name(name));
        if new.exists() { new } else { old }
    }

    pub fn read(out_dir: &Path) -> Option<Self> {
        Some(Self(String::from_utf8_lossy(&std::fs::read(Self::path(out_dir)).ok()?).into()))
    }

    /// The rest of each instruction that starts with `start`, after either `cargo:` or `cargo::`.
    pub fn after<'s>(&'s self, start: &'s str) -> impl Iterator<Item = &'s str> {
        let instructions = self.0.lines().filter_map(|line| line.trim().strip_prefix("cargo:"));
        instructions.filter_map(move |rest| rest.trim_start_matches(':').strip_prefix(start))
    }
}
