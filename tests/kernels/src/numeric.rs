//! Arithmetic on each type of number.

use crate::harness::Bench;
use crate::inputs::{opaque, Inputs, N};

#[inline(never)]
fn variance(values: &[f64]) -> f64 {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    values.iter().map(|v| (v - mean).powi(2)).sum::<f64>() / values.len() as f64
}

#[inline(never)]
fn diffuse(next: &mut [f64], now: &[f64], rate: f64) {
    for i in 1..now.len() - 1 {
        next[i] = now[i] + rate * (now[i - 1] - 2.0 * now[i] + now[i + 1]);
    }
}

#[inline(never)]
fn matrix_times_vector(out: &mut [f32], matrix: &[f32], vector: &[f32]) {
    for (out, row) in out.iter_mut().zip(matrix.chunks_exact(vector.len())) {
        *out = row.iter().zip(vector).map(|(a, b)| a * b).sum();
    }
}

#[inline(never)]
fn multiply_limbs(out: &mut [u64], limbs: &[u64], by: u64) -> u64 {
    let mut carry = 0;
    for (out, &limb) in out.iter_mut().zip(limbs) {
        let wide = limb as u128 * by as u128 + carry as u128;
        (*out, carry) = (wide as u64, (wide >> 64) as u64);
    }
    carry
}

#[inline(never)]
fn sieve(limit: usize) -> usize {
    let mut is_prime = vec![true; limit];
    let mut i = 2;
    while i * i < limit {
        if is_prime[i] {
            for multiple in (i * i..limit).step_by(i) {
                is_prime[multiple] = false;
            }
        }
        i += 1;
    }
    is_prime[2..].iter().filter(|&&prime| prime).count()
}

#[inline(never)]
fn power_modulo(mut base: u64, mut exponent: u64) -> u64 {
    const PRIME: u64 = 1_000_000_007;
    let mut result = 1;
    base %= PRIME;
    while exponent > 0 {
        if exponent & 1 == 1 {
            result = result * base % PRIME;
        }
        base = base * base % PRIME;
        exponent >>= 1;
    }
    result
}

#[inline(never)]
fn bit_lengths(out: &mut [u8], values: &[u32]) {
    for (out, v) in out.iter_mut().zip(values) {
        *out = (32 - v.leading_zeros()) as u8;
    }
}

#[inline(never)]
fn quantised_dot(a: &[i8], b: &[i8]) -> i32 {
    a.iter().zip(b).map(|(&a, &b)| a as i32 * b as i32).sum()
}

#[inline(never)]
fn complex_products(out: &mut [(f32, f32)], a: &[(f32, f32)], b: &[(f32, f32)]) {
    for (out, (a, b)) in out.iter_mut().zip(a.iter().zip(b)) {
        *out = (a.0 * b.0 - a.1 * b.1, a.0 * b.1 + a.1 * b.0);
    }
}

#[inline(never)]
fn mandelbrot_row(out: &mut [u8], y: f64) {
    let step = 3.0 / out.len() as f64;
    for (i, out) in out.iter_mut().enumerate() {
        let (x, mut re, mut im, mut n) = (i as f64 * step - 2.0, 0.0, 0.0, 0);
        while n < 50 && re * re + im * im <= 4.0 {
            (re, im) = (re * re - im * im + x, 2.0 * re * im + y);
            n += 1;
        }
        *out = n;
    }
}

#[inline(never)]
fn largest_gap(a: &[i64], b: &[i64]) -> u64 {
    a.iter().zip(b).map(|(a, b)| a.abs_diff(*b)).fold(0, u64::max)
}

#[inline(never)]
fn short_distance(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum::<f64>().sqrt()
}

#[inline(never)]
fn best_run(values: &[i16]) -> i64 {
    let (mut best, mut current) = (0, 0i64);
    for &v in values {
        current = (current + v as i64).max(0);
        best = best.max(current);
    }
    best
}

#[inline(never)]
fn common_bits(a: &[u64], b: &[u64]) -> u32 {
    a.iter().zip(b).map(|(a, b)| (a & b).count_ones()).sum()
}

pub fn run(bench: &Bench, d: &Inputs) {
    bench.read("variance", || variance(&d.f64s));
    bench.write("diffuse", vec![0.0; 1000], |it| diffuse(it, &d.f64s[..1000], opaque(0.1)));
    bench.write("matrix_times_vector", vec![0.0; 100], |it| {
        matrix_times_vector(it, &d.f32s, &d.f32s[..24])
    });
    bench.write("multiply_limbs", vec![0; 64], |it| multiply_limbs(it, &d.u64s, d.u64s[99]));
    bench.read("sieve", || sieve(opaque(5000)));
    bench.read("power_modulo", || power_modulo(d.u64s[0], d.u64s[1]));
    bench.write("bit_lengths", vec![0; N], |it| bit_lengths(it, &d.u32s));
    bench.read("quantised_dot", || quantised_dot(&d.i8s[..768], &d.i8s[1000..]));
    let pairs: Vec<_> = d.f32s.chunks_exact(2).map(|p| (p[0], p[1])).collect();
    bench.write("complex_products", vec![(0.0, 0.0); 512], |it| {
        complex_products(it, &pairs, &pairs[600..])
    });
    bench.write("mandelbrot_row", vec![0; 100], |it| mandelbrot_row(it, opaque(0.4)));
    bench.read("largest_gap", || largest_gap(&d.i64s[..2000], &d.i64s[2000..]));
    bench.read("short_distance", || d.each_row(|row| short_distance(&d.f64s[row], &d.f64s)));
    bench.read("best_run", || best_run(&d.i16s));
    bench.read("common_bits", || common_bits(&d.u64s[..16], &d.u64s[16..]));
}
