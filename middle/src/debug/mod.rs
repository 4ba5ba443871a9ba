//! What a debugger is told about the source.

mod bindings;

pub use bindings::*;
