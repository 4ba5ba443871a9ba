//! The stack frame: its layout, the code that makes and removes it, and its unwind rules.
//!
//! The top of [the shared layout](brine_backend_common::frame) is:
//!
//! ```text
//! incoming arguments      <- the canonical frame address (CFA)
//! return address
//! error code              (only in some interrupt handlers)
//! rbp                     <- rbp, if there is a frame pointer
//! other saved registers
//! ```
//!
//! A small frame of a function that makes no call stays in the red zone below `rsp`.

use brine_backend_common::compiled::FrameRule;
use brine_backend_common::emit::{AllocatedCode, Assemble, Emit};
use brine_backend_common::frame::Frame;
use brine_backend_common::isa::Input;
use brine_backend_common::machine::FunctionData;
use brine_middle::{Convention, FramePointer};

use super::Emitter;
use crate::convention::has_error_code;
use crate::inst::{Address, AluOp, Base, Cond, Inst, Size};
use crate::registers::{Reg, X86Reg};
use crate::target::dwarf_number;
use crate::{Error, Result};

const STACK_ALIGN: u64 = 16;
const RED_ZONE: u64 = 128;
const PAGE: i32 = 4096;
/// Frames of more pages than this are probed in a loop.
const UNROLLED_PROBES: i32 = 8;
/// Slots are addressed by a displacement if their offset is less, and otherwise by an index.
pub const NEAR_SLOTS: u64 = 1 << 30;
/// Leaves room in a 32-bit displacement for the offsets that selection folds.
const SIZE_LIMIT: u64 = (1 << 31) - (1 << 26);

/// Once `rsp` has been rounded down, or moved out of reach, only `rbp` can lead back to the caller.
pub fn needs_frame_pointer(input: Input, data: &FunctionData) -> bool {
    input.graph.function.frame_pointer != FramePointer::Optional
        || input.slots.align.max(data.outgoing_align.into()) > STACK_ALIGN
        || input.slots.size > NEAR_SLOTS
}

pub fn lay_out_frame(input: Input, code: &AllocatedCode<Inst>) -> Result<Frame> {
    let (function, slots, data) = (&input.graph.function, input.slots, &code.data);
    let has_pointer = needs_frame_pointer(input, data);
    let entry_depth = if has_error_code(&function.signature) { 16 } else { 8 };
    // The probes use `r11`, which only an interrupt handler has to keep.
    let changed = code.allocation.written.with(Reg::R11.physical()) & code.callee_saved;
    let others = changed.iter().map(Reg::from).filter(|&reg| !(has_pointer && reg == Reg::RBP));
    let offsets = (1..).map(|pushes| -(entry_depth as i32) - 8 * pushes);
    let saved: Vec<_> =
        has_pointer.then_some(Reg::RBP).into_iter().chain(others).zip(offsets).collect();
    let pushed = u64::from(entry_depth) + 8 * saved.len() as u64;

    // Wider spills are moved with instructions that need no alignment.
    let spill_align = u64::from(code.allocation.spill_align).clamp(1, STACK_ALIGN);
    let areas = Frame::with_areas(code, spill_align, slots.align);
    let used = areas.slots_start as u64 + slots.size.min(NEAR_SLOTS);
    let align = slots.align.max(data.outgoing_align.into());
    if used.saturating_add(2 * align) > SIZE_LIMIT {
        return Err(Error::unsupported(
            "this much alignment, or this many arguments, on the stack",
        ));
    }
    let realign = Some(align).filter(|&align| align > STACK_ALIGN);
    let size = match realign {
        Some(align) => used.next_multiple_of(align),
        None if data.makes_calls || spill_align.max(slots.align) == STACK_ALIGN => {
            (pushed + used).next_multiple_of(STACK_ALIGN) - pushed
        }
        None => used.next_multiple_of(8),
    };
    let may_use_red_zone = !data.makes_calls
        && data.outgoing_size == 0
        && !function.no_red_zone
        && matches!(code.convention, Convention::C | Convention::PreserveMost)
        && realign.is_none();
    let below = if may_use_red_zone && size <= RED_ZONE { size } else { 0 };
    let is_interrupt = code.convention == Convention::Interrupt;
    Ok(Frame {
        prologue_length: saved.len() + usize::from(size > below),
        saved,
        saved_size: pushed as u32,
        pointer_depth: has_pointer.then_some(entry_depth + 8),
        size: size - below,
        far_size: slots.size.saturating_sub(NEAR_SLOTS).next_multiple_of(align.max(PAGE as u64)),
        realign,
        spills_start: areas.spills_start - below as i64,
        slots_start: areas.slots_start - below as i64,
        // A profiler that follows frame pointers wants the prologue first.
        is_deferrable: !has_pointer && !is_interrupt && size < PAGE as u64,
        has_short_return: !data.uses_wide_vectors && !is_interrupt,
        ..areas
    })
}

impl Emitter<'_> {
    /// Replaces a base within the frame by a register.
    pub(super) fn resolve(&self, address: Address) -> Address {
        let (base, offset) = match address.base {
            Base::Slots => (Reg::RSP, self.frame.slots_start),
            Base::Spills => (Reg::RSP, self.frame.spills_start),
            Base::Incoming => self.frame.cfa(),
            _ => return address,
        };
        Address { base: Base::Reg(base), ..address.plus(offset as i32) }
    }

    /// The bytes between the CFA and `rsp` when the function starts.
    fn entry_depth(&self) -> u32 {
        self.frame.saved_size - 8 * self.frame.saved.len() as u32
    }

    pub(super) fn make_frame(&mut self) {
        let frame = self.frame;
        if self.entry_depth() > 8 {
            self.rule(FrameRule::CfaOffset(self.entry_depth()));
        }
        for &(reg, offset) in &frame.saved {
            self.assembler.push(reg);
            self.rule(FrameRule::Saved(dwarf_number(reg), offset));
            if frame.has_pointer() && reg == Reg::RBP {
                self.rule(FrameRule::CfaOffset(-offset as u32));
                self.assembler.mov(Size::B64, Reg::RBP, Reg::RSP);
                self.rule(FrameRule::CfaRegister(dwarf_number(Reg::RBP)));
            }
            self.rule_without_pointer(FrameRule::CfaOffset(-offset as u32));
        }
        if let Some(align) = frame.realign {
            self.realign(align as i32);
        }
        if frame.far_size > 0 {
            self.assembler.mov_constant(Reg::R11, frame.far_size.wrapping_neg());
            self.assembler.alu(AluOp::Add, Size::B64, Reg::R11, Reg::RSP);
            self.probe_down_to_r11();
        }
        self.allocate_frame();
        if self.code.convention == Convention::Interrupt {
            // The interrupted code may have set the direction flag, which all other code needs clear.
            self.assembler.raw("cld", &[0xFC]);
        }
    }

    fn realign(&mut self, align: i32) {
        if !self.frame.probes || align < PAGE {
            self.assembler.alu(AluOp::And, Size::B64, Reg::RSP, -align);
            if self.frame.probes && self.frame.size as i32 + align >= PAGE {
                self.touch_stack();
            }
            return;
        }
        // Rounding down by this much could step over the guard page, so walk there.
        self.assembler.mov(Size::B64, Reg::R11, Reg::RSP);
        self.assembler.alu(AluOp::Sub, Size::B64, Reg::R11, 1);
        self.assembler.alu(AluOp::And, Size::B64, Reg::R11, -align);
        self.probe_down_to_r11();
        self.assembler.mov(Size::B64, Reg::RSP, Reg::R11);
    }

    /// Touches each page in turn, so that an overflow hits the guard page instead of skipping it.
    fn allocate_frame(&mut self) {
        let (frame, size) = (self.frame, self.frame.size as i32);
        let pages = if frame.probes { size / PAGE } else { 0 };
        let mut depth = frame.saved_size as i32;
        if pages > UNROLLED_PROBES {
            depth += pages * PAGE;
            self.assembler.lea(Size::B64, Reg::R11, Address::at(Reg::RSP, -pages * PAGE));
            self.rule_without_pointer(FrameRule::Cfa(dwarf_number(Reg::R11), depth as u32));
            self.probe_down_to_r11();
            self.rule_without_pointer(FrameRule::CfaRegister(dwarf_number(Reg::RSP)));
        } else {
            for _ in 0..pages {
                depth += PAGE;
                self.assembler.alu(AluOp::Sub, Size::B64, Reg::RSP, PAGE);
                self.rule_without_pointer(FrameRule::CfaOffset(depth as u32));
                self.touch_stack();
            }
        }
        match size - pages * PAGE {
            0 => return,
            8 => self.assembler.push(Reg::RAX),
            rest => self.assembler.alu(AluOp::Sub, Size::B64, Reg::RSP, rest),
        }
        self.rule_without_pointer(FrameRule::CfaOffset(frame.depth() as u32));
    }

    fn probe_down_to_r11(&mut self) {
        let again = self.assembler.here();
        self.assembler.alu(AluOp::Sub, Size::B64, Reg::RSP, PAGE);
        self.touch_stack();
        self.assembler.alu(AluOp::Cmp, Size::B64, Reg::RSP, Reg::R11);
        self.assembler.jump_if(Cond::Above, again);
    }

    fn touch_stack(&mut self) {
        self.assembler.alu(AluOp::Or, Size::B32, Address::at(Reg::RSP, 0), 0);
    }

    /// Popped registers stay described as saved: their copies are safe in the red zone.
    pub(super) fn remove_frame(&mut self) {
        let frame = self.frame;
        if !frame.has_fixed_depth() {
            let (base, cfa) = frame.cfa();
            let lowest_saved = Address::at(base, cfa as i32 - frame.saved_size as i32);
            self.assembler.lea(Size::B64, Reg::RSP, lowest_saved);
        } else if frame.size > 0 {
            self.assembler.alu(AluOp::Add, Size::B64, Reg::RSP, frame.size as i32);
            self.rule_without_pointer(FrameRule::CfaOffset(frame.saved_size));
        }
        for &(reg, offset) in frame.saved.iter().rev() {
            self.assembler.pop(reg);
            self.rule_without_pointer(FrameRule::CfaOffset(-offset as u32 - 8));
        }
        if frame.has_pointer() {
            self.rule(FrameRule::Cfa(dwarf_number(Reg::RSP), self.entry_depth()));
        }
        self.describes_cfa = false;
    }

    pub(super) fn return_from_interrupt(&mut self) {
        self.remove_frame();
        if let error_code @ 1.. = self.entry_depth() - 8 {
            self.assembler.alu(AluOp::Add, Size::B64, Reg::RSP, error_code as i32);
            self.rule(FrameRule::CfaOffset(8));
        }
        self.assembler.raw("iretq", &[0x48, 0xCF]);
    }
}
