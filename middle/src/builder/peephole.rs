//! Local rewrites of arithmetic, tried on every node before it is made.
//!
//! A rule sees operands that are already simplified, with any constant on the right. It cannot know
//! how many users they will have, so it must not make more nodes than it saves if they have others.
//!
//! Each rule is an identity on defined values. It must also be a refinement in the sense of
//! `docs/ir.md`: it keeps only the flags that still hold, and a byte that the old form clears whatever
//! is poison stays clear, since slot splitting packs fields of which only some are initialised.

use super::Builder;
use crate::analysis::bits::{known_bits, possible_bits, whole_bytes, zero_bytes};
use crate::analysis::fold;
use crate::analysis::range::range_of;
use crate::ir::*;

/// Rules call the builder again. Past this depth nodes are made as they are, which bounds the stack.
const MAX_DEPTH: u32 = 16;

impl Builder<'_> {
    /// Only folds constants and numbers values, so that what peepholes save can be measured.
    pub fn leave_peepholes_for_later(&mut self) {
        self.peephole_depth = MAX_DEPTH;
    }

    pub(super) fn simplify(
        &mut self,
        op: Op,
        ty: Type,
        inputs: &[NodeId],
        flags: Flags,
    ) -> Option<NodeId> {
        // No rule knows these operators, whose types need not even be those of their operands.
        if let Op::Vendor(_) | Op::Table = op {
            return None;
        }
        let from = self.ty(*inputs.first()?);
        let is_scalar = !ty.is_vector() && !from.is_vector();
        if is_scalar && let Some(folded) = self.fold(op, ty, inputs) {
            return Some(folded);
        }
        if self.peephole_depth == MAX_DEPTH {
            return None;
        }
        self.peephole_depth += 1;
        let simpler = match (op, inputs) {
            (Op::Select, &[condition, a, b]) if !from.is_vector() => {
                self.simplify_select(condition, a, b)
            }
            (Op::Bitcast, &[x]) if self.op(x) == Op::Bitcast => {
                Some(self.bitcast(self.input(x, 0), ty))
            }
            _ if !is_scalar => self.simplify_vector(op, ty, inputs),
            (_, &[x]) => self.simplify_unary(op, ty, x),
            (Op::Cmp(cond), &[a, b]) => self.simplify_cmp(cond, a, b),
            (Op::FromHalves, &[low, high]) => self.as_halves_of(low, high),
            (_, &[a, b]) => self.simplify_binary(op, a, b, flags),
            (Op::FunnelLeft | Op::FunnelRight, &[high, low, by]) => {
                self.simplify_funnel(op, high, low, by)
            }
            _ => None,
        };
        self.peephole_depth -= 1;
        simpler
    }

    /// Evaluates an operator whose operands are all constant. An undefined one is taken as zero,
    /// unless the result too can be anything.
    #[inline]
    fn fold(&mut self, op: Op, ty: Type, inputs: &[NodeId]) -> Option<NodeId> {
        let mut operands = [0; 3];
        for (position, &input) in inputs.iter().enumerate().take(3) {
            operands[position] = match self.op(input) {
                Op::Const(bits) => bits,
                Op::Undef if matches!(op, Op::Trunc | Op::Bitcast) => return Some(self.undef(ty)),
                Op::Undef if op != Op::Select => 0,
                _ => return None,
            };
        }
        let from = self.ty(inputs[0]);
        if ty.bits() > 64 || from.bits() > 64 {
            return None;
        }
        let bits = fold::evaluate(op, ty, from, &operands)?;
        Some(self.constant(ty, bits))
    }

    /// The two constants that a value chooses between, with the condition.
    pub(super) fn as_choice(&self, n: NodeId) -> Option<(NodeId, NodeId, NodeId)> {
        let &[condition, a, b] = self.inputs(n) else { return None };
        (self.op(n) == Op::Select && self.as_const(a).is_some() && self.as_const(b).is_some())
            .then_some((condition, a, b))
    }

    fn simplify_unary(&mut self, op: Op, ty: Type, x: NodeId) -> Option<NodeId> {
        if let (Op::Trunc | Op::ZExt | Op::SExt, Some((condition, a, b))) = (op, self.as_choice(x))
        {
            let (a, b) = (self.node(op, ty, &[a]), self.node(op, ty, &[b]));
            return Some(self.select(condition, a, b));
        }
        let inner = self.inputs(x).first().copied().unwrap_or(NodeId::NONE);
        match (op, self.op(x)) {
            (Op::Trunc, Op::Trunc | Op::ZExt) | (Op::ZExt | Op::SExt, Op::ZExt) => {
                Some(self.resize(inner, ty))
            }
            (Op::Trunc | Op::SExt, Op::SExt) => Some(self.resize_signed(inner, ty)),
            (Op::Trunc, _) => {
                let needed = self.demand(x, ty.mask());
                (needed != x).then(|| self.resize(needed, ty))
            }
            // A boolean that breaks its promise is poison in one byte, and must spoil no other.
            (Op::ZExt, Op::Trunc)
                if self.ty(x) == Type::I1
                    && self.flags(x).has(Flags::NO_UNSIGNED_WRAP)
                    && (ty == Type::I8 || self.has_zeros(inner, !0xff)) =>
            {
                Some(self.resize(inner, ty))
            }
            (Op::ZExt, Op::Trunc) if self.ty(inner) == ty => {
                Some(self.binary_const(Op::And, inner, self.ty(x).mask()))
            }
            (Op::SExt, _) if possible_bits(self, x) < self.ty(x).sign_bit() => {
                Some(self.resize(x, ty))
            }
            (Op::Freeze, _) if self.is_defined_here(x) => Some(x),
            (Op::FromExposed, Op::FromExposed) => Some(x),
            (Op::LowHalf, Op::FromHalves) => Some(inner),
            (Op::HighHalf, Op::FromHalves) => Some(self.input(x, 1)),
            (Op::SwapBytes, Op::SwapBytes) | (Op::FNeg, Op::FNeg) => Some(inner),
            _ => None,
        }
    }

    /// The `F64` that these are the two halves of.
    fn as_halves_of(&self, low: NodeId, high: NodeId) -> Option<NodeId> {
        let are_halves = (self.op(low), self.op(high)) == (Op::LowHalf, Op::HighHalf);
        (are_halves && self.inputs(low) == self.inputs(high)).then(|| self.input(low, 0))
    }

    /// Whether each byte of `x` that lies wholly in `bits` is zero, and never poison.
    fn has_zeros(&self, x: NodeId, bits: u64) -> bool {
        let bytes = whole_bytes(bits & self.ty(x).mask());
        bytes == 0 || zero_bytes(self, x) & bytes == bytes
    }

    /// A node that agrees with `x` on the `needed` bits, found by skipping operations that only
    /// change the others. This is what takes apart the words that slot splitting packs.
    pub(super) fn demand(&mut self, mut x: NodeId, needed: u64) -> NodeId {
        let ty = self.ty(x);
        if !matches!(self.op(x), Op::And | Op::Or | Op::Xor | Op::Shl | Op::LShr | Op::ZExt) {
            return x;
        }
        for _ in 0..8 {
            let known = known_bits(self, x);
            if (known.zeros | known.ones) & needed == needed {
                return self.constant(ty, known.ones & needed);
            }
            let idle = |n| match self.op(x) {
                Op::And => known_bits(self, n).ones & needed == needed,
                _ => known_bits(self, n).zeros & needed == needed,
            };
            x = match (self.op(x), self.inputs(x)) {
                (Op::And | Op::Or | Op::Xor, &[a, b]) if idle(b) => a,
                (Op::And | Op::Or | Op::Xor, &[a, b]) if idle(a) => b,
                // Whole bytes move, so no poison comes from their neighbours.
                (Op::LShr, &[word, by]) if self.op(word) == Op::Or => {
                    let by = self.as_const(by).filter(|by| by % 8 == 0 && *by < ty.bits().into());
                    let Some(by) = by else { break };
                    let field = self.demand(word, needed << by & ty.mask());
                    return if field == word { x } else { self.binary_const(Op::LShr, field, by) };
                }
                _ => break,
            };
        }
        x
    }

    fn simplify_binary(&mut self, op: Op, a: NodeId, b: NodeId, flags: Flags) -> Option<NodeId> {
        let ty = self.ty(a);
        if !ty.is_int() {
            return self.simplify_float(op, a, b);
        }
        if self.op(b) == Op::Undef && !op.is_division() {
            let zero = self.constant(ty, 0);
            let result = if let Op::Overflows(_) = op { Type::I1 } else { ty };
            return Some(self.node(op, result, &[a, zero]));
        }
        if let Op::Overflows(checked) = op {
            return self.simplify_overflow(checked, a, b);
        }
        if ty == Type::I1 {
            // Back ends need only logic on booleans.
            match op {
                Op::Add | Op::Sub => return Some(self.binary(Op::Xor, a, b)),
                Op::Mul | Op::UMin | Op::SMax => return Some(self.binary(Op::And, a, b)),
                Op::UMax | Op::SMin => return Some(self.binary(Op::Or, a, b)),
                Op::Shl | Op::LShr | Op::AShr | Op::UDiv | Op::SDiv => return Some(a),
                _ => {}
            }
        }
        if let Some(constant) = self.as_const(b) {
            // Both arms are computed, so neither may trap.
            if let Some((condition, x, y)) =
                self.as_choice(a).filter(|_| !self.may_trap(op, &[a, b]))
            {
                let (x, y) = (self.binary(op, x, b), self.binary(op, y, b));
                return Some(self.select(condition, x, y));
            }
            return match op {
                Op::And | Op::Or | Op::Xor => self.simplify_logic_const(op, a, constant),
                Op::Shl | Op::LShr | Op::AShr | Op::RotateLeft => {
                    self.simplify_shift(op, a, constant, flags)
                }
                _ => self.simplify_arithmetic_const(op, a, constant, flags),
            };
        }
        match op {
            Op::Add => self.simplify_add(a, b, flags).or_else(|| self.simplify_add(b, a, flags)),
            Op::Sub => self.simplify_sub(a, b),
            Op::Offset => self.simplify_offset(a, b, flags),
            Op::URem => self.simplify_remainder(a, b),
            // `(x - x % n) / n` is `x / n`, as in the length of `chunks_exact`.
            Op::UDiv if self.op(a) == Op::Sub => {
                let (x, rest) = self.operands(a);
                let is_rest = self.op(rest) == Op::URem && self.operands(rest) == (x, b);
                is_rest.then(|| self.binary(op, x, b))
            }
            Op::And | Op::Or | Op::Xor => (self.simplify_logic(op, a, b))
                .or_else(|| self.simplify_logic(op, b, a))
                .or_else(|| (op == Op::Or).then(|| self.join_fields(a, b))?),
            Op::Shl | Op::LShr | Op::AShr if self.as_const(a) == Some(0) => Some(a),
            Op::UMin | Op::UMax | Op::SMin | Op::SMax if a == b => Some(a),
            _ => None,
        }
    }

    fn simplify_float(&mut self, op: Op, a: NodeId, b: NodeId) -> Option<NodeId> {
        let ty = self.ty(a);
        match op {
            // `a + -b` is `a - b`, and `a - -b` is `a + b`.
            Op::FAdd if self.op(b) == Op::FNeg => Some(self.binary(Op::FSub, a, self.input(b, 0))),
            Op::FSub if self.op(b) == Op::FNeg => Some(self.binary(Op::FAdd, a, self.input(b, 0))),
            // The reciprocal of a power of two is exact.
            Op::FDiv if ty == Type::F64 || ty == Type::F32 => {
                let bits = self.as_const(b)?;
                let divisor = if ty == Type::F64 {
                    f64::from_bits(bits)
                } else {
                    f32::from_bits(bits as u32).into()
                };
                if divisor.to_bits() << 12 != 0 || !(1e-30..1e30).contains(&divisor.abs()) {
                    return None;
                }
                Some(self.binary_const(Op::FMul, a, ty.float_bits(1.0 / divisor)))
            }
            _ => None,
        }
    }

    fn simplify_overflow(&mut self, checked: Checked, a: NodeId, b: NodeId) -> Option<NodeId> {
        if let Some(overflows) = range_of(self, a).overflows(checked, range_of(self, b)) {
            return Some(self.bool(overflows));
        }
        // Comparing with the greatest safe factor spares the wide multiplication.
        let factor = self.as_const(b).filter(|_| checked == Checked::UMul)?;
        Some(self.cmp_const(Cond::UGt, a, self.ty(a).mask() / factor))
    }

    fn flagged_const(&mut self, op: Op, a: NodeId, bits: u64, flags: Flags) -> NodeId {
        let b = self.constant(self.ty(a), bits);
        self.flagged(op, self.ty(a), &[a, b], flags)
    }

    fn simplify_arithmetic_const(
        &mut self,
        op: Op,
        a: NodeId,
        c: u64,
        flags: Flags,
    ) -> Option<NodeId> {
        let ty = self.ty(a);
        let log2 = u64::from(c.trailing_zeros());
        let no_wrap = flags & Flags::NO_UNSIGNED_WRAP;
        let inner = self.as_op_const(a, op);
        Some(match op {
            Op::Add | Op::Sub | Op::Offset if c == 0 => a,
            Op::Mul | Op::UDiv | Op::SDiv if c == 1 => a,
            Op::Mul | Op::UMulHigh | Op::SMulHigh if c == 0 => self.constant(ty, 0),
            Op::UMulHigh | Op::URem | Op::SRem if c == 1 => self.constant(ty, 0),
            // `a - c` is `a + -c`, so that later rules match only additions.
            Op::Sub => self.binary_const(Op::Add, a, c.wrapping_neg()),
            // `(x + k) + c` is `x + (k + c)`. If neither step wraps, or leaves its object, then
            // neither does their sum.
            Op::Add | Op::Offset if inner.is_some() => {
                let (x, first) = inner?;
                let kept = flags & self.flags(a) & (Flags::NO_UNSIGNED_WRAP | Flags::IN_BOUNDS);
                self.flagged_const(op, x, first.wrapping_add(c), kept)
            }
            // `(k - y) + c` is `(k + c) - y`.
            Op::Add if self.op(a) == Op::Sub => {
                let sum = self.constant(ty, self.as_const(self.input(a, 0))?.wrapping_add(c));
                self.binary(Op::Sub, sum, self.input(a, 1))
            }
            // `(x * k) * c` is `x * (k * c)`.
            Op::Mul if inner.is_some() => {
                let (x, first) = inner?;
                self.binary_const(op, x, first.wrapping_mul(c))
            }
            Op::Mul if c.is_power_of_two() => self.flagged_const(Op::Shl, a, log2, no_wrap),
            Op::Mul if c == ty.mask() => {
                let zero = self.constant(ty, 0);
                self.binary(Op::Sub, zero, a)
            }
            // `(x / c) * c` is `x`, if the division is exact.
            Op::Mul => self.undone(a, Op::UDiv, c, Flags::EXACT)?,
            Op::UDiv if c.is_power_of_two() => {
                self.flagged_const(Op::LShr, a, log2, flags & Flags::EXACT)
            }
            // `(x * c) / c` is `x`, if the product does not wrap.
            Op::UDiv => self.undone(a, Op::Mul, c, Flags::NO_UNSIGNED_WRAP)?,
            Op::URem if c.is_power_of_two() => self.binary_const(Op::And, a, c - 1),
            Op::SDiv if flags.has(Flags::EXACT) && c.is_power_of_two() && c < ty.sign_bit() => {
                self.flagged_const(Op::AShr, a, log2, Flags::EXACT)
            }
            // With no negative operand, signed and unsigned division agree.
            Op::SDiv | Op::SRem
                if (1..ty.sign_bit()).contains(&c) && range_of(self, a).signed_bounds().0 >= 0 =>
            {
                self.binary_const(if op == Op::SDiv { Op::UDiv } else { Op::URem }, a, c)
            }
            Op::UMin | Op::UMax => {
                let (low, high) = range_of(self, a).bounds();
                let is_less = (high <= c || low >= c).then_some(high <= c)?;
                if is_less == (op == Op::UMin) { a } else { self.constant(ty, c) }
            }
            _ => return None,
        })
    }

    /// `x`, if `n` is `inverse(x, c)` with flags that promise that it lost nothing.
    fn undone(&self, n: NodeId, inverse: Op, c: u64, lossless: Flags) -> Option<NodeId> {
        let (x, its) = self.as_op_const(n, inverse)?;
        (its == c && self.flags(n).has(lossless)).then_some(x)
    }

    fn simplify_add(&mut self, a: NodeId, b: NodeId, flags: Flags) -> Option<NodeId> {
        if a == b {
            return Some(self.flagged_const(Op::Shl, a, 1, flags));
        }
        match (self.op(a), self.inputs(a)) {
            // `(x - b) + b` is `x`.
            (Op::Sub, &[x, y]) if y == b => Some(x),
            // `-y + b` is `b - y`.
            (Op::Sub, &[zero, y]) if self.as_const(zero) == Some(0) => {
                Some(self.binary(Op::Sub, b, y))
            }
            _ => None,
        }
    }

    fn simplify_sub(&mut self, a: NodeId, b: NodeId) -> Option<NodeId> {
        let ty = self.ty(a);
        if a == b {
            return Some(self.constant(ty, 0));
        } else if self.as_const(a) == Some(ty.mask()) {
            // Subtracting from all ones never borrows.
            return Some(self.not(b));
        }
        let sum = |n| matches!(self.op(n), Op::Add | Op::Offset).then(|| self.operands(n));
        // The padding that aligns `b`: `((b + 7) & -8) - b` is `-b & 7`, whose range is plain.
        if let Some((raised, mask)) = self.as_op_const(a, Op::And)
            && let Some(low) = sum(raised).filter(|it| it.0 == b).and_then(|it| self.as_const(it.1))
            && low == !mask & ty.mask()
            && low & low.wrapping_add(1) == 0
        {
            let zero = self.constant(ty, 0);
            let negated = self.binary(Op::Sub, zero, b);
            return Some(self.binary_const(Op::And, negated, low));
        }
        match (sum(a), sum(b)) {
            // A term on both sides cancels: `(b + y) - b` is `y`, and `(x + y) - (x + w)` is `y - w`.
            (Some((x, y)), _) if x == b => Some(y),
            (Some((x, y)), _) if y == b && self.op(a) == Op::Add => Some(x),
            (Some((x, y)), Some((z, w))) if x == z => Some(self.binary(Op::Sub, y, w)),
            (Some((x, y)), Some((z, w))) if y == w => Some(self.binary(Op::Sub, x, z)),
            // `a - (a + y)` is `-y`.
            (_, Some((x, y))) if x == a => {
                let zero = self.constant(ty, 0);
                Some(self.binary(Op::Sub, zero, y))
            }
            // `a - (a - y)` is `y`.
            _ if self.op(b) == Op::Sub && self.input(b, 0) == a => Some(self.input(b, 1)),
            // `(x - y) - (x - w)` is `w - y`. That is how `char_indices` finds a character's length.
            _ if [a, b].map(|n| self.op(n)) == [Op::Sub; 2]
                && self.input(a, 0) == self.input(b, 0) =>
            {
                Some(self.binary(Op::Sub, self.input(b, 1), self.input(a, 1)))
            }
            _ => None,
        }
    }

    /// `(i + 1) % n`, where `i < n`, is `i + 1` or else zero, as in a ring buffer. A division by a
    /// variable is pinned, so what is known where it stands may decide it.
    fn simplify_remainder(&mut self, a: NodeId, divisor: NodeId) -> Option<NodeId> {
        let (index, _) = self.as_op_const(a, Op::Add).filter(|it| it.1 == 1 && self.is_open())?;
        self.decide_comparison(Cond::ULt, index, divisor).filter(|&is_less| is_less)?;
        let (wraps, zero) = (self.cmp(Cond::Eq, a, divisor), self.constant(self.ty(a), 0));
        let remainder = self.select(wraps, zero, a);
        // A hint on poison would be undefined behaviour.
        if self.is_defined_here(index) && !self.flags(a).has(Flags::NO_SIGNED_WRAP) {
            self.assume_comparison(Cond::ULt, remainder, divisor);
        }
        Some(remainder)
    }

    /// Moves a constant to the outside of an address, where alias analysis and selectors look for it.
    fn simplify_offset(&mut self, pointer: NodeId, bytes: NodeId, flags: Flags) -> Option<NodeId> {
        if self.as_const(pointer) == Some(0) {
            // Such a pointer reaches no object, and an integer serves as well.
            return Some(bytes);
        }
        // Two steps upwards within an object are that in either order.
        let is_upwards = flags.has(Flags::UPWARDS) && self.is_field_address(pointer);
        let kept = if is_upwards { Flags::UPWARDS } else { Flags::NONE };
        let (pointer, bytes, constant) =
            match (self.as_op_const(pointer, Op::Offset), self.as_op_const(bytes, Op::Add)) {
                (Some((base, constant)), _) => (base, bytes, constant),
                (_, Some((index, constant))) => (pointer, index, constant),
                _ => {
                    let op = Some(self.op(bytes)).filter(|op| matches!(op, Op::Shl | Op::Mul))?;
                    let (sum, scale) = self.as_op_const(bytes, op)?;
                    let (index, constant) = self.as_op_const(sum, Op::Add)?;
                    let moved = fold::evaluate(op, self.word(), self.word(), &[constant, scale])?;
                    (pointer, self.binary_const(op, index, scale), moved)
                }
            };
        let indexed = self.flagged(Op::Offset, self.word(), &[pointer, bytes], kept);
        Some(self.flagged_const(Op::Offset, indexed, constant, kept))
    }

    /// Whether the node adds a positive constant to a pointer, and stays within its object.
    fn is_field_address(&self, n: NodeId) -> bool {
        let (base, offset @ 1..) = self.split_address(n) else { return false };
        // A builder of bare expressions has neither table.
        let size = match self.op(base) {
            Op::Slot(slot) => self.slots().get(slot.index()).map(|slot| slot.size),
            Op::Param(position) => {
                let facts = self.function.pointers.get(position as usize);
                facts.filter(|facts| facts.no_free).map(|facts| facts.dereferenceable.into())
            }
            _ => None,
        };
        self.flags(n).has(Flags::IN_BOUNDS) || Some(offset as u64) <= size
    }

    fn simplify_logic_const(&mut self, op: Op, a: NodeId, c: u64) -> Option<NodeId> {
        let ty = self.ty(a);
        if let Some((x, first)) = self.as_op_const(a, op) {
            let combined = fold::evaluate(op, ty, ty, &[first, c])?;
            return Some(self.binary_const(op, x, combined));
        }
        match (op, self.op(a)) {
            (Op::Or | Op::Xor, _) if c == 0 => Some(a),
            // `!(x < y)` is `x >= y`.
            (Op::Xor, Op::Cmp(cond)) => {
                Some(self.cmp(cond.negated(), self.input(a, 0), self.input(a, 1)))
            }
            (Op::Xor, Op::FCmp(cond)) => {
                Some(self.node(Op::FCmp(cond.negated()), ty, &<[_; 2]>::from(self.operands(a))))
            }
            // `zext(p) ^ 1` is `zext(!p)`.
            (Op::Xor, Op::ZExt) if c == 1 && self.ty(self.input(a, 0)) == Type::I1 => {
                let negated = self.not(self.input(a, 0));
                Some(self.resize(negated, ty))
            }
            (Op::Xor, _) => None,
            // `a | c` is `c`, if `a` can have no other bit.
            (Op::Or, _) => (possible_bits(self, a) & !c == 0).then(|| self.constant(ty, c)),
            // The bits below a symbol's alignment are zero, and an address is never poison.
            (_, Op::Address(symbol)) => match u64::from(self.program.alignment(symbol)) - 1 {
                zeros if c & !zeros == 0 => Some(self.constant(ty, 0)),
                zeros => (c | zeros == ty.mask()).then_some(a),
            },
            _ => match possible_bits(self, a) {
                possible if possible & c == 0 => Some(self.constant(ty, 0)),
                possible if possible & !c == 0 && self.has_zeros(a, !c) => Some(a),
                _ => {
                    // `(4 * i + 1) & 3` is 1.
                    if let Some((x, added)) = self.as_op_const(a, Op::Add)
                        && possible_bits(self, x).trailing_zeros() > c.ilog2()
                    {
                        return Some(self.constant(ty, added & c));
                    }
                    let needed = self.demand(a, c);
                    (needed != a).then(|| self.binary_const(op, needed, c))
                }
            },
        }
    }

    fn simplify_logic(&mut self, op: Op, a: NodeId, b: NodeId) -> Option<NodeId> {
        let ty = self.ty(a);
        if a == b {
            return Some(if op == Op::Xor { self.constant(ty, 0) } else { a });
        }
        if ty == Type::I1
            && let Some(merged) = self.merge_comparisons(op, a, b)
        {
            return Some(merged);
        }
        let (x, y) = match *self.inputs(a) {
            [x, y] => (x, y),
            [x] if self.op(a) == Op::ZExt && self.op(b) == Op::ZExt && self.ty(x) == Type::I1 => {
                let y = self.input(b, 0);
                let narrow = (self.ty(y) == Type::I1).then(|| self.binary(op, x, y))?;
                return Some(self.resize(narrow, ty));
            }
            _ => return None,
        };
        // Of three tests, the last may merge with either other. On booleans the order does not
        // matter even to poison.
        if ty == Type::I1 && self.op(a) == op {
            for (kept, other) in [(x, y), (y, x)] {
                if let Some(merged) = self.merge_comparisons(op, other, b) {
                    return Some(self.binary(op, kept, merged));
                }
            }
        }
        match (op, self.op(a)) {
            // `(b ^ y) ^ b` is `y`, `(b & y) & b` is `b & y`, and `(b | y) & b` is `b`.
            (Op::Xor, Op::Xor) if x == b || y == b => Some(if x == b { y } else { x }),
            (Op::And, Op::And) | (Op::Or, Op::Or) if x == b || y == b => Some(a),
            (Op::And, Op::Or) | (Op::Or, Op::And) if x == b || y == b => Some(b),
            // `(x & j) | (x & k)` is `x & (j | k)`.
            (Op::Or, Op::And) => {
                let (other, second) = self.as_op_const(b, Op::And)?;
                let first = self.as_const(y).filter(|_| other == x)?;
                Some(self.binary_const(Op::And, x, first | second))
            }
            // `(x << k) | (x >> (width - k))` is a rotation.
            (Op::Or | Op::Xor, Op::Shl) => {
                let (other, right) = self.as_op_const(b, Op::LShr)?;
                let is_rotation =
                    other == x && self.as_const(y)?.checked_add(right) == Some(ty.bits().into());
                is_rotation.then(|| self.binary(Op::RotateLeft, x, y))
            }
            _ => None,
        }
    }

    fn simplify_shift(&mut self, op: Op, a: NodeId, by: u64, flags: Flags) -> Option<NodeId> {
        let ty = self.ty(a);
        let (bits, mask) = (u64::from(ty.bits()), ty.mask());
        if by >= bits {
            return Some(self.binary_const(op, a, by % bits));
        } else if by == 0 {
            return Some(a);
        }
        if let Some((x, first)) = self.as_op_const(a, op) {
            return Some(match op {
                Op::AShr => self.binary_const(op, x, (first + by).min(bits - 1)),
                Op::Shl | Op::LShr if first + by >= bits => self.constant(ty, 0),
                _ => self.flagged_const(op, x, first + by, flags & self.flags(a)),
            });
        }
        // A shift by a byte or more clears bytes, unless its own flags make poison of it all.
        let may_spoil = flags != Flags::NONE;
        let kept = match op {
            Op::Shl => {
                // `(x >> k) << k` is `x`, if the first shift dropped only zeros.
                if let Some(x) = self.undone(a, Op::LShr, by, Flags::EXACT)
                    && (may_spoil || self.has_zeros(x, !(mask << by)))
                {
                    return Some(x);
                }
                // Putting a field back where it came from is masking.
                let (field, width) = self.as_op_const(a, Op::And).unwrap_or((a, mask));
                if let Some(x) = self.undone(field, Op::LShr, by, Flags::NONE) {
                    return Some(self.binary_const(Op::And, x, width << by));
                }
                mask >> by
            }
            Op::LShr => {
                if let Some((x, left)) = self.as_op_const(a, Op::Shl) {
                    // `(x << j) >> k` is one shift by the difference, if the first lost no bit.
                    if self.flags(a).has(Flags::NO_UNSIGNED_WRAP)
                        || possible_bits(self, x) <= mask >> left
                    {
                        let net = if left < by { op } else { Op::Shl };
                        let shifted = self.binary_const(net, x, left.abs_diff(by));
                        let is_promised = may_spoil && self.flags(a).has(Flags::NO_UNSIGNED_WRAP);
                        if is_promised || self.has_zeros(shifted, !(mask >> by)) {
                            return Some(shifted);
                        }
                    }
                    if left == by {
                        return Some(self.binary_const(Op::And, x, mask >> by));
                    }
                }
                mask << by & mask
            }
            Op::AShr if possible_bits(self, a) < ty.sign_bit() => {
                return Some(self.binary_const(Op::LShr, a, by));
            }
            _ => return None,
        };
        let needed = self.demand(a, kept);
        (needed != a).then(|| self.binary_const(op, needed, by))
    }

    fn simplify_funnel(&mut self, op: Op, high: NodeId, low: NodeId, by: NodeId) -> Option<NodeId> {
        let ty = self.ty(high);
        let bits = u64::from(ty.bits());
        if high == low {
            let zero = self.constant(ty, 0);
            let left = if op == Op::FunnelLeft { by } else { self.binary(Op::Sub, zero, by) };
            return Some(self.binary(Op::RotateLeft, high, left));
        }
        let by = self.as_const(by)? % bits;
        let left = if op == Op::FunnelLeft { by } else { bits - by };
        if by == 0 {
            Some(if op == Op::FunnelLeft { high } else { low })
        } else if self.as_const(high).is_some() || self.as_const(low).is_some() {
            let (high, low) = (
                self.binary_const(Op::Shl, high, left),
                self.binary_const(Op::LShr, low, bits - left),
            );
            Some(self.binary(Op::Or, high, low))
        } else {
            None
        }
    }
}
