//! The order in which functions are optimised: the strongly connected components ("cycles") of the
//! call graph, callees first.
//!
//! A function also comes after those whose addresses it takes, itself or through constants such as
//! vtables, since a call of one may become direct. But such edges must not make cycles, which take
//! one thread each and cannot inline freely. So components are found twice: once to drop the address
//! edges that lie within one, and once on what is left.
//!
//! In a whole program, a call up the crate graph is such an edge too. So the panic handler is known
//! to its callers, unless it may panic itself.

use super::facts::Properties;
use crate::program::{AdjacencyLists, Bodies};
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
    /// The work on the critical path that starts with it.
    pub priority: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum Edge {
    /// To a function that is called, or to a constant.
    Required,
    /// To a function whose address is taken, or that lies further up the crate graph.
    Address,
    /// To a function that nothing may be learnt from, or an address edge that was dropped.
    Opaque,
}

/// Whether `user` may learn from the body of `function`. Unless `may_look_up`, a crate's code must
/// not depend on the crates that use it, nor on what they imported. Code that is placed apart stays
/// out of other crates, as it does when LLVM compiles each by itself.
pub fn is_bound(user: Properties, function: Properties, may_look_up: bool) -> bool {
    function.is_final
        && !function.is_deferred
        && (function.owner >= user.owner || may_look_up)
        && !(function.is_external && user.is_unoptimized)
        && (!function.is_placed || function.owner == user.owner)
}

pub fn find(bodies: &Bodies, properties: &[Properties], is_whole: bool) -> Order {
    let count = bodies.len();
    let mut edges = AdjacencyLists::new(count, |user| edges(bodies, properties, user, is_whole));
    let mut may_bind: Vec<bool> = properties.iter().map(|it| it.is_function).collect();
    let functions = || (0..count as u32).filter(|&id| properties[id as usize].is_function);

    let (mut component_of, mut number) = (vec![u32::MAX; count], 0);
    let note_component = |component: &[u32]| {
        component.iter().for_each(|&member| component_of[member as usize] = number);
        number += 1;
    };
    scc::visit(count, functions(), |id| followed(&edges, id), note_component);
    for (&number, member) in component_of.iter().zip(0..).filter(|(n, _)| **n != u32::MAX) {
        for (target, edge) in &mut edges[member] {
            if *edge == Edge::Address && component_of[*target as usize] == number {
                *edge = Edge::Opaque;
            }
            may_bind[*target as usize] &= *edge != Edge::Opaque;
        }
    }

    let (mut cycle_of, mut cycles) = (vec![u32::MAX; count], Vec::<Cycle>::new());
    let add_cycle = |component: &[u32]| {
        let (number, mut waits_for) = (cycles.len() as u32, 0);
        for target in component.iter().flat_map(|&member| followed(&edges, member)) {
            if let Some(cycle) = cycles.get_mut(cycle_of[target as usize] as usize)
                && cycle.users.last() != Some(&number)
            {
                cycle.users.push(number);
                waits_for += 1;
            }
        }
        let has_functions = properties[component[0] as usize].is_function;
        if has_functions || waits_for > 0 {
            component.iter().for_each(|&member| cycle_of[member as usize] = number);
            let functions =
                arrange(bodies, properties, if has_functions { component } else { &[] }, &edges);
            let priority = functions
                .iter()
                .map(|&function| u64::from(properties[function.index()].work))
                .sum();
            cycles.push(Cycle { functions, users: Vec::new(), waits_for, priority });
        }
    };
    scc::visit(count, functions(), |id| followed(&edges, id), add_cycle);
    for number in (0..cycles.len()).rev() {
        let after = cycles[number].users.iter().map(|&user| cycles[user as usize].priority);
        cycles[number].priority += after.max().unwrap_or(0);
    }
    Order { cycles, may_bind }
}

fn edges<'e>(
    bodies: &'e Bodies,
    properties: &'e [Properties],
    user: SymbolId,
    is_whole: bool,
) -> impl Iterator<Item = (u32, Edge)> {
    let own = properties[user.index()];
    let body = bodies[user.index()].as_deref().filter(|_| own.is_function || own.is_constant);
    let function = body.and_then(|body| body.as_function());
    let edge = move |(position, &target): (usize, &SymbolId)| {
        let named = properties[target.index()];
        let edge = if !named.is_function {
            (named.is_constant && named.has_references).then_some(Edge::Required)?
        } else if !is_bound(own, named, is_whole) {
            Edge::Opaque
        } else if named.owner >= own.owner && function.is_some_and(|it| it.is_called[position]) {
            Edge::Required
        } else {
            Edge::Address
        };
        Some((target.0, edge))
    };
    body.map_or(&[][..], |body| &body.references).iter().enumerate().filter_map(edge)
}

/// The symbols that must come before this one, or in one cycle with it.
fn followed(edges: &AdjacencyLists<(u32, Edge)>, symbol: u32) -> impl Iterator<Item = u32> {
    edges[symbol].iter().filter(|edge| edge.1 != Edge::Opaque).map(|edge| edge.0)
}

/// Orders a cycle by its own content, wherever the program enters it. The largest function comes
/// last, since it is the least likely to be inlined.
fn arrange(
    bodies: &Bodies,
    properties: &[Properties],
    cycle: &[u32],
    edges: &AdjacencyLists<(u32, Edge)>,
) -> Vec<SymbolId> {
    if cycle.len() <= 1 {
        return cycle.iter().copied().map(SymbolId).collect();
    }
    let member = |position: u32| SymbolId(cycle[position as usize]);
    let positions: FxHashMap<u32, u32> = cycle.iter().copied().zip(0..).collect();
    let last = (0..cycle.len() as u32).max_by_key(|&position| {
        let index = member(position).index();
        (properties[index].work, bodies[index].as_ref().map(|body| body.digest))
    });
    let callees = |position: u32| {
        followed(edges, member(position).0).filter_map(|callee| positions.get(&callee).copied())
    };
    scc::components(cycle.len(), last, callees).into_iter().flatten().map(member).collect()
}
