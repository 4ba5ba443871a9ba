//! Turns the scalar expressions of a loop's body into vector operations, in the narrowest lanes
//! that give the same results.
//!
//! Source code widens before it computes, as in `(a as u32 + b as u32 >> 1) as u8`. Following it would
//! take four times the registers that the bytes need. So each integer is asked for its low `demand`
//! bits, and is computed in lanes of its *width*, which is that of its widest operand unless its
//! range needs more:
//!
//! - If the width is at least the demand, only the demanded bits are right. So a truncation costs
//!   nothing until a store needs it, and is then done once.
//! - If the width is less, the whole value fits it, and extending gives the rest.
//!
//! The example is computed in 16-bit lanes: the sum's range needs 9 bits. The low bits of a sum, a
//! product or a bitwise operation depend only on the low bits of its operands. Any other operator
//! gets the exact values of its operands.

use super::body::Leaf;
use super::ranges::{Ranges, lane_holding};
use crate::builder::{Builder, LaneBits};
use crate::ir::*;
use crate::legalize::vectors::VectorTarget;
use rustc_hash::FxHashMap;

/// The width of a value that is as cheap to make in one width as in another.
const ANY: u32 = 0;

fn int(bits: u32) -> Type {
    Type::int(bits).expect("a lane is as wide as some integer")
}

/// Makes the vectors for one group of `lanes` iterations.
pub struct Widener<'a, 'p> {
    pub b: &'a mut Builder<'p>,
    pub g: &'a Graph,
    pub ranges: &'a Ranges,
    pub target: &'static dyn VectorTarget,
    pub lanes: u16,
    /// The vector of each leaf. For a linear one, its scalar value `skipped` iterations before the
    /// first lane, so that the copies of a body share one splat.
    pub leaves: FxHashMap<NodeId, NodeId>,
    pub skipped: u16,
    /// The most bits in any lane so far.
    pub widest: u32,
    kinds: &'a FxHashMap<NodeId, Leaf>,
    widths: FxHashMap<(NodeId, u32), u32>,
    made: FxHashMap<(NodeId, u32), NodeId>,
}

/// How two integers are compared, or how their least or greatest is chosen.
struct Ordered {
    width: u32,
    is_signed: bool,
}

impl<'a, 'p> Widener<'a, 'p> {
    pub fn new(
        b: &'a mut Builder<'p>,
        g: &'a Graph,
        kinds: &'a FxHashMap<NodeId, Leaf>,
        ranges: &'a Ranges,
        target: &'static dyn VectorTarget,
        lanes: u16,
    ) -> Self {
        let (leaves, widths, made) = Default::default();
        Widener { b, g, ranges, target, lanes, leaves, skipped: 0, widest: 8, kinds, widths, made }
    }

    /// The vector of a scalar's own type.
    pub fn whole(&mut self, n: NodeId) -> NodeId {
        let ty = self.g.ty(n);
        match ty.is_int() && ty != Type::I1 {
            true => self.low_bits(n, ty.bits(), ty.bits()),
            false => self.computed(n, 0),
        }
    }

    /// The width in which an integer is computed.
    pub fn width(&mut self, n: NodeId, demand: u32) -> u32 {
        if let Some(&width) = self.widths.get(&(n, demand)) {
            return width;
        }
        let width = self.choose_width(n, demand);
        self.widths.insert((n, demand), width);
        width
    }

    fn choose_width(&mut self, n: NodeId, demand: u32) -> u32 {
        use Op::*;
        let g = self.g;
        let bits = g.ty(n).bits();
        let least = demand.min(self.ranges.fewest_bits(n));
        let own = match (g.op(n), g.inputs(n)) {
            _ if self.is_uniform_or_linear(n) => return ANY,
            (Trunc, &[x]) => return self.width(x, demand),
            (ZExt | SExt, &[x]) if g.ty(x) == Type::I1 => return self.mask_width(x).min(demand),
            (ZExt | SExt, &[x]) if demand <= g.ty(x).bits() => return self.width(x, demand),
            (op @ (ZExt | SExt), &[x]) => {
                return match self.width(x, g.ty(x).bits()) {
                    ANY => ANY,
                    width => width.max(self.ranges.bits(x, op == SExt)),
                };
            }
            (Select, _) if self.as_saturating(n).is_some() => bits,
            (Select, &[mask, a, b]) => {
                let arms = self.width(a, demand).max(self.width(b, demand));
                arms.max(self.mask_width(mask).min(demand))
            }
            (Offset | Add | Sub | Mul | And | Or | Xor, &[a, b]) => {
                let demand = self.operand_demand(n, demand);
                self.width(a, demand).max(self.width(b, demand))
            }
            (Shl, &[x, _]) if self.shift(n).is_some() => self.width(x, demand),
            (LShr | AShr, &[x, _]) if self.shift(n).is_some() => {
                let (demand, is_signed) = (self.operand_demand(n, demand), self.shifter(n) == AShr);
                self.width(x, demand).max(demand.min(self.ranges.bits(x, is_signed)))
            }
            (op @ (UMin | UMax | SMin | SMax), &[a, b]) => {
                self.ordered(a, b, matches!(op, SMin | SMax)).width
            }
            (USubSat, &[a, b]) => self.exact_width(a, false).max(self.exact_width(b, false)),
            (Abs, &[x]) => self.exact_width(x, true),
            (UDiv | URem, &[x, _]) => self.exact_width(x, false).max(16),
            (FloatToSigned | FloatToUnsigned, _) => bits.max(32),
            _ => bits,
        };
        own.max(least)
    }

    fn is_uniform_or_linear(&self, n: NodeId) -> bool {
        self.g.is_constant(n) || matches!(self.kinds.get(&n), Some(Leaf::Linear(..)))
    }

    /// The width of the comparison that a mask comes from.
    pub fn mask_width(&mut self, mask: NodeId) -> u32 {
        if let Some(&width) = self.widths.get(&(mask, 0)) {
            return width;
        }
        let g = self.g;
        let width = match (g.op(mask), g.inputs(mask)) {
            (_, []) => ANY,
            (_, &[first, ..]) if g.ty(first) == Type::I1 => {
                g.inputs(mask).iter().map(|&input| self.mask_width(input)).max().unwrap_or(ANY)
            }
            (Op::Cmp(cond), &[a, b]) => self.compared(cond, a, b).width,
            (Op::Trunc, &[x]) => self.width(x, 8),
            (_, &[first, ..]) => g.ty(first).bits(),
        };
        self.widths.insert((mask, 0), width);
        width
    }

    /// The least width in which an integer is at hand exactly.
    fn exact_width(&mut self, n: NodeId, is_signed: bool) -> u32 {
        self.width(n, self.g.ty(n).bits()).max(self.ranges.bits(n, is_signed))
    }

    /// Numbers that are never negative are ordered alike with and without a sign. Instruction sets
    /// have more operations on signed lanes than on unsigned ones, except for bytes.
    fn ordered(&mut self, a: NodeId, b: NodeId, is_signed: bool) -> Ordered {
        let [unsigned, signed] =
            [false, true].map(|sign| self.exact_width(a, sign).max(self.exact_width(b, sign)));
        let is_signed = match self.ranges.greatest(a).max(self.ranges.greatest(b)) {
            greatest if greatest < self.g.ty(a).sign_bit() => signed == unsigned && signed > 8,
            _ => is_signed,
        };
        Ordered { width: if is_signed { signed } else { unsigned }, is_signed }
    }

    fn compared(&mut self, cond: Cond, a: NodeId, b: NodeId) -> Ordered {
        let given = self.ordered(a, b, cond.is_signed());
        let signed = self.ordered(a, b, true);
        if cond.is_equality() && signed.width < given.width { signed } else { given }
    }

    /// The constant amount of a shift.
    fn shift(&self, n: NodeId) -> Option<u32> {
        let by = self.g.as_const(self.g.input(n, 1))?;
        (by < self.g.ty(n).bits().into()).then_some(by as u32)
    }

    /// The operator of a shift. A number that is never negative gets zeros from above: in a narrow
    /// lane, its sign could lie in a poison byte.
    fn shifter(&self, n: NodeId) -> Op {
        let is_natural = self.ranges.greatest(self.g.input(n, 0)) < self.g.ty(n).sign_bit();
        if self.g.op(n) == Op::AShr && is_natural { Op::LShr } else { self.g.op(n) }
    }

    /// How many low bits of its first operand decide the demanded bits of a node.
    fn operand_demand(&self, n: NodeId, demand: u32) -> u32 {
        match (self.g.op(n), self.g.as_const(self.g.input(n, 1))) {
            (Op::And, Some(mask)) => demand.min(lane_holding(u64::BITS - mask.leading_zeros())),
            (Op::LShr | Op::AShr, Some(by)) => {
                lane_holding(demand + by as u32).min(self.g.ty(n).bits())
            }
            _ => demand,
        }
    }

    /// A vector of `width`-bit lanes whose low bits, as far as they are demanded, are those of `n`.
    pub fn low_bits(&mut self, n: NodeId, demand: u32, width: u32) -> NodeId {
        use Op::*;
        let g = self.g;
        let ty = int(width).vector(self.lanes);
        self.widest = self.widest.max(width);
        match (g.op(n), g.inputs(n)) {
            _ if self.is_uniform_or_linear(n) => self.uniform_or_linear(n, ty),
            (Trunc, &[x]) => self.low_bits(x, demand, width),
            (ZExt, &[x]) if g.ty(x) == Type::I1 && g.op(x) == Trunc => {
                let x = self.low_bits(g.input(x, 0), 8, width);
                self.b.binary_const(And, x, 1)
            }
            (op @ (ZExt | SExt), &[x]) if g.ty(x) == Type::I1 => {
                let mask = self.whole(x);
                self.b.node(op, ty, &[mask])
            }
            (ZExt | SExt, &[x]) if demand.min(width) <= g.ty(x).bits() => {
                self.low_bits(x, demand.min(g.ty(x).bits()), width)
            }
            (op @ (ZExt | SExt), &[x]) => self.exact(x, width, op == SExt),
            _ => {
                let x = self.computed(n, demand);
                let own = self.b.ty(x).lane_bits();
                let resized = match own >= demand || self.ranges.unsigned_bits(n) <= own {
                    true => self.b.resize(x, ty),
                    false => self.b.resize_signed(x, ty),
                };
                // The builder may have found a narrow instruction for the whole.
                let is_truncated = own > width && self.b.op(resized) == Trunc;
                is_truncated.then(|| self.narrowed(n, own, width)).flatten().unwrap_or(resized)
            }
        }
    }

    /// The value of an integer in lanes that hold it, extended with zeros or with its sign.
    pub fn exact(&mut self, n: NodeId, width: u32, is_signed: bool) -> NodeId {
        let (bits, ty) = (self.g.ty(n).bits(), int(width).vector(self.lanes));
        if width <= bits {
            return self.low_bits(n, bits, width);
        }
        self.widest = self.widest.max(width);
        let own = self.width(n, bits);
        if own > bits {
            let x = self.low_bits(n, bits, width);
            if !is_signed {
                return self.b.binary_const(Op::And, x, self.g.ty(n).mask());
            }
            let raised = self.b.binary_const(Op::Shl, x, (width - bits).into());
            return self.b.binary_const(Op::AShr, raised, (width - bits).into());
        }
        let x = self.low_bits(n, bits, own.max(self.ranges.bits(n, is_signed)));
        if is_signed { self.b.resize_signed(x, ty) } else { self.b.resize(x, ty) }
    }

    fn uniform_or_linear(&mut self, n: NodeId, ty: Type) -> NodeId {
        let (first, step) = match (self.g.op(n), self.kinds.get(&n)) {
            (Op::Const(bits), _) => return self.b.constant(ty, bits),
            (_, Some(&Leaf::Linear(_, step))) => (self.leaves[&n], step),
            _ => return self.b.undef(ty),
        };
        let first = if ty.lane().is_int() { self.b.resize(first, ty.lane()) } else { first };
        let everywhere = self.b.node(Op::Splat, ty, &[first]);
        if step == 0 {
            return everywhere;
        }
        let iterations = (self.skipped..self.skipped + self.lanes).map(u64::from);
        let steps = iterations.map(|iteration| Some(iteration.wrapping_mul(step as u64)));
        let steps = self.b.constant_lanes(ty, &steps.collect::<LaneBits>());
        self.add(everywhere, steps)
    }

    /// A sum that keeps the provenance of a pointer.
    fn add(&mut self, a: NodeId, b: NodeId) -> NodeId {
        let is_word = self.b.ty(a).lane() == self.b.word();
        self.b.binary(if is_word { Op::Offset } else { Op::Add }, a, b)
    }

    /// An integer in its own width, or a float or a mask, for which the demand is zero.
    fn computed(&mut self, n: NodeId, demand: u32) -> NodeId {
        if let Some(&vector) = self.made.get(&(n, demand)) {
            return vector;
        }
        let vector = match demand {
            _ if self.is_uniform_or_linear(n) => {
                self.uniform_or_linear(n, self.g.ty(n).vector(self.lanes))
            }
            _ if self.kinds.contains_key(&n) => self.leaves[&n],
            0 => self.float_or_mask(n),
            _ => self.integer(n, demand),
        };
        self.widest = self.widest.max(self.b.ty(vector).lane_bits());
        self.made.insert((n, demand), vector);
        vector
    }

    fn lane_wise(&mut self, op: Op, ty: Type, inputs: &[NodeId]) -> NodeId {
        let inputs: Values = inputs.iter().map(|&input| self.whole(input)).collect();
        self.b.node(op, ty.vector(self.lanes), &inputs)
    }

    fn integer(&mut self, n: NodeId, demand: u32) -> NodeId {
        use Op::*;
        let (g, ranges, width) = (self.g, self.ranges, self.width(n, demand));
        let ty = int(width).vector(self.lanes);
        if let Some((op, a, b)) = self.as_saturating(n) {
            let (a, b) = (self.whole(a), b.map(|b| self.whole(b)));
            let b = b.unwrap_or_else(|bits| self.b.constant(ty, bits));
            // Poison spoils all of its result, but not the bytes in which a Select's arms agree.
            let [a, b] = [a, b].map(|x| self.b.freeze(x));
            return self.b.binary(op, a, b);
        }
        match (g.op(n), g.inputs(n)) {
            (Select, &[mask, a, b]) => {
                let mask = self.whole(mask);
                let [a, b] = [a, b].map(|x| self.low_bits(x, demand, width));
                self.b.select(mask, a, b)
            }
            (Freeze, &[x]) => {
                let x = self.low_bits(x, demand, width);
                self.b.freeze(x)
            }
            // The upper parts of such lanes are zero, and so are their products.
            (Mul, &[a, b])
                if width > 16 && [a, b, n].iter().all(|&x| ranges.greatest(x) >> 16 == 0) =>
            {
                let [a, b] = [a, b].map(|x| {
                    let exact = self.exact(x, width, false);
                    self.b.bitcast(exact, Type::I16.filling(ty.bytes()))
                });
                let product = self.b.binary(Mul, a, b);
                self.b.bitcast(product, ty)
            }
            (op @ (Offset | Add | Sub | Mul | And | Or | Xor), &[a, b]) => {
                let a = self.low_bits(a, self.operand_demand(n, demand), width);
                let b = self.low_bits(b, demand, width);
                if op == Offset { self.add(a, b) } else { self.b.binary(op, a, b) }
            }
            (Shl | LShr | AShr, &[x, _]) if self.shift(n).is_some() => {
                let (op, by) = (self.shifter(n), self.shift(n).expect("just tested"));
                let needed = if op == Shl { demand } else { self.operand_demand(n, demand) };
                let x = match op == Shl || demand + by <= needed.min(width) {
                    true => self.low_bits(x, needed, width),
                    false => self.exact(x, width, op == AShr),
                };
                match op {
                    Shl | LShr if by >= width => self.b.constant(ty, 0),
                    _ => self.b.binary_const(op, x, by.min(width - 1).into()),
                }
            }
            (op @ (UMin | UMax | SMin | SMax), &[a, b]) => {
                let Ordered { is_signed, .. } = self.ordered(a, b, matches!(op, SMin | SMax));
                let [a, b] = [a, b].map(|x| self.exact(x, width, is_signed));
                let choices = if matches!(op, UMin | SMin) { [UMin, SMin] } else { [UMax, SMax] };
                self.b.binary(choices[usize::from(is_signed)], a, b)
            }
            // It may stand for a Select too.
            (USubSat, &[a, b]) => {
                let exact = [a, b].map(|x| self.exact(x, width, false));
                let [a, b] = exact.map(|x| self.b.freeze(x));
                self.b.binary(USubSat, a, b)
            }
            (Abs, &[x]) => {
                let x = self.exact(x, width, true);
                self.b.node(Abs, ty, &[x])
            }
            (op @ (UDiv | URem), &[x, divisor]) => {
                let divisor = g.as_const(divisor).expect("any other division is pinned");
                let dividend = self.exact(x, width, false);
                let quotient = self.quotient(dividend, ranges.greatest(x), divisor);
                if op == UDiv {
                    return quotient;
                }
                let covered = self.b.binary_const(Mul, quotient, divisor);
                self.b.binary(Sub, dividend, covered)
            }
            // What fits a narrow integer converts alike to a wider, signed one.
            (FloatToSigned | FloatToUnsigned, &[x]) if g.ty(n).bits() < 32 => {
                self.lane_wise(FloatToSigned, Type::I32, &[x])
            }
            (op, inputs) => self.lane_wise(op, g.ty(n), inputs),
        }
    }

    /// Division as a product with the rounded-up reciprocal `factor / 2^shift`. It is exact as long
    /// as the rounding error, times the greatest dividend, stays below `2^shift` (Granlund and
    /// Montgomery, "Division by Invariant Integers using Multiplication", 1994).
    fn quotient(&mut self, x: NodeId, greatest: u64, divisor: u64) -> NodeId {
        let ty = self.b.ty(x);
        if greatest < divisor {
            return self.b.constant(ty, 0);
        }
        let (most, by) = (u128::from(greatest), u128::from(divisor));
        let factor = |shift: u32| (1u128 << shift).div_ceil(by);
        let is_exact = |&shift: &u32| (factor(shift) * by - (1 << shift)) * most < 1 << shift;
        let bits = ty.lane_bits();
        let product_bits = |shift| u128::BITS - (factor(shift) * most).leading_zeros();
        let Some(shift) = (0..=64).find(is_exact).filter(|_| bits <= 32) else {
            return self.b.binary_const(Op::UDiv, x, divisor);
        };
        if product_bits(shift).max(shift + 1) <= bits {
            let product = self.b.binary_const(Op::Mul, x, factor(shift) as u64);
            return self.b.binary_const(Op::LShr, product, shift.into());
        }
        let shift = (shift.max(bits)..=64).find(is_exact).expect("a greater shift errs less");
        if factor(shift) >> bits == 0 {
            let high = self.b.binary_const(Op::UMulHigh, x, factor(shift) as u64);
            return self.b.binary_const(Op::LShr, high, (shift - bits).into());
        }
        let twos = divisor.trailing_zeros();
        if twos > 0 || divisor == 1 {
            let halved = self.b.binary_const(Op::LShr, x, twos.into());
            return if divisor >> twos == 1 {
                halved
            } else {
                self.quotient(halved, greatest >> twos, divisor >> twos)
            };
        }
        // The factor's top bit stands for one more `x`, which is added without overflow.
        let high = self.b.binary_const(Op::UMulHigh, x, factor(shift) as u64);
        let rest = self.b.binary(Op::Sub, x, high);
        let half = self.b.binary_const(Op::LShr, rest, 1);
        let sum = self.b.binary(Op::Add, half, high);
        self.b.binary_const(Op::LShr, sum, (shift - bits - 1).into())
    }

    fn float_or_mask(&mut self, n: NodeId) -> NodeId {
        use Op::*;
        let (g, ranges) = (self.g, self.ranges);
        let ty = g.ty(n).vector(self.lanes);
        match (g.op(n), g.inputs(n)) {
            (Cmp(cond), &[a, b]) if g.ty(a) != Type::I1 => {
                let Ordered { width, is_signed } = self.compared(cond, a, b);
                let [a, b] = [a, b].map(|x| self.exact(x, width, is_signed));
                // A sum can flip the sign bit for nothing, and more targets compare with a sign.
                if let Some(((x, added), bound)) =
                    self.b.as_op_splat(a, Add).zip(self.b.as_splat_const(b))
                    && !is_signed
                    && !cond.is_equality()
                {
                    let sign = self.b.ty(a).sign_bit();
                    let flipped = self.b.binary_const(Add, x, added ^ sign);
                    return self.b.cmp_const(cond.signed(), flipped, bound ^ sign);
                }
                self.b.cmp(if is_signed { cond.signed() } else { cond.unsigned() }, a, b)
            }
            (Trunc, &[x]) => {
                let width = self.width(x, 8).max(8);
                let x = self.low_bits(x, 8, width);
                self.b.node(Trunc, ty, &[x])
            }
            (Overflows(checked), &[a, b]) => {
                let [a, b] = [a, b].map(|x| self.whole(x));
                let result = self.b.binary(if checked == Checked::SSub { Sub } else { Add }, a, b);
                if checked == Checked::UAdd {
                    return self.b.cmp(Cond::ULt, result, a);
                }
                // It wrapped just if it lies on the other side of `a` than the sign of `b` says.
                let has_fallen = self.b.cmp(Cond::SLt, result, a);
                let falls = if checked == Checked::SAdd { Cond::SLt } else { Cond::SGt };
                let should_fall = self.b.cmp_const(falls, b, 0);
                self.b.binary(Xor, has_fallen, should_fall)
            }
            // Signed lanes of 32 bits are what every instruction set converts.
            (op @ (SignedToFloat | UnsignedToFloat), &[x])
                if g.ty(x) != Type::I1
                    && (ranges.greatest(x) >> 31 == 0 && op == UnsignedToFloat
                        || ranges.signed_bits(x) <= 32 && op == SignedToFloat) =>
            {
                let x = self.exact(x, 32, op == SignedToFloat);
                self.b.node(SignedToFloat, ty, &[x])
            }
            (op, inputs) => self.lane_wise(op, g.ty(n), inputs),
        }
    }

    /// Matches the Selects by which scalars saturate. The second operand may be a constant's bits.
    fn as_saturating(&self, n: NodeId) -> Option<(Op, NodeId, Result<NodeId, u64>)> {
        let g = self.g;
        let (Op::Select, &[test, first, second]) = (g.op(n), g.inputs(n)) else { return None };
        let (ty, &[a, b]) = (g.ty(n), g.inputs(test)) else { return None };
        let is = |x: NodeId, op: Op, a, b| {
            g.op(x) == op && (g.operands(x) == (a, b) || op == Op::Add && g.operands(x) == (b, a))
                || op == Op::Sub
                    && g.as_const(b).is_some_and(|bits| {
                        g.as_op_const(x, Op::Add) == Some((a, bits.wrapping_neg() & ty.mask()))
                    })
        };
        let is_limit = |x: NodeId| {
            let sign = g.as_op_const(x, Op::Xor).filter(|it| it.1 == ty.mask() >> 1);
            let of = sign.and_then(|it| g.as_op_const(it.0, Op::AShr));
            of.filter(|it| it.1 == u64::from(ty.bits()) - 1).map(|it| it.0)
        };
        match g.op(test) {
            Op::Overflows(Checked::UAdd) => (g.as_const(first) == Some(ty.mask())
                && is(second, Op::Add, a, b))
            .then_some((Op::UAddSat, a, Ok(b))),
            // A sum overflows only if both operands have one sign.
            Op::Overflows(Checked::SAdd) => (is_limit(first).is_some_and(|x| x == a || x == b)
                && is(second, Op::Add, a, b))
            .then_some((Op::SAddSat, a, Ok(b))),
            Op::Overflows(Checked::SSub) => (is_limit(first) == Some(a)
                && is(second, Op::Sub, a, b))
            .then_some((Op::SSubSat, a, Ok(b))),
            Op::Cmp(cond) if g.ty(a) == ty => {
                // `difference` is chosen if `a cond b`, and zero otherwise.
                let (cond, difference) = match (g.as_const(first), g.as_const(second)) {
                    (Some(0), _) => (cond.negated(), second),
                    (_, Some(0)) => (cond, first),
                    _ => return None,
                };
                let subtracted = g.as_op_const(difference, Op::Add).filter(|it| it.0 == a);
                let subtracted = subtracted.map(|it| it.1.wrapping_neg() & ty.mask());
                match cond {
                    Cond::UGt | Cond::UGe if is(difference, Op::Sub, a, b) => {
                        Some((Op::USubSat, a, Ok(b)))
                    }
                    Cond::ULt | Cond::ULe if is(difference, Op::Sub, b, a) => {
                        Some((Op::USubSat, b, Ok(a)))
                    }
                    // `a > k - 1` is how `a >= k` is spelled.
                    Cond::UGt if subtracted? == g.as_const(b)?.checked_add(1)? => {
                        Some((Op::USubSat, a, Err(subtracted?)))
                    }
                    _ => None,
                }
            }
            _ => None,
        }
    }
}
