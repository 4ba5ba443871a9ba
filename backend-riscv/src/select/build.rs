//! Shorthands that emit one instruction into a fresh register.

use brine_backend_common::select::Select;

use super::Selector;
use crate::features::Feature;
use crate::inst::Opcode::{self, *};
use crate::inst::{Inst, Role, is_immediate, is_small};
use crate::registers::{Reg, ZERO};

impl Selector<'_> {
    /// The form of `opcode` for integers of this many bits.
    pub(super) fn sized(&self, opcode: Opcode, bits: u32) -> Opcode {
        if bits == 32 && self.variant.is_64 { opcode.on_32_bits() } else { opcode }
    }

    /// An instruction with an integer as its result.
    pub(super) fn operate(&mut self, opcode: Opcode, inputs: &[Reg], number: i64) -> Reg {
        // Most compressed instructions overwrite an input.
        let role = match opcode {
            _ if !self.has(Feature::Zca) || !inputs.iter().all(|reg| reg.is_virtual()) => {
                Role::Write
            }
            Add | Addw | And | Or | Xor => Role::PreferEither,
            Mul if self.has(Feature::Zcb) => Role::PreferEither,
            Sub | Subw | Slli | Srli | Srai => Role::PreferFirst,
            Addi | Addiw | Andi if is_small(number) => Role::PreferFirst,
            _ => Role::Write,
        };
        self.compute(|dst| Inst::Compute(opcode.on(dst, inputs).with(number), role))
    }

    pub(super) fn unary(&mut self, opcode: Opcode, x: Reg) -> Reg {
        self.operate(opcode, &[x], 0)
    }

    pub(super) fn binary(&mut self, opcode: Opcode, a: Reg, b: Reg) -> Reg {
        self.operate(opcode, &[a, b], 0)
    }

    /// An instruction that has an immediate. If `value` does not fit, its kin that has a register.
    pub(super) fn immediate(&mut self, opcode: Opcode, x: Reg, value: i64) -> Reg {
        let with_register = match opcode {
            Addi | Ori | Xori if value == 0 && x != ZERO => return x,
            _ if is_immediate(value) => return self.operate(opcode, &[x], value),
            Addi | Addiw if (-4096..=4094).contains(&value) && !self.hoists_constants() => {
                let first = value.clamp(-2048, 2047);
                let partial = self.operate(Addi, &[x], first);
                return self.operate(opcode, &[partial], value - first);
            }
            Addi => Add,
            Addiw => Addw,
            Andi => And,
            Ori => Or,
            Xori => Xor,
            Slti => Slt,
            Sltiu => Sltu,
            _ => unreachable!("{opcode:?} has no immediate"),
        };
        let value = self.integer(value);
        self.binary(with_register, x, value)
    }

    pub(super) fn shift_by(&mut self, opcode: Opcode, x: Reg, count: u32) -> Reg {
        if count == 0 { x } else { self.operate(opcode, &[x], count.into()) }
    }

    /// An instruction with a float of `bytes` as its result.
    pub(super) fn float(&mut self, opcode: Opcode, bytes: u32, inputs: &[Reg]) -> Reg {
        let dst = self.vector(bytes.max(4));
        self.emit(Inst::Compute(opcode.on(dst, inputs), Role::Write));
        dst
    }

    /// An instruction without operands.
    pub(super) fn bare(&mut self, opcode: Opcode) {
        self.emit(Inst::Compute(opcode.on(ZERO, &[]), Role::Write));
    }
}
