//! A `Box` parameter's bytes are not read from an arena that has been reset since. The arena's `dealloc`
//! does nothing, and its `realloc` reads the old block.

use std::alloc::{GlobalAlloc, Layout, System};
use std::hint::black_box;

type Block = [u64; 64];
type Half = [u64; 32];

static mut BLOCKS: [Block; 4] = [[0; 64]; 4];
static mut NEXT: usize = 0;

/// Only blocks come from the arena.
struct Arena;

unsafe impl GlobalAlloc for Arena {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        static mut HALF: Half = [0; 32];
        unsafe {
            if layout == Layout::new::<Half>() {
                return (&raw mut HALF).cast();
            } else if layout != Layout::new::<Block>() {
                return System.alloc(layout);
            }
            NEXT += 1;
            (&raw mut BLOCKS).cast::<Block>().add(NEXT - 1).cast()
        }
    }

    unsafe fn dealloc(&self, address: *mut u8, layout: Layout) {
        if layout != Layout::new::<Block>() && layout != Layout::new::<Half>() {
            unsafe { System.dealloc(address, layout) }
        }
    }
}

#[global_allocator]
static ARENA: Arena = Arena;

/// No block may be in use.
unsafe fn first_block(value: u64) -> Box<Block> {
    unsafe { NEXT = 0 };
    Box::new([value; 64])
}

#[inline(never)]
fn copy_after_free(boxed: Box<Block>, to: &mut Block) -> Box<Block> {
    let block = *{ boxed };
    let next = unsafe { first_block(0) };
    *to = block;
    next
}

#[inline(never)]
fn copy_after_shrinking(boxed: Box<Block>, to: &mut Half) -> Box<Block> {
    let (old, layout) = (Box::into_raw(boxed).cast(), Layout::new::<Block>());
    let half = unsafe { Box::from_raw(std::alloc::realloc(old, layout, size_of::<Half>()).cast()) };
    let next = unsafe { first_block(0) };
    *to = *half;
    next
}

fn main() {
    let (mut block, mut half) = ([9; 64], [9; 32]);
    drop(copy_after_free(black_box(unsafe { first_block(1) }), black_box(&mut block)));
    drop(copy_after_shrinking(black_box(unsafe { first_block(1) }), black_box(&mut half)));
    assert_eq!((block, half), ([1; 64], [1; 32]));
    println!("ok reset_arena");
}
