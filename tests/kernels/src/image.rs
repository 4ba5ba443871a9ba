//! Pixels: colour, filters and formats.

use crate::harness::Bench;
use crate::inputs::{opaque, Inputs, N};

#[inline(never)]
fn invert_colours(rgba: &mut [u8]) {
    for pixel in rgba.chunks_exact_mut(4) {
        for channel in &mut pixel[..3] {
            *channel = 255 - *channel;
        }
    }
}

#[inline(never)]
fn blend(under: &mut [u8], over: &[u8], alpha: u8) {
    let alpha = alpha as u16;
    for (under, &over) in under.iter_mut().zip(over) {
        *under = ((over as u16 * alpha + *under as u16 * (255 - alpha)) / 255) as u8;
    }
}

#[inline(never)]
fn swap_red_and_blue(rgba: &mut [u8]) {
    rgba.chunks_exact_mut(4).for_each(|pixel| pixel.swap(0, 2));
}

#[inline(never)]
fn add_alpha(rgba: &mut [u8], rgb: &[u8]) {
    for (to, from) in rgba.chunks_exact_mut(4).zip(rgb.chunks_exact(3)) {
        to[..3].copy_from_slice(from);
        to[3] = 255;
    }
}

#[inline(never)]
fn contrast(out: &mut [u8], gray: &[u8], factor: f32) {
    for (out, &v) in out.iter_mut().zip(gray) {
        *out = ((v as f32 - 128.0) * factor + 128.0).clamp(0.0, 255.0) as u8;
    }
}

#[inline(never)]
fn pack_565(out: &mut [u16], pixels: &[u32]) {
    for (out, &p) in out.iter_mut().zip(pixels) {
        *out = ((p >> 8 & 0xf800) | (p >> 5 & 0x07e0) | (p >> 3 & 0x001f)) as u16;
    }
}

#[inline(never)]
fn halve_row(out: &mut [u8], row: &[u8]) {
    for (out, pair) in out.iter_mut().zip(row.chunks_exact(2)) {
        *out = (pair[0] as u16 + pair[1] as u16).div_ceil(2) as u8;
    }
}

#[inline(never)]
fn normalise_pixels(gray: &[u8]) -> Vec<f32> {
    gray.iter().map(|&v| v as f32 / 255.0).collect()
}

#[derive(Clone, Copy, Debug)]
struct Rgba {
    r: u8,
    g: u8,
    b: u8,
    a: u8,
}

#[inline(never)]
fn premultiply(out: &mut [Rgba], pixels: &[Rgba]) {
    for (out, p) in out.iter_mut().zip(pixels) {
        let scale = |c: u8| (c as u32 * p.a as u32 / 255) as u8;
        *out = Rgba { r: scale(p.r), g: scale(p.g), b: scale(p.b), a: p.a };
    }
}

#[inline(never)]
fn draw_sprite(screen: &mut [u32], sprite: &[u32]) {
    for (to, &from) in screen.iter_mut().zip(sprite) {
        if from >> 24 > 40 {
            *to = from;
        }
    }
}

#[inline(never)]
fn mean_colour(rgb: &[u8]) -> [u32; 3] {
    let mut sums = [0; 3];
    for pixel in rgb.chunks_exact(3) {
        for c in 0..3 {
            sums[c] += pixel[c] as u32;
        }
    }
    sums.map(|sum| sum / (rgb.len() / 3) as u32)
}

pub fn run(bench: &Bench, d: &Inputs) {
    bench.write("invert_colours", d.pixels.clone(), |it| invert_colours(it));
    bench.write("blend", d.bytes.clone(), |it| blend(it, &d.pixels, opaque(100)));
    bench.write("swap_red_and_blue", d.pixels.clone(), |it| swap_red_and_blue(it));
    bench.write("add_alpha", vec![0; 4 * N], |it| add_alpha(it, &d.pixels));
    bench.write("contrast", vec![0; N], |it| contrast(it, &d.bytes, opaque(1.4)));
    bench.write("pack_565", vec![0; N], |it| pack_565(it, &d.u32s));
    bench.write("halve_row", vec![0; 960], |it| halve_row(it, &d.bytes));
    bench.read("normalise_pixels", || normalise_pixels(&d.bytes));
    let colours: Vec<_> =
        d.pixels.chunks(4).map(|p| Rgba { r: p[0], g: p[1], b: p[2], a: p[3] }).collect();
    bench.write("premultiply", colours.clone(), |it| premultiply(it, &colours));
    bench.write("draw_sprite", vec![0; 64], |it| draw_sprite(it, &d.u32s));
    bench.read("mean_colour", || mean_colour(&d.pixels));
}
