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

use crate::args::{Args, Subcommand};
use crate::cargo::Cargo;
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
    // The digest of the programs that were last started, until an edit or a failure outdates it.
    let mut started = None;
    let mut changes = Changes::new();
    for round in 1.. {
        if tracker.is_sure_of(&changes) {
            started = None;
            running.take_if(|_| args.subcommand == Subcommand::Test);
        }
        let began = Instant::now();
        tracker.begin_build(&changes);
        let (cargo, outcome) = match build::run(&args) {
            Ok((cargo, outcome)) => (Some(cargo), outcome),
            Err(error) if round == 1 && !tracker.has_manifest() => return Err(error),
            Err(error) => (None, refused(&error)),
        };
        match outcome.ending {
            Ending::Interrupted => break,
            Ending::BadUsage(status) => return Ok(status),
            Ending::Built => {}
            Ending::Failed => started = None,
        }
        changes = tracker.end_build(&outcome, cargo.as_ref())?;
        say("Round", &format!("{round} {}", summary(&outcome, began.elapsed())));
        // What is out of date already is not worth starting.
        if let Some(cargo) = cargo.filter(|_| outcome.ending == Ending::Built)
            && args.subcommand != Subcommand::Build
            && !tracker.is_sure_of(&changes)
        {
            let programs = Some(outcome.programs());
            if started != programs {
                drop(running.take());
                let group = Group::start(&mut cargo.command(&args)?)?;
                (running, started) = (Some(Running { group, _cargo: cargo }), programs);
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
    Outcome::default()
}

fn summary(outcome: &Outcome, time: Duration) -> String {
    let Outcome { functions_compiled: compiled, functions_reused: reused, .. } = outcome;
    let (seconds, plural) = (time.as_secs_f64(), if *compiled == 1 { "" } else { "s" });
    match outcome.ending {
        Ending::Built => {
            format!("built in {seconds:.2}s: {compiled} function{plural} compiled, {reused} reused")
        }
        _ => format!("failed in {seconds:.2}s"),
    }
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
