//! Arbitrary rearrangements of lanes, which the optimiser turns into shuffles, at each level of
//! features. Each is compared with the same rearrangement of an array.

use std::arch::x86_64::*;
use std::hint::black_box;
use std::mem::transmute;

/// Where a lane comes from among those of two vectors. By turns, lanes move freely, in pairs,
/// within one vector, and within their half.
const fn pick(seed: usize, lane: usize, lanes: usize) -> usize {
    let run = if seed % 4 == 1 { 2 } else { 1 };
    let mixed = (seed * 64 + lane / run + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let random = (mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 40;
    match seed % 4 {
        0 | 1 => (random * run + lane % run) % (2 * lanes),
        2 => random % lanes,
        _ => random % 2 * lanes + lane / (lanes / 2) * (lanes / 2) + random / 2 % (lanes / 2),
    }
}

macro_rules! shuffles {
    ($set:ident $vector:ty, $lane:ty, $($index:literal)*) => {{
        const LANES: usize = [$($index),*].len();
        #[inline(always)]
        fn check<const SEED: usize>() {
            let all: [$lane; 2 * LANES] = std::array::from_fn(|i| (3 * i + 1) as $lane);
            // SAFETY: the sizes agree, and the caller has the features.
            let found: [$lane; LANES] = unsafe {
                let [a, b] = black_box(transmute::<[$lane; 2 * LANES], [$vector; 2]>(all));
                let lanes = transmute::<[$vector; 2], [$lane; 2 * LANES]>([a, b]);
                transmute(black_box($set($(lanes[const { pick(SEED, $index, LANES) }]),*)))
            };
            let expected: [$lane; LANES] = std::array::from_fn(|i| all[pick(SEED, i, LANES)]);
            assert_eq!(found, expected, "{} with seed {SEED}", stringify!($set));
        }
        (check::<0>(), check::<1>(), check::<2>(), check::<3>(), check::<6>(), check::<7>());
    }};
}

#[inline(always)]
fn narrow() {
    shuffles!(_mm_setr_epi8 __m128i, i8, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
    shuffles!(_mm_setr_epi16 __m128i, i16, 0 1 2 3 4 5 6 7);
    shuffles!(_mm_setr_epi32 __m128i, i32, 0 1 2 3);
    shuffles!(_mm_setr_ps __m128, f32, 0 1 2 3);
}

#[inline(always)]
fn wide() {
    shuffles!(_mm256_setr_epi16 __m256i, i16, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
    shuffles!(_mm256_setr_ps __m256, f32, 0 1 2 3 4 5 6 7);
    shuffles!(_mm256_setr_epi64x __m256i, i64, 0 1 2 3);
}

macro_rules! with_feature {
    ($feature:tt $($check:ident)*) => {{
        #[target_feature(enable = $feature)]
        fn check() {
            $($check();)*
        }
        if is_x86_feature_detected!($feature) {
            // SAFETY: the feature is present.
            unsafe { check() }
        } else {
            println!("skipped shuffles with {}", $feature);
        }
    }};
}

pub fn run() {
    narrow();
    with_feature!("sse4.1" narrow);
    with_feature!("avx" wide);
    with_feature!("avx2" narrow wide);
    with_feature!("avx512vl" wide);
}
