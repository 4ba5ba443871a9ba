//! Tests of the builder, the phases and the text form, on graphs that are written as text.

mod arithmetic;
mod exhaustive;
mod generator;
mod golden;
mod interpreter;
mod phase_man;
mod random;
mod refinement;
mod target;
mod text;
mod unit;
