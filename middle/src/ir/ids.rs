//! Typed indices into a graph's tables.

use crate::encoding::Stored;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u32);

        impl $name {
            #[inline]
            pub fn new(index: usize) -> Self {
                Self(index as u32)
            }

            #[inline]
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }

        /// Counts from one, so that `NONE` is a short number.
        impl Stored for $name {
            #[inline]
            fn to_stored(self) -> u32 {
                self.0.wrapping_add(1)
            }

            #[inline]
            fn from_stored(number: u32) -> Self {
                Self(number.wrapping_sub(1))
            }
        }

        impl Serialize for $name {
            #[inline]
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_u32(self.to_stored())
            }
        }

        impl<'d> Deserialize<'d> for $name {
            #[inline]
            fn deserialize<D: Deserializer<'d>>(deserializer: D) -> Result<Self, D::Error> {
                u32::deserialize(deserializer).map(Self::from_stored)
            }
        }
    )*};
}

ids! {
    /// A node's place in its graph. Stale once the graph is rebuilt.
    NodeId;
    /// The dense number of a Start, Region or Proj node, and so of the block that it heads.
    /// A block's number is greater than those of its predecessors, back edges apart.
    BlockId;
    /// A stack slot of one function.
    SlotId;
    /// The description of one call site.
    CallId;
    /// The case table of one Switch.
    SwitchId;
    /// One piece of inline assembly.
    AsmId;
    /// A source location in one graph's table.
    LocationId;
    /// A function or datum, numbered across the whole program by the driver.
    SymbolId;
}

impl NodeId {
    /// Fills side tables where no node is known yet.
    pub const NONE: NodeId = NodeId(u32::MAX);
}

impl BlockId {
    pub const ENTRY: BlockId = BlockId(0);
}

impl LocationId {
    /// Code that belongs to no source line.
    pub const NONE: LocationId = LocationId(u32::MAX);
}
