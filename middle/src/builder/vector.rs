//! Local rewrites of vector operations.

use super::Builder;
use crate::ir::*;

impl Builder<'_> {
    pub(super) fn simplify_vector(
        &mut self,
        op: Op,
        ty: Type,
        inputs: &[NodeId],
    ) -> Option<NodeId> {
        match (op, inputs) {
            (Op::Bitcast | Op::Splat | Op::Extract, &[x, ..]) if self.op(x) == Op::Undef => {
                Some(self.undef(ty))
            }
            (Op::Extract, &[vector, index]) => match self.op(vector) {
                Op::Splat => Some(self.input(vector, 0)),
                Op::Vector => {
                    self.inputs(vector).get(usize::try_from(self.as_const(index)?).ok()?).copied()
                }
                Op::Insert if self.as_const(index)? == self.as_const(self.input(vector, 2))? => {
                    Some(self.input(vector, 1))
                }
                _ => None,
            },
            _ => None,
        }
    }
}
