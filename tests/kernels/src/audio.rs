//! Samples: mixing, filters and formats.

use crate::harness::Bench;
use crate::inputs::{opaque, Inputs, N};

#[inline(never)]
fn mix_saturating(out: &mut [i16], a: &[i16], b: &[i16]) {
    for ((out, a), b) in out.iter_mut().zip(a).zip(b) {
        *out = a.saturating_add(*b);
    }
}

#[inline(never)]
fn from_pcm(out: &mut [f32], samples: &[i16]) {
    for (out, &s) in out.iter_mut().zip(samples) {
        *out = s as f32 / 32768.0;
    }
}

#[inline(never)]
fn peak(samples: &[f32]) -> f32 {
    samples.iter().fold(0.0, |peak, s| peak.max(s.abs()))
}

#[inline(never)]
fn to_mono(stereo: &[i16]) -> Vec<i16> {
    stereo.chunks_exact(2).map(|f| ((f[0] as i32 + f[1] as i32) / 2) as i16).collect()
}

#[derive(Debug)]
struct Biquad {
    a: [f32; 2],
    b: [f32; 3],
    z: [f32; 2],
}

#[inline(never)]
fn biquad(filter: &mut Biquad, out: &mut [f32], input: &[f32]) {
    for (out, &x) in out.iter_mut().zip(input) {
        let y = filter.b[0] * x + filter.z[0];
        filter.z[0] = filter.b[1] * x - filter.a[0] * y + filter.z[1];
        filter.z[1] = filter.b[2] * x - filter.a[1] * y;
        *out = y;
    }
}

#[inline(never)]
fn fade_in(out: &mut [f32], input: &[f32]) {
    let step = 1.0 / out.len() as f32;
    for (i, (out, x)) in out.iter_mut().zip(input).enumerate() {
        *out = x * (i as f32 * step);
    }
}

#[inline(never)]
fn zero_crossings(samples: &[f32]) -> usize {
    samples.windows(2).filter(|w| (w[0] < 0.0) != (w[1] < 0.0)).count()
}

#[inline(never)]
fn fixed_point_gain(out: &mut [i16], input: &[i16], gain: i32) {
    for (out, &s) in out.iter_mut().zip(input) {
        *out = (s as i32 * gain >> 8).clamp(-32768, 32767) as i16;
    }
}

#[inline(never)]
fn soft_clip(out: &mut [f32], input: &[f32], drive: f32) {
    for (out, x) in out.iter_mut().zip(input) {
        let x = x * drive;
        *out = if x > 1.0 {
            2.0 / 3.0
        } else if x < -1.0 {
            -2.0 / 3.0
        } else {
            x - x * x * x / 3.0
        };
    }
}

#[inline(never)]
fn resample(out: &mut [f32], input: &[f32], ratio: f32) {
    for (i, out) in out.iter_mut().enumerate() {
        let at = i as f32 * ratio;
        let whole = at as usize;
        *out = input[whole] + (input[whole + 1] - input[whole]) * (at - whole as f32);
    }
}

pub fn run(bench: &Bench, d: &Inputs) {
    bench.write("mix_saturating", vec![0; 1024], |it| mix_saturating(it, &d.i16s, &d.i16s[2000..]));
    bench.write("from_pcm", vec![0.0; 512], |it| from_pcm(it, &d.i16s));
    bench.read("peak", || peak(&d.f32s));
    bench.read("to_mono", || to_mono(&d.i16s));
    bench.write(
        "biquad",
        (Biquad { a: [-0.6, 0.2], b: [0.2, 0.4, 0.2], z: [0.0; 2] }, vec![0.0; 512]),
        |it| biquad(&mut it.0, &mut it.1, &d.f32s),
    );
    bench.write("fade_in", vec![0.0; 480], |it| fade_in(it, &d.f32s));
    bench.read("zero_crossings", || zero_crossings(&d.f32s));
    bench.write("fixed_point_gain", vec![0; 256], |it| fixed_point_gain(it, &d.i16s, opaque(300)));
    bench.write("soft_clip", vec![0.0; N], |it| soft_clip(it, &d.f32s, opaque(2.0)));
    bench.write("resample", vec![0.0; 512], |it| resample(it, &d.f32s, opaque(1.088)));
}
