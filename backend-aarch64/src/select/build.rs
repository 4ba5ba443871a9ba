//! Shorthands that emit one instruction into a fresh register, and what is known of the result.

use brine_backend_common::select::{Select, bit_length};

use super::Selector;
use crate::encode::immediates;
use crate::inst::{
    AccessMode, AluOp, Cond, Field, Fill, Inst, Opcode, Operand, Shape, Shift, Size, Sizing, Trait,
    View, opcodes,
};
use crate::registers::{Reg, ZERO};

impl Selector<'_> {
    pub fn alu(&mut self, op: AluOp, size: Size, lhs: Reg, rhs: impl Into<Operand>) -> Reg {
        self.compute(|dst| Inst::Alu { op, size, sets_flags: false, dst, lhs, rhs: rhs.into() })
    }

    /// If nothing uses the result, this is a comparison or a test.
    pub fn alu_with_flags(
        &mut self,
        op: AluOp,
        size: Size,
        lhs: Reg,
        rhs: impl Into<Operand>,
    ) -> Reg {
        self.compute(|dst| Inst::Alu { op, size, sets_flags: true, dst, lhs, rhs: rhs.into() })
    }

    /// An operation and an operand that do what `op` with `value` does, to the flags too.
    pub fn constant_operand(&mut self, op: AluOp, size: Size, value: u64) -> (AluOp, Operand) {
        let (value, negated) = (value & size.mask(), value.wrapping_neg() & size.mask());
        match op {
            _ if immediates::fits(op, size, value) => (op, Operand::Imm(value)),
            AluOp::Add if immediates::fits(op, size, negated) => {
                (AluOp::Sub, Operand::Imm(negated))
            }
            AluOp::Sub if immediates::fits(op, size, negated) => {
                (AluOp::Add, Operand::Imm(negated))
            }
            _ => (op, self.constant(value).into()),
        }
    }

    pub fn alu_constant(&mut self, op: AluOp, size: Size, lhs: Reg, value: u64) -> Reg {
        let (op, rhs) = self.constant_operand(op, size, value);
        self.alu(op, size, lhs, rhs)
    }

    pub fn compare_constant(&mut self, size: Size, lhs: Reg, value: u64) {
        let (op, rhs) = self.constant_operand(AluOp::Sub, size, value);
        self.alu_with_flags(op, size, lhs, rhs);
    }

    /// Moves `width` bits of `src` from position `from` to position `to`.
    pub fn bitfield(
        &mut self,
        fill: Fill,
        size: Size,
        src: Reg,
        [from, to, width]: [u32; 3],
        kept: Reg,
    ) -> Reg {
        let field = Field { from: from as u8, to: to as u8, width: width as u8 };
        self.compute(|dst| Inst::Bitfield { fill, size, field, dst, src, kept })
    }

    /// `width` bits from position `from` on, extended to the whole register.
    pub fn extract(&mut self, is_signed: bool, src: Reg, from: u32, width: u32) -> Reg {
        match is_signed {
            true => self.bitfield(Fill::Sign, Size::X, src, [from, 0, width], ZERO),
            false => {
                self.bitfield(Fill::Zeros, Size::holding(from + width), src, [from, 0, width], ZERO)
            }
        }
    }

    pub fn shift_left(&mut self, size: Size, src: Reg, count: u32) -> Reg {
        if count == 0 {
            src
        } else {
            self.bitfield(Fill::Zeros, size, src, [0, count, size.bits() - count], ZERO)
        }
    }

    /// Emits an instruction of the table. If it accumulates, it does so in the first input.
    pub fn operate_with(
        &mut self,
        opcode: &'static Opcode,
        shape: impl Into<Shape>,
        inputs: &[Reg],
        number: u8,
    ) -> Reg {
        let shape = shape.into();
        let dst = match (opcode.operands[0], opcode.sizing) {
            (View::No, _) => ZERO,
            (view, _) if view.is_general() => self.general(),
            (View::Scalar(bytes), _) => self.vector(bytes.into()),
            (View::E, _) => self.vector(shape.lane_bytes.max(4).into()),
            (View::V | View::Bytes, Sizing::Width | Sizing::Lanes | Sizing::Floats) => {
                self.vector(shape.bytes.max(8).into())
            }
            _ => self.vector(16),
        };
        let (accumulator, inputs) = match inputs {
            [first, rest @ ..] if opcode.has(Trait::Accumulates) => (*first, rest),
            _ => (ZERO, inputs),
        };
        let mut operation = opcode.on(shape, inputs).with(number);
        (operation.regs[0], operation.accumulator) = (dst, accumulator);
        self.emit(Inst::Table(operation));
        dst
    }

    pub fn operate(
        &mut self,
        opcode: &'static Opcode,
        shape: impl Into<Shape>,
        inputs: &[Reg],
    ) -> Reg {
        self.operate_with(opcode, shape, inputs, 0)
    }

    /// Chooses by the flags, with `csel` or one of its kin that change the second value.
    pub fn choose(
        &mut self,
        opcode: &'static Opcode,
        size: Size,
        cond: Cond,
        values: [Reg; 2],
    ) -> Reg {
        self.operate_with(opcode, size, &values, cond as u8)
    }

    /// 1 if `cond` holds, and else 0.
    pub fn set_if(&mut self, cond: Cond) -> Reg {
        self.choose(&opcodes::CSINC, Size::W, cond.negated(), [ZERO; 2])
    }

    /// How many of the low bits of a general register may be set.
    pub fn bits_of(&self, reg: Reg) -> u32 {
        if reg == ZERO { 0 } else { self.significant_bits(reg) }
    }

    /// The same for an instruction's result, as far as the instruction alone tells.
    pub(super) fn result_bits(&self, inst: &Inst) -> Option<(Reg, u32)> {
        let bits = |reg| self.bits_of(reg);
        Some(match *inst {
            Inst::Constant { dst, value } => (dst, bit_length(value)),
            Inst::Load { access, bytes, dst, .. }
                if dst.is_general() && access != AccessMode::Signed =>
            {
                (dst, 8 * u32::from(bytes))
            }
            Inst::AtomicUpdate { atomic, old, .. } | Inst::CompareExchange { atomic, old, .. } => {
                (old, 8 * u32::from(atomic.bytes))
            }
            Inst::Alu { op, size, dst, lhs, rhs, .. } => {
                let rhs = match rhs {
                    Operand::Imm(value) => bit_length(value),
                    Operand::Shifted(reg, Shift::Lsl, count) => bits(reg) + u32::from(count),
                    Operand::Shifted(reg, Shift::Lsr, count) => {
                        bits(reg).min(size.bits()).saturating_sub(count.into())
                    }
                    _ => 64,
                };
                let limit = match op {
                    AluOp::And => bits(lhs).min(rhs),
                    AluOp::Bic => bits(lhs),
                    AluOp::Orr | AluOp::Eor => bits(lhs).max(rhs),
                    AluOp::Add => bits(lhs).max(rhs) + 1,
                    _ => 64,
                };
                (dst, limit.min(size.bits()))
            }
            Inst::Bitfield { fill: Fill::Sign, size, dst, .. } => (dst, size.bits()),
            Inst::Bitfield { field: Field { from, to, width }, size, dst, src, kept, .. } => {
                let moved = bits(src).saturating_sub(from.into()).min(width.into());
                (dst, (u32::from(to) + moved).max(bits(kept)).min(size.bits()))
            }
            Inst::Table(operation) => {
                let (opcode, [dst, a, b, _]) = (operation.opcode, operation.regs);
                let width = match opcode.operands[0] {
                    View::G => 8 * u32::from(operation.shape.lane_bytes),
                    View::W => 32,
                    _ => return None,
                };
                let limit = match () {
                    _ if *opcode == opcodes::CSEL => bits(a).max(bits(b)),
                    _ if *opcode == opcodes::CSINC => bits(a).max(bits(b) + 1),
                    _ if *opcode == opcodes::LSRV || *opcode == opcodes::UDIV => bits(a),
                    _ if *opcode == opcodes::CLZ => 7,
                    _ if *opcode == opcodes::UMOV_W => 8 * u32::from(operation.shape.lane_bytes),
                    _ => 64,
                };
                (dst, limit.min(width))
            }
            _ => return None,
        })
    }
}
