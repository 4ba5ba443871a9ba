//! Tells a call from cargo to its wrapper or to rustdoc from a command line of brine's own.
//!
//! Cargo's configuration names a program and no arguments, and a configuration that is committed
//! can name no file but `cargo-brine`. So the arguments alone must show what is wanted.

use crate::config::enabled::is_brine;
use std::ffi::OsString;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tool {
    Rustc,
    Rustdoc,
}

/// What cargo puts first when it calls rustc or rustdoc, unless that is an `@file`.
const FIRST_FOR_RUSTC: &[&str] = &["-vV", "--crate-name", "-", "--print=sysroot"];
const FIRST_FOR_RUSTDOC: &[&str] = &["--edition", "--crate-name", "--crate-type"];
/// What a build script's or a tool's own call of rustc has, and `cargo rustc` has only after `--`.
const ONLY_RUSTCS: &[&str] =
    &["-", "-V", "-vV", "--version", "--print", "--crate-name", "--edition", "--out-dir"];

pub fn recognize(args: &[OsString]) -> Option<Tool> {
    let words: Vec<_> = args.iter().map(|arg| arg.to_string_lossy()).collect();
    let words: Vec<_> = words.iter().map(|word| &**word).collect();
    // Cargo sets this for build scripts, and not when it runs a subcommand.
    let is_in_build_script = std::env::var_os("CARGO_CFG_TARGET_ARCH").is_some();
    let named = |variable| std::env::var(variable).ok().filter(|_| is_in_build_script);
    let is_rustdoc = named("RUSTDOC").is_some_and(|program| is_brine(program.as_ref()));
    by_words(&words, named("RUSTC").as_deref(), is_rustdoc)
}

/// A build script is told the names of `rustc` and of rustdoc, and may ask them anything.
fn by_words(words: &[&str], rustc: Option<&str>, is_rustdoc: bool) -> Option<Tool> {
    let is_program = |word: &str| !word.starts_with(['-', '@', '+']) && !is_source(word);
    let (programs, rest) = words.split_at(words.iter().take_while(|w| is_program(w)).count());
    let starts_with = |list| rest.first().is_some_and(|w| w.starts_with('@') || is_among(list, w));
    let mut options = rest.iter().take_while(|word| **word != "--");
    match programs {
        [] => {
            let is_own = rest.first().is_none_or(|word| word.starts_with('+'));
            (starts_with(FIRST_FOR_RUSTDOC) || (is_rustdoc && !is_own)).then_some(Tool::Rustdoc)
        }
        // Cargo repeats the name of a subcommand.
        ["brine", ..] => None,
        // The program that `run` starts may take any words.
        ["run" | "r", ..] => None,
        // A workspace's wrapper, such as clippy, may stand before the compiler.
        [first, ..] => {
            let is_compiler = first.contains('/')
                || (programs.len() <= 2 && starts_with(FIRST_FOR_RUSTC))
                || match programs.iter().take(2).find(|p| **p == "rustc" || Some(**p) == rustc) {
                    Some(&"rustc") => options.any(|w| is_among(ONLY_RUSTCS, w) || is_source(w)),
                    other => other.is_some(),
                };
            is_compiler.then_some(Tool::Rustc)
        }
    }
}

fn is_among(options: &[&str], word: &str) -> bool {
    options.contains(&word) || word.split_once('=').is_some_and(|(name, _)| options.contains(&name))
}

fn is_source(word: &str) -> bool {
    word.ends_with(".rs")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tool(line: &str, rustc: Option<&str>, is_rustdoc: bool) -> Option<Tool> {
        by_words(&line.split_whitespace().collect::<Vec<_>>(), rustc, is_rustdoc)
    }

    #[test]
    fn calls_from_cargo_and_build_scripts_are_recognized() {
        for line in [
            "rustc -vV",
            "my-rustc - --crate-name ___ --print=file-names",
            "/bin/rustc --version",
            "clippy-driver rustc --crate-name app src/main.rs",
            "rustc @/tmp/arguments",
            "rustc --print cfg",
            "rustc --cap-lints=allow probe.rs --emit=metadata",
        ] {
            assert_eq!(tool(line, None, false), Some(Tool::Rustc), "{line}");
        }
        assert_eq!(tool("my-rustc --version", Some("my-rustc"), true), Some(Tool::Rustc));
        assert_eq!(
            tool("--edition=2024 --crate-type lib --test", None, false),
            Some(Tool::Rustdoc)
        );
        assert_eq!(tool("--version", Some("rustc"), true), Some(Tool::Rustdoc));
    }

    #[test]
    fn commands_are_left_alone() {
        for line in [
            "",
            "--version",
            "brine rustc -vV",
            "rustc --release --crate-type cdylib --emit asm -- --print link-args",
            "nextest --version",
            "run input.rs",
            "--manifest-path a/Cargo.toml build",
            "+nightly build",
        ] {
            assert_eq!(tool(line, None, false), None, "{line}");
        }
        assert_eq!(tool("metadata --no-deps", Some("rustc"), true), None);
    }
}
