//! The run of cargo that only builds, and what its messages tell.

use super::builder::Builder;
use super::group::Group;
use super::printer::{ERASE_LINE, Printer};
use super::{Control, TICK, launch};
use crate::args::{Args, Subcommand};
use crate::cargo::has_colour;
use crate::{Error, Result, os};
use brine_compiler::{FUNCTIONS_COMPILED, FUNCTIONS_REUSED};
use cargo_metadata::diagnostic::DiagnosticLevel;
use cargo_metadata::{Artifact, BuildScript, Message};
use std::io::{BufReader, Read};
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, SystemTime};
use xxhash_rust::xxh3::xxh3_128;

/// How cargo exits if it does not understand its command line.
const USAGE_ERROR: i32 = 1;

/// The options of `nextest run` that `cargo test` has too, and that bear on what is built.
const SHARED_WITH_NEXTEST: &str = "
    --all --all-features --all-targets --bench --benches --bin --bins --color --config --example
    --examples --exclude --features --frozen --ignore-rust-version --lib --locked --manifest-path
    --no-default-features --offline --package --release --target --test --tests --workspace
    -F -Z -p -r";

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
    /// How many functions brine compiled, and how many it reused.
    pub functions: Option<(u64, u64)>,
    /// By this time cargo had written the lock file.
    pub first_message: Option<SystemTime>,
}

pub fn run(args: &Args, builder: &Builder, control: &mut Control) -> Result<Outcome> {
    let is_repeated = builder
        .as_brine()
        .is_some_and(|cargo| args.runs_programs() && !launch::is_possible(args, cargo));
    let mut command = builder.command(&building_only(args, builder, is_repeated))?;
    // All relative paths in dep-info files then have one base.
    command.env("CARGO_BUILD_DEP_INFO_BASEDIR", builder.workspace().root());
    let (mut outcome, mut printer) = (Outcome::default(), Printer::new(args, is_repeated));
    let ending = follow(command, is_repeated, control, |line| outcome.note(&line, &mut printer))?;
    outcome.ending = ending;
    if let Some(cargo) = builder.as_brine().filter(|_| ending != Ending::Interrupted) {
        let links = cargo.account(args)?;
        outcome.link_inputs = links.suspects().to_vec();
        outcome.functions = Some((links.count(FUNCTIONS_COMPILED), links.count(FUNCTIONS_REUSED)));
    }
    Ok(outcome)
}

/// Runs cargo until it ends or the user quits. `each` gets every line of its standard output, and in
/// order with them those of its standard error if `takes_errors`. A progress bar is a line too.
pub fn follow(
    mut cargo: Command,
    takes_errors: bool,
    control: &mut Control,
    mut each: impl FnMut(Vec<u8>),
) -> Result<Ending> {
    let failed = |cause| Error::new(format!("cannot make a pipe: {cause}"));
    let (output, writer) = std::io::pipe().map_err(failed)?;
    if takes_errors {
        cargo.stderr(writer.try_clone().map_err(failed)?);
    }
    cargo.stdin(Stdio::null()).stdout(writer);
    let mut group = Group::start(cargo, control.grace)?;
    let (sender, lines) = mpsc::channel();
    std::thread::spawn(move || {
        let mut line = Vec::new();
        for byte in BufReader::new(output).bytes().map_while(|byte| byte.ok()) {
            line.push(byte);
            if byte == b'\n' || byte == b'\r' {
                _ = sender.send(std::mem::take(&mut line));
            }
        }
        _ = sender.send(line);
    });
    while !control.should_quit() {
        match lines.recv_timeout(TICK) {
            Ok(line) => each(line),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => match group.just_ended() {
                None => std::thread::sleep(Duration::from_millis(1)),
                Some(status) => {
                    // A daemon that a finished build started, such as a compiler cache, may stay.
                    group.release();
                    return Ok(match status.code() {
                        Some(0) => Ending::Built,
                        Some(USAGE_ERROR) => Ending::BadUsage(status),
                        _ => Ending::Failed,
                    });
                }
            },
        }
    }
    Ok(Ending::Interrupted)
}

/// The command that builds what the user's would, runs nothing, and reports in JSON.
fn building_only(args: &Args, builder: &Builder, takes_errors: bool) -> Args {
    let mut only = args.clone();
    match args.subcommand {
        Subcommand::Run => {
            (only.subcommand, only.trailing) = (Subcommand::Build, Vec::new());
            if !args.options.names_program {
                let binary = builder.workspace().default_binary(args);
                only.cargo.extend(binary.map(|name| format!("--bin={name}").into()));
            }
        }
        Subcommand::Test | Subcommand::Bench => {
            only.cargo.retain(|word| word != "--no-run" && word != "--doc");
            only.cargo.push("--no-run".into());
            // Doctests cannot be built without being run. The unit tests read the same files.
            only.cargo.extend(args.options.doc.then(|| "--lib".into()));
        }
        Subcommand::Nextest => {
            (only.subcommand, only.trailing) = (Subcommand::Test, Vec::new());
            only.options.message_formats.clear();
            only.cargo = vec!["--no-run".into()];
            for (name, value) in args.cargo_options() {
                let name = match &*name {
                    "--cargo-profile" => "--profile",
                    "--build-jobs" => "--jobs",
                    name if SHARED_WITH_NEXTEST.split_whitespace().any(|o| o == name) => name,
                    _ => continue,
                };
                only.cargo.push(name.into());
                only.cargo.extend(value.map(Into::into));
            }
        }
        _ => {}
    }
    if !only.wants_json() {
        let mut format = String::from("--message-format=json");
        if only.options.message_formats == ["short"] {
            format += ",json-diagnostic-short";
        }
        if has_colour(args) {
            format += ",json-diagnostic-rendered-ansi";
        }
        only.withhold("--message-format");
        only.cargo.push(format.into());
    }
    // Through a pipe, cargo must be told what the terminal can show.
    if let Some(cargo) = builder.as_brine().filter(|_| takes_errors) {
        let mut settings = Vec::from_iter(has_colour(args).then(|| "color='always'".to_owned()));
        if let Some(size) = os::terminal_size().filter(|_| cargo.shows_bars()) {
            settings.push("progress.when='always'".into());
            settings.push(format!("progress.width={}", size.columns.max(1)));
        }
        only.cargo.extend(settings.iter().map(|setting| format!("--config=term.{setting}").into()));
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

    fn note(&mut self, line: &[u8], printer: &mut Printer) {
        let json = line.strip_prefix(ERASE_LINE).unwrap_or(line);
        let Ok(message) = serde_json::from_slice(json) else { return printer.other(line) };
        self.first_message.get_or_insert_with(SystemTime::now);
        super::print(&line[..line.len() - json.len()]);
        printer.message(json);
        match message {
            Message::CompilerArtifact(artifact) => self.artifacts.push(artifact),
            Message::BuildScriptExecuted(script) => self.scripts.push(script),
            Message::CompilerMessage(message) => {
                let is_warning = message.message.level == DiagnosticLevel::Warning;
                let text = message.message.rendered.unwrap_or_default();
                if !is_warning {
                    self.errors += &text;
                }
                printer.diagnostic(text, is_warning);
            }
            _ => {}
        }
    }
}
