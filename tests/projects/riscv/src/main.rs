//! Firmware that shows what is particular to RISC-V. It ends with the number of a check that fails.
#![no_std]
#![no_main]

use core::arch::{asm, global_asm};
use core::hint::black_box;

global_asm!(
    ".section .start, \"ax\"
    .globl _start, kept, kept_end
    .option push
    .option relax
    _start:
        .option push
        .option norelax
        la gp, __global_pointer$
        .option pop
        la sp, stack_top
        tail {main}
    .option norelax
    kept: tail kept
    kept_end: unimp
    .option pop",
    main = sym main,
);

unsafe extern "C" {
    static kept: u8;
    static kept_end: u8;
    static tables_start: u8;
    static tables_end: u8;
}

static mut TOTAL: u32 = 0;

#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn count(amount: u32) -> u32 {
    unsafe {
        TOTAL += black_box(amount);
        TOTAL
    }
}

/// It is too big for several copies to be worth their size.
#[inline]
fn stir(x: u32) -> u32 {
    let x = (x ^ x >> 15).wrapping_mul(0x2c1b_3c6d);
    let x = (x ^ x >> 12).wrapping_mul(0x297a_2d39);
    let x = (x ^ x >> 13).wrapping_mul(0x85eb_ca6b);
    x ^ x >> 16
}

/// Keeps several values across calls.
macro_rules! keeping {
    ($(#[$attribute:meta])* $name:ident) => {
        $(#[$attribute])*
        #[unsafe(no_mangle)]
        #[inline(never)]
        extern "C" fn $name(a: u32, b: u32, c: u32, d: u32, e: u32) -> u32 {
            let sum = count(a) * b + count(b) * c + count(c) * d + count(d) * e + count(e) * a;
            sum ^ stir(a) ^ stir(black_box(1))
        }
    };
}
keeping!(in_flash);
keeping!(
    #[unsafe(link_section = ".ram_text")]
    in_ram
);

#[inline(never)]
fn weight(kind: u8) -> u32 {
    match kind {
        0 => 17,
        1 => 9234,
        2 => 5,
        3 => 7711,
        4 => 12,
        5 => 100_000,
        _ => 3,
    }
}

/// The branch grows after the padding's length is written down.
#[inline(never)]
fn padded(skips: bool) -> usize {
    let mut address = 1;
    if !skips {
        unsafe { asm!(".balign 32", "auipc {}, 0", out(reg) address) };
    }
    address
}

/// Whether `memcpy` writes just the bytes that it should, with these offsets.
#[inline(never)]
fn copies(to: usize, from: usize, length: usize) -> bool {
    let source: [u8; 80] = core::array::from_fn(|at| at as u8 + 1);
    let mut target = [0; 80];
    target[to..][..length].copy_from_slice(&black_box(&source)[from..][..length]);
    let expected =
        |at: usize| if (to..to + length).contains(&at) { source[at - to + from] } else { 0 };
    black_box(&target).iter().enumerate().all(|(at, &byte)| byte == expected(at))
}

#[unsafe(no_mangle)]
extern "C" fn main() -> ! {
    let [a, b, c, d, e] = black_box([1, 2, 3, 4, 5]);
    count(0);
    black_box([stir(b), stir(c), stir(d), stir(e), stir(b + c), stir(d + e)]);
    let aligned: usize;
    unsafe { asm!(".balign 64", "auipc {}, 0", out(reg) aligned) };
    let constant = black_box(&[1_u64, 2]).as_ptr().addr();
    let tables = (&raw const tables_start).addr()..(&raw const tables_end).addr();
    let checks = [
        in_flash(a, b, c, d, e) == 100,
        in_ram(a, b, c, d, e) == 325,
        weight(black_box(3)) == 7711,
        tables.contains(&constant) && tables.len() >= 16 + 6 * 4,
        (&raw const kept_end).addr() - (&raw const kept).addr() == 8,
        aligned % 64 == 0 && padded(black_box(false)) % 32 == 0,
        (0..8).all(|to| (0..8).all(|from| (0..70).all(|length| copies(to, from, length)))),
    ];
    exit(checks.iter().position(|holds| !holds).map_or(0, |at| at + 1))
}

/// Through the test device of QEMU's board.
fn exit(status: usize) -> ! {
    let command = if status == 0 { 0x5555 } else { 0x3333 | status << 16 };
    unsafe {
        asm!("sw {}, 0({})", "2: j 2b", in(reg) command, in(reg) 0x10_0000, options(noreturn))
    }
}

#[panic_handler]
fn panic(info: &core::panic::PanicInfo) -> ! {
    black_box(info);
    exit(99)
}
