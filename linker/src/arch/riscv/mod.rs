//! RISC-V: the plans that change no length, and the fields of instructions. [`shorter`] has the
//! forms that do.

pub mod shorter;

use super::{Facts, Plan, Rewrite, Site};
use brine_platform::relocation::riscv::Immediate;
use brine_platform::relocation::{Field, GotKind, RelocationKind, Value};

pub const FACTS_64: Facts = Facts {
    name: "64-bit RISC-V",
    trap: [0; 4],
    nop: NOP.to_le_bytes(),
    advice_for_large_data: "compile C with `-mcmodel=medany` or `-fPIC`",
    thunks: None,
};

pub const FACTS_32: Facts = Facts { name: "32-bit RISC-V", ..FACTS_64 };

pub const NOP: u32 = 0x13;
pub const COMPRESSED_NOP: u16 = 1;

/// The low seven bits of an instruction of four bytes.
pub mod opcode {
    pub const MASK: u32 = 0x7f;
    pub const LOAD: u32 = 0x03;
    pub const OP_IMM: u32 = 0x13;
    pub const AUIPC: u32 = 0x17;
    pub const OP_IMM_32: u32 = 0x1b;
    pub const AMO: u32 = 0x2f;
    pub const OP: u32 = 0x33;
    pub const LUI: u32 = 0x37;
    pub const OP_32: u32 = 0x3b;
    pub const BRANCH: u32 = 0x63;
    pub const JALR: u32 = 0x67;
    pub const JAL: u32 = 0x6f;
    pub const SYSTEM: u32 = 0x73;
}

pub mod register {
    pub const ZERO: u32 = 0;
    pub const RA: u32 = 1;
    pub const SP: u32 = 2;
    pub const GP: u32 = 3;
    pub const TP: u32 = 4;
}

pub fn rd(instruction: u32) -> u32 {
    instruction >> 7 & 31
}

fn funct3(instruction: u32) -> u32 {
    instruction >> 12 & 7
}

fn rs1(instruction: u32) -> u32 {
    instruction >> 15 & 31
}

fn rs2(instruction: u32) -> u32 {
    instruction >> 20 & 31
}

pub fn instruction_at(code: &[u8], offset: u64) -> Option<u32> {
    Some(u32::from_le_bytes(*code.get(offset as usize..)?.first_chunk()?))
}

/// `lw` or `ld`, without its operands.
pub const fn load_word(is_32: bool) -> u32 {
    opcode::LOAD | if is_32 { 2 << 12 } else { 3 << 12 }
}

/// The cheapest plan that does what `plain` does. `None` if the relocation cannot be applied.
#[inline]
pub fn relax(kind: RelocationKind, plain: Plan, site: Site<'_>, is_32: bool) -> Option<Plan> {
    const REGISTERS: u32 = 31 << 15 | 31 << 7;
    let Field::Rv(immediate) = kind.field else { return Some(plain) };
    let rewrite = |instruction: u32| Some(Rewrite::new(plain.offset, &instruction.to_le_bytes()));
    match (kind.value, immediate) {
        // The addend would belong in the table's entry, and entries are by symbol alone.
        (Value::Got(_), _) if plain.addend != 0 => None,
        _ if !site.in_executable => Some(plain),
        // A descriptor's call returns the thread offset, which an executable can keep in the table.
        // The addition that would pass the descriptor loads that instead.
        (Value::Got(GotKind::TlsDescriptor), _) => {
            Some(Plan { value: Value::Got(GotKind::ThreadOffset), ..plain })
        }
        (_, Immediate::DescriptorAdd) => {
            let registers = instruction_at(site.bytes, plain.offset)? & REGISTERS;
            Some(Plan { rewrite: rewrite(load_word(is_32) | registers), ..plain })
        }
        (_, Immediate::DescriptorLoad | Immediate::DescriptorCall) => {
            instruction_at(site.bytes, plain.offset)?;
            Some(Plan { field: Field::Absent, rewrite: rewrite(NOP), ..plain })
        }
        _ => Some(plain),
    }
}

/// Whether the first instruction of `code` changes `gp`.
pub fn writes_global_pointer(code: &[u8]) -> bool {
    let half = code.first_chunk().map(|&bytes| u32::from(u16::from_le_bytes(bytes)));
    half.is_some_and(|half| rd(half) == register::GP && writes_rd(half))
}

/// Whether the instruction that starts with these 16 bits writes the integer register in bits 7 to 11.
fn writes_rd(half: u32) -> bool {
    use opcode::*;
    match (half & 3, half >> 13) {
        (3, _) => matches!(
            half & MASK,
            LOAD | OP_IMM | AUIPC | OP_IMM_32 | AMO | OP | LUI | OP_32 | JALR | JAL | SYSTEM
        ),
        // `c.addi`, `c.li` and `c.lui`; `c.slli`, `c.lwsp`, `c.ldsp`, `c.mv` and `c.add`.
        (1, 0 | 2 | 3) | (2, 0 | 2 | 3 | 4) => true,
        _ => false,
    }
}
