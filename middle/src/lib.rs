//! brine's graph IR and its optimiser. Internal to brine: nothing here is a stable interface.
//!
//! A [`Builder`] makes a [`Graph`], a [`World`] optimises it, and a [`Schedule`] orders it for a
//! back end.

pub mod analysis;
pub mod builder;
pub mod ir;
mod program;
pub mod scc;
mod schedule;
mod target;

pub use builder::{Builder, Flow, Invoked, Label};
pub use ir::*;
pub use program::{Program, Summary, UnknownProgram};
pub use schedule::Schedule;
pub use target::{Target, VendorIntrinsic};
