//! If-conversion: replaces a branch that only chooses between cheap values by Selects.

use crate::Costs;
use crate::analysis::cost::weight;
use crate::ir::*;
use crate::phase_man::{Context, RWPhase};
use crate::rewrite::diamonds::{Ladder, as_diamond, flatten_diamond};
use crate::rewrite::{Copier, Rewrite, rebuild};
use rustc_hash::FxHashMap;

pub struct IfConvert;

impl RWPhase for IfConvert {
    const NAME: &'static str = "if-convert";

    fn rewrite(&self, graph: &Graph, context: &Context) -> Option<Graph> {
        let costs = context.costs(graph);
        let shapes: FxHashMap<_, _> = graph
            .blocks()
            .filter_map(|block| Some((block, cheap_shape(graph, costs, block)?)))
            .collect();
        (!shapes.is_empty()).then(|| rebuild(graph, context, |_| Converter { shapes }).0)
    }
}

enum Shape {
    Diamond,
    /// Becomes a diamond, for the next round.
    Ladder(Ladder),
}

fn cheap_shape(g: &Graph, costs: Costs, block: BlockId) -> Option<Shape> {
    // The most instructions that may then run on both paths, the Selects included.
    let budget = u32::from(costs.branch);
    let is_open = |block| matches!(g.op(g.terminator(block)), Op::If(it) if !it.is_lopsided());
    if !is_open(block) {
        return None;
    } else if let Some(pairs) = as_diamond(g, block) {
        let is_cheap = selection_cost(g, costs, block, pairs.clone()) <= budget;
        let delays = || delays_loop(g, block, pairs) || costs.speculates && delays_load(g, block);
        return (is_cheap && !delays()).then_some(Shape::Diamond);
    }
    let ladder = Ladder::at(g, block)?;
    let second = ladder.second(g, block);
    let test = speculation_cost(g, costs, g.input(g.terminator(second), 0), 3);
    let is_cheap =
        is_open(second) && test + selection_cost(g, costs, block, as_diamond(g, second)?) <= budget;
    is_cheap.then_some(Shape::Ladder(ladder))
}

/// Whether one arm keeps a loop's variable, from which the condition takes several steps to compute.
/// That is a search for a record, which seldom falls. With a Select, every iteration would wait for
/// those steps.
fn delays_loop(g: &Graph, block: BlockId, pairs: impl Iterator<Item = (NodeId, NodeId)>) -> bool {
    const LONG: u32 = 3;
    fn steps(g: &Graph, from: NodeId, to: NodeId, depth: u32) -> Option<u32> {
        if from == to {
            return Some(0);
        }
        let inputs = g.inputs(to).iter().filter(|_| depth > 0 && !g.is_pinned(to));
        Some(inputs.filter_map(|&input| steps(g, from, input, depth - 1)).max()? + weight(g, to))
    }
    let condition = g.input(g.terminator(block), 0);
    let mut kept = pairs.filter(|(a, b)| a != b).flat_map(|(a, b)| [a, b]);
    kept.any(|n| {
        g.op(n) == Op::Phi
            && g.is_loop_header(g.block(n))
            && steps(g, n, condition, 6).is_some_and(|steps| steps >= LONG)
    })
}

/// Whether the branch chooses where the loop's next iteration loads its condition from, as in a binary
/// search or a merge. A processor that guesses the branch starts that load at once, where a Select
/// would make each load wait for the one before.
fn delays_load(g: &Graph, block: BlockId) -> bool {
    const DEPTH: u32 = 6;
    /// Whether `n` is computed from a node that is `wanted`, without memory or another iteration.
    fn derives(g: &Graph, n: NodeId, depth: u32, wanted: &dyn Fn(NodeId) -> bool) -> bool {
        let is_open = !g.is_pinned(n) || g.op(n) == Op::Phi && !g.is_loop_header(g.block(n));
        let mut inputs = g.inputs(n).iter().take(3).filter(|_| is_open && depth > 0);
        wanted(n) || inputs.any(|&input| derives(g, input, depth - 1, wanted))
    }
    let Some(header) = g.loops().header(block).filter(|_| !g.function.opt_level.is_for_size())
    else {
        return false;
    };
    let arms = g.successors(block);
    let join = g.successors(arms[0])[0];
    let [left, right] = [0, 1].map(|arm| g.passed_values(arms[arm]));
    let phis = g.phis(join).iter().filter(|&&phi| g.ty(phi).is_value());
    let chosen = phis.zip(left.zip(right)).filter(|(_, (a, b))| a != b);
    let chosen: Values = chosen.map(|(&phi, _)| phi).collect();
    let is_chosen = |n: NodeId| chosen.contains(&n);
    let is_steered = |n: NodeId| {
        (g.op(n), g.block(n)) == (Op::Phi, header)
            && (is_chosen(n) || g.inputs(n)[1..].iter().any(|&it| derives(g, it, 3, &is_chosen)))
    };
    let is_steered_load =
        |n: NodeId| matches!(g.op(n), Op::Load(_)) && derives(g, g.input(n, 1), DEPTH, &is_steered);
    derives(g, g.input(g.terminator(block), 0), 3, &is_steered_load)
}

/// `block` ends in the first If that is to go.
fn selection_cost(
    g: &Graph,
    costs: Costs,
    block: BlockId,
    pairs: impl Iterator<Item = (NodeId, NodeId)>,
) -> u32 {
    // Some targets choose between floats without a branch only by the mask that comparing floats
    // of the same type gives.
    let condition = g.input(g.terminator(block), 0);
    let compared = matches!(g.op(condition), Op::FCmp(_)).then(|| g.ty(g.input(condition, 0)));
    let has_select = |ty: Type| ty.is_int() || compared == Some(ty);
    let each = pairs.filter(|(a, b)| a != b).map(|(a, b)| match has_select(g.ty(a)) {
        true => {
            u32::from(costs.select)
                + speculation_cost(g, costs, a, 3)
                + speculation_cost(g, costs, b, 3)
        }
        false => u32::from(costs.branch) + 1,
    });
    each.sum()
}

/// The work that is done only for the sake of one use of `n`.
fn speculation_cost(g: &Graph, costs: Costs, n: NodeId, depth: u32) -> u32 {
    match g.op(n) {
        _ if g.is_pinned(n) || g.is_constant(n) || g.use_count(n) > 1 => 0,
        _ if depth == 0 || !is_quick(g, n) => costs.branch.into(),
        _ => {
            1 + g
                .inputs(n)
                .iter()
                .map(|&input| speculation_cost(g, costs, input, depth - 1))
                .sum::<u32>()
        }
    }
}

fn is_quick(g: &Graph, n: NodeId) -> bool {
    let operand = g.ty(g.inputs(n).first().copied().unwrap_or(n));
    match g.op(n) {
        Op::FAdd | Op::FSub | Op::FMul | Op::FNeg | Op::FAbs | Op::FCmp(_) => !operand.is_vector(),
        op => !op.is_division() && operand.is_int(),
    }
}

struct Converter {
    shapes: FxHashMap<BlockId, Shape>,
}

impl Rewrite for Converter {
    fn terminator(&mut self, copier: &mut Copier, block: BlockId) {
        match self.shapes.get(&block) {
            None => copier.copy_terminator(block, self),
            Some(Shape::Diamond) => flatten_diamond(copier, block),
            Some(Shape::Ladder(ladder)) => ladder.flatten(copier, block),
        }
    }
}
