//! Instructions whose operands are only registers and a small number, described by one table.
//!
//! Nearly all of them keep their registers in the same fields, so a row need only say how each
//! register is written in text, where the lanes' size goes, and what the number means.

use std::fmt::Write;

use super::{Cond, Size};
use crate::registers::{self, Reg, ZERO, lane_letter};

#[derive(Debug)]
pub struct Opcode {
    /// Up to a `_`, the mnemonic.
    pub name: &'static str,
    pub bits: u32,
    pub sizing: Sizing,
    /// The result, then the inputs.
    pub operands: &'static [View],
    pub number: Number,
    pub traits: &'static [Trait],
}

impl std::hash::Hash for Opcode {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.bits.hash(state);
    }
}

impl PartialEq for Opcode {
    fn eq(&self, other: &Opcode) -> bool {
        std::ptr::eq(self, other)
    }
}

/// Where a [`Shape`] is encoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sizing {
    /// Nowhere.
    Fixed,
    /// In `sf`, for general registers.
    Word,
    /// In `ftype`, for scalar floats.
    Precision,
    /// In `Q` alone. The number may tell the lanes' size.
    Width,
    /// In `Q` and `size`.
    Lanes,
    /// In `Q` and `sz`.
    Floats,
}

/// How text writes a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum View {
    /// There is no result.
    No,
    /// A general register as wide as a lane needs, or of 32 or 64 bits.
    G,
    W,
    X,
    /// A vector register in the instruction's shape.
    V,
    /// The same bytes as lanes of one byte, and as lanes of twice the size.
    Bytes,
    Pairs,
    /// A whole register of lanes of twice the size. The other operands are then half a register:
    /// the upper one if the shape is full.
    Long,
    /// A scalar of one lane, and of twice that.
    E,
    LongE,
    /// The lane that the number's low or high four bits name.
    Lane,
    SourceLane,
    /// A list of one register, to be indexed by bytes.
    Table,
    /// A scalar of this many bytes.
    Scalar(u8),
    /// A vector in this arrangement.
    Arranged(&'static str),
}

impl View {
    pub fn is_general(self) -> bool {
        matches!(self, View::G | View::W | View::X)
    }
}

/// What an instruction's number is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Number {
    Absent,
    /// There is none, but the text ends with this.
    Implied(&'static str),
    Condition,
    LeftShift,
    RightShift,
    /// What the views `Lane` and `SourceLane` read.
    Lanes,
    /// A plain field that starts at this bit.
    At(u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Trait {
    /// It also reads its result's register.
    Accumulates,
    ReadsFlags,
    WritesFlags,
    HasEffect,
}

/// The lanes that an instruction works on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    pub lane_bytes: u8,
    /// 8 or 16 for a vector. A scalar has one lane.
    pub bytes: u8,
}

impl Shape {
    pub fn scalar(bytes: u32) -> Shape {
        Shape { lane_bytes: bytes as u8, bytes: bytes as u8 }
    }

    pub fn vector(lane_bytes: u32, bytes: u32) -> Shape {
        Shape { lane_bytes: lane_bytes as u8, bytes: bytes as u8 }
    }

    fn is_scalar(self) -> bool {
        self.lane_bytes == self.bytes
    }
}

impl From<Size> for Shape {
    fn from(size: Size) -> Shape {
        Shape::scalar(size.bytes())
    }
}

/// An opcode with its operands.
#[derive(Clone, Copy, Debug, PartialEq, Hash)]
pub struct Operation {
    pub opcode: &'static Opcode,
    pub shape: Shape,
    pub number: u8,
    /// One for each of the opcode's operands.
    pub regs: [Reg; 4],
    /// What the result's register holds beforehand, if the opcode accumulates.
    pub accumulator: Reg,
}

impl Opcode {
    pub fn has(&self, wanted: Trait) -> bool {
        self.traits.contains(&wanted)
    }

    pub fn takes_number(&self) -> bool {
        !matches!(self.number, Number::Absent | Number::Implied(_))
    }

    /// `regs` are the result, unless there is none, and the inputs.
    pub fn on(&'static self, shape: impl Into<Shape>, regs: &[Reg]) -> Operation {
        let mut all = [ZERO; 4];
        all[self.operands.len() - regs.len()..self.operands.len()].copy_from_slice(regs);
        Operation { opcode: self, shape: shape.into(), number: 0, regs: all, accumulator: ZERO }
    }
}

impl Operation {
    pub fn with(self, number: u8) -> Operation {
        Operation { number, ..self }
    }

    pub fn encode(&self) -> u32 {
        let Operation { opcode, shape, .. } = *self;
        let (size, number) = (shape.lane_bytes.ilog2(), u32::from(self.number));
        let width =
            if shape.is_scalar() { 0x5000_0000 } else { u32::from(shape.bytes == 16) << 30 };
        let mut word = match (opcode.sizing, size, opcode.operands.len()) {
            (Sizing::Fixed, ..) => opcode.bits,
            (Sizing::Word, ..) => opcode.bits | u32::from(size == 3) << 31,
            (Sizing::Precision, ..) => opcode.bits | [0, 3, 0, 1][size as usize] << 22,
            (Sizing::Width, ..) => opcode.bits | width,
            (Sizing::Lanes, ..) => opcode.bits | width | size << 22,
            // Half precision has groups of its own, with the same opcodes.
            (Sizing::Floats, 1, 2) => opcode.bits | width | 0x0058_0000,
            (Sizing::Floats, 1, _) => opcode.bits & !0x0020_C000 | width | 0x0040_0000,
            (Sizing::Floats, ..) => opcode.bits | width | (size & 1) << 22,
        };
        for ((&view, reg), field) in opcode.operands.iter().zip(self.regs).zip([0, 5, 16, 10]) {
            word |= if view == View::No { 0 } else { u32::from(reg.number()) << field };
        }
        word | match opcode.number {
            Number::Absent | Number::Implied(_) => 0,
            Number::Condition => number << 12,
            Number::LeftShift => ((8 << size) + number) << 16,
            Number::RightShift => ((16 << size) - number) << 16,
            Number::Lanes => (2 * (number & 15) + 1) << (16 + size) | (number >> 4) << (11 + size),
            Number::At(bit) => number << bit,
        }
    }

    pub fn text(&self) -> String {
        let opcode = self.opcode;
        let mut text = opcode.name.split('_').next().unwrap_or_default().to_lowercase();
        if self.shape.bytes == 16 && opcode.operands.contains(&View::Long) {
            text.push('2');
        }
        let views = opcode.operands.iter().zip(self.regs).filter(|(view, _)| **view != View::No);
        let mut operands: Vec<_> = views.map(|(&view, reg)| self.name(view, reg)).collect();
        operands.extend(match opcode.number {
            Number::Absent | Number::Lanes => None,
            Number::Implied(text) => Some(text.into()),
            Number::Condition => {
                Some(format!("{:?}", Cond::ALL[self.number as usize]).to_lowercase())
            }
            _ => Some(format!("#{}", self.number)),
        });
        _ = write!(text, " {}", operands.join(", "));
        text
    }

    fn name(&self, view: View, reg: Reg) -> String {
        let (lane, bytes) = (u32::from(self.shape.lane_bytes), u32::from(self.shape.bytes));
        let number = reg.number();
        let arranged = |lane, bytes| format!("v{number}.{}{}", bytes / lane, lane_letter(lane));
        let indexed = |index| format!("v{number}.{}[{index}]", lane_letter(lane));
        match view {
            View::No => unreachable!("it has no text"),
            View::G | View::E => registers::name(reg, lane),
            View::W => registers::name(reg, 4),
            View::X => registers::name(reg, 8),
            View::V if self.shape.is_scalar() => registers::name(reg, lane),
            View::V => arranged(lane, bytes),
            View::Bytes => arranged(1, bytes),
            View::Pairs => arranged(2 * lane, bytes),
            View::Long if !self.shape.is_scalar() => arranged(2 * lane, 16),
            View::Long | View::LongE => registers::name(reg, 2 * lane),
            View::Lane => indexed(self.number & 15),
            View::SourceLane => indexed(self.number >> 4),
            View::Table => format!("{{v{number}.16b}}"),
            View::Scalar(bytes) => registers::name(reg, bytes.into()),
            View::Arranged(arrangement) => format!("v{number}.{arrangement}"),
        }
    }
}
