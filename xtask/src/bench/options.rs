//! The command line of `cargo xtask bench`.

use super::cases::RUN_SET;
use super::{WORKLOADS, microcontrollers};
use crate::Result;
use crate::published::Published;
use brine_machines::Machine;
use clap::builder::RangedU64ValueParser;

const BUILD_SET: [&str; 3] = ["ripgrep@14.1.1", "jaq@2.3.0", "just@1.40.0"];

#[derive(clap::Args)]
pub struct Options {
    /// ripgrep, jaq, just, splr, zopfli, diffr, workloads, or any published program as NAME@VERSION
    #[arg(value_name = "NAME", value_parser = Subject::parse)]
    subjects: Vec<Subject>,
    /// Measure only this profile
    #[arg(long = "profile", value_name = "PROFILE", default_values = ["release", "dev"])]
    pub profiles: Vec<Profile>,
    /// Have --build and --run build for this Linux, or --firmware for this board, and run under QEMU
    #[arg(long, value_name = "TRIPLE")]
    pub target: Option<String>,
    /// Take cargo's clean build times from the last measurement
    #[arg(long)]
    pub reuse: bool,
    /// Take the best of N runs, links and rebuilds
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = positive())]
    pub rounds: usize,
    /// Take the best of N clean builds
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = positive())]
    pub builds: usize,
    #[command(flatten)]
    sections: Sections,
}

#[derive(clap::Args, Clone, Copy, Default, PartialEq)]
#[command(next_help_heading = "Sections (if none is named, all but the last six)")]
pub struct Sections {
    /// Clean builds, and brine's own work in them
    #[arg(long)]
    pub build: bool,
    /// Two threads against one, the serial share, the critical path
    #[arg(long)]
    pub threads: bool,
    /// The programs' run times
    #[arg(long)]
    pub run: bool,
    /// The run times of everyday short loops, and how many are vectorised for AArch64
    #[arg(long)]
    pub kernels: bool,
    /// What single parts of the optimiser cost and gain. Needs valgrind
    #[arg(long)]
    pub experiments: bool,
    /// One-line edits to ripgrep, and builds with nothing to do
    #[arg(long)]
    pub rebuild: bool,
    /// Linking alone, beside lld, and mold and wild if installed
    #[arg(long)]
    pub link: bool,
    /// Firmware: its flash and RAM, the instructions that it executes, and the work of compiling it
    #[arg(long)]
    pub firmware: bool,
    /// Clean builds and rebuilds by plain cargo with brine as its wrapper, over `cargo brine build`
    #[arg(long)]
    pub stand_in: bool,
    /// How many variables optimised code can show a debugger
    #[arg(long)]
    pub variables: bool,
    /// Filling an empty cache, and a second checkout, beside mbx if installed
    #[arg(long)]
    pub checkout: bool,
    /// Dev rebuilds of a project of 400 crates, and of twelve test programs
    #[arg(long)]
    pub edit_loop: bool,
    /// Time and memory at a usual size and at ten times that
    #[arg(long)]
    pub scale: bool,
    /// Run times with `lto` and with a profile, beside fat LTO and LLVM's own profile, and sizes at `z`
    #[arg(long)]
    pub thorough: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Profile {
    Release,
    Dev,
}

impl Profile {
    pub fn name(self) -> &'static str {
        match self {
            Self::Release => "release",
            Self::Dev => "dev",
        }
    }
}

#[derive(Clone)]
enum Subject {
    Workloads,
    Crate(Published),
}

impl Subject {
    fn parse(name: &str) -> Result<Self, &'static str> {
        if name == WORKLOADS {
            return Ok(Self::Workloads);
        }
        let known = parsed(&BUILD_SET).chain(parsed(&RUN_SET)).find(|krate| krate.name == name);
        known.or(Published::parse(name)).map(Self::Crate).ok_or("write it as NAME@VERSION")
    }
}

impl Options {
    pub fn sections(&self) -> Result<Sections> {
        let (named, none) = (self.sections, Sections::default());
        let crossing = Sections { build: true, run: true, ..none };
        let firmware = Sections { firmware: true, ..none };
        match self.target {
            Some(_) if !self.boards().is_empty() => match named == none || named == firmware {
                true => Ok(firmware),
                false => Err("a board's `--target` goes only with `--firmware`".into()),
            },
            Some(_) if (Sections { build: true, run: true, ..named }) != crossing => {
                Err("this `--target` goes only with `--build` and `--run`".into())
            }
            _ if named != none => Ok(named),
            Some(_) => Ok(crossing),
            None => Ok(Sections {
                threads: true,
                kernels: true,
                experiments: true,
                rebuild: true,
                link: true,
                firmware: true,
                ..crossing
            }),
        }
    }

    /// Those for which `--firmware` builds.
    pub fn boards(&self) -> Vec<&'static Machine> {
        let targets =
            self.target.as_deref().map_or(microcontrollers::TARGETS.into(), |it| vec![it]);
        targets.into_iter().filter_map(Machine::of).filter(|machine| machine.is_board()).collect()
    }

    /// The programs whose builds are measured.
    pub fn built_crates(&self) -> Vec<Published> {
        self.crates_or(&BUILD_SET)
    }

    /// The programs whose runs are measured.
    pub fn run_crates(&self) -> Vec<Published> {
        self.crates_or(&RUN_SET)
    }

    fn crates_or(&self, unless_named: &[&str]) -> Vec<Published> {
        let named = self.subjects.iter().filter_map(|subject| match subject {
            Subject::Crate(krate) => Some(krate.clone()),
            Subject::Workloads => None,
        });
        if self.subjects.is_empty() { parsed(unless_named).collect() } else { named.collect() }
    }

    pub fn names_any(&self) -> bool {
        !self.subjects.is_empty()
    }

    pub fn names_workloads(&self) -> bool {
        self.subjects.iter().any(|subject| matches!(subject, Subject::Workloads))
    }

    /// Unoptimised, the workloads take minutes, so then they run only if they are named.
    pub fn runs_workloads(&self, profile: Profile) -> bool {
        self.names_workloads() || (self.subjects.is_empty() && profile == Profile::Release)
    }
}

fn parsed(set: &[&str]) -> impl Iterator<Item = Published> {
    set.iter().copied().filter_map(Published::parse)
}

fn positive() -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..)
}
