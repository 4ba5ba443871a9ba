//! ELF on RISC-V ("RISC-V ELF Specification", in the psABI), for both sizes of word.

pub mod attributes;

use super::{LoaderRelocation, Machine};
use crate::arch::riscv::{NOP, load_word};
use crate::input::KindTable;
use crate::put::Put;
use brine_platform::Architecture;
use brine_platform::relocation::riscv::{self, Immediate, absolute, relative};
use brine_platform::relocation::{Base, Field, GotKind, RelocationKind, Value};
use object::elf;

pub static MACHINE_64: Machine = Machine {
    architecture: Architecture::RiscV64,
    number: elf::EM_RISCV,
    emulations: &["elf64lriscv"],
    glibc_interpreter: "/lib/ld-linux-riscv64-lp64d.so.1",
    musl_interpreter: "/lib/ld-musl-riscv64.so.1",
    largest_page: 0x1000,
    large_data_flag: 0,
    attributes: Some(&attributes::RULES),
    lists_mapping_symbols: false,
    has_addends: true,
    relocations: RELOCATIONS,
    kinds: &KindTable::new(RELOCATIONS),
    debug_block_offsets_are_portable: true,
    loader_relocation: |relocation| loader_relocation(relocation, false),
    // The thread pointer points at the block.
    thread_pointer_offset: |_, _| 0,
    block_offset_bias: riscv::BLOCK_OFFSET_BIAS,
    got_base_is_in_plt_got: false,
    plt_header_size: PLT_HEADER_SIZE,
    plt_entry_size: PLT_ENTRY_SIZE,
    write_plt: |out, plt, got| write_plt(out, plt, got, false),
    unbound_slot: |plt, _| plt,
};

pub static MACHINE_32: Machine = Machine {
    architecture: Architecture::RiscV32,
    emulations: &["elf32lriscv"],
    glibc_interpreter: "/lib/ld-linux-riscv32-ilp32d.so.1",
    musl_interpreter: "/lib/ld-musl-riscv32.so.1",
    loader_relocation: |relocation| loader_relocation(relocation, true),
    write_plt: |out, plt, got| write_plt(out, plt, got, true),
    ..MACHINE_64
};

const R_RISCV_TLSDESC: u32 = 12;
const R_RISCV_GOT32_PCREL: u32 = 41;
const R_RISCV_PLT32: u32 = 59;

const PLT_HEADER_SIZE: u64 = 32;
const PLT_ENTRY_SIZE: u64 = 16;

const RELOCATIONS: &[(u32, RelocationKind)] = {
    use {Field::*, Immediate::*, RelocationKind as Kind, Value::*};
    const fn plain(value: Value, field: Field) -> RelocationKind {
        Kind::new(value, Base::Zero, field)
    }
    &[
        (elf::R_RISCV_CALL_PLT, riscv::CALL),
        (elf::R_RISCV_CALL, riscv::CALL),
        (elf::R_RISCV_RELAX, riscv::RELAX),
        (elf::R_RISCV_RELAX, riscv::RELAX_COMPRESSED),
        // The ABI lets a number of 32 bits be signed or not. Compiled code knows which it is.
        (elf::R_RISCV_32, plain(Address, Bits32)),
        (elf::R_RISCV_32, Kind::ABSOLUTE_32),
        (elf::R_RISCV_64, Kind::ABSOLUTE_64),
        (elf::R_RISCV_32_PCREL, Kind::RELATIVE_32),
        (elf::R_RISCV_BRANCH, riscv::BRANCH),
        (elf::R_RISCV_JAL, riscv::JAL),
        (elf::R_RISCV_RVC_BRANCH, riscv::RVC_BRANCH),
        (elf::R_RISCV_RVC_JUMP, riscv::RVC_JUMP),
        (elf::R_RISCV_PCREL_HI20, riscv::PCREL_HI20),
        (elf::R_RISCV_PCREL_LO12_I, riscv::PCREL_LO12_I),
        (elf::R_RISCV_PCREL_LO12_S, riscv::PCREL_LO12_S),
        (elf::R_RISCV_HI20, riscv::HI20),
        (elf::R_RISCV_LO12_I, riscv::LO12_I),
        (elf::R_RISCV_LO12_S, riscv::LO12_S),
        (elf::R_RISCV_RVC_LUI, absolute(Address, CompressedHigh6)),
        (elf::R_RISCV_GOT_HI20, riscv::GOT_HI20),
        (elf::R_RISCV_TLS_GOT_HI20, riscv::TLS_GOT_HI20),
        (elf::R_RISCV_TLS_GD_HI20, riscv::TLS_GD_HI20),
        (elf::R_RISCV_TPREL_HI20, riscv::TPREL_HI20),
        (elf::R_RISCV_TPREL_ADD, riscv::TPREL_ADD),
        (elf::R_RISCV_TPREL_LO12_I, riscv::TPREL_LO12_I),
        (elf::R_RISCV_TPREL_LO12_S, riscv::TPREL_LO12_S),
        (elf::R_RISCV_TLSDESC_HI20, relative(Got(GotKind::TlsDescriptor), High20)),
        (elf::R_RISCV_TLSDESC_LOAD_LO12, absolute(Nothing, DescriptorLoad)),
        (elf::R_RISCV_TLSDESC_ADD_LO12, absolute(Nothing, DescriptorAdd)),
        (elf::R_RISCV_TLSDESC_CALL, absolute(Nothing, DescriptorCall)),
        (elf::R_RISCV_TLS_DTPREL32, plain(BlockOffset, Bits32)),
        (elf::R_RISCV_TLS_DTPREL64, Kind::BLOCK_OFFSET_64),
        (elf::R_RISCV_ADD8, plain(Summand, Bits8)),
        (elf::R_RISCV_ADD16, plain(Summand, Bits16)),
        (elf::R_RISCV_ADD32, plain(Summand, Bits32)),
        (elf::R_RISCV_ADD64, plain(Summand, Bits64)),
        (elf::R_RISCV_SET6, absolute(Minuend, Low6)),
        (elf::R_RISCV_SET8, plain(Minuend, Bits8)),
        (elf::R_RISCV_SET16, plain(Minuend, Bits16)),
        (elf::R_RISCV_SET32, plain(Minuend, Bits32)),
        (elf::R_RISCV_SET_ULEB128, absolute(Minuend, Uleb128)),
        (elf::R_RISCV_SUB6, absolute(Subtrahend, Low6)),
        (elf::R_RISCV_SUB8, plain(Subtrahend, Bits8)),
        (elf::R_RISCV_SUB16, plain(Subtrahend, Bits16)),
        (elf::R_RISCV_SUB32, plain(Subtrahend, Bits32)),
        (elf::R_RISCV_SUB64, plain(Subtrahend, Bits64)),
        (elf::R_RISCV_SUB_ULEB128, absolute(Subtrahend, Uleb128)),
        (elf::R_RISCV_ALIGN, riscv::ALIGN),
        (elf::R_RISCV_NONE, Kind::NONE),
        (R_RISCV_PLT32, Kind::CALLEE_32),
        (R_RISCV_GOT32_PCREL, Kind::GOT_32),
    ]
};

fn loader_relocation(relocation: LoaderRelocation, is_32: bool) -> u32 {
    let by_size = |narrow, wide| if is_32 { narrow } else { wide };
    match relocation {
        LoaderRelocation::Relative => elf::R_RISCV_RELATIVE,
        LoaderRelocation::Address | LoaderRelocation::GotAddress => {
            by_size(elf::R_RISCV_32, elf::R_RISCV_64)
        }
        LoaderRelocation::JumpSlot => elf::R_RISCV_JUMP_SLOT,
        LoaderRelocation::Resolver => elf::R_RISCV_IRELATIVE,
        LoaderRelocation::Copy => elf::R_RISCV_COPY,
        LoaderRelocation::ThreadOffset => {
            by_size(elf::R_RISCV_TLS_TPREL32, elf::R_RISCV_TLS_TPREL64)
        }
        LoaderRelocation::Module => by_size(elf::R_RISCV_TLS_DTPMOD32, elf::R_RISCV_TLS_DTPMOD64),
        LoaderRelocation::BlockOffset => {
            by_size(elf::R_RISCV_TLS_DTPREL32, elf::R_RISCV_TLS_DTPREL64)
        }
        LoaderRelocation::TlsDescriptor => R_RISCV_TLSDESC,
    }
}

/// Writes the table at `plt`, whose entries jump through the slots that follow three words at
/// `got`. The loader uses the first two of those, and works out an entry's number from its address.
/// Says whether the slots are within reach.
fn write_plt(mut out: &mut [u8], plt: u64, got: u64, is_32: bool) -> bool {
    let (word, load) = (if is_32 { 4 } else { 8 }, load_word(is_32));
    let (high, low) = (|i, v| Immediate::High20.encode(i, v), |i, v| Immediate::Low12.encode(i, v));
    let entries = (out.len() as u64 - PLT_HEADER_SIZE) / PLT_ENTRY_SIZE;
    let distance = got.wrapping_sub(plt);
    let header = [
        high(0x0397, distance),                                // auipc t2, got
        0x41c3_0333,                                           // sub t1, t1, t3
        low(0x3_8e00 | load, distance),                        // load t3, got(t2)
        low(0x3_0313, (PLT_HEADER_SIZE + 12).wrapping_neg()),  // addi t1, t1: the entry's offset
        low(0x3_8293, distance),                               // addi t0, t2, got
        low(0x3_5313, (PLT_ENTRY_SIZE / word).ilog2().into()), // srli t1, t1: its slot's
        low(0x2_8280 | load, word),                            // load t0, word(t0)
        0xe_0067,                                              // jr t3
    ];
    header.into_iter().for_each(|instruction| out.u32(instruction));
    let mut is_near = Immediate::High20.fits(distance);
    for n in 0..entries {
        let slot = got.wrapping_add(word * (3 + n));
        let distance = slot.wrapping_sub(plt + PLT_HEADER_SIZE + PLT_ENTRY_SIZE * n);
        // auipc t3, slot; load t3, slot(t3); jalr t1, t3
        let entry = [high(0x0e17, distance), low(0xe_0e00 | load, distance), 0xe_0367, NOP];
        entry.into_iter().for_each(|instruction| out.u32(instruction));
        is_near &= Immediate::High20.fits(distance);
    }
    is_near || is_32
}
