//! What lets brine take cargo's place on a command line: toolchains, aliases, and the commands that
//! are not brine's.

use crate::args::commands::COMMANDS;
use crate::args::options::Definition;
use crate::args::{Args, Subcommand, did_you_mean, first_operand};
use crate::config::Sources;
use crate::paths::current_dir;
use crate::programs::{answer, cargo_program, is_called_as_cargo, own_executable, replace_process};
use crate::{Error, Result};
use std::ffi::OsString;
use std::process::{Command, ExitStatus};

/// The commands of cargo and of the toolchain that generate no code for a target. No alias can take
/// the name of one that is built into cargo.
const BUILT_IN_WITHOUT_CODE: &str = "
    add check config doc fetch fix generate-lockfile help info init locate-project login logout
    metadata new owner pkgid read-manifest remove report rustdoc search tree uninstall update vendor
    verify-project version yank";
const OTHERS_WITHOUT_CODE: &str = "c clippy d fmt miri rm";
const BUILT_IN_WITH_CODE: &str = "install package publish";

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
pub fn expand_aliases(mut words: Vec<OsString>) -> Result<Vec<OsString>> {
    let mut expanded = Vec::new();
    while let Some(at) = first_operand(&words) {
        let name = words[at].to_string_lossy().into_owned();
        let is_fixed = COMMANDS.iter().any(|command| command.name == name)
            || [BUILT_IN_WITHOUT_CODE, BUILT_IN_WITH_CODE].iter().any(|list| lists(list, &name));
        // Cargo reports an alias that leads back to itself.
        if is_fixed || expanded.contains(&name) {
            break;
        }
        let leading = Args::parse(Subcommand::Watch, &words[..at], current_dir()?)?;
        let meaning = Sources::read_what_is_whole(&leading).words(&["alias", &name]);
        let meaning = meaning.strip_prefix(&["brine".to_owned()]).unwrap_or(&meaning);
        if meaning.is_empty() {
            break;
        }
        words.splice(at..=at, meaning.iter().map(OsString::from));
        expanded.push(name);
    }
    Ok(words)
}

/// Becomes cargo.
pub fn run(words: &[OsString]) -> Result<ExitStatus> {
    let at = first_operand(words);
    let name = at.map(|at| words[at].to_string_lossy()).unwrap_or("help".into());
    let mut cargo = Command::new(cargo_program());
    if ![BUILT_IN_WITHOUT_CODE, OTHERS_WITHOUT_CODE].iter().any(|list| lists(list, &name)) {
        check_exists(&name)?;
        eprintln!("note: `{name}` is not a command of brine, so plain cargo runs it");
    }
    // After the name, an option may well be that command's own.
    let mut leading = words[..at.unwrap_or(words.len())].iter().filter_map(|word| word.to_str());
    let is_brines = |word: &&str| Definition::named(word).is_some_and(|o| o.group.is_some());
    if let Some(option) = leading.find(is_brines) {
        return Err(
            Error::new(format!("`{option}` needs one of brine's own commands")).help(SEE_HELP)
        );
    }
    Err(replace_process(cargo.args(words)))
}

fn check_exists(name: &str) -> Result<()> {
    let list = answer(Command::new(cargo_program()).args(["--color=never", "--list"]));
    let Some(list) = list else { return Ok(()) };
    let cargos = list.lines().skip(1).filter_map(|line| line.split_whitespace().next());
    let known = COMMANDS.iter().map(|command| command.name).chain(cargos);
    if known.clone().any(|known| known == name) {
        return Ok(());
    }
    Err(Error::new(format!("`{name}` is a command of neither brine nor cargo"))
        .help(did_you_mean(name, known).unwrap_or(SEE_HELP.into())))
}

fn lists(list: &str, name: &str) -> bool {
    list.split_whitespace().any(|listed| listed == name)
}
