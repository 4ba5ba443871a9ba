//! A heap that only grows, in the room that `link.x` leaves for it.

use core::alloc::{GlobalAlloc, Layout};
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

unsafe extern "C" {
    static mut heap_start: u8;
    static mut heap_end: u8;
}

struct Heap {
    used: AtomicUsize,
}

#[global_allocator]
static HEAP: Heap = Heap { used: AtomicUsize::new(0) };

// SAFETY: there is one core and no interrupt allocates, so no two blocks overlap.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let (start, end) = (&raw mut heap_start, &raw mut heap_end);
        let block = (start.addr() + self.used.load(Relaxed)).next_multiple_of(layout.align());
        if layout.size() > end.addr().saturating_sub(block) {
            return core::ptr::null_mut();
        }
        self.used.store(block + layout.size() - start.addr(), Relaxed);
        start.with_addr(block)
    }

    unsafe fn dealloc(&self, _: *mut u8, _: Layout) {}
}
