//! Addition, multiplication and division. Narrow values are computed in a whole register.

use brine_backend_common::select::Select;
use brine_backend_common::select::carry::WithCarry;
use brine_backend_common::select::division::{self, Arithmetic};
use brine_backend_common::select::patterns::first_wins;
use brine_middle::{self as middle, Helper, NodeId, Op};

use super::Selector;
use crate::features::Feature;
use crate::inst::AluOp::{self, *};
use crate::inst::opcodes::{MLA, MLS, SDIV, SMLAL, SMULL, UDIV, UMLAL, UMULL};
use crate::inst::{Cond, Inst, Operand, Operation, Shift};
use crate::registers::Reg;

impl Selector<'_> {
    pub(super) fn add(&mut self, node: NodeId) -> Reg {
        let graph = self.graph;
        let (a, b) = self.foldable_last(graph.operands(node));
        let with_carry = if graph.is_constant(node) { None } else { self.as_sum_with_carry(node) };
        if let Some(sum) = with_carry
            .and_then(|sum| self.long_accumulation(&sum).or_else(|| self.with_carry(Adc, sum)))
        {
            return sum;
        }
        if let Some(value) = graph.as_signed_const(b) {
            let a = self.reg(a);
            return self.alu_constant(Add, a, value as u32);
        }
        for (term, other) in [(a, b), (b, a)] {
            if self.is_fusable_product(other) {
                let (x, y) = graph.operands(other);
                let inputs = [x, y, term].map(|input| self.reg(input));
                return self.operate(&MLA, &inputs, 0);
            }
        }
        self.binary(Add, (a, b))
    }

    /// Matches the high word of a sum of two words and a long product, and computes both words.
    fn long_accumulation(&mut self, &WithCarry { x, y, carry }: &WithCarry) -> Option<Reg> {
        let graph = self.graph;
        let either_way = |(a, b): (NodeId, NodeId)| [(a, b), (b, a)];
        let terms = match graph.op(carry) {
            _ if !self.is_thumb2 || self.bits(x) != 32 => return None,
            Op::Overflows(_) => graph.operands(carry),
            Op::Cmp(middle::Cond::ULt) if graph.op(graph.input(carry, 0)) == Op::Add => {
                let (sum, term) = graph.operands(carry);
                graph.inputs(sum).contains(&term).then(|| graph.operands(sum))?
            }
            _ => return None,
        };
        // Where both terms are products, the one that comes later is the one to fold.
        let mut highs = either_way((x, y?));
        highs.sort_by_key(|&(_, product)| std::cmp::Reverse(product));
        let (low, high, product) = highs.into_iter().find_map(|(high, product)| {
            let is_high =
                self.is_sole(product, Op::UMulHigh) || self.is_sole(product, Op::SMulHigh);
            let factors = is_high.then(|| either_way(graph.operands(product)))?;
            let is_low =
                |node| graph.op(node) == Op::Mul && factors.contains(&graph.operands(node));
            let (low, _) = either_way(terms).into_iter().find(|&(_, other)| is_low(other))?;
            Some((low, high, product))
        })?;
        let (a, b) = graph.operands(product);
        let [low, high, a, b] = [low, high, a, b].map(|node| self.reg(node));
        let opcode = if graph.op(product) == Op::SMulHigh { &SMLAL } else { &UMLAL };
        let sum = [self.general(), self.general()];
        self.emit(Inst::Table(Operation {
            accumulators: [low, high],
            ..opcode.on(&[sum[0], sum[1], a, b])
        }));
        self.offer(Op::Add, terms, sum[0]);
        Some(sum[1])
    }

    /// `None` if the carry does not come in the flag, after all.
    fn with_carry(&mut self, op: AluOp, WithCarry { x, y, carry }: WithCarry) -> Option<Reg> {
        let (graph, lhs) = (self.graph, self.reg(x));
        let (form, rhs) = match y {
            Some(y) => self.operand(op, y, false),
            None => self.constant_operand(op, 0, false),
        };
        let cond = match graph.op(carry) {
            // `compare` might find a shorter way, which leaves no borrow.
            Op::Cmp(middle::Cond::ULt) if op == Sbc && self.bits(graph.input(carry, 0)) == 32 => {
                self.binary_with_flags(Sub, graph.operands(carry));
                Cond::Lo
            }
            _ => self.flags(carry),
        };
        // A subtraction leaves the carry clear if it borrows.
        (cond == if op == Adc { Cond::Hs } else { Cond::Lo }).then(|| self.alu(form, lhs, rhs))
    }

    pub(super) fn subtract(&mut self, node: NodeId) -> Reg {
        let (graph, (a, b)) = (self.graph, self.graph.operands(node));
        if let Some(difference) =
            self.as_difference_with_borrow(node).and_then(|it| self.with_carry(Sbc, it))
        {
            return difference;
        }
        if self.is_fusable_product(b) && graph.as_const(a) != Some(0) {
            let (x, y) = graph.operands(b);
            let inputs = [x, y, a].map(|input| self.reg(input));
            return self.operate(&MLS, &inputs, 0);
        }
        let is_reversed = match graph.as_signed_const(a) {
            Some(value) => self.as_immediate(Rsb, value as u32, false).is_some(),
            None => self.folds(a) && !self.folds(b),
        };
        if is_reversed { self.binary(Rsb, (b, a)) } else { self.binary(Sub, (a, b)) }
    }

    fn is_fusable_product(&self, node: NodeId) -> bool {
        let factor = self.graph.as_op_const(node, Op::Mul).map(|(_, factor)| factor as u32);
        self.is_thumb2
            && self.is_sole(node, Op::Mul)
            && self.by_product(node).is_none()
            && self.graph.as_op_const(node, Op::Mul).is_none_or(|_| !self.is_for_size())
            && factor.is_none_or(|factor| !factor.wrapping_sub(1).is_power_of_two())
    }

    pub(super) fn multiply(&mut self, node: NodeId) -> Reg {
        let inputs @ (a, b) = self.graph.operands(node);
        for (high, is_signed) in [(Op::UMulHigh, false), (Op::SMulHigh, true)] {
            if self.bits(node) == 32 && self.is_upcoming(high, inputs) {
                return self.both_halves(is_signed, inputs)[0];
            }
        }
        let a = self.reg(a);
        if let Some(factor) = self.graph.as_signed_const(b) {
            return self.product(32, a, factor as u64);
        }
        let b = self.reg(b);
        self.alu(Mul, a, b)
    }

    pub(super) fn multiply_high(&mut self, node: NodeId) -> Reg {
        let (bits, is_signed) = (self.bits(node), self.graph.op(node) == Op::SMulHigh);
        let inputs @ (a, b) = self.graph.operands(node);
        if bits == 32 {
            return self.both_halves(is_signed, inputs)[1];
        }
        let (a, b) = (self.extended(a, is_signed), self.extended(b, is_signed));
        let product = self.alu(Mul, a, b);
        self.shift_by(if is_signed { Shift::Asr } else { Shift::Lsr }, product, bits)
    }

    fn both_halves(&mut self, is_signed: bool, inputs: (NodeId, NodeId)) -> [Reg; 2] {
        let (a, b) = (self.reg(inputs.0), self.reg(inputs.1));
        let halves @ [low, high] = self.long_product(is_signed, a, b);
        self.offer(Op::Mul, inputs, low);
        self.offer(if is_signed { Op::SMulHigh } else { Op::UMulHigh }, inputs, high);
        halves
    }

    /// The low and the high word of the product of two words.
    fn long_product(&mut self, is_signed: bool, a: Reg, b: Reg) -> [Reg; 2] {
        if self.is_thumb2 {
            let (low, high) = (self.general(), self.general());
            self.emit(Inst::Table(if is_signed { &SMULL } else { &UMULL }.on(&[low, high, a, b])));
            return [low, high];
        }
        if self.is_for_size() {
            let [above_a, above_b] = [a, b].map(|x| {
                if is_signed { self.shift_by(Shift::Asr, x, 31) } else { self.integer(0) }
            });
            return self.helper(Helper::Mul64, &[a, above_a, b, above_b]);
        }
        // By halfwords, as in Warren's "Hacker's Delight", section 8-2. No partial sum overflows.
        let down = if is_signed { Shift::Asr } else { Shift::Lsr };
        let [(a0, a1), (b0, b1)] =
            [a, b].map(|x| (self.extend(x, false, 16), self.shift_by(down, x, 16)));
        let lowest = self.alu(Mul, a0, b0);
        let carried = self.shift_by(Shift::Lsr, lowest, 16);
        let first = self.multiply_add(a1, b0, carried);
        let (kept, carried) = (self.extend(first, false, 16), self.shift_by(down, first, 16));
        let second = self.multiply_add(a0, b1, kept);
        let (high, carried) = (self.multiply_add(a1, b1, carried), self.shift_by(down, second, 16));
        [self.alu(Mul, a, b), self.alu(Add, high, carried)]
    }

    fn multiply_add(&mut self, a: Reg, b: Reg, addend: Reg) -> Reg {
        let product = self.alu(Mul, a, b);
        self.alu(Add, product, addend)
    }

    pub(super) fn divide(&mut self, node: NodeId) -> Reg {
        let graph = self.graph;
        let (op, inputs @ (a, b)) = (graph.op(node), graph.operands(node));
        let is_signed = matches!(op, Op::SDiv | Op::SRem);
        let (quotient_op, remainder_op) =
            if is_signed { (Op::SDiv, Op::SRem) } else { (Op::UDiv, Op::URem) };
        let is_short = |divisor: u64| {
            let is_exact = op == quotient_op && graph.flags(node).has(middle::Flags::EXACT);
            !self.has(Feature::Divide) && (divisor.is_power_of_two() || self.bits(node) < 32)
                || is_exact
        };
        let quotient = match (graph.as_const(b), self.offered(quotient_op, inputs)) {
            (_, Some(quotient)) => quotient,
            (Some(divisor @ 1..), _) if !self.is_for_size() || is_short(divisor) => {
                division::quotient(self, node, divisor)
            }
            _ => {
                let regs = [a, b].map(|input| self.extended(input, is_signed));
                let needs_remainder = op == remainder_op || self.is_upcoming(remainder_op, inputs);
                let quotient = if self.has(Feature::Divide) {
                    self.operate(if is_signed { &SDIV } else { &UDIV }, &regs, 0)
                } else if !needs_remainder {
                    self.helper(if is_signed { Helper::SDiv32 } else { Helper::UDiv32 }, &regs)[0]
                } else {
                    let both = self.helper(
                        if is_signed { Helper::SDivRem32 } else { Helper::UDivRem32 },
                        &regs,
                    );
                    self.offer(quotient_op, inputs, both[0]);
                    self.offer(remainder_op, inputs, both[1]);
                    return both[usize::from(op == remainder_op)];
                };
                self.offer(quotient_op, inputs, quotient);
                quotient
            }
        };
        if op == quotient_op {
            return quotient;
        }
        let (dividend, divisor) = (self.reg(a), self.reg(b));
        if self.is_thumb2 {
            return self.operate(&MLS, &[quotient, divisor, dividend], 0);
        }
        let whole = self.alu(Mul, quotient, divisor);
        self.alu(Sub, dividend, whole)
    }

    pub(super) fn min_max(&mut self, node: NodeId) -> Reg {
        let (cond, inputs @ (a, b)) = (first_wins(self.graph.op(node)), self.graph.operands(node));
        let is_signed = self.compares_signed(cond, inputs);
        let first = self.extended(a, is_signed);
        let (cond, second) = match self.extended_constant(b, is_signed) {
            Some(value @ ..=255) => {
                (self.compare_constant(cond, first, value), Operand::Imm(value))
            }
            _ => {
                let second = self.extended(b, is_signed);
                self.alu_with_flags(Sub, first, second);
                (cond.into(), second.into())
            }
        };
        self.choose(cond, first.into(), second)
    }

    pub(super) fn absolute(&mut self, node: NodeId) -> Reg {
        let x = self.extended(self.graph.input(node, 0), true);
        if self.is_thumb2 {
            self.alu_with_flags(Sub, x, Operand::Imm(0));
            return self.guarded(Cond::Mi, Rsb, x, Operand::Imm(0));
        }
        let sign = self.shift_by(Shift::Asr, x, 31);
        let flipped = self.alu(Eor, x, sign);
        self.alu(Sub, flipped, sign)
    }
}

impl Arithmetic for Selector<'_> {
    fn sum(&mut self, _: u32, a: Reg, b: Reg) -> Reg {
        self.alu(Add, a, b)
    }

    fn difference(&mut self, _: u32, a: Option<Reg>, b: Reg) -> Reg {
        match a {
            Some(a) => self.alu(Sub, a, b),
            None => self.alu(Rsb, b, Operand::Imm(0)),
        }
    }

    fn shifted_right(&mut self, _: u32, is_signed: bool, x: Reg, count: u32) -> Reg {
        self.shift_by(if is_signed { Shift::Asr } else { Shift::Lsr }, x, count)
    }

    /// Shifts and adds where that takes no more than a constant and a `mul`.
    fn product(&mut self, _: u32, x: Reg, factor: u64) -> Reg {
        let factor = factor as u32;
        let (op, power) = match factor {
            _ if factor.is_power_of_two() => return self.shift_by(Shift::Lsl, x, factor.ilog2()),
            u32::MAX => return self.difference(32, None, x),
            3.. if (factor - 1).is_power_of_two() => (Add, factor - 1),
            3.. if (factor + 1).is_power_of_two() => (Sub, factor + 1),
            _ => return self.alu_constant(Mul, x, factor),
        };
        if self.is_thumb2 {
            return self.alu(
                if op == Sub { Rsb } else { Add },
                x,
                Operand::Shifted(x, Shift::Lsl, power.ilog2() as u8),
            );
        }
        let shifted = self.shift_by(Shift::Lsl, x, power.ilog2());
        self.alu(op, shifted, x)
    }

    fn high_product(&mut self, is_signed: bool, x: Reg, factor: u64) -> Reg {
        let factor = self.constant(factor);
        self.long_product(is_signed, x, factor)[1]
    }

    fn is_at_least(&mut self, x: Reg, limit: u64) -> Reg {
        let zero = self.integer(0);
        let cond = self.compare_constant(middle::Cond::UGe, x, limit as u32);
        self.choose(cond, Operand::Imm(1), zero.into())
    }

    fn signed(&mut self, _: u32, node: NodeId) -> Reg {
        self.extended(node, true)
    }
}
