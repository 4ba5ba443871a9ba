//! Many masks and shifts that move bits within each byte, as `reverse_bits` does, are a look-up for
//! each half of the byte.

use brine_middle::builder::LaneBits;
use brine_middle::{Graph, Lowering, NodeId, Op, Type};

use super::Emit;
use super::instructions::Instruction::pshufb;
use crate::features::Feature;

/// Each merge takes about five instructions, and the look-ups take six in all.
const FEWEST_MERGES: u32 = 2;
const MAX_DEPTH: u32 = 9;

pub fn moved_bits(l: &mut Lowering, node: NodeId) -> Option<NodeId> {
    let moves = l.has(Feature::Ssse3).then(|| BitMoves::of(l.old, node, MAX_DEPTH))??;
    let from = |bit: usize| moves.sources[bit].map(usize::from);
    let repeats = |bit: usize| from(bit) == from(bit % 8).map(|it| it + bit / 8 * 8);
    if moves.merges < FEWEST_MERGES
        || !(0..l.old.ty(node).lane_bits() as usize).all(repeats)
        || (0..8).any(|bit| from(bit) >= Some(8))
    {
        return None;
    }
    let moved = |byte: u64| (0..8).filter_map(|to| Some((byte >> from(to)? & 1) << to)).sum();
    let input = l.copy_of(moves.input);
    let x = l.as_lanes(input, Type::I8);
    let bytes = l.ty(x);
    let halves = [(0, l.binary_const(Op::And, x, 15)), (4, l.binary_const(Op::LShr, x, 4))];
    let [low, high] = halves.map(|(shift, half)| {
        let table = (0..u64::from(bytes.lanes())).map(|at| Some(moved((at % 16) << shift)));
        let table = l.b.constant_lanes(bytes, &table.collect::<LaneBits>());
        l.emit(pshufb, bytes, &[table, half])
    });
    let (both, ty) = (l.binary(Op::Or, low?, high?), l.ty(input));
    Some(l.b.bitcast(both, ty))
}

/// A lane in which each bit is zero, or a bit of the same lane of `input`.
#[derive(Clone, Copy)]
struct BitMoves {
    input: NodeId,
    sources: [Option<u8>; 64],
    /// The most `Or`s on a path from the input.
    merges: u32,
}

impl BitMoves {
    fn of(g: &Graph, node: NodeId, depth: u32) -> Option<BitMoves> {
        let bits = g.ty(node).lane_bits() as usize;
        let operand = |position| BitMoves::of(g, g.input(node, position), depth.checked_sub(1)?);
        match g.op(node) {
            op @ (Op::And | Op::Shl | Op::LShr) => {
                let (constant, x) = (g.as_op_splat(node, op)?.1 as usize, operand(0)?);
                let from = |bit: usize| match op {
                    _ if bit >= bits => None,
                    Op::And => (constant >> bit & 1 == 1).then_some(bit),
                    Op::Shl => bit.checked_sub(constant),
                    _ => bit.checked_add(constant).filter(|&from| from < bits),
                };
                Some(BitMoves { sources: std::array::from_fn(|bit| x.sources[from(bit)?]), ..x })
            }
            Op::Or => {
                let (a, b) = (operand(0)?, operand(1)?);
                let overlap = a.sources.iter().zip(b.sources).any(|it| it.0.and(it.1).is_some());
                let sources = std::array::from_fn(|bit| a.sources[bit].or(b.sources[bit]));
                let merges = a.merges.max(b.merges) + 1;
                (a.input == b.input && !overlap).then_some(BitMoves { sources, merges, ..a })
            }
            _ => {
                let sources = std::array::from_fn(|bit| (bit < bits).then_some(bit as u8));
                Some(BitMoves { input: node, sources, merges: 0 })
            }
        }
    }
}
