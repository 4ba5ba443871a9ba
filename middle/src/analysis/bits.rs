//! Which bits of an integer are known, from the few nodes above it.
//!
//! Known bits hold for some choice of a value's poison bytes. Zero bytes hold for every choice.

use crate::ir::*;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct KnownBits {
    /// Bits beyond the type's width are in neither set.
    pub zeros: u64,
    pub ones: u64,
}

impl KnownBits {
    fn common(self, other: KnownBits) -> KnownBits {
        KnownBits { zeros: self.zeros & other.zeros, ones: self.ones & other.ones }
    }
}

pub fn known_bits(g: &Graph, n: NodeId) -> KnownBits {
    known_within(g, n, 4)
}

/// The bits that may be set.
pub fn possible_bits(g: &Graph, n: NodeId) -> u64 {
    !known_bits(g, n).zeros & g.ty(n).mask()
}

/// The bytes that are zero and never poison, each as all ones.
pub fn zero_bytes(g: &Graph, n: NodeId) -> u64 {
    zero_bytes_within(g, n, 4)
}

/// The bytes of `bits` that are all ones.
pub fn whole_bytes(bits: u64) -> u64 {
    u64::from_le_bytes(bits.to_le_bytes().map(|byte| if byte == 0xff { byte } else { 0 }))
}

fn zero_bytes_within(g: &Graph, n: NodeId, depth: u32) -> u64 {
    let (ty, mask) = (g.ty(n), g.ty(n).mask());
    let input = |position| zero_bytes_within(g, g.input(n, position), depth - 1);
    let amount = || g.as_const(g.input(n, 1)).filter(|&amount| amount < u64::from(ty.bits()));
    let zeros = match g.op(n) {
        Op::Const(bits) => !bits,
        _ if depth == 0 || !ty.is_int() || g.flags(n) != Flags::NONE => 0,
        Op::And => input(0) | input(1),
        Op::Or | Op::Xor => input(0) & input(1),
        Op::Shl => amount().map_or(0, |by| !(!input(0) << by)),
        Op::LShr => amount().map_or(0, |by| !((!input(0) & mask) >> by)),
        Op::ZExt => input(0) | !g.ty(g.input(n, 0)).mask(),
        Op::Trunc => input(0),
        Op::Select => input(1) & input(2),
        Op::CountOnes | Op::LeadingZeros | Op::TrailingZeros => !0xff,
        Op::MaskToBits => u64::MAX.checked_shl(g.ty(g.input(n, 0)).lanes().into()).unwrap_or(0),
        Op::Phi if (1..=4).contains(&g.inputs(n).len()) => {
            let each = g.inputs(n).iter().map(|&it| zero_bytes_within(g, it, (depth - 1).min(1)));
            each.fold(mask, |all, zeros| all & zeros)
        }
        _ => 0,
    };
    whole_bytes(zeros & mask)
}

/// All bits up to the highest one of `x`.
pub(crate) fn smear(x: u64) -> u64 {
    u64::MAX.checked_shr(x.leading_zeros()).unwrap_or(0)
}

fn known_within(g: &Graph, n: NodeId, depth: u32) -> KnownBits {
    let ty = g.ty(n);
    let mask = ty.mask();
    let op = g.op(n);
    if let Op::Const(bits) = op {
        return KnownBits { zeros: !bits & mask, ones: bits };
    }
    if depth == 0 || !ty.is_int() {
        return KnownBits::default();
    }
    let input = |position| known_within(g, g.input(n, position), depth - 1);
    let amount = || g.as_const(g.input(n, 1)).filter(|&amount| amount < u64::from(ty.bits()));
    let low = |count: u32| 1u64.checked_shl(count).unwrap_or(0).wrapping_sub(1);
    let (zeros, ones) = match op {
        Op::And => {
            let (a, b) = (input(0), input(1));
            (a.zeros | b.zeros, a.ones & b.ones)
        }
        Op::Or => {
            let (a, b) = (input(0), input(1));
            (a.zeros & b.zeros, a.ones | b.ones)
        }
        Op::Xor => {
            let (a, b) = (input(0), input(1));
            (a.zeros & b.zeros | a.ones & b.ones, a.zeros & b.ones | a.ones & b.zeros)
        }
        Op::Shl if amount().is_some() => {
            let (a, by) = (input(0), amount().unwrap_or(0));
            (a.zeros << by | low(by as u32), a.ones << by)
        }
        Op::LShr => match (input(0), amount()) {
            (a, Some(by)) => (a.zeros >> by | !(mask >> by), a.ones >> by),
            (a, None) => (!smear(!a.zeros & mask), 0),
        },
        Op::ZExt => {
            let a = input(0);
            (a.zeros | !g.ty(g.input(n, 0)).mask(), a.ones)
        }
        Op::SExt => {
            let (a, from) = (input(0), g.ty(g.input(n, 0)));
            (from.signed(a.zeros) as u64, from.signed(a.ones) as u64)
        }
        Op::Trunc | Op::FromExposed => {
            let a = input(0);
            (a.zeros, a.ones)
        }
        Op::Add | Op::Mul => {
            let (a, b) = (input(0), input(1));
            let (a_low, b_low) = (a.zeros.trailing_ones(), b.zeros.trailing_ones());
            let (a_max, b_max) = (!a.zeros & mask, !b.zeros & mask);
            let (trailing, max) = match op {
                Op::Add => (a_low.min(b_low), a_max.checked_add(b_max)),
                _ => (a_low + b_low, a_max.checked_mul(b_max)),
            };
            (low(trailing) | max.map_or(0, |max| !smear(max)), 0)
        }
        Op::Select => {
            let both = input(1).common(input(2));
            (both.zeros, both.ones)
        }
        Op::CountOnes | Op::LeadingZeros | Op::TrailingZeros => (!smear(u64::from(ty.bits())), 0),
        Op::MaskToBits => (!low(u32::from(g.ty(g.input(n, 0)).lanes())), 0),
        Op::Phi if (1..=4).contains(&g.inputs(n).len()) => {
            let each = g.inputs(n).iter().map(|&value| known_within(g, value, (depth - 1).min(1)));
            let all = each.reduce(KnownBits::common).unwrap_or_default();
            (all.zeros, all.ones)
        }
        _ => (0, 0),
    };
    KnownBits { zeros: zeros & mask, ones: ones & mask }
}
