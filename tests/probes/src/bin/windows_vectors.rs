//! `extern "win64"` passes a vector by the address of an aligned copy, in a register or on the
//! stack, and returns it in `xmm0`. The other side of each call is written in assembly.

#[cfg(target_arch = "x86_64")]
#[allow(improper_ctypes_definitions)]
mod check {
    use std::arch::{naked_asm, x86_64::*};
    use std::hint::black_box as bb;
    use std::mem::transmute;

    type Mix = extern "win64" fn(__m128i, f64, __m128i, u128, __m128i, u8) -> __m128i;

    /// The first vector, less the second, plus the third.
    #[unsafe(naked)]
    extern "win64" fn mix_by_hand(
        _: __m128i,
        _: f64,
        _: __m128i,
        _: u128,
        _: __m128i,
        _: u8,
    ) -> __m128i {
        naked_asm!(
            "movdqa xmm0, [rcx]",
            "psubd xmm0, [r8]",
            "mov rax, [rsp + 40]",
            "paddd xmm0, [rax]",
            // The copies are the callee's to change.
            "movdqa [rcx], xmm0",
            "ret",
        )
    }

    extern "win64" fn mix(a: __m128i, x: f64, b: __m128i, y: u128, c: __m128i, z: u8) -> __m128i {
        assert_eq!((x, y, z), (0.5, 1 << 100, 9));
        // SAFETY: every x86-64 processor has SSE2.
        unsafe { _mm_add_epi32(_mm_sub_epi32(a, b), c) }
    }

    #[target_feature(enable = "avx")]
    extern "win64" fn second(_: __m256i, b: __m256i) -> __m256i {
        b
    }

    #[target_feature(enable = "avx")]
    fn wide() {
        type ByAddress = unsafe extern "win64" fn(&__m256i, &__m256i) -> __m256i;
        let by_value = bb(second as unsafe extern "win64" fn(__m256i, __m256i) -> __m256i);
        let (a, b) = (_mm256_set1_epi32(1), _mm256_set1_epi32(2));
        // SAFETY: the two signatures pass the same, and the vectors are plain numbers.
        unsafe {
            let by_address: ByAddress = transmute(by_value);
            assert_eq!(transmute::<__m256i, [i32; 8]>(by_value(a, b)), [2; 8]);
            assert_eq!(transmute::<__m256i, [i32; 8]>(bb(by_address)(&a, &b)), [2; 8]);
        }
    }

    pub fn all() {
        // SAFETY: the vectors are plain numbers, and AVX is used only where it is present.
        unsafe {
            let [a, b, c]: [__m128i; 3] =
                transmute(bb([[100, 200, 300, 400], [10; 4], [1, 2, 3, 4]]));
            for function in [mix_by_hand as Mix, mix, mix_by_hand] {
                let mixed = bb(function)(a, 0.5, b, 1 << 100, c, 9);
                assert_eq!(transmute::<__m128i, [i32; 4]>(mixed), [91, 192, 293, 394]);
            }
            if is_x86_feature_detected!("avx") {
                wide()
            } else {
                println!("skipped")
            }
        }
    }
}

fn main() {
    #[cfg(target_arch = "x86_64")]
    check::all();
    println!("ok windows_vectors");
}
