//! Reading, cleaning and acting on measurements.

use crate::harness::Bench;
use crate::inputs::{opaque, Inputs};

pub fn run(bench: &Bench, d: &Inputs) {
    conversion(bench, d);
    cleaning(bench, d);
    detection(bench, d);
    control(bench, d);
}

#[inline(never)]
fn thermistor_temperatures(out: &mut [i16], counts: &[u16], table: &[i16; 17]) {
    for (out, &count) in out.iter_mut().zip(counts) {
        let (index, fraction) = (usize::from(count / 256), i32::from(count % 256));
        let (low, high) = (i32::from(table[index]), i32::from(table[index + 1]));
        *out = (low + (high - low) * fraction / 256) as i16;
    }
}

#[inline(never)]
fn calibrate_axes(raw: &[[i16; 3]], offset: [i16; 3], gain: [f32; 3]) -> Vec<[f32; 3]> {
    let calibrate = |sample: &[i16; 3]| {
        let mut out = [0.0; 3];
        for axis in 0..3 {
            out[axis] = f32::from(sample[axis].saturating_sub(offset[axis])) * gain[axis];
        }
        out
    };
    raw.iter().map(calibrate).collect()
}

#[inline(never)]
fn decode_gray_positions(codes: &[u16]) -> Vec<u16> {
    codes.iter().map(|&code| [8, 4, 2, 1].iter().fold(code, |it, by| it ^ (it >> by))).collect()
}

#[inline(never)]
fn clock_register_seconds(registers: &[u8]) -> Option<Vec<u32>> {
    let decimal =
        |it: u8| (it >> 4 < 10 && it & 15 < 10).then(|| u32::from(it / 16 * 10 + it % 16));
    let seconds = |it: &[u8]| Some(decimal(it[0])? + 60 * decimal(it[1])? + 3600 * decimal(it[2])?);
    registers.chunks(3).map(seconds).collect()
}

#[inline(never)]
fn channel_means(scans: &[u16], channels: usize) -> Vec<u16> {
    let mean = |channel| {
        let total: u32 = scans.iter().skip(channel).step_by(channels).map(|&it| it as u32).sum();
        (total / (scans.len() / channels) as u32) as u16
    };
    (0..channels).map(mean).collect()
}

fn conversion(bench: &Bench, d: &Inputs) {
    let counts: Vec<u16> = d.u16s.iter().map(|it| it >> 4).collect();
    let table = std::array::from_fn(|i| 1250 - 180 * i as i16 + 5 * (i * i) as i16);
    bench.write("thermistor_temperatures", vec![0; 1500], |it| {
        thermistor_temperatures(it, &counts, opaque(&table))
    });
    let raw: Vec<[i16; 3]> = d.i16s.windows(3).map(|it| [it[0], it[1], it[2]]).collect();
    let (offset, gain) = ([120, -45, 300], [0.061, 0.059, 0.063]);
    bench.read("calibrate_axes", || calibrate_axes(&raw[..800], opaque(offset), opaque(gain)));
    let codes = d.u16s.repeat(2);
    bench.read("decode_gray_positions", || decode_gray_positions(&codes));
    let registers = d.choices(&[0x00, 0x07, 0x12, 0x19, 0x23]);
    bench.read("clock_register_seconds", || clock_register_seconds(&registers[..1500]));
    bench.read("channel_means", || channel_means(&counts[..4092], opaque(6)));
}

#[inline(never)]
fn vote_two_of_three(a: &[i16], b: &[i16], c: &[i16]) -> Vec<i16> {
    a.iter().zip(b).zip(c).map(|((&a, &b), &c)| a.min(b).max(a.max(b).min(c))).collect()
}

#[inline(never)]
fn trimmed_means(bursts: &[u16]) -> Vec<u16> {
    let mean = |burst: &[u16]| {
        let (total, low, high) = burst.iter().fold((0, u16::MAX, 0), |(total, low, high), &it| {
            (total + u32::from(it), low.min(it), it.max(high))
        });
        ((total - u32::from(low) - u32::from(high)) / 6) as u16
    };
    bursts.chunks_exact(8).map(mean).collect()
}

#[inline(never)]
fn unwrap_headings(degrees: &[f32]) -> Vec<f32> {
    let headings = degrees.iter().scan(0.0_f32, |last, &heading| {
        *last += (heading - *last + 180.0).rem_euclid(360.0) - 180.0;
        Some(*last)
    });
    headings.collect()
}

#[inline(never)]
fn kalman_estimate(readings: &[Option<f32>], drift: f32, noise: f32) -> (f32, f32) {
    let (mut estimate, mut variance) = (0.0, 1.0);
    for reading in readings {
        variance += drift;
        if let Some(value) = reading {
            let gain = variance / (variance + noise);
            estimate += gain * (value - estimate);
            variance *= 1.0 - gain;
        }
    }
    (estimate, variance)
}

#[inline(never)]
fn changes_worth_logging(levels: &[i8], dead_band: u8) -> Vec<(u16, i8)> {
    let mut log: Vec<(u16, i8)> = (0..).zip(levels.iter().copied()).collect();
    log.dedup_by(|next, kept| next.1.abs_diff(kept.1) <= dead_band);
    log
}

fn cleaning(bench: &Bench, d: &Inputs) {
    let log = d.i16s.repeat(3);
    bench.read("vote_two_of_three", || vote_two_of_three(&log, &log[40..], &log[90..]));
    bench.read("trimmed_means", || trimmed_means(&d.u16s));
    let degrees: Vec<f32> = d.f32s[..300].iter().map(|it| 180.0 + 180.0 * it).collect();
    bench.read("unwrap_headings", || unwrap_headings(&degrees));
    let readings: Vec<_> = d.f32s[..500].iter().map(|&it| (it > -0.8).then_some(it)).collect();
    bench.read("kalman_estimate", || kalman_estimate(&readings, opaque(0.01), opaque(0.4)));
    bench.read("changes_worth_logging", || changes_worth_logging(&d.i8s[..1200], opaque(90)));
}

#[inline(never)]
fn count_footsteps(acceleration: &[f32], threshold: f32) -> usize {
    let is_peak = |it: &&[f32]| matches!(**it, [a, b, c] if b > threshold && b > a && b >= c);
    acceleration.windows(3).filter(is_peak).count()
}

#[inline(never)]
fn key_presses(port_samples: &[u16]) -> u32 {
    let (mut history, mut held, mut presses) = ([0; 4], 0_u16, 0);
    for (i, &sample) in port_samples.iter().enumerate() {
        history[i % 4] = sample;
        let down = history.iter().fold(u16::MAX, |all, it| all & it);
        let touched = history.iter().fold(0, |any, it| any | it);
        presses += (down & !held).count_ones();
        held = (held | down) & touched;
    }
    presses
}

#[inline(never)]
fn hottest_patch(frame: &[[u8; 32]; 24]) -> (usize, usize, u16) {
    let mut hottest = (0, 0, 0);
    for y in 0..23 {
        for x in 0..31 {
            let cells = [frame[y][x], frame[y][x + 1], frame[y + 1][x], frame[y + 1][x + 1]];
            let heat = cells.into_iter().map(u16::from).sum();
            if heat > hottest.2 {
                hottest = (x, y, heat);
            }
        }
    }
    hottest
}

#[inline(never)]
fn echo_delay(sent: &[i8; 16], heard: &[i8]) -> Option<usize> {
    let likeness = |delay: &usize| -> i32 {
        sent.iter().zip(&heard[*delay..]).map(|(&a, &b)| i32::from(a) * i32::from(b)).sum()
    };
    (0..heard.len().checked_sub(sent.len())?).max_by_key(likeness)
}

#[inline(never)]
fn remote_control_codes(pulse_micros: &[u16]) -> Vec<u8> {
    let (mut codes, mut partial) = (Vec::new(), None);
    for &pulse in pulse_micros {
        partial = match (partial, pulse) {
            (_, 4000..=5000) => Some((0_u8, 0)),
            (Some((code, bits)), 400..=700) => Some((code << 1, bits + 1)),
            (Some((code, bits)), 1500..=1900) => Some((code << 1 | 1, bits + 1)),
            _ => None,
        };
        if let Some((code, 8)) = partial {
            codes.push(code);
            partial = None;
        }
    }
    codes
}

fn detection(bench: &Bench, d: &Inputs) {
    bench.read("count_footsteps", || count_footsteps(&d.f32s[..2000], opaque(0.6)));
    bench.read("key_presses", || key_presses(&d.u16s[..800]));
    let frame = std::array::from_fn(|y| std::array::from_fn(|x| d.bytes[y * 32 + x]));
    bench.read("hottest_patch", || hottest_patch(opaque(&frame)));
    let sent = std::array::from_fn(|i| d.i8s[321 + i]);
    bench.read("echo_delay", || echo_delay(opaque(&sent), &d.i8s[..500]));
    let mut pulses = d.choices(&[540, 580, 1650, 1720]);
    pulses.iter_mut().step_by(11).for_each(|it| *it = 4500);
    bench.read("remote_control_codes", || remote_control_codes(&pulses[..1200]));
}

struct Gains {
    proportional: f32,
    integral: f32,
    derivative: f32,
}

#[inline(never)]
fn heater_duties(out: &mut [u8], temperatures: &[f32], target: f32, gains: &Gains) {
    let (mut sum, mut previous) = (0.0_f32, 0.0);
    for (duty, temperature) in out.iter_mut().zip(temperatures) {
        let error = target - temperature;
        sum = (sum + error).clamp(-50.0, 50.0);
        let change = error - std::mem::replace(&mut previous, error);
        let power = gains.proportional * error + gains.integral * sum + gains.derivative * change;
        *duty = (power * 255.0) as u8;
    }
}

#[inline(never)]
fn limit_slew(out: &mut [i32], demands: &[i32], largest_step: i32) {
    let mut position = 0_i32;
    for (out, demand) in out.iter_mut().zip(demands) {
        position += demand.saturating_sub(position).clamp(-largest_step, largest_step);
        *out = position;
    }
}

#[inline(never)]
fn stepper_ramp(first_delay: u32, shortest: u32, steps: u32) -> Vec<u32> {
    let mut delay = first_delay;
    let rising: Vec<u32> = (1..=steps / 2)
        .map(|step| {
            delay = (delay - 2 * delay / (4 * step + 1)).max(shortest);
            delay
        })
        .collect();
    rising.iter().chain(rising.iter().rev()).copied().collect()
}

#[inline(never)]
fn cells_to_balance(packs: &[[u16; 12]], margin: u16) -> Vec<u16> {
    let mask = |millivolts: &[u16; 12]| {
        let lowest = *millivolts.iter().min().unwrap();
        let high = millivolts.iter().enumerate().filter(|(_, &it)| it - lowest > margin);
        high.fold(0, |mask, (cell, _)| mask | 1 << cell)
    };
    packs.iter().map(mask).collect()
}

#[inline(never)]
fn watt_hours(samples: &[(u32, u16, i16)]) -> f64 {
    let nanojoules = samples.iter().zip(samples.iter().skip(1)).map(|(before, after)| {
        let (milliseconds, millivolts, milliamps) = *after;
        i64::from(milliseconds.wrapping_sub(before.0))
            * i64::from(millivolts)
            * i64::from(milliamps)
    });
    nanojoules.sum::<i64>() as f64 / 3.6e12
}

fn control(bench: &Bench, d: &Inputs) {
    let gains = Gains { proportional: 0.4, integral: 0.01, derivative: 0.1 };
    bench.write("heater_duties", vec![0; 800], |it| {
        heater_duties(it, &d.f32s, opaque(0.1), opaque(&gains))
    });
    bench.write("limit_slew", vec![0; 1500], |it| limit_slew(it, &d.i32s, opaque(500_000_000)));
    bench.read("stepper_ramp", || stepper_ramp(opaque(900_000), opaque(40_000), opaque(700)));
    let pack = |it: &[u16]| std::array::from_fn(|cell| 3600 + it[cell] % 90);
    let packs: Vec<[u16; 12]> = d.u16s.chunks_exact(12).take(200).map(pack).collect();
    bench.read("cells_to_balance", || cells_to_balance(&packs, opaque(50)));
    let samples: Vec<_> = (0..2000).map(|i| (d.sorted[i] >> 12, d.u16s[i], d.i16s[i])).collect();
    bench.read("watt_hours", || watt_hours(&samples));
}
