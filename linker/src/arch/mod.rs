//! What depends on the processor, whatever the format. An architecture turns each relocation into a
//! [`Plan`], in terms that all share; scanning and writing both follow that plan, so they cannot
//! disagree.

pub mod aarch64;
pub mod arm;
pub mod instructions;
pub mod riscv;
pub mod x86_64;

use crate::Relocation;
use crate::input::InputSymbol;
use brine_platform::Architecture;
use brine_platform::relocation::{Base, Field, RelocationKind, Value};

pub struct Facts {
    /// For messages.
    pub name: &'static str,
    /// Padding that must not run, and padding that may.
    pub trap: [u8; 4],
    pub nop: [u8; 4],
    /// How to choose a code model in which instructions reach large data.
    pub advice_for_large_data: &'static str,
    /// `None` if a call reaches all code.
    pub thunks: Option<ThunkRules>,
}

/// What [`crate::thunks`] needs to know of an architecture whose branches may fall short.
pub struct ThunkRules {
    /// How far a field's branch goes in each direction, if it is one that may go through a thunk.
    pub reach: fn(Field) -> Option<u64>,
    pub shortest_reach: u64,
    /// Zero if no branch leads past an island.
    pub branch_size: u64,
    pub thunk_size: u64,
    pub thunk_align: u64,
    /// Writes a branch from an address to a target, and says whether that is within reach.
    pub write_branch: fn(&mut [u8], u64, u64) -> bool,
    /// The same for a thunk. The last argument says whether the loader moves the image. Both
    /// addresses are odd for Thumb code.
    pub write_thunk: fn(&mut [u8], u64, u64, bool) -> bool,
    /// The offsets of the instructions that an erratum makes unsafe, in code at this address.
    pub unsafe_instructions: fn(&[u8], u64) -> Vec<usize>,
}

pub const SMALLEST_PAGE: u64 = 0x1000;

pub fn facts(architecture: Architecture) -> &'static Facts {
    match architecture {
        Architecture::X86_64 => &x86_64::FACTS,
        Architecture::AArch64 => &aarch64::FACTS,
        Architecture::Arm => &arm::FACTS,
        Architecture::RiscV32 => &riscv::FACTS_32,
        Architecture::RiscV64 => &riscv::FACTS_64,
    }
}

/// Plans a relocation of a loaded section. `None` if it cannot be applied.
#[inline]
pub fn plan(architecture: Architecture, relocation: Relocation, site: Site<'_>) -> Option<Plan> {
    let Relocation { kind, offset, addend, .. } = relocation;
    let RelocationKind { value, base, field } = kind;
    let value = match (value, field) {
        (Value::Unknown, Field::Absent) => return None,
        (_, Field::Absent) => Value::Nothing,
        _ => value,
    };
    let (lands_in_thumb, needs_thunk, rewrite) = (false, false, None);
    let plain = Plan { value, base, field, offset, addend, lands_in_thumb, needs_thunk, rewrite };
    match architecture {
        Architecture::X86_64 => x86_64::relax(kind, plain, site),
        Architecture::AArch64 => aarch64::relax(kind, plain, site),
        Architecture::Arm => arm::relax(plain, site),
        Architecture::RiscV32 => riscv::relax(kind, plain, site, true),
        Architecture::RiscV64 => riscv::relax(kind, plain, site, false),
    }
}

/// When a symbol's address becomes known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// Now, and it does not move with the image.
    Absolute,
    /// Now, relative to the image.
    Image,
    /// When the loader looks it up.
    Loader,
}

/// What an architecture may know when it plans a relocation.
#[derive(Clone, Copy)]
pub struct Site<'s> {
    /// The section's original bytes.
    pub bytes: &'s [u8],
    pub is_code: bool,
    /// The definition that the relocation means.
    pub symbol: &'s InputSymbol<'s>,
    pub reach: Reach,
    pub is_undefined: bool,
    /// Whether the output is the program, whose thread-local block has a known place.
    pub in_executable: bool,
    /// Whether the image is small enough for any instruction to reach all of it.
    pub may_relax: bool,
}

/// What is done for a relocation: its own kind, or a cheaper one with new instructions.
#[derive(Clone, Copy)]
pub struct Plan {
    pub value: Value,
    pub base: Base,
    pub field: Field,
    pub offset: u64,
    pub addend: i64,
    /// Whether it is a branch after which the processor runs Thumb code.
    pub lands_in_thumb: bool,
    /// Whether it is a branch that cannot change to its target's instruction set.
    pub needs_thunk: bool,
    pub rewrite: Option<Rewrite>,
}

/// Instructions that replace those at `start`. Relocations that follow and lie inside are void.
#[derive(Clone, Copy)]
pub struct Rewrite {
    pub start: u64,
    length: u8,
    bytes: [u8; 16],
}

impl Plan {
    /// Whether it is half of `A - B`.
    #[inline]
    pub fn is_difference(&self) -> bool {
        self.value.is_half_of_difference()
    }

    /// Whether the field would have to change if the image moved together with its target.
    #[inline]
    pub fn is_absolute(&self) -> bool {
        self.base == Base::Zero && !self.field.is_within_page() && !self.is_difference()
    }
}

impl Rewrite {
    fn new(start: u64, code: &[u8]) -> Self {
        let mut bytes = [0; 16];
        bytes[..code.len()].copy_from_slice(code);
        Self { start, length: code.len() as u8, bytes }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..self.length.into()]
    }

    pub fn covers(&self, offset: u64) -> bool {
        offset.wrapping_sub(self.start) < self.length.into()
    }
}
