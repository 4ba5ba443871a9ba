//! The short loops of `tests/kernels`, which time themselves: their run times with each choice of
//! x86-64's features, and how many of them are vectorised for AArch64.

mod disassembly;

use super::project::{Kind, Project};
use super::table::{Table, geometric_mean};
use crate::{Result, process};
use disassembly::Disassembly;
use std::path::PathBuf;

/// Each with the flag that both builds get. Its name is also its folder's.
const VARIANTS: [(&str, &str); 3] = [
    ("default", ""),
    ("x86-64-v3", "-Ctarget-cpu=x86-64-v3"),
    ("no-avx2", "-Ctarget-feature=-avx2"),
];
const AARCH64: &str = "aarch64-unknown-linux-gnu";

struct Kernel {
    /// `THEME/NAME`
    name: String,
    checksum: String,
    /// Not a number after a quick run.
    nanoseconds: f64,
}

impl Kernel {
    /// The kernels that are kept aside count only together, so that nobody tunes on them.
    fn is_unseen(&self) -> bool {
        self.name.starts_with("unseen/")
    }
}

pub fn compare(kernels: &Project, rounds: usize) -> Result<()> {
    let (mut all, mut ratios) = (Vec::new(), Vec::new());
    for (name, flag) in VARIANTS {
        let can_run = name != "x86-64-v3" || has_avx2();
        let project = Project { home: kernels.home.join(name), ..kernels.clone() };
        let times = can_run.then(|| best_times(&project, flag, rounds)).transpose()?;
        ratios.push(times.as_ref().map(|[cargo, brine]| {
            cargo.iter().zip(brine).map(|(a, b)| b.nanoseconds / a.nanoseconds).collect::<Vec<_>>()
        }));
        all = times.map_or(all, |[cargo, _]| cargo);
    }
    print_ratios(&all, &ratios, rounds);
    count_vectorised(&kernels.clone().for_target(&Some(AARCH64.into())))
}

fn has_avx2() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("avx2");
    #[cfg(not(target_arch = "x86_64"))]
    false
}

/// `ratios` has, for each variant that could be run, one for each kernel.
fn print_ratios(kernels: &[Kernel], ratios: &[Option<Vec<f64>>], rounds: usize) {
    let title = format!("Kernels' ratios, best of {rounds}");
    let mut table = Table::new(title, &VARIANTS.map(|(name, _)| name));
    let mut row = |name: &str, decimals, figure: &dyn Fn(&[f64]) -> f64| {
        table.figures(
            name,
            ratios.iter().map(|it| (it.as_deref().map_or(f64::NAN, figure), decimals)),
        );
    };
    for (at, kernel) in kernels.iter().enumerate().filter(|(_, kernel)| !kernel.is_unseen()) {
        row(&kernel.name, 2, &|ratios| ratios[at]);
    }
    for (group, is_unseen) in [("above", false), ("unseen", true)] {
        let members = |ratios: &[f64]| -> Vec<f64> {
            let pairs = kernels.iter().zip(ratios);
            pairs.filter(|(kernel, _)| kernel.is_unseen() == is_unseen).map(|it| *it.1).collect()
        };
        row(&format!("{group}: geometric mean"), 2, &|ratios| {
            let members = members(ratios);
            geometric_mean(&members)
        });
        row(&format!("{group}: worst"), 2, &|it| members(it).into_iter().fold(0.0, f64::max));
        for limit in [1.3, 1.5] {
            row(&format!("{group}: how many over {limit}"), 0, &|ratios| {
                members(ratios).iter().filter(|&&ratio| ratio > limit).count() as f64
            });
        }
    }
}

/// Those of cargo's program and of brine's, which take turns.
fn best_times(project: &Project, flag: &str, rounds: usize) -> Result<[Vec<Kernel>; 2]> {
    let programs = build(project, flag)?;
    let mut best = run(project, &programs, &[])?;
    for _ in 1..rounds {
        let again = run(project, &programs, &[])?;
        for (best, again) in best.iter_mut().flatten().zip(again.iter().flatten()) {
            best.nanoseconds = best.nanoseconds.min(again.nanoseconds);
        }
    }
    Ok(best)
}

fn count_vectorised(project: &Project) -> Result<()> {
    let programs = build(project, "")?;
    let [kernels, _] = run(project, &programs, &["--quick"])?;
    let [cargo, brine] = programs.each_ref().map(|program| Disassembly::of(project, program));
    let (cargo, brine) = (cargo?, brine?);
    let is_vectorised = |code: &Disassembly, kernel: &Kernel| {
        code.is_vectorised(&format!("kernels::{}", kernel.name.replace('/', "::")))
    };
    let mut table =
        Table::new("Kernels vectorised on AArch64", &["by release", "also by brine", "share"]);
    let mut missed = Vec::new();
    for (group, is_unseen) in [("the others", false), ("unseen", true)] {
        let members = kernels.iter().filter(|kernel| kernel.is_unseen() == is_unseen);
        let (both, only): (Vec<_>, Vec<_>) = members
            .filter(|it| is_vectorised(&cargo, it))
            .partition(|it| is_vectorised(&brine, it));
        let (count, shared) = ((both.len() + only.len()) as f64, both.len() as f64);
        table.figures(group, [(count, 0), (shared, 0), (shared / count, 2)]);
        missed.extend(only.iter().filter(|it| !it.is_unseen()).map(|it| it.name.as_str()));
    }
    if !missed.is_empty() {
        println!("only by release: {}", missed.join(", "));
    }
    Ok(())
}

/// Cargo's program and brine's, with all the kernels.
fn build(project: &Project, flag: &str) -> Result<[PathBuf; 2]> {
    let [cargo, brine] = [Kind::RELEASE, Kind::BRINE].map(|kind| -> Result<PathBuf> {
        eprintln!("{:>12} {} ({}) {flag}", "Building", project.name, kind.name());
        let mut build = project.command(kind)?;
        build.arg("--all-features").env("CARGO_ENCODED_RUSTFLAGS", flag);
        Ok(process::executables_quietly(&mut build)?.pop().ok_or("the kernels have no program")?)
    });
    Ok([cargo?, brine?])
}

/// Fails unless both programs print the same checksums.
fn run(project: &Project, programs: &[PathBuf; 2], args: &[&str]) -> Result<[Vec<Kernel>; 2]> {
    let [cargo, brine] = programs.each_ref().map(|program| -> Result<Vec<Kernel>> {
        let output = String::from_utf8(process::output(project.launch(program).args(args))?)?;
        output.lines().map(parse).collect()
    });
    let (cargo, brine) = (cargo?, brine?);
    let differs = |&(at, kernel): &(usize, &Kernel)| {
        brine.get(at).is_none_or(|other| other.checksum != kernel.checksum)
    };
    match cargo.iter().enumerate().find(differs) {
        Some((_, kernel)) => {
            Err(format!("the checksums of the kernel `{}` differ", kernel.name).into())
        }
        None => Ok([cargo, brine]),
    }
}

fn parse(line: &str) -> Result<Kernel> {
    let (name, checksum, nanoseconds) = match line.split_whitespace().collect::<Vec<_>>()[..] {
        [name, checksum] => (name, checksum, f64::NAN),
        [name, checksum, nanoseconds] => (name, checksum, nanoseconds.parse()?),
        _ => return Err(format!("a kernel has printed `{line}`").into()),
    };
    Ok(Kernel { name: name.into(), checksum: checksum.into(), nanoseconds })
}
