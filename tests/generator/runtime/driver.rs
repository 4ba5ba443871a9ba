// What every binary of cases starts with. Its `system` runs each of `CASES`, and prints the checksum
// of what that noted.
#![cfg_attr(target_os = "none", no_std, no_main)]

#[cfg(target_os = "none")]
extern crate alloc;
#[cfg(target_os = "none")]
extern crate core as std;

#[cfg_attr(target_os = "none", path = "bare_metal.rs")]
#[cfg_attr(not(target_os = "none"), path = "hosted.rs")]
mod system;
use system::*;

static mut CHECKSUM: u64 = 0;

fn mix(sum: u64, value: u64) -> u64 {
    (sum.rotate_left(23) ^ value).wrapping_mul(0x9e37_79b9_7f4a_7c15).wrapping_add(1)
}

#[unsafe(no_mangle)]
pub extern "C" fn note(value: u64) {
    unsafe { CHECKSUM = mix(CHECKSUM, value) }
}

unsafe fn checksum_of(case: unsafe fn()) -> u64 {
    CHECKSUM = 0;
    case();
    CHECKSUM
}
