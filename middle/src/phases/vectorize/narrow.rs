//! Narrows lanes with the target's saturating instructions, where that changes no value or does the
//! work of a clamp. Plain truncation may need a mask or two shifts first.

use super::sums::shuffle;
use super::widen::Widener;
use crate::ir::*;

impl Widener<'_, '_> {
    /// The lanes of `n`, which is computed in `own` bits, in a `width` that it fits.
    pub fn narrowed(&mut self, n: NodeId, own: u32, width: u32) -> Option<NodeId> {
        let (g, narrow) = (self.g, Type::int(width)?);
        let limits = |is_signed| match is_signed {
            true => (narrow.signed(narrow.sign_bit()), (narrow.mask() >> 1) as i64),
            false => (0, narrow.mask() as i64),
        };
        let clamped = as_clamp(g, n).filter(|it| [false, true].map(limits).contains(&it.1));
        let (x, is_signed) = match clamped {
            Some((x, range)) => (x, range.0 < 0),
            None => {
                (n, [false, true].into_iter().find(|&sign| self.ranges.bits(n, sign) <= width)?)
            }
        };
        let has_sign = is_signed || clamped.is_some();
        let bits = g.ty(x).bits();
        if own > bits.min(32) || self.width(x, bits).max(self.ranges.bits(x, has_sign)) != own {
            return None;
        }
        let mut lanes = self.exact(x, own, has_sign);
        while self.b.ty(lanes).lane_bits() > width {
            let is_last = self.b.ty(lanes).lane_bits() == 2 * width;
            lanes = self.halved(lanes, is_signed || !is_last)?;
        }
        Some(lanes)
    }

    /// Signed lanes, each clamped to the range of a signed or unsigned lane of half its width.
    fn halved(&mut self, x: NodeId, is_signed: bool) -> Option<NodeId> {
        let (ty, b) = (self.b.ty(x), &mut *self.b);
        let most = self.target.preferred_bytes(b.function.features);
        let each = ty.filling((ty.bytes() / 2).clamp(16, most)).lanes();
        let (none, all) = (b.undef(ty), u64::from(ty.lanes()));
        let mut packed = Values::new();
        for start in (0..all).step_by(2 * usize::from(each)) {
            let pair = [start, start + u64::from(each)]
                .map(|start| shuffle(b, [x, none], each, |lane| all.min(start + lane)));
            packed.push(self.target.pack_saturated(b, pair, is_signed)?);
        }
        while packed.len() > 1 {
            let lanes = 2 * b.ty(packed[0]).lanes();
            packed =
                packed.chunks(2).map(|it| shuffle(b, [it[0], it[1]], lanes, |at| at)).collect();
        }
        Some(shuffle(b, [packed[0]; 2], ty.lanes(), |lane| lane))
    }
}

/// What is clamped, with the signed limits.
fn as_clamp(g: &Graph, n: NodeId) -> Option<(NodeId, (i64, i64))> {
    let limited = |n, op| g.as_op_const(n, op).map(|(x, bits)| (x, g.ty(x).signed(bits)));
    if let Some((inner, low)) = limited(n, Op::SMax) {
        let (x, high) = limited(inner, Op::SMin)?;
        return Some((x, (low, high)));
    }
    let (inner, high) = limited(n, Op::SMin)?;
    let (x, low) = limited(inner, Op::SMax)?;
    Some((x, (low, high)))
}
