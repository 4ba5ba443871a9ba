// What chains of intrinsics have in common.

#[cfg(target_arch = "aarch64")]
use std::arch::aarch64::*;
#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;
use std::hint::black_box;
use std::mem::transmute;

#[repr(align(64))]
struct Memory([u64; 128]);

/// Runs a chain on memory that holds noise, small counts, edge values and ordinary floats.
#[inline(never)]
unsafe fn with_memory(seed: u64, chain: unsafe fn(*mut u8)) {
    let (mut memory, mut state) = (Memory([0; 128]), seed);
    for word in &mut memory.0 {
        state = mix(state, seed);
        let float = |shift: u32| (state >> shift) as i16 as f32 / 8.0;
        *word = match state >> 61 {
            0 => state & 0x0f07_1f03_0f07_031f,
            1 => state >> 20 & 63,
            2 => [0, u64::MAX, 1 << 63, 0x8000_8000_7fff_8000][(state >> 30) as usize % 4],
            3 => f64::from(float(20)).to_bits(),
            4 => transmute([float(20), float(40)]),
            _ => state,
        };
    }
    // Each run has the stack at another multiple of 16 bytes.
    for depth in 0..4 {
        below(black_box(depth), chain, (&raw mut memory).cast());
    }
    observe(memory);
}

#[inline(never)]
unsafe fn below(depth: u32, chain: unsafe fn(*mut u8), memory: *mut u8) {
    if depth == 0 { chain(memory) } else { below(depth - 1, chain, memory) }
    black_box(());
}

#[inline(always)]
unsafe fn load<T>(memory: *mut u8, offset: usize) -> T {
    memory.add(offset).cast::<T>().read_unaligned()
}

#[inline(always)]
unsafe fn store<T>(memory: *mut u8, offset: usize, value: T) {
    memory.add(offset).cast::<T>().write_unaligned(value)
}

/// A copy on the stack would align the chain's frame, and so hide a spill that needs alignment.
#[inline(always)]
unsafe fn observe<T>(value: T) {
    static mut COPY: [u8; size_of::<Memory>()] = [0; size_of::<Memory>()];
    store((&raw mut COPY).cast(), 0, value);
    note_bytes(&COPY[..size_of::<T>()]);
}

#[inline(never)]
fn note_bytes(bytes: &[u8]) {
    bytes.iter().for_each(|&byte| note(byte.into()));
}

/// Below 32, whether the lanes have 32 or 64 bits.
#[inline(always)]
unsafe fn small_indices<T>(mut indices: T) -> T {
    for word in 0..size_of::<T>() / 8 {
        *(&raw mut indices).cast::<u64>().add(word) &= 31;
    }
    indices
}

/// Defines functions that turn each NaN into zero, since the bits of a computed one may differ.
macro_rules! without_nan {
    ($($name:ident $($feature:literal)? |$x:ident: $ty:ty| $body:expr;)*) => {
        $(#[inline] $(#[target_feature(enable = $feature)])? unsafe fn $name($x: $ty) -> $ty { $body })*
    };
}

without_nan! {
    without_nan_f32 |x: f32| if x == x { x } else { 0.0 };
    without_nan_f64 |x: f64| if x == x { x } else { 0.0 };
}

#[cfg(target_arch = "x86_64")]
without_nan! {
    without_nan_m128 |x: __m128| _mm_and_ps(x, _mm_cmpord_ps(x, x));
    without_nan_m128d |x: __m128d| _mm_and_pd(x, _mm_cmpord_pd(x, x));
    without_nan_m256 "avx" |x: __m256| _mm256_and_ps(x, _mm256_cmp_ps::<_CMP_ORD_Q>(x, x));
    without_nan_m256d "avx" |x: __m256d| _mm256_and_pd(x, _mm256_cmp_pd::<_CMP_ORD_Q>(x, x));
    without_nan_m512 "avx512f" |x: __m512| _mm512_maskz_mov_ps(_mm512_cmpord_ps_mask(x, x), x);
    without_nan_m512d "avx512f" |x: __m512d| _mm512_maskz_mov_pd(_mm512_cmpord_pd_mask(x, x), x);
}

#[cfg(target_arch = "aarch64")]
without_nan! {
    without_nan_f32x2 |x: float32x2_t| vbsl_f32(vceq_f32(x, x), x, vdup_n_f32(0.0));
    without_nan_f32x4 |x: float32x4_t| vbslq_f32(vceqq_f32(x, x), x, vdupq_n_f32(0.0));
    without_nan_f64x1 |x: float64x1_t| vbsl_f64(vceq_f64(x, x), x, vdup_n_f64(0.0));
    without_nan_f64x2 |x: float64x2_t| vbslq_f64(vceqq_f64(x, x), x, vdupq_n_f64(0.0));
}
