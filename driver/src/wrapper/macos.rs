//! What rustc does around a link for macOS, and brine does in its place.

use super::rustc_args::RustcArgs;
use crate::c_library::SDK_VAR;
use crate::session::{PROGRAM_NAME_VAR, Session};
use std::path::{Path, PathBuf};
use std::process::Command;

/// `found` is the SDK that the command has found. Cargo's `[env]` table may name one too.
pub fn take_over(rustc: &mut Command, unit: &RustcArgs, session: &Session, found: Option<&Path>) {
    let named = std::env::var_os(SDK_VAR).filter(|_| found.is_none());
    let named = named.filter(|folder| !folder.is_empty()).map(PathBuf::from);
    if let Some(folder) = &named {
        rustc.arg(format!("-Clink-arg=--sysroot={}", folder.display()));
    }
    // Unless this names a folder, rustc warns that it cannot run `xcrun`.
    rustc.env(SDK_VAR, found.or(named.as_deref()).unwrap_or(&session.build_dir));

    // rustc would strip the finished image with a tool of its own. It makes a `packed` `.dSYM`
    // first, which therefore survives.
    let keeps_debug_file = unit.codegen("split-debuginfo") == Some("packed");
    let option = match (unit.codegen("strip"), keeps_debug_file) {
        (Some("symbols"), true) => Some("-x"),
        (Some("symbols"), false) => Some("-s"),
        (Some("debuginfo"), false) => Some("-S"),
        _ => None,
    };
    rustc.arg("-Cstrip=none").args(option.map(|option| format!("-Clink-arg=-Wl,{option}")));
    let program = std::env::var_os("CARGO_BIN_NAME").filter(|_| !unit.is_test);
    rustc.envs(program.map(|name| (PROGRAM_NAME_VAR, name)));
}
