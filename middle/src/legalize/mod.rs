//! Legalisation: expands what the target lacks into what it has.

pub mod types;
pub(crate) mod vectors;
