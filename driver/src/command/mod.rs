//! The `cargo brine` command: finds out which command a line names, and carries it out.

mod build;
mod cache;
mod clean;
mod completions;
mod doctor;
mod enable;
mod help;
mod image;
mod pass_on;
mod pgo;
mod replay;

use crate::args::commands::CargoOptions;
use crate::args::{Args, Subcommand, first_operand};
use crate::paths::current_dir;
use crate::{Result, affected, cargo, watch};
use std::ffi::OsString;
use std::io::Write;
use std::process::ExitStatus;

/// Carries out a command line, given without the program's name.
pub fn run(mut words: Vec<OsString>) -> Result<ExitStatus> {
    // Cargo repeats the name of the subcommand that it calls.
    let is_under_cargo = words.first().is_some_and(|word| word == "brine");
    words.drain(..usize::from(is_under_cargo));
    match words.first().and_then(|word| word.to_str()) {
        Some(completions::REQUEST) => return print(&completions::candidates(&words[1..])),
        Some(watch::launch::REQUEST) => return print(&watch::launch::describe(&words[1..])),
        Some(affected::runner::REQUEST) => return affected::runner::serve(&words[1..]),
        Some(word) if word.starts_with('+') => {
            return pass_on::to_toolchain(&word[1..], &words[1..]);
        }
        _ => {}
    }
    let mut words = pass_on::expand_aliases(words)?;
    // Like cargo, accept options before the command as well as after it.
    let Some(at) = first_operand(&words) else {
        let asks_of_cargo = !is_under_cargo && crate::programs::is_called_as_cargo();
        return match words.first().map_or(Some("-h"), |word| word.to_str()) {
            Some("-h" | "--help") => print(&help::overview()),
            Some("-V" | "--version") if !asks_of_cargo => print(help::VERSION),
            _ => pass_on::run(&words),
        };
    };
    let named =
        |word: &OsString| Subcommand::named(word.to_str()?).filter(|named| !named.is_cargos_own());
    if words[at] == "help" {
        return match words.get(at + 1).map(named) {
            None => print(&help::overview()),
            Some(Some(subcommand)) => print(&help::of_command(subcommand, subcommand)),
            Some(None) => pass_on::run(&words),
        };
    }
    let Some(subcommand) = named(&words[at]) else { return pass_on::run(&words) };
    let whole_line = words.clone();
    words.remove(at);

    let args = match subcommand {
        Subcommand::Watch => Args::parse_watched(words, current_dir()?)?,
        Subcommand::Pgo => Args::parse_counted(words, current_dir()?)?,
        _ => Args::parse(subcommand, &words, current_dir()?)?,
    };
    // Its other commands lack the options that brine adds.
    if subcommand == Subcommand::Nextest
        && args.nextest_verb().is_none()
        && (first_operand(&args.cargo).is_some() || !args.options.help)
    {
        return pass_on::run(&whole_line);
    }
    if args.options.help {
        return print(&help::of_command(subcommand, args.subcommand));
    }
    if matches!(subcommand.description().cargo_options, CargoOptions::Of(_))
        && let Err(misuse) = cargo::usage::check(subcommand, &args)
    {
        eprintln!("error: {}", misuse.message);
        return Ok(misuse.status);
    }
    carry_out(subcommand, args)
}

fn carry_out(subcommand: Subcommand, args: Args) -> Result<ExitStatus> {
    let done = |()| ExitStatus::default();
    match subcommand {
        Subcommand::Build | Subcommand::Rustc => build::run(&args),
        Subcommand::Run | Subcommand::Bench | Subcommand::Nextest => cargo::run(&args),
        Subcommand::Test => affected::test(&args),
        Subcommand::Check | Subcommand::Clippy => unreachable!("they are passed on"),
        Subcommand::Install => pass_on::install(&args),
        Subcommand::Clean => clean::run(&args),
        Subcommand::Watch => watch::run(args),
        Subcommand::Pgo => pgo::run(args),
        Subcommand::Image => image::run(&args).map(done),
        Subcommand::Explain => build::explain(args),
        Subcommand::Enable => enable::enable(&args).map(done),
        Subcommand::Disable => enable::disable(&args).map(done),
        Subcommand::Cache => print(&cache::run(&args)?),
        Subcommand::Doctor => doctor::run(&args).map(done),
        Subcommand::Completions => print(completions::script(&args)?),
        Subcommand::Replay => replay::run(&args).map(done),
    }
}

/// A reader that has gone away, as `head` does, is no failure.
fn print(text: &str) -> Result<ExitStatus> {
    _ = std::io::stdout().write_all(text.as_bytes());
    Ok(ExitStatus::default())
}
