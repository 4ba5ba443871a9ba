//! `cargo xtask bench`: brine beside plain cargo, in one run.
//!
//! The baseline is Cargo's default release profile, whatever a project's manifest says.

mod builds;
mod inputs;
mod runs;

use crate::published::Published;
use crate::{Result, process, root};
use std::path::{Path, PathBuf};
use std::process::Command;

const BUILD_SET: [&str; 3] = ["ripgrep@14.1.1", "jaq@2.3.0", "just@1.40.0"];
const WORKLOADS: &str = "workloads";

struct Options {
    builds: bool,
    runs: bool,
    reuse: bool,
    rounds: usize,
    crates: Vec<Published>,
    workloads: bool,
}

/// A program to measure.
struct Project {
    name: String,
    source: PathBuf,
    /// Holds a target folder for each kind of build.
    home: PathBuf,
}

pub fn run(args: &[String]) -> Result<()> {
    let options = parse_options(args)?;
    let brine = process::optimised_brine()?;
    let bench = root().join("target/bench");
    let mut projects = Vec::new();
    for krate in &options.crates {
        let home = bench.join(krate.folder_name());
        let source = home.join("source");
        krate.unpack(&source, without_profiles)?;
        projects.push(Project { name: krate.name.clone(), source, home });
    }
    let cores = std::thread::available_parallelism()?;
    println!("{}, {cores} cores", process::toolchain()?.lines().next().unwrap_or_default());

    if options.builds {
        builds::compare(&projects, &brine, options.reuse)?;
    }
    if options.workloads {
        let source = root().join("tests/workloads");
        projects.insert(0, Project { name: WORKLOADS.into(), source, home: bench.join(WORKLOADS) });
    }
    if options.runs {
        runs::compare(&projects, &brine, &bench.join("inputs"), options.rounds)?;
    }
    Ok(())
}

fn parse_options(args: &[String]) -> Result<Options> {
    let build_set = || BUILD_SET.into_iter().filter_map(Published::parse);
    let mut options = Options {
        builds: false,
        runs: false,
        reuse: false,
        rounds: 5,
        crates: Vec::new(),
        workloads: false,
    };
    let mut args = args.iter();
    while let Some(arg) = args.next() {
        match arg.as_str() {
            "--build" => options.builds = true,
            "--run" => options.runs = true,
            "--reuse" => options.reuse = true,
            "--rounds" => {
                let rounds = args.next().and_then(|text| text.parse().ok()).filter(|&n| n > 0);
                options.rounds = rounds.ok_or("`--rounds` takes a positive number")?;
            }
            WORKLOADS => options.workloads = true,
            name => {
                let krate = build_set().find(|krate| krate.name == name).or(Published::parse(name));
                let unknown = || format!("`{name}` is not understood; see `cargo xtask help`");
                options.crates.push(krate.ok_or_else(unknown)?);
            }
        }
    }
    if !options.builds && !options.runs {
        (options.builds, options.runs) = (true, true);
    }
    if options.crates.is_empty() && !options.workloads {
        (options.crates, options.workloads) = (build_set().collect(), true);
    }
    Ok(options)
}

/// Drops the `[profile]` tables from a manifest as `cargo publish` normalises it.
fn without_profiles(manifest: &str) -> String {
    let mut in_profile = false;
    let kept = manifest.split_inclusive('\n').filter(|line| {
        if line.starts_with('[') {
            in_profile = line.starts_with("[profile");
        }
        !in_profile
    });
    kept.collect()
}

#[derive(Clone, Copy)]
enum Kind<'a> {
    Release,
    Debug,
    /// The release build, with rustc writing unoptimised bitcode and nothing compiling it.
    Floor,
    /// The release build by this executable of brine.
    Brine(&'a Path),
}

impl Kind<'_> {
    fn name(self) -> &'static str {
        match self {
            Self::Release => "release",
            Self::Debug => "debug",
            Self::Floor => "floor",
            Self::Brine(_) => "brine",
        }
    }
}

impl Project {
    fn target_dir(&self, kind: Kind) -> PathBuf {
        self.home.join(kind.name())
    }

    /// Brings one kind of build up to date, and returns its programs.
    fn build(&self, kind: Kind) -> Result<Vec<PathBuf>> {
        eprintln!("{:>12} {} ({})", "Building", self.name, kind.name());
        let mut build = match kind {
            Kind::Brine(brine) => Command::new(brine),
            _ => process::cargo(),
        };
        build.args(["build", "--quiet", "--locked", "--target-dir"]).arg(self.target_dir(kind));
        // Neither the user's flags nor a compiler cache may tilt the comparison.
        build.current_dir(&self.source).env("RUSTC_WRAPPER", "").env("CARGO_ENCODED_RUSTFLAGS", "");
        match kind {
            Kind::Debug => build.env_remove("CARGO_INCREMENTAL"),
            _ => build.arg("--release").env("CARGO_INCREMENTAL", "0"),
        };
        match kind {
            // Naming the target keeps the flags away from build scripts and proc macros.
            Kind::Floor => build.arg("--target").arg(host()?).env(
                "CARGO_ENCODED_RUSTFLAGS",
                ["-Clinker-plugin-lto", "-Cno-prepopulate-passes", "-Clinker=true"].join("\x1f"),
            ),
            Kind::Brine(_) => build.arg("--timings"),
            Kind::Release | Kind::Debug => &mut build,
        };
        process::executables(&mut build)
    }

    fn program(&self, kind: Kind) -> Result<PathBuf> {
        let first = self.build(kind)?.into_iter().next();
        Ok(first.ok_or(format!("{} has no program", self.name))?)
    }
}

fn host() -> Result<String> {
    let toolchain = process::toolchain()?;
    let host = toolchain.lines().find_map(|line| line.strip_prefix("host: "));
    Ok(host.ok_or("rustc does not name its host")?.to_owned())
}

#[cfg(test)]
mod tests {
    #[test]
    fn profiles_are_dropped_and_the_tables_after_them_kept() {
        let manifest = "[a]\nx = 1\n[profile.release]\nlto = true\n[profile.b.c]\n[[bin]]\ny = 2\n";
        assert_eq!(super::without_profiles(manifest), "[a]\nx = 1\n[[bin]]\ny = 2\n");
    }
}
