//! Assembly text that names Rust's symbols, and that Rust names.

use std::arch::{asm, global_asm};

static BASE: u64 = 1000;

#[unsafe(no_mangle)]
extern "C" fn triple(value: u64) -> u64 {
    3 * value
}

unsafe extern "C" {
    /// Adds one, runs on past a label, and jumps to `triple`.
    safe fn next_tripled(value: u64) -> u64;
}

#[cfg(target_arch = "x86_64")]
global_asm!(".globl _next_tripled", "_next_tripled: inc rdi", ".alt_entry runs_on", "runs_on: jmp _triple");

#[cfg(target_arch = "aarch64")]
global_asm!(".globl _next_tripled", ".balign 4", "_next_tripled: add x0, x0, 1", ".alt_entry runs_on", "runs_on: b _triple");

global_asm!(".set NOTHING, 0", ".set COUNT, 0");

/// Has a literal pool on AArch64, and unwind rules and a constant of `global_asm!` on both.
fn large_number() -> u64 {
    let number;
    unsafe {
        #[cfg(target_arch = "x86_64")]
        asm!("push 0", ".cfi_remember_state", "pop {0}", ".cfi_restore_state", "movabs {0}, NOTHING + 0x123456789", out(reg) number);
        #[cfg(target_arch = "aarch64")]
        asm!(".cfi_remember_state", "ldr {}, =NOTHING + 0x123456789", ".cfi_restore_state", out(reg) number);
    }
    number
}

/// Counts in a constant of `global_asm!`, and defines a label that Rust declares.
#[allow(named_asm_labels)]
#[inline(never)]
fn counted() -> u8 {
    unsafe extern "C" {
        static count_so_far: u8;
    }
    unsafe {
        asm!(".set COUNT, COUNT + 1");
        asm!(".pushsection __TEXT,__const", "_count_so_far: .byte COUNT + 1", ".popsection");
        count_so_far
    }
}

pub fn total() -> u64 {
    assert_eq!(counted(), 2);
    assert_eq!(large_number(), 0x123456789);
    let base: u64;
    unsafe {
        #[cfg(target_arch = "x86_64")]
        asm!("mov {0}, [rip + {1}]", out(reg) base, sym BASE);
        #[cfg(target_arch = "aarch64")]
        asm!("adrp {0}, {1}@PAGE", "ldr {0}, [{0}, {1}@PAGEOFF]", out(reg) base, sym BASE);
    }
    base + next_tripled(6)
}
