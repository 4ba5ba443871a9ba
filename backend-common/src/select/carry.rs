//! Finds the upper words of wide sums and differences, which take in a carry or a borrow.

use brine_middle::{Checked, Cond, NodeId, Op, Type};

use super::Selection;
use crate::machine::Instruction;

/// `x + y + carry` or `x - y - carry`. Without a `y`, that is zero.
pub struct WithCarry {
    pub x: NodeId,
    pub y: Option<NodeId>,
    /// A boolean for which [`Selection::is_carry`] holds.
    pub carry: NodeId,
}

/// A middle word of a wide sum or difference: `x + y + bit` or `x - y - bit`, and its own carry.
pub struct FullAdder {
    pub x: NodeId,
    pub y: NodeId,
    /// An integer that is zero or one.
    pub bit: NodeId,
    /// The Or of the carries of the two steps.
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
            // In a chain of wide sums, each carry stays with the words that it belongs to.
            let is_carry = |term| self.as_carry(term).is_some();
            let is_whole =
                |x, carry| is_carry(carry) && (self.is_sole(x, Op::Add) || is_carry(other));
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

    /// Matches the addition or subtraction `node`, if its carry is computed nearby.
    pub fn as_full_adder(&self, node: NodeId) -> Option<FullAdder> {
        let (graph, op) = (self.graph, self.graph.op(node));
        let orders = |(a, b)| [(a, b), (b, a)].into_iter().take(1 + usize::from(op == Op::Add));
        orders(graph.operands(node)).find_map(|(first, third)| {
            let (x, second) = (graph.op(first) == op).then(|| graph.operands(first))?;
            let is_bit = |term| !graph.is_constant(term) && self.is_bit(term, 5);
            let (x, y, bit) = match [third, second, x].map(is_bit) {
                [true, ..] => (x, second, third),
                [_, true, _] => (x, third, second),
                [_, _, true] if op == Op::Add => (second, third, x),
                _ => return None,
            };
            let joins_carries = |&either: &NodeId| {
                graph.op(either) == Op::Or && {
                    let (a, b) = graph.operands(either);
                    [(a, b), (b, a)]
                        .iter()
                        .any(|it| self.is_carry_of(first, it.0) && self.is_carry_of(node, it.1))
                }
            };
            Some(FullAdder { x, y, bit, carry: self.nearby().find(joins_carries)? })
        })
    }

    /// Whether the boolean `carry` says that the unsigned sum or difference `node` has wrapped.
    fn is_carry_of(&self, node: NodeId, carry: NodeId) -> bool {
        let graph = self.graph;
        let (a, b) = graph.operands(node);
        let (less, greater) = match (graph.op(carry), graph.inputs(carry)) {
            (Op::Overflows(Checked::UAdd), &[x, y]) => {
                return graph.op(node) == Op::Add && [(a, b), (b, a)].contains(&(x, y));
            }
            (Op::Cmp(Cond::ULt), &[less, greater]) | (Op::Cmp(Cond::UGt), &[greater, less]) => {
                (less, greater)
            }
            _ => return false,
        };
        match graph.op(node) {
            Op::Add => less == node && [a, b].contains(&greater),
            _ => (less, greater) == (a, b),
        }
    }

    /// Whether an integer is a zero extension of a boolean, here or in the iteration before.
    fn is_bit(&self, node: NodeId, depth: u32) -> bool {
        let graph = self.graph;
        match graph.op(node) {
            _ if graph.ty(node) == Type::I1 => true,
            Op::Const(value) => value <= 1,
            Op::ZExt | Op::Phi if depth > 0 && graph.inputs(node).len() <= 3 => {
                graph.inputs(node).iter().all(|&input| self.is_bit(input, depth - 1))
            }
            _ => false,
        }
    }
}
