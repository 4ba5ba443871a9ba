//! ELF on AArch64 ("ELF for the Arm 64-bit Architecture", 5.7).

use super::{LoaderRelocation, Machine};
use crate::arch::aarch64::{NOP, address_in_x16, put};
use crate::input::KindTable;
use brine_platform::Architecture;
use brine_platform::relocation::aarch64::{Immediate, absolute, page, relative};
use brine_platform::relocation::{Base, Field, GotKind, RelocationKind, Value};
use object::elf;

pub static MACHINE: Machine = Machine {
    architecture: Architecture::AArch64,
    number: elf::EM_AARCH64,
    emulations: &["aarch64linux", "aarch64elf"],
    glibc_interpreter: "/lib/ld-linux-aarch64.so.1",
    musl_interpreter: "/lib/ld-musl-aarch64.so.1",
    largest_page: 0x1_0000,
    large_data_flag: 0,
    attributes: None,
    lists_mapping_symbols: false,
    has_addends: true,
    relocations: RELOCATIONS,
    kinds: &KindTable::new(RELOCATIONS),
    // GNU ld takes `R_AARCH64_TLS_DTPREL` only as a relocation for the loader.
    debug_block_offsets_are_portable: false,
    loader_relocation,
    // The thread pointer points at two words of the system's, which the block follows.
    thread_pointer_offset: |_, align| 16_u64.next_multiple_of(align).wrapping_neg(),
    block_offset_bias: 0,
    got_base_is_in_plt_got: false,
    plt_header_size: PLT_HEADER_SIZE,
    plt_entry_size: PLT_ENTRY_SIZE,
    write_plt,
    unbound_slot: |plt, _| plt,
};

const R_AARCH64_PLT32: u32 = 314;
const R_AARCH64_GOTPCREL32: u32 = 315;

const PLT_HEADER_SIZE: u64 = 32;
const PLT_ENTRY_SIZE: u64 = 16;

const RELOCATIONS: &[(u32, RelocationKind)] = {
    use {Field::*, Immediate::*, RelocationKind as Kind, Value::*};
    const GOT: Value = Got(GotKind::Address);
    const DESCRIPTOR: Value = Got(GotKind::TlsDescriptor);
    const OFFSET: Value = Got(GotKind::ThreadOffset);
    const INDEX: Value = Got(GotKind::TlsIndex);
    const BLOCK: Value = Got(GotKind::TlsBlock);
    &[
        // The ABI lets a number of 32 bits be signed or not. Compiled code knows which it is.
        (elf::R_AARCH64_ABS32, Kind::new(Address, Base::Zero, Bits32)),
        (elf::R_AARCH64_ABS32, Kind::ABSOLUTE_32),
        (elf::R_AARCH64_PREL32, Kind::new(Address, Base::Place, Bits32)),
        (elf::R_AARCH64_PREL32, Kind::RELATIVE_32),
        (elf::R_AARCH64_ABS64, Kind::ABSOLUTE_64),
        (elf::R_AARCH64_CALL26, relative(Callee, Call26)),
        (elf::R_AARCH64_JUMP26, relative(Callee, Jump26)),
        (elf::R_AARCH64_CONDBR19, relative(Callee, Branch19)),
        (elf::R_AARCH64_TSTBR14, relative(Callee, Branch14)),
        (elf::R_AARCH64_LD_PREL_LO19, relative(Address, Branch19)),
        (elf::R_AARCH64_ADR_PREL_LO21, relative(Address, Adr)),
        (elf::R_AARCH64_ADR_PREL_PG_HI21, page(Address)),
        (elf::R_AARCH64_ADR_PREL_PG_HI21_NC, Kind::new(Address, Base::Page, A64(UncheckedAdrp))),
        (elf::R_AARCH64_ADD_ABS_LO12_NC, absolute(Address, AddLow12)),
        (elf::R_AARCH64_LDST8_ABS_LO12_NC, absolute(Address, Low12(0))),
        (elf::R_AARCH64_LDST16_ABS_LO12_NC, absolute(Address, Low12(1))),
        (elf::R_AARCH64_LDST32_ABS_LO12_NC, absolute(Address, Low12(2))),
        (elf::R_AARCH64_LDST64_ABS_LO12_NC, absolute(Address, Low12(3))),
        (elf::R_AARCH64_LDST128_ABS_LO12_NC, absolute(Address, Low12(4))),
        (elf::R_AARCH64_MOVW_UABS_G0, absolute(Address, MoveUnsigned(0))),
        (elf::R_AARCH64_MOVW_UABS_G1, absolute(Address, MoveUnsigned(1))),
        (elf::R_AARCH64_MOVW_UABS_G2, absolute(Address, MoveUnsigned(2))),
        (elf::R_AARCH64_MOVW_UABS_G3, absolute(Address, MoveUnsigned(3))),
        (elf::R_AARCH64_MOVW_UABS_G0_NC, absolute(Address, MoveKeep(0))),
        (elf::R_AARCH64_MOVW_UABS_G1_NC, absolute(Address, MoveKeep(1))),
        (elf::R_AARCH64_MOVW_UABS_G2_NC, absolute(Address, MoveKeep(2))),
        (elf::R_AARCH64_MOVW_SABS_G0, absolute(Address, MoveSigned(0))),
        (elf::R_AARCH64_MOVW_SABS_G1, absolute(Address, MoveSigned(1))),
        (elf::R_AARCH64_MOVW_SABS_G2, absolute(Address, MoveSigned(2))),
        (elf::R_AARCH64_MOVW_PREL_G0, relative(Address, MoveSigned(0))),
        (elf::R_AARCH64_MOVW_PREL_G1, relative(Address, MoveSigned(1))),
        (elf::R_AARCH64_MOVW_PREL_G2, relative(Address, MoveSigned(2))),
        (elf::R_AARCH64_MOVW_PREL_G3, relative(Address, MoveSigned(3))),
        (elf::R_AARCH64_MOVW_PREL_G0_NC, relative(Address, MoveKeep(0))),
        (elf::R_AARCH64_MOVW_PREL_G1_NC, relative(Address, MoveKeep(1))),
        (elf::R_AARCH64_MOVW_PREL_G2_NC, relative(Address, MoveKeep(2))),
        (elf::R_AARCH64_ADR_GOT_PAGE, page(GOT)),
        (elf::R_AARCH64_LD64_GOT_LO12_NC, absolute(GOT, Low12(3))),
        (elf::R_AARCH64_GOT_LD_PREL19, relative(GOT, Branch19)),
        (elf::R_AARCH64_LD64_GOTOFF_LO15, Kind::new(GOT, Base::Got, A64(Offset15))),
        (elf::R_AARCH64_LD64_GOTPAGE_LO15, Kind::new(GOT, Base::GotPage, A64(Offset15))),
        (elf::R_AARCH64_TLSDESC_ADR_PAGE21, page(DESCRIPTOR)),
        (elf::R_AARCH64_TLSDESC_LD64_LO12, absolute(DESCRIPTOR, Low12(3))),
        (elf::R_AARCH64_TLSDESC_ADD_LO12, absolute(DESCRIPTOR, AddLow12)),
        (elf::R_AARCH64_TLSIE_ADR_GOTTPREL_PAGE21, page(OFFSET)),
        (elf::R_AARCH64_TLSIE_LD64_GOTTPREL_LO12_NC, absolute(OFFSET, Low12(3))),
        (elf::R_AARCH64_TLSIE_LD_GOTTPREL_PREL19, relative(OFFSET, Branch19)),
        (elf::R_AARCH64_TLSGD_ADR_PAGE21, page(INDEX)),
        (elf::R_AARCH64_TLSGD_ADD_LO12_NC, absolute(INDEX, AddLow12)),
        (elf::R_AARCH64_TLSLD_ADR_PAGE21, page(BLOCK)),
        (elf::R_AARCH64_TLSLD_ADD_LO12_NC, absolute(BLOCK, AddLow12)),
        (elf::R_AARCH64_TLSLD_ADD_DTPREL_HI12, absolute(BlockOffset, High12)),
        (elf::R_AARCH64_TLSLD_ADD_DTPREL_LO12, absolute(BlockOffset, AddOffset12)),
        (elf::R_AARCH64_TLSLD_ADD_DTPREL_LO12_NC, absolute(BlockOffset, AddLow12)),
        (elf::R_AARCH64_TLSLE_MOVW_TPREL_G0, absolute(ThreadOffset, MoveSigned(0))),
        (elf::R_AARCH64_TLSLE_MOVW_TPREL_G1, absolute(ThreadOffset, MoveSigned(1))),
        (elf::R_AARCH64_TLSLE_MOVW_TPREL_G2, absolute(ThreadOffset, MoveSigned(2))),
        (elf::R_AARCH64_TLSLE_MOVW_TPREL_G0_NC, absolute(ThreadOffset, MoveKeep(0))),
        (elf::R_AARCH64_TLSLE_MOVW_TPREL_G1_NC, absolute(ThreadOffset, MoveKeep(1))),
        (elf::R_AARCH64_TLSLE_ADD_TPREL_HI12, absolute(ThreadOffset, High12)),
        (elf::R_AARCH64_TLSLE_ADD_TPREL_LO12, absolute(ThreadOffset, AddOffset12)),
        (elf::R_AARCH64_TLSLE_LDST8_TPREL_LO12, absolute(ThreadOffset, Offset12(0))),
        (elf::R_AARCH64_TLSLE_LDST16_TPREL_LO12, absolute(ThreadOffset, Offset12(1))),
        (elf::R_AARCH64_TLSLE_LDST32_TPREL_LO12, absolute(ThreadOffset, Offset12(2))),
        (elf::R_AARCH64_TLSLE_LDST64_TPREL_LO12, absolute(ThreadOffset, Offset12(3))),
        (elf::R_AARCH64_TLSLE_LDST128_TPREL_LO12, absolute(ThreadOffset, Offset12(4))),
        (elf::R_AARCH64_TLSLE_ADD_TPREL_LO12_NC, absolute(ThreadOffset, AddLow12)),
        (elf::R_AARCH64_TLSLE_LDST8_TPREL_LO12_NC, absolute(ThreadOffset, Low12(0))),
        (elf::R_AARCH64_TLSLE_LDST16_TPREL_LO12_NC, absolute(ThreadOffset, Low12(1))),
        (elf::R_AARCH64_TLSLE_LDST32_TPREL_LO12_NC, absolute(ThreadOffset, Low12(2))),
        (elf::R_AARCH64_TLSLE_LDST64_TPREL_LO12_NC, absolute(ThreadOffset, Low12(3))),
        (elf::R_AARCH64_TLSLE_LDST128_TPREL_LO12_NC, absolute(ThreadOffset, Low12(4))),
        (elf::R_AARCH64_TLSDESC_CALL, Kind::DESCRIPTOR_CALL),
        (elf::R_AARCH64_NONE, Kind::NONE),
        (elf::R_AARCH64_ABS16, Kind::new(Address, Base::Zero, Bits16)),
        (elf::R_AARCH64_PREL64, Kind::RELATIVE_64),
        (elf::R_AARCH64_PREL16, Kind::new(Address, Base::Place, Bits16)),
        (elf::R_AARCH64_GOTREL64, Kind::new(Address, Base::Got, Bits64)),
        (elf::R_AARCH64_GOTREL32, Kind::new(Address, Base::Got, Signed32)),
        (elf::R_AARCH64_TLS_DTPREL, Kind::BLOCK_OFFSET_64),
        (R_AARCH64_PLT32, Kind::CALLEE_32),
        (R_AARCH64_GOTPCREL32, Kind::GOT_32),
    ]
};

fn loader_relocation(relocation: LoaderRelocation) -> u32 {
    match relocation {
        LoaderRelocation::Relative => elf::R_AARCH64_RELATIVE,
        LoaderRelocation::Address => elf::R_AARCH64_ABS64,
        LoaderRelocation::GotAddress => elf::R_AARCH64_GLOB_DAT,
        LoaderRelocation::JumpSlot => elf::R_AARCH64_JUMP_SLOT,
        LoaderRelocation::Resolver => elf::R_AARCH64_IRELATIVE,
        LoaderRelocation::Copy => elf::R_AARCH64_COPY,
        LoaderRelocation::ThreadOffset => elf::R_AARCH64_TLS_TPREL,
        LoaderRelocation::Module => elf::R_AARCH64_TLS_DTPMOD,
        LoaderRelocation::BlockOffset => elf::R_AARCH64_TLS_DTPREL,
        LoaderRelocation::TlsDescriptor => elf::R_AARCH64_TLSDESC,
    }
}

/// Writes the table at `plt`, whose entries jump through the slots that follow the loader's three
/// at `got`. Says whether those are within reach.
fn write_plt(out: &mut [u8], plt: u64, got: u64) -> bool {
    // adrp x16, slot; ldr x17, [x16, slot]; add x16, x16, slot; br x17
    let jump = |out: &mut [u8], address: u64, slot: u64| {
        let load = Immediate::Low12(3).encode(0xf940_0211, slot).0;
        let through = |[page, add]: [u32; 2]| put(out, &[page, load, add, 0xd61f_0220]);
        address_in_x16(address, slot).map(through).is_some()
    };
    let (header, entries) = out.split_at_mut(PLT_HEADER_SIZE as usize);
    put(header, &[0xa9bf_7bf0, 0, 0, 0, 0, NOP, NOP, NOP]); // stp x16, x30, [sp, #-16]!
    let first = plt + PLT_HEADER_SIZE;
    let mut entries = entries.chunks_exact_mut(PLT_ENTRY_SIZE as usize).zip(0..);
    jump(&mut header[4..], plt + 4, got + 16)
        && entries.all(|(entry, n)| jump(entry, first + n * PLT_ENTRY_SIZE, got + 8 * (3 + n)))
}
