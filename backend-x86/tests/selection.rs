//! Graphs in, instructions out: the files in `tests/selection`.

#[path = "../../backend-common/tests/selection/runner.rs"]
mod runner;

#[test]
fn selection() {
    runner::run(|_| &brine_backend_x86::X86);
}
