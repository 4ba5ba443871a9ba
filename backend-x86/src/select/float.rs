//! Scalar floating point, in the lowest lane of a vector register. The other lanes are arbitrary.

use brine_backend_common::select::{Memory, Select};
use brine_middle::{FloatCond, NodeId, Op, Rounding, Type};

use super::Selector;
use crate::features::Feature;
use crate::inst::scalar_opcodes::{self as opcodes, Pair};
use crate::inst::{AluOp, Cond, Inst, Length, Opcode, RegMem, ShiftOp, Signedness, Size};
use crate::registers::{Reg, X86Reg};
use crate::{Error, Result};

/// Whether one condition code tells the outcome. Equality needs the parity flag too.
pub(super) fn has_one_flag(cond: FloatCond) -> bool {
    !matches!(cond, FloatCond::OEq | FloatCond::UNe)
}

/// The member of `pair` for 64-bit values if `ty` is one, and else the other.
pub(super) fn sized(pair: &'static Pair, ty: Type) -> &'static Opcode {
    &pair[usize::from(ty.bits() == 64)]
}

/// The immediate of `cmpss` for `cond`, and whether the operands must change places.
fn mask_predicate(cond: FloatCond) -> Option<(u8, bool)> {
    use FloatCond::*;
    let direct =
        |cond| [OEq, OLt, OLe, Unordered, UNe, UGe, UGt, Ordered].iter().position(|&c| c == cond);
    match direct(cond) {
        Some(predicate) => Some((predicate as u8, false)),
        None => Some((direct(cond.swapped())? as u8, true)),
    }
}

impl Selector<'_> {
    pub(super) fn float_operation(&mut self, node: NodeId) -> Result<Reg> {
        let graph = self.graph;
        let (op, ty) = (graph.op(node), graph.ty(node));
        let refusal =
            || Error::unsupported(format!("the operation {op:?} with a result of type {ty}"));
        let has_arithmetic = |&node: &NodeId| {
            let ty = graph.ty(node);
            ty.is_int() || ty == Type::F32 || ty == Type::F64
        };
        let inputs = graph.inputs(node);
        if !has_arithmetic(&node) || !inputs.iter().all(has_arithmetic) {
            return Err(refusal());
        }
        Ok(match op {
            Op::FAdd => self.arithmetic(&opcodes::ADD, self.foldable_last(graph.operands(node))),
            Op::FMul => self.arithmetic(&opcodes::MUL, self.foldable_last(graph.operands(node))),
            Op::FSub => self.arithmetic(&opcodes::SUB, graph.operands(node)),
            Op::FDiv => self.arithmetic(&opcodes::DIV, graph.operands(node)),
            Op::FMin => self.number_wins(&opcodes::MIN, graph.operands(node)),
            Op::FMax => self.number_wins(&opcodes::MAX, graph.operands(node)),
            Op::FNeg => self.with_mask(&opcodes::XORPS, inputs[0], ty.sign_bit()),
            Op::FAbs => self.with_mask(&opcodes::ANDPS, inputs[0], ty.sign_bit() - 1),
            Op::CopySign => {
                let magnitude = self.with_mask(&opcodes::ANDPS, inputs[0], ty.sign_bit() - 1);
                let sign = self.with_mask(&opcodes::ANDPS, inputs[1], ty.sign_bit());
                self.binary(&opcodes::ORPS, magnitude, sign)
            }
            Op::Sqrt => self.convert(sized(&opcodes::SQRT, ty), ty, inputs[0]),
            Op::FloatToFloat if ty == Type::F64 => self.convert(&opcodes::CVTSS2SD, ty, inputs[0]),
            Op::FloatToFloat => self.convert(&opcodes::CVTSD2SS, ty, inputs[0]),
            Op::Round(rounding) => self.round(node, rounding),
            Op::MulAdd => self.fused_multiply_add(node),
            Op::FloatToSigned => self.float_to_integer(node, Signedness::Signed),
            Op::FloatToUnsigned => self.float_to_integer(node, Signedness::Unsigned),
            Op::SignedToFloat => {
                let size = self.size(inputs[0]).widened();
                let x = self.sign_extended(inputs[0], size);
                self.signed_to_float(ty, size, x)
            }
            Op::UnsignedToFloat => self.unsigned_to_float(ty, inputs[0]),
            _ => return Err(refusal()),
        })
    }

    pub(super) fn float_constant(&mut self, ty: Type, bits: u64) -> Reg {
        if bits == 0 {
            let dst = self.register_for(ty);
            self.emit(Inst::ZeroVector { dst });
            return dst;
        }
        let dst = self.register_for(ty);
        let address = self.pooled(&u128::from(bits).to_le_bytes()[..dst.bytes() as usize]);
        self.load_vector(dst, address)
    }

    fn float_operand(&mut self, node: NodeId) -> RegMem {
        match self.graph.as_const(node) {
            Some(bits @ 1..) => {
                self.pooled(&bits.to_le_bytes()[..self.graph.ty(node).bytes() as usize]).into()
            }
            _ => self.reg_mem(node),
        }
    }

    fn arithmetic(&mut self, pair: &'static Pair, (a, b): (NodeId, NodeId)) -> Reg {
        let (first, rm) = (self.reg(a), self.float_operand(b));
        self.binary(sized(pair, self.graph.ty(a)), first, rm)
    }

    fn convert(&mut self, opcode: &'static Opcode, to: Type, input: NodeId) -> Reg {
        let (dst, src) = (self.register_for(to), self.reg(input));
        self.unary(opcode, dst, src)
    }

    fn with_mask(&mut self, opcode: &'static Opcode, node: NodeId, mask: u64) -> Reg {
        let (first, mask) = (self.reg(node), self.pooled(&u128::from(mask).to_le_bytes()));
        self.binary(opcode, first, mask)
    }

    /// The hardware's minimum and maximum return their second operand if either is a NaN.
    fn number_wins(&mut self, pair: &'static Pair, (a, b): (NodeId, NodeId)) -> Reg {
        let ty = self.graph.ty(a);
        for (other, number) in [(a, b), (b, a)] {
            if is_never_nan(self.graph, number, 8) {
                return self.arithmetic(pair, (other, number));
            }
        }
        let (a, b) = (self.reg(a), self.reg(b));
        let unless_a_is_nan = self.binary(sized(pair, ty), b, a);
        let (unordered, _) = mask_predicate(FloatCond::Unordered).expect("the hardware has it");
        let a_is_nan = self.compare_to_mask(ty, unordered, a, a.into());
        self.blend(a_is_nan, b, unless_a_is_nan)
    }

    fn compare_to_mask(&mut self, ty: Type, predicate: u8, first: Reg, rm: RegMem) -> Reg {
        let dst = self.register_for(ty);
        let inst = self.table(sized(&opcodes::COMPARE_MASK, ty), Length::L128, rm);
        self.emit(Inst::Table(inst.dst(dst).first(first).immediate(predicate)));
        dst
    }

    /// All ones or zero for the FCmp `node`, if one instruction can tell.
    fn comparison_mask(&mut self, node: NodeId) -> Option<Reg> {
        let Op::FCmp(cond) = self.graph.op(node) else { return None };
        let (predicate, is_swapped) = mask_predicate(cond)?;
        let (a, b) = self.graph.operands(node);
        let (a, b) = if is_swapped { (b, a) } else { (a, b) };
        let (first, rm) = (self.reg(a), self.float_operand(b));
        Some(self.compare_to_mask(self.graph.ty(a), predicate, first, rm))
    }

    fn blend(&mut self, mask: Reg, if_set: Reg, if_clear: Reg) -> Reg {
        let set = self.binary(&opcodes::ANDPS, if_set, mask);
        let clear = self.binary(&opcodes::ANDNPS, mask, if_clear);
        self.binary(&opcodes::ORPS, set, clear)
    }

    /// The value of an FCmp that has no single flag.
    pub(super) fn float_equality(&mut self, node: NodeId) -> Reg {
        let mask = self.comparison_mask(node).expect("the hardware has equality");
        let bits = self.move_to_general(4, mask);
        self.lowest_bit(bits)
    }

    /// Sets the flags for the FCmp `node`. For equality, the condition ignores the parity flag.
    pub(super) fn compare_floats(&mut self, node: NodeId) -> Cond {
        use FloatCond::*;
        let Op::FCmp(cond) = self.graph.op(node) else { unreachable!("not a comparison") };
        let (a, b) = self.graph.operands(node);
        // A NaN sets the zero, parity and carry flags, and so looks like "below or equal".
        let (cond, a, b) = match cond {
            OLt | OLe | UGt | UGe => (cond.swapped(), b, a),
            _ => (cond, a, b),
        };
        let (first, rm) = (self.reg(a), self.float_operand(b));
        let inst = self.table(sized(&opcodes::COMPARE, self.graph.ty(a)), Length::L128, rm);
        self.emit(Inst::Table(inst.first(first)));
        match cond {
            OGt | OLt => Cond::Above,
            OGe | OLe => Cond::AboveOrEqual,
            ULt | UGt => Cond::Below,
            ULe | UGe => Cond::BelowOrEqual,
            OEq | UEq => Cond::Equal,
            ONe | UNe => Cond::NotEqual,
            Ordered => Cond::NoParity,
            Unordered => Cond::Parity,
        }
    }

    pub(super) fn select_float(&mut self, node: NodeId) -> Reg {
        let graph = self.graph;
        let (condition, x, y) = (graph.input(node, 0), graph.input(node, 1), graph.input(node, 2));
        if let Op::FCmp(cond) = graph.op(condition)
            && graph.ty(graph.input(condition, 0)) == graph.ty(node)
        {
            let compared = graph.operands(condition);
            for (cond, chosen) in [(cond, (x, y)), (cond.negated(), (y, x))] {
                let is_reversed = compared == (chosen.1, chosen.0);
                match if is_reversed { cond.swapped() } else { cond } {
                    _ if !is_reversed && compared != chosen => {}
                    FloatCond::OLt => return self.arithmetic(&opcodes::MIN, chosen),
                    FloatCond::OGt => return self.arithmetic(&opcodes::MAX, chosen),
                    _ => {}
                }
            }
            if let Some(mask) = self.comparison_mask(condition) {
                let (x, y) = (self.reg(x), self.reg(y));
                return self.blend(mask, x, y);
            }
        }
        let (if_true, if_false) = (self.reg(x), self.reg(y));
        let cond = self.flags(condition);
        self.select_vector(cond, if_true, if_false)
    }

    /// Chooses between two vector registers by the flags.
    pub fn select_vector(&mut self, cond: Cond, if_true: Reg, if_false: Reg) -> Reg {
        let dst = self.vector(if_true.bytes());
        let length = Length::holding(dst.bytes());
        self.emit(Inst::SelectVector { cond, length, dst, if_true, if_false });
        dst
    }

    fn round(&mut self, node: NodeId, rounding: Rounding) -> Reg {
        let ty = self.graph.ty(node);
        let mode = match rounding {
            Rounding::TiesToEven => 0,
            Rounding::Floor => 1,
            Rounding::Ceil => 2,
            Rounding::TowardZero => 3,
        };
        const SUPPRESS_INEXACT: u8 = 8;
        let (dst, src) = (self.register_for(ty), self.reg(self.graph.input(node, 0)));
        let inst = self.table(sized(&opcodes::ROUND, ty), Length::L128, src);
        self.emit(Inst::Table(inst.dst(dst).immediate(mode | SUPPRESS_INEXACT)));
        dst
    }

    fn fused_multiply_add(&mut self, node: NodeId) -> Reg {
        let (graph, ty) = (self.graph, self.graph.ty(node));
        let (a, b) = (self.reg(graph.input(node, 0)), self.reg(graph.input(node, 1)));
        let (dst, addend) = (self.register_for(ty), self.float_operand(graph.input(node, 2)));
        let inst = self.table(sized(&opcodes::FMADD213, ty), Length::L128, addend);
        self.emit(Inst::Table(inst.dst(dst).first(a).second(b)));
        dst
    }

    fn float_to_integer(&mut self, node: NodeId, signedness: Signedness) -> Reg {
        let input = self.graph.input(node, 0);
        let (from, to) = (self.graph.ty(input), self.graph.ty(node));
        let pair = if from == Type::F64 { &opcodes::CVTTSD2SI } else { &opcodes::CVTTSS2SI };
        let is_unsigned = signedness == Signedness::Unsigned;
        let opcode = &pair[usize::from(to == Type::I64 || (to == Type::I32 && is_unsigned))];
        let (dst, x) = (self.general(), self.reg(input));
        let direct = self.unary(opcode, dst, x);
        if to == Type::I1 {
            return self.lowest_bit(direct);
        }
        if to != Type::I64 || !is_unsigned {
            return direct;
        }
        // From 2^63 up the conversion gives the top bit alone, and the rest is that of `x - 2^63`.
        let limit = match from {
            Type::F64 => self.pooled(&((1u64 << 63) as f64).to_le_bytes()),
            _ => self.pooled(&((1u64 << 63) as f32).to_le_bytes()),
        };
        let (dst, excess) = (self.general(), self.binary(sized(&opcodes::SUB, from), x, limit));
        let excess = self.unary(opcode, dst, excess);
        let is_large = self.shift(ShiftOp::Sar, Size::B64, direct, 63);
        let rest = self.alu(AluOp::And, Size::B64, excess, is_large);
        self.alu(AluOp::Or, Size::B64, direct, rest)
    }

    fn signed_to_float(&mut self, ty: Type, size: Size, x: Reg) -> Reg {
        let pair = if ty == Type::F64 { &opcodes::CVTSI2SD } else { &opcodes::CVTSI2SS };
        let dst = self.register_for(ty);
        self.unary(&pair[usize::from(size == Size::B64)], dst, x)
    }

    fn unsigned_to_float(&mut self, ty: Type, input: NodeId) -> Reg {
        const SIZE: Size = Size::B64;
        let x = self.zero_extended(input);
        if self.significant_bits(x) < 64 {
            return self.signed_to_float(ty, SIZE, x);
        }
        let (dst, temporary) = (self.register_for(ty), self.general());
        let (is_double, has_avx) = (ty == Type::F64, self.has(Feature::Avx));
        self.emit(Inst::UnsignedToFloat { is_double, has_avx, dst, src: x, temporary });
        dst
    }

    pub(super) fn bitcast(&mut self, node: NodeId) -> Reg {
        let (input, ty) = (self.graph.input(node, 0), self.graph.ty(node));
        if let Some(address) = self.foldable_load(input) {
            return self.load(ty, address);
        }
        let src = self.reg(input);
        self.in_class(ty.is_int(), ty.bytes(), src)
    }
}

/// A minimum or a maximum is a number if either operand is.
fn is_never_nan(graph: &brine_middle::Graph, node: NodeId, depth: u32) -> bool {
    match graph.op(node) {
        Op::Const(bits) if graph.ty(node) == Type::F32 => !f32::from_bits(bits as u32).is_nan(),
        Op::Const(bits) => !f64::from_bits(bits).is_nan(),
        Op::SignedToFloat | Op::UnsignedToFloat => true,
        Op::FMin | Op::FMax if depth > 0 => {
            graph.inputs(node).iter().any(|&input| is_never_nan(graph, input, depth - 1))
        }
        _ => false,
    }
}
