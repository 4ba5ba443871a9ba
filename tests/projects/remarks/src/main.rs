//! Each optimisation on real code, beside a near miss. `//+` starts a remark that its line must get,
//! and `//-` one that it must not.

use std::hint::black_box as opaque;

#[inline(never)]
fn sums(values: &[u32], floats: &[f32]) -> (u32, f32) {
    let (mut total, mut float_total) = (0u32, 0.0);
    for &value in values { //+ loop vectorised
        total = total.wrapping_add(value);
    }
    for &value in floats { //+ loop not vectorised: it accumulates floats
        float_total += value;
    }
    (total, float_total)
}

#[inline(never)]
fn column(matrix: &[u32], rows: usize, width: usize) -> u32 {
    let mut hash = 0u32;
    for row in 0..rows { //+ loop freed of bounds checks //+ loop given cheaper counters
        hash = hash.rotate_left(1) ^ matrix[row * width];
    }
    for row in 0..rows { //- freed of bounds checks //- cheaper counters
        hash = hash.rotate_left(1) ^ matrix[row * row];
    }
    hash
}

#[inline(never)]
fn switched(values: &mut [u32], divides: bool) {
    for value in values.iter_mut() { //+ loop unswitched
        if divides {
            *value = 600 / (*value | 1);
        }
    }
    for value in values.iter_mut() { //- unswitched
        if *value > 100 {
            *value = 600 / *value;
        }
    }
}

#[inline(never)]
fn unrolled(values: &[u32; 400]) -> u32 {
    let mut hash = 1u32;
    for &value in &values[..4] { //+ loop unrolled
        hash = hash.wrapping_mul(value | 1);
    }
    for &value in values { //- loop unrolled
        hash = hash.rotate_left(3) ^ value;
    }
    hash
}

#[inline(never)]
fn hoisted(scale: &&u32, values: &[u32], cell: &std::cell::Cell<u32>, other: &std::cell::Cell<u32>) -> u32 {
    let mut hash = 0u32;
    for &value in values { //+ loop rotated
        hash = hash.rotate_left(1) ^ value ^ **scale; //+ load hoisted
    }
    for &value in values {
        other.set(value ^ hash);
        hash = hash.rotate_left(1) ^ cell.get(); //+ load not hoisted
    }
    hash
}

#[inline(never)]
fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) } //+ recursion made a loop
}

#[inline(never)]
fn alternating(n: i64) -> i64 {
    if n == 0 { 0 } else { n - alternating(n - 1) } //- made a loop
}

trait Shape {
    fn area(&self, scale: u32) -> u32;
}

impl Shape for u32 {
    fn area(&self, scale: u32) -> u32 {
        self * self * scale
    }
}

#[inline(never)]
fn areas(side: u32, unknown: &dyn Shape) -> u32 {
    let known: &dyn Shape = &side;
    let first = known.area(2); //+ area` inlined
    first + unknown.area(3) //+ not inlined: the call is indirect
}

/// Too big to be inlined at two calls.
macro_rules! long {
    ($x:expr) => {{
        let mut x: u64 = $x;
        macro_rules! eight { () => { for _ in 0..8 { x = (x ^ x >> 29).wrapping_mul(0x9e37_79b9) + 1; x >>= 1; } } }
        eight!(); eight!(); eight!();
        x
    }};
}

fn one_return_point(x: u64) -> u64 {
    long!(x)
}

fn two_return_points(x: u64) -> u64 {
    long!(!x)
}

#[inline(never)]
fn contified(x: u64) -> u64 {
    let y = if x & 1 == 0 {
        one_return_point(opaque(x)) //+ merged with its other calls
    } else {
        one_return_point(x / 3)
    };
    opaque(y) ^ two_return_points(two_return_points(x)) //- merged //+ not inlined: its size is
}

struct Range(u64, u64);

fn by_fields(range: &Range) -> u64 {
    long!(range.0) ^ range.1
}

fn by_address(range: &Range) -> u64 {
    long!(opaque(range).0)
}

#[inline(never)]
fn scalarized(x: u64) -> u64 {
    let x = by_fields(&Range(by_fields(&Range(x, 1)), 2)); //+ given scalar arguments
    by_address(&Range(by_address(&Range(x, 1)), 2)) //- given scalar arguments
}

/// Resuming enters the loop in its middle.
async fn resumed(count: u32) -> u32 {
    let mut total = 0;
    for step in 0..count {
        total += std::future::ready(step).await;
    }
    total
}

fn main() {
    let mut values: [u32; 400] = std::array::from_fn(|at| (at * at % 251) as u32);
    let cells = [1, 2].map(std::cell::Cell::new);
    println!("{:?}", sums(opaque(&values), opaque(&[0.5; 37])));
    println!("{}", column(opaque(&values), opaque(20), opaque(19)));
    let overruns = std::panic::catch_unwind(|| column(opaque(&[0; 400]), opaque(20), opaque(22)));
    println!("{}", overruns.is_err());
    for divides in [false, true] {
        switched(opaque(&mut values), opaque(divides));
        println!("{}", unrolled(opaque(&values)));
    }
    println!("{}", hoisted(opaque(&&7), &values, opaque(&cells[0]), opaque(&cells[0])));
    println!("{} {}", gcd(opaque(1071), opaque(462)), alternating(opaque(9)));
    println!("{}", areas(opaque(3), opaque(&5u32)));
    println!("{} {} {}", contified(opaque(4)), contified(opaque(9)), scalarized(opaque(5)));
    let mut context = std::task::Context::from_waker(std::task::Waker::noop());
    println!("{:?}", opaque(std::pin::pin!(resumed(opaque(5)))).poll(&mut context));
}
