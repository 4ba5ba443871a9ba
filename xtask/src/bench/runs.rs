//! The run-time ratio: a brine-built program's time over the cargo-built one's.
//!
//! The two take turns, so that a noisy spell slows both, and the best time of each counts.

use super::builds::{Cost, timed};
use super::options::Profile;
use super::project::{Kind, Project, Tool};
use super::table::{Table, geometric_mean};
use super::{WORKLOADS, inputs};
use crate::{Result, process};
use std::path::{Path, PathBuf};

/// The project, the case's name and its arguments, run in the folder of inputs.
const CASES: &[(&str, &str, &[&str])] = &[
    ("ripgrep", "literal", &["--no-config", "-j1", "-n", "-i", "kelo", inputs::TEXT]),
    ("ripgrep", "words", &["--no-config", "-j1", "-c", "-w", "[b-k]a[a-z]+o", inputs::TEXT]),
    ("ripgrep", "classes", &["--no-config", "-j1", "-c", r"\w{8}\s+\w{8}\s+\d+", inputs::TEXT]),
    ("ripgrep", "replace", &["--no-config", "-j1", r"(\w+) (\d{4})$", "-r", "$2 $1", inputs::TEXT]),
    (
        "jaq",
        "select",
        &["-c", "map(select(.score > 500) | {id, tags: (.tags | sort)})", inputs::JSON],
    ),
    (
        "jaq",
        "group",
        &["-c", "group_by(.city) | map([.[0].city, (map(.score) | add)])", inputs::JSON],
    ),
    ("jaq", "compute", &["reduce range(.) as $i (0; (. * 31 + $i) % 1000003)", inputs::COUNT]),
];

/// Unoptimised programs get inputs this many times smaller.
const DEV_SHRINKAGE: usize = 32;

pub struct Case<'p> {
    project: &'p Project,
    pub name: String,
    pub args: Vec<String>,
}

pub fn compare<'p>(
    projects: impl Iterator<Item = &'p Project>,
    profile: Profile,
    folder: &Path,
    rounds: usize,
) -> Result<()> {
    let [by_cargo, by_brine] = [Tool::Cargo, Tool::Brine].map(|tool| Kind::new(tool, profile));
    let mut built = Vec::new();
    for project in projects.filter(|project| has_cases(project)) {
        let programs = [program(project, by_cargo)?, program(project, by_brine)?];
        built.push((cases(project, &programs[0])?, programs));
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
    tabulate(&[(cases(workloads, &programs[0])?, programs)], names, &workloads.home, rounds)
}

/// Each pair of programs has the baseline first.
fn tabulate(
    built: &[(Vec<Case>, [PathBuf; 2])],
    names: [&'static str; 2],
    folder: &Path,
    rounds: usize,
) -> Result<()> {
    let headings = [names[0], names[1], "ratio"];
    let mut table = Table::new(format!("Run, best of {rounds}, s"), &headings);
    let (mut ratios, mut wrong) = (Vec::new(), 0);
    for (cases, [cargo, brine]) in built {
        for case in cases {
            match best_times(case, [cargo, brine], folder, rounds, |cost| cost.wall) {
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
    let first = project.build(kind)?.into_iter().next();
    Ok(first.ok_or(format!("{} has no program", project.name))?)
}

pub fn has_cases(project: &Project) -> bool {
    project.name == WORKLOADS || CASES.iter().any(|case| case.0 == project.name)
}

pub fn cases<'p>(project: &'p Project, program: &Path) -> Result<Vec<Case<'p>>> {
    if project.name == WORKLOADS {
        let list = String::from_utf8(process::output(project.launch(program).arg("--list"))?)?;
        return Ok(list
            .lines()
            .map(|n| Case { project, name: n.into(), args: vec![n.into()] })
            .collect());
    }
    let own = CASES.iter().filter(|(owner, ..)| *owner == project.name);
    Ok(own
        .map(|(owner, name, args)| Case {
            project,
            name: format!("{owner} {name}"),
            args: args.iter().map(|&arg| arg.to_owned()).collect(),
        })
        .collect())
}

/// Fails unless every run of all programs prints the same.
pub fn best_times<const N: usize>(
    case: &Case,
    programs: [&PathBuf; N],
    folder: &Path,
    rounds: usize,
    seconds: fn(&Cost) -> f64,
) -> Result<[f64; N]> {
    let (mut best, mut expected) = ([f64::INFINITY; N], None);
    for _ in 0..rounds {
        for (program, best) in programs.iter().zip(&mut best) {
            let mut run = case.project.launch(program);
            let (output, cost) =
                timed(|| process::output(run.args(&case.args).current_dir(folder)))?;
            *best = best.min(seconds(&cost));
            if *expected.get_or_insert_with(|| output.clone()) != output {
                return Err("the outputs differ".into());
            }
        }
    }
    Ok(best)
}
