//! Dev rebuilds at a larger size: a new line in the `main` of a program of many crates, and one in a
//! library that twelve test programs use.

use super::builds::{Cost, time_build};
use super::options::Options;
use super::project::{Kind, Project};
use super::rebuilds::{self, LIBRARY_EDIT, add_line};
use super::rounds::quickest;
use super::table::Table;
use crate::{Result, process};
use std::fs;
use std::path::Path;
use std::process::Command;

/// It has 431 crates.
pub const LARGE_PROJECT: &str = "atuin@18.6.1";

const TEST_PROGRAMS: usize = 12;
const TESTS_MANIFEST: &str = "[package]\nname = 'checks'\nedition = '2024'\n[lib]\ntest = false\n\
                              [dependencies]\ngrep.path = '../grep'\n";
const TEST: &str = r#"use grep::{printer::Standard, regex::RegexMatcher, searcher::Searcher};

#[test]
fn finds_its_line() {
    let matcher = RegexMatcher::new(r"\bline NUMBER\b").unwrap();
    let mut printer = Standard::new_no_color(Vec::new());
    Searcher::new().search_slice(&matcher, b"line NUMBER\n", printer.sink(&matcher)).unwrap();
    assert_eq!(printer.into_inner().into_inner(), b"1:line NUMBER\n");
}
"#;

/// The tests use `ripgrep`'s libraries.
pub fn compare(programs: &[Project], ripgrep: Option<&Project>, options: &Options) -> Result<()> {
    let mut rows = Vec::new();
    for program in programs {
        let copy = Project {
            home: program.home.clone(),
            ..program.copy_to(&program.home.join("edited"))?
        };
        let costs = rebuild(&copy.main_file()?, "fn main(", |kind| copy.command(kind), options)?;
        rows.push((format!("{}: main", program.name), costs));
    }
    if let Some(ripgrep) = ripgrep {
        let workspace = with_tests(ripgrep)?;
        let build = |kind| {
            let mut build = workspace.subcommand(kind, "test")?;
            build.args(["--no-run", "--package", "checks"]);
            Ok(build)
        };
        let library = workspace.source.join(LIBRARY_EDIT.file);
        let costs = rebuild(&library, LIBRARY_EDIT.function, build, options)?;
        rows.push((format!("{TEST_PROGRAMS} test programs: library"), costs));
    }
    let title = format!("Dev rebuild, best of {}, s", options.rounds);
    let headings = ["cargo wall", "brine wall", "ratio", "cargo CPU", "brine CPU", "ratio"];
    let mut table = Table::new(title, &headings);
    for (name, costs) in rows {
        let pair = |cargo: f64, brine: f64| [cargo, brine, brine / cargo].map(|it| (it, 2));
        let (cargo, brine) = (&costs[0], &costs[1]);
        table.figures(&name, [pair(cargo.wall, brine.wall), pair(cargo.cpu, brine.cpu)].concat());
    }
    Ok(())
}

/// The cost of cargo's and of brine's quickest build after a new line in a function of `file`.
fn rebuild(
    file: &Path,
    function: &str,
    command: impl Fn(Kind) -> Result<Command>,
    options: &Options,
) -> Result<Vec<Cost>> {
    let kinds = [Kind::DEBUG, Kind::BRINE_DEV];
    eprintln!("{:>12} edits of {}", "Timing", file.display());
    kinds.iter().try_for_each(|&kind| time_build(&mut command(kind)?).map(drop))?;
    let measure = |&kind: &Kind| {
        if kind == kinds[0] {
            add_line(file, function)?;
        }
        time_build(&mut command(kind)?)
    };
    quickest(options.rounds, &kinds, measure, |cost| cost.wall)
}

fn with_tests(ripgrep: &Project) -> Result<Project> {
    let workspace = rebuilds::as_workspace(ripgrep)?;
    let (package, manifest) =
        (workspace.source.join("checks"), workspace.source.join("Cargo.toml"));
    ["src", "tests"].iter().try_for_each(|folder| fs::create_dir_all(package.join(folder)))?;
    fs::write(package.join("Cargo.toml"), TESTS_MANIFEST)?;
    fs::write(package.join("src/lib.rs"), "")?;
    for number in 0..TEST_PROGRAMS {
        let text = TEST.replace("NUMBER", &number.to_string());
        fs::write(package.join(format!("tests/search{number}.rs")), text)?;
    }
    let members = "[workspace]\nmembers = ['checks']\n";
    fs::write(&manifest, fs::read_to_string(&manifest)?.replace("[workspace]\n", members))?;
    process::run(process::cargo().args(["fetch", "--quiet"]).current_dir(&workspace.source))?;
    Ok(workspace)
}
