//! Scalar floating point, in the lowest lane of a vector register.

use brine_backend_common::select::Select;
use brine_middle::{FloatCond, Graph, NodeId, Op, Rounding, Type};
use smallvec::SmallVec;

use super::Selector;
use crate::inst::opcodes::*;
use crate::inst::{AccessMode, Cond, Shape, Size};
use crate::registers::{Reg, ZERO};
use crate::{Error, Result};

/// Whether a float may be a signalling NaN. Only a quiet one loses in `fminnm` and `fmaxnm`, so
/// such an operand first meets itself in the same instruction, which makes it quiet.
pub fn may_signal(graph: &Graph, node: NodeId) -> bool {
    use Op::*;
    match graph.op(node) {
        Const(bits) if graph.ty(node) == Type::F32 => f32::from_bits(bits as u32).is_nan(),
        Const(bits) => f64::from_bits(bits).is_nan(),
        Splat => may_signal(graph, graph.input(node, 0)),
        FAdd | FSub | FMul | FDiv | FMin | FMax | MulAdd | Sqrt | SignedToFloat
        | UnsignedToFloat => false,
        _ => true,
    }
}

impl Selector<'_> {
    pub(super) fn float_operation(&mut self, node: NodeId) -> Result<Reg> {
        let graph = self.graph;
        let (op, ty, inputs) = (graph.op(node), graph.ty(node), graph.inputs(node));
        let from = graph.ty(inputs[0]);
        let refusal = || Error::unsupported(format!("{op:?} from {from} to {ty}"));
        if ![ty, from].iter().all(|&ty| ty.is_int() || ty == Type::F32 || ty == Type::F64) {
            return Err(refusal());
        }
        let shape = Shape::scalar(if ty.is_int() { from.bytes() } else { ty.bytes() });
        let opcode = match (op, ty.bits() == 64) {
            (Op::FAdd, _) => &FADD,
            (Op::FSub, _) => &FSUB,
            (Op::FMul, _) => &FMUL,
            (Op::FDiv, _) => &FDIV,
            (Op::FMin | Op::FMax, _) => {
                let opcode = if op == Op::FMin { &FMINNM } else { &FMAXNM };
                let quiet = [inputs[0], inputs[1]].map(|input| {
                    let reg = self.reg(input);
                    if may_signal(graph, input) {
                        self.operate(opcode, shape, &[reg, reg])
                    } else {
                        reg
                    }
                });
                return Ok(self.operate(opcode, shape, &quiet));
            }
            (Op::MulAdd, _) => &FMADD,
            (Op::FNeg, _) => &FNEG,
            (Op::FAbs, _) => &FABS,
            (Op::Sqrt, _) => &FSQRT,
            (Op::Round(Rounding::Floor), _) => &FRINTM,
            (Op::Round(Rounding::Ceil), _) => &FRINTP,
            (Op::Round(Rounding::TowardZero), _) => &FRINTZ,
            (Op::Round(Rounding::TiesToEven), _) => &FRINTN,
            (Op::FloatToFloat, true) => &FCVT_TO_DOUBLE,
            (Op::FloatToFloat, false) => &FCVT_TO_SINGLE,
            (Op::FloatToSigned, true) => &FCVTZS_X,
            (Op::FloatToSigned, false) => &FCVTZS_W,
            (Op::FloatToUnsigned, true) => &FCVTZU_X,
            (Op::FloatToUnsigned, false) => &FCVTZU_W,
            (Op::SignedToFloat | Op::UnsignedToFloat, _) => {
                let (is_signed, size) = (op == Op::SignedToFloat, self.size(inputs[0]));
                let x = self.extended(inputs[0], is_signed, size);
                let opcode = [[&UCVTF_W, &UCVTF_X], [&SCVTF_W, &SCVTF_X]][usize::from(is_signed)]
                    [size as usize];
                return Ok(self.operate(opcode, shape, &[x]));
            }
            (Op::CopySign, _) => {
                let sign =
                    self.vector_constant(&ty.sign_bit().to_le_bytes()[..ty.bytes() as usize]);
                let inputs = [self.reg(inputs[0]), self.reg(inputs[1]), sign];
                return Ok(self.operate(&BIT, Shape::vector(1, 8), &inputs));
            }
            _ => return Err(refusal()),
        };
        let inputs: SmallVec<[Reg; 3]> = inputs.iter().map(|&input| self.reg(input)).collect();
        Ok(self.operate(opcode, shape, &inputs))
    }

    pub(super) fn compare_floats(&mut self, cond: FloatCond, (a, b): (NodeId, NodeId)) -> Cond {
        let (shape, x) = (Shape::scalar(self.graph.ty(a).bytes()), self.reg(a));
        if self.graph.as_const(b) == Some(0) {
            self.operate(&FCMP_ZERO, shape, &[x]);
        } else {
            let y = self.reg(b);
            self.operate(&FCMP, shape, &[x, y]);
        }
        Cond::of_floats(cond).unwrap_or_else(|| {
            let is_less = self.set_if(Cond::Mi);
            let differs = self.choose(&CSINC, Size::W, Cond::Le, [is_less, ZERO]);
            self.compare_constant(Size::W, differs, 0);
            if cond == FloatCond::ONe { Cond::Ne } else { Cond::Eq }
        })
    }

    /// Chooses between two floats, or two vectors.
    pub(super) fn select_float(&mut self, node: NodeId) -> Reg {
        let graph = self.graph;
        let [x, y] = [1, 2].map(|position| self.reg(graph.input(node, position)));
        let (bytes, cond) = (graph.ty(node).bytes(), self.flags(graph.input(node, 0)));
        if bytes <= 8 {
            return self.operate_with(&FCSEL, Size::holding(8 * bytes), &[x, y], cond as u8);
        }
        let (shape, mask) =
            (Shape::vector(8, 16), self.choose(&CSINV, Size::X, cond.negated(), [ZERO; 2]));
        let mask = self.operate(&DUP_GENERAL, shape, &[mask]);
        self.operate(&BSL, shape, &[mask, x, y])
    }

    pub(super) fn bitcast(&mut self, node: NodeId) -> Reg {
        let graph = self.graph;
        let (input, ty) = (graph.input(node, 0), graph.ty(node));
        match graph.op(input) {
            Op::Load(align)
                if self.is_foldable_load(input)
                    && !(ty.is_int()
                        && self.is_bytewise(graph.ty(input), graph.input(input, 1), align)) =>
            {
                self.load_from(AccessMode::Plain, ty, graph.input(input, 1), align)
            }
            _ => {
                let src = self.reg(input);
                self.in_class(ty.is_int(), ty.bytes(), src)
            }
        }
    }
}
