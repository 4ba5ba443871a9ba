//! `cargo xtask build` and `watch`: brine's commands of those names, without installing brine.

use crate::{Result, process, root};
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::Command;

pub fn run(flags: &[OsString]) -> Result<()> {
    let mut build = brine("build", flags)?;
    if has(flags, &["--message-format"]) {
        return process::run(&mut build);
    }
    for program in process::executables(&mut build)? {
        println!("{}", program.display());
    }
    Ok(())
}

/// brine takes this process's place, so that every signal reaches it.
pub fn watch(args: &[OsString]) -> Result<()> {
    Err(format!("cannot run brine: {}", brine("watch", args)?.exec()).into())
}

fn brine(subcommand: &str, args: &[OsString]) -> Result<Command> {
    let mut brine = Command::new(process::optimised_brine()?);
    brine.arg(subcommand);
    if !has(args, &["--manifest-path", "-p", "--package", "--workspace"]) {
        brine.arg("--manifest-path").arg(root().join("examples/hello/Cargo.toml"));
    }
    brine.args(args);
    Ok(brine)
}

fn has(args: &[OsString], names: &[&str]) -> bool {
    let mut flags = args.iter().take_while(|arg| *arg != "--");
    flags.any(|flag| names.iter().any(|name| flag.to_string_lossy().starts_with(name)))
}
