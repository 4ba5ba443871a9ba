//! Codes, checksums and lists of records.

use crate::harness::Bench;
use crate::inputs::{opaque, Inputs};
use std::collections::VecDeque;

#[inline(never)]
fn crc16_by_bits(data: &[u8]) -> u16 {
    data.iter().fold(0xffff, |crc, &byte| {
        (0..8).fold(crc ^ (byte as u16) << 8, |crc, _| match crc & 0x8000 {
            0 => crc << 1,
            _ => crc << 1 ^ 0x1021,
        })
    })
}

#[inline(never)]
fn adler(data: &[u8]) -> u32 {
    let (mut a, mut b) = (1u32, 0u32);
    for chunk in data.chunks(5552) {
        for &byte in chunk {
            a += byte as u32;
            b += a;
        }
        (a, b) = (a % 65521, b % 65521);
    }
    b << 16 | a
}

#[inline(never)]
fn mask_payload(payload: &mut [u8], key: [u8; 4]) {
    for (i, byte) in payload.iter_mut().enumerate() {
        *byte ^= key[i % 4];
    }
}

#[inline(never)]
fn zigzag(values: &[i32]) -> Vec<u32> {
    values.iter().map(|&v| (v << 1 ^ v >> 31) as u32).collect()
}

#[inline(never)]
fn pack_flags(flags: &[bool]) -> Vec<u8> {
    let pack = |bits: &[bool]| bits.iter().enumerate().fold(0, |all, (i, &b)| all | (b as u8) << i);
    flags.chunks_exact(8).map(pack).collect()
}

#[inline(never)]
fn unpack_flags(flags: &mut [bool], bytes: &[u8]) {
    for (bits, byte) in flags.chunks_exact_mut(8).zip(bytes) {
        for (i, bit) in bits.iter_mut().enumerate() {
            *bit = byte >> i & 1 == 1;
        }
    }
}

#[inline(never)]
fn write_words(words: &[u32]) -> Vec<u8> {
    let mut out = Vec::with_capacity(4 * words.len());
    for word in words {
        out.extend_from_slice(&word.to_be_bytes());
    }
    out
}

#[inline(never)]
fn run_lengths(data: &[u8]) -> Vec<(u8, u32)> {
    data.chunk_by(|a, b| a == b).map(|run| (run[0], run.len() as u32)).collect()
}

#[inline(never)]
fn count_digits(values: &[u32]) -> u32 {
    values.iter().map(|v| v.checked_ilog10().map_or(1, |log| log + 1)).sum()
}

#[inline(never)]
fn reverse_bits(values: &mut [u32]) {
    values.iter_mut().for_each(|v| *v = v.reverse_bits());
}

#[inline(never)]
fn round_to_bytes(out: &mut [u8], values: &[f32]) {
    for (out, v) in out.iter_mut().zip(values) {
        *out = (v * 255.0 + 0.5) as u8;
    }
}

#[inline(never)]
fn to_seconds(ticks: &[u64]) -> Vec<f64> {
    ticks.iter().map(|&t| t as f64 * 1e-9).collect()
}

#[inline(never)]
fn mix_all(values: &mut [u64]) {
    for v in values {
        *v = (*v ^ *v >> 33).wrapping_mul(0xff51_afd7_ed55_8ccd);
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Side {
    Buy,
    Sell,
}

#[derive(Clone, Debug)]
struct Order {
    price: u32,
    quantity: u32,
    time: u64,
    side: Side,
    discount: Option<u8>,
}

#[inline(never)]
fn net_position(orders: &[Order]) -> i64 {
    let signed = |o: &Order| if o.side == Side::Buy { 1 } else { -1 } * o.quantity as i64;
    orders.iter().map(signed).sum()
}

#[inline(never)]
fn best_bid(orders: &[Order]) -> Option<u32> {
    orders.iter().filter(|o| o.side == Side::Buy).map(|o| o.price).max()
}

#[inline(never)]
fn revenue(orders: &[Order]) -> u64 {
    let paid = |o: &Order| o.price as u64 * (100 - o.discount.unwrap_or(0)) as u64 / 100;
    orders.iter().map(paid).sum()
}

#[inline(never)]
fn recent(orders: &[Order], since: u64) -> Vec<u32> {
    orders.iter().filter(|o| o.time > since).map(|o| o.price).collect()
}

#[inline(never)]
fn split_columns(orders: &[Order]) -> (Vec<u32>, Vec<u32>) {
    orders.iter().map(|o| (o.price, o.quantity)).unzip()
}

#[inline(never)]
fn keep_positive(values: &[i32]) -> Vec<i32> {
    let mut values = values.to_vec();
    values.retain(|&v| v > -2_100_000_000);
    values
}

#[inline(never)]
fn queue_total(queue: &VecDeque<u16>) -> u64 {
    queue.iter().map(|&v| v as u64).sum()
}

#[inline(never)]
fn push_squares(n: u32) -> Vec<u32> {
    let mut squares = Vec::new();
    for i in 0..n {
        squares.push(i * i);
    }
    squares
}

#[inline(never)]
fn look_up_all(sorted: &[u32], wanted: &[u32]) -> usize {
    wanted.iter().map(|w| sorted.partition_point(|v| v < w)).sum()
}

#[inline(never)]
fn last_above(values: &[i32], limit: i32) -> Option<usize> {
    let mut found = None;
    for (i, &v) in values.iter().enumerate() {
        if v > limit {
            found = Some(i);
        }
    }
    found
}

#[inline(never)]
fn has_negative(values: &[i32]) -> bool {
    let mut found = false;
    for &v in values {
        if v < 0 {
            found = true;
        }
    }
    found
}

pub fn run(bench: &Bench, d: &Inputs) {
    bench.read("crc16_by_bits", || crc16_by_bits(&d.bytes[..512]));
    bench.read("adler", || adler(&d.bytes));
    bench.write("mask_payload", d.bytes.clone(), |it| mask_payload(it, opaque([1, 2, 3, 4])));
    bench.read("zigzag", || zigzag(&d.i32s));
    let flags = d.choices(&[false, true]);
    bench.read("pack_flags", || pack_flags(&flags));
    bench.write("unpack_flags", flags.clone(), |it| unpack_flags(it, &d.bytes));
    bench.read("write_words", || write_words(&d.u32s));
    let runs: Vec<u8> = d.sorted.iter().map(|v| (v >> 25) as u8).collect();
    bench.read("run_lengths", || run_lengths(&runs));
    bench.read("count_digits", || count_digits(&d.u32s));
    bench.write("reverse_bits", d.u32s.clone(), |it| reverse_bits(it));
    bench.write("round_to_bytes", d.bytes.clone(), |out| round_to_bytes(out, &d.f32s));
    bench.read("to_seconds", || to_seconds(&d.u64s));
    bench.write("mix_all", d.u64s.clone(), |it| mix_all(it));
    let order = |&n: &u64| Order {
        price: n as u16 as u32,
        quantity: (n >> 16) as u8 as u32,
        time: n >> 24,
        side: if n >> 63 == 0 { Side::Buy } else { Side::Sell },
        discount: (n % 3 == 0).then_some((n % 50) as u8),
    };
    let orders: Vec<_> = d.u64s[..1000].iter().map(order).collect();
    bench.read("net_position", || net_position(&orders));
    bench.read("best_bid", || best_bid(&orders));
    bench.read("revenue", || revenue(&orders));
    bench.read("recent", || recent(&orders, opaque(1 << 35)));
    bench.read("split_columns", || split_columns(&orders));
    bench.read("keep_positive", || keep_positive(&d.i32s));
    let mut queue: VecDeque<u16> = d.u16s.iter().copied().collect();
    queue.rotate_left(1000);
    bench.read("queue_total", || queue_total(&queue));
    bench.read("push_squares", || push_squares(opaque(2000)));
    bench.read("look_up_all", || look_up_all(&d.sorted, &d.u32s[..200]));
    bench.read("last_above", || last_above(&d.i32s, opaque(0)));
    bench.read("has_negative", || has_negative(&d.i32s));
}
