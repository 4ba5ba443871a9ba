//! What one function's optimisation may learn about the rest of the program.

use crate::ir::{ArgSet, Data, Effects, Graph, SymbolId};

pub trait Program: Sync {
    /// The contents of a global that never changes.
    fn constant(&self, symbol: SymbolId) -> Option<&Data>;

    /// A function that has been optimised. Asked only for the callees of bound calls.
    fn summary(&self, symbol: SymbolId) -> Option<&Summary>;
}

/// A program of which nothing is known, for building a function on its own.
pub struct UnknownProgram;

impl Program for UnknownProgram {
    fn constant(&self, _: SymbolId) -> Option<&Data> {
        None
    }

    fn summary(&self, _: SymbolId) -> Option<&Summary> {
        None
    }
}

/// An optimised function, with what its callers may rely on.
#[derive(Debug)]
pub struct Summary {
    pub graph: Graph,
    pub(crate) effects: Effects,
    pub(crate) read_only: ArgSet,
    pub(crate) no_capture: ArgSet,
    pub(crate) cost: crate::analysis::cost::Cost,
}
