//! What the back end may know of a symbol's address.

use crate::cache::{Question, Recording};
use crate::program::{LocalSymbol, Program};
use brine_backend_common::backend::Symbols;
use brine_linker::{Definition, Link, OutputKind};
use brine_middle::SymbolId;

pub struct Addresses<'p, 'a> {
    program: &'p Program<'a>,
    is_near: Vec<bool>,
}

impl<'p, 'a> Addresses<'p, 'a> {
    pub fn new(program: &'p Program<'a>, link: &Link, is_live: &[bool]) -> Self {
        let output = program.code_output();
        let is_near = is_live.iter().zip((0..).map(SymbolId)).map(|(&is_live, id)| {
            let symbol = program.symbol(id);
            if !symbol.is_external {
                let may_move_away = symbol.is_preemptible && output == program.output;
                return !(may_move_away || is_live && program.is_large_data(id));
            }
            is_live
                && match link.definition(symbol.name) {
                    Definition::Native(_) => {
                        output != OutputKind::Shared && !link.is_far(symbol.name)
                    }
                    // What the linker defines may be a plain number, which does not move with the code.
                    Definition::Linker | Definition::Undefined => {
                        output == OutputKind::Executable && !symbol.is_weak_reference
                    }
                    _ => false,
                }
        });
        Self { program, is_near: is_near.collect() }
    }
}

impl Symbols for Addresses<'_, '_> {
    fn is_near(&self, symbol: SymbolId) -> bool {
        // What the compiler makes itself lies past the table.
        self.is_near.get(symbol.index()).is_none_or(|&is_near| is_near)
    }

    fn alignment(&self, id: SymbolId) -> u32 {
        if LocalSymbol::of(id).is_some() { 1 } else { self.program.alignment(id) }
    }

    fn name(&self, symbol: SymbolId) -> String {
        self.program.label(symbol)
    }
}

impl Symbols for Recording<'_, Addresses<'_, '_>> {
    fn is_near(&self, symbol: SymbolId) -> bool {
        self.ask(Question::IsNear, symbol).is_near(symbol)
    }

    fn alignment(&self, symbol: SymbolId) -> u32 {
        self.ask(Question::Alignment, symbol).alignment(symbol)
    }

    fn name(&self, symbol: SymbolId) -> String {
        self.unlogged().name(symbol)
    }
}
