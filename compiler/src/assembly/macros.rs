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
use super::syntax::written_name;
use super::text::{quoted_operand, statements, words};
use brine_linker::SymbolValue;
use std::path::{Path, PathBuf};

const MARK: &str = "brine_macro.";

/// Each macro's name, and the text that defines it unless that cannot be told.
pub fn in_force(
    text: &str,
    folder: Option<&Path>,
    assembler: &Assembler,
) -> Vec<(String, Option<String>)> {
    let mut expansion = Expansion {
        folder: folder.unwrap_or(Path::new("")),
        assembler,
        open: Vec::new(),
        statements: Vec::new(),
    };
    expansion.add(text);
    let (marked, definitions) = mark(&expansion.statements);
    if definitions.is_empty() {
        return Vec::new();
    }
    let Ok(object) = assembler.assemble(&marked, folder) else {
        return definitions.into_iter().map(|(name, _)| (name, None)).collect();
    };
    let live = object.symbols.iter().filter_map(|symbol| {
        written_name(&symbol.name, assembler.platform).strip_prefix(MARK)?;
        let SymbolValue::Absolute(number) = symbol.value else { return None };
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

/// The statements of a text, with those of each included file in its place.
struct Expansion<'a> {
    folder: &'a Path,
    assembler: &'a Assembler<'a>,
    /// The files that are being included.
    open: Vec<PathBuf>,
    statements: Vec<String>,
}

impl Expansion<'_> {
    fn add(&mut self, text: &str) {
        for statement in statements(text, self.assembler.platform) {
            let Some(name) = quoted_operand(&statement, ".include") else {
                self.statements.push(statement);
                continue;
            };
            // A file that includes itself, or is missing, is named in a part that the assembler skips.
            let path = self.folder.join(name);
            if !self.open.contains(&path)
                && let Some(bytes) = self.assembler.host.read_file(&path)
            {
                self.statements.extend(labels(&statement));
                self.open.push(path);
                self.add(&String::from_utf8_lossy(&bytes));
                self.open.pop();
            }
        }
    }
}

/// The labels that stand before a statement's directive.
fn labels(statement: &str) -> Option<String> {
    let (labels, _) = statement.split('"').next()?.rsplit_once(':')?;
    Some(format!("{labels}:"))
}
