//! The builds that people ship: brine with `lto` and with a profile, beside fat LTO with one codegen
//! unit, and beside that with LLVM's own profile.
//!
//! Both profiles come from the timed commands on other, smaller inputs. Each project is built in a fresh
//! copy, so that no other section meets its `brine.pgo`.

use super::builds::timed;
use super::project::{Kind, Project};
use super::runs::{self, Case};
use super::table::{Table, geometric_mean};
use super::{WORKLOADS, inputs};
use crate::{Result, process, tune};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const BRINE: Kind = Kind::BRINE.incremental(false);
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
    for project in projects.filter(|project| runs::has_cases(project)) {
        let copy = project.copy_to(&project.home.join("thorough"))?;
        built.push((build_all(&copy, &training_inputs)?, copy));
    }

    let headings = ["LLVM", "brine lto", "speed-up", "brine profile"];
    let mut table = Table::new("Thorough builds, CPU s", &headings);
    for (Built { work: [llvm, whole, profiled], .. }, project) in &built {
        table.figures(&project.name, [(*llvm, 1), (*whole, 1), (llvm / whole, 1), (*profiled, 1)]);
    }

    let mut table = Table::new(format!("CPU s and ratios, best of {rounds}"), &BUILDS);
    let mut ratios = [const { Vec::new() }; 3];
    for (Built { programs, .. }, project) in &built {
        for case in runs::cases(project, &programs[0])? {
            let times =
                runs::best_times(&case, programs.each_ref(), &timed_inputs, rounds, |it| it.cpu);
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

fn build_all(project: &Project, training_inputs: &Path) -> Result<Built> {
    // Later builds of one kind write to the same path.
    let build = |name: &str, command: &mut Command| -> Result<(PathBuf, f64)> {
        eprintln!("{:>12} {} ({name})", "Building", project.name);
        let (programs, cost) = timed(|| process::executables_quietly(command))?;
        let kept = project.home.join(format!("{}.program", name.replace(' ', "-")));
        fs::copy(programs.first().ok_or(format!("{} has no program", project.name))?, &kept)?;
        Ok((kept, cost.cpu))
    };
    let by_brine = |name| -> Result<(PathBuf, f64)> {
        process::remove_folder(&project.cache_dir(BRINE))?;
        let (program, _) = build(name, with_lto(project, BRINE, "build")?.arg("--timings"))?;
        Ok((program, project.own_work(BRINE)?.cpu_seconds))
    };
    let (whole, whole_work) = by_brine(BUILDS[1])?;
    let cases = runs::cases(project, &whole)?;
    let training = || cases.iter().map(|case| training_args(project, case));
    for args in training() {
        let mut run = with_lto(project, BRINE, "pgo")?;
        run.arg("--manifest-path").arg(project.source.join("Cargo.toml")).args(["run", "--"]);
        process::output(run.args(args).current_dir(training_inputs))?;
    }
    let (profiled, profiled_work) = by_brine(BUILDS[3])?;

    let (baseline, llvm_cpu) = build(BUILDS[0], &mut with_lto(project, Kind::RELEASE, "build")?)?;
    let mut floor = with_lto(project, Kind::FLOOR, "build")?;
    let floor_cpu = timed(|| process::executables_quietly(&mut floor))?.1.cpu;
    let by_llvm = |name, verb: &str, path: &Path| {
        let mut cargo = with_lto(project, Kind::RELEASE, "build")?;
        // Naming the target keeps the flag away from build scripts and proc macros.
        cargo.env("CARGO_ENCODED_RUSTFLAGS", format!("-Cprofile-{verb}={}", path.display()));
        build(name, cargo.args(["--target", &process::host()?])).map(|(program, _)| program)
    };
    let (counts, profile) = (project.home.join("counts"), project.home.join("llvm.profdata"));
    let counting = by_llvm("LLVM counting", "generate", &counts)?;
    for args in training() {
        process::output(Command::new(&counting).args(args).current_dir(training_inputs))?;
    }
    process::run(
        Command::new(tune::profile_merger()?).args(["merge", "-o"]).args([&profile, &counts]),
    )?;
    let programs = [baseline, whole, by_llvm(BUILDS[2], "use", &profile)?, profiled];
    Ok(Built { programs, work: [llvm_cpu - floor_cpu, whole_work, profiled_work] })
}

fn with_lto(project: &Project, kind: Kind, verb: &str) -> Result<Command> {
    let mut command = project.subcommand(kind, verb)?;
    command.env("CARGO_PROFILE_RELEASE_LTO", "fat").env("CARGO_PROFILE_RELEASE_CODEGEN_UNITS", "1");
    command.env_remove("BRINE_NO_PGO");
    Ok(command)
}

/// The workloads make their own input. The other programs find theirs in the folder that they run in.
fn training_args<'c>(project: &Project, case: &'c Case) -> impl Iterator<Item = &'c str> + use<'c> {
    case.args.iter().map(String::as_str).chain((project.name == WORKLOADS).then_some("--train"))
}
