//! The run set: the programs whose run times are measured, and the commands that they are given.

use super::project::Project;
use super::{WORKLOADS, inputs};
use crate::{Result, process};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// The workloads belong to it too.
pub const RUN_SET: [&str; 5] =
    ["ripgrep@14.1.1", "jaq@2.3.0", "splr@0.17.2", "zopfli@0.8.2", "diffr@0.1.5"];

/// The project, the case's name, its arguments and its manner. It runs in the folder of inputs.
#[rustfmt::skip]
const CASES: &[(&str, &str, &[&str], Manner)] = {
    use Manner::*;
    use inputs::{COUNT, DIFF, FORMULA, JSON, SHORT_TEXT, TEXT};
    &[
        ("ripgrep", "literal", &["--no-config", "-j1", "-n", "-i", "kelo", TEXT], Prints),
        ("ripgrep", "words", &["--no-config", "-j1", "-c", "-w", "[b-k]a[a-z]+o", TEXT], Prints),
        ("ripgrep", "classes", &["--no-config", "-j1", "-c", r"\w{8}\s+\w{8}\s+\d+", TEXT], Prints),
        ("ripgrep", "replace", &["--no-config", "-j1", r"(\w+) (\d{4})$", "-r", "$2 $1", TEXT], Prints),
        ("jaq", "select", &["-c", "map(select(.score > 500) | {id, tags: (.tags | sort)})", JSON], Prints),
        ("jaq", "group", &["-c", "group_by(.city) | map([.[0].city, (map(.score) | add)])", JSON], Prints),
        ("jaq", "compute", &["reduce range(.) as $i (0; (. * 31 + $i) % 1000003)", COUNT], Prints),
        // A SAT solver says "unsatisfiable" with this status.
        ("splr", "refute", &["--quiet", "--no-color", "--result", "answer", FORMULA], Exits(20)),
        ("zopfli", "compress", &[SHORT_TEXT], Writes("short.txt.gz")),
        ("diffr", "highlight", &[], Filters(DIFF)),
    ]
};

/// What a program does besides printing its result.
#[derive(Clone, Copy, Hash)]
enum Manner {
    Prints,
    /// It reads this file from its standard input.
    Filters(&'static str),
    /// Its result is this file.
    Writes(&'static str),
    /// It ends with this status, in place of 0.
    Exits(i32),
}

#[derive(Clone, Hash)]
pub struct Case {
    pub name: String,
    args: Vec<String>,
    manner: Manner,
}

pub fn exist(project: &Project) -> bool {
    project.name == WORKLOADS || CASES.iter().any(|case| case.0 == project.name)
}

/// `program` is any build of the project.
pub fn of(project: &Project, program: &Path) -> Result<Vec<Case>> {
    if project.name == WORKLOADS {
        let list = String::from_utf8(process::output(project.launch(program).arg("--list"))?)?;
        let case = |name: &str| Case {
            name: name.into(),
            args: vec![name.into()],
            manner: Manner::Prints,
        };
        return Ok(list.lines().map(case).collect());
    }
    let own = CASES.iter().filter(|(owner, ..)| *owner == project.name);
    let cases = own.map(|&(owner, name, args, manner)| Case {
        name: format!("{owner} {name}"),
        args: args.iter().map(|&arg| arg.into()).collect(),
        manner,
    });
    Ok(cases.collect())
}

/// The one of the project's programs that its cases run.
pub fn binary(project: &Project) -> &str {
    if project.name == "ripgrep" { "rg" } else { &project.name }
}

impl Case {
    /// The workloads make their own input. The other programs find theirs in the folder that they run in.
    pub fn for_training(mut self, project: &Project) -> Self {
        self.args.extend((project.name == WORKLOADS).then(|| "--train".into()));
        self
    }

    /// Adds the arguments to a command that starts the program, runs it, and returns its result.
    pub fn run(&self, command: &mut Command, folder: &Path) -> Result<Vec<u8>> {
        command.args(&self.args).current_dir(folder);
        match self.manner {
            Manner::Prints => process::output(command),
            Manner::Filters(file) => {
                process::output(command.stdin(Stdio::from(File::open(folder.join(file))?)))
            }
            Manner::Writes(file) => {
                process::output(command)?;
                let written = fs::read(folder.join(file))?;
                fs::remove_file(folder.join(file))?;
                Ok(written)
            }
            Manner::Exits(status) => process::output_with_status(command, status),
        }
    }

    /// The files of `folder` that it reads.
    pub fn inputs(&self, folder: &Path) -> impl Iterator<Item = PathBuf> {
        let piped = if let Manner::Filters(file) = self.manner { Some(file) } else { None };
        let named = self.args.iter().map(String::as_str).filter(|it| inputs::ALL.contains(it));
        named.chain(piped).map(move |file| folder.join(file))
    }
}
