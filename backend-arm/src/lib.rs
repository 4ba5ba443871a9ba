//! Internal to brine: the back end for 32-bit Arm, which makes Thumb code. One instruction type and
//! one selector serve Thumb-2, and Thumb-1: the cores that have little but 16-bit instructions.
//! [`brine_backend_common`] runs its stages:
//!
//! | Stage | Module | Result |
//! |---|---|---|
//! | select instructions | `select`, `convention`, `assembly` | `inst`ructions over virtual `registers` |
//! | reuse flags | `flags` | the same, with fewer comparisons |
//! | emit | `emit` | the frame, unwind rules, and a list of real instructions |
//! | assemble | `assemble`, `encode` | their shortest forms, literal pools, bytes and relocations |
//!
//! `parse` reads instructions for the built-in assembler.

mod assemble;
mod assembly;
mod convention;
mod emit;
mod encode;
mod features;
mod flags;
mod inst;
mod intrinsics;
mod outline;
mod parse;
mod registers;
mod select;
mod target;

use brine_backend_common::backend::{Error, Result};
use brine_backend_common::compiled::RelocTarget as Symbol;

pub use parse::Parser;
pub use target::Arm;

type MachineCode = brine_backend_common::machine::MachineCode<inst::Inst>;
