//! A vector may be cast to another width or other lanes wherever it is, a spill slot included.

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
use std::hint::black_box as bb;

#[cfg(target_arch = "x86_64")]
fn check() {
    use std::arch::x86_64::*;
    use std::mem::transmute;

    macro_rules! rounds {
        ($($i:literal $v:ident $next:ident,)*) => {
            #[target_feature(enable = "avx512f")]
            #[inline(never)]
            fn rounds(input: &[__m512i; 20], low: &mut [__m256i; 20], count: u32, dropped: u32) {
                $(let mut $v = input[$i];)*
                for round in 0..count {
                    $($v = _mm512_add_epi32($v, $next);)*
                    $(low[$i] = if dropped >> $i & round == 0 { _mm512_castsi512_si256($v) } else { _mm256_setzero_si256() };)*
                }
            }
        };
    }
    rounds!(0 a b, 1 b c, 2 c d, 3 d e, 4 e f, 5 f g, 6 g h, 7 h i, 8 i j, 9 j k,
            10 k l, 11 l m, 12 m n, 13 n o, 14 o p, 15 p q, 16 q r, 17 r s, 18 s t, 19 t a,);

    /// Calls `f` from `depth` small frames further down the stack.
    #[inline(never)]
    fn below(depth: u32, f: &mut dyn FnMut()) {
        if depth == 0 {
            f()
        } else {
            below(depth - 1, f)
        }
        bb(());
    }

    if !is_x86_feature_detected!("avx512f") {
        return println!("skipped");
    }
    let input: [__m512i; 20] = unsafe { transmute([1u32; 16 * 20]) };
    let mut low: [__m256i; 20] = unsafe { transmute([0u32; 8 * 20]) };
    for depth in 0..4 {
        below(bb(depth), &mut || unsafe { rounds(bb(&input), &mut low, bb(2), bb(5)) });
        assert_eq!(unsafe { transmute::<__m256i, [u32; 8]>(low[3]) }, [4; 8]);
    }
}

#[cfg(target_arch = "aarch64")]
fn check() {
    use std::arch::aarch64::*;

    let (wide, mut out) = (bb([2, 4, 6, 100_000]), bb([2u8; 8]));
    unsafe {
        let halves = vqmovn_s32(vld1q_s32(wide.as_ptr()));
        vst1_u8(out.as_mut_ptr(), vhadd_u8(vreinterpret_u8_s16(halves), vld1_u8(out.as_ptr())));
    }
    assert_eq!(out, [2, 1, 3, 1, 4, 1, 128, 64]);
}

fn main() {
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    check();
    println!("ok vector_casts");
}
