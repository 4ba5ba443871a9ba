//! x86-64: relocations and their relaxations (System V psABI, 4.4 and appendix B; Drepper, "ELF
//! Handling For Thread-Local Storage", 5.5), and the procedure linkage table.
//!
//! An access whose instructions are not the expected ones keeps its table entry, which is slower
//! and always right.

use super::{Base, Facts, Field, GotKind, LoaderRelocation, Plan, Rewrite, Site, Value};
use crate::Relocation;
use crate::program::Reach;
use object::elf;

pub const FACTS: Facts = Facts {
    name: "x86-64",
    machine: elf::EM_X86_64,
    emulations: &["elf_x86_64"],
    glibc_interpreter: "/lib64/ld-linux-x86-64.so.2",
    musl_interpreter: "/lib/ld-musl-x86_64.so.1",
    largest_page: 0x1000,
    trap: [0xcc; 4],
    nop: [NOP; 4],
    plt_header_size: PLT_HEADER_SIZE,
    plt_entry_size: PLT_ENTRY_SIZE,
    advice_for_large_data: "build with \
        `-Ccode-model=medium` in rustflags and C with `-mcmodel=medium`",
};

const NOP: u8 = 0x90;
const PLT_HEADER_SIZE: u64 = 16;
const PLT_ENTRY_SIZE: u64 = 16;

/// The block ends at the thread pointer.
pub fn thread_pointer_offset(block_size: u64, block_align: u64) -> u64 {
    block_size.next_multiple_of(block_align)
}

pub fn loader_relocation(relocation: LoaderRelocation) -> u32 {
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

/// The forms with a longer prefix, for the registers of APX.
const CODE_4_GOTPCRELX: u32 = 43;
const CODE_4_GOTTPOFF: u32 = 44;

/// What a relocation type computes, or `None` if it is unknown.
#[inline]
pub fn meaning(kind: u32) -> Option<(Value, Base, Field)> {
    use {Field::*, Value::*};
    let got = Got(GotKind::Address);
    Some(match kind {
        elf::R_X86_64_NONE | elf::R_X86_64_TLSDESC_CALL => (Nothing, Base::Zero, Absent),
        elf::R_X86_64_64 => (Address, Base::Zero, Word),
        elf::R_X86_64_32 => (Address, Base::Zero, Unsigned32),
        elf::R_X86_64_32S => (Address, Base::Zero, Signed32),
        elf::R_X86_64_16 => (Address, Base::Zero, Bits16),
        elf::R_X86_64_8 => (Address, Base::Zero, Bits8),
        elf::R_X86_64_PC64 => (Address, Base::Place, Word),
        elf::R_X86_64_PC32 => (Address, Base::Place, Signed32),
        elf::R_X86_64_PC16 => (Address, Base::Place, Bits16),
        elf::R_X86_64_PC8 => (Address, Base::Place, Bits8),
        elf::R_X86_64_GOTOFF64 => (Address, Base::Got, Word),
        elf::R_X86_64_PLT32 => (Callee, Base::Place, Signed32),
        elf::R_X86_64_PLTOFF64 => (Callee, Base::Got, Word),
        elf::R_X86_64_SIZE32 => (Size, Base::Zero, Unsigned32),
        elf::R_X86_64_SIZE64 => (Size, Base::Zero, Word),
        elf::R_X86_64_GOTPCREL
        | elf::R_X86_64_GOTPCRELX
        | elf::R_X86_64_REX_GOTPCRELX
        | CODE_4_GOTPCRELX => (got, Base::Place, Signed32),
        elf::R_X86_64_GOTPCREL64 => (got, Base::Place, Word),
        elf::R_X86_64_GOT32 => (got, Base::Got, Signed32),
        elf::R_X86_64_GOT64 | elf::R_X86_64_GOTPLT64 => (got, Base::Got, Word),
        elf::R_X86_64_GOTPC32 => (GotBase, Base::Place, Signed32),
        elf::R_X86_64_GOTPC64 => (GotBase, Base::Place, Word),
        elf::R_X86_64_TPOFF32 => (ThreadOffset, Base::Zero, Signed32),
        elf::R_X86_64_TPOFF64 => (ThreadOffset, Base::Zero, Word),
        elf::R_X86_64_DTPOFF32 => (BlockOffset, Base::Zero, Signed32),
        elf::R_X86_64_DTPOFF64 => (BlockOffset, Base::Zero, Word),
        elf::R_X86_64_GOTTPOFF | CODE_4_GOTTPOFF => {
            (Got(GotKind::ThreadOffset), Base::Place, Signed32)
        }
        elf::R_X86_64_TLSGD => (Got(GotKind::TlsIndex), Base::Place, Signed32),
        elf::R_X86_64_TLSLD => (Got(GotKind::TlsBlock), Base::Place, Signed32),
        elf::R_X86_64_GOTPC32_TLSDESC => (Got(GotKind::TlsDescriptor), Base::Place, Signed32),
        _ => return None,
    })
}

/// Plans a relocation of a loaded section. `None` if it cannot be applied.
#[inline]
pub fn plan(relocation: Relocation, site: Site<'_>) -> Option<Plan> {
    let (value, base, field) = meaning(relocation.kind)?;
    let Relocation { offset, addend, .. } = relocation;
    let plain = Plan { value, base, field, offset, addend, rewrite: None };
    Some(match relocation.kind {
        elf::R_X86_64_GOTPCREL | elf::R_X86_64_GOTPCRELX | elf::R_X86_64_REX_GOTPCRELX => {
            bypass_got(plain, site).unwrap_or(plain)
        }
        _ if !site.in_executable => plain,
        elf::R_X86_64_TLSGD => relax_general_dynamic(plain, site).unwrap_or(plain),
        elf::R_X86_64_TLSLD => relax_local_dynamic(plain, site).unwrap_or(plain),
        elf::R_X86_64_GOTTPOFF => relax_initial_exec(plain, site).unwrap_or(plain),
        // In an executable, a local-dynamic sequence yields the thread pointer.
        elf::R_X86_64_DTPOFF32 | elf::R_X86_64_DTPOFF64 => {
            Plan { value: Value::ThreadOffset, ..plain }
        }
        // The two halves of a descriptor call are apart, so both are always rewritten.
        elf::R_X86_64_GOTPC32_TLSDESC => relax_descriptor(plain, site)?,
        elf::R_X86_64_TLSDESC_CALL => match around(plain, site, 0)? {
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

/// Writes the table at `plt`, whose entries jump through the slots that follow the loader's three
/// at `got`. Says whether those are within reach.
pub fn write_plt(out: &mut [u8], plt: u64, got: u64) -> bool {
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
