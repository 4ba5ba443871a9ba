// What generated programs need of a board: the same as `hosted.rs` gives them on Linux.
//
// Nothing unwinds here, and a compiler may lose any write that only a panic follows. So a panic
// undoes the whole of its `attempt`: `support.rs` puts memory and registers back as they were, and
// only the checksum tells how far the action came. To the compiler, `checkpoint` is an ordinary
// function, which returns once and knows beforehand whether the action would panic.

use super::{CASES, CHECKSUM, checksum_of, mix, note};
pub use alloc::{boxed::Box, vec, vec::Vec};
use core::alloc::{GlobalAlloc, Layout};
use core::mem::forget;

/// The start of the board's RAM, and its end, after which most boards cannot read.
pub const RAM: usize = include!("ram.rs").start;
pub const FENCE: usize = include!("ram.rs").end;

unsafe extern "C" {
    safe fn start_case();
    safe fn print_checksum(checksum: &u64);
    /// This many pages at `RAM` are part of the state that is put back.
    pub safe fn prepare(pages: usize);
    /// Returns false, and true again after a `roll_back` to it.
    safe fn checkpoint(is_child: bool) -> bool;
    safe fn drop_checkpoint();
    /// Goes to the last checkpoint, or to the last of a child.
    safe fn roll_back(is_child: bool, checksum: &u64) -> !;
    safe fn last_checksum() -> &'static u64;
    fn allocate(size: usize, alignment: usize) -> *mut u8;
    fn free(block: *mut u8, size: usize, alignment: usize);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn run_cases() {
    for &case in CASES {
        start_case();
        print_checksum(&checksum_of(case));
    }
}

pub fn attempt(action: impl FnOnce()) {
    if checkpoint(false) {
        forget(action);
        note(*last_checksum());
    } else {
        action();
        drop_checkpoint();
    }
}

/// Notes what `action` noted, and undoes all else that it did.
pub unsafe fn in_child(action: impl FnOnce()) {
    if checkpoint(true) {
        forget(action);
        note(*last_checksum());
    } else {
        attempt(action);
        leave()
    }
}

pub fn leave() -> ! {
    roll_back(true, &unsafe { CHECKSUM })
}

pub fn panicking() -> bool {
    false
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    roll_back(false, &mix(unsafe { CHECKSUM }, 0))
}

struct Heap;

#[global_allocator]
static HEAP: Heap = Heap;

unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        allocate(layout.size(), layout.align())
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        free(block, layout.size(), layout.align())
    }
}

/// The methods of floats that only `std` has, from the functions in `compiler_builtins`.
macro_rules! maths {
    ($($method:ident($($operand:ident)*) $single:ident $double:ident;)*) => {
        pub trait Maths {
            $(fn $method(self $(, $operand: Self)*) -> Self;)*
        }
        maths!(f32, $($method($($operand)*) $single;)*);
        maths!(f64, $($method($($operand)*) $double;)*);
    };
    ($type:ty, $($method:ident($($operand:ident)*) $function:ident;)*) => {
        impl Maths for $type {$(
            fn $method(self $(, $operand: Self)*) -> Self {
                unsafe extern "C" {
                    safe fn $function(first: $type $(, $operand: $type)*) -> $type;
                }
                $function(self $(, $operand)*)
            }
        )*}
    };
}

maths! {
    sqrt() sqrtf sqrt;
    floor() floorf floor;
    ceil() ceilf ceil;
    trunc() truncf trunc;
    round() roundf round;
    round_ties_even() rintf rint;
    mul_add(factor term) fmaf fma;
}
