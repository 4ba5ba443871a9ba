//! `cargo xtask tune`: builds brine with profile-guided optimisation, and prints its path.

use crate::{Result, process, root};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

pub fn run() -> Result<()> {
    let (merger, folder) = (profile_merger()?, root().join("target/tuned"));
    let (counts, profile) = (folder.join("counts"), folder.join("brine.profdata"));
    let training = folder.join("training");
    [&counts, &training].into_iter().try_for_each(|old| process::remove_folder(old))?;
    train(&build("generate", &counts, &folder)?, &training)?;
    process::run(Command::new(merger).args(["merge", "-o"]).args([&profile, &counts]))?;
    let tuned = folder.join("cargo-brine");
    fs::copy(build("use", &profile, &folder)?, &tuned)?;
    println!("{}", tuned.display());
    Ok(())
}

fn build(verb: &str, path: &Path, folder: &Path) -> Result<PathBuf> {
    let mut build = process::cargo();
    build.args(["build", "--release", "--locked", "--package", "cargo-brine"]).current_dir(root());
    // Naming the target keeps the flag away from build scripts and proc macros.
    build.args(["--target", &process::host()?, "--target-dir"]).arg(folder);
    build.env("CARGO_ENCODED_RUSTFLAGS", format!("-Cprofile-{verb}={}", path.display()));
    Ok(process::executables(&mut build)?.pop().ok_or("cargo built no `cargo-brine`")?)
}

/// Compiles the workloads, which are not among the projects whose builds the benchmark times.
fn train(brine: &Path, target_dir: &Path) -> Result<()> {
    for profile in ["dev", "release"] {
        // Another limit makes brine link again, now from its cache.
        for cache_size in ["2G", "3G"] {
            let mut build = Command::new(brine);
            // Threads would lose each other's counts.
            build.args(["build", "--locked", "--threads", "1", "--profile", profile]);
            build.arg("--target-dir").arg(target_dir).current_dir(root().join("tests/workloads"));
            build.env("BRINE_CACHE_DIR", target_dir.join("cache"));
            build.env("BRINE_CACHE_SIZE", cache_size);
            process::executables_quietly(&mut build)?;
        }
    }
    Ok(())
}

/// The `llvm-profdata` of rustc's own LLVM, whose formats no other version need read or write.
pub fn profile_merger() -> Result<PathBuf> {
    let libraries = process::output(Command::new("rustc").args(["--print", "target-libdir"]))?;
    let bundled = Path::new(str::from_utf8(&libraries)?.trim_end()).join("../bin/llvm-profdata");
    let version = process::toolchain_field("LLVM version")?;
    let packaged = format!("llvm-profdata-{}", version.split('.').next().unwrap_or_default());
    let missing = format!("`{packaged}` is missing; try `rustup component add llvm-tools`");
    let runs = |program: &PathBuf| Command::new(program).arg("--version").output().is_ok();
    Ok([bundled, packaged.into()].into_iter().find(runs).ok_or(missing)?)
}
