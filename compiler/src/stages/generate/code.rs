//! One function's machine code, and the last step before it.

use crate::show::FunctionObserver;
use brine_backend_common::assembly::{Placement, SnippetCode};
use brine_backend_common::backend::{Allocated, Symbols};
use brine_backend_common::compiled::CompiledFunction;
use brine_middle::SymbolId;

pub struct Code {
    pub symbol: SymbolId,
    pub is_cold: bool,
    pub compiled: CompiledFunction,
}

/// A function whose registers are allocated. One with `asm!` waits in this form for the assembler.
pub struct Paused {
    pub symbol: SymbolId,
    pub is_cold: bool,
    pub allocated: Box<dyn Allocated>,
}

impl Paused {
    /// Encodes the function with the code of its snippets, and says where each went.
    pub fn emit(
        self,
        snippets: &[SnippetCode],
        symbols: &dyn Symbols,
        observer: &FunctionObserver,
    ) -> (Code, Vec<Placement>) {
        let (compiled, placements) = self.allocated.emit(snippets, symbols);
        observer.show_code(&compiled);
        (
            Code { symbol: self.symbol, is_cold: self.is_cold, compiled: compiled.function },
            placements,
        )
    }
}
