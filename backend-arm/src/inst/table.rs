//! The instructions that are only a row in [the table](super::opcodes): a fixed word, with fields
//! for some registers and at most one number.

use brine_backend_common::machine::Role;

use crate::registers::{NONE, Reg};

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Opcode {
    /// A `?` in it stands for the width of the floats.
    pub mnemonic: &'static str,
    /// The 32-bit form, with its first halfword in the upper bits.
    pub word: u32,
    /// The 16-bit form, if there is one. It has two low registers, or a number in bits 4 to 7.
    pub short: Option<u16>,
    /// In the order of the text.
    pub operands: &'static [Place],
    /// How many of the first registers it writes.
    pub results: u8,
    pub traits: &'static [Trait],
}

/// An operand, and where the word holds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    /// A general register, from this bit on.
    Core(u8),
    /// The same, from bit 0 and again from bit 16.
    Twice,
    /// A general register from bit 16 on, which holds an address.
    Pointer,
    /// Floating-point registers, each with the places of its upper four bits and its lowest.
    Single(u8, u8),
    Double(u8, u8),
    /// A single or a double, as the operation says.
    Float(u8, u8),

    /// The number, in the lowest bits.
    Number,
    /// The same, less one.
    Count,
    /// A bit field, given as its start plus 32 times its width. This form holds the width less one.
    Field,
    /// This one holds the position of its last bit.
    FieldToEnd,
    /// The eight bits that stand for a float.
    Fraction,
    /// What the word already implies.
    Text(&'static str),
}

impl Place {
    pub fn is_register(self) -> bool {
        use Place::*;
        matches!(self, Core(_) | Twice | Pointer | Single(..) | Double(..) | Float(..))
    }

    pub fn is_number(self) -> bool {
        !self.is_register() && !matches!(self, Place::Text(_))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Trait {
    HasEffect,
    /// It reads its results too.
    Accumulates,
    /// Its outcome reaches the condition flags by a `vmrs`, which emission adds.
    ComparesFloats,
    /// It cannot be in an IT block.
    Unconditional,
}

impl Opcode {
    pub fn has(&self, wanted: Trait) -> bool {
        self.traits.contains(&wanted)
    }

    pub fn registers(&self) -> impl Iterator<Item = Place> {
        self.operands.iter().copied().filter(|place| place.is_register())
    }

    /// The instruction on these registers, which are in the order of the text.
    pub fn on(&'static self, operands: &[Reg]) -> Operation {
        let mut regs = [NONE; 4];
        regs[..operands.len()].copy_from_slice(operands);
        Operation { opcode: self, regs, accumulators: [NONE; 2], number: 0, is_double: false }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Operation {
    pub opcode: &'static Opcode,
    pub regs: [Reg; 4],
    /// What the results hold before, if it [accumulates](Trait::Accumulates).
    pub accumulators: [Reg; 2],
    pub number: u16,
    pub is_double: bool,
}

impl Operation {
    pub fn with(self, number: u32) -> Operation {
        Operation { number: number as u16, ..self }
    }

    pub fn sized(self, bytes: u32) -> Operation {
        Operation { is_double: bytes == 8, ..self }
    }

    pub fn visit(&mut self, mut visitor: impl FnMut(&mut Reg, Role)) {
        let (results, inputs) = self.regs.split_at_mut(self.opcode.results.into());
        self.accumulators.iter_mut().chain(inputs).for_each(|reg| visitor(reg, Role::Read));
        let accumulates = self.opcode.has(Trait::Accumulates);
        for (result, position) in results.iter_mut().zip(0..) {
            visitor(result, if accumulates { Role::Overwrite(position) } else { Role::Write });
        }
    }
}
