//! The few facts about a node's users that selection needs before it reaches those.

use brine_middle::{Graph, Op};

#[derive(Clone, Copy, Default)]
pub struct Uses {
    /// It is an input of a phi, other than the first value of a loop.
    pub feeds_phi: bool,
    pub has_result: bool,
    /// Whether it is the input of an SExt, and of a ZExt.
    pub is_sign_extended: bool,
    pub is_zero_extended: bool,
    /// For a call, all that is asked of its result is whether it is zero.
    pub is_only_tested: bool,
    /// How many branches have it as their condition.
    pub branches: u8,
}

impl Uses {
    /// Those of each node.
    pub fn survey(graph: &Graph) -> Vec<Uses> {
        let mut all = vec![Uses::default(); graph.node_count()];
        for node in graph.nodes() {
            match graph.op(node) {
                Op::Result(_) => all[graph.input(node, 0).index()].has_result = true,
                Op::SExt => all[graph.input(node, 0).index()].is_sign_extended = true,
                Op::ZExt => all[graph.input(node, 0).index()].is_zero_extended = true,
                Op::If(_) => {
                    let branches = &mut all[graph.input(node, 0).index()].branches;
                    *branches = branches.saturating_add(1);
                }
                Op::Phi => {
                    let entries = usize::from(graph.is_loop_header(graph.block(node)));
                    for input in &graph.inputs(node)[entries..] {
                        all[input.index()].feeds_phi = true;
                    }
                }
                Op::Cmp(cond) if cond.is_equality() => {
                    let (value, zero) = graph.operands(node);
                    if graph.op(value) == Op::Result(0)
                        && graph.use_count(value) == 1
                        && graph.as_const(zero) == Some(0)
                    {
                        all[graph.input(value, 0).index()].is_only_tested = true;
                    }
                }
                _ => {}
            }
        }
        all
    }
}
