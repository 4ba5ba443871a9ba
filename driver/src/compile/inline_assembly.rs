//! Finishes the functions that wait, with their registers allocated, for their `asm!` text.

use super::failure::{Failure, Failures};
use super::generate::{Code, finished};
use super::module_assembly::text_of;
use super::observe::Watch;
use super::program::Program;
use super::sources::Catalogs;
use crate::assemble::Assembler;
use crate::assemble::batch::{Batch, assemble_all};
use crate::assemble::context::Context;
use brine_backend_common::assembly::{Placement, Snippet, SnippetCode};
use brine_backend_common::backend::{Allocated, Symbols};
use brine_middle::debug::Descriptions;
use brine_middle::{InlineAsm, SymbolId};

pub struct Paused {
    pub symbol: SymbolId,
    pub is_cold: bool,
    pub allocated: Box<dyn Allocated>,
}

/// What remains of the text once its code is in the functions: relocations, labels and the
/// sections that it has pushed.
#[derive(Default)]
pub struct Spliced {
    pub batches: Vec<Batch>,
    /// For each snippet, by its unique number: its function and its place in that.
    pub placements: Vec<(SymbolId, Placement)>,
}

pub fn finish(
    program: &Program,
    mut paused: Vec<Paused>,
    symbols: &dyn Symbols,
    watch: &Watch,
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
    let assembler =
        Assembler { triple: module.triple(), version: module.producer(), cache: watch.cache };
    let assembled = watch.trace(program, first.symbol, "assemble", |tracer| {
        Ok(tracer.step("assemble", || {
            assemble_all(&snippets, &context(program, &assembler), &assembler)
        }))
    });
    let batches = match failures.note(first.symbol, assembled) {
        Some(Ok(batches)) => batches,
        Some(Err((snippet, refusal))) => {
            let owner = &paused[ranges.partition_point(|range| range.end <= snippet.unique)];
            let at = source_line(program, owner.symbol, snippet).unwrap_or_default();
            let cause = format!("cannot assemble the `asm!`{at}: {refusal}");
            failures.note::<()>(owner.symbol, Err(Failure::new(cause, refusal.help())));
            return Default::default();
        }
        None => return Default::default(),
    };

    let mut code = vec![SnippetCode { bytes: &[], align: 1, frame: &[] }; snippets.len()];
    for (unique, assembled) in batches.iter().flat_map(Batch::code) {
        code[unique] = assembled;
    }
    let (mut functions, mut placements) = (Vec::new(), Vec::new());
    for (Paused { symbol, is_cold, allocated }, range) in paused.into_iter().zip(ranges) {
        let compiled = watch.trace(program, symbol, "back end", |tracer| {
            let (compiled, placed) = allocated.emit(&code[range], symbols);
            placements.extend(placed.into_iter().map(|placement| (symbol, placement)));
            Ok(Code { symbol, is_cold, compiled: finished(compiled, tracer) })
        });
        functions.extend(failures.note(symbol, compiled));
    }
    (functions, Spliced { batches, placements })
}

fn context<'p>(program: &'p Program, assembler: &Assembler) -> Context<'p> {
    let mut context = Context::new(program.crates.iter().filter_map(|it| it.folder.as_deref()));
    for assembly in &program.assemblies {
        let unit = &program.units[assembly.unit];
        let folder = program.crates[unit.owner].folder.as_deref();
        let scope = InlineAsm::scope_of(unit.module.assembly());
        context.add_constants(scope, assembly.object, |name| program.named(name).is_some());
        context.add_macros(scope, &text_of(&unit.module), folder, assembler);
    }
    context
}

/// " at FILE:LINE", if the crate has line tables.
fn source_line(program: &Program, function: SymbolId, snippet: &Snippet) -> Option<String> {
    let (file, line) = Catalogs::new(program).consult(function).source_line(&snippet.location?)?;
    Some(format!(" at {}:{line}", file.name))
}
