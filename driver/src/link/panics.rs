//! Catches a panic in the work on one function, with its place and without printing it.

use std::backtrace::{Backtrace, BacktraceStatus};
use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

thread_local! {
    static IS_CATCHING: Cell<bool> = const { Cell::new(false) };
    /// What the hook saw of the latest panic: only a hook learns where it happened.
    static CAUGHT: Cell<String> = const { Cell::new(String::new()) };
}

/// Turns a panic into its message and place, and prints nothing.
pub fn catch<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let previous = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !IS_CATCHING.get() {
                return previous(info);
            }
            let message = info.payload().downcast_ref::<String>().map(String::as_str);
            let message = message.or(info.payload().downcast_ref::<&str>().copied());
            let mut text = message.unwrap_or("a panic").to_owned();
            text.extend(info.location().map(|place| format!(" (at {place})")));
            let backtrace = Backtrace::capture();
            if backtrace.status() == BacktraceStatus::Captured {
                // The frames outside the work are the thread pool's.
                let frames = backtrace.to_string();
                let frames = frames.lines().take_while(|line| !line.contains("catch_unwind"));
                text.extend(frames.flat_map(|line| ["\n", line]));
            }
            CAUGHT.set(text);
        }));
    });
    let was_catching = IS_CATCHING.replace(true);
    // Whatever the work leaves half done belongs to the one function, which is given up.
    let result = panic::catch_unwind(AssertUnwindSafe(work));
    IS_CATCHING.set(was_catching);
    result.map_err(|_| CAUGHT.take())
}
