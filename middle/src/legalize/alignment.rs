//! Accesses that are less aligned than the target requires: what can be proved of their addresses,
//! and how to make them of narrower integers. The first piece is the lowest.

use crate::analysis::bits::known_bits;
use crate::ir::*;
use crate::{Builder, RequiredAlignment};

/// How many Offsets are looked through.
const MAX_DEPTH: usize = 8;

/// What an address is a multiple of unless it has poison, which would make an access undefined.
pub fn known_alignment(g: &Graph, mut address: NodeId) -> Align {
    let of_number = |n| Align::new(!known_bits(g, n).zeros);
    let mut of_offsets = Align::new(1 << 63);
    for _ in 0..MAX_DEPTH {
        if g.op(address) != Op::Offset {
            break;
        }
        of_offsets = of_offsets.min(of_number(g.input(address, 1)));
        address = g.input(address, 0);
    }
    of_offsets.min(match g.op(address) {
        Op::Slot(slot) => g.slots()[slot.index()].align,
        Op::Param(position) => match g.function.signature.params[position as usize].passing {
            Passing::ByValue { align, .. } => align,
            _ => g.function.pointers[position as usize].align,
        },
        _ => of_number(address),
    })
}

/// The widest integer in which a `ty` can be accessed at this alignment, unless it can be whole.
#[inline]
pub fn piece_type(required: RequiredAlignment, word: Type, ty: Type, align: Align) -> Option<Type> {
    if align >= required.of(ty) {
        return None;
    }
    [word, Type::I32, Type::I16, Type::I8]
        .into_iter()
        .find(|&piece| ty.bytes().is_multiple_of(piece.bytes()) && align >= required.of(piece))
}

/// Puts a `ty` together from the `piece`s that `load` gives for each offset, in ascending order.
///
/// Shifts by whole bytes and Or keep each byte's poison and provenance to itself.
pub fn load_in_pieces(
    b: &mut Builder,
    ty: Type,
    piece: Type,
    mut load: impl FnMut(&mut Builder, u64) -> NodeId,
) -> NodeId {
    let pieces: Values = offsets(ty, piece).map(|offset| load(b, offset)).collect();
    join(b, ty, &pieces)
}

fn join(b: &mut Builder, ty: Type, pieces: &[NodeId]) -> NodeId {
    let piece = b.ty(pieces[0]);
    let whole = match Type::int(ty.bits()) {
        Some(integer) if ty.bits() <= b.word().bits() => {
            let mut whole = b.resize(pieces[0], integer);
            for (&next, offset) in pieces.iter().zip(offsets(ty, piece)).skip(1) {
                let next = b.resize(next, integer);
                let placed = b.binary_const(Op::Shl, next, 8 * offset);
                whole = b.binary(Op::Or, whole, placed);
            }
            whole
        }
        _ if ty == Type::F64 => {
            let (low, high) = pieces.split_at(pieces.len() / 2);
            let halves = [low, high].map(|half| join(b, Type::I32, half));
            b.node(Op::FromHalves, ty, &halves)
        }
        _ => b.node(Op::Vector, piece.vector(pieces.len() as u16), pieces),
    };
    b.bitcast(whole, ty)
}

/// Gives `store` each `piece` of a value with its offset, in ascending order.
pub fn store_in_pieces(
    b: &mut Builder,
    mut value: NodeId,
    piece: Type,
    mut store: impl FnMut(&mut Builder, u64, NodeId),
) {
    let ty = b.ty(value);
    if ty == Type::F128 {
        value = b.bitcast(value, piece.filling(ty.bytes()));
    }
    for offset in offsets(ty, piece) {
        let part = b.part_of(value, offset, piece).expect("the pieces tile the value");
        store(b, offset, part);
    }
}

fn offsets(ty: Type, piece: Type) -> impl Iterator<Item = u64> {
    (0..ty.bytes().into()).step_by(piece.bytes() as usize)
}
