//! How a graph stores one node.

use super::{BlockId, Flags, Op, Type};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Node {
    pub op: Op,
    pub ty: Type,
    /// A pinned node's control input. For a floating one, the first block that has all its inputs.
    pub block: BlockId,
    pub first_input: u32,
    /// The number of inputs, above a byte that holds the flags, `PINNED` and `NEEDED`.
    packed: u32,
}

impl Node {
    const PINNED: u32 = 0x80;
    const NEEDED: u32 = 0x40;
    const FLAGS: u32 = 0x3f;

    #[inline]
    pub fn new(op: Op, ty: Type, block: BlockId, flags: Flags, pinned: bool) -> Node {
        let is_needed = !ty.is_value() & !op.is_hint() & !matches!(op, Op::Phi);
        let packed = u32::from(flags.0)
            | (Node::PINNED * u32::from(pinned))
            | (Node::NEEDED * u32::from(is_needed));
        Node { op, ty, block, first_input: 0, packed }
    }

    /// Whether it stays even if nothing uses it, as control and most effects do.
    #[inline]
    pub fn is_needed(&self) -> bool {
        self.packed & Node::NEEDED != 0
    }

    pub fn let_go_if_unused(&mut self) {
        self.packed &= !Node::NEEDED;
    }

    #[inline]
    pub fn set_inputs(&mut self, first: usize, count: usize) {
        assert!(count < 1 << 24, "a node has {count} inputs");
        self.first_input = first as u32;
        self.packed = self.packed & 0xff | (count as u32) << 8;
    }

    #[inline]
    pub fn input_range(&self) -> std::ops::Range<usize> {
        let first = self.first_input as usize;
        first..first + (self.packed >> 8) as usize
    }

    #[inline]
    pub fn is_pinned(&self) -> bool {
        self.packed & Node::PINNED != 0
    }

    #[inline]
    pub fn flags(&self) -> Flags {
        Flags((self.packed & Node::FLAGS) as u8)
    }

    #[inline]
    pub fn intersect_flags(&mut self, flags: Flags) {
        self.packed &= !Node::FLAGS | u32::from(flags.0);
    }
}

/// Stores a finished graph's nodes field by field. The inputs of each follow those of the one before.
pub(super) mod by_columns {
    use super::*;
    use crate::encoding::{Column, Stored};
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<S: Serializer>(nodes: &[Node], to: S) -> Result<S::Ok, S::Error> {
        struct Ops<'a>(&'a [Node]);
        impl Serialize for Ops<'_> {
            fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                to.collect_seq(self.0.iter().map(|node| &node.op))
            }
        }
        let columns = [
            Column::new(nodes.iter().map(|node| node.ty.to_stored())),
            Column::new(nodes.iter().map(|node| node.block.0)),
            Column::new(nodes.iter().map(|node| node.packed)),
        ];
        (Ops(nodes), columns).serialize(to)
    }

    pub fn deserialize<'d, D: Deserializer<'d>>(from: D) -> Result<Vec<Node>, D::Error> {
        let (ops, [types, blocks, packed]) = <(Vec<Op>, [Column; 3])>::deserialize(from)?;
        let fields = types.unpack(Type::from_stored).into_iter().zip(blocks.unpack(BlockId));
        let mut next_input = 0;
        let nodes = ops.into_iter().zip(fields).zip(packed.unpack(|packed| packed));
        let nodes = nodes.map(|((op, (ty, block)), packed)| {
            let node = Node { op, ty, block, first_input: next_input, packed };
            next_input = node.input_range().end as u32;
            node
        });
        Ok(nodes.collect())
    }
}
