//! The register operands of a target's instructions, and what an instruction does with each.

use std::fmt;
use std::num::NonZeroU32;

use crate::regalloc::function::Operand;
use crate::registers::{PReg, RegClass, VReg};

/// A register operand: virtual until allocation, physical after.
///
/// Selection may also name a physical register that the allocator never hands out.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Reg(NonZeroU32);

/// The low bits of a [`Reg`] say what kind it is, and the rest hold its number.
const KIND_BITS: u32 = 4;
const GENERAL: u32 = 1;
const VECTOR: u32 = 2;
const SPECIAL: u32 = 3;
const VIRTUAL_GENERAL: u32 = 4;
/// Plus the logarithm of the value's size in bytes.
const VIRTUAL_VECTOR: u32 = 8;

impl Reg {
    const fn pack(kind: u32, number: u32) -> Reg {
        Reg(NonZeroU32::new(number << KIND_BITS | kind).expect("no kind is zero"))
    }

    pub const fn general(number: u8) -> Reg {
        Reg::pack(GENERAL, number as u32)
    }

    pub const fn vector(number: u8) -> Reg {
        Reg::pack(VECTOR, number as u32)
    }

    /// A register of neither class, whose meaning is up to the target.
    pub const fn special(number: u8) -> Reg {
        Reg::pack(SPECIAL, number as u32)
    }

    /// The first `N` registers from this physical one on.
    pub const fn and_following<const N: usize>(self) -> [Reg; N] {
        let (mut all, mut index) = ([self; N], 0);
        while index < N {
            all[index] = Reg::pack(self.kind(), self.number() as u32 + index as u32);
            index += 1;
        }
        all
    }

    pub fn virtual_general(index: u32) -> Reg {
        Reg::pack(VIRTUAL_GENERAL, index)
    }

    /// A virtual vector register of which moves and spills keep `bytes`, a power of two.
    pub fn virtual_vector(index: u32, bytes: u32) -> Reg {
        Reg::pack(VIRTUAL_VECTOR + bytes.ilog2(), index)
    }

    #[inline]
    const fn kind(self) -> u32 {
        self.0.get() & ((1 << KIND_BITS) - 1)
    }

    #[inline]
    pub fn is_virtual(self) -> bool {
        self.kind() >= VIRTUAL_GENERAL
    }

    #[inline]
    pub const fn is_general(self) -> bool {
        matches!(self.kind(), GENERAL | VIRTUAL_GENERAL)
    }

    #[inline]
    pub const fn class(self) -> RegClass {
        if self.is_general() { RegClass::Int } else { RegClass::Vector }
    }

    /// A virtual register's place among those of its function.
    #[inline]
    pub fn index(self) -> usize {
        (self.0.get() >> KIND_BITS) as usize
    }

    /// How many bytes of a virtual vector register survive a move or a spill.
    #[inline]
    pub fn vector_bytes(self) -> Option<u32> {
        self.kind().checked_sub(VIRTUAL_VECTOR).map(|logarithm| 1 << logarithm)
    }

    #[inline]
    pub const fn is_special(self) -> bool {
        self.kind() == SPECIAL
    }

    /// A physical register's number in the hardware.
    #[inline]
    pub const fn number(self) -> u8 {
        debug_assert!(self.kind() < VIRTUAL_GENERAL, "a virtual register has no encoding");
        (self.0.get() >> KIND_BITS) as u8
    }

    /// A physical register as the allocator knows it.
    #[inline]
    pub const fn physical(self) -> PReg {
        PReg::new(self.class(), self.number())
    }
}

impl From<PReg> for Reg {
    #[inline]
    fn from(reg: PReg) -> Reg {
        match reg.class() {
            RegClass::Int => Reg::general(reg.number()),
            RegClass::Vector => Reg::vector(reg.number()),
        }
    }
}

impl fmt::Debug for Reg {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.kind() {
            GENERAL | VECTOR => self.physical().fmt(f),
            SPECIAL => write!(f, "special{}", self.index()),
            _ => write!(f, "v{}", self.index()),
        }
    }
}

/// What an instruction does with a register, and where the register may be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    Read,
    /// Read from a register, or from the value's spill slot.
    ReadAnywhere,

    ReadFixed(Reg),
    Write,
    /// Written before all inputs have been read.
    WriteEarly,
    WriteFixed(Reg),
    WriteFixedEarly(Reg),
    /// Written in the register of the operand with this position.
    Overwrite(u8),
    /// Written in the register of the first operand, which may change places with the second.
    OverwriteEither,
    /// Written anywhere, but best in the register of the first operand.
    PreferFirst,
    /// Written anywhere, but best in the register of the first or second operand.
    PreferEither,
}

impl Role {
    #[inline]
    pub fn is_read(self) -> bool {
        matches!(self, Role::Read | Role::ReadAnywhere | Role::ReadFixed(_))
    }

    /// What this asks of the allocator for `vreg`.
    #[inline]
    pub fn operand(self, vreg: VReg) -> Operand {
        match self {
            Role::Read => Operand::use_reg(vreg),
            Role::ReadAnywhere => Operand::use_any(vreg),

            Role::ReadFixed(reg) => Operand::use_fixed(vreg, reg.physical()),
            Role::Write => Operand::def_reg(vreg),
            Role::WriteEarly => Operand::def_reg(vreg).early(),
            Role::WriteFixed(reg) => Operand::def_fixed(vreg, reg.physical()),
            Role::WriteFixedEarly(reg) => Operand::def_fixed(vreg, reg.physical()).early(),
            Role::Overwrite(input) => Operand::def_reuse(vreg, input),
            Role::OverwriteEither => Operand::def_reuse_commutative(vreg, 0, 1),
            Role::PreferFirst => Operand::def_prefer(vreg, 0, None),
            Role::PreferEither => Operand::def_prefer(vreg, 0, Some(1)),
        }
    }
}
