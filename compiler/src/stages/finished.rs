//! Finds the finished object of each module that is [compiled apart](super::load::apart).
//!
//! After an edit in a dev build, nearly all modules are as they were. Those that are found here pass
//! through no later stage: their bodies are dropped, and `describe` adds their sections to the program's
//! object without copying them. The others are compiled as ever, and `describe` finishes them.

use super::context::{Context, Garbage};
use super::generate::Addresses;
use super::worlds::Worlds;
use crate::cache::{BodyCache, Digest};
use crate::program::{Bodies, Program, reachable};
use crate::services::Key;
use crate::show::{FUNCTIONS_REUSED, Report};
use brine_backend_common::backend::Symbols;
use brine_linker::{Rebase, Section, Symbol};
use brine_middle::{OptLevel, SymbolId};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};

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

/// Drops the bodies of the modules that it finds. What they name is then kept by `roots`.
pub fn look_up<'a>(
    context: &Context<'_, 'a>,
    program: &Program,
    body_cache: &BodyCache,
    roots: &mut Vec<SymbolId>,
    bodies: &mut Bodies,
    garbage: &mut Garbage,
) -> Modules<'a> {
    if !program.units.iter().any(|unit| unit.is_apart) {
        return Modules::default();
    }
    let _stage = context.stage("reuse", 0);
    let is_opaque: Vec<_> = program.symbols().iter().map(|symbol| symbol.is_opaque).collect();
    let addresses = Addresses::new(program, context.link, &is_opaque);
    let answer = |(id, &is_opaque): (usize, &bool)| {
        let id = SymbolId::new(id);
        is_opaque.then(|| addresses.alignment(id) << 1 | u32::from(addresses.is_near(id)))
    };
    let answers: Vec<_> = is_opaque.par_iter().enumerate().map(answer).collect();
    let main = Vec::from_iter(program.named("main").filter(|main| roots.contains(main)));
    let is_certain = reachable(bodies.len(), &main, |id| {
        let body = bodies[id.index()].as_ref().filter(|_| !program.symbol(id).is_external);
        // The optimiser may remove a call, and the linker then the callee with its undefined symbols.
        let body = body.filter(|it| it.as_function().is_none_or(|it| it.opt_level == OptLevel::O0));
        body.into_iter().flat_map(|body| body.references.iter().copied())
    });

    let look_up = |unit: usize| {
        let (first, _) = program.bodies_in(unit, bodies).next()?;
        let (mut needed, mut functions) = (Digest::default(), 0);
        for (id, body) in program.bodies_in(unit, bodies) {
            let symbol = program.symbol(id);
            let flags = [
                is_certain[id.index()],
                symbol.is_opaque,
                symbol.is_preemptible,
                symbol.is_replaceable,
            ];
            (program.defined_at(id).global, flags.map(u8::from)).hash(&mut needed);
            // The module's own bitcode decides the answers about any other symbol.
            let named = body.references.iter().filter_map(|named| answers[named.index()]);
            named.for_each(|answer| needed.write_u32(answer));
            functions += u64::from(body.as_function().is_some());
        }
        let read_as = body_cache[unit].get().expect("a body has been read").key();
        let settings =
            (Worlds::inputs(program, first), program.output as u8, &program.crate_of(first).name);
        let key = context.cache.key(("finished", read_as, settings, needed.finish128()));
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
    let found = bodies.iter_mut().zip(program.symbols()).filter_map(|(body, symbol)| {
        body.take_if(|_| symbol.defined_at.is_some_and(|at| is_found[at.unit as usize]))
    });
    garbage.add(found.collect::<Vec<_>>());
    roots.extend((0..).map(SymbolId).zip(&is_opaque).filter(|it| *it.1).map(|it| it.0));
    let reused = outcomes.iter().map(|(.., functions)| functions).sum();
    let states = outcomes.into_iter().map(|(unit, state, _)| (unit, state)).collect();
    Modules { states, is_certain, reused }
}
