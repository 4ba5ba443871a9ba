//! Puts each kernel's data at the start of a page. Otherwise two programs have it at different
//! places, and a loop may take half as long again if its vectors straddle the lines of the cache.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

const PAGE: usize = 4096;

/// What a kernel allocates itself goes where the C library likes.
static IS_TIMING: AtomicBool = AtomicBool::new(false);

pub fn while_timing<R>(work: impl FnOnce() -> R) -> R {
    IS_TIMING.store(true, Relaxed);
    let result = work();
    IS_TIMING.store(false, Relaxed);
    result
}

struct OnPages;

#[global_allocator]
static ALLOCATOR: OnPages = OnPages;

// SAFETY: `System` is the C library's allocator, which frees and resizes a block of any alignment.
unsafe impl GlobalAlloc for OnPages {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        match layout.align_to(PAGE) {
            Ok(aligned) if !IS_TIMING.load(Relaxed) && layout.size() >= 64 => System.alloc(aligned),
            _ => System.alloc(layout),
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        System.dealloc(block, layout)
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        if IS_TIMING.load(Relaxed) {
            return System.realloc(block, layout, size);
        }
        let new = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
        if !new.is_null() {
            new.copy_from_nonoverlapping(block, size.min(layout.size()));
            self.dealloc(block, layout);
        }
        new
    }
}
