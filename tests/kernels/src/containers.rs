//! Vectors, queues, tables and enums, as an application keeps its data in them.

use crate::harness::Bench;
use crate::inputs::{opaque, Inputs, N};
use std::collections::{BTreeSet, BinaryHeap, VecDeque};

#[derive(Clone, Copy, Debug)]
struct Order {
    id: u64,
    price: f64,
    quantity: u32,
    shipped: bool,
    region: u8,
}

#[inline(never)]
fn find_order(orders: &[Order], id: u64) -> Option<&Order> {
    orders.iter().find(|order| order.id == id)
}

#[inline(never)]
fn totals_by_region(orders: &[Order]) -> [f64; 8] {
    let mut totals = [0.0; 8];
    for order in orders.iter().filter(|order| order.shipped) {
        totals[usize::from(order.region % 8)] += order.price * f64::from(order.quantity);
    }
    totals
}

#[inline(never)]
fn dearest(orders: &[Order]) -> Option<u64> {
    orders.iter().max_by(|a, b| a.price.total_cmp(&b.price)).map(|order| order.id)
}

#[inline(never)]
fn by_shipping(orders: &[Order]) -> (Vec<Order>, Vec<Order>) {
    orders.iter().partition(|order| order.shipped)
}

#[inline(never)]
fn sort_by_quantity(orders: &[Order]) -> Vec<Order> {
    let mut sorted = orders.to_vec();
    sorted.sort_unstable_by_key(|order| (order.region, order.quantity));
    sorted
}

#[inline(never)]
fn smallest_ten(values: &[u32]) -> Vec<u32> {
    let mut heap = BinaryHeap::new();
    for &value in values {
        heap.push(value);
        if heap.len() > 10 {
            heap.pop();
        }
    }
    heap.into_sorted_vec()
}

#[inline(never)]
fn window_maxima(values: &[i32], width: usize) -> Vec<i32> {
    let (mut candidates, mut maxima) = (VecDeque::<usize>::new(), Vec::new());
    for (at, &value) in values.iter().enumerate() {
        while candidates.back().is_some_and(|&last| values[last] <= value) {
            candidates.pop_back();
        }
        candidates.push_back(at);
        if candidates[0] + width <= at {
            candidates.pop_front();
        }
        maxima.push(values[candidates[0]]);
    }
    maxima
}

#[inline(never)]
fn count_members(set: &BTreeSet<u16>, keys: &[u16]) -> usize {
    keys.iter().filter(|key| set.contains(key)).count()
}

#[inline(never)]
fn count_distinct(keys: &[u32]) -> usize {
    let (mut slots, mut count) = (vec![None; 2048], 0);
    for &key in keys {
        let mut at = (key.wrapping_mul(0x9e37_79b9) >> 21) as usize;
        while slots[at].is_some_and(|other| other != key) {
            at = (at + 1) % slots.len();
        }
        count += usize::from(slots[at].replace(key).is_none());
    }
    count
}

#[derive(Debug)]
struct Ring {
    samples: [f32; 64],
    next: usize,
    total: f32,
}

#[inline(never)]
fn moving_average(ring: &mut Ring, out: &mut [f32], input: &[f32]) {
    for (out, &sample) in out.iter_mut().zip(input) {
        ring.total += sample - ring.samples[ring.next];
        ring.samples[ring.next] = sample;
        ring.next = (ring.next + 1) % ring.samples.len();
        *out = ring.total / 64.0;
    }
}

#[inline(never)]
fn set_members(words: &[u64]) -> Vec<u32> {
    let mut members = Vec::new();
    for (at, &(mut word)) in words.iter().enumerate() {
        while word != 0 {
            members.push(at as u32 * 64 + word.trailing_zeros());
            word &= word - 1;
        }
    }
    members
}

#[inline(never)]
fn fill_gaps(readings: &mut [Option<i16>], gaps: &[Option<i16>]) {
    let mut last = None;
    for (reading, &gap) in readings.iter_mut().zip(gaps) {
        last = gap.or(last);
        *reading = last;
    }
}

#[inline(never)]
fn narrow_all(values: &[i64]) -> Result<Vec<i32>, std::num::TryFromIntError> {
    values.iter().map(|&v| i32::try_from(v >> 33)).collect()
}

#[inline(never)]
fn flatten_rows(rows: &[Vec<u16>]) -> u64 {
    rows.iter().flatten().map(|&v| u64::from(v)).sum()
}

#[inline(never)]
fn chunk_peaks(values: &[u16], size: usize) -> Vec<u16> {
    values.chunks(size).map(|chunk| chunk.iter().copied().max().unwrap_or(0)).collect()
}

#[inline(never)]
fn balances(changes: &[i16]) -> Vec<i64> {
    let step = |balance: &mut i64, &change: &i16| {
        *balance += i64::from(change);
        Some(*balance)
    };
    changes.iter().scan(0, step).collect()
}

#[inline(never)]
fn move_to_front(recent: &mut [u8; 32], keys: &[u8]) -> usize {
    let mut hits = 0;
    for &key in keys {
        let at = recent.iter().position(|&it| it == key % 48);
        hits += usize::from(at.is_some());
        recent[..=at.unwrap_or(31)].rotate_right(1);
        recent[0] = key % 48;
    }
    hits
}

#[derive(Clone, Copy)]
enum Event {
    Deposit(u32),
    Withdraw(u32),
    Interest(f32),
    Reset,
}

#[inline(never)]
fn replay(events: &[Event]) -> i64 {
    events.iter().fold(0, |balance, event| match *event {
        Event::Deposit(amount) => balance + i64::from(amount),
        Event::Withdraw(amount) if i64::from(amount) <= balance => balance - i64::from(amount),
        Event::Withdraw(_) => balance,
        Event::Interest(rate) => balance + (balance as f32 * rate) as i64,
        Event::Reset => 0,
    })
}

enum Expression {
    Number(i64),
    Sum(Box<Expression>, Box<Expression>),
    Product(Box<Expression>, Box<Expression>),
    Negative(Box<Expression>),
}

#[inline(never)]
fn evaluate(expression: &Expression) -> i64 {
    match expression {
        Expression::Number(value) => *value,
        Expression::Sum(a, b) => evaluate(a).wrapping_add(evaluate(b)),
        Expression::Product(a, b) => evaluate(a).wrapping_mul(evaluate(b)),
        Expression::Negative(a) => evaluate(a).wrapping_neg(),
    }
}

fn expression(values: &[i64]) -> Box<Expression> {
    let (left, right) = values.split_at(values.len() / 2);
    Box::new(match (left.is_empty(), right[0] & 7) {
        (true, _) => Expression::Number(right[0]),
        (_, 0..4) => Expression::Sum(expression(left), expression(right)),
        (_, 4..7) => Expression::Product(expression(left), expression(right)),
        _ => Expression::Negative(expression(right)),
    })
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Version {
    major: u16,
    minor: u16,
    patch: u16,
}

#[inline(never)]
fn count_newer(versions: &[Version], than: Version) -> usize {
    versions.iter().filter(|&&version| version > than).count()
}

#[inline(never)]
fn keyword_kinds(words: &[&str]) -> u32 {
    let kind = |word: &&str| match *word {
        "the" | "a" => 1,
        "and" | "with" => 2,
        "of" | "in" | "over" => 3,
        "temperature" => 4,
        _ => 0,
    };
    words.iter().map(kind).sum()
}

#[inline(never)]
fn scratch_medians(out: &mut [u8], bytes: &[u8]) {
    for (out, window) in out.iter_mut().zip(bytes.windows(3)) {
        let scratch = vec![window[0].min(window[1]), window[0].max(window[1]), window[2]];
        *out = scratch[0].max(scratch[1].min(scratch[2]));
    }
}

#[inline(never)]
fn count_inside(polygon: &[[f32; 2]], points: &[[f32; 2]]) -> usize {
    let is_inside = |&&[x, y]: &&[f32; 2]| {
        let sides = polygon.iter().zip(polygon.iter().cycle().skip(1));
        sides.fold(false, |inside, (a, b)| {
            let crosses = (a[1] > y) != (b[1] > y);
            inside ^ (crosses && x < (b[0] - a[0]) * (y - a[1]) / (b[1] - a[1]) + a[0])
        })
    };
    points.iter().filter(is_inside).count()
}

#[inline(never)]
fn draw_line(canvas: &mut [[u8; 64]; 64], [mut x, mut y]: [i32; 2], [to_x, to_y]: [i32; 2]) {
    let (dx, dy) = ((to_x - x).abs(), -(to_y - y).abs());
    let (step_x, step_y, mut error) = ((to_x - x).signum(), (to_y - y).signum(), dx + dy);
    while (x, y) != (to_x, to_y) {
        canvas[y as usize][x as usize] ^= 1;
        let doubled = 2 * error;
        if doubled >= dy {
            (error, x) = (error + dy, x + step_x);
        }
        if doubled <= dx {
            (error, y) = (error + dx, y + step_y);
        }
    }
}

pub fn run(bench: &Bench, d: &Inputs) {
    let order = |at: usize| Order {
        id: d.u64s[at],
        price: d.f64s[at].abs() * 100.0,
        quantity: d.u32s[at] % 1000,
        shipped: d.bytes[at] > 60,
        region: d.pixels[at],
    };
    let orders: Vec<Order> = (0..1000).map(order).collect();
    bench.read("find_order", || find_order(&orders, d.u64s[900]));
    bench.read("totals_by_region", || totals_by_region(&orders));
    bench.read("dearest", || dearest(&orders));
    bench.read("by_shipping", || by_shipping(&orders));
    bench.read("sort_by_quantity", || sort_by_quantity(&orders[..300]));
    bench.read("smallest_ten", || smallest_ten(&d.u32s[..500]));
    bench.read("window_maxima", || window_maxima(&d.i32s[..1000], opaque(16)));
    let set = d.u16s[..1000].iter().copied().collect();
    bench.read("count_members", || count_members(&set, &d.u16s[800..1200]));
    bench.read("count_distinct", || count_distinct(&d.u32s[..1000]));
    let ring = Ring { samples: [0.0; 64], next: 0, total: 0.0 };
    bench.write("moving_average", (ring, vec![0.0; N]), |it| {
        moving_average(&mut it.0, &mut it.1, &d.f32s)
    });
    bench.read("set_members", || set_members(&d.u64s[..64]));
    let gaps: Vec<_> = d.i16s.iter().map(|&v| (v % 5 != 0).then_some(v)).collect();
    bench.write("fill_gaps", vec![None; N], |it| fill_gaps(it, &gaps));
    bench.read("narrow_all", || narrow_all(&d.i64s));
    let rows = d.each_row(|row| d.u16s[row].to_vec());
    bench.read("flatten_rows", || flatten_rows(&rows));
    bench.read("chunk_peaks", || chunk_peaks(&d.u16s, opaque(50)));
    bench.read("balances", || balances(&d.i16s));
    bench.write("move_to_front", [0; 32], |it| move_to_front(it, &d.bytes[..300]));
    let event = |&v: &u32| match v % 16 {
        0..8 => Event::Deposit(v >> 20),
        8..13 => Event::Withdraw(v >> 20),
        13..15 => Event::Interest(0.01),
        _ => Event::Reset,
    };
    let events: Vec<Event> = d.u32s[..1000].iter().map(event).collect();
    bench.read("replay", || replay(&events));
    let tree = expression(&d.i64s[..1000]);
    bench.read("evaluate", || evaluate(&tree));
    let version = |it: &[u16]| Version { major: it[0] % 3, minor: it[1] % 5, patch: it[2] };
    let versions: Vec<Version> = d.u16s.chunks_exact(3).map(version).collect();
    bench.read("count_newer", || count_newer(&versions, versions[7]));
    let words: Vec<&str> = d.text.split_whitespace().collect();
    bench.read("keyword_kinds", || keyword_kinds(&words));
    bench.write("scratch_medians", vec![0; 1000], |it| scratch_medians(it, &d.bytes));
    let points = d.f32s.as_chunks().0;
    bench.read("count_inside", || count_inside(&points[..9], &points[100..300]));
    bench.write("draw_line", [[0; 64]; 64], |it| {
        for ends in d.bytes[..400].chunks_exact(4) {
            let [a, b, c, d] = [0, 1, 2, 3].map(|at| i32::from(ends[at] % 64));
            draw_line(it, [a, b], [c, d]);
        }
    });
}
