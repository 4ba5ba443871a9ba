//! Replaces calls of the mathematical library by arithmetic that gives the same bits.
//!
//! - `powi` with a constant exponent squares and multiplies in the order of the runtime's own function.
//! - `pow` is replaced only for the exponent 2, where one rounding is all there is.
//! - `round` adds the greatest float below a half, away from zero, and cuts the fraction off. The sum
//!   reaches the next whole number just if the fraction is at least a half.

use crate::builder::Builder;
use crate::ir::*;
use crate::phase_man::{Context, RWPhase};
use crate::rewrite::{Copier, Rewrite, rebuild};
use crate::target::FloatSupport;

pub struct MathCalls;

impl RWPhase for MathCalls {
    const NAME: &'static str = "math-calls";

    fn rewrite(&self, g: &Graph, context: &Context) -> Option<Graph> {
        let takes_float =
            |call: &Call| call.signature.params.first().is_some_and(|it| it.ty.is_float());
        (g.has_call(takes_float) && g.nodes().any(|n| formula(g, n, context).is_some()))
            .then(|| rebuild(g, context, |_| Expander(context)).0)
    }
}

enum Formula {
    Power(i64),
    Round,
}

/// What a call is worth replacing by.
fn formula(g: &Graph, n: NodeId, context: &Context) -> Option<Formula> {
    let (Op::Call(_), &[_, callee, x, ref others @ ..]) = (g.op(n), g.inputs(n)) else {
        return None;
    };
    let (Op::Helper(helper), ty) = (g.op(callee), g.ty(x)) else { return None };
    let formula = match (helper, ty, others) {
        (Helper::Powi, Type::F64, &[exponent]) | (Helper::PowiF, Type::F32, &[exponent]) => {
            Formula::Power(g.as_signed_const(exponent)?)
        }
        (Helper::Pow, Type::F64, &[exponent]) | (Helper::PowF, Type::F32, &[exponent])
            if g.as_const(exponent)? == ty.float_bits(2.0) =>
        {
            Formula::Power(2)
        }
        (Helper::Round, Type::F64, []) | (Helper::RoundF, Type::F32, []) => Formula::Round,
        _ => return None,
    };
    let registers = context.target.capabilities(g.function.features).registers;
    let is_small = !g.function.opt_level.is_for_size() || matches!(formula, Formula::Power(0..=8));
    (is_small && registers.float(ty) == FloatSupport::Computed).then_some(formula)
}

fn round(b: &mut Builder, x: NodeId) -> NodeId {
    let ty = b.ty(x);
    let nearly_half = b.constant(ty, ty.float_bits(0.5) - 1);
    let away = b.binary(Op::CopySign, nearly_half, x);
    let sum = b.binary(Op::FAdd, x, away);
    b.node(Op::Round(Rounding::TowardZero), ty, &[sum])
}

fn power(b: &mut Builder, base: NodeId, exponent: i64) -> NodeId {
    let ty = b.ty(base);
    let one = b.constant(ty, ty.float_bits(1.0));
    let (mut square, mut product) = (base, None);
    let mut rest = exponent.unsigned_abs();
    while rest != 0 {
        if rest & 1 != 0 {
            product = Some(product.map_or(square, |product| b.binary(Op::FMul, product, square)));
        }
        square = b.binary(Op::FMul, square, square);
        rest >>= 1;
    }
    let product = product.unwrap_or(one);
    if exponent < 0 { b.binary(Op::FDiv, one, product) } else { product }
}

struct Expander<'a>(&'a Context<'a>);

impl Rewrite for Expander<'_> {
    const KEEPS_WRITES: bool = true;

    fn node(&mut self, copier: &mut Copier, n: NodeId) {
        let Some(formula) = formula(copier.old, n, self.0) else {
            return copier.copy_node(n);
        };
        let x = copier.value(copier.old.arguments(n)[0]);
        let result = match formula {
            Formula::Power(exponent) => power(copier.b, x, exponent),
            Formula::Round => round(copier.b, x),
        };
        copier.set_results(n, smallvec::smallvec![result]);
    }
}
