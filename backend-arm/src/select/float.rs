//! Arithmetic, comparisons and conversions of `f32` and `f64`, on a core with VFP.

use brine_backend_common::select::Select;
use brine_middle::{FloatCond, NodeId, Op, Rounding, Type};
use smallvec::SmallVec;

use super::Selector;
use crate::inst::opcodes::*;
use crate::inst::{AluOp, Cond, Inst, Opcode, Operand, Operation};
use crate::registers::{NONE, Reg};
use crate::{Error, Result};

impl Selector<'_> {
    /// An instruction whose result is a `ty`. It adds to `accumulator`, unless that is absent.
    fn float(
        &mut self,
        opcode: &'static Opcode,
        ty: Type,
        inputs: &[Reg],
        accumulator: Reg,
    ) -> Reg {
        let dst = self.register_for(ty);
        let accumulators = [accumulator, NONE];
        self.operate_into(dst, opcode, inputs, |it| Operation {
            accumulators,
            ..it.sized(ty.bytes())
        })
    }

    pub(super) fn float_operation(&mut self, node: NodeId) -> Result<Reg> {
        let graph = self.graph;
        let (op, ty, mut inputs) = (graph.op(node), graph.ty(node), graph.inputs(node));
        let mut accumulator = None;
        let opcode = match op {
            // `vmla` rounds twice, as the two instructions do. It is shorter, but no faster.
            Op::FAdd | Op::FSub if self.is_for_size() && self.is_sole(inputs[1], Op::FMul) => {
                (accumulator, inputs) = (Some(inputs[0]), graph.inputs(inputs[1]));
                if op == Op::FAdd { &VMLA } else { &VMLS }
            }
            Op::FAdd if self.is_for_size() && self.is_sole(inputs[0], Op::FMul) => {
                (accumulator, inputs) = (Some(inputs[1]), graph.inputs(inputs[0]));
                &VMLA
            }
            Op::MulAdd => {
                (accumulator, inputs) = (Some(inputs[2]), &inputs[..2]);
                &VFMA
            }
            Op::FAdd => &VADD,
            Op::FSub => &VSUB,
            Op::FMul => &VMUL,
            Op::FDiv => &VDIV,
            Op::FNeg => &VNEG,
            Op::FAbs => &VABS,
            Op::Sqrt => &VSQRT,
            Op::Round(Rounding::Floor) => &VRINTM,
            Op::Round(Rounding::Ceil) => &VRINTP,
            Op::Round(Rounding::TowardZero) => &VRINTZ,
            Op::Round(Rounding::TiesToEven) => &VRINTN,
            Op::FloatToFloat if ty == Type::F64 => &VCVT_WIDEN,
            Op::FloatToFloat => &VCVT_NARROW,
            Op::FromHalves => &VMOV_FROM_PAIR,
            Op::LowHalf | Op::HighHalf => {
                return Ok(self.halves_of(inputs[0])[usize::from(op == Op::HighHalf)]);
            }
            Op::FloatToSigned => return Ok(self.float_to_integer(&VCVT_TO_SIGNED, inputs[0])),
            Op::FloatToUnsigned => return Ok(self.float_to_integer(&VCVT_TO_UNSIGNED, inputs[0])),
            Op::SignedToFloat | Op::UnsignedToFloat => {
                let (opcode, is_signed) = match op {
                    Op::SignedToFloat => (&VCVT_FROM_SIGNED, true),
                    _ => (&VCVT_FROM_UNSIGNED, false),
                };
                let integer = self.extended(inputs[0], is_signed);
                let moved = self.move_to_vector(4, integer);
                return Ok(self.float(opcode, ty, &[moved], NONE));
            }
            _ => return Err(Error::unsupported(format!("the operation {op:?}"))),
        };
        let regs: SmallVec<[Reg; 2]> = inputs.iter().map(|&input| self.reg(input)).collect();
        let accumulator = accumulator.map_or(NONE, |node| self.reg(node));
        Ok(self.float(opcode, ty, &regs, accumulator))
    }

    /// One instruction moves both.
    fn halves_of(&mut self, double: NodeId) -> [Reg; 2] {
        let inputs = (double, double);
        if let (Some(low), Some(high)) =
            (self.offered(Op::LowHalf, inputs), self.offered(Op::HighHalf, inputs))
        {
            return [low, high];
        }
        let (src, low, high) = (self.reg(double), self.general(), self.general());
        self.emit(Inst::Table(VMOV_TO_PAIR.on(&[low, high, src])));
        self.offer(Op::LowHalf, inputs, low);
        self.offer(Op::HighHalf, inputs, high);
        [low, high]
    }

    pub(super) fn float_to_integer(&mut self, opcode: &'static Opcode, node: NodeId) -> Reg {
        let (x, bytes, dst) = (self.reg(node), self.graph.ty(node).bytes(), self.vector(4));
        self.operate_into(dst, opcode, &[x], |it| it.sized(bytes));
        self.move_to_general(4, dst)
    }

    pub(super) fn bitcast(&mut self, node: NodeId) -> Reg {
        let (graph, ty, input) = (self.graph, self.graph.ty(node), self.graph.input(node, 0));
        match graph.op(input) {
            Op::Load(align) if align.bytes() >= 4 && self.is_foldable_load(input) => {
                self.load_from(ty, graph.input(input, 1), align, false)
            }
            _ => {
                let src = self.reg(input);
                self.in_class(ty.is_int(), ty.bytes(), src)
            }
        }
    }

    pub(super) fn compare_floats(&mut self, cond: FloatCond, (a, b): (NodeId, NodeId)) -> Cond {
        let x = self.reg(a);
        let comparison = match self.graph.as_const(b) {
            Some(0) => VCMP_ZERO.on(&[x]),
            _ => VCMP.on(&[x, self.reg(b)]),
        };
        self.emit(Inst::Table(comparison.sized(self.graph.ty(a).bytes())));
        Cond::of_floats(cond).unwrap_or_else(|| {
            let is_less = self.choose(Cond::Mi, Operand::Imm(1), Operand::Imm(0));
            let differs = self.choose(Cond::Gt, Operand::Imm(1), is_less.into());
            self.alu_with_flags(AluOp::Sub, differs, Operand::Imm(0));
            if cond == FloatCond::ONe { Cond::Ne } else { Cond::Eq }
        })
    }
}
