//! Addition, multiplication and division. Narrow values are computed in 32 bits.

use brine_backend_common::select::Select;
use brine_backend_common::select::carry::WithCarry;
use brine_backend_common::select::division::{self, Arithmetic};
use brine_backend_common::select::patterns::first_wins;
use brine_middle::{self as middle, NodeId, Op};

use super::Selector;
use crate::inst::{AluOp, Cond, Fill, Operand, Shift, Size, opcodes};
use crate::registers::{Reg, ZERO};

impl Selector<'_> {
    pub(super) fn add(&mut self, node: NodeId) -> Reg {
        let (graph, size) = (self.graph, self.size(node));
        let (a, b) = self.foldable_last(AluOp::Add, graph.operands(node));
        if graph.is_constant(node) {
            return self.plain(AluOp::Add, (a, b));
        }
        if let Some(sum) = self.as_sum_with_carry(node) {
            return self.with_carry(AluOp::Add, size, sum);
        }
        for (term, other) in [(a, b), (b, a)] {
            if self.is_fusable_product(other) && graph.as_const(term).is_none() {
                let addend = self.reg(term);
                return self.multiply_add(other, addend);
            }
            if let Some(condition) = self.as_extended_comparison(other) {
                let (x, cond) = (self.reg(term), self.flags(condition));
                return self.choose(&opcodes::CSINC, size, cond.negated(), [x, x]);
            }
        }
        self.plain(AluOp::Add, (a, b))
    }

    fn as_extended_comparison(&self, node: NodeId) -> Option<NodeId> {
        let condition = self.is_sole(node, Op::ZExt).then(|| self.graph.input(node, 0))?;
        let is_comparison = matches!(self.graph.op(condition), Op::Cmp(_));
        (is_comparison && self.is_in_this_block(condition)).then_some(condition)
    }

    /// `op` on two nodes, with the second folded if it can be.
    pub(super) fn plain(&mut self, op: AluOp, (a, b): (NodeId, NodeId)) -> Reg {
        let (op, rhs) = self.operand(op, b);
        let lhs =
            if matches!(rhs, Operand::Shifted(..)) { self.reg_or_zero(a) } else { self.reg(a) };
        self.alu(op, self.size(a), lhs, rhs)
    }

    /// A subtraction leaves the carry clear if it borrows, so only like follows like for free.
    fn with_carry(&mut self, op: AluOp, size: Size, WithCarry { x, y, carry }: WithCarry) -> Reg {
        let (x, y) = (self.reg_or_zero(x), y.map_or(ZERO, |y| self.reg_or_zero(y)));
        let cond = self.flags(carry);
        match (op, cond) {
            (AluOp::Add, Cond::Hs) => return self.operate(&opcodes::ADC, size, &[x, y]),
            (AluOp::Sub, Cond::Lo) => return self.operate(&opcodes::SBC, size, &[x, y]),
            _ => {}
        }
        let partial = if y == ZERO { x } else { self.alu(op, size, x, y) };
        if op == AluOp::Add {
            return self.choose(&opcodes::CSINC, size, cond.negated(), [partial; 2]);
        }
        let borrow = self.set_if(cond);
        self.alu(op, size, partial, borrow)
    }

    pub(super) fn subtract(&mut self, node: NodeId) -> Reg {
        let (size, (a, b)) = (self.size(node), self.graph.operands(node));
        if let Some(difference) = self.as_difference_with_borrow(node) {
            return self.with_carry(AluOp::Sub, size, difference);
        }
        if self.is_fusable_product(b) {
            let (x, y) = self.graph.operands(b);
            let inputs = [self.reg(x), self.reg(y), self.reg_or_zero(a)];
            return self.operate(&opcodes::MSUB, size, &inputs);
        }
        self.plain(AluOp::Sub, (a, b))
    }

    fn is_fusable_product(&self, node: NodeId) -> bool {
        self.is_sole(node, Op::Mul)
            && self.by_product(node).is_none()
            && self
                .graph
                .as_op_const(node, Op::Mul)
                .is_none_or(|(_, factor)| !(factor - 1).is_power_of_two())
    }

    pub(super) fn multiply(&mut self, node: NodeId) -> Reg {
        let Some((x, factor)) = self.graph.as_op_const(node, Op::Mul) else {
            return self.multiply_add(node, ZERO);
        };
        let x = self.reg(x);
        self.product(self.size(node).bits(), x, factor)
    }

    /// The Mul `node`, plus `addend`.
    fn multiply_add(&mut self, node: NodeId, addend: Reg) -> Reg {
        let graph = self.graph;
        let (mut a, mut b) = graph.operands(node);
        let widens =
            |op| [a, b].iter().all(|&n| graph.op(n) == op && self.bits(graph.input(n, 0)) == 32);
        let long = [(Op::ZExt, &opcodes::UMADDL), (Op::SExt, &opcodes::SMADDL)];
        let long = long.into_iter().find(|&(op, _)| widens(op)).map(|(_, opcode)| opcode);
        if long.is_some() {
            (a, b) = (graph.input(a, 0), graph.input(b, 0));
        }
        let inputs = [self.reg(a), self.reg(b), addend];
        self.operate(long.unwrap_or(&opcodes::MADD), self.size(node), &inputs)
    }

    pub(super) fn multiply_high(&mut self, node: NodeId) -> Reg {
        let (bits, is_signed) = (self.bits(node), self.graph.op(node) == Op::SMulHigh);
        let inputs = self.graph.operands(node);
        if bits == 64 {
            let inputs = [self.reg(inputs.0), self.reg(inputs.1)];
            return self.operate(
                if is_signed { &opcodes::SMULH } else { &opcodes::UMULH },
                Size::X,
                &inputs,
            );
        }
        let product = self.long_product(is_signed, inputs);
        self.extract(false, product, bits, bits)
    }

    /// All 64 bits of the product of two values of at most 32.
    pub(super) fn long_product(&mut self, is_signed: bool, (a, b): (NodeId, NodeId)) -> Reg {
        let [a, b] = [a, b].map(|node| self.extended(node, is_signed, Size::W));
        self.operate(
            if is_signed { &opcodes::SMADDL } else { &opcodes::UMADDL },
            Size::X,
            &[a, b, ZERO],
        )
    }

    pub(super) fn divide(&mut self, node: NodeId) -> Reg {
        let graph = self.graph;
        let (op, inputs, size) = (graph.op(node), graph.operands(node), self.size(node));
        let is_signed = matches!(op, Op::SDiv | Op::SRem);
        let (quotient_op, opcode) =
            if is_signed { (Op::SDiv, &opcodes::SDIV) } else { (Op::UDiv, &opcodes::UDIV) };
        let is_compact = graph.function.opt_level == middle::OptLevel::MinSize;
        let quotient = match (graph.as_const(inputs.1), self.offered(quotient_op, inputs)) {
            (_, Some(quotient)) => quotient,
            (Some(divisor @ 1..), _) if !is_compact => division::quotient(self, node, divisor),
            _ => {
                let regs = [inputs.0, inputs.1].map(|node| self.extended(node, is_signed, size));
                let quotient = self.operate(opcode, size, &regs);
                self.offer(quotient_op, inputs, quotient);
                quotient
            }
        };
        if op == quotient_op {
            return quotient;
        }
        let inputs = [quotient, self.reg(inputs.1), self.reg(inputs.0)];
        self.operate(&opcodes::MSUB, size, &inputs)
    }

    pub(super) fn min_max(&mut self, node: NodeId) -> Reg {
        let cond = first_wins(self.graph.op(node));
        let (a, b) = self.graph.operands(node);
        let (values, cond) = ([self.reg(a), self.reg_or_zero(b)], self.compare(cond, (a, b)));
        self.choose(&opcodes::CSEL, self.size(node), cond, values)
    }

    pub(super) fn absolute(&mut self, node: NodeId) -> Reg {
        let size = self.size(node);
        let x = self.sign_extended(self.graph.input(node, 0), size);
        self.compare_constant(size, x, 0);
        self.choose(&opcodes::CSNEG, size, Cond::Pl, [x, x])
    }
}

impl Arithmetic for Selector<'_> {
    fn sum(&mut self, width: u32, a: Reg, b: Reg) -> Reg {
        self.alu(AluOp::Add, Size::holding(width), a, b)
    }

    fn difference(&mut self, width: u32, a: Option<Reg>, b: Reg) -> Reg {
        self.alu(AluOp::Sub, Size::holding(width), a.unwrap_or(ZERO), b)
    }

    fn shifted_right(&mut self, width: u32, is_signed: bool, x: Reg, count: u32) -> Reg {
        let fill = if is_signed { Fill::Sign } else { Fill::Zeros };
        if count == 0 {
            x
        } else {
            self.bitfield(fill, Size::holding(width), x, [count, 0, width - count], ZERO)
        }
    }

    /// Uses shifts and an addition where two instructions do, which beats a constant and a `mul`.
    fn product(&mut self, width: u32, x: Reg, factor: u64) -> Reg {
        let size = Size::holding(width);
        let factor = factor & size.mask();
        let zeros = factor.trailing_zeros() % width;
        let odd = match factor >> zeros {
            1 => x,
            odd @ 3.. if (odd - 1).is_power_of_two() => {
                self.alu(AluOp::Add, size, x, Operand::Shifted(x, Shift::Lsl, odd.ilog2() as u8))
            }
            _ if factor == size.mask() => return self.difference(width, None, x),
            odd @ 3.. if zeros == 0 && (odd + 1).is_power_of_two() => {
                let shifted = self.shift_left(size, x, odd.ilog2() + 1);
                self.alu(AluOp::Sub, size, shifted, x)
            }
            _ => {
                let factor = self.constant(factor);
                return self.operate(&opcodes::MADD, size, &[x, factor, ZERO]);
            }
        };
        self.shift_left(size, odd, zeros)
    }

    fn high_product(&mut self, is_signed: bool, x: Reg, factor: u64) -> Reg {
        let factor = self.constant(factor);
        self.operate(
            if is_signed { &opcodes::SMULH } else { &opcodes::UMULH },
            Size::X,
            &[x, factor],
        )
    }

    fn is_at_least(&mut self, x: Reg, limit: u64) -> Reg {
        self.compare_constant(Size::X, x, limit);
        self.set_if(Cond::Hs)
    }

    fn signed(&mut self, width: u32, node: NodeId) -> Reg {
        self.sign_extended(node, Size::holding(width))
    }
}
