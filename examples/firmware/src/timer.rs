//! The processor's virtual timer, and the interrupt controller (a GICv2) that delivers its ticks.

use core::arch::asm;

const DISTRIBUTOR_CONTROL: *mut u32 = 0x0800_0000 as _;
const SET_ENABLE: *mut u32 = 0x0800_0100 as _;
const CPU_CONTROL: *mut u32 = 0x0801_0000 as _;
const PRIORITY_MASK: *mut u32 = 0x0801_0004 as _;
const ACKNOWLEDGE: *mut u32 = 0x0801_000c as _;
const END_OF_INTERRUPT: *mut u32 = 0x0801_0010 as _;

const TIMER_INTERRUPT: u32 = 27;
const TICKS_PER_SECOND: u64 = 100;

pub fn start() {
    // SAFETY: these are the controller's registers, and nothing else uses them.
    unsafe {
        SET_ENABLE.write_volatile(1 << TIMER_INTERRUPT);
        PRIORITY_MASK.write_volatile(0xff);
        CPU_CONTROL.write_volatile(1);
        DISTRIBUTOR_CONTROL.write_volatile(1);
    }
}

/// Sleeps until the timer's interrupt has been handled.
pub fn wait_for_tick() {
    let frequency: u64;
    // SAFETY: the timer is ours, and the interrupt's entry preserves every register.
    unsafe {
        asm!("mrs {}, cntfrq_el0", out(reg) frequency, options(nomem, nostack));
        asm!("msr cntv_tval_el0, {}", in(reg) frequency / TICKS_PER_SECOND, options(nostack));
    }
    set_running(true);
    while is_running() {
        // SAFETY: as above. A masked interrupt still ends `wfi`, so none is missed.
        unsafe { asm!("wfi", "msr daifclr, #2", "isb", "msr daifset, #2") }
    }
}

pub extern "C" fn interrupt() {
    // SAFETY: as in `start`.
    let source = unsafe { ACKNOWLEDGE.read_volatile() };
    if source == TIMER_INTERRUPT {
        set_running(false);
        crate::on_tick();
    }
    // SAFETY: as in `start`.
    unsafe { END_OF_INTERRUPT.write_volatile(source) }
}

fn set_running(is_running: bool) {
    // SAFETY: the timer is ours.
    unsafe { asm!("msr cntv_ctl_el0, {}", "isb", in(reg) u64::from(is_running), options(nostack)) }
}

fn is_running() -> bool {
    let control: u64;
    // SAFETY: reading the register has no effect.
    unsafe { asm!("mrs {}, cntv_ctl_el0", out(reg) control, options(nostack)) }
    control & 1 != 0
}
