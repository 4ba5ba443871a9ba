//! The ELF relocations of x86-64.

use brine_backend_common::compiled::{Blob, RelocKind};
use brine_linker::Relocation;
use object::elf;

/// A pointer in data.
pub const POINTER: u32 = elf::R_X86_64_64;

/// `symbol` gives each target's place among the object's symbols.
pub fn of<T: Copy>(blob: &Blob<T>, mut symbol: impl FnMut(T) -> u32) -> Vec<Relocation> {
    let relocations = blob.relocations.iter().map(|relocation| Relocation {
        offset: relocation.offset.into(),
        kind: elf_type(relocation.kind),
        symbol: symbol(relocation.target),
        addend: relocation.addend,
    });
    relocations.collect()
}

fn elf_type(kind: RelocKind) -> u32 {
    match kind {
        RelocKind::Absolute64 => elf::R_X86_64_64,
        RelocKind::Absolute32 => elf::R_X86_64_32,
        RelocKind::Relative32 => elf::R_X86_64_PC32,
        RelocKind::Call => elf::R_X86_64_PLT32,
        RelocKind::Got => elf::R_X86_64_GOTPCREL,
        RelocKind::GotLoad => elf::R_X86_64_REX_GOTPCRELX,
        RelocKind::TlsGeneralDynamic => elf::R_X86_64_TLSGD,
        RelocKind::TlsInitialExec => elf::R_X86_64_GOTTPOFF,
        RelocKind::TlsLocalExec => elf::R_X86_64_TPOFF32,
        RelocKind::Native(number) => number,
    }
}
