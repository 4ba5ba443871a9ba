//! `cargo xtask corpus`: published crates' own tests, under plain cargo and under brine.
//!
//! Each finished run leaves a log whose first line names what produced it. A run whose log is
//! current is not repeated, so an interrupted corpus resumes, and a new brine repeats only its half.

mod library;
mod list;
mod outcomes;
mod server;

use crate::{Result, process, root};
use brine_machines::{Machine, System};
use list::Subject;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

const PROFILES: [&str; 2] = ["dev", "release"];
/// The name of brine's half under `--pgo`.
const PGO: &str = "brine-pgo";
/// For building and running one crate's tests, since a miscompiled test may never end.
const TIME_LIMIT: &str = "45m";

#[derive(clap::Args)]
pub struct Options {
    /// From xtask/corpus.txt, or any crate as NAME@VERSION. Without any, the whole list
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// The quick set of ten
    #[arg(long)]
    quick: bool,
    /// Run cargo's half only where something fails with brine
    #[arg(long)]
    lazy: bool,
    /// Only this profile
    #[arg(long = "profile", value_name = "PROFILE", value_parser = PROFILES, default_values = PROFILES)]
    profiles: Vec<String>,
    /// Have brine build for this target, and run its tests under QEMU
    #[arg(long, value_name = "TRIPLE")]
    target: Option<String>,
    /// Run brine's half as plain cargo, with brine as its rustc wrapper and its rustdoc
    #[arg(long, conflicts_with = "target")]
    stand_in: bool,
    /// In release, have brine's half count a first run of the tests, and build the second with that profile
    #[arg(long, conflicts_with = "stand_in")]
    pgo: bool,
}

pub fn run(Options { names, quick, lazy, profiles, target, stand_in, pgo }: Options) -> Result<()> {
    let mut subjects = if quick { Subject::quick_set() } else { Vec::new() };
    for name in &names {
        subjects.push(Subject::named(name)?);
    }
    if subjects.is_empty() {
        subjects = Subject::all();
    }
    // The others are not run by `cargo test`.
    subjects.retain(|subject| !pgo || matches!(subject, Subject::Tests { .. }));
    let folder = root().join("target/corpus");
    let toolchain = process::toolchain()?;
    let host = process::host()?;
    let target = target.as_deref().filter(|&target| target != host);
    let version = toolchain.lines().next().unwrap_or_default();
    let program = process::optimised_brine()?;
    let stamp = format!("{version}, brine of {:?}", program.metadata()?.modified()?);
    let plain = || PathBuf::from(process::cargo().get_program());
    let brine = match stand_in {
        true => Tool { name: "stand-in", program: plain(), wrapper: Some(program), stamp, target },
        false if pgo => Tool { name: PGO, program, wrapper: None, stamp, target },
        false => Tool { name: "brine", program, wrapper: None, stamp, target },
    };
    let cargo = Tool {
        name: "cargo",
        program: plain(),
        wrapper: None,
        stamp: version.into(),
        target: None,
    };

    let mut disagreements = 0;
    for subject in &subjects {
        let home = folder.join(subject.folder_name());
        match subject {
            Subject::Tests { krate, .. } | Subject::Server(krate) => {
                krate.unpack(&home.join("source"), str::to_owned)?;
                if let Subject::Tests { replaces: Some(version), .. } = subject {
                    krate.replace(version, &home.join("source"))?;
                }
            }
            Subject::Library(suite) => suite.unpack(&home, version)?,
        }
        for profile in profiles.iter().filter(|&profile| !pgo || profile == "release") {
            let log = |tool| Trial { tool, home: &home, profile }.log_of(subject);
            let title = format!("{} ({profile})", subject.folder_name());
            let brine_log = log(&brine)?;
            if lazy && let Some(passed) = outcomes::count_if_flawless(&brine_log)? {
                println!("{title}: {passed} pass with brine, and none fails");
                continue;
            }
            let agrees = outcomes::compare(&title, &log(&cargo)?, &brine_log, target.is_none())?;
            disagreements += usize::from(!agrees);
        }
    }
    match disagreements {
        0 => Ok(()),
        count => Err(format!("{count} of the runs above did not agree").into()),
    }
}

/// Cargo or brine.
struct Tool<'a> {
    name: &'static str,
    program: PathBuf,
    /// Brine, if it stands in for rustc's back end under plain cargo.
    wrapper: Option<PathBuf>,
    stamp: String,
    /// Unless it is the host.
    target: Option<&'a str>,
}

/// One subject, with one tool, in one profile.
struct Trial<'a> {
    tool: &'a Tool<'a>,
    home: &'a Path,
    profile: &'a str,
}

impl Trial<'_> {
    /// Runs the subject, unless its log is current.
    fn log_of(&self, subject: &Subject) -> Result<PathBuf> {
        let label = [Some(self.tool.name), self.tool.target, Some(self.profile)];
        let label = label.into_iter().flatten().collect::<Vec<_>>().join("-");
        let path = self.home.join(label + ".log");
        let flags = if let Subject::Tests { flags, .. } = subject { &flags[..] } else { &[] };
        let stamp = format!("{}, flags {flags:?}\n", self.tool.stamp);
        if fs::read(&path).is_ok_and(|text| text.starts_with(stamp.as_bytes())) {
            return Ok(path);
        }
        let partial = path.with_extension("partial");
        eprintln!("{:>12} {}", "Testing", partial.display());
        let mut log = File::create(&partial)?;
        log.write_all(stamp.as_bytes())?;
        match subject {
            Subject::Tests { .. } => {
                self.train(flags, &path)?;
                let mut test = self.command("test", &log)?;
                let status =
                    test.arg("--no-fail-fast").args(flags).stdout(log.try_clone()?).status()?;
                if !status.success() {
                    writeln!(log, "\n{}{status}", outcomes::FAILED_RUN)?;
                }
            }
            Subject::Server(_) => server::run(self, &mut log)?,
            Subject::Library(suite) => suite.run(self, &mut log)?,
        }
        if !outcomes::has_tests(&partial)? {
            return Ok(partial);
        }
        fs::rename(&partial, &path)?;
        Ok(path)
    }

    /// Under `--pgo`, leaves a fresh profile of the subject's own tests. Otherwise it leaves none.
    fn train(&self, flags: &[&str], log: &Path) -> Result<()> {
        let (profile, log) = (self.home.join("source/brine.pgo"), log.with_extension("training"));
        if profile.exists() {
            fs::remove_file(&profile)?;
        }
        if self.tool.name == PGO {
            let output = File::create(&log)?;
            // Tests that fail here are judged in the second run.
            self.command("pgo", &output)?
                .args(["test", "--no-fail-fast"])
                .args(flags)
                .stdout(output)
                .status()?;
            if !profile.exists() {
                return Err(format!("the tests have left no profile; see {}", log.display()).into());
            }
        }
        Ok(())
    }

    /// The subjects share a target folder, since many have the same dependencies.
    fn command(&self, action: &str, log: &File) -> Result<Command> {
        let mut command = Command::new("timeout");
        command.arg(TIME_LIMIT).arg(&self.tool.program);
        command.args([action, "--color=never", "--profile", self.profile, "--target-dir"]);
        // With a wrapper, cargo writes to the paths of its own half, which would then be built again.
        let folder = if self.tool.wrapper.is_some() { "build/stand-in" } else { "build" };
        command.arg(self.home.with_file_name(folder));
        command.env("BRINE_CACHE_DIR", self.home.with_file_name("build/cache"));
        if let Some(brine) = &self.tool.wrapper {
            command.env("RUSTC_WRAPPER", brine).env("RUSTDOC", brine);
        }
        command.args(self.tool.target.iter().flat_map(|target| ["--target", target]));
        if let Some(machine) = self.tool.target.and_then(Machine::of)
            && let System::Linux { root } = machine.system
        {
            machine.set_runner(&mut command);
            // By the convention of `cross`, tests that start a program then do so through QEMU.
            command.env("CROSS_RUNNER", "qemu-user").env("QEMU_LD_PREFIX", root);
        }
        command.current_dir(self.home.join("source")).stdin(Stdio::null()).stderr(log.try_clone()?);
        Ok(command)
    }

    /// Runs a built program, under QEMU if it is not the host's. Limiting its CPU time gives the
    /// same result on a busy machine.
    fn launch(&self, program: &Path, cpu_seconds: u32) -> Command {
        let mut command = Command::new("timeout");
        command.args([TIME_LIMIT, "prlimit", &format!("--cpu={cpu_seconds}")]).stdin(Stdio::null());
        if let Some(machine) = self.tool.target.and_then(Machine::of) {
            command.args(machine.runner().split(' '));
        }
        command.arg(program);
        command
    }
}
