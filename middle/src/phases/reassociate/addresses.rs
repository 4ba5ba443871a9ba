//! Reorders the address of a load that a loop waits for, as in each step of an automaton.
//!
//! ```text
//! table + (state + class) * 4   =>   (table + class * 4) + state * 4
//! ```
//!
//! The class is known early, and the load itself adds the state, so each step is one addition shorter.
//! Without flags the Offsets wrap and may leave the table, and the provenance stays that of the table.

use crate::analysis::loops::Loop;
use crate::analysis::timing::Timing;
use crate::builder::Builder;
use crate::ir::*;

/// A loop that waits this many cycles in each iteration has time for one more instruction.
const IDLE_PACE: u32 = 5;

/// `node` is `base + ((early + late) << shift)`.
#[derive(Clone, Copy)]
pub struct Address {
    pub node: NodeId,
    base: NodeId,
    early: NodeId,
    late: NodeId,
    shift: u64,
}

impl Address {
    /// That of `load`, if it gains. `max_scale` is the most by which a load multiplies an index.
    pub fn of<'t>(
        it: &Loop,
        load: NodeId,
        max_scale: u64,
        timing: impl Fn() -> &'t Timing,
    ) -> Option<Address> {
        let g = it.g;
        let (Op::Load(_), &[_, address]) = (g.op(load), g.inputs(load)) else { return None };
        let (node, _) = g.split_address(address);
        let (base, bytes) = (g.op(node) == Op::Offset).then(|| g.operands(node))?;
        let (sum, shift) = g.as_op_const(bytes, Op::Shl).unwrap_or((bytes, 0));
        let (a, b) = (g.op(sum) == Op::Add).then(|| g.operands(sum))?;
        if shift > max_scale.checked_ilog2()?.into() || g.is_constant(b) {
            return None;
        }
        let timing = timing();
        let (late, early) = if timing.is_late(a) { (a, b) } else { (b, a) };
        // A bounds check needs the sum too.
        let is_free = g.use_count(sum) == 1 && g.use_count(bytes) == 1;
        let gains = timing.is_late(late)
            && !timing.is_late(early)
            && !timing.is_late(base)
            && (is_free || timing.pace() >= IDLE_PACE);
        gains.then_some(Address { node, base, early, late, shift })
    }

    pub fn build(&self, b: &mut Builder, copies: &[NodeId]) -> Option<NodeId> {
        let copy = |n: NodeId| Some(copies[n.index()]).filter(|&copy| copy != NodeId::NONE);
        let terms = [copy(self.early)?, copy(self.late)?];
        Some(terms.into_iter().fold(copy(self.base)?, |pointer, term| {
            let bytes = b.binary_const(Op::Shl, term, self.shift);
            b.binary(Op::Offset, pointer, bytes)
        }))
    }
}
