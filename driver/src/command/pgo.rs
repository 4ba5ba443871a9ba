//! `cargo brine pgo COMMAND`: builds programs that count, runs them, and adds their counts to the profile.

use crate::args::{Args, Subcommand};
use crate::cargo::{Cargo, Display, print_status, supervise};
use crate::{Error, Result, pgo};
use std::process::ExitStatus;

/// `args` are those of the command that runs the programs. What they have counted is kept however
/// they end, since a server is usually stopped by a signal.
pub fn run(mut args: Args) -> Result<ExitStatus> {
    if args.options.affected {
        return Err(Error::new("`pgo` does not take `--affected`").help(Subcommand::Pgo.see_help()));
    } else if args.subcommand != Subcommand::Bench {
        args.default_to_release();
    }
    let cargo = Cargo::prepare(&args)?;
    let file = cargo.workspace.root().join(pgo::FILE_NAME);
    // The training may be long, so a damaged profile stops the command before it.
    file.exists().then(|| pgo::read(&file)).transpose()?;
    let status = supervise(&mut cargo.command(&args)?, None)?;
    cargo.account(&args)?;
    match pgo::counters::merge(&cargo.folders.counters(), &file)? {
        Some(profile) if !cargo.config.quiet => {
            let shown = file.strip_prefix(&args.cwd).unwrap_or(&file).display();
            let functions = pgo::functions(profile.function_count());
            print_status("Saved", &format!("{shown}, with counts for {functions}"), &args);
        }
        None if status.success() => Display::for_warnings().warn(&format!(
            "nothing was counted, so {} is as it was\n\
             help: only optimised code counts, in a program that runs on this machine",
            pgo::FILE_NAME
        )),
        _ => {}
    }
    Ok(status)
}
