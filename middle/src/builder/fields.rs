//! Joins neighbouring bytes of one value that have been moved apart and are put together again.
//!
//! Slot splitting leaves that where a value straddles two parts of a slot, as the array in a
//! `Result<[u8; 4], _>` does, which lies behind a byte for the tag.
//!
//! ```text
//! zext(x << 8) | zext(x >> 24) << 32   =>   zext(x) << 8
//! ```
//!
//! Only whole bytes are followed. Each byte of the result is then the same byte of the source as
//! before, poison or not, or else zero whatever is poison.

use super::Builder;
use crate::analysis::bits::whole_bytes;
use crate::ir::*;

const MAX_DEPTH: u32 = 5;

/// `(source << shift) & mask`, computed without loss. A negative shift is to the right.
#[derive(Clone, Copy)]
struct Field {
    source: NodeId,
    shift: i32,
    mask: u64,
}

impl Builder<'_> {
    /// `a | b`, if both are fields of one value that have moved equally far.
    pub(super) fn join_fields(&mut self, a: NodeId, b: NodeId) -> Option<NodeId> {
        let (ty, first) = (self.ty(a), Field::of(self, a, MAX_DEPTH));
        let second = Field::of(self, b, MAX_DEPTH);
        let (Field { source, shift, .. }, mask) = (first, first.mask | second.mask);
        let wide = if self.ty(source).bits() > ty.bits() { self.ty(source) } else { ty };
        let are_alike = (source, shift) == (second.source, second.shift)
            && [first.mask, second.mask].iter().all(|&it| it != 0 && it == whole_bytes(it));
        if !are_alike || shift.unsigned_abs() >= wide.bits() {
            return None;
        }
        let (op, widened) = (if shift < 0 { Op::LShr } else { Op::Shl }, self.resize(source, wide));
        let moved = self.binary_const(op, widened, shift.unsigned_abs().into());
        let moved = self.resize(moved, ty);
        Some(self.binary_const(Op::And, moved, mask))
    }
}

impl Field {
    fn of(g: &Graph, n: NodeId, depth: u32) -> Field {
        let ty = g.ty(n);
        let whole = Field { source: n, shift: 0, mask: ty.mask() };
        let constant = match (g.op(n), g.inputs(n)) {
            _ if depth == 0 => return whole,
            (Op::ZExt | Op::Trunc, _) => 0,
            (Op::And | Op::Shl | Op::LShr, &[_, other]) => match g.as_const(other) {
                Some(constant) => constant,
                None => return whole,
            },
            _ => return whole,
        };
        let inner = Field::of(g, g.input(n, 0), depth - 1);
        let (moved, mask) = match g.op(n) {
            Op::And => (0, inner.mask & constant),
            _ if constant % 8 != 0 || constant >= ty.bits().into() => return whole,
            Op::LShr => (-(constant as i32), inner.mask >> constant),
            _ => (constant as i32, inner.mask << constant),
        };
        Field { source: inner.source, shift: inner.shift + moved, mask: mask & ty.mask() }
    }
}
