//! Tests of the builder, the phases and the text form, on graphs that are written as text.

mod arithmetic;
mod exhaustive;
mod generator;
mod golden;
mod helpers;
mod interpreter;
mod legalize;
mod phase_man;
mod profile;
mod random;
mod refinement;
mod small_helpers;
mod target;
mod text;
mod unit;
mod vector_loops;
mod whole_program;
