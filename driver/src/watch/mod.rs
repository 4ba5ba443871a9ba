//! `cargo brine watch`: builds again whenever something that the build read has changed.
//!
//! What has changed is decided in one way only, by comparing two snapshots of the inputs. The file
//! system's events merely say when to take one, so a lost or doubled event cannot make or lose a
//! round, and polling is the same code with a timer.
//!
//! A round of a command that runs programs runs cargo twice. The first run only builds, and its
//! messages tell what was read. The second is the user's own command, which finds everything fresh.

mod alarm;
mod build;
mod builder;
mod changes;
mod group;
mod ignore;
mod inputs;
mod keys;
pub mod launch;
mod manifests;
mod printer;
mod snapshot;

use crate::affected::TestRun;
use crate::affected::runner::Selection;
use crate::args::{Args, Subcommand};
use crate::cargo::print_status;
use crate::{Error, Result, os};
use build::{Ending, Outcome};
use builder::Builder;
use changes::{Changes, Tracker};
use group::Group;
use keys::Keys;
use launch::Launch;
use std::io::{IsTerminal, Write};
use std::ops::ControlFlow;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

/// How often a wait looks up, for a signal, a key or the program's end.
const TICK: Duration = Duration::from_millis(50);
const DEFAULT_GRACE: Duration = Duration::from_secs(2);
/// Moves the cursor home, and erases the screen and what has scrolled off it.
const CLEAR_SCREEN: &[u8] = b"\x1b[H\x1b[2J\x1b[3J";

/// Returns only when the user or the command line leaves nothing to wait for.
pub fn run(args: Args) -> Result<ExitStatus> {
    // No edit can mend a flag.
    args.settings(&args.cwd)?;
    let grace = args.options.watch.grace.as_deref().map_or(Ok(DEFAULT_GRACE), parse_grace)?;
    os::catch_interruptions();
    let mut watch = Watch {
        args: &args,
        tracker: Tracker::start(&args)?,
        control: Control { running: None, keys: Keys::default(), grace },
        changes: Changes::new(),
        started: None,
        sentinel: None,
        has_hinted: false,
    };
    watch.clear_screen();
    for path in args.options.watch.paths.iter().filter(|path| !path.exists()) {
        print(
            format!("warning: `--watch` names `{}`, which does not exist\n", path.display())
                .as_bytes(),
        );
    }
    for round in 1.. {
        if let ControlFlow::Break(status) = watch.round(round)? {
            return Ok(status);
        }
        watch.wait()?;
        if watch.control.should_quit() {
            break;
        }
    }
    Ok(ExitStatus::from_raw(os::interruption().map_or(0, |signal| signal.as_raw())))
}

struct Watch<'a> {
    args: &'a Args,
    tracker: Tracker<'a>,
    control: Control,
    /// The cause of the next round.
    changes: Changes,
    /// The digest of the programs that were last started, until an edit or a failure outdates it.
    started: Option<u128>,
    /// After a failure, a file whose absence shows that the target folder has been deleted.
    sentinel: Option<PathBuf>,
    has_hinted: bool,
}

/// Who has the terminal: the user's program, or else the keys.
struct Control {
    running: Option<Running>,
    keys: Keys,
    /// How long a process has to end by itself.
    grace: Duration,
}

/// The program or the tests of the last good build. The fields are dropped in this order.
struct Running {
    group: Group,
    /// The tests that no edit has affected, which come next.
    rest: Option<Command>,
    /// How the affected tests ended, once the rest have started.
    first_status: Option<ExitStatus>,
    tests: Option<TestRun>,
    /// Doctests are linked as they run.
    _builder: Builder,
}

impl Control {
    /// Looks for a signal, and reads the keys if it may.
    fn should_quit(&mut self) -> bool {
        if self.running.is_none() {
            self.keys.read();
        }
        self.keys.wants_quit || os::interruption().is_some()
    }
}

impl Watch<'_> {
    /// Builds, and starts the result. It breaks if no edit can make the command work.
    fn round(&mut self, number: usize) -> Result<ControlFlow<ExitStatus>> {
        let args = self.args;
        if std::mem::take(&mut self.control.keys.wants_rerun)
            || self.tracker.is_sure_of(&self.changes)
        {
            self.started = None;
            self.control.running.take_if(|_| args.subcommand != Subcommand::Run);
        }
        let began = Instant::now();
        self.tracker.begin_build(&self.changes);
        let builder = match Builder::prepare(args) {
            Ok(builder) => Some(builder),
            Err(error) if number == 1 && !self.tracker.has_manifest() => return Err(error),
            // A manifest or a configuration that cannot be used may yet be mended.
            Err(error) => report(&error),
        };
        self.sentinel = builder.as_ref().map(Builder::sentinel).filter(|file| file.exists());
        let outcome = builder.as_ref().and_then(|builder| {
            build::run(args, builder, &mut self.control).map_or_else(|error| report(&error), Some)
        });
        let outcome = outcome.unwrap_or_default();
        match outcome.ending {
            Ending::Interrupted => return Ok(ControlFlow::Continue(())),
            Ending::BadUsage(status) => return Ok(ControlFlow::Break(status)),
            Ending::Built => {}
            Ending::Failed => self.started = None,
        }
        self.changes = self.tracker.end_build(&outcome, builder.as_ref())?;
        self.say("Round", &format!("{number} {}", summary(&outcome, began.elapsed())));

        let Some(builder) = builder.filter(|_| outcome.ending == Ending::Built) else {
            return Ok(ControlFlow::Continue(()));
        };
        // What is out of date already is not worth starting.
        if args.runs_programs() && !self.tracker.is_sure_of(&self.changes) {
            let programs = Some(outcome.programs());
            if self.started != programs {
                if !self.start(builder).unwrap_or_else(|error| report(&error)) {
                    return Ok(ControlFlow::Continue(()));
                }
                self.started = programs;
            }
        }
        self.sentinel = None;
        Ok(ControlFlow::Continue(()))
    }

    /// Replaces the running program, unless cargo cannot say how to start the new one.
    fn start(&mut self, builder: Builder) -> Result<bool> {
        let (args, control) = (self.args, &mut self.control);
        let tested = builder.as_brine().filter(|_| args.subcommand == Subcommand::Test);
        let tests = tested.map(|cargo| TestRun::new(args, cargo)).transpose()?.flatten();
        let mut rest = None;
        let (command, launch) = match (builder.as_brine(), &tests) {
            (Some(cargo), Some(run)) => {
                let command = |selection| run.command(args, cargo, selection);
                // Doctests alone have no order.
                if args.options.affected || args.options.doc {
                    (command(Selection::Affected)?, None)
                } else {
                    rest = Some(command(Selection::Rest)?);
                    (command(Selection::First)?, None)
                }
            }
            (Some(cargo), None) if launch::is_possible(args, cargo) => {
                let Some(launch) = Launch::ask(args, cargo, control)? else { return Ok(false) };
                (launch.command(args), Some(launch).filter(|_| !cargo.config.quiet))
            }
            _ => (builder.command(args)?, None),
        };
        control.running = None;
        control.keys.release();
        launch.inspect(|launch| print_status("Running", &launch.to_string(), args));
        let group = Group::start(command, control.grace)?;
        control.running =
            Some(Running { group, rest, first_status: None, tests, _builder: builder });
        Ok(true)
    }

    /// When the program has ended: starts the rest of the tests, or else says so.
    fn go_on(&mut self, mut status: ExitStatus) {
        let (args, grace) = (self.args, self.control.grace);
        let Some(running) = &mut self.control.running else { return };
        let goes_on = status.success() || args.goes_on_after_failure();
        if let Some(rest) = running.rest.take().filter(|_| goes_on) {
            print_status("Testing", "what no edit has affected, and the doctests", args);
            match Group::start(rest, grace) {
                Ok(group) => {
                    (running.group, running.first_status) = (group, Some(status));
                    return;
                }
                Err(error) => report(&error),
            }
        }
        if let Some(tests) = running.tests.as_ref().filter(|_| args.options.affected) {
            tests.report_left_out(args);
        }
        status = running.first_status.filter(|first| !first.success()).unwrap_or(status);
        self.say("Ended", &format!("with {status}"));
    }

    /// Waits until there is cause for another round, or to quit.
    fn wait(&mut self) -> Result<()> {
        while self.changes.is_empty()
            && !self.control.should_quit()
            && !self.control.keys.wants_rerun
        {
            if self.control.keys.has_terminal() && !std::mem::replace(&mut self.has_hinted, true) {
                self.say("Waiting", keys::HINT);
            }
            self.changes = self.tracker.wait(TICK)?;
            let deleted = self.sentinel.take_if(|file| !file.exists());
            self.changes.extend(deleted.and_then(|file| first_missing(&file)));
            if let Some(status) = self.control.running.as_mut().and_then(|r| r.group.just_ended()) {
                self.go_on(status);
            }
            self.control.running.take_if(|running| running.group.is_gone());
        }
        if !self.changes.is_empty() {
            self.tracker.settle(&mut self.changes);
        }
        if self.control.should_quit() {
            return Ok(());
        }
        self.clear_screen();
        if let Some(first) = self.changes.first() {
            let name = first.strip_prefix(&self.args.cwd).unwrap_or(first).display();
            match self.changes.len() - 1 {
                0 => self.say("Changed", &name.to_string()),
                others => self.say("Changed", &format!("{name} and {others} more")),
            }
        }
        Ok(())
    }

    fn clear_screen(&mut self) {
        if self.args.options.watch.clear && std::io::stderr().is_terminal() {
            print(CLEAR_SCREEN);
            self.has_hinted = false;
        }
    }

    fn say(&self, status: &str, text: &str) {
        print_status(status, text, self.args);
    }
}

fn parse_grace(text: &str) -> Result<Duration> {
    let seconds = text.trim().trim_end_matches('s').parse().ok();
    seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()).ok_or_else(|| {
        Error::new(format!("`--grace` takes a number of seconds, such as 0.5 or 10, not `{text}`"))
    })
}

/// The outermost of the folders on a path that do not exist.
fn first_missing(path: &std::path::Path) -> Option<PathBuf> {
    path.ancestors().take_while(|step| !step.exists()).last().map(Into::into)
}

/// Shows an error that ends only the round.
fn report<T: Default>(error: &Error) -> T {
    print(format!("error: {error}\n").as_bytes());
    T::default()
}

fn summary(outcome: &Outcome, time: Duration) -> String {
    let seconds = time.as_secs_f64();
    match (outcome.ending, outcome.functions) {
        (Ending::Built, Some((compiled, reused))) => {
            let plural = if compiled == 1 { "" } else { "s" };
            format!("built in {seconds:.2}s: {compiled} function{plural} compiled, {reused} reused")
        }
        (Ending::Built, None) => format!("checked in {seconds:.2}s"),
        _ => format!("failed in {seconds:.2}s"),
    }
}

/// One write, so that the program's output cannot land inside the text.
fn print(text: &[u8]) {
    _ = std::io::stderr().write_all(text);
}
