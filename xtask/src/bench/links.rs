//! Linking alone: each linker gets the objects of plain cargo's build, and the same `ld` arguments.

use super::options::Options;
use super::project::{Kind, Project, Tool};
use super::table::Table;
use crate::{Result, process};
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

/// Stands in for `ld`, and saves its arguments.
const RECORDER: &str = "#!/bin/sh\nprintf '%s\\n' \"$@\" > \"$0.args\"\nexec ld.lld-22 \"$@\"\n";

/// mold and wild end at once, and leave a child to tidy up while the next linker would be timed.
const PAUSE: Duration = Duration::from_millis(100);

pub fn compare(projects: &[Project], options: &Options) -> Result<()> {
    let mut table =
        Table::new("Linking alone, wall ms", &["brine", "lld", "mold", "wild", "lld / brine"]);
    for project in projects {
        for &profile in &options.profiles {
            let kind = Kind::new(Tool::Cargo, profile);
            let args = record(project, kind)?;
            let mut brine = Command::new(&project.brine);
            brine.arg0("brine-linker").args(["-flavor", "gnu"]);
            let mut linkers =
                [brine, Command::new("ld.lld-22"), Command::new("mold"), Command::new("wild")];
            let output = project.home.join("linked");
            linkers.iter_mut().for_each(|linker| _ = linker.args(&args).arg("-o").arg(&output));

            // A linker that is not installed keeps its NaN.
            let mut best = [f64::NAN; 4];
            for _ in 0..options.rounds {
                for (linker, best) in linkers.iter_mut().zip(&mut best) {
                    *best = best.min(milliseconds(linker, &output)?);
                }
            }
            let figures = best.map(|time| (time, 1)).into_iter().chain([(best[1] / best[0], 2)]);
            table.figures(&format!("{} ({})", project.name, kind.name()), figures);
        }
    }
    Ok(())
}

/// Builds the program's own crate again, keeping its objects, and returns the link's arguments.
fn record(project: &Project, kind: Kind) -> Result<Vec<String>> {
    let program = project.build(kind)?.pop().ok_or("cargo built no program")?;
    let folder = project.target_dir(kind).join("recorder");
    fs::create_dir_all(&folder)?;
    fs::write(folder.join("ld"), RECORDER)?;
    fs::set_permissions(folder.join("ld"), Permissions::from_mode(0o755))?;
    let mut build = project.subcommand(kind, "rustc")?;
    build.arg("--bin").arg(program.file_name().unwrap_or_default());
    build.args([
        "--",
        "-Csave-temps",
        "-Clinker-features=-lld",
        "-Clink-arg=-fno-use-linker-plugin",
    ]);
    process::run(build.arg(format!("-Clink-arg=-B{}", folder.display())))?;
    let recorded = fs::read_to_string(folder.join("ld.args"))?;
    Ok(recorded.lines().map(str::to_owned).collect())
}

fn milliseconds(linker: &mut Command, output: &Path) -> Result<f64> {
    if Command::new(linker.get_program()).arg("--version").output().is_err() {
        return Ok(f64::NAN);
    }
    _ = fs::remove_file(output);
    let started = Instant::now();
    process::run(linker)?;
    let time = started.elapsed();
    std::thread::sleep(PAUSE);
    process::run(Command::new(output).arg("--version").stdout(Stdio::null()))?;
    Ok(time.as_secs_f64() * 1000.0)
}
