//! Chains of iterator adapters.

use crate::harness::Bench;
use crate::inputs::{opaque, Inputs};

#[inline(never)]
fn sum_of_squares(values: &[u32]) -> u64 {
    values.iter().map(|&v| v as u64 * v as u64).fold(0, u64::wrapping_add)
}

#[inline(never)]
fn sum_even(values: &[i32]) -> i64 {
    values.iter().filter(|&&v| v % 2 == 0).map(|&v| v as i64).sum()
}

#[inline(never)]
fn largest(values: &[u32]) -> Option<u32> {
    values.iter().copied().max()
}

#[inline(never)]
fn index_of_smallest(values: &[i32]) -> Option<usize> {
    values.iter().enumerate().min_by_key(|(_, v)| **v).map(|(i, _)| i)
}

#[inline(never)]
fn running_total(values: &[u32]) -> Vec<u32> {
    values
        .iter()
        .scan(0u32, |sum, &v| {
            *sum = sum.wrapping_add(v);
            Some(*sum)
        })
        .collect()
}

#[inline(never)]
fn widen(values: &[u8]) -> Vec<u32> {
    values.iter().map(|&v| v.into()).collect()
}

#[inline(never)]
fn every_other(values: &[u32]) -> u32 {
    values.iter().step_by(2).fold(0, |all, v| all ^ v)
}

#[inline(never)]
fn chained_sum(a: &[u16], b: &[u16]) -> u32 {
    a.iter().chain(b).map(|&v| v as u32).sum()
}

#[inline(never)]
fn all_below(values: &[u16], limit: u32) -> bool {
    values.iter().all(|&v| (v as u32) < limit)
}

#[inline(never)]
fn count_rises(values: &[i32]) -> usize {
    values.windows(2).filter(|pair| pair[0] < pair[1]).count()
}

#[inline(never)]
fn sum_present(values: &[Option<u16>]) -> u32 {
    values.iter().flatten().map(|&v| v as u32).sum()
}

#[inline(never)]
fn checked_total(values: &[u32]) -> Option<u64> {
    values.iter().try_fold(0u64, |sum, &v| sum.checked_add(v as u64))
}

#[inline(never)]
fn short_sum(values: &[u32]) -> u32 {
    values.iter().fold(0, |sum, &v| sum.wrapping_add(v))
}

#[inline(never)]
fn sum_to(n: u64) -> u64 {
    (1..=n).sum::<u64>() + (0..n).map(|i| 3 * i + 1).sum::<u64>()
}

pub fn run(bench: &Bench, d: &Inputs) {
    bench.read("sum_of_squares", || sum_of_squares(&d.u32s));
    bench.read("sum_even", || sum_even(&d.i32s));
    bench.read("largest", || largest(&d.u32s));
    bench.read("index_of_smallest", || index_of_smallest(&d.i32s));
    bench.read("running_total", || running_total(&d.u32s));
    bench.read("widen", || widen(&d.bytes));
    bench.read("every_other", || every_other(&d.u32s));
    bench.read("chained_sum", || chained_sum(&d.u16s[..1000], &d.u16s[2000..]));
    bench.read("all_below", || all_below(&d.u16s, opaque(70_000)));
    bench.read("count_rises", || count_rises(&d.i32s));
    let sparse: Vec<_> = d.u16s.iter().map(|&v| (v % 3 > 0).then_some(v)).collect();
    bench.read("sum_present", || sum_present(&sparse));
    bench.read("checked_total", || checked_total(&d.u32s));
    bench.read("short_sum", || d.each_row(|row| short_sum(&d.u32s[row])));
    bench.read("sum_to", || sum_to(opaque(1000)));
}
