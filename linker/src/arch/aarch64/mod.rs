//! AArch64: relocations ("ELF for the Arm 64-bit Architecture", 5.7), the relaxation of
//! thread-local descriptors, the procedure linkage table, and thunks.
//!
//! Loads from the global offset table stay as they are. Their `adrp` and `ldr` may stand apart or
//! share halves with other loads, so neither can be rewritten on its own evidence.

pub mod erratum;
mod immediate;

pub use immediate::Immediate;

use super::{Base, Facts, Field, GotKind, LoaderRelocation, Plan, Rewrite, Site, Value};
use crate::Relocation;
use crate::program::Reach;
use object::elf;

pub const FACTS: Facts = Facts {
    name: "AArch64",
    machine: elf::EM_AARCH64,
    emulations: &["aarch64linux", "aarch64elf"],
    glibc_interpreter: "/lib/ld-linux-aarch64.so.1",
    musl_interpreter: "/lib/ld-musl-aarch64.so.1",
    largest_page: 0x1_0000,
    trap: [0; 4],
    nop: NOP.to_le_bytes(),
    plt_header_size: 32,
    plt_entry_size: 16,
    advice_for_large_data: "build with \
        `-Ccode-model=large` in rustflags and C with `-mcmodel=large`",
};

const NOP: u32 = 0xd503_201f;
const BRANCH: u32 = 0x1400_0000;
const ADRP_X16: u32 = 0x9000_0010;
const ADD_X16: u32 = 0x9100_0210;

pub const THUNK_SIZE: u64 = 16;

/// The thread pointer points at two words of the system's, which the block follows.
pub fn thread_pointer_offset(block_align: u64) -> u64 {
    16_u64.next_multiple_of(block_align).wrapping_neg()
}

pub fn loader_relocation(relocation: LoaderRelocation) -> u32 {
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

const PLT32: u32 = 314;
pub const GOTPCREL32: u32 = 315;

/// What a relocation type computes, or `None` if it is unknown.
#[inline]
pub fn meaning(kind: u32) -> Option<(Value, Base, Field)> {
    use {Field::*, Value::*};
    Some(match kind {
        elf::R_AARCH64_NONE | elf::R_AARCH64_TLSDESC_CALL => (Nothing, Base::Zero, Absent),
        elf::R_AARCH64_ABS64 => (Address, Base::Zero, Word),
        elf::R_AARCH64_ABS32 => (Address, Base::Zero, Bits32),
        elf::R_AARCH64_ABS16 => (Address, Base::Zero, Bits16),
        elf::R_AARCH64_PREL64 => (Address, Base::Place, Word),
        elf::R_AARCH64_PREL32 => (Address, Base::Place, Bits32),
        elf::R_AARCH64_PREL16 => (Address, Base::Place, Bits16),
        elf::R_AARCH64_GOTREL64 => (Address, Base::Got, Word),
        elf::R_AARCH64_GOTREL32 => (Address, Base::Got, Signed32),
        elf::R_AARCH64_TLS_DTPREL => (BlockOffset, Base::Zero, Word),
        PLT32 => (Callee, Base::Place, Signed32),
        GOTPCREL32 => (Got(GotKind::Address), Base::Place, Signed32),
        _ => {
            let (value, base, immediate) = in_instruction(kind).or_else(|| thread_local(kind))?;
            (value, base, A64(immediate))
        }
    })
}

#[inline]
fn in_instruction(kind: u32) -> Option<(Value, Base, Immediate)> {
    use {Base::*, Immediate::*, Value::Address, Value::Callee};
    let got = Value::Got(GotKind::Address);
    Some(match kind {
        elf::R_AARCH64_CALL26 | elf::R_AARCH64_JUMP26 => (Callee, Place, Branch26),
        elf::R_AARCH64_CONDBR19 => (Callee, Place, Branch19),
        elf::R_AARCH64_TSTBR14 => (Callee, Place, Branch14),
        elf::R_AARCH64_LD_PREL_LO19 => (Address, Place, Branch19),
        elf::R_AARCH64_ADR_PREL_LO21 => (Address, Place, Adr),
        elf::R_AARCH64_ADR_PREL_PG_HI21 => (Address, Page, Adrp),
        elf::R_AARCH64_ADR_PREL_PG_HI21_NC => (Address, Page, UncheckedAdrp),
        elf::R_AARCH64_ADD_ABS_LO12_NC | elf::R_AARCH64_LDST8_ABS_LO12_NC => {
            (Address, Zero, Low12(0))
        }
        elf::R_AARCH64_LDST16_ABS_LO12_NC => (Address, Zero, Low12(1)),
        elf::R_AARCH64_LDST32_ABS_LO12_NC => (Address, Zero, Low12(2)),
        elf::R_AARCH64_LDST64_ABS_LO12_NC => (Address, Zero, Low12(3)),
        elf::R_AARCH64_LDST128_ABS_LO12_NC => (Address, Zero, Low12(4)),
        elf::R_AARCH64_MOVW_UABS_G0 => (Address, Zero, MoveUnsigned(0)),
        elf::R_AARCH64_MOVW_UABS_G1 => (Address, Zero, MoveUnsigned(1)),
        elf::R_AARCH64_MOVW_UABS_G2 => (Address, Zero, MoveUnsigned(2)),
        elf::R_AARCH64_MOVW_UABS_G3 => (Address, Zero, MoveUnsigned(3)),
        elf::R_AARCH64_MOVW_UABS_G0_NC => (Address, Zero, MoveKeep(0)),
        elf::R_AARCH64_MOVW_UABS_G1_NC => (Address, Zero, MoveKeep(1)),
        elf::R_AARCH64_MOVW_UABS_G2_NC => (Address, Zero, MoveKeep(2)),
        elf::R_AARCH64_MOVW_SABS_G0 => (Address, Zero, MoveSigned(0)),
        elf::R_AARCH64_MOVW_SABS_G1 => (Address, Zero, MoveSigned(1)),
        elf::R_AARCH64_MOVW_SABS_G2 => (Address, Zero, MoveSigned(2)),
        elf::R_AARCH64_MOVW_PREL_G0 => (Address, Place, MoveSigned(0)),
        elf::R_AARCH64_MOVW_PREL_G1 => (Address, Place, MoveSigned(1)),
        elf::R_AARCH64_MOVW_PREL_G2 => (Address, Place, MoveSigned(2)),
        elf::R_AARCH64_MOVW_PREL_G3 => (Address, Place, MoveSigned(3)),
        elf::R_AARCH64_MOVW_PREL_G0_NC => (Address, Place, MoveKeep(0)),
        elf::R_AARCH64_MOVW_PREL_G1_NC => (Address, Place, MoveKeep(1)),
        elf::R_AARCH64_MOVW_PREL_G2_NC => (Address, Place, MoveKeep(2)),
        elf::R_AARCH64_ADR_GOT_PAGE => (got, Page, Adrp),
        elf::R_AARCH64_LD64_GOT_LO12_NC => (got, Zero, Low12(3)),
        elf::R_AARCH64_GOT_LD_PREL19 => (got, Place, Branch19),
        elf::R_AARCH64_LD64_GOTOFF_LO15 => (got, Got, Offset15),
        elf::R_AARCH64_LD64_GOTPAGE_LO15 => (got, GotPage, Offset15),
        _ => return None,
    })
}

fn thread_local(kind: u32) -> Option<(Value, Base, Immediate)> {
    use {Base::*, Immediate::*, Value::BlockOffset, Value::ThreadOffset};
    let [descriptor, offset, index, block] =
        [GotKind::TlsDescriptor, GotKind::ThreadOffset, GotKind::TlsIndex, GotKind::TlsBlock]
            .map(Value::Got);
    let exact = |immediate| (ThreadOffset, Zero, immediate);
    Some(match kind {
        elf::R_AARCH64_TLSDESC_ADR_PAGE21 => (descriptor, Page, Adrp),
        elf::R_AARCH64_TLSDESC_LD64_LO12 => (descriptor, Zero, Low12(3)),
        elf::R_AARCH64_TLSDESC_ADD_LO12 => (descriptor, Zero, Low12(0)),
        elf::R_AARCH64_TLSIE_ADR_GOTTPREL_PAGE21 => (offset, Page, Adrp),
        elf::R_AARCH64_TLSIE_LD64_GOTTPREL_LO12_NC => (offset, Zero, Low12(3)),
        elf::R_AARCH64_TLSIE_LD_GOTTPREL_PREL19 => (offset, Place, Branch19),
        elf::R_AARCH64_TLSGD_ADR_PAGE21 => (index, Page, Adrp),
        elf::R_AARCH64_TLSGD_ADD_LO12_NC => (index, Zero, Low12(0)),
        elf::R_AARCH64_TLSLD_ADR_PAGE21 => (block, Page, Adrp),
        elf::R_AARCH64_TLSLD_ADD_LO12_NC => (block, Zero, Low12(0)),
        elf::R_AARCH64_TLSLD_ADD_DTPREL_HI12 => (BlockOffset, Zero, High12),
        elf::R_AARCH64_TLSLD_ADD_DTPREL_LO12 => (BlockOffset, Zero, Offset12(0)),
        elf::R_AARCH64_TLSLD_ADD_DTPREL_LO12_NC => (BlockOffset, Zero, Low12(0)),
        elf::R_AARCH64_TLSLE_MOVW_TPREL_G0 => exact(MoveSigned(0)),
        elf::R_AARCH64_TLSLE_MOVW_TPREL_G1 => exact(MoveSigned(1)),
        elf::R_AARCH64_TLSLE_MOVW_TPREL_G2 => exact(MoveSigned(2)),
        elf::R_AARCH64_TLSLE_MOVW_TPREL_G0_NC => exact(MoveKeep(0)),
        elf::R_AARCH64_TLSLE_MOVW_TPREL_G1_NC => exact(MoveKeep(1)),
        elf::R_AARCH64_TLSLE_ADD_TPREL_HI12 => exact(High12),
        elf::R_AARCH64_TLSLE_ADD_TPREL_LO12 => exact(Offset12(0)),
        elf::R_AARCH64_TLSLE_LDST8_TPREL_LO12 => exact(Offset12(0)),
        elf::R_AARCH64_TLSLE_LDST16_TPREL_LO12 => exact(Offset12(1)),
        elf::R_AARCH64_TLSLE_LDST32_TPREL_LO12 => exact(Offset12(2)),
        elf::R_AARCH64_TLSLE_LDST64_TPREL_LO12 => exact(Offset12(3)),
        elf::R_AARCH64_TLSLE_LDST128_TPREL_LO12 => exact(Offset12(4)),
        elf::R_AARCH64_TLSLE_ADD_TPREL_LO12_NC => exact(Low12(0)),
        elf::R_AARCH64_TLSLE_LDST8_TPREL_LO12_NC => exact(Low12(0)),
        elf::R_AARCH64_TLSLE_LDST16_TPREL_LO12_NC => exact(Low12(1)),
        elf::R_AARCH64_TLSLE_LDST32_TPREL_LO12_NC => exact(Low12(2)),
        elf::R_AARCH64_TLSLE_LDST64_TPREL_LO12_NC => exact(Low12(3)),
        elf::R_AARCH64_TLSLE_LDST128_TPREL_LO12_NC => exact(Low12(4)),
        _ => return None,
    })
}

/// Plans a relocation of a loaded section. `None` if it cannot be applied.
#[inline]
pub fn plan(relocation: Relocation, site: Site<'_>) -> Option<Plan> {
    let (value, base, field) = meaning(relocation.kind)?;
    let Relocation { kind, offset, addend, .. } = relocation;
    let plain = Plan { value, base, field, offset, addend, rewrite: None };
    let rewrite = |instruction: u32| {
        site.bytes.get(offset as usize..)?.get(..4)?;
        Some(Rewrite::new(offset, &instruction.to_le_bytes()))
    };
    let replace = |instruction, value, base, immediate| {
        let (field, rewrite) = (Field::A64(immediate), Some(rewrite(instruction)?));
        Some(Plan { value, base, field, rewrite, ..plain })
    };
    let remove = || {
        let rewrite = Some(rewrite(NOP)?);
        Some(Plan { value: Value::Nothing, field: Field::Absent, rewrite, ..plain })
    };
    let in_table = Value::Got(GotKind::ThreadOffset);
    match (kind, site.reach) {
        // The addend would belong in the table's entry, and entries are by symbol alone.
        _ if matches!((value, field), (Value::Got(_), Field::A64(_))) && addend != 0 => None,
        // A branch to a weak function that is absent goes on to the next instruction.
        (_, Reach::Absolute) if site.is_undefined && value == Value::Callee && kind != PLT32 => {
            remove()
        }
        _ if !site.in_executable => Some(plain),
        // A descriptor's call returns the thread offset in x0. An executable finds an imported
        // variable's in the table, and knows those of its own.
        (elf::R_AARCH64_TLSDESC_ADR_PAGE21, Reach::Loader) => {
            replace(0x9000_0000, in_table, Base::Page, Immediate::Adrp) // adrp x0
        }
        (elf::R_AARCH64_TLSDESC_LD64_LO12, Reach::Loader) => {
            replace(0xf940_0000, in_table, Base::Zero, Immediate::Low12(3)) // ldr x0, [x0]
        }
        (elf::R_AARCH64_TLSDESC_ADR_PAGE21, _) => {
            replace(0xd2a0_0000, Value::ThreadOffset, Base::Zero, Immediate::MoveUnsigned(1))
        }
        (elf::R_AARCH64_TLSDESC_LD64_LO12, _) => {
            replace(0xf280_0000, Value::ThreadOffset, Base::Zero, Immediate::MoveKeep(0))
        }
        (elf::R_AARCH64_TLSDESC_ADD_LO12 | elf::R_AARCH64_TLSDESC_CALL, _) => remove(),
        // In an executable, a local-dynamic sequence yields the thread pointer.
        _ if value == Value::BlockOffset => Some(Plan { value: Value::ThreadOffset, ..plain }),
        _ => Some(plain),
    }
}

/// Has a load from the GOT compute the address instead, if the symbol is in the image. That is
/// sound in Mach-O, whose `adrp` of an entry's page serves only such loads. `None` if it is no load.
pub fn bypass_got(plan: Plan, site: Site<'_>) -> Option<Plan> {
    const REGISTERS: u32 = 0x3ff;
    const LOAD: u32 = 0xf940_0000;
    const ADD: u32 = 0x9100_0000;
    let direct = Plan { value: Value::Address, ..plan };
    match (plan.value, plan.field) {
        _ if !site.may_relax || site.reach != Reach::Image => Some(plan),
        (Value::Got(_), Field::A64(Immediate::Adrp)) => Some(direct),
        (Value::Got(_), Field::A64(_)) => {
            let load = u32::from_le_bytes(*site.bytes.get(plan.offset as usize..)?.first_chunk()?);
            let rewrite = Some(Rewrite::new(plan.offset, &(ADD | load & REGISTERS).to_le_bytes()));
            let field = Field::A64(Immediate::Low12(0));
            (load & 0xffc0_0000 == LOAD).then_some(Plan { field, rewrite, ..direct })
        }
        _ => Some(plan),
    }
}

fn put(out: &mut [u8], instructions: &[u32]) {
    for (bytes, instruction) in out.chunks_exact_mut(4).zip(instructions) {
        bytes.copy_from_slice(&instruction.to_le_bytes());
    }
}

/// `adrp x16` at `address` and `add x16`, which yield `target`, if that is within reach.
fn address_in_x16(address: u64, target: u64) -> Option<[u32; 2]> {
    let (page, fits) = Immediate::Adrp.encode(ADRP_X16, target.wrapping_sub(address & !0xfff));
    fits.then_some([page, Immediate::Low12(0).encode(ADD_X16, target).0])
}

/// Writes the table at `plt`, whose entries jump through the slots that follow the loader's three
/// at `got`. Says whether those are within reach.
pub fn write_plt(out: &mut [u8], plt: u64, got: u64) -> bool {
    // adrp x16, slot; ldr x17, [x16, slot]; add x16, x16, slot; br x17
    let jump = |out: &mut [u8], address: u64, slot: u64| {
        let load = Immediate::Low12(3).encode(0xf940_0211, slot).0;
        let through = |[page, add]: [u32; 2]| put(out, &[page, load, add, 0xd61f_0220]);
        address_in_x16(address, slot).map(through).is_some()
    };
    let (header, entries) = out.split_at_mut(FACTS.plt_header_size as usize);
    put(header, &[0xa9bf_7bf0, 0, 0, 0, 0, NOP, NOP, NOP]); // stp x16, x30, [sp, #-16]!
    let first = plt + FACTS.plt_header_size;
    let mut entries = entries.chunks_exact_mut(FACTS.plt_entry_size as usize).zip(0..);
    jump(&mut header[4..], plt + 4, got + 16)
        && entries
            .all(|(entry, n)| jump(entry, first + n * FACTS.plt_entry_size, got + 8 * (3 + n)))
}

/// Writes a jump from `address` to `target` through x16, which any call may change. Beyond 4 GiB
/// it needs an image that does not move. Says whether it could.
pub fn write_thunk(out: &mut [u8], address: u64, target: u64, image_moves: bool) -> bool {
    const BR_X16: u32 = 0xd61f_0200;
    const LOAD_X16_AFTER_NEXT: u32 = 0x5800_0050;
    match address_in_x16(address, target) {
        Some([page, add]) => put(out, &[page, add, BR_X16]),
        None if image_moves => return false,
        None => put(out, &[LOAD_X16_AFTER_NEXT, BR_X16, target as u32, (target >> 32) as u32]),
    }
    true
}

/// Writes `b` from `address` to `target`, and says whether that is within reach.
pub fn write_branch(out: &mut [u8], address: u64, target: u64) -> bool {
    let (branch, fits) = Immediate::Branch26.encode(BRANCH, target.wrapping_sub(address));
    put(out, &[branch]);
    fits
}
