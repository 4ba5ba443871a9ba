//! The experiments of the papers that the optimiser follows, repeated on brine.

use super::project::{Kind, Project};
use super::rounds::quickest;
use super::runs;
use super::table::Table;
use crate::{Result, process, root};
use std::fs;
use std::path::PathBuf;
use std::process::Command;

const LOOP_PHASES: &str = "delete-loops,unroll,unswitch,version,vectorize,rotate,reduce-strength";
/// Long enough rows that the outer loop does not show.
const SIDE: u32 = 2000;

pub fn repeat(projects: &[Project], workloads: &Project, rounds: usize) -> Result<()> {
    transpose(workloads)?;
    let headings = ["loop phases %", "no peepholes", "phase runs", "skipped %"];
    let mut table = Table::new("Brine's own work", &headings);
    for project in projects {
        let link = |options: &&[&str]| project.link_cold(Kind::BRINE, options);
        let variants = [&[][..], &["--disable-phase", "peepholes"]];
        let best = quickest(rounds, &variants, link, |own| own.cpu_seconds)?;
        let (usual, without) = (&best[0], &best[1]);
        let loops: f64 = LOOP_PHASES.split(',').filter_map(|it| usual.phase_seconds.get(it)).sum();
        let (runs, skipped) = (usual.counts["phase runs"], usual.counts["phase runs skipped"]);
        let figures = [
            (100.0 * loops / usual.cpu_seconds, 1),
            (without.cpu_seconds / usual.cpu_seconds, 3),
            (runs, 0),
            (100.0 * skipped / (runs + skipped), 1),
        ];
        table.figures(&project.name, figures);
    }
    let local = variant(workloads, "local", &["--disable-phase", "seo"])?;
    let programs = [variant(workloads, "usual", &[])?, local];
    runs::compare_variants(workloads, ["with seo", "without"], programs, rounds)
}

/// A copy of the program that brine builds with these options.
fn variant(project: &Project, name: &str, options: &[&str]) -> Result<PathBuf> {
    let built = process::executables_quietly(project.command(Kind::BRINE)?.args(options))?;
    let copy = project.home.join(name);
    fs::copy(built.first().ok_or("nothing was built")?, &copy)?;
    Ok(copy)
}

fn transpose(beside: &Project) -> Result<()> {
    let project = Project {
        name: "transpose".into(),
        source: root().join("tests/projects/transpose"),
        home: beside.home.with_file_name("transpose"),
        brine: beside.brine.clone(),
        target: None,
    };
    let programs = [
        project.build(Kind::RELEASE)?.remove(0),
        variant(&project, "plain", &["--disable-phase", LOOP_PHASES])?,
        variant(&project, "usual", &[])?,
    ];
    let mut figures = Vec::new();
    for program in programs {
        let counts = project.home.join("callgrind.out");
        let mut callgrind = Command::new("valgrind");
        callgrind.args(["-q", "--tool=callgrind", "--toggle-collect=*measured*"]);
        callgrind.arg(format!("--callgrind-out-file={}", counts.display()));
        process::run(callgrind.arg(program).arg(SIDE.to_string()))?;
        let counts = fs::read_to_string(counts)?;
        let total = counts.lines().find_map(|line| line.strip_prefix("totals: "));
        let total: f64 = total.ok_or("callgrind has written no total")?.trim().parse()?;
        figures.push((total / f64::from(SIDE * SIDE), 1));
    }
    let mut table = Table::new("Instructions per element", &["release", "without loops", "brine"]);
    table.figures(&project.name, figures);
    Ok(())
}
