//! Finds the upper words of wide sums and differences, which take in a carry or a borrow.

use brine_middle::{Checked, Cond, NodeId, Op};

use super::Selection;
use crate::machine::Instruction;

/// `x + y + carry` or `x - y - carry`. Without a `y`, that is zero.
pub struct WithCarry {
    pub x: NodeId,
    pub y: Option<NodeId>,
    /// A boolean for which [`Selection::is_carry`] holds.
    pub carry: NodeId,
}

impl<I: Instruction> Selection<'_, I> {
    /// Whether the boolean `node` is the carry of an addition or the borrow of a subtraction.
    pub fn is_carry(&self, node: NodeId) -> bool {
        matches!(self.graph.op(node), Op::Overflows(Checked::UAdd) | Op::Cmp(Cond::ULt | Cond::UGt))
            && self.is_in_this_block(node)
    }

    /// Matches the zero extension of such a boolean.
    fn as_carry(&self, node: NodeId) -> Option<NodeId> {
        let boolean = self.is_sole(node, Op::ZExt).then(|| self.graph.input(node, 0))?;
        self.is_carry(boolean).then_some(boolean)
    }

    /// Matches the addition `node`, in any association.
    pub fn as_sum_with_carry(&self, node: NodeId) -> Option<WithCarry> {
        let graph = self.graph;
        let (a, b) = graph.operands(node);
        [(a, b), (b, a)].into_iter().find_map(|(sum, other)| {
            let terms = self.is_sole(sum, Op::Add).then(|| graph.operands(sum));
            // In a chain of wide sums, each carry stays with the two words that it belongs to.
            let is_whole = |x, carry| self.is_sole(x, Op::Add) && self.as_carry(carry).is_some();
            let terms = terms.filter(|&(x, y)| !is_whole(x, y) && !is_whole(y, x));
            match (terms, self.as_carry(other)) {
                (Some((x, y)), Some(carry)) => Some(WithCarry { x, y: Some(y), carry }),
                (None, Some(carry)) => Some(WithCarry { x: sum, y: None, carry }),
                (Some((x, y)), None) => [(x, y), (y, x)].into_iter().find_map(|(x, carry)| {
                    Some(WithCarry { x, y: Some(other), carry: self.as_carry(carry)? })
                }),
                (None, None) => None,
            }
        })
    }

    /// Matches the subtraction `node`.
    pub fn as_difference_with_borrow(&self, node: NodeId) -> Option<WithCarry> {
        let (a, b) = self.graph.operands(node);
        let inner = self.is_sole(a, Op::Sub).then(|| self.graph.operands(a));
        if let Some(carry) = self.as_carry(b) {
            let (x, y) = inner.map_or((a, None), |(x, y)| (x, Some(y)));
            return Some(WithCarry { x, y, carry });
        }
        let (x, borrow) = inner?;
        Some(WithCarry { x, y: Some(b), carry: self.as_carry(borrow)? })
    }
}
