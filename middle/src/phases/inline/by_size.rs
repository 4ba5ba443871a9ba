//! Inlining where size is the aim: a call is inlined if the program is likely to shrink.
//!
//! A copy of the callee takes the place of the call and of its arguments. If all the calls of a
//! function are inlined, its own code goes too, so each call is credited with its share of that. A
//! function's only call is therefore inlined at any size. A call is also credited for a large slot that
//! inlining would remove, since a microcontroller has less RAM than flash.

use super::{HOT, LIMIT, MAX_CALLER_NODES, MAX_FRAME, Refusal};
use crate::analysis::alias::{Object, object_of};
use crate::analysis::cost::{constant_argument, fits_with_constants, space};
use crate::ir::*;
use crate::rewrite::inlining::is_only_call;
use crate::summary::Summary;

/// All in the unit of [`space`]. What a call costs besides its own instructions, in values that must
/// be kept across it and in checks that the caller's facts would decide.
const CALL_BURDEN: u32 = 4;
/// What a function's prologue and epilogue take.
const FRAME_SPACE: u32 = 3;
/// The most that is credited for accesses to the caller's slots, which may vanish with the slots.
const MAX_SLOT_CREDIT: u32 = 8;
/// The bytes of stack that are worth one unit of code, and the least that are worth any.
const STACK_PER_UNIT: u64 = 8;
const MIN_STACK_SAVED: u64 = 128;
/// The growth that level `s` allows for a call in a loop.
const HOT_CREDIT: u32 = 12;
/// A body beyond this would only make its caller slow to compile, and its branches long.
const SOLE_CALL_LIMIT: u32 = 2000;

/// `nodes` is what the caller has grown to.
pub fn weigh(
    g: &Graph,
    n: NodeId,
    call: &Call,
    callee: &Summary,
    nodes: usize,
) -> Result<(), Refusal> {
    let (cost, arguments) = (&callee.cost, g.arguments(n));
    let saved = space(g, n) + CALL_BURDEN;
    // A handler that is placed in RAM should not take its way of failing with it.
    let is_failure = g.function.has_own_section && !callee.promises.effects.may_return;
    let sole_call_limit = if is_failure { LIMIT } else { SOLE_CALL_LIMIT };
    if cost.size <= saved {
        return Ok(());
    } else if nodes > MAX_CALLER_NODES {
        return Err(Refusal::Because("its caller is huge"));
    } else if cost.frame > MAX_FRAME {
        return Err(Refusal::Because("its stack frame is big"));
    } else if is_only_call(g, n, call) && cost.size <= sole_call_limit {
        return Ok(());
    }
    let share = match call.all_calls {
        0 | 1 => 0,
        calls => (cost.size + FRAME_SPACE) / u32::from(calls),
    };
    let into_slots = arguments
        .iter()
        .zip(&cost.accesses)
        .filter(|&(&argument, _)| matches!(object_of(g, argument), Object::Slot(_)));
    let accesses = into_slots.clone().map(|(_, accesses)| accesses).sum::<u32>();
    // A slot that only this call uses, such as an ignored result, vanishes with the writes to it.
    let vanishing = into_slots.map(|(&argument, &accesses)| match g.op(argument) {
        Op::Slot(slot) if g.use_count(argument) == 1 && accesses > 0 => {
            g.slots()[slot.index()].size
        }
        _ => 0,
    });
    let stack = vanishing.filter(|&size| size >= MIN_STACK_SAVED).max().unwrap_or(0);
    let share = share + (stack.min(MAX_FRAME) / STACK_PER_UNIT) as u32;
    let is_hot = g.function.opt_level == OptLevel::Size && g.frequencies().of(g.block(n)) >= HOT;
    let allowed =
        saved + share + accesses.min(MAX_SLOT_CREDIT) + if is_hot { HOT_CREDIT } else { 0 };
    let fits = cost.size <= allowed
        || cost.size <= 16 * allowed
            && arguments.iter().any(|&argument| g.as_const(argument).is_some())
            && fits_with_constants(&callee.graph, allowed - share, space, |node| {
                constant_argument(g, n, &callee.graph, node)
            });
    if fits { Ok(()) } else { Err(Refusal::TooBig { allowed }) }
}
