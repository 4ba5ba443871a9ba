//! The wall time of a build after a one-line edit, and with nothing to do.
//!
//! The edits go to a copy of ripgrep in which, as in its repository, the printer is a library of
//! the workspace. Each adds a line that no cache has seen to a function, and so moves all below it.

use super::options::{Options, Profile};
use super::project::{Kind, Project, Tool};
use super::table::Table;
use crate::published::Published;
use crate::{Result, process};
use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::{Instant, UNIX_EPOCH};

const PROJECT: &str = "ripgrep-14.1.1";
/// The printer, and the facade through which the program uses it.
const MEMBERS: [&str; 2] = ["grep-printer@0.2.2", "grep@0.3.2"];

pub struct Edit {
    name: &'static str,
    pub file: &'static str,
    /// The start of the function that gets the new line.
    pub function: &'static str,
}

const BINARY_EDIT: Edit =
    Edit { name: "edit in the binary crate", file: "crates/core/main.rs", function: "fn search(" };
pub const LIBRARY_EDIT: Edit = Edit {
    name: "edit in a library crate",
    file: "grep-printer/src/standard.rs",
    function: "fn sink_fast(",
};

const KINDS: [(&str, Kind); 6] = [
    ("release", Kind::RELEASE),
    ("incremental", Kind::RELEASE.incremental(true)),
    ("floor", Kind::FLOOR.incremental(true)),
    ("brine", Kind::BRINE),
    ("debug", Kind::DEBUG),
    ("brine-dev", Kind::BRINE_DEV),
];

/// The best time of each of [`KINDS`], which is not a number until there is one.
type Times = [f64; KINDS.len()];

pub fn compare(projects: &[Project], options: &Options) -> Result<()> {
    let Some(ripgrep) = ripgrep_among(projects) else { return Ok(()) };
    let project = as_workspace(ripgrep)?;
    let is_chosen = |kind: Kind| kind == Kind::DEBUG || options.profiles.contains(&kind.profile);
    for (_, kind) in KINDS.into_iter().filter(|&(_, kind)| is_chosen(kind)) {
        project.build(kind)?;
    }

    let (mut rows, mut idle) = (Vec::new(), [f64::NAN; KINDS.len()]);
    for edit in [BINARY_EDIT, LIBRARY_EDIT] {
        eprintln!("{:>12} an {}", "Timing", edit.name);
        let mut times = [f64::NAN; KINDS.len()];
        for round in 1..=options.rounds {
            add_line(&project.source.join(edit.file), edit.function)?;
            // LLVM takes so long that noise matters little. One round will do.
            let is_slow = |kind: Kind| (kind.tool, kind.profile) == (Tool::Cargo, Profile::Release);
            let is_due = |kind| is_chosen(kind) && (round == options.rounds || !is_slow(kind));
            improve(&mut times, &project, is_due)?;
        }
        rows.push((edit.name, times));
    }
    for _ in 0..options.rounds {
        // The floor makes no program, so it is never up to date.
        improve(&mut idle, &project, |kind| is_chosen(kind) && kind.incremental.is_none())?;
    }
    print_tables(&rows, idle, options.rounds);
    Ok(())
}

pub fn ripgrep_among(projects: &[Project]) -> Option<&Project> {
    projects.iter().find(|project| project.home.ends_with(PROJECT))
}

/// Shares the target folders, in which the other dependencies are built already.
pub fn as_workspace(ripgrep: &Project) -> Result<Project> {
    let source = ripgrep.home.join("workspace");
    process::remove_folder(&source)?;
    process::run(Command::new("cp").arg("-R").args([&ripgrep.source, &source]))?;
    let mut manifest = fs::read_to_string(source.join("Cargo.toml"))? + "[patch.crates-io]\n";
    for member in MEMBERS.into_iter().filter_map(Published::parse) {
        member.copy_to(&source.join(&member.name))?;
        manifest += &format!("{0}.path = '{0}'\n", member.name);
    }
    fs::write(source.join("Cargo.toml"), manifest)?;
    process::run(process::cargo().args(["fetch", "--quiet"]).current_dir(&source))?;
    Ok(Project { source, ..ripgrep.clone() })
}

/// Adds a line that no cache has seen to the function that starts with this text.
pub fn add_line(path: &Path, function: &str) -> Result<()> {
    let mut text = fs::read_to_string(path)?;
    let start_of_body = |at: usize| Some(at + text[at..].find('{')? + 1);
    let at = text.find(function).and_then(start_of_body);
    let at = at.ok_or_else(|| format!("`{}` has no `{function}`", path.display()))?;
    let unique = UNIX_EPOCH.elapsed()?.as_micros();
    text.insert_str(at, &format!("\nstd::hint::black_box({unique}u64);"));
    Ok(fs::write(path, text)?)
}

/// Builds each kind that is due. They take turns, so that a noisy spell slows them all.
fn improve(times: &mut Times, project: &Project, is_due: impl Fn(Kind) -> bool) -> Result<()> {
    for (best, (_, kind)) in times.iter_mut().zip(KINDS).filter(|(_, (_, kind))| is_due(*kind)) {
        let mut build = project.command(kind)?;
        let started = Instant::now();
        process::executables_quietly(&mut build)?;
        *best = best.min(started.elapsed().as_secs_f64());
    }
    Ok(())
}

fn print_tables(rows: &[(&str, Times)], idle: Times, rounds: usize) {
    let title = format!("Rebuild, best of {rounds}, wall s");
    let mut table = Table::new(title, &KINDS.map(|(name, _)| name));
    for (name, times) in rows.iter().chain([&("nothing to do", idle)]) {
        table.figures(name, times.map(|seconds| (seconds, 2)));
    }
    let mut table = Table::new("Rebuild, ratios", &["release/brine", "brine/floor", "dev/debug"]);
    for (name, [release, _, floor, brine, debug, brine_dev]) in rows {
        table.figures(name, [(release / brine, 1), (brine / floor, 2), (brine_dev / debug, 2)]);
    }
}
