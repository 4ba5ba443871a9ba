//! The targets that brine compiles for.

use brine_backend_common::backend::Backend;

/// The targets that a build may name, as rustc spells them.
pub const SUPPORTED: &[&str] = &["x86_64-unknown-linux-gnu"];

/// The back end for the triple that a bitcode module names.
pub fn backend(triple: &str) -> Option<&'static dyn Backend> {
    let is_supported =
        triple.starts_with("x86_64-") && triple.contains("-linux-") && !triple.ends_with("x32");
    is_supported.then_some(&brine_backend_x86::X86)
}
