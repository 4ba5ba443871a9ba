//! The run-time ratio: a brine-built program's time over the release-built one's.
//!
//! The two take turns, so that a noisy spell slows both, and the best time of each counts.

use super::{Kind, Project, WORKLOADS, inputs};
use crate::{Result, process};
use std::path::Path;
use std::process::Command;
use std::time::Instant;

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
    ("jaq", "compute", &["-n", "reduce range(1000000) as $i (0; (. * 31 + $i) % 1000003)"]),
];

struct Case {
    name: String,
    args: Vec<String>,
}

pub fn compare(projects: &[Project], brine: &Path, folder: &Path, rounds: usize) -> Result<()> {
    let has_cases = |p: &&Project| p.name == WORKLOADS || CASES.iter().any(|c| c.0 == p.name);
    let mut built = Vec::new();
    for project in projects.iter().filter(has_cases) {
        let programs = [project.program(Kind::Release)?, project.program(Kind::Brine(brine))?];
        built.push((cases(project, &programs[0])?, programs));
    }
    if built.is_empty() {
        return Ok(());
    }
    inputs::generate(folder)?;

    println!(
        "\n{:<26}{:>11}{:>11}{:>11}",
        format!("Run, best of {rounds}"),
        "release s",
        "brine s",
        "ratio"
    );
    let (mut ratios, mut wrong) = (Vec::new(), 0);
    for (cases, [release, brine]) in &built {
        for case in cases {
            match best_times(case, [release, brine], folder, rounds) {
                Ok([release, brine]) => {
                    let ratio = brine / release;
                    println!("{:<26}{release:>11.3}{brine:>11.3}{ratio:>11.2}", case.name);
                    ratios.push(ratio);
                }
                Err(error) => {
                    println!("{:<26}{error}", case.name);
                    wrong += 1;
                }
            }
        }
    }
    if wrong > 0 {
        return Err(format!("{wrong} of the cases went wrong, so there is no mean").into());
    }
    let mean = (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp();
    println!("{:<48}{mean:>11.2}", "geometric mean");
    Ok(())
}

fn cases(project: &Project, program: &Path) -> Result<Vec<Case>> {
    if project.name == WORKLOADS {
        let list = String::from_utf8(process::output(Command::new(program).arg("--list"))?)?;
        return Ok(list.lines().map(|n| Case { name: n.into(), args: vec![n.into()] }).collect());
    }
    let own = CASES.iter().filter(|(owner, ..)| *owner == project.name);
    Ok(own
        .map(|(owner, name, args)| Case {
            name: format!("{owner} {name}"),
            args: args.iter().map(|&arg| arg.to_owned()).collect(),
        })
        .collect())
}

/// Fails unless every run of both programs prints the same.
fn best_times(case: &Case, programs: [&Path; 2], folder: &Path, rounds: usize) -> Result<[f64; 2]> {
    let (mut best, mut expected) = ([f64::INFINITY; 2], None);
    for _ in 0..rounds {
        for (program, best) in programs.iter().zip(&mut best) {
            let started = Instant::now();
            let output =
                process::output(Command::new(program).args(&case.args).current_dir(folder))?;
            *best = best.min(started.elapsed().as_secs_f64());
            if *expected.get_or_insert_with(|| output.clone()) != output {
                return Err("the outputs differ".into());
            }
        }
    }
    Ok(best)
}
