//! Shell completions. Each shell's script only asks brine, which reads its own help and cargo's, so
//! an installed script stays right when either is upgraded.

use super::args::{Args, SEE_HELP, Subcommand};
use super::readiness::answer;
use super::workspace::Workspace;
use super::{HELP, cargo_program, current_dir};
use crate::target::SUPPORTED;
use crate::{Error, Result};
use std::ffi::OsString;
use std::process::Command;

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
    let is_named = |shell: &str| matches!(&*args.cargo, [word] if word.eq_ignore_ascii_case(shell));
    let script = SCRIPTS.into_iter().find(|(shell, _)| is_named(shell)).map(|(_, script)| script);
    script.ok_or_else(|| Error::new("`completions` takes `bash`, `fish` or `zsh`").help(SEE_HELP))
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
        (_, Some(option)) if Args::takes_value(option) => {
            values(option).into_iter().map(plain).collect()
        }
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
    let is_free = |word: &str, previous| !word.starts_with('-') && !Args::takes_value(previous);
    words
        .iter()
        .zip(previous)
        .filter(|(word, previous)| is_free(word, previous))
        .map(|w| *w.0)
        .collect()
}

fn commands(chosen: &[&str]) -> Vec<Candidate> {
    let words: &[&str] = match chosen {
        [] => {
            let lines = HELP.lines().skip_while(|line| *line != "Commands:").skip(1);
            let lines = lines.take_while(|line| !line.is_empty());
            let entries = lines.filter(|line| !line.starts_with("   ")).map(entry);
            let first = |names: &str| names.split([' ', ',']).next().unwrap_or_default().to_owned();
            return entries.map(|(names, meaning)| (first(names), meaning.into())).collect();
        }
        ["watch"] => &["build", "run", "test"],
        ["nextest"] => &["run", "list", "archive"],
        ["cache"] => &["clear"],
        ["completions"] => &SCRIPTS.map(|(shell, _)| shell),
        _ => &[],
    };
    words.iter().copied().map(plain).collect()
}

fn options(chosen: &[&str]) -> Vec<Candidate> {
    use Subcommand::{Bench, Build, Clean, Run, Test};
    let namesake = match chosen {
        ["doctor", ..] => return ["--config", "--help", "--target"].map(plain).into(),
        ["cache", ..] => return ["--config", "--help", "--manifest-path"].map(plain).into(),
        ["completions", ..] => return vec![plain("--help")],
        ["watch"] | ["image" | "explain", ..] => Some(Build),
        ["watch", name, ..] | [name, ..] => Subcommand::named(name),
        [] => None,
    };
    let namesake = namesake.filter(|named| [Build, Run, Test, Bench, Clean].contains(named));
    let cargos = namesake.and_then(|named| {
        answer(Command::new(cargo_program()).args(["--color=never", named.name(), "--help"]))
    });
    // A description that is carried over to another line is indented further.
    let lines = HELP.lines().chain(cargos.iter().flat_map(|help| help.lines()));
    let entries = lines.filter(|line| line.starts_with("  -") || line.starts_with("      --"));
    let long = entries.map(entry).filter_map(|(names, meaning)| {
        let name = names.split([' ', '.', '[']).find(|name| name.starts_with("--"))?;
        Some((name.to_owned(), meaning.to_owned()))
    });
    long.filter(|(name, _)| name != "--poll" || chosen.first() == Some(&"watch")).collect()
}

/// The two columns of a line of help.
fn entry(line: &str) -> (&str, &str) {
    let (names, meaning) = line.trim().split_once("  ").unwrap_or((line.trim(), ""));
    (names, meaning.trim())
}

fn values(option: &str) -> Vec<String> {
    let words: &[&str] = match option {
        "--target" => SUPPORTED,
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
