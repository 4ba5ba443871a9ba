//! The size of a function, in rough machine instructions, as the inliner counts it.

use super::alias::{Object, object_of};
use crate::analysis::fold;
use crate::ir::*;
use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
pub struct Cost {
    pub size: u32,
    /// For each parameter, the accesses through it that vanish if it points to a slot.
    pub accesses: Vec<u32>,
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
        Cost { size: g.nodes().map(|n| weight(g, n)).sum(), accesses, frame }
    }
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

/// The size that is left once constant arguments have folded operators and decided branches.
pub fn size_with_constants(g: &Graph, argument: impl Fn(usize) -> Option<u64>) -> u32 {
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
            Op::Param(position) => argument(position as usize),
            Op::If(_) | Op::Switch(_) => decided(n),
            _ if g.is_pinned(n) && !op.is_division() => None,
            _ => fold::evaluate_node(g, n, |input| values[input.index()]),
        };
        if values[n.index()].is_none() {
            size += weight(g, n);
        }
    }
    size
}
