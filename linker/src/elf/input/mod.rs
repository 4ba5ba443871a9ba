//! Finds and reads ELF's inputs.

pub mod assembled;
pub mod library;
pub mod object;
pub mod relocations;
pub mod search;
