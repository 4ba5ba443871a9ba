//! Internal to brine: the RISC-V back end, for words of 32 and of 64 bits. [`brine_backend_common`]
//! runs its stages:
//!
//! | Stage | Module | Result |
//! |---|---|---|
//! | select instructions | `select`, `convention`, `assembly` | `inst`ructions over virtual `registers` |
//! | emit | `emit`, `encode` | the frame, bytes, relocations and unwind rules |
//!
//! `parse` reads instructions for the built-in assembler.

mod assembly;
mod convention;
mod emit;
mod encode;
mod features;
mod inst;
mod intrinsics;
mod outline;
mod parse;
mod registers;
mod select;
mod target;
mod variadic;

use brine_backend_common::backend::{Error, Result};
use brine_backend_common::compiled::RelocTarget as Symbol;

pub use parse::Parser;
pub use target::{RiscV32, RiscV64};

type MachineCode = brine_backend_common::machine::MachineCode<inst::Inst>;
