//! Firmware for QEMU's AArch64 `virt` board: it starts from flash, takes a reading on each of
//! three timer interrupts, reports them on the UART and switches the board off.

#![no_std]
#![no_main]

extern crate alloc;

mod boot;
mod heap;
mod timer;
mod uart;

use alloc::vec::Vec;
use core::panic::PanicInfo;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
use uart::println;

/// Its first value reaches RAM only if `start` copies it from flash.
static SENSOR: AtomicU32 = AtomicU32::new(2100);

extern "C" fn main() -> ! {
    println!("booted with the sensor at {}", SENSOR.load(Relaxed));
    timer::start();
    let mut readings = Vec::new();
    for tick in 1..=3 {
        timer::wait_for_tick();
        readings.push(SENSOR.load(Relaxed));
        println!("tick {tick}");
    }
    println!("readings {readings:?}, mean {} F", mean_fahrenheit(&readings));
    boot::power_off()
}

/// Runs in the timer's interrupt.
fn on_tick() {
    SENSOR.store(SENSOR.load(Relaxed) + 75, Relaxed);
}

/// The readings are in hundredths of a degree Celsius.
fn mean_fahrenheit(readings: &[u32]) -> i32 {
    let sum: f32 = readings.iter().map(|&reading| reading as f32 / 100.0).sum();
    (sum / readings.len() as f32 * 1.8 + 32.0) as i32
}

#[panic_handler]
fn panic(info: &PanicInfo) -> ! {
    println!("{info}");
    boot::power_off()
}
