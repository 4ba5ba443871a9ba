//! The run times of the short loops in `tests/kernels`, which time themselves.

use super::project::{Kind, Project};
use super::runs::{print_mean, program};
use super::table::Table;
use crate::{Result, process};
use std::path::Path;

struct Timed {
    name: String,
    checksum: String,
    nanoseconds: f64,
}

pub fn compare(kernels: &Project, rounds: usize) -> Result<()> {
    let programs = [program(kernels, Kind::RELEASE)?, program(kernels, Kind::BRINE)?];
    let mut best = [run(kernels, &programs[0])?, run(kernels, &programs[1])?];
    for _ in 1..rounds {
        for (program, best) in programs.iter().zip(&mut best) {
            for (best, again) in best.iter_mut().zip(run(kernels, program)?) {
                best.nanoseconds = best.nanoseconds.min(again.nanoseconds);
            }
        }
    }
    let title = format!("Kernels, best of {rounds}, ns");
    let (mut table, mut ratios) = (Table::new(title, &["release", "brine", "ratio"]), Vec::new());
    for (cargo, brine) in best[0].iter().zip(&best[1]) {
        if cargo.checksum != brine.checksum {
            return Err(format!("the checksums of the kernel `{}` differ", cargo.name).into());
        }
        let ratio = brine.nanoseconds / cargo.nanoseconds;
        table.figures(&cargo.name, [(cargo.nanoseconds, 0), (brine.nanoseconds, 0), (ratio, 2)]);
        ratios.push(ratio);
    }
    print_mean(&mut table, &ratios);
    Ok(())
}

fn run(kernels: &Project, program: &Path) -> Result<Vec<Timed>> {
    let output = String::from_utf8(process::output(&mut kernels.launch(program))?)?;
    let lines = output.lines().map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [name, checksum, nanoseconds] => Ok(Timed {
            name: name.into(),
            checksum: checksum.into(),
            nanoseconds: nanoseconds.parse()?,
        }),
        _ => Err(format!("a kernel has printed `{line}`").into()),
    });
    lines.collect()
}
