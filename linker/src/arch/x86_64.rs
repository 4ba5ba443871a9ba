//! x86-64: the relaxation of relocations (System V psABI, appendix B; Drepper, "ELF Handling For
//! Thread-Local Storage", 5.5).
//!
//! An access whose instructions are not the expected ones keeps its table entry, which is slower
//! and always right.

use super::{Facts, Plan, Reach, Rewrite, Site};
use brine_platform::relocation::x86_64::Prefix;
use brine_platform::relocation::{Base, Field, GotKind, RelocationKind, Value};

pub const FACTS: Facts = Facts {
    name: "x86-64",
    trap: [0xcc; 4],
    nop: [NOP; 4],
    advice_for_large_data: "build with \
        `-Ccode-model=medium` in rustflags and C with `-mcmodel=medium`",
    thunks: None,
};

const NOP: u8 = 0x90;

/// The cheapest plan that does what `plain` does. `None` if the relocation cannot be applied.
#[inline]
pub fn relax(kind: RelocationKind, plain: Plan, site: Site<'_>) -> Option<Plan> {
    use {Field::*, GotKind::*, Value::Got};
    Some(match (kind.value, kind.field) {
        (Got(Address), Signed32 | X86(Prefix::None | Prefix::Rex)) if kind.base == Base::Place => {
            bypass_got(plain, site).unwrap_or(plain)
        }
        _ if !site.in_executable => plain,
        (Got(TlsIndex), Signed32) => relax_general_dynamic(plain, site).unwrap_or(plain),
        (Got(TlsBlock), Signed32) => relax_local_dynamic(plain, site).unwrap_or(plain),
        (Got(ThreadOffset), Signed32) => relax_initial_exec(plain, site).unwrap_or(plain),
        // In an executable, a local-dynamic sequence yields the thread pointer.
        (Value::BlockOffset, _) => Plan { value: Value::ThreadOffset, ..plain },
        // The two halves of a descriptor call are apart, so both are always rewritten.
        (Got(TlsDescriptor), Signed32) => relax_descriptor(plain, site)?,
        (Got(TlsDescriptor), Absent) => match around(plain, site, 0)? {
            [0xff, 0x10, ..] => rewritten(plain, 0, &[0x66, NOP]),
            _ => return None,
        },
        _ => plain,
    })
}

/// The section's bytes from `back` before the field.
fn around<'s>(plan: Plan, site: Site<'s>, back: u64) -> Option<&'s [u8]> {
    site.bytes.get(usize::try_from(plan.offset.checked_sub(back)?).ok()?..)
}

fn rewritten(plan: Plan, back: u64, code: &[u8]) -> Plan {
    Plan { rewrite: Some(Rewrite::new(plan.offset - back, code)), ..plan }
}

/// The field becomes the thread offset itself. The addend no longer skips to the next instruction.
fn as_thread_offset(plan: Plan) -> Plan {
    let addend = plan.addend.wrapping_add(4);
    Plan { value: Value::ThreadOffset, base: Base::Zero, addend, ..plan }
}

fn is_rip_relative(modrm: u8) -> bool {
    modrm & 0xc7 == 0x05
}

/// A load, call or jump through the table goes straight to a symbol of the image.
///
/// rustc marks these with plain `GOTPCREL`, which promises no instruction. But in code, an addend
/// of -4 says that the field ends one, and nothing else that makes sense of an entry looks so.
#[inline]
fn bypass_got(plan: Plan, site: Site<'_>) -> Option<Plan> {
    if !(site.may_relax && site.is_code && site.reach == Reach::Image && plan.addend == -4) {
        return None;
    }
    let direct = Plan { value: Value::Address, ..plan };
    Some(match *around(plan, site, 2)? {
        [0x8b, modrm, ..] if is_rip_relative(modrm) => rewritten(direct, 2, &[0x8d]),
        [0xff, 0x15, ..] => rewritten(direct, 2, &[0x67, 0xe8]),
        [0xff, 0x25, _, _, _, _, ..] => {
            Plan { offset: plan.offset - 1, ..rewritten(direct, 2, &[0xe9, 0, 0, 0, 0, NOP]) }
        }
        _ => return None,
    })
}

/// `mov rax, fs:[0]`
const LOAD_THREAD_POINTER: [u8; 9] = [0x64, 0x48, 0x8b, 0x04, 0x25, 0, 0, 0, 0];

/// `lea rdi, [x@tlsgd]; call __tls_get_addr` becomes the thread pointer plus an offset.
fn relax_general_dynamic(plan: Plan, site: Site<'_>) -> Option<Plan> {
    let old = around(plan, site, 4)?.get(..16)?;
    if old[..4] != [0x66, 0x48, 0x8d, 0x3d]
        || !matches!(old[8..12], [0x66, 0x66, 0x48, 0xe8] | [0x66, 0x48, 0xff, 0x15])
    {
        return None;
    }
    let (plan, add) = match site.reach {
        Reach::Loader => {
            (Plan { value: Value::Got(GotKind::ThreadOffset), ..plan }, [0x48, 0x03, 0x05])
        }
        _ => (as_thread_offset(plan), [0x48, 0x8d, 0x80]),
    };
    let mut code = [0; 16];
    code[..9].copy_from_slice(&LOAD_THREAD_POINTER);
    code[9..12].copy_from_slice(&add);
    Some(Plan { offset: plan.offset + 8, ..rewritten(plan, 4, &code) })
}

/// `lea rdi, [x@tlsld]; call __tls_get_addr` becomes the thread pointer, padded with prefixes.
fn relax_local_dynamic(plan: Plan, site: Site<'_>) -> Option<Plan> {
    let length = match around(plan, site, 3)? {
        [0x48, 0x8d, 0x3d, _, _, _, _, 0xe8, _, _, _, _, ..] => 12,
        [0x48, 0x8d, 0x3d, _, _, _, _, 0xff, 0x15, _, _, _, _, ..] => 13,
        _ => return None,
    };
    let mut code = [0x66; 13];
    code[4..].copy_from_slice(&LOAD_THREAD_POINTER);
    let plan = Plan { value: Value::Nothing, field: Field::Absent, ..plan };
    Some(rewritten(plan, 3, &code[13 - length..]))
}

/// `mov` or `add reg, [x@gottpoff]` takes an immediate.
fn relax_initial_exec(plan: Plan, site: Site<'_>) -> Option<Plan> {
    let (rex, opcode, modrm) = match *around(plan, site, 3)? {
        _ if site.reach == Reach::Loader => return None,
        [rex @ (0x48 | 0x4c), 0x8b, modrm, ..] => (rex, 0xc7, modrm),
        [rex @ (0x48 | 0x4c), 0x03, modrm, ..] => (rex, 0x81, modrm),
        _ => return None,
    };
    is_rip_relative(modrm).then(|| with_immediate(plan, rex, opcode, modrm))
}

/// `lea reg, [x@tlsdesc]` loads the thread offset, which the call would have returned.
fn relax_descriptor(plan: Plan, site: Site<'_>) -> Option<Plan> {
    let [rex @ (0x48 | 0x4c), 0x8d, modrm, ..] = *around(plan, site, 3)? else { return None };
    Some(match site.reach {
        Reach::Loader => {
            rewritten(Plan { value: Value::Got(GotKind::ThreadOffset), ..plan }, 2, &[0x8b])
        }
        _ => with_immediate(plan, rex, 0xc7, modrm),
    })
}

/// The register moves from ModRM's `reg` to its `r/m`, and its high bit from REX.R to REX.B.
fn with_immediate(plan: Plan, rex: u8, opcode: u8, modrm: u8) -> Plan {
    let code = [0x48 | (rex >> 2 & 1), opcode, 0xc0 | (modrm >> 3 & 7)];
    rewritten(as_thread_offset(plan), 3, &code)
}
