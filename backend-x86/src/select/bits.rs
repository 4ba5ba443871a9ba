//! Shifts, rotations and bit counts.

use brine_backend_common::select::Select;
use brine_backend_common::select::patterns::strip_shift_amount;
use brine_middle::{NodeId, Op, Type};

use super::Selector;
use crate::features::Feature;
use crate::inst::{
    AluOp, Inst, Length, RegImm, ShiftOp, Signedness, Size, scalar_opcodes as opcodes,
};
use crate::registers::Reg;

/// The most bits that a count of bits has.
const COUNT_BITS: u32 = 7;

impl Selector<'_> {
    pub(super) fn shift_node(&mut self, node: NodeId) -> Reg {
        let (x, amount) = self.graph.operands(node);
        let size = self.size(node).widened();
        if self.graph.ty(node) == Type::I1 {
            return self.reg(x);
        }
        let (op, src) = match self.graph.op(node) {
            Op::Shl => (ShiftOp::Shl, self.reg(x)),
            Op::LShr => (ShiftOp::Shr, self.extended(x, Signedness::Unsigned, size)),
            _ => (ShiftOp::Sar, self.extended(x, Signedness::Signed, size)),
        };
        match self.graph.as_const(amount).map(|count| count as u32 % size.bits()) {
            Some(count) if op == ShiftOp::Shl => self.shift_left(size, src, count),
            // Without an upper half there is no need for a REX prefix.
            Some(count @ ..32) if op == ShiftOp::Shr && self.significant_bits(src) <= 32 => {
                self.shift(op, Size::B32, src, count)
            }
            Some(count) => self.shift(op, size, src, count),
            None => {
                let count = self.shift_count(size, amount);
                self.shift_by_register(op, size, src, count)
            }
        }
    }

    pub(super) fn shift_left(&mut self, size: Size, src: Reg, count: u32) -> Reg {
        match count {
            1 => self.alu(AluOp::Add, size, src, src),
            _ => self.shift(ShiftOp::Shl, size, src, count),
        }
    }

    fn shift_by_register(&mut self, op: ShiftOp, size: Size, src: Reg, count: Reg) -> Reg {
        let pair = match op {
            ShiftOp::Shl if self.has(Feature::Bmi2) => &opcodes::SHLX,
            ShiftOp::Shr if self.has(Feature::Bmi2) => &opcodes::SHRX,
            ShiftOp::Sar if self.has(Feature::Bmi2) => &opcodes::SARX,
            _ => {
                return self.compute(|dst| Inst::Shift { op, size, dst, src, count: count.into() });
            }
        };
        self.binary(&pair[usize::from(size == Size::B64)], count, src)
    }

    /// A register that equals `amount` modulo the width `size`, which is all the hardware reads.
    pub(super) fn shift_count(&mut self, size: Size, amount: NodeId) -> Reg {
        let amount = strip_shift_amount(self.graph, size.bits(), amount);
        self.reg(amount)
    }

    pub(super) fn rotate(&mut self, node: NodeId) -> Reg {
        let graph = self.graph;
        let (x, amount) = graph.operands(node);
        let (size, src) = (self.size(node), self.reg(x));
        let Some(count) = graph.as_const(amount) else {
            let amount = strip_shift_amount(self.graph, size.bits(), amount);
            let is_whole_turn =
                |node| graph.as_const(node).is_some_and(|c| c % size.bits() as u64 == 0);
            let (op, amount) = match graph.op(amount) {
                Op::Sub if is_whole_turn(graph.input(amount, 0)) => {
                    (ShiftOp::Ror, graph.input(amount, 1))
                }
                _ => (ShiftOp::Rol, amount),
            };
            let count = self.shift_count(size, amount);
            return self.shift_by_register(op, size, src, count);
        };
        let count = count as u32 % size.bits();
        if !self.has(Feature::Bmi2) || size < Size::B32 || count == 0 {
            return self.shift(ShiftOp::Rol, size, src, count);
        }
        let inst = self.table(&opcodes::RORX[usize::from(size == Size::B64)], Length::L128, src);
        self.compute(|dst| Inst::Table(inst.dst(dst).immediate((size.bits() - count) as u8)))
    }

    pub(super) fn funnel(&mut self, node: NodeId) -> Reg {
        let graph = self.graph;
        let size = self.size(node);
        let left = graph.op(node) == Op::FunnelLeft;
        let (high, low) = graph.operands(node);
        let amount = graph.input(node, 2);
        if size < Size::B32 {
            let (high, low) = (self.reg(high), self.zero_extended(low));
            let high = self.shift(ShiftOp::Shl, Size::B32, high, size.bits());
            let pair = self.alu(AluOp::Or, Size::B32, high, low);
            let count = self.reg(amount);
            let count = self.alu(AluOp::And, Size::B32, count, size.bits() as i32 - 1);
            let op = if left { ShiftOp::Shl } else { ShiftOp::Shr };
            let shifted = self.shift_by_register(op, Size::B32, pair, count);
            return self.shift(
                ShiftOp::Shr,
                Size::B32,
                shifted,
                if left { size.bits() } else { 0 },
            );
        }
        let (high, low) = (self.reg(high), self.reg(low));
        let (src, fill) = if left { (high, low) } else { (low, high) };
        let count = match graph.as_const(amount) {
            Some(count) => RegImm::Imm((count % u64::from(size.bits())) as i32),
            None => self.shift_count(size, amount).into(),
        };
        self.compute(|dst| Inst::DoubleShift { left, size, dst, src, fill, count })
    }

    pub(super) fn swap_bytes(&mut self, node: NodeId) -> Reg {
        let src = self.reg(self.graph.input(node, 0));
        match self.size(node) {
            Size::B8 => src,
            Size::B16 => self.shift(ShiftOp::Rol, Size::B16, src, 8),
            size => self.compute(|dst| Inst::ByteSwap { size, dst, src }),
        }
    }

    pub(super) fn count_ones(&mut self, node: NodeId) -> Reg {
        let size = self.size(node).widened();
        let x = self.extended(self.graph.input(node, 0), Signedness::Unsigned, size);
        self.count_with(&opcodes::POPCNT, size, x)
    }

    pub(super) fn leading_zeros(&mut self, node: NodeId) -> Reg {
        let (size, bits) = (self.size(node).widened(), self.graph.ty(node).bits());
        let x = self.extended(self.graph.input(node, 0), Signedness::Unsigned, size);
        let count = if !self.has(Feature::Lzcnt) {
            // The position `p` gives `bits - 1 - p`, and the stand-in for zero gives `bits`.
            let if_zero = self.constant((2 * bits - 1).into());
            let src = x.into();
            let position =
                self.compute(|dst| Inst::BitScan { reverse: true, size, dst, src, if_zero });
            self.alu(AluOp::Xor, Size::B32, position, bits as i32 - 1)
        } else if bits < size.bits() {
            let count = self.count_with(&opcodes::LZCNT, size, x);
            self.alu(AluOp::Add, size, count, bits as i32 - 32)
        } else {
            self.count_with(&opcodes::LZCNT, size, x)
        };
        self.limit_bits(count, COUNT_BITS);
        count
    }

    pub(super) fn trailing_zeros(&mut self, node: NodeId) -> Reg {
        let (size, bits) = (self.size(node).widened(), self.graph.ty(node).bits());
        let x = self.reg(self.graph.input(node, 0));
        if bits < size.bits() {
            // With a bit set just past the end, a processor that takes `tzcnt` for `bsf` agrees.
            let stopped = self.alu(AluOp::Or, size, x, 1 << bits);
            self.count_with(&opcodes::TZCNT, size, stopped)
        } else if self.has(Feature::Bmi1) {
            self.count_with(&opcodes::TZCNT, size, x)
        } else {
            let if_zero = self.constant(bits.into());
            self.compute(|dst| Inst::BitScan { reverse: false, size, dst, src: x.into(), if_zero })
        }
    }

    fn count_with(&mut self, pair: &'static opcodes::Pair, size: Size, x: Reg) -> Reg {
        let dst = self.general();
        self.limit_bits(dst, COUNT_BITS);
        self.unary(&pair[usize::from(size == Size::B64)], dst, x)
    }
}
