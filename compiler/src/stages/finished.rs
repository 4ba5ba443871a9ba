//! Finds the finished object of each module that is [compiled apart](super::load::apart).
//!
//! After an edit in a dev build, nearly all modules are as they were. Those that are found here pass
//! through no later stage: their bodies are not even decoded, and `describe` adds their sections to the program's
//! object without copying them. The others are compiled as ever, and `describe` finishes them.

use super::context::Context;
use super::generate::Addresses;
use super::load::read::Reader;
use super::worlds::Worlds;
use crate::cache::Digest;
use crate::program::{self, Program, References, reachable};
use crate::services::Key;
use crate::show::{FUNCTIONS_REUSED, Report};
use brine_backend_common::backend::Symbols;
use brine_linker::{Rebase, Section, Symbol};
use brine_middle::{OptLevel, SymbolId};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::hash::Hasher;

/// A module's part of the program's [`Object`](brine_linker::Object), numbered from zero.
#[derive(Serialize, Deserialize)]
pub struct Finished<'a> {
    #[serde(borrow)]
    pub sections: Vec<Section<'a>>,
    #[serde(borrow)]
    pub symbols: Vec<Symbol<'a>>,
    #[serde(borrow)]
    pub rebases: Vec<Rebase<'a>>,
    /// For each symbol that other modules know too, the index of its global in this module.
    pub globals: Vec<Option<u32>>,
}

pub enum State<'a> {
    Found(Finished<'a>),
    /// It is to be kept under this key.
    Missing(Key),
}

#[derive(Default)]
pub struct Modules<'a> {
    /// By unit, of those that are apart and have something that is needed.
    pub states: BTreeMap<usize, State<'a>>,
    /// By symbol: whether `main` leads to it through unoptimised code. The linker's garbage collection would keep those, so they
    /// can share a section.
    pub is_certain: Vec<bool>,
    /// By unit. It is empty if none is apart.
    pub is_found: Vec<bool>,
    /// How many functions those that were found have.
    reused: u64,
}

impl Modules<'_> {
    /// Adds to the counts that `generate` has made.
    pub fn count(&self, report: &mut Report) {
        let reused = report.counts.iter_mut().filter(|(name, _)| name == FUNCTIONS_REUSED);
        reused.for_each(|(_, count)| *count += self.reused);
        let missing = self.states.values().filter(|state| matches!(state, State::Missing(_)));
        report.counts.push(("modules finished".into(), missing.count() as u64));
    }
}

/// What the modules that it finds name is added to `roots`.
pub fn look_up<'a>(
    context: &Context<'_, 'a>,
    program: &Program<'a>,
    reader: &Reader<'_, 'a>,
    roots: &mut Vec<SymbolId>,
) -> Modules<'a> {
    if !program.units.iter().any(|unit| unit.is_apart) {
        return Modules::default();
    }
    let _stage = context.stage("reuse", 0);
    let needed = reader.needed(program);
    let is_opaque: Vec<_> = program.symbols().iter().map(|symbol| symbol.is_opaque).collect();
    let answers = || -> Vec<_> {
        let addresses = Addresses::new(program, context.link, &is_opaque);
        let answer = |id| addresses.alignment(id) << 1 | u32::from(addresses.is_near(id));
        let symbols = is_opaque.par_iter().enumerate();
        symbols.map(|(id, is_opaque)| is_opaque.then(|| answer(SymbolId::new(id)))).collect()
    };
    let main = Vec::from_iter(program.named("main").filter(|main| roots.contains(main)));
    // The optimiser may remove a call, and the linker then the callee with its undefined symbols.
    let keeps_references = |id: SymbolId| {
        needed.body(id).is_none_or(|body| {
            !program.symbol(id).is_external
                && body.as_function().is_none_or(|it| it.opt_level == OptLevel::O0)
        })
    };
    let kept = |id| if keeps_references(id) { needed.references(id) } else { References::none() };
    let (is_certain, answers) = rayon::join(|| reachable(is_opaque.len(), &main, kept), answers);

    let look_up = |unit: usize| {
        let (_, first) = needed.in_unit(unit).next()?;
        let (mut wanted, mut functions) = (Digest::default(), 0);
        for (global, id) in needed.in_unit(unit) {
            let symbol = &program.symbols()[id.index()];
            let flags = [
                is_certain[id.index()],
                symbol.is_opaque,
                symbol.is_preemptible,
                symbol.is_replaceable,
            ];
            wanted.write_u64(
                u64::from(global) << 32 | u64::from(u32::from_le_bytes(flags.map(u8::from))),
            );
            // The module's own bitcode decides the answers about any other symbol.
            for named in needed.references(id) {
                if let Some(answer) = answers[named.index()] {
                    wanted.write_u32(answer);
                }
            }
            functions += u64::from(needed.fingerprint(id).is_some_and(|it| it.is_function()));
        }
        let read_as = reader.body_cache[unit].get().expect("something of it is needed").key();
        let settings =
            (Worlds::inputs(program, first), program.output as u8, &program.crate_of(first).name);
        let key = context.cache.key(("finished", read_as, settings, wanted.finish128()));
        Some(match context.cache.get(key) {
            Some(finished) => (unit, State::Found(finished), functions),
            None => (unit, State::Missing(key), 0),
        })
    };
    let units = (0..program.units.len()).into_par_iter().with_max_len(1);
    let outcomes: Vec<_> =
        units.filter(|&it| program.units[it].is_apart).filter_map(look_up).collect();

    let mut is_found = vec![false; program.units.len()];
    outcomes.iter().for_each(|(unit, state, _)| is_found[*unit] = matches!(state, State::Found(_)));
    let is_root = |it: &program::Symbol| {
        it.is_opaque && it.defined_at.is_none_or(|at| !is_found[at.unit as usize])
    };
    roots.extend(
        (0..).map(SymbolId).zip(program.symbols()).filter(|it| is_root(it.1)).map(|it| it.0),
    );
    let reused = outcomes.iter().map(|(.., functions)| functions).sum();
    let states = outcomes.into_iter().map(|(unit, state, _)| (unit, state)).collect();
    Modules { states, is_certain, is_found, reused }
}
