//! What the debugger tests look at. They find lines by the comments at their ends.

mod sums;
mod values;

use std::hint::black_box;

fn main() {
    if std::env::args().len() > 1 {
        outer(black_box(0)); // main calls
    }
    values::all(black_box(7));
    let total = control(black_box(3));
    println!("{total} {} {}", outer(black_box(2)), sums::all(black_box(5)));
}

fn control(count: u32) -> u32 {
    let mut total = 0;
    let mut index = 0;
    loop {
        index += 1;
        if index == 2 {
            continue;
        }
        if index > count {
            break;
        }
        let doubled = double(index); // doubles
        total += match doubled {
            2 => 10,
            _ => doubled,
        };
    }
    total
}

fn double(value: u32) -> u32 {
    let twice = value * 2;
    twice + black_box(0)
}

#[inline(never)]
fn outer(divisor: u64) -> u64 {
    middle(divisor) + 1 // outer calls
}

#[inline(always)]
fn middle(divisor: u64) -> u64 {
    black_box(inner(divisor)) + 2 // middle calls
}

#[inline(always)]
fn inner(divisor: u64) -> u64 {
    leaf(divisor) ^ 3 // inner calls
}

#[inline(never)]
fn leaf(divisor: u64) -> u64 {
    100 / divisor // leaf divides
}
