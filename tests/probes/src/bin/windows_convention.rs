//! `extern "win64"` functions agree with C's `ms_abi` in both directions, and keep the registers
//! that only that convention preserves.

#[cfg(target_arch = "x86_64")]
fn check() {
    use std::hint::black_box as bb;

    #[repr(C)]
    struct Floats([f32; 3]);
    type Weigh = extern "win64" fn(i8, f64, Floats, f32, u64, f64) -> f64;

    #[link(name = "partner", kind = "static")]
    extern "C" {
        fn call_weigh(weigh: Weigh) -> f64;
        fn sum_after_call(callee: extern "win64" fn()) -> u64;
    }
    extern "win64" {
        fn weigh_in_c(a: i8, b: f64, c: Floats, d: f32, e: u64, f: f64) -> f64;
    }

    extern "win64" fn weigh(a: i8, b: f64, c: Floats, d: f32, e: u64, f: f64) -> f64 {
        let digits = [f, e as f64, d.into(), c.0[2].into(), b, a.into()];
        digits.into_iter().fold(0.0, |sum, digit| 10.0 * sum + digit)
    }

    extern "win64" fn clobber() {
        fn native(a: u64, b: u64) {
            bb((a, b));
            // SAFETY: it writes only the registers that it names.
            unsafe {
                std::arch::asm!("xorps xmm6, xmm6", "xorps xmm15, xmm15", out("xmm6") _, out("xmm15") _)
            };
        }
        bb(native as fn(u64, u64))(7, 8);
    }

    // SAFETY: the declarations match the C side.
    unsafe {
        assert_eq!(weigh_in_c(-1, 2.0, Floats([0.0, 0.0, 3.0]), 4.0, 5, 6.0), 654319.0);
        assert_eq!(call_weigh(weigh), 654319.0);
        assert_eq!(sum_after_call(clobber), 4);
    }
}

fn main() {
    #[cfg(target_arch = "x86_64")]
    check();
    println!("ok windows_convention");
}
