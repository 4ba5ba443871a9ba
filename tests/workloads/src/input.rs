//! Which input a workload runs on: the one that is timed, or a smaller one that trains a profile.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

static IS_TRAINING: AtomicBool = AtomicBool::new(false);

pub fn choose_training() {
    IS_TRAINING.store(true, Relaxed);
}

pub fn seed(timed: u64) -> u64 {
    if IS_TRAINING.load(Relaxed) {
        !timed
    } else {
        timed
    }
}

pub fn rounds(timed: usize) -> Range<usize> {
    0..timed.div_ceil(if IS_TRAINING.load(Relaxed) { 8 } else { 1 })
}
