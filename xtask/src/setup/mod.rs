//! `cargo xtask setup`: installs what the tests and the benchmark need.
//!
//! Whatever cannot be had earns a warning, and the tests that lack it are skipped.

mod debian;
mod musl;
mod sccache;
pub mod targets;

use crate::Result;
use std::path::Path;

/// The partners and judges of tests: a program or a file, and its Debian package.
const TOOLS: &[(&str, &str)] = &[
    ("cc", "gcc"),
    ("c++", "g++"),
    ("readelf", "binutils"),
    ("objdump", "binutils"),
    ("script", "bsdutils"),
    ("ld.lld-22", "lld-22"),
    ("llvm-mc-22", "llvm-22"),
    ("lldb-22", "lldb-22"),
    ("gdb-multiarch", "gdb-multiarch"),
    ("valgrind", "valgrind"),
    ("git", "git"),
    ("redis-server", "redis-server"),
    ("qemu-aarch64", "qemu-user"),
    ("qemu-x86_64", "qemu-user"),
    ("aarch64-linux-gnu-gcc", "gcc-aarch64-linux-gnu"),
    ("/usr/aarch64-linux-gnu/lib/libc.a", "libc6-dev-arm64-cross"),
    ("/usr/lib/gcc-cross/aarch64-linux-gnu", "libgcc-12-dev-arm64-cross"),
    ("arm-linux-gnueabihf-gcc", "gcc-arm-linux-gnueabihf"),
    ("/usr/arm-linux-gnueabihf/lib/libc.a", "libc6-dev-armhf-cross"),
    ("riscv64-linux-gnu-gcc", "gcc-riscv64-linux-gnu"),
    ("/usr/riscv64-linux-gnu/lib/libc.a", "libc6-dev-riscv64-cross"),
    ("x86_64-linux-musl-gcc", "musl-dev"),
];

/// These may conflict with a QEMU from elsewhere, and then go under `target/tools`.
const EMULATORS: &[(&str, &str)] = &[
    ("qemu-system-aarch64", "qemu-system-arm"),
    ("qemu-system-arm", "qemu-system-arm"),
    ("qemu-system-riscv32", "qemu-system-misc"),
    ("qemu-system-riscv64", "qemu-system-misc"),
    ("qemu-system-x86_64", "qemu-system-x86"),
];

/// The targets, besides the host, that tests build for.
const TARGETS: &[&str] = &[
    "aarch64-unknown-linux-gnu",
    "aarch64-unknown-none",
    "aarch64-unknown-none-softfloat",
    "x86_64-unknown-none",
    "thumbv6m-none-eabi",
    "thumbv7em-none-eabihf",
    "armv7-unknown-linux-gnueabihf",
    "riscv32i-unknown-none-elf",
    "riscv32imac-unknown-none-elf",
    "riscv64gc-unknown-linux-gnu",
    musl::TARGET,
    "aarch64-apple-darwin",
    "x86_64-apple-darwin",
];

pub fn run() -> Result<()> {
    let outcomes = [
        debian::install(&missing_packages(TOOLS)),
        debian::install_emulators(&missing_packages(EMULATORS)),
        targets::add(TARGETS),
        musl::complete_standard_library(),
        sccache::install(),
    ];
    for error in outcomes.into_iter().filter_map(Result::err) {
        eprintln!("warning: {error}");
    }
    Ok(())
}

fn missing_packages(tools: &[(&str, &'static str)]) -> Vec<&'static str> {
    let is_here =
        |tool: &str| is_on_path(tool) || brine_machines::unpacked_programs().join(tool).exists();
    let mut packages: Vec<_> = tools.iter().filter(|t| !is_here(t.0)).map(|t| t.1).collect();
    packages.dedup();
    packages
}

/// An absolute path is looked up as it is.
fn is_on_path(program: impl AsRef<Path>) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path).any(|folder| folder.join(&program).exists())
}
