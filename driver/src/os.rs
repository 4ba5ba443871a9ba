//! The few system calls that the standard library does not offer.
#![allow(unsafe_code)]

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};
use std::time::Duration;

/// The CPU time of this process so far, over all its threads.
pub fn cpu_time() -> Duration {
    let duration = |t: libc::timeval| Duration::new(t.tv_sec as u64, t.tv_usec as u32 * 1000);
    let usage = own_usage();
    duration(usage.ru_utime) + duration(usage.ru_stime)
}

/// The largest resident set of this program so far, in bytes.
pub fn peak_memory() -> u64 {
    if !cfg!(target_os = "linux") {
        return own_usage().ru_maxrss as u64;
    }
    // Linux's `ru_maxrss` survives `exec`, so it would count the rustc that started this process.
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mut words = status.split_whitespace().skip_while(|word| *word != "VmHWM:");
    words.nth(1).and_then(|kib| kib.parse().ok()).unwrap_or(0) * 1024
}

/// The allocator asks for them. But a link is too short to repay their clearing, least of all in a
/// virtual machine that has handed them back to its host. Children inherit this.
pub fn decline_huge_pages() {
    // SAFETY: this request takes only numbers.
    #[cfg(target_os = "linux")]
    unsafe {
        libc::prctl(libc::PR_SET_THP_DISABLE, 1_usize, 0_usize, 0_usize, 0_usize);
    }
}

fn own_usage() -> libc::rusage {
    // SAFETY: `rusage` is plain integers, and the call writes only to it.
    unsafe {
        let mut usage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_SELF, &mut usage);
        usage
    }
}

pub struct TerminalSize {
    pub rows: u16,
    pub columns: u16,
}

/// The size of the terminal on standard error, if there is one.
pub fn terminal_size() -> Option<TerminalSize> {
    let mut size = libc::winsize { ws_row: 0, ws_col: 0, ws_xpixel: 0, ws_ypixel: 0 };
    // SAFETY: this request writes one `winsize`.
    let found = unsafe { libc::ioctl(libc::STDERR_FILENO, libc::TIOCGWINSZ, &mut size) } == 0;
    found.then_some(TerminalSize { rows: size.ws_row, columns: size.ws_col })
}

/// Ends this process with a child's exit code, or by the signal that killed the child.
pub fn exit_like(status: ExitStatus) -> ! {
    if let Some(signal) = status.signal() {
        let no_core = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: the process is ending, so nothing relies on its handlers or limits. Its own
        // core file would only overwrite the child's.
        unsafe {
            libc::setrlimit(libc::RLIMIT_CORE, &no_core);
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
    }
    std::process::exit(status.code().unwrap_or(128 + status.signal().unwrap_or(0)))
}

/// Has the child killed if the thread that starts it dies, since `SIGKILL` cannot be relayed.
#[cfg(target_os = "linux")]
pub fn tie_to_this_thread(command: &mut Command) {
    // SAFETY: the closure makes one system call, which is safe between `fork` and `exec`.
    unsafe {
        command.pre_exec(|| {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong);
            Ok(())
        });
    }
}

#[cfg(not(target_os = "linux"))]
pub fn tie_to_this_thread(_: &mut Command) {}

const RELAYED_SIGNALS: [libc::c_int; 6] =
    [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM, libc::SIGUSR1, libc::SIGUSR2];

/// The child that gets signals, or 0. A handler can reach nothing but globals.
static RELAY_TARGET: AtomicI32 = AtomicI32::new(0);

/// While this lives, signals meant to stop the command go to its child, which decides the
/// outcome. The command survives to tidy up. Of several at once, only the first has an effect.
pub struct SignalRelay {
    previous: [libc::sigaction; RELAYED_SIGNALS.len()],
}

impl SignalRelay {
    /// The child must exist first, so that it inherits the signals that the caller had ignored.
    pub fn to(child: &Child) -> Option<Self> {
        RELAY_TARGET.compare_exchange(0, child.id() as i32, SeqCst, SeqCst).ok()?;
        // SAFETY: all zeroes is a valid `sigaction`, and `relay` makes only async-signal-safe calls.
        let previous = RELAYED_SIGNALS.map(|signal| unsafe {
            let [mut action, mut previous]: [libc::sigaction; 2] = std::mem::zeroed();
            action.sa_sigaction = relay as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
            libc::sigaction(signal, &action, &mut previous);
            previous
        });
        Some(Self { previous })
    }
}

impl Drop for SignalRelay {
    fn drop(&mut self) {
        for (signal, previous) in RELAYED_SIGNALS.into_iter().zip(&self.previous) {
            // SAFETY: this puts back what `sigaction` returned.
            unsafe { libc::sigaction(signal, previous, null_mut()) };
        }
        RELAY_TARGET.store(0, SeqCst);
    }
}

extern "C" fn relay(signal: libc::c_int, info: *mut libc::siginfo_t, _: *mut libc::c_void) {
    let child = RELAY_TARGET.load(SeqCst);
    // SAFETY: with `SA_SIGINFO`, the kernel passes a valid `siginfo_t`.
    unsafe {
        // Ctrl-C has no sending process, and reaches the child by itself.
        let is_keystroke = matches!(signal, libc::SIGINT | libc::SIGQUIT) && (*info).si_pid() == 0;
        if child != 0 && !is_keystroke {
            libc::kill(child, signal);
        }
    }
}

/// The signal that asked this process to end, or 0.
static INTERRUPTION: AtomicI32 = AtomicI32::new(0);

/// From now on, the signals that would end this process only set [`interruption`].
pub fn catch_interruptions() {
    extern "C" fn note(signal: libc::c_int) {
        INTERRUPTION.store(signal, SeqCst);
    }
    for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM] {
        // SAFETY: the handler only stores to an atomic.
        unsafe {
            // Under `nohup`, a hang-up stays without effect.
            if libc::signal(signal, note as *const () as usize) == libc::SIG_IGN
                && signal == libc::SIGHUP
            {
                libc::signal(signal, libc::SIG_IGN);
            }
        }
    }
}

pub fn interruption() -> Option<i32> {
    Some(INTERRUPTION.load(SeqCst)).filter(|&signal| signal != 0)
}

/// Has the child lead a process group and a session of its own. It then gets no signals from the
/// terminal but can still read it, for which a mere background group would be stopped.
pub fn lead_new_session(command: &mut Command) {
    // SAFETY: the closure makes one system call, which is safe between `fork` and `exec`.
    unsafe {
        command.pre_exec(|| {
            libc::setsid();
            Ok(())
        });
    }
}

/// Whether the group that `leader` began still has a process to get the signal, which may be 0.
pub fn signal_group(leader: &Child, signal: i32) -> bool {
    // SAFETY: the call touches no memory.
    unsafe { libc::killpg(leader.id() as i32, signal) == 0 }
}

/// The modes of the terminal on standard input, which a program that is stopped may leave raw.
pub struct TerminalModes(libc::termios);

impl TerminalModes {
    /// There are none to keep unless this process is in the terminal's foreground.
    pub fn save() -> Option<Self> {
        // SAFETY: `termios` is plain integers, and the call writes only to it.
        unsafe {
            let mut modes = std::mem::zeroed();
            (owns_terminal() && libc::tcgetattr(libc::STDIN_FILENO, &mut modes) == 0)
                .then_some(Self(modes))
        }
    }

    pub fn restore(&self) {
        if owns_terminal() {
            // SAFETY: this puts back what `tcgetattr` returned.
            unsafe { libc::tcsetattr(libc::STDIN_FILENO, libc::TCSANOW, &self.0) };
        }
    }
}

fn owns_terminal() -> bool {
    // SAFETY: the calls touch no memory.
    unsafe { libc::tcgetpgrp(libc::STDIN_FILENO) == libc::getpgrp() }
}
