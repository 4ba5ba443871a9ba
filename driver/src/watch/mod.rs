//! `cargo brine watch`: builds again whenever something that the build read has changed.
//!
//! What has changed is decided in one way only, by comparing two snapshots of the inputs. The file
//! system's events merely say when to take one, so a lost or doubled event cannot make or lose a
//! round, and polling is the same code with a timer.
//!
//! A round runs cargo twice. The first run only builds, and its messages tell what was read. The
//! second is the user's own `run` or `test`, which finds everything fresh.

mod alarm;
mod build;
mod changes;
mod group;
mod inputs;
mod manifests;
mod snapshot;

use crate::command::args::{Args, Subcommand};
use crate::command::cargo_run::Cargo;
use crate::report::{FUNCTIONS_COMPILED, FUNCTIONS_REUSED};
use crate::{Error, Result, os};
use build::{Ending, Outcome};
use changes::{Changes, Tracker};
use group::Group;
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

/// How often a wait looks up, for a signal or the program's end.
const TICK: Duration = Duration::from_millis(50);

/// The program or the tests of the last good build. The fields are dropped in this order.
struct Running {
    group: Group,
    /// Doctests are linked as they run.
    _cargo: Cargo,
}

/// Returns only when a signal or the command line leaves nothing to wait for.
pub fn run(args: Args) -> Result<ExitStatus> {
    // No edit can mend a flag.
    args.settings(&args.cwd)?;
    os::catch_interruptions();
    let mut tracker = Tracker::start(&args)?;
    let mut running = None;
    let mut changes = Changes::new();
    for round in 1.. {
        if args.subcommand == Subcommand::Test {
            running = None;
        }
        let started = Instant::now();
        tracker.begin_build(&changes);
        let (cargo, outcome) = match build::run(&args) {
            Ok((cargo, outcome)) => (Some(cargo), outcome),
            Err(error) if round == 1 && !tracker.has_manifest() => return Err(error),
            Err(error) => (None, refused(&error)),
        };
        match outcome.ending {
            Ending::Interrupted => break,
            Ending::BadUsage(status) => return Ok(status),
            Ending::Built | Ending::Failed => {}
        }
        changes = tracker.end_build(&outcome, cargo.as_ref())?;
        let seconds = started.elapsed().as_secs_f64();
        match cargo.filter(|_| outcome.ending == Ending::Built) {
            None => say("Round", &format!("{round} failed in {seconds:.2}s")),
            Some(cargo) => {
                let timings = cargo.account(&args)?;
                let [compiled, reused] =
                    [FUNCTIONS_COMPILED, FUNCTIONS_REUSED].map(|name| timings.count(name));
                let plural = if compiled == 1 { "" } else { "s" };
                let counts = format!("{compiled} function{plural} compiled, {reused} reused");
                say("Round", &format!("{round} built in {seconds:.2}s: {counts}"));
                // What is out of date already is not worth starting.
                if args.subcommand != Subcommand::Build && changes.is_empty() {
                    drop(running.take());
                    let group = Group::start(&mut cargo.command(&args)?)?;
                    running = Some(Running { group, _cargo: cargo });
                }
            }
        }

        while changes.is_empty() && os::interruption().is_none() {
            changes = tracker.wait(TICK)?;
            if let Some(status) = running.as_mut().and_then(|r| r.group.just_ended()) {
                say("Ended", &format!("with {status}"));
            }
            running.take_if(|running| running.group.is_gone());
        }
        tracker.settle(&mut changes);
        if os::interruption().is_some() {
            break;
        }
        say("Changed", &describe(&changes, &args));
    }
    Ok(ExitStatus::from_raw(os::interruption().expect("only a signal ends the rounds")))
}

/// A manifest or a configuration that cannot be used may yet be mended.
fn refused(error: &Error) -> Outcome {
    _ = writeln!(std::io::stderr(), "error: {error}");
    Outcome::new(Ending::Failed)
}

fn describe(changes: &Changes, args: &Args) -> String {
    let first = changes.first().expect("a round has a cause");
    let name = first.strip_prefix(&args.cwd).unwrap_or(first).display();
    match changes.len() - 1 {
        0 => name.to_string(),
        others => format!("{name} and {others} more"),
    }
}

/// One write, so that the program's output cannot land inside the line.
fn say(status: &str, text: &str) {
    _ = std::io::stderr().write_all(format!("{status:>12} {text}\n").as_bytes());
}
