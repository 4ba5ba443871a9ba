//! Internal to brine: the x86-64 back end.
//!
//! | Stage | Module | Result |
//! |---|---|---|
//! | select instructions | [`select`] | [`inst`]ructions over virtual [`registers`] |
//! | sweep | [`cleanup`] | the same, without dead code and repeated comparisons |
//! | allocate registers | [`allocate`] | the shared machine IR, and a place for each operand |
//! | emit | [`emit`], [`encode`] | bytes, relocations, unwind rules and lines |

mod allocate;
mod cleanup;
mod convention;
mod emit;
pub mod encode;
pub mod features;
mod inline_asm;
pub mod inst;
pub mod registers;
mod select;
mod spelled;
mod target;
mod variadic;
mod vector;

use brine_backend_common::backend::{Compiled, Error, Options, Result, Symbols};
use brine_backend_common::compiled::RelocTarget as Symbol;
use brine_backend_common::frame_slots;
use brine_middle::{Graph, Schedule};

use allocate::Allocated;
pub use target::X86;

type MachineCode = brine_backend_common::machine::MachineCode<inst::Inst>;

/// Compiles one function, up to the choice of registers.
fn allocate(
    graph: &Graph,
    schedule: &Schedule,
    options: &Options,
    symbols: &dyn Symbols,
) -> Result<Allocated> {
    let slots = frame_slots::assign(graph, schedule);
    let mut code = select::select(graph, schedule, &slots, options, symbols)?;
    code.remove_dead_code();
    cleanup::reuse_flags(&mut code);
    Allocated::new(graph, schedule, &slots, code, options)
}
