//! The relocations of Thumb and Arm instructions, and the bits that they fill ("ELF for the Arm
//! Architecture", 5.6).
//!
//! An instruction reads `pc` as its own address plus 4 in Thumb, and plus 8 in Arm. The fields allow
//! for that, so a branch to a symbol has the addend 0. They keep the instruction's opcode, and a
//! branch ignores bit 0 of its target: the linker chooses between `bl` and `blx`.
//!
//! Plain words are [`RelocationKind::ABSOLUTE_32`] and [`RelocationKind::RELATIVE_32`].

use super::{Base, Field, GotKind, RelocationKind, Value};
use serde::{Deserialize, Serialize};

/// Thumb's `bl`.
pub const CALL: RelocationKind = relative(Value::Callee, Immediate::ThumbCall);
/// Thumb's `b.w`, which Armv6-M lacks.
pub const JUMP: RelocationKind = relative(Value::Callee, Immediate::ThumbJump24);
/// Thumb's `b<cond>.w`.
pub const CONDITIONAL_JUMP: RelocationKind = relative(Value::Callee, Immediate::ThumbJump19);
/// Thumb's `movw` and `movt` of an address. A file can hold only an addend that fits in an `i16`.
pub const MOVW: RelocationKind = absolute(Value::Address, Immediate::ThumbMovw);
pub const MOVT: RelocationKind = absolute(Value::Address, Immediate::ThumbMovt);
/// The same for the distance from each of the two instructions.
pub const MOVW_RELATIVE: RelocationKind = relative(Value::Address, Immediate::ThumbMovw);
pub const MOVT_RELATIVE: RelocationKind = relative(Value::Address, Immediate::ThumbMovt);
/// How the unwind tables refer to code, to each other and to a personality routine.
pub const PREL31: RelocationKind = relative(Value::Callee, Immediate::Prel31);

/// Words that hold their distance from an entry of the global offset table. That of an address is
/// [`RelocationKind::GOT_32`].
pub const TLS_GENERAL_DYNAMIC: RelocationKind = word(Value::Got(GotKind::TlsIndex), Base::Place);
pub const TLS_INITIAL_EXEC: RelocationKind = word(Value::Got(GotKind::ThreadOffset), Base::Place);
/// A word that holds a thread-local's distance from the thread pointer.
pub const TLS_LOCAL_EXEC: RelocationKind = word(Value::ThreadOffset, Base::Zero);
/// How debug information locates a thread-local.
pub const BLOCK_OFFSET: RelocationKind = word(Value::BlockOffset, Base::Zero);

pub const fn word(value: Value, base: Base) -> RelocationKind {
    RelocationKind::new(value, base, Field::Signed32)
}

/// Some bits of the value itself.
pub const fn absolute(value: Value, immediate: Immediate) -> RelocationKind {
    RelocationKind::new(value, Base::Zero, Field::Arm(immediate))
}

/// The distance from the instruction.
pub const fn relative(value: Value, immediate: Immediate) -> RelocationKind {
    RelocationKind::new(value, Base::Place, Field::Arm(immediate))
}

/// The distance of a literal from a Thumb instruction, which rounds `pc` down to a word.
pub const fn literal(immediate: Immediate) -> RelocationKind {
    RelocationKind::new(Value::Address, Base::Word, Field::Arm(immediate))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Immediate {
    /// The low 31 bits of a word.
    Prel31,

    /// `bl` and `blx`.
    ThumbCall,
    /// `b.w`, and `b<cond>.w`.
    ThumbJump24,
    ThumbJump19,
    /// `b.n`, and `b<cond>.n`.
    ThumbJump11,
    ThumbJump8,
    ThumbMovw,
    ThumbMovt,
    /// `ldr.n` of a literal, and `adr.n`.
    ThumbLiteral8,
    /// `ldr.w` of a literal, and its relatives.
    ThumbLiteral12,
    /// `adr.w`.
    ThumbAdr,
    /// One byte of the value, in `movs` or `adds`.
    ThumbByte0,
    ThumbByte1,
    ThumbByte2,
    ThumbByte3,

    /// An unconditional `bl`, and `blx`.
    ArmCall,
    /// `b`, and a conditional `bl`.
    ArmJump,
    ArmMovw,
    ArmMovt,
    /// `add` or `sub` of the Nth *group*: the highest eight bits, at an even position, that earlier
    /// groups have left of the distance. Unless it is partial, none may be left after it.
    ArmAdd0,
    ArmAdd1,
    ArmAdd2,
    ArmPartialAdd0,
    ArmPartialAdd1,
    /// `ldr` with all that N groups have left.
    ArmLoad0,
    ArmLoad1,
    ArmLoad2,
    /// The same for `ldrd`, `ldrh` and the signed loads.
    ArmShortLoad0,
    ArmShortLoad1,
    ArmShortLoad2,
}

/// In Thumb's `bl`, read as a little-endian word. It is clear in `blx`.
pub const THUMB_STAYS: u32 = 1 << 28;
/// The top seven bits of Arm's `blx`.
const ARM_BLX: u32 = 0xfa00_0000;
/// In Arm's `add` and `sub`.
const ADD: u32 = 1 << 23;
const SUB: u32 = 1 << 22;
/// In Arm's loads: the offset is added.
const UP: u32 = 1 << 23;

pub fn is_arm_blx(instruction: u32) -> bool {
    instruction & 0xfe00_0000 == ARM_BLX
}

/// A run of bits of a number, and where an instruction holds it: `(from, width, at)`. Thumb's
/// second halfword is bits 16 to 31.
type Run = (u32, u32, u32);

impl Immediate {
    pub fn size(self) -> u64 {
        use Immediate::*;
        match self {
            ThumbJump11 | ThumbJump8 | ThumbLiteral8 => 2,
            ThumbByte0 | ThumbByte1 | ThumbByte2 | ThumbByte3 => 2,
            _ => 4,
        }
    }

    /// What the value must be a multiple of.
    pub fn alignment(self) -> u64 {
        if self == Self::ThumbLiteral8 { 4 } else { 1 }
    }

    /// How far ahead of the instruction `pc` is, if the field is an offset from `pc`.
    pub fn lead(self) -> i32 {
        use Immediate::*;
        match self {
            Prel31 | ThumbMovw | ThumbMovt | ArmMovw | ArmMovt => 0,
            ThumbByte0 | ThumbByte1 | ThumbByte2 | ThumbByte3 => 0,
            ThumbCall | ThumbJump24 | ThumbJump19 | ThumbJump11 | ThumbJump8 => 4,
            ThumbLiteral8 | ThumbLiteral12 | ThumbAdr => 4,
            _ => 8,
        }
    }

    fn runs(self) -> &'static [Run] {
        use Immediate::*;
        match self {
            Prel31 => &[(0, 31, 0)],
            ThumbCall | ThumbJump24 => {
                &[(1, 11, 16), (12, 10, 0), (22, 1, 27), (23, 1, 29), (24, 1, 10)]
            }
            ThumbJump19 => &[(1, 11, 16), (12, 6, 0), (18, 1, 29), (19, 1, 27), (20, 1, 10)],
            ThumbJump11 => &[(1, 11, 0)],
            ThumbJump8 => &[(1, 8, 0)],
            ThumbMovw | ThumbMovt => &[(0, 8, 16), (8, 3, 28), (11, 1, 10), (12, 4, 0)],
            ThumbLiteral8 => &[(2, 8, 0)],
            ThumbLiteral12 => &[(0, 12, 16)],
            ThumbAdr => &[(0, 8, 16), (8, 3, 28), (11, 1, 10)],
            ThumbByte0 | ThumbByte1 | ThumbByte2 | ThumbByte3 => &[(0, 8, 0)],
            ArmCall | ArmJump => &[(2, 24, 0)],
            ArmMovw | ArmMovt => &[(0, 12, 0), (12, 4, 16)],
            ArmAdd0 | ArmAdd1 | ArmAdd2 | ArmPartialAdd0 | ArmPartialAdd1 => &[(0, 12, 0)],
            ArmLoad0 | ArmLoad1 | ArmLoad2 => &[(0, 12, 0)],
            ArmShortLoad0 | ArmShortLoad1 | ArmShortLoad2 => &[(0, 4, 0), (4, 4, 8)],
        }
    }

    /// The instruction with `value` in it, and whether that fits. Addresses wrap at 32 bits.
    pub fn encode(self, instruction: u32, value: u64) -> (u32, bool) {
        use Immediate::*;
        let offset = (value as i32).wrapping_sub(self.lead());
        let (bits, magnitude) = (offset as u32, offset.unsigned_abs());
        let put = |number| self.scatter(instruction, number);
        let is_signed = |width: u32| matches!(offset >> (width - 1), 0 | -1);
        // Sets the bits of the opcode that give the sign.
        let signed = |word: u32, plus: u32, minus: u32| {
            word & !(plus | minus) | if offset < 0 { minus } else { plus }
        };
        let add = |group, is_partial: bool| {
            let rest = after_groups(magnitude, group);
            let shift = group_shift(rest);
            let operand = ((32 - shift) % 32) << 7 | rest >> shift;
            (signed(put(operand), ADD, SUB), is_partial || after_groups(rest, 1) == 0)
        };
        let load = |group, limit: u32| {
            let rest = after_groups(magnitude, group);
            (signed(put(rest), UP, 0), rest < limit)
        };
        match self {
            Prel31 => (put(bits), is_signed(31)),
            // `blx` rounds `pc` down to a word, and its target is a word's address.
            ThumbCall if instruction & THUMB_STAYS == 0 => {
                let offset = offset.wrapping_add(2) & !3;
                (put(flip_j_bits(offset as u32)), matches!(offset >> 24, 0 | -1))
            }
            ThumbCall | ThumbJump24 => (put(flip_j_bits(bits)), is_signed(25)),
            ThumbJump19 => (put(bits), is_signed(21)),
            ThumbJump11 => (put(bits), is_signed(12)),
            ThumbJump8 => (put(bits), is_signed(9)),
            ThumbMovw | ArmMovw | ThumbByte0 => (put(bits), true),
            ThumbByte1 => (put(bits >> 8), true),
            ThumbMovt | ArmMovt | ThumbByte2 => (put(bits >> 16), true),
            ThumbByte3 => (put(bits >> 24), true),
            ThumbLiteral8 => (put(bits), bits & !0x3fc == 0),
            ThumbLiteral12 => (signed(put(magnitude), 0x80, 0), magnitude < 0x1000),
            ThumbAdr => (signed(put(magnitude), 0, 0xa0), magnitude < 0x1000),
            ArmCall if is_arm_blx(instruction) => {
                (put(bits) & !(1 << 24) | (bits & 2) << 23, is_signed(26))
            }
            ArmCall | ArmJump => (put(bits), is_signed(26)),
            ArmAdd0 => add(0, false),
            ArmAdd1 => add(1, false),
            ArmAdd2 => add(2, false),
            ArmPartialAdd0 => add(0, true),
            ArmPartialAdd1 => add(1, true),
            ArmLoad0 => load(0, 0x1000),
            ArmLoad1 => load(1, 0x1000),
            ArmLoad2 => load(2, 0x1000),
            ArmShortLoad0 => load(0, 0x100),
            ArmShortLoad1 => load(1, 0x100),
            ArmShortLoad2 => load(2, 0x100),
        }
    }

    /// The addend that an instruction of an ELF object holds.
    pub fn addend(self, instruction: u32) -> i64 {
        use Immediate::*;
        let runs = self.runs().iter();
        let bits = runs
            .fold(0, |bits, &(from, width, at)| bits | (instruction >> at & mask(width)) << from);
        let extend = |bits: u32, width: u32| (bits << (32 - width)) as i32 >> (32 - width);
        let negate_if = |is_negative: bool, bits: u32| {
            if is_negative { (bits as i32).wrapping_neg() } else { bits as i32 }
        };
        let offset = match self {
            Prel31 => extend(bits, 31),
            ThumbCall | ThumbJump24 => extend(flip_j_bits(bits), 25),
            ThumbJump19 => extend(bits, 21),
            ThumbJump11 => extend(bits, 12),
            ThumbJump8 => extend(bits, 9),
            ThumbMovw | ThumbMovt | ArmMovw | ArmMovt => extend(bits, 16),
            ThumbByte0 | ThumbByte1 | ThumbByte2 | ThumbByte3 => bits as i32,
            // The field has no sign, so its largest value stands for -4.
            ThumbLiteral8 => ((bits + 4) & 0x3ff) as i32 - 4,
            ThumbLiteral12 => negate_if(instruction & 0x80 == 0, bits),
            ThumbAdr => negate_if(instruction & 0xa0 != 0, bits),
            ArmCall if is_arm_blx(instruction) => extend(bits | instruction >> 23 & 2, 26),
            ArmCall | ArmJump => extend(bits, 26),
            ArmAdd0 | ArmAdd1 | ArmAdd2 | ArmPartialAdd0 | ArmPartialAdd1 => {
                negate_if(instruction & SUB != 0, (bits & 0xff).rotate_right(2 * (bits >> 8)))
            }
            ArmLoad0 | ArmLoad1 | ArmLoad2 | ArmShortLoad0 | ArmShortLoad1 | ArmShortLoad2 => {
                negate_if(instruction & UP == 0, bits)
            }
        };
        offset.wrapping_add(self.lead()).into()
    }

    /// The reverse of [`Self::addend`]. `None` if the instruction cannot hold it.
    pub fn with_addend(self, instruction: u32, addend: i64) -> Option<u32> {
        use Immediate::*;
        let word = match self {
            // These hold the addend's low bits, whichever bits of the value they take.
            ThumbMovt | ArmMovt | ThumbByte1 | ThumbByte2 | ThumbByte3 => {
                self.scatter(instruction, addend as u32)
            }
            ArmAdd1 | ArmAdd2 | ArmPartialAdd1 => ArmAdd0.encode(instruction, addend as u64).0,
            ArmLoad1 | ArmLoad2 => ArmLoad0.encode(instruction, addend as u64).0,
            ArmShortLoad1 | ArmShortLoad2 => ArmShortLoad0.encode(instruction, addend as u64).0,
            _ => self.encode(instruction, addend as u64).0,
        };
        (self.addend(word) == addend).then_some(word)
    }

    /// The instruction at the start of `bytes`, as a little-endian number.
    pub fn read(self, bytes: &[u8]) -> u32 {
        let (mut word, size) = ([0; 4], self.size() as usize);
        word[..size].copy_from_slice(&bytes[..size]);
        u32::from_le_bytes(word)
    }

    pub fn write(self, bytes: &mut [u8], instruction: u32) {
        let size = self.size() as usize;
        bytes[..size].copy_from_slice(&instruction.to_le_bytes()[..size]);
    }

    /// Stores `value` at the start of `bytes`, and says whether it fits.
    pub fn store(self, bytes: &mut [u8], value: u64) -> bool {
        let (instruction, fits) = self.encode(self.read(bytes), value);
        self.write(bytes, instruction);
        fits
    }

    fn scatter(self, instruction: u32, number: u32) -> u32 {
        self.runs().iter().fold(instruction, |word, &(from, width, at)| {
            word & !(mask(width) << at) | (number >> from & mask(width)) << at
        })
    }
}

fn mask(width: u32) -> u32 {
    (1 << width) - 1
}

/// A long Thumb branch holds bits 22 and 23 inverted unless its offset is negative.
fn flip_j_bits(offset: u32) -> u32 {
    if offset & 1 << 24 == 0 { offset ^ 3 << 22 } else { offset }
}

/// The position of the lowest bit of the first group of `number`.
fn group_shift(number: u32) -> u32 {
    24_u32.saturating_sub(number.leading_zeros() & !1)
}

fn after_groups(number: u32, groups: u32) -> u32 {
    (0..groups).fold(number, |rest, _| rest & mask(group_shift(rest)))
}
