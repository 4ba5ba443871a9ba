use core::arch::{asm, global_asm};

global_asm!(
    ".section .start, \"ax\"",
    ".global start",
    "start: ldr x1, =stack_top; mov sp, x1; ldr x0, =vectors; msr vbar_el1, x0; isb",
    "ldr x0, =stack_bottom; mov w2, #{paint}",
    "1: strb w2, [x0], #1; cmp x0, x1; b.ne 1b",
    "b {main}",
    ".section .text.vectors, \"ax\"",
    ".balign 2048",
    "vectors: .rept 128; udf #0; .endr",
    "stp x29, x30, [sp, #-16]!; bl {handler}; ldp x29, x30, [sp], #16; eret",
    paint = const crate::PAINT,
    main = sym crate::main,
    handler = sym crate::handler,
);

pub fn semihost(operation: usize, argument: *const u8) {
    // SAFETY: the emulator only reads what the argument points to.
    unsafe { asm!("hlt 0xf000", inout("x0") operation => _, in("x1") argument, options(nostack)) }
}

pub fn raise() {
    // SAFETY: the handler changes only what a call may.
    unsafe { asm!("svc 0", clobber_abi("C")) }
}

#[cfg(feature = "unbounded")]
#[inline(never)]
pub fn switch_stack() {
    // SAFETY: the stack pointer gets the value that it had.
    unsafe { asm!("mov x0, sp", "mov sp, x0", out("x0") _) }
}
