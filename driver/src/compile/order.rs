//! The order in which functions are optimised: one graph of call cycles, callees first.
//!
//! A function also comes after those whose addresses it names, itself or through constants such as
//! vtables, since a call of one may become direct. But such links must not make cycles, which take
//! one thread each and cannot inline freely: within a cycle of theirs they are dropped.

use super::body::Body;
use super::known::Known;
use super::program::Program;
use brine_middle::{OptLevel, SymbolId, scc};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

pub struct Order {
    /// Each after those that it waits for.
    pub cycles: Vec<Cycle>,
    /// For each symbol: it is a function that comes before, or in one cycle with, every function
    /// that could learn of it.
    pub may_bind: Vec<bool>,
}

pub struct Cycle {
    /// In the order of their optimisation. Constants make cycles without any.
    pub functions: Vec<SymbolId>,
    pub users: Vec<u32>,
    /// How many cycles have it among their users.
    pub waits_for: u32,
    /// The work along the longest chain of users that starts with it.
    pub urgency: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum Link {
    /// To a function that is called, or to a constant.
    Firm,
    /// To a function whose address is taken.
    Loose,
    /// To a function that nothing may be learnt from.
    Opaque,
}

/// Whether `user` may learn from the body of `function`. A crate's code must not depend on the
/// crates that use it, nor on what they imported.
pub fn is_bound(program: &Program, known: &Known, user: SymbolId, function: SymbolId) -> bool {
    let sketch = |symbol| known.body(symbol).and_then(Body::as_function);
    let imports = || sketch(user).is_none_or(|sketch| sketch.opt_level != OptLevel::O0);
    sketch(function).is_some()
        && program.is_final(function)
        && program.owner(function) >= program.owner(user)
        && (!program.symbol(function).is_external || imports())
}

pub fn find(program: &Program, known: &Known) -> Order {
    let count = known.bodies.len();
    let symbols = (0..count).into_par_iter().map(SymbolId::new);
    let mut links: Vec<_> = symbols.map(|user| links(program, known, user)).collect();
    let is_function = |id: u32| known.body(SymbolId(id)).and_then(Body::as_function).is_some();
    let mut may_bind: Vec<bool> = (0..count as u32).map(is_function).collect();
    let functions: Vec<u32> = (0..count as u32).filter(|&id| may_bind[id as usize]).collect();
    let components = |links: &[Vec<(u32, Link)>]| {
        scc::components(count, functions.iter().copied(), |id| {
            links[id as usize].iter().filter(|link| link.1 != Link::Opaque).map(|link| link.0)
        })
    };

    let mut component_of = vec![u32::MAX; count];
    for (component, number) in components(&links).iter().zip(0..) {
        component.iter().for_each(|&member| component_of[member as usize] = number);
        for &member in component {
            links[member as usize].retain(|&(target, link)| {
                let is_kept = link == Link::Firm
                    || link == Link::Loose && component_of[target as usize] != number;
                may_bind[target as usize] &= is_kept;
                is_kept
            });
        }
    }

    let (mut cycle_of, mut cycles) = (vec![u32::MAX; count], Vec::<Cycle>::new());
    for mut component in components(&links) {
        let (number, mut waits_for) = (cycles.len() as u32, 0);
        for &(target, _) in component.iter().flat_map(|&member| &links[member as usize]) {
            if let Some(cycle) = cycles.get_mut(cycle_of[target as usize] as usize)
                && cycle.users.last() != Some(&number)
            {
                cycle.users.push(number);
                waits_for += 1;
            }
        }
        let has_functions = is_function(component[0]);
        if has_functions || waits_for > 0 {
            component.iter().for_each(|&member| cycle_of[member as usize] = number);
            component.retain(|_| has_functions);
            let functions = arrange(known, component, &links);
            let urgency = functions.iter().map(|&function| work(known, function)).sum();
            cycles.push(Cycle { functions, users: Vec::new(), waits_for, urgency });
        }
    }
    for number in (0..cycles.len()).rev() {
        let after = cycles[number].users.iter().map(|&user| cycles[user as usize].urgency);
        cycles[number].urgency += after.max().unwrap_or(0);
    }
    Order { cycles, may_bind }
}

pub fn work(known: &Known, symbol: SymbolId) -> u64 {
    known.body(symbol).and_then(Body::as_function).map_or(0, |sketch| sketch.work)
}

fn links(program: &Program, known: &Known, user: SymbolId) -> Vec<(u32, Link)> {
    let is_seen = |body: &&Body| body.as_function().is_some() || known.is_constant[user.index()];
    let Some(body) = known.body(user).filter(is_seen) else { return Vec::new() };
    let link = |(position, &target): (usize, &SymbolId)| {
        let named = known.body(target)?;
        let link = if named.as_function().is_none() {
            (known.is_constant[target.index()] && !named.named.is_empty()).then_some(Link::Firm)?
        } else if !is_bound(program, known, user, target) {
            Link::Opaque
        } else if body.as_function().is_some_and(|sketch| sketch.is_called[position]) {
            Link::Firm
        } else {
            Link::Loose
        };
        Some((target.0, link))
    };
    body.named.iter().enumerate().filter_map(link).collect()
}

/// Orders a cycle by its own content, wherever the program enters it. The largest function comes
/// last, since it is the least likely to be inlined.
fn arrange(known: &Known, mut cycle: Vec<u32>, links: &[Vec<(u32, Link)>]) -> Vec<SymbolId> {
    if cycle.len() > 1 {
        let positions: FxHashMap<u32, u32> = cycle.iter().copied().zip(0..).collect();
        let last = (0..cycle.len() as u32).max_by_key(|&position| {
            let member = SymbolId(cycle[position as usize]);
            (work(known, member), known.body(member).map(|body| body.digest))
        });
        let callees = |position: u32| {
            let links = links[cycle[position as usize] as usize].iter();
            links.filter_map(|link| positions.get(&link.0).copied())
        };
        let order = scc::components(cycle.len(), last, callees).into_iter().flatten();
        cycle = order.map(|position| cycle[position as usize]).collect();
    }
    cycle.into_iter().map(SymbolId).collect()
}
