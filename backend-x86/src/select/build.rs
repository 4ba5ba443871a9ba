//! Shorthands that emit one instruction into a fresh register.

use brine_backend_common::select::Select;

use super::Selector;
use crate::Symbol;
use crate::features::Feature;
use crate::inst::{
    Address, AluOp, Base, Cond, Inst, Length, Opcode, RegImm, RegMem, ShiftOp, Signedness, Size,
    Source, TableInst, UnaryOp,
};
use crate::registers::{Reg, X86Reg};

impl Selector<'_> {
    /// `value` as an immediate if it fits, and else in a register.
    pub fn constant_operand(&mut self, size: Size, value: u64) -> RegImm {
        match size.immediate(value) {
            Some(immediate) => immediate.into(),
            None => self.constant(value).into(),
        }
    }

    pub fn alu(&mut self, op: AluOp, size: Size, lhs: Reg, rhs: impl Into<Source>) -> Reg {
        self.compute(|dst| Inst::Alu { op, size, dst, lhs, rhs: rhs.into() })
    }

    pub fn alu_constant(&mut self, op: AluOp, size: Size, lhs: Reg, value: u64) -> Reg {
        let rhs = self.constant_operand(size, value);
        self.alu(op, size, lhs, rhs)
    }

    pub fn shift(&mut self, op: ShiftOp, size: Size, src: Reg, count: u32) -> Reg {
        if count == 0 {
            return src;
        }
        self.compute(|dst| Inst::Shift { op, size, dst, src, count: RegImm::Imm(count as i32) })
    }

    pub fn negate(&mut self, size: Size, src: Reg) -> Reg {
        self.compute(|dst| Inst::Unary { op: UnaryOp::Neg, size, dst, src })
    }

    pub fn lea(&mut self, size: Size, address: Address) -> Reg {
        self.compute(|dst| Inst::Lea { size, dst, address })
    }

    pub fn load_integer(&mut self, size: Size, address: Address) -> Reg {
        self.compute(|dst| Inst::ZeroExtend { from: size, dst, src: address.into() })
    }

    /// Chooses by the flags.
    pub fn cmov(&mut self, cond: Cond, size: Size, if_true: Reg, if_false: Reg) -> Reg {
        self.compute(|dst| Inst::Select { cond, size: size.widened(), dst, if_true, if_false })
    }

    /// The low and the high half of a product.
    pub fn multiply_wide(
        &mut self,
        signedness: Signedness,
        size: Size,
        lhs: Reg,
        rhs: RegMem,
    ) -> (Reg, Reg) {
        let (low, high) = (self.general(), self.general());
        self.emit(Inst::MultiplyWide { signedness, size, low, high, lhs, rhs });
        (low, high)
    }

    /// The start of a table-driven instruction, in the best encoding that the function may use.
    pub fn table(
        &self,
        opcode: &'static Opcode,
        length: Length,
        rm: impl Into<RegMem>,
    ) -> TableInst {
        TableInst::new(opcode, length, self.has(Feature::Avx), rm)
    }

    /// Emits `dst = opcode(rm)` at the length of `dst`, and returns `dst`.
    pub fn unary(&mut self, opcode: &'static Opcode, dst: Reg, rm: impl Into<RegMem>) -> Reg {
        let inst = self.table(opcode, Length::holding(dst.bytes()), rm);
        self.emit(Inst::Table(inst.dst(dst)));
        dst
    }

    /// Emits `opcode(first, rm)` into a fresh register like `first`.
    pub fn binary(&mut self, opcode: &'static Opcode, first: Reg, rm: impl Into<RegMem>) -> Reg {
        let dst = if first.is_general() { self.general() } else { self.vector(first.bytes()) };
        let inst = self.table(opcode, Length::holding(first.bytes()), rm);
        self.emit(Inst::Table(inst.dst(dst).first(first)));
        dst
    }

    /// The address of a read-only copy of `bytes`, aligned to its size.
    pub fn pooled(&mut self, bytes: &[u8]) -> Address {
        let offset = self.selection.pooled(bytes);
        Address::new(Base::Symbol(Symbol::ReadOnly)).plus(offset as i32)
    }
}
