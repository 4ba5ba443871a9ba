//! Methods of slices and vectors, and loops over indices.

use crate::harness::Bench;
use crate::inputs::{opaque, Inputs, N};

#[inline(never)]
fn add_into(out: &mut [i32], a: &[i32], b: &[i32]) {
    for i in 0..out.len() {
        out[i] = a[i].wrapping_add(b[i]);
    }
}

#[inline(never)]
fn find_last(values: &[u16], wanted: u16) -> Option<usize> {
    values.iter().rposition(|&v| v == wanted)
}

#[inline(never)]
fn fill_with_indices(out: &mut [u32], first: u32) {
    for (i, slot) in out.iter_mut().enumerate() {
        *slot = first + i as u32;
    }
}

#[inline(never)]
fn is_ascending(values: &[u32]) -> bool {
    values.is_sorted()
}

#[inline(never)]
fn insertion_sort(values: &[i32]) -> Vec<i32> {
    let mut v = values.to_vec();
    for i in 1..v.len() {
        let mut j = i;
        while j > 0 && v[j - 1] > v[j] {
            v.swap(j - 1, j);
            j -= 1;
        }
    }
    v
}

#[inline(never)]
fn without_repeats(values: &[u8]) -> Vec<u8> {
    let mut kept = values.to_vec();
    kept.dedup();
    kept
}

#[inline(never)]
fn prefix_sums(values: &mut [u64]) {
    for i in 1..values.len() {
        values[i] = values[i].wrapping_add(values[i - 1]);
    }
}

#[inline(never)]
fn gather(out: &mut [f32], table: &[f32], indices: &[u8]) {
    for (out, &i) in out.iter_mut().zip(indices) {
        *out = table[i as usize];
    }
}

#[inline(never)]
fn replace_zeros(values: &mut [u8], with: u8) {
    for v in values {
        if *v == 0 {
            *v = with;
        }
    }
}

#[inline(never)]
fn common_prefix(a: &[u8], b: &[u8]) -> usize {
    a.iter().zip(b).take_while(|(a, b)| a == b).count()
}

#[inline(never)]
fn transpose(out: &mut [u32], from: &[u32], rows: usize, columns: usize) {
    for r in 0..rows {
        for c in 0..columns {
            out[c * rows + r] = from[r * columns + c];
        }
    }
}

#[inline(never)]
fn merge_sorted(out: &mut Vec<u32>, a: &[u32], b: &[u32]) {
    out.clear();
    let (mut i, mut j) = (0, 0);
    while i < a.len() && j < b.len() {
        if a[i] <= b[j] {
            out.push(a[i]);
            i += 1;
        } else {
            out.push(b[j]);
            j += 1;
        }
    }
    out.extend_from_slice(&a[i..]);
    out.extend_from_slice(&b[j..]);
}

pub fn run(bench: &Bench, d: &Inputs) {
    bench.write("add_into", vec![0; 1000], |it| add_into(it, &d.i32s, &d.i32s[1000..]));
    bench.read("find_last", || find_last(&d.u16s, d.u16s[10]));
    bench.write("fill_with_indices", vec![0; N], |it| fill_with_indices(it, opaque(7)));
    bench.read("is_ascending", || is_ascending(&d.sorted));
    bench.read("insertion_sort", || insertion_sort(&d.i32s[..100]));
    bench.read("without_repeats", || without_repeats(d.text.as_bytes()));
    bench.write("prefix_sums", d.u64s.clone(), |it| prefix_sums(it));
    bench.write("gather", vec![0.0; N], |it| gather(it, &d.f32s, &d.bytes));
    bench.write("replace_zeros", d.bytes.clone(), |it| replace_zeros(it, opaque(9)));
    let copy = d.bytes.clone();
    bench.read("common_prefix", || {
        d.each_row(|row| common_prefix(&d.bytes[row.clone()], &copy[row]))
    });
    bench.write("transpose", vec![0; 60 * 50], |it| transpose(it, &d.u32s, opaque(60), opaque(50)));
    let mut others = d.u32s[..1000].to_vec();
    others.sort_unstable();
    bench.write("merge_sorted", Vec::new(), |it| merge_sorted(it, &d.sorted, &others));
}
