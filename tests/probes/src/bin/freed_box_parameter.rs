//! A value that was moved out of a `Box` parameter keeps its bytes when the box's memory is used
//! again, even if the allocator frees it without looking at its address.

use std::alloc::{GlobalAlloc, Layout, System};
use std::hint::black_box;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

type Block = [u64; 64];

static mut BLOCKS: [Block; 16] = [[0; 64]; 16];
static NEXT: AtomicUsize = AtomicUsize::new(0);

/// Hands out blocks in order. This program frees them in the opposite order.
struct Arena;

unsafe impl GlobalAlloc for Arena {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if layout != Layout::new::<Block>() {
            return unsafe { System.alloc(layout) };
        }
        (&raw mut BLOCKS).cast::<Block>().wrapping_add(NEXT.fetch_add(1, Relaxed)).cast()
    }

    unsafe fn dealloc(&self, address: *mut u8, layout: Layout) {
        if layout != Layout::new::<Block>() {
            unsafe { System.dealloc(address, layout) }
        } else {
            NEXT.fetch_sub(1, Relaxed);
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

fn main() {
    assert_eq!(read_after_free(black_box(Box::new([1; 64])), black_box(3)), 1);
    let mut copy = [0; 64];
    copy_after_free(black_box(Box::new([1; 64])), black_box(&mut copy));
    assert_eq!(copy, [1; 64]);
    println!("ok freed_box_parameter");
}
