//! Debug information of optimised code, as `llvm-dwarfdump` judges it.

use super::project::{Kind, Project};
use super::table::Table;
use crate::{Result, process};
use std::path::Path;
use std::process::Command;

const DWARFDUMP: &str = "llvm-dwarfdump-22";

pub fn compare(projects: &[Project]) -> Result<()> {
    let headings =
        ["variables", "located %", "parameters", "located %", "coverage %", "faulty units"];
    let mut table = Table::new("Release with full debug info", &headings);
    for project in projects {
        let project = Project { home: project.home.join("described"), ..project.clone() };
        for kind in [Kind::RELEASE, Kind::BRINE] {
            let mut build = project.command(kind)?;
            build.env("CARGO_PROFILE_RELEASE_DEBUG", "full");
            let program = process::executables_quietly(&mut build)?.pop().ok_or("no program")?;
            let report =
                process::output(Command::new(DWARFDUMP).arg("--statistics").arg(&program))?;
            let report: serde_json::Value = serde_json::from_slice(&report)?;
            let number = |name: &str| report[name].as_f64().unwrap_or(f64::NAN);
            let share = |part: &str, whole: &str| (100.0 * number(part) / number(whole), 1);
            let figures = [
                (number("#local vars"), 0),
                share("#local vars with binary location", "#local vars"),
                (number("#params"), 0),
                share("#params with binary location", "#params"),
                share(
                    "sum_all_variables(#bytes in parent scope covered by DW_AT_location)",
                    "sum_all_variables(#bytes in parent scope)",
                ),
                (if kind == Kind::BRINE { faulty_units(&program)? as f64 } else { f64::NAN }, 0),
            ];
            table.figures(&format!("{} ({})", project.name, kind.name()), figures);
        }
    }
    Ok(())
}

/// Only brine's units count, which are named by a crate and not by a path. The standard library's
/// describe discarded code, which the tool objects to.
fn faulty_units(program: &Path) -> Result<usize> {
    let report = Command::new(DWARFDUMP).arg("--verify").arg(program).output()?.stdout;
    let report = String::from_utf8_lossy(&report);
    let (units, _) = report.split_once("Verifying dwo Units").ok_or("the verifier did not end")?;
    let units = units.split("Verifying unit: ").skip(1).filter_map(|unit| unit.split_once('\n'));
    let own =
        units.filter(|(title, _)| title.split_once('"').is_some_and(|it| !it.1.contains('/')));
    Ok(own.filter(|(_, findings)| findings.contains("error")).count())
}
