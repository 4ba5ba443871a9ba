//! Symbols, macros and sections last from a module's `global_asm!` through all its `asm!`. What
//! belongs to the parser, such as a register's other name, ends with each text.
#![allow(named_asm_labels)]

use std::arch::{asm, global_asm};
use std::ffi::{CStr, c_char};

global_asm!(".set counter, 0", ".set .Lhidden, 9", "known:");
global_asm!(".irp name, made", ".macro \\name", ".set counter, 40", ".endm", ".endr");
global_asm!(".pushsection asm_table, \"awR\"", ".dc.a 1", ".popsection");
global_asm!(".macro point_to_private", ".dc.a {}", ".endm", sym private);

extern "C" fn private() -> u64 {
    77
}

fn generic<T>() {}

extern "C" {
    static __start_asm_table: [usize; 0];
    static __stop_asm_table: [usize; 0];
    static quoted_name: c_char;
    static pointer_to_private: extern "C" fn() -> u64;
}

/// The value of an expression after a text.
macro_rules! after {
    ($text:literal, $value:literal) => {{
        let value: usize;
        #[cfg(target_arch = "x86_64")]
        asm!($text, concat!("mov {}, ", $value), out(reg) value);
        #[cfg(any(target_arch = "aarch64", target_arch = "arm"))]
        asm!($text, concat!("mov {}, #", $value), out(reg) value);
        #[cfg(target_arch = "riscv64")]
        asm!($text, concat!("li {}, ", $value), out(reg) value);
        value
    }};
}

#[cfg(target_arch = "x86_64")]
global_asm!(".set acc, %rax", ".macro neg r; add \\r, 100; .endm", options(att_syntax));

#[cfg(target_arch = "x86_64")]
#[inline(never)]
unsafe fn of_architecture() {
    let mut x = 1u64;
    asm!("incq acc", inout("rax") x, options(att_syntax));
    asm!("neg rax", ".purgem neg", inout("rax") x);
    asm!("neg rax", inout("rax") x);
    assert_eq!(x as i64, -102);
    asm!("mov eax, 0FFh", "add eax, 1010b", "add eax, 17o", out("rax") x);
    assert_eq!(x, 280);
}

#[cfg(target_arch = "aarch64")]
#[inline(never)]
unsafe fn of_architecture() {
    let (mut first, mut second) = (0u64, 0u64);
    asm!("acc .req x9", "add acc, acc, 1", inout("x9") first, inout("x10") second);
    asm!("acc .req x10", "add acc, acc, 2", inout("x9") first, inout("x10") second);
    assert_eq!([first, second], [1, 2]);
}

#[cfg(target_arch = "arm")]
#[inline(never)]
unsafe fn of_architecture() {
    let (mut first, mut second) = (0u32, 0u32);
    asm!("acc .req r2", "add acc, acc, #1", inout("r2") first, inout("r3") second);
    asm!("acc .req r3", "add acc, acc, #2", inout("r2") first, inout("r3") second);
    assert_eq!([first, second], [1, 2]);
}

#[cfg(target_arch = "riscv64")]
#[inline(never)]
unsafe fn of_architecture() {
    let size: usize;
    asm!(".option push", ".option norvc", "lla {0}, 3f", "lla {1}, 2f", "2: nop", "3: sub {0}, {0}, {1}",
        ".option pop", out(reg) size, out(reg) _);
    assert_eq!(size, 4);
}

#[inline(never)]
fn main() {
    unsafe {
        of_architecture();
        let values = [
            after!(".set counter, counter + 1", "counter"),
            after!(".set counter, counter + 1", "counter"),
            after!("made", "counter"),
            after!(".ifdef known; .set counter, .Lhidden; .endif", "counter"),
        ];
        assert_eq!(values, [1, 2, 40, 9]);

        asm!(".pushsection asm_table", ".dc.a 2", "pointer_to_private: point_to_private", ".popsection");
        let (start, stop) = (__start_asm_table.as_ptr(), __stop_asm_table.as_ptr());
        assert_eq!(stop as usize - start as usize, 3 * size_of::<usize>());
        assert_eq!(pointer_to_private(), 77);

        asm!(".pushsection .rodata", "quoted_name: .asciz \"{}\"", ".popsection", sym generic::<&u8>);
        let name = CStr::from_ptr(&raw const quoted_name).to_str().unwrap();
        assert!(name.contains("9asm_state7generic"), "{name}");
    }
    println!("ok asm_state");
}
