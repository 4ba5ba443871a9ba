//! Why a function could not be compiled, and which of several reasons the user is shown.

use super::modules::{OTHER_VERSION, USE_CARGO, advice};
use super::program::Program;
use crate::{Error, Result};
use brine_middle::{PhaseError, SymbolId};
use std::backtrace::{Backtrace, BacktraceStatus};
use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Mutex, Once};

const REPORT_BUG: &str = "this is a bug in brine; please report it";

/// How many different causes one error lists.
const MAX_CAUSES: usize = 5;

pub struct Failure {
    cause: String,
    help: &'static str,
}

impl Failure {
    pub fn new(cause: impl ToString, help: &'static str) -> Self {
        Self { cause: cause.to_string(), help }
    }

    pub fn unsupported(cause: impl ToString) -> Self {
        Self::new(cause, USE_CARGO)
    }

    /// Whether the bitcode has a form that brine does not know.
    pub fn is_of_version(&self) -> bool {
        self.help == OTHER_VERSION
    }

    pub fn internal(step: &str, cause: impl std::fmt::Display) -> Self {
        Self::new(format!("internal error in `{step}`: {cause}"), REPORT_BUG)
    }
}

impl From<brine_frontend::Error> for Failure {
    fn from(error: brine_frontend::Error) -> Self {
        Self::new(&error, advice(error.kind()))
    }
}

impl From<PhaseError> for Failure {
    fn from(error: PhaseError) -> Self {
        Self::internal(error.phase, error.message)
    }
}

/// The failures of one stage. A stage carries on past them, so that the set is always the same.
#[derive(Default)]
pub struct Failures(Mutex<Vec<(SymbolId, Failure)>>);

impl Failures {
    /// The value, or else nothing and a note of the failure.
    pub fn note<T>(&self, symbol: SymbolId, result: Result<T, Failure>) -> Option<T> {
        result.map_err(|why| self.0.lock().expect("no holder panics").push((symbol, why))).ok()
    }

    /// Describes the first symbol in link order for each cause.
    pub fn into_result(self, program: &Program) -> Result<()> {
        let mut failures = self.0.into_inner().expect("no holder panics");
        failures.sort_by_key(|&(symbol, _)| symbol);
        let Some(&(first, Failure { mut help, .. })) = failures.first() else { return Ok(()) };
        let is_foreign = |symbol| program.unit(symbol).module.is_from_clang();
        if help != REPORT_BUG && is_foreign(first) {
            help = brine_linker::WITHOUT_LTO;
        }
        let (mut causes, mut lines) = (Vec::new(), Vec::new());
        for (symbol, Failure { cause, .. }) in &failures {
            // What follows the first line is detail, such as a backtrace.
            let gist = cause.lines().next();
            if causes.len() < MAX_CAUSES && !causes.contains(&gist) {
                let (name, owner) = (program.demangled(*symbol), program.owner(*symbol));
                let owner = &program.crates[owner].name;
                let place = match is_foreign(*symbol) {
                    true => ", which comes from a C compiler's `-flto`".into(),
                    false => format!(" in crate `{owner}`"),
                };
                lines.push(format!("cannot compile `{name}`{place}: {cause}"));
                causes.push(gist);
            }
        }
        if failures.len() > causes.len() {
            lines.push(format!("{} more cannot be compiled", failures.len() - causes.len()));
        }
        let error = Error::new(lines.join("\n")).help(help);
        Err(if help == REPORT_BUG { error.internal() } else { error })
    }
}

thread_local! {
    static IS_CATCHING: Cell<bool> = const { Cell::new(false) };
    /// What the hook saw of the latest panic: only a hook learns where it happened.
    static CAUGHT: Cell<String> = const { Cell::new(String::new()) };
}

/// Turns a panic into its message and place, and prints nothing.
pub fn catch_panic<T>(work: impl FnOnce() -> T) -> Result<T, String> {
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
