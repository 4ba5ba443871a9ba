//! LLVM passes a vector of one lane as that lane, and any other short one as if it had 16 bytes.
//! Each function is called by a signature that spells that out.

use std::hint::black_box as bb;
use std::mem::transmute;
use std::simd::{f32x2, f32x4, f64x1, u64x1};

extern "win64" fn lanes(a: u64x1, b: f64x1) -> u64x1 {
    a + u64x1::splat(b[0] as u64)
}

#[rustfmt::skip]
extern "C" fn on_stack(
    _: f64, _: f64, _: f64, _: f64, _: f64, _: f64, _: f64, _: f64, a: f32x2, b: f32x2, c: u64x1,
) -> f32 {
    a[1] + b[0] + c[0] as f32
}

pub fn check() {
    type Spelled = extern "C" fn(f64, f64, f64, f64, f64, f64, f64, f64, f32x4, f32x4, u64) -> f32;
    // SAFETY: each signature passes the same as the function's own.
    let (lanes, on_stack): (extern "win64" fn(u64, f64) -> u64, Spelled) =
        unsafe { (transmute(bb(lanes as *const ())), transmute(bb(on_stack as *const ()))) };
    assert_eq!(lanes(40, 2.0), 42);
    let [a, b] = [[1.0, 2.0, 3.0, 4.0], [10.0, 20.0, 30.0, 40.0]].map(f32x4::from_array);
    assert_eq!(on_stack(0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, a, b, 100), 112.0);
}
