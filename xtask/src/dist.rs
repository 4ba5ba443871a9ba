//! `cargo xtask dist`: an archive from which brine is installed without building it.

use crate::{Result, process, root};
use std::fs;
use std::path::Path;
use std::process::Command;

const DOCUMENTS: &[&str] = &["README.md", "LICENSE-APACHE", "LICENSE-MIT", "docs"];

/// Each shell, and the name that it wants for its script.
const COMPLETIONS: &[(&str, &str)] =
    &[("bash", "cargo-brine.bash"), ("fish", "cargo-brine.fish"), ("zsh", "_cargo-brine")];

pub fn run(folder: &Path) -> Result<()> {
    let brine = process::optimised_brine()?;
    let name = format!("brine-{}-{}", env!("CARGO_PKG_VERSION"), process::host()?);

    let staged = folder.join(format!("{name}.partial"));
    let contents = staged.join(&name);
    process::remove_folder(&staged)?;
    fs::create_dir_all(contents.join("completions"))?;
    fs::copy(&brine, contents.join("cargo-brine"))?;
    let documents = DOCUMENTS.iter().map(|name| root().join(name));
    process::run(Command::new("cp").arg("-R").args(documents).arg(&contents))?;
    for (shell, file) in COMPLETIONS {
        let script = process::output(Command::new(&brine).args(["completions", shell]))?;
        fs::write(contents.join("completions").join(file), script)?;
    }

    let file = format!("{name}.tar.gz");
    let mut tar = Command::new("tar");
    tar.args(["--create", "--gzip", "--owner=0", "--group=0", "--numeric-owner", "--sort=name"]);
    process::run(tar.args(["--file", &file, &name]).current_dir(&staged))?;
    fs::rename(staged.join(&file), folder.join(&file))?;
    process::remove_folder(&staged)?;
    let sum = process::output(Command::new("sha256sum").arg(&file).current_dir(folder))?;
    fs::write(folder.join(format!("{file}.sha256")), sum)?;
    println!("{}", folder.join(file).display());
    Ok(())
}
