//! Mach-O on AArch64 (`mach-o/arm64/reloc.h`). An instruction's addend is in an entry of its own.

use super::{Addend, Cpu, Decoded, Encoded, FileRelocation, Template, Use};
use crate::macho::version::Version;
use brine_platform::Architecture;
use brine_platform::relocation::aarch64::{CALL, GOT_LOAD, GOT_PAGE, Immediate, absolute, page};
use brine_platform::relocation::{Field, GotKind, RelocationKind, Value};
use object::macho::{self, RelocationInfo};

pub const CPU: Cpu = Cpu {
    architecture: Architecture::AArch64,
    name: "arm64",
    // The system's own libraries are arm64e, and serve arm64 programs too.
    names_in_stubs: &["arm64", "arm64e"],
    cpu_type: macho::CPU_TYPE_ARM64,
    cpu_subtype: macho::CPU_SUBTYPE_ARM64_ALL,
    page_size: 0x4000,
    oldest_system: Version::new(11, 0),
    first_with_chains: Version::new(12, 0),
    // adrp x16, entry; ldr x16, [x16, entry]; br x16
    stub: Template {
        bytes: b"\x10\0\0\x90\x10\x02\x40\xf9\0\x02\x1f\xd6",
        relocations: &[(0, GOT_PAGE, 0), (4, GOT_LOAD, 0)],
    },
    dwarf_mode: 0x0300_0000,
    size_in_code_mode: None,
    subtractor: macho::ARM64_RELOC_SUBTRACTOR,
    read_relocation,
    write_relocation,
    bypass_got: crate::arch::aarch64::bypass_got,
};

fn read_relocation(
    FileRelocation { info: first, contents, .. }: FileRelocation,
    rest: &mut dyn Iterator<Item = RelocationInfo>,
) -> Option<Decoded> {
    let (info, addend) = match first.r_type {
        macho::ARM64_RELOC_ADDEND => (rest.next()?, (first.r_symbolnum << 8) as i32 >> 8),
        _ => (first, 0),
    };
    let kind = match info.r_type {
        _ if !info.r_extern => return None,
        macho::ARM64_RELOC_BRANCH26 => CALL,
        macho::ARM64_RELOC_PAGE21 => page(Value::Address),
        macho::ARM64_RELOC_PAGEOFF12 => absolute(Value::Address, page_offset(contents as u32)),
        macho::ARM64_RELOC_GOT_LOAD_PAGE21 | macho::ARM64_RELOC_TLVP_LOAD_PAGE21 => GOT_PAGE,
        macho::ARM64_RELOC_GOT_LOAD_PAGEOFF12 | macho::ARM64_RELOC_TLVP_LOAD_PAGEOFF12 => GOT_LOAD,
        macho::ARM64_RELOC_POINTER_TO_GOT if info.r_pcrel => RelocationKind::GOT_32,
        _ => return None,
    };
    Some(Decoded { kind, info, target: addend.into(), bias: 0 })
}

/// Mach-O leaves it to the instruction to say how the offset is scaled.
fn page_offset(instruction: u32) -> Immediate {
    const QUADWORD: u32 = 0x0480_0000;
    let is_access = instruction & 0x3b00_0000 == 0x3900_0000;
    match instruction >> 30 {
        _ if !is_access => Immediate::AddLow12,
        0 if instruction & QUADWORD == QUADWORD => Immediate::Low12(4),
        size => Immediate::Low12(size as u8),
    }
}

fn write_relocation(Use { kind, addend, is_thread_local, .. }: Use<'_>) -> Option<Encoded> {
    use Immediate::{AddLow12, Adrp, Call26, Jump26, Low12};
    const GOT: Value = Value::Got(GotKind::Address);
    let Field::A64(immediate) = kind.field else {
        let encoded =
            Encoded { r_type: macho::ARM64_RELOC_POINTER_TO_GOT, addend: Addend::InField(0) };
        return (kind == RelocationKind::GOT_32 && addend == 0).then_some(encoded);
    };
    let r_type = match (kind.value, immediate) {
        (Value::Callee, Call26 | Jump26) => macho::ARM64_RELOC_BRANCH26,
        (Value::Address, Adrp) => macho::ARM64_RELOC_PAGE21,
        (Value::Address, AddLow12 | Low12(_)) => macho::ARM64_RELOC_PAGEOFF12,
        (GOT, Adrp) if is_thread_local => macho::ARM64_RELOC_TLVP_LOAD_PAGE21,
        (GOT, Low12(_)) if is_thread_local => macho::ARM64_RELOC_TLVP_LOAD_PAGEOFF12,
        (GOT, Adrp) => macho::ARM64_RELOC_GOT_LOAD_PAGE21,
        (GOT, Low12(_)) => macho::ARM64_RELOC_GOT_LOAD_PAGEOFF12,
        _ => return None,
    };
    let addend = match addend {
        0 => Addend::None,
        _ if kind.value == GOT || !(-1 << 23..1 << 23).contains(&addend) => return None,
        _ => Addend::InEntry(macho::ARM64_RELOC_ADDEND, addend as u32 & 0xff_ffff),
    };
    Some(Encoded { r_type, addend })
}
