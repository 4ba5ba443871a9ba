//! Reads LLVM bitcode, as rustc writes it, into brine's graph IR. Internal to brine.
//!
//! [`Module::parse`] reads a file's tables and leaves the rest unread. Each function is then read
//! on demand, from any thread.

mod bitstream;
mod body;
mod error;
mod module;

pub use error::{Error, ErrorKind, Result};
pub use module::globals::{Global, GlobalKind, Linkage, Visibility};
pub use module::summary::Summary;
pub use module::{Module, is_bitcode};
