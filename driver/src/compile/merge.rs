//! Keeps one of each set of identical functions or constants.
//!
//! Two crates give the same generic instance different names, and each has its own copy of every
//! `#[inline]` function. A symbol's *shape* hashes its body without the symbols that it names, and
//! its *key* adds the keys of those, bottom-up. Equal keys merge. A symbol whose address matters,
//! such as a static, has no shape, and a key that is its own.
//!
//! A function's shape includes its name, less the hash, and its source lines if it has any, so
//! that a backtrace never shows a function that was not called.

use super::body::Bodies;
use super::failure::Failure;
use super::modules::link_name;
use super::program::Program;
use crate::cache::Digest;
use brine_frontend::Global;
use brine_middle::{Graph, SymbolId, scc};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use std::fmt::Write;
use std::hash::{Hash, Hasher};

/// A cycle whose members take more rounds than this to tell apart is not merged.
const MAX_ROUNDS: usize = 8;

/// Replaces every symbol by the representative of its equals, and drops the others' bodies.
pub fn identical(program: &mut Program, bodies: &mut Bodies, roots: &mut [SymbolId]) {
    for (symbol, body) in program.symbols.iter().zip(&mut *bodies) {
        if let Some(body) = body.as_mut().filter(|_| symbol.is_external || symbol.is_preemptible) {
            body.shape = None;
        }
    }
    let keys = keys(bodies);
    let mergeable = || (0..bodies.len()).filter(|&index| shape_of(bodies, index as u32).is_some());

    // The copy lowest in the crate graph stands for all, so that no call comes to point upwards.
    let mut chosen = FxHashMap::default();
    for symbol in mergeable().map(SymbolId::new) {
        let best = chosen.entry(keys[symbol.index()]).or_insert(symbol);
        if program.owner(symbol) > program.owner(*best) {
            *best = symbol;
        }
    }
    let mut representatives: Vec<_> = (0..bodies.len()).map(SymbolId::new).collect();
    mergeable().for_each(|index| representatives[index] = chosen[&keys[index]]);
    let representative = |symbol: SymbolId| representatives[symbol.index()];

    bodies.par_iter_mut().enumerate().for_each(|(index, body)| match body {
        Some(body) if representatives[index].index() == index => body.rename(representative),
        _ => *body = None,
    });
    let exported = program.exports.iter_mut().map(|export| &mut export.symbol);
    let in_assembly = program.assemblies.iter_mut().flat_map(|assembly| &mut assembly.shared);
    let exported = exported.chain(in_assembly.map(|(_, symbol)| symbol));
    roots.iter_mut().chain(exported).for_each(|symbol| *symbol = representative(*symbol));
}

/// Hashes all that two functions must share, apart from the symbols that they name.
pub fn function_shape(
    program: &Program,
    id: SymbolId,
    graph: &Graph,
) -> Result<Option<u128>, Failure> {
    let global = program.definition(id);
    if !may_merge(global) {
        return Ok(None);
    }
    let mut digest = Digest::default();
    hash_name(link_name(global), &mut digest);
    graph.hash_structure(&mut digest);
    hash_lines(program, graph, &mut digest)?;
    Ok(Some(digest.finish128()))
}

/// `contents` is the digest of the data.
pub fn data_shape(global: &Global, contents: u128) -> Option<u128> {
    (global.is_constant && may_merge(global)).then(|| combine([global.align.into(), contents]))
}

/// As far as its module can tell.
fn may_merge(global: &Global) -> bool {
    let is_placed = global.section.is_some() || global.is_used || global.is_thread_local;
    global.is_unnamed_addr && !global.linkage.is_replaceable() && !is_placed
}

/// Hashes as much of a name as a backtrace shows.
fn hash_name(name: &str, digest: &mut Digest) {
    /// `17h`, sixteen digits and `E`.
    const LEGACY_HASH: usize = 20;
    match name.split_at_checked(name.len().saturating_sub(LEGACY_HASH)) {
        Some((path, hash)) if path.starts_with("_ZN") && hash.starts_with("17h") => {
            path.hash(digest)
        }
        _ => _ = write!(digest, "{:#}\0", rustc_demangle::demangle(name)),
    }
}

fn hash_lines(program: &Program, graph: &Graph, digest: &mut Digest) -> Result<(), Failure> {
    if let Some(id) = graph.function.scope {
        let scope = program.units[id.module as usize].module.parsed().scope(id)?;
        (scope.file, scope.line).hash(digest);
        graph.locations.iter().for_each(|at| (at.line, at.column, at.inlined_at).hash(digest));
    }
    Ok(())
}

fn shape_of(bodies: &Bodies, symbol: u32) -> Option<(u128, &[SymbolId])> {
    let body = bodies[symbol as usize].as_ref()?;
    Some((body.shape?, &body.named))
}

fn keys(bodies: &Bodies) -> Vec<u128> {
    let has_shape = |symbol: &u32| shape_of(bodies, *symbol).is_some();
    let shape = |symbol| shape_of(bodies, symbol).expect("only symbols with shapes are visited");
    let named = |symbol| shape(symbol).1.iter().map(|named| named.0).filter(has_shape);
    let mut keys: Vec<u128> = (0..bodies.len() as u128).collect();
    for cycle in scc::components(bodies.len(), (0..bodies.len() as u32).filter(has_shape), named) {
        cycle.iter().for_each(|&member| keys[member as usize] = shape(member).0);
        let refined = |keys: &[u128], member: u32| {
            let named = shape(member).1.iter().map(|named| keys[named.index()]);
            combine(std::iter::once(keys[member as usize]).chain(named))
        };
        match cycle[..] {
            [only] if named(only).all(|named| named != only) => {
                keys[only as usize] = refined(&keys, only);
            }
            _ => key_cycle(&cycle, &mut keys, refined),
        }
    }
    keys
}

/// Refines the members' keys until a round tells no more of them apart. The set of keys then
/// describes the whole cycle, and becomes part of each.
fn key_cycle(cycle: &[u32], keys: &mut [u128], refined: impl Fn(&[u128], u32) -> u128) {
    let mut classes = 0;
    for _ in 0..MAX_ROUNDS {
        let mut next: Vec<_> = cycle.iter().map(|&member| refined(keys, member)).collect();
        cycle.iter().zip(&next).for_each(|(&member, &key)| keys[member as usize] = key);
        next.sort_unstable();
        next.dedup();
        if std::mem::replace(&mut classes, next.len()) == next.len() {
            let whole = combine(next);
            for &member in cycle {
                keys[member as usize] = combine([keys[member as usize], whole]);
            }
            return;
        }
    }
    cycle.iter().for_each(|&member| keys[member as usize] = member.into());
}

fn combine(keys: impl IntoIterator<Item = u128>) -> u128 {
    let mut digest = Digest::default();
    keys.into_iter().for_each(|key| digest.write_u128(key));
    digest.finish128()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compile::body::{Body, Contents};

    /// The keys of symbols given as their shape, where 0 is none, and the symbols that they name.
    fn keys_of(symbols: &[(u128, &[u32])]) -> Vec<u128> {
        let body = |&(shape, named): &(u128, &[u32])| {
            Some(Box::new(Body {
                contents: Contents::Data(Default::default()),
                named: named.iter().copied().map(SymbolId).collect(),
                digest: 0,
                shape: (shape != 0).then(|| combine([shape])),
            }))
        };
        keys(&symbols.iter().map(body).collect())
    }

    #[test]
    fn statics_keep_their_users_apart() {
        let keys = keys_of(&[(0, &[]), (0, &[]), (1, &[0]), (1, &[0]), (1, &[1])]);
        assert!(keys[0] != keys[1] && keys[2] == keys[3] && keys[3] != keys[4]);
    }

    #[test]
    fn equal_cycles_merge_member_by_member() {
        let keys = keys_of(&[(1, &[1]), (2, &[0]), (2, &[3]), (1, &[2])]);
        assert!(keys[0] == keys[3] && keys[1] == keys[2] && keys[0] != keys[1]);
    }

    #[test]
    fn one_difference_keeps_whole_cycles_apart() {
        for length in [2, 5, 40] {
            let next: Vec<_> =
                (0..2 * length).map(|i| [i / length * length + (i + 1) % length]).collect();
            let mut symbols: Vec<(u128, &[u32])> = next.iter().map(|next| (1, &next[..])).collect();
            (symbols[0].0, symbols[length as usize].0) = (2, 3);
            let mut keys = keys_of(&symbols);
            keys.sort_unstable();
            keys.dedup();
            assert_eq!(keys.len(), symbols.len());
        }
    }
}
