//! Gathers the failures of single definitions, and makes one error of them.

use crate::error::{Cause, Failure};
use crate::program::Program;
use crate::{Error, Result};
use brine_middle::SymbolId;
use std::sync::Mutex;

/// How many different messages one error lists.
const MAX_MESSAGES: usize = 5;

const WITHOUT_STANDARD_LIBRARY: &str = "report this to brine's maintainers, and meanwhile have the \
    standard library's own machine code used: set `lto = false`, and for bare metal an `opt-level` \
    other than `s` or `z`";

/// The failures of one stage. A stage carries on past them, so that the set is always the same.
#[derive(Default)]
pub struct Failures(Mutex<Vec<(SymbolId, Failure)>>);

impl Failures {
    /// The value, or else nothing and a note of the failure.
    pub fn note<T>(&self, symbol: SymbolId, result: Result<T, Failure>) -> Option<T> {
        result.map_err(|why| self.0.lock().expect("no holder panics").push((symbol, why))).ok()
    }

    /// Describes the first symbol in link order for each message.
    pub fn into_result(self, program: &Program) -> Result<()> {
        let mut failures = self.0.into_inner().expect("no holder panics");
        failures.sort_by_key(|&(symbol, _)| symbol);
        let Some(&(first, Failure { cause, .. })) = failures.first() else { return Ok(()) };
        let is_foreign = |symbol| program.unit(symbol).module.is_from_clang();
        let (mut seen, mut lines) = (Vec::new(), Vec::new());
        for &(symbol, Failure { ref message, .. }) in &failures {
            // What follows the first line is detail, such as a backtrace.
            let gist = message.lines().next();
            if seen.len() < MAX_MESSAGES && !seen.contains(&gist) {
                let place = match is_foreign(symbol) {
                    true => ", which comes from a C compiler's `-flto`".into(),
                    false => format!(" in crate `{}`", program.crate_of(symbol).name),
                };
                lines.push(format!(
                    "cannot compile `{}`{place}: {message}",
                    program.demangled(symbol)
                ));
                seen.push(gist);
            }
        }
        if failures.len() > seen.len() {
            lines.push(format!("{} more cannot be compiled", failures.len() - seen.len()));
        }
        let error = Error::new(lines.join("\n"));
        Err(match cause {
            Cause::Internal => error.caused_by(cause),
            _ if is_foreign(first) => error.help(brine_linker::WITHOUT_LTO),
            _ if program.crate_of(first).is_standard => error.help(WITHOUT_STANDARD_LIBRARY),
            _ => error.caused_by(cause),
        })
    }
}
