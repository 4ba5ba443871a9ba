//! Comparisons: as the tests of branches and selections, and as booleans in registers.

use brine_backend_common::select::patterns::strip_negation;
use brine_backend_common::select::{BlockMoves, Select};
use brine_middle::{Cond, NodeId, Op};

use super::values::usual_form;
use super::{Made, Selector};
use crate::features::Feature;
use crate::inst::Opcode::*;
use crate::inst::{Arm, Inst, Test, is_immediate, is_small};
use crate::registers::{Reg, ZERO};

/// The right side of a comparison of words.
#[derive(Clone, Copy)]
enum Operand {
    Reg(Reg),
    Constant(i64),
}

impl Selector<'_> {
    /// The test that holds if the `I1` `node` is true.
    pub(super) fn test(&mut self, node: NodeId) -> Test {
        let graph = self.graph;
        let (node, is_negated) = strip_negation(graph, node);
        let is_near = self.is_in_this_block(node) || self.defined(node).is_none();
        let test = match graph.op(node) {
            Op::Cmp(cond) if is_near || self.is_worth_repeating(node) => {
                self.compare(cond, graph.operands(node))
            }
            Op::FCmp(_) if is_near => {
                let (boolean, is_negated) = self.float_test(node);
                Test::new(if is_negated { Cond::Eq } else { Cond::Ne }, boolean, ZERO)
            }
            Op::Xor if is_near && graph.use_count(node) == 1 => {
                self.compare(Cond::Ne, graph.operands(node))
            }
            _ => Test::new(Cond::Ne, self.extended(node, false), ZERO),
        };
        if is_negated { test.negated() } else { test }
    }

    /// Whether each branch on a comparison from another block should make it again. A branch compares
    /// for nothing, so that spares the instructions of the boolean.
    fn is_worth_repeating(&self, node: NodeId) -> bool {
        let Op::Cmp(cond) = self.graph.op(node) else { return false };
        u32::from(self.uses(node).branches) == self.graph.use_count(node)
            && !self.is_hoisted(node)
            && self.cheaper_extension(cond, self.graph.operands(node)).1 == 0
    }

    pub(super) fn compare(&mut self, cond: Cond, (a, b): (NodeId, NodeId)) -> Test {
        if cond.is_equality()
            && self.graph.as_const(b) == Some(0)
            && let Some(test) = self.test_bits(a)
        {
            return if cond == Cond::Ne { test } else { test.negated() };
        }
        match self.comparable(cond, (a, b)) {
            (lhs, Operand::Reg(rhs)) => Test::new(cond, lhs, rhs),
            (lhs, Operand::Constant(value)) => {
                let dies = self.graph.use_count(a) == 1 || self.defined(a) != Some(lhs);
                self.test_against(cond, lhs, value, dies)
            }
        }
    }

    /// Tests whether `x & mask` has a bit, where a shift can stand in for a long mask.
    fn test_bits(&mut self, node: NodeId) -> Option<Test> {
        let (x, mask) =
            self.graph.as_op_const(node, Op::And).filter(|_| self.is_sole(node, Op::And))?;
        if mask < 2048 {
            return None;
        }
        let (above, below) = (self.word - 1 - mask.ilog2(), mask.trailing_zeros());
        let (cond, opcode, count) = match () {
            _ if mask.is_power_of_two() => (Cond::SLt, Slli, above),
            _ if mask & mask.wrapping_add(1) == 0 => (Cond::Ne, Slli, above),
            _ if above == 0 && mask.count_ones() + below == self.word => (Cond::Ne, Srli, below),
            _ => return None,
        };
        let x = self.reg(x);
        Some(Test::new(cond, self.shift_by(opcode, x, count), ZERO))
    }

    /// Two words that compare as the nodes do. Both are extended in the cheaper way that `cond` allows,
    /// or else shifted to the top.
    fn comparable(&mut self, cond: Cond, (a, b): (NodeId, NodeId)) -> (Reg, Operand) {
        let bits = self.bits(a);
        if self.is_inline_difference(a) {
            return (self.reg(a), Operand::Constant(0));
        }
        let (is_signed, cost) = self.cheaper_extension(cond, (a, b));
        let constant = self.extended_constant(b, is_signed);
        let shifts = if constant.is_some() { 1 } else { 2 };
        // A constant that is shifted that far is long, unless `lui` makes it.
        if cost > shifts && (self.word == 32 || constant.is_none_or(|value| value == 0)) {
            let count = self.word - bits;
            let raise = |s: &mut Self, node| {
                let reg = s.reg(node);
                s.shift_by(Slli, reg, count)
            };
            let raised =
                constant.map(|value| self.graph.function.word.signed((value << count) as u64));
            let lhs = raise(self, a);
            return (lhs, raised.map_or_else(|| Operand::Reg(raise(self, b)), Operand::Constant));
        }
        let lhs = self.extended_or_zero(a, is_signed);
        (lhs, constant.map_or_else(|| Operand::Reg(self.extended(b, is_signed)), Operand::Constant))
    }

    /// Whether to extend the operands of a comparison with their signs, and what that way costs.
    pub(super) fn cheaper_extension(&self, cond: Cond, (a, b): (NodeId, NodeId)) -> (bool, u32) {
        let [zeros, signs] = [false, true]
            .map(|is_signed| self.extension_cost(a, is_signed) + self.extension_cost(b, is_signed));
        let is_signed = cond.is_signed() || signs < zeros || signs == zeros && self.bits(a) >= 32;
        (is_signed, if is_signed { signs } else { zeros })
    }

    pub(super) fn extended_or_zero(&mut self, node: NodeId, is_signed: bool) -> Reg {
        if self.graph.as_const(node) == Some(0) { ZERO } else { self.extended(node, is_signed) }
    }

    /// Compares a word with a constant. If `x` `dies`, its register may be overwritten.
    pub(super) fn test_against(&mut self, cond: Cond, x: Reg, value: i64, dies: bool) -> Test {
        use Cond::*;
        let (cond, value) = match (cond, value) {
            (ULt, 1) | (ULe, 0) => (Eq, 0),
            (UGe, 1) | (UGt, 0) => (Ne, 0),
            (SGt, -1) => (SGe, 0),
            (SLe, -1) => (SLt, 0),
            (SLt, 1) => (SLe, 0),
            (SGe, 1) => (SGt, 0),
            other => other,
        };
        if value == 0 || self.hoists_constants() || self.recall(Made::Integer(value)).is_some() {
            return Test::new(cond, x, self.integer_or_zero(value));
        }
        // Only a branch on zero can be compressed, and a long constant takes two instructions.
        let is_shorter = self.has(Feature::Zca) && !is_small(value);
        if cond.is_equality() {
            let negated = value.wrapping_neg();
            if is_immediate(negated) && (is_shorter || dies && self.has(Feature::Zca)) {
                return Test::new(cond, self.immediate(Addi, x, negated), ZERO);
            }
        } else if let Some((is_below, limit)) = as_limit(cond, value) {
            let [if_below, if_not] = if is_below { [Ne, Eq] } else { [Eq, Ne] };
            let is_power = !cond.is_signed() && limit > 0 && (limit as u64).is_power_of_two();
            if is_power && (is_shorter || !is_immediate(value)) {
                return Test::new(if_not, self.shift_by(Srli, x, limit.ilog2()), ZERO);
            } else if is_shorter && is_immediate(limit) {
                let opcode = if cond.is_signed() { Slti } else { Sltiu };
                return Test::new(if_below, self.immediate(opcode, x, limit), ZERO);
            }
        }
        Test::new(cond, x, self.integer(value))
    }

    /// The value of a Cmp.
    pub(super) fn comparison(&mut self, cond: Cond, operands: (NodeId, NodeId)) -> Reg {
        let (lhs, rhs) = self.comparable(cond, operands);
        if cond.is_equality() {
            let difference = match rhs {
                Operand::Reg(rhs) => return self.equality(cond, lhs, rhs),
                Operand::Constant(value) if is_immediate(value.wrapping_neg()) => {
                    self.immediate(Addi, lhs, -value)
                }
                Operand::Constant(value) => self.immediate(Xori, lhs, value),
            };
            return self.equality(cond, difference, ZERO);
        }
        let (less, less_than_constant) = if cond.is_signed() { (Slt, Slti) } else { (Sltu, Sltiu) };
        let rhs = match rhs {
            Operand::Reg(rhs) => rhs,
            Operand::Constant(0) if cond == Cond::SLt => {
                return self.shift_by(Srli, lhs, self.word - 1);
            }
            Operand::Constant(value) => match as_limit(cond, value) {
                Some((true, limit)) if is_immediate(limit) => {
                    return self.immediate(less_than_constant, lhs, limit);
                }
                Some((false, limit)) if is_immediate(limit) && value != 0 => {
                    let is_below = self.immediate(less_than_constant, lhs, limit);
                    return self.immediate(Xori, is_below, 1);
                }
                _ => self.integer_or_zero(value),
            },
        };
        let (strict, is_negated) = match cond.unsigned() {
            Cond::ULt => ([lhs, rhs], false),
            Cond::UGt => ([rhs, lhs], false),
            Cond::UGe => ([lhs, rhs], true),
            _ => ([rhs, lhs], true),
        };
        let is_less = self.binary(less, strict[0], strict[1]);
        self.immediate(Xori, is_less, is_negated.into())
    }

    /// The boolean that says whether two words are equal, or whether they differ.
    pub(super) fn equality(&mut self, cond: Cond, a: Reg, b: Reg) -> Reg {
        let difference = if b == ZERO { a } else { self.binary(Xor, a, b) };
        match cond {
            Cond::Eq => self.immediate(Sltiu, difference, 1),
            _ => self.binary(Sltu, ZERO, difference),
        }
    }

    pub(super) fn select_node(&mut self, node: NodeId) -> Reg {
        let graph = self.graph;
        let ([condition, a, b], ty) = ([0, 1, 2].map(|at| graph.input(node, at)), graph.ty(node));
        // A mask spares a branch that may be hard to predict.
        if ty.is_int() && !self.is_for_size() && self.defined(condition).is_some() {
            for (kept, zero, holds) in [(a, b, true), (b, a, false)] {
                if graph.as_const(zero) == Some(0) {
                    let boolean = self.extended(condition, false);
                    let mask = match holds {
                        true => self.binary(Sub, ZERO, boolean),
                        false => self.immediate(Addi, boolean, -1),
                    };
                    return match graph.as_const(kept) {
                        Some(bits) => self.immediate(Andi, mask, usual_form(ty, bits)),
                        None => {
                            let kept = self.reg(kept);
                            self.binary(And, mask, kept)
                        }
                    };
                }
            }
        }
        let test = self.test(condition);
        let arms = [a, b].map(|arm| {
            let constant =
                graph.as_const(arm).filter(|_| ty.is_int()).map(|bits| usual_form(ty, bits));
            match constant.filter(|&value| is_immediate(value)) {
                Some(value) => Arm::Constant(value as i16),
                None => Arm::Reg(self.reg(arm)),
            }
        });
        let dst = self.register_for(ty);
        self.emit(Inst::Select { test, bytes: ty.bytes() as u8, dst, arms });
        dst
    }
}

/// An inequality with a constant as "below a limit" or as "not below it".
fn as_limit(cond: Cond, value: i64) -> Option<(bool, i64)> {
    // The limit must not wrap, whatever the size of a word.
    let is_last = value == -1 && !cond.is_signed() || cond.is_signed() && value >= i32::MAX.into();
    match cond.unsigned() {
        Cond::ULt => Some((true, value)),
        Cond::UGe => Some((false, value)),
        _ if is_last => None,
        Cond::ULe => Some((true, value.checked_add(1)?)),
        _ => Some((false, value.checked_add(1)?)),
    }
}
