//! The help, made from the tables of commands and options.

use crate::args::Subcommand;
use crate::args::commands::{COMMANDS, CargoOptions, Description};
use crate::args::options::{Definition, Group, OPTIONS};
use crate::programs::{answer, cargo_program};
use std::fmt::Write;
use std::process::Command;

pub const VERSION: &str = concat!("cargo-brine ", env!("CARGO_PKG_VERSION"), "\n");

const OPENING: &str = "\
Builds Cargo projects with brine's own optimiser, code generator and linker.

Usage: cargo brine COMMAND [OPTIONS] [-- ARGS]

Commands:
";

const CLOSING: &str = "
Any other command is passed on to cargo. `cargo brine COMMAND --help` lists a command's options.

Options:
  -h, --help         Print this help
  -V, --version      Print the version

Environment:
  BRINE_CACHE_DIR    The cache's folder [default: ~/.cache/brine]
  BRINE_CACHE_SIZE   Its limit, such as 500M; 0 turns it off [default: 10G]
  BRINE_NO_PGO       Set to 1, it is --no-pgo, also under plain cargo

Examples:
  cargo brine run --release -- input.txt
  cargo brine test --workspace
  cargo brine watch run --release -- --port 8080
";

pub fn overview() -> String {
    let mut text = String::from(OPENING);
    for Description { name, alias, operands, summary, .. } in COMMANDS {
        let alias = alias.map(|alias| format!(", {alias}")).unwrap_or_default();
        _ = writeln!(text, "  {:<18} {summary}", format!("{name}{alias} {operands}"));
    }
    text + CLOSING
}

/// `repeated` is the command that `watch` is given, and otherwise the same as `subcommand`.
pub fn of_command(subcommand: Subcommand, repeated: Subcommand) -> String {
    let Description { name, operands, summary, details, examples, groups, .. } =
        subcommand.description();
    let usage = format!("{name} {operands}");
    let mut text = format!("{summary}.\n\nUsage: cargo brine {} [OPTIONS]\n", usage.trim_end());
    if !details.is_empty() {
        _ = writeln!(text, "\n{details}");
    }
    text += "\nExamples:\n";
    examples.iter().for_each(|example| _ = writeln!(text, "  cargo brine {example}"));
    for &group in *groups {
        text += match group {
            Group::Watching => "\nOptions of watch:\n",
            Group::Testing => "\nOptions of test:\n",
            Group::Saving => "\nOptions of image:\n",
            Group::Compiling => "\nOptions of brine:\n",
            Group::Debugging => "\nOptions for finding a miscompile:\n",
        };
        text.extend(OPTIONS.iter().filter(|option| option.group == Some(group)).map(line));
    }
    match repeated.description().cargo_options {
        CargoOptions::Only([]) => {}
        CargoOptions::Only(names) => {
            text += "\nOptions:\n";
            text.extend(names.iter().filter_map(|name| Definition::named(name)).map(line));
        }
        CargoOptions::Of(command) => {
            let options = cargos_options(command).unwrap_or_default();
            _ = write!(text, "\nIt also takes what `cargo {command}` does.\n{options}");
        }
    }
    text
}

fn line(option: &Definition) -> String {
    let names = match option.optional_value {
        Some(value) => format!("{}[={value}]", option.names[0]),
        None => format!("{} {}", option.names[0], option.value.unwrap_or_default()),
    };
    format!("      {names:<22} {}\n", option.help)
}

/// The sections of cargo's own help that list arguments and options.
fn cargos_options(command: &str) -> Option<String> {
    let mut cargo = Command::new(cargo_program());
    let help = answer(cargo.args(command.split(' ')).arg("-h").env("CARGO_TERM_COLOR", "never"))?;
    let is_list = |section: &&str| section.lines().next().is_some_and(|line| line.ends_with(':'));
    Some(help.split("\n\n").filter(is_list).map(|section| format!("\n{section}\n")).collect())
}
