//! NEON's instructions on 16-bit floats keep their edge cases. This needs Rust 1.94.

#[cfg(target_arch = "aarch64")]
#[target_feature(enable = "fp16")]
unsafe fn check() {
    use std::{arch::aarch64::*, hint::black_box as bb, mem::transmute as cast};
    let halves = |bits: [u16; 4]| -> float16x4_t { cast(bb(bits)) };
    // 40000, -40000, infinity and a signalling NaN, and then 2 in each lane.
    let (edges, twos) = (halves([0x78e2, 0xf8e2, 0x7c00, 0x7c01]), halves([0x4000; 4]));
    assert_eq!(cast::<_, [i16; 4]>(vcvt_s16_f16(edges)), [32767, -32768, 32767, 0]);
    assert_eq!(cast::<_, [u16; 4]>(vcvt_u16_f16(edges)), [40000, 0, 65535, 0]);
    assert_eq!(cast::<_, [u16; 4]>(vmaxnm_f16(twos, edges)), [0x78e2, 0x4000, 0x7c00, 0x7e01]);
    assert_eq!(cast::<_, [u16; 4]>(vminnm_f16(twos, edges)), [0x4000, 0xf8e2, 0x4000, 0x7e01]);
}

fn main() {
    #[cfg(target_arch = "aarch64")]
    match std::arch::is_aarch64_feature_detected!("fp16") {
        true => unsafe { check() },
        false => println!("skipped"),
    }
    println!("ok simd_halves");
}
