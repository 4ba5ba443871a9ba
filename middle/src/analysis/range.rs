//! Intervals of integers that may wrap, and the orderings that two integers may have.

use super::bits::smear;
use crate::ir::*;

/// `low, low + 1, ..., low + span`, modulo the type's size. Never empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    ty: Type,
    low: u64,
    span: u64,
}

impl Range {
    /// Both bounds are included.
    pub fn new(ty: Type, low: u64, high: u64) -> Range {
        Range { ty, low: low & ty.mask(), span: high.wrapping_sub(low) & ty.mask() }
    }

    pub fn full(ty: Type) -> Range {
        Range { ty, low: 0, span: ty.mask() }
    }

    pub fn single(ty: Type, value: u64) -> Range {
        Range::new(ty, value, value)
    }

    pub fn ty(self) -> Type {
        self.ty
    }

    pub fn low(self) -> u64 {
        self.low
    }

    pub fn high(self) -> u64 {
        self.low.wrapping_add(self.span) & self.ty.mask()
    }

    /// One less than the number of values.
    pub fn span(self) -> u64 {
        self.span
    }

    pub fn is_full(self) -> bool {
        self.span == self.ty.mask()
    }

    pub fn as_single(self) -> Option<u64> {
        (self.span == 0).then_some(self.low)
    }

    pub fn contains(self, value: u64) -> bool {
        value.wrapping_sub(self.low) & self.ty.mask() <= self.span
    }

    pub fn includes(self, other: Range) -> bool {
        let start = other.low.wrapping_sub(self.low) & self.ty.mask();
        self.is_full() || start <= self.span && other.span <= self.span - start
    }

    pub fn overlaps(self, other: Range) -> bool {
        self.contains(other.low) || other.contains(self.low)
    }

    /// The least and the greatest value, unsigned.
    pub fn bounds(self) -> (u64, u64) {
        if self.high() >= self.low { (self.low, self.high()) } else { (0, self.ty.mask()) }
    }

    pub fn signed_bounds(self) -> (i64, i64) {
        let sign = self.ty.sign_bit();
        let (low, high) = self.plus(sign).bounds();
        (self.ty.signed(low ^ sign), self.ty.signed(high ^ sign))
    }

    pub fn plus(self, amount: u64) -> Range {
        Range { low: self.low.wrapping_add(amount) & self.ty.mask(), ..self }
    }

    /// A range that holds all that is in both.
    pub fn intersect(self, other: Range) -> Range {
        match (self.contains(other.low), other.contains(self.low)) {
            _ if self.includes(other) => other,
            _ if other.includes(self) => self,
            (true, false) => Range::new(self.ty, other.low, self.high()),
            (false, true) => Range::new(self.ty, self.low, other.high()),
            // Two pieces, or none at all in code that never runs.
            _ => std::cmp::min_by_key(self, other, |range| range.span),
        }
    }

    pub fn union(self, other: Range) -> Range {
        if self.includes(other) {
            return self;
        }
        let joined = |a: Range, b: Range| Range::new(self.ty, a.low, b.high());
        let candidates = [other, joined(self, other), joined(other, self)];
        let covering =
            candidates.into_iter().filter(|range| range.includes(self) && range.includes(other));
        covering.min_by_key(|range| range.span).unwrap_or(Range::full(self.ty))
    }

    /// Every `x` for which `x cond y` holds for some `y` in this range, or `None` if there is none.
    pub fn satisfying(self, cond: Cond) -> Option<Range> {
        let (ty, max) = (self.ty, self.ty.mask());
        if cond.is_signed() {
            let sign = ty.sign_bit();
            return Some(self.plus(sign).satisfying(cond.unsigned())?.plus(sign));
        }
        let (low, high) = self.bounds();
        Some(match cond {
            Cond::Eq => self,
            Cond::Ne if self.span == 0 => Range::new(ty, low.wrapping_add(1), low.wrapping_sub(1)),
            Cond::ULt => Range::new(ty, 0, high.checked_sub(1)?),
            Cond::ULe => Range::new(ty, 0, high),
            Cond::UGt => Range::new(ty, (low < max).then(|| low + 1)?, max),
            Cond::UGe => Range::new(ty, low, max),
            _ => Range::full(ty),
        })
    }

    /// The result of comparing any value of this range with any of `other`, if it is always the same.
    pub fn compare(self, cond: Cond, other: Range) -> Option<bool> {
        if cond.is_equality() {
            let is_equal = self.overlaps(other);
            return (!is_equal || self.span | other.span == 0)
                .then_some(is_equal == (cond == Cond::Eq));
        }
        let shift = if cond.is_signed() { self.ty.sign_bit() } else { 0 };
        let (a, b) = (self.plus(shift).bounds(), other.plus(shift).bounds());
        let is_less = |a: (u64, u64), b: (u64, u64)| (a.1 < b.0 || a.0 >= b.1).then_some(a.1 < b.0);
        match cond {
            Cond::ULt | Cond::SLt => is_less(a, b),
            Cond::UGt | Cond::SGt => is_less(b, a),
            Cond::UGe | Cond::SGe => is_less(a, b).map(|is| !is),
            _ => is_less(b, a).map(|is| !is),
        }
    }

    /// Whether the operation overflows, if that is the same for all values of both ranges.
    pub fn overflows(self, checked: Checked, other: Range) -> Option<bool> {
        let ty = self.ty;
        if let Checked::UAdd | Checked::UMul = checked {
            let apply = |a, b| {
                if checked == Checked::UAdd {
                    u128::from(a) + u128::from(b)
                } else {
                    u128::from(a) * u128::from(b)
                }
            };
            let (a, b) = (self.bounds(), other.bounds());
            let (least, most) =
                (apply(a.0, b.0) > ty.mask().into(), apply(a.1, b.1) > ty.mask().into());
            return (least == most).then_some(least);
        }
        let (a, b) = (self.signed_bounds(), other.signed_bounds());
        let fits = [(a.0, b.0), (a.0, b.1), (a.1, b.0), (a.1, b.1)].map(|(a, b)| {
            let (a, b) = (i128::from(a), i128::from(b));
            let exact = match checked {
                Checked::SAdd => a + b,
                Checked::SSub => a - b,
                _ => a * b,
            };
            i128::from(ty.signed(exact as u64)) == exact
        });
        (fits == [true; 4] || self.span == 0 && other.span == 0).then_some(!fits[0])
    }
}

/// The range that a node's form alone gives it.
pub fn range_of(g: &Graph, n: NodeId) -> Range {
    fn within(g: &Graph, n: NodeId, depth: u32) -> Range {
        derive_range(g, n, |input| match g.as_const(input) {
            Some(bits) => Range::single(g.ty(input), bits),
            None if depth == 0 => Range::full(g.ty(input)),
            None => within(g, input, depth - 1),
        })
    }
    within(g, n, 2)
}

/// The range of an integer node, given those of its inputs.
pub fn derive_range(g: &Graph, n: NodeId, of: impl Fn(NodeId) -> Range) -> Range {
    let ty = g.ty(n);
    let (full, max) = (Range::full(ty), ty.mask());
    let input = |position| of(g.input(n, position));
    let bounds = || (input(0).bounds(), input(1).bounds());
    let between = |low, high| Range::new(ty, low, high);
    let no_wrap = g.flags(n).has(Flags::NO_UNSIGNED_WRAP);
    let op = g.op(n);
    match op {
        Op::Const(bits) => Range::single(ty, bits),
        Op::Address(_) | Op::Slot(_) | Op::Helper(_) | Op::ThreadLocal(_) => between(1, max),
        Op::Offset
            if g.is_constant(n)
                && matches!(g.op(g.input(n, 0)), Op::Slot(_))
                && g.as_const(g.input(n, 1)) < Some(1 << 24) =>
        {
            between(1, max)
        }
        Op::Add | Op::Offset | Op::Sub => {
            let (a, b) = (input(0), input(1));
            let low = if op == Op::Sub {
                a.low.wrapping_sub(b.high())
            } else {
                a.low.wrapping_add(b.low)
            };
            let span = a.span.checked_add(b.span).filter(|&span| span <= max);
            let wrapping = span.map_or(full, |span| Range { ty, low: low & max, span });
            // No object lies at address zero, or ends there.
            let is_in_object =
                g.flags(n).has(Flags::IN_BOUNDS) && !(a.contains(0) && b.contains(0));
            let wrapping =
                if is_in_object { wrapping.intersect(between(1, max)) } else { wrapping };
            match op {
                _ if !no_wrap => wrapping,
                Op::Sub => wrapping.intersect(between(0, a.bounds().1)),
                _ => wrapping
                    .intersect(between(a.bounds().0.saturating_add(b.bounds().0).min(max), max)),
            }
        }
        Op::Mul | Op::Shl => {
            let (a, mut b) = bounds();
            if op == Op::Shl {
                if b.1 >= ty.bits().into() {
                    return full;
                }
                b = (1 << b.0, 1 << b.1);
            }
            match a.1.checked_mul(b.1).filter(|&high| high <= max) {
                Some(high) => between(a.0 * b.0, high),
                None if no_wrap => between(a.0.saturating_mul(b.0).min(max), max),
                None => full,
            }
        }
        Op::UDiv => {
            let (a, b) = bounds();
            between(a.0 / b.1.max(1), a.1 / b.0.max(1))
        }
        Op::URem => {
            let (a, b) = bounds();
            between(0, a.1.min(b.1.saturating_sub(1)))
        }
        Op::LShr => {
            let (a, b) = bounds();
            between(a.0 >> b.1.min(63), a.1 >> b.0.min(63))
        }
        Op::And => {
            let (a, b) = bounds();
            between(0, a.1.min(b.1))
        }
        Op::Or | Op::Xor => {
            let (a, b) = bounds();
            between(if op == Op::Or { a.0.max(b.0) } else { 0 }, smear(a.1 | b.1))
        }
        Op::UMin => {
            let (a, b) = bounds();
            between(a.0.min(b.0), a.1.min(b.1))
        }
        Op::UMax => {
            let (a, b) = bounds();
            between(a.0.max(b.0), a.1.max(b.1))
        }
        Op::ZExt => {
            let (low, high) = input(0).bounds();
            between(low, high)
        }
        Op::SExt => {
            let (low, high) = input(0).signed_bounds();
            between(low as u64, high as u64)
        }
        Op::Trunc => match input(0) {
            a if a.span <= max => between(a.low, a.high()),
            _ => full,
        },
        Op::FromExposed => input(0),
        Op::Select => match input(0).as_single() {
            Some(holds) => input(2 - holds as usize),
            None => input(1).union(input(2)),
        },
        Op::CountOnes | Op::LeadingZeros | Op::TrailingZeros => {
            let never_zero = op != Op::CountOnes && !input(0).contains(0);
            between(0, u64::from(ty.bits()) - u64::from(never_zero))
        }
        Op::MaskToBits => between(0, u64::MAX >> (64 - g.ty(g.input(n, 0)).lanes().min(64))),
        // Other inputs' facts may hold only on their own edges, or in another iteration.
        Op::Phi if g.inputs(n).len() <= 16 => {
            let each = g.inputs(n).iter().map(|&value| match g.op(value) {
                Op::Const(bits) => Some(Range::single(ty, bits)),
                Op::Address(_) | Op::Slot(_) => Some(between(1, max)),
                Op::ZExt => Some(between(0, g.ty(g.input(value, 0)).mask())),
                _ => None,
            });
            if each.clone().any(|range| range.is_none()) {
                return full;
            }
            each.flatten().reduce(Range::union).unwrap_or(full)
        }
        _ => full,
    }
}

/// A set of the five ways in which two integers can be ordered: equal, or less or greater as
/// unsigned numbers and, independently, as signed ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Outcomes(pub u8);

impl Outcomes {
    pub const COUNT: u32 = 5;
    pub const ALL: Outcomes = Outcomes(0b11111);

    pub fn of(cond: Cond) -> Outcomes {
        const EQUAL: u8 = 1;
        const U_LESS: u8 = 0b00110;
        const U_GREATER: u8 = 0b11000;
        const S_LESS: u8 = 0b01010;
        const S_GREATER: u8 = 0b10100;
        Outcomes(match cond {
            Cond::Eq => EQUAL,
            Cond::Ne => U_LESS | U_GREATER,
            Cond::ULt => U_LESS,
            Cond::ULe => U_LESS | EQUAL,
            Cond::UGt => U_GREATER,
            Cond::UGe => U_GREATER | EQUAL,
            Cond::SLt => S_LESS,
            Cond::SLe => S_LESS | EQUAL,
            Cond::SGt => S_GREATER,
            Cond::SGe => S_GREATER | EQUAL,
        })
    }

    pub fn as_cond(self) -> Option<Cond> {
        use Cond::*;
        [Eq, Ne, ULt, ULe, UGt, UGe, SLt, SLe, SGt, SGe]
            .into_iter()
            .find(|&cond| Outcomes::of(cond) == self)
    }

    /// The result of a comparison, if it is the same for all of these outcomes.
    pub fn decide(self, cond: Cond) -> Option<bool> {
        match self.0 & Outcomes::of(cond).0 {
            0 => Some(false),
            accepted => (accepted == self.0).then_some(true),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::fold::compare;

    /// Ranges of bytes with their ends around the places where signed and unsigned order wrap.
    fn ranges() -> Vec<Range> {
        let ends = [0, 1, 9, 127, 128, 129, 254, 255];
        ends.iter().flat_map(|&low| ends.map(|high| Range::new(Type::I8, low, high))).collect()
    }

    #[test]
    fn set_operations_lose_no_value() {
        for (a, b) in ranges().into_iter().flat_map(|a| ranges().into_iter().map(move |b| (a, b))) {
            let (meet, join) = (a.intersect(b), a.union(b));
            for x in 0..256 {
                assert!(!(a.contains(x) && b.contains(x)) || meet.contains(x), "{a:?} {b:?} {x}");
                assert!(!(a.contains(x) || b.contains(x)) || join.contains(x), "{a:?} {b:?} {x}");
            }
        }
    }

    #[test]
    fn decided_comparisons_hold_for_every_pair() {
        use Cond::*;
        let samples = |range: Range| {
            [0, 1, 5, 9, 126, 127, 128, 129, 200, 254, 255]
                .into_iter()
                .filter(move |&x| range.contains(x))
        };
        for (a, b) in ranges().into_iter().flat_map(|a| ranges().into_iter().map(move |b| (a, b))) {
            for cond in [Eq, Ne, ULt, ULe, UGt, UGe, SLt, SLe, SGt, SGe] {
                let Some(decided) = a.compare(cond, b) else { continue };
                for x in samples(a) {
                    assert!(
                        samples(b).all(|y| compare(cond, Type::I8, x, y) == decided),
                        "{a:?} {cond:?} {b:?}"
                    );
                }
            }
        }
    }
}
