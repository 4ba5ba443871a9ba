//! Finds an integer that the source assembles from its pieces in memory, such as
//! `p[0] as u16 | (p[1] as u16) << 8`, in either byte order.

use brine_middle::{Graph, NodeId, Op};
use smallvec::{SmallVec, smallvec};

use super::Selection;
use crate::machine::Instruction;

const MOST_PIECES: usize = 8;

/// The one load that does the work of several.
pub struct WideLoad {
    pub address: NodeId,
    pub bytes: u32,
    pub is_big_endian: bool,
}

/// One load within the Or. All three numbers count bytes.
struct Piece {
    address: NodeId,
    offset: i64,
    size: i64,
    /// Where it lands in the result.
    position: i64,
}

/// Matches the Or `node`, if its pieces lie side by side in memory that is unchanged.
pub fn find<I: Instruction>(s: &Selection<I>, node: NodeId) -> Option<WideLoad> {
    let (graph, mut pieces) = (s.graph, pieces(s, node)?);
    pieces.sort_unstable_by_key(|piece| piece.offset);
    let (start, total) = (pieces[0].offset, pieces.iter().map(|piece| piece.size).sum::<i64>());
    let is_little_endian = pieces.iter().all(|p| p.position == p.offset - start);
    let is_big_endian =
        pieces.iter().all(|p| p.size == 1 && p.position == total - 1 - (p.offset - start));
    let is_contiguous = pieces.windows(2).all(|p| p[0].offset + p[0].size == p[1].offset);
    let fits = matches!(total, 2 | 4 | 8) && total <= graph.ty(node).bytes().into();
    let load = WideLoad { address: pieces[0].address, bytes: total as u32, is_big_endian };
    (is_contiguous && fits && (is_little_endian || is_big_endian)).then_some(load)
}

/// The leaves of the Or `node`, if all are loads at constant distances from each other.
fn pieces<I: Instruction>(
    s: &Selection<I>,
    node: NodeId,
) -> Option<SmallVec<[Piece; MOST_PIECES]>> {
    let graph = s.graph;
    let mut pieces = SmallVec::new();
    let mut common_terms = None;
    let mut worklist: SmallVec<[NodeId; MOST_PIECES]> = graph.inputs(node).into();
    while let Some(leaf) = worklist.pop() {
        if s.is_sole(leaf, Op::Or) && pieces.len() + worklist.len() + 2 <= MOST_PIECES {
            worklist.extend_from_slice(graph.inputs(leaf));
            continue;
        }
        let (widened, shift) = graph.as_op_const(leaf, Op::Shl).unwrap_or((leaf, 0));
        let load = s.is_sole(widened, Op::ZExt).then(|| graph.input(widened, 0))?;
        if !s.is_foldable_load(load) || shift % 8 != 0 || shift >= 64 {
            return None;
        }
        let address = graph.input(load, 1);
        let (terms, offset) = terms(graph, address);
        if *common_terms.get_or_insert_with(|| terms.clone()) != terms {
            return None;
        }
        let size = graph.ty(load).bytes().into();
        pieces.push(Piece { address, offset, size, position: shift as i64 / 8 });
    }
    Some(pieces)
}

/// An address as a sum of a few nodes and a small constant.
fn terms(graph: &Graph, address: NodeId) -> (SmallVec<[NodeId; 8]>, i64) {
    let (mut terms, mut offset): (SmallVec<[NodeId; 8]>, _) = (smallvec![address], 0);
    for _ in 0..4 {
        let is_sum = |&term: &NodeId| matches!(graph.op(term), Op::Add | Op::Offset);
        let Some(position) = terms.iter().position(is_sum) else { break };
        let (a, b) = graph.operands(terms.remove(position));
        terms.push(a);
        match graph.as_signed_const(b).filter(|&step| i32::try_from(step).is_ok()) {
            Some(step) => offset += step,
            None => terms.push(b),
        }
    }
    terms.sort_unstable();
    (terms, offset)
}
