//! The size of a function, in rough machine instructions, as the inliner counts it.

use super::alias::{Object, object_of};
use crate::analysis::fold;
use crate::ir::*;
use serde::{Deserialize, Serialize};

/// In the unit of [`space`]: a call without its arguments, and the making of a symbol's address.
const CALL_SPACE: u32 = 2;
const ADDRESS_SPACE: u32 = 2;
/// A smaller function is inlined anyway, and a bigger one never.
const STEERED_SIZES: std::ops::Range<u32> = 50..1000;

#[derive(Debug, Serialize, Deserialize)]
pub struct Cost {
    pub size: u32,
    /// The same without cold blocks, if a profile has seen the function.
    pub warm_size: u32,
    /// For each parameter, the accesses through it that vanish if it points to a slot.
    pub accesses: Vec<u32>,
    /// The parameters through which a loop reads a fixed place or its stride, or that are its stride.
    pub steer_loops: ArgSet,
    /// The bytes of stack that its slots take, before any sharing.
    pub frame: u64,
}

impl Cost {
    pub fn new(g: &Graph) -> Cost {
        let mut accesses = vec![0; g.function.signature.params.len()];
        for n in g.nodes() {
            let addresses = match g.op(n) {
                Op::Load(_) | Op::Store(_) | Op::Fill(_) => &g.inputs(n)[1..2],
                Op::Copy(_) => &g.inputs(n)[1..3],
                _ => continue,
            };
            for &address in addresses {
                if let Object::Param(position) = object_of(g, address) {
                    accesses[position as usize] += 1;
                }
            }
        }
        let frame = g.slots().iter().fold(0u64, |sum, slot| sum.saturating_add(slot.size));
        let size = match g.function.opt_level.is_for_size() {
            true => g.nodes().map(|n| space(g, n)).sum(),
            false => g.nodes().map(|n| weight(g, n)).sum(),
        };
        let warm = || g.nodes().filter(|&n| !g.frequencies().is_cold(g.block(n)));
        let warm_size = g.function.heat.map_or(size, |_| warm().map(|n| weight(g, n)).sum());
        let steer_loops = match STEERED_SIZES.contains(&size) {
            true => steering_parameters(g),
            false => ArgSet::default(),
        };
        Cost { size, warm_size, accesses, steer_loops, frame }
    }
}

/// That is how a loop sees what a closure has captured, and the size of `chunks` or `step_by`.
fn steering_parameters(g: &Graph) -> ArgSet {
    let mut steering = ArgSet::default();
    if g.function.opt_level.is_for_size() || !g.blocks().any(|block| g.is_loop_header(block)) {
        return steering;
    }
    for it in g.innermost_loops().filter(|it| !g.frequencies().is_cold(it.header)) {
        let loads = it.nodes.iter().filter(|&&n| matches!(g.op(n), Op::Load(_)));
        let steps = it.variables().filter_map(|phi| it.induction().increment(phi));
        for mut n in loads.copied().chain(steps) {
            while matches!(g.op(n), Op::Load(_) | Op::Offset | Op::Shl | Op::Mul) {
                match (g.op(n), g.operands(n)) {
                    (Op::Load(_), (_, address)) => n = address,
                    (_, (x, constant)) if g.as_const(constant).is_some() => n = x,
                    _ => break,
                }
            }
            if let Op::Param(position) = g.op(n) {
                steering.insert(position as usize);
            }
        }
    }
    steering
}

pub fn weight(g: &Graph, n: NodeId) -> u32 {
    match g.op(n) {
        Op::Call(_) | Op::Invoke(..) => call_weight(g.arguments(n).len()),
        Op::Switch(table) => 2 + g.switch(table).cases.len().min(64) as u32 / 2,
        Op::Copy(_) | Op::Move(_) | Op::Fill(_) => 3,
        Op::Offset => u32::from(g.as_const(g.input(n, 1)).is_none()),
        Op::Param(_) | Op::Result(_) | Op::Exception | Op::EntryMemory | Op::Phi => 0,
        Op::Jump(_) | Op::Return | Op::Resume | Op::Unreachable => 0,
        Op::Trunc | Op::ZExt | Op::Bitcast | Op::Freeze | Op::FromExposed => 0,
        op if op.is_head() || op.is_hint() || op.is_marker() || g.is_constant(n) => 0,
        _ => 1,
    }
}

pub fn call_weight(arguments: usize) -> u32 {
    3 + arguments as u32
}

/// A node's weight where size is the aim. It also counts what takes room but little time: jumps,
/// moves, and the making of constants. The unit is one short instruction.
pub fn space(g: &Graph, n: NodeId) -> u32 {
    let (op, inputs) = (g.op(n), g.inputs(n));
    let own = match op {
        Op::Call(_) | Op::Invoke(..) => {
            let arguments = g.arguments(n).iter().filter(|&&it| g.op(it) != Op::Undef);
            return CALL_SPACE + arguments.map(|&it| constant_space(g, it).max(1)).sum::<u32>();
        }
        Op::Phi if g.ty(n).is_value() => inputs.len() as u32 / 2,
        Op::Jump(position) => u32::from(position > 0),
        Op::Store(_) => 1 + u32::from(g.as_const(inputs[2]).is_some()),
        Op::Copy(_) | Op::Move(_) | Op::Fill(_) => 4,
        Op::Select => 2,
        _ if op.is_hint() || g.is_constant(n) => return 0,
        _ => weight(g, n),
    };
    own + inputs.iter().map(|&input| constant_space(g, input)).sum::<u32>()
}

/// What it takes to make a value, if that is a constant which no instruction could hold.
fn constant_space(g: &Graph, n: NodeId) -> u32 {
    match g.op(g.split_address(n).0) {
        Op::Address(_) | Op::WeakAddress(_) => ADDRESS_SPACE,
        Op::Const(bits) if g.ty(n).is_int() => u32::from(g.ty(n).signed(bits).unsigned_abs() > 255),
        _ => 0,
    }
}

/// For [`fits_with_constants`]: the constant that `call` passes to a parameter of `callee`.
pub fn constant_argument(g: &Graph, call: NodeId, callee: &Graph, n: NodeId) -> Option<u64> {
    let Op::Param(position) = callee.op(n) else { return None };
    g.as_const(g.arguments(call)[position as usize])
}

/// Whether at most `limit` is left once constants have folded operators and decided branches. `known` gives
/// those of parameters and of loads.
pub fn fits_with_constants(
    g: &Graph,
    limit: u32,
    weight: impl Fn(&Graph, NodeId) -> u32,
    known: impl Fn(NodeId) -> Option<u64>,
) -> bool {
    let mut values: Vec<Option<u64>> = vec![None; g.node_count()];
    let mut reached = vec![false; g.block_count()];
    let mut size = 0;
    for n in g.nodes() {
        let (op, block, inputs) = (g.op(n), g.block(n), g.inputs(n));
        let decided = |terminator: NodeId| values[g.inputs(terminator).first()?.index()];
        if op.is_head() {
            let mut edges = inputs.iter().filter(|&&edge| reached[g.block(edge).index()]);
            reached[block.index()] = match op {
                Op::Proj(number) => edges.any(|&branch| {
                    decided(branch)
                        .is_none_or(|value| g.successor_for(branch, value) == Some(number))
                }),
                _ => op == Op::Start || edges.next().is_some(),
            };
        }
        if !reached[block.index()] {
            continue;
        }
        values[n.index()] = match op {
            Op::Const(bits) => Some(bits),
            Op::Param(_) => known(n),
            Op::Load(_) if g.ty(n).is_int() => known(n),
            Op::Phi if !g.is_loop_header(block) => {
                let edges =
                    g.predecessors(block).zip(inputs).filter(|edge| reached[edge.0.index()]);
                edges
                    .map(|edge| values[edge.1.index()])
                    .reduce(|a, b| a.filter(|_| a == b))
                    .flatten()
            }
            Op::If(_) | Op::Switch(_) => decided(n),
            _ if g.is_pinned(n) && !op.is_division() => None,
            _ => fold::evaluate_node(g, n, |input| values[input.index()]),
        };
        if values[n.index()].is_none() {
            size += weight(g, n);
        }
        if size > limit {
            return false;
        }
    }
    true
}
