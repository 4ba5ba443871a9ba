//! What lets brine take cargo's place on a command line: toolchains, aliases, and the commands that
//! are not brine's.
//!
//! A command that may generate code gets brine as its rustc wrapper, so that nothing that the user
//! starts through brine is compiled by LLVM without a word.

use crate::args::commands::COMMANDS;
use crate::args::options::Definition;
use crate::args::{ALWAYS_TAKEN, Args, Subcommand, did_you_mean, first_operand, misspelt_option};
use crate::cargo::{Workspace, check};
use crate::config::enabled::{self, RUSTDOC_KEY, WRAPPER_KEY};
use crate::config::{Sources, aliases};
use crate::paths::current_dir;
use crate::programs::{answer, cargo_program, is_called_as_cargo, own_executable, replace_process};
use crate::role::Role;
use crate::{Error, Result};
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, ExitStatus};

/// The commands of cargo and of the toolchain that generate no code for a target. No alias can take
/// the name of one that is built into cargo.
const BUILT_IN_WITHOUT_CODE: &str = "
    add config doc fetch fix generate-lockfile help info init locate-project login logout
    metadata new owner pkgid read-manifest remove report rustdoc search tree uninstall update vendor
    verify-project version yank";
const OTHERS_WITHOUT_CODE: &str = "c check clippy d fmt miri rm";
const BUILT_IN_WITH_CODE: &str = "package publish";

const SEE_HELP: &str = "see `cargo brine --help`, and `cargo --list`";

/// Runs the same brine again with another of rustup's toolchains.
pub fn to_toolchain(toolchain: &str, words: &[OsString]) -> Result<ExitStatus> {
    let mut rustup = Command::new("rustup");
    rustup.args(["run", toolchain]).arg(own_executable()?).args(words);
    if !is_called_as_cargo() {
        // It names the cargo of the toolchain that is being left.
        rustup.env_remove("CARGO");
    }
    Err(replace_process(&mut rustup).help(format!("only rustup knows `+{toolchain}`")))
}

/// Replaces the command by what `[alias]` says, so that an alias for a build builds with brine.
pub fn expand_aliases(words: Vec<OsString>) -> Result<Vec<OsString>> {
    let is_fixed = |name: &str| {
        COMMANDS.iter().any(|command| command.name == name)
            || [BUILT_IN_WITHOUT_CODE, BUILT_IN_WITH_CODE].iter().any(|list| lists(list, name))
    };
    aliases::expand(words, is_fixed, configuration)
}

/// Becomes cargo.
pub fn run(words: &[OsString]) -> Result<ExitStatus> {
    let at = first_operand(words);
    let name = at.map_or("help".into(), |at| words[at].to_string_lossy());
    // After the name, an option may well be that command's own.
    let (leading, rest) = words.split_at(at.unwrap_or(words.len()));
    let leading: Vec<_> = leading.iter().filter(|word| *word != ALWAYS_TAKEN).cloned().collect();
    let mut options = leading.iter().filter_map(|word| word.to_str()?.split('=').next());
    if let Some(option) = options.find(|o| Definition::named(o).is_some_and(|o| o.group.is_some()))
    {
        return Err(Error::new(format!("`{name}` does not take `{option}`")).help(SEE_HELP));
    }
    let mut cargo = Command::new(cargo_program());
    if ![BUILT_IN_WITHOUT_CODE, OTHERS_WITHOUT_CODE].iter().any(|list| lists(list, &name)) {
        check_exists(&name, &leading)?;
        eprintln!("note: cargo runs `{name}`, with brine as its rustc wrapper");
        stand_in(&mut cargo, &configuration(&leading)?)?;
    } else if let Some(subcommand) = Subcommand::named(&name).filter(|it| it.is_cargos_own())
        && let Ok(args) = Args::parse(subcommand, &[&leading, &rest[1..]].concat(), current_dir()?)
        && let Ok(workspace) = Workspace::find(&args)
    {
        check::use_store(&mut cargo, &args, &workspace)?;
    }
    Err(replace_process(cargo.args(leading).args(rest)))
}

/// Becomes `cargo install`, which has no workspace to give brine a folder in.
pub fn install(args: &Args) -> Result<ExitStatus> {
    if args.options.compiler.verify {
        eprintln!("warning: `--verify` has no effect on `install`");
    }
    let mut cargo = Command::new(cargo_program());
    cargo.arg("install").args(&args.cargo);
    args.options.target_dir.iter().for_each(|folder| _ = cargo.arg("--target-dir").arg(folder));
    stand_in(&mut cargo, &Sources::read_what_is_whole(args))?;
    Err(replace_process(cargo.args(&args.trailing)))
}

/// Makes brine the rustc wrapper and the rustdoc of `cargo`, and of any cargo that it starts.
fn stand_in(cargo: &mut Command, sources: &Sources) -> Result<()> {
    for (key, variable) in [(WRAPPER_KEY, "RUSTC_WRAPPER"), (RUSTDOC_KEY, "RUSTDOC")] {
        // The user's own tool moves to a weaker variable, where brine finds it and calls it.
        let is_users =
            |tool: &PathBuf| !enabled::is_brine(tool) && Role::of_program(tool).is_none();
        let displaced = std::env::var_os(variable).and_then(|_| enabled::chosen(key, sources));
        cargo
            .envs(displaced.filter(is_users).map(|tool| (format!("CARGO_BUILD_{variable}"), tool)));
        cargo.env(variable, own_executable()?);
    }
    Ok(())
}

/// Cargo's configuration, with any `--config` among the options that come before a command.
fn configuration(leading: &[OsString]) -> Result<Sources> {
    // `watch` takes every option.
    Ok(Sources::read_what_is_whole(&Args::parse(Subcommand::Watch, leading, current_dir()?)?))
}

fn check_exists(name: &str, leading: &[OsString]) -> Result<()> {
    let list = answer(Command::new(cargo_program()).args(["--color=never", "--list"]));
    let Some(list) = list else { return Ok(()) };
    let cargos = list.lines().skip(1).filter_map(|line| line.split_whitespace().next());
    let known = COMMANDS.iter().map(|command| command.name).chain(cargos);
    if known.clone().any(|known| known == name) {
        return Ok(());
    }
    Err(Error::new(format!("`{name}` is a command of neither brine nor cargo"))
        .help(misspelt_option(leading).or(did_you_mean(name, known)).unwrap_or(SEE_HELP.into())))
}

fn lists(list: &str, name: &str) -> bool {
    list.split_whitespace().any(|listed| listed == name)
}
