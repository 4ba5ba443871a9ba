//! One method of the standard library, over a slice or a string.

use crate::harness::Bench;
use crate::inputs::{opaque, Inputs, N};

#[inline(never)]
fn saturating_add_u8(values: &mut [u8], k: u8) {
    for v in values {
        *v = v.saturating_add(k);
    }
}

#[inline(never)]
fn reverse_u8(values: &mut [u8]) {
    values.reverse();
}

#[inline(never)]
fn contains_u32(values: &[u32], wanted: u32) -> bool {
    values.contains(&wanted)
}

#[inline(never)]
fn clamp_f32(values: &mut [f32]) {
    for v in values {
        *v = v.clamp(-1.0, 1.0);
    }
}

#[inline(never)]
fn sqrt_f32(out: &mut [f32], values: &[f32]) {
    for (v, out) in values.iter().zip(out) {
        *out = v.sqrt();
    }
}

#[inline(never)]
fn swap_bytes_u16(values: &mut [u16]) {
    for v in values {
        *v = v.swap_bytes();
    }
}

#[inline(never)]
fn popcount(values: &[u64]) -> u32 {
    values.iter().map(|v| v.count_ones()).sum()
}

#[inline(never)]
fn dot_f32_8_lanes(a: &[f32], b: &[f32]) -> f32 {
    let mut sums = [0f32; 8];
    for (x, y) in a.chunks_exact(8).zip(b.chunks_exact(8)) {
        for i in 0..8 {
            sums[i] += x[i] * y[i];
        }
    }
    sums.iter().sum()
}

#[inline(never)]
fn is_ascii(text: &[u8]) -> bool {
    text.is_ascii()
}

#[inline(never)]
fn chars_count(text: &str) -> usize {
    text.chars().count()
}

#[inline(never)]
fn min_u8(values: &[u8]) -> u8 {
    values.iter().copied().fold(255, u8::min)
}

#[inline(never)]
fn to_lowercase(text: &str) -> String {
    text.to_lowercase()
}

#[inline(never)]
fn eq_ignore_ascii_case(a: &str, b: &str) -> bool {
    a.eq_ignore_ascii_case(b)
}

#[inline(never)]
fn replace_char(text: &str) -> String {
    text.replace('a', "b")
}

pub fn run(bench: &Bench, d: &Inputs) {
    bench.write("saturating_add_u8", d.pixels.clone(), |it| saturating_add_u8(it, opaque(3)));
    bench.write("reverse_u8", d.pixels.clone(), |it| reverse_u8(it));
    bench.read("contains_u32", || contains_u32(&d.u32s, opaque(99_999)));
    bench
        .write("clamp_f32", d.f32s.iter().map(|v| 2.0 * v).collect::<Vec<_>>(), |it| clamp_f32(it));
    let positive: Vec<_> = d.f32s.iter().map(|v| v.abs()).collect();
    bench.write("sqrt_f32", vec![0.0; N], |it| sqrt_f32(it, &positive));
    bench.write("swap_bytes_u16", d.u16s.clone(), |it| swap_bytes_u16(it));
    bench.read("popcount", || popcount(&d.u64s[..2048]));
    bench.read("dot_f32_8_lanes", || dot_f32_8_lanes(&d.f32s, &positive));
    let greeting = opaque("Hello a World ".repeat(1000));
    let shouted = greeting.to_uppercase();
    bench.read("is_ascii", || is_ascii(greeting.as_bytes()));
    bench.read("chars_count", || chars_count(&greeting));
    bench.read("min_u8", || min_u8(&d.pixels));
    bench.read("to_lowercase", || to_lowercase(&greeting));
    bench.read("eq_ignore_ascii_case", || eq_ignore_ascii_case(&greeting, &shouted));
    bench.read("replace_char", || replace_char(&greeting));
}
