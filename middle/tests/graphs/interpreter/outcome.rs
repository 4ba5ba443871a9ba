//! What can be seen of a run, and when one run refines another.

use super::Machine;
use super::value::{Lane, Value};
use crate::arithmetic::Bits;
use brine_middle::{Op, SymbolId};
use std::fmt;

/// A value that has left the program.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Seen {
    pub value: Bits,
    /// The bytes that belong to the address of a slot, and so may be any in another graph.
    pub arbitrary: u8,
}

impl Seen {
    fn allows(&self, new: &Seen) -> bool {
        let old = Bits { poison: self.value.poison | self.arbitrary, ..self.value };
        old.allows(new.value) && new.value.poison & !self.value.poison == 0
    }
}

/// In hexadecimal, with `??` for a poison byte.
impl fmt::Debug for Seen {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Bits { bits, poison } = self.value;
        let last = (bits | self.value.poison_bits()).max(1).ilog2() / 8;
        (0..=last).rev().try_for_each(|at| match poison >> at & 1 {
            1 => f.write_str("??"),
            _ => write!(f, "{:02x}", bits >> (8 * at) & 0xff),
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Call(SymbolId),
    /// A volatile or atomic access, or a fence.
    Effect(Op),
}

#[derive(Clone, Debug)]
pub struct Event(pub Action, pub Vec<Seen>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    Returns(Vec<Seen>),
    Unwinds,
    /// The unwinder has found no handler.
    Aborts,
    Exits,
    Traps,
    /// A loop has come back to a state that it was in before.
    Never,
    /// The interpreter has given up.
    TooLong,
}

#[derive(Clone, Debug)]
pub struct Outcome {
    pub ending: Ending,
    pub(super) events: Vec<Event>,
    pub(super) globals: Vec<(bool, Vec<Seen>)>,
    pub steps: u32,
    /// Another run of the same graph on the same input might differ.
    pub has_chosen: bool,
}

impl Outcome {
    /// Checks that a transformed program may do `new` where the original does this.
    pub fn allows(&self, new: &Outcome) -> Result<(), String> {
        let agree = |old: &[Seen], new: &[Seen]| {
            old.len() == new.len() && old.iter().zip(new).all(|(old, new)| old.allows(new))
        };
        for at in 0..self.events.len().max(new.events.len()) {
            match (self.events.get(at), new.events.get(at)) {
                (Some(old), Some(new)) if old.0 == new.0 && agree(&old.1, &new.1) => {}
                (old, new) => return Err(format!("event {at} was {old:?} and is {new:?}")),
            }
        }
        match (&self.ending, &new.ending) {
            (Ending::Returns(old), Ending::Returns(new)) if agree(old, new) => {}
            (Ending::Unwinds, Ending::Unwinds) => {}
            // Nobody is left to look at memory.
            (Ending::Never, Ending::TooLong) => return Ok(()),
            (old, new) if old == new => return Ok(()),
            (old, new) => return Err(format!("the ending was {old:?} and is {new:?}")),
        }
        let mut globals = self.globals.iter().zip(&new.globals).enumerate();
        match globals.find(|(_, (old, new))| old.0 != new.0 || !agree(&old.1, &new.1)) {
            Some((at, (old, new))) => Err(format!("object {at} was left {old:?} and is {new:?}")),
            None => Ok(()),
        }
    }
}

impl Machine<'_> {
    pub(super) fn seen(&self, values: &[Value]) -> Vec<Seen> {
        values.iter().flatten().map(|&lane: &Lane| self.memory.seen(lane)).collect()
    }
}
