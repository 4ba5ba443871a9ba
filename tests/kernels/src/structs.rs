//! Small arrays and structs, whose fields are worked on alike.

use crate::harness::Bench;
use crate::inputs::{opaque, Inputs};
use std::array::from_fn;
use std::ops::{Add, Mul};

#[derive(Clone, Copy, Debug, Default)]
struct Vec4 {
    x: f32,
    y: f32,
    z: f32,
    w: f32,
}

impl Add for Vec4 {
    type Output = Vec4;
    fn add(self, o: Vec4) -> Vec4 {
        Vec4 { x: self.x + o.x, y: self.y + o.y, z: self.z + o.z, w: self.w + o.w }
    }
}

impl Mul<f32> for Vec4 {
    type Output = Vec4;
    fn mul(self, k: f32) -> Vec4 {
        Vec4 { x: self.x * k, y: self.y * k, z: self.z * k, w: self.w * k }
    }
}

#[inline(never)]
fn centroid(points: &[Vec4]) -> Vec4 {
    points.iter().fold(Vec4::default(), |sum, &p| sum + p) * (1.0 / points.len() as f32)
}

#[inline(never)]
fn project(out: &mut [Vec4], points: &[Vec4], m: &[Vec4; 4]) {
    for (out, p) in out.iter_mut().zip(points) {
        *out = m[0] * p.x + m[1] * p.y + m[2] * p.z + m[3] * p.w;
    }
}

#[inline(never)]
fn lerp(a: &Vec4, b: &Vec4, t: f32) -> Vec4 {
    *a * (1.0 - t) + *b * t
}

#[inline(never)]
fn skin(out: &mut [Vec4], bones: &[Vec4], picks: &[u8]) {
    for (out, pick) in out.iter_mut().zip(picks.chunks_exact(2)) {
        *out = bones[pick[0] as usize] * 0.25 + bones[pick[1] as usize] * 0.75;
    }
}

#[derive(Clone, Debug)]
struct Particle {
    position: [f64; 2],
    velocity: [f64; 2],
    is_alive: bool,
}

#[inline(never)]
fn move_particles(particles: &mut [Particle], dt: f64, wind: [f64; 2]) {
    for p in particles.iter_mut().filter(|p| p.is_alive) {
        for c in 0..2 {
            p.velocity[c] += wind[c] * dt;
            p.position[c] += p.velocity[c] * dt;
        }
    }
}

#[inline(never)]
fn product_4x4(a: &[[f32; 4]; 4], b: &[[f32; 4]; 4]) -> [[f32; 4]; 4] {
    let mut c = [[0.0; 4]; 4];
    for i in 0..4 {
        for j in 0..4 {
            for k in 0..4 {
                c[i][j] += a[i][k] * b[k][j];
            }
        }
    }
    c
}

#[inline(never)]
fn stereo_power(frames: &[[f64; 2]]) -> [f64; 2] {
    frames.iter().fold([0.0; 2], |[l, r], f| [l + f[0] * f[0], r + f[1] * f[1]])
}

#[derive(Clone, Copy, Debug, Default)]
struct Counters {
    sent: u32,
    received: u32,
    lost: u32,
    late: u32,
}

#[inline(never)]
fn merge_counters(totals: &mut [Counters; 16], reports: &[(u8, Counters)]) {
    for (port, c) in reports {
        let total = &mut totals[*port as usize % 16];
        total.sent = total.sent.wrapping_add(c.sent);
        total.received = total.received.wrapping_add(c.received);
        total.lost = total.lost.wrapping_add(c.lost);
        total.late = total.late.wrapping_add(c.late);
    }
}

#[inline(never)]
fn add_states(a: &[u32; 8], b: &[u32; 8]) -> [u32; 8] {
    from_fn(|i| a[i].wrapping_add(b[i]))
}

#[inline(never)]
fn chain_blocks(blocks: &mut [[u8; 16]], mut previous: [u8; 16]) {
    for block in blocks {
        for i in 0..16 {
            block[i] = (block[i] ^ previous[i]).wrapping_add(0x5c);
        }
        previous = *block;
    }
}

#[inline(never)]
fn block_difference(a: &[u8], b: &[u8], stride: usize) -> u32 {
    let mut sum = 0;
    for y in 0..8 {
        let (a, b) = (&a[y * stride..][..8], &b[y * stride..][..8]);
        sum += a.iter().zip(b).map(|(a, b)| a.abs_diff(*b) as u32).sum::<u32>();
    }
    sum
}

#[inline(never)]
fn fir_8_taps(out: &mut [f32], input: &[f32], taps: &[f32; 8]) {
    for (out, window) in out.iter_mut().zip(input.windows(8)) {
        *out = window.iter().zip(taps).map(|(x, t)| x * t).sum();
    }
}

#[inline(never)]
fn hash_4_lanes(data: &[u8]) -> u32 {
    let mut lanes = [1u32, 2, 3, 4];
    for stripe in data.chunks_exact(16) {
        for (lane, word) in lanes.iter_mut().zip(stripe.chunks_exact(4)) {
            let word = u32::from_le_bytes(word.try_into().unwrap());
            *lane = lane.wrapping_add(word.wrapping_mul(0x85eb_ca77)).rotate_left(13);
        }
    }
    lanes.iter().fold(0, |all, lane| all ^ lane)
}

#[inline(never)]
fn count_equal_keys(keys: &[[u32; 4]], wanted: &[u32; 4]) -> usize {
    keys.iter().filter(|key| *key == wanted).count()
}

#[inline(never)]
fn quantise_block(block: &mut [i16; 64], steps: &[i16; 64]) {
    for (value, step) in block.iter_mut().zip(steps) {
        *value = ((*value as i32 * *step as i32) >> 16) as i16;
    }
}

#[inline(never)]
fn scale_rectangles(rectangles: &mut [[i32; 4]], by: [i32; 4]) {
    for r in rectangles {
        *r = from_fn(|i| (r[i] >> 4).wrapping_add(by[i]).max(0));
    }
}

#[inline(never)]
fn to_floats(colour: &[u8; 4]) -> [f32; 4] {
    colour.map(|c| c as f32 / 255.0)
}

#[inline(never)]
fn orbit(positions: &[[f64; 3]], masses: &[f64]) -> [f64; 3] {
    let mut pull = [0.0; 3];
    for (p, m) in positions.iter().zip(masses) {
        let square = p[0] * p[0] + p[1] * p[1] + p[2] * p[2] + 0.01;
        let scale = m / (square * square.sqrt());
        for c in 0..3 {
            pull[c] += p[c] * scale;
        }
    }
    pull
}

pub fn run(bench: &Bench, d: &Inputs) {
    let vec4 = |c: &[f32]| Vec4 { x: c[0], y: c[1], z: c[2], w: c[3] };
    let points: Vec<Vec4> = d.f32s.chunks_exact(4).map(vec4).collect();
    let matrix: [Vec4; 4] = from_fn(|i| points[i]);
    bench.read("centroid", || centroid(&points));
    bench.write("project", points.clone(), |out| project(out, &points, &matrix));
    bench.read("lerp", || points.iter().fold(matrix[0], |at, to| lerp(&at, to, opaque(0.3))));
    bench.write("skin", points.clone(), |out| skin(out, &points, &d.bytes));
    let particle = |c: &[f64]| Particle {
        position: [c[0], c[1]],
        velocity: [c[2], c[3]],
        is_alive: c[0] > -0.98,
    };
    let particles: Vec<_> = d.f64s.chunks_exact(4).map(particle).collect();
    bench
        .write("move_particles", particles, |it| move_particles(it, opaque(0.1), opaque([0.5; 2])));
    let matrices: Vec<[[f32; 4]; 4]> =
        d.f32s.chunks_exact(16).map(|c| from_fn(|i| from_fn(|j| c[4 * i + j]))).collect();
    bench.write("product_4x4", matrices.clone(), |out| {
        out.iter_mut().zip(&matrices).for_each(|(out, m)| *out = product_4x4(m, &matrices[0]))
    });
    let frames: Vec<[f64; 2]> = d.f64s.chunks_exact(2).map(|c| [c[0], c[1]]).collect();
    bench.read("stereo_power", || stereo_power(&frames));
    let report =
        |c: &[u32]| (c[0] as u8, Counters { sent: c[0], received: c[1], lost: c[2], late: c[3] });
    let reports: Vec<_> = d.u32s.chunks_exact(4).map(report).collect();
    bench.write("merge_counters", [Counters::default(); 16], |it| merge_counters(it, &reports));
    let states: Vec<[u32; 8]> = d.u32s.chunks_exact(8).map(|c| from_fn(|i| c[i])).collect();
    bench.read("add_states", || states.iter().fold([0; 8], |sum, it| add_states(&sum, it)));
    let blocks: Vec<[u8; 16]> = d.bytes.chunks_exact(16).map(|c| from_fn(|i| c[i])).collect();
    bench.write("chain_blocks", blocks, |it| chain_blocks(it, opaque([7; 16])));
    bench.read("block_difference", || {
        (0..64).map(|x| block_difference(&d.bytes, &d.pixels[x..], opaque(100))).min()
    });
    let taps = from_fn(|i| d.f32s[i]);
    bench.write("fir_8_taps", d.f32s.clone(), |out| fir_8_taps(out, &d.f32s, &taps));
    bench.read("hash_4_lanes", || hash_4_lanes(&d.pixels));
    let keys: Vec<[u32; 4]> = d.u32s.chunks_exact(4).map(|c| from_fn(|i| c[i] % 2)).collect();
    bench.read("count_equal_keys", || count_equal_keys(&keys, &keys[9]));
    let blocks: Vec<[i16; 64]> = d.i16s.chunks_exact(64).map(|c| from_fn(|i| c[i])).collect();
    bench.write("quantise_block", blocks.clone(), |all| {
        all.iter_mut().for_each(|block| quantise_block(block, &blocks[0]))
    });
    let rectangles: Vec<[i32; 4]> = d.i32s.chunks_exact(4).map(|c| from_fn(|i| c[i])).collect();
    bench.write("scale_rectangles", rectangles, |it| scale_rectangles(it, opaque([1, 2, 3, 4])));
    let colours: Vec<[u8; 4]> = d.bytes.chunks_exact(4).map(|c| from_fn(|i| c[i])).collect();
    bench.write("to_floats", vec![[0.0; 4]; colours.len()], |out| {
        out.iter_mut().zip(&colours).for_each(|(out, colour)| *out = to_floats(colour))
    });
    let positions: Vec<[f64; 3]> = d.f64s.chunks_exact(3).map(|c| from_fn(|i| c[i])).collect();
    bench.read("orbit", || orbit(&positions, &d.f64s));
}
