//! Finishes the functions that wait, with their registers allocated, for their `asm!` text.

use super::code::{Code, Paused};
use super::scopes::{BoundBatch, Scopes};
use crate::assembly::Assembler;
use crate::error::Failure;
use crate::program::{Catalogs, Program};
use crate::stages::context::Context;
use crate::stages::failures::Failures;
use brine_backend_common::assembly::{Placement, Snippet, SnippetCode};
use brine_backend_common::backend::Symbols;
use brine_middle::SymbolId;
use brine_middle::debug::Descriptions;

/// What remains of the text once its code is in the functions: relocations, labels and the
/// sections that it has pushed.
#[derive(Default)]
pub struct Spliced {
    pub batches: Vec<BoundBatch>,
    /// For each snippet, by its unique number: its function and its place in that.
    pub placements: Vec<(SymbolId, Placement)>,
}

pub fn finish<'a>(
    context: &Context<'_, 'a>,
    program: &Program<'a>,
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
        cpu: program.cpu(),
        version: module.producer(),
        host: context.services.host,
        cache: context.cache,
    };
    let function_of = |unique| paused[ranges.partition_point(|range| range.end <= unique)].symbol;
    let assembled = context.observers.observe(program, first.symbol, "assemble", |observer| {
        let scopes = Scopes { program, link: context.link, assembler };
        let position = |it: &Snippet| program.clone_ids().original(function_of(it.unique));
        Ok(observer.step("assemble", || scopes.assemble(&snippets, position)))
    });
    let batches = match failures.note(first.symbol, assembled) {
        Some(Ok(batches)) => batches,
        Some(Err((unique, error))) => {
            let function = function_of(unique);
            let at = source_line(catalogs, function, &snippets[unique]).unwrap_or_default();
            let message = format!("cannot assemble the `asm!`{at}: {error}");
            failures.note::<()>(function, Err(Failure::new(&error, message)));
            return Default::default();
        }
        None => return Default::default(),
    };

    let mut code = vec![SnippetCode { bytes: &[], align: 1, frame: &[] }; snippets.len()];
    for (unique, assembled) in batches.iter().flat_map(|bound| bound.batch.code()) {
        code[unique] = assembled;
    }
    let (mut functions, mut placements) = (Vec::new(), Vec::new());
    for (function, range) in paused.into_iter().zip(ranges) {
        let symbol = function.symbol;
        let compiled = context.observers.observe(program, symbol, "back end", |observer| {
            let (compiled, placed) =
                function.emit(&*program.backend, &code[range], symbols, observer);
            placements.extend(placed.into_iter().map(|placement| (symbol, placement)));
            Ok(compiled)
        });
        functions.extend(failures.note(symbol, compiled));
    }
    (functions, Spliced { batches, placements })
}

/// " at FILE:LINE", if the crate has line tables.
fn source_line(catalogs: &Catalogs, function: SymbolId, snippet: &Snippet) -> Option<String> {
    let (file, line) = catalogs.lookup_from(function).source_line(&snippet.location?)?;
    Some(format!(" at {}:{line}", file.name))
}
