//! The stack frame: its layout, the code that makes and removes it, and its unwind rules.
//!
//! ```text
//! incoming arguments      <- the canonical frame address (CFA)
//! other saved registers
//! x29 and x30             <- x29, if there is a frame record
//! slots
//! spills
//! outgoing arguments      <- sp
//! ```
//!
//! `sp` does not move between prologue and epilogue, and nothing is kept below it.

use brine_backend_common::compiled::FrameRule;
use brine_backend_common::emit::{Emit, Program};
use brine_backend_common::frame_slots::SlotLayout;
use brine_backend_common::registers::RegSet;
use brine_backend_common::source_map::FrameMap;
use brine_middle::{FramePointer, Function};

use super::Emitter;
use crate::encode::{Direction, Hint, Indexing, Transfer};
use crate::inst::{Address, AluOp, Base, Cond, Extend, Inst, Operand, Size, Test};
use crate::registers::{FRAME, LINK, Reg, SCRATCH, STACK, ZERO};
use crate::target::{DWARF_STACK, dwarf_number};

const STACK_ALIGN: u64 = 16;
const PAGE: u64 = 4096;
/// A callee may assume that the stack was touched within this many bytes of `sp`.
const UNPROBED: u64 = 1024;
/// Frames of more pages than this are probed in a loop.
const UNROLLED_PROBES: u64 = 4;

pub struct Frame {
    has_record: bool,
    /// Upwards from the lowest address, 16 bytes to each.
    saved: Vec<(Reg, Option<Reg>)>,
    /// How far `sp` moves after the registers are saved.
    size: u64,
    /// What `sp` is rounded down to, if the ABI's alignment is not enough.
    realign: Option<u64>,
    probes: bool,
    /// Whether the return address is signed while the frame exists.
    signs_return: bool,
    /// Whether it is signed on every path, so that the prologue must come first.
    signs_always: bool,
    /// Relative to `sp`.
    pub spills_start: i64,
    slots_start: i64,
}

impl Frame {
    pub fn new(
        function: &Function,
        slots: &SlotLayout,
        program: &Program<Inst>,
        changed: RegSet,
    ) -> Frame {
        let allocation = &program.allocation;
        let spills_start = u64::from(program.data.outgoing_size).next_multiple_of(STACK_ALIGN);
        let spills_end = spills_start + u64::from(allocation.spill_size);
        let slots_start = spills_end.next_multiple_of(slots.align.max(STACK_ALIGN));
        let size = (slots_start + slots.size).next_multiple_of(slots.align.max(STACK_ALIGN));
        let realign = Some(slots.align).filter(|&align| align > STACK_ALIGN);
        // Where `sp` is rounded or moves in a loop, only the record leads back to the caller.
        let has_record = realign.is_some()
            || size > UNROLLED_PROBES * PAGE
            || function.frame_pointer == FramePointer::Always
            || function.frame_pointer == FramePointer::NonLeaf && program.data.makes_calls;
        let mut saved = Vec::from_iter(has_record.then_some((FRAME, Some(LINK))));
        for reg in changed.iter().map(Reg::from).filter(|&reg| !(has_record && reg == LINK)) {
            match saved.last_mut() {
                Some((first, second @ None)) if first.class() == reg.class() => *second = Some(reg),
                _ => saved.push((reg, None)),
            }
        }
        let [spills_start, slots_start] = [spills_start as i64, slots_start as i64];
        let signs_always = function.hardening.signs_in_leaf;
        let saves_link = has_record || changed.contains(LINK.physical());
        Frame {
            signs_return: signs_always || function.hardening.signs_return && saves_link,
            signs_always,
            has_record,
            saved,
            size,
            realign,
            probes: function.probe_stack,
            spills_start,
            slots_start,
        }
    }

    /// Replaces a base within the frame by a register.
    pub fn resolve(&self, address: Address) -> Address {
        let (base, offset) = match address.base {
            Base::Slots => (STACK, self.slots_start),
            Base::Incoming if self.has_record => (FRAME, self.pushed()),
            Base::Incoming => (STACK, self.pushed() + self.size as i64),
            _ => return address,
        };
        Address::at(base, address.offset + offset)
    }

    pub fn map(&self) -> FrameMap {
        let depth = if self.realign.is_none() { self.pushed() + self.size as i64 } else { 0 };
        FrameMap {
            base: self.realign.map(|_| DWARF_STACK),
            slots: self.slots_start - depth,
            spills: self.spills_start - depth,
            dwarf_number: |reg| dwarf_number(reg.into()),
        }
    }

    pub fn is_deferrable(&self) -> bool {
        self.size < PAGE
            && self.realign.is_none()
            && !self.signs_always
            && self.prologue_length() > 0
    }

    /// Roughly, in instructions.
    pub fn prologue_length(&self) -> usize {
        self.saved.len()
            + usize::from(self.has_record)
            + usize::from(self.size > 0)
            + usize::from(self.signs_return)
    }

    pub fn saves(&self, reg: Reg) -> bool {
        self.saves_with_offsets().any(|(saved, _)| saved == reg)
    }

    /// The bytes between the CFA and the lowest saved register.
    fn pushed(&self) -> i64 {
        16 * self.saved.len() as i64
    }

    /// Each saved register, with its offset from the CFA.
    fn saves_with_offsets(&self) -> impl Iterator<Item = (Reg, i32)> {
        let regs = self.saved.iter().flat_map(|&(first, second)| [Some(first), second]);
        regs.zip((-self.pushed() as i32..).step_by(8)).filter_map(|(reg, at)| Some((reg?, at)))
    }
}

impl Emitter<'_> {
    pub(super) fn make_frame(&mut self) {
        let frame = &self.source.frame;
        self.sign_return_address(true);
        for position in 0..frame.saved.len() {
            self.move_saved(Direction::Store, position);
            if position == 0 {
                self.rule(FrameRule::CfaOffset(frame.pushed() as u32));
            }
        }
        self.describe_saves(true);
        if frame.has_record {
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
        self.describes_frame = true;
    }

    /// The lowest registers move `sp` too, so they are the first to be saved and the last to return.
    fn move_saved(&mut self, direction: Direction, position: usize) {
        let frame = &self.source.frame;
        let (offset, indexing) = match (position, direction) {
            (0, Direction::Store) => (-frame.pushed(), Indexing::Before),
            (0, _) => (frame.pushed(), Indexing::After),
            _ => (16 * position as i64, Indexing::Never),
        };
        let (reg, second) = frame.saved[position];
        let transfer = Transfer { direction, bytes: 8, reg };
        match second {
            Some(second) => self.a.pair(transfer, second, STACK, offset, indexing),
            None => self.a.unscaled(transfer, STACK, offset, indexing),
        }
    }

    /// Touches each page in turn, so that an overflow hits the guard page instead of skipping it.
    fn allocate_in_steps(&mut self) {
        let frame = &self.source.frame;
        let mut done = 0;
        while done < frame.size {
            let step = (frame.size - done).min(PAGE);
            done += step;
            self.a.alu(AluOp::Sub, Size::X, STACK, STACK, Operand::Imm(step));
            self.rule_without_record(FrameRule::CfaOffset(frame.pushed() as u32 + done as u32));
            if frame.probes && step > UNPROBED {
                self.touch_stack();
            }
        }
    }

    /// Works out where `sp` must end up, and walks there.
    fn allocate_by_target(&mut self) {
        let frame = &self.source.frame;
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
        let frame = &self.source.frame;
        if frame.has_record && (frame.size > 0 || frame.realign.is_some()) {
            self.a.mov(STACK, FRAME);
        } else if frame.size > 0 {
            self.a.add_constant(STACK, STACK, frame.size as i64);
            self.rule(FrameRule::CfaOffset(frame.pushed() as u32));
        }
        (0..frame.saved.len())
            .rev()
            .for_each(|position| self.move_saved(Direction::Load, position));
        self.describe_frame(false);
        self.sign_return_address(false);
    }

    /// Signs the return address against `sp`, or else checks it.
    fn sign_return_address(&mut self, signs: bool) {
        if self.source.frame.signs_return {
            self.a.hint(match (signs, self.source.program.hardening.signs_with_b_key) {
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
        if self.source.frame.signs_return
            && std::mem::replace(&mut self.describes_signature, is_signed) != is_signed
        {
            self.rule(FrameRule::ToggleSigned);
        }
    }

    /// Brings the unwind rules, which run on from the code before, in line with a block's state.
    pub(super) fn describe_frame(&mut self, is_present: bool) {
        let frame = &self.source.frame;
        if std::mem::replace(&mut self.describes_frame, is_present) == is_present
            || frame.prologue_length() == 0
        {
            return;
        }
        self.rule(match (is_present, frame.has_record) {
            (true, true) => FrameRule::Cfa(dwarf_number(FRAME), frame.pushed() as u32),
            (true, false) => FrameRule::CfaOffset(frame.pushed() as u32 + frame.size as u32),
            (false, _) => FrameRule::Cfa(DWARF_STACK, 0),
        });
        self.describe_saves(is_present);
    }

    fn describe_saves(&mut self, are_saved: bool) {
        for (reg, offset) in self.source.frame.saves_with_offsets() {
            let reg = dwarf_number(reg);
            self.rule(if are_saved {
                FrameRule::Saved(reg, offset)
            } else {
                FrameRule::Restored(reg)
            });
        }
    }

    /// A rule that follows `sp`, which is of no interest while the CFA is found from the record.
    fn rule_without_record(&mut self, rule: FrameRule) {
        if !self.source.frame.has_record {
            self.rule(rule);
        }
    }
}
