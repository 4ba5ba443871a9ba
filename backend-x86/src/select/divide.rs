//! Division and remainder.

use brine_backend_common::select::Select;
use brine_backend_common::select::division::{self, Arithmetic};
use brine_middle::{NodeId, Op};

use super::Selector;
use crate::inst::{AluOp, Cond, Inst, ShiftOp, Signedness, Size};
use crate::registers::Reg;

impl Selector<'_> {
    pub(super) fn divide(&mut self, node: NodeId) -> Reg {
        let graph = self.graph;
        let (op, inputs) = (graph.op(node), graph.operands(node));
        let size = self.size(node).widened();
        let (signedness, quotient_op, remainder_op) = match op {
            Op::UDiv | Op::URem => (Signedness::Unsigned, Op::UDiv, Op::URem),
            _ => (Signedness::Signed, Op::SDiv, Op::SRem),
        };
        let Some(divisor) = graph.as_const(inputs.1).filter(|&divisor| divisor != 0) else {
            let lhs = self.extended(inputs.0, signedness, size);
            let rhs = self.extended(inputs.1, signedness, size);
            let (quotient, remainder) = (self.general(), self.general());
            // A 32-bit division is much faster on many processors.
            let is_narrow = self.significant_bits(lhs).max(self.significant_bits(rhs)) <= 32;
            let size =
                if is_narrow && signedness == Signedness::Unsigned { Size::B32 } else { size };
            self.emit(Inst::Divide { signedness, size, quotient, remainder, lhs, rhs });
            self.offer(quotient_op, inputs, quotient);
            self.offer(remainder_op, inputs, remainder);
            return if op == quotient_op { quotient } else { remainder };
        };
        let quotient = division::quotient(self, node, divisor);
        if op == quotient_op {
            return quotient;
        }
        let multiple = self.multiply_by_constant(size, quotient, divisor);
        let dividend = self.reg(inputs.0);
        self.alu(AluOp::Sub, size, dividend, multiple)
    }
}

impl Arithmetic for Selector<'_> {
    fn sum(&mut self, width: u32, a: Reg, b: Reg) -> Reg {
        self.alu(AluOp::Add, Size::holding(width), a, b)
    }

    fn difference(&mut self, width: u32, a: Option<Reg>, b: Reg) -> Reg {
        match a {
            Some(a) => self.alu(AluOp::Sub, Size::holding(width), a, b),
            None => self.negate(Size::holding(width), b),
        }
    }

    fn shifted_right(&mut self, width: u32, is_signed: bool, x: Reg, count: u32) -> Reg {
        let op = if is_signed { ShiftOp::Sar } else { ShiftOp::Shr };
        self.shift(op, Size::holding(width), x, count)
    }

    fn product(&mut self, width: u32, x: Reg, factor: u64) -> Reg {
        self.multiply_by_constant(Size::holding(width), x, factor)
    }

    fn high_product(&mut self, is_signed: bool, x: Reg, factor: u64) -> Reg {
        let signedness = if is_signed { Signedness::Signed } else { Signedness::Unsigned };
        let factor = self.constant(factor);
        self.multiply_wide(signedness, Size::B64, factor, x.into()).1
    }

    fn is_at_least(&mut self, x: Reg, limit: u64) -> Reg {
        let (rest, rhs) = (Some(self.constant(0)), self.constant_operand(Size::B64, limit).into());
        self.emit(Inst::Compare { size: Size::B64, lhs: x.into(), rhs });
        self.compute(|dst| Inst::Set { cond: Cond::AboveOrEqual, dst, rest })
    }

    fn signed(&mut self, width: u32, node: NodeId) -> Reg {
        self.sign_extended(node, Size::holding(width))
    }
}
