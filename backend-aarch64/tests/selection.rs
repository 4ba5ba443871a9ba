//! Graphs in, instructions out: the files in `tests/selection`.

#[path = "../../backend-common/tests/selection/runner.rs"]
mod runner;

#[test]
fn selection() {
    runner::run(|platform| {
        if platform.name.contains("apple") {
            &brine_backend_aarch64::AArch64 { is_apple: true }
        } else {
            &brine_backend_aarch64::AArch64 { is_apple: false }
        }
    });
}
