//! Prints how deep its painted stack has been: first after plain calls, and then after the deepest of
//! those has raised an exception.

#![no_std]
#![no_main]

#[cfg_attr(target_arch = "arm", path = "arm.rs")]
#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
#[cfg_attr(any(target_arch = "riscv32", target_arch = "riscv64"), path = "riscv.rs")]
mod cpu;

use core::hint::black_box;

/// The start-up code fills the stack with this byte.
const PAINT: u8 = 0x5a;

unsafe extern "C" {
    static stack_bottom: u8;
    static stack_top: u8;
}

extern "C" fn main() -> ! {
    for raises in [false, true] {
        repeats();
        outer(black_box(raises));
        print(depth());
    }
    #[cfg(feature = "unbounded")]
    unbounded::run();
    exit(0)
}

/// At `z` its equal calls are outlined, and on Armv6-M the outlined code loads their address.
#[inline(never)]
fn repeats() {
    shallow(11, 22, 33, 44);
    shallow(11, 22, 33, 44);
    shallow(11, 22, 33, 44);
    shallow(11, 22, 33, 44);
    shallow(11, 22, 33, 44);
    shallow(1, 2, 3, 4);
}

#[inline(never)]
fn shallow(a: u8, b: u8, c: u8, d: u8) {
    black_box(&mut [a ^ b ^ c ^ d; 300]);
}

#[inline(never)]
fn outer(raises: bool) {
    let mut numbers = [u64::MAX; 25];
    black_box(&mut numbers);
    black_box(inner(&numbers, raises));
}

/// On 32-bit targets it divides with the machine code of `compiler_builtins`.
#[inline(never)]
fn inner(numbers: &[u64; 25], raises: bool) -> Option<u64> {
    let mut copy = *numbers;
    black_box(&mut copy);
    if raises {
        cpu::raise();
    }
    copy[0].checked_div(copy[1] >> 30)
}

extern "C" fn handler() {
    black_box(&mut [1u8; 400]);
}

#[cfg(feature = "unbounded")]
mod unbounded {
    use core::hint::black_box;

    pub fn run() {
        recursive(black_box(3));
        indirect(black_box(pointed_to));
        super::cpu::switch_stack();
    }

    #[inline(never)]
    fn recursive(count: u32) {
        if count > 0 {
            recursive(count - 1);
        }
        black_box(count);
    }

    #[inline(never)]
    fn indirect(function: fn()) {
        function()
    }

    fn pointed_to() {
        black_box(&mut [2u8; 1000]);
    }
}

#[inline(never)]
fn depth() -> usize {
    let mut at = &raw const stack_bottom;
    // SAFETY: a frame has changed some byte below the top.
    while unsafe { at.read_volatile() } == PAINT {
        at = at.wrapping_add(1);
    }
    (&raw const stack_top).addr().wrapping_sub(at.addr())
}

/// Four hexadecimal digits, on the emulator's standard error.
#[inline(never)]
fn print(number: usize) {
    const WRITE_STRING: usize = 4;
    let digit = |shift: u32| b"0123456789abcdef"[number >> shift & 15];
    let line = [digit(12), digit(8), digit(4), digit(0), b'\n', 0];
    cpu::semihost(WRITE_STRING, line.as_ptr());
}

fn exit(status: usize) -> ! {
    const EXIT_EXTENDED: usize = 0x20;
    const APPLICATION_EXIT: usize = 0x2_0026;
    loop {
        cpu::semihost(EXIT_EXTENDED, [APPLICATION_EXIT, status].as_ptr().cast());
    }
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    exit(101)
}
