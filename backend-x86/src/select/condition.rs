//! Puts booleans into the flags. A comparison is repeated at each use, which is no dearer than
//! testing a boolean and spares the register.

use brine_backend_common::select::patterns::{
    PairComparison, as_pair_comparison, involves_vectors, strip_negation,
};
use brine_backend_common::select::{BlockMoves, Select};
use brine_middle::{self as middle, Checked, NodeId, Op, Type};

use super::Selector;
use crate::inst::{AluOp, Cond, Inst, RegImm, Signedness, Size, Source};
use crate::registers::Reg;

impl Selector<'_> {
    /// Sets the flags so that the returned condition holds just if the `I1` `node` is true.
    /// Until they are read, nothing but [`Self::reg`] and loads and stores may be emitted.
    pub fn flags(&mut self, node: NodeId) -> Cond {
        let graph = self.graph;
        let (node, is_negated) = strip_negation(graph, node);
        let cond = match graph.op(node) {
            _ if involves_vectors(graph, node) => self.test_boolean(node),
            // A comparison of registers can share its flags with the next one.
            Op::Cmp(cond) if graph.use_count(node) > 1 && self.compares_with_load(node) => {
                let (a, b) = graph.operands(node);
                let (lhs, rhs) = (self.reg(a).into(), self.reg(b).into());
                self.emit(Inst::Compare { size: self.size(a), lhs, rhs });
                machine_cond(cond, graph.ty(a))
            }
            Op::Cmp(cond) => self.compare(cond, graph.operands(node)),
            Op::FCmp(cond) if super::float::has_one_flag(cond) => self.compare_floats(node),
            Op::Overflows(checked) if self.is_in_this_block(node) => {
                self.checked_arithmetic(checked, graph.operands(node))
            }
            Op::Trunc if graph.use_count(node) == 1 => self.test_mask(graph.input(node, 0), 1),
            Op::And if self.is_sole(node, Op::And) => self.test_common_bits(node),
            _ => match as_pair_comparison(graph, node) {
                Some(comparison) => self.compare_pairs(comparison),
                None => self.test_boolean(node),
            },
        };
        if is_negated { cond.negated() } else { cond }
    }

    fn compares_with_load(&self, node: NodeId) -> bool {
        let (graph, inputs) = (self.graph, self.graph.inputs(node));
        inputs.iter().any(|&input| matches!(graph.op(input), Op::Load(_)))
            && inputs.iter().all(|&input| !graph.is_constant(input))
    }

    fn test_boolean(&mut self, node: NodeId) -> Cond {
        let reg = self.reg(node);
        self.test_register(Size::B8, reg);
        Cond::NotEqual
    }

    pub(super) fn test_register(&mut self, size: Size, reg: Reg) {
        self.emit(Inst::Compare { size, lhs: reg.into(), rhs: 0.into() });
    }

    /// The value of a comparison.
    pub(super) fn boolean(&mut self, node: NodeId) -> Reg {
        match self.graph.op(node) {
            Op::FCmp(cond) if !super::float::has_one_flag(cond) => self.float_equality(node),
            _ => {
                let cond = self.flags(node);
                self.compute(|dst| Inst::Set { cond, dst, rest: None })
            }
        }
    }

    /// All ones if the `I1` `node` is true, else zero.
    pub(super) fn spread_boolean(&mut self, node: NodeId, size: Size) -> Reg {
        if self.is_carry(node) {
            self.set_carry(node);
            return self.compute(|dst| Inst::SpreadCarry { size, dst });
        }
        let bit = self.zero_extended(node);
        self.negate(size, bit)
    }

    pub(super) fn select_integer(&mut self, node: NodeId) -> Reg {
        let graph = self.graph;
        let (if_true, if_false) = (self.reg(graph.input(node, 1)), self.reg(graph.input(node, 2)));
        let cond = self.flags(graph.input(node, 0));
        self.cmov(cond, self.size(node), if_true, if_false)
    }

    fn compare(&mut self, cond: middle::Cond, (a, b): (NodeId, NodeId)) -> Cond {
        let graph = self.graph;
        // With a sum on the left, its own carry may answer the question.
        let is_term = graph.op(b) == Op::Add && graph.inputs(b).contains(&a);
        let (cond, a, b) = if is_term { (cond.swapped(), b, a) } else { (cond, a, b) };
        let cond = machine_cond(cond, graph.ty(a));
        let size = self.size(a);
        match (graph.as_const(b), cond) {
            (Some(0), Cond::Equal) => self.test_nonzero(a).negated(),
            (Some(0), Cond::NotEqual) => self.test_nonzero(a),
            (Some(0), Cond::Less) => self.test_sign(a),
            (Some(0), Cond::GreaterOrEqual) => self.test_sign(a).negated(),
            (Some(ones), Cond::Greater) if ones == size.mask() => self.test_sign(a).negated(),
            (Some(top), Cond::Below)
                if top == graph.ty(a).sign_bit() && graph.ty(a) != Type::I1 =>
            {
                self.test_sign(a).negated()
            }
            // A 16-bit immediate stalls the decoder.
            (Some(value), _) if size == Size::B16 && i8::try_from(value as i16).is_err() => {
                let (lhs, value) = match cond as u8 >= Cond::Less as u8 {
                    true => (self.sign_extended(a, Size::B32), i32::from(value as i16)),
                    false => (self.zero_extended(a), value as i32),
                };
                self.emit(Inst::Compare { size: Size::B32, lhs: lhs.into(), rhs: value.into() });
                cond
            }
            _ => {
                self.compare_nodes(a, b);
                cond
            }
        }
    }

    fn compare_nodes(&mut self, a: NodeId, b: NodeId) {
        let size = self.size(a);
        let rhs = self.source(size, b);
        let lhs = if matches!(rhs, Source::Mem(_)) { self.reg(a).into() } else { self.reg_mem(a) };
        self.emit(Inst::Compare { size, lhs, rhs });
    }

    fn compare_with_zero(&mut self, node: NodeId) {
        let (size, lhs) = (self.size(node), self.reg_mem(node));
        self.emit(Inst::Compare { size, lhs, rhs: 0.into() });
    }

    fn test_sign(&mut self, node: NodeId) -> Cond {
        self.compare_with_zero(node);
        Cond::Sign
    }

    fn test_nonzero(&mut self, node: NodeId) -> Cond {
        if !self.is_hoisted(node)
            && let Some(cond) = crate::vector::flags(self, node)
        {
            return cond;
        }
        if self.is_sole(node, Op::And) {
            return self.test_common_bits(node);
        }
        if self.is_inline_difference(node) {
            let difference = self.reg(node);
            self.test_register(Size::B64, difference);
        } else {
            self.compare_with_zero(node);
        }
        Cond::NotEqual
    }

    /// The condition for the And `node` not being zero.
    fn test_common_bits(&mut self, node: NodeId) -> Cond {
        let graph = self.graph;
        let (a, b) = self.foldable_last(graph.operands(node));
        let size = self.size(node);
        if let Some(mask) = graph.as_const(b) {
            return self.test_mask(a, mask);
        }
        for (value, bit) in [(a, b), (b, a)] {
            if let Some(position) = self.as_single_bit(bit) {
                return self.test_bit(value, position);
            }
        }
        let (rhs, lhs) = (self.reg(a).into(), self.reg_mem(b));
        self.emit(Inst::Test { size, lhs, rhs });
        Cond::NotEqual
    }

    /// The condition for `node & mask` not being zero.
    fn test_mask(&mut self, node: NodeId, mask: u64) -> Cond {
        if mask == 1 && self.is_sole(node, Op::LShr) {
            let (value, position) = self.graph.operands(node);
            if self.graph.as_const(position).is_none() {
                return self.test_bit(value, position);
            }
        }
        let size = match mask {
            ..=0xFF => Size::B8,
            0x100..=0xFFFF_FFFF => Size::B32,
            _ => Size::B64,
        };
        if size.immediate(mask).is_none() && mask.is_power_of_two() {
            let (src, bit) = (self.reg(node), RegImm::Imm(mask.ilog2() as i32));
            self.emit(Inst::TestBit { size, src, bit });
            return Cond::Below;
        }
        let (lhs, rhs) = (self.reg_mem_at(size, node), self.constant_operand(size, mask));
        self.emit(Inst::Test { size, lhs, rhs });
        Cond::NotEqual
    }

    pub(super) fn test_bit(&mut self, value: NodeId, position: NodeId) -> Cond {
        let size = self.size(value).widened();
        let (src, bit) = (self.reg(value), self.shift_count(size, position).into());
        self.emit(Inst::TestBit { size, src, bit });
        Cond::Below
    }

    fn compare_pairs(&mut self, PairComparison { lhs, rhs, cond }: PairComparison) -> Cond {
        self.compare_nodes(lhs[0], rhs[0]);
        self.plain(AluOp::Sbb, Size::B64, (lhs[1], rhs[1]));
        machine_cond(cond, Type::I64)
    }

    /// Computes the wrapped result, and returns the condition for its having overflowed.
    fn checked_arithmetic(&mut self, checked: Checked, inputs: (NodeId, NodeId)) -> Cond {
        let size = self.size(inputs.0);
        let (a, b) = if checked == Checked::SSub { inputs } else { self.foldable_last(inputs) };
        let (op, result) = match checked {
            Checked::UAdd | Checked::SAdd => (Op::Add, self.plain(AluOp::Add, size, (a, b))),
            Checked::SSub => (Op::Sub, self.plain(AluOp::Sub, size, (a, b))),
            Checked::SMul if size > Size::B8 => {
                let (lhs, rhs) = (self.reg(a), self.source(size, b));
                let product = self.compute(|dst| match rhs {
                    Source::Imm(factor) => Inst::MultiplyBy { size, dst, src: lhs.into(), factor },
                    Source::Reg(rhs) => Inst::Multiply { size, dst, lhs, rhs: rhs.into() },
                    Source::Mem(rhs) => Inst::Multiply { size, dst, lhs, rhs: rhs.into() },
                });
                (Op::Mul, product)
            }
            Checked::SMul | Checked::UMul => {
                let is_signed = checked == Checked::SMul;
                let signedness = if is_signed { Signedness::Signed } else { Signedness::Unsigned };
                let (lhs, rhs) = (self.reg(a), self.reg_mem(b));
                (Op::Mul, self.multiply_wide(signedness, size, lhs, rhs).0)
            }
        };
        self.offer(op, inputs, result);
        if checked == Checked::UAdd { Cond::Below } else { Cond::Overflow }
    }

    /// Puts the boolean `node` into the carry flag.
    pub(super) fn set_carry(&mut self, node: NodeId) {
        let (a, b) = self.graph.operands(node);
        let (a, b) = match self.graph.op(node) {
            Op::Overflows(checked) => {
                self.checked_arithmetic(checked, (a, b));
                return;
            }
            Op::Cmp(middle::Cond::UGt) => (b, a),
            _ => (a, b),
        };
        // If nobody wants the difference, this becomes a comparison again.
        let difference = self.plain(AluOp::Sub, self.size(a), (a, b));
        if self.graph.ty(a) != Type::I1 {
            self.offer(Op::Sub, (a, b), difference);
        }
    }
}

/// The condition code that follows `cmp` for a comparison of values of type `ty`.
pub(super) fn machine_cond(cond: middle::Cond, ty: Type) -> Cond {
    use middle::Cond::*;
    // As a signed number, a true `I1` is -1.
    let cond = if ty == Type::I1 && cond.is_signed() { cond.unsigned().swapped() } else { cond };
    match cond {
        Eq => Cond::Equal,
        Ne => Cond::NotEqual,
        ULt => Cond::Below,
        ULe => Cond::BelowOrEqual,
        UGt => Cond::Above,
        UGe => Cond::AboveOrEqual,
        SLt => Cond::Less,
        SLe => Cond::LessOrEqual,
        SGt => Cond::Greater,
        SGe => Cond::GreaterOrEqual,
    }
}
