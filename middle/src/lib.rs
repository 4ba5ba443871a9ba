//! brine's graph IR and its optimiser. Internal to brine: nothing here is a stable interface.
//!
//! A [`Builder`] makes a [`Graph`], a [`World`] optimises it, and a [`Schedule`] orders it for a
//! back end.

pub mod analysis;
pub mod builder;
pub mod debug;
pub mod encoding;
pub mod ir;
pub mod phase;
mod phases;
mod program;
pub mod scc;
mod schedule;
mod target;
pub mod text;
mod verify;
mod world;

pub use builder::{Builder, Flow, Invoked, Label};
pub use ir::*;
pub use phase::{Observer, PhaseError, Pipeline, PipelineError, Remark, RemarkKind};
pub use phases::vectors::{Lowering, Pick, VectorTarget};
pub use program::{Program, Summary, UnknownProgram};
pub use schedule::Schedule;
pub use target::{Target, VendorIntrinsic};
pub use verify::verify;
pub use world::World;
