//! The physical registers and their roles (AAPCS32 section 6.1).
//!
//! Most 16-bit instructions reach only the *low* registers, `r0` to `r7`. Thumb-1 allocates no others.
//!
//! Vector register `n` is `sN`. A double lives in an even one and takes the next with it. The
//! allocator knows of no such overlap, so a function that [has doubles](has_doubles) is given only the
//! even registers, and its arguments in odd ones travel as the upper halves of doubles.

use brine_backend_common::registers::{PReg, RegClass, RegSet};
use brine_middle::{Features, FramePointer, Graph, Op, Type};
use smallvec::SmallVec;

pub use brine_backend_common::machine::Reg;

use crate::assembly;
use crate::features::Feature;

/// A call may change it even on the way to the callee, and it passes no argument.
pub const IP: Reg = Reg::general(12);
pub const STACK: Reg = Reg::general(13);
pub const LINK: Reg = Reg::general(14);
pub const PC: Reg = Reg::general(15);
/// An absent operand, which the 32-bit encodings give the number of `pc`.
pub const NONE: Reg = Reg::special(15);

const fn span(class: RegClass, first: u8, last: u8) -> RegSet {
    let rest = if first == last { RegSet::EMPTY } else { span(class, first + 1, last) };
    rest.with(PReg::new(class, first))
}

/// The registers that a function must restore before it returns.
pub const CALLEE_SAVED: RegSet =
    span(RegClass::Int, 4, 11).with(LINK.physical()).union(span(RegClass::Vector, 16, 31));

/// The registers that a call may change.
pub const CALLER_SAVED: RegSet = span(RegClass::Int, 0, 3)
    .with(IP.physical())
    .with(LINK.physical())
    .union(span(RegClass::Vector, 0, 15));

pub const LOW: RegSet = span(RegClass::Int, 0, 7);

pub fn is_low(reg: Reg) -> bool {
    reg.is_general() && reg.number() < 8
}

/// The upper half of the double in `reg`.
pub fn upper_half(reg: Reg) -> Reg {
    Reg::vector(reg.number() + 1)
}

/// Cortex-A's libraries are Arm code, whose chain of frames runs through `r11`.
pub fn frame_pointer(features: Features) -> Reg {
    Reg::general(if Feature::Application.is_in(features) { 11 } else { 7 })
}

/// Whether the frame pointer is kept from the allocator. `slots_align` is what the slots need.
pub fn reserves_frame_pointer(graph: &Graph, slots_align: u64) -> bool {
    graph.function.frame_pointer != FramePointer::Optional || slots_align > 8
}

/// Whether any value takes a whole `d` register, or assembly might.
pub fn has_doubles(graph: &Graph) -> bool {
    let is_double =
        |n| graph.ty(n) == Type::F64 || matches!(graph.op(n), Op::VolatileLoad(_, Type::F64));
    Feature::FloatRegisters.is_in(graph.function.features)
        && (graph.nodes().any(is_double)
            || graph.asms().iter().any(|asm| assembly::names_floats(asm)))
}

/// The registers to allocate, the low ones first. Arguments most often want `r0`, so other values
/// start from `r3`.
pub fn allocation_order(graph: &Graph, slots_align: u64) -> SmallVec<[PReg; PReg::COUNT]> {
    let features = graph.function.features;
    let high: &[u8] = if Feature::Thumb2.is_in(features) { &[12, 14, 8, 9, 10, 11] } else { &[] };
    let is_reserved = |number| match Reg::general(number) == frame_pointer(features) {
        true => reserves_frame_pointer(graph, slots_align),
        false => number == 9 && Feature::ReserveR9.is_in(features),
    };
    let general = [3, 2, 1, 0, 4, 5, 6, 7]
        .into_iter()
        .chain(high.iter().copied())
        .filter(|&number| !is_reserved(number));
    let floats = if Feature::FloatRegisters.is_in(features) { 0..32 } else { 0..0 };
    let floats = floats.step_by(if has_doubles(graph) { 2 } else { 1 });
    general.map(PReg::int).chain(floats.map(PReg::vector)).collect()
}

/// The name of a register that holds `bytes`.
pub fn name(reg: Reg, bytes: u32) -> String {
    match (reg, reg.number()) {
        (STACK, _) => "sp".into(),
        (LINK, _) => "lr".into(),
        (PC, _) => "pc".into(),
        (_, number) if reg.is_general() => format!("r{number}"),
        (_, number) if bytes == 8 => format!("d{}", number / 2),
        (_, number) => format!("s{number}"),
    }
}
