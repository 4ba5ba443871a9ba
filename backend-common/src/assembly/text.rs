//! A piece of inline assembly between selection and emission.

use std::fmt::Write;

use brine_middle::InlineAsm;

use super::label_name;
use crate::machine::{Block, Reg};
use crate::regalloc::Loc;

/// Text that waits for its registers.
pub struct Assembly {
    pub pieces: Vec<Piece>,
    /// It may call or push, so the stack must be aligned and the red zone empty.
    pub uses_stack: bool,
    /// Where it may jump.
    pub labels: Vec<Block>,
    pub is_intel: bool,
    /// See [`InlineAsm::features`].
    pub features: String,
    /// See [`InlineAsm::scope`].
    pub scope: u64,
}

pub enum Piece {
    Text(String),
    /// The instruction's operand with this position, and how the text spells its register.
    Register(usize, Box<dyn Fn(Reg) -> String + Send>),
    Label(usize),
    Unique,
}

impl Assembly {
    pub fn new(asm: &InlineAsm, pieces: Vec<Piece>, labels: Vec<Block>) -> Self {
        // The frame must exist where the text uses the stack, or describes it.
        let uses_stack = asm.align_stack || asm.template.to_ascii_lowercase().contains(".cfi_");
        let (is_intel, features) = (asm.intel_syntax, asm.features.clone());
        Self { pieces, uses_stack, labels, is_intel, features, scope: asm.scope }
    }

    pub fn text(&self, locs: &[Loc], unique: usize) -> String {
        let mut text = String::new();
        for piece in &self.pieces {
            match piece {
                Piece::Text(plain) => text += plain,
                Piece::Register(position, name) => text += &name(locs[*position].reg().into()),
                Piece::Label(number) => text += &label_name(unique, *number),
                Piece::Unique => _ = write!(text, "{unique}"),
            }
        }
        text
    }
}
