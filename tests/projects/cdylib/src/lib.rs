//! A shared library that allocates, keeps thread-local state and catches its own panics.

use std::cell::Cell;

thread_local!(static CALLS: Cell<u32> = const { Cell::new(0) });

#[unsafe(no_mangle)]
pub static PLUGIN_VERSION: u32 = 7;

#[unsafe(no_mangle)]
pub extern "C" fn plugin_digits(number: u64) -> u32 {
    CALLS.set(CALLS.get() + 1);
    number.to_string().len() as u32 * 100 + CALLS.get()
}

#[unsafe(no_mangle)]
pub extern "C" fn plugin_divide(a: i32, b: i32) -> i32 {
    std::panic::catch_unwind(|| a / b).unwrap_or(-1)
}
