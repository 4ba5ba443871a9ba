//! QEMU's `virt` board, with the machine timer of its core-local interruptor.

use riscv::interrupt::{self, Interrupt};
pub use riscv_rt::entry;

/// The lower halves of the timer's registers, which last for seven minutes.
const TIME: *mut u32 = 0x200_bff8 as _;
const DEADLINE: *mut u32 = 0x200_4000 as _;

pub fn semihost(operation: usize, arguments: &[usize]) -> usize {
    let (mut result, arguments) = (operation, arguments.as_ptr());
    // SAFETY: the emulator only reads what the arguments point to. It knows the call by these three
    // instructions, which must be on one page.
    unsafe {
        core::arch::asm!(
            ".balign 16", ".option push", ".option norvc",
            "slli x0, x0, 31", "ebreak", "srai x0, x0, 7",
            ".option pop",
            inout("a0") result, in("a1") arguments, options(nostack),
        )
    };
    result
}

pub fn start_clock() {
    // SAFETY: it is the board's register.
    unsafe { TIME.write_volatile(0) }
}

/// The timer's cycles since [`start_clock`].
pub fn elapsed() -> u32 {
    // SAFETY: it is the board's register.
    unsafe { TIME.read_volatile() }
}

/// Has the timer interrupt every few milliseconds. Its handler must call [`next_tick`].
pub fn start_ticks() {
    next_tick();
    // SAFETY: this is outside any critical section.
    unsafe {
        interrupt::enable_interrupt(Interrupt::MachineTimer);
        interrupt::enable();
    }
}

pub fn next_tick() {
    // SAFETY: it is the board's register.
    unsafe { DEADLINE.write_volatile(elapsed() + 20_000) }
}
