//! Code that is out of the reach of Thumb's short offsets. It exits with 0 if all its checks hold.
#![no_std]
#![no_main]

use core::arch::asm;
use core::hint::black_box;

// The test writes `many_values`, in which all of 1,100 words and 300 floats are live at once.
include!("values.rs");

/// Code that is jumped over.
macro_rules! gap {
    ($bytes:literal) => {
        unsafe {
            asm!("ldr r0, 1f", "bx r0", ".p2align 2", "1: .word 2f + 1", concat!(".zero ", $bytes), "2:",
                out("r0") _, options(nostack))
        }
    };
}

/// It calls nothing, so that it need not save `lr`.
#[inline(never)]
fn far_jumps(turns: u32) -> u32 {
    let mut sum = 1u32;
    for turn in 0..turns {
        match turn {
            0 => { gap!(300); sum ^= 0x1234_5678 }
            1 => { gap!(5000); sum = sum.wrapping_mul(0x0123_4567) }
            2 => { gap!(140000); sum = sum.wrapping_add(0x7654_3210) }
            3 => { gap!(2); sum >>= 1 }
            4 => { gap!(4); sum = !sum }
            5 => { gap!(6); sum = sum.swap_bytes() }
            _ => sum = sum.wrapping_add(turn),
        }
        if turn % 2 == 0 {
            gap!(1100002);
            sum ^= 0x1234_5678;
        }
    }
    sum
}

const FAR_JUMPS: u32 = {
    const K: u32 = 0x1234_5678;
    let sum = (0x0123_4567u32.wrapping_add(0x7654_3210) ^ K) >> 1;
    (!sum ^ K).swap_bytes().wrapping_add(6) ^ K
};

/// `ldr` rounds `pc` down to a word, wherever the text lands.
#[inline(never)]
fn own_literal<const NOPS: u32>() -> u32 {
    let value;
    unsafe {
        asm!(".rept {}", "nop", ".endr", const NOPS);
        asm!("ldr r0, 2f", "b 3f", "2: .word 0x11223344", "3:", out("r0") value);
    }
    value
}

#[cfg(target_has_atomic = "32")]
#[inline(never)]
fn is_zero(x: u32) -> bool {
    unsafe { asm!("cbz r0, {}", label { return true }, in("r0") x) };
    false
}

/// Writes six halfwords between two words, while a misaligned access would fault.
#[inline(never)]
fn write_halfwords(x: u16) -> [u32; 4] {
    const CONFIGURATION: *mut u32 = 0xe000_ed14_usize as _;
    let mut words = [0u32; 4];
    let to = black_box(words.as_mut_ptr().cast::<u16>().wrapping_add(1).cast::<[u16; 6]>());
    unsafe {
        let before = CONFIGURATION.read_volatile();
        CONFIGURATION.write_volatile(before | 8);
        asm!("dsb", "isb");
        to.write_volatile([x, 1, 2, 3, 4, x]);
        CONFIGURATION.write_volatile(before);
        asm!("dsb", "isb");
    }
    words
}

#[unsafe(no_mangle)]
extern "C" fn reset() -> ! {
    #[cfg(target_abi = "eabihf")]
    unsafe {
        (0xe000_ed88 as *mut u32).write_volatile(0xf << 20);
        asm!("dsb", "isb");
    }
    check();
    exit(0x20026)
}

#[inline(never)]
fn check() {
    assert!(far_jumps(black_box(7)) == FAR_JUMPS);
    assert!(own_literal::<1>() == 0x1122_3344 && own_literal::<2>() == 0x1122_3344);
    #[cfg(target_has_atomic = "32")]
    assert!(is_zero(black_box(0)) && !is_zero(black_box(1)));
    assert!(write_halfwords(black_box(9)) == [0x9_0000, 0x2_0001, 0x4_0003, 9]);
    let words = black_box(core::array::from_fn(|at| at as u32 * 77));
    let floats = black_box(core::array::from_fn(|at| at as f32));
    let (mut to_words, mut to_floats) = ([0; 1100], [0.0; 300]);
    many_values(&words, &floats, &mut to_words, &mut to_floats);
    assert!(words == to_words && floats == to_floats);
}

fn exit(reason: u32) -> ! {
    unsafe { asm!("bkpt 0xab", in("r0") 0x18, in("r1") reason, options(noreturn)) }
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    exit(0x20023)
}
