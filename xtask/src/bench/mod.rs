//! `cargo xtask bench`: brine beside plain cargo, in one run.
//!
//! The baseline is Cargo's default profiles, whatever a project's manifest says. Each section
//! builds what it lacks, and reuses what the earlier ones have left.

mod builds;
mod chart;
mod experiments;
mod firmware;
mod inputs;
mod kernels;
mod links;
mod options;
mod project;
mod rebuilds;
mod restore;
mod rounds;
mod runs;
mod scale;
mod shapes;
mod table;
mod threads;
mod variables;

use crate::{Result, process, root};
use options::{Options, Profile, Section};
use project::Project;

const WORKLOADS: &str = "workloads";

pub fn run(args: &[String]) -> Result<()> {
    let options = Options::parse(args)?;
    let brine = process::optimised_brine()?;
    let bench = root().join("target/bench");
    let projects = options.crates.iter().map(|krate| Project::unpack(krate, &bench, &brine));
    let projects = projects.map(|project| Ok(project?.for_target(&options.target)));
    let projects = projects.collect::<Result<Vec<_>>>()?;
    let workloads = Project {
        name: WORKLOADS.into(),
        source: root().join("tests/workloads"),
        home: bench.join(WORKLOADS),
        brine,
        target: None,
    }
    .for_target(&options.target);
    let cores = std::thread::available_parallelism()?;
    println!("{}, {cores} cores", process::toolchain()?.lines().next().unwrap_or_default());
    if let Some(target) = &options.target {
        println!("For {target}. Run times are emulated, by QEMU.");
    }

    let wants = |section| options.sections.contains(&section);
    let has_release = options.profiles.contains(&Profile::Release);
    if wants(Section::Build) {
        builds::compare(&projects, &options, &bench.join("builds.svg"))?;
    }
    if wants(Section::Threads) && has_release {
        threads::compare(&projects, options.rounds)?;
    }
    for &profile in options.profiles.iter().filter(|_| wants(Section::Run)) {
        let workloads = options.workloads.contains(&profile).then_some(&workloads);
        let projects = workloads.into_iter().chain(&projects);
        runs::compare(projects, profile, &bench.join("inputs"), options.rounds)?;
    }
    if wants(Section::Kernels) && has_release {
        let (source, home) = (root().join("tests/kernels"), bench.join("kernels"));
        let project = Project { name: "kernels".into(), source, home, ..workloads.clone() };
        kernels::compare(&project, options.rounds)?;
    }
    if wants(Section::Experiments) && has_release {
        experiments::repeat(&projects, &workloads, options.rounds)?;
    }
    if wants(Section::Rebuild) {
        rebuilds::compare(&projects, &options)?;
    }
    if wants(Section::Link) {
        links::compare(&projects, &options)?;
    }
    if wants(Section::Firmware) && has_release {
        firmware::compare(&bench, &workloads.brine)?;
    }
    if wants(Section::Variables) && has_release {
        variables::compare(&projects)?;
    }
    if wants(Section::Restore) && has_release {
        restore::measure(&projects)?;
    }
    if wants(Section::Scale) {
        scale::measure(&bench, &workloads.brine, &options)?;
    }
    Ok(())
}
