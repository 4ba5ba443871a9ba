//! The stack frame: its layout, the code that makes and removes it, and its unwind rules.
//!
//! The top of [the shared layout](brine_backend_common::frame) is:
//!
//! ```text
//! incoming arguments      <- the canonical frame address (CFA)
//! r0 to r3                only in a variadic function
//! lr, r7 ... r4           the frame pointer points at its own saved value, right below lr
//! r11 ... r8              part of the first push, unless that would come between r7 and lr
//! saved doubles
//! ```
//!
//! A few words of the rest are made by pushing more registers, whose values do not matter.

use brine_backend_common::compiled::FrameRule;
use brine_backend_common::emit::{AllocatedCode, Assemble, Emit};
use brine_backend_common::frame::Frame;
use brine_backend_common::isa::Input;
use brine_backend_common::machine::Instruction;
use brine_backend_common::regalloc::Step;
use brine_middle::{FramePointer, OptLevel};

use super::Emitter;
use crate::encode::{List, Real};
use crate::features::Feature;
use crate::inst::{Address, Alu, AluOp, Base, Direction, Flags, Inst, Operand, Shift, Transfer};
use crate::registers::{CALLEE_SAVED, LINK, PC, Reg, STACK, frame_pointer, is_low};
use crate::target::{APPLICATION_INFO, dwarf_number};
use crate::{Error, Result};

const STACK_ALIGN: u64 = 8;
const UNNAMED_BYTES: u32 = 16;
/// The most that a 16-bit instruction moves `sp`. Thumb-1 takes up to three such steps.
const SHORT_STEP: u64 = 508;
const PAGE: u64 = 4096;
/// It is saved wherever a prologue or an epilogue needs a register.
const SCRATCH: Reg = Reg::general(4);

pub fn lay_out_frame(input: Input, code: &AllocatedCode<Inst>) -> Result<Frame> {
    let (function, slots) = (&input.graph.function, input.slots);
    let (is_thumb2, pointer) = (Feature::Thumb2.is_in(code.features), frame_pointer(code.features));
    let areas = Frame::with_areas(code, 4, slots.align.max(4));
    let needed = (areas.slots_start as u64 + slots.size).next_multiple_of(4);
    let realign = Some(slots.align).filter(|&align| align > STACK_ALIGN);
    let has_pointer = realign.is_some()
        || function.frame_pointer == FramePointer::Always
        || function.frame_pointer == FramePointer::NonLeaf && code.data.makes_calls;

    let mut changed = code.allocation.written & CALLEE_SAVED;
    if function.no_unwind_table && !has_exit(code) {
        changed = changed & [LINK.physical()].into_iter().collect();
    }
    let mut general: List = changed.iter().map(Reg::from).collect();
    let has_high = general.without(LINK).0 > 0xff;
    let needs_scratch =
        realign.is_some() || !is_thumb2 && (has_high || needed + 4 > 3 * SHORT_STEP);
    for (is_needed, reg) in [(needs_scratch, SCRATCH), (has_pointer, pointer)] {
        general = if is_needed { general.with(reg) } else { general };
    }
    // A `pop` then returns too.
    general = if general.0 != 0 { general.with(LINK) } else { general };

    let top = if function.signature.fixed_params.is_some() { UNNAMED_BYTES } else { 0 };
    let is_split = !is_thumb2 || has_pointer && is_low(pointer);
    let mut order: Vec<Reg> = general.iter().rev().collect();
    order.sort_by_key(|&reg| is_split && reg != LINK && !is_low(reg));
    let last_float = changed.iter().map(Reg::from).filter(|reg| !reg.is_general()).last();
    order.extend((16..=last_float.map_or(0, Reg::number)).step_by(2).map(Reg::vector).rev());
    let mut saved_size = top;
    let place = |reg: Reg| {
        saved_size += if reg.is_general() { 4 } else { 8 };
        (reg, -(saved_size as i32))
    };
    let saved: Vec<_> = order.into_iter().map(place).collect();

    let is_aligned = code.data.makes_calls || slots.align == STACK_ALIGN;
    let depth =
        (u64::from(saved_size) + needed).next_multiple_of(if is_aligned { STACK_ALIGN } else { 4 });
    let size = depth - u64::from(saved_size);
    if depth + realign.unwrap_or(0) > i32::MAX as u64 {
        return Err(Error::unsupported("a stack frame of 2 GiB or more"));
    } else if areas.probes && size + realign.unwrap_or(0) > PAGE {
        return Err(Error::unsupported("stack probes on Arm"));
    }
    let steps = [
        top > 0,
        general.0 != 0,
        has_pointer,
        has_high && is_split,
        last_float.is_some(),
        size > 0,
    ];
    Ok(Frame {
        isa: if is_low(pointer) { areas.isa } else { APPLICATION_INFO },
        prologue_length: steps.into_iter().filter(|&is_taken| is_taken).count(),
        is_deferrable: !needs_scratch && top == 0 && !code.opt_level.is_for_size(),
        pointer_depth: has_pointer.then_some(top + 8),
        saved,
        saved_size,
        size,
        realign,
        ..areas
    })
}

/// If not, and nothing unwinds, no caller will see its registers again.
fn has_exit(code: &AllocatedCode<Inst>) -> bool {
    code.function.blocks().any(|block| match code.steps(block).next_back() {
        Some(Step::Inst { inst, .. }) => inst.as_control().is_some_and(|it| it.is_exit()),
        _ => false,
    })
}

/// Registers that are saved by one instruction, each with its offset from the CFA.
type Group<'a> = &'a [(Reg, i32)];

fn list_of(group: Group) -> List {
    group.iter().map(|&(reg, _)| reg).collect()
}

/// The bytes between the CFA and the lowest of a group.
fn depth_of(group: Group) -> u32 {
    group[group.len() - 1].1.unsigned_abs()
}

impl<'a> Emitter<'a> {
    /// Replaces a base within the frame by a register.
    pub(super) fn resolve(&self, address: Address) -> Address {
        let (base, offset) = match address.base {
            Base::Slots => (STACK, self.frame.slots_start),
            Base::Incoming if self.frame.has_fixed_depth() => (STACK, self.frame.depth()),
            Base::Incoming => self.frame.cfa(),
            Base::Reg(_) => return address,
        };
        Address {
            base: Base::Reg(base),
            offset: address.offset.wrapping_add(offset as i32),
            ..address
        }
    }

    /// In the order of the prologue. Thumb-1 saves each high register by way of a low one.
    fn groups(&self) -> Vec<Group<'a>> {
        let is_thumb2 = self.has(Feature::Thumb2);
        let continues = |&(above, _): &(Reg, i32), &(reg, _): &(Reg, i32)| {
            let descends = above.class() == reg.class() && above.number() > reg.number();
            descends && (is_thumb2 || is_low(reg))
        };
        self.frame.saved.chunk_by(continues).collect()
    }

    /// The bytes above the saved registers.
    fn top(&self) -> u32 {
        let first = self.frame.saved.first();
        first.map_or(self.frame.saved_size, |&(reg, at)| {
            at.unsigned_abs() - if reg.is_general() { 4 } else { 8 }
        })
    }

    /// Registers out of `spare` whose transfer along with `group` stands in for the rest of the frame.
    fn fillers(&self, group: Option<&Group>, spare: List) -> List {
        let Some(&&[.., (lowest, _)]) = group else { return List(0) };
        let is_possible =
            lowest.is_general() && (self.has(Feature::Thumb2) || is_low(lowest) || lowest == LINK);
        let below = spare.iter().rev().filter(|reg| reg.number() < lowest.number().min(8));
        let (words, most) =
            (self.frame.size as usize / 4, if self.code.is_for_speed { 2 } else { 8 });
        let chosen: List = below.take(words.min(most)).collect();
        let fits = chosen.iter().count() == words && self.frame.has_fixed_depth();
        if is_possible && fits && self.code.opt_level != OptLevel::O0 { chosen } else { List(0) }
    }

    fn move_stack(&mut self, op: AluOp, mut bytes: u64) {
        let is_thumb2 = self.has(Feature::Thumb2);
        let step = |op, rhs| Alu { op, flags: Flags::Keep, dst: STACK, lhs: STACK, rhs };
        if !is_thumb2 && bytes > 3 * SHORT_STEP {
            self.a.constant(
                SCRATCH,
                if op == AluOp::Sub { bytes.wrapping_neg() } else { bytes } as u32,
            );
            return self.a.alu(step(AluOp::Add, SCRATCH.into()));
        }
        while bytes > 0 {
            let part = match bytes {
                _ if !is_thumb2 => bytes.min(SHORT_STEP),
                ..4096 => bytes,
                _ => bytes & 0xff << (bytes.ilog2() - 7),
            };
            self.a.alu(step(op, Operand::Imm(part as u32)));
            bytes -= part;
        }
    }

    pub(super) fn make_frame(&mut self) {
        let (frame, groups, top) = (self.frame, self.groups(), self.top());
        if top > 0 {
            self.move_stack(AluOp::Sub, top.into());
            self.rule(FrameRule::CfaOffset(top));
        }
        let fillers = self.fillers(groups.last(), List(0xff));
        for (number, &group) in groups.iter().enumerate() {
            let is_filled = number + 1 == groups.len() && fillers.0 != 0;
            let depth = if is_filled { frame.depth() as u32 } else { depth_of(group) };
            self.push(group, if is_filled { fillers } else { List(0) });
            if number == 0 || !frame.has_pointer() {
                self.rule(FrameRule::CfaOffset(depth));
            }
            group
                .iter()
                .for_each(|&(reg, offset)| self.rule(FrameRule::Saved(dwarf_number(reg), offset)));
            if let (0, Some(pointer_depth)) = (number, frame.pointer_depth) {
                self.add_constant(frame.isa.frame_pointer, STACK, (depth - pointer_depth) as i32);
                self.rule(FrameRule::Cfa(dwarf_number(frame.isa.frame_pointer), pointer_depth));
            }
        }
        if fillers.0 == 0 && frame.size > 0 {
            self.move_stack(AluOp::Sub, frame.size);
            self.rule_without_pointer(FrameRule::CfaOffset(frame.depth() as u32));
        }
        if let Some(align) = frame.realign {
            self.mov(SCRATCH, STACK, 4);
            for shift in [Shift::Lsr, Shift::Lsl] {
                self.a
                    .alu(Alu::mov(SCRATCH, Operand::Shifted(SCRATCH, shift, align.ilog2() as u8)));
            }
            self.mov(STACK, SCRATCH, 4);
        }
    }

    fn push(&mut self, group: Group, fillers: List) {
        match group[0].0 {
            reg if !reg.is_general() => self.a.emit(Real::PushFloats(group.len() as u8)),
            reg if reg != LINK && !self.has(Feature::Thumb2) => {
                self.mov(SCRATCH, reg, 4);
                self.a.emit(Real::Push(List(0).with(SCRATCH)));
            }
            _ => self.a.emit(Real::Push(List(list_of(group).0 | fillers.0))),
        }
    }

    pub(super) fn remove_frame(&mut self, returns: bool) {
        let (frame, groups, top) = (self.frame, self.groups(), self.top());
        let spare =
            self.code.data.spare_at_return.iter().map(Reg::from).filter(|_| returns).collect();
        let mut fillers = self.fillers(groups.last(), spare);
        let returns_by_pop = returns && top == 0 && frame.saves(LINK);
        let mut has_rules = false;
        let mut follow = |e: &mut Self, depth: u32, has_pointer: bool| {
            has_rules |= !has_pointer;
            if !has_pointer {
                e.rule(FrameRule::Cfa(dwarf_number(STACK), depth));
            }
        };
        if let Some(depth) = frame.pointer_depth.filter(|_| !frame.has_fixed_depth()) {
            self.add_constant(
                SCRATCH,
                frame.isa.frame_pointer,
                depth as i32 - frame.saved_size as i32,
            );
            self.mov(STACK, SCRATCH, 4);
        } else if fillers.0 == 0 && frame.size > 0 {
            self.move_stack(AluOp::Add, frame.size);
            follow(self, frame.saved_size, frame.has_pointer());
        }
        for (number, &group) in groups.iter().enumerate().rev() {
            self.pop(group, std::mem::take(&mut fillers), returns_by_pop);
            match number.checked_sub(1) {
                Some(above) => follow(self, depth_of(groups[above]), frame.has_pointer()),
                None if top > 0 => follow(self, top, false),
                None => {}
            }
        }
        self.move_stack(AluOp::Add, top.into());
        if has_rules || !returns_by_pop {
            self.describe_frame(false);
        }
        if returns && !returns_by_pop {
            self.a.ret();
        }
    }

    fn pop(&mut self, group: Group, fillers: List, returns: bool) {
        let (list, r0) = (List(list_of(group).0 | fillers.0), Reg::general(0));
        match group[0].0 {
            reg if !reg.is_general() => self.a.emit(Real::PopFloats(group.len() as u8)),
            LINK if returns => self.a.emit(Real::Pop(list.without(LINK).with(PC))),
            _ if self.has(Feature::Thumb2) => self.a.emit(Real::Pop(list)),
            // Thumb-1 cannot pop `lr`, and every low register may be in use.
            LINK => {
                if list.without(LINK).0 != 0 {
                    self.a.emit(Real::Pop(list.without(LINK)));
                }
                self.borrow_stack(4);
                self.a.emit(Real::Push(List(1)));
                self.access(Transfer::new(Direction::Load, 4, r0, Address::at(STACK, 4)));
                self.mov(LINK, r0, 4);
                self.a.emit(Real::Pop(List(1)));
                self.move_stack(AluOp::Add, 4);
            }
            reg => {
                self.a.emit(Real::Pop(List(0).with(SCRATCH)));
                self.mov(reg, SCRATCH, 4);
            }
        }
    }
}
