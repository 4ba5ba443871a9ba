//! Each chain of calls is far too long for the stack, unless every call in it is a jump.

use std::hint::black_box as bb;

const STEPS: u64 = 1_000_001;

fn sum(n: u64, total: u64) -> u64 {
    if n == 0 { total } else { become sum(n - 1, total + n) }
}

/// Recursion that could be gathered in a loop, beside a jump that would skip what was gathered.
fn count(n: u64, depth: u64) -> u64 {
    #[inline(never)]
    fn finish(n: u64, _: u64) -> u64 {
        bb(n)
    }
    if depth == 0 { become finish(n, 0) } else { 1 + count(n, depth - 1) }
}

/// An interpreter's dispatch: indirect, with locals whose addresses escape, and a constant result.
struct Step(fn(&[Step], u64, &mut u64) -> bool);

fn add(steps: &[Step], n: u64, total: &mut u64) -> bool {
    let local = [n; 8];
    *total += bb(&local)[3];
    become steps[1].0(steps, n, total)
}

fn repeat(steps: &[Step], n: u64, total: &mut u64) -> bool {
    if n == 0 { true } else { become steps[0].0(steps, n - 1, total) }
}

#[inline(always)]
fn is_even(n: u64) -> bool {
    if n == 0 { true } else { become is_odd(n - 1) }
}

fn is_odd(n: u64) -> bool {
    if n == 0 { false } else { become is_even(n - 1) }
}

/// Passed and returned through memory.
fn swap(a: [u64; 9], b: [u64; 9], n: u64) -> [u64; 9] {
    if n == 0 { a } else { become bb(swap as fn(_, _, _) -> _)(b, a, n - 1) }
}

/// More arguments of each class than there are registers, which all change places at each step.
macro_rules! rotation {
    ($name:ident, $abi:literal) => {
        #[rustfmt::skip]
        extern $abi fn $name(
            n: u64, a: u8, b: u8, c: u64, d: u64, e: u64, f: u64, g: u64, h: u64, i: u8, j: u16,
            k: u16, l: u64, m: u128, o: u128, p: f64, q: f64, r: f64, s: f64, t: f64, u: f64, v: f64,
            w: f64, x: f64, y: f32, z: f32,
        ) -> u64 {
            if n == 0 {
                assert_eq!([a, b, i], [3, 1, 2]);
                assert_eq!([c, d, e, f, g, h, l], [6, 7, 8, 9, 10, 4, 5]);
                assert_eq!((j, k, m, o, y, z), (12, 11, 1 << 90, 13, 11.0, 10.0));
                assert_eq!([p, q, r, s, t, u, v, w, x], [3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0, 1.0, 2.0]);
                return 1;
            }
            become $name(n - 1, b, i, d, e, f, g, h, l, a, k, j, c, o, m, q, r, s, t, u, v, w, x, p, z, y)
        }
        #[rustfmt::skip]
        let result = $name(
            bb(STEPS), 1, 2, 4, 5, 6, 7, 8, 9, 3, 11, 12, 10, 13, 1 << 90, 1.0, 2.0, 3.0, 4.0, 5.0,
            6.0, 7.0, 8.0, 9.0, 10.0, 11.0,
        );
        assert_eq!(result, 1);
    };
}

/// LLVM 22 gets this wrong.
#[cfg(target_arch = "x86_64")]
fn windows() {
    use std::arch::x86_64::__m128;
    type Swap = extern "win64" fn(__m128, u64, f128, f16, __m128, f128) -> f128;
    extern "win64" fn swap(a: __m128, n: u64, x: f128, h: f16, b: __m128, y: f128) -> f128 {
        if n > 0 {
            become bb(swap as Swap)(b, n - 1, y, -h, a, x)
        }
        // SAFETY: the vectors are plain numbers.
        let lanes: [[f32; 4]; 2] = unsafe { std::mem::transmute([a, b]) };
        assert_eq!((lanes, h.to_bits()), ([[2.0; 4], [1.0; 4]], (-5f16).to_bits()));
        x
    }
    // SAFETY: as above.
    let [a, b]: [__m128; 2] = unsafe { std::mem::transmute([[1f32; 4], [2.0; 4]]) };
    assert_eq!(swap(a, bb(STEPS), 3.0, 5.0, b, 4.0).to_bits(), 4f128.to_bits());
    rotation!(rotate, "win64");
}

pub fn check() {
    assert_eq!(sum(bb(STEPS), 0), STEPS * (STEPS + 1) / 2);
    assert_eq!(count(bb(10), bb(5)), 15);
    let (steps, mut total) = (bb([Step(add), Step(repeat)]), 0);
    assert!(add(&steps, STEPS, &mut total));
    assert_eq!(total, STEPS * (STEPS + 1) / 2);
    assert_eq!([is_even(bb(STEPS)), !is_odd(bb(STEPS))], [false; 2]);
    assert_eq!(swap([1; 9], [2; 9], bb(STEPS)), [2; 9]);
    rotation!(rotate, "Rust");
    rotation!(rotate_as_c, "C");
    #[cfg(target_arch = "x86_64")]
    windows();
}
