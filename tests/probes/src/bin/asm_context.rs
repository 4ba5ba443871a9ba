//! An `asm!` is part of its function and its module: it has the function's features, a literal pool
//! and a say in the unwind table, and it sees the macros, constants and labels of a `global_asm!`.

use std::arch::{asm, global_asm};
use std::backtrace::Backtrace;
use std::hint::black_box as bb;

extern "C" fn capture(out: &mut String) {
    *out = Backtrace::force_capture().to_string();
}

#[cfg(target_arch = "x86_64")]
mod arch {
    use super::*;

    global_asm!(".set STEP, 3 + 4", ".equ TWO_STEPS, 2 * STEP", ".set SHADOWED, 1");
    global_asm!(
        ".macro add_step reg; add \\reg, STEP; .endm",
        ".macro add_three_steps reg",
        "add_step \\reg",
        "add \\reg, TWO_STEPS",
        ".endm",
        "add_one: inc rax; ret",
    );

    pub unsafe fn with_macros(mut x: u64) -> u64 {
        asm!("add_three_steps {}", inout(reg) x);
        asm!("call add_one", inout("rax") x);
        asm!("addq $STEP, {}", inout(reg) x, options(att_syntax));
        asm!(".set SHADOWED, 100", "add {}, SHADOWED", inout(reg) x);
        x
    }

    /// What it pushes would be taken for the return address.
    #[inline(never)]
    pub unsafe fn trace_below_pushes(out: &mut String) {
        asm!(
            "push rbx", ".cfi_adjust_cfa_offset 8", ".cfi_rel_offset rbx, 0",
            ".cfi_remember_state", ".rept 9", "push 0x1234", ".cfi_adjust_cfa_offset 8", ".endr",
            ".nops 300", "call {}", "add rsp, 72", ".cfi_adjust_cfa_offset -72", ".cfi_restore_state",
            "pop rbx", ".cfi_adjust_cfa_offset -8", ".cfi_restore rbx",
            sym capture, in("rdi") out, clobber_abi("C"),
        );
    }

    #[inline(never)]
    pub unsafe fn trace_from_outermost(out: &mut String) {
        asm!(".cfi_remember_state", ".cfi_undefined rip", "call {}", ".cfi_restore_state",
            sym capture, in("rdi") out, clobber_abi("C"));
    }

    #[inline(never)]
    pub unsafe fn trace_through_own_function(out: &mut String) {
        asm!(
            "call 2f",
            ".pushsection .text.own_function, \"ax\"", "2: .cfi_startproc",
            "push 0x1234", ".cfi_adjust_cfa_offset 8", "call {}", "pop rax",
            ".cfi_adjust_cfa_offset -8", "ret", ".cfi_endproc", ".popsection",
            sym capture, in("rdi") out, clobber_abi("C"),
        );
    }

    pub unsafe fn narrow_sum(a: u64, b: u64) -> u64 {
        let sum;
        asm!("lea rsi, [{} + {}]", in(reg_abcd) a, in(reg_abcd) b, lateout("rsi") sum, clobber_abi("C"));
        sum
    }

    #[target_feature(enable = "avx512f")]
    unsafe fn mask_with_clobbers(mask: u16) -> u32 {
        let bits;
        asm!("kmovw eax, {}", in(kreg) mask, lateout("eax") bits, clobber_abi("C"));
        bits
    }

    pub unsafe fn check() {
        if is_x86_feature_detected!("avx512f") {
            assert_eq!(mask_with_clobbers(bb(0x1234)), 0x1234);
        }
    }
}

#[cfg(target_arch = "aarch64")]
mod arch {
    use super::*;

    global_asm!(".set STEP, 3 + 4", ".equ TWO_STEPS, 2 * STEP", ".set SHADOWED, 1");
    global_asm!(
        ".macro add_step reg; add \\reg, \\reg, #STEP; .endm",
        ".macro add_three_steps reg",
        "add_step \\reg",
        "add \\reg, \\reg, #TWO_STEPS",
        ".endm",
        ".macro load_large reg; ldr \\reg, =0x1122334455667788; .endm",
        ".p2align 2; add_one: add x0, x0, 1; ret",
    );

    pub unsafe fn with_macros(mut x: u64) -> u64 {
        asm!("add_three_steps {}", inout(reg) x);
        asm!("bl add_one", inout("x0") x, out("x30") _);
        asm!("add {0}, {0}, STEP", inout(reg) x);
        asm!(".set SHADOWED, 100", "add {0}, {0}, SHADOWED", inout(reg) x);
        x
    }

    /// A function whose assembly may call has a frame pointer here, so pushes need no directives.
    #[inline(never)]
    pub unsafe fn trace_below_pushes(out: &mut String) {
        asm!(
            ".rept 5", "stp x0, x0, [sp, #-16]!", ".endr", "bl {}", "add sp, sp, #80",
            sym capture, in("x0") out, clobber_abi("C"),
        );
    }

    #[inline(never)]
    pub unsafe fn trace_from_outermost(out: &mut String) {
        asm!(".cfi_remember_state", ".cfi_undefined x30", "bl {}", ".cfi_restore_state",
            sym capture, in("x0") out, clobber_abi("C"));
    }

    #[inline(never)]
    pub unsafe fn trace_through_own_function(out: &mut String) {
        asm!(
            "bl 2f",
            ".pushsection .text.own_function, \"ax\"", "2: .cfi_startproc",
            "str x30, [sp, #-16]!", ".cfi_def_cfa_offset 16", ".cfi_offset x30, -16", "bl {}",
            "ldr x30, [sp], #16", "ret", ".cfi_endproc", ".popsection",
            sym capture, in("x0") out, clobber_abi("C"),
        );
    }

    pub unsafe fn narrow_sum(a: u64, b: u64) -> u64 {
        let sum;
        asm!("fmov x1, {:d}", "add x0, x0, x1", in(vreg_low16) a, inout("x0") b => sum, out("x1") _, clobber_abi("C"));
        sum
    }

    #[target_feature(enable = "sve2-bitperm,sve2-aes,sve2-sha3,sve2-sm4,f32mm,f64mm")]
    unsafe fn with_rare_features() {
        asm!("bext z0.d, z1.d, z2.d", "aese z0.b, z0.b, z1.b", "rax1 z0.d, z1.d, z2.d",
            "sm4e z0.s, z0.s, z1.s", "fmmla z0.s, z1.s, z2.s", "fmmla z0.d, z1.d, z2.d", out("v0") _);
    }

    pub unsafe fn check() {
        bb(with_rare_features as unsafe fn());
        let (long, word, hidden, in_scratch): (u64, u64, u64, u64);
        asm!("ldr {}, =0x123456789abc", out(reg) long);
        // These bits are those of a jump to the next instruction.
        asm!("ldr {:w}, =0x14000001", out(reg) word);
        asm!("load_large {}", out(reg) hidden);
        asm!("ldr x16, =0x7654321012", "ldr x17, =0x1111111111", "add x16, x16, x17", out("x16") in_scratch, out("x17") _);
        assert_eq!(
            [long, word, hidden, in_scratch],
            [0x123456789abc, 0x14000001, 0x1122334455667788, 0x8765432123]
        );
    }
}

/// Arm's unwind tables describe whole functions, and not single instructions.
#[cfg(target_arch = "arm")]
mod arch {
    use super::*;

    global_asm!(".set STEP, 3 + 4", ".equ TWO_STEPS, 2 * STEP", ".set SHADOWED, 1");
    global_asm!(
        ".macro add_step reg; add \\reg, \\reg, #STEP; .endm",
        ".macro add_three_steps reg",
        "add_step \\reg",
        "add \\reg, \\reg, #TWO_STEPS",
        ".endm",
        ".macro load_large reg; ldr \\reg, =0x11223344; .endm",
        ".p2align 2; .type add_one, %function; add_one: add r0, r0, #1; bx lr",
    );

    global_asm!(
        ".p2align 2; .type own_function, %function", "own_function: .fnstart",
        ".save {{r4, lr}}", "push {{r4, lr}}", "bl {}", "pop {{r4, pc}}", ".fnend",
        sym capture,
    );

    pub unsafe fn with_macros(x: u64) -> u64 {
        let mut x = x as u32;
        asm!("add_three_steps {}", inout(reg) x);
        asm!("bl add_one", inout("r0") x, out("r12") _, out("lr") _);
        asm!("add {0}, {0}, #STEP", inout(reg) x);
        asm!(".set SHADOWED, 100", "add {0}, {0}, #SHADOWED", inout(reg) x);
        x.into()
    }

    #[inline(never)]
    pub unsafe fn trace_through_own_function(out: &mut String) {
        asm!("bl own_function", in("r0") out, clobber_abi("C"));
    }

    pub unsafe fn narrow_sum(a: u64, b: u64) -> u64 {
        let sum: u32;
        asm!("vmov r1, {}", "add r0, r0, r1", in(sreg_low16) a as u32, inout("r0") b as u32 => sum,
            out("r1") _, clobber_abi("C"));
        sum.into()
    }

    pub unsafe fn check() {
        let (word, hidden, in_scratch): (u32, u32, u32);
        asm!("ldr {}, =0x12345678", out(reg) word);
        asm!("load_large {}", out(reg) hidden);
        asm!("ldr r12, =0x76543210", "ldr lr, =0x11111111", "add r12, r12, lr", out("r12") in_scratch, out("lr") _);
        assert_eq!([word, hidden, in_scratch], [0x12345678, 0x11223344, 0x87654321]);

        // This target's assembly is for the Arm state, where a condition needs no `it`, `r7` is an
        // ordinary register, and `pc` reads as eight bytes ahead.
        let (mut least, mut ahead) = bb((9u32, 0u32));
        asm!("cmp r7, {0}", "movlo {0}, r7", inout(reg) least, in("r7") bb(4u32));
        asm!("2: mov {0}, pc", "adr {1}, 2b", "sub {0}, {0}, {1}", inout(reg) ahead, out(reg) _);
        assert_eq!([least, ahead], [4, 8]);
    }
}

#[cfg(target_arch = "riscv64")]
mod arch {
    use super::*;

    global_asm!(".set STEP, 3 + 4", ".equ TWO_STEPS, 2 * STEP", ".set SHADOWED, 1");
    global_asm!(
        ".macro add_step reg; addi \\reg, \\reg, STEP; .endm",
        ".macro add_three_steps reg",
        "add_step \\reg",
        "addi \\reg, \\reg, TWO_STEPS",
        ".endm",
        ".p2align 2; add_one: addi a0, a0, 1; ret",
    );

    pub unsafe fn with_macros(mut x: u64) -> u64 {
        asm!("add_three_steps {}", inout(reg) x);
        asm!("call add_one", inout("a0") x, out("ra") _);
        asm!("addi {0}, {0}, STEP", inout(reg) x);
        asm!(".set SHADOWED, 100", "addi {0}, {0}, SHADOWED", inout(reg) x);
        x
    }

    #[inline(never)]
    pub unsafe fn trace_from_outermost(out: &mut String) {
        asm!(".cfi_remember_state", ".cfi_undefined ra", "call {}", ".cfi_restore_state",
            sym capture, in("a0") out, clobber_abi("C"));
    }

    #[inline(never)]
    pub unsafe fn trace_through_own_function(out: &mut String) {
        asm!(
            "lla t1, 2f", "jalr t1",
            ".pushsection .text.own_function, \"ax\"", "2: .cfi_startproc",
            "addi sp, sp, -16", "sd ra, (sp)", ".cfi_def_cfa_offset 16", ".cfi_offset ra, -16",
            "call {}", "ld ra, (sp)", "addi sp, sp, 16", "ret", ".cfi_endproc", ".popsection",
            sym capture, in("a0") out, clobber_abi("C"),
        );
    }

    pub unsafe fn narrow_sum(a: u64, b: u64) -> u64 {
        let sum;
        asm!("fmv.x.d a1, {}", "add a0, a0, a1", in(freg) f64::from_bits(a), inout("a0") b => sum,
            out("a1") _, clobber_abi("C"));
        sum
    }

    #[target_feature(enable = "zba,zbb")]
    unsafe fn with_rare_features() {
        asm!("sh1add a0, a0, a0", "clz a0, a0", out("a0") _);
    }

    pub unsafe fn check() {
        bb(with_rare_features as unsafe fn());
        let (long, address): (u64, usize);
        asm!("li {}, 0x123456789abc", out(reg) long);
        asm!("2: auipc {0}, %pcrel_hi({1})", "addi {0}, {0}, %pcrel_lo(2b)", out(reg) address, sym capture);
        assert_eq!((long, address), (0x123456789abc, capture as *const () as usize));
    }
}

#[inline(never)]
fn reaches_caller(trace: unsafe fn(&mut String)) -> bool {
    let mut text = String::new();
    unsafe { bb(trace)(&mut text) };
    text.contains("reaches_caller") && text.contains("asm_context::main")
}

#[inline(never)]
fn main() {
    unsafe {
        assert_eq!(arch::with_macros(bb(1000)), 1129);
        assert_eq!(arch::narrow_sum(bb(2), bb(3)), 5);
        arch::check();
    }
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    assert!(reaches_caller(arch::trace_below_pushes));
    assert!(reaches_caller(arch::trace_through_own_function));
    #[cfg(not(target_arch = "arm"))]
    assert!(!reaches_caller(arch::trace_from_outermost));
    println!("ok asm_context");
}
