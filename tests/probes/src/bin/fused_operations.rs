//! Operations that a back end merges into one instruction give what they give apart. Each
//! expression is compiled as it stands, with every `k(..)` made opaque, and for a newer processor.
use std::hint::black_box as bb;

type Case = fn(u64, u64, u64) -> u64;

fn check(text: &str, apart: Case, fused: Case) {
    let small = [0, 1, 2, 5, 31, 32, 63, 64, 0x80, 0xff, 0x8000, 0x7fff_ffff, 0x8000_0000];
    let floats = [-0.0, 1.5, -2.5, 1e19, 9.3e18, 3e9, f64::INFINITY, f64::NAN].map(f64::to_bits);
    let large = [0xffff_ffff, 1 << 32, u64::MAX / 2, u64::MAX - 1, u64::MAX, 0x9e37_79b9_7f4a_7c15];
    let values: Vec<u64> = small.into_iter().chain(floats).chain(large).collect();
    for &a in &values {
        for &b in &values {
            for c in [0, 1, 37, 1 << 63, u64::MAX] {
                assert_eq!(bb(fused)(a, b, c), bb(apart)(a, b, c), "{text}: {a:#x} {b:#x} {c:#x}");
            }
        }
    }
}

#[inline(always)]
fn same<T>(value: T) -> T {
    value
}

macro_rules! cases {
    (|$k:ident, $a:ident, $b:ident, $c:ident| $($case:expr;)*) => {$({
        use bb as $k;
        let apart: Case = |$a, $b, $c| ($case) as u64;
        check(stringify!($case), apart, |$a, $b, $c| {
            use same as $k;
            ($case) as u64
        });
        #[cfg(target_arch = "x86_64")]
        if has_newer_features() {
            #[target_feature(enable = "avx2,bmi1,bmi2,fma,lzcnt,popcnt")]
            fn newer($a: u64, $b: u64, $c: u64) -> u64 {
                use same as $k;
                ($case) as u64
            }
            // SAFETY: the features were detected.
            check(stringify!($case), apart, |a, b, c| unsafe { newer(a, b, c) });
        }
    })*};
}

#[cfg(target_arch = "x86_64")]
fn has_newer_features() -> bool {
    use std::arch::is_x86_feature_detected as has;
    has!("avx2") && has!("bmi1") && has!("bmi2") && has!("fma") && has!("lzcnt") && has!("popcnt")
}

#[inline(always)]
fn wide(high: u64, low: u64) -> u128 {
    (high as u128) << 64 | low as u128
}

#[inline(always)]
fn folded(x: u128) -> u64 {
    (x >> 64) as u64 ^ (x as u64).rotate_left(7)
}

#[inline(always)]
fn f(bits: u64) -> f64 {
    f64::from_bits(bits)
}

/// The bits of `x`, with all NaNs alike.
#[inline(always)]
fn bits(x: f64) -> u64 {
    if x.is_nan() {
        1
    } else {
        x.to_bits()
    }
}

#[inline(always)]
fn branch(condition: bool) -> u64 {
    if condition {
        bb(3)
    } else {
        4
    }
}

/// Runs `change` on memory that the optimiser cannot see through.
#[inline(always)]
fn in_memory<T: Copy + Into<u64>>(start: [T; 4], change: impl FnOnce(&mut [T; 4])) -> u64 {
    let mut memory = start;
    change(bb(&mut memory));
    bb(&memory).iter().fold(0, |hash: u64, &x| hash.rotate_left(9) ^ x.into())
}

#[allow(unused_variables, unused_imports)]
#[rustfmt::skip]
fn main() {
    cases! { |k, a, b, c|
        k(a.wrapping_add(k(b << 3))).wrapping_sub(9);
        (a as u32).wrapping_add(k((b as u32) << 2)).wrapping_add(0x7fff_ffff);
        (a as u8).wrapping_add(k((b as u8) << 1)).wrapping_add(200);
        k(a.wrapping_add(b)).wrapping_add(k(k(c < a) as u64));
        k(a.wrapping_sub(b)).wrapping_sub(k(k(c > a) as u64));
        (a as u8).wrapping_add(k(k((b as u16) < c as u16) as u8));
        (k(k(a < b) as u64)).wrapping_neg() & c;
        k(a.overflowing_add(b).1) as u64 + k(k(a).wrapping_add(b) >> 1);
        { let sum = a.wrapping_add(b); c.wrapping_add(k(k(sum) < b) as u64) ^ sum };
        branch(a > k(a.wrapping_add(8))) + 2 * branch(k(b.wrapping_add(c)) <= c) + 4 * branch(k((a as u8).wrapping_add(b as u8)) >= a as u8);
        folded(k(wide(a, b)).wrapping_add(wide(c, a)));
        folded(k(wide(a, b)).wrapping_sub(wide(c, a)));
        folded(k(a as u128 * k(b as u128)) + k(c as u128));
        folded((a as i64 as i128 * k(b as i64 as i128)) as u128);
        branch(k(wide(a, b) < wide(c, a))) + 2 * branch(k((wide(b, c) as i128) <= wide(a, a) as i128));
        folded(wide(a, c) << k(b & 127)) ^ folded(wide(c, a) >> k(b & 127));
        (a / (b | 1)).wrapping_add(k(a) % (b | 1));
        (a as i8).wrapping_div(b as i8 | 1) ^ k(a as i8).wrapping_rem(b as i8 | 1);
        k(a & 0xffff) / k(7) + k(a >> 3) % k(10) + k(b >> 31) / k(7);
        branch(k(a & k(1 << (b & 63))) != 0);
        branch(k(k(a as u16 >> (b & 15)) & 1) == 0);
        branch(k(a as u32 & b as u32) == 0);
        (a | k(1 << (b & 63))) ^ (c as u32 ^ k(1 << (b & 31))) as u64;
        (a & k(a.wrapping_sub(1))) ^ (b & k(b.wrapping_neg())) ^ (c & k(!a));
        a as u8 & k((a as u8).wrapping_sub(1)) & k(!b as u8);
        (a as u16).rotate_right(k(b as u32)) ^ (a as u8).rotate_left(k(b as u32 & 7)) as u16;
        a.rotate_right(k(13)) ^ (b as u32).rotate_left(k(5)) as u64 ^ (k(a << 9) | k(c >> 55));
        (a as i16 >> k(b & 15)) as u8 ^ (a as u8) << k(b & 7);
        k(a as u8).leading_zeros() + 99 * k(b as u16).trailing_zeros() + 9999 * k(a as i8).count_ones();
        a.leading_zeros() + 99 * b.trailing_zeros() + 9999 * (b as u32).leading_zeros() + (a.count_ones() << 24);
        branch(k(k(a < b) & k(b < c))) + 2 * branch(k(k(a == 5) | k(k(b > 1) & k(c != 0))));
        branch(k((a as i32).wrapping_sub(b as i32)) < 0) + 2 * branch(k((a as u8).wrapping_add(b as u8)) == 0);
        k(a as i8).max(b as i8) as u64 ^ k(a as u16).max(c as u16) as u64 ^ (k(b as i16).wrapping_abs() as u64);
        (0..b % 9).fold(a as u32, |x, i| k(x.wrapping_mul(77) ^ (c >> i) as u32));
        (0..b % 9).fold(a as u8, |x, i| if k(x < 99) { (c >> i) as u8 } else { 3 });
        in_memory([a, b, c, 1], |m| m[b as usize % 4] = k(m[b as usize % 4]).wrapping_sub(c));
        in_memory([a as u8, b as u8, 0, 255], |m| m[1] = (c as u8).wrapping_sub(k(m[1])));
        in_memory([a as u16, b as u16, 0, 1], |m| { let old = k(m[0]); m[c as usize % 2] = 9; m[0] ^= old });
        in_memory([a as u32, b as u32, 0, 1], |m| { let old = k(m[0]); m[c as usize % 2] = 9; m[3] = (old < 7) as u32 });
        { let m = bb(a.to_le_bytes()); let m = &m[b as usize % 4..]; k(m[0] as u32) | k(m[1] as u32) << 8 };
        { let m = bb(a.to_le_bytes()); let m = &m[b as usize % 4..]; k(m[0] as u64) << 8 | k(m[1] as u64) };
        { let m = bb(a.to_le_bytes()); let m = bb(&m); (k(m[1] as u32) << 24 | k(m[2] as u32) << 16) | (k(m[3] as u32) << 8 | m[4] as u32) };
        { let m = bb(a.to_le_bytes()); let m = bb(&m); k(m[0] as u32) | k(m[2] as u32) << 8 };
        in_memory(a.to_be_bytes()[4..].try_into().unwrap(), |m: &mut [u8; 4]| { let low = k(m[0] as u16); m[c as usize % 2] = 9; m[3] = ((low | k(m[1] as u16) << 8) % 251) as u8 });
        { let m = bb([a as i16, b as i16]); let x = bb(&m)[c as usize % 2]; if k(x < 0) { (k(x as i32) >> 3) as u32 as u64 } else { k(x as i64 as u64) + 1 } };
        branch(k(f(a) == f(b))) + 2 * branch(k(f(a) != f(c))) + 4 * branch(k(!(f(a) <= f(b))));
        branch(k(k(f(a) > f(b)) | k(f(a) == 1.5))) + if k(f(a) == f(b)) { c >> 1 } else { 7 };
        bits(if k(f(a) < f(b)) { f(a) } else { f(b) }) ^ bits(if k(f(a) >= f(b)) { f(b) } else { f(a) }) >> 1;
        bits(if k(f(a) > f(b)) { f(c) } else { 2.5 }) ^ bits(if k(a < b) { f(a) } else { f(c) }) >> 1;
        bits(f(a).max(k(1.5))) ^ bits(f(b).min(k(f64::NAN))) >> 1;
        bits(f(a).mul_add(f(b), k(1.5))) ^ bits(k(f(a)).floor() - k(f(b)).abs().sqrt().ceil()) >> 1;
        k(f(a)) as u64 ^ k(f(b) as f32) as u32 as u64 ^ bits(k(a) as f32 as f64) ^ bits(k(b >> 1) as f64);
    }
    println!("ok fused_operations");
}
