//! Numbers that pass through registers, spills, phis, split slots and inlined calls.

use std::hint::black_box;

struct Pair {
    low: u32,
    high: u64,
}

#[inline(never)]
pub fn all(seed: u64) -> u64 {
    let looped = looping(seed);
    let crowded = crowding(seed + 100);
    let chosen = choosing(seed, true) + choosing(seed + 1, false);
    let scaled = floating(seed as f64);
    looped ^ crowded ^ chosen ^ scaled as u64
}

#[inline(never)]
fn opaque(value: u64) -> u64 {
    black_box(value) * 3 + 1_000
}

fn mix(left: u64, right: u64) -> u64 {
    let shifted = left << 7;
    opaque(shifted ^ right)
}

#[inline(never)]
fn looping(count: u64) -> u64 {
    let mut pair = Pair { low: 7_000, high: 9_000 };
    let mut step = 0;
    while step < count {
        let mixed = mix(step + 50, pair.high);
        if mixed % 4 == 0 {
            pair.low += 11;
        }
        pair.high = mixed % 100_003;
        step += 1;
    }
    pair.high + u64::from(pair.low)
}

#[inline(never)]
fn crowding(a: u64) -> u64 {
    let b = opaque(a);
    let c = opaque(b);
    let d = opaque(c);
    let e = opaque(d);
    let f = opaque(e);
    let g = opaque(f);
    let h = opaque(g);
    let i = opaque(h);
    let j = opaque(i);
    let narrow = opaque(j) as u16;
    let last = opaque(narrow.into());
    (a * b) ^ (c * d) ^ (e * f) ^ (g * h) ^ (i * j) ^ (last * u64::from(narrow))
}

#[inline(never)]
fn choosing(base: u64, is_first: bool) -> u64 {
    let mut result = base + 20;
    if is_first {
        let mut first = base + 300;
        black_box(&mut first);
        result = mix(first, result);
    } else {
        let mut second = base + 4_000;
        black_box(&mut second);
        result += second;
    }
    let tripled = opaque(result);
    tripled + result
}

#[inline(never)]
fn floating(start: f64) -> f64 {
    let half = start / 2.0;
    let called = opaque(half as u64) as f32;
    half * f64::from(called) + start
}
