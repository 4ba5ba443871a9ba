//! Facts about a graph, found without changing it.

pub mod alias;
pub mod bits;
pub mod cost;
pub mod effects;
pub mod frequency;
pub mod loops;
pub mod range;
