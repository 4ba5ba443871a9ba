//! Where the source's variables are in a graph.
//!
//! Bindings stand beside the nodes and name them weakly: they keep nothing alive, make no node and
//! count in no heuristic, so the code is the same without them. One whose value dies is *lost*.

use crate::ir::BlockId;
use crate::ir::{Flags, Graph, LocationId, NodeId, Op, SlotId, Type};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Bindings {
    /// Each holds wherever its slot is in use, or its node's value is at hand.
    pub homes: Vec<Binding>,
    /// By block, and then in order. Each holds until the next one for any of the same bytes.
    pub changes: Vec<Change>,
}

impl Bindings {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.homes.is_empty() && self.changes.is_empty()
    }

    pub fn changes_in(&self, block: BlockId) -> &[Change] {
        let rest = &self.changes[self.changes.partition_point(|change| change.block < block)..];
        &rest[..rest.partition_point(|change| change.block == block)]
    }
}

/// An assignment to a variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Change {
    pub block: BlockId,
    /// It happens before the block's nodes of this number or greater, and before its terminator.
    pub before: NodeId,
    pub binding: Binding,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Binding {
    pub piece: Piece,
    pub base: Base,
    pub path: Path,
}

/// A variable in one call of its function, inlined or not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct VariableId {
    /// A location in that call, the same for all its variables.
    pub frame: LocationId,
    /// Among the [variables](super::SourceFunction::variables) of the location's function.
    pub index: u32,
}

/// Some of a variable's bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Piece {
    pub variable: VariableId,
    pub start: u32,
    pub end: u32,
}

impl Piece {
    pub fn size(&self) -> u32 {
        self.end - self.start
    }

    pub fn overlaps(&self, other: &Piece) -> bool {
        self.variable == other.variable && self.start < other.end && other.start < self.end
    }
}

/// The value that a [`Path`] starts from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Base {
    Lost,
    Constant(u64),
    /// The slot's address.
    Slot(SlotId),
    Node(NodeId),
}

/// Leads from a base to a piece's bytes: add the first offset, and then load some number of times,
/// adding the next offset before each further load. With no load, the bytes are the sum's low ones.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Path {
    offsets: [i32; 4],
    loads: u8,
}

impl Path {
    pub fn loads(&self) -> u8 {
        self.loads
    }

    /// The offset before each load, or the only one.
    pub fn offsets(&self) -> &[i32] {
        &self.offsets[..usize::from(self.loads.max(1))]
    }

    /// This path, and then a load at `offset` from what it yields.
    pub fn then_load(mut self, offset: i64) -> Option<Path> {
        self.add(usize::from(self.loads), offset)?;
        self.loads += 1;
        Some(self)
    }

    /// The same path from a base that is less by `bytes`.
    pub fn after_adding(mut self, bytes: i64) -> Option<Path> {
        self.add(0, bytes).map(|()| self)
    }

    /// What remains once the first load has been done.
    pub fn after_first_load(self) -> Path {
        let [_, second, third, fourth] = self.offsets;
        Path { offsets: [second, third, fourth, 0], loads: self.loads - 1 }
    }

    fn add(&mut self, position: usize, bytes: i64) -> Option<()> {
        let offset = self.offsets.get_mut(position)?;
        *offset = offset.checked_add(bytes.try_into().ok()?)?;
        Some(())
    }
}

impl Binding {
    pub fn lost(piece: Piece) -> Binding {
        Binding { piece, base: Base::Lost, path: Path::default() }
    }

    /// Starts from `value`, or from the constant or slot that it is, which outlast any node.
    pub fn new(g: &Graph, piece: Piece, value: NodeId, path: Path) -> Binding {
        let (pointer, offset) = g.split_address(value);
        let (base, path) = match (g.op(value), g.op(pointer), path.after_adding(offset)) {
            (Op::Undef, ..) => return Binding::lost(piece),
            (Op::Const(bits), ..) => (Base::Constant(bits), path),
            (_, Op::Slot(slot), Some(path)) => (Base::Slot(slot), path),
            _ => (Base::Node(value), path),
        };
        Binding { piece, base, path }
    }

    /// The same bytes in terms of its node's input, for when the node itself is not computed.
    pub fn by_input(&self, g: &Graph) -> Option<Binding> {
        let Base::Node(n) = self.base else { return None };
        let input = *g.inputs(n).first().filter(|_| !g.ty(n).is_vector())?;
        let is_plain = self.path == Path::default();
        let path = match g.op(n) {
            Op::Offset | Op::Add => self.path.after_adding(g.as_signed_const(g.input(n, 1))?)?,
            Op::Trunc if g.ty(n) != Type::I1 || g.flags(n).has(Flags::NO_UNSIGNED_WRAP) => {
                self.path
            }
            Op::Freeze | Op::FromExposed => self.path,
            Op::Bitcast if is_plain => self.path,
            Op::ZExt | Op::SExt if g.ty(input) != Type::I1 => {
                Some(self.path).filter(|_| is_plain && self.piece.size() <= g.ty(input).bytes())?
            }
            // A back end keeps a truth value as a whole byte.
            Op::ZExt if is_plain && self.piece.size() == 1 => self.path,
            _ => return None,
        };
        Some(Binding::new(g, self.piece, input, path))
    }

    /// The slot, and the bytes of it, that its path loads first.
    pub fn slot_bytes(&self, word: Type) -> Option<(SlotId, std::ops::Range<u64>)> {
        let Base::Slot(slot) = self.base else { return None };
        let size = match self.path.loads {
            0 => return None,
            1 => self.piece.size(),
            _ => word.bytes(),
        };
        let start = u64::try_from(self.path.offsets[0]).ok()?;
        Some((slot, start..start + u64::from(size)))
    }

    /// What of this binding depends on no other bytes of its slot than `bytes`.
    pub fn within(&self, word: Type, bytes: std::ops::Range<u64>) -> Option<Binding> {
        let (_, own) = self.slot_bytes(word)?;
        let shared = own.start.max(bytes.start)..own.end.min(bytes.end);
        if shared == own {
            return Some(*self);
        } else if shared.is_empty() || self.path.loads > 1 {
            return None;
        }
        let [start, end] =
            [shared.start, shared.end].map(|at| self.piece.start + (at - own.start) as u32);
        let path = self.path.after_adding((shared.start - own.start) as i64)?;
        Some(Binding { piece: Piece { start, end, ..self.piece }, path, ..*self })
    }
}
