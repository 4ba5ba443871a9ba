//! Selection for nodes that have vector types, and for vendor intrinsics.

use brine_middle::{Graph, NodeId, Type, VendorIntrinsic};

use crate::select::Selector;
use crate::{Error, Result};

pub fn select(selector: &mut Selector, node: NodeId) -> Result<()> {
    Err(Error::unsupported(format!("{:?} on vectors", selector.graph.op(node))))
}

/// How much of a register a value of the vector type `ty` occupies: a power of two from 4 up.
pub fn register_bytes(ty: Type) -> u32 {
    ty.bytes().next_power_of_two().clamp(16, 64)
}

pub fn vendor_intrinsic(_name: &str) -> Option<VendorIntrinsic> {
    None
}

pub fn selects_node(_graph: &Graph, _node: NodeId) -> bool {
    false
}
