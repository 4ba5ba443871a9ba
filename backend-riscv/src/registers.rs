//! The physical registers and their roles (the psABI's "Register Convention").
//!
//! Besides those with a fixed role, two general registers are never allocated: [`SCRATCH`] and
//! [`SECOND_SCRATCH`].

use brine_backend_common::registers::{PReg, RegClass, RegSet};
use smallvec::SmallVec;

pub use brine_backend_common::machine::Reg;

pub const ZERO: Reg = Reg::general(0);
pub const LINK: Reg = Reg::general(1);
pub const STACK: Reg = Reg::general(2);
pub const THREAD: Reg = Reg::general(4);
/// `t0`, for the longer expansions. Processors take a jump through it for a return.
pub const SECOND_SCRATCH: Reg = Reg::general(5);
/// `t1`, which is free for the expansion of any one instruction or move.
pub const SCRATCH: Reg = Reg::general(6);
/// `t2`, which passes no argument and which no epilogue restores.
pub const TAIL_TARGET: Reg = Reg::general(7);
pub const FRAME: Reg = Reg::general(8);

/// `a0` to `a7`, and `fa0` to `fa7`.
pub const ARGUMENTS: [Reg; 8] = Reg::general(10).and_following();
pub const FLOAT_ARGUMENTS: [Reg; 8] = Reg::vector(10).and_following();

const fn span(class: RegClass, first: u8, last: u8) -> RegSet {
    let rest = if first == last { RegSet::EMPTY } else { span(class, first + 1, last) };
    rest.with(PReg::new(class, first))
}

/// `s0` to `s11`, and `fs0` to `fs11`.
pub const fn saved(class: RegClass) -> RegSet {
    span(class, 8, 9).union(span(class, 18, 27))
}

/// The general registers that compiled code may change.
pub const GENERAL: RegSet = span(RegClass::Int, 5, 31).with(LINK.physical());

/// The only general registers that most compressed instructions can name.
pub const COMPRESSIBLE: RegSet = span(RegClass::Int, 8, 15);

/// The registers to allocate. Those that compressed instructions can name come first.
/// Of the ones that pass arguments the last come first, to leave the others free for calls.
pub fn allocation_order(is_reserved: impl Fn(u8) -> bool) -> SmallVec<[PReg; PReg::COUNT]> {
    let general = (10..16).rev().chain([17, 16, 7]).chain(28..32).chain([8, 9]).chain(18..28);
    let floats =
        (10..16).rev().chain(0..8).chain([17, 16]).chain(28..32).chain([8, 9]).chain(18..28);
    let general = general.filter(|&number| !is_reserved(number));
    general.map(PReg::int).chain(floats.map(PReg::vector)).collect()
}

pub fn name(reg: Reg) -> String {
    let (prefix, number) = (if reg.is_general() { "" } else { "f" }, reg.number());
    let (role, first) = match (number, reg.is_general()) {
        (..=4, true) => return ["zero", "ra", "sp", "gp", "tp"][usize::from(number)].into(),
        (..=7, true) => ('t', 5),
        (..=7, false) => ('t', 0),
        (8..=9, _) => ('s', 8),
        (10..=17, _) => ('a', 10),
        (18..=27, _) => ('s', 16),
        (_, true) => ('t', 25),
        (_, false) => ('t', 20),
    };
    format!("{prefix}{role}{}", number - first)
}
