//! Plain cargo with brine as its rustc wrapper, beside `cargo brine build`.
//!
//! Only those two build, so nothing waits for LLVM. The edits go to a copy of the project, and each
//! adds a line to `main`.

use super::builds::{Cost, time_build};
use super::options::Options;
use super::project::{Kind, Project, Tool};
use super::rebuilds::add_line;
use super::rounds::quickest;
use super::table::Table;
use crate::{Result, process};
use std::path::PathBuf;
use std::process::Command;

pub fn compare<'p>(projects: impl Iterator<Item = &'p Project>, options: &Options) -> Result<()> {
    let headings = ["brine wall s", "plain wall s", "wall ratio", "CPU ratio"];
    let mut rows = Vec::new();
    for project in projects {
        let project = copy_of(project)?;
        let main = main_file(&project)?;
        for &profile in &options.profiles {
            let kinds = [Tool::Brine, Tool::StandIn].map(|tool| Kind::new(tool, profile));
            let best = |rounds, prepare: &dyn Fn(Kind) -> Result<()>| {
                let measure = |&kind: &Kind| {
                    prepare(kind)?;
                    time_build(&mut project.command(kind)?)
                };
                quickest(rounds, &kinds, measure, |cost: &Cost| cost.wall)
            };
            eprintln!("{:>12} {} ({})", "Building", project.name, profile.name());
            let clean =
                best(options.builds, &|kind| process::remove_folder(&project.target_dir(kind)))?;
            let idle = best(options.rounds, &|_| Ok(()))?;
            let edit = best(options.rounds, &|_| add_line(&main, "fn main("))?;
            for (name, costs) in [("clean", clean), ("edit", edit), ("idle", idle)] {
                rows.push((format!("{} {}, {name}", project.name, profile.name()), costs));
            }
        }
    }
    let mut table = Table::new("Plain cargo over cargo brine", &headings);
    for (name, costs) in rows {
        let [brine, plain] = &costs[..] else { unreachable!("two kinds were measured") };
        let figures = [brine.wall, plain.wall, plain.wall / brine.wall, plain.cpu / brine.cpu];
        table.figures(&name, figures.map(|figure| (figure, 2)));
    }
    Ok(())
}

/// It has target folders of its own too, since this section empties them.
fn copy_of(project: &Project) -> Result<Project> {
    let home = project.home.join("stand-in");
    let source = home.join("source");
    process::remove_folder(&home)?;
    std::fs::create_dir_all(&home)?;
    process::run(Command::new("cp").arg("-R").args([&project.source, &source]))?;
    Ok(Project { source, home, ..project.clone() })
}

/// The root file of the project's first binary.
fn main_file(project: &Project) -> Result<PathBuf> {
    let mut cargo = process::cargo();
    cargo.args(["metadata", "--no-deps", "--format-version=1"]).current_dir(&project.source);
    let metadata: serde_json::Value = serde_json::from_slice(&process::output(&mut cargo)?)?;
    let packages = metadata["packages"].as_array().into_iter().flatten();
    let mut targets = packages.filter_map(|package| package["targets"].as_array()).flatten();
    let binary = targets.find(|target| target["kind"][0] == "bin");
    let path = binary.and_then(|binary| binary["src_path"].as_str());
    Ok(path.ok_or(format!("{} has no binary", project.name))?.into())
}
