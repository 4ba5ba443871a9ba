//! Has cargo judge the user's arguments before brine adds its own.
//!
//! Cargo's complaint about a command line repeats that line, and knows nothing of brine's options.

use crate::args::{Args, Subcommand, did_you_mean, own_options};
use crate::programs::cargo_program;
use std::ffi::OsString;
use std::process::{Command, ExitStatus, Stdio};

/// How cargo and nextest exit if they do not understand their command line.
const USAGE_ERRORS: [i32; 2] = [1, 2];

/// Every command of cargo's that builds takes these.
const USUAL: &[&str] =
    &["--locked", "--message-format=json", "--offline", "--quiet", "--release", "-q"];

pub struct Misuse {
    /// Without the leading `error: `.
    pub message: String,
    pub status: ExitStatus,
}

/// `typed` is the command that the user gave, such as `watch`.
pub fn check(typed: Subcommand, args: &Args) -> Result<(), Misuse> {
    // The commonest lines need not wait for a process.
    let is_usual = |word: &OsString| {
        let is_for_tests = args.subcommand == Subcommand::Test && word == "--no-run";
        args.subcommand != Subcommand::Nextest && USUAL.iter().any(|it| word == it) || is_for_tests
    };
    if args.cargo.iter().all(is_usual) {
        return Ok(());
    }
    let mut cargo = Command::new(cargo_program());
    match args.subcommand {
        // Cargo does not look at another program's arguments.
        Subcommand::Nextest => cargo.arg(args.cargo_command()).args(&args.cargo).arg("--help"),
        // It checks the whole line, and then only prints its version.
        _ => cargo.args(["--version", args.cargo_command()]).args(&args.cargo),
    };
    cargo.env("CARGO_TERM_COLOR", "never");
    // Any other failure will come again in the real run.
    let Ok(output) = cargo.current_dir(&args.cwd).stdin(Stdio::null()).output() else {
        return Ok(());
    };
    if !output.status.code().is_some_and(|code| USAGE_ERRORS.contains(&code)) {
        return Ok(());
    }
    let text = String::from_utf8_lossy(&output.stderr);
    let paragraphs = text.split("\n\n").filter(|paragraph| {
        !paragraph.contains("Usage:") && !paragraph.contains("For more information")
    });
    let mut paragraphs: Vec<_> = paragraphs.map(|paragraph| paragraph.trim().to_owned()).collect();
    let unexpected =
        text.split_once("unexpected argument '").and_then(|(_, r)| r.split('\'').next());
    if let Some(tip) = unexpected.and_then(|word| did_you_mean(word, own_options(typed))) {
        paragraphs.truncate(1);
        paragraphs.push(format!("help: {tip}"));
    }
    paragraphs.push(format!("help: {}", typed.see_help()));
    let message = paragraphs
        .join("\n")
        .trim_start_matches("error: ")
        .replace("  tip: ", "tip: ")
        .replace("\ntip: ", "\nhelp: ");
    Err(Misuse { message, status: output.status })
}
