//! Runs only the tests that an edit can affect, or runs those first.
//!
//! A test is affected unless it has passed with the very code and data that it reaches now. The linker
//! leaves a digest of those beside each test program, and the digests that have passed lie there too
//! (`test_records.rs`). Cargo still builds, finds and starts the programs, with brine as their [`runner`].

mod harness;
pub mod runner;

use crate::args::Args;
use crate::cargo::{Cargo, print_status, supervise};
use crate::programs::own_executable;
use crate::test_records::History;
use crate::{Error, Result};
use runner::{Note, Request, Selection};
use std::process::{Command, ExitStatus};
use tempfile::TempDir;

/// `cargo brine test`.
pub fn test(args: &Args) -> Result<ExitStatus> {
    let cargo = Cargo::prepare(args)?;
    let run = TestRun::new(args, &cargo)?;
    let selection = if args.options.affected { Selection::Affected } else { Selection::All };
    let mut command = match &run {
        Some(run) => run.command(args, &cargo, selection)?,
        None => cargo.command(args)?,
    };
    let status = supervise(&mut command, None)?;
    cargo.account(args)?;
    match run {
        Some(run) if args.options.affected => run.report_left_out(args),
        Some(run) => run.record_all(args, status),
        None => {}
    }
    Ok(status)
}

/// One run of the tests, in one or two runs of cargo. It holds the [`Note`]s of the runners.
pub struct TestRun(TempDir);

impl TestRun {
    /// `None` if no test is run, or if the target has a runner already.
    pub fn new(args: &Args, cargo: &Cargo) -> Result<Option<Self>> {
        if args.options.affected && cargo.uses_runner() {
            return Err(Error::new("`--affected` cannot choose among tests that need a runner")
                .help("leave it out, or test on this machine's own target without a `runner`"));
        }
        if cargo.uses_runner() || !args.runs_programs() {
            return Ok(None);
        }
        let failed = |cause| Error::io("create a folder in", &std::env::temp_dir(), cause);
        Ok(Some(Self(tempfile::tempdir().map_err(failed)?)))
    }

    pub fn command(&self, args: &Args, cargo: &Cargo, selection: Selection) -> Result<Command> {
        let request =
            Request { selection, notes: self.0.path().into(), last_build: cargo.last_build() };
        let request = serde_json::to_string(&request)
            .map_err(|cause| Error::new(format!("cannot pass the settings to cargo: {cause}")))?;
        let program = own_executable()?.to_string_lossy();
        let mut args = args.clone();
        args.cargo.extend(cargo.runner_options(&[&program, "brine", runner::REQUEST, &request]));
        cargo.command(&args)
    }

    /// After a run of the affected tests.
    pub fn report_left_out(&self, args: &Args) {
        let count: usize = Note::all_in(self.0.path()).iter().map(|note| note.tests.len()).sum();
        let tests = if count == 1 { "test" } else { "tests" };
        let text = format!(
            "{count} {tests} that no edit has affected; \
             brine cannot see the files and variables that tests read at run time"
        );
        print_status("Left out", &text, args);
    }

    /// After a run of all tests, of which only cargo's status is known.
    fn record_all(&self, args: &Args, status: ExitStatus) {
        let notes = Note::all_in(self.0.path());
        // Cargo stops at the first program that fails, unless it is told to go on.
        let passed = match status.success() {
            true => notes.len(),
            false if args.goes_on_after_failure() => 0,
            false => notes.len().saturating_sub(1),
        };
        for (index, Note { program, tests }) in notes.into_iter().enumerate() {
            let mut history = History::of(&program);
            if index < passed {
                history.0.extend(tests);
            } else {
                // Any of them may have failed, even one that no edit has affected.
                history.0.clear();
            }
            history.save(&program);
        }
    }
}
