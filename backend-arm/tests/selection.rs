//! Graphs in, instructions out: the files in `tests/selection`.

#[path = "../../backend-common/tests/selection/runner.rs"]
mod runner;

#[test]
fn selection() {
    runner::run(|platform| Box::leak(Box::new(brine_backend_arm::Arm { platform })));
}
