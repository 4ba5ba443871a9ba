//! Mach-O on x86-64 (`mach-o/x86_64/reloc.h`). An addend is in the field, and is measured from the
//! field's end.

use super::{Addend, Cpu, Decoded, Encoded, FileRelocation, Template, Use};
use crate::macho::version::Version;
use brine_platform::Architecture;
use brine_platform::relocation::x86_64::GOT_LOAD;
use brine_platform::relocation::{Base, Field, GotKind, RelocationKind, Value};
use object::macho::{self, RelocationInfo};

pub const CPU: Cpu = Cpu {
    architecture: Architecture::X86_64,
    name: "x86_64",
    names_in_stubs: &["x86_64"],
    cpu_type: macho::CPU_TYPE_X86_64,
    cpu_subtype: macho::CPU_SUBTYPE_X86_64_ALL,
    page_size: 0x1000,
    oldest_system: Version::new(10, 12),
    first_with_chains: Version::new(13, 0),
    // jmp [entry]
    stub: Template { bytes: b"\xff\x25\0\0\0\0", relocations: &[(2, RelocationKind::GOT_32, -4)] },
    dwarf_mode: 0x0400_0000,
    size_in_code_mode: Some(0x0300_0000),
    subtractor: macho::X86_64_RELOC_SUBTRACTOR,
    read_relocation,
    write_relocation,
    // The architecture has done all that can be done.
    bypass_got: |plan, _| Some(plan),
};

fn read_relocation(
    FileRelocation { info, address, contents }: FileRelocation,
    _: &mut dyn Iterator<Item = RelocationInfo>,
) -> Option<Decoded> {
    // The bytes of an immediate may stand between the field and the next instruction.
    let (kind, trailing) = match info.r_type {
        macho::X86_64_RELOC_SIGNED => (RelocationKind::RELATIVE_32, 0),
        macho::X86_64_RELOC_SIGNED_1 => (RelocationKind::RELATIVE_32, 1),
        macho::X86_64_RELOC_SIGNED_2 => (RelocationKind::RELATIVE_32, 2),
        macho::X86_64_RELOC_SIGNED_4 => (RelocationKind::RELATIVE_32, 4),
        macho::X86_64_RELOC_BRANCH => (RelocationKind::CALLEE_32, 0),
        macho::X86_64_RELOC_GOT => (RelocationKind::GOT_32, 0),
        macho::X86_64_RELOC_GOT_LOAD | macho::X86_64_RELOC_TLV => (GOT_LOAD, 0),
        _ => return None,
    };
    let next = if info.r_extern { 0 } else { (address as i64).wrapping_add(4) };
    let target = (contents + trailing).wrapping_add(next);
    Some(Decoded { kind, info, target, bias: -4 - trailing })
}

fn write_relocation(
    Use { kind, addend, is_thread_local, code_before }: Use<'_>,
) -> Option<Encoded> {
    let (Base::Place, Field::Signed32 | Field::X86(_)) = (kind.base, kind.field) else {
        return None;
    };
    let is_load = matches!(code_before, Some([.., 0x48 | 0x4c, 0x8b, _]));
    let r_type = match kind.value {
        Value::Address if code_before.is_none() => return None,
        Value::Address if addend == -5 => macho::X86_64_RELOC_SIGNED_1,
        Value::Address if addend == -6 => macho::X86_64_RELOC_SIGNED_2,
        Value::Address if addend == -8 => macho::X86_64_RELOC_SIGNED_4,
        Value::Address => macho::X86_64_RELOC_SIGNED,
        Value::Callee => macho::X86_64_RELOC_BRANCH,
        Value::Got(GotKind::Address) if is_thread_local => macho::X86_64_RELOC_TLV,
        Value::Got(GotKind::Address) if is_load => macho::X86_64_RELOC_GOT_LOAD,
        Value::Got(GotKind::Address) => macho::X86_64_RELOC_GOT,
        _ => return None,
    };
    Some(Encoded { r_type, addend: Addend::InField(addend + 4) })
}
