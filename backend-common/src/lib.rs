//! Internal to brine: what its back ends share.

mod lists;
pub mod mir;
pub mod regalloc;
mod spans;
mod union_find;
