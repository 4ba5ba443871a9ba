//! The order in which functions are optimised: one graph of call cycles, callees first.
//!
//! A function also comes after those whose addresses it names, itself or through constants such as
//! vtables, since a call of one may become direct. But such links must not make cycles, which take
//! one thread each and cannot inline freely: within a cycle of theirs they are dropped.

use super::known::Known;
use super::links::Links;
use brine_middle::{SymbolId, scc};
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
    /// To a function that nothing may be learnt from, or a loose one that was dropped.
    Opaque,
}

/// Whether `user` may learn from the body of `function`. A crate's code must not depend on the
/// crates that use it, nor on what they imported.
pub fn is_bound(known: &Known, user: SymbolId, function: SymbolId) -> bool {
    let [user, function] = [user, function].map(|symbol| known.traits[symbol.index()]);
    function.is_final
        && function.owner >= user.owner
        && !(function.is_external && user.is_unoptimized)
}

pub fn find(known: &Known) -> Order {
    let count = known.bodies.len();
    let mut links = Links::new(count, |user| links(known, user));
    let mut may_bind: Vec<bool> = known.traits.iter().map(|traits| traits.is_function).collect();
    let functions = || (0..count as u32).filter(|&id| known.traits[id as usize].is_function);

    let (mut component_of, mut number) = (vec![u32::MAX; count], 0);
    let note_component = |component: &[u32]| {
        component.iter().for_each(|&member| component_of[member as usize] = number);
        number += 1;
    };
    scc::visit(count, functions(), |id| followed(&links, id), note_component);
    for (&number, member) in component_of.iter().zip(0..).filter(|(n, _)| **n != u32::MAX) {
        for (target, link) in &mut links[member] {
            if *link == Link::Loose && component_of[*target as usize] == number {
                *link = Link::Opaque;
            }
            may_bind[*target as usize] &= *link != Link::Opaque;
        }
    }

    let (mut cycle_of, mut cycles) = (vec![u32::MAX; count], Vec::<Cycle>::new());
    let add_cycle = |component: &[u32]| {
        let (number, mut waits_for) = (cycles.len() as u32, 0);
        for target in component.iter().flat_map(|&member| followed(&links, member)) {
            if let Some(cycle) = cycles.get_mut(cycle_of[target as usize] as usize)
                && cycle.users.last() != Some(&number)
            {
                cycle.users.push(number);
                waits_for += 1;
            }
        }
        let has_functions = known.traits[component[0] as usize].is_function;
        if has_functions || waits_for > 0 {
            component.iter().for_each(|&member| cycle_of[member as usize] = number);
            let functions = arrange(known, if has_functions { component } else { &[] }, &links);
            let urgency = functions.iter().map(|&function| work(known, function)).sum();
            cycles.push(Cycle { functions, users: Vec::new(), waits_for, urgency });
        }
    };
    scc::visit(count, functions(), |id| followed(&links, id), add_cycle);
    for number in (0..cycles.len()).rev() {
        let after = cycles[number].users.iter().map(|&user| cycles[user as usize].urgency);
        cycles[number].urgency += after.max().unwrap_or(0);
    }
    Order { cycles, may_bind }
}

pub fn work(known: &Known, symbol: SymbolId) -> u64 {
    known.traits[symbol.index()].work.into()
}

fn links(known: &Known, user: SymbolId) -> impl Iterator<Item = (u32, Link)> {
    let traits = known.traits[user.index()];
    let body = known.body(user).filter(|_| traits.is_function || traits.is_constant);
    let sketch = body.and_then(|body| body.as_function());
    let link = move |(position, &target): (usize, &SymbolId)| {
        let named = known.traits[target.index()];
        let link = if !named.is_function {
            (named.is_constant && named.names_others).then_some(Link::Firm)?
        } else if !is_bound(known, user, target) {
            Link::Opaque
        } else if sketch.is_some_and(|sketch| sketch.is_called[position]) {
            Link::Firm
        } else {
            Link::Loose
        };
        Some((target.0, link))
    };
    body.map_or(&[][..], |body| &body.named).iter().enumerate().filter_map(link)
}

/// The symbols that must come before this one, or in one cycle with it.
fn followed(links: &Links<(u32, Link)>, symbol: u32) -> impl Iterator<Item = u32> {
    links[symbol].iter().filter(|link| link.1 != Link::Opaque).map(|link| link.0)
}

/// Orders a cycle by its own content, wherever the program enters it. The largest function comes
/// last, since it is the least likely to be inlined.
fn arrange(known: &Known, cycle: &[u32], links: &Links<(u32, Link)>) -> Vec<SymbolId> {
    if cycle.len() <= 1 {
        return cycle.iter().copied().map(SymbolId).collect();
    }
    let member = |position: u32| SymbolId(cycle[position as usize]);
    let positions: FxHashMap<u32, u32> = cycle.iter().copied().zip(0..).collect();
    let last = (0..cycle.len() as u32).max_by_key(|&position| {
        (work(known, member(position)), known.body(member(position)).map(|body| body.digest))
    });
    let callees = |position: u32| {
        followed(links, member(position).0).filter_map(|callee| positions.get(&callee).copied())
    };
    scc::components(cycle.len(), last, callees).into_iter().flatten().map(member).collect()
}
