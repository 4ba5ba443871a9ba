//! Arithmetic, comparisons and conversions of `f32` and `f64`.

use brine_backend_common::select::Select;
use brine_middle::{FloatCond, NodeId, Op, Type};
use smallvec::SmallVec;

use super::Selector;
use crate::inst::Opcode::{self, *};
use crate::registers::Reg;
use crate::{Error, Result};

/// The one of two instructions that is for floats of this type.
fn pick(ty: Type, [single, double]: [Opcode; 2]) -> Opcode {
    if ty == Type::F64 { double } else { single }
}

impl Selector<'_> {
    pub(super) fn float_operation(&mut self, node: NodeId) -> Result<Reg> {
        let (op, ty) = (self.graph.op(node), self.graph.ty(node));
        let opcodes = match op {
            Op::FAdd => [FaddS, FaddD],
            Op::FSub => [FsubS, FsubD],
            Op::FMul => [FmulS, FmulD],
            Op::FDiv => [FdivS, FdivD],
            Op::FMin => [FminS, FminD],
            Op::FMax => [FmaxS, FmaxD],
            Op::CopySign => [FsgnjS, FsgnjD],
            Op::FNeg => [FsgnjnS, FsgnjnD],
            Op::FAbs => [FsgnjxS, FsgnjxD],
            Op::MulAdd => [FmaddS, FmaddD],
            Op::Sqrt => [FsqrtS, FsqrtD],
            Op::FloatToFloat => [FcvtSD, FcvtDS],
            Op::FloatToSigned | Op::FloatToUnsigned => return Ok(self.float_to_integer(node)),
            Op::SignedToFloat | Op::UnsignedToFloat => return Ok(self.integer_to_float(node)),
            _ => return Err(Error::unsupported(format!("the operation {op:?}"))),
        };
        let inputs = self.graph.inputs(node).iter();
        let mut inputs: SmallVec<[Reg; 3]> = inputs.map(|&input| self.reg(input)).collect();
        if matches!(op, Op::FNeg | Op::FAbs) {
            inputs.push(inputs[0]);
        }
        Ok(self.float(pick(ty, opcodes), ty.bytes(), &inputs))
    }

    fn float_to_integer(&mut self, node: NodeId) -> Reg {
        let input = self.graph.input(node, 0);
        let opcodes = match (self.graph.op(node) == Op::FloatToSigned, self.bits(node)) {
            (true, 64) => [FcvtLS, FcvtLD],
            (false, 64) => [FcvtLuS, FcvtLuD],
            (true, _) => [FcvtWS, FcvtWD],
            (false, _) => [FcvtWuS, FcvtWuD],
        };
        let x = self.reg(input);
        self.unary(pick(self.graph.ty(input), opcodes), x)
    }

    fn integer_to_float(&mut self, node: NodeId) -> Reg {
        let (ty, input) = (self.graph.ty(node), self.graph.input(node, 0));
        let (is_signed, bits) = (self.graph.op(node) == Op::SignedToFloat, self.bits(input));
        let opcodes = match (is_signed, bits) {
            (true, 64) => [FcvtSL, FcvtDL],
            (false, 64) => [FcvtSLu, FcvtDLu],
            (true, _) => [FcvtSW, FcvtDW],
            (false, _) => [FcvtSWu, FcvtDWu],
        };
        let x = if bits >= 32 { self.reg(input) } else { self.extended(input, is_signed) };
        self.float(pick(ty, opcodes), ty.bytes(), &[x])
    }

    /// The value of an FCmp.
    pub(super) fn float_comparison(&mut self, node: NodeId) -> Reg {
        let (boolean, is_negated) = self.float_test(node);
        self.immediate(Xori, boolean, is_negated.into())
    }

    /// The same or its opposite, and whether it is that. The instructions all fail on a NaN.
    pub(super) fn float_test(&mut self, node: NodeId) -> (Reg, bool) {
        use FloatCond::*;
        let Op::FCmp(cond) = self.graph.op(node) else { unreachable!("it compares floats") };
        let (x, y) = self.graph.operands(node);
        let (ty, is_negated) = (self.graph.ty(x), cond as u8 >= Unordered as u8);
        let [equal, less, at_most] =
            [[FeqS, FeqD], [FltS, FltD], [FleS, FleD]].map(|opcodes| pick(ty, opcodes));
        let (a, b) = (self.reg(x), self.reg(y));
        let boolean = match if is_negated { cond.negated() } else { cond } {
            OEq => self.binary(equal, a, b),
            OLt => self.binary(less, a, b),
            OGt => self.binary(less, b, a),
            OLe => self.binary(at_most, a, b),
            OGe => self.binary(at_most, b, a),
            ONe => {
                let (below, above) = (self.binary(less, a, b), self.binary(less, b, a));
                self.binary(Or, below, above)
            }
            _ if a == b => self.binary(equal, a, a),
            _ => {
                let (first, second) = (self.binary(equal, a, a), self.binary(equal, b, b));
                self.binary(And, first, second)
            }
        };
        (boolean, is_negated)
    }
}
