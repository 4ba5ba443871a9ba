//! Unwind tables and DWARF, written in parallel for runs of one module's definitions.

use crate::Result;
use crate::cache::{Cache, digest};
use crate::compile::failure::{Failure, Failures, catch_panic};
use crate::compile::generate::{Code, Generated};
use crate::compile::program::Program;
use crate::compile::sources::Catalogs;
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

pub fn write(program: &Program, generated: &Generated, cache: &Cache) -> Result<Vec<Description>> {
    let described = described(program, generated);
    let debug = described.values().flat_map(|all| all.chunks(MAX_DEFINITIONS)).map(Run::Debug);
    let unwind = generated.functions.chunks(MAX_DEFINITIONS).map(Run::Unwind);
    let runs: Vec<_> = debug.chain(unwind).collect();
    let modules = program.units.iter().map(|unit| unit.module.digest).collect();
    let (catalogs, failures) = (Catalogs::new(program), Failures::default());
    let describe = |run| {
        let definitions: Vec<_> = match run {
            Run::Unwind(run) => run.iter().map(|code| code.symbol).collect(),
            Run::Debug(run) => run.iter().map(|&(symbol, _)| symbol).collect(),
        };
        let written = catch_panic(|| match run {
            Run::Unwind(run) => unwind_tables(program, run),
            Run::Debug(run) => debug_unit(program, run, &modules, &catalogs, cache),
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
    write_unwind(program.target.dwarf(), &functions.collect::<Vec<_>>())
}

/// The definitions of each unit that have a description.
fn described<'g>(
    program: &'g Program,
    Generated { functions, data, .. }: &'g Generated,
) -> BTreeMap<u32, Vec<(SymbolId, Described<'g>)>> {
    let functions = functions.iter().filter_map(|&Code { symbol, ref compiled, .. }| {
        let (symbol_name, length) = (program.symbol(symbol).name, compiled.code.bytes.len() as u32);
        Some((symbol, Described::Function { symbol_name, length, map: compiled.source.as_ref()? }))
    });
    let statics = data.iter().filter_map(|&(symbol, _)| {
        let description = program.sources.of_static(symbol)?;
        let is_thread_local = program.definition(symbol).is_thread_local;
        Some((symbol, Described::Static { description, is_thread_local }))
    });
    let mut units = BTreeMap::<_, Vec<_>>::new();
    for definition in functions.chain(statics) {
        units.entry(program.home(definition.0).unit).or_default().push(definition);
    }
    units
}

/// A compilation unit in the cache, with what it depends on beyond its key.
#[derive(Serialize, Deserialize)]
struct Grounds {
    /// The digests of the modules whose catalogs were consulted.
    modules: Vec<u128>,
    functions: Vec<Key>,
    /// Stands for what had been merged into those.
    twins: u128,
}

/// `modules` are the digests of all the program's.
fn debug_unit<'d>(
    program: &'d Program,
    run: &[(SymbolId, Described<'d>)],
    modules: &FxHashSet<u128>,
    catalogs: &Catalogs<'d, '_>,
    cache: &Cache,
) -> Vec<Section> {
    let (first, definitions): (_, Vec<_>) = (run[0].0, run.iter().map(|entry| entry.1).collect());
    let unit = DebugUnit {
        name: &program.crates[program.owner(first)].name,
        producer: PRODUCER,
        version: program.unit(first).module.dwarf_version(),
    };
    let key = cache.key(("dwarf", program.unit(first).module.digest, unit, &definitions));
    let twins = |functions: &[Key]| {
        digest(functions.iter().map(|&key| program.sources.twins(key)).collect::<Vec<_>>())
    };
    let holds = |(grounds, _): &(Grounds, Vec<Section>)| {
        grounds.modules.iter().all(|module| modules.contains(module))
            && grounds.twins == twins(&grounds.functions)
    };
    if let Some((_, sections)) = cache.all(key).find(holds) {
        return sections;
    }
    let consultation = catalogs.consult(first);
    let sections = write_debug(program.target.dwarf(), &unit, &definitions, &consultation);
    let (units, functions) = (consultation.units.take(), consultation.functions.take());
    let modules = units.iter().map(|&unit| program.units[unit as usize].module.digest).collect();
    cache.put(key, &(Grounds { modules, twins: twins(&functions), functions }, &sections));
    sections
}
