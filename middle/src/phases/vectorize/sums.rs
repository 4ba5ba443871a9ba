//! Gathers the terms of a reduction into one register.
//!
//! Only the total of the lanes matters, so a term may go to any lane. A term that takes several
//! registers is folded into one first, which leaves one operation on the path from each iteration to
//! the next. Narrow terms of a sum are never extended: neighbouring lanes are added into the wider
//! lane that they share.
//!
//! ```text
//! bytes  a b c d        x & 0x00ff + x >> 8        16-bit lanes  a+b  c+d
//! ```

use super::carried::{Term, Total};
use super::widen::Widener;
use crate::builder::{Builder, LaneBits};
use crate::ir::*;

/// The register in which a total of this type is gathered.
pub fn accumulator_type(total: Type, register_bytes: u32) -> Type {
    if total == Type::I1 { Type::I8 } else { total }.filling(register_bytes)
}

/// The vector whose lane `i` is lane `pick(i)` of `a` followed by `b`.
pub fn shuffle(
    b: &mut Builder,
    sources: [NodeId; 2],
    lanes: u16,
    pick: impl Fn(u64) -> u64,
) -> NodeId {
    let indices: LaneBits = (0..lanes.into()).map(|lane| Some(pick(lane))).collect();
    let indices = b.constant_lanes(Type::I32.vector(lanes), &indices);
    let ty = b.ty(sources[0]).lane().vector(lanes);
    b.node(Op::Shuffle, ty, &[sources[0], sources[1], indices])
}

/// A term of a total of `op`, frozen if the order of the terms would decide which bytes are poison.
/// For instance, `(0x0f & 0xf0) & poison` is zero, but `(0x0f & poison) & 0xf0` is poison.
pub fn for_any_order(b: &mut Builder, op: Op, term: NodeId) -> NodeId {
    let is_associative = matches!(op, Op::Add | Op::Mul | Op::Xor) || b.ty(term) == Type::I1;
    if is_associative { term } else { b.freeze(term) }
}

pub struct Gatherer<'w, 'a, 'p> {
    pub w: &'w mut Widener<'a, 'p>,
    pub total: &'w Total,
    /// The accumulator's type.
    pub ty: Type,
}

impl Gatherer<'_, '_, '_> {
    /// The accumulator after it has taken in all the terms.
    pub fn gather(&mut self, accumulator: NodeId) -> NodeId {
        let (op, mut groups) = (self.total.op, [None; 2]);
        for term in &self.total.terms {
            let value = self.term(term);
            let group = &mut groups[usize::from(term.is_subtracted)];
            *group = Some(group.map_or(value, |so_far| self.w.b.binary(op, so_far, value)));
        }
        let groups = [op, Op::Sub].into_iter().zip(groups);
        groups.fold(accumulator, |total, (op, group)| {
            group.map_or(total, |group| self.w.b.binary(op, total, group))
        })
    }

    fn term(&mut self, term: &Term) -> NodeId {
        let (value, scalar) = (term.value, self.w.g.ty(term.value));
        let neutral = self.total.neutral(self.ty.lane());
        if scalar == Type::I1 {
            // Lanes of all ones or zeros are the same in any width.
            let width = self.w.mask_width(value).max(8);
            let mask = self.w.whole(value);
            let mask = self.where_counted(term, mask, neutral);
            let lanes = Type::int(width).expect("a lane").vector(self.w.lanes);
            let lanes = self.w.b.resize_signed(mask, lanes);
            let bytes = self.as_lanes(lanes, Type::I8);
            return self.folded(bytes, neutral);
        }
        let narrow = (self.total.op == Op::Add).then(|| {
            self.products(term).or_else(|| self.distances(term)).or_else(|| self.narrow_sum(term))
        });
        narrow.flatten().unwrap_or_else(|| {
            let lanes = self.w.whole(value);
            let lanes = self.where_counted(term, lanes, neutral);
            let lanes = for_any_order(self.w.b, self.total.op, lanes);
            self.folded(lanes, neutral)
        })
    }

    /// The conditions are frozen. One that is poison spoils only the bytes of the total that the term
    /// would change, but may spoil any byte of the term.
    fn where_counted(&mut self, term: &Term, mut lanes: NodeId, otherwise: u64) -> NodeId {
        let is_alone = self.total.terms.len() == 1 && term.conditions.len() == 1;
        for &(condition, holds) in &term.conditions {
            let mask = self.w.whole(condition);
            let b = &mut *self.w.b;
            let mask = match (b.op(mask), b.inputs(mask)) {
                // In this form the builder can still find a minimum or a maximum.
                (Op::Cmp(cond), &[x, limit])
                    if is_alone && x == lanes && b.as_splat_const(limit) == Some(otherwise) =>
                {
                    lanes = b.freeze(lanes);
                    b.cmp(cond, lanes, limit)
                }
                _ => b.freeze(mask),
            };
            let other = b.constant(b.ty(lanes), otherwise);
            lanes = if holds { b.select(mask, lanes, other) } else { b.select(mask, other, lanes) };
        }
        lanes
    }

    fn as_lanes(&mut self, x: NodeId, lane: Type) -> NodeId {
        self.w.b.bitcast(x, lane.filling(self.w.b.ty(x).bytes()))
    }

    /// The registers of a vector. The spare lanes of a short one get `filler`.
    fn registers(&mut self, x: NodeId, filler: u64) -> Values {
        let b = &mut *self.w.b;
        let (lanes, each) = (u64::from(b.ty(x).lanes()), b.ty(x).filling(self.ty.bytes()).lanes());
        let filler = b.constant(b.ty(x), filler);
        let starts = (0..lanes).step_by(each.into());
        starts.map(|start| shuffle(b, [x, filler], each, |lane| lanes.min(start + lane))).collect()
    }

    fn folded(&mut self, x: NodeId, neutral: u64) -> NodeId {
        let registers = self.registers(x, neutral);
        self.combined(registers)
    }

    fn combined(&mut self, registers: Values) -> NodeId {
        let combine = |a, b| self.w.b.binary(self.total.op, a, b);
        registers.into_iter().reduce(combine).expect("a vector has a register")
    }

    /// Products of 16-bit numbers, where the target multiplies and adds them in pairs.
    fn products(&mut self, term: &Term) -> Option<NodeId> {
        let (g, ranges) = (self.w.g, self.w.ranges);
        let is_extended = matches!(g.op(term.value), Op::ZExt | Op::SExt);
        let product = if is_extended { g.input(term.value, 0) } else { term.value };
        let (Op::Mul, &[a, b]) = (g.op(product), g.inputs(product)) else { return None };
        // A pair's sum wraps at 32 bits.
        let is_total = !is_extended && self.ty.lane() == Type::I32;
        let is_small = self.ty.lane_bits() >= 32 && ranges.greatest(product) >> 30 == 0;
        let bits = g.ty(product).bits();
        let mut is_short = |x| ranges.signed_bits(x) <= 16 && self.w.width(x, bits) <= 16;
        if bits < 32 || !(is_total || is_small) || !is_short(a) || !is_short(b) {
            return None;
        }
        let [a, b] = [a, b].map(|x| self.w.exact(x, 16, true));
        let [a, b] = [a, b].map(|x| self.where_counted(term, x, 0));
        let mut sums = Values::new();
        for (a, b) in self.registers(a, 0).into_iter().zip(self.registers(b, 0)) {
            sums.push(self.w.target.multiply_pairs(self.w.b, a, b)?);
        }
        Some(self.summed(sums, ranges.greatest(product).saturating_mul(2)))
    }

    /// Distances between bytes, as [`lane_operator`](super::operators::lane_operator) spells them.
    fn distances(&mut self, term: &Term) -> Option<NodeId> {
        let (g, ranges) = (self.w.g, self.w.ranges);
        let mut either = term.value;
        let keeps_byte = |n: NodeId| match g.op(n) {
            Op::ZExt | Op::Trunc => g.ty(n) != Type::I1,
            _ => g.as_op_const(n, Op::And).is_some_and(|it| it.1 & 0xff == 0xff),
        };
        while keeps_byte(either) {
            either = g.input(either, 0);
        }
        let (Op::Or, &[above, below]) = (g.op(either), g.inputs(either)) else { return None };
        let (Op::USubSat, &[a, b]) = (g.op(above), g.inputs(above)) else { return None };
        if g.op(below) != Op::USubSat
            || g.inputs(below) != [b, a]
            || ranges.greatest(a).max(ranges.greatest(b)) > 0xff
            || self.ty.lane() == Type::I8
        {
            return None;
        }
        let [a, b] = [a, b].map(|x| self.w.exact(x, 8, false));
        let [a, b] = [a, b].map(|x| self.where_counted(term, x, 0));
        let pairs = self.registers(a, 0).into_iter().zip(self.registers(b, 0));
        let sums = pairs.map(|(a, b)| self.sum_distances([a, b])).collect::<Option<_>>()?;
        Some(self.combined(sums))
    }

    fn sum_distances(&mut self, bytes: [NodeId; 2]) -> Option<NodeId> {
        let sums = self.w.target.sum_distances(self.w.b, bytes)?;
        Some(self.as_lanes(sums, self.ty.lane()))
    }

    /// A term that is at hand in narrower lanes than the total's.
    fn narrow_sum(&mut self, term: &Term) -> Option<NodeId> {
        let (value, ranges) = (term.value, self.w.ranges);
        let bits = self.ty.lane_bits();
        let masks = term.conditions.iter().map(|it| self.w.mask_width(it.0)).max().unwrap_or(0);
        let width = match self.w.width(value, bits) {
            0 => masks,
            width => width,
        };
        let width = width.max(ranges.fewest_bits(value));
        if width >= bits {
            return None;
        }
        let is_signed = ranges.unsigned_bits(value) > width;
        let lanes = self.w.exact(value, width, is_signed);
        let lanes = self.where_counted(term, lanes, 0);
        let mut registers = self.registers(lanes, 0);
        if !is_signed {
            return Some(self.summed(registers, ranges.greatest(value)));
        }
        // Flipping the sign bit adds its weight, which makes a signed number an unsigned one.
        let narrow = self.w.b.ty(registers[0]);
        registers
            .iter_mut()
            .for_each(|x| *x = self.w.b.binary_const(Op::Xor, *x, narrow.sign_bit()));
        let added = narrow.sign_bit() * u64::from(narrow.lanes()) * registers.len() as u64;
        let sum = self.summed(registers, narrow.mask());
        let added = (0..self.ty.lanes()).map(|lane| Some(if lane == 0 { added } else { 0 }));
        let added = self.w.b.constant_lanes(self.ty, &added.collect::<LaneBits>());
        Some(self.w.b.binary(Op::Sub, sum, added))
    }

    /// One register of the accumulator's type with the sum of all these unsigned lanes.
    fn summed(&mut self, mut registers: Values, mut greatest: u64) -> NodeId {
        loop {
            let lane = self.w.b.ty(registers[0]).lane();
            let all = greatest.saturating_mul(registers.len() as u64);
            if lane == self.ty.lane() {
                return self.combined(registers);
            } else if all <= lane.mask() {
                (registers, greatest) = (smallvec::smallvec![self.combined(registers)], all);
            }
            if greatest <= 0xff {
                let sums = registers.iter().map(|&x| {
                    let bytes = self.as_lanes(x, Type::I8);
                    let zeros = self.w.b.constant(self.w.b.ty(bytes), 0);
                    self.sum_distances([bytes, zeros])
                });
                if let Some(sums) = sums.collect() {
                    return self.combined(sums);
                }
            }
            for x in &mut registers {
                let pairs = self.as_lanes(*x, Type::int(2 * lane.bits()).expect("a wider lane"));
                let even = self.w.b.binary_const(Op::And, pairs, lane.mask());
                let odd = self.w.b.binary_const(Op::LShr, pairs, lane.bits().into());
                *x = self.w.b.binary(Op::Add, even, odd);
            }
            greatest = greatest.saturating_mul(2);
        }
    }
}
