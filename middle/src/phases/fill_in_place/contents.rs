//! Describes what a temporary holds when it is copied, as a short list of writes to repeat.
//!
//! Every write to the slot must dominate the copy. It is at a constant offset, or else in a loop with
//! a constant trip count, whose exit dominates the copy, and in which it stores an invariant to each
//! element of an array. Each write then covers the same bytes whenever it runs. And the last runs of
//! the writes came in the order of dominance, after the last definitions of their values: otherwise
//! some path would reach the copy without passing one of them.

use super::{MAX_USES, Temporary};
use crate::analysis::induction::Induction;
use crate::ir::*;
use rustc_hash::FxHashMap;

/// In the order in which they are written. A later piece may overlap an earlier one.
pub type Contents = Vec<Piece>;

#[derive(Clone)]
pub struct Piece {
    pub start: u64,
    pub size: u64,
    pub source: Source,
}

#[derive(Clone)]
pub enum Source {
    Value(NodeId),
    Bytes(Byte),
    /// The element's pieces lie within one stride.
    Repeated {
        stride: u64,
        count: u64,
        element: Contents,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub enum Byte {
    Constant(u8),
    Value(NodeId),
}

/// How many writes are looked at for one copy, through all the temporaries that lead to it.
const BUDGET: usize = 4 * MAX_USES;
/// How far an address is followed back to its slot and counter.
const MAX_DEPTH: u32 = 8;

pub struct Describer<'a> {
    g: &'a Graph,
    temporaries: &'a FxHashMap<SlotId, Temporary>,
    budget: usize,
}

impl<'a> Describer<'a> {
    pub fn new(g: &'a Graph, temporaries: &'a FxHashMap<SlotId, Temporary>) -> Self {
        Describer { g, temporaries, budget: 0 }
    }

    /// What a Copy reads, with offsets from its first byte.
    pub fn read_by(&mut self, copy: NodeId) -> Option<Contents> {
        self.budget = BUDGET;
        self.written_by(copy)
    }

    /// What a Store, Fill or Copy writes, with offsets from its first byte.
    fn written_by(&mut self, write: NodeId) -> Option<Contents> {
        let (g, from) = (self.g, self.g.input(write, 2));
        self.budget = self.budget.checked_sub(1)?;
        if let Op::Store(_) = g.op(write) {
            let source = uniform_byte(g, from).map_or(Source::Value(from), Source::Bytes);
            return Some(vec![Piece { start: 0, size: g.ty(from).bytes().into(), source }]);
        }
        let size = g.as_const(g.input(write, 3)).filter(|&size| size != 0)?;
        if let Op::Fill(_) = g.op(write) {
            let source = Source::Bytes(uniform_byte(g, from)?);
            return Some(vec![Piece { start: 0, size, source }]);
        }
        let (base, offset) = g.split_address(from);
        let Op::Slot(slot) = g.op(base) else { return None };
        clip(self.held_by(slot, write)?, u64::try_from(offset).ok()?, size)
    }

    fn held_by(&mut self, slot: SlotId, copy: NodeId) -> Option<Contents> {
        let g = self.g;
        // Each write, after the header of its loop if its address varies, and else after its block.
        let mut writes = Vec::new();
        for &write in &self.temporaries.get(&slot)?.writes {
            let (base, _) = g.split_address(g.input(write, 1));
            let (block, varies) = (g.block(write), g.op(base) != Op::Slot(slot));
            writes.push((
                if varies { g.loops().header(block)? } else { block },
                varies,
                block,
                write,
            ));
        }
        writes.sort_unstable();
        let mut contents = Contents::new();
        for group in writes.chunk_by(|a, b| a.1 && b.1 && a.0 == b.0) {
            let (header, varies, _, first) = group[0];
            if varies {
                let writes: Vec<NodeId> = group.iter().map(|write| write.3).collect();
                append(&mut contents, self.written_in_loop(header, &writes, copy)?);
            } else if g.always_precedes(first, copy) && !g.is_loop_header(header) {
                let start = u64::try_from(g.split_address(g.input(first, 1)).1).ok()?;
                for piece in self.written_by(first)? {
                    append(
                        &mut contents,
                        Piece { start: piece.start.checked_add(start)?, ..piece },
                    );
                }
            } else {
                return None;
            }
            // Offsets are exact, not modular, from here on.
            let is_inside = |piece: &Piece| {
                piece
                    .start
                    .checked_add(piece.size)
                    .is_some_and(|end| end <= g.slots()[slot.index()].size)
            };
            contents.iter().all(is_inside).then_some(())?;
        }
        Some(contents)
    }

    /// The array that these writes have made, once their loop has run to its end.
    fn written_in_loop(
        &mut self,
        header: BlockId,
        writes: &[NodeId],
        copy: NodeId,
    ) -> Option<Piece> {
        let (g, induction) = (self.g, Induction::new(self.g, header));
        let exit = induction.exit(header)?;
        let (first, step) = linear(induction, g, exit.value, None, MAX_DEPTH)?;
        let count = g.as_const(exit.bound)?.checked_sub(first).filter(|&count| count > 1)?;
        if step != 1
            || !matches!(exit.cond, Cond::ULt | Cond::Ne)
            || !g.dominates(exit.leaves, g.block(copy))
        {
            return None;
        }
        let (mut pieces, mut strides) = (Contents::new(), Vec::new());
        for &write in writes {
            let block = g.block(write);
            let always_runs = g.predecessors(header).skip(1).all(|latch| g.dominates(block, latch));
            (always_runs && block != header).then_some(())?;
            let (start, stride) = linear(induction, g, g.input(write, 1), Some(0), MAX_DEPTH)?;
            strides.push(stride);
            for piece in self.written_by(write)? {
                pieces.push(Piece { start: piece.start.checked_add(start)?, ..piece });
            }
        }
        let (start, stride) = (pieces.iter().map(|piece| piece.start).min()?, strides[0]);
        let (mut element, mut reach) = (Contents::new(), 0);
        for piece in pieces {
            reach = reach.max((piece.start - start).checked_add(piece.size)?);
            is_invariant(induction, &piece).then_some(())?;
            append(&mut element, Piece { start: piece.start - start, ..piece });
        }
        if reach > stride || strides.iter().any(|&other| other != stride) {
            return None;
        }
        let size = stride.checked_mul(count - 1)?.checked_add(reach)?;
        let source = match element[..] {
            [Piece { source: Source::Bytes(byte), .. }] if reach == stride => Source::Bytes(byte),
            [
                Piece {
                    source: Source::Repeated { stride: inner, count: each, ref element }, ..
                },
            ] if inner.checked_mul(each) == Some(stride) => {
                let (count, element) = (count.checked_mul(each)?, element.clone());
                Source::Repeated { stride: inner, count, element }
            }
            _ => Source::Repeated { stride, count, element },
        };
        Some(Piece { start, size, source })
    }
}

/// A word's value in the first iteration, and what each adds to it, modulo the size of a word. A slot
/// that the word derives from is taken to lie at `origin`.
fn linear(
    induction: Induction,
    g: &Graph,
    n: NodeId,
    origin: Option<u64>,
    depth: u32,
) -> Option<(u64, u64)> {
    let word = Some(g.ty(n)).filter(|&ty| ty == g.function.word)?;
    let input = |at, origin| linear(induction, g, g.input(n, at), origin, depth.checked_sub(1)?);
    let scaled = |factor: u64| {
        input(0, None).map(|(first, step)| (first.wrapping_mul(factor), step.wrapping_mul(factor)))
    };
    let (first, step) = match g.op(n) {
        Op::Slot(_) => (origin?, 0),
        Op::Const(bits) => (bits, 0),
        Op::Phi => {
            let step = g.as_const(induction.increment(n)?)?;
            (g.as_const(g.input(n, 0))?, step)
        }
        Op::Add | Op::Offset => {
            let (a, b) = (input(0, origin)?, input(1, None)?);
            (a.0.wrapping_add(b.0), a.1.wrapping_add(b.1))
        }
        Op::Mul => scaled(g.as_const(g.input(n, 1))?)?,
        Op::Shl => scaled(1 << g.as_const(g.input(n, 1)).filter(|&by| by < word.bits().into())?)?,
        _ => return None,
    };
    Some((first & word.mask(), step & word.mask()))
}

/// The byte that a value consists of, if there is one.
fn uniform_byte(g: &Graph, value: NodeId) -> Option<Byte> {
    let ty = g.ty(value);
    let Some(bits) = g.as_const(value) else {
        return (ty == Type::I8).then_some(Byte::Value(value));
    };
    let bytes = bits.to_le_bytes();
    let own = bytes.get(..ty.bytes() as usize)?;
    own.iter().all(|&byte| byte == bytes[0]).then_some(Byte::Constant(bytes[0]))
}

fn is_invariant(induction: Induction, piece: &Piece) -> bool {
    match piece.source {
        Source::Value(n) | Source::Bytes(Byte::Value(n)) => induction.is_invariant(n),
        Source::Bytes(Byte::Constant(_)) => true,
        Source::Repeated { ref element, .. } => {
            element.iter().all(|it| is_invariant(induction, it))
        }
    }
}

/// Adds a piece, as part of the last one if it continues that with the same byte.
fn append(contents: &mut Contents, piece: Piece) {
    match (contents.last_mut(), &piece.source) {
        (Some(Piece { start, size, source: Source::Bytes(last) }), Source::Bytes(byte))
            if last == byte && start.checked_add(*size) == Some(piece.start) =>
        {
            *size = size.saturating_add(piece.size)
        }
        _ => contents.push(piece),
    }
}

/// The `size` bytes from `start` on. Only a run of one byte can be cut.
fn clip(contents: Contents, start: u64, size: u64) -> Option<Contents> {
    let (end, mut clipped) = (start.checked_add(size)?, Contents::new());
    for piece in contents {
        let (from, to) = (piece.start.max(start), (piece.start + piece.size).min(end));
        if from < to {
            (to - from == piece.size || matches!(piece.source, Source::Bytes(_))).then_some(())?;
            clipped.push(Piece { start: from - start, size: to - from, ..piece });
        }
    }
    Some(clipped)
}
