//! How a template spells a register.

use brine_backend_common::assembly::Piece;

use crate::registers::{Reg, X86Reg};

/// Which part of a register its name stands for.
#[derive(Clone, Copy, Debug)]
pub enum View {
    Low { bytes: u32 },
    HighByte,
}

impl View {
    /// The view that a modifier asks for, of a register that holds `bytes`.
    pub fn new(modifier: Option<char>, is_general: bool, bytes: u32) -> Option<View> {
        let bytes = match (modifier, is_general) {
            (None, _) => bytes,
            (Some('h'), true) => return Some(View::HighByte),
            (Some('b'), true) => 1,
            (Some('w'), true) => 2,
            (Some('k'), true) => 4,
            (Some('q'), true) => 8,
            (Some('x'), false) => 16,
            (Some('t'), false) => 32,
            (Some('g'), false) => 64,
            _ => return None,
        };
        Some(View::Low { bytes })
    }

    /// The register of the operand with this position.
    pub fn of_operand(self, position: usize) -> Piece {
        Piece::Register(position, Box::new(move |reg| self.name(reg)))
    }

    pub fn name(self, reg: Reg) -> String {
        match self {
            View::Low { bytes } => reg.name(bytes),
            View::HighByte => reg.name(2).replace('x', "h"),
        }
    }
}
