//! ELF on x86-64 (System V psABI, 4.4 and 5.2).

use super::{LoaderRelocation, Machine};
use crate::input::KindTable;
use brine_platform::Architecture;
use brine_platform::relocation::x86_64::{self, Prefix, got};
use brine_platform::relocation::{Base, Field, GotKind, RelocationKind, Value};
use object::elf;

pub static MACHINE: Machine = Machine {
    architecture: Architecture::X86_64,
    number: elf::EM_X86_64,
    emulations: &["elf_x86_64"],
    glibc_interpreter: "/lib64/ld-linux-x86-64.so.2",
    musl_interpreter: "/lib/ld-musl-x86_64.so.1",
    largest_page: 0x1000,
    large_data_flag: SHF_X86_64_LARGE,
    attributes: None,
    lists_mapping_symbols: false,
    has_addends: true,
    relocations: RELOCATIONS,
    kinds: &KindTable::new(RELOCATIONS),
    debug_block_offsets_are_portable: true,
    loader_relocation,
    // The block ends at the thread pointer.
    thread_pointer_offset: |size, align| size.next_multiple_of(align),
    block_offset_bias: 0,
    got_base_is_in_plt_got: true,
    plt_header_size: PLT_HEADER_SIZE,
    plt_entry_size: PLT_ENTRY_SIZE,
    write_plt,
    // Past the entry's first instruction.
    unbound_slot: |_, entry| entry + 6,
};

const SHF_X86_64_LARGE: u32 = 0x1000_0000;
const R_X86_64_CODE_4_GOTPCRELX: u32 = 43;
const R_X86_64_CODE_4_GOTTPOFF: u32 = 44;

const PLT_HEADER_SIZE: u64 = 16;
const PLT_ENTRY_SIZE: u64 = 16;

const RELOCATIONS: &[(u32, RelocationKind)] = {
    use {Field::*, RelocationKind as Kind, Value::*};
    const GOT: Value = Got(GotKind::Address);
    &[
        (elf::R_X86_64_32, Kind::ABSOLUTE_32),
        (elf::R_X86_64_64, Kind::ABSOLUTE_64),
        (elf::R_X86_64_PC32, Kind::RELATIVE_32),
        (elf::R_X86_64_PLT32, Kind::CALLEE_32),
        (elf::R_X86_64_GOTPCREL, Kind::GOT_32),
        (elf::R_X86_64_REX_GOTPCRELX, x86_64::GOT_LOAD),
        (elf::R_X86_64_NONE, Kind::NONE),
        (elf::R_X86_64_32S, Kind::new(Address, Base::Zero, Signed32)),
        (elf::R_X86_64_16, Kind::new(Address, Base::Zero, Bits16)),
        (elf::R_X86_64_8, Kind::new(Address, Base::Zero, Bits8)),
        (elf::R_X86_64_PC64, Kind::RELATIVE_64),
        (elf::R_X86_64_PC16, Kind::new(Address, Base::Place, Bits16)),
        (elf::R_X86_64_PC8, Kind::new(Address, Base::Place, Bits8)),
        (elf::R_X86_64_GOTOFF64, Kind::new(Address, Base::Got, Bits64)),
        (elf::R_X86_64_PLTOFF64, Kind::new(Callee, Base::Got, Bits64)),
        (elf::R_X86_64_SIZE32, Kind::new(Size, Base::Zero, Unsigned32)),
        (elf::R_X86_64_SIZE64, Kind::new(Size, Base::Zero, Bits64)),
        (elf::R_X86_64_GOTPCRELX, got(GotKind::Address, X86(Prefix::None))),
        (R_X86_64_CODE_4_GOTPCRELX, got(GotKind::Address, X86(Prefix::Rex2))),
        (elf::R_X86_64_GOTPCREL64, got(GotKind::Address, Bits64)),
        (elf::R_X86_64_GOT32, Kind::new(GOT, Base::Got, Signed32)),
        (elf::R_X86_64_GOT64, Kind::new(GOT, Base::Got, Bits64)),
        (elf::R_X86_64_GOTPLT64, Kind::new(GOT, Base::Got, Bits64)),
        (elf::R_X86_64_GOTPC32, Kind::new(GotBase, Base::Place, Signed32)),
        (elf::R_X86_64_GOTPC64, Kind::new(GotBase, Base::Place, Bits64)),
        (elf::R_X86_64_TPOFF32, x86_64::TLS_LOCAL_EXEC),
        (elf::R_X86_64_TPOFF64, Kind::new(ThreadOffset, Base::Zero, Bits64)),
        (elf::R_X86_64_DTPOFF32, Kind::new(BlockOffset, Base::Zero, Signed32)),
        (elf::R_X86_64_DTPOFF64, Kind::BLOCK_OFFSET_64),
        (elf::R_X86_64_GOTTPOFF, x86_64::TLS_INITIAL_EXEC),
        (R_X86_64_CODE_4_GOTTPOFF, got(GotKind::ThreadOffset, X86(Prefix::Rex2))),
        (elf::R_X86_64_TLSGD, x86_64::TLS_GENERAL_DYNAMIC),
        (elf::R_X86_64_TLSLD, got(GotKind::TlsBlock, Signed32)),
        (elf::R_X86_64_GOTPC32_TLSDESC, got(GotKind::TlsDescriptor, Signed32)),
        (elf::R_X86_64_TLSDESC_CALL, Kind::DESCRIPTOR_CALL),
    ]
};

fn loader_relocation(relocation: LoaderRelocation) -> u32 {
    match relocation {
        LoaderRelocation::Relative => elf::R_X86_64_RELATIVE,
        LoaderRelocation::Address => elf::R_X86_64_64,
        LoaderRelocation::GotAddress => elf::R_X86_64_GLOB_DAT,
        LoaderRelocation::JumpSlot => elf::R_X86_64_JUMP_SLOT,
        LoaderRelocation::Resolver => elf::R_X86_64_IRELATIVE,
        LoaderRelocation::Copy => elf::R_X86_64_COPY,
        LoaderRelocation::ThreadOffset => elf::R_X86_64_TPOFF64,
        LoaderRelocation::Module => elf::R_X86_64_DTPMOD64,
        LoaderRelocation::BlockOffset => elf::R_X86_64_DTPOFF64,
        LoaderRelocation::TlsDescriptor => elf::R_X86_64_TLSDESC,
    }
}

/// Writes the table at `plt`, whose entries jump through the slots that follow the loader's three
/// at `got`. Says whether those are within reach.
fn write_plt(out: &mut [u8], plt: u64, got: u64) -> bool {
    let mut fits = true;
    let mut refer = |entry: &mut [u8], start: u64, at: usize, target: u64| {
        let next_instruction = start + at as u64 + 4;
        fits &= Field::Signed32.store(&mut entry[at..], target.wrapping_sub(next_instruction));
    };
    let (header, entries) = out.split_at_mut(PLT_HEADER_SIZE as usize);
    // push [got + 8]; jmp [got + 16]; nop
    header.copy_from_slice(b"\xff\x35\0\0\0\0\xff\x25\0\0\0\0\x0f\x1f\x40\0");
    refer(header, plt, 2, got + 8);
    refer(header, plt, 8, got + 16);
    for (entry, index) in entries.chunks_exact_mut(PLT_ENTRY_SIZE as usize).zip(0..) {
        let start = plt + PLT_HEADER_SIZE + index * PLT_ENTRY_SIZE;
        // jmp [slot]; push index; jmp header
        entry.copy_from_slice(b"\xff\x25\0\0\0\0\x68\0\0\0\0\xe9\0\0\0\0");
        refer(entry, start, 2, got + 8 * (3 + index));
        Field::Unsigned32.store(&mut entry[7..], index);
        refer(entry, start, 12, plt);
    }
    fits
}
