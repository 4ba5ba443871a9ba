//! Internal to brine: what its back ends share.

pub mod mir;
pub mod regalloc;
