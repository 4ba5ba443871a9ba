//! A value that is computed once has the same bits wherever it is looked at.

use std::hint::black_box;

/// Which NaN a sum of two gives is open, but a vector and a scalar must not each choose their own.
#[inline(never)]
fn sums(out: &mut [f32; 4], a: &[f32; 4], b: &[f32; 4], bits: &mut u32) {
    let (first, second) = (a[0] + b[0], b[1] + a[1]);
    *bits = second.to_bits().rotate_left(3);
    *out = [first, second, a[2] + b[2], a[3] + b[3]];
}

/// rustc's bitcode takes the two lowest bits of a function's address to be zero.
macro_rules! check_addresses {
    ($($name:ident $factor:literal)*) => {$(
        #[cold]
        #[inline(never)]
        fn $name(x: u32) -> u32 {
            x.wrapping_mul($factor) ^ $factor
        }
        assert_eq!($name as *const () as usize & 3, black_box($name as *const () as usize) & 3);
    )*};
}

fn main() {
    let (mut out, mut bits) = ([1.0; 4], 0);
    sums(&mut out, black_box(&[f32::NAN; 4]), black_box(&[-f32::NAN; 4]), &mut bits);
    assert_eq!(out[1].to_bits().rotate_left(3), bits);
    check_addresses!(a 3 b 500 c 7 d 11 e 1300 f 17 g 19 h 23000);
    println!("ok one_value");
}
