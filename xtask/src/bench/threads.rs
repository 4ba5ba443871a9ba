//! How brine's own work spreads over cores, in a release link with an empty cache.

use super::project::{Kind, Project};
use super::rounds::median_pair;
use super::table::Table;
use crate::{Result, process};
use std::fs;
use std::process::{Command, Stdio};
use std::time::Instant;

const MANY_CORES: f64 = 16.0;

pub fn compare(projects: &[Project], rounds: usize) -> Result<()> {
    let headings = [
        "1 thread",
        "2 threads",
        "ratio",
        "machine's",
        "serial %",
        "critical path",
        "16 predicted",
    ];
    let mut table = Table::new("Brine's own work, wall s", &headings);
    for project in projects {
        let link = |&threads: &&str| project.link_cold(Kind::BRINE, &["--threads", threads]);
        let [one, two] = median_pair(rounds, ["1", "2"], link, |own| own.wall_seconds)?;
        // For this long, one of the two threads had nothing to do.
        let serial = 2.0 * two.wall_seconds - two.cpu_seconds;
        let spread = (one.wall_seconds - serial) / MANY_CORES;
        let figures = [
            (one.wall_seconds, 2),
            (two.wall_seconds, 2),
            (one.wall_seconds / two.wall_seconds, 2),
            (machines_ratio(project, rounds)?, 2),
            (100.0 * serial / one.wall_seconds, 1),
            (one.critical_path_seconds, 2),
            (serial + spread.max(one.critical_path_seconds), 2),
        ];
        table.figures(&project.name, figures);
    }
    Ok(())
}

/// How much more the machine gets done with two cores than with one, on work that shares nothing:
/// two links at once, each on one thread in its own process, against one alone.
fn machines_ratio(project: &Project, rounds: usize) -> Result<f64> {
    let folder = tempfile::tempdir_in(&project.home)?;
    let mut save = project.command(Kind::BRINE)?;
    process::executables_quietly(save.arg("--save-links").arg(folder.path()))?;
    let saved = fs::read_dir(folder.path())?.next().ok_or("no link was saved")??.path();
    let seconds_for = |&count: &usize| -> Result<f64> {
        let mut replay = Command::new(&project.brine);
        replay.args(["replay", "--quiet", "--threads", "1"]).arg(&saved).stdout(Stdio::null());
        replay.env_remove("BRINE_CACHE_DIR");
        let started = Instant::now();
        let links: Vec<_> = (0..count).map(|_| replay.spawn()).collect();
        for link in links {
            link?.wait()?.success().then_some(()).ok_or("a saved link failed")?;
        }
        Ok(started.elapsed().as_secs_f64())
    };
    let [alone, together] = median_pair(rounds, [1, 2], seconds_for, |&seconds| seconds)?;
    Ok(2.0 * alone / together)
}
