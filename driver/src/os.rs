//! The few system calls that the standard library does not offer.
#![allow(unsafe_code)]

use std::time::Duration;

/// What a process has consumed so far, over all its threads.
pub struct Usage {
    pub cpu: Duration,
    /// The largest resident set, in bytes.
    pub peak_memory: u64,
}

pub fn own_usage() -> Usage {
    // SAFETY: `rusage` is plain integers, and the call writes only to it.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_SELF, &mut usage);
        usage
    };
    let duration = |t: libc::timeval| Duration::new(t.tv_sec as u64, t.tv_usec as u32 * 1000);
    let unit = if cfg!(target_vendor = "apple") { 1 } else { 1024 };
    Usage {
        cpu: duration(usage.ru_utime) + duration(usage.ru_stime),
        peak_memory: usage.ru_maxrss as u64 * unit,
    }
}
