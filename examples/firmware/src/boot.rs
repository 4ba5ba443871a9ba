//! From reset to `main`, and from an exception to its handler.

use core::arch::{asm, global_asm};

global_asm!(
    include_str!("boot.s"),
    main = sym crate::main,
    interrupt = sym crate::timer::interrupt,
    fault = sym fault,
    has_float = const cfg!(target_feature = "neon") as u8,
);

extern "C" fn fault(syndrome: u64, address: u64) -> ! {
    panic!("exception {syndrome:#x} at {address:#x}")
}

pub fn power_off() -> ! {
    const PSCI_SYSTEM_OFF: u64 = 0x8400_0008;
    // SAFETY: this call to the board's power controller does not return.
    unsafe { asm!("hvc #0", in("x0") PSCI_SYSTEM_OFF, options(noreturn)) }
}
