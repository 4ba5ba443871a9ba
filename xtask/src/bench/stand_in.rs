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

pub fn compare<'p>(projects: impl Iterator<Item = &'p Project>, options: &Options) -> Result<()> {
    let headings = ["brine wall s", "plain wall s", "wall ratio", "CPU ratio"];
    let mut rows = Vec::new();
    for project in projects {
        let project = project.copy_to(&project.home.join("stand-in"))?;
        let main = project.main_file()?;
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
