//! A spectrum analyser in floats: a filter, a window, microfft's transform and libm's functions.
#![no_std]
#![no_main]

use core::f32::consts::TAU;
use libm::{atan2f, cosf, log10f, sinf, sqrtf};
use programs::{Checksum, Noise};

board::on_panic!(exit);

/// A second-order low-pass filter.
struct Biquad {
    forward: [f32; 3],
    back: [f32; 2],
    state: [f32; 2],
}

impl Biquad {
    fn new(cutoff: f32) -> Self {
        let (cosine, damping) = (cosf(TAU * cutoff), sinf(TAU * cutoff) * 0.707);
        let forward = [0.5, 1.0, 0.5].map(|share| share * (1.0 - cosine) / (1.0 + damping));
        let back = [-2.0 * cosine, 1.0 - damping].map(|term| term / (1.0 + damping));
        Self { forward, back, state: [0.0; 2] }
    }

    fn filter(&mut self, input: f32) -> f32 {
        let output = self.forward[0] * input + self.state[0];
        self.state[0] = self.forward[1] * input - self.back[0] * output + self.state[1];
        self.state[1] = self.forward[2] * input - self.back[1] * output;
        output
    }
}

#[board::entry]
fn main() -> ! {
    let (mut checksum, mut noise) = (Checksum::start(), Noise::start());
    for _ in 0..2 {
        let pitch = (5 + noise.word() % 40) as f32 / 256.0;
        let mut filter = Biquad::new(pitch * 1.5);
        let mut samples: [f32; 256] = core::array::from_fn(|at| {
            let input = sinf(TAU * pitch * at as f32) + f32::from(noise.word() as i16) / 1e5;
            filter.filter(input) * (0.5 - 0.5 * cosf(TAU * at as f32 / 256.0))
        });
        let spectrum = microfft::real::rfft_256(&mut samples);
        let peak = spectrum.iter().max_by(|a, b| a.norm_sqr().total_cmp(&b.norm_sqr())).unwrap();
        checksum.word((atan2f(peak.im, peak.re) * 100.0) as i32 as u32);
        for band in spectrum.chunks(8) {
            let power: f32 = band.iter().map(|bin| bin.norm_sqr()).sum();
            checksum.word((20.0 * log10f(sqrtf(power))).clamp(-60.0, 60.0) as i32 as u32);
        }
    }
    checksum.finish()
}
