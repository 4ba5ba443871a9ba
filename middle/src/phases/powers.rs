//! Multiplies out the powers of floats whose exponents have turned out to be constant.
//!
//! `powi` squares and multiplies in the order of the runtime's own function, so the result is the
//! same to the bit. `pow` is replaced only for the exponent 2, where one rounding is all there is.

use crate::builder::Builder;
use crate::ir::*;
use crate::phase_man::{Context, RWPhase};
use crate::rewrite::{Copier, Rewrite, rebuild};
use crate::target::FloatSupport;

pub struct Powers;

impl RWPhase for Powers {
    const NAME: &'static str = "powers";

    fn rewrite(&self, g: &Graph, context: &Context) -> Option<Graph> {
        let takes_float =
            |call: &Call| call.signature.params.first().is_some_and(|it| it.ty.is_float());
        let is_power = |n| constant_exponent(g, n, context).is_some();
        (g.has_call(takes_float) && g.nodes().any(is_power))
            .then(|| rebuild(g, context, |_| Expander(context)).0)
    }
}

/// The exponent of a call that is worth multiplying out.
fn constant_exponent(g: &Graph, n: NodeId, context: &Context) -> Option<i64> {
    let (Op::Call(_), &[_, callee, base, exponent]) = (g.op(n), g.inputs(n)) else { return None };
    let exponent = match (g.op(callee), g.ty(base)) {
        (Op::Helper(Helper::Powi), Type::F64) | (Op::Helper(Helper::PowiF), Type::F32) => {
            g.as_signed_const(exponent)?
        }
        (Op::Helper(Helper::Pow), Type::F64) if g.as_const(exponent)? == 2f64.to_bits() => 2,
        (Op::Helper(Helper::PowF), Type::F32) if g.as_const(exponent)? == 2f32.to_bits().into() => {
            2
        }
        _ => return None,
    };
    let registers = context.target.capabilities(g.function.features).registers;
    let is_small = !g.function.opt_level.is_for_size() || (0..=8).contains(&exponent);
    (is_small && registers.float(g.ty(base)) == FloatSupport::Computed).then_some(exponent)
}

fn power(b: &mut Builder, base: NodeId, exponent: i64) -> NodeId {
    let ty = b.ty(base);
    let one = b.constant(ty, if ty == Type::F64 { 1f64.to_bits() } else { 1f32.to_bits().into() });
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
        let Some(exponent) = constant_exponent(copier.old, n, self.0) else {
            return copier.copy_node(n);
        };
        let base = copier.value(copier.old.arguments(n)[0]);
        let result = power(copier.b, base, exponent);
        copier.set_results(n, smallvec::smallvec![result]);
    }
}
