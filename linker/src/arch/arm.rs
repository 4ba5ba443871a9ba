//! 32-bit Arm: branches between its two instruction sets, and thunks, which it calls veneers ("ELF
//! for the Arm Architecture", 5.6.1).
//!
//! Bit 0 of a function's address says that it is Thumb code. A call becomes `bl` or `blx` to suit
//! its target, and a jump to the other instruction set goes through a thunk. A symbol that is no
//! function says nothing about its code, so a branch to it stays as it is written. Stubs are Arm
//! code.

use super::{Facts, Plan, Reach, Rewrite, Site, ThunkRules};
use crate::SymbolKind;
use crate::put::Put;
use brine_platform::relocation::arm::{Immediate, THUMB_STAYS, is_arm_blx};
use brine_platform::relocation::{Base, Field, Value};

pub const FACTS: Facts = Facts {
    name: "Arm",
    trap: [0xd4; 4],
    nop: 0xe1a0_0000_u32.to_le_bytes(),
    advice_for_large_data: "have assembly use an instruction that reaches further",
    thunks: Some(THUMB1_RELATIVE),
};

/// `None` if the relocation cannot be applied.
pub fn relax(plain: Plan, site: Site<'_>) -> Option<Plan> {
    use Immediate::*;
    let is_thumb = match site.symbol.kind {
        _ if site.reach == Reach::Loader => Some(false),
        SymbolKind::Resolver => Some(false),
        SymbolKind::Function if !site.is_undefined => Some(site.symbol.value & 1 != 0),
        _ => None,
    };
    match (plain.value, plain.field) {
        // In an executable, a local-dynamic sequence yields the thread pointer.
        (Value::BlockOffset, _) if site.in_executable => {
            Some(Plan { value: Value::ThreadOffset, ..plain })
        }
        (Value::Callee, Field::Arm(immediate)) if immediate != Prel31 => {
            plan_branch(plain, immediate, is_thumb, site)
        }
        // A load takes the function's bytes, from its even address.
        (
            _,
            Field::Arm(
                ThumbLiteral8 | ThumbLiteral12 | ArmLoad0 | ArmLoad1 | ArmLoad2 | ArmShortLoad0
                | ArmShortLoad1 | ArmShortLoad2,
            ),
        ) if is_thumb == Some(true) => Some(Plan { addend: plain.addend - 1, ..plain }),
        _ => Some(plain),
    }
}

fn plan_branch(
    mut plan: Plan,
    immediate: Immediate,
    mut to_thumb: Option<bool>,
    site: Site<'_>,
) -> Option<Plan> {
    const ARM_BL: u32 = 0xeb00_0000;
    const ARM_BLX: u32 = 0xfa00_0000;
    let from_thumb = !matches!(immediate, Immediate::ArmCall | Immediate::ArmJump);
    // A branch to a weak function that is absent goes on to the next instruction.
    if site.is_undefined && site.reach == Reach::Absolute {
        (plan.value, plan.base, plan.addend) =
            (Value::Nothing, Base::Zero, immediate.size() as i64);
        to_thumb = Some(from_thumb);
    }
    if !matches!(immediate, Immediate::ThumbCall | Immediate::ArmCall) {
        let needs_thunk = to_thumb == Some(!from_thumb);
        return Some(Plan { lands_in_thumb: from_thumb, needs_thunk, ..plan });
    }
    let old = u32::from_le_bytes(*site.bytes.get(plan.offset as usize..)?.first_chunk()?);
    let was_thumb = if from_thumb { old & THUMB_STAYS != 0 } else { is_arm_blx(old) };
    let lands_in_thumb = to_thumb.unwrap_or(was_thumb);
    let new = match (from_thumb, lands_in_thumb) {
        (true, _) => old ^ THUMB_STAYS,
        (false, true) => ARM_BLX,
        (false, false) => ARM_BL,
    };
    let rewrite =
        (lands_in_thumb != was_thumb).then(|| Rewrite::new(plan.offset, &new.to_le_bytes()));
    Some(Plan { lands_in_thumb, rewrite, ..plan })
}

/// `is_relative` asks for thunks that work wherever the image is loaded.
pub fn thunk_rules(has_thumb2: bool, is_relative: bool) -> &'static ThunkRules {
    match (has_thumb2, is_relative) {
        (true, false) => &THUMB2,
        (false, false) => &THUMB1,
        (true, true) => &THUMB2_RELATIVE,
        (false, true) => &THUMB1_RELATIVE,
    }
}

/// A thunk's halfwords, which a word follows. That holds the target, or its distance from what `pc`
/// reads as where it is added, given as an offset in the thunk.
struct Thunk(&'static [u16], Option<u64>);

const THUMB2: ThunkRules = rules(8, |out, address, target, _| {
    const THUMB: Thunk = Thunk(&[0xf8df, 0xf000], None); // ldr.w pc, [pc]
    const ARM: Thunk = Thunk(&[0xf004, 0xe51f], None); // ldr pc, [pc, #-4]
    write_thunk(out, address, target, THUMB, ARM)
});

/// Thumb-1 can load only the low registers, which hold arguments, so it borrows 8 bytes of stack.
const THUMB1: ThunkRules = rules(12, |out, address, target, _| {
    // push {r0, r1}; ldr r0, [pc, #4]; str r0, [sp, #4]; pop {r0, pc}
    const THUMB: Thunk = Thunk(&[0xb403, 0x4801, 0x9001, 0xbd01], None);
    const ARM: Thunk = Thunk(&[0xf000, 0xe59f, 0x0000, 0xe1a0], None); // ldr pc, [pc]; nop
    write_thunk(out, address, target, THUMB, ARM)
});

/// `ldr ip, [pc, #4]; add ip, pc, ip; bx ip`
const ARM_RELATIVE: Thunk = Thunk(&[0xc004, 0xe59f, 0xc00c, 0xe08f, 0xff1c, 0xe12f], Some(12));

const THUMB2_RELATIVE: ThunkRules = rules(16, |out, address, target, _| {
    // ldr.w ip, [pc, #8]; add ip, pc; bx ip; nop; nop
    const THUMB: Thunk = Thunk(&[0xf8df, 0xc008, 0x44fc, 0x4760, 0xbf00, 0xbf00], Some(8));
    write_thunk(out, address, target, THUMB, ARM_RELATIVE)
});

const THUMB1_RELATIVE: ThunkRules = rules(16, |out, address, target, _| {
    // push {r0}; ldr r0, [pc, #8]; mov ip, r0; pop {r0}; add ip, pc; bx ip
    const THUMB: Thunk = Thunk(&[0xb401, 0x4802, 0x4684, 0xbc01, 0x44fc, 0x4760], Some(12));
    write_thunk(out, address, target, THUMB, ARM_RELATIVE)
});

/// The reaches leave a little out, since a branch counts from `pc`.
const fn rules(thunk_size: u64, write_thunk: fn(&mut [u8], u64, u64, bool) -> bool) -> ThunkRules {
    const CONDITIONAL_REACH: u64 = (1 << 20) - 8;
    ThunkRules {
        shortest_reach: CONDITIONAL_REACH,
        reach: |field| match field {
            Field::Arm(Immediate::ThumbJump19) => Some(CONDITIONAL_REACH),
            Field::Arm(Immediate::ThumbCall | Immediate::ThumbJump24) => Some((16 << 20) - 8),
            Field::Arm(Immediate::ArmCall | Immediate::ArmJump) => Some((32 << 20) - 8),
            _ => None,
        },
        // Nothing says in which instruction set code would run on into an island.
        branch_size: 0,
        write_branch: |_, _, _| true,
        thunk_size,
        thunk_align: 4,
        write_thunk,
        unsafe_instructions: |_, _| Vec::new(),
    }
}

fn write_thunk(mut out: &mut [u8], address: u64, target: u64, thumb: Thunk, arm: Thunk) -> bool {
    let Thunk(code, anchor) = if address & 1 != 0 { thumb } else { arm };
    code.iter().for_each(|&half| out.u16(half));
    out.u32(target.wrapping_sub(anchor.map_or(0, |offset| (address & !1) + offset)) as u32);
    true
}
