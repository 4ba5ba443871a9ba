//! The files that `--emit` asks for: one for each function and form.

use crate::program::Program;
use crate::request::{Emit, EmitForm};
use brine_middle::text::Printer;
use brine_middle::{Graph, Schedule, SymbolId};
use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::Mutex;

/// Keeps a file's name within what file systems allow.
const MAX_NAME_CHARS: usize = 120;

/// The text of each file so far, by its name.
#[derive(Default)]
pub struct EmittedFiles(Mutex<BTreeMap<String, String>>);

impl EmittedFiles {
    /// Adds to the function's file with this extension.
    pub fn add(
        &self,
        program: &Program,
        symbol: SymbolId,
        extension: &str,
        heading: &str,
        text: &str,
    ) {
        let name = program.demangled(symbol);
        let words = name.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        let stem = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(".");
        let file = format!("{stem:.MAX_NAME_CHARS$}-{}.{extension}", symbol.0);
        let mut files = self.0.lock().expect("no holder panics");
        _ = writeln!(
            files.entry(file).or_default(),
            "; {}: {heading}\n{text}",
            name.escape_debug()
        );
    }

    pub fn into_files(self) -> BTreeMap<String, String> {
        self.0.into_inner().expect("no holder panics")
    }
}

/// The forms in which the function is to be emitted.
pub fn forms_for<'e>(
    emit: Option<&'e Emit>,
    program: &Program,
    symbol: SymbolId,
) -> &'e [EmitForm] {
    let selects = |emit: &&Emit| {
        program.symbol(symbol).name.contains(&emit.filter)
            || program.demangled(symbol).contains(&emit.filter)
    };
    emit.filter(selects).map_or(&[], |emit| &emit.forms)
}

/// `with_node_ids` keeps the nodes' own numbers, which the verifier's messages use.
pub fn graph_text(
    program: &Program,
    symbol: SymbolId,
    graph: &Graph,
    schedule: Option<&Schedule>,
    with_node_ids: bool,
) -> String {
    let name = |symbol| program.label(symbol);
    let own_name = name(symbol);
    let mut printer = Printer::new(graph, &name).named(&own_name);
    if let Some(schedule) = schedule {
        printer = printer.scheduled(schedule);
    }
    if with_node_ids { format!("{printer:#}") } else { printer.to_string() }
}
