//! Internal to brine: the AArch64 back end.
//!
//! | Stage | Module | Result |
//! |---|---|---|
//! | select instructions | `select` | `inst`ructions over virtual `registers` |
//! | fuse | `fuse` | the same, with shared comparisons and paired loads and stores |
//! | allocate registers | `allocate` | the shared machine IR, and a place for each operand |
//! | emit | `emit`, `encode` | bytes, relocations, unwind rules and lines |

mod allocate;
mod convention;
mod emit;
mod encode;
mod features;
mod fuse;
mod inst;
mod registers;
mod select;
mod target;
mod variadic;
mod vector;

use brine_backend_common::backend::{Error, Options, Result, Symbols};
use brine_backend_common::compiled::RelocTarget as Symbol;

pub use target::AArch64;

type MachineCode = brine_backend_common::machine::MachineCode<inst::Inst>;
