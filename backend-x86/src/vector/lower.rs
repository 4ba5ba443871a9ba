//! Chooses instructions for one operation on registers.

use brine_middle::builder::LaneBits;
use brine_middle::{Cond, FloatCond, Lowering, NodeId, Op, Rounding, Type};

use super::instructions::Instruction::{self, *};
use super::{Emit, inputs_of, lanes};
use crate::features::Feature;

pub fn lower(l: &mut Lowering, op: Op, ty: Type, inputs: &[NodeId]) -> Option<NodeId> {
    use Op::*;
    let is_narrow = ty.bytes() <= 16 && l.ty(inputs[0]).bytes() <= 16;
    match (op, inputs) {
        (Vector, _) if is_narrow => lanes::vector(l, ty, inputs),
        (Extract, &[x, index]) if is_narrow => lanes::extract(l, x, l.as_const(index)? as usize),
        (Insert, &[x, scalar, index]) if is_narrow => {
            lanes::insert(l, x, scalar, l.as_const(index)? as usize)
        }
        (And | Or | Xor, &[a, b]) => logic(l, op, a, b),
        (Shl | LShr | AShr, &[x, by]) => shift(l, op, x, by),
        (RotateLeft, &[x, by]) => rotate(l, x, by),
        (FunnelLeft, &[high, low, by]) if high == low => rotate(l, high, by),
        (FunnelRight, &[high, low, by]) if high == low => {
            let zero = l.like(by, 0);
            let opposite = l.binary(Sub, zero, by);
            rotate(l, high, opposite)
        }
        (Mul, &[a, b]) if ty.lane_bits() >= 32 => multiply(l, a, b),
        (UMin | UMax, &[a, b]) if ty.lane() == Type::I16 && !l.has(Feature::Sse41) => {
            let excess = l.binary(USubSat, a, b);
            Some(if op == UMin { l.binary(Sub, a, excess) } else { l.binary(Add, b, excess) })
        }
        (Cmp(cond), &[a, b]) => compare(l, cond, a, b),
        (FCmp(cond), &[a, b]) => compare_floats(l, cond, ty, a, b),
        (Select, &[mask, a, b]) => float_extreme(l, mask, a, b).or_else(|| blend(l, mask, a, b)),
        (CountOnes, &[x]) => count_ones(l, x),
        (LeadingZeros, &[x]) if ty.lane() == Type::I32 => {
            l.emit(vplzcntd, ty, inputs).or_else(|| Some(leading_zeros(l, x)))
        }
        (MaskToBits, &[mask]) => sign_bits(l, ty, mask),
        (MulAdd, &[a, b, c]) => multiply_add(l, a, b, c),
        (FMin | FMax, &[a, b]) => {
            // The instruction gives its second operand if either is a NaN.
            let instruction =
                by_precision(if op == FMin { [minps, minpd] } else { [maxps, maxpd] }, ty)?;
            let is_number = |bits: u64| match ty.lane() {
                Type::F32 => !f32::from_bits(bits as u32).is_nan(),
                _ => !f64::from_bits(bits).is_nan(),
            };
            if l.as_splat_const(b).is_some_and(is_number) {
                return l.emit(instruction, ty, &[a, b]);
            }
            let plain = l.emit(instruction, ty, &[b, a])?;
            let is_nan = l.node(FCmp(FloatCond::Unordered), ty.with_integer_lanes(), &[a, a]);
            Some(l.select(is_nan, b, plain))
        }
        (Round(rounding), _) => {
            let pair =
                if ty.bytes() == 64 { [vrndscaleps, vrndscalepd] } else { [roundps, roundpd] };
            let modes =
                [Rounding::TiesToEven, Rounding::Floor, Rounding::Ceil, Rounding::TowardZero];
            let quietly = 8;
            l.emit_with(
                by_precision(pair, ty)?,
                ty,
                inputs,
                quietly | modes.iter().position(|&mode| mode == rounding)?,
            )
        }
        (Trunc, &[x])
            if is_narrow && l.ty(x).lane_bits() > 2 * ty.lane_bits() && !l.has(Feature::Ssse3) =>
        {
            let halved = l.node(Trunc, Type::int(l.ty(x).lane_bits() / 2)?.filling(16), &[x]);
            Some(l.node(Trunc, ty, &[halved]))
        }
        _ => l.emit(
            conversion(op, l.ty(inputs[0]).lane(), ty.lane()).or_else(|| direct(op, ty))?,
            ty,
            inputs,
        ),
    }
}

/// Chooses among instructions for the widest lanes, the last being for 64 bits.
pub fn by_wide_lanes(instructions: &[Instruction], ty: Type) -> Option<Instruction> {
    instructions.iter().rev().nth(6usize.checked_sub(ty.lane_bits().ilog2() as usize)?).copied()
}

/// Chooses among instructions for lanes of 8 bits, 16 bits and so on.
pub fn by_lanes(instructions: &[Instruction], ty: Type) -> Option<Instruction> {
    instructions.get((ty.lane_bits().ilog2() as usize).checked_sub(3)?).copied()
}

pub fn by_precision(pair: [Instruction; 2], ty: Type) -> Option<Instruction> {
    [Type::F32, Type::F64].iter().position(|&lane| lane == ty.lane()).map(|position| pair[position])
}

/// The instruction that is just this operation, on some processor.
fn direct(op: Op, ty: Type) -> Option<Instruction> {
    match op {
        Op::Add => by_lanes(&[paddb, paddw, paddd, paddq], ty),
        Op::Sub => by_lanes(&[psubb, psubw, psubd, psubq], ty),
        Op::UAddSat => by_lanes(&[paddusb, paddusw], ty),
        Op::SAddSat => by_lanes(&[paddsb, paddsw], ty),
        Op::USubSat => by_lanes(&[psubusb, psubusw], ty),
        Op::SSubSat => by_lanes(&[psubsb, psubsw], ty),
        Op::UMin => by_lanes(&[pminub, pminuw, pminud, vpminuq], ty),
        Op::UMax => by_lanes(&[pmaxub, pmaxuw, pmaxud, vpmaxuq], ty),
        Op::SMin => by_lanes(&[pminsb, pminsw, pminsd, vpminsq], ty),
        Op::SMax => by_lanes(&[pmaxsb, pmaxsw, pmaxsd, vpmaxsq], ty),
        Op::Abs => by_lanes(&[pabsb, pabsw, pabsd, vpabsq], ty),
        Op::LeadingZeros => by_wide_lanes(&[vplzcntd, vplzcntq], ty),
        Op::Mul if ty.lane() == Type::I16 => Some(pmullw),
        Op::UMulHigh if ty.lane() == Type::I16 => Some(pmulhuw),
        Op::SMulHigh if ty.lane() == Type::I16 => Some(pmulhw),
        Op::FAdd => by_precision([addps, addpd], ty),
        Op::FSub => by_precision([subps, subpd], ty),
        Op::FMul => by_precision([mulps, mulpd], ty),
        Op::FDiv => by_precision([divps, divpd], ty),
        Op::Sqrt => by_precision([sqrtps, sqrtpd], ty),
        _ => None,
    }
}

fn conversion(op: Op, from: Type, to: Type) -> Option<Instruction> {
    use Op::*;
    let (signed, unsigned) = match (op, from.bits(), to.bits()) {
        (SExt | ZExt, 8, 16) => (pmovsxbw, pmovzxbw),
        (SExt | ZExt, 8, 32) => (pmovsxbd, pmovzxbd),
        (SExt | ZExt, 8, 64) => (pmovsxbq, pmovzxbq),
        (SExt | ZExt, 16, 32) => (pmovsxwd, pmovzxwd),
        (SExt | ZExt, 16, 64) => (pmovsxwq, pmovzxwq),
        (SExt | ZExt, 32, 64) => (pmovsxdq, pmovzxdq),
        (SignedToFloat | UnsignedToFloat, 32, 32) => (cvtdq2ps, vcvtudq2ps),
        (SignedToFloat | UnsignedToFloat, 32, 64) => (cvtdq2pd, vcvtudq2pd),
        (SignedToFloat | UnsignedToFloat, 64, 64) => (vcvtqq2pd, vcvtuqq2pd),
        (FloatToSigned | FloatToUnsigned, 32, 32) => (cvttps2dq, vcvttps2udq),
        (FloatToSigned | FloatToUnsigned, 64, 32) => (cvttpd2dq, vcvttpd2udq),
        (FloatToSigned | FloatToUnsigned, 32, 64) => (vcvttps2qq, vcvttps2uqq),
        (FloatToSigned | FloatToUnsigned, 64, 64) => (vcvttpd2qq, vcvttpd2uqq),
        (FloatToFloat, 32, 64) => return Some(cvtps2pd),
        (FloatToFloat, 64, 32) => return Some(cvtpd2ps),
        (Trunc, 16, 8) => return Some(vpmovwb),
        (Trunc, 32, 8) => return Some(vpmovdb),
        (Trunc, 32, 16) => return Some(vpmovdw),
        (Trunc, 64, 8) => return Some(vpmovqb),
        (Trunc, 64, 16) => return Some(vpmovqw),
        (Trunc, 64, 32) => return Some(vpmovqd),
        _ => return None,
    };
    Some(if matches!(op, SExt | SignedToFloat | FloatToSigned) { signed } else { unsigned })
}

/// Matches `x` combined with these bits in each lane of its type, by one of these instructions.
fn as_combined_with(
    l: &mut Lowering,
    x: NodeId,
    among: &[Instruction],
    bits: u64,
) -> Option<NodeId> {
    let &[a, b] = inputs_of(l, x, among)? else { return None };
    let (inner, constant) = if l.is_constant(a) { (b, a) } else { (a, b) };
    let ty = l.ty(x);
    let constant = l.is_constant(constant).then(|| l.b.bitcast(constant, ty))?;
    (l.as_splat_const(constant) == Some(bits & ty.mask())).then(|| l.b.bitcast(inner, ty))
}

fn as_complement(l: &mut Lowering, x: NodeId) -> Option<NodeId> {
    as_combined_with(l, x, &[pxor, xorps], u64::MAX)
}

/// Whether `x` was made by an instruction for floats.
fn is_float_data(l: &Lowering, x: NodeId) -> bool {
    l.ty(l.without_bitcast(x)).lane().is_float()
        || inputs_of(l, x, &[andps, andnps, orps, xorps, cmpps, cmppd]).is_some()
}

fn logic(l: &mut Lowering, op: Op, a: NodeId, b: NodeId) -> Option<NodeId> {
    let ty = l.ty(a);
    let is_float = is_float_data(l, a) || is_float_data(l, b);
    let (pair, inputs) = match op {
        Op::And => match (as_complement(l, a), as_complement(l, b)) {
            (Some(inverse), _) => ([pandn, andnps], [inverse, b]),
            (_, Some(inverse)) => ([pandn, andnps], [inverse, a]),
            _ => ([pand, andps], [a, b]),
        },
        Op::Or => ([por, orps], [a, b]),
        _ => match as_complement(l, a) {
            Some(inverse) if l.as_splat_const(b) == Some(ty.mask()) => return Some(inverse),
            _ => ([pxor, xorps], [a, b]),
        },
    };
    l.emit(l.in_domain(is_float, ty, pair), ty, &inputs)
}

/// The instruction that shifts each lane by its own amount, and takes large amounts literally.
pub fn lane_shift(op: Op, ty: Type) -> Option<Instruction> {
    match op {
        Op::Shl => by_wide_lanes(&[vpsllvw, vpsllvd, vpsllvq], ty),
        Op::LShr => by_wide_lanes(&[vpsrlvw, vpsrlvd, vpsrlvq], ty),
        Op::AShr => by_wide_lanes(&[vpsravw, vpsravd, vpsravq], ty),
        _ => None,
    }
}

fn shift(l: &mut Lowering, op: Op, x: NodeId, by: NodeId) -> Option<NodeId> {
    let ty = l.ty(x);
    let bits = u64::from(ty.lane_bits());
    if let Some(by) = l.as_splat_const(by) {
        let instructions = match op {
            _ if by == 0 => return Some(x),
            Op::Shl if by == 1 => return Some(l.binary(Op::Add, x, x)),
            Op::Shl => [psllw_by, pslld_by, psllq_by],
            Op::LShr => [psrlw_by, psrld_by, psrlq_by],
            _ => [psraw_by, psrad_by, vpsraq_by],
        };
        return l.emit_with(by_wide_lanes(&instructions, ty)?, ty, &[x], (by % bits) as usize);
    }
    lane_shift(op, ty).and_then(|instruction| l.emit(instruction, ty, &[x, by])).or_else(|| {
        let amounts = l.as_const_lanes(by).filter(|_| op == Op::Shl && bits < 64)?;
        let factors: LaneBits =
            amounts.iter().map(|by| Some(1 << (by.unwrap_or(0) % bits))).collect();
        let factors = l.b.constant_lanes(ty, &factors);
        Some(l.binary(Op::Mul, x, factors))
    })
}

pub fn rotate(l: &mut Lowering, x: NodeId, by: NodeId) -> Option<NodeId> {
    let ty = l.ty(x);
    let Some(by) = l.as_splat_const(by) else {
        return l.emit(by_wide_lanes(&[vprolvd, vprolvq], ty)?, ty, &[x, by]);
    };
    let (by, size) = (by as usize % ty.lane_bits() as usize, ty.lane().bytes() as usize);
    by_wide_lanes(&[vprold, vprolq], ty)
        .and_then(|instruction| l.emit_with(instruction, ty, &[x], by))
        .or_else(|| {
            let moves_units = by.is_multiple_of(if l.has(Feature::Ssse3) { 8 } else { 16 });
            let bytes = moves_units.then(|| l.as_lanes(x, Type::I8))?;
            let rotated =
                l.shuffle(bytes, bytes, |at| Some(at / size * size + (at + size - by / 8) % size));
            Some(l.b.bitcast(rotated, ty))
        })
}

/// If the lanes of `x` fit in 32 bits, a register that has the same low halves.
fn as_low_halves(l: &mut Lowering, x: NodeId) -> Option<NodeId> {
    let is_small = match inputs_of(l, x, &[psrlq_by]) {
        Some(inputs) => l.as_const(inputs[1]) >= Some(32),
        None => {
            let is_zero = |n| l.as_splat_const(l.without_bitcast(n)) == Some(0);
            inputs_of(l, x, &[pmovzxbq, pmovzxwq, pmovzxdq]).is_some()
                || inputs_of(l, x, &[punpckldq, punpckhdq]).is_some_and(|it| is_zero(it[1]))
        }
    };
    let is_small_constant =
        l.as_const_lanes(x).is_some_and(|lanes| lanes.iter().flatten().all(|bits| bits >> 32 == 0));
    if is_small || is_small_constant {
        Some(x)
    } else {
        as_combined_with(l, x, &[pand, andps], u32::MAX.into())
    }
}

/// Multiplies lanes of 32 or 64 bits, if need be from products of 32 by 32 bits.
fn multiply(l: &mut Lowering, a: NodeId, b: NodeId) -> Option<NodeId> {
    let ty = l.ty(a);
    if ty.lane() == Type::I32 {
        return l.emit(pmulld, ty, &[a, b]).or_else(|| {
            let even = (ty.bytes() == 16).then(|| l.emit(pmuludq, ty, &[a, b]))??;
            let odd = [a, b].map(|x| l.shuffle(x, x, |lane| Some(lane | 1)));
            let odd = l.emit(pmuludq, ty, &odd)?;
            Some(l.shuffle(even, odd, |lane| Some([0, 4, 2, 6][lane])))
        });
    }
    let (low_a, low_b) = (as_low_halves(l, a), as_low_halves(l, b));
    if (low_a.is_none() || low_b.is_none())
        && let Some(product) = l.emit(vpmullq, ty, &[a, b])
    {
        return Some(product);
    }
    let lows = [low_a.unwrap_or(a), low_b.unwrap_or(b)];
    let product = l.emit(pmuludq, ty, &lows)?;
    let mut cross = None;
    for (x, other) in [(low_a.is_none(), a, lows[1]), (low_b.is_none(), b, lows[0])]
        .into_iter()
        .filter_map(|(is_large, x, other)| is_large.then_some((x, other)))
    {
        let high = l.binary_const(Op::LShr, x, 32);
        let term = l.emit(pmuludq, ty, &[high, other])?;
        cross = Some(cross.map_or(term, |sum| l.binary(Op::Add, sum, term)));
    }
    let Some(cross) = cross else { return Some(product) };
    let raised = l.binary_const(Op::Shl, cross, 32);
    Some(l.binary(Op::Add, product, raised))
}

fn compare(l: &mut Lowering, cond: Cond, a: NodeId, b: NodeId) -> Option<NodeId> {
    let ty = l.ty(a);
    match cond {
        Cond::Eq | Cond::SGt => {
            let instructions = if cond == Cond::Eq {
                [pcmpeqb, pcmpeqw, pcmpeqd, pcmpeqq]
            } else {
                [pcmpgtb, pcmpgtw, pcmpgtd, pcmpgtq]
            };
            l.emit(by_lanes(&instructions, ty)?, ty, &[a, b])
                .or_else(|| (ty.bytes() == 16).then(|| compare_by_halves(l, cond, a, b)))
        }
        Cond::ULe | Cond::UGe => {
            let extreme = l.emit(
                direct(if cond == Cond::ULe { Op::UMin } else { Op::UMax }, ty)?,
                ty,
                &[a, b],
            )?;
            Some(l.cmp(Cond::Eq, extreme, a))
        }
        _ => None,
    }
}

/// `Eq` or `SGt` on lanes of 64 bits, with what SSE2 has.
fn compare_by_halves(l: &mut Lowering, cond: Cond, a: NodeId, b: NodeId) -> NodeId {
    let ty = l.ty(a);
    let [x, y] = [a, b].map(|x| l.as_lanes(x, Type::I32));
    let (equal, greater) = (l.cmp(Cond::Eq, x, y), l.cmp(Cond::SGt, x, y));
    let result = if cond == Cond::Eq {
        let other_half = l.shuffle(equal, equal, |lane| Some(lane ^ 1));
        l.binary(Op::And, equal, other_half)
    } else {
        let mut in_high_half = greater;
        if l.as_splat_const(a) != Some(0) {
            // Where the high halves are equal, that of `b - a` is the borrow out of the low ones.
            let difference = l.binary(Op::Sub, b, a);
            let borrow = l.as_lanes(difference, Type::I32);
            let by_low_half = l.binary(Op::And, equal, borrow);
            in_high_half = l.binary(Op::Or, greater, by_low_half);
        }
        l.shuffle(in_high_half, in_high_half, |lane| Some(lane | 1))
    };
    l.b.bitcast(result, ty)
}

fn compare_floats(
    l: &mut Lowering,
    cond: FloatCond,
    ty: Type,
    a: NodeId,
    b: NodeId,
) -> Option<NodeId> {
    use FloatCond::*;
    let instruction = by_precision([cmpps, cmppd], l.ty(a))?;
    let predicate = match cond {
        OGt | OGe | ULt | ULe => return compare_floats(l, cond.swapped(), ty, b, a),
        UEq | ONe if !l.has(Feature::Avx) => {
            let (op, conds) =
                if cond == UEq { (Op::Or, [OEq, Unordered]) } else { (Op::And, [UNe, Ordered]) };
            let [first, second] = conds.map(|cond| l.node(Op::FCmp(cond), ty, &[a, b]));
            return Some(l.binary(op, first, second));
        }
        ONe => 12,
        _ => [OEq, OLt, OLe, Unordered, UNe, UGe, UGt, Ordered, UEq]
            .iter()
            .position(|&it| it == cond)?,
    };
    l.emit_with(instruction, ty, &[a, b], predicate)
}

/// A register with the signs of `mask`: what that is the test for being negative of, if anything.
fn with_same_signs(l: &mut Lowering, mask: NodeId) -> NodeId {
    let test = by_lanes(&[pcmpgtb, pcmpgtw, pcmpgtd, pcmpgtq], l.ty(mask));
    match inputs_of(l, mask, test.as_slice()) {
        Some(&[zero, x]) if l.as_splat_const(zero) == Some(0) => l.b.bitcast(x, l.ty(mask)),
        _ => mask,
    }
}

/// `minps` is `a < b ? a : b` exactly, for NaNs and zeros too, and `maxps` is `b < a ? a : b`.
fn float_extreme(l: &mut Lowering, mask: NodeId, a: NodeId, b: NodeId) -> Option<NodeId> {
    const LESS: u64 = 1;
    const NOT_LESS: u64 = 5;
    let ty = l.ty(a);
    let &[x, y, predicate] = inputs_of(l, mask, &[by_precision([cmpps, cmppd], ty)?])? else {
        return None;
    };
    let (a, b) = match l.as_const(predicate)? {
        LESS => (a, b),
        NOT_LESS => (b, a),
        _ => return None,
    };
    let pair = match (x, y) {
        compared if compared == (a, b) => [minps, minpd],
        compared if compared == (b, a) => [maxps, maxpd],
        _ => return None,
    };
    l.emit(by_precision(pair, ty)?, ty, &[a, b])
}

/// Looks up the count of each half of a byte, and adds those up (Muła, Kurz and Lemire, "Faster
/// Population Counts Using AVX2 Instructions", 2018).
fn count_ones(l: &mut Lowering, x: NodeId) -> Option<NodeId> {
    let ty = l.ty(x);
    if let Some(counts) = l.emit(by_lanes(&[vpopcntb, vpopcntw, vpopcntd, vpopcntq], ty)?, ty, &[x])
    {
        return Some(counts);
    }
    let counts_in = |l: &mut Lowering, lane: Type| {
        let narrow = l.as_lanes(x, lane);
        l.node(Op::CountOnes, l.ty(narrow), &[narrow])
    };
    match ty.lane_bits() {
        8 => {
            let table = (0..ty.lanes()).map(|at| Some((at % 16).count_ones().into()));
            let table = l.b.constant_lanes(ty, &table.collect::<LaneBits>());
            let (low, high) = (l.binary_const(Op::And, x, 15), l.binary_const(Op::LShr, x, 4));
            let [low, high] = [low, high].map(|half| l.emit(pshufb, ty, &[table, half]));
            Some(l.binary(Op::Add, low?, high?))
        }
        16 => {
            let bytes = counts_in(l, Type::I8);
            let pairs = l.b.bitcast(bytes, ty);
            let sums = l.binary_const(Op::Mul, pairs, 0x0101);
            Some(l.binary_const(Op::LShr, sums, 8))
        }
        32 => {
            let words = counts_in(l, Type::I16);
            let ones = l.like(words, 1);
            l.emit(pmaddwd, ty, &[words, ones])
        }
        _ => {
            let bytes = counts_in(l, Type::I8);
            let zeros = l.like(bytes, 0);
            l.emit(psadbw, ty, &[bytes, zeros])
        }
    }
}

/// Reads the position of the highest bit off the exponent of the lane as a float.
fn leading_zeros(l: &mut Lowering, x: NodeId) -> NodeId {
    /// The biased exponent of 2^31.
    const TOP: u64 = 127 + 31;
    let ty = l.ty(x);
    // With a zero among the bits that follow, rounding cannot carry into the highest.
    let lower = l.binary_const(Op::LShr, x, 8);
    let kept = l.not(lower);
    let sparse = l.binary(Op::And, x, kept);
    let float = l.node(Op::SignedToFloat, ty.with_lane(Type::F32), &[sparse]);
    let bits = l.as_integers(float);
    let (exponent, top, all) = (l.binary_const(Op::LShr, bits, 23), l.like(x, TOP), l.like(x, 32));
    // The sign of a negative lane takes the count down to zero, and a lane of zero has no exponent.
    let [exponent, top, all] = [exponent, top, all].map(|it| l.as_lanes(it, Type::I16));
    let count = l.binary(Op::USubSat, top, exponent);
    let count = l.binary(Op::SMin, count, all);
    l.b.bitcast(count, ty)
}

fn blend(l: &mut Lowering, mask: NodeId, a: NodeId, b: NodeId) -> Option<NodeId> {
    let ty = l.ty(a);
    if let Some(inverse) = as_complement(l, mask) {
        return blend(l, inverse, b, a);
    }
    let is_zero = [a, b].map(|x| l.as_splat_const(x) == Some(0));
    if is_zero == [false; 2] && l.has(Feature::Sse41) {
        let instructions = match ty.bytes() {
            64 => return l.emit_with(vpternlogd, ty, &[mask, a, b], 0xCA),
            _ if l.has(Feature::Avx) => [vpblendvb, vpblendvb, vblendvps, vblendvpd],
            _ => [pblendvb, pblendvb, blendvps, blendvpd],
        };
        // No instruction reads the signs of 16-bit lanes.
        let signs = if ty.lane_bits() == 16 { mask } else { with_same_signs(l, mask) };
        return l.emit(by_lanes(&instructions, ty)?, ty, &[b, a, signs]);
    }
    let (a, b, inverse) = (l.as_integers(a), l.as_integers(b), l.not(mask));
    let (chosen, others) = (l.binary(Op::And, mask, a), l.binary(Op::And, inverse, b));
    let result = match is_zero {
        [true, _] => others,
        [_, true] => chosen,
        _ => l.binary(Op::Or, chosen, others),
    };
    Some(l.b.bitcast(result, ty))
}

fn sign_bits(l: &mut Lowering, ty: Type, mask: NodeId) -> Option<NodeId> {
    let from = l.ty(mask);
    if let Some(inverse) = as_complement(l, mask) {
        let bits = sign_bits(l, ty, inverse)?;
        return Some(l.b.binary_const(Op::Xor, bits, u64::MAX >> (64 - from.lanes())));
    }
    let mut signs = with_same_signs(l, mask);
    if from.lane_bits() == 16 {
        let halves = match from.bytes() {
            16 => [signs, l.like(signs, 0)],
            32 => [false, true].map(|is_high| l.half(signs, is_high)),
            _ => return None,
        };
        signs = l.emit(packsswb, Type::I8.vector(16), &halves)?;
    }
    l.emit(by_lanes(&[pmovmskb, pmovmskb, movmskps, movmskpd], from)?, ty, &[signs])
}

fn multiply_add(l: &mut Lowering, a: NodeId, b: NodeId, c: NodeId) -> Option<NodeId> {
    let ty = l.ty(a);
    let [(a, minus_a), (b, minus_b), (c, minus_c)] = [a, b, c].map(|x| {
        let negated = as_combined_with(l, x, &[pxor, xorps], ty.sign_bit());
        (negated.unwrap_or(x), negated.is_some())
    });
    let pair = match (minus_a != minus_b, minus_c) {
        (false, false) => [vfmadd231ps, vfmadd231pd],
        (false, true) => [vfmsub231ps, vfmsub231pd],
        (true, false) => [vfnmadd231ps, vfnmadd231pd],
        (true, true) => [vfnmsub231ps, vfnmsub231pd],
    };
    l.emit(by_precision(pair, ty)?, ty, &[c, a, b])
}
