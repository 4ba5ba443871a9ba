//! Textbook algorithms: searches, sorts, graphs, dynamic programming and number theory.

use crate::harness::Bench;
use crate::inputs::{opaque, Inputs, N};

#[inline(never)]
fn position_of(values: &[u32], wanted: u32) -> Option<usize> {
    values.iter().position(|&v| v == wanted)
}

#[inline(never)]
fn any_above(values: &[f32], limit: f32) -> bool {
    values.iter().any(|&v| v > limit)
}

#[inline(never)]
fn is_palindrome(bytes: &[u8]) -> bool {
    bytes.iter().zip(bytes.iter().rev()).all(|(a, b)| a == b)
}

#[inline(never)]
fn lower_bound(sorted: &[u32], key: u32) -> usize {
    let (mut low, mut high) = (0, sorted.len());
    while low < high {
        let middle = low + (high - low) / 2;
        if sorted[middle] < key {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    low
}

#[inline(never)]
fn partition(values: &mut [i32], pivot: i32) -> usize {
    let mut boundary = 0;
    for i in 0..values.len() {
        if values[i] < pivot {
            values.swap(i, boundary);
            boundary += 1;
        }
    }
    boundary
}

#[inline(never)]
fn selection_sort(values: &mut [u16]) {
    for i in 0..values.len() {
        let mut least = i;
        for j in i + 1..values.len() {
            if values[j] < values[least] {
                least = j;
            }
        }
        values.swap(i, least);
    }
}

#[inline(never)]
fn counting_sort(out: &mut [u8], bytes: &[u8]) {
    let mut starts = [0usize; 257];
    for &byte in bytes {
        starts[byte as usize + 1] += 1;
    }
    for i in 1..257 {
        starts[i] += starts[i - 1];
    }
    for &byte in bytes {
        out[starts[byte as usize]] = byte;
        starts[byte as usize] += 1;
    }
}

#[inline(never)]
fn heapify(heap: &mut [u32]) {
    for start in (0..heap.len() / 2).rev() {
        let mut at = start;
        loop {
            let mut child = 2 * at + 1;
            if child >= heap.len() {
                break;
            }
            if child + 1 < heap.len() && heap[child + 1] > heap[child] {
                child += 1;
            }
            if heap[at] >= heap[child] {
                break;
            }
            heap.swap(at, child);
            at = child;
        }
    }
}

#[inline(never)]
fn count_components(edges: &[(u16, u16)], nodes: usize) -> usize {
    fn root(parents: &mut [usize], mut x: usize) -> usize {
        while parents[x] != x {
            parents[x] = parents[parents[x]];
            x = parents[x];
        }
        x
    }
    let mut parents: Vec<usize> = (0..nodes).collect();
    for &(a, b) in edges {
        let (a, b) = (root(&mut parents, a.into()), root(&mut parents, b.into()));
        parents[a] = b;
    }
    parents.iter().enumerate().filter(|&(i, &parent)| i == parent).count()
}

#[inline(never)]
fn distances(neighbours: &[Vec<u32>]) -> Vec<Option<u32>> {
    let mut found = vec![None; neighbours.len()];
    let mut queue = std::collections::VecDeque::from([(0u32, 0u32)]);
    while let Some((node, steps)) = queue.pop_front() {
        for &next in &neighbours[node as usize] {
            if found[next as usize].is_none() {
                found[next as usize] = Some(steps + 1);
                queue.push_back((next, steps + 1));
            }
        }
    }
    found
}

#[inline(never)]
fn common_subsequence(a: &[u8], b: &[u8]) -> u16 {
    let mut table = vec![vec![0u16; b.len() + 1]; a.len() + 1];
    for i in 1..=a.len() {
        for j in 1..=b.len() {
            table[i][j] = if a[i - 1] == b[j - 1] {
                table[i - 1][j - 1] + 1
            } else {
                table[i - 1][j].max(table[i][j - 1])
            };
        }
    }
    table[a.len()][b.len()]
}

#[inline(never)]
fn ways_to_pay(coins: &[usize], amount: usize) -> u64 {
    let mut ways = vec![0u64; amount + 1];
    ways[0] = 1;
    for &coin in coins {
        for sum in coin..=amount {
            ways[sum] = (ways[sum] + ways[sum - coin]) % 1_000_000_007;
        }
    }
    ways[amount]
}

#[inline(never)]
fn best_profit(prices: &[u32]) -> u32 {
    let (mut lowest, mut best) = (u32::MAX, 0);
    for &price in prices {
        lowest = lowest.min(price);
        best = best.max(price - lowest);
    }
    best
}

#[inline(never)]
fn gcd_of_pairs(values: &[u32]) -> u64 {
    let gcd = |mut a: u32, mut b: u32| {
        while b != 0 {
            (a, b) = (b, a % b);
        }
        a
    };
    values.chunks_exact(2).map(|pair| u64::from(gcd(pair[0], pair[1]))).sum()
}

#[inline(never)]
fn count_primes(limit: u32) -> usize {
    (2..limit).filter(|&n| (2..).take_while(|d| d * d <= n).all(|d| n % d != 0)).count()
}

#[inline(never)]
fn pascal_row(n: usize) -> Vec<u64> {
    let mut row = vec![0u64; n + 1];
    row[0] = 1;
    for i in 1..=n {
        for j in (1..=i).rev() {
            row[j] = row[j].wrapping_add(row[j - 1]);
        }
    }
    row
}

#[inline(never)]
fn fenwick_sums(tree: &[i64], ends: &[u16]) -> i64 {
    let mut total = 0i64;
    for &end in ends {
        let mut at = end as usize % tree.len();
        while at > 0 {
            total = total.wrapping_add(tree[at]);
            at &= at - 1;
        }
    }
    total
}

#[inline(never)]
fn majority(values: &[u8]) -> Option<u8> {
    let (mut leader, mut lead) = (None, 0u32);
    for &value in values {
        if lead == 0 {
            leader = Some(value);
        }
        lead = if leader == Some(value) { lead + 1 } else { lead - 1 };
    }
    leader
}

#[inline(never)]
fn count_shared(a: &[u32], b: &[u32]) -> usize {
    let (mut i, mut j, mut shared) = (0, 0, 0);
    while i < a.len() && j < b.len() {
        match a[i].cmp(&b[j]) {
            std::cmp::Ordering::Less => i += 1,
            std::cmp::Ordering::Greater => j += 1,
            std::cmp::Ordering::Equal => {
                shared += 1;
                i += 1;
                j += 1;
            }
        }
    }
    shared
}

#[inline(never)]
fn best_window(values: &[i16], width: usize) -> Option<i32> {
    values.windows(width).map(|window| window.iter().map(|&v| i32::from(v)).sum()).max()
}

#[inline(never)]
fn queens(size: u32, columns: u32, left: u32, right: u32) -> u32 {
    let all = (1 << size) - 1;
    if columns == all {
        return 1;
    }
    let (mut free, mut count) = (all & !(columns | left | right), 0);
    while free != 0 {
        let bit = free & free.wrapping_neg();
        free ^= bit;
        count += queens(size, columns | bit, (left | bit) << 1, (right | bit) >> 1);
    }
    count
}

#[inline(never)]
fn valid_sudoku(grid: &[[u8; 9]; 9]) -> bool {
    let (mut rows, mut columns, mut boxes) = ([0u16; 9], [0u16; 9], [0u16; 9]);
    for (y, row) in grid.iter().enumerate() {
        for (x, &digit) in row.iter().enumerate() {
            let (bit, square) = (1 << digit, y / 3 * 3 + x / 3);
            if (rows[y] | columns[x] | boxes[square]) & bit != 0 {
                return false;
            }
            rows[y] |= bit;
            columns[x] |= bit;
            boxes[square] |= bit;
        }
    }
    true
}

#[inline(never)]
fn runge_kutta(mut y: [f64; 3], step: f64, steps: u32) -> [f64; 3] {
    let slope = |[x, y, z]: [f64; 3]| [10.0 * (y - x), x * (28.0 - z) - y, x * y - 2.5 * z];
    let along = |y: [f64; 3], k: [f64; 3], h: f64| std::array::from_fn(|i| y[i] + h * k[i]);
    for _ in 0..steps {
        let k1 = slope(y);
        let k2 = slope(along(y, k1, step / 2.0));
        let k3 = slope(along(y, k2, step / 2.0));
        let k4 = slope(along(y, k3, step));
        for i in 0..3 {
            y[i] += step / 6.0 * (k1[i] + 2.0 * k2[i] + 2.0 * k3[i] + k4[i]);
        }
    }
    y
}

#[inline(never)]
fn butterflies(values: &mut [f32]) {
    let mut half = 1;
    while half < values.len() {
        for block in values.chunks_exact_mut(2 * half) {
            let (low, high) = block.split_at_mut(half);
            for (a, b) in low.iter_mut().zip(high) {
                (*a, *b) = ((*a + *b) * 0.707, (*a - *b) * 0.707);
            }
        }
        half *= 2;
    }
}

#[inline(never)]
fn nearest_centres(labels: &mut [u8], points: &[[f32; 2]], centres: &[[f32; 2]]) {
    for (label, point) in labels.iter_mut().zip(points) {
        let mut best = (f32::INFINITY, 0);
        for (at, centre) in centres.iter().enumerate() {
            let distance = (point[0] - centre[0]).powi(2) + (point[1] - centre[1]).powi(2);
            if distance < best.0 {
                best = (distance, at);
            }
        }
        *label = best.1 as u8;
    }
}

#[inline(never)]
fn sparse_product(out: &mut [f64], starts: &[usize], entries: &[(u32, f64)], x: &[f64]) {
    for (out, row) in out.iter_mut().zip(starts.windows(2)) {
        *out = entries[row[0]..row[1]].iter().map(|&(at, value)| value * x[at as usize]).sum();
    }
}

pub fn run(bench: &Bench, d: &Inputs) {
    bench.read("position_of", || position_of(&d.u32s, d.u32s[3000]));
    bench.read("any_above", || any_above(&d.f32s, opaque(1.5)));
    let mirrored: Vec<u8> =
        d.bytes[..300].iter().chain(d.bytes[..300].iter().rev()).copied().collect();
    bench.read("is_palindrome", || is_palindrome(&mirrored));
    bench.read("lower_bound", || d.each_row(|row| lower_bound(&d.sorted, d.u32s[row.start])));
    bench.read("partition", || partition(&mut d.i32s.clone(), opaque(0)));
    bench.write("selection_sort", vec![0; 100], |it| {
        it.copy_from_slice(&d.u16s[..100]);
        selection_sort(it)
    });
    bench.write("counting_sort", vec![0; N], |it| counting_sort(it, &d.bytes));
    bench.write("heapify", vec![0; N], |it| {
        it.copy_from_slice(&d.u32s);
        heapify(it)
    });
    let edges: Vec<_> = d.u16s.chunks_exact(2).map(|it| (it[0] % 2000, it[1] % 2000)).collect();
    bench.read("count_components", || count_components(&edges, opaque(2000)));
    let neighbours: Vec<Vec<u32>> =
        d.u32s.chunks_exact(4).map(|it| it.iter().map(|v| v % 1000).collect()).collect();
    bench.read("distances", || distances(&neighbours));
    let text = d.text.as_bytes();
    bench.read("common_subsequence", || common_subsequence(&text[..50], &text[200..280]));
    bench.read("ways_to_pay", || ways_to_pay(opaque(&[1, 2, 5, 10, 20, 50]), opaque(500)));
    bench.read("best_profit", || best_profit(&d.u32s));
    bench.read("gcd_of_pairs", || gcd_of_pairs(&d.u32s[..200]));
    bench.read("count_primes", || count_primes(opaque(1000)));
    bench.read("pascal_row", || pascal_row(opaque(100)));
    bench.read("fenwick_sums", || fenwick_sums(&d.i64s, &d.u16s[..500]));
    let votes = d.choices(&[1, 1, 1, 2, 3]);
    bench.read("majority", || majority(&votes));
    let thirds: Vec<u32> = d.sorted.iter().step_by(3).copied().collect();
    bench.read("count_shared", || count_shared(&d.sorted, &thirds));
    bench.read("best_window", || best_window(&d.i16s[..500], opaque(24)));
    bench.read("queens", || queens(opaque(7), opaque(0), opaque(0), opaque(0)));
    let grid = std::array::from_fn(|y| std::array::from_fn(|x| ((y * 3 + y / 3 + x) % 9) as u8));
    bench.read("valid_sudoku", || valid_sudoku(opaque(&grid)));
    bench.read("runge_kutta", || runge_kutta(opaque([1.0; 3]), opaque(0.01), opaque(100)));
    bench.write("butterflies", vec![0.0; 512], |it| {
        it.copy_from_slice(&d.f32s[..512]);
        butterflies(it)
    });
    let points = d.f32s.as_chunks().0;
    bench.write("nearest_centres", vec![0; 300], |it| {
        nearest_centres(it, points, &points[900..908])
    });
    let starts: Vec<usize> = (0..400).map(|row| row * 9 + row % 4).collect();
    let entries: Vec<_> = d.u32s.iter().zip(&d.f64s).map(|(at, &v)| (at % 4000, v)).collect();
    bench.write("sparse_product", vec![0.0; 399], |it| {
        sparse_product(it, &starts, &entries, &d.f64s)
    });
}
