// What generated programs need of Linux: panics that are caught, memory at a constant address, a
// page that cannot be read, and a process that may end.

use super::{CASES, CHECKSUM, checksum_of, mix, note};
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;
pub use std::thread::panicking;

/// A page for each template that asks for one, then one for `fenced`, and one that is forbidden.
pub const RAM: usize = 0x2000_0000;
pub const FENCE: usize = RAM + (64 << 20);
/// The largest page of any CPU.
const PAGE: usize = 64 << 10;

/// Shared with child processes, which leave their checksum here.
static mut LAST_CHECKSUM: *mut u64 = ptr::null_mut();

type Thread = unsafe extern "C" fn(*mut u8) -> *mut u8;

unsafe extern "C" {
    fn mmap(at: usize, size: usize, protection: i32, flags: i32, file: i32, offset: isize) -> usize;
    fn fork() -> i32;
    fn waitpid(child: i32, status: &mut i32, options: i32) -> i32;
    fn pthread_create(id: &mut usize, settings: usize, start: Thread, argument: *mut u8) -> i32;
    fn pause() -> i32;
    safe fn _exit(status: i32) -> !;
}

pub fn main() {
    std::panic::set_hook(Box::new(|_| {}));
    for &case in CASES {
        println!("{:016x}", unsafe { checksum_of(case) });
    }
}

pub fn attempt(action: impl FnOnce()) {
    note(catch_unwind(AssertUnwindSafe(action)).is_ok() as u64);
}

pub unsafe fn prepare(_pages: usize) {
    const READ_WRITE: i32 = 3;
    const SHARED: i32 = 0x21;
    /// Private, anonymous, and at this address unless something is there.
    const FIXED: i32 = 0x10_0022;
    if LAST_CHECKSUM.is_null() {
        assert_eq!(mmap(RAM, FENCE - RAM, READ_WRITE, FIXED, -1, 0), RAM);
        assert_eq!(mmap(FENCE, PAGE, 0, FIXED, -1, 0), FENCE);
        LAST_CHECKSUM = mmap(0, PAGE, READ_WRITE, SHARED, -1, 0) as *mut u64;
    }
}

/// Runs `action` in a copy of this process, on a thread where nothing else can catch a panic, and
/// notes what that noted and how it ended.
pub unsafe fn in_child<F: FnOnce()>(action: F) {
    unsafe extern "C" fn start<F: FnOnce()>(action: *mut u8) -> *mut u8 {
        attempt(action.cast::<F>().read());
        leave()
    }
    let mut action = MaybeUninit::new(action);
    start_child(start::<F>, action.as_mut_ptr().cast());
}

#[inline(never)]
unsafe fn start_child(start: Thread, argument: *mut u8) {
    let (child, mut status) = (fork(), 0);
    if child == 0 {
        assert_eq!(pthread_create(&mut 0, 0, start, argument), 0);
        loop {
            pause();
        }
    }
    assert_eq!(waitpid(child, &mut status, 0), child);
    note(mix(status as u64, LAST_CHECKSUM.read_volatile()));
}

pub fn leave() -> ! {
    unsafe { LAST_CHECKSUM.write_volatile(CHECKSUM) };
    _exit(0)
}
