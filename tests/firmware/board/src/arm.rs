//! A Cortex-M, with SysTick as its timer.

use cortex_m::peripheral::{SYST, syst::SystClkSource};
pub use cortex_m_rt::entry;

const LONGEST_PERIOD: u32 = 0xff_ffff;

pub fn semihost(operation: usize, arguments: &[usize]) -> usize {
    let (mut result, arguments) = (operation, arguments.as_ptr());
    // SAFETY: the emulator only reads what the arguments point to.
    unsafe {
        core::arch::asm!("bkpt 0xab", inout("r0") result, in("r1") arguments, options(nostack))
    };
    result
}

fn start(period: u32) -> SYST {
    // SAFETY: nothing else uses the timer.
    let mut timer = unsafe { cortex_m::Peripherals::steal() }.SYST;
    timer.set_clock_source(SystClkSource::Core);
    timer.set_reload(period);
    timer.clear_current();
    timer.enable_counter();
    timer
}

pub fn start_clock() {
    start(LONGEST_PERIOD);
}

/// The timer's cycles since [`start_clock`].
pub fn elapsed() -> u32 {
    LONGEST_PERIOD - SYST::get_current()
}

/// Has the timer interrupt every few milliseconds. Its handler must call [`next_tick`].
pub fn start_ticks() {
    start(50_000).enable_interrupt();
}

pub fn next_tick() {}
