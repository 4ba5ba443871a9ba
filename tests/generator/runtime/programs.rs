// The types and functions that generated programs share.

use std::cell::Cell;
use std::hint::black_box;
use std::mem::{replace, swap};
use std::num::NonZero;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::null;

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

fn attempt(action: impl FnOnce()) {
    see(catch_unwind(AssertUnwindSafe(action)).is_ok());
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
