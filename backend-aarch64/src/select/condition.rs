//! Puts booleans into the flags. A comparison is repeated at each use, which is no dearer than
//! testing a boolean and spares the register.

use brine_backend_common::select::patterns::{PairComparison, as_pair_comparison, strip_negation};
use brine_backend_common::select::{BlockMoves, Select};
use brine_middle::{self as middle, Checked, NodeId, Op};

use super::Selector;
use crate::inst::{AluOp, Cond, Extend, Opcode, Operand, Shift, Size, Test, opcodes};
use crate::registers::{Reg, ZERO};

impl Selector<'_> {
    /// What a branch must ask to learn whether the `I1` `node` is true.
    pub(super) fn test(&mut self, node: NodeId) -> Test {
        let graph = self.graph;
        let short = match graph.op(node) {
            Op::Cmp(cond) => self.test_without_flags(cond, graph.operands(node)),
            _ if self.is_made_from_flags(node) => None,
            _ => Some(self.test_bit(node, 0)),
        };
        short.unwrap_or_else(|| Test::Flags(self.flags(node)))
    }

    fn test_without_flags(&mut self, cond: middle::Cond, (a, b): (NodeId, NodeId)) -> Option<Test> {
        use middle::Cond::*;
        let (graph, ty) = (self.graph, self.graph.ty(a));
        let value = graph.as_const(b)?;
        let mask = graph.as_op_const(a, Op::And).filter(|_| self.is_absorbable(a));
        let (test, holds) = match (cond, mask) {
            (Eq | Ne, Some((x, mask))) if mask.is_power_of_two() && value == 0 => {
                (self.test_bit(x, mask.ilog2()), cond == Ne)
            }
            (Eq | Ne, _) if value == 0 && !self.is_sole(a, Op::And) => {
                let (size, reg) = (self.tested_size(a), self.reg(a));
                let is_clean = ty.bits() >= 32 || self.bits_of(reg) <= ty.bits();
                is_clean.then_some((Test::Zero { size, reg, is_zero: false }, cond == Ne))?
            }
            (SLt | SGe, _) if value == 0 => (self.test_bit(a, ty.bits() - 1), cond == SLt),
            (SGt | SLe, _) if value == ty.mask() => (self.test_bit(a, ty.bits() - 1), cond == SLe),
            (ULt | UGe, _) if value == ty.sign_bit() => {
                (self.test_bit(a, ty.bits() - 1), cond == UGe)
            }
            (UGt | ULe, _) if value == ty.sign_bit() - 1 => {
                (self.test_bit(a, ty.bits() - 1), cond == UGt)
            }
            _ => return None,
        };
        Some(if holds { test } else { test.negated() })
    }

    /// The result of an inline `memcmp` is zero or not as a whole register.
    fn tested_size(&self, node: NodeId) -> Size {
        if self.is_inline_difference(node) { Size::X } else { self.size(node) }
    }

    fn test_bit(&mut self, mut node: NodeId, mut bit: u32) -> Test {
        let graph = self.graph;
        if self.is_sole(node, Op::Trunc) {
            node = graph.input(node, 0);
        }
        if let Some((x, count)) = graph.as_op_const(node, Op::LShr)
            && self.is_sole(node, Op::LShr)
            && count < (self.bits(x) - bit).into()
        {
            (node, bit) = (x, bit + count as u32);
        }
        Test::Bit { reg: self.reg(node), bit: bit as u8, is_zero: false }
    }

    fn is_made_from_flags(&self, node: NodeId) -> bool {
        match self.graph.op(node) {
            Op::Cmp(_) | Op::FCmp(_) => true,
            Op::Overflows(_) => self.is_in_this_block(node),
            _ => as_pair_comparison(self.graph, node).is_some(),
        }
    }

    /// Sets the flags so that the returned condition holds just if the `I1` `node` is true.
    pub fn flags(&mut self, node: NodeId) -> Cond {
        let graph = self.graph;
        let (node, is_negated) = strip_negation(graph, node);
        let cond = match (graph.op(node), as_pair_comparison(graph, node)) {
            _ if !self.is_made_from_flags(node) => {
                let reg = self.reg(node);
                self.alu_with_flags(AluOp::And, Size::W, reg, Operand::Imm(1));
                Cond::Ne
            }
            (Op::Cmp(cond), _) => self.compare(cond, graph.operands(node)),
            (Op::FCmp(cond), _) => self.compare_floats(cond, graph.operands(node)),
            (Op::Overflows(checked), _) => self.checked_arithmetic(checked, graph.operands(node)),
            (_, pairs) => {
                let PairComparison { lhs, rhs, cond } = pairs.expect("nothing else sets the flags");
                let high = [self.reg_or_zero(lhs[1]), self.reg_or_zero(rhs[1])];
                self.with_flags(AluOp::Sub, (lhs[0], rhs[0]));
                self.operate(&opcodes::SBCS, Size::X, &high);
                cond.into()
            }
        };
        if is_negated { cond.negated() } else { cond }
    }

    /// The value of a comparison.
    pub(super) fn boolean(&mut self, node: NodeId) -> Reg {
        let cond = self.flags(node);
        self.set_if(cond)
    }

    fn with_flags(&mut self, op: AluOp, (a, b): (NodeId, NodeId)) -> Reg {
        let (lhs, (op, rhs)) = (self.reg(a), self.operand(op, b));
        self.alu_with_flags(op, self.size(a), lhs, rhs)
    }

    pub(super) fn compare(&mut self, cond: middle::Cond, (a, b): (NodeId, NodeId)) -> Cond {
        let (graph, bits) = (self.graph, self.bits(a));
        if cond.is_equality() && graph.as_const(b) == Some(0) {
            self.compare_with_zero(a);
            return cond.into();
        }
        if bits < 32 {
            self.compare_narrow(cond.is_signed(), (a, b));
            return cond.into();
        }
        // A sum is below one of its terms just if the addition carried.
        for (cond, sum, term) in [(cond, a, b), (cond.swapped(), b, a)] {
            if matches!(cond, middle::Cond::ULt | middle::Cond::UGe)
                && graph.op(sum) == Op::Add
                && graph.inputs(sum).contains(&term)
                && self.is_in_this_block(sum)
            {
                let carried = self.checked_arithmetic(Checked::UAdd, graph.operands(sum));
                return if cond == middle::Cond::ULt { carried } else { carried.negated() };
            }
        }
        // "Lower" is the form that a subtraction with borrow can take in.
        let is_swapped =
            !self.folds(AluOp::Sub, b) && (cond == middle::Cond::UGt || self.folds(AluOp::Sub, a));
        let (cond, a, b) = if is_swapped { (cond.swapped(), b, a) } else { (cond, a, b) };
        self.with_flags(AluOp::Sub, (a, b));
        cond.into()
    }

    /// Sets at least the zero flag.
    fn compare_with_zero(&mut self, node: NodeId) {
        let (graph, size) = (self.graph, self.tested_size(node));
        let is_narrow = self.bits(node) < 32;
        let (x, mask) = match graph.as_op_const(node, Op::And) {
            Some(masked) if self.is_sole(node, Op::And) => masked,
            _ if is_narrow => (node, graph.ty(node).mask()),
            _ if self.is_sole(node, Op::And) => {
                self.with_flags(AluOp::And, self.foldable_last(AluOp::And, graph.operands(node)));
                return;
            }
            _ => {
                let reg = self.reg(node);
                return self.compare_constant(size, reg, 0);
            }
        };
        let (x, (op, mask)) = (self.reg(x), self.constant_operand(AluOp::And, size, mask));
        self.alu_with_flags(op, size, x, mask);
    }

    fn compare_narrow(&mut self, is_signed: bool, (a, b): (NodeId, NodeId)) {
        let (ty, lhs) = (self.graph.ty(a), self.extended(a, is_signed, Size::W));
        let rhs = match (self.graph.as_const(b), Extend::of(ty.bits(), is_signed)) {
            (Some(value), _) => {
                return self.compare_constant(
                    Size::W,
                    lhs,
                    if is_signed { ty.signed(value) as u64 } else { value },
                );
            }
            (_, Some(extend)) => Operand::Extended(self.reg(b), extend, 0),
            _ => self.extended(b, is_signed, Size::W).into(),
        };
        self.alu_with_flags(AluOp::Sub, Size::W, lhs, rhs);
    }

    /// Computes the wrapped result, and returns the condition for its having overflowed.
    fn checked_arithmetic(&mut self, checked: Checked, inputs: (NodeId, NodeId)) -> Cond {
        let bits = self.bits(inputs.0);
        let is_signed = !matches!(checked, Checked::UAdd | Checked::UMul);
        let (op, alu_op) = match checked {
            Checked::UAdd | Checked::SAdd => (Op::Add, Some(AluOp::Add)),
            Checked::SSub => (Op::Sub, Some(AluOp::Sub)),
            Checked::UMul | Checked::SMul => (Op::Mul, None),
        };
        let (result, cond) = match alu_op {
            Some(op) if bits >= 32 => {
                let ordered =
                    if op == AluOp::Add { self.foldable_last(op, inputs) } else { inputs };
                (self.with_flags(op, ordered), if is_signed { Cond::Vs } else { Cond::Hs })
            }
            None if bits == 64 => {
                let [a, b] = [self.reg(inputs.0), self.reg(inputs.1)];
                let low = self
                    .offered(op, inputs)
                    .unwrap_or_else(|| self.operate(&opcodes::MADD, Size::X, &[a, b, ZERO]));
                let (opcode, expected) = match is_signed {
                    true => (&opcodes::SMULH, Operand::Shifted(low, Shift::Asr, 63)),
                    false => (&opcodes::UMULH, Operand::Imm(0)),
                };
                let high = self.operate(opcode, Size::X, &[a, b]);
                self.alu_with_flags(AluOp::Sub, Size::X, high, expected);
                (low, Cond::Ne)
            }
            // The exact result fits in a register, and must equal its own low part.
            _ => {
                let (size, exact) = match alu_op {
                    Some(op) => {
                        let [a, b] =
                            [inputs.0, inputs.1].map(|x| self.extended(x, is_signed, Size::W));
                        (Size::W, self.alu(op, Size::W, a, b))
                    }
                    None => (Size::X, self.long_product(is_signed, inputs)),
                };
                let wrapped = match Extend::of(bits, is_signed) {
                    Some(extend) => Operand::Extended(exact, extend, 0),
                    None => self.extract(is_signed, exact, 0, bits).into(),
                };
                self.alu_with_flags(AluOp::Sub, size, exact, wrapped);
                (exact, Cond::Ne)
            }
        };
        self.offer(op, inputs, result);
        cond
    }

    pub(super) fn select_integer(&mut self, node: NodeId) -> Reg {
        let (graph, size) = (self.graph, self.size(node));
        let (mut kept, mut changed) = (graph.input(node, 1), graph.input(node, 2));
        let is_swapped =
            self.as_changed(kept, changed).is_some() && self.as_changed(changed, kept).is_none();
        if is_swapped {
            (kept, changed) = (changed, kept);
        }
        let first = self.reg_or_zero(kept);
        let (opcode, second) = match self.as_changed(changed, kept) {
            Some((opcode, Some(x))) => (opcode, if x == kept { first } else { self.reg(x) }),
            Some((opcode, None)) => (opcode, ZERO),
            None => (&opcodes::CSEL, self.reg_or_zero(changed)),
        };
        let cond = self.flags(graph.input(node, 0));
        self.choose(opcode, size, if is_swapped { cond.negated() } else { cond }, [first, second])
    }

    /// Matches what a conditional select can make of another value, or of zero, for nothing.
    /// `other` is the value that it is chosen against.
    fn as_changed(&self, node: NodeId, other: NodeId) -> Option<(&'static Opcode, Option<NodeId>)> {
        let (graph, ones) = (self.graph, self.size(node).mask());
        let is_negation =
            || self.is_sole(node, Op::Sub) && graph.as_const(graph.input(node, 0)) == Some(0);
        Some(match (graph.as_const(node), graph.as_op_const(node, Op::Add)) {
            (Some(1), _) => (&opcodes::CSINC, None),
            (Some(value), _) if value == ones => (&opcodes::CSINV, None),
            (Some(value @ 2..), _) if graph.as_const(other) == Some(value - 1) => {
                (&opcodes::CSINC, Some(other))
            }
            (_, Some((x, 1))) if self.is_sole(node, Op::Add) => (&opcodes::CSINC, Some(x)),
            _ if is_negation() => (&opcodes::CSNEG, Some(graph.input(node, 1))),
            _ => return None,
        })
    }
}
