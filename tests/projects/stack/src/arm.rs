use core::arch::{asm, global_asm};

global_asm!(
    ".section .start, \"a\"",
    ".word stack_top, start, 0, 0, 0, 0, 0, 0, 0, 0, 0, {handler}",
    ".section .text.start, \"ax\"",
    ".global start",
    ".thumb_func",
    "start:",
    // Allows floating-point instructions.
    ".if {has_floats}; ldr r0, =0xe000ed88; ldr r1, =0xf00000; str r1, [r0]; isb; .endif",
    "ldr r0, =stack_bottom; mov r1, sp; movs r2, #{paint}",
    "1: strb r2, [r0]; adds r0, #1; cmp r0, r1; bne 1b",
    "bl {main}",
    has_floats = const cfg!(target_abi = "eabihf") as u8,
    paint = const crate::PAINT,
    main = sym crate::main,
    handler = sym crate::handler,
);

pub fn semihost(operation: usize, argument: *const u8) {
    // SAFETY: the emulator only reads what the argument points to.
    unsafe { asm!("bkpt 0xab", inout("r0") operation => _, in("r1") argument, options(nostack)) }
}

pub fn raise() {
    // SAFETY: the handler changes only what a call may.
    unsafe { asm!("svc 0", clobber_abi("C")) }
}

#[cfg(feature = "unbounded")]
#[inline(never)]
pub fn switch_stack() {
    // SAFETY: the stack pointer gets the value that it had.
    unsafe { asm!("mov r0, sp", "mov sp, r0", out("r0") _) }
}
