//! One loop of each shape that LLVM optimises well.

use crate::harness::Bench;
use crate::inputs::{numbers, opaque, unit, Inputs, N};

#[inline(never)]
fn scale_and_add(y: &mut [f32], x: &[f32], a: f32) {
    y.iter_mut().zip(x).for_each(|(y, x)| *y += a * x);
}

#[inline(never)]
fn count_newlines(text: &[u8]) -> usize {
    text.iter().filter(|&&byte| byte == b'\n').count()
}

#[inline(never)]
fn leaky_relu(out: &mut [f32], x: &[f32]) {
    for (out, &x) in out.iter_mut().zip(x) {
        *out = if x > 0.0 { x } else { 0.01 * x };
    }
}

#[inline(never)]
fn to_gray(gray: &mut [u8], rgba: &[u8]) {
    for (gray, p) in gray.iter_mut().zip(rgba.chunks_exact(4)) {
        *gray = ((77 * p[0] as u32 + 150 * p[1] as u32 + 29 * p[2] as u32) >> 8) as u8;
    }
}

type Matrix = [[f32; 4]; 4];

#[inline(never)]
fn transform_all(out: &mut [Matrix], all: &[Matrix], by: &Matrix) {
    for (out, m) in out.iter_mut().zip(all) {
        *out = m.map(|row| std::array::from_fn(|j| (0..4).map(|k| row[k] * by[k][j]).sum()));
    }
}

#[derive(Clone, Copy, Debug)]
struct Particle {
    position: [f64; 3],
    velocity: [f64; 3],
}

#[inline(never)]
fn pull(particles: &mut [Particle], centre: [f64; 3]) {
    for p in particles {
        let d: [f64; 3] = std::array::from_fn(|i| centre[i] - p.position[i]);
        let strength = 0.001 / (1.0 + d[0] * d[0] + d[1] * d[1] + d[2] * d[2]);
        for i in 0..3 {
            p.velocity[i] += d[i] * strength;
            p.position[i] += p.velocity[i] * 0.01;
        }
    }
}

#[inline(never)]
fn distance(a: &[u8], b: &[u8]) -> u32 {
    a.iter().zip(b).map(|(a, b)| a.abs_diff(*b) as u32).sum()
}

#[inline(never)]
fn extremes(values: &[i32]) -> (i32, i32) {
    values.iter().fold((i32::MAX, i32::MIN), |(low, high), &v| (low.min(v), high.max(v)))
}

#[inline(never)]
fn reverse(values: &mut [u16]) {
    values.reverse();
}

#[inline(never)]
fn xor_blocks(blocks: &mut [[u8; 32]], key: &[u8; 32]) {
    for block in blocks {
        *block = std::array::from_fn(|i| block[i] ^ key[i]);
    }
}

#[inline(never)]
fn dot(a: &[i16], b: &[i16]) -> i32 {
    a.iter().zip(b).fold(0i32, |sum, (&a, &b)| sum.wrapping_add(a as i32 * b as i32))
}

#[inline(never)]
fn swap_case(text: &mut [u8]) {
    for byte in text {
        if byte.is_ascii_alphabetic() {
            *byte ^= 0x20;
        }
    }
}

#[inline(never)]
fn days(months: &[u8]) -> u32 {
    let of = |month: &u8| match month % 16 {
        1 => 28,
        0 | 2 | 4 | 6 | 7 | 9 | 11 => 31,
        3 | 5 | 8 | 10 => 30,
        12 => 5,
        13 => 77,
        _ => 0,
    };
    months.iter().map(of).sum()
}

#[derive(Debug, Default)]
struct Totals {
    sum: u64,
    large: u64,
}

#[inline(never)]
fn tally(totals: &mut Totals, values: &[u32]) {
    for &value in values {
        totals.sum += value as u64;
        totals.large += (value > 1 << 31) as u64;
    }
}

#[inline(never)]
fn multiply(c: &mut [f64], a: &[f64], b: &[f64], n: usize) {
    for i in 0..n {
        for k in 0..n {
            for j in 0..n {
                c[i * n + j] += a[i * n + k] * b[k * n + j];
            }
        }
    }
}

#[inline(never)]
fn deltas(values: &[i32]) -> Vec<i32> {
    values.windows(2).map(|pair| pair[1].wrapping_sub(pair[0])).collect()
}

pub fn run(bench: &Bench, _: &Inputs) {
    let floats = |seed| numbers(seed, N, |n| unit(n) as f32);
    let bytes = |seed, count| numbers(seed, count, |n| n as u8);
    let (x, text, rgba) = (floats(1), bytes(2, N), bytes(3, 4 * N));
    let words = numbers(4, N, |n| n as i32);
    let (halves, others) = (numbers(5, N, |n| n as i16), numbers(6, N, |n| n as i16));
    let matrix = |n: u64| -> Matrix {
        std::array::from_fn(|i| {
            std::array::from_fn(|j| unit(n.rotate_left((4 * i + j) as u32)) as f32)
        })
    };
    let matrices = numbers(7, 128, matrix);
    let particle = |n: u64| Particle {
        position: [unit(n), unit(n.rotate_left(20)), unit(n.rotate_left(40))],
        velocity: [0.0; 3],
    };
    let (unsigned, square) = (numbers(8, N, |n| n as u32), numbers(9, 37 * 37, unit));
    let key: [u8; 32] = text[..32].try_into().unwrap();
    let blocks = numbers(10, 256, |n| std::array::from_fn(|i| (n >> i) as u8));

    bench.write("scale_and_add", floats(11), |y| scale_and_add(y, &x, 0.5));
    bench.read("count_newlines", || count_newlines(&text));
    bench.write("leaky_relu", floats(12), |out| leaky_relu(out, &x));
    bench.write("to_gray", vec![0; N], |gray| to_gray(gray, &rgba));
    bench.write("transform_all", matrices.clone(), |out| {
        transform_all(out, &matrices, &matrices[5])
    });
    bench.write("pull", numbers(13, 512, particle), |all| pull(all, [0.1, 0.2, 0.3]));
    bench.read("distance", || distance(&text, &rgba));
    bench.read("extremes", || extremes(&words));
    bench.write("reverse", numbers(14, N, |n| n as u16), |values| reverse(values));
    bench.write("xor_blocks", blocks, |blocks| xor_blocks(blocks, &key));
    bench.read("dot", || dot(&halves, &others));
    bench.write("swap_case", text.clone(), |text| swap_case(text));
    bench.read("days", || days(&rgba));
    bench.write("tally", Totals::default(), |totals| tally(totals, &unsigned));
    bench.write("multiply", square.clone(), |c| multiply(c, &square, &square, opaque(37)));
    bench.read("deltas", || deltas(&words));
}
