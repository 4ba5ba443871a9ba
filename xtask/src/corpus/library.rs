//! The test suites of Rust's own library. Their tests run in small batches, with a time limit,
//! since a few take practically for ever unless a loop of theirs is optimised away.

use super::{Trial, outcomes};
use crate::{Result, process};
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

const CPU_SECONDS_PER_BATCH: u32 = 20;
const TESTS_PER_BATCH: usize = 64;

#[derive(Debug)]
pub struct Suite {
    pub name: &'static str,
    /// Under `library`.
    folder: &'static str,
    /// Added to the manifest, to make the folder a workspace of its own.
    workspace: &'static str,
    flags: &'static [&'static str],
    /// The files whose tests are cut off, as they test what is not stable.
    unstable: &'static [&'static str],
}

pub const SUITES: &[Suite] = &[
    Suite {
        name: "coretests",
        folder: "coretests",
        workspace: "",
        flags: &["--test", "coretests"],
        unstable: &[],
    },
    Suite {
        name: "alloctests",
        folder: "alloctests",
        workspace: "",
        flags: &["--test", "alloctests"],
        unstable: &[],
    },
    Suite {
        name: "stdarch",
        folder: "stdarch/crates",
        workspace: "resolver = '3'\nmembers = ['core_arch']\n",
        flags: &["--package", "core_arch", "--lib"],
        unstable: &["core_arch/src/x86/rtm.rs", "core_arch/src/x86_64/amx.rs"],
    },
];

impl Suite {
    /// Makes `source` in `home` the suite's package for the compiler that calls itself `rustc`.
    pub fn unpack(&self, home: &Path, rustc: &str) -> Result<()> {
        let (source, stamp) = (home.join("source"), home.join("source/rustc-version"));
        if fs::read_to_string(&stamp).is_ok_and(|known| known == rustc) {
            return Ok(());
        }
        let original = library_sources(home, rustc)?.join(self.folder);
        process::remove_folder(&source)?;
        fs::create_dir_all(home)?;
        process::run(Command::new("cp").arg("-R").arg(original).arg(&source))?;
        let mut manifest =
            File::options().create(true).append(true).open(source.join("Cargo.toml"))?;
        write!(manifest, "\n[workspace]\n{}", self.workspace)?;
        for file in self.unstable.iter().map(|file| source.join(file)) {
            let text = fs::read_to_string(&file)?;
            fs::write(file, text.split("#[cfg(test)]\nmod tests").next().unwrap_or_default())?;
        }
        Ok(fs::write(stamp, rustc)?)
    }

    pub fn run(&self, trial: &Trial, log: &mut File) -> Result<()> {
        let mut build = trial.command("test", log)?;
        build.arg("--no-run").args(self.flags).env("RUSTC_BOOTSTRAP", "1");
        // stdarch's macros read these. The second leaves out its tests of LLVM's own output.
        build.env("TARGET", trial.tool.target.unwrap_or(std::env::consts::ARCH));
        build.env("STDARCH_DISABLE_ASSERT_INSTR", "1");
        // The log says why a build failed.
        let Some(program) = process::executables(&mut build).ok().and_then(|mut all| all.pop())
        else {
            return Ok(());
        };
        let launch = || trial.launch(&program, CPU_SECONDS_PER_BATCH);
        let list = String::from_utf8(process::output(launch().arg("--list"))?)?;
        let names: Vec<_> = list.lines().filter_map(|line| line.strip_suffix(": test")).collect();
        let (mut results, mut batches) =
            (Vec::new(), Vec::from_iter(names.chunks(TESTS_PER_BATCH)));
        while let Some(batch) = batches.pop() {
            let ran = launch().args(["--test-threads=1", "--exact"]).args(batch).output()?;
            let printed = String::from_utf8_lossy(&ran.stdout);
            match batch {
                _ if ran.status.success() => results.extend(batch.iter().map(|&name| {
                    let is_ignored = printed.contains(&format!("test {name} ... ignored"));
                    (name, if is_ignored { "ignored" } else { "ok" })
                })),
                &[name] => {
                    writeln!(log, "{name} ends with {}", ran.status)?;
                    printed.lines().try_for_each(|line| writeln!(log, "| {line}"))?;
                    results.push((name, "FAILED"));
                }
                _ => batches.extend(batch.chunks(1)),
            }
        }
        Ok(log.write_all(outcomes::format_suite(self.name, results.into_iter()).as_bytes())?)
    }
}

/// The toolchain's `library` folder, or else conda-forge's, which is fetched to beside `home`.
fn library_sources(home: &Path, rustc: &str) -> Result<PathBuf> {
    let library_in = |prefix: &Path| prefix.join("lib/rustlib/src/rust/library");
    let sysroot = process::output(Command::new("rustc").args(["--print", "sysroot"]))?;
    let installed = library_in(Path::new(str::from_utf8(&sysroot)?.trim_end()));
    if installed.exists() {
        return Ok(installed);
    }
    let version = rustc.split(' ').nth(1).ok_or("rustc names no version")?;
    let prefix = home.with_file_name(format!("rust-src-{version}"));
    if !library_in(&prefix).exists() {
        let mut fetch = Command::new("micromamba");
        fetch.args(["create", "-y", "-q", "-c", "conda-forge", "--no-deps", "-p"]).arg(&prefix);
        process::run(fetch.arg(format!("rust-src={version}")))
            .map_err(|cause| format!("{cause}; try `rustup component add rust-src`"))?;
    }
    Ok(library_in(&prefix))
}
