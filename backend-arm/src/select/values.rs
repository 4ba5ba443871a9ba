//! Nodes in registers, constants, and the bits above a narrow integer.
//!
//! What is known of those bits follows only from the instructions that made a register and from the
//! calling convention, so it holds whatever is poison.

use brine_backend_common::machine::Entry;
use brine_backend_common::select::{Select, bit_length};
use brine_middle::{BlockId, NodeId, Op, OptLevel, Type};

use super::Selector;
use crate::inst::opcodes::*;
use crate::inst::{Address, Alu, AluOp, Direction, Inst, Literal, Operand, Operation, Shift};
use crate::registers::{NONE, Reg};

/// A value that need not be made twice.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Made {
    Constant(Literal),
    Float(Literal),
    Address(Address),
    /// It cannot be made again, so it serves only one block.
    Displaced {
        base: Reg,
        by: u32,
        block: BlockId,
    },
    Extension {
        reg: Reg,
        is_signed: bool,
        bits: u32,
    },
}

impl<'a> Select<'a> for Selector<'a> {
    type Inst = Inst;

    fn emit(&mut self, inst: Inst) {
        if let Some((dst, bits)) = self.result_bits(&inst).filter(|(dst, _)| dst.is_virtual()) {
            self.limit_bits(dst, bits);
        }
        self.push(Entry::Inst(inst));
    }

    fn reg(&mut self, node: NodeId) -> Reg {
        if let Some(reg) = self.constant_address(node).or(self.defined(node)) {
            return reg;
        }
        let ty = self.graph.ty(node);
        match self.graph.op(node) {
            Op::Const(bits) if ty.is_int() => self.integer(bits as u32),
            Op::Const(bits) => {
                let value = if ty == Type::F64 {
                    Literal::Double(bits)
                } else {
                    Literal::Number(bits as u32)
                };
                self.remembered(Made::Float(value), |s| {
                    let dst = s.register_for(ty);
                    s.emit(Inst::Constant { dst, value });
                    dst
                })
            }
            Op::Undef => {
                let dst = self.register_for(ty);
                self.emit(Inst::Undefined { dst });
                dst
            }
            Op::Offset if self.graph.is_constant(node) => self.add(node),
            op => panic!("{op:?} is used before it is scheduled"),
        }
    }

    fn constant(&mut self, value: u64) -> Reg {
        self.integer(value as u32)
    }

    fn clear_above(&mut self, bits: u32, reg: Reg) -> Reg {
        self.extend(reg, false, bits)
    }

    fn move_to_vector(&mut self, bytes: u32, src: Reg) -> Reg {
        debug_assert!(bytes <= 4);
        let dst = self.vector(4);
        self.operate_into(dst, &VMOV_FROM_CORE, &[src], |it| it)
    }

    fn move_to_general(&mut self, bytes: u32, src: Reg) -> Reg {
        debug_assert!(bytes <= 4);
        self.operate(&VMOV_TO_CORE, &[src], 0)
    }
}

impl Selector<'_> {
    /// The register in which this was made, if that is valid here, or else a new one.
    pub(super) fn remembered(&mut self, what: Made, make: impl FnOnce(&mut Self) -> Reg) -> Reg {
        if self.graph.function.opt_level == OptLevel::O0 {
            return make(self);
        }
        let known = self.made.get(&what).filter(|&&(_, block)| self.is_dominated_by(block));
        known.map(|&(reg, _)| reg).unwrap_or_else(|| {
            let (reg, block) = (make(self), self.machine_block);
            self.made.insert(what, (reg, block));
            reg
        })
    }

    pub(super) fn integer(&mut self, value: u32) -> Reg {
        self.literal(Literal::Number(value))
    }

    pub(super) fn literal(&mut self, value: Literal) -> Reg {
        self.remembered(Made::Constant(value), |s| s.compute(|dst| Inst::Constant { dst, value }))
    }

    fn operand_bits(&self, operand: Operand) -> u32 {
        match operand {
            Operand::Imm(value) => bit_length(value.into()),
            Operand::Reg(NONE) => 0,
            Operand::Reg(reg) | Operand::ShiftedBy(reg, Shift::Lsr, _) => {
                self.significant_bits(reg)
            }
            Operand::Shifted(reg, Shift::Lsl, count) => {
                self.significant_bits(reg) + u32::from(count)
            }
            Operand::Shifted(reg, Shift::Lsr, count) => {
                self.significant_bits(reg).saturating_sub(count.into())
            }
            Operand::Shifted(..) | Operand::ShiftedBy(..) => 32,
        }
    }

    /// The result of an instruction, and how many of its low bits may be set.
    fn result_bits(&self, inst: &Inst) -> Option<(Reg, u32)> {
        let of_alu = |Alu { op, lhs, rhs, .. }| {
            let (a, b) = (self.operand_bits(lhs.into()), self.operand_bits(rhs));
            match op {
                AluOp::And => a.min(b),
                AluOp::Bic => a,
                AluOp::Orr | AluOp::Eor => a.max(b),
                AluOp::Add | AluOp::Adc => a.max(b) + 1,
                AluOp::Mul => a + b,
                AluOp::Orn | AluOp::Sub | AluOp::Sbc | AluOp::Rsb => 32,
            }
        };
        Some(match *inst {
            Inst::Constant { dst, value: Literal::Number(value) } => {
                (dst, bit_length(value.into()))
            }
            Inst::Transfer(it) if it.direction == Direction::Load => {
                (it.reg, 8 * u32::from(it.bytes))
            }
            Inst::Alu { alu, .. } => (alu.dst, of_alu(alu)),
            Inst::Guarded { kept, alu, .. } => {
                (alu.dst, of_alu(alu).max(self.significant_bits(kept)))
            }
            Inst::Select { dst, chosen, otherwise, .. } => {
                (dst, self.operand_bits(chosen).max(self.operand_bits(otherwise)))
            }
            Inst::Table(Operation { opcode, regs, number, .. }) => match *opcode {
                UXTB | LDAB => (regs[0], 8),
                UXTH | LDAH => (regs[0], 16),
                UBFX => (regs[0], u32::from(number) / 32),
                CLZ => (regs[0], 6),
                UDIV => (regs[0], self.significant_bits(regs[1])),
                _ => return None,
            },
            _ => return None,
        })
    }

    /// Whether a register holds its low `bits`, extended to a word.
    pub(super) fn is_extended(&self, reg: Reg, is_signed: bool, bits: u32) -> bool {
        match is_signed {
            _ if bits >= 32 => true,
            true => {
                self.significant_bits(reg) < bits
                    || self.signed_bits.get(&reg).is_some_and(|&own| own <= bits)
            }
            false => self.significant_bits(reg) <= bits,
        }
    }

    /// The integer `node`, extended to a word.
    pub(super) fn extended(&mut self, node: NodeId, is_signed: bool) -> Reg {
        if let Some(value) = self.extended_constant(node, is_signed) {
            return self.integer(value);
        }
        let reg = self.reg(node);
        self.extend(reg, is_signed, self.bits(node))
    }

    /// The same if `node` is a constant, or may as well be one.
    pub(super) fn extended_constant(&self, node: NodeId, is_signed: bool) -> Option<u32> {
        match self.graph.op(node) {
            Op::Const(bits) if is_signed => Some(self.graph.ty(node).signed(bits) as u32),
            Op::Const(bits) => Some(bits as u32),
            Op::Undef => Some(0),
            _ => None,
        }
    }

    /// The low `bits` of `reg`, extended to a word.
    pub(super) fn extend(&mut self, reg: Reg, is_signed: bool, bits: u32) -> Reg {
        if self.is_extended(reg, is_signed, bits) {
            return reg;
        }
        self.remembered(Made::Extension { reg, is_signed, bits }, |s| {
            s.field(reg, is_signed, 0, bits)
        })
    }

    /// `width` bits from position `from` on, extended to a word.
    pub(super) fn field(&mut self, reg: Reg, is_signed: bool, from: u32, width: u32) -> Reg {
        let (down, end) = (if is_signed { Shift::Asr } else { Shift::Lsr }, from + width);
        let result = match (from, width) {
            _ if self.is_extended(reg, is_signed, end) => self.shift_by(down, reg, from),
            (0, 1) if is_signed && self.significant_bits(reg) <= 1 => {
                self.alu(AluOp::Rsb, reg, Operand::Imm(0))
            }
            (0, 8) => self.operate(if is_signed { &SXTB } else { &UXTB }, &[reg], 0),
            (0, 16) => self.operate(if is_signed { &SXTH } else { &UXTH }, &[reg], 0),
            (0, ..8) if self.is_thumb2 && !is_signed => {
                self.alu(AluOp::And, reg, Operand::Imm((1 << width) - 1))
            }
            _ if self.is_thumb2 => {
                self.operate(if is_signed { &SBFX } else { &UBFX }, &[reg], from + 32 * width)
            }
            _ => {
                let raised = self.shift_by(Shift::Lsl, reg, 32 - end);
                self.shift_by(down, raised, 32 - width)
            }
        };
        if is_signed && result != reg {
            self.signed_bits.insert(result, width);
        }
        result
    }
}
