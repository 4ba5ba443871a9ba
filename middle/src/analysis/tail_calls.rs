//! Finds calls after which a block has nothing left to do.

use crate::ir::*;

/// How many empty blocks may lie between a call and the return.
const MAX_JUMPS: usize = 4;

/// Whether the node needs no instruction after a call.
pub fn is_trailer(g: &Graph, n: NodeId) -> bool {
    matches!(g.op(n), Op::Result(_) | Op::Exception | Op::SlotEnd(_)) || g.op(n).is_hint()
}

/// The Call that is the last thing that a block does.
pub fn final_call(g: &Graph, block: BlockId) -> Option<NodeId> {
    let last = g.body(block).iter().copied().rfind(|&n| !is_trailer(g, n))?;
    matches!(g.op(last), Op::Call(_)).then_some(last)
}

/// What the function returns, if that is all that it does after the block.
pub fn returned_after(g: &Graph, mut block: BlockId) -> Option<Values> {
    let mut edges = smallvec::SmallVec::<[(BlockId, u32); MAX_JUMPS]>::new();
    while let Op::Jump(position) = g.op(g.terminator(block)) {
        block = g.successors(block)[0];
        if edges.len() == MAX_JUMPS || !g.body(block).iter().all(|&n| is_trailer(g, n)) {
            return None;
        }
        edges.push((block, position));
    }
    let on_this_path = |&returned: &NodeId| {
        edges.iter().rev().fold(returned, |n, &(join, position)| match g.op(n) {
            Op::Phi if g.block(n) == join => g.input(n, position as usize),
            _ => n,
        })
    };
    // A `bool` is a byte while it is in a variable.
    let unwidened = |returned: &NodeId| {
        let n = on_this_path(returned);
        let wide = (g.op(n) == Op::Trunc).then(|| on_this_path(&g.input(n, 0)));
        match wide.filter(|&wide| g.op(wide) == Op::ZExt).map(|wide| g.input(wide, 0)) {
            Some(narrow) if g.ty(narrow) == g.ty(n) && matches!(g.op(narrow), Op::Result(_)) => {
                narrow
            }
            _ => n,
        }
    };
    let end = g.terminator(block);
    (g.op(end) == Op::Return).then(|| g.inputs(end)[1..].iter().map(unwidened).collect())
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
