//! ELF on 32-bit Arm ("ELF for the Arm Architecture", 5.6).

pub mod attributes;

use super::{LoaderRelocation, Machine};
use crate::elf::ElfGraph;
use crate::elf::attributes::Attributes;
use crate::error::demangle;
use crate::input::{KindTable, SymbolPlace, Target};
use crate::put::Put;
use crate::{Error, Result};
use brine_platform::Architecture;
use brine_platform::relocation::arm::{self, Immediate, absolute, literal, relative, word};
use brine_platform::relocation::{Base, Field, GotKind, RelocationKind, Value};
use object::elf;

pub static MACHINE: Machine = Machine {
    architecture: Architecture::Arm,
    number: elf::EM_ARM,
    emulations: &["armelf_linux_eabi", "armelf"],
    glibc_interpreter: "/lib/ld-linux-armhf.so.3",
    musl_interpreter: "/lib/ld-musl-armhf.so.1",
    largest_page: 0x1_0000,
    large_data_flag: 0,
    attributes: Some(&attributes::RULES),
    lists_mapping_symbols: true,
    has_addends: false,
    relocations: RELOCATIONS,
    kinds: &KindTable::new(RELOCATIONS),
    debug_block_offsets_are_portable: true,
    loader_relocation,
    // The thread pointer points at two words of the system's, which the block follows.
    thread_pointer_offset: |_, align| 8_u64.next_multiple_of(align).wrapping_neg(),
    block_offset_bias: 0,
    got_base_is_in_plt_got: false,
    plt_header_size: 4 + PLT_ENTRY_SIZE,
    plt_entry_size: PLT_ENTRY_SIZE,
    write_plt,
    unbound_slot: |plt, _| plt,
};

/// `R_ARM_TARGET1`, in lists of constructors, and `R_ARM_TARGET2`, in C++'s landing-pad tables.
/// Options choose their meaning, which by default is the one here. No other type has their field.
pub const TARGET1: RelocationKind = RelocationKind::new(Value::Address, Base::Zero, Field::Bits32);
pub const TARGET2: RelocationKind =
    RelocationKind::new(Value::Got(GotKind::Address), Base::Place, Field::Bits32);

// The ABI's names, where the `object` crate has older ones or none.
const R_ARM_LDR_PC_G0: u32 = 4;
const R_ARM_THM_CALL: u32 = 10;
const R_ARM_GOTOFF32: u32 = 24;
const R_ARM_BASE_PREL: u32 = 25;
const R_ARM_GOT_BREL: u32 = 26;
const R_ARM_THM_JUMP11: u32 = 102;
const R_ARM_THM_JUMP8: u32 = 103;
const R_ARM_THM_ALU_ABS_G0_NC: u32 = 132;

const PLT_ENTRY_SIZE: u64 = 16;

const RELOCATIONS: &[(u32, RelocationKind)] = {
    use {Immediate::*, RelocationKind as Kind, Value::*};
    &[
        (elf::R_ARM_ABS32, Kind::ABSOLUTE_32),
        (R_ARM_THM_CALL, arm::CALL),
        (elf::R_ARM_REL32, Kind::RELATIVE_32),
        (elf::R_ARM_PREL31, arm::PREL31),
        (elf::R_ARM_NONE, Kind::NONE),
        (elf::R_ARM_THM_JUMP24, arm::JUMP),
        (elf::R_ARM_THM_JUMP19, arm::CONDITIONAL_JUMP),
        (R_ARM_THM_JUMP11, relative(Callee, ThumbJump11)),
        (R_ARM_THM_JUMP8, relative(Callee, ThumbJump8)),
        (elf::R_ARM_THM_MOVW_ABS_NC, arm::MOVW),
        (elf::R_ARM_THM_MOVT_ABS, arm::MOVT),
        (elf::R_ARM_THM_MOVW_PREL_NC, arm::MOVW_RELATIVE),
        (elf::R_ARM_THM_MOVT_PREL, arm::MOVT_RELATIVE),
        (elf::R_ARM_THM_PC8, literal(ThumbLiteral8)),
        (elf::R_ARM_THM_PC12, literal(ThumbLiteral12)),
        (elf::R_ARM_THM_ALU_PREL_11_0, literal(ThumbAdr)),
        (R_ARM_THM_ALU_ABS_G0_NC, absolute(Address, ThumbByte0)),
        (R_ARM_THM_ALU_ABS_G0_NC + 1, absolute(Address, ThumbByte1)),
        (R_ARM_THM_ALU_ABS_G0_NC + 2, absolute(Address, ThumbByte2)),
        (R_ARM_THM_ALU_ABS_G0_NC + 3, absolute(Address, ThumbByte3)),
        (elf::R_ARM_CALL, relative(Callee, ArmCall)),
        (elf::R_ARM_JUMP24, relative(Callee, ArmJump)),
        (elf::R_ARM_MOVW_ABS_NC, absolute(Address, ArmMovw)),
        (elf::R_ARM_MOVT_ABS, absolute(Address, ArmMovt)),
        (elf::R_ARM_MOVW_PREL_NC, relative(Address, ArmMovw)),
        (elf::R_ARM_MOVT_PREL, relative(Address, ArmMovt)),
        (elf::R_ARM_ALU_PC_G0, relative(Address, ArmAdd0)),
        (elf::R_ARM_ALU_PC_G1, relative(Address, ArmAdd1)),
        (elf::R_ARM_ALU_PC_G2, relative(Address, ArmAdd2)),
        (elf::R_ARM_ALU_PC_G0_NC, relative(Address, ArmPartialAdd0)),
        (elf::R_ARM_ALU_PC_G1_NC, relative(Address, ArmPartialAdd1)),
        (R_ARM_LDR_PC_G0, relative(Address, ArmLoad0)),
        (elf::R_ARM_LDR_PC_G1, relative(Address, ArmLoad1)),
        (elf::R_ARM_LDR_PC_G2, relative(Address, ArmLoad2)),
        (elf::R_ARM_LDRS_PC_G0, relative(Address, ArmShortLoad0)),
        (elf::R_ARM_LDRS_PC_G1, relative(Address, ArmShortLoad1)),
        (elf::R_ARM_LDRS_PC_G2, relative(Address, ArmShortLoad2)),
        (elf::R_ARM_GOT_PREL, Kind::GOT_32),
        (R_ARM_GOT_BREL, word(Got(GotKind::Address), Base::Got)),
        (R_ARM_GOTOFF32, word(Address, Base::Got)),
        (R_ARM_BASE_PREL, word(GotBase, Base::Place)),
        (elf::R_ARM_TLS_GD32, arm::TLS_GENERAL_DYNAMIC),
        (elf::R_ARM_TLS_LDM32, word(Got(GotKind::TlsBlock), Base::Place)),
        (elf::R_ARM_TLS_LDO32, arm::BLOCK_OFFSET),
        (elf::R_ARM_TLS_IE32, arm::TLS_INITIAL_EXEC),
        (elf::R_ARM_TLS_LE32, arm::TLS_LOCAL_EXEC),
        (elf::R_ARM_TARGET1, TARGET1),
        (elf::R_ARM_TARGET2, TARGET2),
        (elf::R_ARM_ABS16, Kind::new(Address, Base::Zero, Field::Bits16)),
        (elf::R_ARM_ABS8, Kind::new(Address, Base::Zero, Field::Bits8)),
        // Older names for a branch, and the mark of a `bx` that only Armv4 needs rewritten.
        (elf::R_ARM_PC24, relative(Callee, ArmJump)),
        (elf::R_ARM_PLT32, relative(Callee, ArmJump)),
        (elf::R_ARM_V4BX, Kind::NONE),
    ]
};

fn loader_relocation(relocation: LoaderRelocation) -> u32 {
    match relocation {
        LoaderRelocation::Relative => elf::R_ARM_RELATIVE,
        LoaderRelocation::Address => elf::R_ARM_ABS32,
        LoaderRelocation::GotAddress => elf::R_ARM_GLOB_DAT,
        LoaderRelocation::JumpSlot => elf::R_ARM_JUMP_SLOT,
        LoaderRelocation::Resolver => elf::R_ARM_IRELATIVE,
        LoaderRelocation::Copy => elf::R_ARM_COPY,
        LoaderRelocation::ThreadOffset => elf::R_ARM_TLS_TPOFF32,
        LoaderRelocation::Module => elf::R_ARM_TLS_DTPMOD32,
        LoaderRelocation::BlockOffset => elf::R_ARM_TLS_DTPOFF32,
        LoaderRelocation::TlsDescriptor => elf::R_ARM_TLS_DESC,
    }
}

/// Writes the table at `plt`, in the Arm instruction set. Its entries jump through the slots that
/// follow the loader's three at `got`, and reach any address.
fn write_plt(mut out: &mut [u8], plt: u64, got: u64) -> bool {
    const IP: u32 = 12;
    const LR: u32 = 14;
    // Three times `add`, from `pc`, and then `ldr pc, [register, #rest]!`.
    let jump = |out: &mut &mut [u8], register: u32, address: u64, slot: u64| {
        let distance = slot.wrapping_sub(address + 8) as u32;
        let both = register << 16 | register << 12;
        out.u32(0xe28f_0200 | register << 12 | distance >> 28);
        out.u32(0xe280_0600 | both | distance >> 20 & 0xff);
        out.u32(0xe280_0a00 | both | distance >> 12 & 0xff);
        out.u32(0xe5b0_f000 | register << 16 | distance & 0xfff);
    };
    out.u32(0xe52d_e004); // str lr, [sp, #-4]!
    jump(&mut out, LR, plt + 4, got + 8);
    for n in 0..out.len() as u64 / PLT_ENTRY_SIZE {
        jump(&mut out, IP, plt + MACHINE.plt_header_size + n * PLT_ENTRY_SIZE, got + 4 * (3 + n));
    }
    true
}

/// Chooses the thunks that the processor can run, and refuses what brine cannot make for it.
pub fn adapt(graph: &mut ElfGraph<'_>, attributes: &Attributes, has_stubs: bool) -> Result<()> {
    let options = graph.options;
    let is_relative = options.is_position_independent() || options.contents.relative_thunks;
    let rules = crate::arch::arm::thunk_rules(attributes::has_thumb2(attributes), is_relative);
    graph.thunk_rules = Some(rules);
    if has_stubs && attributes::is_microcontroller(attributes) {
        return Err(Error::new("brine cannot make a procedure linkage table for a Cortex-M")
            .help("link statically, and without indirect functions"));
    }
    refuse_secure_entries(graph)
}

/// With TrustZone, `__acle_se_NAME` at the same place as `NAME` asks the linker for a gateway.
fn refuse_secure_entries(graph: &ElfGraph<'_>) -> Result<()> {
    for object in &graph.objects {
        let defined = || {
            let symbols = object.symbols.iter();
            symbols.filter(|it| it.target == Target::Itself && it.place != SymbolPlace::Undefined)
        };
        for entry in defined() {
            if let Some(name) = entry.name.strip_prefix(b"__acle_se_")
                && defined()
                    .any(|it| (it.name, it.place, it.value) == (name, entry.place, entry.value))
            {
                let name = demangle(name);
                return Err(Error::new(format!(
                    "brine cannot make the secure gateway of `{name}`"
                ))
                .at(object)
                .help("write its `sg` and `b.w` in assembly, in the section `.gnu.sgstubs`"));
            }
        }
    }
    Ok(())
}
