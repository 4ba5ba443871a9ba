//! brine's graph IR and its optimiser. Internal to brine: nothing here is a stable interface.
//!
//! A [`Builder`] makes a [`Graph`], a [`World`] optimises it, and a [`Schedule`] orders it for a
//! back end.

pub mod analysis;
pub mod builder;
mod deallocator;
pub mod debug;
pub mod encoding;
mod fast_memcpy;
pub mod ir;
pub mod legalize;
pub mod phase_man;
mod phases;
mod pipeline;
pub mod profile;
pub mod rewrite;
pub mod scc;
mod schedule;
mod small_divisions;
mod small_helpers;
mod summary;
mod target;
pub mod text;
mod verify;
pub mod whole_program;
mod world;

pub use builder::{Builder, Flow, Invoked, Label};
pub use fast_memcpy::fast_memcpy;
pub use ir::*;
pub use legalize::vectors::{Extension, Lowering, Pick, VectorTarget};
pub use phase_man::{Observer, PhaseError, Pipeline, Remark, RemarkKind};
pub use pipeline::PipelineError;
pub use schedule::Schedule;
pub use small_helpers::small_helper;
pub use summary::{NoProgramFacts, ProgramFacts, Summary};
pub use target::*;
pub use verify::verify;
pub use world::{Lowered, World};
