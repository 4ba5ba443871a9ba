//! `cargo xtask test`: the set-up that the tests need, and then all of them.

use crate::{Result, process, root, setup};
use std::ffi::OsString;

pub fn run(flags: &[OsString]) -> Result<()> {
    setup::run()?;
    for project in ["examples/cortex-m", "tests/firmware", "tests/probes", "tests/workloads"] {
        let mut fetch = process::cargo();
        process::run(fetch.args(["fetch", "--locked"]).current_dir(root().join(project)))?;
    }
    let brine = process::optimised_brine()?;
    let mut test = process::cargo();
    test.args(["test", "--workspace", "--locked", "--no-fail-fast"]).args(flags);
    process::run(test.env(process::BRINE_VAR, brine).current_dir(root()))
}
