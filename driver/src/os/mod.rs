//! The few system calls that the standard library does not offer.
#![allow(unsafe_code)]

mod folder_watch;
mod signals;
mod streams;
mod terminal;

pub use folder_watch::FolderWatch;
pub use rustix::process::Signal;
pub use signals::{SignalRelay, catch_interruptions, exit_like, interruption};
pub use streams::{adopt_standard_streams, close_standard_streams, lend_standard_streams};
pub use terminal::{TerminalModes, terminal_size};

use rustix::process::{self, Pid};
use rustix::time::{ClockId, clock_gettime};
use std::ffi::OsStr;
use std::fs::File;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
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

/// The system may give them unasked. But a link is too short to repay their clearing, least of all in a
/// virtual machine that has handed them back to its host. Children inherit this.
pub fn decline_huge_pages() {
    #[cfg(target_os = "linux")]
    let _ = rustix::thread::disable_transparent_huge_pages(true);
}

/// Maps all of this program's code now, and not page by page as it first runs.
pub fn load_own_code() {
    let here = load_own_code as fn() as usize;
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap_or_default();
    let ranges = maps.lines().filter_map(|line| {
        let (start, end) = line.split_once(' ')?.0.split_once('-')?;
        Some(usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?)
    });
    for page in ranges.filter(|range| range.contains(&here)).flat_map(|it| it.step_by(1 << 14)) {
        // SAFETY: the system has just listed it as part of the code, which is readable and stays mapped.
        unsafe { std::ptr::with_exposed_provenance::<u8>(page).read_volatile() };
    }
}

/// Cargo's. It is asked for before this process opens any pipe of its own.
pub fn inherited_jobserver() -> Option<jobserver::Client> {
    // SAFETY: the descriptors that the environment names are used only if they are pipes, and so they
    // are none of this process's own.
    unsafe { jobserver::Client::from_env_ext(true) }.client.ok()
}

/// A file that goes when it is closed, unless it [gets a name](give_name). Only Linux has those.
#[cfg(target_os = "linux")]
pub fn create_nameless(folder: &Path, mode: u32) -> Option<File> {
    use std::os::unix::fs::OpenOptionsExt;
    let mut options = File::options();
    options.read(true).write(true).mode(mode).custom_flags(libc::O_TMPFILE);
    options.open(folder).ok().filter(|file| path_of(file).exists())
}

#[cfg(not(target_os = "linux"))]
pub fn create_nameless(_: &Path, _: u32) -> Option<File> {
    None
}

/// Fails if the name is taken.
pub fn give_name(file: &File, name: &Path) -> std::io::Result<()> {
    use rustix::fs::{AtFlags, CWD, linkat};
    Ok(linkat(CWD, path_of(file), CWD, name, AtFlags::SYMLINK_FOLLOW)?)
}

fn path_of(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

/// Writing takes a third less time if a file has its blocks already. Any fault shows again then.
#[cfg(target_os = "linux")]
pub fn reserve_blocks(file: &File, size: u64) {
    _ = rustix::fs::fallocate(file, rustix::fs::FallocateFlags::KEEP_SIZE, 0, size);
}

#[cfg(not(target_os = "linux"))]
pub fn reserve_blocks(_: &File, _: u64) {}

/// Whether a read, or for a listener a connection, would not have to wait.
pub fn is_readable(source: &impl AsFd) -> bool {
    use rustix::event::{PollFd, PollFlags, Timespec, poll};
    poll(&mut [PollFd::new(source, PollFlags::IN)], Some(&Timespec::default())) != Ok(0)
}

/// Only for a process that has started no thread yet.
pub fn replace_environment<'v>(variables: impl Iterator<Item = (&'v OsStr, &'v OsStr)>) {
    // SAFETY: no other thread can be reading the environment.
    unsafe {
        std::env::vars_os().for_each(|(name, _)| std::env::remove_var(name));
        variables.for_each(|(name, value)| std::env::set_var(name, value));
    }
}

/// Ends this process at once, whatever its other threads are doing.
pub fn vanish() -> ! {
    // SAFETY: it runs no handler, so nothing is freed that they may still use.
    unsafe { libc::_exit(0) }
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
