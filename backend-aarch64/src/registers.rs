//! The physical registers and their roles (AAPCS64 section 6.1).
//!
//! Four general registers are never allocated: [`SCRATCH`], the platform's `x18`, [`FRAME`] and
//! [`LINK`].

use brine_backend_common::registers::{PReg, RegClass, RegSet};

pub use brine_backend_common::machine::Reg;

/// Holds the address at which a large result is to be written.
pub const RESULT_ADDRESS: Reg = Reg::general(8);
/// Free for the expansion of any one instruction, and for the linker's thunks.
pub const SCRATCH: Reg = Reg::general(16);
/// Holds the target of an indirect tail call, since no epilogue restores it.
pub const TAIL_TARGET: Reg = Reg::general(17);
pub const FRAME: Reg = Reg::general(29);
pub const LINK: Reg = Reg::general(30);
/// Register 31 reads as zero in most fields, and is the stack pointer in the others.
pub const ZERO: Reg = Reg::general(31);
pub const STACK: Reg = Reg::special(31);

const fn span(class: RegClass, first: u8, last: u8) -> RegSet {
    let rest = if first == last { RegSet::EMPTY } else { span(class, first + 1, last) };
    rest.with(PReg::new(class, first))
}

/// The vector registers of which a call keeps the low 64 bits.
pub const KEPT_VECTORS: RegSet = span(RegClass::Vector, 8, 15);

/// The registers that a function must restore before it returns.
pub const CALLEE_SAVED: RegSet = span(RegClass::Int, 19, 30).union(KEPT_VECTORS);

/// What a function of the convention `preserve_most` must restore besides.
pub const MOSTLY_PRESERVED: RegSet = span(RegClass::Int, 9, 15);

/// The registers that a call may change entirely.
pub const CALLER_SAVED: RegSet = span(RegClass::Int, 0, 17)
    .with(LINK.physical())
    .union(span(RegClass::Vector, 0, 7))
    .union(span(RegClass::Vector, 16, 31));

/// The registers to allocate. Those that pass arguments come late, to be free when they are needed.
pub fn allocation_order(
    is_reserved: impl Fn(u8) -> bool,
) -> smallvec::SmallVec<[PReg; PReg::COUNT]> {
    let general = (8..16).chain([17]).chain((0..8).rev()).chain(19..29);
    let general = general.filter(|&number| !is_reserved(number));
    general.map(PReg::int).chain((16..32).chain(0..16).map(PReg::vector)).collect()
}

/// The name of a register's lowest `bytes`.
pub fn name(reg: Reg, bytes: u32) -> String {
    let letter = match (reg.is_general(), bytes) {
        _ if reg == STACK => return "sp".into(),
        (true, 8) => 'x',
        (true, _) => 'w',
        (false, _) => lane_letter(bytes),
    };
    if reg == ZERO { format!("{letter}zr") } else { format!("{letter}{}", reg.number()) }
}

pub fn lane_letter(bytes: u32) -> char {
    ['b', 'h', 's', 'd', 'q'][bytes.ilog2() as usize]
}
