//! An access to a static may be misaligned, by its offset or by the static's own address, as long
//! as it never runs.

use std::hint::black_box as bb;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

static mut WORDS: [u64; 2] = [1, 2];
// However they are laid out, not all three can be aligned without padding.
static mut A: [u8; 17] = [1; 17];
static mut B: [u8; 17] = [2; 17];
static mut C: [u8; 17] = [3; 17];

/// Counts each word of `place` up by one in the widest way that its alignment allows.
#[inline(always)]
unsafe fn count(place: *mut u8) -> u8 {
    if bb(place).addr() % 8 == 0 {
        *place.cast::<u64>() += 1;
    } else if bb(place).addr() % 4 == 0 {
        AtomicU32::from_ptr(place.cast()).store(place.cast::<u32>().read_volatile() + 1, Relaxed);
    } else {
        *place += 1;
    }
    *bb(place)
}

fn main() {
    unsafe {
        assert_eq!(count((&raw mut WORDS).cast::<u8>().add(7)), 1);
        assert_eq!(count((&raw mut WORDS).cast::<u8>().add(8)), 3);
        let counts =
            [count((&raw mut A).cast()), count((&raw mut B).cast()), count((&raw mut C).cast())];
        assert_eq!(counts, [2, 3, 4]);
    }
    println!("ok misaligned_statics");
}
