//! True hints about parameters that are only returned say nothing about other values.
use std::hint::{assert_unchecked, black_box};

macro_rules! padding {
    ($($k:literal)*) => { $(black_box($k);)* $(black_box($k);)* $(black_box($k);)* };
}

static mut LESS: u32 = 0;

unsafe fn count(a: usize, above_a: usize, below_b: usize, b: usize) -> (usize, usize) {
    unsafe {
        assert_unchecked(a < above_a);
        assert_unchecked(below_b <= b);
    }
    // Too big to inline.
    padding!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30);
    if a < b {
        unsafe { LESS += 1 };
        black_box(());
    }
    (above_a, below_b)
}

fn main() {
    let k = black_box;
    unsafe {
        black_box(count(k(9), k(10), k(1), k(2)));
        black_box(count(k(1), k(10), k(1), k(2)));
        assert_eq!({ LESS }, 1);
    }
    println!("ok parameter_hints");
}
