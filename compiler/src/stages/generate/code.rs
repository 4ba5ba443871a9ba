//! One function's machine code, and the last step before it.

use super::outlined;
use crate::program::LocalSymbol;
use crate::show::FunctionObserver;
use brine_backend_common::assembly::{Placement, SnippetCode};
use brine_backend_common::backend::{Allocated, Backend, Compiled, Symbols};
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
    /// Its loops for wider vectors.
    pub outlined: Vec<Box<dyn Allocated>>,
}

impl Paused {
    /// Encodes the function with the code of its snippets, and says where each went.
    pub fn emit(
        self,
        backend: &dyn Backend,
        snippets: &[SnippetCode],
        symbols: &dyn Symbols,
        observer: &FunctionObserver,
    ) -> (Code, Vec<Placement>) {
        let (mut compiled, placements) = self.allocated.emit(snippets, symbols);
        let mut loops = Vec::new();
        for (number, allocated) in self.outlined.into_iter().enumerate() {
            let Compiled { function, listing } = allocated.emit(&[], symbols).0;
            if let Some((all, own)) = compiled.listing.as_mut().zip(listing) {
                *all += &format!("\n{}:\n{own}", symbols.name(LocalSymbol::Outlined(number).id()));
            }
            loops.push(function);
        }
        outlined::append(&mut compiled.function, loops, backend);
        observer.show_code(&compiled);
        (
            Code { symbol: self.symbol, is_cold: self.is_cold, compiled: compiled.function },
            placements,
        )
    }
}
