//! `cargo xtask bootstrap`: brine builds brine, and that brine must build the same bytes again.

use crate::{Result, process, root};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

pub fn run() -> Result<()> {
    let second = build_with(&process::optimised_brine()?, "second")?;
    let third = build_with(&second, "third")?;
    let (names, bytes) =
        (format!("`{}` and `{}`", second.display(), third.display()), fs::read(second)?);
    if bytes != fs::read(third)? {
        return Err(format!("{names} differ").into());
    }
    println!("{names} are the same {} bytes", bytes.len());
    Ok(())
}

/// Each stage is built in the same place, since paths reach the program, and from nothing, since a
/// cache would hand one stage the other's code.
fn build_with(brine: &Path, stage: &str) -> Result<PathBuf> {
    let folder = root().join("target/bootstrap");
    let target_dir = folder.join("build");
    process::remove_folder(&target_dir)?;
    let mut build = Command::new(brine);
    build.args(["build", "--release", "--locked", "--package", "cargo-brine", "--target-dir"]);
    build.env("BRINE_CACHE_SIZE", "0");
    let built = process::executables(build.arg(target_dir).current_dir(root()))?;
    let kept = folder.join(stage).join("cargo-brine");
    fs::create_dir_all(folder.join(stage))?;
    fs::copy(built.first().ok_or("brine built no `cargo-brine`")?, &kept)?;
    Ok(kept)
}
