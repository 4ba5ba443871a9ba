//! The targets that brine compiles for.

use brine_backend_common::backend::Backend;
use brine_platform::Abi;

/// The targets that a build may name, as rustc spells them.
pub const SUPPORTED: &[&str] = &[
    "x86_64-unknown-linux-gnu",
    "x86_64-unknown-linux-musl",
    "x86_64-unknown-none",
    "aarch64-unknown-linux-gnu",
    "aarch64-unknown-linux-musl",
    "aarch64-unknown-none",
    "aarch64-unknown-none-softfloat",
    "x86_64-apple-darwin",
    "aarch64-apple-darwin",
];

/// Whether a triple, as rustc or as bitcode spells it, is macOS's.
pub fn is_macos(triple: &str) -> bool {
    triple.ends_with("-apple-darwin") || triple.contains("-apple-macosx")
}

/// The back end for the triple that a bitcode module names.
pub fn backend(triple: &str) -> Option<&'static dyn Backend> {
    match with_triple(triple).next()?.split('-').next()? {
        "x86_64" => Some(&brine_backend_x86::X86),
        _ if is_macos(triple) => Some(&brine_backend_aarch64::AArch64 { abi: Abi::Apple }),
        _ => Some(&brine_backend_aarch64::AArch64 { abi: Abi::Standard }),
    }
}

/// The targets whose bitcode names this triple.
pub fn with_triple(triple: &str) -> impl Iterator<Item = &'static str> {
    let stem = match triple.split_once("-apple-macosx") {
        Some(("x86_64", _)) => "x86_64-apple-darwin",
        Some(("arm64", _)) => "aarch64-apple-darwin",
        _ => triple.trim_end_matches("-elf"),
    };
    SUPPORTED.iter().copied().filter(move |target| target.trim_end_matches("-softfloat") == stem)
}
