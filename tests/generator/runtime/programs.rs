// The types and functions that generated programs share.

use std::cell::Cell;
use std::hint::{assert_unchecked, black_box, unreachable_unchecked};
use std::mem::{MaybeUninit, forget, replace, swap, transmute};
use std::num::NonZero;
use std::ptr::{self, null};

#[derive(Clone, Copy)]
#[repr(C)]
struct Record<A, B, C>(A, B, C);

#[derive(Clone, Copy)]
enum Choice<A, B> {
    Empty,
    One(A),
    Two(B, A),
    Other(B),
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Level {
    Low = -2,
    Middle = 0,
    High = 1,
    Top = 100,
}

#[repr(align(64))]
struct Aligned<T>(T);

/// Sixteen bytes in a vector register, which x86 loads with an instruction that checks alignment.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct Vector(cpu::Register);

#[cfg(target_arch = "x86_64")]
mod cpu {
    pub use std::arch::x86_64::{__m128i as Register, _mm_add_epi8 as add, _mm_xor_si128 as xor};
}

#[cfg(target_arch = "aarch64")]
mod cpu {
    pub use std::arch::aarch64::{uint8x16_t as Register, vaddq_u8 as add, veorq_u8 as xor};
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod cpu {
    #[derive(Clone, Copy)]
    #[repr(C, align(16))]
    pub struct Register([u32; 4]);

    pub fn add(Register([a, b, c, d]): Register, Register([e, f, g, h]): Register) -> Register {
        // Adds each byte by itself.
        let sum = |x: u32, y: u32| ((x & 0x7f7f_7f7f) + (y & 0x7f7f_7f7f)) ^ ((x ^ y) & 0x8080_8080);
        Register([sum(a, e), sum(b, f), sum(c, g), sum(d, h)])
    }

    pub fn xor(Register([a, b, c, d]): Register, Register([e, f, g, h]): Register) -> Register {
        Register([a ^ e, b ^ f, c ^ g, d ^ h])
    }
}

impl Vector {
    fn all(byte: u8) -> Self {
        unsafe { transmute([byte; 16]) }
    }

    fn plus(self, other: Self) -> Self {
        Self(unsafe { cpu::add(self.0, other.0) })
    }

    fn xor(self, other: Self) -> Self {
        Self(unsafe { cpu::xor(self.0, other.0) })
    }
}

/// Notes when it is dropped.
#[derive(Clone)]
struct Noisy(u16);

impl Drop for Noisy {
    fn drop(&mut self) {
        note(self.0 as u64);
    }
}

#[inline(never)]
fn see<T: Digest>(value: T) {
    note(value.digest());
}

/// A copy after which nothing can be read. It lasts until the next call.
#[inline(never)]
unsafe fn fenced<T: Copy>(items: &[T]) -> &'static [T] {
    let start = black_box(FENCE as *mut T).sub(items.len());
    start.copy_from_nonoverlapping(items.as_ptr(), items.len());
    std::slice::from_raw_parts(start, items.len())
}

/// Leaves at its third call.
#[inline(never)]
fn leave_soon() {
    static mut CALLS: u64 = 0;
    unsafe {
        CALLS += 1;
        note(CALLS);
        if CALLS == 3 {
            leave()
        }
    }
}

/// Like `assert!`, but the caller cannot tell that the condition holds afterwards.
#[inline(never)]
fn insist(condition: bool) {
    assert!(black_box(condition));
}

macro_rules! assume {
    ($condition:expr) => { assert_unchecked($condition) };
}

/// The same promise, made by a branch.
macro_rules! exclude {
    ($condition:expr) => { if !$condition { unreachable_unchecked() } };
}

/// Makes a function too large to be inlined.
macro_rules! bulk {
    () => { bulk!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30) };
    ($($number:literal)+) => { $(black_box($number); black_box(-$number); black_box(!$number);)+ };
}

/// Runs `$body` with the names bound to each combination of opaque numbers around 0 and `$limit`.
macro_rules! sweep {
    ($type:ty, $limit:expr, $name:ident $($rest:ident)*, $body:expr) => {{
        let edges = black_box([1, 6, ($limit - 1) as $type, ($limit + 44) as $type, !1]);
        let mut i = 0;
        while i < 5 {
            let $name: $type = edges[i];
            sweep!($type, $limit, $($rest)*, $body);
            i += 1;
        }
    }};
    ($type:ty, $limit:expr, , $body:expr) => { $body };
}

trait Digest {
    fn digest(&self) -> u64;
}

macro_rules! digests {
    ($([$($generics:tt)*] $type:ty, |$value:ident| $digest:expr;)*) => {$(
        impl<$($generics)*> Digest for $type {
            fn digest(&self) -> u64 {
                let $value = self;
                $digest
            }
        }
    )*};
    ($($type:ty)*) => { digests! { $([] $type, |x| *x as u64;)* } };
}

digests!(u8 i8 u16 i16 u32 i32 u64 i64 usize isize bool char Level);
digests! {
    [] u128, |x| mix(*x as u64, (*x >> 64) as u64);
    [] i128, |x| (*x as u128).digest();
    // The sign and payload of a NaN are not defined.
    [] f32, |x| if x.is_nan() { 1 } else { x.to_bits() as u64 };
    [] f64, |x| if x.is_nan() { 1 } else { x.to_bits() };
    [] NonZero<u32>, |x| x.get() as u64;
    [] Vector, |x| unsafe { transmute::<Vector, u128>(*x) }.digest();
    [] Noisy, |x| x.0 as u64;
    [A: Digest] Box<A>, |x| (**x).digest();
    [A: Digest] Vec<A>, |x| x[..].digest();
    [A: Digest, const N: usize] [A; N], |x| x[..].digest();
    [A: Digest] [A], |x| {
        let (mut sum, mut i) = (0, 0);
        while i < x.len() {
            sum = mix(sum, x[i].digest());
            i += 1;
        }
        sum
    };
    [A: Digest] Option<A>, |x| match x {
        None => 7,
        Some(a) => mix(1, a.digest()),
    };
    [A: Digest, B: Digest] (A, B), |x| mix(x.0.digest(), x.1.digest());
    [A: Digest, B: Digest, C: Digest] Record<A, B, C>,
        |x| mix(mix(x.0.digest(), x.1.digest()), x.2.digest());
    [A: Digest, B: Digest] Choice<A, B>, |x| match x {
        Choice::Empty => 9,
        Choice::One(a) => mix(1, a.digest()),
        Choice::Two(b, a) => mix(b.digest(), a.digest()),
        Choice::Other(b) => mix(3, b.digest()),
    };
}

/// An opaque array of varied numbers.
macro_rules! varied {
    ($type:ty, $length:expr, $seed:expr) => {{
        let mut array = [0 as $type; $length];
        let mut i = 0;
        while i < $length {
            array[i] = noise($seed, i) as $type;
            i += 1;
        }
        array
    }};
}

#[inline(never)]
fn noise(seed: u64, i: usize) -> i64 {
    let bits = mix(mix(seed, i as u64), 0);
    bits as i64 >> (bits >> 20 & 3) * 20
}
