//! Two-way branches. A combination of comparisons becomes a branch on each.

use brine_middle::{Cond, NodeId, Op};

use super::patterns::{as_pair_comparison, strip_negation};
use super::{Select, Selection};
use crate::machine::{Block, Instruction, Reg};

/// How many levels of And and Or are turned into separate branches.
const SHORT_CIRCUIT_DEPTH: u32 = 3;

type Test<'a, S> = <<S as Select<'a>>::Inst as Instruction>::Test;

/// The instructions that branches and switches are made of. Registers are zero-extended.
pub trait Branches<'a>: Select<'a> {
    /// Whether the emitter puts jump tables into the code, so that none is in the read-only data.
    const HAS_TABLES_IN_CODE: bool = false;

    /// A switch that needs a longer table is halved first.
    const MOST_TABLE_ENTRIES: u64 = u64::MAX;

    /// Ends the block with a branch to the first target if the `I1` `condition` is true, and else
    /// to the second.
    fn branch(&mut self, condition: NodeId, to: [Block; 2]);

    /// Prepares an unsigned comparison of a value of at most `bits` with a constant.
    fn test_constant(&mut self, x: Reg, bits: u32, cond: Cond, constant: u64) -> Test<'a, Self>;

    /// Prepares a test of whether the word `mask` has the bit at `position`.
    fn test_member(&mut self, mask: u64, position: Reg) -> Test<'a, Self>;

    /// `x - constant`, wrapped at `bits` or at any greater width that comparisons use too.
    fn subtract_constant(&mut self, x: Reg, bits: u32, constant: u64) -> Reg;

    /// Adds the operands of a jump through the table at this offset in the read-only data.
    fn add_table_operands(&mut self, offset: u32, index: Reg);
}

/// Within a short circuit, several branches share each target.
pub fn branch_on<'a>(s: &mut impl Branches<'a>, condition: NodeId, to: [Block; 2], depth: u32) {
    let graph = s.graph;
    let (condition, is_negated) = strip_negation(graph, condition);
    let [taken, otherwise] = if is_negated { [to[1], to[0]] } else { to };
    if depth < SHORT_CIRCUIT_DEPTH && s.is_short_circuit(condition) {
        let (first, second) = graph.operands(condition);
        let next = s.continuation(0.75);
        let is_and = graph.op(condition) == Op::And;
        branch_on(s, first, if is_and { [next, otherwise] } else { [taken, next] }, depth + 1);
        s.begin(next);
        return branch_on(s, second, [taken, otherwise], depth + 1);
    }
    let to = [taken, otherwise].map(|target| if depth > 0 { s.edge(target) } else { target });
    s.branch(condition, to);
}

impl<I: Instruction> Selection<'_, I> {
    /// Whether `node` combines two comparisons that exist only for this branch.
    fn is_short_circuit(&self, node: NodeId) -> bool {
        let graph = self.graph;
        let is_test = |node| {
            let (node, _) = strip_negation(graph, node);
            matches!(graph.op(node), Op::Cmp(_) | Op::FCmp(_) | Op::And | Op::Or)
                && self.is_in_this_block(node)
        };
        matches!(graph.op(node), Op::And | Op::Or)
            && graph.use_count(node) == 1
            && self.is_in_this_block(node)
            && graph.inputs(node).iter().copied().all(is_test)
            && as_pair_comparison(graph, node).is_none()
    }
}
