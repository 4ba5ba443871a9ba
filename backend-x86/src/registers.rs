//! Registers, both physical and virtual, and the System V roles of the physical ones.

use std::fmt;
use std::num::NonZeroU32;

use brine_backend_common::mir::{PReg, RegClass, RegSet};

/// A register operand: virtual until allocation, physical after.
///
/// Selection may also name a physical register that the allocator never hands out: `rsp`, or an
/// AVX-512 mask register as scratch.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Reg(NonZeroU32);

/// The low bits of a [`Reg`] say what kind it is, and the rest hold its number.
const KIND_BITS: u32 = 4;
const GENERAL: u32 = 1;
const VECTOR: u32 = 2;
const MASK: u32 = 3;
const VIRTUAL_GENERAL: u32 = 4;
/// Plus the logarithm of the value's size in bytes.
const VIRTUAL_VECTOR: u32 = 8;

impl Reg {
    pub const RAX: Reg = Reg::general(0);
    pub const RCX: Reg = Reg::general(1);
    pub const RDX: Reg = Reg::general(2);
    pub const RBX: Reg = Reg::general(3);
    pub const RSP: Reg = Reg::general(4);
    pub const RBP: Reg = Reg::general(5);
    pub const RSI: Reg = Reg::general(6);
    pub const RDI: Reg = Reg::general(7);
    pub const R8: Reg = Reg::general(8);
    pub const R9: Reg = Reg::general(9);
    pub const R10: Reg = Reg::general(10);
    pub const R11: Reg = Reg::general(11);

    const fn pack(kind: u32, number: u32) -> Reg {
        Reg(NonZeroU32::new(number << KIND_BITS | kind).expect("no kind is zero"))
    }

    pub const fn general(number: u8) -> Reg {
        Reg::pack(GENERAL, number as u32)
    }

    /// `xmm`, `ymm` or `zmm`, as the instruction's length says.
    pub const fn vector(number: u8) -> Reg {
        Reg::pack(VECTOR, number as u32)
    }

    pub const fn mask(number: u8) -> Reg {
        Reg::pack(MASK, number as u32)
    }

    pub fn virtual_general(index: u32) -> Reg {
        Reg::pack(VIRTUAL_GENERAL, index)
    }

    /// A virtual vector register of which moves and spills keep `bytes`, a power of two.
    pub fn virtual_vector(index: u32, bytes: u32) -> Reg {
        Reg::pack(VIRTUAL_VECTOR + bytes.ilog2(), index)
    }

    const fn kind(self) -> u32 {
        self.0.get() & ((1 << KIND_BITS) - 1)
    }

    pub fn is_virtual(self) -> bool {
        self.kind() >= VIRTUAL_GENERAL
    }

    pub const fn is_general(self) -> bool {
        matches!(self.kind(), GENERAL | VIRTUAL_GENERAL)
    }

    pub const fn class(self) -> RegClass {
        if self.is_general() { RegClass::Int } else { RegClass::Vector }
    }

    /// A virtual register's place among those of its function.
    pub fn index(self) -> usize {
        (self.0.get() >> KIND_BITS) as usize
    }

    /// How many bytes of a virtual register survive a move or a spill.
    pub fn bytes(self) -> u32 {
        self.kind().checked_sub(VIRTUAL_VECTOR).map_or(8, |logarithm| 1 << logarithm)
    }

    /// A physical register's number in the hardware.
    pub const fn number(self) -> u8 {
        debug_assert!(self.kind() < VIRTUAL_GENERAL, "a virtual register has no encoding");
        (self.0.get() >> KIND_BITS) as u8
    }

    /// A physical register as the allocator knows it.
    pub const fn physical(self) -> PReg {
        PReg::new(self.class(), self.number())
    }

    /// The name of the register's lowest `bytes`.
    pub fn name(self, bytes: u32) -> String {
        const STEMS: [&str; 8] = ["ax", "cx", "dx", "bx", "sp", "bp", "si", "di"];
        let number = self.index();
        match (self.kind(), STEMS.get(number), bytes) {
            (GENERAL, Some(stem), 1) => format!("{}l", stem.trim_end_matches('x')),
            (GENERAL, Some(stem), 2) => (*stem).to_owned(),
            (GENERAL, Some(stem), 4) => format!("e{stem}"),
            (GENERAL, Some(stem), _) => format!("r{stem}"),
            (GENERAL, None, 1) => format!("r{number}b"),
            (GENERAL, None, 2) => format!("r{number}w"),
            (GENERAL, None, 4) => format!("r{number}d"),
            (GENERAL, None, _) => format!("r{number}"),
            (VECTOR, _, 64) => format!("zmm{number}"),
            (VECTOR, _, 32) => format!("ymm{number}"),
            (VECTOR, _, _) => format!("xmm{number}"),
            (MASK, _, _) => format!("k{number}"),
            _ => format!("v{number}"),
        }
    }
}

impl From<PReg> for Reg {
    fn from(reg: PReg) -> Reg {
        match reg.class() {
            RegClass::Int => Reg::general(reg.number()),
            RegClass::Vector => Reg::vector(reg.number()),
        }
    }
}

impl fmt::Debug for Reg {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.name(8))
    }
}

const fn general_set(numbers: &[u8]) -> RegSet {
    match numbers {
        [] => RegSet::EMPTY,
        [first, rest @ ..] => general_set(rest).with(PReg::int(*first)),
    }
}

/// The registers that a call keeps: `rbx`, `rbp` and `r12` to `r15`.
pub const CALLEE_SAVED: RegSet = general_set(&[3, 5, 12, 13, 14, 15]);

/// The registers that a call may change.
pub const CALLER_SAVED: RegSet =
    general_set(&[0, 1, 2, 6, 7, 8, 9, 10, 11]).union(RegSet::class(RegClass::Vector));

/// The registers to allocate, the cheapest first. As bases, `r12` and `r13` cost an extra byte.
pub fn allocation_order(with_rbp: bool) -> smallvec::SmallVec<[PReg; 32]> {
    let general = [0, 1, 2, 6, 7, 8, 9, 10, 11, 3, 14, 15, 12, 13].into_iter();
    let general = general.chain(with_rbp.then_some(Reg::RBP.number()));
    general.map(PReg::int).chain((0..16).map(PReg::vector)).collect()
}
