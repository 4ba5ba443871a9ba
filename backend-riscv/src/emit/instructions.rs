//! Expands each allocated instruction into real ones.

use brine_backend_common::emit::{Assemble, Emit};
use brine_backend_common::regalloc::Loc;

use super::Emitter;
use crate::inst::{Address, Arm, Base, Inst, Opcode, Test};
use crate::registers::{Reg, SCRATCH, ZERO};

impl Emitter<'_> {
    /// `added` are the places of the operands that were added to the instruction.
    pub(super) fn expand(&mut self, inst: Inst, added: &[Loc]) {
        match inst {
            Inst::Constant { dst, value } => self.a.constant(dst, value),
            Inst::FloatConstant { dst, bytes, value } => {
                let src = if value == 0 { ZERO } else { SCRATCH };
                if value != 0 {
                    self.a.constant(src, value);
                }
                self.a.emit(if bytes == 8 { Opcode::FmvDX } else { Opcode::FmvWX }.on(dst, &[src]));
            }
            Inst::Undefined { .. } => {}
            Inst::Address { dst, address: Address { base: Base::Reg(base), offset } } => {
                self.a.add_constant(dst, base, offset)
            }
            Inst::Address { dst, address } => self.access(Opcode::Addi, dst, address),
            Inst::LookUp { dst, symbol, what } => self.look_up(dst, symbol, what),

            Inst::Load { opcode, dst: reg, address, .. }
            | Inst::Store { opcode, src: reg, address } => self.access(opcode, reg, address),
            Inst::Compute(operation, _) => self.a.emit(operation),
            Inst::Select { test, bytes, dst, arms } => self.select(test, bytes, dst, arms),

            Inst::AtomicLoop { update, atomic, old, src, bias } => {
                self.atomic_loop(update, atomic, [old, src, bias])
            }
            Inst::CompareExchange { atomic, old, expected, new } => {
                self.compare_exchange(atomic, [old, expected, new])
            }
            Inst::Control(control) => self.control(control, added),
        }
    }

    fn access(&mut self, opcode: Opcode, reg: Reg, Address { base, offset }: Address) {
        match base {
            Base::Reg(base) => self.a.access(opcode, reg, base, offset),
            Base::Symbol(symbol) => self.access_symbol(opcode, reg, symbol, offset),
            Base::Slots | Base::Incoming => unreachable!("it was resolved"),
        }
    }

    /// Sets the result to one arm, and skips the move of the other if the test chooses the first.
    fn select(&mut self, test: Test, bytes: u8, dst: Reg, [first, second]: [Arm; 2]) {
        if second == Arm::Reg(dst) && first != second {
            return self.select(test.negated(), bytes, dst, [second, first]);
        }
        let a = &mut self.a;
        let set = |a: &mut crate::encode::Assembler, arm| match arm {
            Arm::Reg(src) => a.mov(dst, src, bytes),
            Arm::Constant(value) => a.constant(dst, value.into()),
        };
        let done = a.new_label();
        if first == Arm::Reg(dst) || ![test.lhs, test.rhs].contains(&dst) {
            set(a, first);
            a.jump_if(test, done);
        } else {
            // The test must read the result's register before that is set.
            let otherwise = a.new_label();
            a.jump_if(test.negated(), otherwise);
            set(a, first);
            a.jump(done);
            a.bind(otherwise);
        }
        set(a, second);
        a.bind(done);
    }
}
