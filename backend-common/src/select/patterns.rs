//! Shapes in the graph that every target has a shorter way to compute.

use brine_middle::{Cond, Graph, NodeId, Op};

use super::Selection;
use crate::machine::Instruction;

/// A boolean without its complement, and whether it had one.
pub fn strip_negation(graph: &Graph, node: NodeId) -> (NodeId, bool) {
    match graph.as_op_const(node, Op::Xor) {
        Some((inner, 1)) => (inner, true),
        _ => (node, false),
    }
}

/// Whether a node works on vectors, or is the target's own.
pub fn involves_vectors(graph: &Graph, node: NodeId) -> bool {
    match graph.op(node) {
        Op::Vendor(_) | Op::VendorEffect(_) | Op::Peek(_) => true,
        Op::VolatileLoad(_, ty) => ty.is_vector(),
        _ => {
            let is_vector = |&node: &NodeId| graph.ty(node).is_vector();
            is_vector(&node) || graph.inputs(node).iter().any(is_vector)
        }
    }
}

/// A comparison of integers of two words, each given low word first.
pub struct PairComparison {
    pub lhs: [NodeId; 2],
    pub rhs: [NodeId; 2],
    /// "Less" or "greater or equal", which a subtraction with borrow decides.
    pub cond: Cond,
}

/// Matches `p < q || (p == q && a < b)`, or the same with `a <= b`.
pub fn as_pair_comparison(graph: &Graph, node: NodeId) -> Option<PairComparison> {
    use Cond::{Eq, SGt, SLt, UGe, UGt, ULe, ULt};
    let either_way = |node, op| {
        let operands = (graph.op(node) == op).then(|| graph.operands(node));
        operands.into_iter().flat_map(|(a, b)| [(a, b), (b, a)])
    };
    let as_less = |node| match graph.op(node) {
        _ if graph.inputs(node).first().is_none_or(|&x| graph.ty(x) != graph.function.word) => None,
        Op::Cmp(cond @ (ULt | ULe | SLt)) => {
            Some((cond, graph.input(node, 0), graph.input(node, 1)))
        }
        Op::Cmp(cond @ (UGt | UGe | SGt)) => {
            Some((cond.swapped(), graph.input(node, 1), graph.input(node, 0)))
        }
        _ => None,
    };
    either_way(node, Op::Or).find_map(|(high, tie)| {
        let (cond, p, q) = as_less(high).filter(|&(cond, ..)| cond != ULe)?;
        let is_equal = |node| either_way(node, Op::Cmp(Eq)).any(|operands| operands == (p, q));
        let (_, low) = either_way(tie, Op::And).find(|&(equal, _)| is_equal(equal))?;
        match as_less(low)? {
            (ULt, a, b) => Some(PairComparison { lhs: [a, p], rhs: [b, q], cond }),
            (ULe, a, b) => Some(PairComparison { lhs: [b, q], rhs: [a, p], cond: cond.negated() }),
            _ => None,
        }
    })
}

/// What a shift reads of `amount`, where the hardware takes it modulo `width`.
pub fn strip_shift_amount(graph: &Graph, width: u32, mut amount: NodeId) -> NodeId {
    let needed = u64::from(width - 1);
    for _ in 0..4 {
        amount = match (graph.op(amount), graph.as_op_const(amount, Op::And)) {
            (_, Some((x, mask))) if mask & needed == needed => x,
            (Op::ZExt | Op::Trunc, _) if graph.ty(graph.input(amount, 0)).bits() > 1 => {
                graph.input(amount, 0)
            }
            _ => break,
        };
    }
    amount
}

/// The comparison that holds where a minimum or a maximum is its first operand.
pub fn first_wins(op: Op) -> Cond {
    match op {
        Op::UMin => Cond::ULt,
        Op::UMax => Cond::UGt,
        Op::SMin => Cond::SLt,
        Op::SMax => Cond::SGt,
        _ => unreachable!("{op:?} is neither"),
    }
}

impl<I: Instruction> Selection<'_, I> {
    /// Matches the least or the greatest of three, of which one follows from the same in the iteration
    /// before, as in an edit distance. That one is put last, so that iterations wait for one choice, not
    /// two. No phase could do this, since the order matters to poison.
    pub fn as_extreme_of_three(&self, node: NodeId) -> Option<[NodeId; 3]> {
        let (graph, op) = (self.graph, self.graph.op(node));
        let is_late = |term: NodeId| {
            let source = graph.as_op_const(term, Op::Add).map_or(term, |it| it.0);
            let is_carried =
                graph.op(source) == Op::Phi && graph.is_loop_header(graph.block(source));
            graph.op(if is_carried { graph.input(source, 1) } else { source }) == op
        };
        let (a, b) = graph.operands(node);
        let (inner, outer) = [(a, b), (b, a)].into_iter().find(|it| self.is_sole(it.0, op))?;
        match graph.operands(inner) {
            _ if is_late(outer) => None,
            (late, other) | (other, late) if is_late(late) && !self.is_sole(late, op) => {
                Some([other, outer, late])
            }
            _ => None,
        }
    }
}
