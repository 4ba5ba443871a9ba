//! The last iterations of a loop with a constant count still wait for what earlier ones have stored.

use std::hint::black_box;

#[inline(never)]
fn chain<const DISTANCE: usize, const TRIPS: usize>(values: &mut [u32; 128]) {
    for i in 0..TRIPS {
        values[i + DISTANCE] = values[i] + 1;
    }
}

fn check<const DISTANCE: usize, const TRIPS: usize>() {
    let mut values = [0; 128];
    chain::<DISTANCE, TRIPS>(black_box(&mut values));
    for (i, &value) in values[..TRIPS + DISTANCE].iter().enumerate() {
        assert_eq!(value as usize, i / DISTANCE, "at {i}, for {DISTANCE} and {TRIPS}");
    }
}

fn main() {
    check::<2, 100>();
    check::<2, 110>();
    check::<3, 70>();
    check::<4, 95>();
    check::<5, 123>();
    println!("ok known_remainders");
}
