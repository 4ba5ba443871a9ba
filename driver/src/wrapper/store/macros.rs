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
//! | `fs::`, `process::`, a socket, `SystemTime` or an `extern` block | do not exist: they are compiled |
//!
//! A mistake for the worse only costs time.

use super::call::Call;
use super::inputs::is_of_session;
use super::note;
use super::tokens::{self, as_literal};
use crate::dep_info;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::path::PathBuf;

/// Code that reaches out has one of these, so a file with none need not be split into tokens.
const SIGNS: &str = "
    env fs process extern Stream Socket SystemTime exists is_file is_dir is_symlink read_dir read_link
    canonicalize metadata";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reach {
    pub variables: BTreeSet<String>,
    pub reads_any_variable: bool,
    /// The name of a macro that may read anything.
    pub unbounded_macro: Option<String>,
}

impl Reach {
    pub fn join(&mut self, other: Self) {
        self.variables.extend(other.variables);
        self.reads_any_variable |= other.reads_any_variable;
        self.unbounded_macro = self.unbounded_macro.take().or(other.unbounded_macro);
    }

    pub fn is_wide(&self) -> bool {
        self.reads_any_variable || self.unbounded_macro.is_some()
    }

    fn add_code(&mut self, tokens: &[&str], macro_name: &str) {
        let mut named = Vec::new();
        for at in 0..tokens.len() {
            match tokens[at..] {
                ["env", "::", "var" | "var_os", "(", name, ")", ..]
                    if as_literal(name).is_some() =>
                {
                    self.variables.extend(as_literal(name).map(Into::into));
                }
                ["env", "::", "VarError" | "consts", ..]
                | ["process", "::", "abort" | "exit", ..] => {}
                ["env", "::" | "as", ..] => self.reads_any_variable = true,
                ["fs" | "process", "::" | "as", ..]
                | ["SystemTime" | "TcpStream" | "UdpSocket" | "UnixStream", ..]
                | [
                    "." | "::",
                    "exists" | "try_exists" | "is_file" | "is_dir" | "is_symlink",
                    "(",
                    ..,
                ]
                | ["." | "::", "read_dir" | "read_link" | "canonicalize" | "metadata", "(", ..]
                | ["extern", "{", ..]
                | ["extern", _, "{", ..] => self.unbounded_macro = Some(macro_name.into()),
                [token, ..] => named.extend(as_literal(token)),
                [] => {}
            }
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
    let mut files = sources.to_vec();
    // One that is only checked cannot be called.
    for rlib in if call.links() { note::linked_with(call)? } else { BTreeSet::new() } {
        let stem = rlib.file_stem()?.to_str()?.strip_prefix("lib")?;
        let listed = dep_info::sources(&rlib.with_file_name(format!("{stem}.d")));
        files.extend((!listed.is_empty()).then_some(listed)?);
    }
    let (mut reach, signs) = (Reach::default(), Vec::from_iter(SIGNS.split_ascii_whitespace()));
    for text in tokens::texts_with(&files, &signs) {
        reach.add_code(&tokens::split(&text), call.unit.crate_name()?);
        if reach.unbounded_macro.is_some() {
            break;
        }
    }
    Some(reach)
}

/// Whether a crate may let those above it call the macros that it gets through `dependencies`.
/// That takes a public import, also where a `macro_rules!` of its own expands to such a call.
pub fn passes_on(sources: &[PathBuf], dependencies: &[String]) -> bool {
    if dependencies.is_empty() {
        return false;
    }
    let texts: Vec<_> = tokens::texts_with(sources, &["use", "extern"]).collect();
    let tokens: Vec<_> = texts.iter().flat_map(|text| tokens::split(text)).collect();
    exports_any(&tokens, dependencies.iter().map(|name| &**name).collect())
}

/// Follows private imports, through which a public one may reach the same items under other names.
fn exports_any<'t>(tokens: &[&'t str], mut names: BTreeSet<&'t str>) -> bool {
    let starts = (0..tokens.len())
        .filter(|&at| matches!(tokens[at..], ["use", ..] | ["extern", "crate", ..]));
    let mut imports: Vec<_> = starts
        .map(|at| {
            let words = tokens[at + 1..].split(|&token| token == ";").next().unwrap_or_default();
            let before = &tokens[..at];
            // These two bring in names that the import does not show.
            let is_open =
                words.contains(&"*") || (tokens[at] == "extern" && before.ends_with(&["]"]));
            (before.ends_with(&["pub"]) || is_open, words)
        })
        .collect();
    // A macro of the crate's own may put the import together from pieces.
    if imports.iter().any(|&(is_public, words)| {
        is_public && words.first() == Some(&"$") && words.get(1) != Some(&"crate")
    }) {
        return true;
    }
    while let Some(at) =
        imports.iter().position(|(_, words)| words.iter().any(|it| names.contains(it)))
    {
        let (is_public, words) = imports.swap_remove(at);
        if is_public {
            return true;
        }
        let is_name = |word: &&&str| word.starts_with(|c: char| c.is_alphabetic() || c == '_');
        names.extend(
            words
                .iter()
                .filter(is_name)
                .filter(|it| !["as", "crate", "self", "super"].contains(it)),
        );
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reach(code: &str) -> (Vec<String>, bool, bool) {
        let mut reach = Reach::default();
        reach.add_code(&tokens::split(code), "m");
        let is_signed = SIGNS.split_ascii_whitespace().any(|sign| code.contains(sign));
        assert!(is_signed || reach == Reach::default(), "{code}");
        (Vec::from_iter(reach.variables), reach.reads_any_variable, reach.unbounded_macro.is_some())
    }

    #[test]
    fn what_code_may_read_is_told_from_its_words() {
        for code in [
            r#"env!("A"); process::abort(); extern crate std; extern "C" fn f() {}"#,
            r##"/* /* */ fs::read */ "fs::read"; r#"" fs::read"#; '"'; // fs::read"##,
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
            r#"unsafe extern "C" { fn getenv(); }"#,
            "#[cfg(test)] mod tests {} fn f<'a>(_: &'a str) { fs::read('\\''); }",
        ] {
            assert!(reach(code).2, "{code}");
        }
    }

    #[test]
    fn only_a_public_import_passes_a_macro_on() {
        let passes = |code| exports_any(&tokens::split(code), ["m"].into());
        for code in [
            "pub use m::Derive;",
            "pub extern crate m;",
            "use m as a; use self::a as b; pub use crate::b::Derive;",
            "#[macro_use] extern crate m; pub use some_macro;",
            "macro_rules! export { ($it:path) => { pub use $it; } }",
        ] {
            assert!(passes(code), "{code}");
        }
        assert!(!passes("use m::Derive; pub(crate) use m::other; pub use crate::own::Type;"));
    }
}
