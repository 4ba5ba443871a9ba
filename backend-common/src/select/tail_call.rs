//! Finds the calls after which a function only returns what they return, and those that must be
//! made as jumps.

use brine_middle::analysis::frame_access::FrameAccess;
use brine_middle::analysis::tail_calls::{as_result_of, final_call, returned_after};
use brine_middle::{BlockId, Convention, Graph, NodeId, Op, OptLevel, Schedule};

/// The calls, in the order of their blocks, before which the function may leave its frame: nothing is left to
/// do after them, and the callee cannot know of a slot. Whether their arguments allow a jump is
/// decided in `calls`.
pub fn candidates(graph: &Graph) -> Vec<NodeId> {
    let (function, has_slots) = (&graph.function, !graph.slots().is_empty());
    // A `va_list` points into the frame, and need not be in a slot.
    if function.opt_level == OptLevel::O0
        || function.signature.convention != Convention::C
        || function.signature.fixed_params.is_some()
    {
        return Vec::new();
    }
    let last_call = |block| forwarded_call(graph, block).or_else(|| handover(graph, block));
    let mut calls: Vec<NodeId> = graph.blocks().filter_map(last_call).collect();
    if calls.is_empty() || graph.has_call(|call| call.returns_twice) {
        return Vec::new();
    }
    if has_slots {
        let frame = FrameAccess::new(graph);
        calls.retain(|&call| !frame.is_open_to(call));
    }
    calls
}

/// The block's guaranteed tail call. What follows it only hands its results back, and needs no code.
pub fn guaranteed(graph: &Graph, schedule: &Schedule, block: BlockId) -> Option<NodeId> {
    let must_tail =
        |&node: &NodeId| matches!(graph.op(node), Op::Call(id) if graph.call(id).must_tail);
    schedule.nodes(block).iter().copied().find(must_tail)
}

/// The call with which `block` hands control on for good, as start-up code does to `main`. The frame
/// would lie under all that follows, which matters where size is the aim. A panic keeps its callers'
/// frames, for the backtrace.
fn handover(graph: &Graph, block: BlockId) -> Option<NodeId> {
    let function = &graph.function;
    let is_last_stage = function.opt_level.is_for_size()
        && !function.effects.may_return
        && !function.cold
        && graph.op(graph.terminator(block)) == Op::Unreachable;
    let node = is_last_stage.then(|| final_call(graph, block))??;
    let call = graph.call(graph.op(node).as_call()?);
    (!call.cold && !call.effects.may_unwind && call.signature.convention == Convention::C)
        .then_some(node)
}

/// The call in `block` after which the function only returns what that returns.
fn forwarded_call(graph: &Graph, block: BlockId) -> Option<NodeId> {
    let (call, returned) = (final_call(graph, block)?, returned_after(graph, block)?);
    let Op::Call(id) = graph.op(call) else { return None };
    let (ours, theirs) = (&graph.function.signature, &graph.call(id).signature);
    let forwards = |(position, &value): (usize, &NodeId)| {
        as_result_of(graph, value, call) == Some(position as u32)
            && ours.results[position] == theirs.results[position]
    };
    (returned.iter().enumerate().all(forwards) && theirs.convention == Convention::C)
        .then_some(call)
}
