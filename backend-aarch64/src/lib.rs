//! Internal to brine: the AArch64 back end. [`brine_backend_common`] runs its stages:
//!
//! | Stage | Module | Result |
//! |---|---|---|
//! | select instructions | `select`, `convention`, `assembly` | `inst`ructions over virtual `registers` |
//! | fuse | `fuse` | the same, with shared comparisons and paired loads and stores |
//! | emit | `emit`, `encode` | the frame, bytes, relocations and unwind rules |

mod assembly;
mod convention;
mod emit;
mod encode;
mod features;
mod fuse;
mod inst;
mod outline;
mod registers;
mod select;
mod target;
mod variadic;
mod vector;

use brine_backend_common::backend::{Error, Result};
use brine_backend_common::compiled::RelocTarget as Symbol;

pub use target::AArch64;

type MachineCode = brine_backend_common::machine::MachineCode<inst::Inst>;
