//! Expands each allocated instruction into real ones. What the allocator may put anywhere leaves the
//! flags alone: moves, spills, constants and addresses in the frame.

use brine_backend_common::compiled::FrameRule;
use brine_backend_common::emit::{Assemble, Emit};
use brine_backend_common::regalloc::Loc;

use super::Emitter;
use crate::encode::immediates::{float_byte, modified};
use crate::encode::{List, Real, has_offset};
use crate::features::Feature;
use crate::inst::opcodes::{VMOV, VMOV_NUMBER, VMRS};
use crate::inst::{
    Address, Alu, AluOp, Base, Cond, Direction, Flags, Inst, Literal, Operand, Operation, Trait,
    Transfer,
};
use crate::registers::{IP, NONE, Reg, STACK, upper_half};

impl Emitter<'_> {
    /// `added` are the places of the operands that were added to the instruction.
    pub(super) fn expand(&mut self, inst: Inst, added: &[Loc]) {
        match inst {
            Inst::Constant { dst, value } => self.constant(dst, value),
            Inst::LookUp { dst, entry } => {
                self.a.literal(dst, entry);
                self.access(Transfer::new(Direction::Load, 4, dst, Address::at(dst, 0)));
            }
            Inst::Undefined { .. } => {}
            Inst::Address { dst, address } => {
                let address = self.resolve(address);
                self.add_constant(dst, address.base_reg(), address.offset);
            }
            Inst::Transfer(transfer) => {
                self.access(Transfer { address: self.resolve(transfer.address), ..transfer })
            }
            Inst::CopyWords(words) => self.copy_words(words.into(), added),
            Inst::Alu { alu, .. } => self.a.alu(alu),
            Inst::Guarded { cond, alu, .. } => self.under(cond, |e| e.a.alu(alu)),
            Inst::Select { cond, bytes, dst, chosen, otherwise } => {
                self.select(cond, bytes, dst, [chosen, otherwise])
            }
            Inst::Table(operation) => {
                self.operate(operation);
                if operation.opcode.has(Trait::ComparesFloats) {
                    self.operate(VMRS.on(&[]));
                }
            }
            // Only even registers are allocated, so no input is in an upper half.
            Inst::Join { dst, low, high } => {
                self.mov(upper_half(dst), high, 4);
                self.mov(dst, if low == NONE { dst } else { low }, 4);
            }
            Inst::Half { dst, src, is_upper } => {
                self.mov(dst, if is_upper { upper_half(src) } else { src }, 4)
            }
            Inst::Exclusive { action, atomic } => {
                let regs: Vec<Reg> = added.iter().map(|loc| loc.reg().into()).collect();
                self.exclusive(action, atomic, &regs);
            }
            Inst::Control(control) => self.transfer_control(control, added),
        }
    }

    pub(super) fn operate(&mut self, operation: Operation) {
        self.a.emit(Real::Table(operation));
    }

    /// Copies a general register, or `bytes` of floats.
    pub(super) fn mov(&mut self, to: Reg, from: Reg, bytes: u8) {
        match bytes {
            _ if to == from => {}
            _ if to.is_general() => self.a.alu(Alu::mov(to, from)),
            8 if !self.has(Feature::WideFloatRegisters) => {
                self.mov(to, from, 4);
                self.mov(upper_half(to), upper_half(from), 4);
            }
            _ => self.operate(VMOV.on(&[to, from]).sized(bytes.into())),
        }
    }

    fn constant(&mut self, dst: Reg, value: Literal) {
        let byte = match value {
            Literal::Number(value) if dst.is_general() => return self.a.constant(dst, value),
            Literal::Number(bits) => float_byte(f32::from_bits(bits).into()),
            Literal::Double(bits) if self.has(Feature::Double) => float_byte(f64::from_bits(bits)),
            _ => None,
        };
        match byte.filter(|_| self.has(Feature::Vfp3)) {
            Some(byte) => self.operate(VMOV_NUMBER.on(&[dst]).with(byte).sized(value.bytes())),
            None => self.a.literal(dst, value),
        }
    }

    /// `dst = base + value`, where the two registers differ.
    pub(super) fn add_constant(&mut self, dst: Reg, base: Reg, value: i32) {
        let (op, magnitude) =
            (if value < 0 { AluOp::Sub } else { AluOp::Add }, value.unsigned_abs());
        let sum = Alu { op, flags: Flags::Keep, dst, lhs: base, rhs: Operand::Imm(magnitude) };
        if value == 0 {
            self.mov(dst, base, 4);
        } else if sum.is_short()
            || self.has(Feature::Thumb2) && (magnitude < 4096 || modified(magnitude).is_some())
        {
            self.a.alu(sum);
        } else {
            self.a.constant(dst, value as u32);
            self.a.alu(Alu { op: AluOp::Add, lhs: dst, rhs: base.into(), ..sum });
        }
    }

    /// A load or a store. Only one in the frame may be out of an instruction's reach.
    pub(super) fn access(&mut self, transfer @ Transfer { reg, bytes, address, .. }: Transfer) {
        let (base, is_thumb2) = (address.base_reg(), self.has(Feature::Thumb2));
        if address.index.is_some()
            || has_offset(is_thumb2, reg, bytes, base == STACK, address.offset)
        {
            return self.a.emit(Real::Transfer(transfer));
        }
        let through = |e: &mut Self, scratch, moved: i32| {
            let offset = address.offset + if base == STACK { moved } else { 0 };
            let near =
                Some(offset & 124).filter(|&near| has_offset(is_thumb2, reg, bytes, false, near));
            let near = near.unwrap_or(0);
            e.add_constant(scratch, base, offset - near);
            let address = Address { base: Base::Reg(scratch), offset: near, ..address };
            e.a.emit(Real::Transfer(Transfer { address, ..transfer }));
        };
        let borrowed = Reg::general(u8::from(reg == Reg::general(0)));
        if reg.is_general() && !transfer.is_store() {
            through(self, reg, 0);
        } else if !is_thumb2 {
            self.mov(IP, borrowed, 4);
            through(self, borrowed, 0);
            self.mov(borrowed, IP, 4);
        } else {
            self.a.emit(Real::Push(List(0).with(borrowed)));
            self.borrow_stack(4);
            self.rule(FrameRule::StackMoved(4));
            through(self, borrowed, 4);
            self.a.emit(Real::Pop(List(0).with(borrowed)));
            self.rule(FrameRule::StackMoved(0));
        }
    }

    fn copy_words(&mut self, mut words: usize, added: &[Loc]) {
        let [to, from] = [0, 1].map(|at| Reg::from(added[at].reg()));
        let all: List = added[4..].iter().map(|loc| Reg::from(loc.reg())).collect();
        for rounds in (1..=words.div_ceil(added[4..].len())).rev() {
            let count = words.div_ceil(rounds);
            let list = all.iter().take(count).collect();
            for (direction, base) in [(Direction::Load, from), (Direction::Store, to)] {
                self.a.emit(Real::Multiple { direction, base, list, advances: true });
            }
            words -= count;
        }
    }

    /// Emits code that runs only if `cond` holds. It must not ask to set the flags.
    pub(super) fn under(&mut self, cond: Cond, body: impl FnOnce(&mut Self)) {
        if self.has(Feature::Thumb2) {
            self.a.cond = Some(cond);
            body(self);
            self.a.cond = None;
        } else {
            let done = self.a.new_label();
            self.a.jump_if(cond.negated(), done);
            body(self);
            self.a.bind(done);
        }
    }

    pub(super) fn select(
        &mut self,
        cond: Cond,
        bytes: u8,
        dst: Reg,
        [chosen, otherwise]: [Operand; 2],
    ) {
        let set = |e: &mut Self, value| match value {
            Operand::Imm(value) => e.a.constant(dst, value),
            Operand::Reg(src) => e.mov(dst, src, bytes),
            _ => unreachable!("{value:?} cannot be selected"),
        };
        match (chosen, otherwise) {
            _ if chosen == otherwise => set(self, chosen),
            _ if chosen == dst.into() => self.under(cond.negated(), |e| set(e, otherwise)),
            (Operand::Reg(_), Operand::Imm(_)) => {
                self.select(cond.negated(), bytes, dst, [otherwise, chosen])
            }
            // In an IT block a small constant needs no 32-bit form to keep the flags.
            (_, Operand::Imm(_)) if self.has(Feature::Thumb2) => {
                self.under(cond, |e| set(e, chosen));
                self.under(cond.negated(), |e| set(e, otherwise));
            }
            _ => {
                set(self, otherwise);
                self.under(cond, |e| set(e, chosen));
            }
        }
    }
}
