//! Makes a program count, or gives it the counts of a profile. `middle/src/profile` has the method.
//!
//! Both start with the same round of [`optimize`], in which no function is told who calls it. So a
//! function comes out alike in a test and in the program, and whatever the profile says. Its results
//! become new [`Bodies`] for the ordinary stages. Counters and counts are written into the graphs, so
//! the cache's keys hold them with no question about the profile.

mod counting;
mod identity;
mod runtime;
mod using;

pub use runtime::{LIBRARY_CALLS, Runtime};
pub use using::Ranks;

use super::context::{Context, Garbage};
use super::failures::Failures;
use super::merge::Merged;
use super::optimize::{self, Facts, Round};
use super::worlds::Worlds;
use crate::Result;
use crate::cache::BodyCache;
use crate::error::Failure;
use crate::profile::{Identity, Profiling};
use crate::program::{Bodies, Body, Program, Variant, reachable};
use crate::show::Report;
use brine_middle::profile::Sites;
use brine_middle::{Graph, SymbolId};
use rayon::prelude::*;

const STAGE: &str = "profile";

/// A function that is still needed after the first round.
struct Function {
    symbol: SymbolId,
    graph: Graph,
    /// `None` if its calls go to a precompiled library, where nothing is counted.
    counted: Option<(Identity, Sites)>,
}

pub struct Step<'s, 'a> {
    pub context: &'s Context<'s, 'a>,
    pub program: &'s Program<'a>,
    /// Present if the program is to count.
    pub runtime: Option<Runtime>,
}

impl<'a> Step<'_, 'a> {
    /// Replaces the bodies in `merged`, unless the link has nothing to do with profiles.
    pub fn run(
        &self,
        worlds: &Worlds,
        body_cache: &BodyCache<'a>,
        Merged { roots, bodies, .. }: &mut Merged,
        report: &mut Report,
        garbage: &mut Garbage<'a>,
    ) -> Result<Ranks> {
        let Self { context, program, .. } = *self;
        let Some(profiling) = context.profiling else { return Ok(Ranks::default()) };
        let (read, round) = (std::mem::take(bodies), Round { is_last: false, ..Round::ONLY });
        let mut facts =
            optimize::run(context, program, worlds, body_cache, read, roots, &round, garbage)?;
        let _stage = context.stage(STAGE, 0);
        let functions = self.take_functions(&mut facts, roots);
        *bodies = facts.bodies;
        match profiling {
            Profiling::Count { folder } => {
                report.counters = Some(self.count(functions, folder, bodies, roots)?);
                Ok(Ranks::default())
            }
            Profiling::Use(profile) => {
                let (fit, ranks) = self.use_profile(functions, profile, bodies, roots)?;
                report.fit = Some(fit);
                Ok(ranks)
            }
        }
    }

    /// Drops the bodies that the roots no longer lead to. Functions at opt-level 0 stay as they were read.
    fn take_functions(&self, facts: &mut Facts, roots: &[SymbolId]) -> Vec<Function> {
        let is_taken = |symbol: SymbolId| !facts.properties[symbol.index()].is_unoptimized;
        let is_live = reachable(facts.bodies.len(), roots, |symbol| {
            let optimized = facts.function(symbol).filter(|_| is_taken(symbol));
            let read = facts.body(symbol).filter(|_| optimized.is_none());
            let named = optimized.into_iter().flat_map(|(it, variant)| it.references(variant));
            named.chain(read.into_iter().flat_map(|body| body.references.iter().copied()))
        });
        facts.bodies.iter_mut().zip(&is_live).filter(|it| !it.1).for_each(|it| *it.0 = None);
        let (program, properties) = (self.program, &facts.properties);
        let functions =
            facts.functions.par_iter_mut().enumerate().filter_map(|(index, function)| {
                let is_taken = is_live[index] && !properties[index].is_unoptimized;
                let (symbol, function) =
                    (SymbolId::new(index), function.get_mut().filter(|_| is_taken)?);
                let [graph, _] = function.take_graphs();
                let graph = graph.unwrap_or_else(|| function.decode_graph(Variant::Original));
                let counted = (!program.symbol(symbol).is_external).then(|| {
                    let sites = Sites::of(&graph);
                    (identity::of(program, symbol, &graph, &sites), sites)
                });
                Some(Function { symbol, graph, counted })
            });
        functions.collect()
    }

    /// Makes each function's body what `change` makes of it and of its item of `plans`.
    fn replace_bodies<T: Send>(
        &self,
        functions: Vec<Function>,
        plans: Vec<T>,
        bodies: &mut Bodies,
        change: impl Fn(Function, T) -> Graph + Sync,
    ) -> Result<()> {
        let (Self { context, program, .. }, failures) = (self, Failures::default());
        let changed = functions.into_par_iter().zip(plans).map(|(function, plan)| {
            let symbol = function.symbol;
            let body = context.observers.observe(program, symbol, STAGE, |observer| {
                let graph = observer.step(STAGE, || change(function, plan));
                observer.check(STAGE, &graph).map_err(|cause| Failure::internal(STAGE, cause))?;
                Ok(Box::new(Body::of_function(graph, None, context.cache)))
            });
            (symbol, failures.note(symbol, body))
        });
        for (symbol, body) in changed.collect::<Vec<_>>() {
            bodies[symbol.index()] = body;
        }
        failures.into_result(program)
    }
}

/// By symbol: whether it may be reached otherwise than by the direct calls of `functions`.
fn addresses_taken(functions: &[Function], bodies: &Bodies, roots: &[SymbolId]) -> Vec<bool> {
    let mut is_taken = vec![false; bodies.len()];
    let mut others: Vec<_> = bodies.iter().map(Option::as_deref).collect();
    functions.iter().for_each(|function| others[function.symbol.index()] = None);
    let elsewhere = others.into_iter().flatten().flat_map(|body| &body.references).chain(roots);
    let in_code = functions.iter().flat_map(|function| function.graph.addresses_taken());
    in_code.chain(elsewhere.copied()).for_each(|symbol| is_taken[symbol.index()] = true);
    is_taken
}
