//! Logic, shifts, and what Zbb adds: rotations, counts of bits and swaps of bytes.

use brine_backend_common::select::patterns::strip_shift_amount;
use brine_backend_common::select::{Select, bit_length};
use brine_middle::{NodeId, Op};

use super::values::usual_form;
use super::{Made, Selector};
use crate::encode::constants;
use crate::features::Feature;
use crate::inst::Opcode::*;
use crate::inst::{is_immediate, is_small};
use crate::registers::Reg;

impl Selector<'_> {
    pub(super) fn logic(&mut self, node: NodeId) -> Reg {
        let (graph, op, ty) = (self.graph, self.graph.op(node), self.graph.ty(node));
        let (a, b) = graph.operands(node);
        let (plain, with_constant, with_complement, with_bit) = match op {
            Op::And => (And, Andi, Andn, Bclri),
            Op::Or => (Or, Ori, Orn, Bseti),
            _ => (Xor, Xori, Xnor, Binvi),
        };
        if let Some(bits) = graph.as_const(b) {
            let (usual, signed) = (usual_form(ty, bits), ty.signed(bits));
            let odd_one = if op == Op::And { !bits & ty.mask() } else { bits };
            let has_bit = self.has(Feature::Zbs) && self.sized(Add, ty.bits()) == Add;
            if has_bit && odd_one.is_power_of_two() && !is_immediate(signed) {
                let a = self.reg(a);
                return self.operate(with_bit, &[a], odd_one.ilog2().into());
            } else if op == Op::And {
                return self.mask(a, bits);
            }
            let a = self.reg(a);
            let value = if is_immediate(signed) && !is_immediate(usual) { signed } else { usual };
            return self.immediate(with_constant, a, value);
        }
        for (x, other) in [(a, b), (b, a)] {
            if self.has(Feature::Zbb)
                && ty.bits() > 1
                && self.is_sole(other, Op::Xor)
                && graph.as_const(graph.input(other, 1)) == Some(ty.mask())
            {
                let (x, complemented) = (self.reg(x), self.reg(graph.input(other, 0)));
                return self.binary(with_complement, x, complemented);
            }
        }
        let (a, b) = (self.reg(a), self.reg(b));
        self.binary(plain, a, b)
    }

    /// `node & mask`.
    fn mask(&mut self, node: NodeId, mask: u64) -> Reg {
        let (graph, ty) = (self.graph, self.graph.ty(node));
        let (x, width) = (self.reg(node), bit_length(mask));
        let (upper, is_low) = (self.upper(x), mask & mask.wrapping_add(1) == 0);
        if is_low && upper.unsigned <= width {
            return x;
        }
        // Of the mask's two forms, the one with zeros above is better unless `x` has those.
        let (usual, signed) = (usual_form(ty, mask), ty.signed(mask));
        let prefers_signed =
            !is_immediate(usual) || upper.unsigned <= ty.bits() && is_small(signed);
        let value = if is_immediate(signed) && prefers_signed { signed } else { usual };
        if is_immediate(value) {
            return self.immediate(Andi, x, value);
        }
        if is_low
            && let Some((whole, count)) = graph.as_op_const(node, Op::LShr)
            && self.is_sole(node, Op::LShr)
            && count + u64::from(width) <= ty.bits().into()
        {
            let whole = self.reg(whole);
            return self.field(whole, false, count as u32, width);
        }
        // Two shifts beat a constant, unless that is at hand or takes one instruction.
        let is_cheap = self.hoists_constants()
            || self.recall(Made::Integer(value)).is_some()
            || constants::steps(value, self.variant.is_64).len() == 1;
        if is_low && (!is_cheap || width == 16 && self.has(Feature::Zbb)) {
            return self.extend(x, false, width);
        } else if !is_cheap && value >> value.trailing_zeros() == -1 {
            let lowered = self.shift_by(Srli, x, value.trailing_zeros());
            return self.shift_by(Slli, lowered, value.trailing_zeros());
        }
        self.immediate(Andi, x, value)
    }

    pub(super) fn shift(&mut self, node: NodeId) -> Reg {
        let (graph, bits) = (self.graph, self.bits(node));
        let (op, (x, amount)) = (graph.op(node), graph.operands(node));
        let is_signed = op == Op::AShr;
        // A larger count gives poison.
        let count = graph.as_const(amount).map(|count| count as u32 % bits);
        match count.or((bits == 1).then_some(0)) {
            Some(0) => self.reg(x),
            Some(count) if op == Op::Shl => self.shift_left(x, count),
            Some(count) => {
                let x = self.reg(x);
                self.field(x, is_signed, count, bits - count)
            }
            None => {
                let is_whole = op == Op::Shl || bits == 32;
                let x = if is_whole { self.reg(x) } else { self.extended(x, is_signed) };
                let amount = self.amount(bits, amount);
                let opcode = if op == Op::Shl { Sll } else { [Srl, Sra][usize::from(is_signed)] };
                self.binary(self.sized(opcode, bits), x, amount)
            }
        }
    }

    /// The register for the amount of a shift of `bits`, of which the hardware reads the low bits.
    fn amount(&mut self, bits: u32, amount: NodeId) -> Reg {
        self.reg(strip_shift_amount(self.graph, if bits == 32 { 32 } else { self.word }, amount))
    }

    /// An extension by two shifts can end at another place just as well.
    fn shift_left(&mut self, node: NodeId, count: u32) -> Reg {
        let (graph, bits) = (self.graph, self.bits(node));
        let is_signed = graph.op(node) == Op::SExt;
        if self.is_sole(node, Op::ZExt) || self.is_sole(node, Op::SExt) {
            let (narrow, unused) =
                (graph.input(node, 0), self.word - self.bits(graph.input(node, 0)));
            let x = self.reg(narrow);
            if self.defined(node) != Some(x) {
                if self.bits(narrow) + count >= bits {
                    return self.shift_by(self.sized(Slli, bits), x, count);
                } else if !is_signed && self.bits(narrow) == 32 && self.has(Feature::Zba) {
                    return self.shift_by(SlliUw, x, count);
                } else if self.bits(narrow) > 8 {
                    let raised = self.shift_by(Slli, x, unused);
                    return self.shift_by(
                        if is_signed { Srai } else { Srli },
                        raised,
                        unused - count,
                    );
                }
            }
        }
        let x = self.reg(node);
        // Only the shift of a word can be compressed.
        let stays_short = self.upper(x).signed + count <= 32;
        self.shift_by(if stays_short { Slli } else { self.sized(Slli, bits) }, x, count)
    }

    pub(super) fn rotate(&mut self, node: NodeId) -> Reg {
        let (bits, (x, amount)) = (self.bits(node), self.graph.operands(node));
        if bits < 32 {
            let (x, amount) = (self.extended(x, false), self.reg(amount));
            let (shifted, amount) =
                (self.shift_by(Slli, x, bits), self.immediate(Andi, amount, (bits - 1).into()));
            let twice = self.binary(Or, shifted, x);
            let rotated = self.binary(Sll, twice, amount);
            return self.shift_by(Srli, rotated, bits);
        }
        let x = self.reg(x);
        if let Some(count) = self.graph.as_const(amount) {
            return self.shift_by(self.sized(Rori, bits), x, count.wrapping_neg() as u32 % bits);
        }
        let amount = self.amount(bits, amount);
        self.binary(self.sized(Rol, bits), x, amount)
    }

    pub(super) fn count_bits(&mut self, node: NodeId) -> Reg {
        let (bits, x) = (self.bits(node), self.graph.input(node, 0));
        let opcode = match self.graph.op(node) {
            Op::CountOnes => Cpop,
            Op::LeadingZeros => Clz,
            _ => Ctz,
        };
        let x = match opcode {
            _ if bits >= 32 => self.reg(x),
            Ctz => {
                let x = self.reg(x);
                self.immediate(Ori, x, 1 << bits)
            }
            _ => self.extended(x, false),
        };
        let count = self.unary(self.sized(opcode, bits), x);
        let excess = if opcode == Clz && bits < 32 { self.word - bits } else { 0 };
        self.immediate(Addi, count, -i64::from(excess))
    }

    pub(super) fn swap_bytes(&mut self, node: NodeId) -> Reg {
        let (bits, x) = (self.bits(node), self.reg(self.graph.input(node, 0)));
        let swapped = self.unary(if self.variant.is_64 { Rev8On64 } else { Rev8On32 }, x);
        self.shift_by(if bits == 32 { Srai } else { Srli }, swapped, self.word - bits)
    }
}
