//! `cargo xtask bench`: brine beside plain cargo, in one run.
//!
//! The baseline is Cargo's default profiles, whatever a project's manifest says. Each section
//! builds what it lacks, and reuses what the earlier ones have left.

mod builds;
mod cases;
mod chart;
mod checkouts;
mod edit_loop;
mod experiments;
mod firmware;
mod inputs;
mod kernels;
mod links;
mod microcontrollers;
mod options;
mod project;
mod rebuilds;
mod rounds;
mod runs;
mod scale;
mod shapes;
mod stand_in;
mod table;
mod thorough;
mod threads;
mod variables;

pub use options::Options;

use crate::published::Published;
use crate::{Result, process, root};
use options::Profile;
use project::Project;

const WORKLOADS: &str = "workloads";

pub fn run(options: &Options) -> Result<()> {
    let sections = options.sections()?;
    let brine = process::optimised_brine()?;
    let bench = root().join("target/bench");
    let unpack = |crates: Vec<Published>| -> Result<Vec<Project>> {
        let projects = crates.iter().map(|krate| Project::unpack(krate, &bench, &brine));
        projects.map(|project| Ok(project?.for_target(&options.target))).collect()
    };
    let projects = unpack(options.built_crates())?;
    let run_set =
        if sections.run || sections.thorough { unpack(options.run_crates())? } else { Vec::new() };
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
    if let Some(target) = options.target.as_ref().filter(|_| sections.run) {
        println!("For {target}. Run times are emulated, by QEMU.");
    }

    let has_release = options.profiles.contains(&Profile::Release);
    if sections.build {
        builds::compare(&projects, options, &bench.join("builds.svg"))?;
    }
    if sections.threads && has_release {
        threads::compare(&projects, options.rounds)?;
    }
    for &profile in options.profiles.iter().filter(|_| sections.run) {
        let workloads = options.runs_workloads(profile).then_some(&workloads);
        let projects = workloads.into_iter().chain(&run_set);
        runs::compare(projects, profile, &bench.join("inputs"), options.rounds)?;
    }
    if sections.kernels && has_release {
        let (source, home) = (root().join("tests/kernels"), bench.join("kernels"));
        let project = Project { name: "kernels".into(), source, home, ..workloads.clone() };
        kernels::compare(&project, options.rounds)?;
    }
    if sections.experiments && has_release {
        experiments::repeat(&projects, &workloads, options.rounds)?;
    }
    if sections.rebuild {
        rebuilds::compare(&projects, options)?;
    }
    if sections.link {
        links::compare(&projects, options)?;
    }
    if sections.firmware && has_release {
        for board in options.boards() {
            microcontrollers::compare(board, &bench, &workloads.brine, options.builds)?;
        }
        if options.target.is_none() {
            firmware::compare(&bench, &workloads.brine)?;
        }
    }
    if sections.stand_in {
        let workloads = options.names_workloads().then_some(&workloads);
        stand_in::compare(workloads.into_iter().chain(&projects), options)?;
    }
    if sections.variables && has_release {
        variables::compare(&projects)?;
    }
    if sections.checkout {
        checkouts::compare(&projects, options)?;
    }
    if sections.edit_loop {
        let large = Published::parse(edit_loop::LARGE_PROJECT).filter(|_| !options.names_any());
        let large = large.map(|it| Project::unpack(&it, &bench, &workloads.brine)).transpose()?;
        let programs = if large.is_some() { large.as_slice() } else { &projects };
        edit_loop::compare(programs, rebuilds::ripgrep_among(&projects), options)?;
    }
    if sections.scale {
        scale::measure(&bench, &workloads.brine, options)?;
    }
    if sections.thorough && has_release {
        let (source, home) = (root().join("tests/small-programs"), bench.join("small-programs"));
        let small = Project { name: "small-programs".into(), source, home, ..workloads.clone() };
        let is_included = options.runs_workloads(Profile::Release);
        let workloads = is_included.then_some(&workloads);
        thorough::compare(workloads.into_iter().chain(&run_set), &bench, options.rounds)?;
        thorough::sizes::compare(is_included.then_some(&small), rebuilds::ripgrep_among(&run_set))?;
    }
    Ok(())
}
