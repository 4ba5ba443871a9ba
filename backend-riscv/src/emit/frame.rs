//! The stack frame: its layout, the code that makes and removes it, and its unwind rules.
//!
//! The top of [the shared layout](brine_backend_common::frame) is:
//!
//! ```text
//! incoming arguments      <- the canonical frame address (CFA)
//! unnamed arguments       only in a variadic function
//! ra                      s0 points just above this, if it is the frame pointer
//! s0, s1, ...
//! saved floats
//! ```
//!
//! A small frame is made in one step. In a larger one the first step covers just the saved registers,
//! so that their offsets stay short. Nothing is kept below `sp`.

use brine_backend_common::compiled::FrameRule;
use brine_backend_common::emit::{AllocatedCode, Assemble, Emit};
use brine_backend_common::frame::Frame;
use brine_backend_common::isa::Input;
use brine_backend_common::registers::{PReg, RegSet};
use brine_middle::{Cond, FramePointer, OptLevel};

use super::millicode::{Millicode, ORDER};
use super::{Emitter, relaxes};
use crate::convention::interrupt_return;
use crate::features::{Feature, is_reserved};
use crate::inst::{Address, Base, Inst, Opcode, Test, is_immediate};
use crate::registers::{FRAME, LINK, Reg, SCRATCH, SECOND_SCRATCH, STACK, ZERO};
use crate::target::dwarf_number;
use crate::{Error, Result, variadic};

const STACK_ALIGN: u64 = 16;
/// The most that one instruction moves `sp` in either direction, and keeps it aligned.
const LARGEST_STEP: i64 = 2032;
/// How far apart the stack is touched. It is less than a page, and `addi` can go that far down.
const PROBE_STEP: i64 = 2048;

/// Whether `s0` is kept free to be the frame pointer.
pub fn may_need_pointer(input: Input) -> bool {
    input.slots.align > STACK_ALIGN || input.graph.function.frame_pointer != FramePointer::Optional
}

pub fn lay_out_frame(input: Input, code: &AllocatedCode<Inst>) -> Result<Frame> {
    let (function, slots) = (&input.graph.function, input.slots);
    let word = function.word.bytes();
    let spill_align = code.allocation.spill_align.into();
    let areas = Frame::with_areas(code, spill_align, slots.align.max(word.into()));
    let realign = Some(slots.align).filter(|&align| align > STACK_ALIGN);
    let has_pointer = realign.is_some()
        || function.frame_pointer == FramePointer::Always
        || function.frame_pointer == FramePointer::NonLeaf && code.data.makes_calls;
    let is_handler = interrupt_return(code.convention).is_some();

    let mut changed = code.allocation.written & code.callee_saved;
    if has_pointer {
        changed |= RegSet::of(&[LINK.physical(), FRAME.physical()]);
    }
    if is_handler {
        changed |= RegSet::of(&[SCRATCH.physical(), SECOND_SCRATCH.physical()]);
    }
    // With a register or two more, millicode can do the saving.
    if code.opt_level.is_for_size() && relaxes(code) && !is_handler {
        let order = ORDER.map(PReg::int);
        let count = order.iter().rposition(|&reg| changed.contains(reg)).map_or(0, |last| last + 1);
        let is_enough = count as u32 >= fewest_shared_saves(code).max(3);
        if is_enough && !order.iter().any(|reg| is_reserved(code.features, reg.number())) {
            changed |= RegSet::of(&order[..count]);
        }
    }
    let mut saved: Vec<(Reg, i32)> = changed.iter().map(|reg| (reg.into(), 0)).collect();
    saved.sort_by_key(|&(reg, _)| ![LINK, FRAME].contains(&reg));
    let top = variadic::save_area(function);
    let mut saved_size = top;
    for (reg, offset) in &mut saved {
        let bytes = saved_bytes(code, *reg).max(word);
        saved_size = saved_size.next_multiple_of(bytes) + bytes;
        *offset = -(saved_size as i32);
    }

    let needed = areas.slots_start as u64 + slots.size;
    let depth = match realign {
        Some(_) => u64::from(saved_size).next_multiple_of(STACK_ALIGN) + needed,
        None => u64::from(saved_size) + needed,
    };
    let depth = depth.next_multiple_of(STACK_ALIGN);
    if depth + realign.unwrap_or(0) > i32::MAX as u64 {
        return Err(Error::unsupported("a stack frame of 2 GiB or more"));
    }
    Ok(Frame {
        prologue_length: saved.len() + usize::from(depth > 0) + usize::from(has_pointer),
        is_deferrable: depth <= LARGEST_STEP as u64
            && realign.is_none()
            && top == 0
            && !is_handler
            && !code.opt_level.is_for_size(),
        saved,
        saved_size,
        pointer_depth: has_pointer.then_some(top),
        size: depth - u64::from(saved_size),
        realign,
        ..areas
    })
}

/// Millicode takes more instructions, which level `s` accepts only beside many saves.
fn fewest_shared_saves(code: &AllocatedCode<Inst>) -> u32 {
    if code.opt_level == OptLevel::MinSize { 1 } else { 4 }
}

/// How much of a register is saved.
fn saved_bytes(code: &AllocatedCode<Inst>, reg: Reg) -> u32 {
    match reg.is_general() {
        true => code.isa.dwarf.address_size.into(),
        false if Feature::D.is_in(code.features) => 8,
        false => 4,
    }
}

impl Emitter<'_> {
    /// Replaces a base within the frame by a register.
    pub(super) fn resolve(&self, address: Address) -> Address {
        let (base, offset) = match address.base {
            Base::Slots => (STACK, self.frame.slots_start),
            Base::Incoming => self.frame.cfa(),
            Base::Reg(_) | Base::Symbol(_) => return address,
        };
        Address::at(base, address.offset + offset)
    }

    /// How far `sp` is below the CFA while registers are saved and restored.
    fn first_step(&self) -> i64 {
        let (frame, mode) = (self.frame, self.a.mode);
        let compresses_saves = mode.compresses() && frame.saved.len() > 1;
        let limit = if compresses_saves { 64 * i64::from(mode.word_bytes()) } else { LARGEST_STEP };
        match frame.has_fixed_depth() && frame.depth() <= limit {
            true => frame.depth(),
            false => u64::from(frame.saved_size).next_multiple_of(STACK_ALIGN) as i64,
        }
    }

    /// The millicode for this frame, if a jump to it is shorter than the instructions that it spares:
    /// one for each register, the one that moves `sp`, and `more`.
    fn millicode(&self, more: u32) -> Option<Millicode> {
        let (code, mode) = (self.code, self.a.mode);
        let may_use = code.may_use_routines && code.opt_level.is_for_size() && relaxes(code);
        let millicode = Millicode::of(self.frame, mode)
            .filter(|it| may_use && it.count >= fewest_shared_saves(code))?;
        let spares_step =
            millicode.depth() == self.frame.depth() || millicode.depth() == self.first_step();
        let spared = millicode.count + u32::from(spares_step) + more;
        (spared * mode.instruction_align() > 4).then_some(millicode)
    }

    pub(super) fn make_frame(&mut self) {
        let (frame, millicode) = (self.frame, self.millicode(0));
        let first = millicode.map_or(self.first_step(), Millicode::depth);
        match millicode {
            Some(millicode) => millicode.save(&mut self.a),
            None => self.a.add_constant(STACK, STACK, -first),
        }
        if first > 0 {
            self.rule(FrameRule::CfaOffset(first as u32));
        }
        for &(reg, offset) in frame.saved.iter().filter(|_| millicode.is_none()) {
            let opcode = Opcode::store(reg.is_general(), saved_bytes(self.code, reg));
            self.a.access(opcode, reg, STACK, first + i64::from(offset));
        }
        self.describe_saves(true);
        if let Some(depth) = frame.pointer_depth {
            self.a.add_constant(FRAME, STACK, first - i64::from(depth));
            self.rule(FrameRule::Cfa(dwarf_number(FRAME), depth));
        }
        self.allocate(first);
    }

    /// Makes the rest of the frame, below the `first` bytes.
    fn allocate(&mut self, first: i64) {
        let frame = self.frame;
        let (rest, slack) = (frame.depth() - first, frame.realign.unwrap_or(0) as i64);
        if frame.probes && rest + slack > PROBE_STEP {
            self.probe(first, rest + slack);
        }
        if rest > 0 {
            self.a.add_constant(STACK, STACK, -rest);
            self.rule_without_pointer(FrameRule::CfaOffset(frame.depth() as u32));
        }
        match frame.realign.map(|align| -(align as i64)) {
            Some(mask) if is_immediate(mask) => self.a.immediate(Opcode::Andi, STACK, STACK, mask),
            Some(mask) => {
                self.a.constant(SCRATCH, mask);
                self.a.binary(Opcode::And, STACK, STACK, SCRATCH);
            }
            None => {}
        }
    }

    /// Walks `sp` down over `bytes` and back, touching each page in turn, so that an overflow hits the
    /// guard page instead of skipping it.
    fn probe(&mut self, first: i64, bytes: i64) {
        let bytes = bytes / PROBE_STEP * PROBE_STEP;
        self.a.add_constant(SECOND_SCRATCH, STACK, -bytes);
        let depth = (first + bytes) as u32;
        self.rule_without_pointer(FrameRule::Cfa(dwarf_number(SECOND_SCRATCH), depth));
        let again = self.a.here();
        self.a.add_constant(STACK, STACK, -PROBE_STEP);
        self.a.access(Opcode::Sw, ZERO, STACK, 0);
        self.a.jump_if(Test::new(Cond::Ne, STACK, SECOND_SCRATCH), again);
        self.a.add_constant(STACK, STACK, bytes);
        self.rule_without_pointer(FrameRule::Cfa(dwarf_number(STACK), first as u32));
    }

    pub(super) fn remove_frame_and_return(&mut self) {
        if let Some(millicode) = self.millicode(1) {
            self.release(millicode.depth());
            millicode.restore_and_return(&mut self.a);
            return self.describe_frame(false);
        }
        self.remove_frame();
        self.a.ret();
    }

    /// Removes all but the `first` bytes of the frame.
    fn release(&mut self, first: i64) {
        let frame = self.frame;
        match frame.pointer_depth.filter(|_| !frame.has_fixed_depth()) {
            Some(depth) => self.a.add_constant(STACK, FRAME, i64::from(depth) - first),
            None => self.a.add_constant(STACK, STACK, frame.depth() - first),
        }
        if frame.has_pointer() || frame.depth() != first {
            self.rule(FrameRule::Cfa(dwarf_number(STACK), first as u32));
        }
    }

    pub(super) fn remove_frame(&mut self) {
        let (frame, first) = (self.frame, self.first_step());
        self.release(first);
        for &(reg, offset) in &frame.saved {
            let opcode = Opcode::load(reg.is_general(), saved_bytes(self.code, reg), true);
            self.a.access(opcode, reg, STACK, first + i64::from(offset));
        }
        self.a.add_constant(STACK, STACK, first);
        self.describe_frame(false);
    }
}
