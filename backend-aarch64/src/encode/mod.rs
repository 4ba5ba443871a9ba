//! The assembler: real instructions over physical registers in, bytes out.
//!
//! Each method that encodes an instruction also prints it when a listing is wanted. The tests have
//! another assembler read that text, and compare the bytes.

mod branches;
pub mod immediates;
mod integer;
mod memory;
#[cfg(test)]
mod tests;

use brine_backend_common::deref_to_field;
use brine_backend_common::emit::{CodeBuffer, SYMBOL_PLACEHOLDER};
use brine_platform::relocation::RelocationKind;

pub use branches::{FarBranches, Hint};
pub use memory::{Direction, Indexing, Large, Transfer};

use crate::Symbol;
use crate::inst::Operation;
use crate::registers::Reg;

/// Encodes one function.
pub struct Assembler {
    pub buffer: CodeBuffer,
    branches: Vec<branches::Branch>,
    far: FarBranches,
}

deref_to_field!(Assembler, buffer: CodeBuffer);

/// A part of a symbol's address, for the linker to put into an instruction.
#[derive(Clone, Copy, Debug)]
pub struct Reference {
    /// An ELF relocation type, and how text asks for it.
    pub kind: (RelocationKind, &'static str),
    pub symbol: Symbol,
    pub addend: i64,
}

impl std::fmt::Display for Reference {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}{SYMBOL_PLACEHOLDER}", self.kind.1)?;
        if self.addend == 0 { Ok(()) } else { write!(f, "{:+}", self.addend) }
    }
}

impl Assembler {
    pub fn new(buffer: CodeBuffer, far: FarBranches) -> Assembler {
        Assembler { buffer, branches: Vec::new(), far }
    }

    #[inline]
    fn put(&mut self, word: u32, text: impl FnOnce() -> String) {
        self.list(text);
        self.bytes.extend_from_slice(&word.to_le_bytes());
    }

    /// Has the linker complete the next instruction.
    pub fn refer(&mut self, Reference { kind, symbol: target, addend }: Reference) {
        self.relocate(kind.0, target, addend);
    }

    pub fn operation(&mut self, operation: Operation) {
        self.put(operation.encode(), || operation.text());
    }
}

/// A register's number, in the field that starts at bit `at`.
fn field(reg: Reg, at: u32) -> u32 {
    u32::from(reg.number()) << at
}

/// How text spells a condition, a shift or the like.
fn keyword(word: impl std::fmt::Debug) -> String {
    format!("{word:?}").to_lowercase()
}
