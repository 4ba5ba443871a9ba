//! Loops from twelve kinds of everyday code, five of each.

use crate::harness::Bench;
use crate::inputs::{opaque, Inputs};
use std::cmp::Ordering;

pub fn run(bench: &Bench, d: &Inputs) {
    adapters(bench, d);
    slice_methods(bench, d);
    string_methods(bench, d);
    small_values(bench, d);
    state_machines(bench, d);
    number_types(bench, d);
    image(bench, d);
    audio(bench, d);
    numeric(bench, d);
    game(bench, d);
    parsing(bench, d);
    records(bench, d);
}

#[inline(never)]
fn items_within_budget(costs: &[u16], budget: u32) -> usize {
    let spent = costs.iter().scan(0, |spent, &cost| {
        *spent += u32::from(cost);
        Some(*spent)
    });
    spent.take_while(|&spent| spent <= budget).count()
}

#[inline(never)]
fn selected_total(values: &[i32], selected: &[bool]) -> i64 {
    values.iter().zip(selected).filter_map(|(&v, &keep)| keep.then_some(i64::from(v))).sum()
}

#[inline(never)]
fn to_nibbles(data: &[u8]) -> Vec<u8> {
    data.iter().flat_map(|byte| [byte >> 4, byte & 15]).collect()
}

#[inline(never)]
fn pass_and_fail(marks: &[u8], pass_mark: u8) -> (Vec<u8>, Vec<u8>) {
    marks.iter().partition(|&&mark| mark >= pass_mark)
}

#[inline(never)]
fn closest_reading(readings: &[i16], target: i16) -> Option<i16> {
    readings.iter().copied().min_by_key(|reading| reading.abs_diff(target))
}

fn adapters(bench: &Bench, d: &Inputs) {
    bench.read("items_within_budget", || items_within_budget(&d.u16s, opaque(50_000_000)));
    let selected = d.choices(&[true, false, true]);
    bench.read("selected_total", || selected_total(&d.i32s[..2000], &selected));
    bench.read("to_nibbles", || to_nibbles(&d.bytes[..1000]));
    bench.read("pass_and_fail", || pass_and_fail(&d.bytes[..600], opaque(100)));
    bench.read("closest_reading", || closest_reading(&d.i16s[..2000], opaque(1234)));
}

#[inline(never)]
fn find_marker(data: &[u8], marker: &[u8]) -> Option<usize> {
    data.windows(marker.len()).position(|window| window == marker)
}

#[inline(never)]
fn longest_streak(results: &[u8]) -> usize {
    results.chunk_by(|a, b| a == b).map(<[u8]>::len).max().unwrap_or(0)
}

#[inline(never)]
fn bucket_maxima(latencies: &[u32], per_bucket: usize) -> Vec<u32> {
    latencies.chunks(per_bucket).map(|bucket| *bucket.iter().max().unwrap()).collect()
}

#[inline(never)]
fn medians_of_five(out: &mut [u16], readings: &[u16]) {
    for (out, window) in out.iter_mut().zip(readings.windows(5)) {
        let mut sorted = [0; 5];
        sorted.copy_from_slice(window);
        sorted.sort_unstable();
        *out = sorted[2];
    }
}

#[inline(never)]
fn scroll_banner(cells: &mut [char], width: usize, by: usize) {
    for row in cells.chunks_exact_mut(width) {
        row.rotate_left(by);
    }
}

fn slice_methods(bench: &Bench, d: &Inputs) {
    bench.read("find_marker", || find_marker(&d.bytes, opaque(&d.bytes[1200..1204])));
    let results = d.choices(&[0, 1, 1, 1, 1, 2]);
    bench.read("longest_streak", || longest_streak(&results[..2000]));
    bench.read("bucket_maxima", || bucket_maxima(&d.u32s, opaque(60)));
    bench.write("medians_of_five", vec![0; 250], |it| medians_of_five(it, &d.u16s));
    let cells: Vec<char> = d.text.chars().take(80 * 25).collect();
    bench.write("scroll_banner", cells, |it| scroll_banner(it, opaque(80), opaque(3)));
}

#[inline(never)]
fn slug(title: &str) -> String {
    let mut slug = String::with_capacity(title.len());
    for c in title.chars() {
        if c.is_ascii_alphanumeric() {
            slug.push(c.to_ascii_lowercase());
        } else if !slug.ends_with('-') {
            slug.push('-');
        }
    }
    slug
}

#[inline(never)]
fn common_indent(source: &str) -> usize {
    let lines = source.lines().filter(|line| !line.trim().is_empty());
    lines.map(|line| line.len() - line.trim_start().len()).min().unwrap_or(0)
}

#[inline(never)]
fn wrap_points(text: &str, width: usize) -> Vec<usize> {
    let (mut points, mut column, mut last_space) = (Vec::new(), 0, 0);
    for (at, c) in text.char_indices() {
        if c.is_whitespace() {
            last_space = at;
        }
        column += 1;
        if column > width {
            points.push(last_space);
            column = text[last_space..at].chars().count();
        }
    }
    points
}

#[inline(never)]
fn count_sources(paths: &[String]) -> usize {
    paths.iter().filter(|path| path.ends_with(".rs") && !path.starts_with("target/")).count()
}

#[inline(never)]
fn is_palindrome(phrase: &str) -> bool {
    let letters = phrase.chars().filter(|c| c.is_alphabetic()).map(|c| c.to_ascii_lowercase());
    letters.clone().eq(letters.rev())
}

fn string_methods(bench: &Bench, d: &Inputs) {
    let start = |chars| d.text.chars().take(chars).collect::<String>();
    let (short, long) = (start(300), start(1000));
    bench.read("slug", || slug(&long));
    let indents = d.choices(&["    ", "        ", "            "]);
    let lines = d.text.split_inclusive('\n').zip(indents);
    let source: String = lines.flat_map(|(line, indent)| [indent, line]).collect();
    bench.read("common_indent", || common_indent(&source));
    bench.read("wrap_points", || wrap_points(&long, opaque(72)));
    let (folders, endings) = (["src/", "target/debug/", "docs/"], d.choices(&["rs", "md", "toml"]));
    let path = |i: usize| format!("{}{:x}.{}", folders[i % 3], d.u32s[i], endings[i]);
    let paths: Vec<String> = (0..500).map(path).collect();
    bench.read("count_sources", || count_sources(&paths));
    let phrase: String = short.chars().chain(short.chars().rev()).collect();
    bench.read("is_palindrome", || is_palindrome(&phrase));
}

#[derive(Clone, Copy, Debug)]
struct Quaternion {
    w: f32,
    x: f32,
    y: f32,
    z: f32,
}

#[inline(never)]
fn turn_joints(out: &mut [Quaternion], joints: &[Quaternion], a: Quaternion) {
    for (out, b) in out.iter_mut().zip(joints) {
        *out = Quaternion {
            w: a.w * b.w - a.x * b.x - a.y * b.y - a.z * b.z,
            x: a.w * b.x + a.x * b.w + a.y * b.z - a.z * b.y,
            y: a.w * b.y - a.x * b.z + a.y * b.w + a.z * b.x,
            z: a.w * b.z + a.x * b.y - a.y * b.x + a.z * b.w,
        };
    }
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
struct Version {
    major: u16,
    minor: u16,
    patch: u16,
}

#[inline(never)]
fn count_compatible(versions: &[Version], wanted: Version) -> usize {
    versions.iter().filter(|&&it| it.major == wanted.major && it >= wanted).count()
}

#[inline(never)]
fn hosts_in_subnet(hosts: &[[u8; 4]], network: [u8; 4], mask: [u8; 4]) -> usize {
    hosts.iter().filter(|host| (0..4).all(|i| host[i] & mask[i] == network[i])).count()
}

#[inline(never)]
fn top_three(scores: &[u32]) -> [u32; 3] {
    let mut top = [0; 3];
    for &score in scores {
        if score > top[0] {
            top = [score, top[0], top[1]];
        } else if score > top[1] {
            top = [top[0], score, top[1]];
        } else if score > top[2] {
            top[2] = score;
        }
    }
    top
}

#[inline(never)]
fn determinants(matrices: &[[[f64; 3]; 3]]) -> Vec<f64> {
    let determinant = |&[[a, b, c], [d, e, f], [g, h, i]]: &[[f64; 3]; 3]| {
        a * (e * i - f * h) - b * (d * i - f * g) + c * (d * h - e * g)
    };
    matrices.iter().map(determinant).collect()
}

fn small_values(bench: &Bench, d: &Inputs) {
    let joints = d.f32s.as_chunks().0.iter().map(|&[w, x, y, z]| Quaternion { w, x, y, z });
    let joints: Vec<_> = joints.collect();
    bench.write("turn_joints", joints[..200].to_vec(), |it| turn_joints(it, &joints, joints[500]));
    let version = |v: &[u16]| Version { major: v[0] % 3, minor: v[1] % 12, patch: v[2] % 20 };
    let versions: Vec<_> = d.u16s.chunks_exact(3).map(version).collect();
    bench.read("count_compatible", || count_compatible(&versions, versions[7]));
    let hosts: Vec<_> = d.bytes.chunks_exact(3).map(|v| [10, v[0] % 2, v[1], v[2]]).collect();
    bench.read("hosts_in_subnet", || {
        hosts_in_subnet(&hosts, opaque([10, 1, 64, 0]), opaque([255, 255, 192, 0]))
    });
    bench.read("top_three", || top_three(&d.u32s[..2000]));
    let matrices = &d.f64s.as_chunks().0.as_chunks().0[..300];
    bench.read("determinants", || determinants(matrices));
}

#[inline(never)]
fn visible_width(output: &[u8]) -> usize {
    enum State {
        Text,
        Escape,
        Sequence,
    }
    let (mut state, mut width) = (State::Text, 0);
    for &byte in output {
        state = match (state, byte) {
            (State::Text, 0x1b) => State::Escape,
            (State::Text, _) => {
                width += 1;
                State::Text
            }
            (State::Escape, b'[') => State::Sequence,
            (State::Escape, _) | (State::Sequence, b'@'..=b'~') => State::Text,
            (State::Sequence, _) => State::Sequence,
        };
    }
    width
}

#[inline(never)]
fn knob_position(pins: &[u8]) -> i32 {
    let (mut position, mut previous) = (0, 0);
    for pins in pins {
        let now = pins & 3;
        match (previous, now) {
            (0, 1) | (1, 3) | (3, 2) | (2, 0) => position += 1,
            (0, 2) | (2, 3) | (3, 1) | (1, 0) => position -= 1,
            _ => {}
        }
        previous = now;
    }
    position
}

#[inline(never)]
fn breaker_rejections(succeeded: &[bool]) -> u32 {
    enum Breaker {
        Closed { failures: u8 },
        Open { wait: u8 },
        Trial,
    }
    let (mut breaker, mut rejected) = (Breaker::Closed { failures: 0 }, 0);
    for &is_ok in succeeded {
        breaker = match breaker {
            Breaker::Open { wait: 0 } => Breaker::Trial,
            Breaker::Open { wait } => {
                rejected += 1;
                Breaker::Open { wait: wait - 1 }
            }
            _ if is_ok => Breaker::Closed { failures: 0 },
            Breaker::Closed { failures } if failures < 2 => {
                Breaker::Closed { failures: failures + 1 }
            }
            _ => Breaker::Open { wait: 10 },
        };
    }
    rejected
}

#[inline(never)]
fn roman_value(numeral: &str) -> i32 {
    let (mut total, mut previous) = (0, 0);
    for c in numeral.chars().rev() {
        let value = match c {
            'I' => 1,
            'V' => 5,
            'X' => 10,
            'L' => 50,
            'C' => 100,
            'D' => 500,
            'M' => 1000,
            _ => continue,
        };
        total += if value < previous { -value } else { value };
        previous = value;
    }
    total
}

#[inline(never)]
fn league_points(goals: &[(u8, u8)]) -> u32 {
    let points = |(scored, conceded): &(u8, u8)| match scored.cmp(conceded) {
        Ordering::Greater => 3,
        Ordering::Equal => 1,
        Ordering::Less => 0,
    };
    goals.iter().map(points).sum()
}

fn state_machines(bench: &Bench, d: &Inputs) {
    let output = d.choices(&["\x1b[1;32m", "\x1b[0m", "Compiling ", "ok ", "3 passed\n"]);
    let output = output[..300].concat();
    bench.read("visible_width", || visible_width(output.as_bytes()));
    bench.read("knob_position", || knob_position(&d.bytes[..1000]));
    let succeeded = d.choices(&[true, true, false]);
    bench.read("breaker_rejections", || breaker_rejections(&succeeded[..1500]));
    let numerals = d.choices(&["MCMXCIV", "XLII", "MMXXVII", "IX", "DCCCLXXXVIII", "CDV"]);
    bench.read("roman_value", || numerals[..100].iter().map(|it| roman_value(it)).sum::<i32>());
    let goals: Vec<_> = d.bytes.chunks_exact(2).map(|v| (v[0] % 5, v[1] % 4)).collect();
    bench.read("league_points", || league_points(&goals));
}

#[inline(never)]
fn signal_quality(out: &mut [u8], strengths: &[i8]) {
    for (out, &dbm) in out.iter_mut().zip(strengths) {
        *out = 2 * (dbm.clamp(-100, -50) + 100) as u8;
    }
}

#[inline(never)]
fn lost_packets(sequence: &[u16]) -> usize {
    sequence.windows(2).map(|w| usize::from(w[1].wrapping_sub(w[0]).wrapping_sub(1))).sum()
}

#[inline(never)]
fn local_hours(out: &mut [u8], timestamps: &[i64], offset: i64) {
    for (out, time) in out.iter_mut().zip(timestamps) {
        *out = ((time + offset).rem_euclid(86_400) / 3600) as u8;
    }
}

#[inline(never)]
fn portfolio_value(amounts: &[i64], prices: &[u32]) -> i128 {
    amounts.iter().zip(prices).map(|(&amount, &price)| amount as i128 * price as i128).sum()
}

#[inline(never)]
fn nearest_peer(peers: &[u128], key: u128) -> u32 {
    peers.iter().map(|peer| (peer ^ key).leading_zeros()).max().unwrap_or(0)
}

fn number_types(bench: &Bench, d: &Inputs) {
    bench.write("signal_quality", vec![0; 4000], |it| signal_quality(it, &d.i8s));
    let sequence: Vec<u16> =
        d.sorted.iter().zip(0..).map(|(v, i)| (i + (v >> 24)) as u16).collect();
    bench.read("lost_packets", || lost_packets(&sequence));
    let timestamps: Vec<i64> = d.i64s.iter().map(|v| v >> 31).collect();
    bench.write("local_hours", vec![0; 800], |it| local_hours(it, &timestamps, opaque(-18_000)));
    bench.read("portfolio_value", || portfolio_value(&d.i64s[..1000], &d.u32s));
    let peers: Vec<_> =
        d.u64s.chunks_exact(2).map(|v| (v[0] as u128) << 64 | v[1] as u128).collect();
    bench.read("nearest_peer", || nearest_peer(&peers[..1000], peers[1500]));
}

#[inline(never)]
fn yuv_to_rgb(out: &mut [[u8; 3]], luma: &[u8], blue: &[u8], red: &[u8]) {
    for (x, pixel) in out.iter_mut().enumerate() {
        let (y, u, v) = (luma[x] as i32, blue[x / 2] as i32 - 128, red[x / 2] as i32 - 128);
        let rgb = [y + ((359 * v) >> 8), y - ((88 * u + 183 * v) >> 8), y + ((454 * u) >> 8)];
        *pixel = rgb.map(|c| c.clamp(0, 255) as u8);
    }
}

#[inline(never)]
fn dither_row(out: &mut [bool], gray: &[u8]) {
    let mut error = 0i16;
    for (is_white, &level) in out.iter_mut().zip(gray) {
        let wanted = level as i16 + error;
        *is_white = wanted >= 128;
        error = if *is_white { wanted - 255 } else { wanted };
    }
}

#[inline(never)]
fn erode(out: &mut [u8], image: &[u8], width: usize) {
    for i in width..image.len() - width {
        let across = image[i - 1].min(image[i]).min(image[i + 1]);
        out[i] = across.min(image[i - width]).min(image[i + width]);
    }
}

#[inline(never)]
fn green_screen(frame: &mut [u8], camera: &[u8], backdrop: &[u8]) {
    let sources = camera.chunks_exact(3).zip(backdrop.chunks_exact(3));
    for (out, (front, back)) in frame.chunks_exact_mut(3).zip(sources) {
        let is_green = front[1] > front[0].max(front[2]).saturating_add(30);
        out.copy_from_slice(if is_green { back } else { front });
    }
}

#[inline(never)]
fn tone_map(out: &mut [u16], radiance: &[f32], exposure: f32) {
    for (out, light) in out.iter_mut().zip(radiance) {
        let exposed = light * exposure;
        *out = (exposed / (1.0 + exposed) * 1023.0).round() as u16;
    }
}

fn image(bench: &Bench, d: &Inputs) {
    bench.write("yuv_to_rgb", vec![[0; 3]; 640], |it| {
        yuv_to_rgb(it, &d.bytes, &d.pixels, &d.pixels[1000..])
    });
    bench.write("dither_row", vec![false; 1280], |it| dither_row(it, &d.bytes));
    bench.write("erode", vec![0; 64 * 40], |it| erode(it, &d.pixels[..64 * 40], opaque(64)));
    bench.write("green_screen", vec![0; 3 * 640], |it| green_screen(it, &d.pixels, &d.bytes));
    let radiance: Vec<f32> = d.f32s.iter().map(|v| v * v * 16.0).collect();
    bench.write("tone_map", vec![0; 800], |it| tone_map(it, &radiance, opaque(0.7)));
}

#[inline(never)]
fn echo(out: &mut [f32], input: &[f32], delay: usize, feedback: f32) {
    out[..delay].copy_from_slice(&input[..delay]);
    for i in delay..out.len() {
        out[i] = input[i] + feedback * out[i - delay];
    }
}

#[inline(never)]
fn widen_stereo(out: &mut [(f32, f32)], frames: &[(f32, f32)], width: f32) {
    for (out, (left, right)) in out.iter_mut().zip(frames) {
        let (mid, side) = ((left + right) * 0.5, (left - right) * 0.5 * width);
        *out = (mid + side, mid - side);
    }
}

#[inline(never)]
fn mu_law(out: &mut [u8], samples: &[i16]) {
    for (out, &sample) in out.iter_mut().zip(samples) {
        let sign = if sample < 0 { 0x80 } else { 0 };
        let size = sample.unsigned_abs().min(32_635) + 132;
        let exponent = size.ilog2() as u16 - 7;
        *out = !(sign | exponent << 4 | (size >> (exponent + 3)) & 15) as u8;
    }
}

#[inline(never)]
fn read_24_bit(data: &[u8]) -> Vec<i32> {
    data.chunks_exact(3).map(|b| i32::from_le_bytes([0, b[0], b[1], b[2]]) >> 8).collect()
}

#[inline(never)]
fn tone_power(samples: &[f32], coefficient: f32) -> f32 {
    let (mut last, mut before) = (0.0, 0.0);
    for sample in samples {
        (last, before) = (sample + coefficient * last - before, last);
    }
    last * last + before * before - coefficient * last * before
}

fn audio(bench: &Bench, d: &Inputs) {
    bench.write("echo", vec![0.0; 2048], |it| echo(it, &d.f32s, opaque(441), opaque(0.4)));
    let frames: Vec<_> = d.f32s.chunks_exact(2).map(|v| (v[0], v[1])).collect();
    bench
        .write("widen_stereo", vec![(0.0, 0.0); 1024], |it| widen_stereo(it, &frames, opaque(1.4)));
    bench.write("mu_law", vec![0; 800], |it| mu_law(it, &d.i16s));
    bench.read("read_24_bit", || read_24_bit(&d.bytes));
    bench.read("tone_power", || tone_power(&d.f32s[..410], opaque(1.707)));
}

#[inline(never)]
fn trapezoid_area(xs: &[f64], ys: &[f64]) -> f64 {
    xs.windows(2).zip(ys.windows(2)).map(|(x, y)| (x[1] - x[0]) * (y[0] + y[1]) / 2.0).sum()
}

#[inline(never)]
fn fit_line(points: &[(f64, f64)]) -> (f64, f64) {
    let (mut sx, mut sy, mut sxx, mut sxy) = (0.0, 0.0, 0.0, 0.0);
    for &(x, y) in points {
        sx += x;
        sy += y;
        sxx += x * x;
        sxy += x * y;
    }
    let n = points.len() as f64;
    let slope = (n * sxy - sx * sy) / (n * sxx - sx * sx);
    (slope, (sy - slope * sx) / n)
}

#[inline(never)]
fn reduce_fractions(fractions: &[(u32, u32)]) -> Vec<(u32, u32)> {
    let reduce = |&(top, bottom): &(u32, u32)| {
        let (mut a, mut b) = (top, bottom);
        while b != 0 {
            (a, b) = (b, a % b);
        }
        (top / a, bottom / a)
    };
    fractions.iter().map(reduce).collect()
}

#[inline(never)]
fn binomials(n: usize) -> Vec<u64> {
    let mut row = vec![0; n + 1];
    row[0] = 1;
    for i in 1..=n {
        for k in (1..=i).rev() {
            row[k] += row[k - 1];
        }
    }
    row
}

#[inline(never)]
fn rms_prop_step(steps: &mut [f32], gradients: &[f32], squares: &[f32], rate: f32) {
    for i in 0..steps.len() {
        let square = 0.9 * squares[i] + 0.1 * gradients[i] * gradients[i];
        steps[i] = -rate * gradients[i] / (square.sqrt() + 1e-8);
    }
}

fn numeric(bench: &Bench, d: &Inputs) {
    let xs: Vec<f64> = d.sorted[..1000].iter().map(|&v| v as f64 / 1e6).collect();
    bench.read("trapezoid_area", || trapezoid_area(&xs, &d.f64s));
    let points: Vec<_> = xs.iter().zip(&d.f64s).map(|(&x, noise)| (x, 0.3 * x + noise)).collect();
    bench.read("fit_line", || fit_line(&points));
    let fractions: Vec<_> =
        d.u16s.chunks_exact(2).map(|v| (v[0] as u32, v[1] as u32 + 1)).collect();
    bench.read("reduce_fractions", || reduce_fractions(&fractions[..60]));
    bench.read("binomials", || binomials(opaque(60)));
    let squares: Vec<f32> = d.f32s.iter().rev().map(|v| v * v).collect();
    bench.write("rms_prop_step", vec![0.0; 1000], |it| {
        rms_prop_step(it, &d.f32s, &squares, opaque(0.01))
    });
}

#[inline(never)]
fn slide_tiles(rows: &[[u16; 4]]) -> Vec<[u16; 4]> {
    let slide = |row: &[u16; 4]| {
        let mut tiles = row.iter().copied().filter(|&tile| tile != 0).peekable();
        let mut slid = [0; 4];
        for slot in &mut slid {
            let Some(tile) = tiles.next() else { break };
            *slot = tile + tiles.next_if_eq(&tile).unwrap_or(0);
        }
        slid
    };
    rows.iter().map(slide).collect()
}

#[inline(never)]
fn is_inside(outline: &[(f32, f32)], (x, y): (f32, f32)) -> bool {
    let mut is_inside = false;
    for i in 0..outline.len() {
        let (a, b) = (outline[i], outline[(i + 1) % outline.len()]);
        if (a.1 > y) != (b.1 > y) && x < (b.0 - a.0) * (y - a.1) / (b.1 - a.1) + a.0 {
            is_inside = !is_inside;
        }
    }
    is_inside
}

#[inline(never)]
fn sudoku_conflicts(grid: &[[u8; 9]; 9]) -> u32 {
    let (mut rows, mut columns, mut boxes) = ([0u16; 9], [0u16; 9], [0u16; 9]);
    let mut conflicts = 0;
    for (y, row) in grid.iter().enumerate() {
        for (x, &digit) in row.iter().enumerate() {
            let (bit, home) = (1 << digit, y / 3 * 3 + x / 3);
            if (rows[y] | columns[x] | boxes[home]) & bit != 0 {
                conflicts += 1;
            }
            rows[y] |= bit;
            columns[x] |= bit;
            boxes[home] |= bit;
        }
    }
    conflicts
}

#[inline(never)]
fn reveal_map(seen: &mut [[bool; 60]; 40], player: (i32, i32), radius: i32) {
    for (y, row) in seen.iter_mut().enumerate() {
        for (x, seen) in row.iter_mut().enumerate() {
            let (dx, dy) = (x as i32 - player.0, y as i32 - player.1);
            *seen |= dx * dx + dy * dy <= radius * radius;
        }
    }
}

struct Fighter {
    health: i32,
    armour: i32,
    is_shielded: bool,
}

#[inline(never)]
fn health_after_blast(fighters: &[Fighter], damage: i32) -> Vec<i32> {
    let health = |it: &Fighter| {
        let taken = (damage * (100 - it.armour) / 100).max(1);
        (it.health - if it.is_shielded { taken / 2 } else { taken }).max(0)
    };
    fighters.iter().map(health).collect()
}

fn game(bench: &Bench, d: &Inputs) {
    let tiles = d.choices(&[0, 0, 2, 2, 4, 8, 16]);
    bench.read("slide_tiles", || slide_tiles(&tiles.as_chunks().0[..200]));
    let outline: Vec<_> = d.f32s[..800].chunks_exact(2).map(|v| (v[0], v[1])).collect();
    bench.read("is_inside", || is_inside(&outline, opaque((0.1, 0.8))));
    let grid = std::array::from_fn(|y| std::array::from_fn(|x| d.bytes[9 * y + x] % 9 + 1));
    bench.read("sudoku_conflicts", || sudoku_conflicts(&grid));
    bench.write("reveal_map", [[false; 60]; 40], |it| reveal_map(it, opaque((25, 17)), opaque(12)));
    let fighter = |v: &[u8]| Fighter {
        health: v[0] as i32,
        armour: v[1] as i32 % 80,
        is_shielded: v[2] < 60,
    };
    let fighters: Vec<_> = d.bytes.chunks_exact(3).take(600).map(fighter).collect();
    bench.read("health_after_blast", || health_after_blast(&fighters, opaque(90)));
}

#[inline(never)]
fn percent_decode(url: &str) -> Option<Vec<u8>> {
    let (mut out, mut bytes) = (Vec::with_capacity(url.len()), url.bytes());
    while let Some(byte) = bytes.next() {
        out.push(match byte {
            b'+' => b' ',
            b'%' => {
                let high = char::from(bytes.next()?).to_digit(16)?;
                let low = char::from(bytes.next()?).to_digit(16)?;
                (high * 16 + low) as u8
            }
            _ => byte,
        });
    }
    Some(out)
}

#[inline(never)]
fn setting_total(config: &str, wanted: &str) -> u32 {
    let pairs = config.split(';').filter_map(|pair| pair.split_once('='));
    pairs.filter(|(key, _)| *key == wanted).filter_map(|(_, value)| value.parse::<u32>().ok()).sum()
}

#[inline(never)]
fn payload_sizes(mut packet: &[u8]) -> Option<[usize; 4]> {
    let mut sizes = [0; 4];
    while let [tag, high, low, rest @ ..] = packet {
        let length = u16::from_be_bytes([*high, *low]) as usize;
        *sizes.get_mut(*tag as usize)? += length;
        packet = rest.get(length..)?;
    }
    Some(sizes)
}

#[inline(never)]
fn valid_cards(numbers: &[String]) -> usize {
    let is_valid = |number: &&String| {
        let digits = number.bytes().rev().filter(u8::is_ascii_digit).map(|c| (c - b'0') as u32);
        let weighted = digits.enumerate().map(|(i, v)| if i % 2 == 1 { v * 2 } else { v });
        weighted.map(|v| if v > 9 { v - 9 } else { v }).sum::<u32>() % 10 == 0
    };
    numbers.iter().filter(is_valid).count()
}

#[inline(never)]
fn log_seconds(lines: &[String]) -> Vec<u32> {
    let seconds = |line: &String| {
        let [h1, h2, b':', m1, m2, b':', s1, s2, ..] = *line.as_bytes() else { return None };
        let pair = |tens: u8, ones: u8| (tens - b'0') as u32 * 10 + (ones - b'0') as u32;
        Some(pair(h1, h2) * 3600 + pair(m1, m2) * 60 + pair(s1, s2))
    };
    lines.iter().filter_map(seconds).collect()
}

fn parsing(bench: &Bench, d: &Inputs) {
    let url = d.choices(&["search", "+", "%20", "caf%C3%A9", "&page=2", "%2F", "rust"]);
    let url = url[..200].concat();
    bench.read("percent_decode", || percent_decode(&url));
    let keys = d.choices(&["size", "timeout", "port", "retries"]);
    let config: String = (0..80).map(|i| format!("{}={};", keys[i], d.u16s[i])).collect();
    bench.read("setting_total", || setting_total(&config, opaque("size")));
    let field = |v: &[u8]| [vec![v[0] % 4, 0, v[1] % 24], vec![v[0]; v[1] as usize % 24]].concat();
    let packet: Vec<u8> = d.bytes[..600].chunks_exact(2).flat_map(field).collect();
    bench.read("payload_sizes", || payload_sizes(&packet));
    let card = |v: &[u16]| v.iter().map(|v| format!("{:04}", v % 10_000)).collect::<Vec<_>>();
    let cards: Vec<_> = d.u16s[..200].chunks(4).map(|v| card(v).join(" ")).collect();
    bench.read("valid_cards", || valid_cards(&cards));
    let line = |v: &[u8]| match v[3] % 8 {
        0 => "    at main.rs".to_string(),
        _ => format!("{:02}:{:02}:{:02} started", v[0] % 24, v[1] % 60, v[2] % 60),
    };
    let lines: Vec<_> = d.bytes[..1200].chunks_exact(4).map(line).collect();
    bench.read("log_seconds", || log_seconds(&lines));
}

#[derive(Clone, Copy)]
enum Room {
    Single,
    Double,
    Suite,
}

struct Booking {
    guest: String,
    room: Room,
    arrival: u32,
    nights: u16,
    rate: f64,
    discount: Option<f64>,
    is_paid: bool,
}

#[inline(never)]
fn unpaid_balance(bookings: &[Booking]) -> f64 {
    let unpaid = bookings.iter().filter(|it| !it.is_paid);
    unpaid.map(|it| it.rate * it.nights as f64 * (1.0 - it.discount.unwrap_or(0.0))).sum()
}

#[inline(never)]
fn nights_by_room(bookings: &[Booking]) -> [u32; 3] {
    let mut nights = [0; 3];
    for booking in bookings {
        nights[booking.room as usize] += booking.nights as u32;
    }
    nights
}

#[inline(never)]
fn latest_arrival(bookings: &[Booking], guest: &str) -> Option<u32> {
    bookings.iter().filter(|it| it.guest == guest).map(|it| it.arrival).max()
}

#[inline(never)]
fn occupancy(guests_by_day: &mut [u16], bookings: &[Booking]) {
    guests_by_day.fill(0);
    for booking in bookings {
        let first = booking.arrival as usize;
        for guests in &mut guests_by_day[first..first + booking.nights as usize] {
            *guests += 1;
        }
    }
}

#[inline(never)]
fn busy_periods(by_arrival: &[Booking]) -> Vec<(u32, u32)> {
    let mut periods: Vec<(u32, u32)> = Vec::new();
    for booking in by_arrival {
        let departure = booking.arrival + booking.nights as u32;
        match periods.last_mut() {
            Some((_, end)) if booking.arrival <= *end => *end = departure.max(*end),
            _ => periods.push((booking.arrival, departure)),
        }
    }
    periods
}

fn records(bench: &Bench, d: &Inputs) {
    let rooms = d.choices(&[Room::Single, Room::Double, Room::Double, Room::Suite]);
    let booking = |i: usize| Booking {
        guest: format!("guest {}", d.u16s[i] % 150),
        room: rooms[i],
        arrival: d.u32s[i] % 1400,
        nights: d.u16s[i + 500] % 14 + 1,
        rate: 120.0 + 60.0 * d.f64s[i],
        discount: (d.pixels[i] < 70).then_some(0.15),
        is_paid: d.i8s[i] > -40,
    };
    let mut bookings: Vec<_> = (0..400).map(booking).collect();
    bookings.sort_by_key(|it| it.arrival);
    bench.read("unpaid_balance", || unpaid_balance(&bookings));
    bench.read("nights_by_room", || nights_by_room(&bookings));
    bench.read("latest_arrival", || latest_arrival(&bookings, &bookings[9].guest));
    bench.write("occupancy", vec![0; 1420], |it| occupancy(it, &bookings));
    bench.read("busy_periods", || busy_periods(&bookings));
}
