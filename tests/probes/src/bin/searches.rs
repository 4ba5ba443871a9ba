//! Loops that end on what they read. They may be given a bound beyond their data, so each one here runs
//! beside a page that cannot be read.

use std::ffi::{c_int, c_long, c_void};
use std::hint::black_box;

unsafe extern "C" {
    fn mmap(
        at: *mut c_void,
        size: usize,
        access: c_int,
        flags: c_int,
        file: c_int,
        offset: c_long,
    ) -> *mut u8;
    fn mprotect(at: *mut u8, size: usize, access: c_int) -> c_int;
}

/// No system has larger pages.
const PAGE: usize = 1 << 16;
const PRIVATE_AND_ANONYMOUS: c_int = if cfg!(target_vendor = "apple") { 0x1002 } else { 0x22 };

/// A page between two that cannot be read.
fn guarded_page() -> *mut u8 {
    unsafe {
        let page = mmap(std::ptr::null_mut(), 3 * PAGE, 0, PRIVATE_AND_ANONYMOUS, -1, 0).add(PAGE);
        assert_eq!(mprotect(page, PAGE, 3), 0);
        page
    }
}

#[inline(never)]
unsafe fn length(text: *const u8, most: usize) -> usize {
    (0..most).position(|at| unsafe { *text.add(at) } == 0).unwrap_or(most)
}

#[inline(never)]
unsafe fn length_backwards(last: *const u8, most: usize) -> usize {
    (0..most)
        .position(|at| unsafe { last.cast::<u32>().sub(at).read_unaligned() } == 0)
        .unwrap_or(most)
}

#[inline(never)]
unsafe fn common_prefix(a: *const u8, b: *const u16, most: usize) -> usize {
    (0..most)
        .take_while(|&at| unsafe { u16::from(*a.add(at)) == b.add(at).read_unaligned() })
        .count()
}

fn main() {
    let (first, second, far) = (guarded_page(), guarded_page(), black_box(1 << 20));
    unsafe {
        first.write_bytes(1, PAGE);
        second.cast::<[u16; PAGE / 2]>().write([1; PAGE / 2]);
        first.add(PAGE - 1).write(0);
        for size in (1..200).chain(4080..4130).chain([9000]) {
            let text = first.add(PAGE - size);
            assert_eq!(length(text, far), size - 1);
            assert_eq!(length(text, black_box(size / 2)), size / 2);
            assert_eq!(common_prefix(text, second.add(PAGE - 2 * size).cast(), far), size - 1);
            assert_eq!(common_prefix(text, second.add(size * 4).cast(), far), size - 1);
        }
        for skew in 0..4 {
            first.add(skew).write_bytes(0, 4);
            for size in (0..100).chain(1020..1040) {
                assert_eq!(length_backwards(first.add(skew + 4 * size), far), size);
            }
        }
    }
    println!("ok searches");
}
