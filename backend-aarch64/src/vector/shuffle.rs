//! Shuffles. One of the permuting instructions does if it can, and otherwise a table look-up.

use brine_middle::{Lowering, NodeId, Pick, Type};

use super::Neon;
use crate::inst::Opcode;
use crate::inst::opcodes::*;

/// For each byte of the result, the input and the byte that it comes from, if that matters.
type Bytes = [Option<(NodeId, usize)>; 16];

/// Given a lane of the result and the number of lanes, the lane of the two inputs that it takes.
type Permutation = fn(usize, usize) -> usize;

static PERMUTATIONS: [(&Opcode, Permutation); 6] = [
    (&ZIP1, |lane, lanes| lane / 2 + lane % 2 * lanes),
    (&ZIP2, |lane, lanes| (lane + lanes) / 2 + lane % 2 * lanes),
    (&UZP1, |lane, _| 2 * lane),
    (&UZP2, |lane, _| 2 * lane + 1),
    (&TRN1, |lane, lanes| (lane & !1) + lane % 2 * lanes),
    (&TRN2, |lane, lanes| (lane | 1) + lane % 2 * lanes),
];

pub fn shuffle(l: &mut Lowering, inputs: [NodeId; 2], picks: &[Pick]) -> NodeId {
    let (ty, size) = (l.ty(inputs[0]), 16 / picks.len());
    let bytes: Bytes = std::array::from_fn(|byte| {
        let source = usize::from(picks[byte / size]?) * size + byte % size;
        Some((inputs[source / 16], source % 16))
    });
    let [a, b] = inputs;
    let orders = [[a, a], [b, b], [a, b], [b, a]];
    let found = orders.into_iter().find_map(|inputs| in_one(l, inputs, &bytes));
    let result = found.unwrap_or_else(|| look_up(l, inputs, &bytes));
    l.b.bitcast(result, ty)
}

/// One instruction on these inputs, in this order.
fn in_one(l: &mut Lowering, inputs: [NodeId; 2], bytes: &Bytes) -> Option<NodeId> {
    // Whether each lane of `size` bytes comes from the one that `source` names.
    let is = |size: usize, source: &dyn Fn(usize) -> usize| {
        let expected = |byte: usize| source(byte / size) * size + byte % size;
        (0..16).all(|at| {
            bytes[at].is_none_or(|found| found == (inputs[expected(at) / 16], expected(at) % 16))
        })
    };
    if let Some(start) = (0..16).find(|start| is(1, &|lane| lane + start)) {
        return Some(if start == 0 {
            inputs[0]
        } else {
            l.emit_with(&EXT, Type::I8.filling(16), &inputs, start)
        });
    }
    for lane in [Type::I64, Type::I32, Type::I16, Type::I8] {
        let (ty, size) = (lane.filling(16), lane.bytes() as usize);
        let lanes = 16 / size;
        if let Some(lane) = (0..lanes).find(|&lane| is(size, &|_| lane)) {
            return Some(l.emit_with(&DUP, ty, &inputs[..1], lane));
        }
        if let Some((opcode, _)) =
            PERMUTATIONS.iter().find(|(_, source)| is(size, &|lane| source(lane, lanes)))
        {
            return Some(l.emit(*opcode, ty, &inputs));
        }
        for (opcode, group) in [(&REV64, 8), (&REV32, 4), (&REV16_V, 2)] {
            if group > size && is(size, &|lane| lane ^ (group / size - 1)) {
                return Some(l.emit(opcode, ty, &inputs[..1]));
            }
        }
        let moved = (0..16).find_map(|at| {
            Some((at / size, bytes[at].filter(|&found| found != (inputs[0], at))?.1 / size))
        });
        if let Some((to, from)) = moved
            .filter(|&(to, from)| is(size, &|lane| if lane == to { lanes + from } else { lane }))
        {
            return Some(l.emit_with(&INS, ty, &inputs, from << 4 | to));
        }
    }
    None
}

fn look_up(l: &mut Lowering, [a, b]: [NodeId; 2], bytes: &Bytes) -> NodeId {
    const OUT_OF_RANGE: u64 = 0xFF;
    let ty = Type::I8.filling(16);
    let mut result = None;
    for table in [Some(a), Some(b).filter(|&b| b != a)].into_iter().flatten() {
        let indices = bytes
            .map(|source| source.filter(|source| source.0 == table).map(|source| source.1 as u64));
        if indices.iter().any(Option::is_some) {
            let indices =
                l.b.constant_lanes(ty, &indices.map(|index| index.or(Some(OUT_OF_RANGE))));
            result = Some(match result {
                None => l.emit(&TBL, ty, &[table, indices]),
                Some(others) => l.emit(&TBX, ty, &[others, table, indices]),
            });
        }
    }
    result.expect("a shuffle that picks nothing matches any instruction")
}
