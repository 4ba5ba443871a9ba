//! Inlining where a profile has found the call hot: the hotter it is, the bigger its callee may be.
//!
//! Only the callee's code that has run is weighed. The rest is laid out apart, where it takes no room
//! in the processor's caches.

use super::MAX_FRAME;
use crate::ir::*;
use crate::summary::Summary;

/// The least heat of a call, and the limit that it earns. The hottest comes first.
const LIMITS: [(f32, u32); 3] = [(64.0, 600), (8.0, 300), (1.0, 150)];
/// For a function's only call, whose body then needs no code of its own: its whole size at any heat.
/// An unrolled hash fits.
const SOLE_CALL_LIMIT: u32 = 5000;
/// These bound the time that compiling takes: a callee with its cold code, and a caller's nodes.
const MAX_CALLEE_SIZE: u32 = 2500;
const MAX_CALLER_NODES: usize = 12_000;
/// It ends the unrolling of a recursion.
const MAX_DEPTH: u8 = 3;

/// `nodes` is what the caller has grown to.
pub fn is_wanted(
    g: &Graph,
    call: &Call,
    is_only_call: bool,
    callee: &Summary,
    nodes: usize,
) -> bool {
    let (Some(heat), cost) = (call.heat, &callee.cost) else { return false };
    let limit = LIMITS.iter().find(|(least, _)| heat.value() >= *least).map(|it| it.1);
    let fits = |limit| match is_only_call {
        true => cost.size <= SOLE_CALL_LIMIT,
        false => cost.warm_size <= limit && cost.size <= MAX_CALLEE_SIZE,
    };
    matches!(g.function.opt_level, OptLevel::O2 | OptLevel::O3)
        && limit.is_some_and(fits)
        && cost.frame <= MAX_FRAME
        && nodes <= MAX_CALLER_NODES
        && call.depth <= MAX_DEPTH
}
