//! Replaces a branch that only chooses between cheap values by Selects.

use super::fold_branches::{as_diamond, flatten_diamond};
use crate::ir::*;
use crate::phase::{Context, Copier, RWPhase, Rewrite, rebuild};

pub struct IfConvert;

/// The most instructions that then run on both paths, the Selects included.
const BUDGET: u32 = 6;

impl RWPhase for IfConvert {
    const NAME: &'static str = "if-convert";

    fn rewrite(&self, graph: &Graph, context: &Context) -> Option<Graph> {
        let chosen: Vec<bool> =
            graph.blocks().map(|block| is_cheap_diamond(graph, block)).collect();
        chosen.contains(&true).then(|| rebuild(graph, context, |_| Converter { chosen }).0)
    }
}

fn is_cheap_diamond(g: &Graph, block: BlockId) -> bool {
    // A branch with a hint is one that the processor will predict.
    let Some(pairs) =
        as_diamond(g, block).filter(|_| g.op(g.terminator(block)) == Op::If(Likelihood::Unknown))
    else {
        return false;
    };
    let costs = pairs.filter(|(a, b)| a != b).map(|(a, b)| match g.ty(a).is_int() {
        true => 2 + speculation_cost(g, a, 3) + speculation_cost(g, b, 3),
        false => BUDGET + 1,
    });
    costs.sum::<u32>() <= BUDGET
}

/// The work that is done only for the sake of one use of `n`.
fn speculation_cost(g: &Graph, n: NodeId, depth: u32) -> u32 {
    match g.op(n) {
        _ if g.is_pinned(n) || g.is_constant(n) || g.use_count(n) > 1 => 0,
        op if depth == 0
            || op.is_division()
            || !g.ty(g.inputs(n).first().copied().unwrap_or(n)).is_int() =>
        {
            BUDGET
        }
        _ => {
            1 + g.inputs(n).iter().map(|&input| speculation_cost(g, input, depth - 1)).sum::<u32>()
        }
    }
}

struct Converter {
    chosen: Vec<bool>,
}

impl Rewrite for Converter {
    fn terminator(&mut self, copier: &mut Copier, block: BlockId) {
        if self.chosen[block.index()] {
            flatten_diamond(copier, block)
        } else {
            copier.copy_terminator(block, self)
        }
    }
}
