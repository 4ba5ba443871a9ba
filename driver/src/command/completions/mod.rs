//! Shell completions. Each shell's script only asks brine, which reads its own help and cargo's, so
//! an installed script stays right when either is upgraded.

use super::help;
use crate::args::commands::COMMANDS;
use crate::args::{Args, Subcommand, takes_value};
use crate::cargo::Workspace;
use crate::paths::current_dir;
use crate::{Error, Result};
use brine_platform::SUPPORTED;
use std::ffi::OsString;

/// The hidden command that the scripts call, with the words up to the cursor.
pub const REQUEST: &str = "__complete";

const SCRIPTS: [(&str, &str); 3] = [
    ("bash", include_str!("brine.bash")),
    ("fish", include_str!("brine.fish")),
    ("zsh", include_str!("brine.zsh")),
];

/// A word, and what it means.
type Candidate = (String, String);

pub fn script(args: &Args) -> Result<&'static str> {
    let is_named =
        |shell: &str| matches!(&*args.operands, [word] if word.eq_ignore_ascii_case(shell));
    let script = SCRIPTS.into_iter().find(|(shell, _)| is_named(shell)).map(|(_, script)| script);
    script.ok_or_else(|| {
        Error::new("`completions` takes `bash`, `fish` or `zsh`").help(args.subcommand.see_help())
    })
}

/// A line for each word that could replace the last of `words`, with its meaning after a tab.
/// Given none, the shell offers files.
pub fn candidates(words: &[OsString]) -> String {
    let words: Vec<_> = words.iter().map(|word| word.to_string_lossy()).collect();
    let words: Vec<&str> = words.iter().map(|word| &**word).collect();
    let Some((&partial, before)) = words.split_last() else { return String::new() };
    let mut found = match (partial.split_once('='), before.last()) {
        _ if before.contains(&"--") => Vec::new(),
        (Some((option, _)), _) => {
            values(option).into_iter().map(|value| plain(format!("{option}={value}"))).collect()
        }
        (_, Some(option)) if takes_value(option) => values(option).into_iter().map(plain).collect(),
        _ if partial.starts_with('-') => options(&free_words(before)),
        _ => commands(&free_words(before)),
    };
    found.retain(|(word, _)| word.starts_with(partial));
    found.sort_by(|a, b| a.0.cmp(&b.0));
    found.dedup_by(|a, b| a.0 == b.0);
    found.iter().map(|(word, meaning)| format!("{word}\t{meaning}\n")).collect()
}

fn plain(word: impl Into<String>) -> Candidate {
    (word.into(), String::new())
}

/// Those that are neither an option nor its value.
fn free_words<'a>(words: &[&'a str]) -> Vec<&'a str> {
    let previous = std::iter::once(&"").chain(words);
    let is_free = |word: &str, previous| !word.starts_with('-') && !takes_value(previous);
    words
        .iter()
        .zip(previous)
        .filter(|(word, previous)| is_free(word, previous))
        .map(|w| *w.0)
        .collect()
}

fn commands(chosen: &[&str]) -> Vec<Candidate> {
    let choices = match chosen {
        [] => return COMMANDS.iter().map(|row| (row.name.into(), row.summary.into())).collect(),
        [name] | ["watch", name] => {
            Subcommand::named(name).map(|named| named.description().choices)
        }
        _ => None,
    };
    choices.unwrap_or_default().iter().copied().map(plain).collect()
}

fn options(chosen: &[&str]) -> Vec<Candidate> {
    let named = |at: usize| Subcommand::named(chosen.get(at)?);
    let help = match named(0) {
        Some(outer @ (Subcommand::Watch | Subcommand::Pgo)) => {
            help::of_command(outer, named(1).unwrap_or(outer))
        }
        Some(subcommand) => help::of_command(subcommand, subcommand),
        None => help::overview(),
    };
    // A description that is carried over to another line is indented further.
    let entries =
        help.lines().filter(|line| line.starts_with("  -") || line.starts_with("      --"));
    let long = entries.map(entry).filter_map(|(names, meaning)| {
        let name = names.split([' ', '.', '[']).find(|name| name.starts_with("--"))?;
        Some((name.to_owned(), meaning.to_owned()))
    });
    long.chain([plain("--help")]).collect()
}

/// The two columns of a line of help.
fn entry(line: &str) -> (&str, &str) {
    let (names, meaning) = line.trim().split_once("  ").unwrap_or((line.trim(), ""));
    (names, meaning.trim())
}

fn values(option: &str) -> Vec<String> {
    let words: &[&str] = match option {
        "--target" => return SUPPORTED.iter().map(|platform| platform.name.into()).collect(),
        "--color" => &["auto", "always", "never"],
        "--emit" => &["graph", "graph:all", "schedule", "asm"],
        "--message-format" => &["human", "short", "json"],
        "--profile" => &["dev", "release"],
        "-p" | "--package" | "--exclude" => return names_in_workspace(None),
        "--bin" | "--example" | "--test" | "--bench" => {
            return names_in_workspace(Some(&option[2..]));
        }
        _ => &[],
    };
    words.iter().map(|&word| word.to_owned()).collect()
}

fn names_in_workspace(target_kind: Option<&str>) -> Vec<String> {
    let args = current_dir().and_then(|cwd| Args::parse(Subcommand::Build, &[], cwd));
    let workspace = args.and_then(|args| Workspace::find(&args));
    workspace.map(|workspace| workspace.names(target_kind)).unwrap_or_default()
}
