//! `f16`, `f128`, and products wider than any register.

use std::hint::black_box;

macro_rules! floats {
    ($($float:ty)*) => {$(
        for (a, b) in black_box([(1.5, -0.3), (60000.0, 7e-6), (-0.0, 2.5), (-130.7, 3.0)]) {
            let (a, b) = (a as $float, b as $float);
            let exact = [a + b, a - b, a * b, a / b, a % b, -a, a.abs().sqrt(), a.mul_add(b, b)];
            let rounded = [a.floor(), a.ceil(), a.trunc(), a.round(), a.round_ties_even()];
            let chosen = [a.min(b), a.max(b), a.minimum(b), a.maximum(b), a.copysign(b), b.powi(3)];
            let made = [a as i128 as $float, b as u8 as $float, a as u64 as $float, a as f32 as _];
            let all = exact.iter().chain(&rounded).chain(&chosen).chain(&made);
            println!("{:x?}", all.map(|x| x.to_bits()).collect::<Vec<_>>());
            println!("{:?} {} {}", a.partial_cmp(&b), a as i8, (a as f16 as f128) as f64);
        }
    )*};
}

macro_rules! integers {
    ($($integer:ty)*) => {$(
        let [a, b] = black_box([0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835_u128, !0 / 77]);
        let (a, b, count) = (a as $integer, b as $integer, black_box(5));
        let shifted = (a.funnel_shl(b, count), a.funnel_shr(b, count));
        println!("{:x?}", (a.carryless_mul(b), a.carrying_mul_add(b, a, b), shifted));
    )*};
}

pub fn run() {
    floats!(f16 f128);
    integers!(u8 u16 u32 u64 u128);
}
