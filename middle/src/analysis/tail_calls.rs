//! Finds calls after which a block has nothing left to do.

use crate::ir::*;

/// Whether the node needs no instruction after a call.
pub fn is_trailer(g: &Graph, n: NodeId) -> bool {
    matches!(g.op(n), Op::Result(_) | Op::Exception | Op::SlotEnd(_)) || g.op(n).is_hint()
}

/// The Call that is the last thing that a block does.
pub fn final_call(g: &Graph, block: BlockId) -> Option<NodeId> {
    let last = g.body(block).iter().copied().rfind(|&n| !is_trailer(g, n))?;
    matches!(g.op(last), Op::Call(_)).then_some(last)
}

/// The position of the call's Result that `n` is.
pub fn as_result_of(g: &Graph, n: NodeId, call: NodeId) -> Option<u32> {
    match g.op(n) {
        Op::Result(position) if g.input(n, 0) == call => Some(position),
        _ => None,
    }
}

/// Whether a value that is used just after the call can be had before it.
pub fn precedes(g: &Graph, n: NodeId, call: NodeId) -> bool {
    n < call
        || g.block(n) < g.block(call)
        || !g.is_pinned(n) && g.inputs(n).iter().all(|&input| input < call || g.is_constant(input))
}
