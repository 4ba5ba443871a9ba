//! A load that only one arm uses has an address that needs an operation which some CPUs lack.

use std::hint::black_box;

#[inline(never)]
fn bump(table: &mut [u32; 65], x: u64, adds: bool) -> u32 {
    let entry = &mut table[x.count_ones() as usize];
    let old = *entry;
    if adds {
        *entry = old + 1;
        black_box(old)
    } else {
        *entry = 0;
        0
    }
}

fn main() {
    let mut table = [7; 65];
    assert_eq!(bump(black_box(&mut table), black_box(0xff), black_box(true)), 7);
    assert_eq!(bump(black_box(&mut table), black_box(1), black_box(false)), 0);
    assert_eq!([table[8], table[1]], [8, 0]);
    println!("ok expanded_addresses");
}
