//! The graph IR: one graph for control and data, after Click and Paleczny, "A Simple Graph-Based
//! Intermediate Representation" (1995).
//!
//! Start, Region and Proj nodes head blocks, and terminators end them. Effects are pinned to their
//! block, in order, and each is also a state of memory that later nodes name. Pure nodes float
//! until global code motion places them. `docs/ir.md` gives the meaning of it all.

mod blocks;
mod function;
mod graph;
mod helper;
mod ids;
mod index;
mod modifiers;
mod node;
mod op;
mod ratio;
mod symbols;
mod types;

use blocks::Block;
pub use function::*;
pub use graph::Graph;
pub use helper::Helper;
pub use ids::*;
pub use modifiers::*;
pub(crate) use node::Node;
pub use op::*;
pub use ratio::Ratio;
pub use types::*;

/// A short list of values, such as a call's results.
pub type Values = smallvec::SmallVec<[NodeId; 4]>;

/// A side table that lives for one call. For most functions it fits on the stack, which is quicker
/// to get and, unlike a block that was freed long ago, is in the processor's cache.
pub(crate) type Scratch<T> = smallvec::SmallVec<[T; 512]>;
