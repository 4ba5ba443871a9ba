//! Graphs in, instructions out: the files in `tests/selection`.

#[path = "../../backend-common/tests/selection/runner.rs"]
mod runner;

use brine_backend_riscv::{RiscV32, RiscV64};

#[test]
fn selection() {
    runner::run(|platform| match platform.architecture.word_bytes() {
        4 => Box::leak(Box::new(RiscV32::new(platform))),
        _ => Box::leak(Box::new(RiscV64::new(platform))),
    });
}
