//! Builds Cargo projects with brine's own optimiser, code generator and linker.
