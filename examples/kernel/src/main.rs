//! A kernel that enters 64-bit mode, computes a little, reports on the serial port and switches
//! the machine off.

#![no_std]
#![no_main]

use core::arch::{asm, global_asm};
use core::fmt::{self, Write};
use core::hint::black_box;
use core::panic::PanicInfo;

global_asm!(include_str!("boot.s"), main = sym main);

extern "C" fn main() -> ! {
    let mut is_prime = [true; 1000];
    for number in 2..is_prime.len() {
        (2 * number..1000).step_by(number).for_each(|multiple| is_prime[multiple] = false);
    }
    let primes = is_prime[2..].iter().filter(|&&is_prime| is_prime).count();
    let share = black_box(primes) as f64 / 1000.0;
    _ = writeln!(Serial, "{primes} primes below 1000, a share of {share}");
    power_off()
}

struct Serial;

impl Write for Serial {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        const PORT: u16 = 0x3f8;
        for byte in text.bytes() {
            // SAFETY: this is the first serial port, which QEMU never lets fill up.
            unsafe { asm!("out dx, al", in("dx") PORT, in("al") byte, options(nomem, nostack)) }
        }
        Ok(())
    }
}

fn power_off() -> ! {
    const ACPI_CONTROL: u16 = 0x604;
    const SLEEP: u16 = 1 << 13;
    loop {
        // SAFETY: on QEMU's PC this ends the run.
        unsafe { asm!("out dx, ax", "hlt", in("dx") ACPI_CONTROL, in("ax") SLEEP) }
    }
}

#[panic_handler]
fn panic(info: &PanicInfo) -> ! {
    _ = writeln!(Serial, "{info}");
    power_off()
}
