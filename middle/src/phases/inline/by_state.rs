//! Inlining where the caller knows the state that the callee works on: a local value has just been
//! given constants, and with them and a constant argument most of the callee folds away.
//!
//! That is how a `HashMap` hashes an integer. A general `write` gets a new hasher and a constant
//! length, and one round of the hash is all that is left of it.

use super::{HINTED_LIMIT, MAX_CALLER_NODES, MAX_FRAME};
use crate::analysis::alias::{MemoryRange, Object, object_of};
use crate::analysis::cost::{constant_argument, fits_with_constants, weight};
use crate::ir::{Inline as Hint, *};
use crate::summary::Summary;

const MAX_CALLEE_SIZE: u32 = 400;
/// How many effects before the call are searched for a field's value.
const LOOK_BACK: u32 = 32;

/// `nodes` is what the caller has grown to. The state is often known only many callers up, so the
/// call's depth does not count. Since the callee calls nothing that returns, no recursion is unrolled.
pub fn is_wanted(g: &Graph, n: NodeId, call: &Call, callee: &Summary, nodes: usize) -> bool {
    let (body, cost, arguments) = (&callee.graph, &callee.cost, g.arguments(n));
    let known =
        |node| constant_argument(g, n, body, node).or_else(|| initial_value(g, n, body, node));
    matches!(g.function.opt_level, OptLevel::O2 | OptLevel::O3)
        && body.function.inline == Hint::Hint
        && (HINTED_LIMIT..=MAX_CALLEE_SIZE).contains(&cost.size)
        && cost.frame <= MAX_FRAME
        && nodes <= MAX_CALLER_NODES
        && arguments.iter().any(|&argument| g.as_const(argument).is_some())
        && arguments.iter().any(|&argument| matches!(object_of(g, argument), Object::Slot(_)))
        && body.calls.iter().all(|inner| !inner.effects.may_return)
        && !(call.cold || call.heat == Some(Ratio::ZERO) || g.frequencies().is_cold(g.block(n)))
        && fits_with_constants(body, cost.size / 2, weight, known)
}

/// The constant that the callee's `load` reads, if the caller has stored one there before `call`.
fn initial_value(g: &Graph, call: NodeId, callee: &Graph, load: NodeId) -> Option<u64> {
    let read = MemoryRange::read_by(callee, load)?;
    let (Op::Param(position), Op::EntryMemory) =
        (callee.op(read.base), callee.op(callee.input(load, 0)))
    else {
        return None;
    };
    let mut place = MemoryRange::new(g, g.arguments(call)[position as usize], read.size);
    place.offset = place.offset.checked_add(read.offset)?;
    let write = g.escapes().last_write(g, g.input(call, 0), &place, &mut { LOOK_BACK });
    let written = MemoryRange::written_by(g, write)?;
    place.within(&written)?;
    let value = g.as_const(g.input(write, 2))?;
    match g.op(write) {
        Op::Store(_) if written.size == place.size => Some(value),
        Op::Store(_) | Op::Fill(_) if value == 0 => Some(0),
        _ => None,
    }
}
