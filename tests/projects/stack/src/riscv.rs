use core::arch::{asm, global_asm};

global_asm!(
    ".section .start, \"ax\"",
    ".global start",
    "start: la sp, stack_top; la t0, trap; csrw mtvec, t0; la t0, stack_bottom; li t1, {paint}",
    "1: sb t1, 0(t0); addi t0, t0, 1; bne t0, sp, 1b",
    "tail {main}",
    ".section .text.trap, \"ax\"",
    ".balign 4",
    "trap: addi sp, sp, -32; call {handler}; addi sp, sp, 32",
    "csrr t0, mepc; addi t0, t0, 4; csrw mepc, t0; mret",
    paint = const crate::PAINT,
    main = sym crate::main,
    handler = sym crate::handler,
);

pub fn semihost(operation: usize, argument: *const u8) {
    // SAFETY: the emulator only reads what the argument points to.
    unsafe { asm!(".balign 16; .option push; .option norvc", "slli x0, x0, 31; ebreak; srai x0, x0, 7", ".option pop", inout("a0") operation => _, in("a1") argument, options(nostack)) }
}

pub fn raise() {
    // SAFETY: the handler changes only what a call may.
    unsafe { asm!("ecall", clobber_abi("C")) }
}

#[cfg(feature = "unbounded")]
#[inline(never)]
pub fn switch_stack() {
    // SAFETY: the stack pointer gets the value that it had.
    unsafe { asm!("mv a0, sp", "mv sp, a0", out("a0") _) }
}
