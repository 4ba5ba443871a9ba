//! `cargo xtask build`: `cargo brine build` without installing brine.

use crate::{Result, process, root};
use std::ffi::OsString;
use std::process::Command;

pub fn run(flags: &[OsString]) -> Result<()> {
    let has = |names: &[&str]| {
        flags.iter().any(|flag| names.iter().any(|name| flag.to_string_lossy().starts_with(name)))
    };
    let mut build = Command::new(process::optimised_brine()?);
    build.arg("build").args(flags);
    if !has(&["--manifest-path", "-p", "--package", "--workspace"]) {
        build.arg("--manifest-path").arg(root().join("examples/hello/Cargo.toml"));
    }
    if has(&["--message-format"]) {
        return process::run(&mut build);
    }
    for program in process::executables(&mut build)? {
        println!("{}", program.display());
    }
    Ok(())
}
