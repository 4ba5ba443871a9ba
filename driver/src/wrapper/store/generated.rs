//! Judges whether the sources that a build script made may ask for their own path.
//!
//! `file!()` names the file in which the outermost macro is called. So it can name a generated file only
//! if that calls some macro which may expand to it. Any may, unless it is one of the standard library's
//! plain ones, or the package defines it with `macro_rules!` from such macros alone.

use super::call::lists;
use super::tokens;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// The macros, attributes and derives that put a path at most into the message of a panic.
const PLAIN: &str = "
    addr_of addr_of_mut assert assert_eq assert_ne cfg compile_error concat debug_assert debug_assert_eq
    debug_assert_ne env format format_args include include_bytes include_str matches offset_of option_env
    panic stringify todo unimplemented unreachable vec write writeln
    allow automatically_derived cfg_attr clippy cold default deny deprecated derive doc expect export_name
    forbid inline link link_name link_section macro_export macro_use must_use no_mangle non_exhaustive path
    repr rustfmt test unsafe used warn
    Clone Copy Debug Default Eq Hash Ord PartialEq PartialOrd";
/// After these, `!` is an operator.
const KEYWORDS: &str = "break else if in match mut return while";
/// What C compilers and their like leave in the folder.
const FOREIGN: &str = "S a asm c cc cmake cpp d dylib h hpp log make md o s so";

pub fn may_ask_for_path(generated: &Path, package: &Path) -> bool {
    let is_code = |it: &str| !lists(FOREIGN, it);
    let texts = texts_in(generated, is_code);
    let code: Vec<_> = texts.iter().flat_map(|text| tokens::split(text)).collect();
    let mut pending = doubtful_names(&code);
    if pending.is_empty() {
        return false;
    }
    let sources = texts_in(package, |extension| extension == "rs");
    let sources = sources.iter().filter(|text| text.contains("macro_rules"));
    let all: Vec<_> = sources.flat_map(|text| tokens::split(text)).chain(code).collect();
    let (definitions, mut seen) = (definitions(&all), BTreeSet::new());
    while let Some(name) = pending.pop() {
        let Some(bodies) = definitions.get(name) else { return true };
        if seen.insert(name) {
            pending.extend(bodies.iter().flat_map(|body| doubtful_names(body)));
        }
    }
    false
}

/// Of the files whose extension is wanted.
fn texts_in(folder: &Path, is_wanted: impl Fn(&str) -> bool) -> Vec<String> {
    let files = walkdir::WalkDir::new(folder).into_iter().flatten().map(|it| it.into_path());
    let files = files.filter(|it| is_wanted(&it.extension().unwrap_or_default().to_string_lossy()));
    files.flat_map(std::fs::read_to_string).collect()
}

/// The macros that the code calls, other than the plain ones. `Location::caller` counts as one.
fn doubtful_names<'t>(code: &[&'t str]) -> Vec<&'t str> {
    let is_name = |word: &&str| word.starts_with(|c: char| c.is_alphabetic() || c == '_');
    let mut names = Vec::new();
    for at in 0..code.len() {
        match code[at..] {
            [name, "!", "(" | "[" | "{", ..] if !lists(KEYWORDS, name) => names.push(name),
            ["#", "[", name, ..] | ["::", name @ "caller", ..] => names.push(name),
            ["derive", "(", ..] => names.extend(group(&code[at + 1..])),
            ["cfg_attr", "(", ..] => {
                // Each attribute follows a comma that no further bracket encloses.
                let mut rest = group(&code[at + 1..]);
                while let [first, others @ ..] = rest {
                    names.extend(others.first().filter(|_| *first == ","));
                    let skipped = if *first == "(" { group(rest).len() } else { 0 };
                    rest = &others[skipped..];
                }
            }
            _ => {}
        }
    }
    names.retain(|name| is_name(name) && !lists(PLAIN, name));
    names
}

/// The bodies of each name's `macro_rules!`.
fn definitions<'c, 't>(code: &'c [&'t str]) -> BTreeMap<&'t str, Vec<&'c [&'t str]>> {
    let mut all = BTreeMap::<_, Vec<_>>::new();
    for at in 0..code.len() {
        if let ["macro_rules", "!", name, body @ ..] = &code[at..] {
            all.entry(*name).or_default().push(group(body));
        }
    }
    all
}

/// What the bracket at the start of the code encloses.
fn group<'c, 't>(code: &'c [&'t str]) -> &'c [&'t str] {
    let mut depth = 0;
    let end = code.iter().position(|token| {
        depth += i32::from(matches!(*token, "(" | "[" | "{"));
        depth -= i32::from(matches!(*token, ")" | "]" | "}"));
        depth <= 0
    });
    code.get(1..end.unwrap_or(code.len())).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_macro_that_may_name_its_file_counts() {
        let (generated, package) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let own = "macro_rules! table { ($n:expr) => { [vec![$n], table!(0)] } }
                   macro_rules! here { () => { inner!() } } macro_rules! inner { () => { file!() } }";
        std::fs::write(package.path().join("lib.rs"), own).unwrap();
        for (code, may_ask) in [
            ("#[derive(Clone, Eq)] #[cfg_attr(any(a, b), repr(C, packed))] struct S;", false),
            ("fn f() { if !(a) && !(b) { panic!(\"file!()\") } table!(1) }", false),
            ("const F: &str = file ! ();", true),
            ("const F: &str = here!();", true),
            ("fn f() { log::info!(\"a\") }", true),
            ("#[derive(Clone, Other)] struct S;", true),
            ("#[cfg_attr(all(), inline, tracing::instrument)] fn f() {}", true),
            ("fn f() { Location::caller(); }", true),
        ] {
            std::fs::write(generated.path().join("code.txt"), code).unwrap();
            assert_eq!(
                super::may_ask_for_path(generated.path(), package.path()),
                may_ask,
                "{code}"
            );
        }
    }
}
