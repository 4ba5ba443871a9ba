//! Unwind tables and line tables, written in parallel for runs of one crate's functions.

use crate::Result;
use crate::compile::failure::{Failure, Failures, catch_panic};
use crate::compile::generate::Code;
use crate::compile::program::Program;
use brine_backend_common::sections::{
    DebugFunction, DebugUnit, Scope, Scopes, Section, SourceFile, UnwindFunction, write_debug,
    write_unwind,
};
use brine_middle::ScopeId;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use std::ops::Range;

/// The longest run. Each repeats a header and the functions that it inlined.
const MAX_FUNCTIONS: usize = 512;

const PRODUCER: &str = concat!("brine ", env!("CARGO_PKG_VERSION"));

/// One writer's result for a run of the functions.
pub struct Description {
    pub functions: Range<usize>,
    pub sections: Vec<Section>,
}

pub fn write(program: &Program, functions: &[Code]) -> Result<Vec<Description>> {
    let crates = functions.chunk_by(|a, b| program.owner(a.symbol) == program.owner(b.symbol));
    let mut end = 0;
    let runs = crates.flat_map(|of_crate| of_crate.chunks(MAX_FUNCTIONS)).map(|run| {
        end += run.len();
        end - run.len()..end
    });
    let runs: Vec<_> = runs.collect();
    let failures = Failures::default();
    let describe = |range: Range<usize>| {
        let run = &functions[range.clone()];
        let written =
            catch_panic(|| [unwind_tables(program, run), line_tables(program, run, &failures)]);
        let written = written.map_err(|cause| Failure::internal("describe", cause));
        let written = failures.note(run[0].symbol, written).into_iter().flatten();
        written.map(move |sections| Description { functions: range.clone(), sections })
    };
    let descriptions = runs.into_par_iter().with_max_len(1).flat_map_iter(describe).collect();
    failures.into_result(program)?;
    Ok(descriptions)
}

fn unwind_tables(program: &Program, run: &[Code]) -> Vec<Section> {
    let functions = run.iter().map(|Code { compiled, .. }| UnwindFunction {
        compiled,
        personality: compiled.personality.map(|routine| routine.0),
    });
    write_unwind(program.target.dwarf(), &functions.collect::<Vec<_>>())
}

fn line_tables(program: &Program, run: &[Code], failures: &Failures) -> Vec<Section> {
    let owner = &program.crates[program.owner(run[0].symbol)];
    if !owner.has_lines {
        return Vec::new();
    }
    let mut scopes = KnownScopes(FxHashMap::default());
    for code in run {
        let mut locations = code.compiled.locations.iter();
        let added = locations.try_for_each(|location| scopes.add(program, location.scope));
        if failures.note(code.symbol, added).is_none() {
            return Vec::new();
        }
    }
    let functions = run.iter().map(|code| DebugFunction {
        compiled: &code.compiled,
        symbol_name: program.symbol(code.symbol).name,
    });
    // Each file names its own directory.
    let unit = DebugUnit { name: &owner.name, directory: "", producer: PRODUCER };
    write_debug(program.target.dwarf(), &unit, &functions.collect::<Vec<_>>(), &scopes)
}

struct KnownScopes<'a>(FxHashMap<ScopeId, Scope<'a>>);

impl<'a> KnownScopes<'a> {
    fn add(&mut self, program: &Program<'a>, id: ScopeId) -> Result<(), Failure> {
        if self.0.contains_key(&id) {
            return Ok(());
        }
        let module = &program.units[id.module as usize].module;
        let module = module.parsed();
        let scope = module.scope(id)?;
        let file = SourceFile { directory: scope.directory, name: scope.file };
        let function_file = if scope.function == id {
            file
        } else {
            self.add(program, scope.function)?;
            self.0[&scope.function].file
        };
        let (function_name, linkage_name, function_line) =
            (scope.name, scope.linkage_name, scope.line);
        self.0
            .insert(id, Scope { file, function_name, linkage_name, function_file, function_line });
        Ok(())
    }
}

impl Scopes for KnownScopes<'_> {
    fn scope(&self, _function: usize, scope: ScopeId) -> Scope<'_> {
        self.0[&scope]
    }
}
