//! What a proc macro may read besides its input, judged from its source and that of its libraries.
//!
//! rustc does not report what a macro reads. But to reach a variable, a file, another program or the
//! clock, code must name one of a few items of the standard library, or declare a foreign function:
//!
//! | The code has | The keys of the crates that can call it |
//! |---|---|
//! | none of them, as serde's and thiserror's | hold nothing more |
//! | `env::var("NAME")` | hold that variable |
//! | `env::var(name)`, or anything else of `env` | hold the environment |
//! | the clock | hold nothing more, but a run in which it [was read](super::clock) is not stored |
//! | `fs::`, `process::`, a socket, `RandomState` or an `extern` block | do not exist: they are compiled |
//!
//! Whether a crate passes a macro on cannot be told from its words, so all the crates above a macro count
//! as able to call it. A mistake for the worse only costs time.

use super::Miss;
use super::call::{Call, lists};
use super::inputs::is_of_session;
use super::note;
use super::tokens::{self, as_literal};
use crate::dep_info;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::path::PathBuf;

/// Code that reaches out has one of these, so a file with none need not be split into tokens.
const SIGNS: &str = "
    env fs process extern Stream Socket SystemTime UNIX_EPOCH Instant RandomState exists is_file is_dir
    is_symlink read_dir read_link canonicalize metadata available_parallelism";
const CLOCK_ITEMS: [&str; 3] = ["Instant", "SystemTime", "UNIX_EPOCH"];
/// These lead to random numbers, to the network or to the machine.
const OPEN_ITEMS: &str = "
    RandomState TcpListener TcpStream ToSocketAddrs UdpSocket UnixDatagram UnixStream available_parallelism";
/// The methods of a path that look at the file system.
const OPEN_METHODS: &str = "
    canonicalize exists is_dir is_file is_symlink metadata read_dir read_link symlink_metadata try_exists";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reach {
    pub variables: BTreeSet<String>,
    pub reads_any_variable: bool,
    /// The name of a macro that may read the clock.
    pub clock_reader: Option<String>,
    /// Why anything at all may be read.
    pub obstacle: Option<Miss>,
}

impl Reach {
    pub fn join(&mut self, other: Self) {
        self.variables.extend(other.variables);
        self.reads_any_variable |= other.reads_any_variable;
        self.obstacle = self.obstacle.take().or(other.obstacle);
        self.clock_reader = self.clock_reader.take().or(other.clock_reader);
    }

    /// For when no probe would tell whether the clock is read.
    pub fn give_up_on_clock(&mut self) {
        let reason = |name| format!("the proc macro `{name}` may read the clock");
        self.obstacle = self.obstacle.take().or(self.clock_reader.take().map(reason));
    }

    fn add_code(&mut self, tokens: &[&str], macro_name: &str) {
        let (mut named, mut is_open) = (Vec::new(), false);
        for at in 0..tokens.len() {
            match tokens[at..] {
                ["env", "::", "var" | "var_os", "(", name, ")", ..]
                    if as_literal(name).is_some() =>
                {
                    self.variables.extend(as_literal(name).map(Into::into));
                }
                ["env", "::", "VarError" | "consts", ..]
                | ["process", "::", "abort" | "exit", ..] => {}
                ["env", "::", "vars" | "vars_os", ..]
                | ["fs" | "process", "::" | "as", ..]
                | ["extern", "{", ..]
                | ["extern", _, "{", ..] => is_open = true,
                ["env", "::" | "as", ..] => self.reads_any_variable = true,
                [item, ..] if lists(OPEN_ITEMS, item) => is_open = true,
                [item, ..] if CLOCK_ITEMS.contains(&item) => {
                    self.clock_reader = Some(macro_name.into());
                }
                // A module may have a method's name.
                ["::", _, "::", next, ..] if next != "<" => {}
                ["::", method, ..] | [".", method, "(", ..] if lists(OPEN_METHODS, method) => {
                    is_open = true;
                }
                [token, ..] => named.extend(as_literal(token)),
                [] => {}
            }
        }
        if is_open {
            self.obstacle =
                Some(format!("the proc macro `{macro_name}` may read what nobody has declared"));
        }
        // The environment's digest does not tell these apart.
        if self.reads_any_variable {
            named.retain(|&name| name == "OUT_DIR" || (name != "_" && is_of_session(name)));
            self.variables.extend(named.into_iter().map(Into::into));
        }
    }
}

/// Of the proc macro that `call` has compiled from `sources`.
pub fn reach_of(call: &Call, sources: &[PathBuf]) -> Option<Reach> {
    let files = [sources, &sources_of_libraries(call)?].concat();
    let (mut reach, signs) = (Reach::default(), Vec::from_iter(SIGNS.split_ascii_whitespace()));
    for text in tokens::texts_with(&files, &signs) {
        reach.add_code(&tokens::split(&text), call.unit.crate_name()?);
        if reach.obstacle.is_some() {
            break;
        }
    }
    Some(reach)
}

/// A guess, before it is compiled, at whether `call` links a proc macro that may read the clock.
pub fn may_need_probe(call: &Call) -> bool {
    let Some(root) = call.unit.source.as_deref().filter(|_| call.unit.makes("proc-macro")) else {
        return false;
    };
    let near = walkdir::WalkDir::new(root.with_file_name(".")).into_iter().flatten();
    let near = near.map(|it| it.into_path()).filter(|it| it.extension() == Some("rs".as_ref()));
    let files = Vec::from_iter(near.chain(sources_of_libraries(call).unwrap_or_default()));
    let names_clock = |text: String| tokens::split(&text).iter().any(|it| CLOCK_ITEMS.contains(it));
    call.links() && tokens::texts_with(&files, &CLOCK_ITEMS).any(names_clock)
}

fn sources_of_libraries(call: &Call) -> Option<Vec<PathBuf>> {
    let mut files = Vec::new();
    // A macro that is only checked cannot be called.
    for rlib in if call.links() { note::linked_with(call)? } else { BTreeSet::new() } {
        let stem = rlib.file_stem()?.to_str()?.strip_prefix("lib")?;
        let listed = dep_info::sources(&rlib.with_file_name(format!("{stem}.d")));
        files.extend((!listed.is_empty()).then_some(listed)?);
    }
    Some(files)
}

/// The assembler's `.include` and `.incbin` are in no dep-info. A macro of the crate's may hand them to
/// those above it.
pub fn includes_in_assembly(sources: &[PathBuf]) -> bool {
    let is_directive = |token: &&str| {
        token.starts_with('"') && (token.contains(".incbin") || token.contains(".include "))
    };
    let mut texts = tokens::texts_with(sources, &[".incbin", ".include "]);
    texts.any(|text| tokens::split(&text).iter().any(is_directive))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reach(code: &str) -> (Vec<String>, bool, bool) {
        let mut reach = Reach::default();
        reach.add_code(&tokens::split(code), "m");
        reach.give_up_on_clock();
        let is_signed = SIGNS.split_ascii_whitespace().any(|sign| code.contains(sign));
        assert!(is_signed || reach == Reach::default(), "{code}");
        (Vec::from_iter(reach.variables), reach.reads_any_variable, reach.obstacle.is_some())
    }

    #[test]
    fn what_code_may_read_is_told_from_its_words() {
        for code in [
            r#"env!("A"); process::abort(); extern crate std; extern "C" fn f() {}"#,
            r##"/* /* */ fs::read */ "fs::read"; r#"" fs::read"#; '"'; // fs::read"##,
            "use super::metadata::{Kind, parse};",
            "#[cfg(test)] mod tests { fn f<'a>() { fs::read('}'); } }",
        ] {
            assert_eq!(reach(code), (vec![], false, false), "{code}");
        }
        assert_eq!(reach(r#"std::env :: var_os("A")"#), (vec!["A".into()], false, false));
        assert_eq!(
            reach(r#"const N: &str = "PWD"; env::var(N)"#),
            (vec!["PWD".into()], true, false)
        );
        for code in ["use std::env::var;", "use std::{env as e};", r#"env::var("\x41")"#] {
            assert_eq!(reach(code), (vec![], true, false), "{code}");
        }
        for code in [
            "use std::fs::File;",
            "path.exists()",
            "use std::{process::Command};",
            "SystemTime::now()",
            "UNIX_EPOCH.elapsed()",
            "RandomState::new()",
            "paths.any(Path::exists)",
            "Path::metadata::<>(path)",
            "std::fs::metadata(path)",
            "path.symlink_metadata()",
            "env::vars()",
            r#"unsafe extern "C" { fn getenv(); }"#,
            "#[cfg(test)] mod tests {} fn f<'a>(_: &'a str) { fs::read('\\''); }",
        ] {
            assert!(reach(code).2, "{code}");
        }
    }
}
