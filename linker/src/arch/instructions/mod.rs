//! What an instruction does to the stack pointer and to the flow of control.
//!
//! The encodings are those of the "Armv7-M Architecture Reference Manual", chapter A5, of Arm's manual
//! for the A profile, chapter C4, and of "The RISC-V Instruction Set Manual", volume I.

mod link;

pub use link::LinkUse;

use brine_platform::Architecture;

#[derive(Clone, Copy, Debug)]
pub struct Instruction {
    pub length: u8,
    pub effect: Effect,
    pub is_conditional: bool,
    pub link: LinkUse,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effect {
    None,
    /// The stack, by this many bytes, which may be fewer than none.
    Grows(i64),
    /// The stack pointer gets a value that does not come from its own.
    SetsStack,
    /// It moves by an amount that the instruction does not state.
    MovesStack,
    /// It gets a value from the register that holds the frame pointer, if there is one.
    RestoresStack,
    /// Another register gets its value, or one near it.
    CopiesStack,
    /// A call if it links. The distance is from the instruction's start.
    Direct {
        links: bool,
        distance: i64,
    },
    /// `is_return` holds if the register is the one for return addresses.
    Indirect {
        links: bool,
        register: u8,
        is_return: bool,
    },
    /// A jump through a table, within the function.
    Table,
    /// A return that takes this many bytes off the stack.
    Returns(i64),
    /// A return from an exception.
    Resumes,
    /// A trap.
    Ends,
    /// What fills the room between functions, or a breakpoint.
    Padding,
    /// `adr`, of what lies at this distance from the instruction's start, rounded down to `align`.
    Address {
        distance: i64,
        align: u8,
    },
    /// Thumb's `it`, which makes this many instructions conditional.
    IfThen(u8),
    /// RISC-V's `lui` or `auipc`, into this register. Only `auipc` has a distance.
    UpperPart {
        register: u8,
        distance: Option<i64>,
    },
    /// RISC-V's `addi` to a register, or a load of the register from that sum.
    LowerPart {
        register: u8,
        addend: i64,
        loads: bool,
    },
}

/// Decodes the first instruction, unless the bytes are too few.
pub type Decode = fn(&[u8]) -> Option<Instruction>;

pub fn decoder(architecture: Architecture) -> Option<Decode> {
    match architecture {
        Architecture::Arm => Some(thumb),
        Architecture::AArch64 => Some(aarch64),
        Architecture::RiscV32 => Some(|bytes| riscv(bytes, false)),
        Architecture::RiscV64 => Some(|bytes| riscv(bytes, true)),
        Architecture::X86_64 => None,
    }
}

fn half(bytes: &[u8], at: usize) -> Option<u32> {
    Some(u16::from_le_bytes(*bytes.get(at..)?.first_chunk()?).into())
}

/// Bits `low` to `high` of a word, both included.
fn bits(word: u32, high: u32, low: u32) -> u32 {
    word >> low & (u32::MAX >> (31 - (high - low)))
}

/// The signed number whose bits, from the highest on, are these fields of a word, and then `zeros`.
fn signed(word: u32, fields: &[(u32, u32)], zeros: u32) -> i64 {
    let (value, width) = fields.iter().fold((0, 0), |(value, width), &(high, low)| {
        (value << (high - low + 1) | i64::from(bits(word, high, low)), width + high - low + 1)
    });
    value << (64 - width) >> (64 - width - zeros)
}

fn jump(distance: i64) -> Effect {
    Effect::Direct { links: false, distance }
}

fn through(register: u32, links: bool, is_return: bool) -> Effect {
    Effect::Indirect { links, register: register as u8, is_return: is_return && !links }
}

const ARM_STACK: u32 = 13;
const ARM_LINK: u32 = 14;
const ARM_PC: u32 = 15;

fn thumb(bytes: &[u8]) -> Option<Instruction> {
    let first = half(bytes, 0)?;
    if first < 0xE800 {
        let is_conditional = matches!(first, 0xD000..0xDE00) || first & 0xF500 == 0xB100;
        let (effect, link) = (narrow_thumb(first), link::narrow_thumb(first));
        return Some(Instruction { length: 2, effect, is_conditional, link });
    }
    let word = first << 16 | half(bytes, 2)?;
    let effect = wide_thumb(word);
    let is_conditional = matches!(effect, Effect::Direct { .. }) && word & 0x5000 == 0;
    Some(Instruction { length: 4, effect, is_conditional, link: link::wide_thumb(word) })
}

/// A write to the stack pointer that is computed from this register.
fn arm_stack_from(register: u32) -> Effect {
    match register {
        7 | 11 => Effect::RestoresStack,
        ARM_STACK => Effect::MovesStack,
        _ => Effect::SetsStack,
    }
}

fn narrow_thumb(h: u32) -> Effect {
    let words = |count: u32| 4 * i64::from(count);
    let (to, from) = (bits(h, 7, 7) << 3 | bits(h, 2, 0), bits(h, 6, 3));
    match h {
        0x4400..0x4500 if to == ARM_PC => Effect::Table,
        0 | 0x46C0 | 0xBE00..0xBF00 | 0xBF00 => Effect::Padding,
        0x4400..0x4500 if to == ARM_STACK => Effect::MovesStack,
        0x4600..0x4700 if to == ARM_PC => through(from, false, from == ARM_LINK),
        0x4600..0x4700 if to == ARM_STACK => arm_stack_from(from),
        0x4400..0x4500 | 0x4600..0x4700 if from == ARM_STACK => Effect::CopiesStack,
        0xA000..0xA800 => Effect::Address { distance: 4 + words(bits(h, 7, 0)), align: 4 },
        0xA800..0xB000 => Effect::CopiesStack,
        0x4700..0x4800 => through(from, bits(h, 7, 7) == 1, from == ARM_LINK),
        0xB000..0xB080 => Effect::Grows(-words(bits(h, 6, 0))),
        0xB080..0xB100 => Effect::Grows(words(bits(h, 6, 0))),
        0xB400..0xB600 => Effect::Grows(words(bits(h, 8, 0).count_ones())),
        0xBC00..0xBD00 => Effect::Grows(-words(bits(h, 7, 0).count_ones())),
        0xBD00..0xBE00 => Effect::Returns(words(bits(h, 8, 0).count_ones())),
        0xDE00..0xDF00 => Effect::Ends,
        0xBF00..0xC000 if h & 15 != 0 => Effect::IfThen(4 - h.trailing_zeros() as u8),
        0xD000..0xDE00 => jump(4 + signed(h, &[(7, 0)], 1)),
        0xE000.. => jump(4 + signed(h, &[(10, 0)], 1)),
        _ if h & 0xF500 == 0xB100 => jump((4 + (bits(h, 9, 9) << 6 | bits(h, 7, 3) << 1)).into()),
        _ => Effect::None,
    }
}

fn wide_thumb(w: u32) -> Effect {
    let is = |mask: u32, pattern: u32| w & mask == pattern;
    let (byte, registers) = (i64::from(bits(w, 7, 0)), 4 * i64::from(bits(w, 15, 0).count_ones()));
    let (loaded, result) = (bits(w, 15, 12), bits(w, 11, 8));
    let plain = bits(w, 26, 26) << 11 | bits(w, 14, 12) << 8 | bits(w, 7, 0);
    // The forms that repeat a byte are no size of a frame.
    let modified = match plain {
        ..0x100 => Some(plain),
        0x400.. => Some((0x80 | plain & 0x7F).rotate_right(plain >> 7)),
        _ => None,
    };
    let by = |sign: i64, bytes: Option<u32>| {
        bytes.map_or(Effect::MovesStack, |bytes| Effect::Grows(sign * i64::from(bytes)))
    };
    match () {
        // `push`, `pop`, `strd`, `ldrd`, `vpush`, `vpop`, `str` and `ldr`, where they move `sp`.
        _ if is(0xFFFF_0000, 0xE92D_0000) => Effect::Grows(registers),
        _ if is(0xFFFF_8000, 0xE8BD_8000) => Effect::Returns(registers),
        _ if is(0xFFFF_FF00, 0xF85D_FB00) => Effect::Returns(byte),
        _ if is(0xFFFF_0000, 0xE8BD_0000) => Effect::Grows(-registers),
        _ if is(0xFFFF_0000, 0xE96D_0000) || is(0xFFBF_0E00, 0xED2D_0A00) => {
            Effect::Grows(4 * byte)
        }
        _ if is(0xFFFF_0000, 0xE8FD_0000) || is(0xFFBF_0E00, 0xECBD_0A00) => {
            Effect::Grows(-4 * byte)
        }
        _ if is(0xFF70_0000, 0xF850_0000) && loaded == ARM_PC => through(ARM_PC, false, false),
        _ if is(0xFF70_0000, 0xF850_0000) && loaded == ARM_STACK => Effect::SetsStack,
        _ if is(0xFE8F_0B00, 0xF80D_0900) => Effect::Grows(byte),
        _ if is(0xFE8F_0B00, 0xF80D_0B00) => Effect::Grows(-byte),
        // `ldm` into `pc`, and any other transfer of several registers that moves `sp`.
        _ if is(0xFFD0_8000, 0xE890_8000) || is(0xFFD0_8000, 0xE910_8000) => {
            through(ARM_PC, false, false)
        }
        _ if is(0xFA2F_0000, 0xE82D_0000) => Effect::MovesStack,
        _ if is(0xFFF0_FFE0, 0xE8D0_F000) => Effect::Table,
        // `sub.w`, `subw`, `add.w` and `addw` of `sp`, and then any other arithmetic into it.
        _ if is(0xFBEF_8F00, 0xF1AD_0D00) => by(1, modified),
        _ if is(0xFBFF_8F00, 0xF2AD_0D00) => by(1, Some(plain)),
        _ if is(0xFBEF_8F00, 0xF10D_0D00) => by(-1, modified),
        _ if is(0xFBFF_8F00, 0xF20D_0D00) => by(-1, Some(plain)),
        _ if is(0xF800_8000, 0xF000_0000) && result == ARM_STACK => arm_stack_from(bits(w, 19, 16)),
        _ if is(0xFFEF_FFF0, 0xEA4F_0D00) => arm_stack_from(bits(w, 3, 0)),
        _ if is(0xFE00_0000, 0xEA00_0000) && result == ARM_STACK => Effect::MovesStack,
        _ if is(0xF80F_8000, 0xF00D_0000) || is(0xFE0F_0000, 0xEA0D_0000) => Effect::CopiesStack,
        _ if is(0xFBFF_8000, 0xF20F_0000) => {
            Effect::Address { distance: 4 + i64::from(plain), align: 4 }
        }
        _ if is(0xFBFF_8000, 0xF2AF_0000) => {
            Effect::Address { distance: 4 - i64::from(plain), align: 4 }
        }
        _ if w == 0xF3AF_8000 => Effect::Padding,
        // `msr msp` and `udf.w`.
        _ if is(0xFFF0_FFFF, 0xF380_8808) => Effect::SetsStack,
        _ if is(0xFFF0_F000, 0xF7F0_A000) => Effect::Ends,
        _ if is(0xF800_9000, 0xF000_9000) => {
            // The two bits below the sign are stored as whether they equal it.
            let w = if bits(w, 26, 26) == 0 { w ^ 0x2800 } else { w };
            let distance = 4 + signed(w, &[(26, 26), (13, 13), (11, 11), (25, 16), (10, 0)], 1);
            Effect::Direct { links: bits(w, 14, 14) == 1, distance }
        }
        _ if is(0xF800_D000, 0xF000_8000) && bits(w, 25, 23) != 7 => {
            jump(4 + signed(w, &[(26, 26), (11, 11), (13, 13), (21, 16), (10, 0)], 1))
        }
        _ => Effect::None,
    }
}

const AARCH64_LINK: u32 = 30;

fn aarch64(bytes: &[u8]) -> Option<Instruction> {
    const STACK: u32 = 31;
    const FRAME: u32 = 29;
    let w = u32::from_le_bytes(*bytes.first_chunk()?);
    let is = |mask: u32, pattern: u32| w & mask == pattern;
    let (base, result) = (bits(w, 9, 5), bits(w, 4, 0));
    let branch = match () {
        _ if is(0xFF00_0000, 0x5400_0000) || is(0x7E00_0000, 0x3400_0000) => Some((23, 5)),
        _ if is(0x7E00_0000, 0x3600_0000) => Some((18, 5)),
        _ => None,
    };
    let effect = match branch {
        Some(field) => jump(signed(w, &[field], 2)),
        _ if is(0x7C00_0000, 0x1400_0000) => {
            Effect::Direct { links: w >> 31 == 1, distance: signed(w, &[(25, 0)], 2) }
        }
        // `br` and `blr`; then `ret`, `eret`, `brk` and `udf`, `nop` and `adr`.
        _ if is(0xFEDF_0000, 0xD61F_0000) => through(base, bits(w, 21, 21) == 1, false),
        _ if is(0xFFFF_F000, 0xD65F_0000) => through(base, false, base >= AARCH64_LINK),
        _ if is(0xFE00_0000, 0xD600_0000) => Effect::Resumes,
        _ if is(0xFFE0_001F, 0xD420_0000) || w >> 16 == 0 => Effect::Ends,
        _ if w == 0xD503_201F => Effect::Padding,
        _ if is(0x9F00_0000, 0x1000_0000) => {
            Effect::Address { distance: signed(w, &[(23, 5), (30, 29)], 0), align: 1 }
        }
        // `add` and `sub` of a number.
        _ if is(0x3F80_0000, 0x1100_0000) && result == STACK => {
            let bytes = i64::from(bits(w, 21, 10) << (12 * bits(w, 22, 22)));
            match base {
                STACK => Effect::Grows(if bits(w, 30, 30) == 1 { bytes } else { -bytes }),
                FRAME => Effect::RestoresStack,
                _ => Effect::SetsStack,
            }
        }
        _ if is(0x3F80_0000, 0x1100_0000) && base == STACK => Effect::CopiesStack,
        // Those of a register, and `and` of a number.
        _ if is(0x3FE0_001F, 0x0B20_001F) || is(0x7F80_001F, 0x1200_001F) => {
            if base == STACK {
                Effect::MovesStack
            } else {
                Effect::SetsStack
            }
        }
        // Loads and stores that write their base back: pairs, and then single ones.
        _ if is(0x3A80_0000, 0x2880_0000) && base == STACK => {
            let scale = if bits(w, 26, 26) == 1 { 2 + (w >> 30) } else { 2 + (w >> 31) };
            Effect::Grows(-signed(w, &[(21, 15)], scale))
        }
        _ if is(0x3B20_0400, 0x3800_0400) && base == STACK => {
            Effect::Grows(-signed(w, &[(20, 12)], 0))
        }
        _ => Effect::None,
    };
    Some(Instruction {
        length: 4,
        effect,
        is_conditional: branch.is_some(),
        link: link::aarch64(w),
    })
}

const RISCV_STACK: u32 = 2;
const RISCV_FRAME: u32 = 8;
const RISCV_LINK: u32 = 1;

fn riscv(bytes: &[u8], is_64: bool) -> Option<Instruction> {
    let first = half(bytes, 0)?;
    if first & 3 != 3 {
        let (effect, link) = (compressed_riscv(first, is_64), link::compressed_riscv(first, is_64));
        let is_conditional = first & 0xC003 == 0xC001;
        return Some(Instruction { length: 2, effect, is_conditional, link });
    }
    let w = half(bytes, 2)? << 16 | first;
    let (opcode, result, base) = (bits(w, 6, 0), bits(w, 11, 7), bits(w, 19, 15));
    let is_addi = opcode == 0x13 && bits(w, 14, 12) == 0;
    let effect = match opcode {
        0x6F => {
            let distance = signed(w, &[(31, 31), (19, 12), (20, 20), (30, 21)], 1);
            Effect::Direct { links: result != 0, distance }
        }
        0x67 => through(base, result != 0, base == RISCV_LINK && w >> 20 == 0),
        0x63 => jump(signed(w, &[(31, 31), (7, 7), (30, 25), (11, 8)], 1)),
        // `mret`, `sret` and `unimp`.
        0x73 if matches!(w, 0x3020_0073 | 0x1020_0073) => Effect::Resumes,
        0x73 if w == 0xC000_1073 => Effect::Ends,
        // `nop` and `ebreak`.
        _ if matches!(w, 0x13 | 0x0010_0073) => Effect::Padding,
        0x17 | 0x37 if result == RISCV_STACK => Effect::SetsStack,
        0x33 if result == RISCV_STACK && bits(w, 24, 20) == RISCV_STACK => Effect::MovesStack,
        0x03 | 0x13 | 0x1B | 0x2F | 0x33 | 0x3B | 0x53 | 0x73 if result == RISCV_STACK => {
            match base {
                RISCV_STACK if is_addi => Effect::Grows(-signed(w, &[(31, 20)], 0)),
                // `andi`, which aligns it.
                RISCV_STACK if w & 0x8000_707F == 0x8000_7013 => {
                    Effect::Grows(!signed(w, &[(31, 20)], 0))
                }
                RISCV_STACK => Effect::MovesStack,
                RISCV_FRAME if is_addi => Effect::RestoresStack,
                _ => Effect::SetsStack,
            }
        }
        0x17 | 0x37 => Effect::UpperPart {
            register: result as u8,
            distance: (opcode == 0x17).then(|| signed(w, &[(31, 12)], 12)),
        },
        0x13 | 0x33 if base == RISCV_STACK => Effect::CopiesStack,
        _ if result == base && (is_addi || opcode == 0x03) => Effect::LowerPart {
            register: result as u8,
            addend: signed(w, &[(31, 20)], 0),
            loads: !is_addi,
        },
        _ => Effect::None,
    };
    Some(Instruction { length: 4, effect, is_conditional: opcode == 0x63, link: link::riscv(w) })
}

fn compressed_riscv(h: u32, is_64: bool) -> Effect {
    let (result, source, is_upper) = (bits(h, 11, 7), bits(h, 6, 2), bits(h, 12, 12) == 1);
    let far = [(12, 12), (8, 8), (10, 9), (6, 6), (7, 7), (2, 2), (11, 11), (5, 3)];
    // By the quadrant, and the number within it.
    match (h & 3, bits(h, 15, 13)) {
        _ if h == 0 => Effect::Ends,
        _ if matches!(h, 1 | 0x9002) => Effect::Padding,
        (0, 0) => Effect::CopiesStack,
        (1, 0) if result == RISCV_STACK => Effect::Grows(-signed(h, &[(12, 12), (6, 2)], 0)),
        (1, 1) if !is_64 => Effect::Direct { links: true, distance: signed(h, &far, 1) },
        (1, 3) if result == RISCV_STACK => {
            Effect::Grows(-signed(h, &[(12, 12), (4, 3), (5, 5), (2, 2), (6, 6)], 4))
        }
        (1, 5) => jump(signed(h, &far, 1)),
        (1, 6 | 7) => jump(signed(h, &[(12, 12), (6, 5), (2, 2), (11, 10), (4, 3)], 1)),
        (2, 4) if source == 0 && result != 0 => through(result, is_upper, result == RISCV_LINK),
        (2, 4) if result == RISCV_STACK && is_upper => Effect::MovesStack,
        (2, 4) if result == RISCV_STACK && source == RISCV_FRAME => Effect::RestoresStack,
        (2, 4) if source == RISCV_STACK => Effect::CopiesStack,
        (2, 0) if result == RISCV_STACK => Effect::MovesStack,
        (1, 2) | (2, 2 | 4) if result == RISCV_STACK => Effect::SetsStack,
        (2, 3) if is_64 && result == RISCV_STACK => Effect::SetsStack,
        _ => Effect::None,
    }
}
