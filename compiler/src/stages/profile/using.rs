//! Finds each function's counts in a profile, and writes them into its graph.

use super::{Function, Step, addresses_taken};
use crate::Result;
use crate::profile::{Counts, Fingerprint, Fit, Identity, Profile, Site};
use crate::program::{Bodies, Program};
use crate::stages::generate::Code;
use brine_middle::SymbolId;
use brine_middle::profile::{Measured, SiteKind, Sites};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use std::cmp::Reverse;

/// What a profile has for one function.
#[derive(Default)]
struct Found<'p> {
    counts: Counts,
    /// Whose counts those are. There are none for a function that has never run.
    sources: Vec<&'p Identity>,
}

/// Where functions are to stand in the image: the hot ones together, and those that never ran last.
#[derive(Default)]
pub struct Ranks(FxHashMap<SymbolId, Rank>);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    /// By the logarithm of its greatest count.
    Hot(Reverse<u32>),
    Ordinary,
    Idle,
}

impl Ranks {
    /// What is placed apart keeps its order, which the program may see.
    pub fn arrange(&self, program: &Program, functions: &mut [Code]) {
        if !self.0.is_empty() {
            functions.sort_by_cached_key(|code| {
                let rank = self.0.get(&program.clone_ids().original(code.symbol));
                rank.filter(|_| !program.is_placed(code.symbol)).copied().unwrap_or(Rank::Ordinary)
            });
        }
    }
}

impl Step<'_, '_> {
    pub(super) fn use_profile(
        &self,
        functions: Vec<Function>,
        profile: &Profile,
        bodies: &mut Bodies,
        roots: &[SymbolId],
    ) -> Result<(Fit, Ranks)> {
        let found: Vec<_> =
            functions.par_iter().map(|it| find(profile, it.counted.as_ref()?)).collect();
        let (fit, hot) = (fit(profile, &functions, &found), profile.hot_count());
        let is_taken = addresses_taken(&functions, bodies, roots);
        let targets = targets(&functions, &found, &is_taken);
        let ranks = functions.iter().zip(&found).filter_map(|(function, found)| {
            let rank = match found.as_ref()?.counts.all().max()? {
                0 => Rank::Idle,
                most if most >= hot => Rank::Hot(Reverse(most.ilog2())),
                _ => Rank::Ordinary,
            };
            Some((function.symbol, rank))
        });
        let ranks = Ranks(ranks.collect());
        let mut calls = vec![0; bodies.len()];
        for Function { graph, .. } in &functions {
            let sites = graph.nodes().filter(|&n| graph.op(n).as_call().is_some());
            sites.filter_map(|n| graph.callee(n)).for_each(|callee| calls[callee.index()] += 1);
        }
        let program = self.program;
        // The first round was told nothing of callers. A function's only call may now be inlined.
        let all_calls = |callee: SymbolId| {
            let is_closed = !is_taken[callee.index()] && !program.symbol(callee).is_external;
            is_closed.then_some(calls[callee.index()])
        };

        self.replace_bodies(
            functions,
            found,
            bodies,
            |Function { mut graph, counted, .. }, found| {
                graph.count_calls(all_calls);
                let Some(((_, sites), Found { counts, .. })) = counted.zip(found) else {
                    return graph;
                };
                let measured: Vec<_> =
                    counts.sites.iter().map(|site| measured(site, &targets)).collect();
                sites.annotate(graph, (counts.calls, &measured), hot, &*program.backend)
            },
        )?;
        Ok((fit, ranks))
    }
}

/// The counts of this very code. After an edit that has kept its shape, the sum of all that fit.
fn find<'p>(profile: &'p Profile, (identity, sites): &(Identity, Sites)) -> Option<Found<'p>> {
    let fits =
        |(it, counts): &(&Identity, &Counts)| it.shape == identity.shape && suits(counts, sites);
    let mut fitting: Vec<_> = profile.named(&identity.name).filter(fits).collect();
    match fitting.iter().find(|(it, _)| it.fingerprint == identity.fingerprint) {
        Some(&exact) => fitting = vec![exact],
        None if profile.is_idle(identity) => return Some(Found::default()),
        None if fitting.is_empty() => return None,
        None => {}
    }
    let mut found = Found::default();
    for (source, counts) in fitting {
        found.counts.add(counts);
        found.sources.push(source);
    }
    Some(found)
}

/// Equal shapes imply this, unless their hashes only collide.
fn suits(counts: &Counts, sites: &Sites) -> bool {
    let length = |kind| match kind {
        SiteKind::Branch { arms } => arms as usize,
        SiteKind::IndirectCall => 1,
    };
    let mut pairs = counts.sites.iter().zip(sites.kinds());
    counts.sites.len() == sites.kinds().len()
        && pairs.all(|(site, kind)| [0, length(kind)].contains(&site.counts.len()))
}

/// A function is stale if nothing fits it, and its name has counts that no other function has taken.
fn fit(profile: &Profile, functions: &[Function], found: &[Option<Found>]) -> Fit {
    let taken: FxHashSet<&Identity> =
        found.iter().flatten().flat_map(|it| &it.sources).copied().collect();
    let unfitted = functions.iter().zip(found).filter(|(_, found)| found.is_none());
    let mut stale: Vec<_> =
        unfitted.filter_map(|(it, _)| Some(it.counted.as_ref()?.0.name.clone())).collect();
    stale.sort_unstable();
    stale.dedup();
    stale.retain(|name| profile.named(name).any(|(source, _)| !taken.contains(source)));
    Fit { counted: found.iter().flatten().filter(|it| !it.sources.is_empty()).count(), stale }
}

/// The function that each fingerprint stands for as a call's target, unless there are several.
type Targets = FxHashMap<Fingerprint, Option<SymbolId>>;

fn targets(functions: &[Function], found: &[Option<Found>], is_taken: &[bool]) -> Targets {
    let mut targets = Targets::default();
    for (function, found) in functions.iter().zip(found).filter(|it| is_taken[it.0.symbol.index()])
    {
        for source in found.iter().flat_map(|found| &found.sources) {
            let entry = targets.entry(source.fingerprint);
            entry.and_modify(|only| *only = None).or_insert(Some(function.symbol));
        }
    }
    targets
}

fn measured<'s>(site: &'s Site, known: &Targets) -> Measured<'s> {
    let targets = site.targets.iter().filter_map(|(to, &count)| Some(((*known.get(to)?)?, count)));
    let mut targets: Vec<_> = targets.collect();
    targets.sort_by_key(|&(_, count)| Reverse(count));
    Measured { counts: &site.counts, targets }
}
