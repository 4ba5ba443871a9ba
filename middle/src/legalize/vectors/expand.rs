//! What becomes of an operation on registers that the target declines: a formula of simpler
//! operations, or else the same operation on each half, or else on each lane.

use super::Lowering;
use crate::builder::{LaneBits, LaneSources};
use crate::ir::*;
use crate::legalize::rounding::rounded;

impl Lowering<'_, '_> {
    pub(super) fn expand(&mut self, op: Op, ty: Type, inputs: &[NodeId]) -> NodeId {
        let from = self.ty(inputs[0]);
        let is_wide = ty.bytes().max(from.bytes()) > 16;
        match self.by_formula(op, ty, inputs) {
            Some(result) => result,
            None if is_wide => self.by_halves(op, ty, inputs),
            None => self.by_lanes(op, ty, inputs, ty.lanes().min(from.lanes()).into()),
        }
    }

    fn by_formula(&mut self, op: Op, ty: Type, inputs: &[NodeId]) -> Option<NodeId> {
        use Op::*;
        let from = self.ty(inputs[0]);
        let (bits, sign) = (u64::from(ty.lane_bits()), ty.sign_bit());
        let is_narrow = ty.bytes() == 16 && from.bytes() == 16;
        Some(match (op, inputs) {
            (Cmp(cond), &[a, b]) => self.compare(cond, a, b)?,
            (Select, &[mask, a, b]) => {
                let (a, b) = (self.as_integers(a), self.as_integers(b));
                // Each arm is masked by itself, so that poison in the one not chosen goes no further.
                let others = self.not(mask);
                let (a, b) = (self.binary(And, a, mask), self.binary(And, b, others));
                let result = self.binary(Or, a, b);
                self.b.bitcast(result, ty)
            }
            (UMin | UMax | SMin | SMax, &[a, b]) => {
                let is_greater =
                    self.cmp(if matches!(op, UMin | UMax) { Cond::UGt } else { Cond::SGt }, a, b);
                let (a, b) = if matches!(op, UMax | SMax) { (a, b) } else { (b, a) };
                self.select(is_greater, a, b)
            }
            (Abs, &[x]) => {
                let signs = self.is_negative(x);
                let flipped = self.binary(Xor, x, signs);
                self.binary(Sub, flipped, signs)
            }
            (UAddSat, &[a, b]) => {
                let room = self.not(b);
                let limited = self.binary(UMin, a, room);
                self.binary(Add, limited, b)
            }
            (USubSat, &[a, b]) => {
                let limited = self.binary(UMax, a, b);
                self.binary(Sub, limited, b)
            }
            (SAddSat, &[a, b]) => self.saturate_signed(Add, a, b),
            (SSubSat, &[a, b]) => self.saturate_signed(Sub, a, b),
            (Mul, &[a, b]) if bits == 8 => self.multiply_bytes(a, b),
            (UMulHigh, &[a, b]) if bits == 32 && self.b.word() == Type::I64 => {
                self.high_products(a, b)
            }
            (SignedToFloat | UnsignedToFloat, &[x])
                if (from.lane(), ty.lane()) == (Type::I64, Type::F64) =>
            {
                self.words_to_doubles(x, op == SignedToFloat)
            }
            (Shl | LShr, &[x, by]) if bits == 8 => {
                let by = self.as_splat_const(by)? % 8;
                let words = self.as_lanes(x, Type::I16);
                let shifted = self.binary_const(op, words, by);
                let shifted = self.b.bitcast(shifted, ty);
                self.binary_const(And, shifted, if op == Shl { 0xff << by } else { 0xff >> by })
            }
            (AShr, &[x, by]) if self.as_splat_const(by) == Some(bits - 1) => self.is_negative(x),
            (AShr, &[x, by]) if bits == 8 || bits == 64 => {
                let signs = self.like(x, sign);
                let (shifted, signs) = (self.binary(LShr, x, by), self.binary(LShr, signs, by));
                let flipped = self.binary(Xor, shifted, signs);
                self.binary(Sub, flipped, signs)
            }
            (RotateLeft, &[x, by]) => self.funnel(true, x, x, by),
            (FunnelLeft | FunnelRight, &[high, low, by]) => {
                self.funnel(op == FunnelLeft, high, low, by)
            }
            (SwapBytes, &[x]) => {
                let bytes = self.as_lanes(x, Type::I8);
                let swapped =
                    self.shuffle(bytes, bytes, |byte| Some(byte ^ (bits as usize / 8 - 1)));
                self.b.bitcast(swapped, ty)
            }
            (CountOnes, &[x]) => self.count_ones(x),
            (TrailingZeros, &[x]) => {
                let (zeros, less) = (self.not(x), self.binary_const(Sub, x, 1));
                let trailing = self.binary(And, zeros, less);
                self.node(CountOnes, ty, &[trailing])
            }
            (LeadingZeros, &[mut x]) => {
                for step in 0..bits.ilog2() {
                    let shifted = self.binary_const(LShr, x, 1 << step);
                    x = self.binary(Or, x, shifted);
                }
                let leading = self.not(x);
                self.node(CountOnes, ty, &[leading])
            }
            (Round(rounding), &[x]) if is_narrow => {
                rounded(rounding, x, [ty, ty.with_integer_lanes()], |op, ty, inputs| match op {
                    Const(bits) => self.b.constant(ty, bits),
                    _ => self.node(op, ty, inputs),
                })
            }
            (FNeg | FAbs | CopySign, &[x, ..]) => {
                let x = self.as_integers(x);
                let mut result = if op == FNeg {
                    self.binary_const(Xor, x, sign)
                } else {
                    self.binary_const(And, x, !sign)
                };
                if let [_, other] = *inputs {
                    let other = self.as_integers(other);
                    let signs = self.binary_const(And, other, sign);
                    result = self.binary(Or, result, signs);
                }
                self.b.bitcast(result, ty)
            }
            (ZExt | SExt, &[x]) if is_narrow => {
                let lanes = usize::from(from.lanes());
                let upper = if op == ZExt { self.like(x, 0) } else { self.is_negative(x) };
                let pairs = self.shuffle(x, upper, |lane| Some(lane / 2 + lane % 2 * lanes));
                let doubled = self.as_lanes(pairs, Type::int(2 * from.lane_bits())?);
                if self.ty(doubled) == ty { doubled } else { self.node(op, ty, &[doubled]) }
            }
            (Trunc, &[x]) => {
                let pieces = self.as_lanes(x, ty.lane());
                let step = usize::from(self.ty(pieces).lanes() / from.lanes());
                self.collect(
                    ty,
                    (0..from.lanes().into())
                        .map(|lane: usize| Some((pieces, lane * step)))
                        .collect(),
                )
            }
            (Splat, &[scalar]) => {
                let register = self.vector(ty.filling(16), &[scalar]);
                self.collect(ty, smallvec::smallvec![Some((register, 0)); ty.lanes().into()])
            }
            (BitsToMask, &[packed]) => self.spread_bits(ty, packed),
            _ => return None,
        })
    }

    /// Reduces every comparison to `Eq` and `SGt`.
    fn compare(&mut self, cond: Cond, a: NodeId, b: NodeId) -> Option<NodeId> {
        use Cond::*;
        Some(match cond {
            Eq | SGt => return None,
            SLt | ULt => self.cmp(cond.swapped(), b, a),
            UGt => {
                let [a, b] = [a, b].map(|x| self.binary_const(Op::Xor, x, self.ty(x).sign_bit()));
                self.cmp(SGt, a, b)
            }
            Ne | SLe | SGe | ULe | UGe => {
                let opposite = self.cmp(cond.negated(), a, b);
                self.not(opposite)
            }
        })
    }

    /// The result wrapped just where it lies on the other side of `a` than the sign of `b` says.
    fn saturate_signed(&mut self, op: Op, a: NodeId, b: NodeId) -> NodeId {
        let wrapped = self.binary(op, a, b);
        let has_fallen = self.cmp(Cond::SLt, wrapped, a);
        let should_fall =
            self.binary_const(Op::Cmp(if op == Op::Add { Cond::SLt } else { Cond::SGt }), b, 0);
        let overflows = self.binary(Op::Xor, has_fallen, should_fall);
        let limit = self.binary_const(Op::Xor, should_fall, !self.ty(a).sign_bit());
        self.select(overflows, limit, wrapped)
    }

    /// Multiplies the even and the odd bytes apart, in 16-bit lanes.
    fn multiply_bytes(&mut self, a: NodeId, b: NodeId) -> NodeId {
        let ty = self.ty(a);
        let [a, b] = [a, b].map(|x| self.as_lanes(x, Type::I16));
        let even = self.binary(Op::Mul, a, b);
        let even = self.binary_const(Op::And, even, 0xff);
        let (a, b) = (self.binary_const(Op::LShr, a, 8), self.binary_const(Op::And, b, 0xff00));
        let odd = self.binary(Op::Mul, a, b);
        let both = self.binary(Op::Or, even, odd);
        self.b.bitcast(both, ty)
    }

    /// Multiplies the even and the odd 32-bit lanes apart, in 64-bit lanes.
    fn high_products(&mut self, a: NodeId, b: NodeId) -> NodeId {
        let ty = self.ty(a);
        let pairs = [a, b].map(|x| self.as_lanes(x, Type::I64));
        let [even, odd] = [(Op::And, u32::MAX.into()), (Op::LShr, 32)].map(|(op, constant)| {
            let [a, b] = pairs.map(|x| self.binary_const(op, x, constant));
            let products = self.binary(Op::Mul, a, b);
            self.b.bitcast(products, ty)
        });
        self.shuffle(even, odd, |lane| {
            Some(lane | 1).map(|high| high + lane % 2 * usize::from(ty.lanes()))
        })
    }

    /// Each half of a word becomes the last bits of a double's mantissa, below 2^52 or 2^84. Taking
    /// those away is exact, so only the sum of the halves is rounded.
    fn words_to_doubles(&mut self, x: NodeId, is_signed: bool) -> NodeId {
        let [low_base, high_base] = [2f64.powi(52), 2f64.powi(84)];
        // Flipping the sign bit adds its weight.
        let (flipped, weight) = if is_signed { (1 << 31, 2f64.powi(63)) } else { (0, 0.0) };
        let (low, high) =
            (self.binary_const(Op::And, x, u32::MAX.into()), self.binary_const(Op::LShr, x, 32));
        let low = self.binary_const(Op::Or, low, low_base.to_bits());
        let high = self.binary_const(Op::Xor, high, high_base.to_bits() | flipped);
        let [low, high] = [low, high].map(|half| self.as_lanes(half, Type::F64));
        let high = self.binary_const(Op::FSub, high, (high_base + weight + low_base).to_bits());
        self.binary(Op::FAdd, high, low)
    }

    fn funnel(&mut self, is_left: bool, high: NodeId, low: NodeId, by: NodeId) -> NodeId {
        let last = u64::from(self.ty(high).lane_bits() - 1);
        let (op, opposite, kept, mut entering) =
            if is_left { (Op::Shl, Op::LShr, high, low) } else { (Op::LShr, Op::Shl, low, high) };
        let by = self.binary_const(Op::And, by, last);
        let rest = match self.as_splat_const(by) {
            Some(0) => return kept,
            Some(by) => self.like(high, last + 1 - by),
            None => {
                // In two steps, since one shift by the whole width is unspecified.
                entering = self.binary_const(opposite, entering, 1);
                self.binary_const(Op::Xor, by, last)
            }
        };
        let (kept, entering) = (self.binary(op, kept, by), self.binary(opposite, entering, rest));
        self.binary(Op::Or, kept, entering)
    }

    /// Adds neighbouring fields of 1, 2, 4 and more bits.
    fn count_ones(&mut self, mut x: NodeId) -> NodeId {
        for width in (0..self.ty(x).lane_bits().ilog2()).map(|step| 1 << step) {
            let fields = u64::MAX / ((1 << width) + 1);
            let shifted = self.binary_const(Op::LShr, x, width);
            let [even, odd] = [x, shifted].map(|x| self.binary_const(Op::And, x, fields));
            x = self.binary(Op::Add, even, odd);
        }
        x
    }

    /// Gives each lane the piece of `packed` that has its bit, and tests that bit.
    fn spread_bits(&mut self, ty: Type, packed: NodeId) -> NodeId {
        let (lanes, width) = (usize::from(ty.lanes()), ty.lane_bits() as usize);
        let word = self.b.word();
        let packed = self.b.resize(packed, word);
        let pieces = self.vector(word.filling(16), &[packed]);
        let pieces = self.as_lanes(pieces, ty.lane());
        let spread =
            self.collect(ty, (0..lanes).map(|lane| Some((pieces, lane / width))).collect());
        let bits: LaneBits = (0..lanes).map(|lane| Some(1 << (lane % width))).collect();
        let bits = self.b.constant_lanes(ty, &bits);
        let tested = self.binary(Op::And, spread, bits);
        self.cmp(Cond::Eq, tested, bits)
    }

    fn by_halves(&mut self, op: Op, ty: Type, inputs: &[NodeId]) -> NodeId {
        let (x, from) = (inputs[0], self.ty(inputs[0]));
        let lanes = if ty.is_vector() && from.is_vector() {
            ty.lanes().min(from.lanes())
        } else {
            ty.lanes().max(from.lanes())
        };
        let half = usize::from(lanes / 2);
        let half_type = ty.filling((ty.lane().bytes() * half as u32).max(16));
        match op {
            Op::Extract | Op::Insert => {
                let lane =
                    self.as_const(inputs[inputs.len() - 1]).expect("a constant index") as usize;
                let (is_high, lane) = (lane >= half, lane % half);
                let chosen = self.half(x, is_high);
                if op == Op::Extract {
                    return self.extract(chosen, lane);
                }
                let (changed, other) =
                    (self.insert(chosen, inputs[1], lane), self.half(x, !is_high));
                if is_high { self.concat(other, changed) } else { self.concat(changed, other) }
            }
            Op::Vector => {
                let [low, high] =
                    [&inputs[..half], &inputs[half..]].map(|lanes| self.vector(half_type, lanes));
                self.concat(low, high)
            }
            Op::MaskToBits => {
                let [low, high] = [false, true].map(|is_high| {
                    let part = self.half(x, is_high);
                    self.node(op, ty, &[part])
                });
                let high = self.b.binary_const(Op::Shl, high, half as u64);
                self.b.binary(Op::Or, low, high)
            }
            _ => {
                let halves = [0, half].map(|start| {
                    let inputs: Values =
                        inputs.iter().map(|&x| self.slice(x, start, half)).collect();
                    self.node(op, half_type, &inputs)
                });
                let sources: LaneSources =
                    (0..2 * half).map(|lane| Some((halves[lane / half], lane % half))).collect();
                self.collect(ty, sources)
            }
        }
    }

    /// Applies the scalar operation to the first `count` lanes.
    pub(super) fn by_lanes(&mut self, op: Op, ty: Type, inputs: &[NodeId], count: usize) -> NodeId {
        let lane = |lane| {
            let operands: Values = inputs.iter().map(|&x| self.extract(x, lane)).collect();
            if matches!(op, Op::Cmp(_) | Op::FCmp(_)) {
                let holds = self.b.node(op, Type::I1, &operands);
                return self.b.resize_signed(holds, ty.lane());
            }
            self.b.node(op, ty.lane(), &operands)
        };
        let lanes: Values = (0..count).map(lane).collect();
        self.vector(ty, &lanes)
    }
}
