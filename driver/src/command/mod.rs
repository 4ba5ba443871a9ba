//! The `cargo brine` command.

pub mod args;
mod bottom_row;
mod cache;
pub mod cargo_run;
mod clean;
mod completions;
pub mod config;
mod display;
mod doctor;
mod folders;
mod image;
mod monitor;
mod profiles;
mod readiness;
mod timings;
mod universal;
mod workspace;

use crate::cache::CacheSettings;
use crate::report::Reporter;
use crate::{Error, Result, link, watch};
use args::{Args, SEE_HELP, Subcommand};
use display::Display;
use monitor::Monitor;
use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitStatus;
use timings::Timings;

const HELP: &str = include_str!("help.txt");
const VERSION: &str = concat!("cargo-brine ", env!("CARGO_PKG_VERSION"), "\n");

/// Carries out a command line, given without the program's name.
pub fn run(mut words: Vec<OsString>) -> Result<ExitStatus> {
    // Cargo repeats the name of the subcommand that it calls.
    if words.first().is_some_and(|word| word == "brine") {
        words.remove(0);
    }
    if words.first().is_some_and(|word| word == completions::REQUEST) {
        return print(&completions::candidates(&words[1..]));
    }
    // Like cargo, accept options before the command as well as after it.
    let named = |(at, word): (usize, &OsString)| Some((at, Subcommand::named(word.to_str()?)?));
    let first = words.first().map_or("help".into(), |word| word.to_string_lossy().into_owned());
    let reach = if first.starts_with('-') { words.len() } else { 1 };
    let Some((at, subcommand)) = words.iter().take(reach).enumerate().find_map(named) else {
        return match &*first {
            "help" | "-h" | "--help" => print(HELP),
            "-V" | "--version" => print(VERSION),
            _ => Err(Error::new(format!("`{first}` is not a command of brine"))
                .help(format!("{SEE_HELP}; use plain cargo for `check`, `doc` and the like"))),
        };
    };
    words.remove(at);

    let args = match subcommand {
        Subcommand::Watch => Args::parse_watched(words.clone(), current_dir()?)?,
        Subcommand::Explain => Args::parse_explained(words.clone(), current_dir()?)?,
        _ => Args::parse(subcommand, &words, current_dir()?)?,
    };
    match subcommand {
        _ if args.has(&["-h", "--help"]) => print(HELP),
        _ if args.has(&["--poll"]) && subcommand != Subcommand::Watch => {
            Err(Error::new("`--poll` is an option of `watch`").help(SEE_HELP))
        }
        Subcommand::Clean => clean::run(&args),
        Subcommand::Cache => cache::run(&args).and_then(|text| print(&text)),
        Subcommand::Replay => replay(&args).map(|()| ExitStatus::default()),
        Subcommand::Doctor => doctor::run(&args).map(|()| ExitStatus::default()),
        Subcommand::Completions => print(completions::script(&args)?),
        Subcommand::Watch => watch::run(args),
        Subcommand::Image => image::run(words, args.cwd).map(|()| ExitStatus::default()),
        Subcommand::Explain => match args.explained() {
            Some(function) => cargo_run::explain(&args, &function),
            None => Err(Error::new("`explain` needs the name of a function")
                .help("for example: cargo brine explain my_crate::parse")),
        },
        Subcommand::Nextest => nextest(&args),
        _ => cargo_run::build(&args, None),
    }
}

/// The other commands of nextest build nothing, and lack the options that brine adds.
fn nextest(args: &Args) -> Result<ExitStatus> {
    if args.nextest_verb().is_none() {
        return Err(Error::new("`nextest` needs `run`, `list` or `archive` after it")
            .help("for its other commands, use plain `cargo nextest`"));
    }
    cargo_run::build(args, None)
}

fn replay(args: &Args) -> Result<()> {
    let understood = ["-q", "--quiet", "--timings"];
    let rest: Vec<_> = args.cargo.iter().filter(|w| !understood.iter().any(|u| w == u)).collect();
    let [folder] = &*rest else {
        return Err(Error::new("`replay` takes one saved link's folder, and only brine's options")
            .help(SEE_HELP));
    };
    let folder = args.cwd.join(folder);
    let mut settings = args.settings(&folder)?;
    settings.cache = CacheSettings::chosen_folder(&args.cwd).map(CacheSettings::new).transpose()?;
    if let [_dashes, test @ ..] = &*args.trailing {
        if settings.bisect.is_some() {
            return Err(Error::new("a search with `--` chooses its own `--bisect`").help(SEE_HELP));
        }
        return link::search(&folder, &settings, test);
    }
    // Ctrl-C ends this process at once, so it must not borrow a terminal row for a bar.
    let monitor = Monitor::start(Display::new(args.has(&["-q", "--quiet"]), false))?;
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let reporter = Reporter::new(Some(&monitor.socket()), &name);
    let outcome = link::replay(&folder, &settings, &reporter);
    reporter.finish(outcome.is_ok());
    if args.has(&["--timings"]) {
        eprint!("{}", Timings::of(&monitor.take_reports()));
    }
    outcome
}

/// A reader that has gone away, as `head` does, is no failure.
fn print(text: &str) -> Result<ExitStatus> {
    _ = std::io::stdout().write_all(text.as_bytes());
    Ok(ExitStatus::default())
}

pub fn current_dir() -> Result<PathBuf> {
    std::env::current_dir().map_err(|cause| Error::io("find", ".".as_ref(), cause))
}

/// The cargo that called brine, or else the one on `PATH`.
pub fn cargo_program() -> PathBuf {
    std::env::var_os("CARGO").unwrap_or("cargo".into()).into()
}
