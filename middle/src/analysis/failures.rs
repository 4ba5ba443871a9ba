//! What a function needs only in order to fail: to panic, or to call another cold function, as
//! one that makes an error often is.

use crate::ir::*;
use rustc_hash::FxHashSet;

/// The symbols whose addresses are used only where a cold call is sure to follow: its callee, and
/// the parts of its message.
pub fn symbols_only_for_failures(g: &Graph) -> FxHashSet<SymbolId> {
    let is_doomed = doomed_blocks(g);
    let (mut for_failures, mut others) = (FxHashSet::default(), Vec::new());
    if !is_doomed.contains(&true) {
        return for_failures;
    }
    for n in g.nodes() {
        for &input in g.inputs(n) {
            let Op::Address(symbol) = g.op(input) else { continue };
            if g.is_pinned(n) && is_doomed[g.block(n).index()] {
                for_failures.insert(symbol);
            } else {
                others.push(symbol);
            }
        }
    }
    others.iter().for_each(|symbol| _ = for_failures.remove(symbol));
    for_failures
}

/// For each block, whether every path from it comes to a cold call.
fn doomed_blocks(g: &Graph) -> Vec<bool> {
    let mut is_doomed = vec![false; g.block_count()];
    for block in g.blocks().rev() {
        let terminator = g.terminator(block);
        let onward = match (g.op(terminator), g.successors(block)) {
            (Op::Invoke(..), successors) => &successors[..1],
            (_, successors) => successors,
        };
        let mut calls =
            g.body(block).iter().chain([&terminator]).filter_map(|&n| g.op(n).as_call());
        is_doomed[block.index()] = calls.any(|call| g.call(call).cold)
            || !onward.is_empty() && onward.iter().all(|to| is_doomed[to.index()]);
    }
    is_doomed
}
