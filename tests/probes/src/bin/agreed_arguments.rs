//! A write through a raw pointer that comes from a `&mut` to a static is seen through that `&mut`,
//! although the pointer always has the same value.
use std::hint::black_box;

static mut TOTAL: u64 = 0;

/// Too long to be inlined for its size alone.
#[inline(never)]
unsafe fn run(total: *mut u64, program: &[u8]) {
    for &code in program {
        let old = *total;
        *total = match code {
            b'0'..=b'9' => old + u64::from(code - b'0'),
            b'd' => old * 2,
            b'h' => old / 2,
            b's' => old * old,
            b'n' => old.wrapping_neg(),
            b'r' => old.rotate_left(8),
            b'c' => old.count_ones().into(),
            b'm' => old % 1000,
            b'x' => old ^ old >> 7,
            _ => panic!("bad code {code} at {old}"),
        };
    }
}

#[inline(never)]
fn restart(total: &mut u64, program: &[u8]) -> u64 {
    *total = 100;
    unsafe { run(total, program.trim_ascii()) };
    *total
}

fn main() {
    assert_eq!(restart(unsafe { &mut *&raw mut TOTAL }, black_box(b"123")), 106);
    println!("ok agreed_arguments");
}
