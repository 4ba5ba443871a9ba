//! Internal to brine: what its back ends share.
//!
//! A target selects instructions into a [`machine::MachineCode`], has [`regalloc`] and [`frame_slots`]
//! place its values, and encodes a [`compiled::CompiledFunction`]. [`sections`] then describes
//! those to unwinders and debuggers.

pub mod assembly;
pub mod backend;
mod bits;
pub mod compiled;
pub mod emit;
pub mod features;
pub mod frame_slots;
mod lists;
pub mod machine;
pub mod regalloc;
pub mod registers;
pub mod sections;
pub mod select;
pub mod source_map;
mod spans;
mod union_find;
