//! Loops of many kinds: over slices and text, and from image, audio, numeric and game code.

use crate::harness::Bench;
use crate::inputs::{opaque, Inputs, N};

#[inline(never)]
fn count_in_range(values: &[i16], low: i16, high: i16) -> usize {
    values.iter().filter(|v| (low..high).contains(v)).count()
}

#[inline(never)]
fn weighted_by_position(values: &[u16]) -> u64 {
    values.iter().enumerate().map(|(i, &v)| (i as u64 + 1) * v as u64).sum()
}

#[inline(never)]
fn keep_positive(values: &[i32]) -> Vec<i32> {
    values.iter().copied().filter(|&v| v > 0).collect()
}

#[inline(never)]
fn reversed_copy(values: &[u32]) -> Vec<u32> {
    values.iter().rev().copied().collect()
}

#[inline(never)]
fn split_halves(values: &[u32]) -> (Vec<u16>, Vec<u16>) {
    values.iter().map(|&v| (v as u16, (v >> 16) as u16)).unzip()
}

#[inline(never)]
fn xor_with_key(data: &mut [u8], key: &[u8]) {
    for (byte, key) in data.iter_mut().zip(key.iter().cycle()) {
        *byte ^= key;
    }
}

#[inline(never)]
fn mismatches(a: &[u8], b: &[u8]) -> usize {
    a.iter().zip(b).filter(|(a, b)| a != b).count()
}

#[inline(never)]
fn histogram(counts: &mut [u32; 256], data: &[u8]) {
    counts.fill(0);
    for &byte in data {
        counts[byte as usize] += 1;
    }
}

#[inline(never)]
fn lookups(sorted: &[u32], keys: &[u32]) -> usize {
    keys.iter().map(|key| sorted.partition_point(|v| v < key)).sum()
}

#[inline(never)]
fn retain_small(values: &[u32]) -> Vec<u32> {
    let mut kept = values.to_vec();
    kept.retain(|&v| v < 3 << 30);
    kept
}

#[inline(never)]
fn swap_halves(values: &mut [u32]) {
    let half = values.len() / 2;
    let (left, right) = values.split_at_mut(half);
    left.swap_with_slice(&mut right[..half]);
}

#[inline(never)]
fn push_squares(out: &mut Vec<u64>, n: u64) {
    out.clear();
    for i in 0..n {
        out.push(i * i);
    }
}

#[inline(never)]
fn short_scale(values: &mut [i32], by: i32) {
    for v in values {
        *v = v.wrapping_mul(by);
    }
}

#[inline(never)]
fn count_vowels(text: &str) -> usize {
    text.chars().filter(|c| matches!(c, 'a' | 'e' | 'i' | 'o' | 'u')).count()
}

#[inline(never)]
fn base64(out: &mut Vec<u8>, data: &[u8]) {
    const DIGITS: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    out.clear();
    for c in data.chunks_exact(3) {
        let n = u32::from_be_bytes([0, c[0], c[1], c[2]]);
        out.extend([18, 12, 6, 0].map(|shift| DIGITS[(n >> shift) as usize & 63]));
    }
}

#[inline(never)]
fn fnv(data: &[u8]) -> u64 {
    data.iter().fold(0xcbf2_9ce4_8422_2325, |hash, &byte| {
        (hash ^ byte as u64).wrapping_mul(0x100_0000_01b3)
    })
}

#[inline(never)]
fn edit_distance(a: &[u8], b: &[u8]) -> usize {
    let mut row: Vec<usize> = (0..=b.len()).collect();
    for (i, x) in a.iter().enumerate() {
        let mut diagonal = row[0];
        row[0] = i + 1;
        for (j, y) in b.iter().enumerate() {
            let best = (diagonal + (x != y) as usize).min(row[j] + 1).min(row[j + 1] + 1);
            diagonal = std::mem::replace(&mut row[j + 1], best);
        }
    }
    row[b.len()]
}

#[inline(never)]
fn scrabble_score(text: &str) -> u32 {
    let score = |c: u8| match c.to_ascii_lowercase() {
        b'a' | b'e' | b'i' | b'o' | b'u' | b'l' | b'n' | b'r' | b's' | b't' => 1,
        b'd' | b'g' => 2,
        b'b' | b'c' | b'm' | b'p' => 3,
        b'f' | b'h' | b'v' | b'w' | b'y' => 4,
        b'k' => 5,
        b'j' | b'x' => 8,
        b'q' | b'z' => 10,
        _ => 0,
    };
    text.bytes().map(score).sum()
}

#[inline(never)]
fn deepest_nesting(text: &[u8]) -> i32 {
    let (mut depth, mut deepest) = (0, 0);
    for c in text {
        match c {
            b'(' | b'[' | b'{' => depth += 1,
            b')' | b']' | b'}' => depth -= 1,
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    deepest
}

#[inline(never)]
fn adler32(data: &[u8]) -> u32 {
    let (mut a, mut b) = (1u32, 0u32);
    for chunk in data.chunks(5552) {
        for &byte in chunk {
            a += byte as u32;
            b += a;
        }
        a %= 65521;
        b %= 65521;
    }
    b << 16 | a
}

#[inline(never)]
fn run_lengths(out: &mut Vec<(u8, u8)>, data: &[u8]) {
    out.clear();
    for &byte in data {
        match out.last_mut() {
            Some((last, count)) if *last == byte && *count < 255 => *count += 1,
            _ => out.push((byte, 1)),
        }
    }
}

#[inline(never)]
fn parse_hex(digits: &[u8]) -> Option<u64> {
    digits.iter().try_fold(0u64, |n, &c| Some(n << 4 | (c as char).to_digit(16)? as u64))
}

#[inline(never)]
fn unzigzag(out: &mut [i64], values: &[u64]) {
    for (out, &v) in out.iter_mut().zip(values) {
        *out = (v >> 1) as i64 ^ -((v & 1) as i64);
    }
}

#[inline(never)]
fn threshold(out: &mut [u8], gray: &[u8], level: u8) {
    for (out, &v) in out.iter_mut().zip(gray) {
        *out = if v > level { 255 } else { 0 };
    }
}

#[inline(never)]
fn blur_row(out: &mut [u8], row: &[u8]) {
    for (out, w) in out.iter_mut().zip(row.windows(3)) {
        *out = ((w[0] as u16 + 2 * w[1] as u16 + w[2] as u16 + 2) / 4) as u8;
    }
}

#[inline(never)]
fn sobel(out: &mut [u8], gray: &[u8], width: usize, height: usize) {
    for y in 1..height - 1 {
        for x in 1..width - 1 {
            let at = |dx: usize, dy: usize| gray[(y + dy - 1) * width + x + dx - 1] as i32;
            let gx = at(2, 0) + 2 * at(2, 1) + at(2, 2) - at(0, 0) - 2 * at(0, 1) - at(0, 2);
            let gy = at(0, 2) + 2 * at(1, 2) + at(2, 2) - at(0, 0) - 2 * at(1, 0) - at(2, 0);
            out[y * width + x] = (gx.abs() + gy.abs()).min(255) as u8;
        }
    }
}

#[inline(never)]
fn unfilter_paeth(row: &mut [u8], above: &[u8]) {
    for i in 1..row.len() {
        let (a, b, c) = (row[i - 1] as i16, above[i] as i16, above[i - 1] as i16);
        let (pa, pb, pc) = ((b - c).abs(), (a - c).abs(), (a + b - 2 * c).abs());
        let nearest = if pa <= pb && pa <= pc {
            a
        } else if pb <= pc {
            b
        } else {
            c
        };
        row[i] = row[i].wrapping_add(nearest as u8);
    }
}

#[inline(never)]
fn squared_error(a: &[u8], b: &[u8]) -> u64 {
    a.iter().zip(b).map(|(&a, &b)| (a as i32 - b as i32).pow(2) as u64).sum()
}

#[inline(never)]
fn to_pcm(out: &mut [i16], samples: &[f32]) {
    for (out, s) in out.iter_mut().zip(samples) {
        *out = (s * 32767.0) as i16;
    }
}

#[inline(never)]
fn interleave(out: &mut [f32], left: &[f32], right: &[f32]) {
    for (frame, (l, r)) in out.chunks_exact_mut(2).zip(left.iter().zip(right)) {
        frame[0] = *l;
        frame[1] = *r;
    }
}

#[inline(never)]
fn fir(out: &mut [f32], input: &[f32], taps: &[f32; 8]) {
    for (out, window) in out.iter_mut().zip(input.windows(8)) {
        *out = window.iter().zip(taps).map(|(x, tap)| x * tap).sum();
    }
}

#[inline(never)]
fn envelope(out: &mut [f32], input: &[f32], attack: f32, release: f32) {
    let mut level = 0.0;
    for (out, x) in out.iter_mut().zip(input) {
        let rate = if x.abs() > level { attack } else { release };
        level += rate * (x.abs() - level);
        *out = level;
    }
}

#[derive(Debug)]
struct Oscillator {
    phase: f32,
    step: f32,
}

#[inline(never)]
fn sawtooth(oscillator: &mut Oscillator, out: &mut [f32]) {
    for out in out {
        *out = 2.0 * oscillator.phase - 1.0;
        oscillator.phase += oscillator.step;
        if oscillator.phase >= 1.0 {
            oscillator.phase -= 1.0;
        }
    }
}

#[inline(never)]
fn polynomial(out: &mut [f64], xs: &[f64], coefficients: &[f64; 5]) {
    for (out, x) in out.iter_mut().zip(xs) {
        *out = coefficients.iter().rev().fold(0.0, |sum, c| sum * x + c);
    }
}

#[inline(never)]
fn add_with_carry(sum: &mut [u64], other: &[u64]) -> bool {
    let mut carry = false;
    for (a, &b) in sum.iter_mut().zip(other) {
        let (partial, first) = a.overflowing_add(b);
        let (total, second) = partial.overflowing_add(carry as u64);
        (*a, carry) = (total, first | second);
    }
    carry
}

#[inline(never)]
fn collatz(limit: u64) -> u32 {
    let mut steps = 0;
    for mut n in 1..limit {
        while n != 1 {
            n = if n % 2 == 0 { n / 2 } else { 3 * n + 1 };
            steps += 1;
        }
    }
    steps
}

#[inline(never)]
fn last_digits(values: &[u32]) -> u32 {
    values.iter().map(|v| v % 10).sum()
}

#[inline(never)]
fn knapsack(items: &[u8], capacity: usize) -> u32 {
    let mut best = vec![0u32; capacity + 1];
    for item in items.chunks_exact(2) {
        let (weight, value) = (item[0] as usize + 1, item[1] as u32);
        for room in (weight..=capacity).rev() {
            best[room] = best[room].max(best[room - weight] + value);
        }
    }
    best[capacity]
}

#[inline(never)]
fn mix_hashes(keys: &mut [u32]) {
    for key in keys {
        let mut h = *key;
        h = (h ^ h >> 16).wrapping_mul(0x85eb_ca6b);
        h = (h ^ h >> 13).wrapping_mul(0xc2b2_ae35);
        *key = h ^ h >> 16;
    }
}

#[inline(never)]
fn round_all(out: &mut [i32], values: &[f64], scale: f64) {
    for (out, v) in out.iter_mut().zip(values) {
        *out = (v * scale + 0.5) as i32;
    }
}

#[derive(Debug)]
struct Ball {
    x: f32,
    y: f32,
    dx: f32,
    dy: f32,
}

#[inline(never)]
fn bounce(balls: &mut [Ball], dt: f32) {
    for ball in balls {
        ball.x += ball.dx * dt;
        ball.y += ball.dy * dt;
        if ball.x.abs() > 1.0 {
            ball.dx = -ball.dx;
        }
        if ball.y.abs() > 1.0 {
            ball.dy = -ball.dy;
        }
    }
}

#[derive(Clone, Copy)]
enum Direction {
    North,
    East,
    South,
    West,
}

#[inline(never)]
fn walk(steps: &[Direction]) -> (i32, i32) {
    steps.iter().fold((0, 0), |(x, y), step| {
        let (dx, dy) = match step {
            Direction::North => (0, -1),
            Direction::East => (1, 0),
            Direction::South => (0, 1),
            Direction::West => (-1, 0),
        };
        (x + dx, y + dy)
    })
}

#[inline(never)]
fn transform_points(out: &mut [[f32; 4]], points: &[[f32; 4]], m: &[[f32; 4]; 4]) {
    for (out, p) in out.iter_mut().zip(points) {
        *out = std::array::from_fn(|i| {
            m[0][i] * p[0] + m[1][i] * p[1] + m[2][i] * p[2] + m[3][i] * p[3]
        });
    }
}

#[derive(Clone, Copy)]
enum Piece {
    Pawn,
    Knight,
    Bishop,
    Rook,
    Queen,
    King,
}

#[inline(never)]
fn material(board: &[Option<(Piece, bool)>; 64]) -> i32 {
    let worth = |piece| match piece {
        Piece::Pawn => 100,
        Piece::Knight => 320,
        Piece::Bishop => 330,
        Piece::Rook => 500,
        Piece::Queen => 900,
        Piece::King => 0,
    };
    board
        .iter()
        .flatten()
        .map(|&(piece, is_white)| if is_white { worth(piece) } else { -worth(piece) })
        .sum()
}

#[inline(never)]
fn lerp_colour(a: &[f32; 4], b: &[f32; 4], t: f32) -> [f32; 4] {
    std::array::from_fn(|i| a[i] + (b[i] - a[i]) * t)
}

#[inline(never)]
fn has_won(board: &[[u8; 7]; 6], player: u8) -> bool {
    let across = board.iter().any(|row| row.windows(4).any(|w| w.iter().all(|&c| c == player)));
    across || (0..7).any(|x| (0..3).any(|y| (0..4).all(|i| board[y + i][x] == player)))
}

pub fn run(bench: &Bench, d: &Inputs) {
    bench.read("count_in_range", || count_in_range(&d.i16s, opaque(-9000), opaque(12000)));
    bench.read("weighted_by_position", || weighted_by_position(&d.u16s));
    bench.read("keep_positive", || keep_positive(&d.i32s));
    bench.read("reversed_copy", || reversed_copy(&d.u32s));
    bench.read("split_halves", || split_halves(&d.u32s));
    bench.write("xor_with_key", d.bytes.clone(), |it| xor_with_key(it, &d.text.as_bytes()[..13]));
    bench.read("mismatches", || mismatches(&d.bytes, d.text.as_bytes()));
    bench.write("histogram", [0; 256], |it| histogram(it, &d.bytes));
    bench.read("lookups", || lookups(&d.sorted, &d.u32s[..200]));
    bench.read("retain_small", || retain_small(&d.u32s));
    bench.write("swap_halves", d.u32s.clone(), |it| swap_halves(it));
    bench.write("push_squares", Vec::new(), |it| push_squares(it, opaque(1000)));
    bench.write("short_scale", d.i32s.clone(), |it| {
        d.each_row(|row| short_scale(&mut it[row], opaque(3)))
    });
    bench.read("count_vowels", || count_vowels(&d.text));
    bench.write("base64", Vec::new(), |it| base64(it, &d.bytes));
    bench.read("fnv", || d.each_row(|row| fnv(&d.bytes[row])));
    bench.read("edit_distance", || {
        edit_distance(&d.text.as_bytes()[..60], &d.text.as_bytes()[100..170])
    });
    bench.read("scrabble_score", || scrabble_score(&d.text));
    bench.read("deepest_nesting", || deepest_nesting(d.text.as_bytes()));
    bench.read("adler32", || adler32(&d.bytes));
    let runs: Vec<u8> = d.sorted.iter().map(|v| (v >> 23) as u8).collect();
    bench.write("run_lengths", Vec::new(), |it| run_lengths(it, &runs));
    let digits: Vec<u8> = d.bytes.iter().map(|&b| b"0123456789abcdef"[b as usize % 16]).collect();
    bench.read("parse_hex", || d.each_row(|row| parse_hex(&digits[row])));
    bench.write("unzigzag", vec![0; 1000], |it| unzigzag(it, &d.u64s));
    bench.write("threshold", vec![0; N], |it| threshold(it, &d.bytes, opaque(99)));
    bench.write("blur_row", vec![0; 640], |it| blur_row(it, &d.bytes));
    bench.write("sobel", vec![0; N], |it| sobel(it, &d.bytes, opaque(80), opaque(50)));
    bench.write("unfilter_paeth", d.bytes[..1000].to_vec(), |it| unfilter_paeth(it, &d.pixels));
    bench.read("squared_error", || squared_error(&d.bytes, &d.pixels));
    bench.write("to_pcm", vec![0; 1024], |it| to_pcm(it, &d.f32s));
    bench.write("interleave", vec![0.0; 1024], |it| interleave(it, &d.f32s, &d.f32s[2000..]));
    bench.write("fir", vec![0.0; 512], |it| fir(it, &d.f32s, d.f32s.last_chunk().unwrap()));
    bench.write("envelope", vec![0.0; N], |it| envelope(it, &d.f32s, opaque(0.3), opaque(0.1)));
    bench.write("sawtooth", (Oscillator { phase: 0.0, step: 0.013 }, vec![0.0; 512]), |it| {
        sawtooth(&mut it.0, &mut it.1)
    });
    bench.write("polynomial", vec![0.0; 1000], |it| {
        polynomial(it, &d.f64s, d.f64s.last_chunk().unwrap())
    });
    bench.write("add_with_carry", d.u64s[..64].to_vec(), |it| add_with_carry(it, &d.u64s[64..]));
    bench.read("collatz", || collatz(opaque(200)));
    bench.read("last_digits", || last_digits(&d.u32s));
    bench.read("knapsack", || knapsack(&d.bytes[..20], opaque(700)));
    bench.write("mix_hashes", d.u32s.clone(), |it| mix_hashes(it));
    bench.write("round_all", vec![0; 1000], |it| round_all(it, &d.f64s, opaque(1000.0)));
    bench.write(
        "bounce",
        d.f32s
            .chunks_exact(4)
            .map(|v| Ball { x: v[0], y: v[1], dx: v[2], dy: v[3] })
            .collect::<Vec<_>>(),
        |it| bounce(it, opaque(0.1)),
    );
    let steps = d.choices(&[Direction::North, Direction::East, Direction::South, Direction::West]);
    bench.read("walk", || walk(&steps));
    bench.write("transform_points", vec![[0.0; 4]; 500], |it| {
        transform_points(it, d.f32s.as_chunks().0, d.f32s.as_chunks().0.last_chunk().unwrap())
    });
    let pieces = d.choices(&[
        Piece::Pawn,
        Piece::Knight,
        Piece::Bishop,
        Piece::Rook,
        Piece::Queen,
        Piece::King,
    ]);
    let board = std::array::from_fn(|i| (d.u16s[i] % 2 == 0).then_some((pieces[i], i < 32)));
    bench.read("material", || material(&board));
    bench.read("lerp_colour", || {
        d.each_row(|row| {
            lerp_colour(
                d.f32s[row.start..].first_chunk().unwrap(),
                d.f32s[row.end..].first_chunk().unwrap(),
                opaque(0.3),
            )
        })
    });
    let discs = std::array::from_fn(|y| std::array::from_fn(|x| ((x / 2 + y) % 3) as u8));
    bench.read("has_won", || has_won(&discs, opaque(1)));
}
