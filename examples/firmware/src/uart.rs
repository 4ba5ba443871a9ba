//! Output through the board's PL011 UART.

use core::fmt::{self, Write};

const DATA: *mut u32 = 0x0900_0000 as _;
const FLAGS: *const u32 = 0x0900_0018 as _;
const TRANSMITTER_FULL: u32 = 1 << 5;

struct Uart;

impl Write for Uart {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for byte in text.bytes() {
            // SAFETY: these are the UART's registers.
            unsafe {
                while FLAGS.read_volatile() & TRANSMITTER_FULL != 0 {}
                DATA.write_volatile(byte.into());
            }
        }
        Ok(())
    }
}

pub fn print_line(line: fmt::Arguments) {
    _ = write!(Uart, "{line}\r\n");
}

macro_rules! println {
    ($($argument:tt)*) => { $crate::uart::print_line(format_args!($($argument)*)) };
}
pub(crate) use println;
