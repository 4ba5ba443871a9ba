//! Debian's packages. They are installed only where that needs no password, and none is removed.

use super::{EMULATORS, is_on_path};
use crate::{Result, process};
use brine_machines::unpacked_programs;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};

/// Starts the emulator of the same name from the unpacked packages.
const LAUNCHER: &str = r#"#!/bin/sh
files=$(dirname "$0")/../files
for folder in "$files"/usr/lib/*-linux-gnu "$files"/lib/*-linux-gnu; do
    export LD_LIBRARY_PATH="$folder${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
done
exec "$files/usr/bin/$(basename "$0")" -L "$files/usr/share/qemu" -L "$files/usr/share/seabios" \
    -L "$files/usr/lib/ipxe/qemu" "$@"
"#;

pub fn install(packages: &[&str]) -> Result<()> {
    if packages.is_empty() {
        return Ok(());
    }
    update(packages)?;
    process::run(apt_install(packages).arg("--no-remove"))
}

/// Debian's emulators would push out a newer `qemu-utils`, so beside one they are only unpacked.
pub fn install_emulators(packages: &[&str]) -> Result<()> {
    if packages.is_empty() {
        return Ok(());
    }
    update(packages)?;
    let mut trial = apt_install(packages);
    trial.args(["--no-remove", "--simulate"]).stdout(Stdio::null()).stderr(Stdio::null());
    if trial.status()?.success() {
        return process::run(apt_install(packages).arg("--no-remove"));
    }

    let programs = unpacked_programs();
    let [downloads, files] = ["downloads", "files"].map(|name| programs.with_file_name(name));
    fs::create_dir_all(downloads.join("partial"))?;
    let mut download = apt_install(packages);
    download
        .args(["--download-only", "-o"])
        .arg(format!("Dir::Cache::archives={}", downloads.display()));
    process::run(&mut download)?;
    extract(&downloads, &files)?;
    fs::create_dir_all(&programs)?;
    for (program, _) in EMULATORS.iter().filter(|(_, package)| packages.contains(package)) {
        fs::write(programs.join(program), LAUNCHER)?;
        fs::set_permissions(programs.join(program), Permissions::from_mode(0o755))?;
    }
    Ok(())
}

/// Puts a package's files under `folder`, without installing it or what it depends on.
pub fn unpack(package: &str, folder: &Path) -> Result<()> {
    update(&[package])?;
    let downloads = folder.join("downloads");
    fs::create_dir_all(&downloads)?;
    process::run(
        Command::new("apt-get").args(["download", "-qq", package]).current_dir(&downloads),
    )?;
    extract(&downloads, folder)
}

/// Unpacks the packages in `downloads`, and removes that.
fn extract(downloads: &Path, files: &Path) -> Result<()> {
    for entry in fs::read_dir(downloads)? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "deb") {
            process::run(Command::new("dpkg-deb").arg("--extract").args([&path, files]))?;
        }
    }
    process::remove_folder(downloads)
}

fn update(packages: &[&str]) -> Result<()> {
    let is_root = process::output(Command::new("id").arg("-u"))? == b"0\n";
    if !(is_root && is_on_path("apt-get")) {
        return Err(format!("some tests need these Debian packages: {}", packages.join(" ")).into());
    }
    process::run(Command::new("apt-get").args(["update", "-qq"]))
}

fn apt_install(packages: &[&str]) -> Command {
    let mut apt = Command::new("apt-get");
    apt.args(["install", "-y", "-qq", "--no-install-recommends"]).args(packages);
    apt.env("DEBIAN_FRONTEND", "noninteractive");
    apt
}
