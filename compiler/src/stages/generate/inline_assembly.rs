//! Finishes the functions that wait, with their registers allocated, for their `asm!` text.

use super::code::{Code, Paused};
use crate::assembly::batch::{Batch, assemble_all};
use crate::assembly::{Assembler, definitions::Definitions};
use crate::error::Failure;
use crate::program::{Catalogs, Program, assembly_source};
use crate::stages::context::Context;
use crate::stages::failures::Failures;
use brine_backend_common::assembly::{Placement, Snippet, SnippetCode};
use brine_backend_common::backend::Symbols;
use brine_middle::debug::Descriptions;
use brine_middle::{InlineAsm, SymbolId};

/// What remains of the text once its code is in the functions: relocations, labels and the
/// sections that it has pushed.
#[derive(Default)]
pub struct Spliced {
    pub batches: Vec<Batch>,
    /// For each snippet, by its unique number: its function and its place in that.
    pub placements: Vec<(SymbolId, Placement)>,
}

pub fn finish(
    context: &Context,
    program: &Program,
    catalogs: &Catalogs,
    symbols: &dyn Symbols,
    mut paused: Vec<Paused>,
    failures: &Failures,
) -> (Vec<Code>, Spliced) {
    paused.sort_by_key(|function| function.symbol);
    let (mut snippets, mut ranges) = (Vec::new(), Vec::new());
    for function in &paused {
        let first = snippets.len();
        snippets.extend(function.allocated.snippets(first));
        ranges.push(first..snippets.len());
    }
    let Some(first) = paused.first() else { return Default::default() };
    let module = &program.unit(first.symbol).module;
    let assembler = Assembler {
        platform: program.platform,
        version: module.producer(),
        host: context.services.host,
        cache: context.cache,
    };
    let assembled = context.observers.observe(program, first.symbol, "assemble", |observer| {
        Ok(observer.step("assemble", || assemble_all(&snippets, &definitions(program, assembler))))
    });
    let batches = match failures.note(first.symbol, assembled) {
        Some(Ok(batches)) => batches,
        Some(Err((snippet, error))) => {
            let owner = &paused[ranges.partition_point(|range| range.end <= snippet.unique)];
            let at = source_line(catalogs, owner.symbol, snippet).unwrap_or_default();
            let message = format!("cannot assemble the `asm!`{at}: {error}");
            failures.note::<()>(owner.symbol, Err(Failure::new(&error, message)));
            return Default::default();
        }
        None => return Default::default(),
    };

    let mut code = vec![SnippetCode { bytes: &[], align: 1, frame: &[] }; snippets.len()];
    for (unique, assembled) in batches.iter().flat_map(Batch::code) {
        code[unique] = assembled;
    }
    let (mut functions, mut placements) = (Vec::new(), Vec::new());
    for (function, range) in paused.into_iter().zip(ranges) {
        let symbol = function.symbol;
        let compiled = context.observers.observe(program, symbol, "back end", |observer| {
            let (compiled, placed) = function.emit(&code[range], symbols, observer);
            placements.extend(placed.into_iter().map(|placement| (symbol, placement)));
            Ok(compiled)
        });
        functions.extend(failures.note(symbol, compiled));
    }
    (functions, Spliced { batches, placements })
}

fn definitions<'p>(program: &'p Program, assembler: Assembler<'p>) -> Definitions<'p> {
    let mut definitions =
        Definitions::new(assembler, program.crates.iter().filter_map(|it| it.folder.as_deref()));
    for assembly in &program.assemblies {
        let unit = &program.units[assembly.unit];
        let folder = program.crates[unit.owner].folder.as_deref();
        let scope = InlineAsm::scope_of(unit.module.assembly());
        definitions
            .add_constants(scope, &assembly.text.object, |name| program.named(name).is_some());
        definitions.add_macros(scope, &assembly_source(&unit.module), folder);
    }
    definitions
}

/// " at FILE:LINE", if the crate has line tables.
fn source_line(catalogs: &Catalogs, function: SymbolId, snippet: &Snippet) -> Option<String> {
    let (file, line) = catalogs.lookup_from(function).source_line(&snippet.location?)?;
    Some(format!(" at {}:{line}", file.name))
}
