//! What the configuration says about one target, under its name and under each `cfg(..)` that fits.

use super::Sources;
use crate::args::Args;
use crate::platforms::{self, short_name};
use crate::programs::answer;
use cargo_metadata::cargo_platform::{Cfg, CfgExpr};
use std::path::{Path, PathBuf};

pub struct TargetConfig {
    /// What rustc gets after `--target`.
    pub argument: String,
    /// The name of its folder, and of its table in the configuration.
    pub name: String,
    pub rustflags: Vec<String>,
    pub rustdocflags: Vec<String>,
    pub linker: Option<PathBuf>,
    /// The runner's program.
    pub runner: Option<PathBuf>,
}

impl TargetConfig {
    /// Brine need not support the target, nor rustc know it.
    pub fn load(argument: &str, sources: &Sources, rustc: &Path, args: &Args) -> Self {
        let name = short_name(argument);
        let conditions = sources.names(&["target"]).into_iter().filter(|n| n.starts_with("cfg("));
        let conditions: Vec<_> = conditions.collect();
        // The flags decide which conditions hold, and those add flags. Cargo goes round twice, and
        // then keeps the flags that it has.
        let (mut tables, mut flags) = (vec![name], find_flags("rustflags", &[name], sources));
        for is_last in [false, true].into_iter().filter(|_| !conditions.is_empty()) {
            let cfg = cfg(rustc, argument, &flags, &args.cwd);
            tables.truncate(1);
            tables.extend(conditions.iter().filter(|key| CfgExpr::matches_key(key, &cfg)));
            let new_flags = find_flags("rustflags", &tables, sources);
            if is_last || new_flags == flags {
                break;
            }
            flags = new_flags;
        }
        Self {
            argument: argument.to_owned(),
            name: name.to_owned(),
            rustflags: flags,
            rustdocflags: find_flags("rustdocflags", &tables, sources),
            linker: tables.iter().find_map(|name| sources.program(&["target", name, "linker"])),
            runner: (tables.iter())
                .find_map(|name| sources.program_of_command(&["target", name, "runner"])),
        }
    }
}

/// The first of cargo's four places that has any. `tables` are those under `target` that apply.
fn find_flags(key: &str, tables: &[&str], sources: &Sources) -> Vec<String> {
    let variable = key.to_uppercase();
    if let Ok(text) = std::env::var(format!("CARGO_ENCODED_{variable}")) {
        return text.split('\x1f').filter(|_| !text.is_empty()).map(str::to_owned).collect();
    }
    if let Ok(text) = std::env::var(variable) {
        let words = text.split(' ').map(str::trim);
        return words.filter(|word| !word.is_empty()).map(str::to_owned).collect();
    }
    let flags = tables.iter().flat_map(|name| sources.words(&["target", name, key]));
    let flags: Vec<_> = flags.collect();
    if flags.is_empty() { sources.words(&["build", key]) } else { flags }
}

/// Whatever keeps rustc from answering, cargo will report.
fn cfg(rustc: &Path, target: &str, flags: &[String], cwd: &Path) -> Vec<Cfg> {
    let mut question = platforms::query(target, rustc);
    // Cargo asks about this crate type too, which hides a target's default of `crt-static`.
    question.args(["--print=cfg", "--crate-type=proc-macro"]);
    let text = answer(question.args(flags).arg("-Wwarnings").current_dir(cwd)).unwrap_or_default();
    text.lines().filter(|&line| line != "proc_macro").filter_map(|line| line.parse().ok()).collect()
}
