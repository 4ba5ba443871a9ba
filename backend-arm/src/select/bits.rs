//! Logic, shifts, rotations, counts of zeros and swaps of bytes.

use brine_backend_common::select::patterns::strip_shift_amount;
use brine_backend_common::select::{Select, bit_length, wide_load};
use brine_middle::{Align, NodeId, Op, Type};

use super::Selector;
use crate::features::Feature;
use crate::inst::AluOp::*;
use crate::inst::opcodes::{BFC, BFI, CLZ, RBIT, REV, REV16};
use crate::inst::{Operand, Operation, Shift};
use crate::registers::{NONE, Reg};

/// The start and the width of the one run of bits that `mask` is.
fn as_run(mask: u32) -> Option<(u32, u32)> {
    let (start, width) = (mask.trailing_zeros(), mask.count_ones());
    (mask != 0 && start + width + mask.leading_zeros() == 32).then_some((start, width))
}

impl Selector<'_> {
    pub(super) fn logic(&mut self, node: NodeId) -> Reg {
        let (graph, ty) = (self.graph, self.graph.ty(node));
        let (a, b) = graph.operands(node);
        let op = match graph.op(node) {
            Op::And => And,
            Op::Or => Orr,
            _ => Eor,
        };
        match (op, graph.as_const(b)) {
            (And, Some(mask)) => return self.mask(a, mask as u32),
            (Eor, Some(ones)) if ones == ty.mask() && ty != Type::I1 => {
                let (_, x) = self.operand(Orn, a, false);
                return self.alu(Orn, NONE, x);
            }
            (_, Some(value)) => {
                let a = self.reg(a);
                return self.alu_constant(op, a, value as u32);
            }
            _ => {}
        }
        if op == Orr
            && let Some(whole) = self.wide_load(node).or_else(|| self.insertion(node))
        {
            return whole;
        }
        for (x, other) in [(a, b), (b, a)] {
            // The complement of a boolean would set the bits above it, which `bic` only clears.
            if (op == And || op == Orr && self.is_thumb2 && ty != Type::I1)
                && self.is_sole(other, Op::Xor)
                && graph.as_const(graph.input(other, 1)) == Some(ty.mask())
            {
                return self.binary(if op == And { Bic } else { Orn }, (x, graph.input(other, 0)));
            }
        }
        self.binary(op, self.foldable_last((a, b)))
    }

    fn wide_load(&mut self, node: NodeId) -> Option<Reg> {
        let load = wide_load::find(self, node).filter(|_| !self.has(Feature::StrictAlign))?;
        let ty = Type::int(8 * load.bytes)?;
        let value = self.load_from(ty, load.address, Align::BYTE, false);
        let ordered = if load.is_big_endian { self.swap_bytes(value, ty.bits()) } else { value };
        self.limit_bits(ordered, ty.bits());
        Some(ordered)
    }

    /// Matches `x & !field | y << start & field`, for `bfi`.
    fn insertion(&mut self, node: NodeId) -> Option<Reg> {
        let graph = self.graph;
        let (a, b) = graph.operands(node);
        let masked = |node| {
            graph
                .as_op_const(node, Op::And)
                .filter(|_| self.is_thumb2 && self.is_sole(node, Op::And))
        };
        let (x, y, (start, width)) = [(a, b), (b, a)].into_iter().find_map(|(outer, inner)| {
            let (x, kept) = masked(outer)?;
            let field = (!kept & graph.ty(node).mask()) as u32;
            let run @ (start, width) = as_run(field)?;
            let unmasked = masked(inner).filter(|it| it.1 == field.into()).map(|it| it.0);
            let raised = unmasked.unwrap_or(inner);
            let y = match graph.as_op_const(raised, Op::Shl) {
                _ if start == 0 => raised,
                Some((y, count)) if count == start.into() => y,
                _ => return None,
            };
            let is_narrow = unmasked.is_some() || self.significant_bits(self.defined(y)?) <= width;
            let y = masked(y).filter(|it| it.1 == (field >> start).into()).map_or(y, |it| it.0);
            is_narrow.then_some((x, y, run))
        })?;
        let (x, y, dst) = (self.reg(x), self.reg(y), self.general());
        Some(self.operate_into(dst, &BFI, &[y], |it| Operation {
            accumulators: [x, NONE],
            ..it.with(start + 32 * width)
        }))
    }

    /// `node & mask`.
    fn mask(&mut self, node: NodeId, mask: u32) -> Reg {
        let (graph, bits) = (self.graph, self.bits(node));
        if let Some((0, width)) = as_run(mask)
            && let Some((whole, count)) = graph.as_op_const(node, Op::LShr)
            && self.is_sole(node, Op::LShr)
            && count + u64::from(width) <= bits.into()
        {
            let whole = self.reg(whole);
            return self.field(whole, false, count as u32, width);
        }
        let x = self.reg(node);
        // The bits that `x` cannot have may as well be in the mask.
        let filled = mask | u32::MAX.unbounded_shl(self.significant_bits(x));
        let is_cheap =
            |mask: u32| self.as_immediate(And, mask, false).is_some() || mask.min(!mask) <= 255;
        match (as_run(mask), as_run(!filled)) {
            _ if filled == u32::MAX => x,
            (Some((0, width @ (8 | 16))), _) => self.extend(x, false, width),
            _ if is_cheap(mask) => self.alu_constant(And, x, mask),
            _ if is_cheap(filled) => self.alu_constant(And, x, filled),
            (Some((0, _)), _) => self.extend(x, false, bit_length(mask.into())),
            (_, Some((start, width))) if self.is_thumb2 => {
                let dst = self.general();
                self.operate_into(dst, &BFC, &[], |it| Operation {
                    accumulators: [x, NONE],
                    ..it.with(start + 32 * width)
                })
            }
            (_, Some((0, width))) => {
                let lowered = self.shift_by(Shift::Lsr, x, width);
                self.shift_by(Shift::Lsl, lowered, width)
            }
            _ => self.alu_constant(And, x, mask),
        }
    }

    pub(super) fn shift(&mut self, node: NodeId) -> Reg {
        let (graph, bits) = (self.graph, self.bits(node));
        let (op, (x, amount)) = (graph.op(node), graph.operands(node));
        let is_signed = op == Op::AShr;
        // A larger count gives poison.
        let count =
            graph.as_const(amount).map(|count| count as u32 % bits).or((bits == 1).then_some(0));
        match (op, count) {
            (_, Some(0)) => self.reg(x),
            (Op::Shl, Some(count)) => {
                // An extension whose bits are all shifted out need not be made.
                let is_lost = matches!(graph.op(x), Op::ZExt | Op::SExt)
                    && self.bits(graph.input(x, 0)) + count >= bits;
                let x = self.reg(if is_lost && graph.use_count(x) == 1 {
                    graph.input(x, 0)
                } else {
                    x
                });
                self.shift_by(Shift::Lsl, x, count)
            }
            (_, Some(count)) => match graph.as_op_const(x, Op::Shl) {
                Some((whole, raised)) if self.is_sole(x, Op::Shl) && raised <= count.into() => {
                    let whole = self.reg(whole);
                    self.field(whole, is_signed, count - raised as u32, bits - count)
                }
                _ => {
                    let x = self.reg(x);
                    self.field(x, is_signed, count, bits - count)
                }
            },
            (_, None) => {
                let x = if op == Op::Shl { self.reg(x) } else { self.extended(x, is_signed) };
                let shift = if op == Op::Shl {
                    Shift::Lsl
                } else {
                    [Shift::Lsr, Shift::Asr][usize::from(is_signed)]
                };
                // The hardware reads the low byte.
                let amount = self.reg(strip_shift_amount(graph, 256, amount));
                self.alu(Orr, NONE, Operand::ShiftedBy(x, shift, amount))
            }
        }
    }

    /// A narrow value is first repeated to fill the word.
    pub(super) fn rotate(&mut self, node: NodeId) -> Reg {
        let (graph, bits, (x, amount)) = (self.graph, self.bits(node), self.graph.operands(node));
        let mut x = self.extended(x, false);
        let count =
            graph.as_const(amount).map(|count| count as u32 % bits).or((bits == 1).then_some(0));
        match count {
            Some(0) => return x,
            Some(count) if bits < 32 => {
                let [high, low] = [
                    self.shift_by(Shift::Lsl, x, count),
                    self.shift_by(Shift::Lsr, x, bits - count),
                ];
                return self.alu(Orr, high, low);
            }
            Some(count) if self.is_thumb2 => return self.shift_by(Shift::Ror, x, 32 - count),
            _ => {}
        }
        if bits < 32 {
            x = self.alu_constant(Mul, x, u32::MAX / ((1 << bits) - 1));
        }
        let amount = strip_shift_amount(graph, bits, amount);
        let is_negation = graph.op(amount) == Op::Sub
            && graph
                .as_const(graph.input(amount, 0))
                .is_some_and(|from| from % u64::from(bits) == 0);
        let right = match count {
            Some(count) => self.integer(32 - count),
            None if is_negation => self.reg(graph.input(amount, 1)),
            None => {
                let left = self.reg(amount);
                self.alu(Rsb, left, Operand::Imm(0))
            }
        };
        self.alu(Orr, NONE, Operand::ShiftedBy(x, Shift::Ror, right))
    }

    pub(super) fn count_zeros(&mut self, node: NodeId) -> Reg {
        let (bits, x) = (self.bits(node), self.graph.input(node, 0));
        if self.graph.op(node) == Op::LeadingZeros {
            let x = self.extended(x, false);
            let count = self.operate(&CLZ, &[x], 0);
            let own = self.alu_constant(Sub, count, 32 - bits);
            self.limit_bits(own, 6);
            return own;
        }
        let x = self.reg(x);
        let ended = self.alu_constant(Orr, x, 1u32.unbounded_shl(bits));
        let reversed = self.operate(&RBIT, &[ended], 0);
        self.operate(&CLZ, &[reversed], 0)
    }

    pub(super) fn swap_bytes(&mut self, x: Reg, bits: u32) -> Reg {
        match bits {
            ..=8 => x,
            16 => {
                let (swapped, known) = (self.operate(&REV16, &[x], 0), self.significant_bits(x));
                self.limit_bits(swapped, known.next_multiple_of(16));
                swapped
            }
            _ => self.operate(&REV, &[x], 0),
        }
    }
}
