//! Allocations that never leave their function, and so may be made on the stack.

use std::hint::black_box;

#[inline(never)]
fn soil_the_stack() {
    black_box([0xa5u8; 1024]);
}

#[inline(never)]
fn zeroed(at: usize) -> u32 {
    let zeros = vec![0u32; 16];
    zeros[at & 15]
}

#[inline(never)]
fn counted(bytes: &[u8], at: usize) -> u8 {
    let mut counts = vec![0u8; 4];
    bytes.iter().for_each(|&byte| counts[usize::from(byte & 3)] += 1);
    counts[at & 3]
}

fn main() {
    for at in 0..16 {
        soil_the_stack();
        assert_eq!(zeroed(black_box(at)), 0);
        soil_the_stack();
        assert_eq!(counted(black_box(&[0, 1, 5, 9]), at), [1, 3, 0, 0][at & 3]);
    }
    println!("ok small_allocations");
}
