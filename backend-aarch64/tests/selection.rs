//! Graphs in, instructions out: the files in `tests/selection`.

#[path = "../../backend-common/tests/selection/runner.rs"]
mod runner;

use brine_backend_aarch64::AArch64;
use brine_platform::Abi;

#[test]
fn selection() {
    runner::run(|platform| match platform.abi() {
        Abi::Standard => &AArch64 { abi: Abi::Standard },
        Abi::Apple => &AArch64 { abi: Abi::Apple },
    });
}
