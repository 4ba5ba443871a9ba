//! Catching, relaying and raising signals. `rustix` leaves signal handlers to the C library.

use rustix::process::{Resource, Rlimit, Signal, setrlimit};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, ExitStatus};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};

/// Ends this process with a child's exit code, or by the signal that killed the child.
pub fn exit_like(status: ExitStatus) -> ! {
    if let Some(signal) = status.signal() {
        // Its own core file would only overwrite the child's.
        _ = setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) });
        // SAFETY: the process is ending, so nothing relies on its handlers.
        unsafe {
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
    }
    std::process::exit(status.code().unwrap_or(128 + status.signal().unwrap_or(0)))
}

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

pub fn interruption() -> Option<Signal> {
    Signal::from_named_raw(INTERRUPTION.load(SeqCst))
}
