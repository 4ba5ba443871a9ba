//! Identical code folding, before optimisation: keeps one of each set of equal functions or constants.
//!
//! Two crates give the same generic instance different names, and each has its own copy of every
//! `#[inline]` function. A symbol's *local hash* covers its body but not the symbols that it refers
//! to. Its *key* adds the keys of those, bottom-up, as in a Merkle tree. Symbols with equal keys
//! merge. One whose address matters, such as a static, has no local hash, and a unique key.
//!
//! A function's local hash includes its name, less rustc's hash suffix, and the line that declares it
//! if that is known, so that a backtrace never shows a function that was not called. At opt-level 0
//! the suffix counts too, so that a debugger sees each instance with its own types.

use super::context::Context;
use crate::cache::Digest;
use crate::program::{AdjacencyLists, Bodies, DebugIndex, Program};
use brine_frontend::Global;
use brine_middle::{Graph, OptLevel, SymbolId, scc};
use rayon::prelude::*;
use std::cmp::Reverse;
use std::fmt::Write;
use std::hash::Hash;

/// A cycle whose members take more rounds than this to tell apart is not merged.
const MAX_ROUNDS: usize = 8;

/// In `roots` and `bodies` every symbol is replaced by its representative, and only those have a body.
pub struct Merged {
    pub roots: Vec<SymbolId>,
    pub bodies: Bodies,
    /// For each symbol, the one that is kept of those that equal it.
    pub representatives: Vec<SymbolId>,
}

pub fn run(
    context: &Context,
    program: &Program,
    roots: Vec<SymbolId>,
    mut bodies: Bodies,
) -> (Merged, DebugIndex) {
    let _stage = context.stage("merge", 0);
    let hashes = program.symbols().par_iter().zip(&bodies).map(|(symbol, body)| {
        let is_fixed = symbol.is_external || symbol.is_preemptible || symbol.is_opaque;
        let (hash, unit) =
            (body.as_ref()?.local_hash.filter(|_| !is_fixed)?, symbol.defined_at?.unit);
        // In a unit that is apart, a symbol merges only with those of the same unit.
        Some(if program.units[unit as usize].is_apart {
            combine([hash, unit.into()])
        } else {
            hash
        })
    });
    let hashes: Vec<_> = hashes.collect();
    let references = AdjacencyLists::new(bodies.len(), |id| {
        let body = hashes[id.index()].and(bodies[id.index()].as_ref());
        body.into_iter().flat_map(|body| body.references.iter().map(|references| references.0))
    });
    let representatives = representatives(program, &hashes, &references);
    let representative = |symbol: SymbolId| representatives[symbol.index()];
    let debug_index = DebugIndex::new(program, &bodies, representative);

    bodies.par_iter_mut().enumerate().for_each(|(index, body)| match body {
        Some(body) if representatives[index].index() == index => body.map_symbols(representative),
        _ => *body = None,
    });
    let roots = roots.into_iter().map(representative).collect();
    (Merged { roots, bodies, representatives }, debug_index)
}

/// For each symbol, the one that is to stand for it and its equals. One without a local hash has none.
pub fn representatives(
    program: &Program,
    hashes: &[Option<u128>],
    references: &AdjacencyLists<u32>,
) -> Vec<SymbolId> {
    let keys = keys(hashes, references);
    let mergeable = (0..hashes.len()).filter(|&index| hashes[index].is_some());

    // The copy lowest in the crate graph stands for all, so that no call comes to point upwards.
    let mut representatives: Vec<_> = (0..hashes.len()).map(SymbolId::new).collect();
    let mut by_key: Vec<_> = mergeable.map(|index| (keys[index], SymbolId::new(index))).collect();
    by_key.par_sort_unstable();
    for equals in by_key.chunk_by(|a, b| a.0 == b.0).filter(|equals| equals.len() > 1) {
        let equals = || equals.iter().map(|&(_, symbol)| symbol);
        let best = equals().min_by_key(|&symbol| Reverse(program.owner(symbol)));
        equals().for_each(|symbol| representatives[symbol.index()] = best.expect("there are two"));
    }
    representatives
}

/// Hashes all that two functions must share, apart from the symbols that they refer to.
pub fn hash_function(program: &Program, id: SymbolId, graph: &Graph) -> Option<u128> {
    let global = Some(program.definition(id)).filter(|global| may_merge(global))?;
    let mut digest = Digest::default();
    match graph.function.opt_level {
        OptLevel::O0 => global.name.hash(&mut digest),
        _ => hash_name(global.name, &mut digest),
    }
    graph.hash_structure(&mut digest);
    let module = program.unit(id).module.parsed();
    graph.function.description.and_then(|key| module.declaration(key)).hash(&mut digest);
    Some(digest.finish128())
}

/// `contents` is the digest of the data.
pub fn hash_data(global: &Global, contents: u128) -> Option<u128> {
    (global.is_constant && may_merge(global)).then(|| combine([global.align.into(), contents]))
}

/// As far as its module can tell.
pub fn may_merge(global: &Global) -> bool {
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

/// `references` lists the symbols that each one with a local hash refers to.
pub fn keys(hashes: &[Option<u128>], references: &AdjacencyLists<u32>) -> Vec<u128> {
    let has_hash = |symbol: &u32| hashes[*symbol as usize].is_some();
    let mut keys: Vec<u128> =
        hashes.iter().zip(0..).map(|(hash, own)| hash.unwrap_or(own)).collect();
    let refined = |keys: &[u128], member: u32| {
        combine([member].iter().chain(&references[member]).map(|&symbol| keys[symbol as usize]))
    };
    let key_component = |cycle: &[u32]| match *cycle {
        [only] if references[only].is_empty() => {}
        [only] if !references[only].contains(&only) => keys[only as usize] = refined(&keys, only),
        _ => key_cycle(cycle, &mut keys, refined),
    };
    let all = (0..hashes.len() as u32).filter(has_hash);
    let successors = |symbol| references[symbol].iter().copied().filter(has_hash);
    scc::visit(hashes.len(), all, successors, key_component);
    keys
}

/// Partition refinement: rehashes the members' keys until a round tells no more of them apart. The set of keys then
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
    let whole = combine(cycle.iter().map(|&member| keys[member as usize]));
    cycle.iter().for_each(|&member| keys[member as usize] = combine([member.into(), whole]));
}

/// It is called for every symbol, so it allocates nothing.
pub fn combine(keys: impl IntoIterator<Item = u128>) -> u128 {
    let pair =
        |hash: u128, key: u128| Digest::of_bytes([hash, key].map(u128::to_le_bytes).as_flattened());
    keys.into_iter().fold(0, pair)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The keys of symbols given as their local hash, where 0 is none, and the symbols that they refer to.
    fn keys_of(symbols: &[(u128, &[u32])]) -> Vec<u128> {
        let hashes = symbols.iter().map(|&(hash, _)| (hash != 0).then(|| combine([hash])));
        let references =
            AdjacencyLists::new(symbols.len(), |id| symbols[id.index()].1.iter().copied());
        keys(&hashes.collect::<Vec<_>>(), &references)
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
