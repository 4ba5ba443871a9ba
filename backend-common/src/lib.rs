//! Internal to brine: what its back ends share.
//!
//! A back end implements [`isa::Isa`], and supplies its registers, calling conventions, patterns and
//! encoder. Each function then goes through these stages:
//!
//! | Stage | Module | Result |
//! |---|---|---|
//! | place the stack slots | [`frame_slots`] | an offset for each |
//! | select instructions | [`select`], [`convention`], [`assembly`] | [`machine`] code over virtual registers |
//! | clean up | [`machine`] | the same, without dead code and repeated comparisons |
//! | allocate registers | [`regalloc`] | a location for each operand, and the moves between them |
//! | lay out the frame | [`frame`] | the saved registers, and the place of each area |
//! | in a whole program that is to be small, outline | [`outline`] | functions for the runs of instructions that repeat |
//! | emit | [`emit`], [`source_map`] | a [`compiled::CompiledFunction`] |
//!
//! [`sections`] then describes those to unwinders and debuggers. The driver sees only [`backend`].

pub mod arm_condition;
pub mod assembly;
pub mod backend;
mod bits;
pub mod compiled;
pub mod convention;
pub mod emit;
pub mod features;
pub mod frame;
pub mod frame_slots;
pub mod isa;
mod lists;
pub mod machine;
pub mod outline;
pub mod regalloc;
pub mod registers;
pub mod sections;
pub mod select;
pub mod source_map;
mod spans;
mod union_find;
pub mod variadic;
