//! `std::simd`, at widths below, between and above those of registers.

use std::hint::black_box;
use std::simd::prelude::*;
use std::simd::{Select, StdFloat};

macro_rules! vectors {
    ($($integer:ty, $float:ty, $lanes:literal;)*) => {$({
        let noise = |seed: i64| {
            let lane = |i| (seed * (i as i64 + 3).pow(5) >> 3) as $integer;
            black_box(Simd::<$integer, $lanes>::from_array(std::array::from_fn(lane)))
        };
        let (a, b) = (noise(0x1234_5677), noise(-977));
        let (less, odd) = (a.simd_lt(b), b | Simd::splat(1));
        println!("{:?}", [a + b, a * b, a / odd, a % odd, a << b, a >> b, less.select(a, !b)]);
        println!("{:?}", [a.saturating_sub(b), a.swap_bytes(), a.reverse_bits(), a.simd_max(b)]);
        println!("{:?}", [a.leading_zeros(), a.trailing_zeros(), a.count_ones()]);
        println!("{:?}", [a.reverse(), a.rotate_elements_left::<2>(), a.interleave(b).1]);
        println!("{:?}", [a.reduce_sum(), a.reduce_product(), a.reduce_min(), a.reduce_xor()]);
        println!("{:x} {} {}", less.to_bitmask(), less.any(), less.all());

        let (x, y) = (a.cast::<$float>() / Simd::splat(7.0), odd.cast::<$float>());
        println!("{:?}", [x % y, x.abs().sqrt(), x.floor(), x.round(), x.mul_add(y, x)]);
        println!("{:?} {:?} {:?}", x.simd_min(y), (x * y).cast::<$integer>(), x.cast::<u8>());
        println!("{} {}", x.reduce_sum(), x.reduce_max());

        let mut memory = [1, 2, 3, 4, 5];
        let places = b.cast::<usize>() % Simd::splat(7);
        println!("{:?} {:?}", Simd::gather_or(&memory, places, a), Simd::load_or(&memory, b));
        a.scatter(&mut memory, places);
        b.store_select(&mut memory, less);
        println!("{memory:?}");
    })*};
}

pub fn run() {
    vectors! {
        u8, f32, 1;
        i8, f64, 3;
        i16, f32, 13;
        u32, f32, 2;
        i64, f64, 5;
        u16, f64, 40;
    }
}
