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

use brine_backend_common::compiled::{Blob, RelocKind, Relocation};
use brine_backend_common::emit::SYMBOL_PLACEHOLDER;

pub use branches::{FarBranches, Hint, Label};
pub use memory::{Direction, Indexing, Large, Transfer};

use crate::Symbol;
use crate::inst::Operation;
use crate::registers::Reg;

/// Encodes one function.
#[derive(Default)]
pub struct Assembler {
    pub code: Blob,
    /// Each line, with its offset.
    pub listing: Option<Vec<(u32, String)>>,
    labels: Vec<Option<u32>>,
    branches: Vec<branches::Branch>,
    far: FarBranches,
}

/// A part of a symbol's address, for the linker to put into an instruction.
#[derive(Clone, Copy, Debug)]
pub struct Reference {
    /// An ELF relocation type, and how text asks for it.
    pub kind: (u32, &'static str),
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
    pub fn new(with_listing: bool, far: FarBranches) -> Assembler {
        let code = Blob { align: 4, ..Blob::default() };
        Assembler { code, listing: with_listing.then(Vec::new), far, ..Assembler::default() }
    }

    pub fn position(&self) -> u32 {
        self.code.bytes.len() as u32
    }

    /// Adds a line to the listing, if there is one.
    pub fn list(&mut self, text: impl FnOnce() -> String) {
        if let Some(listing) = &mut self.listing {
            listing.push((self.code.bytes.len() as u32, text()));
        }
    }

    #[inline]
    fn put(&mut self, word: u32, text: impl FnOnce() -> String) {
        self.list(text);
        self.code.bytes.extend_from_slice(&word.to_le_bytes());
    }

    /// Has the linker complete the next instruction.
    pub fn refer(&mut self, Reference { kind, symbol: target, addend }: Reference) {
        let (offset, kind) = (self.position(), RelocKind::Native(kind.0));
        self.code.relocations.push(Relocation { offset, kind, target, addend });
    }

    pub fn operation(&mut self, operation: Operation) {
        self.put(operation.encode(), || operation.text());
    }

    /// Pads to a multiple of `bytes`, a power of two that the function's alignment must cover.
    pub fn align(&mut self, bytes: u32) {
        self.code.reserve(0, 4);
        while !self.position().is_multiple_of(bytes) {
            self.put(0xD503_201F, || "nop".into());
        }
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
