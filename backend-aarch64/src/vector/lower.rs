//! Chooses instructions for single operations on whole registers.

use brine_middle::{Cond, FloatCond, Lowering, NodeId, Op, Reduction, Rounding, Type};

use super::{Neon, Vendor};
use crate::inst::Opcode;
use crate::inst::opcodes::*;
use crate::select::may_signal;

/// One instruction for an old node that would otherwise take several.
pub fn combine(l: &mut Lowering, node: NodeId) -> Option<NodeId> {
    let Op::Reduce(reduction) = l.old.op(node) else { return None };
    let old = l.old.input(node, 0);
    let opcode = match reduction {
        _ if !matches!(l.old.ty(old).lane_bits(), 8..=32) => return None,
        Reduction::Add => &ADDV,
        Reduction::UMin => &UMINV,
        Reduction::UMax => &UMAXV,
        Reduction::SMin => &SMINV,
        Reduction::SMax => &SMAXV,
        _ => return None,
    };
    let x = l.copy_of(old);
    let reduced = l.emit(opcode, l.ty(x), &[x]);
    Some(l.extract(reduced, 0))
}

pub fn lower(l: &mut Lowering, op: Op, ty: Type, inputs: &[NodeId]) -> Option<NodeId> {
    use Op::*;
    let from = l.ty(inputs[0]);
    let lane_of = |l: &Lowering, index| l.as_const(index).expect("a constant index") as usize;
    Some(match (op, inputs) {
        (Vector, _) => {
            let mut vector = l.b.undef(ty);
            for (lane, &scalar) in inputs.iter().enumerate() {
                vector = insert(l, vector, scalar, lane);
            }
            vector
        }
        (Splat, &[x]) => match as_lane(l, x) {
            Some((vector, lane)) => l.emit_with(&DUP, ty, &[vector], lane),
            None => l.emit_with(&DUP_GENERAL, ty, &[x], 0),
        },
        (Insert, &[vector, scalar, index]) => insert(l, vector, scalar, lane_of(l, index)),
        (Extract, &[vector, index]) => match lane_of(l, index) {
            0 if ty.is_float() => l.cast(vector, ty),
            lane if ty.is_float() => l.emit_with(&DUP_SCALAR, ty, &[vector], lane),
            lane => {
                l.emit_with(if ty.bits() == 64 { &UMOV_X } else { &UMOV_W }, ty, &[vector], lane)
            }
        },
        (MaskToBits, &[mask]) => mask_to_bits(l, mask, ty),
        (Select, _) => l.emit(&BSL, ty, inputs),
        _ if from.lane().is_float() || ty.lane().is_float() => floats(l, op, ty, inputs)?,
        (Cmp(cond), &[a, b]) => compare(l, cond, a, b),
        (Shl | LShr | AShr, &[x, amount]) => shift(l, op, x, amount),
        (RotateLeft, &[x, amount]) => {
            let bits = ty.lane_bits() as usize;
            let count =
                Some(l.as_splat_const(amount)? as usize % bits).filter(|&count| count > 0)?;
            let shifted = l.emit_with(&SHL, ty, &[x], count);
            l.emit_with(&SRI, ty, &[shifted, x], bits - count)
        }
        (ZExt | SExt, &[x]) => widen(l, op, ty, x),
        (Trunc, &[x]) => narrow(l, ty, x),
        (CountOnes, &[x]) => {
            let mut counts = l.emit(&CNT, Type::I8.filling(16), &[x]);
            while l.ty(counts) != ty {
                counts = l.emit(&UADDLP, with_lane_bits(2 * l.ty(counts).lane_bits()), &[counts]);
            }
            counts
        }
        (UMulHigh | SMulHigh, _) if ty.lane_bits() < 64 => {
            let opcode = if op == UMulHigh { &UMULL } else { &SMULL };
            let halves = [super::Vendor::Low(opcode), opcode.into()].map(|half| {
                let products = l.emit(half, with_lane_bits(2 * ty.lane_bits()), inputs);
                l.b.bitcast(products, ty)
            });
            l.emit(&UZP2, ty, &halves)
        }
        (Xor, &[x, ones]) if l.as_splat_const(ones) == Some(ty.mask()) => l.emit(&NOT, ty, &[x]),
        _ => fused(l, op, ty, inputs)
            .or_else(|| Some(l.emit(integer_opcode(op, ty)?, ty, inputs)))?,
    })
}

/// The register type with integer lanes of this width.
fn with_lane_bits(bits: u32) -> Type {
    Type::int(bits).expect("a lane is as wide as some integer").filling(16)
}

fn integer_opcode(op: Op, ty: Type) -> Option<&'static Opcode> {
    use Op::*;
    Some(match op {
        Add => &ADD,
        Sub => &SUB,
        And => &AND,
        Or => &ORR,
        Xor => &EOR,
        Abs => &ABS,
        UAddSat => &UQADD,
        SAddSat => &SQADD,
        USubSat => &UQSUB,
        SSubSat => &SQSUB,
        _ if ty.lane_bits() == 64 => return None,
        Mul => &MUL,
        UMin => &UMIN,
        UMax => &UMAX,
        SMin => &SMIN,
        SMax => &SMAX,
        LeadingZeros => &CLZ_V,
        _ => return None,
    })
}

/// One instruction for a commutative operation and what made its inputs.
fn fused(l: &mut Lowering, op: Op, ty: Type, inputs: &[NodeId]) -> Option<NodeId> {
    let &[a, b] = inputs else { return None };
    // Lanes matter to all but logic, so the input must not have been cast.
    let whole = |l: &Lowering, x, what: Vendor| {
        Some(l.inputs_of(x, what).filter(|_| l.without_bitcast(x) == x)?.to_vec())
    };
    if op == Op::Mul {
        for (widens, multiplies) in [(&USHLL, &UMULL), (&SSHLL, &SMULL)] {
            for half in [Vendor::Low, Vendor::Instruction] {
                if let (Some(a), Some(b)) = (whole(l, a, half(widens)), whole(l, b, half(widens))) {
                    return Some(l.emit(half(multiplies), ty, &[a[0], b[0]]));
                }
            }
        }
    }
    [(a, b), (b, a)].into_iter().find_map(|(x, y)| {
        let (opcode, rest) = match op {
            Op::And => (&BIC, l.inputs_of(y, &NOT)?.to_vec()),
            Op::Or => (&ORN, l.inputs_of(y, &NOT)?.to_vec()),
            Op::Add => match whole(l, y, (&MUL).into()) {
                Some(factors) => (&MLA, factors),
                None => (&USRA, whole(l, y, (&USHR).into())?),
            },
            _ => return None,
        };
        Some(l.emit(opcode, ty, &[&[x], &rest[..]].concat()))
    })
}

/// The register and the lane that hold a scalar, unless it is only in a general register.
fn as_lane(l: &mut Lowering, scalar: NodeId) -> Option<(NodeId, usize)> {
    let ty = l.ty(scalar);
    let is_extracted = |opcode| Vendor::of(l.op(scalar)) == Some(Vendor::Instruction(opcode));
    if [&UMOV_W, &UMOV_X, &DUP_SCALAR].into_iter().any(is_extracted) {
        return Some((l.input(scalar, 0), l.as_const(l.input(scalar, 1))? as usize));
    }
    ty.is_float().then(|| (l.cast(scalar, ty.filling(16)), 0))
}

fn insert(l: &mut Lowering, vector: NodeId, scalar: NodeId, lane: usize) -> NodeId {
    let (ty, is_first) = (
        l.ty(vector),
        l.op(l.without_bitcast(vector)) == Op::Undef
            || l.as_const_lanes(vector).is_some_and(|lanes| lanes.iter().all(Option::is_none)),
    );
    match as_lane(l, scalar) {
        _ if l.op(scalar) == Op::Undef => vector,
        Some((source, at)) if is_first && at == lane => l.b.bitcast(source, ty),
        Some((source, at)) => l.emit_with(&INS, ty, &[vector, source], at << 4 | lane),
        None if is_first => l.emit_with(&DUP_GENERAL, ty, &[scalar], 0),
        None => l.emit_with(&INS_GENERAL, ty, &[vector, scalar], lane),
    }
}

/// Leaves each lane the one bit that it stands for, and adds the lanes up.
fn mask_to_bits(l: &mut Lowering, mask: NodeId, ty: Type) -> NodeId {
    let mask = l.as_integers(mask);
    let (vector, lanes) = (l.ty(mask), l.ty(mask).lanes());
    let weights: Vec<_> = (0..lanes).map(|lane| Some(1 << (lane % 8))).collect();
    let (signs, weights) = (l.is_negative(mask), l.b.constant_lanes(vector, &weights));
    let mut bits = l.binary(Op::And, signs, weights);
    if lanes == 16 {
        let upper = l.emit_with(&EXT, vector, &[bits, bits], 8);
        bits = l.emit(&ZIP1, vector, &[bits, upper]);
        bits = l.as_lanes(bits, Type::I16);
    }
    let sum = if lanes == 2 {
        l.emit(&ADDP, vector, &[bits, bits])
    } else {
        l.emit(&ADDV, l.ty(bits), &[bits])
    };
    let sum = l.extract(sum, 0);
    l.b.resize(sum, ty)
}

fn compare(l: &mut Lowering, cond: Cond, a: NodeId, b: NodeId) -> NodeId {
    let (ty, is_zero) = (l.ty(a), l.as_splat_const(b) == Some(0));
    let opcode = match cond {
        Cond::Eq if is_zero => return l.emit(&CMEQ_ZERO, ty, &[a]),
        Cond::SLt if is_zero => return l.emit(&CMLT_ZERO, ty, &[a]),
        Cond::Ne if is_zero => return l.emit(&CMTST, ty, &[a, a]),
        Cond::Ne => {
            let equal = compare(l, Cond::Eq, a, b);
            return l.not(equal);
        }
        Cond::Eq => &CMEQ,
        Cond::UGt => &CMHI,
        Cond::UGe => &CMHS,
        Cond::SGt => &CMGT,
        Cond::SGe => &CMGE,
        _ => return compare(l, cond.swapped(), b, a),
    };
    l.emit(opcode, ty, &[a, b])
}

/// A shift by a register goes left, or right for a negative amount.
fn shift(l: &mut Lowering, op: Op, x: NodeId, amount: NodeId) -> NodeId {
    let ty = l.ty(x);
    let (by_constant, by_register) = match op {
        Op::Shl => (&SHL, &USHL),
        Op::LShr => (&USHR, &USHL),
        _ => (&SSHR, &SSHL),
    };
    match l.as_splat_const(amount).map(|count| count as usize % ty.lane_bits() as usize) {
        Some(0) => x,
        Some(count) => l.emit_with(by_constant, ty, &[x], count),
        None => {
            let amount = if op == Op::Shl { amount } else { l.emit(&NEG, ty, &[amount]) };
            l.emit(by_register, ty, &[x, amount])
        }
    }
}

fn widen(l: &mut Lowering, op: Op, ty: Type, mut x: NodeId) -> NodeId {
    let opcode = if op == Op::ZExt { &USHLL } else { &SSHLL };
    while l.ty(x) != ty {
        let narrow = l.ty(x);
        let (half, source) = match l.inputs_of(x, &EXT) {
            Some(&[whole, _, start]) if l.as_const(start) == Some(8) => {
                (Vendor::Instruction(opcode), l.b.bitcast(whole, narrow))
            }
            _ => (Vendor::Low(opcode), x),
        };
        x = l.emit_with(half, with_lane_bits(2 * narrow.lane_bits()), &[source], 0);
    }
    x
}

fn narrow(l: &mut Lowering, ty: Type, mut x: NodeId) -> NodeId {
    while l.ty(x) != ty {
        let half = with_lane_bits(l.ty(x).lane_bits() / 2);
        x = match l.inputs_of(x, &USHR).filter(|_| l.without_bitcast(x) == x) {
            Some(&[wide, count]) if l.as_const(count) <= Some(half.lane_bits().into()) => {
                l.emit(Vendor::Low(&SHRN), half, &[wide, count])
            }
            _ => l.emit(Vendor::Low(&XTN), half, &[x]),
        };
    }
    x
}

fn floats(l: &mut Lowering, op: Op, ty: Type, inputs: &[NodeId]) -> Option<NodeId> {
    use Op::*;
    let from = l.ty(inputs[0]);
    if from.lane_bits().min(ty.lane_bits()) < 32 {
        return None;
    }
    let opcode = match (op, inputs) {
        (FCmp(cond), &[a, b]) => return Some(compare_floats(l, cond, ty, a, b)),
        (MulAdd, &[a, b, addend]) => return Some(l.emit(&FMLA, ty, &[addend, a, b])),
        (FloatToFloat, _) if ty.lane() == Type::F64 => &FCVTL,
        (FloatToFloat, _) => &FCVTN,
        _ if from.lane_bits() != ty.lane_bits() => return None,
        (FAdd, _) => &FADD_V,
        (FSub, _) => &FSUB_V,
        (FMul, _) => &FMUL_V,
        (FDiv, _) => &FDIV_V,
        (FMin | FMax, &[a, b]) => {
            let opcode = if op == FMin { &FMINNM_V } else { &FMAXNM_V };
            let quiet =
                [a, b].map(|x| if may_signal(l.b, x) { l.emit(opcode, ty, &[x, x]) } else { x });
            return Some(l.emit(opcode, ty, &quiet));
        }
        (FNeg, _) => &FNEG_V,
        (FAbs, _) => &FABS_V,
        (Sqrt, _) => &FSQRT_V,
        (Round(Rounding::Floor), _) => &FRINTM_V,
        (Round(Rounding::Ceil), _) => &FRINTP_V,
        (Round(Rounding::TowardZero), _) => &FRINTZ_V,
        (Round(Rounding::TiesToEven), _) => &FRINTN_V,
        (FloatToSigned, _) => &FCVTZS,
        (FloatToUnsigned, _) => &FCVTZU,
        (SignedToFloat, _) => &SCVTF,
        (UnsignedToFloat, _) => &UCVTF,
        _ => return None,
    };
    Some(l.emit(opcode, ty, inputs))
}

fn compare_floats(l: &mut Lowering, cond: FloatCond, ty: Type, a: NodeId, b: NodeId) -> NodeId {
    use FloatCond::*;
    match cond {
        OEq => l.emit(&FCMEQ, ty, &[a, b]),
        OGt => l.emit(&FCMGT, ty, &[a, b]),
        OGe => l.emit(&FCMGE, ty, &[a, b]),
        OLt | OLe => compare_floats(l, cond.swapped(), ty, b, a),
        ONe | Ordered => {
            let [less, other] = [OLt, if cond == ONe { OGt } else { OGe }]
                .map(|cond| compare_floats(l, cond, ty, a, b));
            l.binary(Op::Or, less, other)
        }
        _ => {
            let opposite = compare_floats(l, cond.negated(), ty, a, b);
            l.not(opposite)
        }
    }
}
