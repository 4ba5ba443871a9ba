//! The run of cargo that only builds, and what its messages tell.

use super::TICK;
use super::group::Group;
use crate::args::{Args, Subcommand};
use crate::cargo::{Cargo, has_colour};
use crate::report::{FUNCTIONS_COMPILED, FUNCTIONS_REUSED};
use crate::{Result, os};
use cargo_metadata::diagnostic::DiagnosticLevel;
use cargo_metadata::{Artifact, BuildScript, Message};
use rustc_hash::FxHashSet;
use std::io::{BufRead, BufReader, IsTerminal, Write};
use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, SystemTime};
use xxhash_rust::xxh3::xxh3_128;

/// How cargo exits if it does not understand its command line.
const USAGE_ERROR: i32 = 1;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Ending {
    Built,
    #[default]
    Failed,
    /// No edit can mend this.
    BadUsage(ExitStatus),
    Interrupted,
}

#[derive(Default)]
pub struct Outcome {
    pub ending: Ending,
    /// The crates that were built or found fresh.
    pub artifacts: Vec<Artifact>,
    pub scripts: Vec<BuildScript>,
    /// The text of rustc's errors.
    pub errors: String,
    /// What the links that failed read.
    pub link_inputs: Vec<PathBuf>,
    pub functions_compiled: u64,
    pub functions_reused: u64,
    /// By this time cargo had written the lock file.
    pub first_message: Option<SystemTime>,
}

pub fn run(args: &Args) -> Result<(Cargo, Outcome)> {
    let cargo = Cargo::prepare(args)?;
    let mut printer = Printer::new(args);
    let mut command = cargo.command(&building_only(args, &cargo, &printer))?;
    // All relative paths in dep-info files then have one base.
    command.env("CARGO_BUILD_DEP_INFO_BASEDIR", cargo.workspace.root());
    let mut group = Group::start(command.stdin(Stdio::null()).stdout(Stdio::piped()))?;

    let output = BufReader::new(group.take_output().expect("it is piped"));
    let (sender, lines) = mpsc::channel();
    std::thread::spawn(move || {
        output.split(b'\n').map_while(|line| line.ok()).try_for_each(|line| sender.send(line))
    });
    let mut outcome = Outcome { ending: Ending::Interrupted, ..Outcome::default() };
    while os::interruption().is_none() {
        match lines.recv_timeout(TICK) {
            Ok(line) => outcome.note(line, &mut printer),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => match group.just_ended() {
                None => std::thread::sleep(Duration::from_millis(1)),
                Some(status) => {
                    outcome.ending = match status.code() {
                        Some(0) => Ending::Built,
                        Some(USAGE_ERROR) => Ending::BadUsage(status),
                        _ => Ending::Failed,
                    };
                    break;
                }
            },
        }
    }
    // A daemon that a finished build started, such as a compiler cache, is meant to stay.
    if outcome.ending != Ending::Interrupted {
        group.release();
        let links = cargo.account(args)?;
        outcome.link_inputs = links.suspects().to_vec();
        outcome.functions_compiled = links.count(FUNCTIONS_COMPILED);
        outcome.functions_reused = links.count(FUNCTIONS_REUSED);
    }
    Ok((cargo, outcome))
}

/// The command that builds what the user's would, runs nothing, and reports in JSON.
fn building_only(args: &Args, cargo: &Cargo, printer: &Printer) -> Args {
    let mut only = args.clone();
    match args.subcommand {
        Subcommand::Run => {
            (only.subcommand, only.trailing) = (Subcommand::Build, Vec::new());
            if !args.options.names_program {
                let binary = cargo.workspace.default_binary(args);
                only.cargo.extend(binary.map(|name| format!("--bin={name}").into()));
            }
        }
        Subcommand::Test => {
            only.cargo.retain(|word| word != "--no-run" && word != "--doc");
            only.cargo.push("--no-run".into());
            // Doctests cannot be built without being run. The unit tests read the same files.
            only.cargo.extend(args.options.doc.then(|| "--lib".into()));
        }
        _ => {}
    }
    if !printer.echoes {
        let mut format = String::from("--message-format=json");
        if args.options.message_formats.iter().any(|format| format == "short") {
            format += ",json-diagnostic-short";
        }
        if has_colour(args) {
            format += ",json-diagnostic-rendered-ansi";
        }
        only.withhold("--message-format");
        only.cargo.push(format.into());
    }
    only
}

impl Outcome {
    /// A digest of the programs' bytes.
    pub fn programs(&self) -> u128 {
        let paths = self.artifacts.iter().filter_map(|artifact| artifact.executable.as_ref());
        let digests = paths.map(|path| xxh3_128(&std::fs::read(path).unwrap_or_default()));
        // Cargo names them in no fixed order.
        digests.fold(0, u128::wrapping_add)
    }

    fn note(&mut self, mut line: Vec<u8>, printer: &mut Printer) {
        self.first_message.get_or_insert_with(SystemTime::now);
        let message = serde_json::from_slice(&line).ok();
        // A line that is no message was printed by a proc macro.
        if printer.echoes || message.is_none() {
            line.push(b'\n');
            _ = std::io::stdout().write_all(&line);
        }
        match message {
            Some(Message::CompilerArtifact(artifact)) => self.artifacts.push(artifact),
            Some(Message::BuildScriptExecuted(script)) => self.scripts.push(script),
            Some(Message::CompilerMessage(message)) => {
                let is_warning = message.message.level == DiagnosticLevel::Warning;
                let text = message.message.rendered.unwrap_or_default();
                if !is_warning {
                    self.errors += &text;
                }
                printer.print(text, is_warning);
            }
            _ => {}
        }
    }
}

/// Shows rustc's diagnostics as cargo would.
struct Printer {
    /// The user asked for cargo's JSON messages instead.
    echoes: bool,
    /// The second run of cargo repeats them, if there is one.
    shows_warnings: bool,
    shown: FxHashSet<String>,
}

impl Printer {
    fn new(args: &Args) -> Self {
        Self {
            echoes: args.wants_json(),
            shows_warnings: args.subcommand == Subcommand::Build,
            shown: FxHashSet::default(),
        }
    }

    fn print(&mut self, text: String, is_warning: bool) {
        if self.echoes || (is_warning && !self.shows_warnings) || self.shown.contains(&text) {
            return;
        }
        // The cursor's line may hold cargo's bar.
        let clear = if std::io::stderr().is_terminal() { "\r\x1b[K" } else { "" };
        _ = std::io::stderr().write_all(format!("{clear}{text}").as_bytes());
        self.shown.insert(text);
    }
}
