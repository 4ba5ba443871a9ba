//! The size of a function, as the inliner counts it.

#[derive(Debug, Default)]
pub struct Cost {}
