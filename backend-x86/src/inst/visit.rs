//! Lists an instruction's virtual registers with their constraints, always in the same order.

use brine_backend_common::machine::Control;

use super::{
    Address, AluOp, Callee, Encoding, Form, Inst, RegImm, RegMem, Role, Size, Source, TableInst,
};
use crate::registers::{Reg, X86Reg};

/// Is shown each virtual register of an instruction, and may replace it.
pub trait Visitor {
    fn register(&mut self, reg: &mut Reg, role: Role);

    /// An input that may as well be read from memory. Returns that memory, if it is to be.
    fn spillable(&mut self, reg: &mut Reg) -> Option<Address> {
        self.register(reg, Role::ReadAnywhere);
        None
    }
}

impl<F: FnMut(&mut Reg, Role)> Visitor for F {
    fn register(&mut self, reg: &mut Reg, role: Role) {
        self(reg, role);
    }
}

impl Inst {
    /// The memory operand, of which there is at most one.
    pub fn address_mut(&mut self) -> Option<&mut Address> {
        match self {
            Inst::OrderedLoad { address, .. }
            | Inst::Store { address, .. }
            | Inst::Lea { address, .. }
            | Inst::AluToMemory { address, .. }
            | Inst::Exchange { address, .. }
            | Inst::CompareExchange { address, .. }
            | Inst::AtomicUpdate { address, .. }
            | Inst::Alu { rhs: Source::Mem(address), .. }
            | Inst::Compare { rhs: Source::Mem(address), .. } => Some(address),
            Inst::ZeroExtend { src: rm, .. }
            | Inst::SignExtend { src: rm, .. }
            | Inst::BitScan { src: rm, .. }
            | Inst::MultiplyBy { src: rm, .. }
            | Inst::Multiply { rhs: rm, .. }
            | Inst::MultiplyWide { rhs: rm, .. }
            | Inst::Compare { lhs: rm, .. }
            | Inst::Test { lhs: rm, .. }
            | Inst::Table(TableInst { rm, .. })
            | Inst::OrderedTable(TableInst { rm, .. })
            | Inst::Control(
                Control::Call { callee: Callee::Indirect(rm), .. }
                | Control::TailCall(Callee::Indirect(rm)),
            ) => match rm {
                RegMem::Mem(address) => Some(address),
                RegMem::Reg(_) => None,
            },
            _ => None,
        }
    }

    /// Shows `visitor` the virtual registers. An input that a result overwrites comes first.
    pub fn walk(&mut self, visitor: &mut impl Visitor) {
        let mut v = Walk(visitor);
        match self {
            Inst::Constant { dst, .. }
            | Inst::ZeroVector { dst }
            | Inst::Undefined { dst }
            | Inst::SpreadCarry { dst, .. }
            | Inst::Set { dst, rest: None, .. } => v.reg(dst, Role::Write),
            Inst::ZeroExtend { dst, src, .. }
            | Inst::SignExtend { dst, src, .. }
            | Inst::MultiplyBy { dst, src, .. } => {
                v.reg_mem(src);
                v.reg(dst, Role::Write);
            }
            Inst::OrderedLoad { dst, address, .. } | Inst::Lea { dst, address, .. } => {
                v.address(address, Role::Read);
                v.reg(dst, Role::Write);
            }
            Inst::Store { address, src, .. } | Inst::AluToMemory { address, src, .. } => {
                v.address(address, Role::Read);
                v.reg_imm(src, Role::Read);
            }
            Inst::Alu { op, size, dst, lhs, rhs } => {
                let has_lea = *op == AluOp::Add && *size >= Size::B32;
                let role = match rhs {
                    Source::Reg(_) if has_lea => Role::PreferEither,
                    Source::Imm(_) if has_lea => Role::PreferFirst,
                    Source::Reg(_) if op.is_commutative() => Role::OverwriteEither,
                    _ => Role::Overwrite(0),
                };
                v.reg(lhs, Role::Read);
                v.source(rhs);
                v.reg(dst, role);
            }
            Inst::Unary { dst, src, .. }
            | Inst::ByteSwap { dst, src, .. }
            | Inst::Set { dst, rest: Some(src), .. } => v.overwriting(dst, src, |_| {}),
            Inst::Shift { dst, src, count, .. } => {
                v.overwriting(dst, src, |v| v.reg_imm(count, Role::ReadFixed(Reg::RCX)));
            }
            Inst::DoubleShift { dst, src, fill, count, .. } => v.overwriting(dst, src, |v| {
                v.reg(fill, Role::Read);
                v.reg_imm(count, Role::ReadFixed(Reg::RCX));
            }),
            Inst::ChangeBit { dst, src, bit, .. } => {
                v.overwriting(dst, src, |v| v.reg_imm(bit, Role::Read));
            }
            Inst::BitScan { dst, src, if_zero, .. } => {
                v.overwriting(dst, if_zero, |v| v.reg_mem(src));
            }
            Inst::Multiply { dst, lhs, rhs, .. } => {
                let commutes = matches!(rhs, RegMem::Reg(_));
                v.reg(lhs, Role::Read);
                v.reg_mem(rhs);
                v.reg(dst, if commutes { Role::OverwriteEither } else { Role::Overwrite(0) });
            }
            Inst::MultiplyWide { low, high, lhs, rhs, .. } => {
                v.reg(lhs, Role::ReadFixed(Reg::RAX));
                v.reg_mem(rhs);
                v.reg(low, Role::WriteFixed(Reg::RAX));
                v.reg(high, Role::WriteFixed(Reg::RDX));
            }
            Inst::Divide { quotient, remainder, lhs, rhs, .. } => {
                v.reg(lhs, Role::ReadFixed(Reg::RAX));
                v.reg(rhs, Role::Read);
                v.reg(quotient, Role::WriteFixed(Reg::RAX));
                v.reg(remainder, Role::WriteFixedEarly(Reg::RDX));
            }
            Inst::Compare { lhs, rhs, .. } => match (&mut *lhs, &mut *rhs) {
                (_, Source::Imm(_)) => v.reg_mem(lhs),
                (RegMem::Reg(lhs), Source::Reg(_) | Source::Mem(_)) => {
                    v.reg(lhs, Role::Read);
                    v.source(rhs);
                }
                (RegMem::Mem(lhs), Source::Reg(rhs)) => {
                    v.address(lhs, Role::Read);
                    v.reg(rhs, Role::Read);
                }
                (RegMem::Mem(_), Source::Mem(_)) => unreachable!("two memory operands"),
            },
            Inst::Test { lhs, rhs, .. } => {
                v.reg_mem(lhs);
                v.reg_imm(rhs, Role::Read);
            }
            Inst::TestBit { src, bit, .. } => {
                v.reg(src, Role::Read);
                v.reg_imm(bit, Role::Read);
            }
            Inst::Select { dst, if_true, if_false, .. }
            | Inst::SelectVector { dst, if_true, if_false, .. } => {
                v.reg(if_false, Role::Read);
                v.reg(if_true, Role::Read);
                v.reg(dst, Role::PreferEither);
            }
            Inst::UnsignedToFloat { dst, src, temporary, .. } => {
                v.reg(src, Role::Read);
                v.reg(dst, Role::Write);
                v.reg(temporary, Role::WriteEarly);
            }
            Inst::Table(inst) | Inst::OrderedTable(inst) => v.table(inst),
            Inst::Exchange { old, address, src, .. } => {
                v.overwriting(old, src, |v| v.address(address, Role::Read));
            }
            Inst::CompareExchange { old, address, expected, new, .. } => {
                v.reg(expected, Role::ReadFixed(Reg::RAX));
                v.reg(new, Role::Read);
                v.address(address, Role::Read);
                v.reg(old, Role::WriteFixed(Reg::RAX));
            }
            Inst::CompareExchangePair { address, .. } => v.reg(address, Role::Read),
            Inst::AtomicUpdate { old, temp, address, src, .. } => {
                v.reg(src, Role::Read);
                v.address(address, Role::Read);
                v.reg(old, Role::WriteFixedEarly(Reg::RAX));
                v.reg(temp, Role::WriteEarly);
            }
            Inst::Control(Control::Call { callee: Callee::Indirect(target), .. }) => {
                v.reg_mem(target)
            }
            // The epilogue runs first, so the target must be where that leaves it alone.
            Inst::Control(Control::TailCall(Callee::Indirect(RegMem::Reg(target)))) => {
                v.reg(target, Role::ReadFixed(Reg::R11));
            }
            Inst::ThreadLocalCall { dst, .. } => v.reg(dst, Role::WriteFixed(Reg::RAX)),
            Inst::PassesWideVector | Inst::Bytes { .. } | Inst::Control(_) => {}
        }
    }
}

struct Walk<'a, V>(&'a mut V);

impl<V: Visitor> Walk<'_, V> {
    fn reg(&mut self, reg: &mut Reg, role: Role) {
        if reg.is_virtual() {
            self.0.register(reg, role);
        }
    }

    fn optional(&mut self, reg: &mut Option<Reg>, role: Role) {
        if let Some(reg) = reg {
            self.reg(reg, role);
        }
    }

    fn address(&mut self, address: &mut Address, role: Role) {
        address.registers_mut().for_each(|reg| self.reg(reg, role));
    }

    fn reg_imm(&mut self, operand: &mut RegImm, role: Role) {
        if let RegImm::Reg(reg) = operand {
            self.reg(reg, role);
        }
    }

    fn reg_mem(&mut self, operand: &mut RegMem) {
        match operand {
            RegMem::Reg(reg) if !reg.is_virtual() => {}
            RegMem::Reg(reg) => {
                if let Some(slot) = self.0.spillable(reg) {
                    *operand = slot.into();
                }
            }
            RegMem::Mem(address) => self.address(address, Role::Read),
        }
    }

    fn source(&mut self, operand: &mut Source) {
        let mut rm = match *operand {
            Source::Reg(reg) => RegMem::Reg(reg),
            Source::Mem(address) => RegMem::Mem(address),
            Source::Imm(_) => return,
        };
        self.reg_mem(&mut rm);
        *operand = rm.into();
    }

    fn overwriting(&mut self, dst: &mut Reg, src: &mut Reg, other_inputs: impl FnOnce(&mut Self)) {
        self.reg(src, Role::Read);
        other_inputs(self);
        self.reg(dst, Role::Overwrite(0));
    }

    fn table(&mut self, inst: &mut TableInst) {
        let opcode = inst.opcode;
        let is_legacy = inst.encoding == Encoding::Legacy;
        let rm_is_register = matches!(inst.rm, RegMem::Reg(_));
        let overwrites_first = match opcode.form {
            Form::Binary | Form::Blend => is_legacy,
            Form::ScalarUnary => is_legacy && inst.first.is_some(),
            Form::Ternary => true,
            _ => false,
        };
        let result = match opcode.form {
            Form::Binary if is_legacy && opcode.commutative && rm_is_register => {
                Role::OverwriteEither
            }
            Form::Group(_) if is_legacy => Role::Overwrite(0),
            Form::Unary if rm_is_register && inst.is_copy() => Role::PreferFirst,
            // Such a result in its input's register has no false dependency to break.
            Form::ScalarUnary if !overwrites_first && rm_is_register => match (inst.rm, inst.dst) {
                (RegMem::Reg(rm), Some(dst)) if rm.class() == dst.class() => Role::PreferFirst,
                _ => Role::Write,
            },
            _ if overwrites_first => Role::Overwrite(0),
            _ => Role::Write,
        };
        let rm_bytes = inst.rm_bytes();
        let allows_memory = !opcode.register_only
            && inst.rounding.is_none()
            && !matches!(opcode.form, Form::Group(_));
        // The allocator may put `first` in the place of `rm`, so both must fill the operand.
        let first_fills = !opcode.commutative || inst.first.is_none_or(|r| r.bytes() >= rm_bytes);
        self.optional(&mut inst.first, Role::Read);
        match &mut inst.rm {
            RegMem::Reg(rm) if opcode.form == Form::ToRm => self.reg(rm, Role::Write),
            RegMem::Reg(rm) if !allows_memory || !first_fills || rm.bytes() < rm_bytes => {
                self.reg(rm, Role::Read);
            }
            rm => self.reg_mem(rm),
        }
        let is_in_xmm0 = opcode.form == Form::Blend && is_legacy;
        let second = if is_in_xmm0 { Role::ReadFixed(Reg::vector(0)) } else { Role::Read };
        self.optional(&mut inst.second, second);
        self.optional(&mut inst.dst, result);
    }
}
