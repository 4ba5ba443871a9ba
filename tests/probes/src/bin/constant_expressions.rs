//! Arithmetic on the addresses of statics and functions, which rustc folds into constant expressions
//! that no relocation can hold, gives what it gives on the same addresses in variables.
use std::hint::black_box as bb;

static A: u64 = 1;
static B: [u64; 4] = [2; 4];

macro_rules! agree {
    (|$a:ident, $b:ident| $($value:expr;)*) => {$({
        #[inline(never)]
        #[allow(unused_variables)]
        fn check() {
            let folded = {
                let ($a, $b) = (&raw const A as usize, &raw const B as usize);
                $value
            };
            let ($a, $b) = bb((&raw const A as usize, &raw const B as usize));
            assert_eq!(folded, $value, "{}", stringify!($value));
        }
        check();
    })*};
}

/// Applies a step to its own result: 256 times, or twice as often for each star.
macro_rules! chain {
    ($x:ident = $step:expr) => {{
        chain!($x = $step; * * * * * * * *);
        $x
    }};
    ($x:ident = $step:expr;) => {
        let $x = $step;
    };
    ($x:ident = $step:expr; * $($rest:tt)*) => {
        chain!($x = $step; $($rest)*);
        chain!($x = $step; $($rest)*);
    };
}

#[cfg(target_os = "linux")]
fn section_length() {
    #[used]
    #[link_section = "rows"]
    static ROWS: [u8; 3] = [1, 2, 3];
    extern "C" {
        static __start_rows: u8;
        static __stop_rows: u8;
    }
    assert_eq!(&raw const __stop_rows as usize - &raw const __start_rows as usize, 3);
}

/// The mask becomes a constant cast of one vector to another.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512f")]
fn blended_sum(a: i32, b: i32) -> i32 {
    use std::arch::x86_64::*;
    let (a, b) = (_mm512_set1_epi32(a), _mm512_set1_epi32(b));
    _mm512_reduce_add_epi32(_mm512_mask_blend_epi32(0xAAAB, a, b))
}

fn main() {
    agree! { |a, b|
        a as u8;
        a as i32 as i64;
        a as u128;
        a as f64;
        (a as u32).wrapping_sub(b as u32);
        if a < b { b - a } else { a - b };
        a + b;
        a ^ 0x55;
        !a;
        a.wrapping_neg();
        (a ^ b) as u16;
        (&raw const A).with_addr(16).addr();
        unsafe { *(&raw const A).with_addr(a) };
        unsafe { *((b + 8) as *const u64) };
        (&raw const B).cast::<u8>().wrapping_add(a).addr();
        f64::from_bits(a as u64).to_bits();
        unsafe { std::mem::transmute::<usize, [u16; size_of::<usize>() / 2]>(b) };
        chain!(a = a.wrapping_add(b) ^ 0x1234);
        {
            chain!(a = a.wrapping_add(a ^ b); * * *);
            a
        };
    }
    assert_eq!(main as fn() as usize as u16, bb(main as fn()) as usize as u16);
    #[cfg(target_os = "linux")]
    section_length();
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx512f") {
        assert_eq!(unsafe { blended_sum(bb(1), bb(10)) }, 97);
    }
    println!("ok constant_expressions");
}
