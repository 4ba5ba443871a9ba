//! Finds the macros that are in force at the end of a module's assembly.
//!
//! Only the assembler can tell which definitions `.if` lets through. So it is given a copy of the
//! text, in which each definition and each `.purgem` also sets a constant:
//!
//! ```text
//! .macro twice r; add \r, \r; .endm       .set brine_macro.twice, 1
//! .purgem twice                           .set brine_macro.twice, 0
//! ```

use super::Assembler;
use super::context::words;
use crate::target::is_macos;
use brine_linker::Place;
use std::path::{Path, PathBuf};

const MARK: &str = "brine_macro.";

/// Each macro's name, and the text that defines it unless that cannot be told.
pub fn in_force(
    text: &str,
    folder: Option<&Path>,
    assembler: &Assembler,
) -> Vec<(String, Option<String>)> {
    let line_comment = match assembler.triple {
        triple if triple.starts_with("x86_64") => Some('#'),
        triple => is_macos(triple).then_some(';'),
    };
    let mut source = Source { folder, line_comment, open: Vec::new(), statements: Vec::new() };
    source.add(text);
    let (marked, definitions) = mark(&source.statements);
    if definitions.is_empty() {
        return Vec::new();
    }
    let Ok(object) = assembler.assemble(&marked, folder) else {
        return definitions.into_iter().map(|(name, _)| (name, None)).collect();
    };
    let live = object.symbols.iter().filter_map(|symbol| {
        // Mach-O's reader marks a name that had no underscore to take away.
        symbol.name.trim_start_matches('\x01').strip_prefix(MARK)?;
        let Place::Absolute(number) = symbol.place else { return None };
        let (name, definition) = definitions.get((number as usize).checked_sub(1)?)?;
        Some((name.clone(), Some(definition.clone())))
    });
    live.collect()
}

/// The text with its marks, and each definition with its name. The marks count them from one.
fn mark(statements: &[String]) -> (String, Vec<(String, String)>) {
    let (mut marked, mut definitions) = (String::new(), Vec::new());
    let (mut depth, mut name, mut start) = (0, "", 0);
    for statement in statements {
        let mut words = words(statement);
        let directive = words.next().unwrap_or_default().to_ascii_lowercase();
        let (operand, before) = (words.next().unwrap_or_default(), marked.len());
        marked.extend([statement, "\n"]);
        match (&*directive, depth) {
            (".macro", 0) => (depth, name, start) = (1, operand, before),
            (".macro", _) => depth += 1,
            (".endm" | ".endmacro", 1) => {
                depth = 0;
                definitions.push((name.to_owned(), marked[start..].trim().to_owned()));
                marked += &format!(".set {MARK}{name}, {}\n", definitions.len());
            }
            (".endm" | ".endmacro", 2..) => depth -= 1,
            (".purgem", 0) => marked += &format!(".set {MARK}{operand}, 0\n"),
            _ => {}
        }
    }
    (marked, definitions)
}

/// Statements without comments, and with the contents of each included file in its place.
struct Source<'a> {
    folder: Option<&'a Path>,
    /// What starts a comment anywhere in a line, besides `//`.
    line_comment: Option<char>,
    /// The files that are being included.
    open: Vec<PathBuf>,
    statements: Vec<String>,
}

impl Source<'_> {
    fn add(&mut self, mut rest: &str) {
        let mut statement = String::new();
        while let Some(first) = rest.chars().next() {
            let starts_comment = Some(first) == self.line_comment
                || rest.starts_with("//")
                || first == '#' && statement.trim().is_empty();
            let length = if starts_comment {
                rest.find(['\n', '\r']).unwrap_or(rest.len())
            } else if let Some(comment) = rest.strip_prefix("/*") {
                statement.push(' ');
                comment.find("*/").map_or(rest.len(), |end| end + 4)
            } else if matches!(first, '\n' | '\r' | ';') {
                self.add_statement(std::mem::take(&mut statement));
                1
            } else {
                let length = literal_length(rest).unwrap_or(first.len_utf8());
                statement += &rest[..length];
                length
            };
            rest = &rest[length..];
        }
        self.add_statement(statement);
    }

    fn add_statement(&mut self, statement: String) {
        let included = statement.split_once('"').and_then(|(directive, rest)| {
            let path = self.folder.unwrap_or(Path::new("")).join(rest.split_once('"')?.0);
            directive.trim().eq_ignore_ascii_case(".include").then_some(path)
        });
        let Some(path) = included else { return self.statements.push(statement) };
        // A file that includes itself, or is missing, is named in a part that the assembler skips.
        if let (false, Ok(bytes)) = (self.open.contains(&path), std::fs::read(&path)) {
            self.open.push(path);
            self.add(&String::from_utf8_lossy(&bytes));
            self.open.pop();
        }
    }
}

/// The length of the string or the character that `text` starts with.
fn literal_length(text: &str) -> Option<usize> {
    match text.as_bytes() {
        [b'\'', b'\\', _, b'\'', ..] => Some(4),
        [b'\'', _, b'\'', ..] => Some(3),
        [b'"', rest @ ..] => {
            let mut is_escaped = false;
            let end = rest.iter().position(|&byte| {
                let ends = byte == b'"' && !is_escaped;
                is_escaped = byte == b'\\' && !is_escaped;
                ends
            });
            Some(end? + 2)
        }
        _ => None,
    }
}
