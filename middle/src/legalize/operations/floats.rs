//! The expansions of floating-point operations. Poison in any operand makes all of such an
//! operation's result poison, so an expansion need only be right on defined values.

use super::Expander;
use crate::ir::Op::*;
use crate::ir::*;
use crate::legalize::rounding::rounded;

impl Expander<'_, '_> {
    pub(super) fn expand_float(&mut self, op: Op, ty: Type, inputs: &[NodeId]) -> NodeId {
        let word = self.b.word();
        match (op, inputs) {
            // The C library's `fmin` would let a signalling NaN win.
            (FMin | FMax, &[a, b]) => {
                let better = if op == FMin { FloatCond::OLt } else { FloatCond::OGt };
                let is_better = self.b.node(FCmp(better), Type::I1, &[b, a]);
                let is_nan = self.b.node(FCmp(FloatCond::Unordered), Type::I1, &[a, a]);
                let second_wins = self.b.binary(Or, is_better, is_nan);
                self.b.select(second_wins, b, a)
            }
            (CopySign, &[magnitude, sign]) => {
                let bits = match ty.bits() > word.bits() {
                    true => self.b.node(HighHalf, word, &[sign]),
                    false => self.b.bitcast(sign, ty.with_integer_lanes()),
                };
                let is_negative = self.b.cmp_const(Cond::SLt, bits, 0);
                let positive = self.b.node(FAbs, ty, &[magnitude]);
                let negative = self.b.node(FNeg, ty, &[positive]);
                self.b.select(is_negative, negative, positive)
            }
            (Round(rounding), &[x]) if !self.b.function.opt_level.is_for_size() => {
                rounded(rounding, x, [ty, Type::I1], |op, ty, inputs| match op {
                    Const(bits) => self.b.constant(ty, bits),
                    _ => self.node(op, ty, inputs),
                })
            }
            // A narrower integer, signed or not, fits in a signed word.
            (SignedToFloat | UnsignedToFloat, &[x]) if self.b.ty(x) != word => {
                let wide = self.extend_to_word(op == SignedToFloat, x);
                self.node(SignedToFloat, ty, &[wide])
            }
            (FloatToSigned | FloatToUnsigned, _) if ty != word => {
                let wide = self.node(FloatToSigned, word, inputs);
                self.b.resize(wide, ty)
            }
            _ => self.call(op, ty, inputs),
        }
    }
}
