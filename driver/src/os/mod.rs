//! The few system calls that the standard library does not offer.
#![allow(unsafe_code)]

mod signals;
mod terminal;

pub use rustix::process::Signal;
pub use signals::{SignalRelay, catch_interruptions, exit_like, interruption};
pub use terminal::{TerminalModes, terminal_size};

use rustix::process::{self, Pid};
use rustix::time::{ClockId, clock_gettime};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::time::Duration;

/// The CPU time of this process so far, over all its threads, and of the children that it has
/// waited for, such as the assembler.
pub fn cpu_time() -> Duration {
    let own: Duration = clock_gettime(ClockId::ProcessCPUTime).try_into().unwrap_or_default();
    let children = usage_of(libc::RUSAGE_CHILDREN);
    let duration =
        |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
    own + duration(children.ru_utime) + duration(children.ru_stime)
}

fn usage_of(who: libc::c_int) -> libc::rusage {
    // SAFETY: `rusage` is plain integers, and the call writes only to it.
    unsafe {
        let mut usage = std::mem::zeroed();
        libc::getrusage(who, &mut usage);
        usage
    }
}

/// The largest resident set of this program so far, in bytes.
pub fn peak_memory() -> u64 {
    if !cfg!(target_os = "linux") {
        return usage_of(libc::RUSAGE_SELF).ru_maxrss as u64;
    }
    // Linux's `ru_maxrss` survives `exec`, so it would count the rustc that started this process.
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mut words = status.split_whitespace().skip_while(|word| *word != "VmHWM:");
    words.nth(1).and_then(|kib| kib.parse().ok()).unwrap_or(0) * 1024
}

/// The allocator asks for them. But a link is too short to repay their clearing, least of all in a
/// virtual machine that has handed them back to its host. Children inherit this.
pub fn decline_huge_pages() {
    #[cfg(target_os = "linux")]
    let _ = rustix::thread::disable_transparent_huge_pages(true);
}

/// Has the child killed if the thread that starts it dies, since `SIGKILL` cannot be relayed.
#[cfg(target_os = "linux")]
pub fn tie_to_this_thread(command: &mut Command) {
    // SAFETY: the closure makes one system call, which is safe between `fork` and `exec`.
    unsafe {
        command.pre_exec(|| Ok(process::set_parent_process_death_signal(Some(Signal::KILL))?));
    }
}

#[cfg(not(target_os = "linux"))]
pub fn tie_to_this_thread(_: &mut Command) {}

/// Has the child lead a process group and a session of its own. It then gets no signals from the
/// terminal but can still read it, for which a mere background group would be stopped.
pub fn lead_new_session(command: &mut Command) {
    // SAFETY: the closure makes one system call, which is safe between `fork` and `exec`.
    unsafe {
        command.pre_exec(|| Ok(process::setsid().map(drop)?));
    }
}

/// Sends a signal to the group that `leader` began, if any of it is left.
pub fn signal_group(leader: &Child, signal: Signal) {
    _ = process::kill_process_group(Pid::from_child(leader), signal);
}

/// Whether the group that `leader` began still has a process.
pub fn group_exists(leader: &Child) -> bool {
    process::test_kill_process_group(Pid::from_child(leader)).is_ok()
}
