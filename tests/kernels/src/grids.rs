//! Nested loops over grids and tables.

use crate::harness::Bench;
use crate::inputs::{opaque, Inputs};

#[inline(never)]
fn box_blur(out: &mut [u8], image: &[u8], width: usize, height: usize) {
    for y in 1..height - 1 {
        for x in 1..width - 1 {
            let mut sum = 0u16;
            for dy in 0..3 {
                for dx in 0..3 {
                    sum += image[(y + dy - 1) * width + x + dx - 1] as u16;
                }
            }
            out[y * width + x] = (sum / 9) as u8;
        }
    }
}

#[inline(never)]
fn count_neighbours(counts: &mut [[u8; 48]; 48], mines: &[[bool; 48]; 48]) {
    for y in 1..47i32 {
        for x in 1..47i32 {
            let mut count = 0;
            for dy in -1..=1 {
                for dx in -1..=1 {
                    count += mines[(y + dy) as usize][(x + dx) as usize] as u8;
                }
            }
            counts[y as usize][x as usize] = count;
        }
    }
}

#[inline(never)]
fn edit_distance(a: &[u8], b: &[u8]) -> usize {
    let mut row: Vec<usize> = (0..=b.len()).collect();
    for (i, x) in a.iter().enumerate() {
        let mut diagonal = std::mem::replace(&mut row[0], i + 1);
        for (j, y) in b.iter().enumerate() {
            let best = (diagonal + (x != y) as usize).min(row[j] + 1).min(row[j + 1] + 1);
            diagonal = std::mem::replace(&mut row[j + 1], best);
        }
    }
    row[b.len()]
}

#[inline(never)]
fn knapsack(items: &[(usize, u32)], capacity: usize) -> u32 {
    let mut best = vec![0u32; capacity + 1];
    for &(weight, value) in items {
        for room in (weight..=capacity).rev() {
            best[room] = best[room].max(best[room - weight] + value);
        }
    }
    best[capacity]
}

#[inline(never)]
fn shortest_paths(distance: &mut [[u32; 32]; 32]) {
    for k in 0..32 {
        for i in 0..32 {
            for j in 0..32 {
                distance[i][j] = distance[i][j].min(distance[i][k] + distance[k][j]);
            }
        }
    }
}

#[inline(never)]
fn column_sums(rows: &[Vec<i32>]) -> Vec<i64> {
    let mut sums = vec![0; rows[0].len()];
    for row in rows {
        for (sum, &v) in sums.iter_mut().zip(row) {
            *sum += v as i64;
        }
    }
    sums
}

#[inline(never)]
fn nested_product(c: &mut [Vec<f64>], a: &[Vec<f64>], b: &[Vec<f64>]) {
    let n = a.len();
    for i in 0..n {
        for k in 0..n {
            for j in 0..n {
                c[i][j] += a[i][k] * b[k][j];
            }
        }
    }
}

#[inline(never)]
fn histogram(pixels: &[u8]) -> [u32; 256] {
    let mut counts = [0; 256];
    pixels.iter().for_each(|&p| counts[p as usize] += 1);
    counts
}

#[inline(never)]
fn summed_areas(table: &mut [u32], image: &[u8], width: usize) {
    for y in 1..image.len() / width {
        let mut run = 0;
        for x in 0..width {
            run += image[y * width + x] as u32;
            table[y * width + x] = table[(y - 1) * width + x].wrapping_add(run);
        }
    }
}

#[inline(never)]
fn mirror_rows(image: &mut [u32], width: usize) {
    image.chunks_exact_mut(width).for_each(|row| row.reverse());
}

#[inline(never)]
fn checkerboard(image: &mut [u32], width: u32) {
    for (i, pixel) in image.iter_mut().enumerate() {
        let (x, y) = (i as u32 % width, i as u32 / width);
        *pixel = if (x / 8 + y / 8) % 2 == 0 { 0xffff_ffff } else { 0xff00_0000 };
    }
}

#[inline(never)]
fn relax(next: &mut [f64], now: &[f64], n: usize) -> f64 {
    let mut change = 0f64;
    for y in 1..n - 1 {
        for x in 1..n - 1 {
            let at = y * n + x;
            next[at] = 0.25 * (now[at - 1] + now[at + 1] + now[at - n] + now[at + n]);
            change = change.max((next[at] - now[at]).abs());
        }
    }
    change
}

#[inline(never)]
fn eliminate(matrix: &mut [[f32; 24]; 24]) {
    for pivot in 0..24 {
        for row in pivot + 1..24 {
            let factor = matrix[row][pivot] / (matrix[pivot][pivot].abs() + 9.0);
            for column in pivot..24 {
                matrix[row][column] -= factor * matrix[pivot][column];
            }
        }
    }
}

#[inline(never)]
fn count_inversions(values: &[u16]) -> usize {
    (0..values.len()).map(|i| values[i + 1..].iter().filter(|&&v| v < values[i]).count()).sum()
}

#[inline(never)]
fn full_rows(board: &[[Option<u8>; 10]]) -> usize {
    board.iter().filter(|row| row.iter().all(Option::is_some)).count()
}

#[inline(never)]
fn interleave(left: &[i16], right: &[i16]) -> Vec<i16> {
    left.iter().zip(right).flat_map(|(&l, &r)| [l, r]).collect()
}

#[inline(never)]
fn convolve(signal: &[i32], kernel: &[i32]) -> Vec<i32> {
    let mut out = vec![0i32; signal.len() + kernel.len()];
    for (i, &k) in kernel.iter().enumerate() {
        for (j, &s) in signal.iter().enumerate() {
            out[i + j] = out[i + j].wrapping_add(k.wrapping_mul(s));
        }
    }
    out
}

pub fn run(bench: &Bench, d: &Inputs) {
    use std::array::from_fn;
    bench
        .write("box_blur", d.bytes.clone(), |out| box_blur(out, &d.bytes, opaque(100), opaque(40)));
    let mines = from_fn(|y| from_fn(|x| d.bytes[48 * y + x] < 50));
    bench.write("count_neighbours", [[0; 48]; 48], |counts| count_neighbours(counts, &mines));
    let text = d.text.as_bytes();
    bench.read("edit_distance", || edit_distance(&text[..60], &text[100..170]));
    let items: Vec<_> = (0..16).map(|i| (d.bytes[i] as usize + 1, d.u16s[i] as u32)).collect();
    bench.read("knapsack", || knapsack(&items, opaque(600)));
    let distance = from_fn(|i| from_fn(|j| d.u16s[32 * i + j] as u32));
    bench.write("shortest_paths", distance, shortest_paths);
    let rows: Vec<_> = d.i32s.chunks_exact(101).map(<[_]>::to_vec).collect();
    bench.read("column_sums", || column_sums(&rows));
    let square: Vec<_> = d.f64s.chunks_exact(24).take(24).map(<[_]>::to_vec).collect();
    bench.write("nested_product", square.clone(), |c| nested_product(c, &square, &square));
    bench.read("histogram", || histogram(&d.bytes));
    bench.write("summed_areas", d.u32s.clone(), |it| summed_areas(it, &d.bytes, opaque(100)));
    bench.write("mirror_rows", d.u32s.clone(), |it| mirror_rows(it, opaque(75)));
    bench.write("checkerboard", d.u32s.clone(), |it| checkerboard(it, opaque(100)));
    bench.write("relax", d.f64s.clone(), |next| relax(next, &d.f64s, opaque(60)));
    let matrix: [[f32; 24]; 24] = from_fn(|i| from_fn(|j| d.f32s[24 * i + j]));
    bench.write("eliminate", matrix, |it| {
        *it = matrix;
        eliminate(it)
    });
    bench.read("count_inversions", || count_inversions(&d.u16s[..200]));
    let cell = |byte: u8| (byte > 4).then_some(byte);
    let board: Vec<_> = d.bytes.chunks_exact(10).map(|row| from_fn(|i| cell(row[i]))).collect();
    bench.read("full_rows", || full_rows(&board));
    bench.read("interleave", || interleave(&d.i16s[..2000], &d.i16s[2000..]));
    bench.read("convolve", || convolve(&d.i32s[..500], &d.i32s[500..516]));
}
