//! The standard libraries of other targets: from rustup, or else built from source.

use crate::{Result, process, root};
use brine_platform::{Platform, System};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// Where a toolchain keeps the standard library's source.
const SOURCE: &str = "lib/rustlib/src/rust/library";

const BARE_METAL: &[&str] =
    &["-Zbuild-std=core,alloc", "-Zbuild-std-features=compiler-builtins-mem"];
const HOSTED: &[&str] = &["-Zbuild-std=std,panic_abort,panic_unwind,proc_macro,test"];

/// Adds to the active toolchain those of `targets` that it lacks.
pub fn add(targets: &[&str]) -> Result<()> {
    let sysroot = process::output(Command::new("rustc").args(["--print", "sysroot"]))?;
    let sysroot = PathBuf::from(String::from_utf8(sysroot)?.trim_end());
    let libraries = |target: &str| sysroot.join("lib/rustlib").join(target).join("lib");
    let missing: Vec<_> = targets.iter().copied().filter(|t| !libraries(t).is_dir()).collect();
    if missing.is_empty() || rustup_adds(&missing) {
        return Ok(());
    }

    eprintln!("rustup cannot add {}; building them from source", missing.join(", "));
    let work = root().join("target/tools/std");
    let source = source(&sysroot, &work)?;
    let (bare, hosted): (Vec<_>, _) = missing.iter().partition(|target| {
        Platform::named(target).is_some_and(|platform| platform.system == System::BareMetal)
    });
    // `core` is one long job, so the builds share the cores better side by side.
    let built = std::thread::scope(|scope| {
        let start = |(name, targets, flags): (_, Vec<_>, _)| {
            let (source, folder) = (&source, work.join(name));
            scope.spawn(move || build(&targets, flags, source, &folder).map_err(|e| e.to_string()))
        };
        let builds = [("bare", bare, BARE_METAL), ("hosted", hosted, HOSTED)].map(start);
        builds.map(|build| build.join().expect("a build does not panic"))
    });
    for outcome in built {
        for (target, folder) in outcome? {
            copy_libraries(&folder, &libraries(target))?;
        }
    }
    process::remove_folder(&work)
}

fn rustup_adds(targets: &[&str]) -> bool {
    let mut rustup = Command::new("rustup");
    rustup.args(["target", "add"]).args(targets).env("RUSTUP_MAX_RETRIES", "1");
    rustup.stderr(Stdio::null()).status().is_ok_and(|status| status.success())
}

/// The toolchain's own copy, or conda-forge's of the same version.
fn source(sysroot: &Path, work: &Path) -> Result<PathBuf> {
    let download = work.join("source");
    if let Some(found) = [sysroot, &download].map(|p| p.join(SOURCE)).iter().find(|p| p.is_dir()) {
        return Ok(found.clone());
    }
    let toolchain = process::toolchain()?;
    let version = toolchain.lines().find_map(|line| line.strip_prefix("release: "));
    let package = format!("rust-src={}", version.ok_or("rustc does not name its version")?);
    let mut create = Command::new("micromamba");
    create.args(["create", "--yes", "--quiet", "--no-deps", "--channel", "conda-forge", &package]);
    process::run(create.arg("--prefix").arg(&download))?;
    Ok(download.join(SOURCE))
}

/// Builds an empty crate, and returns each target's folder of dependencies.
fn build<'t>(
    targets: &[&'t str],
    flags: &[&str],
    source: &Path,
    folder: &Path,
) -> Result<Vec<(&'t str, PathBuf)>> {
    if targets.is_empty() {
        return Ok(Vec::new());
    }
    fs::create_dir_all(folder.join("src"))?;
    fs::write(
        folder.join("Cargo.toml"),
        "package = { name = 'empty', edition = '2024' }\n[workspace]\n",
    )?;
    fs::write(folder.join("src/lib.rs"), "#![no_std]\n")?;
    let mut cargo = process::cargo();
    cargo.args(["build", "--quiet", "--release", "--target-dir", "out"]).args(flags);
    cargo.args(targets.iter().flat_map(|target| ["--target", target])).current_dir(folder);
    cargo
        .envs([("RUSTC_BOOTSTRAP", "1"), ("RUSTC_WRAPPER", "")])
        .env_remove("CARGO_BUILD_BUILD_DIR");
    cargo.env("__CARGO_TESTS_ONLY_SRC_ROOT", source);
    // The official libraries hold bitcode beside their machine code.
    process::run(cargo.env("CARGO_ENCODED_RUSTFLAGS", "-Cembed-bitcode=yes"))?;
    Ok(targets.iter().map(|&t| (t, folder.join("out").join(t).join("release/deps"))).collect())
}

/// `to` appears whole or not at all.
fn copy_libraries(from: &Path, to: &Path) -> Result<()> {
    let partial = to.with_extension("partial");
    fs::create_dir_all(&partial)?;
    for entry in fs::read_dir(from)? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        if (name.ends_with(".rlib") || name.ends_with(".rmeta")) && !name.starts_with("libempty-") {
            fs::copy(from.join(&name), partial.join(&name))?;
        }
    }
    Ok(fs::rename(partial, to)?)
}
