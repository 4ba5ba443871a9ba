//! What the text of an `asm!` may rely on: the macros and constants that a `global_asm!` defines,
//! and the folder in which rustc ran.
//!
//! LLVM assembles a module's `global_asm!` and then its functions, in one stream. Here each snippet
//! is given the definitions that it names. Inlining has moved it by then, so those of all crates
//! count, as they do under fat LTO, and a name that they disagree about is refused.

use super::Refusal;
use brine_linker::{Object, Place};
use rustc_hash::{FxHashMap, FxHashSet};
use std::path::{Path, PathBuf};

#[derive(Default)]
pub struct Context<'a> {
    /// The text that defines each name, unless there are several that differ.
    definitions: FxHashMap<String, Option<String>>,
    folders: Vec<&'a Path>,
}

impl<'a> Context<'a> {
    /// `folders` are those in which the program's crates were compiled.
    pub fn new(folders: impl Iterator<Item = &'a Path>) -> Self {
        let mut folders = Vec::from_iter(folders);
        folders.sort();
        folders.dedup();
        Context { folders, ..Context::default() }
    }

    /// Learns the definitions of a module's `text`, which has been assembled into `object`.
    pub fn add_module(&mut self, text: &str, object: &Object, folder: Option<&Path>) {
        for symbol in &object.symbols {
            // Mach-O's reader marks a name that had no underscore to take away.
            let name = symbol.name.trim_start_matches('\x01');
            if let (Place::Absolute(value), false) = (symbol.place, name.is_empty()) {
                self.define(name, format!(".set {name}, {}", value as i64));
            }
        }
        let (mut texts, mut seen) = (vec![text.to_owned()], FxHashSet::default());
        while let Some(text) = texts.pop() {
            self.add_macros(&text);
            let paths = operands_of(&text, &[".include"]).map(|path| in_folder(folder, path));
            let unread = paths.filter(|path| seen.insert(path.clone()));
            // One that is missing lies in a part of the text that the assembler skipped.
            let files = unread.filter_map(|path| std::fs::read(path).ok());
            texts.extend(files.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()));
        }
    }

    fn add_macros(&mut self, text: &str) {
        let (mut depth, mut name, mut definition) = (0, "", String::new());
        for statement in statements(text) {
            let mut words = words(statement);
            let directive = words.next().unwrap_or_default().to_ascii_lowercase();
            if directive == ".macro" {
                name = if depth == 0 { words.next().unwrap_or_default() } else { name };
                depth += 1;
            }
            if depth > 0 {
                definition += statement;
                depth -= u32::from(directive == ".endm" || directive == ".endmacro");
                if depth == 0 {
                    self.define(name, std::mem::take(&mut definition).trim().to_owned());
                }
            }
        }
    }

    fn define(&mut self, name: &str, definition: String) {
        let known = self.definitions.entry(name.into()).or_insert(Some(definition.clone()));
        known.take_if(|known| *known != definition);
    }

    /// `text` between the definitions that it needs, directly or not, and the end of their scope.
    pub fn with_definitions(&self, text: &str) -> Result<String, Refusal> {
        let (mut before, mut after) = (String::new(), String::new());
        let (mut pending, mut seen) = (vec![text], FxHashSet::default());
        while let Some(user) = pending.pop() {
            for name in words(user) {
                let Some(definition) = self.definitions.get(name) else { continue };
                if !seen.insert(name) || defines(text, name) {
                    continue;
                }
                let Some(definition) = definition else {
                    return Err(Refusal::Text(format!(
                        "`global_asm!` defines `{name}` in more than one way, and brine cannot \
                         tell which is meant; give each definition a name of its own"
                    )));
                };
                before += &format!("{definition}\n");
                if !definition.starts_with(".set ") {
                    after += &format!("\n.purgem {name}");
                    pending.push(definition);
                }
            }
        }
        Ok([&before, text, &after].concat())
    }

    /// The folder that holds the files which `text` includes by relative paths, if there are any.
    pub fn folder_of(&self, text: &str) -> Result<Option<&'a Path>, Refusal> {
        let mut paths = operands_of(text, &[".include", ".incbin"]);
        let Some(path) = paths.find(|path| Path::new(path).is_relative()) else { return Ok(None) };
        let mut holders = self.folders.iter().filter(|folder| folder.join(path).exists());
        let Some(&first) = holders.next() else { return Ok(None) };
        let contents = |folder: &Path| std::fs::read(folder.join(path)).ok();
        match holders.find(|other| contents(other) != contents(first)) {
            None => Ok(Some(first)),
            Some(other) => Err(Refusal::Text(format!(
                "`{path}` is both in `{}` and in `{}`, and brine cannot tell which is meant; \
                 start the path with `env!(\"CARGO_MANIFEST_DIR\")`",
                first.display(),
                other.display()
            ))),
        }
    }
}

fn in_folder(folder: Option<&Path>, path: &str) -> PathBuf {
    folder.unwrap_or(Path::new("")).join(path)
}

/// Each with the character that ends it.
fn statements(text: &str) -> impl Iterator<Item = &str> {
    text.split_inclusive(['\n', ';'])
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '.');
    text.split(move |c| !is_in_name(c)).filter(|word| !word.is_empty())
}

/// The quoted operand of each of these directives.
fn operands_of<'t>(text: &'t str, directives: &[&str]) -> impl Iterator<Item = &'t str> {
    statements(text).filter_map(|statement| {
        let (before, rest) = statement.split_once('"')?;
        let directive = words(before).last()?;
        directives.iter().find(|known| known.eq_ignore_ascii_case(directive))?;
        Some(rest.split_once('"')?.0)
    })
}

/// Whether `text` gives `name` a meaning of its own.
fn defines(text: &str, name: &str) -> bool {
    statements(text).any(|statement| {
        let words = Vec::from_iter(words(statement));
        let after_name = statement.trim_start().strip_prefix(name).map(str::trim_start);
        match words[..] {
            [".macro", defined, ..] => defined == name,
            [".set" | ".equ" | ".equiv", defined, ref value @ ..] => {
                defined == name && !value.contains(&name)
            }
            _ => after_name.is_some_and(|rest| rest.starts_with(':')),
        }
    })
}
