//! Output, exit and a timer, alike on each board. Output and exit go through semihosting.
#![no_std]

#[cfg_attr(target_arch = "arm", path = "arm.rs")]
#[cfg_attr(not(target_arch = "arm"), path = "riscv.rs")]
mod cpu;

use cpu::semihost;
pub use cpu::{elapsed, entry, next_tick, start_clock, start_ticks};

/// Writes to the emulator's standard output.
pub fn write(bytes: &[u8]) {
    const OPEN: usize = 1;
    const CLOSE: usize = 2;
    const WRITE: usize = 5;
    let console = semihost(OPEN, &[c":tt".as_ptr() as usize, 4, 3]);
    semihost(WRITE, &[console, bytes.as_ptr() as usize, bytes.len()]);
    semihost(CLOSE, &[console]);
}

pub fn exit(status: usize) -> ! {
    const EXIT_EXTENDED: usize = 0x20;
    const APPLICATION_EXIT: usize = 0x2_0026;
    loop {
        semihost(EXIT_EXTENDED, &[APPLICATION_EXIT, status]);
    }
}

pub struct Console;

impl core::fmt::Write for Console {
    fn write_str(&mut self, text: &str) -> core::fmt::Result {
        write(text.as_bytes());
        Ok(())
    }
}

#[macro_export]
macro_rules! println {
    ($($argument:tt)*) => {{
        use core::fmt::Write as _;
        _ = writeln!($crate::Console, $($argument)*);
    }};
}

/// Defines the panic handler. One that prints its message needs much of `core::fmt`.
#[macro_export]
macro_rules! on_panic {
    (exit) => {
        #[panic_handler]
        fn panic(_: &core::panic::PanicInfo) -> ! {
            $crate::exit(101)
        }
    };
    (print) => {
        #[panic_handler]
        fn panic(info: &core::panic::PanicInfo) -> ! {
            $crate::println!("{info}");
            $crate::exit(101)
        }
    };
}
