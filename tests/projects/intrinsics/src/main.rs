//! Runs `std::arch` intrinsics on seeded input. Every compiler must print the same checksums.

mod families;
mod inputs;
mod shuffles;

use std::arch::x86_64::*;
use std::hint::black_box;
use std::mem::transmute;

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

/// Without AVX, each of these vectors goes round the loop in two registers.
#[inline(never)]
fn exchange(vectors: &mut [__m256i; 2], times: u32) {
    let [mut a, mut b] = [vectors[0], vectors[1]];
    for _ in 0..times {
        (a, b) = (b, a);
    }
    (vectors[0], vectors[1]) = (a, b);
}

fn wider_than_registers() {
    // SAFETY: any bits are a value of both types.
    let mut vectors = unsafe { transmute::<[u64; 8], [__m256i; 2]>([1, 2, 3, 4, 5, 6, 7, 8]) };
    exchange(&mut vectors, black_box(3));
    // SAFETY: as above.
    assert_eq!(unsafe { transmute::<[__m256i; 2], [u64; 8]>(vectors) }, [5, 6, 7, 8, 1, 2, 3, 4]);
}

fn main() {
    wider_than_registers();
    families::run();
    shuffles::run();
    processor();
    println!("done");
}
