//! How brine's own time and memory grow, on programs of a usual size and of ten times that.

use super::options::{Options, Profile};
use super::project::{Kind, OwnWork, Project, Tool};
use super::shapes::{SHAPES, Shape};
use super::table::Table;
use crate::{Result, process};
use std::fs;
use std::path::Path;
use std::process::Command;

const FACTOR: usize = 10;

pub fn measure(bench: &Path, brine: &Path, options: &Options) -> Result<()> {
    let headings = ["size", "CPU s", "ten times", "ratio", "peak MB", "ten times", "ratio"];
    let mut table = Table::new("Brine's own work by size", &headings);
    for shape in SHAPES {
        let measure = |size| build(shape, size, &bench.join("scale"), brine, &options.profiles);
        let (usual, large) = (measure(shape.size)?, measure(FACTOR * shape.size)?);
        for ((profile, usual), large) in options.profiles.iter().zip(usual).zip(large) {
            let growth = |figure: fn(&OwnWork) -> f64, decimals| {
                let (usual, large) = (figure(&usual), figure(&large));
                [(usual, decimals), (large, decimals), (large / usual, 1)]
            };
            let time = growth(|own| own.cpu_seconds, 2);
            let memory = growth(|own| own.peak_memory_bytes / 1e6, 0);
            let name = if *profile == Profile::Dev { "dev" } else { "release" };
            let figures = [(shape.size as f64, 0)].into_iter().chain(time).chain(memory);
            table.figures(&format!("{} ({name})", shape.name), figures);
        }
    }
    Ok(())
}

/// Builds the program in each profile, and sees that all print the same.
fn build(
    shape: &Shape,
    size: usize,
    folder: &Path,
    brine: &Path,
    profiles: &[Profile],
) -> Result<Vec<OwnWork>> {
    let name = format!("{}-{size}", shape.name.replace(' ', "-"));
    let home = folder.join(&name);
    let source = home.join("source");
    process::remove_folder(&home)?;
    for (path, text) in (shape.files)(size) {
        let path = source.join(path);
        fs::create_dir_all(path.parent().expect("it is in a folder"))?;
        fs::write(path, text)?;
    }
    process::run(process::cargo().args(["generate-lockfile", "--quiet"]).current_dir(&source))?;
    let project = Project { name, source, home, brine: brine.into(), target: None };
    let (mut work, mut outputs) = (Vec::new(), Vec::new());
    for &profile in profiles {
        let kind = Kind::new(Tool::Brine, profile).incremental(shape.is_incremental);
        let program = project.build(kind)?.pop().ok_or("brine built no program")?;
        outputs.push(process::output(&mut Command::new(program))?);
        work.push(project.own_work(kind)?);
    }
    if outputs.iter().any(|output| *output != outputs[0]) {
        return Err(format!("`{}` prints differently in dev and release", project.name).into());
    }
    Ok(work)
}
