//! Internal to brine: the x86-64 back end. [`brine_backend_common`] runs its stages:
//!
//! | Stage | Module | Result |
//! |---|---|---|
//! | select instructions | `select`, `convention`, `assembly` | [`inst`]ructions over virtual [`registers`] |
//! | reuse the flags | `flags` | the same, without repeated comparisons |
//! | emit | `emit`, [`encode`] | the frame, bytes, relocations and unwind rules |

mod assembly;
mod convention;
mod cpu_dispatch;
mod emit;
pub mod encode;
pub mod features;
mod flags;
pub mod inst;
pub mod registers;
mod select;
mod spelled;
mod target;
mod variadic;
mod vector;

use brine_backend_common::backend::{Error, Result};
use brine_backend_common::compiled::RelocTarget as Symbol;

pub use target::X86;

type MachineCode = brine_backend_common::machine::MachineCode<inst::Inst>;
