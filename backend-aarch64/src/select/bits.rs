//! Logic, shifts, bitfields and the counting of bits.

use brine_backend_common::select::Select;
use brine_backend_common::select::division::Arithmetic;
use brine_backend_common::select::patterns::strip_shift_amount;
use brine_middle::{NodeId, Op};

use super::Selector;
use crate::encode::immediates;
use crate::inst::{AluOp, Fill, Opcode, Operand, Shape, Shift, Size, opcodes};
use crate::registers::{Reg, ZERO};

/// The number of ones in `mask`, if they are its lowest bits.
fn low_ones(mask: u64) -> Option<u32> {
    (mask != 0 && mask & mask.wrapping_add(1) == 0).then(|| mask.count_ones())
}

impl Selector<'_> {
    pub(super) fn logic(&mut self, node: NodeId) -> Reg {
        let graph = self.graph;
        let (op, complementing) = match graph.op(node) {
            Op::And => (AluOp::And, AluOp::Bic),
            Op::Or => (AluOp::Orr, AluOp::Orn),
            _ => (AluOp::Eor, AluOp::Eon),
        };
        let (a, b) = self.foldable_last(op, graph.operands(node));
        if let Some(value) = graph.as_const(b) {
            return self.logic_with_constant(op, a, value);
        }
        for (x, y) in [(a, b), (b, a)] {
            let complement =
                graph.as_op_const(y, Op::Xor).filter(|&(_, mask)| mask == graph.ty(y).mask());
            if let Some((y, _)) = complement.filter(|_| self.is_absorbable(y) && self.bits(y) > 1) {
                return self.plain(complementing, (x, y));
            }
        }
        self.plain(op, (a, b))
    }

    fn logic_with_constant(&mut self, op: AluOp, node: NodeId, value: u64) -> Reg {
        let (graph, size, bits) = (self.graph, self.size(node), self.bits(node));
        match (op, low_ones(value), graph.as_op_const(node, Op::LShr)) {
            (AluOp::And, Some(width), Some((x, from)))
                if from < bits.into() && self.is_absorbable(node) =>
            {
                let x = self.reg(x);
                self.extract(false, x, from as u32, width.min(bits - from as u32))
            }
            (AluOp::And, Some(width), _) => {
                let x = self.reg(node);
                self.clear_above(width, x)
            }
            (AluOp::Eor, ..)
                if bits == 1
                    && matches!(graph.op(node), Op::Cmp(_) | Op::FCmp(_))
                    && value == 1
                    && self.is_in_this_block(node) =>
            {
                let cond = self.flags(node);
                self.set_if(cond.negated())
            }
            (AluOp::Eor, Some(width), _) if width == size.bits() => {
                let (op, rhs) = self.operand(AluOp::Orn, node);
                self.alu(op, size, ZERO, rhs)
            }
            _ => {
                // The bits above a narrow value are free, and repeating it may make it fit.
                let repeated = (value * (u64::MAX / graph.ty(node).mask())) & size.mask();
                let fits = |value| immediates::fits(op, size, value);
                let x = self.reg(node);
                self.alu_constant(
                    op,
                    size,
                    x,
                    if !fits(value) && fits(repeated) { repeated } else { value },
                )
            }
        }
    }

    pub(super) fn shift_node(&mut self, node: NodeId) -> Reg {
        let graph = self.graph;
        let (op, size, bits) = (graph.op(node), self.size(node), self.bits(node));
        let (x, amount) = graph.operands(node);
        let count = if bits == 1 {
            Some(0)
        } else {
            graph.as_const(amount).map(|count| count as u32 % bits)
        };
        match (op, count) {
            (Op::Shl, Some(count)) => {
                let (x, fill, width) = self.as_field(x).unwrap_or((x, Fill::Zeros, bits));
                let x = self.reg(x);
                self.bitfield(fill, size, x, [0, count, width.min(bits - count)], ZERO)
            }
            (_, Some(count)) => {
                let (x, fill) =
                    (self.reg(x), if op == Op::AShr { Fill::Sign } else { Fill::Zeros });
                self.bitfield(fill, size, x, [count, 0, bits - count], ZERO)
            }
            _ => {
                let (opcode, x) = match op {
                    Op::Shl => (&opcodes::LSLV, self.reg(x)),
                    Op::LShr => (&opcodes::LSRV, self.extended(x, false, size)),
                    _ => (&opcodes::ASRV, self.extended(x, true, size)),
                };
                let amount = self.reg(strip_shift_amount(graph, size.bits(), amount));
                self.operate(opcode, size, &[x, amount])
            }
        }
    }

    /// Matches the low bits of another value, with what fills the rest and their number.
    fn as_field(&self, node: NodeId) -> Option<(NodeId, Fill, u32)> {
        let graph = self.graph;
        let field = match (graph.op(node), graph.as_op_const(node, Op::And)) {
            (op @ (Op::ZExt | Op::SExt), _) => {
                let x = graph.input(node, 0);
                (x, if op == Op::SExt { Fill::Sign } else { Fill::Zeros }, self.bits(x))
            }
            (_, masked) => (masked?.0, Fill::Zeros, low_ones(masked?.1)?),
        };
        self.is_absorbable(node).then_some(field)
    }

    /// A rotation, or a shift of a pair.
    pub(super) fn funnel(&mut self, node: NodeId) -> Reg {
        let graph = self.graph;
        let (size, bits, inputs) = (self.size(node), self.bits(node), graph.inputs(node));
        let is_left = graph.op(node) != Op::FunnelRight;
        let (high, low) = (self.reg(inputs[0]), self.reg(inputs[inputs.len() - 2]));
        let amount = inputs[inputs.len() - 1];
        if bits < 32 {
            let pair = self.bitfield(Fill::Keep, size, high, [0, bits, bits], low);
            let amount = self.reg(amount);
            let amount = self.alu_constant(AluOp::And, size, amount, (bits - 1).into());
            let shifted = self.operate(
                if is_left { &opcodes::LSLV } else { &opcodes::LSRV },
                size,
                &[pair, amount],
            );
            return if is_left { self.extract(false, shifted, bits, bits) } else { shifted };
        }
        if let Some(count) = graph.as_const(amount).map(|count| count as u32 % bits) {
            let opcode = if size == Size::W { &opcodes::EXTR_W } else { &opcodes::EXTR_X };
            return match (count, is_left) {
                (0, true) => high,
                (_, true) => self.operate_with(opcode, size, &[high, low], (bits - count) as u8),
                (_, false) => self.operate_with(opcode, size, &[high, low], count as u8),
            };
        }
        let amount = self.reg(strip_shift_amount(graph, bits, amount));
        if high == low {
            let amount = if is_left { self.difference(32, None, amount) } else { amount };
            return self.operate(&opcodes::RORV, size, &[low, amount]);
        }
        // The entering word moves in two steps, since a shift by the whole width is one by nothing.
        let (kept, entering, [op, opposite]): (_, _, [&Opcode; 2]) = match is_left {
            true => {
                (high, self.shifted_right(bits, false, low, 1), [&opcodes::LSLV, &opcodes::LSRV])
            }
            false => (low, self.shift_left(size, high, 1), [&opcodes::LSRV, &opcodes::LSLV]),
        };
        let rest = self.alu(AluOp::Orn, Size::W, ZERO, amount);
        let (kept, entering) = (
            self.operate(op, size, &[kept, amount]),
            self.operate(opposite, size, &[entering, rest]),
        );
        self.alu(AluOp::Orr, size, kept, entering)
    }

    pub(super) fn count_ones(&mut self, node: NodeId) -> Reg {
        let x = self.zero_extended(self.graph.input(node, 0));
        let (bytes, shape) = (self.move_to_vector(8, x), Shape::vector(1, 8));
        let counts = self.operate(&opcodes::CNT, shape, &[bytes]);
        let sum = self.operate(&opcodes::ADDV, shape, &[counts]);
        let count = self.move_to_general(4, sum);
        self.limit_bits(count, 7);
        count
    }

    pub(super) fn count_zeros(&mut self, node: NodeId) -> Reg {
        let (size, bits) = (self.size(node), self.bits(node));
        let mut x = self.reg(self.graph.input(node, 0));
        let is_leading = self.graph.op(node) == Op::LeadingZeros;
        if bits < 32 {
            // A one just past the value stops the count there.
            let stop = self.constant(1 << if is_leading { 31 - bits } else { bits });
            let shift = if is_leading { 32 - bits } else { 0 };
            x = self.alu(AluOp::Orr, size, stop, Operand::Shifted(x, Shift::Lsl, shift as u8));
        }
        if !is_leading {
            x = self.operate(&opcodes::RBIT, size, &[x]);
        }
        self.operate(&opcodes::CLZ, size, &[x])
    }

    pub(super) fn swap_bytes(&mut self, bytes: u32, x: Reg) -> Reg {
        match bytes {
            8 => self.operate(&opcodes::REV_X, Size::X, &[x]),
            4 => self.operate(&opcodes::REV_W, Size::W, &[x]),
            2 => self.operate(&opcodes::REV16, Size::W, &[x]),
            _ => x,
        }
    }
}
