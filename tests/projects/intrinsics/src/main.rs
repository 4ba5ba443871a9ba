//! Runs `std::arch` intrinsics on seeded input. Every compiler must print the same checksums.

mod families;
mod inputs;
mod shuffles;

use std::arch::x86_64::*;
use std::hint::black_box;

/// Intrinsics whose results vary, or that must see each other's flags.
fn processor() {
    let (a, b) = black_box(([u64::MAX, u64::MAX, 5], [1, 0, 7]));
    let (mut sum, mut difference) = ([0; 3], [0; 3]);
    let carry = (0..3).fold(0, |carry, i| _addcarry_u64(carry, a[i], b[i], &mut sum[i]));
    let borrow = (0..3).fold(0, |borrow, i| _subborrow_u64(borrow, b[i], a[i], &mut difference[i]));
    assert_eq!((sum, carry, difference, borrow), ([0, 0, 13], 0, [2, 0, 1], 0));

    // SAFETY: each instruction is part of SSE2, or is used after its feature has been detected.
    unsafe {
        let start = _rdtsc();
        _mm_pause();
        _mm_lfence();
        _mm_sfence();
        _mm_mfence();
        _mm_clflush(a.as_ptr().cast());
        assert_ne!(_rdtsc(), start);
        if is_x86_feature_detected!("avx") {
            assert_eq!(_xgetbv(0) & 6, 6, "the system saves the vector registers");
        }
        if is_x86_feature_detected!("rdrand") {
            let mut random = 0;
            assert!((0..100).any(|_| _rdrand64_step(&mut random) == 1 && random >> 32 != 0));
        }
    }
}

fn main() {
    families::run();
    shuffles::run();
    processor();
    println!("done");
}
