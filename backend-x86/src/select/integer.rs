//! Addition, multiplication and logic. Narrow values are computed in 32 bits.

use brine_backend_common::select::carry::{FullAdder, WithCarry};
use brine_backend_common::select::patterns::first_wins;
use brine_backend_common::select::{Select, bit_length};
use brine_middle::{NodeId, Op, Type};

use super::Selector;
use crate::features::Feature;
use crate::inst::{
    Address, AluOp, BitOp, Cond, Inst, RegImm, RegMem, ShiftOp, Signedness, Size, UnaryOp,
    scalar_opcodes as opcodes,
};
use crate::registers::Reg;

impl Selector<'_> {
    pub(super) fn add(&mut self, node: NodeId) -> Reg {
        let size = self.size(node).widened();
        let (a, b) = self.foldable_last(self.graph.operands(node));
        if self.graph.ty(node) == Type::I1 {
            return self.plain(AluOp::Xor, size, (a, b));
        }
        if let Some(sum) = self.full_adder(AluOp::Adc, node) {
            return sum;
        }
        if let Some(sum) = self.as_sum_with_carry(node) {
            return self.with_carry(AluOp::Adc, size, sum);
        }
        let sum = self.as_sum(node);
        let has_three_parts = sum.index.is_some() && sum.offset != 0;
        if sum.shift != 0 || has_three_parts || self.fixed_base(a).is_some() {
            let address = self.sum_address(sum);
            return self.lea(size, address);
        }
        self.plain(AluOp::Add, size, (a, b))
    }

    /// `op` on two nodes, with the second folded if it can be.
    pub(super) fn plain(&mut self, op: AluOp, size: Size, (a, b): (NodeId, NodeId)) -> Reg {
        let (lhs, rhs) = (self.reg(a), self.source(size, b));
        self.alu(op, size, lhs, rhs)
    }

    fn with_carry(&mut self, op: AluOp, size: Size, WithCarry { x, y, carry }: WithCarry) -> Reg {
        let lhs = self.reg(x);
        let rhs = y.map_or(0.into(), |y| self.source(size, y));
        self.set_carry(carry);
        self.alu(op, size, lhs, rhs)
    }

    /// Computes a middle word of a wide sum or difference, and its carry as a by-product.
    fn full_adder(&mut self, op: AluOp, node: NodeId) -> Option<Reg> {
        let (graph, size) = (self.graph, self.size(node));
        let is_word = size >= Size::B32 && graph.op(node) != Op::Offset;
        let FullAdder { x, y, mut bit, carry } = is_word.then(|| self.as_full_adder(node))??;
        while graph.op(bit) == Op::ZExt {
            bit = graph.input(bit, 0);
        }
        let (lhs, rhs, src) = (self.reg(x), self.reg_imm(y), self.reg(bit));
        self.emit(Inst::TestBit { size: Size::B32, src, bit: RegImm::Imm(0) });
        let result = self.alu(op, size, lhs, rhs);
        let carried = self.compute(|dst| Inst::Set { cond: Cond::Below, dst, rest: None });
        self.offer(Op::Or, graph.operands(carry), carried);
        self.keep_for_by_product(node);
        Some(result)
    }

    pub(super) fn subtract(&mut self, node: NodeId) -> Reg {
        let graph = self.graph;
        let size = self.size(node).widened();
        let (a, b) = graph.operands(node);
        if graph.ty(node) == Type::I1 {
            return self.plain(AluOp::Xor, size, (a, b));
        }
        if let Some(difference) = self.full_adder(AluOp::Sbb, node) {
            return difference;
        }
        if let Some(difference) = self.as_difference_with_borrow(node) {
            return self.with_carry(AluOp::Sbb, size, difference);
        }
        if graph.as_const(a) == Some(0) {
            let src = self.reg(b);
            return self.negate(size, src);
        }
        self.plain(AluOp::Sub, size, (a, b))
    }

    pub(super) fn multiply(&mut self, node: NodeId) -> Reg {
        let graph = self.graph;
        let size = self.size(node).widened();
        let inputs = graph.operands(node);
        if size == Size::B64 && graph.use_count(inputs.0) > 1 {
            for high in [Op::UMulHigh, Op::SMulHigh] {
                if self.is_upcoming(high, inputs) {
                    return self.both_halves(high, inputs).0;
                }
            }
        }
        let (a, b) = self.foldable_last(inputs);
        let lhs = self.reg(a);
        if let Some(factor) = graph.as_const(b) {
            return self.multiply_by_constant(size, lhs, factor);
        }
        let rhs = self.reg_mem_at(size, b);
        self.compute(|dst| Inst::Multiply { size, dst, lhs, rhs })
    }

    /// Uses shifts and `lea` where at most two of them do, which beats the three cycles of `imul`.
    pub(super) fn multiply_by_constant(&mut self, size: Size, x: Reg, factor: u64) -> Reg {
        let factor = factor & size.mask();
        if factor == 0 {
            return self.constant(0);
        }
        let zeros = factor.trailing_zeros();
        let times = |s: &mut Self, x, factor: u64| {
            s.lea(size, Address::indexed(x, x, (factor - 1).ilog2() as u8))
        };
        match (factor >> zeros, zeros) {
            (1, _) => self.shift_left(size, x, zeros),
            (odd @ (3 | 5 | 9), _) => {
                let product = times(self, x, odd);
                self.shift_left(size, product, zeros)
            }
            (15 | 25 | 27 | 45 | 81, 0) => {
                let first = if factor.is_multiple_of(9) { 9 } else { 5 };
                let product = times(self, x, first);
                times(self, product, factor / first)
            }
            _ if factor == size.mask() => self.negate(size, x),
            _ if (factor - 1).is_power_of_two() => {
                let shifted = self.shift_left(size, x, factor.ilog2());
                self.alu(AluOp::Add, size, shifted, x)
            }
            _ if (factor + 1).is_power_of_two() => {
                let shifted = self.shift_left(size, x, bit_length(factor));
                self.alu(AluOp::Sub, size, shifted, x)
            }
            _ => self.imul_constant(size, x, factor),
        }
    }

    pub(super) fn imul_constant(&mut self, size: Size, x: Reg, factor: u64) -> Reg {
        match self.constant_operand(size, factor) {
            RegImm::Imm(factor) => {
                self.compute(|dst| Inst::MultiplyBy { size, dst, src: x.into(), factor })
            }
            RegImm::Reg(rhs) => {
                self.compute(|dst| Inst::Multiply { size, dst, lhs: x, rhs: rhs.into() })
            }
        }
    }

    pub(super) fn multiply_high(&mut self, node: NodeId) -> Reg {
        let (op, inputs) = (self.graph.op(node), self.graph.operands(node));
        let size = self.size(node);
        if size == Size::B64 {
            return self.both_halves(op, inputs).1;
        }
        let lhs = self.extended(inputs.0, signedness_of(op), Size::B64);
        let rhs = self.extended(inputs.1, signedness_of(op), Size::B64).into();
        let product = self.compute(|dst| Inst::Multiply { size: Size::B64, dst, lhs, rhs });
        self.shift(ShiftOp::Shr, Size::B64, product, size.bits())
    }

    fn both_halves(&mut self, high_op: Op, inputs: (NodeId, NodeId)) -> (Reg, Reg) {
        let (a, b) = inputs;
        // A load that only the two halves use is folded, as one with a single use is.
        let has_both = [Op::Mul, high_op].iter().all(|&op| self.is_upcoming(op, inputs));
        let is_folded =
            |n| has_both && a != b && self.graph.use_count(n) == 2 && self.is_current_load(n);
        let (lhs, rhs) = match [(a, b), (b, a)].into_iter().find(|it| is_folded(it.1)) {
            Some((other, load)) => {
                (self.reg(other), self.address(self.graph.input(load, 1)).into())
            }
            // The first operand is overwritten, which matters least to a constant.
            None if self.graph.as_const(b).is_some() => (self.reg(b), self.reg_mem(a)),
            None => (self.reg(a), self.reg_mem(b)),
        };
        let (low, high) = self.multiply_wide(signedness_of(high_op), Size::B64, lhs, rhs);
        self.offer(Op::Mul, inputs, low);
        self.offer(high_op, inputs, high);
        (low, high)
    }

    pub(super) fn logic(&mut self, node: NodeId) -> Reg {
        let graph = self.graph;
        let size = self.size(node).widened();
        let (a, b) = self.foldable_last(graph.operands(node));
        let op = match graph.op(node) {
            Op::And => AluOp::And,
            Op::Or => AluOp::Or,
            _ => AluOp::Xor,
        };
        if let Some(value) = graph.as_const(b) {
            // Without `shrx`, a shift would need its count in one particular register.
            if (op, value) == (AluOp::And, 1)
                && self.is_sole(a, Op::LShr)
                && !graph.is_constant(graph.input(a, 1))
                && !self.has(Feature::Bmi2)
                && self.size(a) >= Size::B32
            {
                let cond = self.test_bit(graph.input(a, 0), graph.input(a, 1));
                let bit = self.compute(|dst| Inst::Set { cond, dst, rest: None });
                return self.clear_above(8, bit);
            }
            let x = self.reg(a);
            return self.logic_with_constant(op, self.size(node), x, value);
        }
        // A poison truth value is any byte, whose other bits must not spoil a true one.
        let may_be_poison =
            |n| !matches!(graph.op(n), Op::Cmp(_) | Op::FCmp(_) | Op::Overflows(_) | Op::Or);
        if op == AluOp::Or && graph.ty(node) == Type::I1 && (may_be_poison(a) || may_be_poison(b)) {
            let either = self.plain(op, size, (a, b));
            return self.lowest_bit(either);
        }
        let special = [(a, b), (b, a)].into_iter().find_map(|(x, y)| match op {
            AluOp::And => self.and_with_bmi(size, x, y),
            _ => self.change_variable_bit(op, x, y),
        });
        special.unwrap_or_else(|| self.plain(op, size, (a, b)))
    }

    fn logic_with_constant(&mut self, op: AluOp, size: Size, src: Reg, value: u64) -> Reg {
        let wide = size.widened();
        let change_bit = |s: &mut Self, op, bit: u64| {
            let bit = RegImm::Imm(bit.trailing_zeros() as i32);
            s.compute(|dst| Inst::ChangeBit { op, size: wide, dst, src, bit })
        };
        let fits = wide.immediate(value).is_some();
        match op {
            AluOp::And if value.trailing_ones() >= self.significant_bits(src) => src,
            AluOp::And if matches!(value, 0xFF | 0xFFFF | 0xFFFF_FFFF) => {
                self.clear_above(bit_length(value), src)
            }
            AluOp::And if value <= u32::MAX.into() => self.alu_constant(op, Size::B32, src, value),
            AluOp::And if !fits && (!value).is_power_of_two() => {
                change_bit(self, BitOp::Reset, !value)
            }
            AluOp::Xor if value == size.mask() => {
                self.compute(|dst| Inst::Unary { op: UnaryOp::Not, size: wide, dst, src })
            }
            AluOp::Or if !fits && value.is_power_of_two() => change_bit(self, BitOp::Set, value),
            AluOp::Xor if !fits && value.is_power_of_two() => {
                change_bit(self, BitOp::Complement, value)
            }
            _ => self.alu_constant(op, wide, src, value),
        }
    }

    /// Matches `x | 1 << n` and `x ^ 1 << n`.
    fn change_variable_bit(&mut self, op: AluOp, x: NodeId, y: NodeId) -> Option<Reg> {
        let size = self.size(x);
        let position = self.as_single_bit(y).filter(|_| size >= Size::B32)?;
        let (src, bit) = (self.reg(x), self.shift_count(size, position).into());
        let op = if op == AluOp::Or { BitOp::Set } else { BitOp::Complement };
        Some(self.compute(|dst| Inst::ChangeBit { op, size, dst, src, bit }))
    }

    /// Matches `1 << n`, and returns `n`.
    pub(super) fn as_single_bit(&self, node: NodeId) -> Option<NodeId> {
        let (one, position) = self.is_sole(node, Op::Shl).then(|| self.graph.operands(node))?;
        (self.graph.as_const(one) == Some(1)).then_some(position)
    }

    /// Matches `x & (x - 1)`, `x & -x` and `x & !z`.
    fn and_with_bmi(&mut self, size: Size, x: NodeId, y: NodeId) -> Option<Reg> {
        let graph = self.graph;
        if !self.has(Feature::Bmi1) || graph.use_count(y) > 1 || graph.ty(x) == Type::I1 {
            return None;
        }
        let (wide, ones) = (usize::from(size == Size::B64), graph.ty(x).mask());
        if let Some((z, _)) = graph.as_op_const(y, Op::Xor).filter(|&(_, mask)| mask == ones) {
            let (first, rm) = (self.reg(z), self.reg_mem_at(size, x));
            return Some(self.binary(&opcodes::ANDN[wide], first, rm));
        }
        let is_negation = graph.op(y) == Op::Sub
            && (graph.as_const(graph.input(y, 0)), graph.input(y, 1)) == (Some(0), x);
        let opcode = match graph.as_op_const(y, Op::Add) == Some((x, ones)) {
            true => &opcodes::BLSR[wide],
            false => is_negation.then_some(&opcodes::BLSI[wide])?,
        };
        let (dst, src) = (self.general(), RegMem::Reg(self.reg(x)));
        Some(self.unary(opcode, dst, src))
    }

    pub(super) fn min_max(&mut self, node: NodeId) -> Reg {
        let (a, b) = self.graph.operands(node);
        let size = self.size(node);
        let cond = first_wins(self.graph.op(node));
        let cond = super::condition::machine_cond(cond, self.graph.ty(node));
        if let Some(terms) = self.as_extreme_of_three(node) {
            let [x, y, late] = terms.map(|term| self.reg(term));
            let early = self.extreme(cond, size, x, y);
            return self.extreme(cond, size, early, late);
        }
        let (x, y) = (self.reg(a), self.reg(b));
        // The sum that made `x` may have left its sign in the flags.
        if self.graph.as_const(b) == Some(0) && matches!(cond, Cond::Less | Cond::Greater) {
            self.test_register(size, x);
            return self.cmov(
                if cond == Cond::Less { Cond::Sign } else { Cond::NoSign },
                size,
                x,
                y,
            );
        }
        self.extreme(cond, size, x, y)
    }

    /// `x` if it compares so with `y`, and else `y`.
    fn extreme(&mut self, cond: Cond, size: Size, mut x: Reg, mut y: Reg) -> Reg {
        // A `cmov` that reads only the carry takes one micro-operation instead of two.
        let cond = if cond == Cond::Above {
            self.emit(Inst::Compare { size, lhs: x.into(), rhs: y.into() });
            (x, y) = (y, x);
            Cond::Below
        } else {
            self.emit(Inst::Compare { size, lhs: x.into(), rhs: y.into() });
            cond
        };
        self.cmov(cond, size, x, y)
    }

    pub(super) fn absolute(&mut self, node: NodeId) -> Reg {
        let size = self.size(node);
        let x = self.reg(self.graph.input(node, 0));
        let negated = self.negate(size, x);
        self.cmov(Cond::Sign, size, x, negated)
    }
}

fn signedness_of(high_op: Op) -> Signedness {
    if high_op == Op::SMulHigh { Signedness::Signed } else { Signedness::Unsigned }
}
