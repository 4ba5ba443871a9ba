//! A program's own `memset` and `memmove`, as freestanding code often has, must not call themselves.
use std::hint::black_box;

#[no_mangle]
pub unsafe extern "C" fn memset(to: *mut u8, byte: i32, length: usize) -> *mut u8 {
    let mut i = 0;
    while i < length {
        unsafe { *to.add(i) = byte as u8 };
        i += 1;
    }
    to
}

#[no_mangle]
pub unsafe extern "C" fn memmove(to: *mut u8, from: *const u8, length: usize) -> *mut u8 {
    let mut i = 0;
    if to.addr() < from.addr() {
        while i < length {
            unsafe { *to.add(i) = *from.add(i) };
            i += 1;
        }
    } else {
        while i < length {
            i += 1;
            unsafe { *to.add(length - i) = *from.add(length - i) };
        }
    }
    to
}

fn main() {
    let mut bytes: Vec<u8> = (0..200).collect();
    bytes[..black_box(100)].fill(black_box(9));
    bytes.copy_within(black_box(150..200), 0);
    assert_eq!((bytes[0], bytes[60], bytes[100]), (150, 9, 100));
    println!("ok own_memset");
}
