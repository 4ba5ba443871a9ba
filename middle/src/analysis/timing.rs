//! When each value of a loop is ready, on a processor that runs all it can at once.
//!
//! A few iterations are simulated, in which only the wait for inputs takes time. A chain of operations
//! from a variable to its own next value is a *recurrence*. The slowest one sets the loop's pace, and
//! the values that depend on it get later by that much in each iteration.
//!
//! ```text
//! hash = hash * 31 + bytes[i]      the product and the sum: 4 cycles in each iteration
//! i = i + 1                        1 cycle, so `bytes[i]` is ready long before it is needed
//! ```

use super::loops::Loop;
use crate::ir::*;
use rustc_hash::FxHashMap;

/// Enough for a value that is handed from variable to variable to come round.
const ITERATIONS: usize = 4;

pub struct Timing {
    /// The cycle in which each value is ready in the last iteration but one, and in the last.
    ready: FxHashMap<NodeId, [u32; 2]>,
    /// The cycles of the slowest recurrence.
    pace: u32,
}

impl Timing {
    pub fn new(it: &Loop) -> Timing {
        let g = it.g;
        let mut timing = Timing { ready: FxHashMap::default(), pace: 0 };
        let is_variable = |n: NodeId| g.op(n) == Op::Phi && g.block(n) == it.header;
        let values = it.nodes.iter().copied().filter(|&n| g.ty(n).is_value());
        for _ in 0..ITERATIONS {
            let carried: Vec<_> = it.variables().map(|phi| (phi, timing.after(g, phi))).collect();
            carried.into_iter().for_each(|(phi, cycle)| timing.set(phi, cycle));
            for n in values.clone().filter(|&n| !is_variable(n)) {
                timing.set(n, timing.after(g, n));
            }
        }
        timing.pace = it.variables().map(|phi| timing.delay(phi)).max().unwrap_or(0);
        timing
    }

    fn after(&self, g: &Graph, n: NodeId) -> u32 {
        g.inputs(n).iter().map(|&input| self.ready(input)).max().unwrap_or(0) + latency(g, n)
    }

    fn set(&mut self, n: NodeId, cycle: u32) {
        let ready = self.ready.entry(n).or_default();
        *ready = [ready[1], cycle];
    }

    fn delay(&self, n: NodeId) -> u32 {
        self.ready.get(&n).map_or(0, |[before, last]| last - before)
    }

    /// The cycles that each iteration takes at least.
    pub fn pace(&self) -> u32 {
        self.pace
    }

    /// The cycle in which a value is ready. That of an invariant is zero.
    pub fn ready(&self, n: NodeId) -> u32 {
        self.ready.get(&n).map_or(0, |ready| ready[1])
    }

    /// Whether a value waits for the slowest recurrence, or for one that is nearly as slow.
    pub fn is_late(&self, n: NodeId) -> bool {
        let delay = self.delay(n);
        delay > 1 && 4 * delay >= 3 * self.pace
    }
}

/// The cycles from a node's inputs to its value, roughly.
pub fn latency(g: &Graph, n: NodeId) -> u32 {
    match g.op(n) {
        Op::Phi | Op::Trunc | Op::ZExt | Op::Freeze | Op::FromExposed | Op::Offset => 0,
        Op::Load(_) => 4,
        Op::FDiv | Op::Sqrt => 12,
        op if op.is_division() => 12,
        Op::Mul | Op::UMulHigh | Op::SMulHigh => 3,
        _ if g.ty(n).lane().is_float() => 3,
        _ => 1,
    }
}
