//! Internal to brine: the x86-64 back end.

pub mod encode;
pub mod features;
pub mod inst;
pub mod registers;

/// What code refers to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Symbol {
    Symbol(u32),
    ReadOnly,
}
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SlotId(pub u32);
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Handler;
