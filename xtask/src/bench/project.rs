//! A program to measure, and the ways of building it.

use super::options::Profile;
use crate::published::Published;
use crate::{Result, process};
use brine_machines::Machine;
use serde::Deserialize;
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

#[derive(Clone)]
pub struct Project {
    pub name: String,
    pub source: PathBuf,
    /// Holds the target folders.
    pub home: PathBuf,
    pub brine: PathBuf,
    /// Unless it is the host.
    pub target: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Tool {
    Cargo,
    /// Cargo, with rustc writing unoptimised bitcode and nothing compiling it.
    Floor,
    Brine,
    /// Cargo, with brine as its rustc wrapper.
    StandIn,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Kind {
    pub tool: Tool,
    pub profile: Profile,
    /// `CARGO_INCREMENTAL`. It touches only the workspace's own crates, so kinds that differ only
    /// in this share a target folder, and their dependencies.
    pub incremental: Option<bool>,
}

/// Brine's own share of its build, as `--timings` saves it.
#[derive(Deserialize)]
pub struct OwnWork {
    pub wall_seconds: f64,
    pub cpu_seconds: f64,
    pub critical_path_seconds: f64,
    pub peak_memory_bytes: f64,
    pub phase_seconds: BTreeMap<String, f64>,
    pub counts: BTreeMap<String, f64>,
}

impl OwnWork {
    pub fn read(target_dir: &Path) -> Result<Self> {
        Ok(serde_json::from_slice(&fs::read(target_dir.join("brine/timings.json"))?)?)
    }
}

impl Tool {
    /// The value of `CARGO_ENCODED_RUSTFLAGS`.
    pub fn rustflags(self) -> String {
        let floor =
            ["-Clinker-plugin-lto", "-Cno-prepopulate-passes", "-Clto=off", "-Clinker=true"];
        if self == Self::Floor { floor.join("\x1f") } else { String::new() }
    }
}

impl Kind {
    pub const RELEASE: Self = Self::new(Tool::Cargo, Profile::Release);
    pub const DEBUG: Self = Self::new(Tool::Cargo, Profile::Dev);
    pub const FLOOR: Self = Self::new(Tool::Floor, Profile::Release);
    pub const BRINE: Self = Self::new(Tool::Brine, Profile::Release);
    pub const BRINE_DEV: Self = Self::new(Tool::Brine, Profile::Dev);

    pub const fn new(tool: Tool, profile: Profile) -> Self {
        Self { tool, profile, incremental: None }
    }

    pub const fn incremental(self, is_on: bool) -> Self {
        Self { incremental: Some(is_on), ..self }
    }

    pub fn name(self) -> &'static str {
        match (self.tool, self.profile) {
            (Tool::Cargo, Profile::Release) => "release",
            (Tool::Cargo, Profile::Dev) => "debug",
            (Tool::Floor, _) => "floor",
            (Tool::Brine, Profile::Release) => "brine",
            (Tool::Brine, Profile::Dev) => "brine-dev",
            (Tool::StandIn, Profile::Release) => "stand-in",
            (Tool::StandIn, Profile::Dev) => "stand-in-dev",
        }
    }

    pub fn description(self) -> &'static str {
        match (self.tool, self.profile) {
            (Tool::Cargo, Profile::Release) => "cargo build --release",
            (Tool::Cargo, Profile::Dev) => "cargo build",
            (Tool::Floor, _) => "floor: rustc's front end alone",
            (Tool::Brine, Profile::Release) => "cargo brine build --release",
            (Tool::Brine, Profile::Dev) => "cargo brine build",
            (Tool::StandIn, _) => "cargo build, with brine enabled",
        }
    }
}

impl Project {
    pub fn unpack(krate: &Published, parent: &Path, brine: &Path) -> Result<Self> {
        let home = parent.join(krate.folder_name());
        let source = home.join("source");
        krate.unpack(&source, without_profiles)?;
        Ok(Self { name: krate.name.clone(), source, home, brine: brine.into(), target: None })
    }

    /// The same program for another Linux, with target folders of its own.
    pub fn for_target(self, target: &Option<String>) -> Self {
        let home = target.as_ref().map_or(self.home.clone(), |target| self.home.join(target));
        Self { home, target: target.clone(), ..self }
    }

    /// A new checkout in `home`, with target folders of its own.
    pub fn copy_to(&self, home: &Path) -> Result<Self> {
        let source = home.join("source");
        process::remove_folder(home)?;
        fs::create_dir_all(home)?;
        process::run(Command::new("cp").arg("-R").args([&self.source, &source]))?;
        Ok(Self { source, home: home.into(), ..self.clone() })
    }

    /// The root file of the project's first binary.
    pub fn main_file(&self) -> Result<PathBuf> {
        let mut cargo = process::cargo();
        cargo.args(["metadata", "--no-deps", "--format-version=1"]).current_dir(&self.source);
        let metadata: serde_json::Value = serde_json::from_slice(&process::output(&mut cargo)?)?;
        let packages = metadata["packages"].as_array().into_iter().flatten();
        let mut targets = packages.filter_map(|package| package["targets"].as_array()).flatten();
        let binary = targets.find(|target| target["kind"][0] == "bin");
        let path = binary.and_then(|binary| binary["src_path"].as_str());
        Ok(path.ok_or(format!("{} has no binary", self.name))?.into())
    }

    /// Starts one of the project's programs.
    pub fn launch(&self, program: &Path) -> Command {
        self.machine().map_or_else(|| Command::new(program), |machine| machine.run(program))
    }

    /// The name of a GNU tool, such as `strip`, for the project's target.
    pub fn tool(&self, name: &str) -> String {
        self.machine().map_or(name.into(), |machine| machine.gcc_name().replace("gcc", name))
    }

    fn machine(&self) -> Option<&'static Machine> {
        Machine::of(self.target.as_ref()?)
    }

    pub fn target_dir(&self, kind: Kind) -> PathBuf {
        self.home.join(kind.name())
    }

    /// It goes with the target folder, so a clean build starts with nothing.
    pub fn cache_dir(&self, kind: Kind) -> PathBuf {
        self.target_dir(kind).join("brine/cache")
    }

    pub fn command(&self, kind: Kind) -> Result<Command> {
        self.subcommand(kind, "build")
    }

    pub fn subcommand(&self, kind: Kind, verb: &str) -> Result<Command> {
        let mut build = match kind.tool {
            Tool::Brine => Command::new(&self.brine),
            Tool::Cargo | Tool::Floor | Tool::StandIn => process::cargo(),
        };
        build.args([verb, "--quiet", "--locked", "--target-dir"]).arg(self.target_dir(kind));
        build.args((kind.profile == Profile::Release).then_some("--release"));
        // Neither the user's flags nor a compiler cache may tilt the comparison.
        build.current_dir(&self.source);
        build.env_remove("RUSTC_WRAPPER").env_remove("CARGO_BUILD_RUSTC_WRAPPER");
        // With an empty wrapper cargo asks rustc three more questions in each build, so it is a last resort.
        build.envs(has_configured_wrapper().then_some(("RUSTC_WRAPPER", "")));
        build.env("CARGO_ENCODED_RUSTFLAGS", kind.tool.rustflags());
        build.envs((kind.tool == Tool::StandIn).then_some(("RUSTC_WRAPPER", &self.brine)));
        build.env("BRINE_CACHE_DIR", self.cache_dir(kind)).env_remove("BRINE_CACHE_SIZE");
        build.env_remove("CARGO_INCREMENTAL");
        build.envs(kind.incremental.map(|on| ("CARGO_INCREMENTAL", u8::from(on).to_string())));
        if let Some(target) = &self.target {
            let linker = format!("target.{target}.linker='{}'", self.tool("gcc"));
            build.args(["--target", target, "--config", &linker]);
        } else if kind.tool == Tool::Floor {
            // Naming the target keeps the flags away from build scripts and proc macros.
            build.arg("--target").arg(process::host()?);
        }
        Ok(build)
    }

    /// Brings one kind of build up to date, and returns its programs.
    pub fn build(&self, kind: Kind) -> Result<Vec<PathBuf>> {
        eprintln!("{:>12} {} ({})", "Building", self.name, kind.name());
        let mut build = self.command(kind)?;
        build.args((kind.tool == Tool::Brine).then_some("--timings"));
        process::executables_quietly(&mut build)
    }

    /// Has brine compile the whole program again, with an empty cache.
    pub fn link_cold(&self, kind: Kind, options: &[&str]) -> Result<OwnWork> {
        let mut build = self.command(kind)?;
        self.make_cold(kind, &mut build)?;
        process::executables_quietly(build.args(options))?;
        self.own_work(kind)
    }

    /// Empties the cache, and has `build` link again and time that.
    pub fn make_cold(&self, kind: Kind, build: &mut Command) -> Result<()> {
        process::remove_folder(&self.cache_dir(kind))?;
        // Other settings make brine link again, and a limit this high has no other effect.
        let limit = 1_000_000_000_000 + std::time::UNIX_EPOCH.elapsed()?.as_millis();
        build.arg("--timings").env("BRINE_CACHE_SIZE", limit.to_string());
        Ok(())
    }

    /// That of brine's last build with `--timings`.
    pub fn own_work(&self, kind: Kind) -> Result<OwnWork> {
        OwnWork::read(&self.target_dir(kind))
    }
}

fn has_configured_wrapper() -> bool {
    let home = PathBuf::from(std::env::var_os("CARGO_HOME").unwrap_or_default());
    fs::read_to_string(home.join("config.toml")).is_ok_and(|text| text.contains("rustc-wrapper"))
}

/// Drops the `[profile]` tables from a manifest as `cargo publish` normalises it.
pub fn without_profiles(manifest: &str) -> String {
    let mut in_profile = false;
    let kept = manifest.split_inclusive('\n').filter(|line| {
        if line.starts_with('[') {
            in_profile = line.starts_with("[profile");
        }
        !in_profile
    });
    kept.collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn profiles_are_dropped_and_the_tables_after_them_kept() {
        let manifest = "[a]\nx = 1\n[profile.release]\nlto = true\n[profile.b.c]\n[[bin]]\ny = 2\n";
        assert_eq!(super::without_profiles(manifest), "[a]\nx = 1\n[[bin]]\ny = 2\n");
    }
}
