//! The relocations of RISC-V (its ELF psABI, "Relocations"), and the bits that they fill.
//!
//! The linker may shorten an instruction whose relocation is followed, at the same offset, by
//! [`RELAX`] or [`RELAX_COMPRESSED`]. Every distance across such an instruction needs a relocation
//! too, with a symbol at each end: symbols move with their instructions, and addends stay as they
//! are. So the compiler gives a label to each place that a back end names by its offset.

use super::{Base, Field, GotKind, RelocationKind, Value};
use serde::{Deserialize, Serialize};

/// On the `auipc` of a call or a tail call. It fills the `jalr` that follows, too.
pub const CALL: RelocationKind = relative(Value::Callee, Immediate::CallPair);
pub const JAL: RelocationKind = relative(Value::Callee, Immediate::Jump);
pub const BRANCH: RelocationKind = relative(Value::Callee, Immediate::Branch);
pub const RVC_JUMP: RelocationKind = relative(Value::Callee, Immediate::CompressedJump);
pub const RVC_BRANCH: RelocationKind = relative(Value::Callee, Immediate::CompressedBranch);

/// `lui`, and the `addi`, load or store that completes the address.
pub const HI20: RelocationKind = absolute(Value::Address, Immediate::High20);
pub const LO12_I: RelocationKind = absolute(Value::Address, Immediate::Low12);
pub const LO12_S: RelocationKind = absolute(Value::Address, Immediate::StoreLow12);

/// `auipc`, towards the symbol or towards one of its entries in the global offset table.
pub const PCREL_HI20: RelocationKind = relative(Value::Address, Immediate::High20);
pub const GOT_HI20: RelocationKind = relative(Value::Got(GotKind::Address), Immediate::High20);
pub const TLS_GOT_HI20: RelocationKind =
    relative(Value::Got(GotKind::ThreadOffset), Immediate::High20);
pub const TLS_GD_HI20: RelocationKind = relative(Value::Got(GotKind::TlsIndex), Immediate::High20);
/// What completes any of those. The symbol and the addend give the place of the `auipc`.
pub const PCREL_LO12_I: RelocationKind = absolute(Value::Nothing, Immediate::PairedLow12);
pub const PCREL_LO12_S: RelocationKind = absolute(Value::Nothing, Immediate::PairedStoreLow12);

/// `lui`, the `add` of `tp`, and the `addi`, load or store that reach a program's own thread local.
pub const TPREL_HI20: RelocationKind = absolute(Value::ThreadOffset, Immediate::High20);
pub const TPREL_ADD: RelocationKind = absolute(Value::Nothing, Immediate::ThreadAdd);
pub const TPREL_LO12_I: RelocationKind = absolute(Value::ThreadOffset, Immediate::Low12);
pub const TPREL_LO12_S: RelocationKind = absolute(Value::ThreadOffset, Immediate::StoreLow12);

/// Allows shorter code for the relocation before it. The symbol means nothing.
pub const RELAX: RelocationKind = absolute(Value::Nothing, Immediate::Relax);
/// The same, where that code may have compressed instructions.
pub const RELAX_COMPRESSED: RelocationKind = absolute(Value::Nothing, Immediate::RelaxCompressed);
/// As many bytes of `nop` as the addend says, of which only those stay that align what follows.
pub const ALIGN: RelocationKind = absolute(Value::Nothing, Immediate::Align);

/// What is subtracted from a thread local's offset in its block, so that twelve signed bits reach
/// more of the block. `__tls_get_addr` adds it again.
pub const BLOCK_OFFSET_BIAS: u64 = 0x800;

/// The two relocations that store `A - B` in `field`, in order: that of `A`, and that of `B`.
pub const fn difference(field: Field) -> [RelocationKind; 2] {
    [
        RelocationKind::new(Value::Minuend, Base::Zero, field),
        RelocationKind::new(Value::Subtrahend, Base::Zero, field),
    ]
}

/// Whether it is [`RELAX`] or [`RELAX_COMPRESSED`].
#[inline]
pub fn allows_relaxation(kind: RelocationKind) -> bool {
    matches!(kind.field, Field::Rv(Immediate::Relax | Immediate::RelaxCompressed))
}

/// Whether the linker may remove bytes where it stands.
#[inline]
pub fn may_shrink(kind: RelocationKind) -> bool {
    kind == ALIGN || allows_relaxation(kind)
}

/// Some bits of the value itself.
pub const fn absolute(value: Value, immediate: Immediate) -> RelocationKind {
    RelocationKind::new(value, Base::Zero, Field::Rv(immediate))
}

/// The distance from the instruction.
pub const fn relative(value: Value, immediate: Immediate) -> RelocationKind {
    RelocationKind::new(value, Base::Place, Field::Rv(immediate))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Immediate {
    /// `auipc` and the `jalr` after it.
    CallPair,
    /// `jal`.
    Jump,
    Branch,
    /// `c.j` and `c.jal`.
    CompressedJump,
    /// `c.beqz` and `c.bnez`.
    CompressedBranch,
    /// `lui` and `auipc`: what is left when the low twelve bits, with their sign, are taken away.
    High20,
    /// The same in `c.lui`, which cannot hold zero.
    CompressedHigh6,
    /// The low twelve bits, in the I format and in the S format.
    Low12,
    StoreLow12,
    /// Likewise, of the value that belongs to an `auipc`.
    PairedLow12,
    PairedStoreLow12,
    /// As `PairedLow12`, in the load and the addition that reach a thread local's descriptor.
    DescriptorLoad,
    DescriptorAdd,
    /// The low six bits of a byte, as in `DW_CFA_advance_loc`.
    Low6,
    /// An unsigned LEB128 number, which keeps its length.
    Uleb128,
    /// These mark a place, and fill nothing.
    ThreadAdd,
    DescriptorCall,
    Relax,
    RelaxCompressed,
    Align,
}

/// Where runs of a value's bits go: the lowest bit of the run, its width, and its place.
type Layout = &'static [(u32, u32, u32)];

const I_FORMAT: Layout = &[(0, 12, 20)];
const S_FORMAT: Layout = &[(0, 5, 7), (5, 7, 25)];
const U_FORMAT: Layout = &[(12, 20, 12)];
const B_FORMAT: Layout = &[(11, 1, 7), (1, 4, 8), (5, 6, 25), (12, 1, 31)];
const J_FORMAT: Layout = &[(12, 8, 12), (11, 1, 20), (1, 10, 21), (20, 1, 31)];
const CB_FORMAT: Layout = &[(5, 1, 2), (1, 2, 3), (6, 2, 5), (3, 2, 10), (8, 1, 12)];
const CJ_FORMAT: Layout =
    &[(5, 1, 2), (1, 3, 3), (7, 1, 6), (6, 1, 7), (10, 1, 8), (8, 2, 9), (4, 1, 11), (11, 1, 12)];
const C_LUI: Layout = &[(12, 5, 2), (17, 1, 12)];
const ADVANCE_LOC: Layout = &[(0, 6, 0)];

impl Immediate {
    /// In bytes. An LEB128 number has at least this many.
    #[inline]
    pub fn size(self) -> u64 {
        match self {
            Self::CallPair => 8,
            Self::CompressedJump | Self::CompressedBranch | Self::CompressedHigh6 => 2,
            Self::Low6 | Self::Uleb128 => 1,
            Self::Relax | Self::RelaxCompressed | Self::Align => 0,
            _ => 4,
        }
    }

    /// What the value must be a multiple of.
    pub fn alignment(self) -> u64 {
        match self {
            Self::Jump | Self::Branch | Self::CompressedJump | Self::CompressedBranch => 2,
            _ => 1,
        }
    }

    /// Whether the field can hold `value`. On RV32, that is a word with its sign extended.
    pub fn fits(self, value: u64) -> bool {
        let is_signed = |value: u64, bits: u32| matches!(value as i64 >> (bits - 1), 0 | -1);
        let high = rounded(value);
        let is_in_range = match self {
            Self::CallPair | Self::High20 => is_signed(high, 32),
            Self::CompressedHigh6 => is_signed(high, 18) && high >> 12 != 0,
            Self::Jump => is_signed(value, 21),
            Self::Branch => is_signed(value, 13),
            Self::CompressedBranch => is_signed(value, 9),
            Self::CompressedJump => is_signed(value, 12),
            _ => true,
        };
        is_in_range && value.is_multiple_of(self.alignment())
    }

    /// The instruction with `value` in it. Of a [`Self::CallPair`], that is the `auipc`.
    pub fn encode(self, instruction: u32, value: u64) -> u32 {
        let (layout, value) = match self {
            Self::CallPair | Self::High20 => (U_FORMAT, rounded(value)),
            Self::CompressedHigh6 => (C_LUI, rounded(value)),
            Self::Jump => (J_FORMAT, value),
            Self::Branch => (B_FORMAT, value),
            Self::CompressedJump => (CJ_FORMAT, value),
            Self::CompressedBranch => (CB_FORMAT, value),
            Self::Low12 | Self::PairedLow12 | Self::DescriptorLoad | Self::DescriptorAdd => {
                (I_FORMAT, value)
            }
            Self::StoreLow12 | Self::PairedStoreLow12 => (S_FORMAT, value),
            Self::Low6 => (ADVANCE_LOC, value),
            Self::Uleb128
            | Self::ThreadAdd
            | Self::DescriptorCall
            | Self::Relax
            | Self::RelaxCompressed
            | Self::Align => return instruction,
        };
        layout.iter().fold(instruction, |word, &(lowest, width, place)| {
            let mask = (1 << width) - 1;
            word & !(mask << place) | ((value >> lowest) as u32 & mask) << place
        })
    }

    /// Stores `value` at the start of `bytes`, and says whether it fits.
    pub fn store(self, bytes: &mut [u8], value: u64) -> bool {
        match self {
            Self::Uleb128 => return store_uleb128(bytes, value),
            Self::CallPair => _ = Self::Low12.store(&mut bytes[4..], value),
            _ => {}
        }
        let size = self.size().min(4) as usize;
        let mut word = [0; 4];
        word[..size].copy_from_slice(&bytes[..size]);
        let word = self.encode(u32::from_le_bytes(word), value).to_le_bytes();
        bytes[..size].copy_from_slice(&word[..size]);
        self.fits(value)
    }
}

/// The low twelve bits count as signed, so the high bits are rounded to the nearest.
fn rounded(value: u64) -> u64 {
    value.wrapping_add(0x800)
}

/// The number at the start of `bytes`, less any bits beyond the 64th.
pub fn load_uleb128(bytes: &[u8]) -> u64 {
    let length = bytes.iter().position(|&byte| byte < 0x80).map_or(0, |last| last + 1);
    bytes[..length].iter().rfold(0, |value, &byte| value << 7 | u64::from(byte & 0x7f))
}

fn store_uleb128(bytes: &mut [u8], mut value: u64) -> bool {
    for byte in bytes {
        *byte = *byte & 0x80 | value as u8 & 0x7f;
        value >>= 7;
        if *byte < 0x80 {
            return value == 0;
        }
    }
    false
}
