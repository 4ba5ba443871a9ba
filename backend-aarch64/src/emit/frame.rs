//! The stack frame: its layout, the code that makes and removes it, and its unwind rules.
//!
//! The top of [the shared layout](brine_backend_common::frame) is:
//!
//! ```text
//! incoming arguments      <- the canonical frame address (CFA)
//! other saved registers   in pairs of one class, 16 bytes to each
//! x29 and x30             <- x29, if there is a frame record
//! ```
//!
//! Nothing is kept below `sp`.

use brine_backend_common::compiled::FrameRule;
use brine_backend_common::emit::{AllocatedCode, Assemble, Emit};
use brine_backend_common::frame::Frame;
use brine_backend_common::isa::Input;
use brine_backend_common::regalloc::Step;
use brine_backend_common::registers::RegSet;
use brine_middle::{FramePointer, Hardening};

use super::Emitter;
use crate::encode::{Direction, Hint, Indexing, Transfer};
use crate::inst::{Address, AluOp, Base, Cond, Extend, Inst, Operand, Size, Test};
use crate::registers::{FRAME, KEPT_VECTORS, LINK, Reg, SCRATCH, STACK, ZERO};
use crate::target::dwarf_number;

const STACK_ALIGN: u64 = 16;
const PAGE: u64 = 4096;
/// A callee may assume that the stack was touched within this many bytes of `sp`.
const UNPROBED: u64 = 1024;
/// Frames of more pages than this are probed in a loop.
const UNROLLED_PROBES: u64 = 4;

pub fn lay_out_frame(input: Input, code: &AllocatedCode<Inst>) -> Frame {
    let (function, slots) = (&input.graph.function, input.slots);
    let align = slots.align.max(STACK_ALIGN);
    let areas = Frame::with_areas(code, STACK_ALIGN, align);
    let size = (areas.slots_start as u64 + slots.size).next_multiple_of(align);
    let realign = Some(align).filter(|&align| align > STACK_ALIGN);
    // Where `sp` is rounded or moves in a loop, only the record leads back to the caller.
    let has_record = realign.is_some()
        || size > UNROLLED_PROBES * PAGE
        || function.frame_pointer == FramePointer::Always
        || function.frame_pointer == FramePointer::NonLeaf && code.data.makes_calls;

    // Upwards from the lowest address.
    let mut saved = if has_record { vec![(FRAME, 0), (LINK, 8)] } else { Vec::new() };
    let mut saved_size = 8 * saved.len() as i32;
    let changed = (written(code) & code.callee_saved).iter().map(Reg::from);
    for reg in changed.filter(|&reg| !(has_record && reg == LINK)) {
        match saved.last() {
            Some(&(first, at)) if at % 16 == 0 && first.class() == reg.class() => {
                saved.push((reg, at + 8))
            }
            _ => {
                saved.push((reg, saved_size));
                saved_size += 16;
            }
        }
    }
    saved.iter_mut().for_each(|(_, offset)| *offset -= saved_size);
    let saved_size = saved_size as u32;
    let pointer_depth = has_record.then_some(saved_size);
    let frame = Frame { saved, saved_size, pointer_depth, size, realign, ..areas };
    let steps = [has_record, size > 0, signs_return(code.hardening, &frame)];
    Frame {
        prologue_length: saved_size as usize / 16
            + steps.iter().filter(|&&is_taken| is_taken).count(),
        // A return address that is signed on every path needs the prologue to come first.
        is_deferrable: size < PAGE
            && realign.is_none()
            && !code.hardening.signs_in_leaf
            && !code.opt_level.is_for_size(),
        ..frame
    }
}

/// The registers that the function may change. A call counts as changing the vector registers whose
/// upper halves it loses, but what the function's own caller expects of those survives it.
fn written(code: &AllocatedCode<Inst>) -> RegSet {
    let all = code.allocation.written;
    if all & KEPT_VECTORS != KEPT_VECTORS {
        return all;
    }
    let mut written = all - KEPT_VECTORS;
    for step in code.function.blocks().flat_map(|block| code.steps(block)) {
        let locs = match &step {
            Step::Inst { locs, .. } => locs,
            Step::Move(copy) => std::slice::from_ref(&copy.to),
            Step::Jump(_) => &[],
        };
        written |= locs.iter().filter_map(|loc| loc.as_reg()).collect::<RegSet>() & KEPT_VECTORS;
    }
    written
}

/// Whether the return address is signed while the frame exists.
fn signs_return(hardening: Hardening, frame: &Frame) -> bool {
    hardening.signs_in_leaf || hardening.signs_return && frame.saves(LINK)
}

/// The saved registers in the groups of one or two that an instruction moves, the lowest first.
fn groups(frame: &Frame) -> impl DoubleEndedIterator<Item = &[(Reg, i32)]> {
    frame.saved.chunk_by(|_, second| second.1 % 16 != 0)
}

impl Emitter<'_> {
    /// Replaces a base within the frame by a register.
    pub(super) fn resolve(&self, address: Address) -> Address {
        let (base, offset) = match address.base {
            Base::Slots => (STACK, self.frame.slots_start),
            Base::Incoming => self.frame.cfa(),
            _ => return address,
        };
        Address::at(base, address.offset + offset)
    }

    pub(super) fn make_frame(&mut self) {
        let frame = self.frame;
        self.sign_return_address(true);
        for (position, group) in groups(frame).enumerate() {
            self.move_saved(Direction::Store, group);
            if position == 0 {
                self.rule(FrameRule::CfaOffset(frame.saved_size));
            }
        }
        self.describe_saves(true);
        if frame.has_pointer() {
            self.a.mov(FRAME, STACK);
            self.rule(FrameRule::CfaRegister(dwarf_number(FRAME)));
        }
        // Saving a register touches the stack. Without that, the first step could pass the guard page.
        if frame.probes && frame.saved.is_empty() && frame.size + UNPROBED > PAGE {
            self.touch_stack();
        }
        if frame.realign.is_some() || frame.size > UNROLLED_PROBES * PAGE {
            self.allocate_by_target();
        } else {
            self.allocate_in_steps();
        }
    }

    /// The lowest registers move `sp` too, so they are the first to be saved and the last to return.
    fn move_saved(&mut self, direction: Direction, group: &[(Reg, i32)]) {
        let ((reg, from_cfa), saved_size) = (group[0], i64::from(self.frame.saved_size));
        let (offset, indexing) = match (saved_size + i64::from(from_cfa), direction) {
            (0, Direction::Store) => (-saved_size, Indexing::Before),
            (0, _) => (saved_size, Indexing::After),
            (offset, _) => (offset, Indexing::Never),
        };
        let transfer = Transfer { direction, bytes: 8, reg };
        match group.get(1) {
            Some(&(second, _)) => self.a.pair(transfer, second, STACK, offset, indexing),
            None => self.a.unscaled(transfer, STACK, offset, indexing),
        }
    }

    /// Touches each page in turn, so that an overflow hits the guard page instead of skipping it.
    fn allocate_in_steps(&mut self) {
        let frame = self.frame;
        let mut done = 0;
        while done < frame.size {
            let step = (frame.size - done).min(PAGE);
            done += step;
            self.a.alu(AluOp::Sub, Size::X, STACK, STACK, Operand::Imm(step));
            self.rule_without_pointer(FrameRule::CfaOffset(frame.saved_size + done as u32));
            if frame.probes && step > UNPROBED {
                self.touch_stack();
            }
        }
    }

    /// Works out where `sp` must end up, and walks there.
    fn allocate_by_target(&mut self) {
        let frame = self.frame;
        self.a.add_constant(SCRATCH, STACK, -(frame.size as i64));
        if let Some(align) = frame.realign {
            self.a.alu(AluOp::And, Size::X, SCRATCH, SCRATCH, Operand::Imm(align.wrapping_neg()));
        }
        let probes = frame.probes && frame.size + frame.realign.unwrap_or(0) > UNPROBED;
        if probes {
            let (again, done) = (self.a.here(), self.a.new_label());
            self.a.alu(AluOp::Sub, Size::X, STACK, STACK, Operand::Imm(PAGE));
            self.a.compare(Size::X, STACK, Operand::Extended(SCRATCH, Extend::Uxtx, 0));
            self.a.jump_if(Test::Flags(Cond::Ls), done);
            self.touch_stack();
            self.a.jump(again);
            self.a.bind(done);
        }
        self.a.mov(STACK, SCRATCH);
        if probes {
            self.touch_stack();
        }
    }

    /// Reads, since with an empty frame `sp` is at the saved registers.
    fn touch_stack(&mut self) {
        self.a.access(Transfer { direction: Direction::Load, bytes: 8, reg: ZERO }, STACK, 0);
    }

    pub(super) fn remove_frame(&mut self) {
        let frame = self.frame;
        if frame.has_pointer() && (frame.size > 0 || frame.realign.is_some()) {
            self.a.mov(STACK, FRAME);
        } else if frame.size > 0 {
            self.a.add_constant(STACK, STACK, frame.size as i64);
            self.rule(FrameRule::CfaOffset(frame.saved_size));
        }
        groups(frame).rev().for_each(|group| self.move_saved(Direction::Load, group));
        self.describe_frame(false);
        self.sign_return_address(false);
    }

    /// Signs the return address against `sp`, or else checks it.
    fn sign_return_address(&mut self, signs: bool) {
        if signs_return(self.code.hardening, self.frame) {
            self.a.hint(match (signs, self.code.hardening.signs_with_b_key) {
                (true, false) => Hint::SignWithA,
                (true, true) => Hint::SignWithB,
                (false, false) => Hint::CheckWithA,
                (false, true) => Hint::CheckWithB,
            });
            self.describe_signature(signs);
        }
    }

    /// Tells the unwinder whether the return address is signed from here on.
    pub(super) fn describe_signature(&mut self, is_signed: bool) {
        if signs_return(self.code.hardening, self.frame)
            && std::mem::replace(&mut self.describes_signature, is_signed) != is_signed
        {
            self.rule(FrameRule::ToggleSigned);
        }
    }
}
