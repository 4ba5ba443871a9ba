//! A CI job's second run: a checkout at another path, with brine's cache and sccache's restored.

use super::project::{Kind, Project};
use super::table::Table;
use crate::{Result, process};
use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

pub fn measure(projects: &[Project]) -> Result<()> {
    let headings = ["first s", "second s", "reused %", "sccache hits", "misses"];
    let mut table = Table::new("Restored caches, wall", &headings);
    for project in projects {
        let folder = project.home.join("restore");
        process::remove_folder(&folder)?;
        let (first, second) = (folder.join("first"), folder.join("second"));
        fs::create_dir_all(first.join("caches"))?;
        let (first_seconds, ..) = job(project, &first)?;
        fs::create_dir(&second)?;
        fs::rename(first.join("caches"), second.join("caches"))?;
        process::remove_folder(&first)?;
        let (second_seconds, reused, [hits, misses]) = job(project, &second)?;
        process::remove_folder(&folder)?;
        let figures =
            [(first_seconds, 1), (second_seconds, 1), (reused, 1), (hits, 0), (misses, 0)];
        table.figures(&project.name, figures);
    }
    Ok(())
}

/// Checks the project out into `home` and builds it. Returns the time, the percentage of functions
/// that were reused, and sccache's hits and misses.
fn job(project: &Project, home: &Path) -> Result<(f64, f64, [f64; 2])> {
    eprintln!("{:>12} {} (in {})", "Building", project.name, home.display());
    let checkout = Project { source: home.join("source"), home: home.into(), ..project.clone() };
    process::run(Command::new("cp").arg("-R").args([&project.source, &checkout.source]))?;
    let sccache = Sccache::start(&home.join("caches/sccache"))?;
    let kind = Kind::BRINE.incremental(false);
    let mut build = checkout.command(kind)?;
    build.arg("--timings").env("BRINE_CACHE_DIR", home.join("caches/brine"));
    sccache.direct(&mut build).env("RUSTC_WRAPPER", "sccache");
    let started = Instant::now();
    process::executables_quietly(&mut build)?;
    let seconds = started.elapsed().as_secs_f64();
    let counts = checkout.own_work(kind)?.counts;
    let [reused, compiled] = ["functions reused", "functions compiled"]
        .map(|name| counts.get(name).copied().unwrap_or(0.0));
    Ok((seconds, 100.0 * reused / (reused + compiled), sccache.hits_and_misses()?))
}

/// A server of the benchmark's own, apart from any that the user runs. Holds its socket.
struct Sccache(tempfile::TempDir);

impl Sccache {
    fn start(storage: &Path) -> Result<Self> {
        let server = Self(tempfile::tempdir()?);
        fs::write(server.0.path().join("config"), "")?;
        process::output(server.command("--start-server").env("SCCACHE_DIR", storage))?;
        Ok(server)
    }

    /// Makes any sccache under the command use this server, and none of the user's storage.
    fn direct<'c>(&self, command: &'c mut Command) -> &'c mut Command {
        for (name, _) in std::env::vars_os() {
            if name.as_encoded_bytes().starts_with(b"SCCACHE_") {
                command.env_remove(name);
            }
        }
        command.env("SCCACHE_SERVER_UDS", self.0.path().join("socket"));
        command.env("SCCACHE_CONF", self.0.path().join("config"))
    }

    fn command(&self, option: &str) -> Command {
        let mut command = Command::new("sccache");
        self.direct(&mut command).arg(option);
        command
    }

    fn hits_and_misses(&self) -> Result<[f64; 2]> {
        let report = process::output(self.command("--show-stats").arg("--stats-format=json"))?;
        let report: serde_json::Value = serde_json::from_slice(&report)?;
        // A count of zero is left out.
        let count = |name| report["stats"][name]["counts"]["Rust"].as_f64().unwrap_or(0.0);
        Ok([count("cache_hits"), count("cache_misses")])
    }
}

impl Drop for Sccache {
    fn drop(&mut self) {
        _ = self.command("--stop-server").output();
    }
}
