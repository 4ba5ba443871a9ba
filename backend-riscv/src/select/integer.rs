//! Addition, multiplication, division, and the least and the greatest of two.

use brine_backend_common::select::Select;
use brine_backend_common::select::division::{self, Arithmetic};
use brine_backend_common::select::patterns::first_wins;
use brine_middle::{NodeId, Op, Type};

use super::Selector;
use crate::features::Feature;
use crate::inst::Opcode::{self, *};
use crate::inst::{Arm, Inst, Test};
use crate::registers::{Reg, ZERO};

const SHIFTING_ADDS: [Opcode; 3] = [Sh1add, Sh2add, Sh3add];

impl Selector<'_> {
    pub(super) fn add(&mut self, node: NodeId) -> Reg {
        let (graph, bits) = (self.graph, self.bits(node));
        let (a, b) = graph.operands(node);
        if let Some(value) = graph.as_signed_const(b) {
            let a = self.reg(a);
            return self.immediate(self.sized(Addi, bits), a, value);
        }
        for (term, other) in [(a, b), (b, a)] {
            if self.has(Feature::Zba)
                && self.sized(Add, bits) == Add
                && let Some((x, count @ 1..=3)) = graph.as_op_const(other, Op::Shl)
                && !self.is_hoisted(other)
            {
                let (x, term) = (self.reg(x), self.reg(term));
                return self.binary(SHIFTING_ADDS[count as usize - 1], x, term);
            }
        }
        let (a, b) = (self.reg(a), self.reg(b));
        self.sum(bits, a, b)
    }

    pub(super) fn subtract(&mut self, node: NodeId) -> Reg {
        let (a, b) = self.graph.operands(node);
        let (a, b) = (self.reg_or_zero(a), self.reg(b));
        self.difference(self.bits(node), Some(a), b)
    }

    pub(super) fn multiply(&mut self, node: NodeId) -> Reg {
        let (bits, (a, b)) = (self.bits(node), self.graph.operands(node));
        let a = self.reg(a);
        if let Some(factor) = self.graph.as_signed_const(b) {
            return self.product(bits, a, factor as u64);
        }
        let b = self.reg(b);
        self.binary(self.sized(Mul, bits), a, b)
    }

    pub(super) fn multiply_high(&mut self, node: NodeId) -> Reg {
        let (bits, is_signed) = (self.bits(node), self.graph.op(node) == Op::SMulHigh);
        let (a, b) = self.graph.operands(node);
        let (a, b) = (self.extended(a, is_signed), self.extended(b, is_signed));
        if bits == self.word {
            return self.binary(if is_signed { Mulh } else { Mulhu }, a, b);
        }
        let product = self.binary(Mul, a, b);
        self.shift_by(if is_signed { Srai } else { Srli }, product, bits)
    }

    pub(super) fn divide(&mut self, node: NodeId) -> Reg {
        let (graph, bits) = (self.graph, self.bits(node));
        let (op, (a, b)) = (graph.op(node), graph.operands(node));
        if let Some(divisor @ 1..) = graph.as_const(b).filter(|_| !self.is_for_size()) {
            let quotient = division::quotient(self, node, divisor);
            if matches!(op, Op::UDiv | Op::SDiv) {
                return quotient;
            }
            let whole = self.product(bits, quotient, graph.ty(b).signed(divisor) as u64);
            let a = self.reg(a);
            return self.difference(bits, Some(a), whole);
        }
        let (opcode, is_signed) = match op {
            Op::UDiv => (Divu, false),
            Op::URem => (Remu, false),
            Op::SDiv => (Div, true),
            _ => (Rem, true),
        };
        let [a, b] =
            [a, b].map(|x| if bits == 32 { self.reg(x) } else { self.extended(x, is_signed) });
        self.binary(self.sized(opcode, bits), a, b)
    }

    pub(super) fn min_max(&mut self, node: NodeId) -> Reg {
        let (op, (a, b)) = (self.graph.op(node), self.graph.operands(node));
        let (is_signed, _) = self.cheaper_extension(first_wins(op), (a, b));
        let [a, b] = [a, b].map(|x| self.extended_or_zero(x, is_signed));
        let opcode = match op {
            _ if !self.has(Feature::Zbb) => {
                let (test, arms) = (Test::new(first_wins(op), a, b), [a, b].map(Arm::Reg));
                return self.compute(|dst| Inst::Select { test, bytes: 0, dst, arms });
            }
            Op::UMin => Minu,
            Op::UMax => Maxu,
            Op::SMin => Min,
            _ => Max,
        };
        self.binary(opcode, a, b)
    }

    pub(super) fn absolute(&mut self, node: NodeId) -> Reg {
        let x = self.extended(self.graph.input(node, 0), true);
        if self.has(Feature::Zbb) {
            let negated = self.difference(self.bits(node), None, x);
            return self.binary(Max, x, negated);
        }
        let sign = self.shift_by(Srai, x, self.word - 1);
        let flipped = self.binary(Xor, x, sign);
        self.difference(self.bits(node), Some(flipped), sign)
    }
}

impl Arithmetic for Selector<'_> {
    fn sum(&mut self, width: u32, a: Reg, b: Reg) -> Reg {
        self.binary(self.sized(Add, width), a, b)
    }

    fn difference(&mut self, width: u32, a: Option<Reg>, b: Reg) -> Reg {
        self.binary(self.sized(Sub, width), a.unwrap_or(ZERO), b)
    }

    fn shifted_right(&mut self, width: u32, is_signed: bool, x: Reg, count: u32) -> Reg {
        if count == 0 { x } else { self.field(x, is_signed, count, width - count) }
    }

    /// Shifts and adds where that takes no more instructions than a constant and a `mul`.
    fn product(&mut self, width: u32, x: Reg, factor: u64) -> Reg {
        let factor = Type::int(width).expect("the width of a type").signed(factor);
        let zeros = factor.trailing_zeros() % 64;
        let (odd, shifts) = (factor >> zeros, !self.hoists_constants() || zeros == 0);
        let odd = match odd {
            1 => x,
            -1 => self.difference(width, None, x),
            3 | 5 | 9 if self.has(Feature::Zba) && shifts => {
                self.binary(SHIFTING_ADDS[odd.ilog2() as usize - 1], x, x)
            }
            3.. if zeros == 0 && (odd as u64 - 1).is_power_of_two() => {
                let shifted = self.shift_by(Slli, x, odd.ilog2());
                self.sum(width, shifted, x)
            }
            3.. if zeros == 0 && (odd as u64 + 1).is_power_of_two() => {
                let shifted = self.shift_by(Slli, x, odd.ilog2() + 1);
                self.difference(width, Some(shifted), x)
            }
            _ => {
                let factor = self.integer(factor);
                return self.binary(self.sized(Mul, width), x, factor);
            }
        };
        self.shift_by(self.sized(Slli, width), odd, zeros)
    }

    fn high_product(&mut self, is_signed: bool, x: Reg, factor: u64) -> Reg {
        let factor = self.constant(factor);
        self.binary(if is_signed { Mulh } else { Mulhu }, x, factor)
    }

    fn is_at_least(&mut self, x: Reg, limit: u64) -> Reg {
        let below = self.constant(limit - 1);
        self.binary(Sltu, below, x)
    }

    fn signed(&mut self, _: u32, node: NodeId) -> Reg {
        self.extended(node, true)
    }
}
