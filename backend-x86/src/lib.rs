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
mod machine;
pub mod registers;
mod select;
mod target;
mod vector;

use brine_backend_common::compiled::{CompiledFunction, Handler, RelocTarget as Symbol};
use brine_backend_common::frame_slots;
use brine_middle::{Graph, Schedule, SymbolId};

pub use allocate::Allocated;
pub use target::{DWARF_TARGET, X86};

/// Compiles one function.
pub fn compile(
    graph: &Graph,
    schedule: &Schedule,
    options: &Options,
    symbols: &dyn Symbols,
) -> Result<Compiled> {
    allocate(graph, schedule, options, symbols)?.emit(symbols)
}

/// The first half of [`compile`], up to the choice of registers.
pub fn allocate(
    graph: &Graph,
    schedule: &Schedule,
    options: &Options,
    symbols: &dyn Symbols,
) -> Result<Allocated> {
    let slots = frame_slots::assign(graph, schedule);
    let mut code = select::select(graph, schedule, &slots, options, symbols)?;
    cleanup::remove_dead_code(&mut code);
    cleanup::reuse_flags(&mut code);
    Allocated::new(graph, &slots, code, options)
}

/// What applies to every function of one link.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Options {
    pub output: Output,
    /// Whether to check the register allocation.
    pub verify: bool,
    /// Whether to make an assembly listing.
    pub listing: bool,
}

/// The kind of image that the code goes into, which decides how thread locals are reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Output {
    Executable,
    SharedLibrary,
}

/// What the back end asks about the symbols that a function names.
pub trait Symbols {
    /// Whether the symbol is defined in the same image, and no other image can take its place.
    fn is_near(&self, symbol: SymbolId) -> bool;

    /// The name to print in a listing.
    fn name(&self, symbol: SymbolId) -> String;
}

/// One compiled function.
#[derive(Clone, Debug)]
pub struct Compiled {
    pub function: CompiledFunction,
    /// Assembly text in Intel syntax, if [`Options::listing`] asked for it.
    pub listing: Option<String>,
}

/// Why a function cannot be compiled. The caller says which function it is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(String);

impl Error {
    fn unsupported(construct: impl std::fmt::Display) -> Error {
        Error(format!("the x86-64 back end does not support {construct}"))
    }
}

impl std::fmt::Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

type Result<T> = std::result::Result<T, Error>;
