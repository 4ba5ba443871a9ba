//! Orders functions so that many calls are short. RISC-V's linker makes a call two bytes long if its
//! target is within 2 KiB.
//!
//! The method is that of Pettis and Hansen ("Profile Guided Code Positioning", 1990), with the number of
//! call sites in place of a profile. Each function starts as a chain of its own. The two chains with the
//! most calls between them for their sizes are joined, the way round that leaves most calls in reach,
//! until no two that call each other are left.

use super::code::Code;
use crate::program::Program;
use brine_backend_common::compiled::RelocTarget;
use brine_platform::relocation::riscv;
use rustc_hash::FxHashMap;
use std::collections::BinaryHeap;

const REACH: u32 = 2048;
/// What the linker takes out of a call in any case.
const SPARE_BYTES: u32 = 4;
/// A longer chain would gain little, and this bounds the work of a join.
const MAX_CHAIN_BYTES: u32 = 32 << 10;

/// Functions are known by their old positions.
#[derive(Clone, Copy)]
struct Call {
    caller: usize,
    offset: u32,
    callee: usize,
}

#[derive(Default)]
struct Chain {
    /// Empty once it is part of another.
    members: Vec<usize>,
    bytes: u32,
    inner: Vec<Call>,
    /// The calls to and from each other chain.
    outer: FxHashMap<usize, Vec<Call>>,
}

/// What is placed apart keeps its order.
pub fn arrange(program: &Program, functions: &mut [Code]) {
    let is_free = |code: &Code| !program.is_placed(code.symbol);
    let free = functions.iter().enumerate().filter(|(_, code)| is_free(code));
    let positions: FxHashMap<_, _> = free.map(|(at, code)| (code.symbol, at)).collect();
    let (mut sizes, mut calls) = (Vec::new(), Vec::new());
    for (caller, code) in functions.iter().enumerate() {
        let blob = &code.compiled.code;
        let mut sites: Vec<_> =
            blob.relocations.iter().filter(|it| it.kind == riscv::CALL).collect();
        sites.sort_unstable_by_key(|it| it.offset);
        sizes.push(blob.bytes.len() as u32 - SPARE_BYTES * sites.len() as u32);
        for (relocation, earlier) in sites.into_iter().zip(0..).filter(|_| is_free(code)) {
            if let RelocTarget::Symbol(symbol) = relocation.target
                && let Some(&callee) = positions.get(&symbol)
            {
                calls.push(Call {
                    caller,
                    offset: relocation.offset - SPARE_BYTES * earlier,
                    callee,
                });
            }
        }
    }
    let order = order(&sizes, &calls).into_iter().enumerate();
    let ranks: FxHashMap<_, _> = order.map(|(rank, at)| (functions[at].symbol, rank)).collect();
    functions.sort_by_cached_key(|code| ranks[&code.symbol]);
}

fn order(sizes: &[u32], calls: &[Call]) -> Vec<usize> {
    let alone = |(at, &bytes)| Chain { members: vec![at], bytes, ..Chain::default() };
    let mut chains: Vec<_> = sizes.iter().enumerate().map(alone).collect();
    for &call in calls.iter().filter(|call| call.caller != call.callee) {
        chains[call.caller].outer.entry(call.callee).or_default().push(call);
        chains[call.callee].outer.entry(call.caller).or_default().push(call);
    }
    let mut queue: BinaryHeap<_> = (0..chains.len()).flat_map(|at| offers(&chains, at)).collect();
    let mut starts = vec![0; sizes.len()];
    while let Some((_, a, b)) = queue.pop() {
        if chains[a].members.is_empty() || chains[b].members.is_empty() {
            continue;
        }
        let ([mut first, mut second], new) =
            ([a, b].map(|at| std::mem::take(&mut chains[at])), chains.len());
        let mut inner = first.outer.remove(&b).expect("they call each other");
        second.outer.remove(&a);
        inner.extend(first.inner.into_iter().chain(second.inner));

        let (x, y) = (&first.members[..], &second.members[..]);
        let [back_x, back_y] = [x, y].map(|members| Vec::from_iter(members.iter().rev().copied()));
        let ways = [[x, &back_y], [&back_x, y], [y, x], [x, y]].map(|way| way.concat());
        let in_reach = |members: &Vec<usize>| {
            members.iter().fold(0, |start, &at| {
                starts[at] = start;
                start + sizes[at]
            });
            let distance =
                |call: &Call| (starts[call.caller] + call.offset).abs_diff(starts[call.callee]);
            inner.iter().filter(|call| distance(call) < REACH).count()
        };
        let members = ways.into_iter().max_by_key(in_reach).expect("there are four");

        let mut outer = FxHashMap::<_, Vec<_>>::default();
        for (old, links) in [(a, first.outer), (b, second.outer)] {
            for (other, calls) in links {
                outer.entry(other).or_default().extend(&calls);
                chains[other].outer.remove(&old);
                chains[other].outer.entry(new).or_default().extend(calls);
            }
        }
        chains.push(Chain { members, bytes: first.bytes + second.bytes, inner, outer });
        queue.extend(offers(&chains, new));
    }
    chains.into_iter().flat_map(|chain| chain.members).collect()
}

/// The joins of a chain with earlier ones, each after its merit. Positive floats order as their bits do.
fn offers(chains: &[Chain], at: usize) -> impl Iterator<Item = (u32, usize, usize)> {
    let bytes = chains[at].bytes;
    chains[at].outer.iter().filter_map(move |(&other, calls)| {
        let merit = calls.len() as f32 / (bytes as f32 * chains[other].bytes as f32);
        (other < at && bytes + chains[other].bytes <= MAX_CHAIN_BYTES).then_some((
            merit.to_bits(),
            other,
            at,
        ))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_callee_goes_to_the_end_of_its_caller_that_calls_it() {
        let call = |offset, callee| Call { caller: 2, offset, callee };
        let calls = [call(4900, 0), call(4950, 0), call(10, 3)];
        assert_eq!(order(&[20, 3000, 5000, 20], &calls), [1, 3, 2, 0]);
    }
}
