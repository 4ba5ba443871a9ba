//! How many bits each integer of a loop's body needs, so that it can be computed in narrow lanes.

use crate::analysis::range::{Range, derive_range};
use crate::ir::*;

/// The range of each scalar of a scratch graph, however deep its expression.
pub struct Ranges(Vec<Range>);

impl Ranges {
    pub fn new(g: &Graph) -> Ranges {
        let mut ranges: Vec<Range> = Vec::with_capacity(g.node_count());
        for n in g.nodes() {
            let of = |input: NodeId| ranges[input.index()];
            let range = match g.ty(n).is_int() {
                true => signed_range(g, n, of).unwrap_or_else(|| derive_range(g, n, of)),
                false => Range::full(Type::I64),
            };
            ranges.push(range);
        }
        Ranges(ranges)
    }

    /// The greatest value, taken as unsigned.
    pub fn greatest(&self, n: NodeId) -> u64 {
        self.0[n.index()].bounds().1
    }

    /// The narrowest lane from which zero-extension gives the value.
    pub fn unsigned_bits(&self, n: NodeId) -> u32 {
        lane_holding(u64::BITS - self.greatest(n).leading_zeros())
    }

    /// The narrowest lane from which sign-extension gives the value.
    pub fn signed_bits(&self, n: NodeId) -> u32 {
        let (low, high) = self.0[n.index()].signed_bounds();
        let magnitude = |x: i64| (x ^ x >> 63).leading_zeros();
        lane_holding(1 + u64::BITS - magnitude(low).min(magnitude(high)))
    }

    pub fn bits(&self, n: NodeId, is_signed: bool) -> u32 {
        if is_signed { self.signed_bits(n) } else { self.unsigned_bits(n) }
    }

    pub fn fewest_bits(&self, n: NodeId) -> u32 {
        self.unsigned_bits(n).min(self.signed_bits(n))
    }
}

pub fn lane_holding(bits: u32) -> u32 {
    bits.next_power_of_two().clamp(8, 64)
}

/// Rules that only pay here, where a product of small signed numbers is common.
fn signed_range(g: &Graph, n: NodeId, of: impl Fn(NodeId) -> Range) -> Option<Range> {
    let ty = g.ty(n);
    let bounds = |position| {
        let (low, high) = of(g.input(n, position)).signed_bounds();
        (i128::from(low), i128::from(high))
    };
    let shift = || g.as_const(g.input(n, 1)).filter(|&by| by < ty.bits().into());
    let (low, high) = match g.op(n) {
        Op::USubSat => return Some(Range::new(ty, 0, of(g.input(n, 0)).bounds().1)),
        Op::Abs => return Some(Range::new(ty, 0, bounds(0).0.abs().max(bounds(0).1.abs()) as u64)),
        Op::Mul if bounds(0).0 < 0 || bounds(1).0 < 0 => {
            let (a, b) = (bounds(0), bounds(1));
            let corners = [a.0 * b.0, a.0 * b.1, a.1 * b.0, a.1 * b.1];
            (*corners.iter().min()?, *corners.iter().max()?)
        }
        Op::Shl if bounds(0).0 < 0 => (bounds(0).0 << shift()?, bounds(0).1 << shift()?),
        Op::AShr => (bounds(0).0 >> shift()?, bounds(0).1 >> shift()?),
        Op::SMin => (bounds(0).0.min(bounds(1).0), bounds(0).1.min(bounds(1).1)),
        Op::SMax => (bounds(0).0.max(bounds(1).0), bounds(0).1.max(bounds(1).1)),
        _ => return None,
    };
    let fits = |x: i128| i128::from(ty.signed(x as u64)) == x;
    (fits(low) && fits(high)).then(|| Range::new(ty, low as u64, high as u64))
}
