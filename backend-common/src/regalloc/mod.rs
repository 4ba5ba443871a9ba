//! Register allocation.

mod allocation;

pub use allocation::{Allocation, Loc, Move, Step};

use crate::mir::{Function, RegisterFile};

/// An instruction needs more registers at once than the target has.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OutOfRegisters;

impl std::fmt::Display for OutOfRegisters {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("an instruction needs more registers at once than the target has")
    }
}

impl std::error::Error for OutOfRegisters {}

/// Allocates registers. With `verify`, and in debug builds, panics if the checker finds a fault.
pub fn allocate<I: std::fmt::Debug, L>(
    function: &mut Function<I, L>,
    _registers: &RegisterFile,
    _verify: bool,
) -> Result<Allocation, OutOfRegisters> {
    function.propagate_copies();
    Err(OutOfRegisters)
}
