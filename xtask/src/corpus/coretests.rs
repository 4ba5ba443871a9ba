//! The tests of Rust's `core`. Each runs in a process of its own, with a time limit, since a few
//! take practically for ever unless a loop of theirs is optimised away.

use super::{Trial, outcomes};
use crate::{Result, process};
use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::process::Command;

const SECONDS_PER_TEST: u32 = 20;

/// Makes `source` in `home` the package of the tests for the compiler that calls itself `rustc`.
pub fn unpack(home: &Path, rustc: &str) -> Result<()> {
    let version = rustc.split(' ').nth(1).ok_or("rustc names no version")?;
    let sysroot = process::output(Command::new("rustc").args(["--print", "sysroot"]))?;
    let tests_in = |prefix: &Path| prefix.join("lib/rustlib/src/rust/library/coretests");
    let mut tests = tests_in(Path::new(str::from_utf8(&sysroot)?.trim_end()));
    if !tests.exists() {
        let prefix = home.join(format!("rust-src-{version}"));
        tests = tests_in(&prefix);
        if !tests.exists() {
            let mut fetch = Command::new("micromamba");
            fetch.args(["create", "-y", "-q", "-c", "conda-forge", "--no-deps", "-p"]).arg(prefix);
            process::run(fetch.arg(format!("rust-src={version}")))
                .map_err(|cause| format!("{cause}; try `rustup component add rust-src`"))?;
        }
    }
    let (source, stamp) = (home.join("source"), home.join("source/rustc-version"));
    if fs::read_to_string(&stamp).is_ok_and(|known| known == rustc) {
        return Ok(());
    }
    process::remove_folder(&source)?;
    fs::create_dir_all(home)?;
    process::run(Command::new("cp").arg("-R").arg(tests).arg(&source))?;
    let manifest = source.join("Cargo.toml");
    fs::write(&manifest, fs::read_to_string(&manifest)? + "\n[workspace]\n")?;
    Ok(fs::write(stamp, rustc)?)
}

pub fn run(trial: &Trial, log: &mut File) -> Result<()> {
    let mut build = trial.command("test", log)?;
    build.args(["--no-run", "--test", "coretests"]).env("RUSTC_BOOTSTRAP", "1");
    // The log says why a build failed.
    let Some(program) = process::executables(&mut build).ok().and_then(|mut all| all.pop()) else {
        return Ok(());
    };
    let launch = || trial.launch(&program, SECONDS_PER_TEST);
    let list = String::from_utf8(process::output(launch().arg("--list"))?)?;
    let mut results = Vec::new();
    for name in list.lines().filter_map(|line| line.strip_suffix(": test")) {
        let ran = launch().args(["--exact", name]).output()?;
        let printed = String::from_utf8_lossy(&ran.stdout);
        let outcome = match ran.status.success() {
            true if printed.contains(" 1 passed") => "ok",
            true => "ignored",
            false => {
                writeln!(log, "{name} ends with {}", ran.status)?;
                printed.lines().try_for_each(|line| writeln!(log, "| {line}"))?;
                "FAILED"
            }
        };
        results.push((name, outcome));
    }
    Ok(log.write_all(outcomes::format_suite("coretests", results.into_iter()).as_bytes())?)
}
