//! What the compiler tells the user besides errors. None of it affects the object.

mod emit;
mod explain;
mod observer;
mod progress;
mod remarks;

pub use explain::Explanation;
pub use observer::{FunctionObserver, OPTIMISE, Observers, StepTime};
pub use progress::Stage;

use std::collections::BTreeMap;

/// The names of two [counts](Report::counts), which add up to all reachable functions.
pub const FUNCTIONS_COMPILED: &str = "functions compiled";
pub const FUNCTIONS_REUSED: &str = "functions reused";

/// What has been measured of one compilation, and what its options asked to see.
#[derive(Default)]
pub struct Report {
    /// A step may be listed several times.
    pub step_times: Vec<StepTime>,
    pub counts: Vec<(String, u64)>,
    /// The text of each file that `--emit` asks for, by the file's name.
    pub emitted: BTreeMap<String, String>,
    /// One line each, in the order of the source.
    pub remarks: Vec<String>,
    pub explanation: Explanation,
    /// Of a program of tests.
    pub tests: Option<crate::TestReach>,
    /// Of a program that counts.
    pub counters: Option<crate::Counters>,
    /// Of a program that was given a profile.
    pub fit: Option<crate::Fit>,
}
