//! The stack frame: its layout, the code that makes and removes it, and its unwind rules.
//!
//! ```text
//! incoming arguments      <- the canonical frame address (CFA)
//! return address
//! error code              (only in some interrupt handlers)
//! rbp                     <- rbp, if there is a frame pointer
//! other saved registers
//! padding
//! slots
//! spills
//! outgoing arguments      <- rsp
//! ```
//!
//! `rsp` does not move between prologue and epilogue. A small frame of a function that makes no
//! call stays in the red zone below it.

use brine_backend_common::compiled::FrameRule;
use brine_backend_common::emit::Emit;
use brine_backend_common::regalloc::Allocation;
use brine_backend_common::registers::RegSet;
use brine_backend_common::source_map::FrameMap;
use brine_middle::{Convention, FramePointer, Function};

use super::Emitter;
use crate::convention::has_error_code;
use crate::inst::{Address, AluOp, Base, Cond, Size};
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

/// What is known of the frame before registers are allocated.
pub struct FrameNeeds {
    pub slots_size: u64,
    pub slots_align: u64,
    pub outgoing_size: u32,
    pub outgoing_align: u32,
    pub makes_calls: bool,
    /// The registers to save if they are written.
    pub preserved: RegSet,
}

impl FrameNeeds {
    fn align(&self) -> u64 {
        self.slots_align.max(self.outgoing_align.into())
    }

    /// Once `rsp` has been rounded down, or moved out of reach, only `rbp` can lead back to the caller's frame.
    pub fn has_frame_pointer(&self, function: &Function) -> bool {
        function.frame_pointer != FramePointer::Optional
            || self.align() > STACK_ALIGN
            || self.slots_size > NEAR_SLOTS
    }
}

pub struct Frame {
    pub is_interrupt: bool,
    /// The bytes between the CFA and `rsp` when the function starts.
    entry_depth: i32,
    has_frame_pointer: bool,
    /// In the order in which they are pushed, without the frame pointer.
    saved: Vec<Reg>,
    /// How far `rsp` moves after the pushes.
    size: i32,
    /// How much further it moves for the slots that are not near: a whole number of pages.
    excess: u64,
    /// What `rsp` is rounded down to, if the ABI's alignment is not enough.
    realign: Option<i32>,
    probes: bool,
    /// Relative to `rsp`.
    spills_start: i32,
    slots_start: i32,
}

impl Frame {
    pub fn new(function: &Function, needs: FrameNeeds, allocation: &Allocation) -> Result<Frame> {
        let has_frame_pointer = needs.has_frame_pointer(function);
        let is_interrupt = function.signature.convention == Convention::Interrupt;
        let entry_depth = if has_error_code(&function.signature) { 16 } else { 8 };
        // The probes use `r11`, which only an interrupt handler has to keep.
        let saved =
            (allocation.written.with(Reg::R11.physical()) & needs.preserved).iter().map(Reg::from);
        let saved: Vec<Reg> =
            saved.filter(|&reg| !(has_frame_pointer && reg == Reg::RBP)).collect();
        // Wider spills are moved with instructions that need no alignment.
        let spill_align = u64::from(allocation.spill_align).clamp(1, STACK_ALIGN);
        let spills_start = u64::from(needs.outgoing_size).next_multiple_of(spill_align);
        let spills_end = spills_start + u64::from(allocation.spill_size);
        let slots_start = spills_end.next_multiple_of(needs.slots_align);
        let used = slots_start + needs.slots_size.min(NEAR_SLOTS);
        let far_slots = needs.slots_size.saturating_sub(NEAR_SLOTS);
        if used.saturating_add(2 * needs.align()) > SIZE_LIMIT {
            return Err(Error::unsupported(
                "this much alignment, or this many arguments, on the stack",
            ));
        }
        let realign = Some(needs.align()).filter(|&align| align > STACK_ALIGN);
        let pushed = entry_depth + 8 * (u64::from(has_frame_pointer) + saved.len() as u64);
        let size = match realign {
            Some(align) => used.next_multiple_of(align),
            None if needs.makes_calls || spill_align.max(needs.slots_align) == STACK_ALIGN => {
                (pushed + used).next_multiple_of(STACK_ALIGN) - pushed
            }
            None => used.next_multiple_of(8),
        };
        let may_use_red_zone = !needs.makes_calls
            && needs.outgoing_size == 0
            && !function.no_red_zone
            && matches!(function.signature.convention, Convention::C | Convention::PreserveMost)
            && realign.is_none();
        let below = if may_use_red_zone && size <= RED_ZONE { size as i32 } else { 0 };
        Ok(Frame {
            is_interrupt,
            entry_depth: entry_depth as i32,
            has_frame_pointer,
            saved,
            size: size as i32 - below,
            excess: far_slots.next_multiple_of(needs.align().max(PAGE as u64)),
            realign: realign.map(|align| align as i32),
            probes: function.probe_stack,
            spills_start: spills_start as i32 - below,
            slots_start: slots_start as i32 - below,
        })
    }

    /// Replaces a base within the frame by a register.
    pub fn resolve(&self, address: Address) -> Address {
        let (base, offset) = match address.base {
            Base::Slots => (Reg::RSP, self.slots_start),
            Base::Spills => (Reg::RSP, self.spills_start),
            Base::Incoming if self.has_frame_pointer => (Reg::RBP, self.pointer_depth()),
            Base::Incoming => (Reg::RSP, self.pushed() + self.size),
            _ => return address,
        };
        Address { base: Base::Reg(base), ..address.plus(offset) }
    }

    pub fn map(&self) -> FrameMap {
        let is_fixed = self.realign.is_none() && self.excess == 0;
        let depth = if is_fixed { i64::from(self.pushed() + self.size) } else { 0 };
        FrameMap {
            base: (!is_fixed).then_some(dwarf_number(Reg::RSP)),
            slots: i64::from(self.slots_start) - depth,
            spills: i64::from(self.spills_start) - depth,
            dwarf_number: |reg| dwarf_number(reg.into()),
        }
    }

    /// Whether the prologue may be put off until a block needs it. It must then be short, and keep
    /// every register. A profiler that follows frame pointers wants it first.
    pub fn is_deferrable(&self) -> bool {
        !self.has_frame_pointer
            && !self.is_interrupt
            && self.size < PAGE
            && self.prologue_length() > 0
    }

    /// Roughly, in instructions.
    pub fn prologue_length(&self) -> usize {
        self.saved.len() + usize::from(self.has_frame_pointer) + usize::from(self.size > 0)
    }

    pub fn saves(&self, reg: Reg) -> bool {
        self.saved.contains(&reg)
    }

    /// The bytes between the CFA and the end of the saved registers.
    fn pushed(&self) -> i32 {
        self.entry_depth + 8 * (i32::from(self.has_frame_pointer) + self.saved.len() as i32)
    }

    /// The bytes between the CFA and where the frame pointer points.
    fn pointer_depth(&self) -> i32 {
        self.entry_depth + 8
    }

    /// Each pushed register, with its offset from the CFA.
    fn saves_with_offsets(&self) -> impl Iterator<Item = (Reg, i32)> {
        let pointer = self.has_frame_pointer.then_some(Reg::RBP);
        let offsets = (self.pointer_depth()..).step_by(8).map(|depth| -depth);
        pointer.into_iter().chain(self.saved.iter().copied()).zip(offsets)
    }
}

/// What the unwind rules say at the current position.
#[derive(Clone, Copy, Default)]
pub struct Described {
    frame: bool,
    saves: bool,
}

impl Emitter<'_> {
    pub(super) fn make_frame(&mut self) {
        let frame = &self.source.frame;
        if frame.entry_depth > 8 {
            self.rule(FrameRule::CfaOffset(frame.entry_depth as u32));
        }
        for (reg, offset) in frame.saves_with_offsets() {
            self.assembler.push(reg);
            self.rule(FrameRule::Saved(dwarf_number(reg), offset));
            if frame.has_frame_pointer && reg == Reg::RBP {
                self.rule(FrameRule::CfaOffset(frame.pointer_depth() as u32));
                self.assembler.mov(Size::B64, Reg::RBP, Reg::RSP);
                self.rule(FrameRule::CfaRegister(dwarf_number(Reg::RBP)));
            }
            self.rule_without_pointer(FrameRule::CfaOffset(-offset as u32));
        }
        if let Some(align) = frame.realign {
            self.realign(align);
        }
        if frame.excess > 0 {
            self.assembler.mov_constant(Reg::R11, frame.excess.wrapping_neg());
            self.assembler.alu(AluOp::Add, Size::B64, Reg::R11, Reg::RSP);
            self.probe_down_to_r11();
        }
        self.allocate_frame();
        if frame.is_interrupt {
            // The interrupted code may have set the direction flag, which all other code needs clear.
            self.assembler.raw("cld", &[0xFC]);
        }
        self.described = Described { frame: true, saves: true };
    }

    fn realign(&mut self, align: i32) {
        if !self.source.frame.probes || align < PAGE {
            self.assembler.alu(AluOp::And, Size::B64, Reg::RSP, -align);
            if self.source.frame.probes && self.source.frame.size + align >= PAGE {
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
        let frame = &self.source.frame;
        let pages = if frame.probes { frame.size / PAGE } else { 0 };
        let mut depth = frame.pushed();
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
        match frame.size - pages * PAGE {
            0 => return,
            8 => self.assembler.push(Reg::RAX),
            rest => self.assembler.alu(AluOp::Sub, Size::B64, Reg::RSP, rest),
        }
        self.rule_without_pointer(FrameRule::CfaOffset((frame.pushed() + frame.size) as u32));
    }

    fn probe_down_to_r11(&mut self) {
        let again = self.assembler.new_label();
        self.assembler.bind(again);
        self.assembler.alu(AluOp::Sub, Size::B64, Reg::RSP, PAGE);
        self.touch_stack();
        self.assembler.alu(AluOp::Cmp, Size::B64, Reg::RSP, Reg::R11);
        self.assembler.jump_if(Cond::Above, again);
    }

    fn touch_stack(&mut self) {
        self.assembler.alu(AluOp::Or, Size::B32, Address::at(Reg::RSP, 0), 0);
    }

    /// Popped registers stay described as saved: their copies are safe in the red zone.
    pub(super) fn epilogue(&mut self) {
        let frame = &self.source.frame;
        let mut depth = frame.pushed();
        if frame.realign.is_some() || frame.excess > 0 {
            self.assembler.lea(
                Size::B64,
                Reg::RSP,
                Address::at(Reg::RBP, frame.pointer_depth() - depth),
            );
        } else if frame.size > 0 {
            self.assembler.alu(AluOp::Add, Size::B64, Reg::RSP, frame.size);
            self.rule_without_pointer(FrameRule::CfaOffset(depth as u32));
        }
        for &reg in frame.saved.iter().rev() {
            depth -= 8;
            self.assembler.pop(reg);
            self.rule_without_pointer(FrameRule::CfaOffset(depth as u32));
        }
        if frame.has_frame_pointer {
            self.assembler.pop(Reg::RBP);
            self.rule(FrameRule::Cfa(dwarf_number(Reg::RSP), frame.entry_depth as u32));
        }
        self.described.frame = false;
    }

    pub(super) fn return_from_interrupt(&mut self) {
        let frame = &self.source.frame;
        self.passes_wide_vector = false;
        self.epilogue();
        if frame.entry_depth > 8 {
            self.assembler.alu(AluOp::Add, Size::B64, Reg::RSP, frame.entry_depth - 8);
            self.rule(FrameRule::CfaOffset(8));
        }
        self.assembler.raw("iretq", &[0x48, 0xCF]);
    }

    /// Brings the unwind rules, which run on from the code before, in line with a block's state.
    pub(super) fn describe_frame(&mut self, is_present: bool) {
        let frame = &self.source.frame;
        if self.described.frame != is_present && frame.pushed() + frame.size > 8 {
            self.rule(match (is_present, frame.has_frame_pointer) {
                (true, true) => {
                    FrameRule::Cfa(dwarf_number(Reg::RBP), frame.pointer_depth() as u32)
                }
                (true, false) => FrameRule::CfaOffset((frame.pushed() + frame.size) as u32),
                (false, _) => FrameRule::CfaOffset(8),
            });
        }
        if self.described.saves != is_present {
            for (reg, offset) in frame.saves_with_offsets() {
                let reg = dwarf_number(reg);
                self.rule(if is_present {
                    FrameRule::Saved(reg, offset)
                } else {
                    FrameRule::Restored(reg)
                });
            }
        }
        self.described = Described { frame: is_present, saves: is_present };
    }

    /// A rule that follows `rsp`, which is of no interest while the CFA is found from `rbp`.
    fn rule_without_pointer(&mut self, rule: FrameRule) {
        if !self.source.frame.has_frame_pointer {
            self.rule(rule);
        }
    }
}
