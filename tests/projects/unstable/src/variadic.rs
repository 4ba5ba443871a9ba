//! Definitions of variadic functions, with arguments in registers of both kinds and on the stack.

use std::ffi::{CStr, VaList, c_char};

unsafe extern "C" {
    fn vsnprintf(to: *mut c_char, size: usize, format: *const c_char, list: VaList) -> i32;
}

unsafe extern "C" fn print(format: *const c_char, arguments: ...) {
    let mut text = [0; 200];
    for list in [arguments.clone(), arguments] {
        // SAFETY: the caller's arguments fit the format.
        unsafe {
            vsnprintf(text.as_mut_ptr(), text.len(), format, list);
            println!("{:?}", CStr::from_ptr(text.as_ptr()));
        }
    }
}

/// The named parameters use up the integer registers, and reach the stack.
#[inline]
unsafe extern "C" fn after_many(a: i128, b: i128, c: f64, d: i128, e: u8, arguments: ...) {
    println!("{a} {b} {c} {d} {e}");
    let mut text = [0; 50];
    // SAFETY: the one caller's arguments fit the format.
    unsafe {
        vsnprintf(text.as_mut_ptr(), text.len(), c"%d %g %d".as_ptr(), arguments);
        println!("{:?}", CStr::from_ptr(text.as_ptr()));
    }
}

#[rustfmt::skip]
pub fn run() {
    // SAFETY: the arguments fit the formats.
    unsafe {
        print(c"none".as_ptr());
        print(
            c"%d %g %ld %g %d %d %d %g %g %g %g %g %g %s %g %d".as_ptr(),
            1, 2.5, -3i64, 4.5, 5, 6, 7, 8.5, 9.5, 10.5, 11.5, 12.5, 13.5, c"14".as_ptr(), 15.5, 16,
        );
        after_many(1, -2, 3.5, 4, 5, 6, 7.5, 8);
    }
}
