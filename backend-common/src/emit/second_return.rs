//! Calls that may return twice, such as `setjmp` and `vfork`.
//!
//! The second return restores the registers, but not the spill area. The code that ran in between
//! may have reused any of that, since the allocator does not know of the second path. So each such
//! call has a copy of the spill area to itself, which is made just before the call and copied back
//! after either return.

use brine_middle::{Graph, NodeId, Op};

use crate::regalloc::{Allocation, Loc, Move};
use crate::registers::{PReg, RegClass, RegSet};

pub struct SecondReturns {
    /// In ascending order. Each one's copy follows the previous one's.
    calls: Vec<NodeId>,
    /// The size of the spill area without the copies.
    size: u32,
    word_bytes: u8,
    allocatable: RegSet,
}

impl SecondReturns {
    /// Makes room for the copies in the spill area, if the function has such calls.
    pub fn new(graph: &Graph, allocation: &mut Allocation, order: &[PReg]) -> Option<Self> {
        if !graph.has_call(|call| call.returns_twice) {
            return None;
        }
        let returns_twice =
            |&n: &NodeId| matches!(graph.op(n), Op::Call(id) if graph.call(id).returns_twice);
        let calls: Vec<NodeId> = graph.nodes().filter(returns_twice).collect();
        let word_bytes = graph.function.word.bytes();
        allocation.spill_align = allocation.spill_align.max(word_bytes);
        let size = allocation.spill_size.next_multiple_of(allocation.spill_align);
        allocation.spill_size = size * (1 + calls.len() as u32);
        let allocatable = order.iter().copied().collect();
        Some(SecondReturns { calls, size, word_bytes: word_bytes as u8, allocatable })
    }

    /// If `call` is one of them, the moves that go before it and those that go after it. They pass
    /// through a register that the call clobbers, and that is none of its `operands`.
    pub fn moves(
        &self,
        call: NodeId,
        clobbers: RegSet,
        operands: &[Loc],
    ) -> Option<[Vec<Move>; 2]> {
        let copy = self.size * (1 + self.calls.binary_search(&call).ok()? as u32);
        let used: RegSet = operands.iter().filter_map(|loc| loc.as_reg()).collect();
        let free = (clobbers & self.allocatable & RegSet::class(RegClass::Int)) - used;
        let scratch = Loc::Reg(free.iter().next().expect("some register passes no argument"));
        let moves = |from: u32, to: u32| {
            let words = (0..self.size).step_by(self.word_bytes.into());
            let steps = words
                .flat_map(|at| [(Loc::Spill(from + at), scratch), (scratch, Loc::Spill(to + at))]);
            steps
                .map(|(from, to)| Move { from, to, class: RegClass::Int, size: self.word_bytes })
                .collect()
        };
        Some([moves(0, copy), moves(copy, 0)])
    }
}
