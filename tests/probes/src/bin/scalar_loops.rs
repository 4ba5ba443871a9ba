//! Switches that become tables, and loops that become formulas or keep memory in registers, give
//! what the plain computation gives.

use std::cmp::Ordering;
use std::hint::black_box;
use std::panic::{AssertUnwindSafe, catch_unwind};

#[inline(never)]
fn name(n: i8) -> (&'static str, f64, i64, u8) {
    let (text, float, number, function): (_, _, _, fn(u8) -> u8) = match n {
        -2 => ("two below", -0.0, -300, u8::reverse_bits),
        -1 => ("one below", 0.5, 7, u8::swap_bytes),
        1 => ("one", f64::MAX, -1, u8::reverse_bits),
        3 => ("three", 3.0, 300, u8::swap_bytes),
        _ => ("", 1.0, 0, u8::swap_bytes),
    };
    (text, float, number, function(black_box(1)))
}

#[inline(never)]
fn is_space(c: u32) -> bool {
    c == 32 || c == 9 || c == 10 || c == 13
}

#[inline(never)]
fn squares(first: u32, last: u32) -> u64 {
    let mut total = 0u64;
    for i in first..=last {
        total = total.wrapping_add(u64::from(i) * u64::from(i));
    }
    total
}

#[inline(never)]
fn add_up(total: &mut u32, values: &[u32], count: usize) {
    for i in 0..count {
        *total += values[i];
    }
}

#[inline(never)]
fn prefix_sums(values: &mut [u32]) {
    for i in 1..values.len() {
        values[i] += values[i - 1];
    }
}

#[inline(never)]
fn last_greatest(values: &[f32]) -> Option<&f32> {
    values.iter().max_by(|a, b| a.partial_cmp(b).unwrap_or(Ordering::Less))
}

fn main() {
    let all = (i8::MIN..=i8::MAX).map(|n| name(black_box(n))).filter(|row| !row.0.is_empty());
    let rows: Vec<_> = all.collect();
    assert_eq!(rows[..2], [("two below", -0.0, -300, 128), ("one below", 0.5, 7, 1)]);
    assert_eq!(rows[2..], [("one", f64::MAX, -1, 128), ("three", 3.0, 300, 1)]);
    assert!((0..200).filter(|&c| is_space(black_box(c))).eq([9, 10, 13, 32]));

    for (first, last) in black_box([(1, 10), (5, 4), (7, 7), (u32::MAX - 1000, u32::MAX)]) {
        let each = (u64::from(first)..u64::from(last) + 1).map(|i| black_box(i * i));
        assert_eq!(squares(first, last), each.fold(0, u64::wrapping_add));
    }

    // What was added before a panic must have been stored.
    std::panic::set_hook(Box::new(|_| {}));
    let mut total = 100;
    let adding = || add_up(black_box(&mut total), black_box(&[1, 2, 3]), black_box(9));
    let has_panicked = catch_unwind(AssertUnwindSafe(adding)).is_err();
    drop(std::panic::take_hook());
    assert!(has_panicked && total == 106);

    for length in 0..12 {
        let mut values = vec![2; length];
        prefix_sums(black_box(&mut values));
        assert!(values.into_iter().eq((1..=length as u32).map(|i| 2 * i)));
    }
    let floats = black_box([1.0, 7.0, 2.0, 7.0, 3.0]);
    assert!(std::ptr::eq(last_greatest(black_box(&floats)).unwrap(), &floats[3]));
    assert_eq!((black_box(2.0f64).powi(-3), black_box(3.0f32).powi(5)), (0.125, 243.0));
    println!("ok scalar_loops");
}
