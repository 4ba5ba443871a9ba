//! Calls of the helpers that do what the target cannot: those of `compiler_builtins`, which have
//! libgcc's names, and those of the C library.

use super::soft_abi;
use super::types::{FloatKind, Lane, Shape};
use crate::ir::*;
use crate::{Builder, Runtime};
use brine_platform::FloatAbi;

/// Calls a function that only computes its result from its operands. Each operand is the parts of
/// one number, and `result` gives the type and the count of the result's.
pub fn call(
    b: &mut Builder,
    runtime: Runtime,
    helper: Helper,
    operands: &[&[NodeId]],
    result: (Type, usize),
) -> Values {
    use Helper::*;
    let (helper, wanted) = match helper {
        _ if !runtime.is_aeabi => (helper, 0),
        URem32 => (UDivRem32, 1),
        SRem32 => (SDivRem32, 1),
        UDiv64 | URem64 => (UDivRem64, usize::from(helper == URem64)),
        SDiv64 | SRem64 => (SDivRem64, usize::from(helper == SRem64)),
        _ => (helper, 0),
    };
    let numbers =
        if matches!(helper, UDivRem32 | SDivRem32 | UDivRem64 | SDivRem64) { 2 } else { 1 };
    let (abi, word) = (float_abi(runtime, helper), b.word());
    let extended = |param: Param| match param.ty {
        Type::I32 if runtime.extends_arguments => Param { passing: Passing::SignExtended, ..param },
        _ => param,
    };
    let params = |parts: &&[NodeId]| soft_abi::params(abi, word, (b.ty(parts[0]), parts.len()));
    let signature = Signature {
        params: operands.iter().flat_map(params).map(extended).collect(),
        results: (0..numbers).flat_map(|_| soft_abi::params(abi, word, result)).collect(),
        ..Signature::default()
    };
    let arguments = soft_abi::pack(b, abi, &operands.concat());
    let target = b.address(Op::Helper(helper));
    let results = b.plain_call(Call::new(signature.into(), Effects::PURE), target, &arguments);
    soft_abi::unpack(b, abi, &vec![result.0; result.1], &results[wanted * result.1..])
}

fn float_abi(runtime: Runtime, helper: Helper) -> FloatAbi {
    use Helper::*;
    // `compiler_builtins` gives these the convention of the `__aeabi_` helpers too.
    let is_alike = matches!(helper, F32ToF128 | F64ToF128 | F128ToF16 | F128ToF32 | F128ToF64);
    match runtime.is_aeabi && (helper.aeabi_name().is_some() || is_alike) {
        true => FloatAbi::Soft,
        false => runtime.float_abi,
    }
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
