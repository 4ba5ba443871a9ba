//! A `Box` parameter is neither read nor written once its memory is used again, even if the allocator
//! frees it without looking at its address.

use std::alloc::{GlobalAlloc, Layout, System};
use std::hint::black_box;
use std::mem::ManuallyDrop;

type Block = [u64; 64];

static mut BLOCKS: [Block; 16] = [[0; 64]; 16];
static mut NEXT: usize = 0;

/// Hands out blocks in order. This program frees them in the opposite order.
struct Arena;

unsafe impl GlobalAlloc for Arena {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if layout != Layout::new::<Block>() {
            return unsafe { System.alloc(layout) };
        }
        unsafe {
            NEXT += 1;
            (&raw mut BLOCKS).cast::<Block>().add(NEXT - 1).cast()
        }
    }

    unsafe fn dealloc(&self, address: *mut u8, layout: Layout) {
        if layout != Layout::new::<Block>() {
            unsafe { System.dealloc(address, layout) }
        } else {
            unsafe { NEXT -= 1 }
        }
    }
}

#[global_allocator]
static ARENA: Arena = Arena;

#[inline(never)]
fn allocate_again() {
    black_box(Box::new([9u64; 64]));
}

#[inline(never)]
fn read_after_free(boxed: Box<Block>, index: usize) -> u64 {
    let block = *{ boxed };
    allocate_again();
    block[index % 64]
}

#[inline(never)]
fn copy_after_free(boxed: Box<Block>, to: &mut Block) {
    let block = *{ boxed };
    allocate_again();
    *to = block;
    // Unrolling this has the function simplified once more.
    for at in 0..2 {
        black_box(at);
    }
}

/// The sum could stay in a register until the loop ends.
#[inline(never)]
fn count_then_replace(first: Box<Block>, terms: &[u64]) -> Option<Box<Block>> {
    let (mut first, mut second) = (ManuallyDrop::new(first), None);
    first[0] = 0;
    for &term in terms {
        if second.is_none() {
            first[0] += term;
            if term == 0 {
                unsafe { ManuallyDrop::drop(&mut first) };
                std::mem::forget(second.replace(Box::new([0; 64])));
            }
        }
    }
    second
}

fn main() {
    let second = count_then_replace(black_box(Box::new([1; 64])), black_box(&[3, 4, 0, 5]));
    assert_eq!(second.map(|block| block[0]), Some(0));
    assert_eq!(read_after_free(black_box(Box::new([1; 64])), black_box(3)), 1);
    let mut copy = [0; 64];
    copy_after_free(black_box(Box::new([1; 64])), black_box(&mut copy));
    assert_eq!(copy, [1; 64]);
    println!("ok freed_box_parameter");
}
