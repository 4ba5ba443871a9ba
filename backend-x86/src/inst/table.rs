//! The table-driven instruction form, for everything in the two- and three-byte opcode maps that
//! follows the regular pattern: SSE, AVX, AVX-512 and the bit-manipulation extensions.
//!
//! An [`Opcode`] is one row of the manual, written once for all of its encodings:
//!
//! ```text
//! const PADDD: Opcode = Opcode::new("paddd", Prefix::P66, Map::M0F, 0xFE, Form::Binary).commutative();
//! ```
//!
//! is `paddd xmm, xmm/m128` under [`Encoding::Legacy`], and `vpaddd` with three operands of any
//! [`Length`] otherwise. Any operand may be a general, vector or mask register.

use super::{Address, RegMem};
use crate::registers::Reg;

/// The mandatory prefix, numbered as in VEX's `pp` field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Prefix {
    None,
    P66,
    PF3,
    PF2,
}

/// The opcode map, numbered as in VEX's `mmmmm` field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Map {
    Primary = 0,
    M0F = 1,
    M0F38 = 2,
    M0F3A = 3,
    /// EVEX only.
    M5 = 5,
    /// EVEX only.
    M6 = 6,
}

/// Which fields of a [`TableInst`] are used, and where each is encoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// `dst = op(rm)`.
    Unary,
    /// `dst = op(rm)` in the lowest lane, the others being of no interest. The hardware merges
    /// those from an old value, so emission breaks that dependency (`cvtsi2sd`, `sqrtsd`).
    ScalarUnary,
    /// `dst = op(first, rm)`. The legacy encoding overwrites `first`.
    Binary,
    /// `dst = op(rm, first)`, with `first` in `vvvv` (`shlx`, `bzhi`).
    BinaryReversed,
    /// `dst = op(first, second, rm)`, overwriting `first` (`vfmadd231ps`, `vpternlogd`).
    Ternary,
    /// `dst = op(first, rm, second)`. The legacy encoding overwrites `first` and has `second` in
    /// `xmm0`; VEX names it in the immediate (`blendvps`, `sha256rnds2`).
    Blend,
    /// `rm = op(first)`: a store, or a result in the register `rm` (`movups`, `pextrd`).
    ToRm,
    /// `rm = op(first, second)`, with `first` in `vvvv` (`vmaskmovps` to memory).
    MaskedStore,
    /// `dst = op(rm)`, with this number in the `reg` field. The legacy encoding overwrites `rm`,
    /// which must then be a register (`psrld` by an immediate, `blsr`).
    Group(u8),
    /// `flags = op(first, rm)` (`ucomisd`, `ptest`).
    Test,
    /// An effect on the memory `rm`, with this number in the `reg` field (`prefetcht0`).
    Memory(u8),
}

/// Which encodings an opcode has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Availability {
    /// Legacy SSE, and VEX or EVEX with a `v` before the mnemonic.
    Any,
    LegacyOnly,
    /// VEX, or EVEX where the length demands it.
    VexOnly,
    EvexOnly,
}

/// The size of the `rm` operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RmWidth {
    /// The vector length, shifted right by this much.
    Fraction(u8),
    Bytes(u8),
}

/// One instruction of the manual, without its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Opcode {
    /// Without the `v` if there is a legacy encoding.
    pub mnemonic: &'static str,
    pub prefix: Prefix,
    pub map: Map,
    pub byte: u8,
    pub form: Form,
    pub availability: Availability,
    pub rm_width: RmWidth,
    /// `REX.W` or `VEX.W`.
    pub w: bool,
    /// `EVEX.W`, which also tells 64-bit lanes from 32-bit ones.
    pub evex_w: bool,
    /// Whether `first` and `rm` may change places.
    pub commutative: bool,
    pub writes_flags: bool,
    /// Whether the `rm` operand must not be memory, so that no spill slot is put there.
    pub register_only: bool,
}

impl Opcode {
    pub const fn new(
        mnemonic: &'static str,
        prefix: Prefix,
        map: Map,
        byte: u8,
        form: Form,
    ) -> Opcode {
        Opcode {
            mnemonic,
            prefix,
            map,
            byte,
            form,
            availability: Availability::Any,
            rm_width: RmWidth::Fraction(0),
            w: false,
            evex_w: false,
            commutative: false,
            writes_flags: matches!(form, Form::Test),
            register_only: false,
        }
    }

    /// Sets `W` in every encoding.
    pub const fn w(self) -> Opcode {
        Opcode { w: true, evex_w: true, ..self }
    }

    /// Sets `W` under EVEX alone.
    pub const fn evex_w(self) -> Opcode {
        Opcode { evex_w: true, ..self }
    }

    pub const fn commutative(self) -> Opcode {
        Opcode { commutative: true, ..self }
    }

    pub const fn writes_flags(self) -> Opcode {
        Opcode { writes_flags: true, ..self }
    }

    pub const fn register_only(self) -> Opcode {
        Opcode { register_only: true, ..self }
    }

    pub const fn only(self, availability: Availability) -> Opcode {
        Opcode { availability, ..self }
    }

    /// The `rm` operand has this many bytes, whatever the vector length.
    pub const fn rm_bytes(self, bytes: u8) -> Opcode {
        Opcode { rm_width: RmWidth::Bytes(bytes), ..self }
    }

    /// The `rm` operand has the vector's length divided by `divisor`, a power of two.
    pub const fn rm_fraction(self, divisor: u8) -> Opcode {
        Opcode { rm_width: RmWidth::Fraction(divisor.trailing_zeros() as u8), ..self }
    }

    /// The shortest encoding at `length`. Once AVX is present, legacy SSE is avoided, since mixing
    /// the two is slow.
    pub fn encoding(&self, length: Length, has_avx: bool) -> Encoding {
        match self.availability {
            Availability::LegacyOnly => Encoding::Legacy,
            Availability::EvexOnly => Encoding::Evex,
            _ if length == Length::L512 => Encoding::Evex,
            Availability::Any if !has_avx => Encoding::Legacy,
            _ => Encoding::Vex,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Legacy,
    Vex,
    Evex,
}

/// The vector length, numbered as in the `L` field. Scalar operations use `L128`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Length {
    L128,
    L256,
    L512,
}

impl Length {
    pub fn bytes(self) -> u32 {
        16 << self as u32
    }

    /// The shortest length that holds `bytes`.
    pub fn holding(bytes: u32) -> Length {
        match bytes {
            ..=16 => Length::L128,
            17..=32 => Length::L256,
            _ => Length::L512,
        }
    }
}

/// An [`Opcode`] with its operands. Its [`Form`] says which of them are present.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TableInst {
    pub opcode: &'static Opcode,
    pub encoding: Encoding,
    pub length: Length,
    pub dst: Option<Reg>,
    pub first: Option<Reg>,
    pub second: Option<Reg>,
    pub rm: RegMem,
    pub immediate: Option<u8>,
    /// EVEX's write mask.
    pub mask: Option<Reg>,
    /// Whether lanes that the mask leaves out become zero.
    pub zeroing: bool,
    /// EVEX's rounding mode, which also suppresses exceptions. Only between registers.
    pub rounding: Option<u8>,
}

impl TableInst {
    /// An instruction with no operand but `rm` so far.
    pub fn new(
        opcode: &'static Opcode,
        length: Length,
        has_avx: bool,
        rm: impl Into<RegMem>,
    ) -> TableInst {
        TableInst {
            opcode,
            encoding: opcode.encoding(length, has_avx),
            length,
            dst: None,
            first: None,
            second: None,
            rm: rm.into(),
            immediate: None,
            mask: None,
            zeroing: false,
            rounding: None,
        }
    }

    pub fn dst(self, dst: Reg) -> TableInst {
        TableInst { dst: Some(dst), ..self }
    }

    pub fn first(self, first: Reg) -> TableInst {
        TableInst { first: Some(first), ..self }
    }

    pub fn second(self, second: Reg) -> TableInst {
        TableInst { second: Some(second), ..self }
    }

    pub fn immediate(self, immediate: u8) -> TableInst {
        TableInst { immediate: Some(immediate), ..self }
    }

    /// Whether this is `movaps`, which is left out if it would copy a register to itself. Where the
    /// zeros that it puts above its result matter, `movups` is used.
    pub fn is_copy(&self) -> bool {
        std::ptr::eq(self.opcode, &super::scalar_opcodes::MOVAPS)
    }

    /// How many bytes the `rm` operand has.
    pub fn rm_bytes(&self) -> u32 {
        match self.opcode.rm_width {
            RmWidth::Fraction(shift) => self.length.bytes() >> shift,
            RmWidth::Bytes(bytes) => bytes.into(),
        }
    }

    /// The memory that the instruction writes or otherwise acts upon.
    pub fn destination_memory(&self) -> Option<Address> {
        match (self.opcode.form, self.rm) {
            (Form::ToRm | Form::MaskedStore | Form::Memory(_), RegMem::Mem(address)) => {
                Some(address)
            }
            _ => None,
        }
    }
}
