//! Tells [`Progress`] how far a stage has come.

use crate::services::Progress;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

/// How many times at most a stage reports its progress.
const STEPS: u64 = 100;

/// A running stage, which lasts until it is dropped. Worker threads share it by reference.
pub struct Stage<'p> {
    progress: &'p dyn Progress,
    name: &'static str,
    total: u64,
    done: AtomicU64,
    /// In nanoseconds.
    longest_chain: AtomicU64,
}

impl<'p> Stage<'p> {
    /// `total` is the number of units of work to come, or 0 if they are not counted.
    pub fn start(progress: &'p dyn Progress, name: &'static str, total: u64) -> Self {
        progress.started(name, total);
        Self { progress, name, total, done: 0.into(), longest_chain: 0.into() }
    }

    /// Notes finished units of work. Cheap enough to call for every function.
    pub(crate) fn advance(&self, units: u64) {
        let before = self.done.fetch_add(units, Relaxed);
        let (done, total) = (before + units, self.total);
        if total > 0 && done * STEPS / total != before * STEPS / total {
            self.progress.advanced(self.name, done, total);
        }
    }

    /// Notes the end of a chain of tasks, each of which had to wait for the one before.
    pub(crate) fn note_chain(&self, nanoseconds: u64) {
        if nanoseconds > self.longest_chain.load(Relaxed) {
            self.longest_chain.fetch_max(nanoseconds, Relaxed);
        }
    }
}

impl Drop for Stage<'_> {
    fn drop(&mut self) {
        self.progress.ended(self.name, Duration::from_nanos(*self.longest_chain.get_mut()));
    }
}
