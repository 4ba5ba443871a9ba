//! The parts that instructions are made of, before and after allocation.

pub use brine_backend_common::arm_condition::Cond;
use brine_backend_common::backend::{ImageKind, Options};
use brine_backend_common::machine::Role;
use brine_platform::relocation::RelocationKind;

use crate::Symbol;
use crate::registers::{NONE, Reg};

/// Numbered as they are encoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Shift {
    Lsl,
    Lsr,
    Asr,
    Ror,
}

/// The second operand of an [`Alu`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    Imm(u32),
    Reg(Reg),
    /// By 1 to 31.
    Shifted(Reg, Shift, u8),
    /// By the low byte of the second register. Only a move has this.
    ShiftedBy(Reg, Shift, Reg),
}

impl From<Reg> for Operand {
    fn from(reg: Reg) -> Operand {
        Operand::Reg(reg)
    }
}

impl Operand {
    pub fn visit(&mut self, mut visitor: impl FnMut(&mut Reg, Role)) {
        match self {
            Operand::Imm(_) => {}
            Operand::Reg(reg) | Operand::Shifted(reg, ..) => visitor(reg, Role::Read),
            Operand::ShiftedBy(reg, _, amount) => {
                visitor(reg, Role::Read);
                visitor(amount, Role::Read);
            }
        }
    }
}

/// All but `Mul` are numbered as their 32-bit forms encode them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AluOp {
    And,
    Bic,
    Orr,
    Orn,
    Eor,
    Add = 8,
    Adc = 10,
    Sbc,
    Sub = 13,
    Rsb,
    Mul,
}

impl AluOp {
    pub fn is_commutative(self) -> bool {
        use AluOp::*;
        matches!(self, And | Orr | Eor | Add | Adc | Mul)
    }

    /// Whether it has a carry and an overflow to report.
    pub fn is_arithmetic(self) -> bool {
        use AluOp::*;
        matches!(self, Add | Adc | Sbc | Sub | Rsb)
    }
}

/// What an instruction is to do with the condition flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Flags {
    Keep,
    Set,
    /// Whichever is shorter. Most 16-bit instructions set them, except in an IT block.
    Any,
}

/// A data-processing instruction. As in the encoding, a move is an `orr` without `lhs`, a complement
/// such an `orn`, and a comparison has no `dst`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Alu {
    pub op: AluOp,
    pub flags: Flags,
    pub dst: Reg,
    pub lhs: Reg,
    pub rhs: Operand,
}

impl Alu {
    pub fn mov(dst: Reg, src: impl Into<Operand>) -> Alu {
        Alu { op: AluOp::Orr, flags: Flags::Keep, dst, lhs: NONE, rhs: src.into() }
    }

    pub fn compare(lhs: Reg, rhs: impl Into<Operand>) -> Alu {
        Alu { op: AluOp::Sub, flags: Flags::Set, dst: NONE, lhs, rhs: rhs.into() }
    }

    /// The register that it only copies.
    pub fn as_copy(&self) -> Option<Reg> {
        match (self.op, self.lhs, self.rhs) {
            (AluOp::Orr, NONE, Operand::Reg(src)) if self.flags != Flags::Set => Some(src),
            _ => None,
        }
    }

    /// Whether it has a 16-bit form just if its result replaces its first input.
    pub fn is_two_address(&self) -> bool {
        use AluOp::*;
        match (self.op, self.rhs) {
            (_, Operand::ShiftedBy(..)) => true,
            _ if self.lhs == NONE => false,
            (Add | Sub, Operand::Imm(8..=255)) => true,
            (And | Bic | Orr | Eor | Adc | Sbc | Mul, Operand::Reg(_)) => true,
            _ => false,
        }
    }

    /// Shows the inputs, and then the result with `role`.
    pub fn visit(&mut self, role: Role, mut visitor: impl FnMut(&mut Reg, Role)) {
        visitor(&mut self.lhs, Role::Read);
        self.rhs.visit(&mut visitor);
        visitor(&mut self.dst, role);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Base {
    Reg(Reg),
    /// The function's stack slots.
    Slots,
    /// The arguments that the caller passed on the stack.
    Incoming,
}

/// A base with either an index or an offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    pub base: Base,
    /// With its shift to the left.
    pub index: Option<(Reg, u8)>,
    pub offset: i32,
    /// Whether it is known to be a multiple of four, as `ldrd` and `ldm` need.
    pub is_aligned: bool,
}

impl Address {
    pub fn at(base: Reg, offset: i32) -> Address {
        Address { base: Base::Reg(base), index: None, offset, is_aligned: false }
    }

    /// An address in an area that is aligned to a word.
    pub fn in_frame(base: Base, offset: i32) -> Address {
        Address { base, index: None, offset, is_aligned: offset % 4 == 0 }
    }

    pub fn plus(self, bytes: i32) -> Address {
        let is_aligned = self.is_aligned && bytes % 4 == 0;
        Address { offset: self.offset.wrapping_add(bytes), is_aligned, ..self }
    }

    /// The base, once the frame is laid out.
    pub fn base_reg(self) -> Reg {
        match self.base {
            Base::Reg(reg) => reg,
            base => unreachable!("{base:?} is no register"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    Load,
    /// A load that fills its register with its sign.
    LoadSigned,
    Store,
}

/// One load or store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Transfer {
    pub direction: Direction,
    pub bytes: u8,
    pub reg: Reg,
    pub address: Address,
    /// It must be neither removed nor merged with another.
    pub is_volatile: bool,
}

impl Transfer {
    pub fn new(direction: Direction, bytes: u32, reg: Reg, address: Address) -> Transfer {
        Transfer { direction, bytes: bytes as u8, reg, address, is_volatile: false }
    }

    pub fn is_store(&self) -> bool {
        self.direction == Direction::Store
    }

    pub fn visit(&mut self, mut visitor: impl FnMut(&mut Reg, Role)) {
        if let Base::Reg(base) = &mut self.address.base {
            visitor(base, Role::Read);
        }
        self.address.index.iter_mut().for_each(|(index, _)| visitor(index, Role::Read));
        let role = if self.is_store() { Role::Read } else { Role::Write };
        visitor(&mut self.reg, role);
    }
}

/// A constant that can go into a literal pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Literal {
    Number(u32),
    Double(u64),
    /// A word that the linker fills. If that is relative, `pc` is added once it is loaded.
    Linked {
        kind: RelocationKind,
        symbol: Symbol,
        addend: i32,
    },
}

impl Literal {
    /// The address of a symbol in the same image.
    pub fn near(options: &Options, symbol: Symbol, addend: i32) -> Literal {
        let is_fixed = options.image == ImageKind::FixedExecutable;
        let kind = if is_fixed { RelocationKind::ABSOLUTE_32 } else { RelocationKind::RELATIVE_32 };
        Literal::Linked { kind, symbol, addend }
    }

    pub fn bytes(self) -> u32 {
        if matches!(self, Literal::Double(_)) { 8 } else { 4 }
    }

    pub fn is_relative(self) -> bool {
        use brine_platform::relocation::Base::Place;
        matches!(self, Literal::Linked { kind, .. } if kind.base == Place)
    }
}
