//! Calls of the helpers that do what the target cannot: those of `compiler_builtins`, which have
//! libgcc's names, and those of the C library.

use super::types::{FloatKind, Lane, Shape};
use crate::Builder;
use crate::ir::*;

/// Calls a function that only computes its results from its arguments.
pub fn call(b: &mut Builder, helper: Helper, signature: Signature, arguments: &[NodeId]) -> Values {
    let target = b.address(Op::Helper(helper));
    b.plain_call(Call::new(signature.into(), Effects::PURE), target, arguments)
}

/// The name of the helper that applies `op` to operands of the type `from`, and gives a `to`.
pub fn name(op: Op, from: Shape, to: Shape) -> String {
    let (source, result) = (mode(from), mode(to));
    let binary = |stem| format!("__{stem}{source}3");
    let conversion = |stem| format!("__{stem}{source}{result}");
    match op {
        Op::FAdd => binary("add"),
        Op::FSub => binary("sub"),
        Op::Mul | Op::FMul => binary("mul"),
        Op::SDiv | Op::FDiv => binary("div"),
        Op::UDiv => binary("udiv"),
        Op::SRem => binary("mod"),
        Op::URem => binary("umod"),
        Op::FloatToSigned => conversion("fix"),
        Op::FloatToUnsigned => conversion("fixuns"),
        Op::SignedToFloat => conversion("float"),
        Op::UnsignedToFloat => conversion("floatun"),
        Op::FloatToFloat if to.bits() > from.bits() => conversion("extend") + "2",
        Op::FloatToFloat => conversion("trunc") + "2",
        Op::MulAdd => math_name("fma", from),
        Op::Sqrt => math_name("sqrt", from),
        Op::Round(Rounding::Floor) => math_name("floor", from),
        Op::Round(Rounding::Ceil) => math_name("ceil", from),
        Op::Round(Rounding::TowardZero) => math_name("trunc", from),
        Op::Round(Rounding::TiesToEven) => math_name("rint", from),
        _ => unreachable!("no helper does {op:?}"),
    }
}

/// The name for floats of this type of the function that for `double` is called `stem`, or `powi`.
pub fn math_name(stem: &str, float: Shape) -> String {
    match float.lane {
        _ if stem == "powi" => format!("__powi{}2", mode(float)),
        Lane::Float(FloatKind::Single) => format!("{stem}f"),
        Lane::Float(FloatKind::Quad) => format!("{stem}f128"),
        _ => stem.to_owned(),
    }
}

/// GCC's machine mode for a type: the two letters that stand for it in a helper's name.
pub fn mode(shape: Shape) -> &'static str {
    match shape.lane {
        Lane::Int(..=32) => "si",
        Lane::Int(..=64) => "di",
        Lane::Int(_) => "ti",
        Lane::Float(FloatKind::Half) => "hf",
        Lane::Float(FloatKind::BFloat) => "bf",
        Lane::Float(FloatKind::Single) => "sf",
        Lane::Float(FloatKind::Double) => "df",
        Lane::Float(FloatKind::Quad) => "tf",
    }
}
