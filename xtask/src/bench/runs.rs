//! The run-time ratio: a brine-built program's time over the cargo-built one's.
//!
//! The two take turns, so that a noisy spell slows both, and the best time of each counts.

use super::builds::{Cost, timed};
use super::cases::{self, Case};
use super::inputs;
use super::options::Profile;
use super::project::{Kind, Project, Tool};
use super::table::{Table, geometric_mean};
use crate::Result;
use std::path::{Path, PathBuf};

/// Unoptimised programs get inputs this many times smaller.
const DEV_SHRINKAGE: usize = 32;

pub fn compare<'p>(
    projects: impl Iterator<Item = &'p Project>,
    profile: Profile,
    folder: &Path,
    rounds: usize,
) -> Result<()> {
    let [by_cargo, by_brine] = [Tool::Cargo, Tool::Brine].map(|tool| Kind::new(tool, profile));
    let mut built = Vec::new();
    for project in projects.filter(|project| cases::exist(project)) {
        let programs = [program(project, by_cargo)?, program(project, by_brine)?];
        built.push((project, programs));
    }
    if built.is_empty() {
        return Ok(());
    }
    inputs::generate(
        folder,
        if profile == Profile::Dev { DEV_SHRINKAGE } else { 1 },
        inputs::TIMED,
    )?;

    tabulate(&built, [by_cargo.name(), by_brine.name()], folder, rounds)
}

/// Times two builds of the workloads.
pub fn compare_variants(
    workloads: &Project,
    names: [&'static str; 2],
    programs: [PathBuf; 2],
    rounds: usize,
) -> Result<()> {
    tabulate(&[(workloads, programs)], names, &workloads.home, rounds)
}

/// Each pair of programs has the baseline first.
fn tabulate(
    built: &[(&Project, [PathBuf; 2])],
    names: [&'static str; 2],
    folder: &Path,
    rounds: usize,
) -> Result<()> {
    let headings = [names[0], names[1], "ratio"];
    let mut table = Table::new(format!("Run, best of {rounds}, s"), &headings);
    let (mut ratios, mut wrong) = (Vec::new(), 0);
    for (project, [cargo, brine]) in built {
        for case in cases::of(project, cargo)? {
            match best_times(project, &case, [cargo, brine], folder, rounds, |cost| cost.wall) {
                Ok([cargo, brine]) => {
                    table.figures(&case.name, [(cargo, 3), (brine, 3), (brine / cargo, 2)]);
                    ratios.push(brine / cargo);
                }
                Err(error) => {
                    table.row(&case.name, [error.to_string()]);
                    wrong += 1;
                }
            }
        }
    }
    if wrong > 0 {
        return Err(format!("{wrong} of the cases went wrong, so there is no mean").into());
    }
    print_mean(&mut table, &ratios);
    Ok(())
}

/// Ends a table of two times and their ratio.
fn print_mean(table: &mut Table, ratios: &[f64]) {
    let mean = geometric_mean(ratios);
    table.row("geometric mean", [String::new(), String::new(), format!("{mean:.2}")]);
}

pub fn program(project: &Project, kind: Kind) -> Result<PathBuf> {
    let programs = project.build(kind)?;
    let named = programs.iter().find(|program| program.ends_with(cases::binary(project)));
    Ok(named.or(programs.first()).ok_or(format!("{} has no program", project.name))?.clone())
}

/// Fails unless every run of all programs prints the same.
pub fn best_times<const N: usize>(
    project: &Project,
    case: &Case,
    programs: [&PathBuf; N],
    folder: &Path,
    rounds: usize,
    seconds: fn(&Cost) -> f64,
) -> Result<[f64; N]> {
    let (mut best, mut expected) = ([f64::INFINITY; N], None);
    for _ in 0..rounds {
        for (program, best) in programs.iter().zip(&mut best) {
            let (output, cost) = timed(|| case.run(&mut project.launch(program), folder))?;
            *best = best.min(seconds(&cost));
            if *expected.get_or_insert_with(|| output.clone()) != output {
                return Err("the outputs differ".into());
            }
        }
    }
    Ok(best)
}
