//! Runs one iteration of an innermost loop as far as it depends only on constants.

use super::fold;
use super::loops::Loop;
use crate::ir::*;
use smallvec::SmallVec;

/// The phis whose values are constants in one iteration.
pub type Constants = SmallVec<[(NodeId, u64); 4]>;

/// How many operators deep a value is worked out.
const MAX_DEPTH: u32 = 3;

pub struct Iteration {
    /// The header's constants in the next iteration, unless no path comes round.
    pub next: Option<Constants>,
    pub decides_branch: bool,
}

pub fn first_constants(it: &Loop) -> Constants {
    it.variables().filter_map(|phi| Some((phi, it.g.as_const(it.g.input(phi, 0))?))).collect()
}

impl Iteration {
    /// It takes both arms of any branch that the header's `known` phis do not decide.
    pub fn run(it: &Loop, mut known: Constants) -> Iteration {
        let g = it.g;
        let mut reached: SmallVec<[BlockId; 16]> = SmallVec::from_slice(&[it.header]);
        let mut decides_branch = false;
        for &block in &it.blocks[1..] {
            let source = g.predecessors(block).find(|it| reached.binary_search(it).is_ok());
            let Some(from) = source else { continue };
            if let Op::If(_) = g.op(g.terminator(from))
                && let Some(holds) = value(g, g.input(g.terminator(from), 0), &known, MAX_DEPTH)
            {
                decides_branch = true;
                if g.successors(from)[usize::from(holds == 0)] != block {
                    continue;
                }
            }
            known.extend(merged(g, block, &reached, &known));
            reached.push(block);
        }
        let comes_round =
            g.predecessors(it.header).any(|from| reached.binary_search(&from).is_ok());
        let next = comes_round.then(|| merged(g, it.header, &reached, &known));
        Iteration { next, decides_branch }
    }
}

/// The phis of a block that get one constant on all the edges from the blocks that have run.
fn merged(g: &Graph, block: BlockId, reached: &[BlockId], known: &Constants) -> Constants {
    let agreed = |&phi: &NodeId| {
        let edges = g.predecessors(block).zip(g.inputs(phi));
        let taken = edges.filter(|(from, _)| reached.binary_search(from).is_ok());
        let mut values = taken.map(|(_, &input)| value(g, input, known, MAX_DEPTH));
        let first = values.next()??;
        values.all(|other| other == Some(first)).then_some((phi, first))
    };
    g.phis(block).iter().filter_map(agreed).collect()
}

fn value(g: &Graph, n: NodeId, known: &Constants, depth: u32) -> Option<u64> {
    match g.op(n) {
        Op::Const(bits) => Some(bits),
        Op::Phi => known.iter().find(|it| it.0 == n).map(|it| it.1),
        _ if depth == 0 || g.is_pinned(n) => None,
        _ => fold::evaluate_node(g, n, |input| value(g, input, known, depth - 1)),
    }
}
