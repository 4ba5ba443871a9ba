//! Variadic functions that Rust defines. Their lists are read by Rust, and by the C library.

use std::ffi::{CStr, VaList, c_char};
use std::hint::black_box as bb;

/// Reads pairs of an integer and a float, and then all of them again from a copy of the list.
unsafe extern "C" fn weigh(pairs: u8, start: f64, mut list: ...) -> f64 {
    let mut copy = list.clone();
    let read = |list: &mut VaList| {
        // SAFETY: the caller passes that many pairs.
        let pair = |_| unsafe { list.arg::<i32>() as f64 * list.arg::<f64>() };
        (0..pairs).map(pair).sum::<f64>()
    };
    start + read(&mut list) + 1000.0 * read(&mut copy)
}

/// The named parameters use up the general registers, and end in the middle of a word.
#[rustfmt::skip]
unsafe extern "C" fn after_many(
    _: u64, _: u64, _: u64, _: u64, _: u64, _: u64, _: u64, _: u64, last: u8, mut list: ...
) -> f64 {
    // SAFETY: the caller passes these.
    unsafe { f64::from(last) + list.arg::<u64>() as f64 + list.arg::<f64>() }
}

/// The tests run macOS's programs with a C library that has Linux's `va_list`.
#[cfg(target_os = "linux")]
unsafe extern "C" fn format(pattern: *const c_char, list: ...) -> Box<String> {
    unsafe extern "C" {
        fn vsnprintf(out: *mut c_char, size: usize, pattern: *const c_char, list: VaList) -> i32;
    }
    let mut out = [0; 100];
    // SAFETY: the caller passes what the pattern names.
    unsafe {
        vsnprintf(out.as_mut_ptr(), out.len(), pattern, list);
        Box::new(CStr::from_ptr(out.as_ptr()).to_str().unwrap().into())
    }
}

#[rustfmt::skip]
pub fn check() {
    // SAFETY: each call passes what its callee reads.
    unsafe {
        assert_eq!(weigh(bb(0), 0.5), 0.5);
        let weight = weigh(
            bb(10), 0.5, 1, 1.0, 2, 2.0, 3, 3.0, 4, 4.0, 5, 5.0, 6, 6.0, 7, 7.0, 8, 8.0, 9, 9.0, -10, 1.5,
        );
        assert_eq!(weight, 270_270.5);
        assert_eq!(after_many(0, 0, 0, 0, 0, 0, 0, 0, bb(1), 20u64, 300.0), 321.0);
        #[cfg(target_os = "linux")]
        assert_eq!(
            *format(c"%d %.1f %s %d%d%d%d%d%d%d".as_ptr(), -1, 2.5, c"x".as_ptr(), 1, 2, 3, 4, 5, 6, 7),
            "-1 2.5 x 1234567"
        );
    }
}
