//! Finds the programs that brine runs, and asks them questions.

use crate::{Error, Result};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

/// What a program prints, unless it cannot be run or fails.
pub fn answer(question: &mut Command) -> Option<String> {
    let output = question.env("LC_ALL", "C").stdin(Stdio::null()).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim_end().to_owned())
}

/// Returns only if the program cannot be started.
pub fn replace_process(command: &mut Command) -> Error {
    let cause = command.exec();
    Error::io("run", command.get_program().as_ref(), cause)
}

/// The file that a program's path or bare name stands for.
pub fn locate(program: &Path) -> Option<PathBuf> {
    if program.components().count() != 1 {
        return program.is_file().then(|| program.into());
    }
    let path = std::env::var_os("PATH")?;
    std::env::split_paths(&path).map(|folder| folder.join(program)).find(|file| file.is_file())
}

/// The cargo that called brine, or else the one on `PATH`.
pub fn cargo_program() -> PathBuf {
    std::env::var_os("CARGO").filter(|_| !is_called_as_cargo()).unwrap_or("cargo".into()).into()
}

/// Whether `CARGO` names brine, so that tools and scripts call it in cargo's place.
pub fn is_called_as_cargo() -> bool {
    let Some(cargo) = std::env::var_os("CARGO").map(PathBuf::from) else { return false };
    cargo.ends_with("cargo-brine")
        || cargo.canonicalize().is_ok_and(|real| own_executable().is_ok_and(|own| own == real))
}

/// Found once, since Linux forgets the path when a new brine is installed over a running one.
pub fn own_executable() -> Result<&'static Path> {
    static FOUND: LazyLock<std::io::Result<PathBuf>> = LazyLock::new(std::env::current_exe);
    FOUND
        .as_deref()
        .map_err(|cause| Error::new(format!("cannot find brine's own executable: {cause}")))
}
