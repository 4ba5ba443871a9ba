//! The calls behind iterator adapters, which gain more from inlining than their size suggests.
//!
//! An iterator is a local value that passes through several functions of the standard library. The
//! loop that consumes it is fast only in the function that made it, where its fields are registers.

use super::{HINTED_LIMIT, MAX_FRAME};
use crate::analysis::alias::{Object, object_of};
use crate::ir::*;
use crate::rewrite::inlining::is_only_call_in_module;
use crate::summary::Summary;

/// How many inlined functions such a call may have come through.
const MAX_DEPTH: u8 = 4;
/// Most iterations of a loop make a call that runs this often in each run of its caller.
const VERY_HOT: f32 = 6.0;

/// Whether a call that callers further down have refused may fare better here.
pub(super) fn deserves_another_look(g: &Graph, n: NodeId, call: &Call, callee: &Summary) -> bool {
    call.depth <= MAX_DEPTH
        && !g.function.opt_level.is_for_size()
        && (is_inner(g, n) || steers_loop(g, n, call, callee))
}

/// Whether the call runs in a loop, on a local value, as the `fold` behind an inner `sum` does.
fn is_inner(g: &Graph, n: NodeId) -> bool {
    g.arguments(n).iter().any(|&argument| matches!(g.op(argument), Op::Slot(_)))
        && g.frequencies().of(g.block(n)) >= VERY_HOT
}

/// Whether a loop of the callee depends on a local value or a constant, as that of `collect` does on
/// what a closure has captured, or on the size of `chunks`.
pub(super) fn steers_loop(g: &Graph, n: NodeId, call: &Call, callee: &Summary) -> bool {
    let steers = |(position, &argument): (usize, &NodeId)| {
        callee.cost.steer_loops.contains(position)
            && matches!(g.op(argument), Op::Slot(_) | Op::Const(_))
    };
    matches!(g.function.opt_level, OptLevel::O2 | OptLevel::O3)
        && g.arguments(n).iter().enumerate().any(steers)
        && is_only_call_in_module(g, n, call)
}

/// Whether a small callee works on a local value of a loop. However seldom such a call runs, it keeps
/// the value in memory for all iterations, as the `nth` behind `skip` does with its iterator.
pub(super) fn frees_slot_in_loop(g: &Graph, n: NodeId, call: &Call, callee: &Summary) -> bool {
    let (function, cost) = (&callee.graph.function, &callee.cost);
    let is_accessed_slot = |(&argument, &accesses): (&NodeId, &u32)| {
        accesses > 0 && matches!(object_of(g, argument), Object::Slot(_))
    };
    matches!(g.function.opt_level, OptLevel::O2 | OptLevel::O3)
        && function.inline == Inline::Hint
        && !(call.cold || function.cold)
        && cost.size <= HINTED_LIMIT
        && cost.frame <= MAX_FRAME
        && call.depth <= MAX_DEPTH
        && g.arguments(n).iter().zip(&cost.accesses).any(is_accessed_slot)
        && g.loops().header(g.block(n)).is_some_and(|it| !g.frequencies().is_cold(it))
}
