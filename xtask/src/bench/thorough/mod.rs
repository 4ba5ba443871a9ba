//! The builds that people ship: brine with `lto` and with a profile, beside fat LTO with one codegen
//! unit, and beside that with LLVM's own profile.
//!
//! Both profiles come from the timed commands on other, smaller inputs. LLVM's programs are kept from
//! one measurement to the next, and so is what rustc has made for brine, which only links again.

mod site;
pub mod sizes;

use super::builds::timed;
use super::cases::{self, Case};
use super::project::{Kind, Project};
use super::table::{Table, geometric_mean};
use super::{inputs, runs};
use crate::{Result, process, tune};
use site::{BRINE, Site};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const TRAINING_SHRINKAGE: usize = 8;
/// The first is the baseline.
const BUILDS: [&str; 4] = ["fat LTO", "brine lto", "LLVM profile", "brine profile"];

struct Built {
    /// In the order of [`BUILDS`].
    programs: [PathBuf; 4],
    /// In CPU seconds: what LLVM adds to the floor, and brine's own work without and with a profile.
    work: [f64; 3],
}

pub fn compare<'p>(
    projects: impl Iterator<Item = &'p Project>,
    bench: &Path,
    rounds: usize,
) -> Result<()> {
    let (timed_inputs, training_inputs) = (bench.join("inputs"), bench.join("training"));
    inputs::generate(&timed_inputs, 1, inputs::TIMED)?;
    inputs::generate(&training_inputs, TRAINING_SHRINKAGE, inputs::TRAINING)?;
    let mut built = Vec::new();
    for project in projects.filter(|project| cases::exist(project)) {
        let site = Site::open(project, "thorough", &[])?;
        built.push((build_all(&site, &training_inputs)?, project));
    }

    let headings = ["LLVM", "brine lto", "speed-up", "brine profile"];
    let mut table = Table::new("Thorough builds, CPU s", &headings);
    let mut row = |name: &str, [llvm, whole, profiled]: [f64; 3]| {
        table.figures(name, [(llvm, 1), (whole, 1), (llvm / whole, 1), (profiled, 1)]);
    };
    built.iter().for_each(|(built, project)| row(&project.name, built.work));
    if built.len() > 1 {
        row("together", [0, 1, 2].map(|at| built.iter().map(|it| it.0.work[at]).sum()));
    }

    let mut table = Table::new(format!("CPU s and ratios, best of {rounds}"), &BUILDS);
    let mut ratios = [const { Vec::new() }; 3];
    for (Built { programs, .. }, project) in &built {
        for case in cases::of(project, &programs[0])? {
            let times = runs::best_times(
                project,
                &case,
                programs.each_ref(),
                &timed_inputs,
                rounds,
                |it| it.cpu,
            );
            let [baseline, others @ ..] =
                times.map_err(|error| format!("{}: {error}", case.name))?;
            let others = others.map(|time| time / baseline);
            ratios.iter_mut().zip(others).for_each(|(all, ratio)| all.push(ratio));
            table.figures(&case.name, [(baseline, 3)].into_iter().chain(others.map(|it| (it, 2))));
        }
    }
    let mut summary = |name, of: fn(&[f64]) -> f64| {
        let figures = ratios.iter().map(|ratios| (of(ratios), 2));
        table.figures(name, [(f64::NAN, 0)].into_iter().chain(figures));
    };
    if !built.is_empty() {
        summary("geometric mean", geometric_mean);
        summary("worst", |ratios| ratios.iter().copied().fold(0.0, f64::max));
    }
    Ok(())
}

fn build_all(site: &Site, training_inputs: &Path) -> Result<Built> {
    let (project, binary) = (&site.project, cases::binary(&site.project));
    let programs = BUILDS.map(|name| site.program(name));
    let [baseline, whole, _, profiled] = &programs;

    let profile = project.source.join("brine.pgo");
    if profile.exists() {
        fs::remove_file(&profile)?;
    }
    let whole_work = site.link_cold(binary, whole)?;
    let training = cases::of(project, whole)?.into_iter().map(|case| case.for_training(project));
    let training = Vec::from_iter(training);
    eprintln!("{:>12} {}", "Counting", project.name);
    for case in &training {
        let mut run = site.command(BRINE, "pgo", binary)?;
        run.arg("--manifest-path").arg(project.source.join("Cargo.toml"));
        // As JSON, rustc's warnings go to the output, which nobody reads.
        case.run(run.args(["run", "--message-format=json", "--"]), training_inputs)?;
    }
    let profiled_work = site.link_cold(binary, profiled)?;

    let llvm_work = site.kept("LLVM work", (), || {
        let fat = site.build(&mut site.command(Kind::RELEASE, "build", binary)?, baseline)?;
        let mut floor = site.command(Kind::FLOOR, "build", binary)?;
        Ok(fat - timed(|| process::executables_quietly(&mut floor))?.1.cpu)
    })?;
    let files = training.iter().flat_map(|case| case.inputs(training_inputs)).map(fs::read);
    let files = files.collect::<Result<Vec<_>, _>>()?;
    site.kept(BUILDS[2], (&training, files), || {
        build_with_llvm_profile(site, &training, training_inputs)
    })?;
    Ok(Built { programs, work: [llvm_work, whole_work, profiled_work] })
}

fn build_with_llvm_profile(site: &Site, training: &[Case], inputs: &Path) -> Result<()> {
    let build = |verb: &str, path: &Path, program: &Path| {
        let mut cargo = site.command(Kind::RELEASE, "build", cases::binary(&site.project))?;
        // Naming the target keeps the flag away from build scripts and proc macros.
        cargo.env("CARGO_ENCODED_RUSTFLAGS", format!("-Cprofile-{verb}={}", path.display()));
        site.build(cargo.args(["--target", &process::host()?]), program).map(drop)
    };
    let (merger, scratch) = (tune::profile_merger()?, site.project.target_dir(Kind::RELEASE));
    let [counts, counting, profile] =
        ["counts", "counting", "profdata"].map(|name| scratch.join(name));
    build("generate", &counts, &counting)?;
    for case in training {
        case.run(&mut Command::new(&counting), inputs)?;
    }
    process::run(Command::new(merger).args(["merge", "-o"]).args([&profile, &counts]))?;
    build("use", &profile, &site.program(BUILDS[2]))
}
