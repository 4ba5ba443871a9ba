//! `cargo xtask test`: the set-up that the tests need, and then all of them.

use crate::{Result, process, root};
use std::ffi::OsString;
use std::process::Command;

/// The programs that tests use as partners and judges, each with its Debian package.
const TOOLS: &[(&str, &str)] = &[
    ("cc", "gcc"),
    ("c++", "g++"),
    ("readelf", "binutils"),
    ("objdump", "binutils"),
    ("script", "bsdutils"),
];

pub fn run(flags: &[OsString]) -> Result<()> {
    install_tools()?;
    for project in ["tests/probes", "tests/workloads"] {
        let mut fetch = process::cargo();
        process::run(fetch.args(["fetch", "--locked"]).current_dir(root().join(project)))?;
    }
    let brine = process::optimised_brine()?;
    let mut test = process::cargo();
    test.args(["test", "--workspace", "--locked", "--no-fail-fast"]).args(flags);
    process::run(test.env(process::BRINE_VAR, brine).current_dir(root()))
}

/// Installs what is missing where that needs no password. Elsewhere it says what to install, and
/// the tests that lack a tool are skipped.
fn install_tools() -> Result<()> {
    let mut packages: Vec<_> =
        TOOLS.iter().filter(|(program, _)| !is_on_path(program)).map(|tool| tool.1).collect();
    packages.dedup();
    if packages.is_empty() {
        return Ok(());
    }
    let is_root = process::output(Command::new("id").arg("-u"))? == b"0\n";
    if is_root && is_on_path("apt-get") {
        let apt = |args: &[&str]| {
            process::run(
                Command::new("apt-get").args(args).env("DEBIAN_FRONTEND", "noninteractive"),
            )
        };
        let install = [&["install", "-y", "-qq", "--no-install-recommends"], &*packages].concat();
        match apt(&["update", "-qq"]).and_then(|()| apt(&install)) {
            Ok(()) => return Ok(()),
            Err(error) => eprintln!("warning: {error}"),
        }
    }
    eprintln!("warning: some tests need these Debian packages: {}", packages.join(" "));
    Ok(())
}

fn is_on_path(program: &str) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path).any(|folder| folder.join(program).is_file())
}
