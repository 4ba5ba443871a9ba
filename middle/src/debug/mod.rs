//! What a debugger is told about the source.
//!
//! Graphs and machine code hold no name, type or line. They name a function's description by its
//! [`Key`], much as they name symbols, and a place in the source by its number in that. So they stay
//! the same when lines move. What the keys stand for is in each module's [`Catalog`] of [`Record`]s.
//!
//! Where the variables are is in each graph's [`Bindings`].

mod bindings;
mod catalog;
mod records;

pub use bindings::*;
pub use catalog::{Catalog, CatalogWriter, Descriptions, Key};
pub use records::*;
