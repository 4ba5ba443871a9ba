//! Finds out, as a program starts, whether it may run its loops for AVX2.

use brine_backend_common::backend::CpuDispatch;
use brine_backend_common::compiled::{Blob, Relocation};
use brine_platform::relocation::RelocationKind;

const INT3: u8 = 0xCC;

pub const FOR_AVX2: CpuDispatch = CpuDispatch { check, padding: INT3, bind_call };

fn bind_call(code: &mut [u8], call: Relocation, to: u32) {
    let distance = (i64::from(to) + call.addend - i64::from(call.offset)) as i32;
    code[call.offset as usize..][..4].copy_from_slice(&distance.to_le_bytes());
}

/// A function that sets a byte if the processor has AVX2 and all that it implies, and the system
/// saves the wide registers (Intel's Software Developer's Manual, volume 1, 14.3 and 14.7.1). It
/// needs no frame, and its one relocation refers to that byte.
fn check() -> Blob<()> {
    /// SSE3, SSSE3, SSE4.1, SSE4.2, OSXSAVE and AVX, in `ecx` of leaf 1.
    const NEEDED: [u8; 4] = (1u32 | 1 << 9 | 1 << 19 | 1 << 20 | 1 << 27 | 1 << 28).to_le_bytes();
    #[rustfmt::skip]
    let bytes = vec![
        0xF3, 0x0F, 0x1E, 0xFA,             // endbr64
        0x49, 0x89, 0xD8,                   // mov r8, rbx
        0x31, 0xC0, 0x0F, 0xA2,             // xor eax, eax; cpuid
        0x83, 0xF8, 0x07, 0x72, 0x2F,       // cmp eax, 7; jb done
        0xB8, 1, 0, 0, 0, 0x0F, 0xA2,       // mov eax, 1; cpuid
        0xF7, 0xD1,                         // not ecx
        0xF7, 0xC1, NEEDED[0], NEEDED[1], NEEDED[2], NEEDED[3], // test ecx, NEEDED
        0x75, 0x1E,                         // jne done
        0x31, 0xC9, 0x0F, 0x01, 0xD0,       // xor ecx, ecx; xgetbv
        0xF7, 0xD0, 0xA8, 0x06, 0x75, 0x13, // not eax; test al, XMM | YMM; jne done
        0xB8, 7, 0, 0, 0,                   // mov eax, 7
        0x31, 0xC9, 0x0F, 0xA2,             // xor ecx, ecx; cpuid
        0xF6, 0xC3, 0x20,                   // test bl, AVX2
        0x0F, 0x95, 0x05, 0, 0, 0, 0,       // setne [rip + the byte]
        0x4C, 0x89, 0xC3, 0xC3,             // done: mov rbx, r8; ret
    ];
    let offset = bytes.len() as u32 - 8;
    let relocations =
        vec![Relocation { offset, kind: RelocationKind::RELATIVE_32, target: (), addend: -4 }];
    Blob { bytes, align: 16, relocations }
}
