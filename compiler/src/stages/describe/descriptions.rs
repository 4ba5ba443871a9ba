//! Unwind tables and DWARF, written in parallel for runs of one module's definitions.

use crate::Result;
use crate::cache::{Cache, digest};
use crate::error::Failure;
use crate::program::{Catalogs, DebugIndex, Program};
use crate::stages::context::Context;
use crate::stages::failures::Failures;
use crate::stages::generate::{Code, Generated};
use brine_backend_common::sections::{
    DebugUnit, Described, Section, UnwindFunction, write_debug, write_unwind,
};
use brine_middle::SymbolId;
use brine_middle::debug::Key;
use rayon::prelude::*;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The longest run. Each repeats the types that it needs, and is written anew if any of it changes.
const MAX_DEFINITIONS: usize = 1024;

/// gdb trusts the line table to say where a prologue ends only if this starts with `clang `, as
/// rustc's does.
const PRODUCER: &str = concat!("clang compatible (brine ", env!("CARGO_PKG_VERSION"), ")");

/// One writer's result for some definitions.
pub struct Description {
    pub definitions: Vec<SymbolId>,
    pub sections: Vec<Section>,
}

enum Run<'r> {
    Unwind(&'r [Code]),
    Debug(&'r [(SymbolId, Described<'r>)]),
}

/// `modules` are the digests of all the program's. Without them the cache is not used.
pub fn write(
    context: &Context,
    program: &Program,
    catalogs: &Catalogs,
    generated: &Generated,
    modules: Option<&FxHashSet<u128>>,
) -> Result<Vec<Description>> {
    let described = described(program, catalogs.index, generated);
    let debug = described.values().flat_map(|all| all.chunks(MAX_DEFINITIONS)).map(Run::Debug);
    let unwind = generated.functions.chunks(MAX_DEFINITIONS).map(Run::Unwind);
    let runs: Vec<_> = debug.chain(unwind).collect();
    let failures = Failures::default();
    let describe = |run| {
        let definitions: Vec<_> = match run {
            Run::Unwind(run) => run.iter().map(|code| code.symbol).collect(),
            Run::Debug(run) => run.iter().map(|&(symbol, _)| symbol).collect(),
        };
        let written = context.services.host.guarded(|| match run {
            Run::Unwind(run) => unwind_tables(program, run),
            Run::Debug(run) => debug_unit(program, run, modules, catalogs, context.cache),
        });
        let written = written.map_err(|cause| Failure::internal("describe", cause));
        Some(Description { sections: failures.note(definitions[0], written)?, definitions })
    };
    let descriptions = runs.into_par_iter().with_max_len(1).filter_map(describe).collect();
    failures.into_result(program)?;
    Ok(descriptions)
}

fn unwind_tables(program: &Program, run: &[Code]) -> Vec<Section> {
    let functions = run.iter().map(|Code { compiled, .. }| UnwindFunction {
        compiled,
        personality: compiled.personality.map(|routine| routine.0),
    });
    write_unwind(
        program.backend.dwarf(),
        program.platform.unwind_format(),
        &functions.collect::<Vec<_>>(),
    )
}

/// The definitions of each unit that have a description.
fn described<'g>(
    program: &'g Program,
    index: &DebugIndex,
    Generated { functions, data, .. }: &'g Generated,
) -> BTreeMap<u32, Vec<(SymbolId, Described<'g>)>> {
    let functions = functions.iter().filter_map(|&Code { symbol, ref compiled, .. }| {
        let (symbol_name, length) = (program.symbol(symbol).name, compiled.code.bytes.len() as u32);
        let (map, may_shrink) = (compiled.source.as_ref()?, compiled.may_shrink());
        Some((symbol, Described::Function { symbol_name, length, may_shrink, map }))
    });
    let statics = data.iter().filter_map(|&(symbol, _)| {
        let description = index.of_static(symbol)?;
        let is_thread_local = program.definition(symbol).is_thread_local;
        Some((symbol, Described::Static { description, is_thread_local }))
    });
    let mut units = BTreeMap::<_, Vec<_>>::new();
    for definition in functions.chain(statics) {
        units.entry(program.defined_at(definition.0).unit).or_default().push(definition);
    }
    units
}

/// What a cached compilation unit depends on beyond its key. It is stored with the sections.
#[derive(Serialize, Deserialize)]
struct Dependencies {
    /// The digests of the modules whose catalogs were consulted.
    modules: Vec<u128>,
    functions: Vec<Key>,
    /// A hash of the functions that had been merged into those.
    merged: u128,
}

fn debug_unit(
    program: &Program,
    run: &[(SymbolId, Described)],
    modules: Option<&FxHashSet<u128>>,
    catalogs: &Catalogs,
    cache: &Cache,
) -> Vec<Section> {
    let (first, definitions): (_, Vec<_>) = (run[0].0, run.iter().map(|entry| entry.1).collect());
    let unit = DebugUnit {
        name: &program.crate_of(first).name,
        producer: PRODUCER,
        version: program.unit(first).module.dwarf_version(),
    };
    let lookup = catalogs.lookup_from(first);
    let write = || write_debug(program.backend.dwarf(), &unit, &definitions, &lookup);
    let Some(modules) = modules else { return write() };
    let key = cache.key(("dwarf", program.unit(first).module.digest, unit, &definitions));
    let merged = |functions: &[Key]| {
        digest(functions.iter().map(|&key| catalogs.index.merged_into(key)).collect::<Vec<_>>())
    };
    let if_valid = |(dependencies, sections): (Dependencies, Vec<Section>)| {
        let is_valid = dependencies.modules.iter().all(|module| modules.contains(module))
            && dependencies.merged == merged(&dependencies.functions);
        is_valid.then_some(sections)
    };
    if let Some(sections) = cache.find_map(key, if_valid) {
        return sections;
    }
    let sections = write();
    let (units, functions) = (lookup.units.take(), lookup.functions.take());
    let modules = units.iter().map(|&unit| program.units[unit as usize].module.digest).collect();
    cache.put(key, &(Dependencies { modules, merged: merged(&functions), functions }, &sections));
    sections
}
