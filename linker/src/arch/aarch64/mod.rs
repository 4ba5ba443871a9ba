//! AArch64: the relaxation of thread-local descriptors ("ELF for the Arm 64-bit Architecture",
//! 5.7), and thunks.
//!
//! In ELF, loads from the global offset table stay as they are. Their `adrp` and `ldr` may stand apart or
//! share halves with other loads, so neither can be rewritten on its own evidence.

mod erratum;

use super::{Facts, Plan, Reach, Rewrite, Site, ThunkRules};
use brine_platform::relocation::aarch64::Immediate;
use brine_platform::relocation::{Base, Field, GotKind, RelocationKind, Value};

pub const FACTS: Facts = Facts {
    name: "AArch64",
    trap: [0; 4],
    nop: NOP.to_le_bytes(),
    advice_for_large_data: "build with \
        `-Ccode-model=large` in rustflags and C with `-mcmodel=large`",
    thunks: Some(ThunkRules {
        reach: |field| {
            matches!(field, Field::A64(Immediate::Call26 | Immediate::Jump26)).then_some(REACH)
        },
        shortest_reach: REACH,
        branch_size: 4,
        thunk_size: 16,
        // A thunk may hold an address.
        thunk_align: 8,
        write_branch,
        write_thunk,
        unsafe_instructions: |code, address| erratum::victims(code, address).collect(),
    }),
};

const REACH: u64 = 128 << 20;

pub const NOP: u32 = 0xd503_201f;
const BRANCH: u32 = 0x1400_0000;
const ADRP_X16: u32 = 0x9000_0010;
const ADD_X16: u32 = 0x9100_0210;

/// The cheapest plan that does what `plain` does. `None` if the relocation cannot be applied.
#[inline]
pub fn relax(kind: RelocationKind, plain: Plan, site: Site<'_>) -> Option<Plan> {
    const DESCRIPTOR: Value = Value::Got(GotKind::TlsDescriptor);
    let Plan { offset, addend, .. } = plain;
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
    match (kind.value, kind.field, site.reach) {
        // The addend would belong in the table's entry, and entries are by symbol alone.
        (Value::Got(_), Field::A64(_), _) if addend != 0 => None,
        // A branch to a weak function that is absent goes on to the next instruction.
        (Value::Callee, Field::A64(_), Reach::Absolute) if site.is_undefined => remove(),
        _ if !site.in_executable => Some(plain),
        // A descriptor's call returns the thread offset in x0. An executable finds an imported
        // variable's in the table, and knows those of its own.
        (DESCRIPTOR, Field::A64(Immediate::Adrp), Reach::Loader) => {
            replace(0x9000_0000, in_table, Base::Page, Immediate::Adrp) // adrp x0
        }
        (DESCRIPTOR, Field::A64(Immediate::Low12(_)), Reach::Loader) => {
            replace(0xf940_0000, in_table, Base::Zero, Immediate::Low12(3)) // ldr x0, [x0]
        }
        (DESCRIPTOR, Field::A64(Immediate::Adrp), _) => {
            replace(0xd2a0_0000, Value::ThreadOffset, Base::Zero, Immediate::MoveUnsigned(1))
        }
        (DESCRIPTOR, Field::A64(Immediate::Low12(_)), _) => {
            replace(0xf280_0000, Value::ThreadOffset, Base::Zero, Immediate::MoveKeep(0))
        }
        (DESCRIPTOR, Field::A64(Immediate::AddLow12) | Field::Absent, _) => remove(),
        // In an executable, a local-dynamic sequence yields the thread pointer.
        (Value::BlockOffset, ..) => Some(Plan { value: Value::ThreadOffset, ..plain }),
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
            let field = Field::A64(Immediate::AddLow12);
            (load & 0xffc0_0000 == LOAD).then_some(Plan { field, rewrite, ..direct })
        }
        _ => Some(plan),
    }
}

pub fn put(out: &mut [u8], instructions: &[u32]) {
    for (bytes, instruction) in out.chunks_exact_mut(4).zip(instructions) {
        bytes.copy_from_slice(&instruction.to_le_bytes());
    }
}

/// `adrp x16` at `address` and `add x16`, which yield `target`, if that is within reach.
pub fn address_in_x16(address: u64, target: u64) -> Option<[u32; 2]> {
    let (page, fits) = Immediate::Adrp.encode(ADRP_X16, target.wrapping_sub(address & !0xfff));
    fits.then_some([page, Immediate::AddLow12.encode(ADD_X16, target).0])
}

/// Writes a jump from `address` to `target` through x16, which any call may change. Beyond 4 GiB
/// it needs an image that does not move. Says whether it could.
fn write_thunk(out: &mut [u8], address: u64, target: u64, image_moves: bool) -> bool {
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
fn write_branch(out: &mut [u8], address: u64, target: u64) -> bool {
    let (branch, fits) = Immediate::Jump26.encode(BRANCH, target.wrapping_sub(address));
    put(out, &[branch]);
    fits
}
