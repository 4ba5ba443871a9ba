//! Starting cargo, brine and other programs.

use crate::{Result, root};
use std::fmt;
use std::io::{BufRead, BufReader, Seek};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};

/// Names the `cargo-brine` to test or measure, in place of a build of this checkout.
pub const BRINE_VAR: &str = "BRINE_UNDER_TEST";

/// A program ran and reported failure.
#[derive(Debug)]
pub struct Failed {
    command: String,
    pub status: ExitStatus,
}

impl fmt::Display for Failed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` failed ({})", self.command, self.status)
    }
}

impl std::error::Error for Failed {}

pub fn cargo() -> Command {
    Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()))
}

/// Builds brine with optimisation, and returns its executable, unless one is named already.
pub fn optimised_brine() -> Result<PathBuf> {
    if let Some(named) = std::env::var_os(BRINE_VAR) {
        return Ok(std::path::absolute(named)?);
    }
    let mut build = cargo();
    build.args(["build", "--release", "--locked", "--package", "cargo-brine"]).current_dir(root());
    executables(&mut build)?.pop().ok_or_else(|| "cargo built no `cargo-brine`".into())
}

/// Runs a `build` command of cargo or brine, and returns the programs that it made.
pub fn executables(build: &mut Command) -> Result<Vec<PathBuf>> {
    read_messages(build.arg("--message-format=json-render-diagnostics"))
}

/// Shows none of rustc's warnings, and the rest of what the command says only if it fails.
pub fn executables_quietly(build: &mut Command) -> Result<Vec<PathBuf>> {
    let mut log = tempfile::tempfile()?;
    let programs = read_messages(build.arg("--message-format=json").stderr(log.try_clone()?));
    if programs.is_err() {
        log.rewind()?;
        std::io::copy(&mut log, &mut std::io::stderr())?;
    }
    programs
}

fn read_messages(build: &mut Command) -> Result<Vec<PathBuf>> {
    build.stdout(Stdio::piped());
    let mut child = build.spawn().map_err(|cause| cannot_start(build, cause))?;
    let mut programs = Vec::new();
    for line in BufReader::new(child.stdout.take().expect("it is piped")).split(b'\n') {
        let line = line?;
        match serde_json::from_slice::<serde_json::Value>(&line) {
            Ok(message) if message["message"]["level"] == "error" => {
                eprint!("{}", message["message"]["rendered"].as_str().unwrap_or_default());
            }
            Ok(message) => programs.extend(message["executable"].as_str().map(PathBuf::from)),
            Err(_) => println!("{}", String::from_utf8_lossy(&line)),
        }
    }
    check(build, child.wait()?)?;
    programs.sort();
    Ok(programs)
}

pub fn run(command: &mut Command) -> Result<()> {
    let status = command.status().map_err(|cause| cannot_start(command, cause))?;
    check(command, status)
}

/// Runs a command that must succeed, and returns its standard output.
pub fn output(command: &mut Command) -> Result<Vec<u8>> {
    output_with_status(command, 0)
}

/// The same for a command that must end with this status.
pub fn output_with_status(command: &mut Command, expected: i32) -> Result<Vec<u8>> {
    let output = command.stderr(Stdio::inherit()).output();
    let output = output.map_err(|cause| cannot_start(command, cause))?;
    if output.status.code() != Some(expected) {
        return Err(failed(command, output.status).into());
    }
    Ok(output.stdout)
}

/// What `rustc -vV` prints.
pub fn toolchain() -> Result<String> {
    Ok(String::from_utf8(output(Command::new("rustc").arg("-vV"))?)?)
}

/// What follows this name in [`toolchain`].
pub fn toolchain_field(name: &str) -> Result<String> {
    let toolchain = toolchain()?;
    let value = toolchain.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
    Ok(value.ok_or(format!("rustc does not name its {name}"))?.to_owned())
}

pub fn host() -> Result<String> {
    toolchain_field("host")
}

pub fn remove_folder(path: &Path) -> Result<()> {
    if path.exists() {
        std::fs::remove_dir_all(path)
            .map_err(|cause| format!("cannot remove `{}`: {cause}", path.display()))?;
    }
    Ok(())
}

fn check(command: &Command, status: ExitStatus) -> Result<()> {
    if status.success() { Ok(()) } else { Err(failed(command, status).into()) }
}

fn failed(command: &Command, status: ExitStatus) -> Failed {
    let program = Path::new(command.get_program()).file_name();
    let words = program.into_iter().chain(command.get_args().take(1));
    let command = words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
    Failed { command, status }
}

fn cannot_start(command: &Command, cause: std::io::Error) -> String {
    format!("cannot run `{}`: {cause}", command.get_program().display())
}
