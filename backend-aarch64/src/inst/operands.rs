//! The parts of instructions: sizes, conditions, second operands and addresses.

pub use brine_backend_common::arm_condition::Cond;

use crate::Symbol;
use crate::registers::Reg;

/// The width of an operation on general registers. One of 32 bits clears the upper half.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Size {
    W,
    X,
}

impl Size {
    pub fn holding(bits: u32) -> Size {
        if bits <= 32 { Size::W } else { Size::X }
    }

    pub fn bits(self) -> u32 {
        32 << self as u32
    }

    pub fn bytes(self) -> u32 {
        self.bits() / 8
    }

    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }
}

/// What a conditional branch asks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Test {
    Flags(Cond),
    Zero { size: Size, reg: Reg, is_zero: bool },
    Bit { reg: Reg, bit: u8, is_zero: bool },
}

impl Test {
    pub fn negated(mut self) -> Test {
        match &mut self {
            Test::Flags(cond) => *cond = cond.negated(),
            Test::Zero { is_zero, .. } | Test::Bit { is_zero, .. } => *is_zero ^= true,
        }
        self
    }
}

/// The operations that take an [`Operand`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AluOp {
    Add,
    Sub,
    And,
    Orr,
    Eor,
    /// These three complement the operand, which is no immediate.
    Bic,
    Orn,
    Eon,
}

impl AluOp {
    pub fn is_arithmetic(self) -> bool {
        matches!(self, AluOp::Add | AluOp::Sub)
    }
}

/// Numbered as encoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Shift {
    Lsl,
    Lsr,
    Asr,
    /// Not for arithmetic.
    Ror,
}

/// The extension of a register's low bytes, numbered as encoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Extend {
    Uxtb,
    Uxth,
    Uxtw,
    Uxtx,
    Sxtb,
    Sxth,
    Sxtw,
}

impl Extend {
    pub fn of(bits: u32, is_signed: bool) -> Option<Extend> {
        use self::Extend::*;
        let width = [8, 16, 32].iter().position(|&width| width == bits)?;
        Some([[Uxtb, Uxth, Uxtw], [Sxtb, Sxth, Sxtw]][usize::from(is_signed)][width])
    }
}

/// The second operand of an [`AluOp`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    /// One that the operation can encode.
    Imm(u64),
    Shifted(Reg, Shift, u8),
    /// For arithmetic only, and then shifted left by at most 4.
    Extended(Reg, Extend, u8),
}

impl From<Reg> for Operand {
    fn from(reg: Reg) -> Operand {
        Operand::Shifted(reg, Shift::Lsl, 0)
    }
}

/// What a bitfield move leaves around the field, numbered as encoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fill {
    /// Its sign above, and zeros below.
    Sign,
    /// The bits of another register.
    Keep,
    Zeros,
}

/// `width` bits that move from position `from` to position `to`, one of which is zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Field {
    pub from: u8,
    pub to: u8,
    pub width: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Base {
    Reg(Reg),
    /// The start of the frame's slots.
    Slots,
    /// The start of the arguments that the caller passed on the stack.
    Incoming,
    /// A symbol of this image. An access to it must be aligned.
    Symbol(Symbol),
}

/// Any offset will do: emission puts what an instruction cannot hold into the scratch register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    pub base: Base,
    pub offset: i64,
    /// Only with a register as the base, and no offset.
    pub index: Option<Index>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Index {
    pub reg: Reg,
    /// From 32 or 64 bits.
    pub extend: Extend,
    /// Whether it counts in units of the access.
    pub is_scaled: bool,
}

impl Address {
    pub fn new(base: Base, offset: i64) -> Address {
        Address { base, offset, index: None }
    }

    pub fn at(base: Reg, offset: i64) -> Address {
        Address::new(Base::Reg(base), offset)
    }

    pub fn plus(self, offset: i64) -> Address {
        Address { offset: self.offset + offset, ..self }
    }
}

/// How a load or a store touches memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AccessMode {
    /// A load extends with zeros.
    Plain,
    /// A load that fills 64 bits with the sign.
    Signed,
    /// It must happen as it is written: neither removed nor paired.
    Volatile,
    /// Acquires or releases. The address is a lone register.
    Ordered,
    /// 8 or 16 bytes of a vector register, with no need of alignment. The address is a lone register.
    Bytewise { is_volatile: bool },
}

impl AccessMode {
    pub fn bytewise(self) -> AccessMode {
        AccessMode::Bytewise { is_volatile: self == AccessMode::Volatile }
    }
}
